"""The interface of a file format, and what the formats share."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd

from attrsel.data.conversion import to_frame
from attrsel.data.limits import check_shape
from attrsel.data.schema import drop_attrs
from attrsel.io.columns import RawTable, TypeScope, to_array
from attrsel.io.options import ReadOptions
from attrsel.utils.exceptions import InputError

Writer = Callable[[pd.DataFrame, Path], None]


class FileFormat(NamedTuple):
    read: Callable[[Any, ReadOptions], RawTable]  # of bytes, or for delimited text a memory map
    check_size: Callable[[IO[bytes]], None]  # raises before a large file is read
    writers: dict[str, Writer]  # by suffix, without the dot
    type_scope: TypeScope = "columns"
    # A file's first bytes identify it more reliably than its suffix, and standard input has none.
    magic_bytes: tuple[bytes, ...] = ()


def read_memory(table: Any) -> RawTable:
    frame = to_frame(table)
    check_shape(*frame.shape)
    columns = [to_array(column) for _, column in drop_attrs(frame).items()]
    return RawTable([str(label) for label in frame.columns], columns, attrs=frame.attrs)


def build_cell_error(name: object, row: int, problem: str) -> InputError:
    """Build the error for a cell that cannot be written. `row` is 0-based; -1 is the header."""
    subject = "The name of" if row < 0 else f"The cell in row {row + 1} of"
    return InputError(f"{subject} column {str(name)[:60]!r} {problem}.")


def check_unique_names(frame: pd.DataFrame, file_type: str) -> None:
    for name, count in Counter(map(str, frame.columns)).items():
        if count > 1:
            raise build_cell_error(name, -1, f"is repeated, which {file_type} forbids. Rename one")
