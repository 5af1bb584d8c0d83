"""Write Excel workbooks, in which text stays text and numbers keep every digit."""

import io
import math
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from attrsel.data.schema import drop_attrs
from attrsel.io.columns import format_cell, to_objects
from attrsel.io.formats import build_cell_error
from attrsel.utils.exceptions import InputError

MAX_EXCEL_ROWS = 1_048_575  # below the header
MAX_EXCEL_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767  # in a cell
MAX_EXCEL_INTEGER = 10**15  # Excel keeps fifteen digits.
# Excel has no earlier year, and counts a 29 February in this one.
MIN_EXCEL_DATE = date(1900, 3, 1)
DATE_FORMAT = "yyyy-mm-dd"
FORMATTED_NUMBER_WIDTH = 16
DATE_COLUMN_WIDTH = 19  # characters; Excel shows #### for a date that does not fit
DEFAULT_WIDTH = 9
MAX_WIDTH = 60
ROWS_FOR_WIDTH = 200


class _ExactFloat(float):
    """XlsxWriter formats a number to sixteen digits, and a float may need seventeen."""

    def __format__(self, format_spec: str) -> str:
        return float.__repr__(self)


def write_sheets(
    frames: Mapping[str, pd.DataFrame],
    path: Path,
    number_formats: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write each table on a sheet of that name. A value with no Excel type is written as text.

    `number_formats` has Excel's format codes by column name, which repeat down the column.
    """
    from xlsxwriter import Workbook

    contents = io.BytesIO()
    book = Workbook(contents, {"in_memory": True})
    for name, frame in frames.items():
        _fill_sheet(book, book.add_worksheet(name), drop_attrs(frame), number_formats or {})
    book.close()
    path.write_bytes(contents.getbuffer())


def _fill_sheet(
    book: Any, sheet: Any, frame: pd.DataFrame, number_formats: Mapping[str, Sequence[str]]
) -> None:
    if len(frame) > MAX_EXCEL_ROWS or frame.shape[1] > MAX_EXCEL_COLUMNS:
        raise InputError(
            f"The table has {len(frame):,} rows and {frame.shape[1]:,} columns, and Excel's limits "
            f"are {MAX_EXCEL_ROWS:,} and {MAX_EXCEL_COLUMNS:,}. Write CSV or Parquet."
        )
    get_format = cache(lambda code: book.add_format({"num_format": code}))
    sheet.set_row(0, cell_format=book.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    for index, (name, column) in enumerate(frame.items()):
        cells = [str(name), *to_objects(column).tolist()]
        width = max(len(cell) for cell in cells[:ROWS_FOR_WIDTH] if isinstance(cell, str)) + 2
        if column.dtype.kind in "MO" and any(isinstance(cell, date) for cell in cells):
            width = max(width, DATE_COLUMN_WIDTH)
        formats = list(map(get_format, number_formats.get(str(name), ()))) or [None]
        if formats[0]:
            width = max(width, FORMATTED_NUMBER_WIDTH)  # In a narrower column, Excel shows ####.
        sheet.set_column(index, index, min(max(width, DEFAULT_WIDTH), MAX_WIDTH))
        for row, cell in enumerate(cells):
            if cell is None:
                continue
            if isinstance(cell, bool | np.bool_) or _is_excel_number(cell):
                write_cell(sheet, row, index, cell, formats[(row - 1) % len(formats)])
            elif code := _get_time_format(cell):
                sheet.write_datetime(row, index, cell, get_format(code))
            else:
                text = cell if isinstance(cell, str) else format_cell(cell)
                _check_length(text, name, row)
                write_cell(sheet, row, index, text)


def write_cell(sheet: Any, row: int, column: int, cell: Any, style: Any = None) -> None:
    """Write a truth value, a finite number, or text, even if it looks like a formula or a link."""
    if isinstance(cell, bool | np.bool_):
        sheet.write_boolean(row, column, bool(cell), style)
    elif not isinstance(cell, str):
        sheet.write_number(row, column, _ExactFloat(cell), style)
    elif cell.startswith("<r>") and cell.endswith("</r>"):  # XlsxWriter would take it for markup.
        sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:], *filter(None, [style]))
    else:
        sheet.write_string(row, column, cell, style)


def _is_excel_number(cell: Any) -> bool:
    if isinstance(cell, float):
        return math.isfinite(cell)
    if isinstance(cell, Integral):
        return abs(int(cell)) < MAX_EXCEL_INTEGER
    if isinstance(cell, Decimal):
        return cell.is_finite() and Decimal(f"{cell:.15g}") == cell
    return isinstance(cell, Real) and math.isfinite(cell)


def _get_time_format(cell: Any) -> str | None:
    """Return None for other cells, and for what Excel's times lack: zones and parts of a second."""
    if isinstance(cell, timedelta):
        return "[h]:mm:ss" if cell >= timedelta(0) and not cell.microseconds else None
    if isinstance(cell, datetime | time) and (cell.tzinfo or cell.microsecond):
        return None
    if isinstance(cell, date) and cell.toordinal() >= MIN_EXCEL_DATE.toordinal():
        has_time = isinstance(cell, datetime) and cell.time() != time()
        return f"{DATE_FORMAT} hh:mm:ss" if has_time else DATE_FORMAT
    return "hh:mm:ss" if isinstance(cell, time) else None


def _check_length(text: str, name: object, row: int) -> None:
    length = len(text.encode("utf-16-le")) // 2  # as Excel counts
    if length > MAX_CELL_LENGTH:
        problem = f"has {length:,} characters, and Excel's limit is {MAX_CELL_LENGTH:,}"
        raise build_cell_error(name, row - 1, f"{problem}. Write CSV or Parquet")


def write_xlsx(frame: pd.DataFrame, path: Path) -> None:
    write_sheets({"Sheet1": frame}, path)
