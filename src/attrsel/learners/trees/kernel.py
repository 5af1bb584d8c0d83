"""The compiled loop that grows a batch of forests, and routes the held-out rows to their leaves."""

import math
from typing import NamedTuple

import numpy as np

from attrsel.learners.mlp.backprop import LANES
from attrsel.learners.mlp.kernel import END, START, TRAIN_END
from attrsel.learners.trees.nodes import (
    ForestState,
    Scratch,
    TreeRows,
    choose_child,
    draw_candidates,
    find_best_candidate,
    hash_key,
    partition_rows,
    summarize_node,
    to_index,
)
from attrsel.metrics.losses import count_outputs
from attrsel.utils.jit import compile_helper, compile_kernel
from attrsel.utils.jit.simd import (
    Pointer,
    get_pointer,
    shift,
)
from attrsel.utils.parallel import get_stop_flag

LEAF = -1  # in `TreeStorage.columns`
MIN_IMPURITY = 1e-9  # per unit of weight; less is rounding error
TABLE_ENTRIES_PER_COLUMN = 16
MIN_TABLE_ENTRIES = 256


class ForestBatch(NamedTuple):
    """One entry for each forest of `n_trees` trees. The kernel adds to the last two arrays."""

    n_trees: int
    bounds: np.ndarray  # (n_forests, N_BOUNDS): its fold's rows
    seeds: np.ndarray  # (n_forests,) uint64
    split_sizes: np.ndarray  # (n_forests,): A node with fewer rows is a leaf.
    probabilities: np.ndarray  # (n_forests, n_columns): of drawing each column
    leaf_sums: np.ndarray  # (n_forests, max_held_out, n_outputs) float32
    # Over each column's candidates: the gain beyond that of a useless split, and the nodes' weight.
    gains: np.ndarray  # (n_forests, n_columns, 2) float32


class TreeStorage(NamedTuple):
    """An entry for each tree of a batch, or one that each tree overwrites. Node 0 is the root."""

    columns: np.ndarray  # (n_entries, max_nodes) int32
    # A row goes to the second child if a dense cell is above this, or an active input equals it.
    thresholds: np.ndarray  # (n_entries, max_nodes) float32
    children: np.ndarray  # (n_entries, max_nodes) int32: the first child, or a leaf's value index
    leaf_values: np.ndarray  # (n_entries, max_values, n_outputs); pure leaves share n_classes rows
    counts: np.ndarray  # (n_entries, 2): the nodes and the leaf values in use


def allocate_scratch(max_sampled: int, n_columns: int, n_classes: int) -> Scratch:
    n_sums = count_outputs(n_classes)
    max_candidates = math.isqrt(n_columns) + LANES
    return Scratch(
        column_table=np.empty(TABLE_ENTRIES_PER_COLUMN * n_columns + MIN_TABLE_ENTRIES, np.int32),
        order=np.empty(max_sampled, np.int32),
        second_rows=np.empty(max_sampled, np.int32),
        spans=np.empty((2 * max_sampled, 2), np.int32),
        keys=np.empty(2 * max_sampled, np.uint64),
        candidate_columns=np.zeros(max_candidates, np.int32),
        lower=np.zeros(max_candidates, np.float32),
        upper=np.zeros(max_candidates, np.float32),
        candidate_gains=np.empty(max_candidates, np.float32),
        totals=np.empty(n_sums),
        sums=np.empty((n_sums, LANES), np.float32),
        stop=get_stop_flag(),
    )


