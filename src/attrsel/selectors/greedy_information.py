"""The compiled steps of `MRMR`, which would spend most of a small table's time in Python."""

from typing import NamedTuple

import numpy as np

from attrsel.metrics.scores import TIE_DECIMALS
from attrsel.selectors.contingency import (
    INFORMATION_GAIN,
    N_MEASURES,
    allocate_table,
    fill_measures,
)
from attrsel.selectors.discretization import DiscreteTable, SparseCodes
from attrsel.utils.jit import compile_helper, compile_kernel
from attrsel.utils.parallel import get_stop_flag, run_in_chunks

OPERATIONS_PER_CELL = 30.0  # in one step
TIE_SCALE = 10.0**TIE_DECIMALS


class GreedyState(NamedTuple):
    """The progress of a search. The first six arrays are (n_attributes,)."""

    relevance: np.ndarray
    is_required: np.ndarray
    tie_ranks: np.ndarray  # all 0 until a tie needs them
    steps: np.ndarray  # the step that selected each attribute, or -1
    criterion: np.ndarray  # rounded, so that rounding errors break no tie
    accumulated: np.ndarray  # the sum or minimum behind `criterion`
    codes: np.ndarray  # (n_rows,) int32; this and the rest are working memory
    counts: np.ndarray  # of each code
    pair_ids: np.ndarray  # by code and class
    cells: np.ndarray
    measures: np.ndarray


def create_state(
    table: DiscreteTable, relevance: np.ndarray, is_required: np.ndarray, is_conditional: bool
) -> GreedyState:
    n_attributes, n_rows = len(relevance), len(table.labels)
    n_codes = int(table.n_values.max()) + 1
    n_pairs = n_codes * table.n_classes * is_conditional
    max_codes = max(n_codes, min(n_pairs, n_rows))
    return GreedyState(
        relevance,
        is_required,
        tie_ranks=np.zeros(n_attributes, np.intp),
        steps=np.full(n_attributes, -1),
        criterion=relevance.copy(),
        accumulated=np.zeros(n_attributes),
        codes=np.empty(n_rows, np.int32),
        counts=np.empty(max_codes + 1, np.intp),
        pair_ids=np.empty(n_pairs, np.int32),
        cells=allocate_table(table, max_codes),
        measures=np.empty((2, N_MEASURES, n_attributes)),
    )


class _Table(NamedTuple):
    codes: np.ndarray
    sparse: SparseCodes
    n_values: np.ndarray
    labels: np.ndarray
    n_classes: int


def run_steps(table: DiscreteTable, state: GreedyState, n_steps: int, uses_minimum: bool) -> bool:
    """Continue up to `n_steps`. Return False if a tie stops it, which `tie_ranks` must break."""
    arrays = _Table(table.codes, table.sparse, table.n_values, table.labels, table.n_classes)
    is_complete = []

    # A long search runs on another thread, so that Ctrl-C can stop it.
    def run_chunk(start: int, end: int) -> None:
        stop = get_stop_flag()
        is_complete.append(_run_steps(arrays, state, n_steps, uses_minimum, stop))

    n_cells = table.codes.size + len(table.sparse.rows)
    run_in_chunks(run_chunk, 1, 1, OPERATIONS_PER_CELL * n_steps * n_cells)
    return bool(is_complete[0])


@compile_helper
def _find_best(table: _Table, state: GreedyState, only_required: bool) -> tuple[int, bool]:
    """Return the best candidate or -1, and whether another one ties with it."""
    best = -1
    is_tied = False
    for index in range(len(state.steps)):
        # A single bin is neither relevant nor redundant, and must not precede those that are both.
        is_candidate = state.is_required[index] if only_required else table.n_values[index] > 1
        if state.steps[index] >= 0 or not is_candidate:
            continue
        if best < 0 or state.criterion[index] > state.criterion[best]:
            best, is_tied = index, False
        elif state.criterion[index] == state.criterion[best]:
            is_tied = state.tie_ranks[index] == state.tie_ranks[best]
            best = index if state.tie_ranks[index] < state.tie_ranks[best] else best
    return best, is_tied


@compile_helper
def _load_codes(table: _Table, attribute: int, codes: np.ndarray) -> None:
    sparse = table.sparse
    for row in range(len(codes)):
        codes[row] = table.codes[attribute, row] if len(table.codes) else sparse.defaults[attribute]
    if not len(table.codes):
        for index in range(sparse.starts[attribute], sparse.starts[attribute + 1]):
            codes[sparse.rows[index]] = sparse.codes[index]


@compile_helper
def _encode_label_pairs(table: _Table, state: GreedyState) -> int:
    """Number the observed pairs of code and class in `state.codes`, and return their count."""
    for pair in range(len(state.pair_ids)):
        state.pair_ids[pair] = -1
    count = 0
    for row in range(len(state.codes)):
        pair = state.codes[row] * table.n_classes + table.labels[row]
        if state.pair_ids[pair] < 0:
            state.pair_ids[pair] = count
            count += 1
        state.codes[row] = state.pair_ids[pair]
    return count


@compile_helper
def _measure_codes(table: _Table, state: GreedyState, n_codes: int, measures: np.ndarray) -> None:
    for code in range(n_codes + 1):
        state.counts[code] = 0
    for row in range(len(state.codes)):
        state.counts[state.codes[row]] += 1
    arrays = table.codes, table.sparse, table.n_values
    fill_measures(*arrays, state.codes, state.counts, n_codes + 1, state.cells, measures)


@compile_kernel
def _run_steps(
    table: _Table, state: GreedyState, n_steps: int, uses_minimum: bool, stop: np.ndarray
) -> bool:
    first_step = n_required = 0
    for index in range(len(state.steps)):
        first_step += state.steps[index] >= 0
        n_required += state.is_required[index]
    for step in range(first_step, max(n_steps, n_required)):
        selected, is_tied = _find_best(table, state, step < n_required)
        if selected < 0 or is_tied or stop[0]:
            return not is_tied
        state.steps[selected] = step

        # Missing counts as a value of `selected`, so that its rows still inform about Y.
        _load_codes(table, selected, state.codes)
        _measure_codes(table, state, table.n_values[selected] + 1, state.measures[0])
        is_conditional = len(state.pair_ids) > 0
        if is_conditional:
            _measure_codes(table, state, _encode_label_pairs(table, state), state.measures[1])
        for index in range(len(state.steps)):
            # The chain rule: I(X; Y | s) = I(X; Y, s) − I(X; s).
            joint = state.measures[1, INFORMATION_GAIN, index]
            gain = joint if is_conditional else state.relevance[index]
            gain -= state.measures[0, INFORMATION_GAIN, index]
            if uses_minimum:
                value = min(state.accumulated[index], gain) if step else gain
                state.accumulated[index] = value
            else:
                state.accumulated[index] += gain
                value = state.accumulated[index] / (step + 1)
            state.criterion[index] = np.rint(value * TIE_SCALE) / TIE_SCALE
    return True
