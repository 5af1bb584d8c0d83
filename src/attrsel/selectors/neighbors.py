"""The search for each row's k nearest neighbors in a class, by Manhattan distance.

The kernel estimates similarities in float32, one small tile of the matrix at a time, and computes
exact distances only for estimates within the rounding error of each other. Weka's choice among ties
depends on the order of the candidates, so they are inserted in row order.
"""

from typing import NamedTuple

import numpy as np

from attrsel.utils.jit import compile_helper, simd
from attrsel.utils.jit.simd import Pointer, get_pointer, load, select_if_less, shift, store

EXTRA_ROUNDINGS = 8  # for casts and offsets, beyond one rounding error per column
NUMERIC = -1.0  # in `missing_difference`
UNKNOWN_DISTANCE = -1.0
NO_THRESHOLD = -1e30  # finite, so that a panel's padding stays below it
MAX_SHORTLIST = 64  # for `_try_select_without_ties`; a longer one implies many ties

# A tile compares QUERIES rows with up to PANELS_PER_TILE panels, each of PANEL candidate rows.
QUERIES = 48
LANES = 8  # per SIMD vector
PANEL = 2 * LANES
PANELS_PER_TILE = 32
PANEL_STRIDE = QUERIES * PANEL
_TILE_ROWS = 6
_ONE = np.intp(1)  # Numba would compile a function again for a literal.
_add_minima = simd.make_product_tile(_TILE_ROWS, 2, "min")
_add_matches = simd.make_product_tile(_TILE_ROWS, 2, "match")


class ScaledRows(NamedTuple):
    values: np.ndarray  # (n_rows, n_attributes): numbers in [0, 1], levels, or NaN
    missing_difference: np.ndarray  # (n_attributes,): the distance to a missing level, or NUMERIC
    labels: np.ndarray  # all 0 for a numeric target
    target: np.ndarray  # a numeric target in [0, 1]; empty for classes
    class_weights: np.ndarray  # (n_classes, n_classes): by a row's class, then its neighbor's


class Panels(NamedTuple):
    """The rows in float32. A similarity is the candidate's offset, plus minima, plus matches.

    That is minus the Manhattan distance, up to a constant per query: |a − b| = a + b − 2 min(a, b).
    """

    queries: np.ndarray  # (n_rows, n_columns)
    candidates: np.ndarray  # (n_panels, n_columns, PANEL), sorted by class and then by row
    offsets: np.ndarray  # (n_panels, PANEL)
    rows: np.ndarray  # (n_panels, PANEL): each candidate's row index, or -1 for padding
    class_starts: np.ndarray  # each class's first panel, then n_panels
    margins: np.ndarray  # (n_rows,) bounds on the rounding error of a difference of similarities
    n_minima: int  # This many leading columns are compared by minimum, and the rest by equality.


class Buffers(NamedTuple):
    """The neighbors so far of QUERIES rows. Each row has k slots, and one for a new candidate."""

    rows: np.ndarray
    similarity: np.ndarray
    distance: np.ndarray  # exact, or UNKNOWN_DISTANCE until it is needed
    counts: np.ndarray  # of the filled slots
    farthest: np.ndarray  # the slot to replace next
    threshold: np.ndarray  # the similarity that a candidate must exceed
    tile: np.ndarray
    shortlist: np.ndarray  # one row's highest similarities
    shortlist_indices: np.ndarray  # into the tile's candidates


def allocate_buffers(k: int) -> Buffers:
    return Buffers(
        rows=np.empty((QUERIES, k + 1), np.int64),
        similarity=np.empty((QUERIES, k + 1)),
        distance=np.empty((QUERIES, k + 1)),
        counts=np.empty(QUERIES, np.int64),
        farthest=np.empty(QUERIES, np.int64),
        threshold=np.empty(QUERIES),
        tile=np.empty((PANELS_PER_TILE, QUERIES, PANEL), np.float32),
        shortlist=np.empty(MAX_SHORTLIST + 2 * PANEL, np.float32),
        shortlist_indices=np.empty(MAX_SHORTLIST + 2 * PANEL, np.int64),
    )


