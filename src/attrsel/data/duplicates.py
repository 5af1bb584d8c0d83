"""Detect duplicate rows, and keep them on the same side of each split."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from attrsel.data.dataset import Dataset, to_dense_array
from attrsel.data.scaling import compute_ordinal_ranks

CELLS_PER_BLOCK = 100_000  # so that the hashes stay in the processor's cache
# Equal rows count as coincidence only if this fraction of rows also differ in just one cell.
MIN_NEAR_REPEAT_FRACTION = 0.25
MAX_DISTINCT_RATIO = 0.75  # Equal classes differ less in their distinct rows, unless oversampled.

# Odd multipliers that diffuse each input bit over all 64 bits.
_COLUMN_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MIXING_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)


def _hash_cells(values: np.ndarray, first_column: int) -> np.ndarray:
    """Return (n_rows, n_columns) hashes whose sum is a row's, so that a cell can be subtracted.

    pandas' row hashes cannot do that. These also order a selector's rows, so every seed's result
    depends on them.
    """
    cells = values + 0.0  # Makes -0.0 into 0.0.
    cells[np.isnan(cells)] = np.nan  # NaN has many bit patterns.
    column_numbers = np.arange(cells.shape[1], dtype=np.uint64) + np.uint64(first_column + 1)
    bits = cells.view(np.uint64) + column_numbers * _COLUMN_MULTIPLIER
    for _ in range(3):
        bits *= _MIXING_MULTIPLIER
        bits ^= bits >> np.uint64(32)
    return bits


def hash_rows(data: Dataset) -> np.ndarray:
    """Return (n_rows,) hashes, in which the target is column 0."""
    hashes = _hash_cells(data.target[:, None], 0)[:, 0]
    step = max(CELLS_PER_BLOCK // data.n_attributes, 1)
    for start in range(0, data.n_rows, step):
        rows = slice(start, start + step)
        hashes[rows] += _hash_cells(to_dense_array(data.values[rows]), 1).sum(axis=1)
    return hashes


def _find_distinct_rows(data: Dataset) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return `np.unique`'s indices and inverse for the rows, and whether repeats are duplicates.

    Coarse attributes repeat by chance, and such rows are as independent as any others. Chance
    makes rows that differ in just one cell at least as often as rows that are equal.
    """
    hashes = hash_rows(data)
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    if len(first) in (1, data.n_rows):
        return first, inverse, False

    min_near_count = max(np.sum(np.bincount(inverse) > 1), MIN_NEAR_REPEAT_FRACTION * len(first))
    is_near_repeat = np.zeros(len(first), bool)
    for index, column in enumerate(chain([data.target], data.iter_columns())):
        without_column = hashes[first] - _hash_cells(column[first, None], index)[:, 0]
        is_near_repeat |= pd.Index(without_column).duplicated(keep=False)
        if is_near_repeat.sum() >= min_near_count:
            return first, inverse, False
    return first, inverse, True


def _is_balanced_by_duplicates(data: Dataset, first: np.ndarray) -> bool:
    """Test for random oversampling: classes of exactly one size, but not in distinct rows."""
    if not data.is_classification or np.ptp(np.unique(data.labels, return_counts=True)[1]):
        return False
    distinct_counts = np.unique(data.labels[first], return_counts=True)[1]
    return bool(distinct_counts.min() < MAX_DISTINCT_RATIO * distinct_counts.max())


def find_unique_rows(data: Dataset) -> np.ndarray:
    """Return the indices of the rows that do not duplicate an earlier row."""
    first, _, has_duplicates = _find_distinct_rows(data)
    return np.sort(first) if has_duplicates else np.arange(data.n_rows)


def count_shared_rows(first: Dataset, second: Dataset) -> int:
    """Count the rows of `second` that duplicate a row of `first`, and not by chance."""
    _, inverse, has_duplicates = _find_distinct_rows(first.append_rows(second))
    is_in_first = np.isin(inverse[first.n_rows :], inverse[: first.n_rows])
    return int(is_in_first.sum()) if has_duplicates or is_in_first.all() else 0


def group_duplicates(data: Dataset) -> tuple[Dataset, int]:
    """Return the data with each row's duplicates in its group, and the number of duplicates."""
    first, inverse, has_duplicates = _find_distinct_rows(data)
    if not (has_duplicates or _is_balanced_by_duplicates(data, first)):
        return data, 0
    duplicate_count = data.n_rows - len(first)
    if data.groups is None:
        return replace(data, groups=pd.factorize(inverse)[0]), duplicate_count

    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # Two groups are merged if one contains a duplicate of a row in the other.
    group_count = data.groups.max() + 1
    edges = data.groups, data.groups[first[inverse]]
    graph = coo_array((np.ones(data.n_rows), edges), shape=(group_count, group_count))
    _, components = connected_components(graph, directed=False)
    return replace(data, groups=components[data.groups]), duplicate_count


def merge_duplicates(data: Dataset) -> Dataset:
    """Merge duplicates into one weighted row, in an order independent of row and column order."""
    if not data.row_weights.all():
        data = data.take(np.flatnonzero(data.row_weights))
    first, inverse, has_duplicates = _find_distinct_rows(data)
    signatures = _compute_signatures(data.take(first))
    if not has_duplicates:
        return data.take(np.argsort(compute_ordinal_ranks(signatures)[inverse], kind="stable"))
    order = np.argsort(signatures, kind="stable")
    weights = np.bincount(inverse, data.row_weights)
    return replace(data.take(first[order]), weights=weights[order])


def _compute_signatures(data: Dataset) -> np.ndarray:
    """Return (n_rows,) hashes that identify a column by its cells, and not by its index."""
    target_hashes = _hash_cells(data.target[:, None], 0)[:, 0]
    signatures = target_hashes.copy()
    for column in data.iter_columns():
        cell_hashes = _hash_cells(column[:, None], 1)[:, 0]
        signatures += (cell_hashes ^ (cell_hashes * target_hashes).sum()) * _MIXING_MULTIPLIER
    return signatures
