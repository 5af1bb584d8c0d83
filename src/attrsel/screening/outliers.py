"""Extreme cells, such as a typo or a sentinel like 9999.

In a heavy tail each value is some factor further out than the last, and Hill's estimate gives the
typical factor. An outlier lies beyond a jump that is far larger than its own tail explains.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from attrsel.data.dataset import Dataset, slice_evenly
from attrsel.data.scaling import compute_spearman_matrix
from attrsel.data.schema import Attribute
from attrsel.screening.column_stats import MAX_SAMPLE_ROWS
from attrsel.screening.findings import MIN_ROW_COUNT
from attrsel.screening.proxy_model import MIN_Z_SCORE

MAX_OUTLIER_FRACTION = 0.05  # More are a population of their own.
MAX_SENTINEL_FRACTION = 0.25  # One repeated value may be more frequent.
MAX_TARGET_SENTINEL_FRACTION = 0.1  # In the target, its rows would be lost.
# Distances are from the opposite quartile. In a normal column this is 10 standard deviations.
MIN_JUMP = 4.0
MIN_JUMP_IN_STEPS = 6.0  # A Pareto tail jumps by so many typical steps in one column of 200.
# Doses of 1, 10, 100 and 1,000 jump at every step. An outlier's jump is this much larger than those
# before it, in logarithms.
MIN_JUMP_RATIO = 1.5
MIN_CORRELATION = 0.5  # A row that is also the most extreme in a column so correlated is real.
MAX_CORROBORATING_COLUMNS = 200  # Their correlations are quadratic in this.


class Outliers(NamedTuple):
    column: str
    rows: np.ndarray  # indices in the user's table
    values: np.ndarray


@np.errstate(over="ignore")
def find_outliers(column: np.ndarray, max_sentinel_fraction: float) -> np.ndarray:
    """Return the indices of the outliers in (n_rows,) numbers."""
    ordered = np.sort(column[~np.isnan(column)])
    if 2 * len(ordered) <= MIN_ROW_COUNT:
        return np.empty(0, np.intp)
    upper = _find_upper_limit(ordered, max_sentinel_fraction)
    lower = -_find_upper_limit(-ordered[::-1], max_sentinel_fraction)
    return np.flatnonzero((column < lower) | (column > upper))


def _find_upper_limit(ordered: np.ndarray, max_sentinel_fraction: float) -> float:
    """Return the greatest of the sorted numbers that is no outlier."""
    row_count = len(ordered)
    (origin,) = _find_origins(ordered[None])
    descending = ordered[ordered > origin][::-1]
    log_distances = np.log(descending - origin)
    jumps = -np.diff(log_distances)
    for count in (np.flatnonzero(jumps >= np.log(MIN_JUMP))[::-1] + 1).tolist():
        jump, is_sentinel = jumps[count - 1], descending[count - 1] == descending[0]
        max_count = row_count * (max_sentinel_fraction if is_sentinel else MAX_OUTLIER_FRACTION)
        tail = log_distances[count : count + min(MIN_ROW_COUNT, row_count // 2)]
        if count > min(max_count, len(descending) / 2) or 4 * len(tail) < MIN_ROW_COUNT:
            continue
        earlier_jumps = -np.diff(np.unique(log_distances[count:])[::-1][:3])
        if jump < MIN_JUMP_RATIO * earlier_jumps.max(initial=0):
            continue
        if jump >= MIN_JUMP_IN_STEPS * np.mean(tail[:-1] - tail[-1]):
            return float(descending[count])
    return float(ordered[-1])


def mask_outliers(
    data: Dataset, attributes: Sequence[Attribute], is_examined: np.ndarray
) -> tuple[Dataset, tuple[Attribute, ...], list[Outliers]]:
    """Return the data with outliers missing, and attributes that make a model do the same."""
    assert data.source_rows is not None
    is_measured = np.array([attribute.kind in ("numeric", "date") for attribute in attributes])
    updated = list(attributes)
    values = data.values
    outliers = []
    for index in np.flatnonzero(is_examined & is_measured & _has_jump(values)).tolist():
        attribute, column = attributes[index], np.ascontiguousarray(data.values[:, index])
        rows = find_outliers(column, MAX_SENTINEL_FRACTION)
        if len(rows) and not data.is_classification:
            is_genuine = _has_extreme_targets(rows, column, data.target)
            rows = rows[:0] if is_genuine else drop_corroborated(rows, column, data.target[:, None])
        if len(rows):
            outliers.append(Outliers(attribute.name, data.source_rows[rows], column[rows]))
            sentinels = (*attribute.missing_codes, *np.unique(column[rows]).tolist())
            updated[index] = replace(attribute, missing_codes=sentinels)
            values = values.copy() if values is data.values else values
            values[rows, index] = np.nan
    return replace(data, values=values), tuple(updated), outliers


def _has_extreme_targets(rows: np.ndarray, column: np.ndarray, target: np.ndarray) -> bool:
    """Test whether several different extreme values go with targets far to one side."""
    ordered = np.sort(target)
    ranks = [ordered.searchsorted(target[rows], side) for side in ("left", "right")]
    z_score = (np.mean(ranks) / len(target) - 0.5) * np.sqrt(12 * len(rows))  # of uniform numbers
    return bool(np.ptp(column[rows]) > 0 and abs(z_score) >= MIN_Z_SCORE)


@np.errstate(over="ignore")
def _has_jump(values: np.ndarray) -> np.ndarray:
    """Return (n_columns,): a fast test for any jump, in a sample of rows and the two extremes."""
    sample = values[slice_evenly(len(values), MAX_SAMPLE_ROWS)]
    columns = np.vstack([sample, np.fmin.reduce(values), np.fmax.reduce(values)]).T
    has_jump = np.zeros(values.shape[1], bool)
    for sign in 1, -1:
        ordered = np.sort(sign * np.ascontiguousarray(columns), axis=1)  # NaN comes last.
        distances = ordered - _find_origins(ordered)[:, None]
        middles = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True) // 2
        is_outer = (np.arange(1, ordered.shape[1]) > middles) & (distances[:, :-1] > 0)
        has_jump |= (is_outer & (distances[:, 1:] >= MIN_JUMP * distances[:, :-1])).any(axis=1)
    return has_jump


def _find_origins(ordered: np.ndarray) -> np.ndarray:
    """Return the lower quartile of each sorted row, or its minimum if both quartiles are equal."""
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
    lower, upper = ordered[np.arange(len(ordered)), [last // 4, last - last // 4]]
    return np.where(lower < upper, lower, ordered[:, 0])


def drop_corroborated(rows: np.ndarray, column: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Keep the `rows` that are not also the most extreme in the most correlated of `others`."""
    sample = np.argsort(column)[slice_evenly(len(column), MAX_SAMPLE_ROWS)]
    others = others[:, :MAX_CORROBORATING_COLUMNS]
    correlations = compute_spearman_matrix(np.column_stack([column[sample], others[sample]]))[0, 1:]
    if np.abs(correlations).max(initial=0) < MIN_CORRELATION:
        return rows
    closest = np.abs(correlations).argmax()
    other = others[:, closest] * np.sign(correlations[closest])
    rest = np.delete(other, rows)
    is_high = column[rows] > np.nanmedian(column[sample])
    return rows[~np.where(is_high, other[rows] > np.nanmax(rest), other[rows] < np.nanmin(rest))]