def build_panels(data: ScaledRows, resolves_ties: bool) -> Panels:
    is_nominal = data.missing_difference != NUMERIC
    numbers = data.values.compress(~is_nominal, axis=1) if is_nominal.any() else data.values
    # The distance to a missing number is ½ plus the distance to ½.
    is_missing = np.isnan(numbers)
    numbers = np.where(is_missing, 0.5, numbers)
    numbers -= numbers.mean(axis=0)  # Small running sums have the least rounding error.
    offsets = -(numbers.sum(axis=1) + np.count_nonzero(is_missing, axis=1) / 2)
    queries = candidates = doubled = 2 * numbers.astype(np.float32)
    n_minima = doubled.shape[1]
    if is_nominal.any():
        levels = data.values.compress(is_nominal, axis=1)
        has_missing = np.isnan(levels).any(axis=0)
        is_missing = np.isnan(levels[:, has_missing])
        similarity = 1 - data.missing_difference[is_nominal][has_missing]
        # The minimum of these two is `similarity` where only the candidate's level is missing.
        queries = np.hstack([doubled, ~is_missing * similarity, levels], dtype=np.float32)
        candidates = np.hstack([doubled, is_missing * similarity, levels], dtype=np.float32)
        n_minima += len(similarity)

    by_class = [np.flatnonzero(data.labels == label) for label in range(len(data.class_weights))]
    padded = [np.append(members, np.full(-len(members) % PANEL, -1)) for members in by_class]
    rows = np.concatenate(padded).reshape(-1, PANEL)
    margins = np.zeros(len(queries))
    if resolves_ties:
        margins = _compute_error_bounds(queries, offsets, n_minima)
    return Panels(
        queries=queries,
        candidates=np.ascontiguousarray(candidates[rows].swapaxes(1, 2)),
        offsets=np.where(rows < 0, -np.inf, offsets[rows]).astype(np.float32),
        rows=rows,
        class_starts=np.cumsum([0, *map(len, padded)]) // PANEL,
        margins=margins,
        n_minima=n_minima,
    )


def _compute_error_bounds(queries: np.ndarray, offsets: np.ndarray, n_minima: int) -> np.ndarray:
    """Return (n_rows,) bounds. Each addition can round by half an ULP of the running sum."""
    n_columns = queries.shape[1]
    negative_sums = -np.minimum(queries[:, :n_minima], 0).sum(axis=1, dtype=float)
    positive_sums = queries[:, :n_minima].sum(axis=1, dtype=float) + negative_sums
    extremes = np.maximum(negative_sums + negative_sums.max(), positive_sums + n_columns - n_minima)
    max_sums = np.abs(offsets).max() + extremes
    return (max_sums + 1) * (n_columns + EXTRA_ROUNDINGS) * float(np.finfo(np.float32).eps)


class _Query(NamedTuple):
    """One row whose neighbors are searched, with pointers to its slots in `Buffers`."""

    row: int
    cells: Pointer
    values: Pointer
    missing_difference: Pointer
    rows: Pointer
    similarity: Pointer
    distance: Pointer
    n_attributes: int
    margin: float


@compile_helper
def compute_difference(a: float, b: float, missing_difference: float) -> float:
    """Return the distance between two cells. A missing number is as far away as possible."""
    difference = abs(a - b)
    observed = b if a != a else a  # Only NaN differs from itself.
    max_difference = max(observed, 1.0 - observed) if observed == observed else 1.0
    if_missing = max_difference if missing_difference < 0 else missing_difference
    return min(difference, 1.0) if difference == difference else if_missing


