"""Detect integers that encode categories: a language among the attributes, or numbered classes.

An attribute is nominal if a mean per value has a lower leave-one-out error than a smooth curve.
That decision uses the target, so each fold makes it on its training rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from attrsel.data.conversion import MAX_RANGE_PER_CLASS
from attrsel.data.dataset import Dataset, slice_evenly
from attrsel.data.scaling import TINY
from attrsel.data.schema import Attribute, format_label
from attrsel.screening import column_stats
from attrsel.screening.column_names import ENTITY_NAME, has_pattern
from attrsel.screening.column_stats import MAX_SAMPLE_ROWS, are_integers
from attrsel.screening.proxy_model import MAX_Z_SCORE, ProxyData

MAX_SHUFFLED_ROWS = 25_000  # Hashing more would take longer than the test itself.
MAX_CATEGORIES = 100  # More values are a measurement.
MIN_ROWS_PER_CATEGORY = 4  # A mean of fewer rows is mostly noise.
MIN_NOMINAL_LOG_ODDS = 4.0  # of the nominal reading against the numeric one, for one candidate
MIN_EFFECT = 0.02  # A column that explains less of the residual variance hardly matters.
MIN_MISSED_FRACTION = 0.25  # of that effect; a network fits smaller departures from a curve itself
# So many values are a measurement or a count if their order explains this fraction of how the other
# attributes differ between them. Fewer values fall in some order by chance.
MIN_ORDERED_VALUES = 6
MIN_ORDERED_FRACTION = 0.7
MAX_PEAK_COUNT = 1.25  # A measurement's histogram has one peak, and some sampling noise.
# Many numbers are classes if they explain this fraction of some attribute's variance, and if
# neighbouring values differ in the attributes nearly as much as any two (1 for a random order).
MIN_CLASS_SEPARATION = 0.4
MIN_NEIGHBOUR_DISTANCE = 0.6


@dataclass(frozen=True)
class IntegerCategories:
    """The sorted values of each numeric attribute that is read as nominal, by attribute index."""

    values_by_index: dict[int, np.ndarray] = field(default_factory=dict)

    def apply(self, data: Dataset) -> Dataset:
        """Replace each integer with the index of its level. An unseen integer becomes missing."""
        if not self.values_by_index:
            return data
        values, n_levels = data.values.copy(), data.n_levels.copy()
        for index, levels in self.values_by_index.items():
            column = values[:, index]
            is_seen = np.isin(column, levels)
            values[:, index] = np.where(is_seen, levels.searchsorted(column), np.nan)
            n_levels[index] = len(levels)
        return replace(data, values=values, n_levels=n_levels)

    def describe(self, attributes: Sequence[Attribute]) -> tuple[Attribute, ...]:
        described = list(attributes)
        for index, values in self.values_by_index.items():
            levels = tuple(map(format_label, values))
            described[index] = Attribute(attributes[index].name, "nominal", levels)
        return tuple(described)


def find_key_categories(
    data: Dataset, attributes: Sequence[Attribute], is_candidate: np.ndarray
) -> IntegerCategories:
    """Find the recurring integers that are named like an entity's key. This uses no target."""
    values_by_index = {}
    for index in np.flatnonzero(is_candidate).tolist():
        if has_pattern(attributes[index].name, ENTITY_NAME):
            observed = data.values[~np.isnan(data.values[:, index]), index]
            if are_integers(observed) and 2 < len(distinct := np.unique(observed)) < len(observed):
                values_by_index[index] = distinct
    return IntegerCategories(values_by_index)


def _sample_by_hash(data: Dataset, rows: np.ndarray, max_rows: int = MAX_SAMPLE_ROWS) -> Dataset:
    data = data.take(rows)
    if data.is_sparse:
        data = data.select_attributes(column_stats.select_relevant_columns(data)).to_dense()
    return data if len(rows) <= max_rows else data.take(column_stats.shuffle_rows(data)[:max_rows])


