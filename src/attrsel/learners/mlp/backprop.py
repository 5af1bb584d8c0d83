"""The compiled forward and backward passes of one network, on cache-sized blocks of rows.

SIMD vectors run along a layer's units, so a nominal input is a lookup of one weight row. Weights
are rows of `width` numbers, in the order that `networks.Architecture` describes. A block is the
`count` rows from index `first`.
"""

from typing import NamedTuple

import numpy as np

from attrsel.utils.jit import compile_helper, simd
from attrsel.utils.jit.simd import Pointer, Vector, fabs, load, select_if_less, shift, store

LANES = 8  # single-precision numbers in a vector
BLOCK = 96  # rows: a whole number of tiles, whose activations and errors fit in the L1 cache
TANH_SATURATION = 6.6  # Beyond it, tanh is 1 to within the approximation error.
MAX_LOGIT = 30.0  # Beyond it, a probability is 0 or 1 in single precision.
LOG_2 = 0.6931471805599453
MAX_MOMENT_ROWS = 400  # A mean of derivatives has converged by then.
MOMENT_RUN_LENGTH = 16  # More rows are sampled in evenly spaced short runs, as they may be sorted.
# Numba would compile a function again for each literal passed to it.
TRUE = np.bool_(True)
ZERO = np.intp(0)
ONE = np.intp(1)
BLOCK_STEP = np.intp(BLOCK)

# Each tile has as many accumulators as fit in the registers.
_WIDE_VECTORS = 4 if simd.HAS_WIDE_REGISTERS else 2
_WIDE_TILE_ROWS = 6
_NARROW_TILE_ROWS = 8
_wide_tile = simd.make_product_tile(_WIDE_TILE_ROWS, _WIDE_VECTORS)
_pair_tile = simd.make_product_tile(_NARROW_TILE_ROWS, 2)
_narrow_tile = simd.make_product_tile(_NARROW_TILE_ROWS, 1)

Triple = tuple[int, int, int]


class Workspace(NamedTuple):
    """One network's rows and working memory."""

    dense: Pointer  # (n_rows, n_dense)
    level_offsets: Pointer  # (n_rows, n_nominal): the offset of each level's weight row
    targets: Pointer  # (n_rows,)
    row_weights: Pointer  # (n_rows,)
    is_nonlinear: Pointer  # (width,): 0 for the linear path, and 1 for the other units
    activations: Pointer  # (depth, BLOCK, width)
    errors: Pointer  # (depth, BLOCK, width)
    outputs: Pointer  # (n_outputs, BLOCK)
    transposed: Pointer  # (width, width) or (width, BLOCK)
    n_dense: int
    n_nominal: int
    width: int
    depth: int
    n_outputs: int
    is_relu: bool
    is_classification: bool
    sharpness: float  # as in `TrainingConfig`
    smoothing: float  # the fraction of each label that is distributed evenly over the classes


@compile_helper
def tanh(x: Vector) -> Vector:
    """Approximate tanh by a rational function, to within 4e-6."""
    x = select_if_less(x, -TANH_SATURATION, -TANH_SATURATION, x)
    x = select_if_less(TANH_SATURATION, x, TANH_SATURATION, x)
    square = x * x
    numerator = ((square * 4.21573456e-6 + 2.33739526e-3) * square + 0.123703796) * square + 1.0
    denominator = ((square * 1.48908529e-4 + 2.1354745e-2) * square + 0.457032643) * square + 1.0
    return x * numerator / denominator


@compile_helper
def _add_product(c: Pointer, a: Pointer, b: Pointer, shape: Triple, strides: Triple) -> None:
    """Add a @ b to c, using the widest tiles that fit and then narrower ones.

    a is (rows, depth) with strides (a_row, a_col). b and c have `columns` and row stride `width`.
    """
    rows, depth, columns = shape
    a_row, a_col, width = strides
    start = columns - columns % (_WIDE_VECTORS * LANES)
    for row in range(0, rows if start else 0, _WIDE_TILE_ROWS):
        source = shift(a, row * a_row)
        for unit in range(0, start, _WIDE_VECTORS * LANES):
            target = shift(c, row * width + unit)
            _wide_tile(target, source, shift(b, unit), rows - row, depth, width, a_row, a_col)
    if simd.HAS_WIDE_REGISTERS and start + 2 * LANES <= columns:
        for row in range(0, rows, _NARROW_TILE_ROWS):
            target = shift(c, row * width + start)
            source = shift(a, row * a_row)
            _pair_tile(target, source, shift(b, start), rows - row, depth, width, a_row, a_col)
        start += 2 * LANES
    for row in range(0, rows if start < columns else 0, _NARROW_TILE_ROWS):
        target = shift(c, row * width + start)
        source = shift(a, row * a_row)
        _narrow_tile(target, source, shift(b, start), rows - row, depth, width, a_row, a_col)


