"""Axis scales and tick labels: percentages, amounts, years and logarithmic ranges."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from attrsel.report.formatting import add_currency, is_year_range

MIN_LOG_RATIO = 20  # On linear axes, a larger ratio high / low crowds the points into a corner.
MAX_LOG_MEDIAN = 0.25  # of the maximum; with a larger median, the values are not skewed
LINEAR_QUANTILE = 0.05  # of the positive values on an axis that also has zeros
LARGE_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"))
MIN_DECIMAL_TICK = 1e-6  # Smaller numbers are easier to read with an exponent.
MAX_LOG_TICKS = 5
# (minimum ratio high / low, tick mantissas in each decade)
LOG_TICK_STEPS = ((200, [1]), (40, [1, 3]), (0, [1, 2, 5]))


def set_percent_ticks(axis: Any, n_ticks: int = 5) -> None:
    axis.set_major_locator(MaxNLocator(n_ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda fraction, _: f"{100 * fraction:.6g}%"))


def set_number_ticks(
    axis: Any, n_ticks: int = 4, currency: str = "", is_integer: bool = False
) -> None:
    axis.set_major_locator(MaxNLocator(n_ticks, steps=[1, 2, 2.5, 5, 10], integer=is_integer))
    axis.set_major_formatter(FuncFormatter(lambda value, _: format_tick(value, currency)))


def set_value_ticks(ax: Axes, axis_name: str, values: Any, currency: str, n_ticks: int = 4) -> None:
    """Set the ticks of the axis "x" or "y" for a column's `values`: years, amounts or counts."""
    axis = ax.xaxis if axis_name == "x" else ax.yaxis
    low, high = np.min(values), np.max(values)
    set_number_ticks(axis, n_ticks, currency, is_integer=not np.any(np.mod(values, 1)))
    if is_year_range(low, high) and not currency:
        axis.set_major_formatter("{x:g}")
    elif low >= 0 and np.median(values) < MAX_LOG_MEDIAN * high:
        positive = np.compress(np.greater(values, 0), values)
        # Zeros need a linear part of the axis, which also takes the smallest positive values.
        start = low or 10 ** math.ceil(math.log10(np.quantile(positive, LINEAR_QUANTILE)))
        if MIN_LOG_RATIO * start < high:
            set_log_scale(ax, axis_name, start, high, currency, has_zero=not low)


def format_tick(value: float, currency: str = "") -> str:
    """Format as people write an amount: 0.00002, 250,000 or 1.5M."""
    suffix = ""
    for size, abbreviation in LARGE_UNITS:
        if size <= abs(value) < 1000 * size:
            value, suffix = value / size, abbreviation
    text = f"{value:z,.7g}"
    if MIN_DECIMAL_TICK <= abs(value) < 1:
        text = np.format_float_positional(float(text))
    return add_currency(text + suffix, currency)


def list_log_ticks(low: float, high: float) -> list[float]:
    steps = next(steps for min_ratio, steps in LOG_TICK_STEPS if high / low > min_ratio)
    exponents = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    candidates = [step * 10.0**exponent for exponent in exponents for step in steps]
    ticks = [tick for tick in candidates if low <= tick <= high]
    return ticks[:: len(ticks) // MAX_LOG_TICKS + 1]


def set_log_scale(
    ax: Axes, axis_name: str, low: float, high: float, currency: str = "", has_zero: bool = False
) -> None:
    """Make the axis "x" or "y" logarithmic, with a few ticks in decimal notation."""
    set_scale = ax.set_xscale if axis_name == "x" else ax.set_yscale
    if has_zero:
        set_scale("symlog", linthresh=low)
        # A margin that was computed on the linear scale would open a large negative range.
        ax.set(**{f"{axis_name}lim": (-low / 2, 2 * high)})
    else:
        set_scale("log")
    axis = ax.xaxis if axis_name == "x" else ax.yaxis
    axis.set_ticks([0.0] * has_zero + list_log_ticks(low, high))
    axis.set_ticks([], minor=True)
    axis.set_major_formatter(FuncFormatter(lambda value, _: format_tick(value, currency)))
