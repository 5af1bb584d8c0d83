"""The wrapper's merit for a scikit-learn estimator.

It is a separate module so that only it imports scikit-learn, and its workers import no networks.
"""

from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer

from attrsel.data import encoding
from attrsel.data.dataset import Dataset
from attrsel.learners.base import RunContext
from attrsel.learners.sklearn_adapter import clone_with_seed, fit_with_weights
from attrsel.metrics.sklearn_scorer import call_scorer
from attrsel.model_selection.splits import Split, resolve_inner_splits
from attrsel.model_selection.weka_folds import WEKA_SEED, JavaRandom, make_weka_splits
from attrsel.utils.exceptions import InputError
from attrsel.utils.options import Splits

MAX_RELATIVE_STD = 0.01  # Weka stops repeating once the error's std is this fraction of its mean.
MIN_PARALLEL_FITS = 100  # per step; fewer do not justify starting processes


class Fold(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    train_weights: np.ndarray | None
    X_test: np.ndarray
    y_test: np.ndarray
    test_weights: np.ndarray


def build_folds(data: Dataset, cv: int | Splits, n_repeats: int, seed: int) -> list[list[Fold]]:
    """Return each repeat's folds: Weka's, unless `cv` lists splits or the rows are dependent."""
    rng = JavaRandom(WEKA_SEED + seed)
    labels = data.labels if data.is_classification else None
    repeats = []
    for repeat in range(n_repeats):
        if isinstance(cv, int) and cv <= data.n_rows and data.groups is None and data.times is None:
            splits = make_weka_splits(data.n_rows, labels, cv, rng)
        else:
            splits = resolve_inner_splits(cv, data, seed + repeat)
        repeats.append([_encode_fold(data, split) for split in splits])
    return repeats


def _encode_fold(data: Dataset, split: Split) -> Fold:
    """Impute from the training rows, and one-hot encode the levels."""
    train, test, _ = split
    fill_values = encoding.compute_fill_values(data.take(train))
    X = encoding.encode_binary(encoding.fill_missing(data.values, fill_values), data.n_levels)
    y = data.original_target  # The estimator and the scorer may refer to class names.
    train_weights = None if data.weights is None else data.row_weights[train]
    return Fold(X[train], y[train], train_weights, X[test], y[test], data.row_weights[test])


class EstimatorScorer:
    """Scores subsets by the folds' mean `scoring`, or as Weka does: accuracy or minus RMSE."""

    def __init__(
        self,
        estimator: Any,
        scoring: Any,
        data: Dataset,
        repeats: list[list[Fold]],
        context: RunContext,
    ) -> None:
        self._estimator = clone_with_seed(estimator, context.seed)
        self._scoring = scoring
        self._repeats = repeats
        self._is_classification = data.is_classification
        self._column_attributes = encoding.get_binarised_attributes(data.n_levels)
        n_fits = data.n_attributes * len(repeats[-1])
        self._n_jobs = context.n_jobs if n_fits >= MIN_PARALLEL_FITS else 1

    def __call__(self, subsets: np.ndarray) -> np.ndarray:
        calls = (delayed(self._score_columns)(mask[self._column_attributes]) for mask in subsets)
        return np.array(Parallel(self._n_jobs)(calls))

    def _score_columns(self, columns: np.ndarray) -> float:
        perfect_merit = 1.0 if self._is_classification else 0.0
        merits = []
        for folds in self._repeats:
            merits.append(self._cross_validate(folds, columns))
            if not np.isfinite(merits[-1]):
                break
            error = abs(perfect_merit - np.mean(merits))
            if len(merits) > 1 and np.std(merits) <= MAX_RELATIVE_STD * error:
                break
        return float(np.mean(merits))

    def _cross_validate(self, folds: list[Fold], columns: np.ndarray) -> float:
        estimator = self._estimator
        if not columns.any():
            estimator = DummyClassifier() if self._is_classification else DummyRegressor()
        scores = []
        predictions = []
        for X_train, y_train, train_weights, X_test, y_test, test_weights in folds:
            fitted = fit_with_weights(clone(estimator), X_train[:, columns], y_train, train_weights)
            if self._scoring is None:
                predictions.append(fitted.predict(X_test[:, columns]))
                continue
            scorer = get_scorer(self._scoring)
            try:
                score = call_scorer(scorer, fitted, X_test[:, columns], y_test, test_weights)
            except ValueError as error:
                raise InputError(f"The scoring {self._scoring!r} cannot be used: {error}") from None
            # An undefined score on a constant `y_test` is caused by the fold, not by the subset.
            if np.isfinite(score) or len(set(y_test)) > 1:
                scores.append(score)
        if self._scoring is not None:
            return float(np.mean(scores)) if scores and np.isfinite(scores).all() else -np.inf

        predicted = np.concatenate(predictions)
        actual = np.concatenate([fold.y_test for fold in folds])
        weights = np.concatenate([fold.test_weights for fold in folds])
        if self._is_classification:
            return float(np.average(predicted == actual, weights=weights))
        return -float(np.sqrt(np.average((predicted - actual) ** 2, weights=weights)))