@compile_helper
def _transpose(out: Pointer, out_width: int, source: Pointer, rows: int, width: int) -> None:
    """Transpose a (rows, width) `source`, whose rows must be padded to a multiple of LANES."""
    for row in range(0, rows, LANES):
        for unit in range(0, width, LANES):
            square = shift(source, row * width + unit)
            simd.transpose_square(shift(out, unit * out_width + row), out_width, square, width)


@compile_helper
def fill_zeros(values: Pointer, size: int) -> None:
    for index in range(0, size, LANES):
        store(values, index, 0.0)


@compile_helper
def _get_layer_inputs(net: Workspace, layer: int, first: int) -> tuple[int, Pointer, int, int]:
    """Return a hidden layer's bias offset, dense inputs, dense count and nominal count."""
    start = (2 * net.n_outputs + (net.depth - 1 - layer) * (net.width + 1)) * net.width
    if layer == 0:
        return start, shift(net.dense, first * net.n_dense), net.n_dense, net.n_nominal
    return start, shift(net.activations, (layer - 1) * BLOCK * net.width), net.width, 0


@compile_helper
def _apply_activation(net: Workspace, units: Pointer, count: int) -> None:
    if net.is_relu:
        for index in range(0, count * net.width, LANES):
            store(units, index, 0.5 * (load(units, index) + fabs(load(units, index))))
        return
    for unit in range(0, net.width, LANES):
        is_nonlinear = load(net.is_nonlinear, unit)
        for index in range(unit, count * net.width, net.width):
            preactivation = load(units, index)
            # A select would compile to a masked store, which is slow on AMD.
            linear_part = (1.0 - is_nonlinear) * preactivation
            store(units, index, is_nonlinear * tanh(preactivation) + linear_part)


@compile_helper
def _compute_derivative(net: Workspace, activation: Vector, is_nonlinear: Vector) -> Vector:
    """Return the activation function's derivative from its output `activation`."""
    if net.is_relu:
        return select_if_less(0.0, activation, 1.0, 0.0)
    return 1.0 - is_nonlinear * activation * activation


@compile_helper
def forward(net: Workspace, weights: Pointer, first: int, count: int) -> None:
    """Overwrite `net.activations` and `net.outputs` for one block."""
    width = net.width
    units = net.activations
    level_offsets = shift(net.level_offsets, first * net.n_nominal)
    for layer in range(net.depth):
        start, inputs, n_inputs, n_nominal = _get_layer_inputs(net, layer, first)
        units = shift(net.activations, layer * BLOCK * width)
        # The bias, and the weights of each row's levels.
        for unit in range(0, width, LANES):
            bias = load(weights, start + unit)
            for index in range(unit, count * width, width):
                store(units, index, bias)
            lanes = shift(weights, unit)
            for row in range(count if n_nominal else 0):
                preactivation = bias
                for index in range(row * n_nominal, (row + 1) * n_nominal):
                    preactivation += load(lanes, level_offsets[index])
                store(units, row * width + unit, preactivation)
        matrix = shift(weights, start + width)
        _add_product(units, inputs, matrix, (count, n_inputs, width), (n_inputs, ONE, width))
        _apply_activation(net, units, count)

    if net.n_outputs == 1:
        for row in range(count):
            preactivation = load(units, row * width) * load(weights, 0)
            for unit in range(LANES, width, LANES):
                preactivation += load(units, row * width + unit) * load(weights, unit)
            net.outputs[row] = simd.reduce_sum(preactivation) + weights[width]
        return
    # Here vectors run along the rows, as they do in the softmax.
    _transpose(net.transposed, BLOCK_STEP, units, count, width)
    for output in range(net.n_outputs):
        for row in range(0, count, LANES):
            store(net.outputs, output * BLOCK + row, weights[(net.n_outputs + output) * width])
    shape = net.n_outputs, width, count + -count % LANES
    _add_product(net.outputs, weights, net.transposed, shape, (width, ONE, BLOCK_STEP))


@compile_helper
def _compute_softplus(x: Vector) -> tuple[Vector, Vector]:
    """Return ln(1 + eˣ) and its derivative."""
    size = fabs(x)
    small = simd.exp(0.0 - select_if_less(size, MAX_LOGIT, size, MAX_LOGIT))
    slope = select_if_less(x, 0.0, small, 1.0) / (1.0 + small)
    return select_if_less(x, 0.0, 0.0, x) + simd.log(1.0 + small), slope


