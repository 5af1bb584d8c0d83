"""The compiled search for one node's split, and the partition of its rows.

A node draws a few candidate splits at random, and takes the one that lowers the squared error most.
For classes, that is the Gini impurity. Nothing is sorted, so the cells need no binning.

A node's random numbers depend only on its path from the root. Two trees with one seed are therefore
equal down to the first node where a changed column matters, which makes their difference precise.
"""

from typing import NamedTuple

import numpy as np

from attrsel.learners.mlp.backprop import LANES, fill_zeros
from attrsel.utils.jit import compile_helper
from attrsel.utils.jit.simd import (
    Pointer,
    Vector,
    broadcast,
    gather,
    get_pointer,
    load,
    select_if_less,
    shift,
    store,
)

# A drawn column may be constant within the node. So a node may draw this many times for each
# candidate that it needs, or the larger number while it has none.
DRAWS_PER_CANDIDATE = 3
MAX_DRAWS_PER_CANDIDATE = 8
MIN_VARIANCE = 1e-5  # of the side that a row takes; exceeds the rounding error of float32 sums
TINY = 1e-30


class TreeRows(NamedTuple):
    """The rows of all folds, as in `KernelRows`."""

    cells: np.ndarray  # (n_rows, n_columns) float32: dense inputs, then active inputs
    targets: np.ndarray  # (n_rows,) float32: the class index, or the encoded number
    weights: np.ndarray  # (n_rows,) float32
    n_dense: int
    n_classes: int


class ForestState(NamedTuple):
    n_table_entries: int  # in use in `Scratch.column_table`
    n_candidates: int  # per node: the square root of the column count, rounded up to whole vectors
    split_size: int
    n_sampled: int
    gains: Pointer
    leaf_sums: Pointer
    held_out_start: int
    n_held_out: int


class Scratch(NamedTuple):
    column_table: np.ndarray  # int32: each column, in proportion to its probability
    order: np.ndarray  # (max_sampled,) int32 row indices, contiguous for each node
    second_rows: np.ndarray  # like `order`, for `partition_rows`
    spans: np.ndarray  # (max_nodes, 2) int32: each node's start and end in `order`
    keys: np.ndarray  # (max_nodes,) uint64: each node's random state
    # These four are (max_candidates,). A candidate's second child has the cells in (lower, upper].
    candidate_columns: np.ndarray  # int32, and valid indices from the start
    lower: np.ndarray  # float32, as are the next two
    upper: np.ndarray
    candidate_gains: np.ndarray
    # (n_sums,): the node's weighted sum of targets or, above two classes, each class's weight.
    totals: np.ndarray
    sums: np.ndarray  # (n_sums, LANES) float32: the same in each candidate's second child
    stop: np.ndarray  # (1,): set when the caller is interrupted


class Node(NamedTuple):
    order: Pointer
    n_rows: int
    weight: float
    impurity: float  # the weighted sum of squared errors, which a split lowers by its gain


@compile_helper
def hash_key(key: np.uint64, counter: int) -> np.uint64:
    """Return number `counter` of the SplitMix64 sequence that starts at `key`."""
    bits = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compile_helper
def to_index(bits: np.uint64, count: int) -> int:
    """Map the lowest 32 `bits` uniformly to range(count)."""
    return int(np.int64(bits & np.uint64(0xFFFFFFFF)) * count >> 32)


@compile_helper
def summarize_node(rows: TreeRows, scratch: Scratch, start: int, end: int) -> Node:
    order = shift(get_pointer(scratch.order), start)
    totals = get_pointer(scratch.totals)
    weight = TINY
    total = sum_of_squares = 0.0
    for index in range(end - start):
        row_weight = np.float64(get_pointer(rows.weights)[order[index]])
        target = get_pointer(rows.targets)[order[index]]
        weight += row_weight
        total += row_weight * target
        sum_of_squares += row_weight * target * target
    totals[0] = total
    if rows.n_classes <= 2:
        return Node(order, end - start, weight, sum_of_squares - total * total / weight)

    for output in range(rows.n_classes):
        totals[output] = 0.0
    for index in range(end - start):
        row = order[index]
        totals[int(get_pointer(rows.targets)[row])] += get_pointer(rows.weights)[row]
    squares = 0.0
    for output in range(len(scratch.totals)):
        squares += totals[output] * totals[output] / weight
    return Node(order, end - start, weight, weight - squares)


