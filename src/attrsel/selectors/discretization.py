"""Discretization by minimum description length (Fayyad and Irani 1993)."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from attrsel.data.dataset import Dataset, are_frequency_weights, repeat_rows_by_weight
from attrsel.utils.jit import compile_helper, compile_kernel
from attrsel.utils.jit.simd import Pointer, get_pointer, shift
from attrsel.utils.parallel import run_in_chunks

MAX_TARGET_BINS = 10  # More would leave too few rows in each cell of a contingency table.
TIE_FACTOR = 1 - 1e-13  # A later edge must beat an earlier one by more than rounding error.
MAX_DISCRETE_VALUES = 10  # A column with no more distinct values holds counts, grades or codes.
TERCILES = (1 / 3, 2 / 3)  # the fewest bins that separate the middle from the extremes
MIN_COLUMNS_PER_BATCH = 16  # two cache lines of each row
CELLS_PER_BATCH = 50_000  # fits in the CPU cache
OPERATIONS_PER_CELL = 100.0  # to sort it, and to try the edge next to it


class SparseCodes(NamedTuple):
    """The codes that differ from their attribute's default, in compressed sparse column form."""

    defaults: np.ndarray  # (n_attributes,) int32: the code of the value 0
    starts: np.ndarray  # (n_attributes + 1,) int64 indices into the next two
    rows: np.ndarray  # (n_stored,) int32
    codes: np.ndarray  # (n_stored,) int32


NO_CODES = np.empty((0, 0), np.int32)
NO_SPARSE_CODES = SparseCodes(*(np.empty(0, dtype) for dtype in ("i4", "i8", "i4", "i4")))


class DiscreteTable(NamedTuple):
    """Integer-encoded attributes and labels, with the rows sorted by class."""

    codes: np.ndarray  # (n_attributes, n_rows) int32; `n_values[attribute]` marks a missing value
    n_values: np.ndarray  # (n_attributes,) counts of bins or levels
    labels: np.ndarray  # (n_rows,) int32
    n_classes: int
    bin_edges: list[np.ndarray]  # empty for a nominal attribute
    sparse: SparseCodes = NO_SPARSE_CODES  # For sparse data, these replace `codes`, which is empty.

    def get_codes(self, attribute: int) -> np.ndarray:
        """Return the (n_rows,) codes of `attribute`."""
        if len(self.codes):
            return np.asarray(self.codes[attribute])
        defaults, starts, rows, stored_codes = self.sparse
        stored = slice(starts[attribute], starts[attribute + 1])
        codes = np.full(len(self.labels), defaults[attribute])
        codes[rows[stored]] = stored_codes[stored]
        return codes


class _Edges(NamedTuple):
    """The bins of a batch of columns."""

    is_numeric: np.ndarray  # (n_columns,)
    edges: np.ndarray  # (n_columns, n_rows): each row starts with n_values - 1 sorted edges
    n_values: np.ndarray  # (n_columns,), as in `DiscreteTable`


