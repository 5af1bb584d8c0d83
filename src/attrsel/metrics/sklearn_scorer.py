"""A scikit-learn scorer as a `Metric`. It is a separate module because it imports scikit-learn."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from attrsel.data.dataset import Dataset
from attrsel.metrics import scores
from attrsel.utils.exceptions import InputError


# A scorer asks an estimator for predictions. These two receive them as X, and return them.
class _EchoRegressor(RegressorMixin, BaseEstimator):
    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


class _EchoClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, classes: np.ndarray) -> None:
        self.classes = classes
        self._order = np.argsort(classes)  # Scorers expect sorted classes.
        self.classes_ = classes[self._order]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes[X.argmax(axis=1)]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return X[:, self._order]


def call_scorer(scorer: Any, estimator: Any, X: Any, y: Any, weights: np.ndarray) -> float:
    """Return the score, or NaN. Uniform `weights` are omitted, since some scorers accept none."""
    keywords = {"sample_weight": weights} if np.ptp(weights) else {}
    with warnings.catch_warnings(action="ignore"):
        return float(scorer(estimator, X, y, **keywords))


@dataclass(frozen=True)
class _ScorerAdapter:
    scorer: Any
    classes: np.ndarray  # the labels that the scorer receives; empty for regression

    def score(self, actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
        if not len(self.classes):
            return call_scorer(self.scorer, _EchoRegressor(), predicted, actual, weights)
        labels = self.classes[actual.astype(np.intp)]
        return call_scorer(self.scorer, _EchoClassifier(self.classes), predicted, labels, weights)

    def __call__(self, rows: scores.ScoredRows, predicted: np.ndarray) -> np.ndarray:
        values = np.full(len(rows.weights), np.nan)
        if len(self.classes) and predicted.shape[1] > len(self.classes):  # unseen classes
            return values
        for index, weights in enumerate(rows.weights):
            mask = weights > 0
            with suppress(ValueError):  # The score is undefined on these rows.
                values[index] = self.score(rows.actual[mask], predicted[mask], weights[mask])
        return values.round(scores.TIE_DECIMALS)


def make_scorer_metric(key: str, scoring: Any, data: Dataset) -> scores.Metric:
    """Wrap a scorer or its name. Raise `InputError` if it cannot score the target of `data`."""
    classes = data.classes if data.is_classification else np.empty(0)
    assert classes is not None
    minority = scores.find_minority_class(data)
    if isinstance(scoring, str) and minority is not None and 1 not in classes.tolist():
        # A named scorer has pos_label=1, so the minority class is relabelled as 1.
        classes = (np.arange(data.n_classes) == minority).astype(int)
    try:
        adapter = _ScorerAdapter(get_scorer(scoring), classes)
        adapter.score(data.target, scores.make_near_perfect_predictions(data), data.row_weights)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{scoring!r} cannot score this target: {error}") from None
    return scores.get_metric_info(key)._replace(
        task=scores.get_task(data), compute=adapter, runs_external_code=True
    )
