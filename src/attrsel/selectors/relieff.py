"""ReliefF (Kononenko 1994) and its regression form (Robnik-Šikonja and Kononenko 1997).

An attribute gains for differing between a row and its nearest neighbors of other classes (misses),
and loses for differing from those of the same class (hits).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from attrsel.data.dataset import CELLS_PER_DENSE_BLOCK, Dataset, repeat_rows_by_weight
from attrsel.model_selection.splits import sample_rows
from attrsel.selectors.base import Ranker
from attrsel.selectors.neighbors import (
    NUMERIC,
    QUERIES,
    Buffers,
    Panels,
    ScaledRows,
    allocate_buffers,
    build_panels,
    compute_difference,
    find_neighbors,
)
from attrsel.selectors.problem import SelectionProblem
from attrsel.utils.exceptions import check_at_least
from attrsel.utils.jit import compile_kernel
from attrsel.utils.jit.simd import get_pointer, shift
from attrsel.utils.parallel import map_on_threads

# Some hundredths of a second: long enough for a thread, and short enough to interrupt.
OPERATIONS_PER_CHUNK = 200_000_000
MIN_DENOMINATOR = 1e-12


@dataclass(frozen=True, kw_only=True)
class ReliefF(Ranker):
    n_neighbors: int = 10  # per class, or in total for a numeric target
    max_rows: int | None = 30_000  # Time is quadratic in the rows, and the scores have converged.

    description = "Rank by differences from nearest neighbours"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_at_least(1, self.n_neighbors, "n_neighbors")
        check_at_least(2, self.max_rows, "max_rows")

    def score_problem(self, problem: SelectionProblem) -> np.ndarray:
        return self.compute_scores(problem.data, problem.context.n_jobs, resolves_ties=True)

    def compute_scores(self, data: Dataset, n_jobs: int, *, resolves_ties: bool) -> np.ndarray:
        """Unless `resolves_ties`, rounding decides near ties, which is far faster on wide data."""
        # With more copies, a row's neighbors would all be its own duplicates.
        data = repeat_rows_by_weight(data, min_rows=0)
        data = sample_rows(data, self.max_rows or data.n_rows)
        k = min(self.n_neighbors, data.n_rows)
        if data.is_sparse:
            attribute_sums, joint_sums, target_sum = _sum_sparse_differences(data, k)
        else:
            attribute_sums, joint_sums, target_sum = _sum_differences(
                data, k, n_jobs, resolves_ties
            )
        if data.is_classification:
            return attribute_sums / data.n_rows
        # P(attribute differs | target differs) − P(attribute differs | target is equal)
        if_different = joint_sums / np.maximum(target_sum, MIN_DENOMINATOR)
        equal_sum = np.maximum(data.n_rows - target_sum, MIN_DENOMINATOR)
        return if_different - (attribute_sums - joint_sums) / equal_sum


def _sum_differences(data: Dataset, k: int, n_jobs: int, resolves_ties: bool) -> np.ndarray:
    """Return the (3, n_attributes) sums of `_accumulate_differences` over all rows."""
    rows = _scale_rows(data)
    panels = build_panels(rows, resolves_ties)

    def sum_chunk(first_rows: np.ndarray) -> np.ndarray:
        buffers = allocate_buffers(k)
        sums = np.zeros((3, data.n_attributes))
        for first in first_rows.tolist():
            sums[2] += _accumulate_differences(rows, panels, buffers, first, sums[0], sums[1])
        return sums

    # The chunks depend only on the table, so that rounding does not depend on `n_jobs`.
    first_rows = np.arange(0, data.n_rows, QUERIES)
    n_chunks = min(len(first_rows), 1 + data.n_rows * data.values.size // OPERATIONS_PER_CHUNK)
    chunks = np.array_split(first_rows, n_chunks)
    return np.asarray(sum(map_on_threads(sum_chunk, chunks, n_jobs, inline=n_chunks == 1)))


def _sum_sparse_differences(data: Dataset, k: int) -> np.ndarray:
    """Return the same sums from the stored cells. Of tied neighbors, the first rows count."""
    from sklearn.metrics.pairwise import manhattan_distances

    matrix: Any = data.values
    ranges = (matrix.max(axis=0) - matrix.min(axis=0)).toarray().ravel()
    matrix = (matrix * (1 / np.where(ranges > 0, ranges, 1))).tocsr()
    labels, target, class_weights = _encode_target(data)
    sums = np.zeros((3, data.n_attributes))
    step = max(CELLS_PER_DENSE_BLOCK // data.n_rows, 1)
    for queries in np.split(np.arange(data.n_rows), range(step, data.n_rows, step)):
        distances = manhattan_distances(matrix[queries], matrix)
        distances[np.arange(len(queries)), queries] = np.inf
        for label, weights_by_label in enumerate(class_weights.T):
            members = np.flatnonzero(labels == label)
            nearest = members[np.argsort(distances[:, members], kind="stable")[:, :k]]
            is_neighbor = nearest != queries[:, None]  # A small class has fewer than k.
            counts = is_neighbor.sum(axis=1)
            rows, neighbors = queries.repeat(counts), nearest[is_neighbor]
            weights = weights_by_label[labels[rows]] / counts.repeat(counts)
            differences = abs(matrix[rows] - matrix[neighbors])
            sums[0] += weights @ differences
            if len(target):
                weights *= np.abs(target[rows] - target[neighbors])
                sums[1] += weights @ differences
                sums[2] += weights.sum()
    return sums


def _scale_to_unit_range(values: np.ndarray, is_numeric: np.ndarray | bool) -> np.ndarray:
    minimum = np.fmin.reduce(values, axis=0)
    maximum = np.fmax.reduce(values, axis=0)
    scaled = values - np.where(is_numeric, minimum, 0.0)
    scaled /= np.where(is_numeric & (maximum > minimum), maximum - minimum, 1.0)
    return scaled


def _scale_rows(data: Dataset) -> ScaledRows:
    values = np.ascontiguousarray(_scale_to_unit_range(data.values, ~data.is_nominal))
    # A missing level matches any other with probability 1 / n_levels.
    missing_difference = np.where(data.is_nominal, 1 - 1 / np.maximum(data.n_levels, 1), NUMERIC)
    return ScaledRows(values, missing_difference, *_encode_target(data))


def _encode_target(data: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the `labels`, `target` and `class_weights` of `ScaledRows`."""
    if not data.is_classification:
        target = _scale_to_unit_range(data.target, is_numeric=True)
        return np.zeros(data.n_rows, np.intp), target, np.ones((1, 1))
    # A miss is weighted by its class's frequency among the other classes, and a hit by −1.
    _, labels, counts = np.unique(data.labels, return_inverse=True, return_counts=True)
    class_weights = counts / np.maximum(data.n_rows - counts[:, None], 1)
    np.fill_diagonal(class_weights, -1.0)
    return labels, np.empty(0), class_weights


