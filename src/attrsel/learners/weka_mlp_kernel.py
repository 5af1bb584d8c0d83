"""Online backpropagation with momentum, in float64.

A batch fills the SIMD lanes with the units of one perceptron or, if it is interleaved, with the
same unit of several. The arithmetic is identical either way. Each row depends on the previous one,
so several small batches advance together, one layer at a time.

A row's weight update is applied during the next row's forward pass, so weights are read only once.
"""

from typing import NamedTuple

import numpy as np

from attrsel.utils.jit import compile_helper, compile_kernel
from attrsel.utils.jit.simd import (
    Pointer,
    Vector,
    broadcast,
    exp,
    get_pointer,
    load,
    reduce_sum,
    select_if_less,
    shift,
    store,
)

LANES = 4  # float64 values per vector
MAX_SUM = 45.0  # Weka's sigmoid is 0 below -MAX_SUM, and 1 above MAX_SUM.
# The columns of `layer_table`. A layer's sources are its inputs, then a 1 for the bias.
LAYER_COLUMNS = 5
N_SOURCES, N_VECTORS, WEIGHT_OFFSET, SOURCE_OFFSET, UNIT_OFFSET = range(LAYER_COLUMNS)
# The columns of `batch_table`.
BATCH_COLUMNS = 5
IS_INTERLEAVED, ROW_OFFSET, ROW_LENGTH, N_ROWS, NEXT_ROW = range(BATCH_COLUMNS)


class PackedBatches(NamedTuple):
    """Batches of equal depth in flat arrays. From `weights` on, shapes are per layer and batch."""

    layer_table: np.ndarray  # (n_batches, n_layers, LAYER_COLUMNS)
    batch_table: np.ndarray  # (n_batches, BATCH_COLUMNS)
    rows: np.ndarray  # each row's inputs, then its targets, padded to whole vectors
    weights: np.ndarray  # (n_vectors, n_sources, LANES)
    updates: np.ndarray  # each weight's previous update
    sources: np.ndarray  # (2, n_sources, LANES): for even and odd steps
    activations: np.ndarray  # (n_vectors, LANES)
    errors: np.ndarray  # (n_vectors, LANES)


class _Layer(NamedTuple):
    """One layer of one batch."""

    weights: Pointer
    updates: Pointer
    activations: Pointer
    errors: Pointer
    n_inputs: int
    stride: int  # between the weights of consecutive unit vectors
    n_units: int  # including padding


class _Step(NamedTuple):
    """The operands of one unit vector's update and forward pass."""

    weights: Pointer
    updates: Pointer
    scaled_errors: Vector
    previous_sources: Pointer
    sources: Pointer
    momentum: float


@compile_helper
def _get_layer(arrays: tuple[Pointer, Pointer, Pointer, Pointer], entry: Pointer) -> _Layer:
    weights, updates, activations, errors = arrays
    return _Layer(
        shift(weights, entry[WEIGHT_OFFSET]),
        shift(updates, entry[WEIGHT_OFFSET]),
        shift(activations, entry[UNIT_OFFSET]),
        shift(errors, entry[UNIT_OFFSET]),
        entry[N_SOURCES] - 1,
        entry[N_SOURCES] * LANES,
        entry[N_VECTORS] * LANES,
    )


@compile_helper
def _apply_sigmoid(values: Pointer, start: int, end: int) -> None:
    """Apply it in place, in two passes, since one long dependency chain would stall the CPU."""
    for index in range(start, end, LANES):
        sums = load(values, index)
        capped = select_if_less(MAX_SUM, sums, MAX_SUM, sums)
        clipped = select_if_less(sums, -MAX_SUM, -MAX_SUM, capped)
        store(values, index, select_if_less(sums, -MAX_SUM, np.inf, exp(0.0 - clipped)))
    for index in range(start, end, LANES):
        store(values, index, 1.0 / (1.0 + load(values, index)))


@compile_helper
def _load_sources(sources: Pointer, inputs: Pointer, count: int, is_interleaved: bool) -> None:
    """Store a vector for each input: its value in each perceptron, or its one value broadcast."""
    if is_interleaved:
        for index in range(0, count * LANES, LANES):
            store(sources, index, load(inputs, index))
    else:
        for source in range(count):
            store(sources, source * LANES, inputs[source])


@compile_helper
def _update_and_add(total: Vector, step: _Step, index: int) -> Vector:
    """Update one source's weights by the delta rule, and add its weighted value to `total`."""
    momentum_term = load(step.updates, index) * step.momentum
    update = step.scaled_errors * load(step.previous_sources, index) + momentum_term
    weight = load(step.weights, index) + update
    store(step.updates, index, update)
    store(step.weights, index, weight)
    return total + weight * load(step.sources, index)


@compile_helper
def _update_and_sum(
    layer: _Layer, previous: Pointer, sources: Pointer, rate: float, momentum: float
) -> None:
    """Apply the `previous` row's update, and overwrite the activations with weighted sums."""
    weights = layer.weights
    updates = layer.updates
    unrolled_end = layer.stride & -(4 * LANES)
    for unit in range(0, layer.n_units, LANES):
        step = _Step(weights, updates, load(layer.errors, unit) * rate, previous, sources, momentum)
        # Four accumulators, so that no addition waits for the previous one.
        a = b = c = d = broadcast(weights, 0.0)
        for index in range(0, unrolled_end, 4 * LANES):
            a = _update_and_add(a, step, index)
            b = _update_and_add(b, step, index + LANES)
            c = _update_and_add(c, step, index + 2 * LANES)
            d = _update_and_add(d, step, index + 3 * LANES)
        if unrolled_end < layer.stride:
            a = _update_and_add(a, step, unrolled_end)
        if unrolled_end + LANES < layer.stride:
            b = _update_and_add(b, step, unrolled_end + LANES)
        if unrolled_end + 2 * LANES < layer.stride:
            c = _update_and_add(c, step, unrolled_end + 2 * LANES)
        store(layer.activations, unit, (a + b) + (c + d))
        weights = shift(weights, layer.stride)
        updates = shift(updates, layer.stride)


