"""Write a table in the format that its path names, or format it as JSON."""

import json
import math
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from attrsel.io.columns import format_cell, to_objects
from attrsel.io.formats.registry import get_writer
from attrsel.io.formats.workbook_writer import write_sheets
from attrsel.utils.files import PathLike, check_not_exists, write_atomically


def write_table(table: pd.DataFrame, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a table as CSV, TSV, Excel, Parquet or ARFF.

    The file appears whole or not at all, unless it has hard links and so is rewritten in place.
    Text in it never becomes a spreadsheet's formula.
    A value that the format cannot store is an error that names the cell.

    Parameters
    ----------
    table : DataFrame
        The table. Its index is not written.
    path : str or path-like
        Its suffix names the format: .csv, .tsv, .xlsx, .parquet or .arff.
    overwrite : bool, default=False
        Replace a file that exists already.

    Examples
    --------
    >>> import attrsel
    >>> attrsel.write_table(attrsel.read_table("example:wine"), "wine.arff")
    >>> attrsel.read_table("wine.arff").shape
    (178, 14)
    """
    write = get_writer(Path(path).suffix.removeprefix("."))
    if not overwrite:
        check_not_exists(Path(path))
    with write_atomically(Path(path)) as temporary_path:
        write(pd.DataFrame(table, copy=False), temporary_path)


def write_workbook(
    tables: Mapping[str, pd.DataFrame], path: Path, number_formats: Mapping[str, Sequence[str]]
) -> None:
    """Write an Excel workbook with a sheet for each table, replacing any existing file."""
    with write_atomically(path) as temporary_path:
        write_sheets(tables, temporary_path, number_formats)


def format_json(frame: pd.DataFrame) -> str:
    """Format the table as a list of rows, with every digit of its numbers."""
    columns = {str(name): map(_to_builtin, to_objects(column)) for name, column in frame.items()}
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return json.dumps(rows, separators=(",", ":"), default=_to_builtin) + "\n"


def _to_builtin(cell: object) -> object:
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if isinstance(cell, date):
        timestamp = pd.Timestamp(cell)
        timespec = "auto" if timestamp.microsecond % 1000 else "milliseconds"
        return timestamp.isoformat(timespec=timespec)
    if isinstance(cell, float) and math.isfinite(cell):
        return cell
    return cell if isinstance(cell, int | str | list | dict | None) else format_cell(cell)