def fit_categories(data: Dataset, rows: np.ndarray, is_candidate: np.ndarray) -> IntegerCategories:
    """Find the nominal attributes among the mask `is_candidate`, from the training `rows` only."""
    if not (is_candidate & are_integers(data.values[rows[:MAX_SAMPLE_ROWS]])).any():
        return IntegerCategories()
    sampled_rows = rows[slice_evenly(len(rows), MAX_SHUFFLED_ROWS)]
    sample = _sample_by_hash(data, sampled_rows, 2 * MAX_SAMPLE_ROWS)
    is_used = column_stats.select_relevant_columns(sample)
    sample = sample.select_attributes(is_used)
    value_counts = column_stats.count_distinct(sample.values)
    observed_counts = np.count_nonzero(~np.isnan(sample.values), axis=0)
    # The more values, the more rows each needs. Two values are equivalent in both readings.
    max_counts = np.minimum(observed_counts / MIN_ROWS_PER_CATEGORY, 2 * np.sqrt(observed_counts))
    recurs = (value_counts > 2) & (value_counts <= np.minimum(max_counts, MAX_CATEGORIES))
    candidates = np.flatnonzero(is_candidate[is_used] & are_integers(sample.values) & recurs)
    if not len(candidates):
        return IntegerCategories()

    proxy = ProxyData.from_dataset(sample)
    # The second term corrects for multiple testing.
    min_log_odds = MIN_NOMINAL_LOG_ODDS + math.log(len(candidates) / is_used.mean()) / 2
    values_by_index = {}
    for candidate, index in zip(candidates, np.flatnonzero(is_used)[candidates], strict=True):
        independent = _find_independent_rows(sample.values[:, candidate], sample.groups)
        column = sample.values[independent, candidate]
        residuals = proxy.compute_residuals([int(candidate)])[independent]
        if not _is_nominal_better(column, residuals, min_log_odds):
            continue
        others = proxy.inputs[independent][:, proxy.attribute_of_input != candidate]
        _, counts = np.unique(column, return_counts=True)
        is_unimodal = _has_tail(counts) and _has_tail(counts[::-1])
        if len(counts) < MIN_ORDERED_VALUES or not (is_unimodal or _is_ordered(column, others, 2)):
            values = data.values[rows, index]
            values_by_index[int(index)] = np.unique(values[~np.isnan(values)])
    return IntegerCategories(values_by_index)


