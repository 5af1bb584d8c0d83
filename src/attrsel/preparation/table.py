"""`prepare_data`: read a table, assign its columns' roles, screen it and encode it."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from attrsel.config import TableConfig
from attrsel.data.calendar import CALENDAR_UNITS
from attrsel.data.conversion import LabelType, get_class_labels, to_values
from attrsel.data.dataset import Dataset
from attrsel.data.duplicates import group_duplicates
from attrsel.data.schema import Attribute, count_levels, find_dates, infer_attributes
from attrsel.io.read import get_table_name, load_table
from attrsel.io.table import Table
from attrsel.model_selection.column_encoding import ColumnEncoding
from attrsel.model_selection.integer_categories import find_key_categories
from attrsel.model_selection.outer_folds import OuterFolds
from attrsel.model_selection.splits import NO_ROWS, Split
from attrsel.preparation.custom_splits import (
    are_splits_compatible,
    infer_time_order,
    read_custom_splits,
    screen_dependence,
)
from attrsel.preparation.roles import Roles, assign_roles, attach_weights, read_groups, read_times
from attrsel.preparation.target import (
    attach_target,
    check_target,
    count_cases,
    find_target_outliers,
)
from attrsel.screening.pipeline import Screening, screen_columns
from attrsel.utils.exceptions import InputError, format_option, quote_items
from attrsel.utils.monitor import RunMonitor


@dataclass(frozen=True)
class PreparedTable:
    name: str
    source: Table  # every row and column that was read
    row_labels: pd.Index | None  # the index of the user's DataFrame
    roles: Roles  # with any group and time that screening found
    screening: Screening  # its conclusions, without the rows
    excluded: dict[str, str]  # the reason for each excluded column
    target: Attribute
    label_type: LabelType
    attributes: tuple[Attribute, ...]  # those to select from
    data: Dataset  # with the `ColumnEncoding` that all rows support
    fold_data: Dataset  # without it: each fold learns its own
    may_be_categorical: np.ndarray  # (n_attributes,) mask
    custom_splits: list[Split] | None  # as row indices of `source`

    @cached_property
    def names(self) -> list[str]:
        return [attribute.name for attribute in self.attributes]

    @property
    def index(self) -> pd.Index:
        return self.source.frame.index if self.row_labels is None else self.row_labels

    def get_names(self, mask: np.ndarray) -> list[str]:
        return list(compress(self.names, mask))

    def get_mask(self, names: Iterable[str]) -> np.ndarray:
        return np.isin(self.names, list(names))

    def plan_folds(
        self, n_folds: Any, n_repeats: int | None, seed: int, like_weka: bool = False
    ) -> OuterFolds:
        """Return the custom splits, or else those of `OuterFolds.plan`."""
        if self.custom_splits is None:
            folds = OuterFolds.plan(self.fold_data, n_folds, n_repeats, seed, like_weka)
        else:
            folds = OuterFolds.from_custom_splits(self.fold_data, self.custom_splits, seed)
        return folds.with_learned_encodings(self.may_be_categorical, find_dates(self.attributes))

    def compute_sha256(self) -> str:
        """Hash the columns and values in use. Users compare the hash across releases."""
        digest = hashlib.sha256(repr((self.target, self.attributes)).encode())
        data = self.data
        for array in data.values, data.target, data.groups, data.times:
            digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
        if data.weights is not None:
            digest.update(data.weights.tobytes())
        return digest.hexdigest()


def load_source(table: Any, config: TableConfig) -> Table:
    """Parse the columns of `table`, except the ignored ones that have no other role."""
    roles = [str(name) for name in (config.group, config.time, config.weight) if name is not None]
    return load_table(table, config, config.ignore, required=roles, time=config.time)


def prepare_data(
    config: TableConfig,
    monitor: RunMonitor | None = None,
    source: Table | None = None,
    *,
    max_duplicate_fraction: float = 0.0,
    learns_categories: bool = True,
) -> PreparedTable:
    """Prepare `config.table`, or `source` if it has been loaded already.

    Duplicate rows form groups if they are more than `max_duplicate_fraction` of all rows.
    """
    monitor = monitor or RunMonitor()
    monitor.report_progress("preparing the data")
    source = load_source(config.table, config) if source is None else source
    roles = assign_roles(source.names, config)
    monitor.notices += source.get_notes(non_attributes={roles.target, *roles.excluded})
    screening, target, label_type = _encode_table(source, roles, config, monitor)
    custom_splits = read_custom_splits(config, source.frame, roles.target, screening.data)

    # Screen the columns, and then the rows.
    is_screened = config.screen and bool(screening.attributes)
    if is_screened:
        screen_columns(screening, target, roles.numeric, roles.time)
    if custom_splits is not None:
        screening.data = infer_time_order(screening.data, custom_splits)
    if is_screened and not config.independent:
        screening = screen_dependence(screening, custom_splits, monitor)
    roles = roles._replace(
        group=roles.group or screening.group_column, time=roles.time or screening.time_column
    )
    if is_screened:
        _report_repeated_targets(screening.data, roles, monitor)
    excluded = _list_exclusions(roles, screening)
    data, attributes = screening.get_remaining()
    data = _group_duplicates(data, max_duplicate_fraction, custom_splits, monitor)

    # Integer keys are categories in every fold. Other integers are if the training rows show it.
    measured = {*roles.numeric, roles.time}
    may_be_categorical = np.array(
        [attribute.kind == "numeric" and attribute.name not in measured for attribute in attributes]
    )
    may_be_categorical &= config.screen and learns_categories
    keys = find_key_categories(data, attributes, may_be_categorical)
    data = keys.apply(data)
    may_be_categorical &= ~data.is_nominal
    rows, is_date = np.arange(data.n_rows), find_dates(attributes)
    encoding = ColumnEncoding.fit(data, rows, may_be_categorical, is_date)
    categories = encoding.categories
    if indices := sorted(keys.values_by_index | categories.values_by_index):
        names = [attributes[index].name for index in indices]
        monitor.add_notice("integer_categories", names=names)
    for index, unit in [] if encoding.calendar is None else np.argwhere(encoding.calendar):
        monitor.add_notice("calendar_term", name=attributes[index].name, unit=CALENDAR_UNITS[unit])

    return PreparedTable(
        name=get_table_name(config.table),
        source=source,
        row_labels=config.table.index if isinstance(config.table, pd.DataFrame) else None,
        roles=roles,
        screening=replace(screening, data=screening.data.take(NO_ROWS)),
        excluded=excluded,
        target=target,
        label_type=label_type,
        attributes=categories.describe(keys.describe(attributes)),
        data=encoding.apply(data),
        fold_data=data,
        may_be_categorical=may_be_categorical,
        custom_splits=custom_splits,
    )


def _encode_table(
    source: Table, roles: Roles, config: TableConfig, monitor: RunMonitor
) -> tuple[Screening, Attribute, LabelType]:
    """Encode the rows that have a target, with every column that has no other role."""
    frame = source.frame
    candidates = frame.drop(columns=[roles.target, *roles.excluded], errors="ignore")
    attributes = infer_attributes(candidates)
    data = Dataset(
        values=to_values(candidates, attributes).values,
        n_levels=count_levels(attributes),
        target=np.empty(len(frame)),
        groups=None if roles.group is None else read_groups(frame[roles.group], monitor),
        times=None if roles.time is None else read_times(frame[roles.time]),
        source_rows=np.arange(len(frame)),
    )

    column = frame[roles.target]
    if n_missing := int(column.isna().sum()):
        monitor.add_notice("rows_without_value", count=n_missing, column=roles.target)
    outliers = []
    if config.screen and config.task != "classification" and roles.target not in roles.numeric:
        outliers = find_target_outliers(column, data.values)
    if outliers:  # They must not decide the task.
        column = column.mask(np.isin(np.arange(len(frame)), outliers[0].rows))

    with _explain_task(config):
        data, target, label_type = attach_target(data, source, column, config.task, monitor)
    data = _drop_missing(data, data.target)
    if data.times is not None and (n_missing := int(np.isnan(data.times).sum())):
        monitor.add_notice("rows_without_value", count=n_missing, column="time")
        data = _drop_missing(data, data.times)
    if roles.weight is not None:
        data = attach_weights(data, frame[roles.weight], monitor)
    data = replace(data, classes=get_class_labels(target, label_type))
    with _explain_task(config):
        check_target(data, target, monitor)
    return Screening(data, attributes, roles.required, outliers=outliers), target, label_type


@contextmanager
def _explain_task(config: TableConfig) -> Iterator[None]:
    """Add to an error about the target that the user's estimator has set the task."""
    try:
        yield
    except InputError as error:
        if isinstance(getattr(config, "learner", None), str | None):
            raise
        raise InputError(f"{error} The learner is one for {config.task}.") from None


