"""Test whether a date's weekday or month predicts held-out rows."""

import math

import numpy as np

from attrsel.data.calendar import CALENDAR_UNITS, split_dates
from attrsel.data.scaling import TINY

MIN_CALENDAR_LOG_ODDS = 3.0  # odds of 20 to 1


def find_calendar_units(days: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return the mask of the `CALENDAR_UNITS` that predict (n_rows, n_outputs) `residuals`."""
    is_observed = ~np.isnan(days)
    remaining = residuals[is_observed]
    is_predictive = np.zeros(len(CALENDAR_UNITS), bool)
    for index, unit in enumerate(CALENDAR_UNITS if is_observed.any() else ()):
        errors = _compute_cycle_errors(*split_dates(days[is_observed], unit), remaining)
        ratio = (np.sum(remaining**2) + TINY) / (np.sum(errors**2) + TINY)
        if len(errors) / 2 * math.log(ratio) >= MIN_CALENDAR_LOG_ODDS:
            is_predictive[index] = True
            remaining = errors
    return is_predictive


def _compute_cycle_errors(
    cycles: np.ndarray, levels: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """Predict (n_rows, n_outputs) `residuals` by their level's mean in the other cycles.

    Holding out single rows would mistake any slow drift for an effect of the month.
    """
    level_ids = levels.astype(np.intp)
    _, cell_ids = np.unique(cycles * (levels.max() + 1) + levels, return_inverse=True)

    def sum_other_cycles(values: np.ndarray) -> np.ndarray:
        return np.bincount(level_ids, values)[level_ids] - np.bincount(cell_ids, values)[cell_ids]

    sums = np.column_stack([sum_other_cycles(output) for output in residuals.T])
    # One pseudo-observation at 0 shrinks the effects of rare levels.
    return np.asarray(residuals - sums / (sum_other_cycles(np.ones(len(levels)))[:, None] + 1))
