"""The coordinates of the interactive charts, which `templates/charts.html` draws as SVG."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

N_TICK_INTERVALS = 5


class Axis(NamedTuple):
    """A mapping from the values `low` to `high` onto the pixels `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    linear_width: float | None = None  # If given, the scale is logarithmic beyond it.

    @classmethod
    def from_values(
        cls, values: ArrayLike, pixels: tuple[float, float], linear_width: float | None = None
    ) -> "Axis":
        finite = np.asarray(values)[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
        return cls(low, high, *pixels, linear_width)

    def locate(self, values: ArrayLike) -> np.ndarray:
        """Return the pixel of each value."""
        points, ends = np.asarray(values, float), np.array([self.low, self.high])
        if self.low == self.high:
            return np.full(points.shape, (self.start + self.end) / 2)
        if self.linear_width:
            points, ends = (
                np.arcsinh(points / self.linear_width),
                np.arcsinh(ends / self.linear_width),
            )
        return np.interp(points, ends, [self.start, self.end]).round(1)

    def list_ticks(self, format_value: Callable[[float], str]) -> list[tuple[float, str]]:
        """List the pixel and label of round values."""
        from matplotlib.ticker import MaxNLocator

        from attrsel.report.plots.ticks import list_log_ticks

        if self.linear_width and self.linear_width < self.high:
            ticks = list_log_ticks(max(self.low, self.linear_width), self.high)
        else:
            ticks = list(
                MaxNLocator(N_TICK_INTERVALS, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
            )
        values = [value for value in ticks if self.low <= value <= self.high]
        return list(zip(self.locate(values).tolist(), map(format_value, values), strict=True))


class Point(NamedTuple):
    x: float
    y: float
    lower: float  # the pixels of its interval
    upper: float


def locate_points(x_axis: Axis, y_axis: Axis, xs: ArrayLike, lines: ArrayLike) -> list[Point]:
    """`lines` is (3, n_points): the values, their lower bounds and their upper bounds."""
    return list(map(Point, x_axis.locate(xs).tolist(), *y_axis.locate(lines).tolist()))
