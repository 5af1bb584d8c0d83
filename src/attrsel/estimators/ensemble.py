"""The default model of `select` as scikit-learn estimators."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from attrsel.data.dataset import Dataset
from attrsel.data.duplicates import merge_duplicates
from attrsel.estimators.base import (
    TableClassifier,
    TableEstimator,
    TableRegressor,
    declare_parameters,
    resolve_seed,
)
from attrsel.estimators.docstrings import substitute_docs
from attrsel.learners.base import RunContext
from attrsel.learners.ensemble.learner import EnsembleLearner
from attrsel.learners.ensemble.model import MEMBER_NAMES, BlendedEnsemble
from attrsel.learners.thresholds import fit_decision_weights
from attrsel.metrics.decisions import NO_DECISION_WEIGHTS, THRESHOLD_METRICS, apply_decision_weights
from attrsel.metrics.scores import build_metrics
from attrsel.utils.exceptions import get_choice
from attrsel.utils.parallel import resolve_n_jobs


@declare_parameters
class EnsembleEstimator(TableEstimator):
    """The base of `EnsembleRegressor` and `EnsembleClassifier`."""

    _: KW_ONLY
    n_jobs: int | None = -1
    random_state: Any = 0

    @substitute_docs
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Tune and weight the members by inner cross-validation, and train them on all rows.

        Parameters
        ----------
        {X}
        {y}
        sample_weight : array-like of shape (n_samples,), optional
            Row weights. A weight of 2 is equivalent to a repeated row.

        {returns_self}
        """
        context = RunContext(resolve_seed(self.random_state), resolve_n_jobs(self.n_jobs))
        data = self._add_calendar(merge_duplicates(self._build_dataset(X, y, sample_weight)))
        self._fit_dataset(data, context)
        return self

    @property
    def weights_(self) -> pd.Series:
        """The weight of the networks, the formula and the trees. They sum to 1."""
        check_is_fitted(self)
        assert isinstance(self.ensemble_, BlendedEnsemble)
        return pd.Series(self.ensemble_.blend[: len(MEMBER_NAMES)], MEMBER_NAMES)

    def _fit_dataset(self, data: Dataset, context: RunContext) -> None:
        self.ensemble_ = self._build_learner().fit(data, context)

    def _predict_values(self, values: np.ndarray) -> np.ndarray:
        return self.ensemble_.predict(values)

    def _build_learner(self) -> EnsembleLearner:
        return EnsembleLearner()


@declare_parameters
class EnsembleRegressor(TableRegressor, EnsembleEstimator):
    """A blend of networks, a formula and randomised trees for a numeric target, on a raw table.

    It estimates the median, and learns the logarithm of a skewed target.

    Parameters
    ----------
    {n_jobs}
    {random_state}

    Attributes
    ----------
    {ensemble_attributes}
    {input_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from attrsel import EnsembleRegressor
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> y = X[:, 0] + 3 * (X[:, 1] > 0)
    >>> EnsembleRegressor().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.9
    True
    """


@declare_parameters
class EnsembleClassifier(TableClassifier, EnsembleEstimator):
    """A blend of networks, a logistic score and randomised trees for classes, on a raw table.

    Parameters
    ----------
    metric : {"accuracy", "f1", "kappa"}, default="accuracy"
        What `predict` maximises. The last two learn a decision threshold by inner
        cross-validation, and leave `predict_proba` unchanged.
    {class_weight}
    {n_jobs}
    {random_state}

    Attributes
    ----------
    {classes_}
    decision_weights_ : ndarray of shape (n_classes,)
        They multiply the probabilities before `predict` takes the largest. Empty for "accuracy".
    {ensemble_attributes}
    {input_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from attrsel import EnsembleClassifier
    >>> X = np.random.default_rng(0).uniform(0, 10, size=(300, 2))
    >>> y = np.where(X[:, 0] % 4 < 2, "low", "high")
    >>> EnsembleClassifier().fit(X, y).predict([[5, 5], [7, 5]]).tolist()
    ['low', 'high']
    """

    _: KW_ONLY
    metric: str = "accuracy"
    class_weight: Any = None

    def _fit_dataset(self, data: Dataset, context: RunContext) -> None:
        metrics = build_metrics(data)
        choices = {"accuracy": None} | {key: metrics[key] for key in THRESHOLD_METRICS}
        metric = get_choice(choices, self.metric, "metric")
        data = self._apply_class_weight(data, self.class_weight)
        super()._fit_dataset(data, context)
        self.decision_weights_ = NO_DECISION_WEIGHTS
        if metric is not None and data.n_classes > 1:
            learner, ensemble = self._build_learner(), self.ensemble_
            self.decision_weights_ = fit_decision_weights(learner, ensemble, data, metric, context)

    def _choose_classes(self, probabilities: np.ndarray) -> np.ndarray:
        return super()._choose_classes(
            apply_decision_weights(probabilities, self.decision_weights_)
        )
