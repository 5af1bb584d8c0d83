"""The built-in metrics, by their keys in `result.json`, and the choice of a default.

A metric scores several weightings of the rows at once. The jackknife omits rows by giving them a
weight of 0, so a score and its confidence interval come from the same code.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.data.encoding import encode_one_hot
from attrsel.metrics.losses import compute_log_losses

TIE_DECIMALS = 12  # Scores that are equal to this many decimals differ only by rounding error.
PRED_LEVEL = 0.25  # Conte, Dunsmore and Shen's limit for an acceptable relative error
NEAR_PERFECT_ERROR = 1e-3 / 3  # keeps a scorer from treating integer predictions as classes
WEIGHTED_ACCURACY = "weighted_accuracy"  # the key of a metric that needs class weights
# Accuracy is insensitive to the minority classes if the majority exceeds this fraction of the rows,
MAX_MAJORITY_FRACTION = 0.8
MIN_RELATIVE_CLASS_SIZE = 0.25  # and to a class below this fraction of the mean class size.
MIN_RARE_CLASS_ROWS = 10  # Among several classes, a smaller one is too noisy to score by.
PLAIN_NAMES = {"mae": "mean error", "mdmre": "typical error"}
HEADLINE_METRICS = ("mdmre", "mae", "accuracy", "balanced_accuracy")  # of a saved model

Task = Literal["classification", "regression"]


@dataclass(frozen=True)
class ScoredRows:
    """The targets of predicted rows, under several weightings."""

    actual: np.ndarray  # (n_rows,) numbers or class indices
    weights: np.ndarray  # (n_weightings, n_rows); the first weighting is the original
    strata: np.ndarray  # (n_rows,); predictions are ranked only within a stratum

    @cached_property
    def labels(self) -> np.ndarray:
        return self.actual.astype(np.intp)

    @cached_property
    def total_weight(self) -> np.ndarray:
        return self.weights.sum(axis=1)

    @cached_property
    def chance_mae(self) -> np.ndarray:
        return compute_chance_mae(self.actual, self.weights)

    def average(self, values: np.ndarray) -> np.ndarray:
        """Return the (n_weightings,) weighted means of (n_rows,) `values`."""
        return divide_or_nan(self.weights @ values, self.total_weight)


# Maps (n_rows,) numbers or (n_rows, n_classes) probabilities to (n_weightings,) scores, which are
# NaN where the metric is undefined.
ScoreFunction = Callable[[ScoredRows, np.ndarray], np.ndarray]


class Metric(NamedTuple):
    task: Task
    title: str
    description: str  # one sentence, for the report
    compute: ScoreFunction
    is_fraction: bool = False  # shown as a percentage, and its differences in points
    is_coefficient: bool = False  # at most 1, and shown to three decimals
    sign: int = 1  # −1 if lower is better
    runs_external_code: bool = False  # true of a scikit-learn scorer

    @property
    def point_size(self) -> float:
        """The unit of a tolerance: 0.01 for a fraction or a coefficient, else 1."""
        return 0.01 if self.is_fraction or self.is_coefficient else 1.0

    def clip_to_perfect(self, score: float) -> float:
        """Limit `score` to a perfect score, which is unknown for a scikit-learn scorer."""
        if self.sign < 0:
            return max(score, 0.0)
        return min(score, 1.0) if self.is_fraction or self.is_coefficient else score


METRICS: dict[str, Metric] = {}


def _register(task: Task, key: str, title: str, description: str, **traits: Any) -> Callable:
    """Return a decorator that adds a `ScoreFunction` to `METRICS`."""

    def decorate(compute: ScoreFunction) -> ScoreFunction:
        METRICS[key] = Metric(task, title, description, compute, **traits)
        return compute

    return decorate


_regression = partial(_register, "regression")
_classification = partial(_register, "classification")


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    quotient = np.full(np.broadcast(numerator, denominator).shape, np.nan)
    return np.divide(numerator, denominator, out=quotient, where=denominator != 0)


def compute_chance_mae(actual: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the exact MAE of predicting a random row's target: mean |yᵢ − yⱼ| over all n² pairs.

    `actual` is (n_rows,), `weights` is (..., n_rows), and the result is (...).
    """
    order = np.argsort(actual)
    cumulative = np.cumsum(weights[..., order], axis=-1)
    cdf = divide_or_nan(cumulative[..., :-1], cumulative[..., -1:])
    # The distance between two adjacent values counts in every pair that has a row on each side.
    return 2 * (cdf * (1 - cdf)) @ np.diff(actual[order])


