"""Convert in-memory tables to DataFrames, and DataFrames to the arrays of a `Dataset`."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from attrsel.data.limits import check_shape
from attrsel.data.schema import (
    Attribute,
    drop_attrs,
    encode_labels,
    find_level_indices,
    format_label,
    infer_attributes,
)
from attrsel.utils.exceptions import InputError, format_option, get_choice
from attrsel.utils.monitor import Notice

SECONDS_PER_HOUR = 3_600
SECONDS_PER_DAY = 86_400
# An integer target is inferred to be class labels if it meets these three limits.
MAX_INTEGER_CLASSES = 10
MIN_ROWS_PER_CLASS = 4  # on average; measurements in a short table repeat less
MAX_RANGE_PER_CLASS = 1.5  # Labels are nearly consecutive.

LabelType = Literal["text", "numbers", "booleans"]


class Units(NamedTuple):
    """The scales of percentages and durations. A model stores those of its training data."""

    percent_divisor: float = 100.0  # The text 12% is 0.12.
    seconds_per_duration: float = SECONDS_PER_HOUR


class ConvertedFrame(NamedTuple):
    values: np.ndarray  # (n_rows, n_attributes) float64 in C order; never a view of the frame
    notices: list[Notice]  # one for each column with unseen levels


def to_frame(table: Any) -> pd.DataFrame:
    """Convert any in-memory table to a DataFrame, preserving its types."""
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, pa.Table):
        return convert_arrow_table(table)
    if hasattr(table, "to_arrow") and hasattr(table, "columns"):  # Polars
        try:
            return convert_arrow_table(table.to_arrow())
        except pa.ArrowException as error:
            raise InputError(f"A column's type is not supported ({error}). Cast it.") from error
    if hasattr(table, "collect"):
        raise InputError(
            f"The table is a lazy {type(table).__name__}. Pass the result of collect()."
        )
    if hasattr(table, "to_pandas"):
        return pd.DataFrame(table.to_pandas())
    if isinstance(table, pd.Series | dict) or _is_record_list(table):
        try:
            return pd.DataFrame(table)
        except (ValueError, OverflowError) as error:
            raise InputError(
                f"Cannot make a table of the {type(table).__name__}: {error}."
            ) from error
    sparse = sys.modules.get("scipy.sparse")  # already imported if `table` is sparse
    if sparse and sparse.issparse(table):
        check_shape(table.shape[0], table.shape[-1])
        table = table.toarray()
    if np.ma.isMaskedArray(table):
        return to_frame(table.data).mask(to_frame(np.ma.getmaskarray(table)))
    # With dtype object, the numbers in a list that also contains text stay numbers.
    array = np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim != 2:
        raise InputError(
            f"Expected a table of rows and columns, got a {array.ndim}D {type(table).__name__}. "
            "Reshape your data, with array.reshape(-1, 1) if it is a single column."
        )
    return pd.DataFrame(array, columns=make_default_names(array.shape[1]), copy=False)


def _is_record_list(table: Any) -> bool:
    return isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table)


def convert_arrow_table(table: pa.Table) -> pd.DataFrame:
    """Convert `table`, with nullable dtypes for the integers that pandas would make floats."""
    nullable_dtypes = {
        arrow_type: pd.array(np.empty(0, arrow_type.to_pandas_dtype())).dtype
        for arrow_type in {column.type for column in table.columns if column.null_count}
        if pa.types.is_integer(arrow_type)
    }
    if metadata := table.schema.pandas_metadata:
        for column in metadata["columns"]:
            # pandas stores the names of nested Arrow types, but cannot parse them.
            if "<" in column["numpy_type"]:
                column["numpy_type"] = "object"
        table = table.replace_schema_metadata({"pandas": json.dumps(metadata)})
    return table.to_pandas(types_mapper=nullable_dtypes.get)


def has_conflicting_index(table: Any, column: Any) -> bool:
    """Test whether two pandas objects of equal length have different indexes."""
    are_pandas = all(isinstance(item, pd.DataFrame | pd.Series) for item in (table, column))
    return are_pandas and len(table) == len(column) and not table.index.equals(column.index)


def make_default_names(n_columns: int) -> list[str]:
    return [f"x{index}" for index in range(n_columns)]


def to_values(frame: pd.DataFrame, attributes: Sequence[Attribute]) -> ConvertedFrame:
    """Convert `frame` to floats: labels to level indices, and dates to days since 1970.

    Missing cells, unseen levels and `Attribute.missing_codes` become NaN.
    """
    if frame.shape[1] != len(attributes):
        raise InputError(f"The table has {frame.shape[1]} columns; {len(attributes)} are expected.")
    notices: list[Notice] = []
    is_numpy_number = [
        attribute.kind == "numeric" and isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        for attribute, dtype in zip(attributes, frame.dtypes.tolist(), strict=True)
    ]
    if all(is_numpy_number):
        values = np.array(frame.to_numpy(dtype=np.float64), order="C")
    else:
        frame = drop_attrs(frame)
        columns = np.empty((len(attributes), len(frame)))
        if any(is_numpy_number):
            columns[is_numpy_number] = frame.iloc[:, is_numpy_number].to_numpy(np.float64).T
        for index in np.flatnonzero(np.logical_not(is_numpy_number)).tolist():
            columns[index] = _convert_column(frame.iloc[:, index], attributes[index], notices)
        values = np.ascontiguousarray(columns.T)
    for index, attribute in enumerate(attributes):
        if attribute.missing_codes:
            values[np.isin(values[:, index], attribute.missing_codes), index] = np.nan
    if np.isinf(values).any():
        row, index = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"Column {attributes[index].name!r} holds infinity in row {row + 1}. Correct the "
            f"cell, read it as missing with {format_option('missing', 'inf')}, or leave the "
            f"column out with {format_option('ignore')}."
        )
    return ConvertedFrame(values, notices)


def _convert_column(column: pd.Series, attribute: Attribute, notices: list[Notice]) -> np.ndarray:
    if attribute.kind in ("nominal", "ordinal"):
        codes, labels = encode_labels(column)
        indices = find_level_indices(labels, attribute.levels)
        is_used = np.bincount(codes[codes >= 0], minlength=len(labels)) > 0
        if unseen := [labels[code] for code in np.flatnonzero(is_used & (indices < 0))]:
            notices.append(Notice("column_has_unseen_levels", column=attribute.name, levels=unseen))
        value_by_code = np.where(indices < 0, np.nan, indices)
        return np.append(value_by_code, np.nan)[codes]  # A missing cell has the code -1.
    try:
        if attribute.kind == "numeric":
            return to_numbers(column)
        return (to_dates(column) - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"Column {attribute.name!r} should be {attribute.kind}: {error}. "
            "Correct the cell, or read the table with attrsel.read_table."
        ) from error


def find_unseen_cells(
    frame: pd.DataFrame, attributes: Sequence[Attribute], values: np.ndarray
) -> np.ndarray:
    """Return the (n_rows, n_attributes) mask of `values` that are NaN for an unseen level."""
    has_levels = np.array([bool(attribute.levels) for attribute in attributes], bool)
    is_unseen = np.isnan(values) & has_levels
    for index in np.flatnonzero(is_unseen.any(axis=0)).tolist():
        is_unseen[:, index] &= frame.iloc[:, index].notna().to_numpy()
    return is_unseen


def is_duration_column(column: pd.Series) -> bool:
    """Test for durations, or for times of day, which count as durations since midnight."""
    if column.dtype.kind == "O":
        return pd.api.types.infer_dtype(column, skipna=True) in ("time", "timedelta")
    return bool(column.dtype.kind == "m")


def to_numbers(column: pd.Series, seconds_per_duration: float = SECONDS_PER_HOUR) -> np.ndarray:
    """Convert numbers or durations of any dtype to float64."""
    if is_duration_column(column):
        if column.dtype.kind == "O":
            column = pd.to_timedelta(column.map(_to_timedelta, na_action="ignore"))
        column = column.dt.total_seconds() / seconds_per_duration
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    return np.where(column.isna(), np.nan, column.to_numpy(dtype=object)).astype(np.float64)


def _to_timedelta(cell: time | timedelta) -> timedelta:
    if isinstance(cell, timedelta):
        return cell
    return datetime.combine(datetime.min, cell, tzinfo=None) - datetime.min


def to_dates(column: pd.Series) -> np.ndarray:
    """Convert dates of any dtype to naive datetime64. Timezone-aware ones become UTC."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind in "iuf" and column.notna().any():
        raise ValueError("it holds numbers")
    if column.dtype.kind != "M" or isinstance(column.dtype, pd.ArrowDtype):
        column = column.astype(object)
    timestamps = pd.to_datetime(column, utc=True, format="ISO8601")
    return timestamps.dt.tz_localize(None).to_numpy(dtype="datetime64[us]")


