"""A separate test table, on which models of all of a study's rows are scored."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from attrsel.config import TableConfig
from attrsel.data.conversion import Units, encode_column
from attrsel.data.dataset import Dataset
from attrsel.data.duplicates import count_shared_rows
from attrsel.data.schema import Attribute, find_column, has_column, infer_attributes
from attrsel.evaluation.scoring import check_metric_defined
from attrsel.io.new_rows import read_new_rows
from attrsel.io.read import get_table_name
from attrsel.io.table import Table
from attrsel.metrics.scores import MetricSet
from attrsel.preparation.roles import attach_weights
from attrsel.preparation.table import PreparedTable
from attrsel.utils.exceptions import InputError, annotate_errors, format_option, quote_items
from attrsel.utils.monitor import Notice, RunMonitor

MIN_ROWS = 2  # One row gives no variance.
# A column is reported if this fraction of its values is out of range, or newly missing.
MIN_SHIFTED_FRACTION = 0.3


class TestSet(NamedTuple):
    name: str
    data: Dataset  # Its classes are the study's, and then any that only it has.
    source: Table
    notices: list[Notice]


def read_test_set(
    source: Any, table: PreparedTable, config: TableConfig, metrics: MetricSet
) -> TestSet:
    """Read `source` in the formats of the training table, and check that it is comparable."""
    monitor = RunMonitor()
    target = table.target
    with annotate_errors(format_option("test")):
        formats = table.source.get_formats(table.source.names)
        rows = read_new_rows(source, config, table.attributes, formats, Units(), "The study")
        data, new_classes = rows.to_dataset(target)
        monitor.notices += rows.notes
        if n_missing := len(rows.values) - data.n_rows:
            monitor.add_notice("rows_without_value", count=n_missing, column=target.name)
        data = _attach_groups_and_weights(data, rows.table, config, monitor)
        if data.n_rows < MIN_ROWS:
            raise InputError(f"It needs {MIN_ROWS} rows that hold {target.name!r}.")
        if new_classes and data.target.min() >= table.data.n_classes:
            raise InputError(
                f"Its classes are {quote_items(new_classes)}, but those of {table.name} are "
                f"{quote_items(target.levels)}."
            )
        _report_dependence(rows.table, table, config, monitor)
        check_metric_defined(metrics, data, target.name)

    if new_classes:
        monitor.add_notice("test_classes_unseen", classes=new_classes)
    _report_shifted_columns(data, table, monitor)
    if n_shared := count_shared_rows(table.data, data):
        monitor.add_notice("test_rows_in_training", count=n_shared, n_rows=data.n_rows)
    notices = [Notice("test_set", notice=notice) for notice in monitor.notices]
    return TestSet(get_table_name(source), data, rows.table, notices)


def _attach_groups_and_weights(
    data: Dataset, source: Table, config: TableConfig, monitor: RunMonitor
) -> Dataset:
    if config.group is not None and has_column(config.group, source.names):
        column = source.parse_as(Attribute(str(config.group), "nominal"))
        groups, _ = pd.factorize(column, use_na_sentinel=False)
        data = replace(data, groups=groups[data.source_rows])
    if config.weight is not None and has_column(config.weight, source.names):
        data = attach_weights(
            data, source.parse_as(Attribute(str(config.weight), "numeric")), monitor
        )
    elif config.weight is not None:
        monitor.add_notice("test_weights_missing", column=config.weight)
    return data


def _report_dependence(
    source: Table, table: PreparedTable, config: TableConfig, monitor: RunMonitor
) -> None:
    """Report test rows that are not of new groups, or not later than the training rows."""
    if config.group is not None and has_column(config.group, source.names):
        attribute = Attribute(str(config.group), "nominal")
        train_groups = table.source.parse_as(attribute).dropna().astype(str)
        test_groups = source.parse_as(attribute).dropna().astype(str)
        if n_seen := int(test_groups.isin(train_groups).sum()):
            monitor.add_notice("test_groups_in_training", count=n_seen, column=config.group)
    train_times = table.data.times
    if (
        config.time is not None
        and has_column(config.time, source.names)
        and train_times is not None
    ):
        name = find_column(config.time, table.source.names)
        (attribute,) = infer_attributes(table.source.frame[[name]])
        test_times = encode_column(source.parse_as(attribute), attribute)
        if n_earlier := int(np.count_nonzero(test_times < train_times.max())):
            monitor.add_notice("test_rows_not_later", count=n_earlier)


def _report_shifted_columns(data: Dataset, table: PreparedTable, monitor: RunMonitor) -> None:
    """Report a changed unit or an unfilled column, which would look like a poor model."""
    train = table.data.values
    is_outside = (data.values < np.fmin.reduce(train)) | (data.values > np.fmax.reduce(train))
    if names := table.get_names(is_outside.mean(axis=0) > MIN_SHIFTED_FRACTION):
        monitor.add_notice("test_values_out_of_range", names=names)
    missing_increase = np.isnan(data.values).mean(axis=0) - np.isnan(train).mean(axis=0)
    if names := table.get_names(missing_increase > MIN_SHIFTED_FRACTION):
        monitor.add_notice("test_values_missing", names=names)