@compile_helper
def draw_candidates(
    rows: TreeRows, forest: ForestState, scratch: Scratch, node: Node, key: np.uint64
) -> int:
    """Draw splits that each separate two random rows of `node`, and return their count."""
    n_columns = rows.cells.shape[1]
    lower, upper = get_pointer(scratch.lower), get_pointer(scratch.upper)
    limit = min(forest.n_candidates, node.n_rows)
    count = 0
    for draw in range(MAX_DRAWS_PER_CANDIDATE * forest.n_candidates):
        if count == limit or (count and draw >= DRAWS_PER_CANDIDATE * limit):
            break
        bits = hash_key(key, 2 * draw + 1)
        column = get_pointer(scratch.column_table)[to_index(bits, forest.n_table_entries)]
        cells = shift(get_pointer(rows.cells), column)
        row_bits = hash_key(key, 2 * draw + 2)
        first = cells[node.order[to_index(row_bits, node.n_rows)] * n_columns]
        index = to_index(row_bits >> np.uint64(32), node.n_rows)
        second = first
        for _ in range(node.n_rows):
            second = cells[node.order[index] * n_columns]
            if second != first:
                break
            index = index + 1 if index + 1 < node.n_rows else 0
        if second == first:
            continue

        if column < rows.n_dense:
            low, high = min(first, second), max(first, second)
            threshold = np.float32(low + (high - low) * ((bits >> np.uint64(32)) / 2.0**32))
            lower[count] = threshold if threshold < high else low
            upper[count] = np.inf
        else:
            lower[count] = first - 1
            upper[count] = first
        get_pointer(scratch.candidate_columns)[count] = column
        count += 1
    return count


@compile_helper
def _compute_child_weights(
    rows: TreeRows, row: int, columns: Pointer, lower: Vector, upper: Vector
) -> Vector:
    """Return the weight of `row` in each candidate's second child."""
    cells = gather(shift(get_pointer(rows.cells), row * rows.cells.shape[1]), columns)
    weight = select_if_less(lower, cells, get_pointer(rows.weights)[row], 0.0)
    return select_if_less(upper, cells, 0.0, weight)


@compile_helper
def _score_candidates(rows: TreeRows, scratch: Scratch, node: Node, first: int) -> None:
    """Compute the gains of the `LANES` candidates from `first`."""
    columns = shift(get_pointer(scratch.candidate_columns), first)
    lower = load(get_pointer(scratch.lower), first)
    upper = load(get_pointer(scratch.upper), first)
    sums = get_pointer(scratch.sums)
    weights = totals = broadcast(sums, 0.0)
    if rows.n_classes <= 2:  # The only sum stays in a register.
        for index in range(node.n_rows):
            weight = _compute_child_weights(rows, node.order[index], columns, lower, upper)
            weights += weight
            totals += weight * get_pointer(rows.targets)[node.order[index]]
        store(sums, 0, totals)
    else:
        fill_zeros(sums, rows.n_classes * LANES)
        for index in range(node.n_rows):
            weight = _compute_child_weights(rows, node.order[index], columns, lower, upper)
            weights += weight
            offset = int(get_pointer(rows.targets)[node.order[index]]) * LANES
            store(sums, offset, load(sums, offset) + weight)

    squares = broadcast(sums, 0.0)
    fractions = weights / node.weight
    for output in range(len(scratch.totals)):
        excess = load(sums, output * LANES) - fractions * get_pointer(scratch.totals)[output]
        squares += excess * excess
    variances = node.weight * (fractions * (1.0 - fractions) + MIN_VARIANCE)
    store(get_pointer(scratch.candidate_gains), first, squares / variances)


@compile_helper
def find_best_candidate(
    rows: TreeRows, scratch: Scratch, node: Node, count: int, column_gains: Pointer
) -> int:
    """Return the index of the best of `count` candidates, and add all to `column_gains`."""
    for first in range(0, count, LANES):
        _score_candidates(rows, scratch, node, first)
    gains = get_pointer(scratch.candidate_gains)
    useless_gain = node.impurity / (node.n_rows - 1)  # the mean over all permutations of the rows
    best = 0
    for candidate in range(count):
        column = get_pointer(scratch.candidate_columns)[candidate]
        column_gains[2 * column] += gains[candidate] - useless_gain
        column_gains[2 * column + 1] += node.weight
        best = candidate if gains[candidate] > gains[best] else best
    return best


@compile_helper
def choose_child(rows: TreeRows, row: int, column: int, threshold: float) -> int:
    cell = get_pointer(rows.cells)[row * rows.cells.shape[1] + column]
    return int(cell > threshold if column < rows.n_dense else cell == threshold)


@compile_helper
def partition_rows(
    rows: TreeRows, scratch: Scratch, node: Node, column: int, threshold: float
) -> int:
    """Move the first child's rows to the front without branching, and return their count."""
    second_rows = get_pointer(scratch.second_rows)
    n_second = 0
    for index in range(node.n_rows):
        row = node.order[index - n_second] = second_rows[n_second] = node.order[index]
        n_second += choose_child(rows, row, column, threshold)
    n_first = node.n_rows - n_second
    for index in range(n_second):
        node.order[n_first + index] = second_rows[index]
    return n_first
