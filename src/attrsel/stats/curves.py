"""Curves of one attribute that predict another, as extra inputs for comparing subsets.

If an attribute is a noisy copy of a curve of another, a network with weight decay prefers the copy
to bending the original, and so the copy seems to be needed. Given the curve, it has no such bias.
A curve is a function of its attribute alone, and is found without the target.
"""

from dataclasses import replace

import numpy as np

from attrsel.data.dataset import Dataset, slice_evenly
from attrsel.data.scaling import TINY, compute_ranks, normalise_columns, standardise

MAX_ROWS = 1000
MIN_CURVATURE_R2 = 0.2  # of a parabola in ranks, beyond that of a line
FALSE_CURVE_RATE = 0.01  # over all pairs
KNOT_QUANTILES = (0.25, 0.5, 0.75)  # of a quadratic spline
MIN_DISTINCT_VALUES = 8  # A network bends through fewer at little cost.


def append_curves(
    data: Dataset, train_rows: np.ndarray, is_candidate: np.ndarray
) -> tuple[Dataset, np.ndarray]:
    """Append the curves among the (n_attributes,) candidates, fitted on `train_rows`.

    Also return the index in `data` of the attribute that each column is, or is a curve of.
    """
    rows = train_rows[slice_evenly(len(train_rows), MAX_ROWS)]
    numeric = np.flatnonzero(is_candidate & ~data.is_nominal)
    pairs = numeric[_find_curved_pairs(data.values[np.ix_(rows, numeric)])]
    sources = np.append(np.arange(data.n_attributes), pairs[:, 0])
    if not len(pairs):
        return data, sources
    curves = [_fit_spline(data.values[:, x], data.values[:, z], rows) for x, z in pairs]
    values = np.column_stack([data.values, *curves])
    extended = replace(data.reorder_attributes(sources), values=values)
    if extended.calendar is not None:
        extended.calendar[data.n_attributes :] = False  # A curve of a date is no date.
    return extended, sources


def _find_curved_pairs(values: np.ndarray) -> np.ndarray:
    """Return (n_pairs, 2) columns x and z: for each z, any x whose parabola predicts it best."""
    if not values.size:
        return np.empty((0, 2), np.intp)
    lines = normalise_columns(compute_ranks(values))  # (n_rows, n_columns)
    squares = lines**2
    parabolas = normalise_columns(squares - lines * np.sum(lines * squares, axis=0))
    distinct_counts = 1 + np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0) > 0, axis=0)
    r2 = (lines.T @ parabolas) ** 2 * (distinct_counts >= MIN_DISTINCT_VALUES)  # by z, then x
    chance_r2 = 2 * np.log(r2.size / FALSE_CURVE_RATE) / len(values)
    is_curved = r2.max(axis=1) > max(MIN_CURVATURE_R2, chance_r2)
    return np.column_stack([r2.argmax(axis=1)[is_curved], np.flatnonzero(is_curved)])


def _fit_spline(x: np.ndarray, z: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Regress `z` on `x` within `rows`, and return the centred fit for all (n_rows,) of `x`."""
    rows = rows[~np.isnan(x[rows] + z[rows])]
    x = np.clip(x, x[rows].min(), x[rows].max())
    x = (x - x[rows].mean()) / (np.ptp(x[rows]) + TINY)
    hinges = np.maximum(x[:, None] - np.quantile(x[rows], KNOT_QUANTILES), 0)
    basis = np.column_stack([np.ones(len(x)), x, x**2, hinges**2])
    coefficients, *_ = np.linalg.lstsq(basis[rows], standardise(z[rows, None]).scores, rcond=None)
    return np.asarray(basis @ coefficients[:, 0])
