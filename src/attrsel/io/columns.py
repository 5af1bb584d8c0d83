"""Columns as a file format returns them, and conversions between dtypes and to exact text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray
from pandas.api.types import infer_dtype

from attrsel.data.conversion import Units, to_dates, to_numbers
from attrsel.data.schema import MAX_EXACT_INTEGER, encode_labels, infer_kind
from attrsel.utils.monitor import Notice

TypedColumn: TypeAlias = np.ndarray | ExtensionArray
# What has a type in an output format: nothing, each cell, or each column.
TypeScope = Literal["text", "cells", "columns"]


@dataclass(frozen=True)
class TextColumn:
    """A column with no declared type. Only a workbook or mixed objects have typed cells."""

    # "" for an empty cell. A typed number has the placeholder "0", as formatting it is slow.
    texts: pa.ChunkedArray
    cells: np.ndarray | None = None  # (n_rows,) typed objects, with None for an empty cell
    numbers: np.ndarray | None = None  # (n_rows,) typed numbers, which are never parsed; else NaN

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: np.ndarray | slice) -> "TextColumn":
        """Return the rows of a mask or a slice."""
        texts = self.texts[rows] if isinstance(rows, slice) else self.texts.filter(rows)
        if self.cells is None or self.numbers is None:
            return TextColumn(texts)
        return TextColumn(texts, self.cells[rows], self.numbers[rows])

    def format_cells(self) -> pa.ChunkedArray:
        """Return the text of every cell, typed numbers included."""
        if self.numbers is None:
            return self.texts
        return pc.coalesce(_format_numbers(self.numbers), self.texts)

    @property
    def untyped_texts(self) -> pa.ChunkedArray:
        return self.texts if self.numbers is None else self.texts.filter(np.isnan(self.numbers))


Column: TypeAlias = TypedColumn | TextColumn


@dataclass
class RawTable:
    """A table as a file format returns it, with unparsed cells."""

    names: list[str]
    columns: list[Column]
    notes: list[Notice] = field(default_factory=list)
    separator: str | None = None  # of delimited text
    is_grid: bool = False  # Text files and sheets have a layout, and no marker for missing cells.
    attrs: dict = field(default_factory=dict)  # of a DataFrame that `read_table` returned
    sheet: str | None = None  # the one that was read, if the file is a workbook
    sheet_names: Sequence[str] = ()

    @property
    def row_count(self) -> int:
        return len(self.columns[0]) if self.columns else 0


def to_array(column: pd.Series) -> TypedColumn:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def to_series(column: TypedColumn, name: str | None = None) -> pd.Series:
    """Wrap an array and keep its dtype, which pandas would infer again for objects."""
    return pd.Series(column, dtype=column.dtype, name=name, copy=False)


def to_objects(column: pd.Series) -> np.ndarray:
    """Return (n_rows,) Python objects, with None for every missing value."""
    cells = column.to_numpy(dtype=object, copy=True)
    cells[column.isna().to_numpy()] = None
    return cells


def find_nested_cell(column: pd.Series) -> int | None:
    """Return the index of the first cell that is a collection."""
    is_flat = isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype)
    if is_flat or column.dtype.kind not in "OV":
        return None
    return next((row for row, cell in enumerate(column) if pd.api.types.is_list_like(cell)), None)


def format_cell(cell: object) -> str:
    if isinstance(cell, timedelta):  # As a spreadsheet shows it: 37:30:00.
        hours, remainder = divmod(abs(cell), timedelta(hours=1))
        sign = "-" if cell < timedelta(0) else ""
        minutes, seconds = divmod(remainder.seconds, 60)
        fraction = f".{remainder.microseconds:06}" if remainder.microseconds else ""
        return f"{sign}{hours}:{minutes:02}:{seconds:02}{fraction}"
    if isinstance(cell, float):
        return repr(float(cell)).removesuffix(".0")
    # NumPy would abbreviate a long array.
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)


def _format_numbers(numbers: np.ndarray) -> pa.Array:
    """Format floats in their shortest exact form: integers as plain digits, and NaN as null."""
    is_integer = (np.abs(numbers) < MAX_EXACT_INTEGER) & (np.rint(numbers) == numbers)
    integers = pa.array(np.where(is_integer, numbers, 0).astype(np.int64), mask=~is_integer)
    others = pa.array(numbers, mask=is_integer | np.isnan(numbers))
    return pc.coalesce(integers.cast(pa.string()), others.cast(pa.string()))


def format_column(column: pd.Series) -> pa.Array:
    """Return each cell's text, and null for a missing value. The array may be chunked."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = column.array.codes
        return format_column(pd.Series(dtype.categories)).take(pa.array(codes, mask=codes < 0))
    if dtype.kind == "f":
        return _format_numbers(column.to_numpy(dtype=np.float64, na_value=np.nan))
    if dtype.kind in "iu" or infer_dtype(column) == "string":
        return pa.array(column, from_pandas=True).cast(pa.string())
    # pandas omits the time of day if no cell has one.
    cells = column.astype(str) if dtype.kind == "M" else column
    texts = [format_cell(cell) for cell in cells.tolist()]
    if dtype.kind == "M":  # pandas 3.0 writes the year 999 with three digits.
        texts = ["0" * (4 - text.find("-")) + text for text in texts]
    return pa.array(texts, pa.string(), mask=column.isna().to_numpy())


