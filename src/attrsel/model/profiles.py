"""Profiles (individual conditional expectation): one row's prediction as each attribute varies."""

from typing import NamedTuple

import numpy as np

from attrsel.intervals.error_model import IntervalCovariates
from attrsel.model.base import BaseModel
from attrsel.model.prediction import (
    PredictionBatch,
    choose_output_indices,
    compute_numeric_extrapolation,
)
from attrsel.model.rounding import count_decimals

N_GRID_POINTS = 25
MAX_LEVELS = 25
MIN_SKEW_RATIO = 5  # of the highest value to the typical one
LINEAR_WIDTH_FRACTION = 0.1  # of the typical value
GRID_DIGITS = 1  # of the step between points, so that they are round numbers


class Profile(NamedTuple):
    grid: np.ndarray  # (n_points,) encoded values, in increasing order
    # (3, n_points) predictions, lower bounds and upper bounds. For classes, each is the probability
    # of the row's predicted class.
    lines: np.ndarray


def compute_profiles(batch: PredictionBatch, indices: list[int], coverage: float) -> list[Profile]:
    """Vary each attribute in `indices` over its training range, with the first row's others."""
    model, row = batch.model, batch.rows.values[0]
    grids = [_build_grid(model, index, row[index]) for index in indices]
    lengths = [len(grid) for grid in grids]
    cells = np.arange(sum(lengths)), np.repeat(indices, lengths)

    def repeat_row(array: np.ndarray, varied: np.ndarray | None = None) -> np.ndarray:
        repeated = np.repeat(array[:1], sum(lengths), axis=0)
        if varied is not None:
            repeated[cells] = varied
        return repeated

    values = repeat_row(batch.rows.values, np.concatenate(grids))
    outputs = model.predict_values(values)
    starts = np.cumsum(lengths)[:-1]
    if model.errors is None:
        (index,) = choose_output_indices(model, batch.outputs[:1])
        return list(map(Profile, grids, np.hsplit(np.tile(outputs[:, index], (3, 1)), starts)))

    original = batch.covariates
    covariates = IntervalCovariates(
        values,
        original.n_levels,
        repeat_row(original.is_unseen, np.zeros(len(values), bool)),
        compute_numeric_extrapolation(model, values),
        repeat_row(original.optional_values),
        repeat_row(original.is_unavailable),
    )
    bounds = model.errors.build_forecast(outputs, covariates).compute_interval(coverage)
    return list(map(Profile, grids, np.hsplit(np.vstack([outputs, bounds.T]), starts)))


def choose_linear_width(lowest: float, typical: float, highest: float) -> float | None:
    """Return the width of an asinh scale for right-skewed values, or None for a linear scale."""
    is_skewed = typical > 0 and highest > MIN_SKEW_RATIO * max(typical, -lowest)
    return LINEAR_WIDTH_FRACTION * typical if is_skewed else None


def _build_grid(model: BaseModel, index: int, current: float) -> np.ndarray:
    """Return points that span the training range, and the `current` value."""
    attribute = model.attributes[index]
    lowest, typical, highest = (array[index] for array in model.ranges)
    if attribute.levels:
        grid = np.arange(min(len(attribute.levels), MAX_LEVELS), dtype=float)
    elif not lowest < highest:
        grid = np.array([lowest])
    elif highest - lowest < N_GRID_POINTS and not np.any(np.mod([lowest, typical, highest], 1)):
        grid = np.arange(lowest, highest + 1)  # It is probably a count, a grade or a flag.
    else:
        grid = np.linspace(lowest, highest, N_GRID_POINTS)
        if width := choose_linear_width(lowest, typical, highest):
            start, end = np.arcsinh(grid[[0, -1]] / width)
            grid = width * np.sinh(np.linspace(start, end, N_GRID_POINTS))
        decimals = count_decimals(np.gradient(grid), GRID_DIGITS) * (attribute.kind != "date")
        rounded = list(map(round, grid[1:-1].tolist(), decimals[1:-1].tolist()))
        grid = np.clip([lowest, *rounded, highest], lowest, highest)
    grid = np.append(grid, current)
    return np.unique(grid[~np.isnan(grid)])
