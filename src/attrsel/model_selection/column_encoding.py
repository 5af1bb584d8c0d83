"""The encodings that depend on the target, which each fold therefore learns from its own rows."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from attrsel.data.calendar import CALENDAR_UNITS
from attrsel.data.dataset import Dataset
from attrsel.model_selection.integer_categories import IntegerCategories, fit_categories
from attrsel.model_selection.splits import sample_rows
from attrsel.screening.calendar import find_calendar_units
from attrsel.screening.proxy_model import ProxyData

MAX_CALENDAR_ROWS = 5000  # An effect that these do not show hardly changes a score.


@dataclass(frozen=True)
class ColumnEncoding:
    """Which integers are categories, and which dates also give their weekday or month."""

    categories: IntegerCategories = field(default_factory=IntegerCategories)
    calendar: np.ndarray | None = None  # as in `Dataset`

    @classmethod
    def fit(
        cls, data: Dataset, rows: np.ndarray, may_be_categorical: np.ndarray, is_date: np.ndarray
    ) -> Self:
        """Learn from the training `rows` only. Both masks are (n_attributes,)."""
        categories = fit_categories(data, rows, may_be_categorical)
        if not is_date.any():
            return cls(categories)
        return cls(categories, find_calendar_terms(categories.apply(data.take(rows)), is_date))

    def apply(self, data: Dataset) -> Dataset:
        return replace(self.categories.apply(data), calendar=self.calendar)


def find_calendar_terms(data: Dataset, is_date: np.ndarray) -> np.ndarray | None:
    """Return the `Dataset.calendar` of the units that predict a linear model's residuals."""
    if not is_date.any():
        return None
    sample = sample_rows(data, MAX_CALENDAR_ROWS)
    residuals = ProxyData.from_dataset(sample).compute_residuals([])
    calendar = np.zeros((data.n_attributes, len(CALENDAR_UNITS)), bool)
    for attribute in np.flatnonzero(is_date):
        calendar[attribute] = find_calendar_units(sample.values[:, attribute], residuals)
    return calendar if calendar.any() else None
