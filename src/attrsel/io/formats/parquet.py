"""Parquet files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from attrsel.data.conversion import convert_arrow_table
from attrsel.data.limits import check_bytes, check_shape
from attrsel.data.schema import drop_attrs
from attrsel.io.columns import RawTable, format_column, to_labels
from attrsel.io.formats import FileFormat, check_unique_names, read_memory
from attrsel.io.options import ReadOptions
from attrsel.utils.exceptions import InputError

INT96_UNIT = "us"  # The default of nanoseconds overflows after the year 2262.
_MAGIC_BYTES = (b"PAR1\x15",)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot read the Parquet file: {error}. Export it again.") from error


def _check_metadata(parts: Iterable[Any], column_count: int) -> None:
    row_groups = [part.row_group(index) for part in parts for index in range(part.num_row_groups)]
    check_shape(sum(row_group.num_rows for row_group in row_groups), column_count)
    check_bytes(sum(row_group.total_byte_size for row_group in row_groups))


def _check_size(stream: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetFile

    with _translate_errors():
        file = ParquetFile(stream)
        _check_metadata([file.metadata], len(file.schema_arrow))


def read_parquet(data: bytes, options: ReadOptions) -> RawTable:
    from pyarrow.parquet import ParquetFile

    with _translate_errors():
        file = ParquetFile(pa.BufferReader(data), coerce_int96_timestamp_unit=INT96_UNIT)
        return _to_raw_table(file.read())


def read_parquet_directory(path: Path) -> RawTable:
    """Read the parts of one table, as Spark, Dask and pandas write them."""
    from pyarrow.parquet import ParquetDataset

    try:
        dataset = ParquetDataset(path, coerce_int96_timestamp_unit=INT96_UNIT)
    except (pa.ArrowException, OSError):
        dataset = None
    if dataset is None or not dataset.fragments:
        raise InputError(f"{path} is a directory, and not one of Parquet parts. Name a file in it.")
    with _translate_errors():
        _check_metadata([part.metadata for part in dataset.fragments], len(dataset.schema))
        if len({frozenset(part.physical_schema.names) for part in dataset.fragments}) > 1:
            raise InputError(f"The Parquet files in {path} have different columns. Name one file.")
        return _to_raw_table(dataset.read())


def _to_raw_table(table: pa.Table) -> RawTable:
    frame = drop_attrs(convert_arrow_table(table))
    has_named_index = any(name and not str(name).startswith("__") for name in frame.index.names)
    return read_memory(frame.reset_index(drop=not has_named_index, allow_duplicates=True))


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    check_unique_names(frame, "Parquet")
    columns = {str(name): _to_parquet_type(column) for name, column in frame.items()}
    pd.DataFrame(columns).to_parquet(path, index=False)


def _to_parquet_type(column: pd.Series) -> pd.Series:
    """Convert what Parquet has no type for: long integers to decimals, and the rest to text."""
    column = column.reset_index(drop=True)
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.ArrowDtype) and "<" in column.dtype.name:
        column = pa.array(column).to_pandas()  # pandas could not read its own file otherwise.
    if isinstance(column.dtype, pd.CategoricalDtype):
        # Parquet keeps a column as categories only if they are strings.
        return pd.Series(to_labels(column))
    if column.dtype.kind not in "Oc":
        return column
    try:
        pa.array(column)
    except (pa.ArrowException, OverflowError, TypeError):
        if pd.api.types.infer_dtype(column) == "integer":
            return column.map(Decimal, na_action="ignore")
        return format_column(column).to_pandas()
    return column


FORMAT = FileFormat(read_parquet, _check_size, {"parquet": write_parquet}, "columns", _MAGIC_BYTES)
