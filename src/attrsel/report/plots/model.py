"""Plots of the selected model: held-out predictions, partial dependence and network weights."""

from collections.abc import Sequence
from datetime import date

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.lines import Line2D

from attrsel.metrics.scores import PLAIN_NAMES
from attrsel.report.formatting import MAX_PLOTTED_ROWS, join_names
from attrsel.report.plots import style, ticks
from attrsel.report.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    TEXT_COLOR,
    SelectLike,
    with_plot_style,
)
from attrsel.report.primary_score import PrimaryScore
from attrsel.results.selection_records import Effect, SelectSummary
from attrsel.utils.exceptions import InputError, get_choice

MAX_CLASSES = 12
MAX_DIFFERENCE_RATIO = 20  # relative to the difference from the dummy baseline
CLASS_LABEL_WIDTH = 16
MAX_HORIZONTAL_CHARACTERS = 32  # Class labels with a larger total length are rotated.
MIN_EDGE_STRENGTH = 0.02  # relative to the layer's largest weight; weaker edges only add clutter
# A node's area in square points is LAYER_AREA / n_nodes, up to MAX_NODE_AREA.
MAX_NODE_AREA = 60
LAYER_AREA = 1500
DASHES = ("-", "--", "-.", ":", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)))
MARKERS = "os^DvP"


def _get_task_summary(result: SelectLike, task: str) -> SelectSummary:
    summary = style.get_summary(result, SelectSummary)
    if summary.task != task:
        raise InputError(f"This plot needs a {task} result; got task={summary.task!r}.")
    return summary


@with_plot_style
def plot_baselines(result: SelectLike, ax: Axes | None = None) -> Axes:
    """Plot the score differences from all attributes and from each baseline, with 95% intervals.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_baselines(attrsel.select("example:wine", folds=2))
    """
    summary = style.get_summary(result, SelectSummary)
    differences = {"all attributes": summary.difference}
    differences |= {baseline.title: baseline.difference for baseline in summary.baselines.values()}
    # A baseline with extreme extrapolation errors would compress the other intervals to points.
    dummy = summary.dummy_baseline.difference
    limit = MAX_DIFFERENCE_RATIO * max(abs(dummy.low), abs(dummy.high))
    omitted = [title for title in list(differences)[1:] if differences[title].mean > limit]
    titles = [title for title in differences if title not in omitted]
    ax = style.ensure_axes(ax)
    if omitted:
        style.set_title(ax, f"Too far behind to draw: {join_names(omitted)}")
    score = PrimaryScore.from_summary(summary)
    shown = [score.convert_difference(differences[title]) for title in titles]
    style.draw_differences(ax, score.metric, shown)
    if score.metric in PLAIN_NAMES:
        ticks.set_number_ticks(ax.xaxis, currency=score.currency)
        ax.set_xlabel(f"Reduction in {score.name}")
    style.set_row_labels(ax, [f"Over {title}" for title in titles], width=18)
    return ax


@with_plot_style
def plot_predictions(result: SelectLike, ax: Axes | None = None) -> Axes:
    """Plot held-out predictions of a numeric target against its values, with 80% intervals.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_predictions(attrsel.select("example:progression", folds=2))
    """
    summary = _get_task_summary(result, "regression")
    rows = summary.diagnostics
    values = [*rows.actual, *rows.predicted, *rows.lower, *rows.upper]
    low = min(values)
    high = max(values)
    ax = style.ensure_axes(ax)
    ax.plot([low, high], [low, high], color=GREY, linewidth=0.8)
    ax.vlines(rows.actual, rows.lower, rows.upper, color=BLUE, alpha=0.2, linewidth=1)
    ax.scatter(rows.actual, rows.predicted, s=9, c=BLUE, linewidths=0)
    currency = summary.currencies.get(summary.target, "")
    for name, axis, prefix in ("x", ax.xaxis, "Actual"), ("y", ax.yaxis, "Predicted"):
        ticks.set_value_ticks(ax, name, values, currency)
        style.set_axis_label(axis, f"{prefix} {summary.target}")
    return ax


