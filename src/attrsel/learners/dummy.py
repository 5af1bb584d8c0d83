"""The dummy baselines, which use no attribute."""

from dataclasses import dataclass

import numpy as np

from attrsel.data.dataset import Dataset, compute_class_priors, compute_dummy_prediction
from attrsel.learners.base import Learner, RunContext


@dataclass(frozen=True)
class ConstantModel:
    prediction: np.ndarray  # a scalar, or (n_classes,) probabilities

    def predict(self, values: np.ndarray) -> np.ndarray:
        return np.full((len(values), *self.prediction.shape), self.prediction)


@dataclass(frozen=True)
class MedianLearner(Learner[ConstantModel]):
    title = "the median"
    short_title = "Median"

    def supports(self, data: Dataset) -> bool:
        return not data.is_classification

    def fit(self, data: Dataset, context: RunContext) -> ConstantModel:
        return ConstantModel(compute_dummy_prediction(data))


@dataclass(frozen=True)
class MajorityLearner(Learner[ConstantModel]):
    priors: tuple[float, ...] | None = None  # None for those of the training rows

    title = "the majority class"
    short_title = "Majority"

    def supports(self, data: Dataset) -> bool:
        return data.is_classification

    def fit(self, data: Dataset, context: RunContext) -> ConstantModel:
        return ConstantModel(np.array(self.priors or compute_class_priors(data)))
