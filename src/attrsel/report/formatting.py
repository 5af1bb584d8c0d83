"""Formatting of numbers, name lists, scores and score differences, for sections and plots."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from attrsel.metrics.scores import PLAIN_NAMES, get_metric_info
from attrsel.screening.identifiers import YEARS
from attrsel.stats.loss_increase import ERROR_INCREASE, LOG_LOSS_INCREASE

if TYPE_CHECKING:  # At run time this would make `inspect` and `rank` import the model.
    from attrsel.results.selection_records import RedundantGroupRecord, SelectSummary

UNDEFINED = "–"
MAX_FRACTION = 10  # Beyond 1,000%, only the sign is informative.
MIN_SCIENTIFIC_NUMBER = 1e12
MAX_DECIMALS = 8
MAX_RELATIVE_CHANGE = 1000
MAX_CHANGE_DECIMALS = 4  # of a percentage
MIN_P_VALUE = 0.001  # The tests are approximate, and unreliable further into the tail.
TYPICAL_NAME_LENGTH = 15  # A list of longer names is truncated sooner.
LOSS_TITLES = {ERROR_INCREASE: "Growth in error", LOG_LOSS_INCREASE: "Growth in log loss"}

# The layout of plots, from which sections compute figure heights.
MAX_PLOTTED_ROWS = 20
MAX_MAIN_GROUPS = 3
MAX_LINEAR_COUNT = 20  # With more attributes, the small subsets need a logarithmic axis.
LABEL_WIDTH = 26  # characters in a line
HEATMAP_LABEL_WIDTH = 30
MAX_LABEL_LINES = 3


def format_percent(fraction: float | None, decimals: int = 1) -> str:
    if fraction is None:
        return UNDEFINED
    if abs(fraction) >= MAX_FRACTION:
        return f"{'over ' if fraction > 0 else 'below -'}{MAX_FRACTION:,.0%}"
    return f"{fraction:z.{decimals}%}"


def format_relative_change(fraction: float, sign: str = "") -> str:
    """Format in whole percent, or to one significant digit if that would print as zero."""
    if fraction >= MAX_RELATIVE_CHANGE:
        return f"over {MAX_RELATIVE_CHANGE:,.0%}"
    decimals = max(-math.floor(math.log10(abs(100 * fraction))), 0) if fraction else 0
    return f"{fraction:{sign}z,.{min(decimals, MAX_CHANGE_DECIMALS)}%}"


def format_rough_percent(fraction: float | None) -> str:
    """Format in whole percent, or with one decimal below 10%."""
    return format_percent(fraction, decimals=int(round(fraction or 0, 3) < 0.1))


def add_currency(number: str, currency: str) -> str:
    return f"-{currency}{number[1:]}" if number.startswith("-") else currency + number


def to_sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def is_year_range(low: float, high: float) -> bool:
    return YEARS.start <= low and high < YEARS.stop


def format_number(value: float | None) -> str:
    """Format with three significant digits, or with all integer digits if there are more."""
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if 100 <= abs(value) < MIN_SCIENTIFIC_NUMBER else f"{value:.3g}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_p_value(p_value: float) -> str:
    """Round down, so that the text stays on the same side of 0.05 as `p_value`."""
    if p_value < MIN_P_VALUE:
        return f"<{MIN_P_VALUE}"
    decimals = 3 if p_value < 0.1 else 2
    return f"{int(p_value * 10**decimals) / 10**decimals:.{decimals}f}"


def join_names(names: Sequence[str], max_count: int = 20, conjunction: str = "and") -> str:
    """Join the first `max_count` names, or fewer if they are long, but at least two."""
    max_length = TYPICAL_NAME_LENGTH * max_count
    n_fitting = sum(end <= max_length for end in accumulate(map(len, names)))
    n_shown = min(max_count, max(n_fitting, 2))
    if len(names) > n_shown + 1:  # "and 1 more" would be no shorter than the name.
        return f"{', '.join(names[:n_shown])} and {len(names) - n_shown:,} more"
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}"


def join_to_width(names: Sequence[str], width: int) -> str:
    """Join as many names as fit in `width` characters, and truncate the first if none does."""
    text = join_names(names, max_count=width)
    n_shown = min(len(names) - 1, width)
    while len(text) > width and n_shown >= 0:
        suffix = f" and {len(names) - max(n_shown, 1):,} more" if len(names) > 1 else ""
        shown = ", ".join(names[:n_shown]) or f"{names[0][: width - len(suffix) - 1]}…"
        text = shown + suffix
        n_shown -= 1
    return text


def compute_plot_height(labels: Sequence[str]) -> float:
    """Return the inches of a plot with a row for each label."""
    n_lines = min(math.ceil(max(map(len, labels), default=0) / LABEL_WIDTH), MAX_LABEL_LINES)
    return 0.9 + len(labels) * max(0.22, 0.15 * n_lines)


def format_metric_name(metric: str) -> str:
    """Return the metric's title for use inside a sentence."""
    title = get_metric_info(metric).title
    is_common_noun = title[1:2].islower() and not title.startswith("Pred")
    return title[0].lower() + title[1:] if is_common_noun else title