def has_strings(column: Column) -> bool:
    """Test whether a column contains strings, which declare no type."""
    if isinstance(column, TextColumn | pd.Categorical) or column.dtype.kind not in "OU":
        return False
    inferred = infer_dtype(column)
    is_mixed = inferred in ("mixed", "mixed-integer")
    return inferred == "string" or (is_mixed and find_nested_cell(to_series(column)) is None)


def to_text_column(column: TypedColumn) -> TextColumn:
    """Convert to text. Floats among objects stay typed, as they do in a workbook."""
    series = to_series(column)
    texts = pa.chunked_array([format_column(series).fill_null("<NA>")])
    if series.dtype.kind not in "fO" or infer_dtype(series) in ("string", "categorical"):
        return TextColumn(texts)
    cells = to_objects(series)
    numbers = [cell if isinstance(cell, float) else np.nan for cell in cells.tolist()]
    return TextColumn(texts, cells, np.array(numbers))


def convert_declared(name: str, column: TypedColumn, units: Units) -> TypedColumn:
    """Convert any dtype to numbers, dates or labels, without parsing text."""
    if column.dtype in (np.float64, np.int64):
        return column
    series = to_series(column, name)
    if (kind := infer_kind(series)) != "numeric":
        return to_dates(series) if kind == "date" else to_labels(series)
    numbers = to_numbers(series, units.seconds_per_duration)
    if series.dtype.kind in "iuO" and has_long_integers(numbers) and not np.isinf(numbers).any():
        cells = to_objects(series).tolist()
        if all(cell is None or cell == int(cell) for cell in cells):
            return _to_exact_integers([None if cell is None else int(cell) for cell in cells])
    is_integer = series.dtype.kind in "iu" and not series.hasnans
    return series.to_numpy(dtype=np.int64) if is_integer else numbers


def to_labels(column: pd.Series) -> pd.Categorical:
    """Convert any dtype to labels, in their declared order if there is one."""
    codes, labels = encode_labels(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return build_categorical(codes, labels, list(dict.fromkeys(labels)), column.dtype.ordered)
    return build_categorical(codes, labels)


def build_categorical(
    codes: np.ndarray,
    labels: Sequence[str | None],
    levels: Sequence[str] | None = None,
    ordered: bool = False,
) -> pd.Categorical:
    """Build the column `labels[codes]`, in which None and the code -1 are missing.

    The default `levels` are the sorted labels.
    """
    if levels is None:
        levels = sorted({label for label in labels if label is not None})
    indices: dict[str | None, int] = {level: index for index, level in enumerate(levels)}
    dtype = np.min_scalar_type(-len(levels) - 1)  # pandas would copy the codes to get this.
    recoded = np.array([*(indices.get(label, -1) for label in labels), -1], dtype=dtype)
    return pd.Categorical.from_codes(recoded.take(codes), list(levels), ordered, validate=False)


def has_long_integers(numbers: np.ndarray) -> bool:
    """Test whether the floats may be integers that have lost their last digits."""
    if numbers.size and math.isfinite(numbers[0]) and not numbers[0].is_integer():
        return False
    maximum = np.fmax.reduce(numbers, initial=0)
    minimum = np.fmin.reduce(numbers, initial=0)
    return bool(max(maximum, -minimum) >= MAX_EXACT_INTEGER)


def _to_exact_integers(integers: list[int | None]) -> TypedColumn:
    """Return int64, or pandas' Int64 if some are missing, or Python integers on overflow."""
    try:
        return pd.array(integers, "Int64") if None in integers else np.array(integers, np.int64)
    except (OverflowError, TypeError):
        return np.array(integers, dtype=object)


def restore_digits(numbers: np.ndarray, literals: list[str]) -> TypedColumn:
    """Return exact integers, if all `numbers` are integers and `literals` has their digits."""
    integers: list[int | None] = []
    for number, literal in zip(numbers.tolist(), literals, strict=True):
        if np.isnan(number):
            integers.append(None)
        elif number.is_integer() and abs(number) < MAX_EXACT_INTEGER:
            integers.append(int(number))
        elif np.isfinite(number) and literal.lstrip("+-").isdecimal():
            integers.append(int(literal))
        else:
            return numbers
    return _to_exact_integers(integers)


def cast_if_integers(values: np.ndarray) -> np.ndarray:
    if values[0].is_integer() and np.abs(values).max() < MAX_EXACT_INTEGER:
        integers = values.astype(np.int64)
        if (integers == values).all():
            return integers
    return values