@compile_helper
def _get_distance(query: _Query, slot: int) -> float:
    if query.distance[slot] < 0:
        other = shift(query.values, query.rows[slot] * query.n_attributes)
        total = 0.0
        for j in range(query.n_attributes):
            total += compute_difference(query.cells[j], other[j], query.missing_difference[j])
        query.distance[slot] = total
    return query.distance[slot]


@compile_helper
def _is_farther(query: _Query, slot: int, other_slot: int) -> bool:
    difference = query.similarity[other_slot] - query.similarity[slot]
    if abs(difference) > query.margin:
        return difference > 0
    return _get_distance(query, slot) > _get_distance(query, other_slot)


@compile_helper
def _find_farthest(query: _Query, k: int) -> int:
    """Return the slot of the farthest neighbor; the lowest slot in a tie."""
    minimum = np.inf
    farthest = -1
    for slot in range(k):
        minimum = min(minimum, query.similarity[slot])
    for slot in range(k):
        is_near_minimum = query.similarity[slot] <= minimum + query.margin
        if is_near_minimum and (farthest < 0 or _is_farther(query, slot, farthest)):
            farthest = slot
    return farthest


@compile_helper
def _fill_similarities(panels: Panels, panel: int, first: int, count: int, sums: Pointer) -> None:
    """Overwrite (count, PANEL) `sums` for the query rows from `first` on."""
    n_columns = panels.queries.shape[1]
    n_minima = panels.n_minima
    width = np.intp(PANEL)
    columns = shift(get_pointer(panels.candidates), panel * n_columns * PANEL)
    for index in range(0, count * PANEL, LANES):
        store(sums, index, load(get_pointer(panels.offsets), panel * PANEL + index % PANEL))
    for row in range(0, count, _TILE_ROWS):
        out = shift(sums, row * PANEL)
        cells = shift(get_pointer(panels.queries), (first + row) * n_columns)
        _add_minima(out, cells, columns, count - row, n_minima, width, n_columns, _ONE)
        if n_minima < n_columns:
            cells = shift(cells, n_minima)
            levels = shift(columns, n_minima * PANEL)
            n_matches = n_columns - n_minima
            _add_matches(out, cells, levels, count - row, n_matches, width, n_columns, _ONE)


@compile_helper
def _find_kth_largest(values: Pointer, count: int, k: int) -> float:
    """Search `count` values, which are padded with −∞ to a whole vector."""
    kth = np.float32(np.inf)
    for first in range(0, count, LANES):
        vector = load(values, first)
        n_greater = simd.broadcast(values, 0.0)
        for index in range(count):
            n_greater += select_if_less(vector, values[index], 1.0, 0.0)
        kth = min(kth, simd.reduce_min(select_if_less(n_greater, k, vector, np.inf)))
    return float(kth)


@compile_helper
def _try_select_without_ties(
    query: _Query, sums: Pointer, rows: Pointer, n_panels: int, k: int, scratch: tuple
) -> bool:
    """Select the k most similar `rows` of a whole class, unless another is within the margin."""
    shortlist, indices = scratch
    left = right = simd.broadcast(sums, -np.inf)
    for i in range(0, n_panels * PANEL_STRIDE, PANEL_STRIDE):
        left = select_if_less(left, load(sums, i), load(sums, i), left)
        right = select_if_less(right, load(sums, i + LANES), load(sums, i + LANES), right)
    store(shortlist, 0, left)
    store(shortlist, LANES, right)
    # The lanes' maxima are distinct candidates, so k of them reach this, besides the query itself.
    floor = np.float32(_find_kth_largest(shortlist, np.intp(PANEL), k + 1) - 2 * query.margin)
    if floor == -np.inf:
        return False

    count = np.intp(0)
    for panel in range(n_panels):
        for lane in range(PANEL):
            shortlist[count] = sums[panel * PANEL_STRIDE + lane]
            indices[count] = panel * PANEL + lane
            count += sums[panel * PANEL_STRIDE + lane] >= floor
        if count > MAX_SHORTLIST:
            return False
    for i in range(count):
        if rows[indices[i]] == query.row:
            shortlist[i] = -np.inf
    store(shortlist, count, -np.inf)

    threshold = _find_kth_largest(shortlist, count, k) - query.margin
    n_selected = 0
    for i in range(count):
        query.rows[min(n_selected, k)] = rows[indices[i]]
        n_selected += shortlist[i] >= threshold
    return n_selected == k