@compile_helper
def _fit_tree(
    rows: TreeRows, forest: ForestState, trees: TreeStorage, scratch: Scratch, entry: int
) -> None:
    """Split the nodes in breadth-first order, from `scratch.order` and the root's key."""
    max_nodes, n_outputs = trees.columns.shape[1], trees.leaf_values.shape[2]
    columns = shift(get_pointer(trees.columns), entry * max_nodes)
    thresholds = shift(get_pointer(trees.thresholds), entry * max_nodes)
    children = shift(get_pointer(trees.children), entry * max_nodes)
    values = shift(get_pointer(trees.leaf_values), entry * trees.leaf_values.shape[1] * n_outputs)
    lower, upper = get_pointer(scratch.lower), get_pointer(scratch.upper)
    spans, keys = get_pointer(scratch.spans), get_pointer(scratch.keys)
    spans[0], spans[1] = 0, forest.n_sampled
    n_nodes, n_values = 1, rows.n_classes

    for index in range(max_nodes):
        if index == n_nodes:
            break
        start, end = spans[2 * index], spans[2 * index + 1]
        node = summarize_node(rows, scratch, start, end)
        is_pure = node.impurity <= MIN_IMPURITY * node.weight
        count = 0
        if node.n_rows >= forest.split_size and not is_pure:
            count = draw_candidates(rows, forest, scratch, node, keys[index])
        if count == 0:
            columns[index], thresholds[index] = LEAF, 0.0
            if is_pure and rows.n_classes:
                children[index] = int(get_pointer(rows.targets)[node.order[0]])
                continue
            leaf = shift(values, n_values * n_outputs)
            for output in range(len(scratch.totals)):
                leaf[output] = get_pointer(scratch.totals)[output] / node.weight
            if rows.n_classes == 2:
                leaf[0], leaf[1] = 1 - leaf[0], leaf[0]
            children[index] = n_values
            n_values += 1
            continue

        best = find_best_candidate(rows, scratch, node, count, forest.gains)
        column = get_pointer(scratch.candidate_columns)[best]
        threshold = (lower if column < rows.n_dense else upper)[best]
        columns[index], thresholds[index], children[index] = column, threshold, n_nodes
        n_first = partition_rows(rows, scratch, node, column, threshold)
        for side in range(2):
            spans[2 * n_nodes] = start + n_first if side else start
            spans[2 * n_nodes + 1] = end if side else start + n_first
            keys[n_nodes] = hash_key(~keys[index], side)
            n_nodes += 1
    get_pointer(trees.counts)[2 * entry] = n_nodes
    get_pointer(trees.counts)[2 * entry + 1] = n_values

    for position in range(forest.n_held_out):
        row = forest.held_out_start + position
        index = 0
        while columns[index] != LEAF:
            index = children[index] + choose_child(rows, row, columns[index], thresholds[index])
        sums = shift(forest.leaf_sums, position * n_outputs)
        for output in range(n_outputs):
            sums[output] += values[children[index] * n_outputs + output]


@compile_helper
def _fill_column_table(probabilities: Pointer, n_columns: int, table: Pointer) -> tuple[int, int]:
    """Return the numbers of table entries, and of columns that can be drawn."""
    n_used = 0
    for column in range(n_columns):
        n_used += probabilities[column] > 0
    n_entries = max(TABLE_ENTRIES_PER_COLUMN * n_used, MIN_TABLE_ENTRIES)
    count = 0
    cumulative = 0.0
    for column in range(n_columns):
        cumulative += probabilities[column] * n_entries
        while count + 0.5 < cumulative:
            table[count] = column
            count += 1
    return count, n_used


@compile_kernel
def fit_span(
    rows: TreeRows, batch: ForestBatch, trees: TreeStorage, scratch: Scratch, start: int, end: int
) -> None:
    """Grow forests `start` to `end`, each tree on at most `len(scratch.order)` rows."""
    n_columns = rows.cells.shape[1]
    _, max_held_out, n_outputs = batch.leaf_sums.shape
    for index in range(start, end):
        bounds = shift(get_pointer(batch.bounds), index * batch.bounds.shape[1])
        n_train = bounds[TRAIN_END] - bounds[START]
        probabilities = shift(get_pointer(batch.probabilities), index * n_columns)
        table = get_pointer(scratch.column_table)
        n_entries, n_used = _fill_column_table(probabilities, n_columns, table)
        n_candidates = int(np.sqrt(n_used))
        forest = ForestState(
            n_entries,
            n_candidates + -n_candidates % LANES,  # 0 without a column, so the root is a leaf
            get_pointer(batch.split_sizes)[index],
            min(n_train, len(scratch.order)),
            shift(get_pointer(batch.gains), index * n_columns * 2),
            shift(get_pointer(batch.leaf_sums), index * max_held_out * n_outputs),
            bounds[TRAIN_END],
            bounds[END] - bounds[TRAIN_END],
        )
        for tree in range(batch.n_trees):
            key = get_pointer(scratch.keys)[0] = hash_key(get_pointer(batch.seeds)[index], tree)
            # One random row from each of `n_sampled` equal intervals, which may be all rows.
            for sample in range(forest.n_sampled):
                row = sample
                if forest.n_sampled < n_train:
                    first = sample * n_train // forest.n_sampled
                    length = (sample + 1) * n_train // forest.n_sampled - first
                    row = first + to_index(hash_key(key, -sample), length)
                get_pointer(scratch.order)[sample] = bounds[START] + row
            entry = min(index * batch.n_trees + tree, len(trees.counts) - 1)
            _fit_tree(rows, forest, trees, scratch, entry)
            if get_pointer(scratch.stop)[0]:
                return