@compile_helper
def _compute_log_loss(net: Workspace, outputs: Pointer, target: Vector, weight: Vector) -> Vector:
    """Return the log loss of LANES rows, and overwrite `outputs` with its weighted derivatives."""
    n_outputs = net.n_outputs
    off_value = net.smoothing / n_outputs
    on_value = 1.0 - net.smoothing + off_value
    max_logit = load(outputs, 0)
    for output in range(1, n_outputs):
        logit = load(outputs, output * BLOCK)
        max_logit = select_if_less(max_logit, logit, logit, max_logit)
    total_odds = simd.broadcast(max_logit, 0.0)
    true_logit = simd.broadcast(max_logit, 0.0)
    for output in range(n_outputs):
        logit = load(outputs, output * BLOCK) - max_logit
        true_logit += logit * select_if_less(fabs(target - output), 0.5, on_value, off_value)
        odds = simd.exp(select_if_less(-MAX_LOGIT, logit, logit, -MAX_LOGIT))
        total_odds += odds
        store(outputs, output * BLOCK, odds)
    weight_per_odds = weight / total_odds
    for output in range(n_outputs):
        label = weight * select_if_less(fabs(target - output), 0.5, on_value, off_value)
        store(outputs, output * BLOCK, load(outputs, output * BLOCK) * weight_per_odds - label)
    return simd.log(total_odds) - true_logit


@compile_helper
def _compute_loss(net: Workspace, first: int, count: int) -> float:
    """Return the block's weighted loss, and overwrite `net.outputs` with its derivatives."""
    total = simd.broadcast(net.outputs, 0.0)
    for row in range(0, count, LANES):
        overrun = simd.get_lane_indices(total) + (row - count)  # negative within the block
        weight = select_if_less(overrun, 0.0, load(net.row_weights, first + row), 0.0)
        target = load(net.targets, first + row)
        output = load(net.outputs, row)
        if net.n_outputs > 1:
            loss = _compute_log_loss(net, shift(net.outputs, row), target, weight)
        elif net.is_classification:
            sign = 1.0 - 2.0 * target
            loss, slope = _compute_softplus(sign * output)
            loss -= net.smoothing / 2 * sign * output
            store(net.outputs, row, weight * sign * (slope - net.smoothing / 2))
        elif net.sharpness > 0:
            # ln cosh: quadratic near zero and linear further out.
            scaled = net.sharpness * (output - target)
            loss, slope = _compute_softplus(2.0 * scaled)
            loss = (loss - scaled - LOG_2) / (net.sharpness * net.sharpness)
            store(net.outputs, row, weight * (2.0 * slope - 1.0) / net.sharpness)
        else:
            loss = 0.5 * (output - target) * (output - target)
            store(net.outputs, row, weight * (output - target))
        total += select_if_less(overrun, 0.0, weight * loss, 0.0)
    return simd.reduce_sum(total)


@compile_helper
def _backward_from_outputs(net: Workspace, weights: Pointer, gradient: Pointer, count: int) -> None:
    """Add the output layer's gradient, and overwrite the last hidden layer's errors."""
    width, outputs, n_outputs = net.width, net.outputs, net.n_outputs
    units = shift(net.activations, (net.depth - 1) * BLOCK * width)
    errors = shift(net.errors, (net.depth - 1) * BLOCK * width)
    for output in range(n_outputs):
        total = simd.broadcast(gradient, 0.0)
        for row in range(0, count, LANES):
            slopes = load(outputs, output * BLOCK + row)
            total += select_if_less(simd.get_lane_indices(slopes), count - row, slopes, 0.0)
        gradient[(n_outputs + output) * width] += simd.reduce_sum(total)

    if n_outputs > 1:
        _add_product(gradient, outputs, units, (n_outputs, count, width), (BLOCK_STEP, ONE, width))
        fill_zeros(errors, count * width)
        _add_product(errors, outputs, weights, (count, n_outputs, width), (ONE, BLOCK_STEP, width))
        return
    for unit in range(0, width, LANES):
        outgoing = load(weights, unit)
        total = load(gradient, unit)
        for row in range(count):
            total += load(units, row * width + unit) * outputs[row]
            store(errors, row * width + unit, outgoing * outputs[row])
        store(gradient, unit, total)