@compile_kernel
def _accumulate_differences(
    data: ScaledRows,
    panels: Panels,
    buffers: Buffers,
    first: int,
    attribute_sums: np.ndarray,
    joint_sums: np.ndarray,
) -> float:
    """Add the weighted differences between QUERIES rows, from `first` on, and their neighbors.

    `joint_sums` gets them times the differences of a numeric target, whose sum is returned.
    """
    n_rows, n_attributes = data.values.shape
    count = min(QUERIES, n_rows - first)
    missing_difference = get_pointer(data.missing_difference)
    target_sum = 0.0
    for label in range(len(data.class_weights)):
        find_neighbors(data, panels, buffers, first, count, label)
        for row in range(count):
            cells = shift(get_pointer(data.values), (first + row) * n_attributes)
            class_weight = data.class_weights[data.labels[first + row], label]
            for slot in range(buffers.counts[row]):
                neighbor = buffers.rows[row, slot]
                other = shift(get_pointer(data.values), neighbor * n_attributes)
                weight = class_weight / buffers.counts[row]
                target_weight = 0.0
                if len(data.target):
                    target_weight = weight * abs(data.target[first + row] - data.target[neighbor])
                target_sum += target_weight
                for j in range(n_attributes):
                    difference = compute_difference(cells[j], other[j], missing_difference[j])
                    get_pointer(attribute_sums)[j] += weight * difference
                    get_pointer(joint_sums)[j] += target_weight * difference
    return target_sum
