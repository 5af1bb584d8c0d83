"""Correlation-based feature selection (Hall 1999).

The merit of a subset of k attributes is Σ r(attribute, target) / √(k + Σ r(attribute, other)),
where the second sum is over ordered pairs. As in Weka, correlations are rounded to float32, and
two attributes with no correlation at all count as fully correlated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from attrsel.data import encoding
from attrsel.data.dataset import Dataset, repeat_rows_by_weight
from attrsel.data.scaling import standardise
from attrsel.selectors.base import SubsetSelector
from attrsel.selectors.contingency import EPSILON, UNCERTAINTY, measure_association
from attrsel.selectors.discretization import discretize
from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.search.subsets import SubsetEvaluator
from attrsel.selectors.selection import Selection

ZERO_CORRELATION = 1e-12  # allows for rounding


@dataclass(frozen=True, kw_only=True)
class CFS(SubsetSelector):
    locally_predictive: bool = True  # See `add_locally_predictive`.

    description = "Search for attributes that correlate with the target, not each other"
    accepts_sparse = True

    def select(self, problem: SelectionProblem) -> Selection:
        if problem.data.is_classification:
            evaluator = _build_uncertainty_evaluator(problem.data, problem.context.n_jobs)
        else:
            evaluator = _build_pearson_evaluator(repeat_rows_by_weight(problem.data).to_dense())
        selection = self.run_search(evaluator, problem)
        if not self.locally_predictive:
            return selection
        return replace(selection, mask=evaluator.add_locally_predictive(selection.mask))


class CorrelationEvaluator(SubsetEvaluator):
    """`relevance` is each attribute's correlation with the target.

    `correlate(attribute)` returns one row of the correlation matrix; a search needs only a few.
    """

    def __init__(
        self, relevance: np.ndarray, compute_correlations: Callable[[int], np.ndarray]
    ) -> None:
        self._relevance = relevance.astype(np.float32).astype(float)

        @cache
        def get_correlations(attribute: int) -> np.ndarray:
            row = compute_correlations(attribute).astype(np.float32)
            row[attribute] = 0
            return row

        self._get_correlations = get_correlations
        # Each attribute's summed correlation with the last subset, updated incrementally.
        self._subset = np.zeros(len(relevance), bool)
        self._redundancy = np.zeros(len(relevance))

    def _move_to(self, subset: np.ndarray) -> tuple[float, float]:
        """Return the numerator of the merit of `subset`, and the square of its denominator."""
        for attribute in np.flatnonzero(subset != self._subset).tolist():
            if subset[attribute]:
                self._redundancy += self._get_correlations(attribute)
            else:
                self._redundancy -= self._get_correlations(attribute)
        self._subset = subset
        return self._relevance[subset].sum(), subset.sum() + self._redundancy[subset].sum()

    def score(self, subset: np.ndarray) -> float:
        numerator, square = self._move_to(subset)
        return float(numerator / np.sqrt(max(square, 1)))

    def score_many(self, subsets: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(subsets.any(axis=0))
        members = subsets[:, used].astype(float)  # (n_subsets, n_used)
        matrix = np.array([self._get_correlations(index)[used] for index in used.tolist()], float)
        pair_sums = (members @ matrix.reshape(len(used), len(used)) * members).sum(axis=1)
        squares = members.sum(axis=1) + pair_sums
        return members @ self._relevance[used] / np.sqrt(np.maximum(squares, 1))

    def score_neighbors(self, subset: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        numerator, square = self._move_to(subset)
        signs = np.where(subset[attributes], -1, 1)
        squares = square + signs * (1 + 2 * self._redundancy[attributes])
        return (numerator + signs * self._relevance[attributes]) / np.sqrt(np.maximum(squares, 1))

    def add_locally_predictive(self, subset: np.ndarray) -> np.ndarray:
        """Add each attribute that correlates with no member more than with the target."""
        subset = subset.copy()
        rows = [self._get_correlations(index) for index in np.flatnonzero(subset).tolist()]
        max_correlations = np.max(rows, axis=0)
        for attribute in np.argsort(-self._relevance, kind="stable").tolist():
            if not subset[attribute] and max_correlations[attribute] <= self._relevance[attribute]:
                subset[attribute] = True
                max_correlations = np.maximum(max_correlations, self._get_correlations(attribute))
        return subset


def _build_uncertainty_evaluator(data: Dataset, n_jobs: int) -> CorrelationEvaluator:
    table = discretize(data, n_jobs)
    relevance = measure_association(table, table.labels, table.n_classes)[UNCERTAINTY]

    def compute_correlations(attribute: int) -> np.ndarray:
        if (n_values := table.n_values[attribute]) < 2:
            return np.ones(data.n_attributes)
        row = measure_association(table, table.get_codes(attribute), n_values)[UNCERTAINTY]
        return np.where(row < EPSILON, 1.0, row)

    return CorrelationEvaluator(np.where(relevance < EPSILON, 0.0, relevance), compute_correlations)


def _build_pearson_evaluator(data: Dataset) -> CorrelationEvaluator:
    """Correlate a nominal attribute through its level indicators, weighted by frequency."""
    # `encode_binary` would give two levels a single column, so at least three are declared.
    n_levels = np.where(data.is_nominal, np.maximum(data.n_levels, 3), 0)
    column_attributes = encoding.get_binarised_attributes(n_levels)
    filled = encoding.fill_missing(data.values, encoding.compute_fill_values(data))
    columns, mean, std = standardise(encoding.encode_binary(filled, n_levels))
    is_indicator = data.is_nominal[column_attributes]
    frequency = np.where(is_indicator, mean, 1.0)  # (n_columns,)
    indicator_std = np.where(is_indicator, std, 0.0)
    varies = std > 0
    target = standardise(data.target[:, None]).scores[:, 0]
    relevance = np.bincount(column_attributes, frequency * np.abs(target @ columns) / data.n_rows)

    def compute_correlations(attribute: int) -> np.ndarray:
        indices = np.flatnonzero(column_attributes == attribute)
        correlation = columns[:, indices].T @ columns / data.n_rows  # (len(indices), n_columns)
        covariance = correlation * np.outer(indicator_std[indices], indicator_std)
        joint_frequency = np.outer(frequency[indices], frequency) + covariance
        magnitude = np.where(np.outer(varies[indices], varies), np.abs(correlation), 1.0)
        row = np.bincount(column_attributes, (joint_frequency * magnitude).sum(axis=0))
        has_nominal = data.is_nominal | data.is_nominal[attribute]
        return np.where((row < ZERO_CORRELATION) & has_nominal, 1.0, row)

    return CorrelationEvaluator(relevance, compute_correlations)
