"""Every file format that is read or written."""

import re
from pathlib import Path

import pandas as pd

from attrsel.data.schema import drop_attrs
from attrsel.io.formats import (
    FileFormat,
    Writer,
    arff,
    build_cell_error,
    delimited,
    parquet,
    workbook,
)
from attrsel.utils.exceptions import InputError, get_choice

FORMATS = delimited.FORMAT, workbook.FORMAT, parquet.FORMAT, arff.FORMAT
OUTPUT_FORMATS = {suffix: file_format for file_format in FORMATS for suffix in file_format.writers}

# PDF, PNG or HDF5, and MATLAB. Read as text, they would give a misleading message.
_OTHER_MAGIC_BYTES = (b"%PDF", b"\x89", b"MATLAB ")


def detect_format(start: bytes, path: str) -> FileFormat:
    """Detect the format from the first bytes. The default is delimited text."""
    for file_format in FORMATS:
        if start.startswith(file_format.magic_bytes):
            return file_format
    if start.startswith(_OTHER_MAGIC_BYTES):
        raise InputError(f"{path} is not a table. Save it as CSV, Excel, ODS, Parquet or ARFF.")
    is_arff = path.lower().endswith(".arff") or arff.FILE_START.match(start)
    return arff.FORMAT if is_arff else delimited.FORMAT


def get_output_format(suffix: str) -> FileFormat:
    """Return the format for a `suffix` without its dot."""
    return get_choice(OUTPUT_FORMATS, suffix.lower(), "output format")


def get_writer(suffix: str) -> Writer:
    write = get_output_format(suffix).writers[suffix.lower()]

    def write_checked(frame: pd.DataFrame, path: Path) -> None:
        frame = drop_attrs(frame)  # Parquet would store them.
        try:
            write(frame, path)
        except UnicodeError:  # Python's strings allow a lone surrogate, and no file does.
            for name, column in frame.items():
                for row, cell in enumerate([name, *column], start=-1):
                    if isinstance(cell, str) and re.search("[\ud800-\udfff]", cell):
                        raise build_cell_error(name, row, "is not valid Unicode") from None
            raise

    return write_checked
