"""A study's target: its outliers, its task, and whether it can be predicted at all."""

from dataclasses import replace

import numpy as np
import pandas as pd

from attrsel.data.conversion import LabelType, infer_label_type, read_target
from attrsel.data.dataset import Dataset
from attrsel.data.schema import Attribute
from attrsel.io.table import Table
from attrsel.model_selection.integer_categories import classify_integer_target, is_count
from attrsel.screening.outliers import (
    MAX_TARGET_SENTINEL_FRACTION,
    Outliers,
    drop_corroborated,
    find_outliers,
)
from attrsel.utils.exceptions import InputError, format_option
from attrsel.utils.monitor import RunMonitor

MIN_ROWS = 10  # With fewer, the inner folds have nothing to train on.
MIN_DISTINCT_TARGETS = 10  # On a coarser scale, different cases often have the same target.
MIN_AGREEING_FRACTION = 0.95  # of the repeated cases; the rest are typos
MAX_MAGNITUDE = 1e150
MAX_CLASSES = 200  # A target with more is almost surely an identifier or free text.


def find_target_outliers(column: pd.Series, attribute_values: np.ndarray) -> list[Outliers]:
    """Find extreme targets that the (n_rows, n_attributes) values do not corroborate."""
    if column.dtype.kind not in "iuf":
        return []
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(values).any():  # `read_target` raises for it.
        return []
    rows = find_outliers(values, MAX_TARGET_SENTINEL_FRACTION)
    if len(rows):
        rows = drop_corroborated(rows, values, attribute_values)
    return [Outliers(str(column.name), rows, values[rows])] if len(rows) else []


def attach_target(
    data: Dataset, source: Table, column: pd.Series, task: str | None, monitor: RunMonitor
) -> tuple[Dataset, Attribute, LabelType]:
    """Make `column` the target of `data`, and infer the task if that is None."""
    name = str(column.name)
    target, values = read_target(column.to_frame(), task)
    data = replace(data, target=values, n_classes=len(target.levels))
    if task is None and not target.levels and data.n_attributes:
        conclusion = classify_integer_target(data)
        if conclusion == "classes":
            monitor.add_notice("target_is_nominal", target=name)
            return attach_target(data, source, column, "classification", monitor)
        if conclusion == "unclear":
            monitor.add_notice("target_may_be_nominal", target=name)
    label_type = infer_label_type(target, column)
    if label_type != "numbers":
        return data, target, label_type
    if spellings := source.get_spellings(name):  # Classes such as 01 or 5% keep their spelling.
        levels = tuple(spellings.get(float(level), level) for level in target.levels)
        return data, replace(target, levels=levels), "text"
    if task is None and is_count(data, minimum=column.min()):
        monitor.add_notice("target_is_count", target=name)
        return attach_target(data, source, column, "regression", monitor)
    return data, target, "text" if source.has_strings(name) else label_type


def check_target(data: Dataset, target: Attribute, monitor: RunMonitor) -> None:
    advice = f"Choose another with {format_option('target')}."
    if data.n_rows < MIN_ROWS:
        raise InputError(
            f"Too few rows: {data.n_rows} have a value of {target.name!r}, "
            f"and cross-validation needs at least {MIN_ROWS}."
        )
    distinct, counts = np.unique(data.target, return_counts=True)
    if len(distinct) < 2:
        raise InputError(
            f"The target {target.name!r} is constant, so there is nothing to predict. {advice}"
        )
    if np.abs(distinct).max() > MAX_MAGNITUDE:
        raise InputError(
            f"The target {target.name!r} has values beyond {MAX_MAGNITUDE:g}, whose squared errors "
            "overflow. Give it in a larger unit, or as its logarithm."
        )
    if not data.is_classification:
        return
    if data.n_classes > MAX_CLASSES or len(distinct) > data.n_rows / 2:
        raise InputError(
            f"The target {target.name!r} has {data.n_classes:,} classes in {data.n_rows:,} rows; "
            f"the limit is {MAX_CLASSES}, or half the rows. {advice}"
        )
    if singletons := [target.levels[int(label)] for label in distinct[counts == 1]]:
        monitor.add_notice("singleton_classes", classes=singletons)


def count_cases(data: Dataset, keys: np.ndarray | None) -> int | None:
    """Count the distinct (n_rows,) `keys`, if rows that share one also share a numeric target."""
    if keys is None or data.is_classification:
        return None
    by_key = pd.Series(data.target).groupby(keys).agg(["size", "min", "max"])
    repeated = by_key[by_key["size"] > 1]
    is_continuous = repeated["min"].nunique() >= MIN_DISTINCT_TARGETS
    is_consistent = (repeated["min"] == repeated["max"]).mean() >= MIN_AGREEING_FRACTION
    return len(by_key) if is_continuous and is_consistent else None