def format_plain_name(metric: str) -> str:
    """Do as `format_metric_name`, with everyday words in place of an abbreviation."""
    return PLAIN_NAMES.get(metric) or format_metric_name(metric)


def format_score(metric: str, score: float | None) -> str:
    info = get_metric_info(metric)
    if info.is_fraction:
        return format_percent(score)
    if info.is_coefficient and score is not None:
        return f"{score:z.3f}" if score > -MAX_FRACTION else f"below -{MAX_FRACTION}"
    return format_number(score)


def format_delta(metric: str, delta: float, sign: str = "") -> str:
    """Format a score difference, in points for a fraction. `sign="+"` marks positive values."""
    info = get_metric_info(metric)
    if not (info.is_fraction or info.is_coefficient):
        return (sign if delta >= 0 else "") + format_number(delta + 0.0)
    scale, min_decimals = (100, 1) if info.is_fraction else (1, 3)
    if abs(delta) >= MAX_FRACTION:
        bound = f"{MAX_FRACTION * scale:,.0f}"
        return f"over {sign}{bound}" if delta > 0 else f"below -{bound}"
    for decimals in range(min_decimals, MAX_DECIMALS):  # A nonzero delta must not print as zero.
        if round(scale * delta, decimals):
            return f"{scale * delta:{sign}.{decimals}f}"
    return f"{0:{sign}.{min_decimals}f}"


def format_interval(metric: str, low: float, high: float, sign: str = "") -> str:
    return f"{format_delta(metric, low, sign)} to {format_delta(metric, high, sign)}"


def format_magnitude(metric: str, delta: float) -> str:
    """Format the absolute value of a score difference, with its unit."""
    unit = "points" if get_metric_info(metric).is_fraction else f"in {format_metric_name(metric)}"
    return f"{format_delta(metric, abs(delta))} {unit}"


def format_loss_title(summary: "SelectSummary") -> str:
    """Name the quantity and the unit of leave-one-covariate-out (LOCO) importance."""
    metric = summary.loss_metric
    if metric in LOSS_TITLES:
        return LOSS_TITLES[metric]
    if metric == "mae":  # In a result of commit cc26b72, losses are in an ordinary metric.
        return f"Rise in the average error of {summary.target}"
    info = get_metric_info(metric)
    title = f"{'Fall' if info.sign > 0 else 'Rise'} in {format_metric_name(metric)}"
    return f"{title}, points" if info.is_fraction else title


def select_main_groups(summary: "SelectSummary") -> "list[RedundantGroupRecord]":
    """Return the redundant groups to show: the disjoint ones with the largest loss."""
    groups: list[RedundantGroupRecord] = []
    for group in summary.covering_groups:
        if all(set(group.names).isdisjoint(other.names) for other in groups):
            groups.append(group)
    return groups[:MAX_MAIN_GROUPS]
