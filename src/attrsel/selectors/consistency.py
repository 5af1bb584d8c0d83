"""Consistency (Liu and Setiono 1996): rows that are equal on the subset should have one class.

The merit of a subset is the fraction of rows in the majority class of their group of equal rows.
"""

from dataclasses import dataclass

import numpy as np

from attrsel.selectors.base import SubsetSelector
from attrsel.selectors.discretization import DiscreteTable, discretize
from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.search.subsets import SubsetEvaluator
from attrsel.selectors.selection import Selection
from attrsel.utils.jit import compile_kernel
from attrsel.utils.parallel import run_in_chunks

# The hash table's columns. LAST_CLASS is stored plus one, so that 0 marks an empty slot.
N_SLOT_COLUMNS = 4
KEY, LAST_CLASS, LAST_COUNT, MAX_COUNT = range(N_SLOT_COLUMNS)
OPERATIONS_PER_ROW = 50.0  # the cost of a lookup that misses the cache


@dataclass(frozen=True, kw_only=True)
class Consistency(SubsetSelector):
    description = "Search for attributes on which equal rows share a class"
    accepts_sparse = True

    def select(self, problem: SelectionProblem) -> Selection:
        table = discretize(problem.data, problem.context.n_jobs)
        return self.run_search(ConsistencyEvaluator(table, problem.context.n_jobs), problem)


@compile_kernel
def _count_majority_rows(
    keys: np.ndarray, labels: np.ndarray, codes: np.ndarray, deltas: np.ndarray, slots: np.ndarray
) -> int:
    """Group the rows by `keys + deltas[codes]`, and count those in their group's majority class.

    The rows are sorted by class. `slots` is an empty hash table whose length is a power of two.
    """
    n_majority_rows = 0
    slot_mask = len(slots) - 1
    for row in range(len(keys)):
        key = keys[row] + deltas[codes[row]]
        slot = key & slot_mask
        while slots[slot, LAST_CLASS] and slots[slot, KEY] != key:
            slot = (slot + 1) & slot_mask
        count = slots[slot, LAST_COUNT] + 1 if slots[slot, LAST_CLASS] == labels[row] + 1 else 1
        n_majority_rows += count > slots[slot, MAX_COUNT]
        slots[slot, KEY] = key
        slots[slot, LAST_CLASS] = labels[row] + 1
        slots[slot, LAST_COUNT] = count
        slots[slot, MAX_COUNT] = max(slots[slot, MAX_COUNT], count)
    return n_majority_rows


class ConsistencyEvaluator(SubsetEvaluator):
    """Groups rows by Zobrist hashing, so that adding or removing an attribute takes one pass.

    A row's key is the sum of a random 64-bit hash for each of its values in the subset.
    """

    def __init__(self, table: DiscreteTable, n_jobs: int) -> None:
        self._table = table
        self._n_jobs = n_jobs
        ends = np.cumsum(table.n_values + 1)  # Missing counts as a value.
        hashes = np.random.default_rng(0).integers(-(2**63), 2**63, ends[-1], np.int64)
        self._hashes = np.split(hashes, ends[:-1])
        self._varies = np.array([np.ptp(table.get_codes(index)) > 0 for index in range(len(ends))])
        self._subset = np.zeros(len(ends), bool)
        self._keys = np.zeros(len(table.labels), np.int64)

    def _get_key_deltas(self, attribute: int) -> np.ndarray:
        """Return the change in a row's key, by value, if `attribute` is added or removed."""
        return -self._hashes[attribute] if self._subset[attribute] else self._hashes[attribute]

    def _score_with_deltas(self, attribute: int, deltas: np.ndarray) -> float:
        n_rows = len(self._keys)
        slots = np.zeros((2 ** (n_rows.bit_length() + 1), N_SLOT_COLUMNS), np.int64)  # < 50% load
        codes = self._table.get_codes(attribute)
        return _count_majority_rows(self._keys, self._table.labels, codes, deltas, slots) / n_rows

    def score(self, subset: np.ndarray) -> float:
        for attribute in np.flatnonzero((subset != self._subset) & self._varies).tolist():
            self._keys += self._get_key_deltas(attribute)[self._table.get_codes(attribute)]
        self._subset = subset
        return self._score_with_deltas(0, np.zeros_like(self._hashes[0]))

    def score_neighbors(self, subset: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        merits = np.full(len(attributes), self.score(subset))
        varying = np.flatnonzero(self._varies[attributes])  # A constant one changes no group.

        def score_chunk(start: int, end: int) -> None:
            for index in varying[start:end]:
                deltas = self._get_key_deltas(attributes[index])
                merits[index] = self._score_with_deltas(attributes[index], deltas)

        n_operations = OPERATIONS_PER_ROW * len(varying) * len(self._keys)
        run_in_chunks(score_chunk, len(varying), self._n_jobs, n_operations)
        return merits
