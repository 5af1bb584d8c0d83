"""Scores of held-out predictions, and paired differences with confidence intervals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.data.encoding import encode_one_hot
from attrsel.metrics.scores import ClassTotals, MetricSet, ScoredRows
from attrsel.model_selection.splits import NO_ROWS, Split
from attrsel.stats.significance import SIGNIFICANCE_LEVEL, Jackknife
from attrsel.utils.exceptions import InputError, format_option

# A loss is "bounded" if its interval stays within this fraction of `Scorer.score_range`. For two
# balanced classes that is under four points of accuracy.
MAX_BOUNDED_LOSS = 0.075
PROBABILITY_METRICS = ("log_loss", "auc")
TIE_MARGIN = 1e-3  # Probabilities this close to 0.5 flip a decision and hardly change a loss.

Scores = dict[str, float | None]  # by metric key; None where the metric is undefined
Conclusion = Literal["gain", "loss", "bounded", "unknown"]


@dataclass(frozen=True)
class Difference:
    """A model's score difference from a reference on the same rows, with its 95% interval.

    It is in the metric's units, and positive if the model is better, whatever the metric's sign.
    """

    metric: str
    mean: float
    low: float
    high: float
    beyond_noise: bool  # whether the interval excludes 0
    # If it includes 0: "bounded" if any loss is small, or "unknown" if there are too few rows.
    verdict: Conclusion = "unknown"


class Scorer:
    """Score numbers or probabilities that predict the concatenated test rows of `splits`."""

    def __init__(self, data: Dataset, splits: Sequence[Split], metric_set: MetricSet) -> None:
        self.jackknife = Jackknife(data, splits)
        self.metric_set = metric_set
        self._key = metric_set.primary_metric
        self._rows = self.jackknife.rows
        self._n_classes = data.n_classes

    @classmethod
    def from_table(cls, data: Dataset, metric_set: MetricSet) -> Self:
        """Create a scorer for one model's predictions of every row of `data`."""
        return cls(data, [Split(NO_ROWS, np.arange(data.n_rows))], metric_set)

    def _pad_classes(self, predicted: np.ndarray) -> np.ndarray:
        """Add a probability of 0 for each class that only the scored rows have."""
        if predicted.ndim == 1 or predicted.shape[1] == self._n_classes:
            return predicted
        return np.pad(predicted, [(0, 0), (0, self._n_classes - predicted.shape[1])])

    def _score_weightings(self, key: str, rows: ScoredRows, predicted: np.ndarray) -> np.ndarray:
        return self.metric_set.metrics[key].compute(rows, self._pad_classes(predicted))

    def _score(self, key: str, predicted: np.ndarray) -> float:
        return float(self._score_weightings(key, self._rows, predicted)[0])

    def compute_scores(
        self, predicted: np.ndarray, probabilities: np.ndarray | None = None
    ) -> Scores:
        """Score by every metric. Pass `probabilities` if decision weights changed `predicted`."""
        inputs = dict.fromkeys(self.metric_set.metrics, predicted)
        if probabilities is not None and self._n_classes:
            inputs |= dict.fromkeys(PROBABILITY_METRICS, probabilities)
        return {key: self.compute_score(key, values) for key, values in inputs.items()}

    def compute_score(self, key: str, predicted: np.ndarray) -> float | None:
        """Score by one metric; None if it is undefined, or not a metric of this task."""
        score = self._score(key, predicted) if key in self.metric_set.metrics else np.nan
        return score if np.isfinite(score) else None

    def compute_primary_score(self, predicted: np.ndarray) -> float:
        return self._score(self._key, predicted)

    def can_score(self, predicted: np.ndarray) -> bool:
        return bool(np.isfinite(self.compute_primary_score(predicted)))

    def compute_class_totals(self, predicted: np.ndarray, is_weighted: bool = True) -> ClassTotals:
        rows = self._rows
        if not is_weighted:
            rows = replace(rows, weights=np.ones_like(rows.weights))
        return ClassTotals.from_predictions(rows, self._pad_classes(predicted))

    def compute_effect_size(self, predicted: np.ndarray) -> float | None:
        """Return Glass's Δ against chance (Shepperd and MacDonell 2012). Positive is better."""
        rows = self._rows
        if self._n_classes:
            priors = self.compute_class_totals(predicted).actual / rows.total_weight
            chance_accuracy = float(np.sum(priors**2))
            gain = self._score("accuracy", predicted) - chance_accuracy
            variance = chance_accuracy * (1 - chance_accuracy)
        else:
            gain = self._score("sa", predicted)
            # In these units a random prediction's absolute error has mean 1, and its mean square
            # is twice the target's variance.
            scaled = rows.actual / (rows.chance_mae[0] or 1.0)
            variance = 2 * rows.average((scaled - rows.average(scaled)) ** 2)[0] - 1
        return None if variance <= 0 else float(gain / np.sqrt(variance))

    def compare(
        self, predicted: np.ndarray, reference: np.ndarray, n_comparisons: int = 1
    ) -> Difference:
        """Compare two learning procedures; see `compare_many`."""
        if predicted is reference:
            return Difference(self._key, 0.0, 0.0, 0.0, False, "bounded")
        return self.compare_many(predicted, [reference], n_comparisons)[0]

    def compare_many(
        self,
        predicted: np.ndarray,
        references: Iterable[np.ndarray],
        n_comparisons: int = 1,
        are_fitted: bool = False,
    ) -> list[Difference]:
        """Return the difference from each reference, Bonferroni-corrected for `n_comparisons`.

        The intervals allow for the variance of the training set (Nadeau and Bengio 2003), unless
        `are_fitted` says that the subject is these fitted models and not their procedures.
        """
        from scipy.special import stdtrit

        jackknife = self.jackknife
        train_size = np.mean([len(split.train) for split in jackknife.splits])
        inflation = 1.0 if are_fitted or not train_size else 1 + jackknife.n_rows / train_size
        scores = self._score_weightings(self._key, jackknife.resampled, predicted)
        # Two models that agree on these rows may still differ on the next one.
        min_variance = jackknife.estimate_variance(scores).by_block / jackknife.n_rows
        min_variance += self._score_resolution**2
        level = SIGNIFICANCE_LEVEL / 2 / n_comparisons
        t_quantile = stdtrit(jackknife.degrees_of_freedom, 1 - level)

        differences = []
        for reference in references:
            reference_scores = self._score_weightings(self._key, jackknife.resampled, reference)
            gains = self.metric_set.metrics[self._key].sign * (scores - reference_scores)
            if not np.isfinite(gains[0]):
                advice = f"Choose another {format_option('metric')}."
                raise InputError(f"{self._key} is undefined on the held-out rows. {advice}")
            by_block, by_fold = jackknife.estimate_variance(gains)
            margin = t_quantile * np.sqrt(max(inflation * by_block, by_fold) + min_variance)
            differences.append(self._build_difference(float(gains[0]), float(margin)))
        return differences

    def _build_difference(self, mean: float, margin: float) -> Difference:
        low, high = mean - margin, mean + margin
        if low > 0 or high < 0:
            return Difference(self._key, mean, low, high, True, "gain" if low > 0 else "loss")
        is_bounded = -low <= MAX_BOUNDED_LOSS * self.score_range
        return Difference(self._key, mean, low, high, False, "bounded" if is_bounded else "unknown")

    @cached_property
    def _perfect_predictions(self) -> np.ndarray:
        actual = self._rows.actual
        return encode_one_hot(actual, self._n_classes).astype(float) if self._n_classes else actual

    @cached_property
    def score_range(self) -> float:
        """The distance from a dummy baseline's primary score to a perfect score."""
        perfect = self._perfect_predictions
        if self._n_classes:
            constant = np.average(perfect, axis=0, weights=self._rows.weights[0])
        else:
            constant = np.median(perfect)
        dummy = np.broadcast_to(constant, perfect.shape)
        return abs(self.compute_primary_score(perfect) - self.compute_primary_score(dummy))

    @cached_property
    def _score_resolution(self) -> float:
        """The change in the primary score if one row of the rarest class is just misclassified."""
        if self._key == "pred25":  # It counts rows, as accuracy does.
            return 1 / self.jackknife.n_rows
        if self._n_classes < 2:
            return 0.0
        labels, row_ids = self._rows.labels, self.jackknife.row_ids
        counts = np.bincount(labels, minlength=self._n_classes)
        rarest = min(np.unique(labels).tolist(), key=counts.__getitem__)
        majority = max(set(range(self._n_classes)) - {rarest}, key=counts.__getitem__)
        is_flipped = row_ids == row_ids[np.argmax(labels == rarest)]
        scores = []
        for margin in TIE_MARGIN, -TIE_MARGIN:
            predicted = self._perfect_predictions.copy()
            predicted[is_flipped, rarest] = 0.5 + margin
            predicted[is_flipped, majority] = 0.5 - margin
            scores.append(self.compute_primary_score(predicted))
        return float(np.nan_to_num(scores[0] - scores[1]))
