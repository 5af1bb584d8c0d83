"""The weekday and the month of a date, which is stored as days since 1970."""

from typing import Literal, get_args

import numpy as np

CalendarUnit = Literal["weekday", "month"]
CALENDAR_UNITS: tuple[CalendarUnit, ...] = get_args(CalendarUnit)
LEVEL_COUNTS = np.array([7, 12])  # of each unit
DAYS_PER_CYCLE = 146_097  # Months and weekdays repeat after these 400 years.
EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday, and Monday is level 0.


def split_dates(days: np.ndarray, unit: CalendarUnit) -> tuple[np.ndarray, np.ndarray]:
    """Return each date's cycle (its week or year) and its level in that cycle; NaN if missing."""
    is_missing = np.isnan(days)
    whole_days = np.floor(np.where(is_missing, 0, days)).astype(np.int64)
    if unit == "weekday":
        counts = whole_days + EPOCH_WEEKDAY
    else:
        counts = whole_days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    parts = np.divmod(counts, LEVEL_COUNTS[CALENDAR_UNITS.index(unit)])
    cycles, levels = np.where(is_missing, np.nan, parts)
    return cycles, levels
