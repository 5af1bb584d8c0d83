"""A block jackknife over held-out predictions, and significance tests.

The test against chance does not use the reported metric, which would cost power: a few outliers
dominate a mean absolute error, and accuracy ignores the probabilities.
`python -m benchmarks.verdicts` measures its level and power.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.data.encoding import encode_one_hot
from attrsel.data.scaling import compute_ordinal_ranks, compute_ranks
from attrsel.metrics.scores import TIE_DECIMALS, ScoredRows, divide_or_nan
from attrsel.model_selection.splits import Split

SIGNIFICANCE_LEVEL = 0.05
MAX_BLOCKS = 40  # More would narrow an interval by under 3%.
MAX_TIME_BLOCKS = 15  # Longer blocks are less correlated by a slow drift.
# Folds are strata if this fraction of the non-median targets is in folds whose target varies.
MIN_MIXED_FOLD_FRACTION = 0.8
MIN_ROWS_PER_STRATUM = 3
# Two rows that agree by chance each help to predict the other, so their agreement counts twice.
CROSS_VALIDATION_VARIANCE_FACTOR = 2.0
POOLED_GROUPS_PENALTY = 4  # The pooled test is a second test, and few groups often agree by chance.
MAX_CORRELATION = 0.999  # keeps Fisher's z finite
MAX_PERMUTATIONS = 50_000  # The Friedman test is exact up to this count, and samples beyond it.
PERMUTATION_BATCH_SIZE = 2000


class JackknifeVariance(NamedTuple):
    by_block: float
    by_fold: float  # includes the variation between the folds' models; 0 for a single split


class Jackknife:
    """A delete-a-block jackknife over the concatenated test rows of `splits`.

    A block contains whole groups, a period of time or random rows, with every repeat's prediction
    of those rows. Dependent predictions therefore do not count as independent observations.
    """

    def __init__(self, data: Dataset, splits: Sequence[Split]) -> None:
        self.data = data
        self.splits = splits
        self.row_indices = np.concatenate([split.test for split in splits])  # (n_predictions,)
        self.fold_ids = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
        distinct_rows, self.row_ids = np.unique(self.row_indices, return_inverse=True)
        self.n_rows = len(distinct_rows)
        self.n_repeats = len(self.row_indices) / self.n_rows
        self.block_ids = _assign_blocks(data, distinct_rows)[self.row_ids]
        self.n_blocks = int(self.block_ids.max()) + 1
        self.degrees_of_freedom = max(self.n_blocks - 1, 1)

        actual = data.target[self.row_indices]
        strata = self.fold_ids if self._are_folds_strata(actual) else np.zeros_like(self.fold_ids)
        self.rows = ScoredRows(actual, data.row_weights[self.row_indices][None], strata)

    def _are_folds_strata(self, actual: np.ndarray) -> bool:
        """Test whether the folds, each with its own model, vary enough to be ranked separately."""
        is_informative = actual != np.median(actual)  # These are the rows of a rare class, if any.
        if len(actual) < MIN_ROWS_PER_STRATUM * len(self.splits) or not is_informative.any():
            return False
        is_mixed = np.array([np.ptp(self.data.target[split.test]) > 0 for split in self.splits])
        return is_mixed[self.fold_ids[is_informative]].mean() >= MIN_MIXED_FOLD_FRACTION

    @cached_property
    def resampled(self) -> ScoredRows:
        """The original weighting, then one without each block, then one without each fold."""
        without_block = self.block_ids != np.arange(self.n_blocks)[:, None]
        without_fold = self.fold_ids != np.arange(len(self.splits))[:, None]
        masks = np.vstack([np.ones(len(self.row_indices), bool), without_block, without_fold])
        return ScoredRows(self.rows.actual, masks * self.rows.weights, self.rows.strata)

    def estimate_variance(self, statistic: np.ndarray) -> JackknifeVariance:
        """Estimate the variance of `statistic`, which has a value per weighting of `resampled`."""
        by_block, by_fold = map(_compute_tukey_variance, np.split(statistic[1:], [self.n_blocks]))
        return JackknifeVariance(by_block, by_fold * self.n_repeats)  # A repeat adds no rows.

    def compute_p_value(self, estimate: float, variance: float) -> float:
        """Return the p-value of a one-sided t-test that `estimate` exceeds 0."""
        from scipy.special import stdtr

        if not variance:
            return 0.0 if estimate > 0 else 1.0
        return float(stdtr(self.degrees_of_freedom, -estimate / np.sqrt(variance)))


def _assign_blocks(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Return the (len(rows),) block indices."""
    if data.groups is not None:
        _, group_ids, sizes = np.unique(data.groups[rows], return_inverse=True, return_counts=True)
        if len(sizes) > 1:
            return compute_ordinal_ranks(-sizes)[group_ids] % MAX_BLOCKS
    if data.times is not None:
        n_blocks = min(MAX_TIME_BLOCKS, len(rows))
        return compute_ordinal_ranks(data.times[rows]) * n_blocks // len(rows)
    # The shuffle protects against a sorted or periodic table.
    return np.random.default_rng(0).permutation(len(rows)) % MAX_BLOCKS


def _compute_tukey_variance(replicates: np.ndarray) -> float:
    finite = replicates[np.isfinite(replicates)]
    return float((len(finite) - 1) * finite.var()) if len(finite) > 1 else 0.0


