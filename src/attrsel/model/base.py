"""The fitted state of a model, on which prediction, explanation and serialization operate."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from attrsel.data.conversion import LabelType, Units, get_class_labels
from attrsel.data.dataset import Dataset
from attrsel.data.encoding import Projection, sort_by_frequency
from attrsel.data.schema import Attribute
from attrsel.intervals.error_model import ErrorModel
from attrsel.io.parsing.context import ColumnFormat
from attrsel.learners.base import Predictor
from attrsel.learners.linear_model import LinearModel
from attrsel.learners.mlp.ensemble import Ensemble
from attrsel.metrics.decisions import NO_DECISION_WEIGHTS
from attrsel.model.monitoring import HeldOutRecord


class TrainingRanges(NamedTuple):
    """Training statistics, each of shape (n_attributes,). NaN for an all-missing column."""

    lowest: np.ndarray
    typical: np.ndarray  # the median, or the most frequent level
    highest: np.ndarray

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        statistics = np.full((3, data.n_attributes), np.nan)
        for index, column in enumerate(data.values.T):
            observed = column[~np.isnan(column)]
            if len(observed):
                is_nominal = data.n_levels[index] > 0
                typical = sort_by_frequency(observed)[0] if is_nominal else np.median(observed)
                statistics[:, index] = observed.min(), typical, observed.max()
        return cls(*statistics)

    @np.errstate(all="ignore")
    def find_log_scaled(self) -> np.ndarray:
        """Mask the columns whose median is nearer the geometric than the arithmetic midrange."""
        lowest, typical, highest = self
        linear_offset = np.abs(typical - (lowest + highest) / 2)
        log_offset = np.abs(typical - np.sqrt(lowest * highest))
        return np.asarray((lowest > 0) & (log_offset < linear_offset))

    @np.errstate(all="ignore")  # The logarithm is also evaluated where it is not selected.
    def compute_extrapolation(self, values: np.ndarray) -> np.ndarray:
        """Return each value's distance outside the training range, as a fraction of that range."""
        lowest, _, highest = self
        is_logged = self.find_log_scaled()
        rows, columns = np.nonzero((values < lowest) | (values > highest))
        cells, start, end = (
            np.where(is_logged[columns], np.log(np.maximum(array, 0)), array)
            for array in (values[rows, columns], lowest[columns], highest[columns])
        )
        distances = np.zeros(values.shape)
        distances[rows, columns] = np.maximum(start - cells, cells - end) / (end - start)
        return distances


@dataclass(frozen=True, repr=False, eq=False)
class BaseModel:
    """The part of `Model` that reads and writes no files. `Model` documents the fields."""

    target: Attribute
    attributes: tuple[Attribute, ...]
    ranges: TrainingRanges
    predictor: Predictor
    projection: Projection | None
    errors: ErrorModel | None
    label_type: LabelType
    units: Units
    sorts_classes: bool = True
    formats: Mapping[str, ColumnFormat] = field(default_factory=dict)
    formula_predictor: LinearModel | None = None
    decision_weights: np.ndarray = field(default_factory=NO_DECISION_WEIGHTS.copy)
    formula_errors: ErrorModel | None = None
    held_out: HeldOutRecord | None = None
    has_external_estimator: bool = False

    @property
    def selected(self) -> list[str]:
        """The names of the required input columns."""
        return [attribute.name for attribute in self.attributes]

    @property
    def currencies(self) -> dict[str, str]:
        """The currency symbols that the training table's cells had, by column name."""
        return {
            name: column.unit
            for name, column in self.formats.items()
            if re.fullmatch(r"[A-Za-z]*\W", column.unit)  # such as € or US$, but not $/h
            and unicodedata.category(column.unit[-1]) == "Sc"  # Unicode's currency symbols
        }

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, in the column order of `predict_proba`."""
        labels = get_class_labels(self.target, self.label_type)
        return np.sort(labels) if self.sorts_classes else labels

    @property
    def ensemble(self) -> Ensemble | None:
        """The networks, with any formula and trees; None for any other learner."""
        return self.predictor if isinstance(self.predictor, Ensemble) else None

    def predict_values(self, values: np.ndarray) -> np.ndarray:
        """Predict from encoded rows, without parsing or validation.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_attributes)
            The selected columns in order: a label as its level's index, a date as days since
            1970, and a missing value as NaN.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            Numbers, or probabilities in the order of the target's levels.
        """
        inputs = values if self.projection is None else self.projection.transform(values)
        predicted = self.predictor.predict(inputs)
        if self.errors is not None and self.errors.transform.is_nonnegative:
            return np.maximum(predicted, 0)
        return predicted
