"""Write the rows of a workbook's first sheet as SpreadsheetML.

XlsxWriter parses the formula of every cell, and takes several times as long. It would also store
the result "" as a number, and a class named #N/A as an error.
"""

import io
import math
import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from attrsel.model.export.calculator.expressions import ROW

SHEET_ENTRY = "xl/worksheets/sheet1.xml"
# SpreadsheetML writes a character that XML forbids as _x001B_, and so escapes that pattern too.
_ESCAPED_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


class SheetColumn(NamedTuple):
    values: np.ndarray  # (n_rows,): typed cells, or the results of `formula`; NaN or "" if empty
    formula: str | None = None
    style: Any = None  # XlsxWriter's format


def replace_last_row(workbook: bytes, columns: Sequence[SheetColumn]) -> bytes:
    """Put all rows in place of the sheet's last, whose empty cells have registered the styles."""
    rows = zip(*(_format_cells(index, column) for index, column in enumerate(columns)), strict=True)
    contents = io.BytesIO()
    with (
        ZipFile(io.BytesIO(workbook)) as source,
        ZipFile(contents, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for entry in source.infolist():
            if entry.filename != SHEET_ENTRY:
                archive.writestr(entry, source.read(entry))
        template = source.read(SHEET_ENTRY)
        with archive.open(SHEET_ENTRY, "w") as sheet:
            sheet.write(template[: template.rindex(b"<row ")])
            for number, cells in enumerate(rows, 2):
                sheet.write(f'<row r="{number}">{"".join(cells)}</row>'.encode())
            sheet.write(template[template.rindex(b"</sheetData>") :])
    return contents.getvalue()


def _format_cells(index: int, column: SheetColumn) -> Iterator[str]:
    letters = xl_col_to_name(index)
    style = "" if column.style is None else f' s="{column.style.xf_index}"'
    formula_parts = escape(column.formula or "", quote=False).split(ROW)
    for row, value in enumerate(column.values.tolist(), 2):
        if isinstance(value, str):
            kind, text = "str", value and _escape_text(value)
        elif isinstance(value, bool):
            kind, text = "b", str(int(value))
        else:
            kind, text = ("n", repr(value)) if math.isfinite(value) else ("str", "")
        start = f'<c r="{letters}{row}"{style}'
        if column.formula is not None:
            yield f'{start} t="{kind}"><f>{str(row).join(formula_parts)}</f><v>{text}</v></c>'
        elif not text:
            yield f"{start}/>"
        elif kind == "str":
            yield f'{start} t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
        else:
            yield f"{start}><v>{text}</v></c>"


def _escape_text(text: str) -> str:
    return escape(
        _ESCAPED_CHARACTER.sub(lambda match: f"_x{ord(match[0]):04X}_", text), quote=False
    )