@compile_helper
def _backpropagate_errors(net: Workspace, weights: Pointer, layer: int, count: int) -> None:
    """Overwrite the errors of the hidden layer below `layer`."""
    width = net.width
    start, _, _, _ = _get_layer_inputs(net, layer, count)
    errors = shift(net.errors, layer * BLOCK * width)
    below = shift(errors, -BLOCK * width)
    fill_zeros(below, count * width)
    _transpose(net.transposed, width, shift(weights, start + width), width, width)
    _add_product(below, errors, net.transposed, (count, width, width), (width, ONE, width))


@compile_helper
def _backward(net: Workspace, weights: Pointer, gradient: Pointer, first: int, count: int) -> None:
    """Add the block's gradient, from the derivatives in `net.outputs`."""
    width = net.width
    level_offsets = shift(net.level_offsets, first * net.n_nominal)
    _backward_from_outputs(net, weights, gradient, count)
    for layer in range(net.depth - 1, -1, -1):
        start, inputs, n_inputs, n_nominal = _get_layer_inputs(net, layer, first)
        units = shift(net.activations, layer * BLOCK * width)
        errors = shift(net.errors, layer * BLOCK * width)
        for unit in range(0, width, LANES):
            is_nonlinear = load(net.is_nonlinear, unit)
            total = load(gradient, start + unit)
            for index in range(unit, count * width, width):
                derivative = _compute_derivative(net, load(units, index), is_nonlinear)
                error = load(errors, index) * derivative
                store(errors, index, error)
                total += error
            store(gradient, start + unit, total)
            lanes = shift(gradient, unit)
            for row in range(count if n_nominal else 0):
                error = load(errors, row * width + unit)
                for index in range(row * n_nominal, (row + 1) * n_nominal):
                    store(lanes, level_offsets[index], load(lanes, level_offsets[index]) + error)
        matrix = shift(gradient, start + width)
        _add_product(matrix, inputs, errors, (n_inputs, count, width), (ONE, n_inputs, width))
        if layer:
            _backpropagate_errors(net, weights, layer, count)


@compile_helper
def compute_loss_and_gradient(
    net: Workspace, weights: Pointer, gradient: Pointer, start: int, end: int, backward: bool
) -> float:
    """Return the summed loss of rows `start` to `end`; if `backward`, add to `gradient` too."""
    loss = 0.0
    for first in range(start, end, BLOCK):
        count = min(BLOCK, end - first)
        forward(net, weights, first, count)
        loss += _compute_loss(net, first, count)
        if backward:
            _backward(net, weights, gradient, first, count)
    return loss


@compile_helper
def _add_moments(
    net: Workspace, weights: Pointer, first: int, count: int, output: int, moments: Pointer
) -> None:
    """Add one output's moments after `forward`; at depth 1, for outgoing weights of 1."""
    width = net.width
    for layer in range(net.depth - 1, -1, -1):
        units = shift(net.activations, layer * BLOCK * width)
        errors = shift(net.errors, layer * BLOCK * width)
        for unit in range(0, width, LANES):
            is_nonlinear = load(net.is_nonlinear, unit)
            outgoing = simd.broadcast(weights, 1.0)
            if net.depth > 1:
                outgoing = load(weights, output * width + unit)
            for row in range(count):
                index = row * width + unit
                upstream = load(errors, index)
                if layer == net.depth - 1:
                    upstream = outgoing * np.sqrt(net.row_weights[first + row])
                derivative = _compute_derivative(net, load(units, index), is_nonlinear)
                store(errors, index, upstream * derivative)
        if layer:
            _backpropagate_errors(net, weights, layer, count)
    _add_product(moments, net.errors, net.errors, (width, count, width), (ONE, width, width))


@compile_helper
def compute_moments(net: Workspace, weights: Pointer, n_rows: int, moments: Pointer) -> None:
    """Write JᵀJ, summed over weighted rows, to the zeroed (width, width) `moments`.

    J is the Jacobian of the outputs with respect to the first layer's preactivations. With these
    moments, `saliency.compute_sensitivity_from_moments` needs no further pass over the rows.
    """
    width = net.width
    run = MOMENT_RUN_LENGTH if n_rows > MAX_MOMENT_ROWS else BLOCK
    for first in range(0, n_rows, max(run * n_rows // MAX_MOMENT_ROWS, run)):
        count = min(run, n_rows - first)
        forward(net, weights, first, count)
        for output in range(net.n_outputs if net.depth > 1 else 1):
            _add_moments(net, weights, first, count, output, moments)
    if net.depth > 1:
        return

    # With one hidden layer the outgoing weights factor out, so many outputs cost little more.
    products = net.transposed
    fill_zeros(products, width * width)
    _add_product(products, weights, weights, (width, net.n_outputs, width), (ONE, width, width))
    for index in range(0, width * width, LANES):
        store(moments, index, load(moments, index) * load(products, index))
