"""User-specified outer splits, checked against the groups and the time order of the rows."""

from dataclasses import replace

import pandas as pd

from attrsel.config import FoldOptions, RunOptions, TableConfig
from attrsel.data.dataset import Dataset
from attrsel.model_selection.splits import (
    Split,
    are_groups_disjoint,
    are_time_ordered,
    map_splits_to_dataset,
    resolve_custom_splits,
)
from attrsel.screening.pipeline import Screening, screen_rows
from attrsel.utils.exceptions import InputError, format_option
from attrsel.utils.monitor import Notice, RunMonitor
from attrsel.utils.options import are_splits


def read_custom_splits(
    config: TableConfig, frame: pd.DataFrame, target: str, data: Dataset
) -> list[Split] | None:
    """Return the splits of the option `folds` as row indices of `frame`, if it gives any."""
    if not (isinstance(config, FoldOptions) and are_splits(config.folds)):
        return None
    assert isinstance(config, RunOptions)
    option = format_option("folds")
    X = frame.drop(columns=target)
    custom_splits = resolve_custom_splits(config.folds, X, data, config.seed, option)
    splits = map_splits_to_dataset(data, custom_splits, option)
    if not are_groups_disjoint(splits, data.groups):
        raise InputError(
            f"{option} puts rows of one {config.group} on both sides of a split. Give a "
            f"splitter by groups, such as GroupKFold, or omit {format_option('group')}."
        )
    if not are_time_ordered(splits, data.times):
        raise InputError(
            f"{option} trains on rows that are later by {config.time} than those that it "
            f"tests. Sort the table by it for TimeSeriesSplit, or omit {option}."
        )
    return custom_splits


def infer_time_order(data: Dataset, custom_splits: list[Split]) -> Dataset:
    """Use the row order as the time if every split trains only on rows above its test rows."""
    assert data.source_rows is not None
    splits = map_splits_to_dataset(data, custom_splits, format_option("folds"))
    if data.times is None and len(splits) > 1 and are_time_ordered(splits, data.source_rows):
        return replace(data, times=data.source_rows.astype(float))
    return data


def screen_dependence(
    screening: Screening, custom_splits: list[Split] | None, monitor: RunMonitor
) -> Screening:
    """Add the groups and the time order that screening finds, unless custom splits violate them."""
    screened = replace(
        screening, reasons=dict(screening.reasons), findings=list(screening.findings)
    )
    screen_rows(screened)
    if are_splits_compatible(custom_splits, screened.data):
        return screened
    cause = Notice("dependence_by_duplicates")
    if screened.time_column is not None:
        cause = Notice("dependence_by_time", column=screened.time_column)
    elif screened.group_column is not None:
        cause = Notice("dependence_by_group", column=screened.group_column)
    monitor.add_notice("dependence_across_splits", cause=cause)
    return screening


def are_splits_compatible(custom_splits: list[Split] | None, data: Dataset) -> bool:
    """Test whether the splits respect the groups and the times of `data`."""
    if custom_splits is None:
        return True
    splits = map_splits_to_dataset(data, custom_splits, format_option("folds"))
    return are_groups_disjoint(splits, data.groups) and are_time_ordered(splits, data.times)