@with_plot_style
def plot_confusion(result: SelectLike, ax: Axes | None = None) -> Axes:
    """Plot held-out counts by true and predicted class, for the twelve most frequent classes.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_confusion(attrsel.select("example:wine", folds=2))
    """
    summary = _get_task_summary(result, "classification")
    confusion = np.array(summary.diagnostics.confusion)
    totals = confusion.sum(axis=1)
    n_shown = min(MAX_CLASSES, np.count_nonzero(totals))
    shown = np.sort(np.argsort(-totals, kind="stable")[:n_shown])
    counts = confusion[np.ix_(shown, shown)]
    names = [summary.classes[index] for index in shown]

    ax = style.ensure_axes(ax)
    style.draw_heatmap(ax, counts / totals[shown, None], counts.astype(str))
    style.set_row_labels(ax, names, CLASS_LABEL_WIDTH, max_lines=2)
    n_characters = len(names) * min(max(map(len, names)), CLASS_LABEL_WIDTH)
    rotation = 90 if n_characters > MAX_HORIZONTAL_CHARACTERS else 0
    labels = [style.wrap_label(name, CLASS_LABEL_WIDTH, max_lines=2) for name in names]
    style.set_tick_labels(ax.xaxis, labels, rotation=rotation)
    style.set_axis_label(ax.xaxis, f"Predicted {summary.target}")
    style.set_axis_label(ax.yaxis, f"Actual {summary.target}")
    return ax


@with_plot_style
def plot_calibration(result: SelectLike, ax: Axes | None = None) -> Axes:
    """Plot observed frequencies against predicted probabilities.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_calibration(attrsel.select("example:wine", folds=2))
    """
    summary = _get_task_summary(result, "classification")
    ax = style.ensure_axes(ax)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    curve = summary.diagnostics
    ax.plot(curve.claimed, curve.observed, "o-", color=BLUE, markersize=4)
    subject = "of the predicted class"
    if len(summary.classes) == 2:
        subject = f"that {summary.target} is {summary.classes[1]}"
    style.set_axis_label(ax.xaxis, f"Stated chance {subject}", width=44)
    ax.set_ylabel("How often it was true")
    ticks.set_percent_ticks(ax.xaxis)
    ticks.set_percent_ticks(ax.yaxis)
    return ax


@with_plot_style
def plot_effect(
    result: SelectLike, ax: Axes | None = None, *, attribute: str | None = None
) -> Axes:
    """Plot the prediction's partial dependence on a selected attribute.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_effect(attrsel.select("example:progression", folds=2), attribute="bmi")
    """
    summary = style.get_summary(result, SelectSummary)
    effects = {effect.name: effect for effect in summary.effects}
    effect = get_choice(effects, attribute or next(iter(effects), ""), "effect of")
    ax = style.ensure_axes(ax)
    if effect.has_levels:
        lines = _draw_by_level(ax, effect)
    else:
        lines = _draw_curves(ax, effect, summary.currencies.get(effect.name, ""))

    prediction_axis = ax.xaxis if effect.has_levels else ax.yaxis
    n_ticks = 2 if effect.has_levels else 4
    labels = list(effect.curves)
    if summary.classes:
        ticks.set_percent_ticks(prediction_axis, n_ticks)
        axis_label = "Chance" if len(labels) > 1 else f"Chance that {summary.target} is {labels[0]}"
    else:
        axis_name = "x" if effect.has_levels else "y"
        currency = summary.currencies.get(summary.target, "")
        ticks.set_value_ticks(ax, axis_name, effect.curves[labels[0]], currency, n_ticks)
        axis_label = labels[0]
    if len(labels) > 1:
        labels = [style.wrap_label(label, width=17, max_lines=2) for label in labels]
        anchor = (0.42, -0.28 if effect.has_levels else -0.15)  # below the axes and their label
        legend = ax.legend(
            lines, labels, loc="upper center", bbox_to_anchor=anchor, ncols=2, fontsize=7
        )
        legend.set_title(style.wrap_label(summary.target, max_lines=1))
        legend.get_title().set_fontsize(7)
    style.set_axis_label(prediction_axis, axis_label, width=26)
    style.set_title(ax, effect.name)
    return ax


def _draw_by_level(ax: Axes, effect: Effect) -> list[Line2D]:
    lines = []
    for index, curve in enumerate(effect.curves.values()):
        color = style.SERIES_COLORS[index]
        lines += ax.plot(curve, range(len(curve)), MARKERS[index], color=color, markersize=5)
    style.set_row_labels(ax, list(map(str, effect.at)), width=20, max_lines=2)
    ax.grid(axis="y", color=style.LIGHT_GREY)
    return lines


