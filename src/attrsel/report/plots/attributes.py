"""Plots of attribute importance, and of the score against subset size or cost."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from attrsel.metrics.scores import get_metric_info
from attrsel.report.formatting import (
    LOSS_TITLES,
    MAX_LINEAR_COUNT,
    MAX_PLOTTED_ROWS,
    format_count,
    format_loss_title,
    select_main_groups,
)
from attrsel.report.plots import style, ticks
from attrsel.report.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    TEXT_COLOR,
    SelectLike,
    with_plot_style,
)
from attrsel.report.primary_score import PrimaryScore, list_subset_scores
from attrsel.results.selection_records import AttributeRecord, SelectSummary
from attrsel.utils.exceptions import InputError

_DIRECTION_MARKERS = {"raises": "^", "lowers": "v"}


def _draw_bars(ax: Axes, attributes: list[AttributeRecord], lengths: Sequence[float]) -> None:
    colors = [BLUE if attribute.selected else GREY for attribute in attributes]
    ax.barh(range(len(attributes)), lengths, height=0.62, color=colors)
    style.set_row_labels(ax, [attribute.name for attribute in attributes])


@with_plot_style
def plot_worth(result: SelectLike, ax: Axes | None = None, *, most: int = MAX_PLOTTED_ROWS) -> Axes:
    """Plot the LOCO importance of each attribute, and of the main groups of redundant ones.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_worth(attrsel.select("example:wine", folds=2))
    """
    summary = style.get_summary(result, SelectSummary)
    tested = [attribute for attribute in summary.attributes if attribute.p_value is not None]
    if not tested:
        raise InputError("No attribute of this result has a loss_if_dropped to plot.")
    tested.sort(key=lambda record: (not record.is_significant, -(record.loss_if_dropped or 0)))
    tested = tested[:most]
    groups = select_main_groups(summary)
    names = []
    for group in groups:
        strongest = next(record for record in summary.attributes if record.name in group.names)
        names.append(f"{strongest.name} and {len(group.names) - 1} like it")
    names += [attribute.name for attribute in tested]
    records: list[Any] = [*groups, *tested]
    intervals = [[record.loss_if_dropped, record.loss_low, record.loss_high] for record in records]
    is_significant = [group.loss_low > 0 for group in groups]
    is_significant += [attribute.is_significant for attribute in tested]
    colors = [ORANGE] * len(groups) + [BLUE if attribute.selected else GREY for attribute in tested]
    ax = style.ensure_axes(ax)
    scale = style.get_point_scale(summary.loss_metric)
    style.draw_intervals(ax, scale, intervals, is_significant, colors)
    if summary.loss_metric in LOSS_TITLES:
        ticks.set_percent_ticks(ax.xaxis, n_ticks=4)
    style.set_row_labels(ax, names)
    style.set_axis_label(ax.xaxis, format_loss_title(summary))
    return ax


@with_plot_style
def plot_importance(
    result: SelectLike, ax: Axes | None = None, *, most: int = MAX_PLOTTED_ROWS
) -> Axes:
    """Plot each attribute's importance, its standard deviation over networks and its direction.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_importance(attrsel.select("example:wine", folds=2))
    """
    summary = style.get_summary(result, SelectSummary)
    attributes = summary.attributes[:most]
    importance = np.array([attribute.importance for attribute in attributes])
    std = np.array([attribute.spread or 0.0 for attribute in attributes])
    ax = style.ensure_axes(ax)
    _draw_bars(ax, attributes, importance.tolist())
    # An error bar is clipped at zero, unless the importance is negative.
    starts = np.maximum(importance - std, np.minimum(importance, 0))
    ax.hlines(range(len(attributes)), starts, importance + std, color=TEXT_COLOR, linewidth=0.9)

    if len(summary.classes) <= 2:  # With more classes, a marker could not say which one it means.
        ends = np.maximum(importance + std, 0)
        marker_x = ends + 0.05 * ends.max()
        for direction, marker in _DIRECTION_MARKERS.items():
            rows = [row for row, record in enumerate(attributes) if record.direction == direction]
            ax.scatter(marker_x[rows], rows, marker=marker, color=TEXT_COLOR, s=16)
    ticks.set_number_ticks(ax.xaxis)
    ax.set_xlabel("Importance")
    return ax


@with_plot_style
def plot_frequency(
    result: SelectLike, ax: Axes | None = None, *, most: int = MAX_PLOTTED_ROWS
) -> Axes:
    """Plot the fraction of outer folds that selected each attribute.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_frequency(attrsel.select("example:wine", folds=2))
    """
    attributes = style.get_summary(result, SelectSummary).attributes[:most]
    ax = style.ensure_axes(ax)
    _draw_bars(ax, attributes, [attribute.selected_share for attribute in attributes])
    ticks.set_percent_ticks(ax.xaxis, n_ticks=2)
    ax.set(xlim=(0, 1), xlabel="Folds that chose it")
    return ax


def _get_path_summary(result: SelectLike) -> SelectSummary:
    summary = style.get_summary(result, SelectSummary)
    if not summary.path:
        raise InputError(f"The method {summary.method} has no path of subsets to plot.")
    return summary


def _configure_score_axis(ax: Axes, metric: str, label: str, currency: str = "") -> None:
    ax.set_ylabel(label)
    if get_metric_info(metric).is_fraction:
        ticks.set_percent_ticks(ax.yaxis)
    else:
        ticks.set_number_ticks(ax.yaxis, currency=currency)


def _mark_selected_subset(ax: Axes, summary: SelectSummary, x: float, score: float) -> None:
    label = f"Kept: {format_count(len(summary.selected), 'attribute')}"
    ax.scatter(x, score, s=70, c=ORANGE, marker="D", zorder=4, label=label)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, ncols=2)


@with_plot_style
def plot_path(result: SelectLike, ax: Axes | None = None) -> Axes:
    """Plot the held-out score against the number of attributes.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_path(attrsel.select("example:wine", folds=2))
    """
    summary = _get_path_summary(result)
    metric = summary.difference.metric
    if not summary.curve:
        raise InputError(f"The metric {metric} is undefined for some subsets; there is no curve.")
    score = PrimaryScore.from_summary(summary)
    entries = list_subset_scores(summary)
    selected = next(entry for entry in entries if entry.gain is None)
    counts = [entry.size for entry in entries]
    lower, values, upper = score.compute_band(entries)
    ax = style.ensure_axes(ax)
    label = "95% interval of the gap"
    ax.plot(counts, values, "o-", color=BLUE, markersize=3)
    ax.fill_between(counts, lower, upper, color=BLUE, alpha=0.15, linewidth=0, label=label)
    ax.axhline(score.convert(selected.score), color=ORANGE, linewidth=0.8, linestyle="--")
    _mark_selected_subset(ax, summary, selected.size, score.convert(selected.score))
    _configure_score_axis(ax, score.metric, f"{score.title}\n(unseen rows)", score.currency)
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    if max(counts) > MAX_LINEAR_COUNT:
        ticks.set_log_scale(ax, "x", 1, max(counts))
    ax.set_xlabel("Attributes and bundles" if summary.bundles else "Attributes")
    return ax


@with_plot_style
def plot_cost_front(result: SelectLike, ax: Axes | None = None) -> Axes:
    """Plot inner cross-validated accuracy against the cost of collecting the attributes.

    Examples
    --------
    >>> import attrsel
    >>> result = attrsel.select("example:wine", costs={"proline": 10}, folds=2)
    >>> ax = attrsel.plot_cost_front(result)
    """
    summary = _get_path_summary(result)
    steps = [step for step in summary.path if step.attributes]
    selected = next(step for step in steps if step.chosen)
    ax = style.ensure_axes(ax)
    _mark_selected_subset(ax, summary, selected.cost, selected.score)
    metric = summary.path_score_metric
    _configure_score_axis(ax, metric, f"{get_metric_info(metric).title}\n(inner cross-validation)")
    costs = [step.cost for step in steps]
    scores = [step.score for step in steps]
    errors = [step.error for step in steps]
    ax.errorbar(costs, scores, errors, fmt="o", color=GREY, markersize=3, linewidth=0.8)
    front_costs = [point.cost for point in summary.front]
    front_scores = [point.score for point in summary.front]
    ax.step(front_costs, front_scores, "o-", where="post", color=BLUE, markersize=4, zorder=3)
    ticks.set_number_ticks(ax.xaxis)
    ax.set_xlabel("Cost to collect")
    return ax