def compute_chance_p_value(jackknife: Jackknife, predicted: np.ndarray) -> float:
    """Return the p-value of the rank correlation between `predicted` and the target."""
    strata = jackknife.rows.strata
    if jackknife.data.times is not None:  # Pooling would credit the models for following a drift.
        return _test_correlation(jackknife, predicted, strata)
    pooled = _test_correlation(jackknife, predicted, np.zeros_like(strata))
    if jackknife.data.groups is None:
        return pooled
    # A model's offset on unseen groups can hide its correlation within them.
    return min(_test_correlation(jackknife, predicted, strata), POOLED_GROUPS_PENALTY * pooled)


def _test_correlation(jackknife: Jackknife, predicted: np.ndarray, strata: np.ndarray) -> float:
    """Return the larger p-value of a permutation test and a jackknife test, within `strata`."""
    from scipy.special import ndtr

    rows = jackknife.rows
    weights = rows.weights[0]
    # `ranks` and `actual` are (n_predictions, n_classes), or (n_predictions, 1) for regression.
    ranks = compute_ranks(predicted.reshape(len(predicted), -1))
    if jackknife.data.is_classification:
        actual = encode_one_hot(rows.actual, ranks.shape[1])
    else:
        actual = compute_ranks(rows.actual[:, None])
    ranks = _center_by_stratum(ranks, weights, strata)
    actual = _center_by_stratum(actual, weights, strata)
    products = (ranks * actual).sum(axis=1)

    # This is the variance of the sum of products under permutation of the targets.
    weighted = ranks * weights[:, None]
    degrees_of_freedom = max(len(actual) - len(np.unique(strata)), 1)
    variance = np.sum((weighted.T @ weighted) * (actual.T @ actual)) / degrees_of_freedom
    variance *= jackknife.n_repeats * CROSS_VALIDATION_VARIANCE_FACTOR
    if (times := jackknife.data.times) is not None:
        order = np.argsort(times[jackknife.row_indices], kind="stable")
        variance *= _compute_bartlett_factor(ranks[order], actual[order])
    if variance <= 0:
        return 1.0
    permutation_p_value = float(ndtr(-(weights @ products) / np.sqrt(variance)))

    # The permutation test assumes independent rows, so the blocks must agree as well.
    average = jackknife.resampled.average
    norms = np.sqrt(average((ranks**2).sum(axis=1)) * average((actual**2).sum(axis=1)))
    correlations = divide_or_nan(average(products), norms)
    fisher_z = np.arctanh(np.clip(correlations, -MAX_CORRELATION, MAX_CORRELATION))
    block_variance = jackknife.estimate_variance(fisher_z).by_block
    return max(permutation_p_value, jackknife.compute_p_value(fisher_z[0], block_variance))


def _center_by_stratum(columns: np.ndarray, weights: np.ndarray, strata: np.ndarray) -> np.ndarray:
    sums = np.column_stack([np.bincount(strata, weights * column) for column in columns.T])
    return columns - divide_or_nan(sums, np.bincount(strata, weights)[:, None])[strata]


def _compute_bartlett_factor(first: np.ndarray, second: np.ndarray) -> float:
    """Return how much lag-1 autocorrelation inflates the variance of two series' correlation."""
    product = 1.0
    for series in first, second:
        product *= np.vdot(series[1:], series[:-1]) / (np.vdot(series, series) or 1.0)
    product = max(product, 0.0)
    return float((1 + product) / (1 - product))


def compute_stability(masks: np.ndarray) -> float | None:
    """Return the index of Nogueira, Sechidis and Brown (2018) for (n_folds, n_attributes) `masks`.

    It is 1 if all folds agree, and about 0 for random selections.
    """
    if len(masks) < 2:
        return None
    fraction = masks.mean()
    if fraction in (0, 1):
        return 1.0
    return float(1 - masks.var(axis=0, ddof=1).mean() / (fraction * (1 - fraction)))


def rank_scores(scores: np.ndarray) -> np.ndarray:
    """Rank along the last axis, from 1 for the highest score. Ties get their mean rank."""
    return compute_ranks(-scores.round(TIE_DECIMALS).T).T


class FriedmanResult(NamedTuple):
    average_ranks: np.ndarray  # (n_methods,); 1 is the best
    p_value: float
    critical_difference: float  # Nemenyi's, between two average ranks


def run_friedman_test(scores: np.ndarray) -> FriedmanResult:
    """Test whether methods differ in (n_datasets, n_methods) `scores` (Demšar 2006).

    The chi-squared p-value is far too small for a few data sets, so this is a permutation test.
    For two methods it equals the sign test.
    """
    from scipy import stats

    n_datasets, n_methods = scores.shape
    ranks = rank_scores(scores)
    p_value = stats.permutation_test(
        tuple(ranks.T),
        lambda *methods, axis: sum(method_ranks.sum(axis=axis) ** 2 for method_ranks in methods),
        permutation_type="samples",
        n_resamples=MAX_PERMUTATIONS,
        batch=PERMUTATION_BATCH_SIZE,
        alternative="greater",
        random_state=0,
    ).pvalue
    range_quantile = stats.studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, n_methods, np.inf)
    critical_difference = range_quantile * np.sqrt(n_methods * (n_methods + 1) / (12 * n_datasets))
    return FriedmanResult(ranks.mean(axis=0), float(p_value), float(critical_difference))