def read_target(column: pd.DataFrame, task: str | None) -> tuple[Attribute, np.ndarray]:
    """Return a one-column frame's numeric or nominal attribute, and its (n_rows,) values.

    If `task` is None, it is inferred from the values.
    """
    (attribute,) = infer_attributes(drop_attrs(column))  # A target has no sentinel values.
    return convert_target(attribute, to_values(column, [attribute]).values[:, 0], task)


def convert_target(
    attribute: Attribute, values: np.ndarray, task: str | None
) -> tuple[Attribute, np.ndarray]:
    """Apply `read_target` to a column that is already converted to (n_rows,) floats."""
    name = attribute.name
    tasks = {"classification": True, "regression": False}
    is_classification = None if task is None else get_choice(tasks, task, "task")
    if attribute.kind == "date":
        option = format_option("target")
        raise InputError(f"The target {name!r} holds dates. Choose another {option}.")
    if attribute.kind != "numeric":
        if is_classification is False:
            return Attribute(name, "numeric"), _convert_levels_to_numbers(attribute, values)
        return replace(attribute, kind="nominal"), values

    observed = values[~np.isnan(values)]
    distinct = np.unique(observed)
    if is_classification is None:
        is_classification = _are_class_labels(distinct, len(observed))
    if not is_classification:
        return attribute, values
    indices = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
    return Attribute(name, "nominal", tuple(map(format_label, distinct))), indices