@compile_helper
def _compute_output_errors(layer: _Layer, targets: Pointer, is_sigmoid: bool) -> None:
    for unit in range(0, layer.n_units, LANES):
        output = load(layer.activations, unit)
        residual = load(targets, unit) - output
        store(layer.errors, unit, residual * output * (1.0 - output) if is_sigmoid else residual)


@compile_helper
def _add_error(total: Vector, layer: _Layer, source: int, unit: int) -> Vector:
    """Add the error that the vector at `unit`, if it exists, propagates back to `source`."""
    if unit >= layer.n_units:
        return total
    weights = load(layer.weights, unit // LANES * layer.stride + source * LANES)
    return total + weights * load(layer.errors, unit)


@compile_helper
def _compute_hidden_errors(layer: _Layer, below: _Layer, is_interleaved: bool) -> None:
    for source in range(layer.n_inputs):
        a = b = c = d = broadcast(layer.weights, 0.0)
        if not is_interleaved:
            for unit in range(0, layer.n_units, LANES):
                a = _add_error(a, layer, source, unit)
            activation = below.activations[source]
            below.errors[source] = reduce_sum(a) * activation * (1.0 - activation)
            continue
        # Four accumulators replace those lanes, and are added in the order of `reduce_sum`.
        for unit in range(0, layer.n_units, 4 * LANES):
            a = _add_error(a, layer, source, unit)
            b = _add_error(b, layer, source, unit + LANES)
            c = _add_error(c, layer, source, unit + 2 * LANES)
            d = _add_error(d, layer, source, unit + 3 * LANES)
        outputs = load(below.activations, source * LANES)
        store(below.errors, source * LANES, ((a + c) + (b + d)) * outputs * (1.0 - outputs))


@compile_kernel
def train_batches(
    packed: PackedBatches,
    epochs: int,
    rate: float,
    momentum: float,
    is_classification: bool,
    stop_flag: np.ndarray,
) -> None:
    """Train `packed.weights` in place."""
    n_batches, depth, _ = packed.layer_table.shape
    layer_table = get_pointer(packed.layer_table)
    batch_table = get_pointer(packed.batch_table)
    rows = get_pointer(packed.rows)
    activations = get_pointer(packed.activations)
    errors = get_pointer(packed.errors)
    arrays = get_pointer(packed.weights), get_pointer(packed.updates), activations, errors
    max_rows = 0
    for index in range(n_batches):
        max_rows = max(max_rows, packed.batch_table[index, N_ROWS])
    # One extra forward pass applies the last row's update.
    for step in range(epochs * max_rows + 1):
        if get_pointer(stop_flag)[0]:
            return
        for layer in range(depth):
            for index in range(n_batches):
                batch = shift(batch_table, BATCH_COLUMNS * index)
                if step > epochs * batch[N_ROWS]:
                    continue
                entry = shift(layer_table, LAYER_COLUMNS * (index * depth + layer))
                row = shift(rows, batch[ROW_OFFSET] + batch[NEXT_ROW] * batch[ROW_LENGTH])
                buffers = shift(get_pointer(packed.sources), entry[SOURCE_OFFSET])
                sources = shift(buffers, (step & 1) * entry[N_SOURCES] * LANES)
                previous = shift(buffers, (~step & 1) * entry[N_SOURCES] * LANES)
                inputs = shift(activations, entry[UNIT_OFFSET - LAYER_COLUMNS]) if layer else row
                _load_sources(sources, inputs, entry[N_SOURCES] - 1, batch[IS_INTERLEAVED] > 0)
                _update_and_sum(_get_layer(arrays, entry), previous, sources, rate, momentum)

            # This layer's units are contiguous across the batches.
            if is_classification or layer < depth - 1:
                first = shift(layer_table, LAYER_COLUMNS * layer)
                last = shift(layer_table, LAYER_COLUMNS * ((n_batches - 1) * depth + layer))
                end = last[UNIT_OFFSET] + last[N_VECTORS] * LANES
                _apply_sigmoid(activations, first[UNIT_OFFSET], end)

        for index in range(n_batches):
            batch = shift(batch_table, BATCH_COLUMNS * index)
            entry = shift(layer_table, LAYER_COLUMNS * (index * depth + depth - 1))
            next_row = batch[NEXT_ROW] + 1
            row_end = batch[ROW_OFFSET] + next_row * batch[ROW_LENGTH]
            targets = shift(rows, row_end - entry[N_VECTORS] * LANES)
            _compute_output_errors(_get_layer(arrays, entry), targets, is_classification)
            for _ in range(depth - 1):
                above = _get_layer(arrays, entry)
                entry = shift(entry, -LAYER_COLUMNS)
                _compute_hidden_errors(above, _get_layer(arrays, entry), batch[IS_INTERLEAVED] > 0)
            batch[NEXT_ROW] = next_row if next_row < batch[N_ROWS] else 0