def _drop_missing(data: Dataset, values: np.ndarray) -> Dataset:
    is_missing = np.isnan(values)  # (n_rows,)
    return data.take(np.flatnonzero(~is_missing)) if is_missing.any() else data


def _list_exclusions(roles: Roles, screening: Screening) -> dict[str, str]:
    screened = {
        name: screening.reasons[name] for name in screening.names if name in screening.reasons
    }
    excluded = {name: str(reason) for name, reason in (roles.excluded | screened).items()}
    if not excluded and not screening.attributes:
        raise InputError("The table has only one column. It needs a target and other columns.")
    if not screening.support_mask.any():
        reasons = quote_items([f"{name}: {reason}" for name, reason in excluded.items()])
        raise InputError(
            f"No attribute is left to choose from (excluded: {reasons}). "
            f"See {format_option('require')}."
        )
    return excluded


def _report_repeated_targets(data: Dataset, roles: Roles, monitor: RunMonitor) -> None:
    for column, keys in (roles.group, data.groups), (roles.time, data.times):
        if column is not None and (n_cases := count_cases(data, keys)):
            counts = {"n_rows": data.n_rows, "n_cases": n_cases}
            monitor.add_notice("target_is_repeated", target=roles.target, key=column, **counts)
            return


def _group_duplicates(
    data: Dataset, max_fraction: float, custom_splits: list[Split] | None, monitor: RunMonitor
) -> Dataset:
    grouped, n_duplicates = group_duplicates(data)
    if n_duplicates > max_fraction * data.n_rows:
        is_compatible = are_splits_compatible(custom_splits, grouped)
        code = "duplicates_grouped" if is_compatible else "duplicates_across_splits"
        monitor.add_notice(code, count=n_duplicates)
        return grouped
    if n_duplicates:
        monitor.add_notice("duplicates_tolerated", count=n_duplicates)
    return data