def _are_class_labels(distinct: np.ndarray, n_rows: int) -> bool:
    """Test for two values, or for a few frequent, nearly consecutive integers."""
    if len(distinct) == 2:
        return True
    if not 0 < len(distinct) <= min(MAX_INTEGER_CLASSES, n_rows / MIN_ROWS_PER_CLASS):
        return False
    are_integers = (distinct % 1 == 0).all()
    return bool(are_integers and np.ptp(distinct) < MAX_RANGE_PER_CLASS * len(distinct))


def _convert_levels_to_numbers(target: Attribute, indices: np.ndarray) -> np.ndarray:
    numbers = pd.to_numeric(np.array(target.levels, dtype=object), errors="coerce")
    if not np.isfinite(numbers).all():
        task = format_option("task")
        raise InputError(
            f"The target {target.name!r} holds labels, so {task} cannot be regression."
        )
    return np.append(numbers, np.nan)[np.nan_to_num(indices, nan=-1).astype(int)]


def infer_label_type(target: Attribute, column: pd.Series | np.ndarray) -> LabelType:
    """Infer the type of the labels in `column`, which predictions then reuse."""
    if target.levels == ("False", "True"):
        return "booleans"
    return "numbers" if target.levels and column.dtype.kind in "iuf" else "text"


def get_class_labels(target: Attribute, label_type: LabelType) -> np.ndarray:
    """Return (n_classes,) labels of `label_type`; empty for a numeric target."""
    labels = np.array(target.levels, dtype=object)
    if label_type == "booleans":
        return np.asarray(labels == "True")
    return np.asarray(pd.to_numeric(labels)) if label_type == "numbers" else labels


def encode_column(column: pd.Series, attribute: Attribute) -> np.ndarray:
    """Return (n_rows,) numbers, days or level indices, with NaN for a missing value."""
    return to_values(column.to_frame(), [attribute]).values[:, 0]
