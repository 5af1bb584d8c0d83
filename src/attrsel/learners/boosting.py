"""Gradient boosting, built on scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.data.scaling import Scaling
from attrsel.data.scaling_kernels import fit_scaling
from attrsel.learners.base import EarlierFit, Learner, Predictor, RunContext
from attrsel.learners.sklearn_adapter import SklearnLearner
from attrsel.model_selection.splits import Split

DEFAULT_ROWS_PER_LEAF = 20  # scikit-learn's, for boosting
MIN_LEAVES = 10  # With the default leaf size, a tree could not split 39 rows.
# A study compares hundreds of subsets, by fewer and larger steps.
SUBSET_PARAMETERS: dict[str, Any] = {"max_iter": 20, "learning_rate": 0.3}


@dataclass(frozen=True)
class ScaledTargetModel:
    predictor: Predictor
    scaling: Scaling

    def predict(self, values: np.ndarray) -> np.ndarray:
        return self.scaling.inverse_transform(self.predictor.predict(values))


@dataclass(frozen=True)
class BoostingLearner(Learner[Predictor]):
    """scikit-learn's histogram gradient boosting, with smaller leaves on small tables."""

    max_iter: int = 100  # scikit-learn's defaults
    learning_rate: float = 0.1

    title = "gradient boosting"
    short_title = "Boosting"
    holds_gil = True

    def fit(self, data: Dataset, context: RunContext) -> Predictor:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        rows_per_leaf = min(DEFAULT_ROWS_PER_LEAF, max(data.n_rows // MIN_LEAVES, 1))
        if data.is_classification:
            # Early stopping makes a stratified split, which fails on a class with one row.
            estimator = HistGradientBoostingClassifier(early_stopping=False)
        else:
            estimator = HistGradientBoostingRegressor()
        learner = SklearnLearner(estimator.set_params(min_samples_leaf=rows_per_leaf, **vars(self)))
        if data.is_classification:
            return learner.fit(data, context)
        # Scale the target as the networks do, so that the fit estimates a skewed one's median.
        scaling = fit_scaling(data.target[:, None], data.row_weights, "log")
        scaled = replace(data, target=scaling.transform(data.target[:, None])[:, 0])
        return ScaledTargetModel(learner.fit(scaled, context), scaling)

    def predict_subsets(
        self,
        data: Dataset,
        split: Split,
        masks: np.ndarray,
        context: RunContext,
        earlier_fits: Sequence[EarlierFit] = (),
    ) -> np.ndarray:
        quicker = replace(self, **SUBSET_PARAMETERS)
        return Learner.predict_subsets(quicker, data, split, masks, context)
