"""Support for `select(X, y)`: an array that is given for a column name becomes a column."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from attrsel.config import FoldOptions, TableConfig
from attrsel.data.conversion import has_conflicting_index, to_frame
from attrsel.io.layout import find_unused_names
from attrsel.utils.exceptions import InputError, format_option

Config = TypeVar("Config", bound=TableConfig)

# The column name of an unnamed array, by option.
DEFAULT_NAMES = {"target": "y", "group": "group", "time": "time", "weight": "weight"}


def is_array(value: Any, table: Any = None) -> bool:
    if isinstance(value, tuple) and value in getattr(table, "columns", ()):  # a MultiIndex label
        return False
    return pd.api.types.is_list_like(value) and not isinstance(value, Mapping)


def merge_arrays(config: Config) -> Config:
    """Append each array option to the table as a column, and likewise a `test` pair (X, y)."""
    keywords = [name for name in DEFAULT_NAMES if is_array(getattr(config, name), config.table)]
    if not keywords:
        return config
    if isinstance(config.table, str | os.PathLike):
        raise InputError(f"With a file, {format_option(keywords[0])} is the name of a column.")
    original = to_frame(config.table)
    table = original.copy(deep=False)
    changes: dict[str, Any] = {} if config.target is not None else {"target": table.columns[-1]}
    for keyword in keywords:
        column = _to_column(getattr(config, keyword), config.table, table.index, keyword)
        name = column.name if isinstance(column.name, str) else DEFAULT_NAMES[keyword]
        is_present = name in table.columns and column.equals(table[name])  # select(X, X["y"])
        if not is_present:
            (name,) = find_unused_names([name], list(map(str, table.columns)))
            table[name] = column
        changes[keyword] = name
    if "time" in keywords and changes["time"] not in original.columns:
        changes["ignore"] = (*config.ignore, changes["time"])  # New rows will have only X.
    if isinstance(config, FoldOptions) and "target" in keywords and isinstance(config.test, tuple):
        X_test, y_test = config.test
        test_table = to_frame(X_test).copy(deep=False)
        test_table[changes["target"]] = _to_column(y_test, X_test, test_table.index, "test")
        changes["test"] = test_table
    return replace(config, table=table, **changes)


def _has_survival_records(columns: pd.DataFrame) -> bool:
    """Test for two columns of which exactly one is binary, as scikit-survival's targets have."""
    if columns.shape[1] != 2:
        return False
    return sum(bool(column.isin([0, 1]).all()) for _, column in columns.items()) == 1


def _to_column(array: Any, table: Any, index: pd.Index, keyword: str) -> pd.Series:
    """Match `array` to the rows of `table` by position, as scikit-learn does."""
    option = format_option(keyword)
    if has_conflicting_index(table, array):
        raise InputError(
            f"{option} and the table have different indexes, or the same in another order. "
            "Align them with `.loc[table.index]`, or use `.to_numpy()` to match rows by position."
        )
    if hasattr(array, "to_frame"):  # a series, which has a name and a dtype
        columns = to_frame(array.to_frame())
    else:
        columns = to_frame(array) if hasattr(array, "columns") else pd.DataFrame(array)
    if keyword in ("target", "test") and _has_survival_records(columns):
        raise InputError(
            f"{option} has (event, time) records, and survival targets are not supported. Predict "
            "one column instead, such as whether the event happened by a fixed time."
        )
    if columns.shape != (len(index), 1):
        raise InputError(
            f"{option} has the shape {np.shape(array)}. It needs a column's name, or one "
            f"value for each of the {len(index):,} rows."
        )
    return columns.iloc[:, 0].set_axis(index)