def discretize(
    data: Dataset, n_jobs: int = 1, *, keep_discrete: bool = False, use_terciles: bool = False
) -> DiscreteTable:
    """Bin each numeric attribute by its own relation to the class, as Weka does.

    For methods that score pairs, `keep_discrete` gives each value of a column with few values its
    own bin, and `use_terciles` bins a column that would otherwise have no edge.
    """
    if data.is_sparse:
        options = {"keep_discrete": keep_discrete, "use_terciles": use_terciles}
        return _compress(discretize(block, **options) for block in data.iter_dense_blocks())
    n_original_rows = data.n_rows
    is_resampled = data.weights is not None and not are_frequency_weights(data.weights)
    data = repeat_rows_by_weight(data)
    # Rows that are repeated only to represent weights must not increase the sample size.
    row_weight = n_original_rows / data.n_rows if is_resampled else 1.0
    labels, n_classes = _discretize_target(data)
    by_class = np.argsort(labels, kind="stable")
    class_sizes = np.bincount(labels)
    starts = np.cumsum([0, *class_sizes[class_sizes > 0]])  # of the nonempty classes
    counts = np.arange(data.n_rows + 1.0)
    n_log_n = counts * np.log(np.maximum(counts, 1))  # a lookup table

    codes = np.zeros((data.n_attributes, data.n_rows), np.int32)
    n_values = data.n_levels.astype(np.int64)
    bin_edges = [np.empty(0)] * data.n_attributes

    max_discrete = MAX_DISCRETE_VALUES if keep_discrete else 0
    batch_size = max(MIN_COLUMNS_PER_BATCH, CELLS_PER_BATCH // data.n_rows)

    def discretize_chunk(start: int, end: int) -> None:
        # One interval per row, and scratch space for `_find_best_edge` above them.
        stack = np.empty((data.n_rows + 4) * len(starts), np.int64)
        all_edges = np.empty((min(batch_size, end - start), data.n_rows))
        for first in range(start, end, batch_size):
            batch = slice(first, min(first + batch_size, end))
            columns = data.values[:, batch][by_class].T.copy()  # (n_columns, n_rows)
            sorted_columns = columns.copy()
            for low, high in pairwise(starts):
                sorted_columns[:, low:high].sort()
            is_numeric = data.n_levels[batch] == 0
            found = _Edges(is_numeric, all_edges, n_values[batch])
            _find_edges(sorted_columns, starts, n_log_n, stack, row_weight, max_discrete, found)
            for index in np.flatnonzero(
                is_numeric & (n_values[batch] == 1) & use_terciles
            ).tolist():
                edges = _find_tercile_edges(columns[index])
                all_edges[index, : len(edges)] = edges
                n_values[first + index] += len(edges)
            _fill_codes(columns, found, codes[batch])
            for index in np.flatnonzero(is_numeric & (n_values[batch] > 1)).tolist():
                bin_edges[first + index] = all_edges[index, : n_values[first + index] - 1].copy()

    n_operations = OPERATIONS_PER_CELL * data.values.size
    run_in_chunks(discretize_chunk, data.n_attributes, n_jobs, n_operations)
    return DiscreteTable(codes, n_values, labels[by_class].astype(np.int32), n_classes, bin_edges)


def _compress(tables: Iterable[DiscreteTable]) -> DiscreteTable:
    """Join `tables` of consecutive attributes, and store their codes sparsely."""
    parts, bin_edges = [], []
    for table in tables:
        defaults = np.array([edges.searchsorted(0) for edges in table.bin_edges], np.int32)
        is_stored = table.codes != defaults[:, None]
        rows = np.nonzero(is_stored)[1].astype(np.int32)
        parts.append(
            (table.n_values, defaults, is_stored.sum(axis=1), rows, table.codes[is_stored])
        )
        bin_edges += table.bin_edges
    n_values, defaults, counts, rows, codes = map(np.concatenate, zip(*parts, strict=True))
    sparse = SparseCodes(defaults, np.append(0, np.cumsum(counts)), rows, codes)
    return DiscreteTable(NO_CODES, n_values, table.labels, table.n_classes, bin_edges, sparse)


def _discretize_target(data: Dataset) -> tuple[np.ndarray, int]:
    """Return the labels and the class count. A numeric target gets equal-frequency bins."""
    if data.is_classification:
        return data.labels, data.n_classes
    n_bins = min(max(round(data.n_rows ** (1 / 3)), 2), MAX_TARGET_BINS)
    edges = np.quantile(data.target, np.arange(1, n_bins) / n_bins, method="lower")
    # If the maximum is the most frequent value, it would otherwise share one bin with all others.
    edges = np.where(edges < data.target.max(), edges, np.nextafter(edges, -np.inf))
    used_bins, labels = np.unique(np.searchsorted(edges, data.target), return_inverse=True)
    return labels, len(used_bins)


def _find_tercile_edges(column: np.ndarray) -> np.ndarray:
    observed = np.sort(column[~np.isnan(column)])
    edges = observed[[int(quantile * (len(observed) - 1)) for quantile in TERCILES]]
    return np.unique(edges[edges < observed[-1]])


@compile_helper
def _sum_entropy(low: Pointer, high: Pointer, n_classes: int, n_log_n: Pointer) -> float:
    """Return the entropy in nats of the class counts `high - low`, times their sum."""
    count = 0
    total = 0.0
    for label in range(n_classes):
        count += high[label] - low[label]
        total += n_log_n[high[label] - low[label]]
    return n_log_n[count] - total


@compile_helper
def _describe_interval(
    low: Pointer, high: Pointer, n_classes: int, n_log_n: Pointer
) -> tuple[int, float, int]:
    """Return the row count, the entropy in bits, and the number of classes present."""
    count = n_present = 0
    for label in range(n_classes):
        count += high[label] - low[label]
        n_present += high[label] > low[label]
    entropy = _sum_entropy(low, high, n_classes, n_log_n) / (max(count, 1) * math.log(2))
    return count, entropy, n_present


@compile_helper
def _find_best_edge(
    values: Pointer, low: Pointer, n_classes: int, n_log_n: Pointer, row_weight: float
) -> float:
    """Return the best edge in an interval, or NaN if it fails the description length criterion.

    `low` points to four rows of indices into `values`, by class: the interval's start and end, the
    best edge (an output), and a cursor, which merges the separately sorted classes.
    """
    high = shift(low, n_classes)
    best = shift(high, n_classes)
    cursor = shift(best, n_classes)
    count, entropy, n_present = _describe_interval(low, high, n_classes, n_log_n)
    if n_present < 2:
        return np.nan
    min_entropy = np.inf
    edge = np.nan
    n_candidates = -1
    value = -np.inf
    for label in range(n_classes):
        cursor[label] = low[label]
    while True:
        next_value = np.inf
        for label in range(n_classes):
            index = cursor[label]
            end = high[label]
            while index < end and values[index] <= value:
                index += 1
            cursor[label] = index
            if index < end:
                next_value = min(next_value, values[index])
        if next_value == np.inf:
            break
        n_candidates += 1
        split_entropy = _sum_entropy(low, cursor, n_classes, n_log_n)
        split_entropy += _sum_entropy(cursor, high, n_classes, n_log_n)
        if n_candidates and split_entropy < min_entropy * TIE_FACTOR:
            min_entropy = split_entropy
            edge = value / 2 + next_value / 2
            edge = edge if edge < next_value else value
            for label in range(n_classes):
                best[label] = cursor[label]
        value = next_value
    if n_candidates < 1:
        return np.nan
    _, entropy_below, n_present_below = _describe_interval(low, best, n_classes, n_log_n)
    _, entropy_above, n_present_above = _describe_interval(best, high, n_classes, n_log_n)
    description_length = math.log2(n_candidates) + math.log2(3.0**n_present - 2)
    description_length -= n_present * entropy
    description_length += n_present_below * entropy_below + n_present_above * entropy_above
    gain = entropy - min_entropy / (count * math.log(2))
    return edge if gain > 0 and gain > description_length / (count * row_weight) else np.nan


@compile_helper
def _insert_sorted(values: Pointer, count: int, value: float) -> None:
    while count and values[count - 1] > value:
        values[count] = values[count - 1]
        count -= 1
    values[count] = value


@compile_helper
def _count_below(values: Pointer, count: int, value: float) -> int:
    """Search `count` sorted values by bisection, with no unpredictable branch."""
    first = 0
    while count > 1:
        half = count // 2
        first += half * (values[first + half - 1] < value)
        count -= half
    return first + (count > 0 and values[first] < value)


@compile_helper
def _find_distinct_values(values: Pointer, n_rows: int, max_count: int, distinct: Pointer) -> int:
    """Fill the sorted `distinct`, and return their count, or 0 if it exceeds `max_count`."""
    count = np.intp(0)
    for row in range(n_rows):
        if np.isnan(values[row]) or (row and values[row] == values[row - 1]):
            continue
        index = _count_below(distinct, count, values[row])
        if index == count or distinct[index] != values[row]:
            if count == max_count:
                return 0
            _insert_sorted(distinct, count, values[row])
            count += 1
    return int(count)


@compile_helper
def _find_mdl_edges(
    values: Pointer,
    starts: np.ndarray,
    n_log_n: np.ndarray,
    stack: np.ndarray,
    row_weight: float,
    edges: Pointer,
) -> int:
    """Fill the sorted `edges`, and return their count."""
    n_classes = len(starts) - 1
    low = get_pointer(stack)
    for label in range(n_classes):
        end = starts[label + 1]
        while end > starts[label] and np.isnan(values[end - 1]):
            end -= 1
        low[label] = starts[label]
        low[n_classes + label] = end
    # The stack holds the boundaries of the pending intervals, in ascending order.
    n_pending = 1
    n_edges = np.intp(0)
    while n_pending:
        low = shift(get_pointer(stack), (n_pending - 1) * n_classes)
        high = shift(low, n_classes)
        best = shift(low, 2 * n_classes)
        edge = np.nan
        if (n_pending + 3) * n_classes <= stack.size:
            edge = _find_best_edge(values, low, n_classes, get_pointer(n_log_n), row_weight)
        if np.isnan(edge):
            n_pending -= 1
            continue
        for label in range(n_classes):
            high[label], best[label] = best[label], high[label]
        _insert_sorted(edges, n_edges, edge)
        n_pending = n_pending + 1
        n_edges = n_edges + 1
    return int(n_edges)


@compile_kernel
def _find_edges(
    columns: np.ndarray,
    starts: np.ndarray,
    n_log_n: np.ndarray,
    stack: np.ndarray,
    row_weight: float,
    max_discrete: int,
    found: _Edges,
) -> None:
    """Bin the numeric (n_columns, n_rows) `columns`, which are sorted within each class.

    One with up to `max_discrete` distinct values gets a bin for each.
    """
    n_columns, n_rows = columns.shape
    for index in range(n_columns):
        if found.is_numeric[index]:
            values = shift(get_pointer(columns), index * n_rows)
            edges = shift(get_pointer(found.edges), index * n_rows)
            count = _find_distinct_values(values, n_rows, max_discrete, edges)
            if not count:
                count = 1 + _find_mdl_edges(values, starts, n_log_n, stack, row_weight, edges)
            found.n_values[index] = count


@compile_kernel
def _fill_codes(columns: np.ndarray, found: _Edges, codes: np.ndarray) -> None:
    n_columns, n_rows = columns.shape
    for index in range(n_columns):
        edges = shift(get_pointer(found.edges), index * n_rows)
        n_values = found.n_values[index]
        for row in range(n_rows):
            value = columns[index, row]
            if np.isnan(value):
                codes[index, row] = n_values
            elif found.is_numeric[index]:
                codes[index, row] = _count_below(edges, n_values - 1, value)
            else:
                codes[index, row] = value