def _find_independent_rows(column: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return the non-missing rows; one per group if `column` is constant there, as an age is."""
    observed = np.flatnonzero(~np.isnan(column))
    if groups is None:
        return observed
    _, first, inverse = np.unique(groups[observed], return_index=True, return_inverse=True)
    is_constant = np.array_equal(column[observed], column[observed][first][inverse])
    return observed[first] if is_constant else observed


def _is_nominal_better(column: np.ndarray, residuals: np.ndarray, min_log_odds: float) -> bool:
    """Compare leave-one-out errors in predicting (n_rows, n_outputs) `residuals`."""
    distinct, value_ids, counts = np.unique(column, return_inverse=True, return_counts=True)
    residuals = residuals - residuals.mean(axis=0)
    sums = np.column_stack([np.bincount(value_ids, output) for output in residuals.T])
    squares = np.bincount(value_ids, np.sum(residuals**2, axis=1))

    def compute_error(fitted: np.ndarray, leverage: np.ndarray | float) -> float:
        by_value = squares + np.sum(fitted * (counts[:, None] * fitted - 2 * sums), axis=1)
        return max(float(np.sum(by_value / np.maximum(1 - leverage, MIN_EFFECT) ** 2)), TINY)

    # One pseudo-observation at the mean shrinks the effects of rare values.
    nominal_error = compute_error(sums / (counts[:, None] + 1), 1 / (counts + 1))
    constant_error = numeric_error = compute_error(np.zeros(sums.shape), 1 / len(column))
    line = np.vander((distinct - distinct[0]) / np.ptp(distinct), 2)
    n_terms = min((len(distinct) + 1) // 2, MIN_ORDERED_VALUES)
    for basis in line, np.vander(np.linspace(-1, 1, len(distinct)), n_terms):
        projection = basis @ np.linalg.pinv((basis.T * counts) @ basis) @ basis.T
        numeric_error = min(numeric_error, compute_error(projection @ sums, np.diag(projection)))
    gain = constant_error - nominal_error
    is_significant = len(column) / 2 * math.log(numeric_error / nominal_error) >= min_log_odds
    is_missed = numeric_error - nominal_error >= MIN_MISSED_FRACTION * gain
    return is_significant and is_missed and gain >= MIN_EFFECT * constant_error


def _is_ordered(column: np.ndarray, inputs: np.ndarray, degree: int) -> bool | None:
    """Test whether (n_rows, n_inputs) `inputs` follow `column` in order; None if none differs."""
    _, value_ids, counts = np.unique(column, return_inverse=True, return_counts=True)
    contrast_count = len(counts) - 1
    variances = inputs.var(axis=0)
    sums = (value_ids == np.arange(len(counts))[:, None]) @ (inputs - inputs.mean(axis=0))
    effects = sums / np.sqrt(counts)[:, None]  # (n_values, n_inputs), each as noisy as one row
    between = (effects**2).sum(axis=0) - contrast_count * variances
    differs = between > MAX_Z_SCORE * np.sqrt(2 * contrast_count) * variances
    if not differs.any():
        return None
    middle_ranks = (np.cumsum(counts) - counts / 2) / len(column)
    curves, _ = np.linalg.qr(np.vander(middle_ranks, degree + 1) * np.sqrt(counts)[:, None])
    explained = ((curves.T @ effects) ** 2).sum(axis=0) - degree * variances
    return bool(explained[differs].sum() >= MIN_ORDERED_FRACTION * between[differs].sum())


def _has_tail(counts: np.ndarray) -> bool:
    """Test whether a histogram rises once, and falls to half of its peak or less."""
    peak_count = np.abs(np.diff(counts, prepend=0, append=0)).sum() / 2 / counts.max()
    return bool(peak_count <= MAX_PEAK_COUNT and 2 * counts[-1] <= counts.max())


def is_count(data: Dataset, minimum: float) -> bool:
    """Test whether classes that are numbers from `minimum` up are a count.

    A count's histogram has a right tail, and the attributes change linearly along it.
    """
    if data.n_classes <= 3 or minimum < 0:  # Three ordered values serve as well as classes.
        return False
    sample = _sample_by_hash(data, np.flatnonzero(~np.isnan(data.target)))
    has_tail = _has_tail(np.bincount(sample.labels, minlength=data.n_classes))
    is_ordered = _is_ordered(sample.target, ProxyData.from_dataset(sample).inputs, degree=1)
    if is_ordered is None:
        return has_tail
    return is_ordered and (has_tail or data.n_classes >= MIN_ORDERED_VALUES)


def classify_integer_target(data: Dataset) -> Literal["classes", "unclear", "number"]:
    """Decide whether a numeric target with many recurring integers is really numbered classes."""
    observed = np.flatnonzero(~np.isnan(data.target))
    distinct = np.unique(data.target[observed])
    max_count = min(MAX_CATEGORIES, len(observed) / MIN_ROWS_PER_CATEGORY)
    if not 2 < len(distinct) <= max_count or not are_integers(distinct):
        return "number"
    sample = _sample_by_hash(data, observed)
    _, value_ids, counts = np.unique(sample.target, return_inverse=True, return_counts=True)
    inputs = ProxyData.from_dataset(sample).inputs
    inputs = inputs[:, inputs.std(axis=0) > 0]
    is_ordered = _is_ordered(sample.target, inputs, 1 + (len(counts) >= MIN_ORDERED_VALUES))
    if is_ordered or (is_ordered is None and _has_tail(counts)):
        return "number"
    is_numbering = distinct[0] in (0, 1) and np.ptp(distinct) < MAX_RANGE_PER_CLASS * len(distinct)
    if is_ordered is None or _has_tail(counts) or not is_numbering:
        return "unclear"

    inputs = (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
    means = (value_ids == np.arange(len(counts))[:, None]) @ inputs / counts[:, None]
    # Both are (n_inputs,) sums of squares, minus their expected values under sampling noise.
    between = counts @ means**2 - (len(counts) - 1)
    pair_sizes = 1 / (1 / counts[1:] + 1 / counts[:-1])
    adjacent = pair_sizes @ np.diff(means, axis=0) ** 2 - (len(counts) - 1)
    is_separated = between.max() >= MIN_CLASS_SEPARATION * sample.n_rows
    is_unordered = adjacent.sum() >= MIN_NEIGHBOUR_DISTANCE * between.sum()
    return "classes" if is_separated and is_unordered else "unclear"