def compute_relative_errors(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return |actual − predicted| / actual, or NaN where `actual` is not positive."""
    return divide_or_nan(np.abs(actual - predicted), np.maximum(actual, 0))


def _compute_scaled_mse(rows: ScoredRows, predicted: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the MSE in a unit that keeps squares from overflow and underflow, and that unit."""
    unit = float(np.abs(rows.actual).max()) or 1.0
    return rows.average(((rows.actual - predicted) / unit) ** 2), unit


@_regression(
    "sa",
    "Standardised accuracy",
    "Share of the mean error of guessing another row's value that is removed.",
    is_fraction=True,
)
def _compute_standardised_accuracy(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    """Return the measure of Shepperd and MacDonell (2012)."""
    return 1 - divide_or_nan(_compute_mae(rows, predicted), rows.chance_mae)


@_regression("mae", "MAE", "Mean absolute error, in the target's units.", sign=-1)
def _compute_mae(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    return rows.average(np.abs(rows.actual - predicted))


@_regression("rmse", "RMSE", "Root mean squared error; large errors count for more.", sign=-1)
def _compute_rmse(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    mse, unit = _compute_scaled_mse(rows, predicted)
    return unit * np.sqrt(mse)


@_regression("r2", "R²", "Share of the target's variance that is explained.", is_coefficient=True)
def _compute_r_squared(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    mse, unit = _compute_scaled_mse(rows, predicted)
    centred = (rows.actual - np.median(rows.actual)) / unit
    variance = rows.average(centred**2) - rows.average(centred) ** 2
    return 1 - divide_or_nan(mse, variance)


@_regression(
    "mmre",
    "MMRE",
    "Mean error as a share of the actual value; lower is better.",
    is_fraction=True,
    sign=-1,
)
def _compute_mmre(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    return rows.average(compute_relative_errors(rows.actual, predicted))


@_regression(
    "pred25", "Pred(.25)", "Share of estimates within 25% of the actual value.", is_fraction=True
)
def _compute_pred25(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    errors = compute_relative_errors(rows.actual, predicted)
    return rows.average(np.where(np.isnan(errors), np.nan, errors <= PRED_LEVEL))


@_regression(
    "mdmre",
    "MdMRE",
    "Median error as a share of the actual value; half of the estimates are closer.",
    is_fraction=True,
    sign=-1,
)
def _compute_mdmre(rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
    """Return the median over the rows with a positive target, if most are and none is negative."""
    is_positive = rows.actual > 0
    if rows.actual.min() < 0 or 2 * is_positive.sum() <= len(is_positive):
        return np.full(len(rows.weights), np.nan)
    errors = compute_relative_errors(rows.actual, predicted)[is_positive]
    order = np.argsort(errors)
    cumulative = np.cumsum(rows.weights[:, is_positive][:, order], axis=1)
    half = cumulative[:, -1:] / 2
    # The two indices differ if the median lies between two rows.
    lower, upper = (cumulative >= half).argmax(axis=1), (cumulative > half).argmax(axis=1)
    return np.asarray(errors[order][lower] + errors[order][upper]) / 2


class ClassTotals(NamedTuple):
    """The (n_weightings, n_classes) row sums, column sums and diagonal of a confusion matrix."""

    actual: np.ndarray
    predicted: np.ndarray
    correct: np.ndarray

    @classmethod
    def from_predictions(cls, rows: ScoredRows, probabilities: np.ndarray) -> Self:
        n_classes = probabilities.shape[1]
        predicted = probabilities.argmax(axis=1)
        correct = np.where(predicted == rows.labels, predicted, n_classes)
        totals = []
        for labels in rows.labels, predicted, correct:
            sums = [np.bincount(labels, weights, n_classes + 1) for weights in rows.weights]
            totals.append(np.array(sums)[:, :n_classes])
        return cls(*totals)

    @property
    def precision(self) -> np.ndarray:
        return divide_or_nan(self.correct, self.predicted)

    @property
    def recall(self) -> np.ndarray:
        return divide_or_nan(self.correct, self.actual)

    @property
    def f_measure(self) -> np.ndarray:
        return divide_or_nan(2 * self.correct, self.actual + self.predicted)


def _average_classes(scores: np.ndarray) -> np.ndarray:
    """Return the macro average of (n_weightings, n_classes) `scores`, ignoring NaN."""
    return divide_or_nan(np.nansum(scores, axis=1), np.isfinite(scores).sum(axis=1))


@_classification("accuracy", "Accuracy", "Share of rows given the right class.", is_fraction=True)
def _compute_accuracy(rows: ScoredRows, probabilities: np.ndarray) -> np.ndarray:
    return rows.average((probabilities.argmax(axis=1) == rows.actual).astype(float))


@_classification(
    "balanced_accuracy",
    "Balanced accuracy",
    "Accuracy with all classes counting alike.",
    is_fraction=True,
)
def _compute_balanced_accuracy(rows: ScoredRows, probabilities: np.ndarray) -> np.ndarray:
    return _average_classes(ClassTotals.from_predictions(rows, probabilities).recall)


@_classification(
    "f1",
    "F-measure",
    "Harmonic mean of precision and recall, of the rarer of two classes or the mean of more.",
    is_fraction=True,
)
def _compute_f1(
    rows: ScoredRows, probabilities: np.ndarray, label: int | None = None
) -> np.ndarray:
    scores = ClassTotals.from_predictions(rows, probabilities).f_measure
    return _average_classes(scores) if label is None else scores[:, label]


@_classification(
    "kappa",
    "Kappa",
    "Share of the errors of chance agreement that is removed.",
    is_coefficient=True,
)
def _compute_kappa(rows: ScoredRows, probabilities: np.ndarray) -> np.ndarray:
    actual, predicted, correct = ClassTotals.from_predictions(rows, probabilities)
    expected = divide_or_nan((actual * predicted).sum(axis=1), rows.total_weight)
    return divide_or_nan(correct.sum(axis=1) - expected, rows.total_weight - expected)


@_classification(
    "log_loss", "Log loss", "How poor the probabilities are; lower is better.", sign=-1
)
def _compute_log_loss(rows: ScoredRows, probabilities: np.ndarray) -> np.ndarray:
    return rows.average(compute_log_losses(probabilities, rows.actual))


@_classification(
    "auc",
    "AUC",
    "Chance of ranking a member of a class above a non-member; a guess has 0.5.",
    is_coefficient=True,
)
def _compute_auc(rows: ScoredRows, probabilities: np.ndarray) -> np.ndarray:
    """Return the macro average of the one-vs-rest areas."""
    labels = np.unique(rows.labels)
    if probabilities.shape[1] == 2:  # Both classes have the same area.
        labels = labels[-1:]
    areas = [_compute_class_auc(rows, label, probabilities[:, label]) for label in labels]
    return _average_classes(np.column_stack(areas))


def _compute_class_auc(rows: ScoredRows, label: int, scores: np.ndarray) -> np.ndarray:
    """Return the fraction of within-stratum (positive, negative) pairs that `scores` orders."""
    is_positive = rows.labels == label
    n_concordant, n_pairs = np.zeros((2, len(rows.weights)))
    for stratum in np.unique(rows.strata[is_positive]):
        positives = np.flatnonzero((rows.strata == stratum) & is_positive)
        negatives = np.flatnonzero((rows.strata == stratum) & ~is_positive)
        negatives = negatives[np.argsort(scores[negatives])]
        # Column k is the weight of the k negatives with the lowest scores.
        cumulative = np.zeros((len(rows.weights), len(negatives) + 1))
        np.cumsum(rows.weights[:, negatives], axis=1, out=cumulative[:, 1:])
        n_lower = np.searchsorted(scores[negatives], scores[positives], "left")
        n_lower_or_tied = np.searchsorted(scores[negatives], scores[positives], "right")
        outranked = (cumulative[:, n_lower] + cumulative[:, n_lower_or_tied]) / 2
        positive_weights = rows.weights[:, positives]
        n_concordant += (positive_weights * outranked).sum(axis=1)
        n_pairs += positive_weights.sum(axis=1) * cumulative[:, -1]
    return divide_or_nan(n_concordant, n_pairs)


def _compute_weighted_accuracy(
    class_weights: np.ndarray, rows: ScoredRows, probabilities: np.ndarray
) -> np.ndarray:
    totals = ClassTotals.from_predictions(rows, probabilities)
    weights = np.ones(probabilities.shape[1])  # A test set may have additional classes.
    weights[: len(class_weights)] = class_weights
    return divide_or_nan(totals.correct @ weights, totals.actual @ weights)


def make_weighted_accuracy(class_weights: np.ndarray) -> Metric:
    description = "Accuracy with each row counting by its class's weight."
    compute = partial(_compute_weighted_accuracy, class_weights)
    return Metric("classification", "Weighted accuracy", description, compute, is_fraction=True)


def get_metric_info(key: str) -> Metric:
    """Return the title and display format for any metric `key` of a result. Ignore `compute`."""
    if key == WEIGHTED_ACCURACY:
        return make_weighted_accuracy(np.empty(0))
    description = "The scorer that was given; higher is better."
    return METRICS.get(key) or Metric("classification", key, description, _compute_accuracy)


def get_task(data: Dataset) -> Task:
    return "classification" if data.is_classification else "regression"


def make_near_perfect_predictions(data: Dataset) -> np.ndarray:
    """Return predictions for testing whether a metric is defined on `data`."""
    if data.is_classification:
        return encode_one_hot(data.target, data.n_classes).astype(float)
    return data.target * (1 + NEAR_PERFECT_ERROR)


def find_minority_class(data: Dataset) -> int | None:
    """Return the rarer of exactly two observed classes (the second on a tie), else None."""
    if not data.is_classification:
        return None
    counts = np.bincount(data.labels)
    observed = np.flatnonzero(counts).tolist()
    return min(reversed(observed), key=counts.__getitem__) if len(observed) == 2 else None


def find_rare_class(data: Dataset) -> int | None:
    """Return the rarest class of adequate size, if accuracy is insensitive to it."""
    if not data.is_classification:
        return None
    counts = np.bincount(data.labels)
    priors = np.bincount(data.labels, data.weights) / data.row_weights.sum()
    *minorities, majority = [label for label in np.argsort(priors).tolist() if counts[label]]
    adequate = [label for label in minorities if counts[label] >= MIN_RARE_CLASS_ROWS]
    if minorities and priors[majority] > MAX_MAJORITY_FRACTION:
        return adequate[0] if adequate else minorities[-1]
    if adequate and priors[adequate[0]] < MIN_RELATIVE_CLASS_SIZE / (len(minorities) + 1):
        return adequate[0]
    return None


def choose_default_metric(data: Dataset) -> str:
    if not data.is_classification:
        return "sa"
    return "accuracy" if find_rare_class(data) is None else "auc"


def build_metrics(data: Dataset) -> dict[str, Metric]:
    """Return the metrics for the task of `data`. They also apply to its test set."""
    metrics = {key: metric for key, metric in METRICS.items() if metric.task == get_task(data)}
    if data.is_classification:
        compute = partial(_compute_f1, label=find_minority_class(data))
        metrics["f1"] = metrics["f1"]._replace(compute=compute)
    return metrics


class MetricSet(NamedTuple):
    primary_metric: str  # the key of the metric for the headline score and for differences
    metrics: Mapping[str, Metric]

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        return cls(choose_default_metric(data), build_metrics(data))
