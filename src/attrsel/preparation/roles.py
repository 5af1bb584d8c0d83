"""The role that the options give each column, and the values of the group, time and weight."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from attrsel.config import SelectConfig, TableConfig
from attrsel.data.conversion import encode_column
from attrsel.data.dataset import Dataset, normalise_weights
from attrsel.data.schema import Attribute, find_column, find_columns, infer_attributes
from attrsel.io.examples import EXAMPLES, get_example_name
from attrsel.utils.exceptions import InputError, format_option, quote_items
from attrsel.utils.monitor import Notice, RunMonitor


class Roles(NamedTuple):
    """Column names, spelled as in the table."""

    target: str
    group: str | None
    time: str | None
    weight: str | None
    baselines: list[str]  # existing estimates of the target
    required: set[str]
    numeric: set[str]  # declared numeric, so none of their values is an outlier or a category
    excluded: dict[str, Notice]  # with the reason


def assign_roles(columns: list[str], config: TableConfig) -> Roles:
    example = EXAMPLES.get(get_example_name(config.table) or "")
    if config.target is not None:
        target = find_column(str(config.target), columns)
    else:
        target = find_column(example.target, columns) if example else columns[-1]
    required = set(find_columns(config.require, columns))
    numeric = set(find_columns(config.numeric, columns))
    ignored = find_columns(config.ignore, columns)
    group = None if config.group is None else find_column(config.group, columns)
    time = None if config.time is None else find_column(config.time, columns)
    weight = None if config.weight is None else find_column(config.weight, columns)
    baselines = find_columns(config.baseline if isinstance(config, SelectConfig) else (), columns)
    required_by = format_option("require")
    if isinstance(config, SelectConfig) and config.only:  # Screening treats these as required.
        only = set(find_columns(config.only, columns))
        if unlisted := sorted(required - only):
            raise InputError(
                f"{required_by} names {unlisted[0]!r}, and {format_option('only')} does not."
            )
        required, required_by = only, format_option("only")
    if target in (*ignored, *required, *baselines, group, time, weight):
        raise InputError(
            f"{target!r} is the target and cannot have another role; see {format_option('target')}."
        )
    if conflicts := sorted(required.intersection(ignored)):
        raise InputError(
            f"{quote_items(conflicts)} is given to both {format_option('ignore')} and "
            f"{required_by}. Choose one."
        )

    # A later reason replaces an earlier one.
    codes: dict[str | None, str] = {}
    codes |= dict.fromkeys(example.excluded if example else (), "excluded_by_example")
    codes |= {weight: "weight_column", group: "group_column"}
    codes |= dict.fromkeys(ignored, "ignored")
    codes |= dict.fromkeys(baselines, "baseline_column")
    excluded_names = codes.keys() - required - {target}
    excluded = {name: Notice(codes[name]) for name in columns if name in excluded_names}
    return Roles(target, group, time, weight, baselines, required, numeric, excluded)


def read_groups(column: pd.Series, monitor: RunMonitor) -> np.ndarray:
    if n_missing := int(column.isna().sum()):
        monitor.add_notice("rows_without_group", count=n_missing, column=column.name)
    return pd.factorize(column, use_na_sentinel=False)[0]


def read_times(column: pd.Series) -> np.ndarray:
    attribute = Attribute(column.name, "numeric")
    if column.dtype.kind not in "iuf":
        (attribute,) = infer_attributes(column.to_frame())
    if attribute.kind == "nominal":
        raise InputError(
            f"The {format_option('time')} column {attribute.name!r} holds labels. It needs dates "
            f"or numbers, or an order given with {format_option('ordinal')}."
        )
    return encode_column(column, attribute)


def attach_weights(data: Dataset, column: pd.Series, monitor: RunMonitor) -> Dataset:
    """Weight the rows of `data` by a column of its source table, and drop those of weight 0."""
    column = column.iloc[data.source_rows]
    subject = f"The {format_option('weight')} column {column.name!r}"
    if column.dtype.kind not in "biuf":
        raise InputError(f"{subject} must hold numbers; see {format_option('numeric')}.")
    weights = column.to_numpy(dtype=float, na_value=np.nan)
    is_invalid = ~np.isfinite(weights) | (weights < 0)
    if is_invalid.any():
        value = weights[is_invalid][0]
        raise InputError(
            f"{subject} holds {'nothing' if np.isnan(value) else f'{value:g}'} in row "
            f"{column.index[is_invalid][0] + 1}. Every row needs a weight of 0 or more."
        )
    if len(weights) and not weights.any():
        raise InputError(f"{subject} holds only zeros.")
    if n_zeros := int(np.count_nonzero(weights == 0)):
        monitor.add_notice("rows_with_zero_weight", count=n_zeros)
    return normalise_weights(replace(data, weights=weights))
