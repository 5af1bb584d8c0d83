"""Plots of a `compare` result: differences, selection frequencies, ranks and agreement."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from attrsel.report.formatting import HEATMAP_LABEL_WIDTH, MAX_PLOTTED_ROWS
from attrsel.report.plots import style
from attrsel.report.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    CompareLike,
    with_plot_style,
)
from attrsel.results.comparison import CompareSummary, DatasetRecord
from attrsel.selectors.registry import get_registered_selector
from attrsel.selectors.selection import NO_SELECTION
from attrsel.utils.exceptions import InputError, get_choice

_SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}


def _get_dataset(result: CompareLike, name: str | None) -> DatasetRecord:
    summary = style.get_summary(result, CompareSummary)
    datasets = {dataset.data: dataset for dataset in summary.datasets}
    return get_choice(datasets, name or next(iter(datasets)), "data set")


@with_plot_style
def plot_differences(
    result: CompareLike, ax: Axes | None = None, *, data: str | None = None
) -> Axes:
    """Plot each method's difference from no selection, with its corrected interval.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_differences(attrsel.compare("example:wine", methods="cfs", folds=2))
    """
    dataset = _get_dataset(result, data)
    methods = [name for name in dataset.methods if name != NO_SELECTION]
    differences = [dataset.methods[name].difference for name in methods]
    ax = style.ensure_axes(ax)
    style.draw_differences(ax, dataset.metric, differences)
    style.set_row_labels(ax, methods)
    style.set_title(ax, dataset.data)
    return ax


@with_plot_style
def plot_choices(
    result: CompareLike,
    ax: Axes | None = None,
    *,
    data: str | None = None,
    most: int = MAX_PLOTTED_ROWS,
) -> Axes:
    """Plot each method's selection frequency for the most frequently selected attributes.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_choices(attrsel.compare("example:wine", methods="cfs", folds=2))
    """
    dataset = _get_dataset(result, data)
    methods = [name for name in dataset.methods if get_registered_selector(name).drops_attributes]
    methods = methods or [NO_SELECTION]
    frequencies = np.column_stack([dataset.methods[name].selected_share for name in methods])
    indices = np.argsort(-frequencies.mean(axis=1), kind="stable")[:most]
    names = [dataset.attributes[index] for index in indices]
    ax = style.ensure_axes(ax)
    style.draw_heatmap(ax, frequencies[indices])
    style.set_row_labels(ax, names, HEATMAP_LABEL_WIDTH, max_lines=2)
    style.set_tick_labels(ax.xaxis, list(map(style.wrap_label, methods)), **_SLANTED)
    style.set_title(ax, dataset.data)
    return ax


@with_plot_style
def plot_ranks(result: CompareLike, ax: Axes | None = None) -> Axes:
    """Plot average ranks over the data sets, with Nemenyi's critical difference from the best.

    Examples
    --------
    >>> import attrsel
    >>> tables = ["example:wine", "example:progression"]
    >>> ax = attrsel.plot_ranks(attrsel.compare(tables, methods="cfs", folds=2))
    """
    ranks = style.get_summary(result, CompareSummary).ranks
    if not ranks:
        raise InputError("Average ranks need at least two data sets and two methods.")
    methods = sorted(ranks.average, key=ranks.average.__getitem__)
    averages = [ranks.average[name] for name in methods]
    rows = range(len(methods))
    ax = style.ensure_axes(ax)
    best = averages[0]
    ax.axvspan(best, best + ranks.critical_difference, color=ORANGE, alpha=0.12, linewidth=0)
    ax.hlines(rows, 1, averages, color=GREY, linewidth=0.8)
    ax.scatter(averages, rows, s=36, c=BLUE, zorder=3)
    style.set_row_labels(ax, methods)
    ax.set(xlim=(0.8, len(methods) + 0.2), xticks=range(1, len(methods) + 1))
    ax.set_xlabel("Average rank (1 is best)")
    return ax


@with_plot_style
def plot_agreement(result: CompareLike, ax: Axes | None = None) -> Axes:
    """Plot rank correlations between the methods' importances, averaged over the data sets.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_agreement(attrsel.compare("example:wine", methods="cfs,chi2", folds=2))
    """
    agreement = style.get_summary(result, CompareSummary).agreement
    if not agreement:
        raise InputError("Agreement needs at least two methods that rank attributes.")
    correlations = np.array([list(row.values()) for row in agreement.values()])
    ax = style.ensure_axes(ax)
    style.draw_heatmap(ax, np.maximum(correlations, 0), np.char.mod("%.2f", correlations))
    style.set_row_labels(ax, list(agreement))
    style.set_tick_labels(ax.xaxis, list(map(style.wrap_label, agreement)), **_SLANTED)
    return ax
