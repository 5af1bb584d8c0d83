"""The charts of one case's profiles. They share a y axis, so that slopes can be compared."""

from functools import partial
from typing import NamedTuple

import numpy as np

from attrsel.app.case_fields import Field
from attrsel.app.charts import Axis, Point, locate_points
from attrsel.model.prediction import PredictionBatch
from attrsel.model.profiles import Profile, choose_linear_width, compute_profiles
from attrsel.report.formatting import format_percent, is_year_range
from attrsel.report.plots.ticks import format_tick

X_PIXELS = (72, 288)
Y_PIXELS = (120, 8)
LABEL_DIGITS = 4
MAX_LABELLED_LEVELS = 3  # More labels would not fit under a chart.


class ProfileChart(NamedTuple):
    points: list[Point]
    texts: list[str]  # the field's text at each point
    labels: list[str]
    current: Point | None  # None for a missing value
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def build_profile_charts(
    batch: PredictionBatch, fields: dict[int, Field], coverage: float, typical_output: float
) -> dict[int, ProfileChart]:
    """Return a chart for each of `fields`, by its attribute's index."""
    model = batch.model
    profiles = compute_profiles(batch, list(fields), coverage)
    if model.target.levels:
        y_axis = Axis(0, 1, *Y_PIXELS)
        y_ticks = y_axis.list_ticks(partial(format_percent, decimals=0))
    else:
        outputs = np.concatenate([[typical_output], *(item.lines.ravel() for item in profiles)])
        width = choose_linear_width(outputs.min(), typical_output, outputs.max())
        y_axis = Axis.from_values(outputs, Y_PIXELS, width)
        currency = model.currencies.get(model.target.name, "")
        y_ticks = y_axis.list_ticks(partial(format_tick, currency=currency))
    charts = {}
    for (index, field), profile in zip(fields.items(), profiles, strict=True):
        width = choose_linear_width(*(array[index] for array in model.ranges))
        current = batch.rows.values[0, index]
        charts[index] = _build_chart(field, profile, current, width, y_axis, y_ticks)
    return charts


def _build_chart(
    field: Field,
    profile: Profile,
    current: float,
    linear_width: float | None,
    y_axis: Axis,
    y_ticks: list[tuple[float, str]],
) -> ProfileChart:
    grid = profile.grid.tolist()
    current_indices = [grid.index(current)] if current in grid else []
    if field.attribute.levels:
        positions = list(range(len(grid)))
        x_axis = Axis(-0.5, len(grid) - 0.5, *X_PIXELS)
        labelled = positions if len(grid) <= MAX_LABELLED_LEVELS else current_indices
    else:
        positions = grid
        x_axis = Axis.from_values(grid, X_PIXELS, linear_width)
        labelled = [0, -1] if grid else []
    points = locate_points(x_axis, y_axis, positions, profile.lines)
    labels = [_format_label(field, value) for value in grid]
    return ProfileChart(
        points=points,
        texts=list(map(field.format_value, grid)),
        labels=labels,
        current=points[current_indices[0]] if current_indices else None,
        x_ticks=[(points[position].x, labels[position]) for position in labelled],
        y_ticks=y_ticks,
    )


def _format_label(field: Field, value: float) -> str:
    if field.attribute.levels:
        return field.attribute.levels[int(value)]
    text = field.format_value(value)
    if field.attribute.kind == "date" or (value.is_integer() and is_year_range(value, value)):
        return text
    return format_tick(float(f"{float(text):.{LABEL_DIGITS}g}"))
