"""Association between attributes, and between each attribute and the target.

Each attribute becomes orthonormal columns: its ranks, or contrasts of its levels. The squared dot
products between two attributes' columns then sum to an R².
"""

from typing import NamedTuple, Self

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.model_selection.splits import sample_rows
from attrsel.utils.jit import compile_helper, compile_kernel

MAX_LEVELS = 30  # Rarer levels have too few rows to matter, and join the most frequent level.
MIN_SURROGATE_R2 = 0.6  # a correlation of about 0.8
FALSE_SURROGATE_RATE = 0.01  # the accepted probability of any chance surrogate, per attribute
MAX_SURROGATES = 5
MIN_RIDGE_PENALTY = 0.01  # keeps the correlation matrix of duplicate columns invertible
MIN_CLUSTER_CORRELATION = 0.5  # Below this, one attribute explains under a quarter of another.
MAX_CORRELATION_ROWS = 1000  # gives a correlation a standard error of about 0.03
MAX_CHANCE_R2 = 0.99  # keeps the adjusted R² finite if there are as many levels as rows


def count_max_columns(n_levels: np.ndarray, quadratic: bool = False) -> np.ndarray:
    """Return (n_attributes,) limits on the `Basis` columns. A missing value counts as a level."""
    return np.where(n_levels > 0, np.minimum(n_levels, MAX_LEVELS - 1), 1 + quadratic)


class Basis(NamedTuple):
    columns: np.ndarray  # (n_columns, n_rows), centred; an attribute's columns are adjacent
    attribute_of_column: np.ndarray  # (n_columns,)

    @classmethod
    def from_values(cls, values: np.ndarray, n_levels: np.ndarray, quadratic: bool = False) -> Self:
        """Encode (n_rows, n_attributes) `values`. `quadratic` adds the squared centred ranks."""
        transposed = np.array(values.T, float, order="C")
        orders = transposed.argsort()
        max_columns = count_max_columns(n_levels, quadratic).sum()
        basis = cls(np.zeros((max_columns, len(values))), np.empty(max_columns, np.intp))
        level_sizes = np.empty(len(values), np.intp)
        n_columns = _fill_basis(transposed, orders, n_levels > 0, quadratic, level_sizes, *basis)
        return cls(basis.columns[:n_columns], basis.attribute_of_column[:n_columns])


@compile_helper
def _find_tie_end(values: np.ndarray, order: np.ndarray, start: int) -> int:
    """Return the index in `order` after the values that tie with `start`. All NaN tie."""
    first = values[order[start]]
    end = start + 1
    while end < len(order) and (values[order[end]] == first or np.isnan(first)):
        end += 1
    return end


@compile_helper
def _rank_in_place(values: np.ndarray, order: np.ndarray) -> int:
    """Replace `values` with their average ranks, and return the non-missing count."""
    start = np.intp(0)
    while start < len(order) and not np.isnan(values[order[start]]):
        end = _find_tie_end(values, order, start)
        for index in range(start, end):
            values[order[index]] = (start + 1 + end) / 2
        start = end
    return int(start)


@compile_helper
def _normalize_in_place(column: np.ndarray) -> None:
    """Center `column`, and scale it to unit length unless it is constant."""
    mean = squared_length = 0.0
    for value in column:
        mean += value
    mean /= len(column)
    is_constant = True
    for value in column:
        squared_length += (value - mean) * (value - mean)
        is_constant &= value == column[0]
    factor = 0.0 if is_constant else 1 / np.sqrt(squared_length)
    for row in range(len(column)):
        column[row] = (column[row] - mean) * factor


@compile_helper
def _add_contrasts(
    values: np.ndarray, order: np.ndarray, level_sizes: np.ndarray, columns: np.ndarray, column: int
) -> int:
    """Write Helmert contrasts, largest level first, from `column` on. Return the next column."""
    n_rows = len(values)
    start = np.intp(0)
    while start < n_rows:  # A level's size is stored at the index where it starts in `order`.
        end = _find_tie_end(values, order, start)
        for index in range(start, end):
            level_sizes[index] = end - start if index == start else 0
            values[order[index]] = 1.0  # `values` now marks the rows that have no contrast yet.
        start = end

    n_remaining = n_rows
    for rank in range(MAX_LEVELS):
        largest = 0
        for index in range(n_rows):
            if level_sizes[index] > level_sizes[largest]:
                largest = index
        size = level_sizes[largest]
        level_sizes[largest] = 0
        if size == 0:
            break
        if rank == 0:  # the reference level
            continue
        n_others = n_remaining - size
        other_value = -np.sqrt(size / (n_others * n_remaining))
        for row in range(n_rows):
            columns[column, row] = values[row] * other_value
        for index in range(largest, largest + size):
            columns[column, order[index]] = np.sqrt(n_others / (size * n_remaining))
            values[order[index]] = 0.0
        n_remaining = n_others
        column += 1
    return column


@compile_kernel
def _fill_basis(
    transposed: np.ndarray,
    orders: np.ndarray,
    is_nominal: np.ndarray,
    quadratic: bool,
    level_sizes: np.ndarray,
    columns: np.ndarray,
    attribute_of_column: np.ndarray,
) -> int:
    """Fill the last two arrays and return the column count. `transposed` is overwritten."""
    n_columns = np.intp(0)
    for attribute in range(len(transposed)):
        values = transposed[attribute]
        first = n_columns
        if is_nominal[attribute]:
            n_columns = _add_contrasts(values, orders[attribute], level_sizes, columns, first)
        else:
            mean_rank = (_rank_in_place(values, orders[attribute]) + 1) / 2
            for row in range(len(values)):
                centred = 0.0 if np.isnan(values[row]) else values[row] - mean_rank
                columns[first, row] = centred
                if quadratic:
                    columns[first + 1, row] = centred * centred
            n_columns += 1 + quadratic
            for column in range(first, n_columns):
                _normalize_in_place(columns[column])
        for column in range(first, n_columns):
            attribute_of_column[column] = attribute
    return int(n_columns)