@compile_helper
def _insert_panel(query: _Query, sums: Pointer, rows: Pointer, k: int, state: tuple) -> tuple:
    """Replace neighbors with any closer ones among a panel's `rows`, and return the new `state`."""
    count, farthest, threshold = state
    for lane in range(PANEL):
        if sums[lane] <= threshold or rows[lane] == query.row:
            continue
        query.rows[count] = rows[lane]
        query.similarity[count] = sums[lane]
        query.distance[count] = UNKNOWN_DISTANCE
        if count < k:
            count += 1
        elif _is_farther(query, farthest, k):
            query.rows[farthest] = rows[lane]
            query.similarity[farthest] = sums[lane]
            query.distance[farthest] = query.distance[k]
        else:
            continue
        if count == k:
            farthest = _find_farthest(query, k)
            threshold = query.similarity[farthest] - query.margin
    return count, farthest, threshold


@compile_helper
def _has_any_above(sums: Pointer, threshold: float) -> bool:
    left = load(sums, 0)
    right = load(sums, LANES)
    maxima = select_if_less(left, right, right, left)
    return bool(simd.reduce_sum(select_if_less(threshold, maxima, 1.0, 0.0)) > 0)


@compile_helper
def find_neighbors(
    data: ScaledRows, panels: Panels, buffers: Buffers, first: int, count: int, label: int
) -> None:
    """Fill `buffers` with the neighbors in class `label` of `count` rows, from `first` on."""
    k = buffers.rows.shape[1] - 1
    n_attributes = len(data.missing_difference)
    tile = get_pointer(buffers.tile)
    scratch = get_pointer(buffers.shortlist), get_pointer(buffers.shortlist_indices)
    threshold = get_pointer(buffers.threshold)
    counts = get_pointer(buffers.counts)
    farthest = get_pointer(buffers.farthest)
    for row in range(count):
        counts[row] = 0
        threshold[row] = NO_THRESHOLD

    start = panels.class_starts[label]
    end = panels.class_starts[label + 1]
    is_small = end - start <= PANELS_PER_TILE and k < PANEL
    n_panels = end - start if is_small else _ONE  # A single panel stays in the L1 cache.
    for first_panel in range(start, end, n_panels):
        for panel in range(n_panels):
            sums = shift(tile, panel * PANEL_STRIDE)
            _fill_similarities(panels, first_panel + panel, first, count, sums)
        rows = shift(get_pointer(panels.rows), first_panel * PANEL)
        for row in range(count):
            sums = shift(tile, row * PANEL)
            if not (is_small or _has_any_above(sums, threshold[row])):
                continue  # the common case
            query = _Query(
                first + row,
                shift(get_pointer(data.values), (first + row) * n_attributes),
                get_pointer(data.values),
                get_pointer(data.missing_difference),
                shift(get_pointer(buffers.rows), row * (k + 1)),
                shift(get_pointer(buffers.similarity), row * (k + 1)),
                shift(get_pointer(buffers.distance), row * (k + 1)),
                n_attributes,
                get_pointer(panels.margins)[first + row],
            )
            if is_small and _try_select_without_ties(query, sums, rows, n_panels, k, scratch):
                counts[row] = k
                continue
            state = counts[row], farthest[row], threshold[row]
            for panel in range(n_panels):
                panel_sums = shift(sums, panel * PANEL_STRIDE)
                state = _insert_panel(query, panel_sums, shift(rows, panel * PANEL), k, state)
            counts[row], farthest[row], threshold[row] = state
