"""The decision rule for a metric, such as F1, that the most probable class does not maximise.

The rule multiplies each class's probability by a *decision weight*, and takes the largest product.
For two classes that is a threshold. An empty array of weights means the most probable class.
"""

from typing import NamedTuple, Self

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.data.encoding import encode_one_hot
from attrsel.metrics.scores import Metric, ScoredRows

NO_DECISION_WEIGHTS = np.empty(0)
THRESHOLD_METRICS = ("f1", "kappa")  # of the built-in ones; class weights serve balanced accuracy
LOG_ODDS_SHIFTS = np.linspace(-6, 6, 61)  # for two classes: thresholds from 0.0025 to 0.9975
PRIOR_EXPONENTS = np.linspace(0, 1.25, 11)  # for more: each weight is its prior to minus this
# A score is noisy in the threshold, so it is averaged over this many candidates on either side.
SMOOTHING_RADIUS = 2
TIE_BREAK = 1e-9  # in favour of equal weights


def apply_decision_weights(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (..., n_classes) fractions whose largest is the decision."""
    if not len(weights):
        return probabilities
    products = probabilities * weights
    return np.asarray(products / products.sum(axis=-1, keepdims=True))


class Predictions(NamedTuple):
    """Both are the same array for a numeric target, and without decision weights."""

    decisions: np.ndarray  # from `apply_decision_weights`
    probabilities: np.ndarray

    @classmethod
    def from_outputs(cls, outputs: np.ndarray, weights: np.ndarray) -> Self:
        return cls(apply_decision_weights(outputs, weights), outputs)


def choose_decision_weights(
    metric: Metric, rows: ScoredRows, probabilities: np.ndarray
) -> np.ndarray:
    """Return the (n_classes,) weights for which held-out `probabilities` score best on `rows`."""
    n_classes = probabilities.shape[1]
    if n_classes == 2:
        log_weights = np.outer(LOG_ODDS_SHIFTS, [0, 1])
    else:
        counts = np.bincount(rows.labels, minlength=n_classes) + 1
        log_weights = np.outer(PRIOR_EXPONENTS, np.log(counts.max() / counts))
    candidates = np.exp(log_weights)  # (n_candidates, n_classes)
    decisions = (apply_decision_weights(probabilities, weights) for weights in candidates)
    scores = metric.sign * np.array([metric.compute(rows, values)[0] for values in decisions])
    if np.isnan(scores).all():
        return np.ones(n_classes)
    padded = np.pad(np.nan_to_num(scores, nan=np.nanmin(scores)), SMOOTHING_RADIUS, "edge")
    smoothed = np.lib.stride_tricks.sliding_window_view(padded, 2 * SMOOTHING_RADIUS + 1).mean(1)
    return np.asarray(candidates[np.argmax(smoothed - TIE_BREAK * np.abs(log_weights).sum(axis=1))])


def has_optimal_threshold(metric: Metric, data: Dataset) -> bool:
    """Test whether a scorer depends on the decisions alone, and penalises errors of both kinds.

    Recall, for example, does not: predicting one class for every row would maximise it.
    """
    if not data.is_classification or not np.ptp(data.target):
        return False
    rows = ScoredRows(data.target, np.ones((1, data.n_rows)), np.zeros(data.n_rows))

    def compute_score(labels: np.ndarray, margins: np.ndarray | float) -> float:
        unnormalised = 1 + encode_one_hot(labels, data.n_classes) * margins
        probabilities = unnormalised / unnormalised.sum(axis=1, keepdims=True)
        return float(metric.sign * metric.compute(rows, probabilities)[0])

    perfect_score = compute_score(data.labels, 1.0)
    varied_margins = np.linspace(1, 9, data.n_rows)[:, None]
    first, second = np.argsort(-np.bincount(data.labels), kind="stable")[:2]
    for actual, predicted in (first, second), (second, first):
        labels = data.labels
        labels[np.argmax(labels == actual)] = predicted
        score = compute_score(labels, 1.0)
        if not compute_score(labels, varied_margins) == score < perfect_score:
            return False
    return True