def _draw_curves(ax: Axes, effect: Effect, currency: str) -> list[Line2D]:
    lines = []
    for index, curve in enumerate(effect.curves.values()):
        color = style.SERIES_COLORS[index]
        lines += ax.plot(np.array(effect.at), curve, color=color, linestyle=DASHES[index])
    if effect.kind == "date":
        # Around a date such as 9999-12-31, the margin or a tick would overflow the date range.
        ax.set_xlim(*np.clip(ax.get_xlim(), *date2num([date.min, date.max])))
        locator = AutoDateLocator(minticks=2, maxticks=5)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        ticks.set_value_ticks(ax, "x", effect.at, currency, n_ticks=3)
    return lines


@with_plot_style
def plot_network(result: SelectLike, ax: Axes | None = None) -> Axes:
    """Draw the ensemble's best tanh network, with weights as line widths and signs as colours.

    Examples
    --------
    >>> import attrsel
    >>> ax = attrsel.plot_network(attrsel.select("example:wine", folds=2))
    """
    network = style.get_summary(result, SelectSummary).network
    if network is None:
        raise InputError("This result has no network to draw, since `learner` was specified.")
    outputs = network.outputs[:MAX_PLOTTED_ROWS]
    is_linear = np.array(network.linear)
    n_units = len(is_linear)
    outgoing = np.array(network.last).reshape(n_units, -1)[:, : len(outputs)]

    # The layers are at x = 0, 1 and 2.
    ax = style.ensure_axes(ax)
    _draw_edges(ax, 0, np.array(network.first), network.unsigned)
    _draw_edges(ax, 1, outgoing, is_unsigned=[False] * n_units)
    _draw_nodes(ax, 0, np.ones(len(network.inputs), bool), "o")
    _draw_nodes(ax, 1, ~is_linear, "o")
    _draw_nodes(ax, 1, is_linear, "s")
    _draw_nodes(ax, 2, np.ones(len(outputs), bool), "o")
    for name, y in zip(network.inputs, _compute_node_heights(len(network.inputs)), strict=True):
        ax.text(-0.12, y, style.wrap_label(name, width=22), ha="right", va="center", size=7)
    for name, y in zip(outputs, _compute_node_heights(len(outputs)), strict=True):
        ax.text(2.12, y, style.wrap_label(name, width=14), ha="left", va="center", size=7)
    ax.set(xlim=(-0.1, 2.1), ylim=(1, 0))
    ax.set_axis_off()
    return ax


def _compute_node_heights(n_nodes: int) -> np.ndarray:
    return (np.arange(n_nodes) + 0.5) / n_nodes


def _draw_edges(ax: Axes, x: int, weights: np.ndarray, is_unsigned: Sequence[bool]) -> None:
    """Draw the (n_sources, n_units) `weights` from the layer at `x`, with the largest on top."""
    source_heights, unit_heights = map(_compute_node_heights, weights.shape)
    strength = np.abs(weights) / (np.abs(weights).max(initial=0) or 1)
    edges = np.argwhere(strength > MIN_EDGE_STRENGTH).tolist()
    segments = []
    colors = []
    widths = []
    for source, unit in sorted(edges, key=lambda edge: strength[tuple(edge)]):
        segments.append([(x, source_heights[source]), (x + 1, unit_heights[unit])])
        sign_color = BLUE if weights[source, unit] > 0 else ORANGE
        colors.append(GREY if is_unsigned[source] else sign_color)
        widths.append(0.2 + 3 * strength[source, unit])
    ax.add_collection(LineCollection(segments, colors=colors, linewidths=widths, alpha=0.7))


def _draw_nodes(ax: Axes, x: int, mask: np.ndarray, marker: str) -> None:
    """Draw the nodes of the layer at `x` that the (n_nodes,) `mask` selects."""
    y = _compute_node_heights(len(mask))[mask]
    area = min(MAX_NODE_AREA, LAYER_AREA / max(len(mask), 1))
    ax.scatter([x] * len(y), y, area, "white", marker=marker, edgecolors=TEXT_COLOR, zorder=3)