def compute_redundancy(data: Dataset, attributes: np.ndarray) -> np.ndarray:
    """Return the (len(attributes), n_attributes) adjusted R² of `attributes` on each other one."""
    columns, attribute_of_column = Basis.from_values(data.values, data.n_levels)
    n_columns = np.bincount(attribute_of_column, minlength=data.n_attributes)
    chance_r2 = np.minimum(n_columns / max(data.n_rows - 1, 1), MAX_CHANCE_R2)

    membership = attribute_of_column == attributes[:, None]  # (len(attributes), n_columns)
    is_response = membership.any(axis=0)
    column_r2 = membership[:, is_response] @ (columns[is_response] @ columns.T) ** 2
    sums = np.zeros((len(attributes), data.n_attributes))
    np.add.at(sums.T, attribute_of_column, column_r2.T)
    r2 = sums / np.maximum(n_columns[attributes], 1)[:, None]

    adjusted = (r2 - chance_r2) / (1 - chance_r2)
    adjusted[np.arange(len(attributes)), attributes] = 0
    return adjusted.clip(0, 1)


def compute_correlations(data: Dataset) -> np.ndarray:
    """Return (n_attributes, n_attributes) values in [0, 1]: the root of each pair's larger R²."""
    r2 = compute_redundancy(sample_rows(data, MAX_CORRELATION_ROWS), np.arange(data.n_attributes))
    return np.sqrt(np.maximum(r2, r2.T))


def choose_ridge_penalty(n_columns: int, n_rows: int) -> float:
    """Return a penalty that suppresses chance correlations among many columns of few rows."""
    return max(n_columns / n_rows, MIN_RIDGE_PENALTY)


def _compute_partial_correlations(data: Dataset) -> np.ndarray:
    """Return each pair's correlation given the others, which links a sum with all its terms."""
    columns, attribute_of_column = Basis.from_values(data.values, data.n_levels)
    ridge = choose_ridge_penalty(*columns.shape) * np.eye(len(columns))
    precision = np.linalg.inv(columns @ columns.T + ridge)
    squared = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    membership = (attribute_of_column[:, None] == np.arange(data.n_attributes)).astype(float)
    return np.sqrt(np.minimum(membership.T @ squared @ membership, 1))


class Cluster(NamedTuple):
    members: tuple[int, ...]  # sorted attribute indices
    children: tuple[tuple[int, ...], tuple[int, ...]]  # the members of the two merged clusters


def find_clusters(data: Dataset, attributes: np.ndarray) -> list[Cluster]:
    """Cluster the sorted `attributes` by average linkage. Return the clusters in merge order."""
    # SciPy's `linkage` would take 0.2 s to import.
    if len(attributes) < 2:
        return []
    mask = np.isin(np.arange(data.n_attributes), attributes)
    sample = sample_rows(data, MAX_CORRELATION_ROWS).select_attributes(mask)
    similarities = np.maximum(compute_correlations(sample), _compute_partial_correlations(sample))
    np.fill_diagonal(similarities, -np.inf)
    nodes: list[tuple[int, ...]] = [(index,) for index in attributes.tolist()]
    clusters = []
    while similarities.max() >= MIN_CLUSTER_CORRELATION:
        first, second = divmod(int(similarities.argmax()), len(nodes))
        children = nodes[first], nodes[second]
        merged = np.average(similarities[[first, second]], axis=0, weights=list(map(len, children)))
        similarities[first] = similarities[:, first] = merged
        similarities[second] = similarities[:, second] = -np.inf
        nodes[first] = tuple(sorted(children[0] + children[1]))
        clusters.append(Cluster(nodes[first], children))
    return clusters


def find_surrogates(data: Dataset, attributes: np.ndarray) -> dict[int, list[int]]:
    """Map each of `attributes` to the others that explain most of its variance, best first."""
    # With many attributes and few rows, some pair reaches this R² by chance.
    chance_r2 = 1 - (FALSE_SURROGATE_RATE / data.n_attributes) ** (2 / data.n_rows)
    threshold = max(MIN_SURROGATE_R2, chance_r2)
    surrogates = {}
    for attribute, r2 in zip(attributes, compute_redundancy(data, attributes), strict=True):
        best = np.argsort(-r2, kind="stable")[:MAX_SURROGATES]
        surrogates[int(attribute)] = best[r2[best] >= threshold].tolist()
    return surrogates


def compute_univariate_r2(data: Dataset) -> np.ndarray:
    """Return the (n_attributes,) R² of the target's ranks or classes, minus the chance level.

    A numeric attribute enters as a quadratic in its ranks.
    """
    target_columns = Basis.from_values(data.target[:, None], np.array([data.n_classes])).columns
    chance_r2 = len(target_columns) / data.n_rows
    explained = []
    for block in data.iter_dense_blocks():
        columns, attributes = Basis.from_values(block.values, block.n_levels, quadratic=True)
        column_r2 = ((target_columns @ columns.T) ** 2).sum(axis=0) - chance_r2
        explained.append(np.bincount(attributes, column_r2, block.n_attributes))
    return np.maximum(np.concatenate(explained), 0) / max(len(target_columns), 1)
