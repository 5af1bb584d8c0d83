"""The compiled loop over a batch of networks: pack the inputs in use, train, predict."""

from typing import Any, NamedTuple

import numpy as np

from attrsel.learners.mlp import backprop, lbfgs, scg
from attrsel.learners.mlp.backprop import BLOCK, LANES, Workspace
from attrsel.learners.mlp.networks import Architecture
from attrsel.learners.mlp.objective import N_STATE_VECTORS, OptimizerState
from attrsel.utils.jit import compile_helper, compile_kernel, simd
from attrsel.utils.jit.simd import Pointer, allocate_aligned, get_pointer, load, shift, store
from attrsel.utils.parallel import get_stop_flag

START, TRAIN_END, VALIDATION_END, END = range(4)  # the columns of `KernelRows.bounds`
N_BOUNDS = 4
N_VECTORS = N_STATE_VECTORS + 2 * lbfgs.HISTORY_LENGTH
N_WORKSPACE_BLOCKS = 4  # the working memory of a `Workspace`


class KernelRows(NamedTuple):
    """The `EncodedRows` of all folds, each fold's in the order training, validation, test."""

    dense: np.ndarray  # (n_rows, n_dense) float32
    active_inputs: np.ndarray  # (n_rows, n_nominal) int32: the index of each level's one-hot input
    targets: np.ndarray  # (n_rows + LANES,) float32
    row_weights: np.ndarray  # (n_rows + LANES,) float32
    bounds: np.ndarray  # (n_folds, N_BOUNDS)
    first_level_inputs: np.ndarray  # (n_nominal + 1,): each nominal attribute's first input


class KernelConfig(NamedTuple):
    """The architecture and loss of a batch; see `Architecture` and `Workspace`."""

    is_trainable: np.ndarray  # (n_head_rows, width)
    is_penalised: np.ndarray  # (n_head_rows, width)
    is_nonlinear: np.ndarray  # (width,)
    depth: int
    n_outputs: int
    is_relu: bool
    is_classification: bool
    sharpness: float
    smoothing: float


def build_kernel_config(
    architecture: Architecture, is_classification: bool, sharpness: float, smoothing: float = 0.0
) -> KernelConfig:
    masks = architecture.is_trainable, architecture.is_penalised, architecture.is_nonlinear
    structure = architecture.depth, architecture.n_outputs, architecture.is_relu
    return KernelConfig(*masks, *structure, is_classification, float(sharpness), float(smoothing))


class KernelBatch(NamedTuple):
    """One entry for each network. The kernel overwrites the last five."""

    fold: np.ndarray  # (n_networks,): the index of its fold
    alpha: np.ndarray  # (n_networks,): its weight decay
    input_scales: np.ndarray  # (n_networks, n_inputs): 0 excludes an input
    weights: np.ndarray  # (n_networks, n_head_rows + n_inputs, width)
    outputs: np.ndarray  # (n_networks, max_held_out, n_outputs)
    n_iter: np.ndarray  # (n_networks,)
    loss: np.ndarray  # (n_networks,): the training objective, including weight decay
    moments: np.ndarray  # (n_networks, width, width) Jacobian moments; empty unless requested


class Scratch(NamedTuple):
    """One thread's working memory. A network's used inputs are packed contiguously in it."""

    dense: np.ndarray  # flat; these two are as in `Workspace`
    level_offsets: np.ndarray
    used_inputs: np.ndarray  # the input index of each packed weight row
    weight_offsets: np.ndarray  # the offset of each used input's packed weight row
    vectors: np.ndarray  # (N_VECTORS, max_weights)
    coefficients: np.ndarray  # as in `OptimizerState`
    blocks: np.ndarray  # (N_WORKSPACE_BLOCKS, block_size)
    stop: np.ndarray  # (1,): set when the caller is interrupted


def allocate_blocks(config: KernelConfig) -> np.ndarray:
    """Allocate the working memory of a `Workspace`."""
    width = len(config.is_nonlinear)
    block_size = max(BLOCK, width) * max(config.depth * width, config.n_outputs)
    return allocate_aligned(N_WORKSPACE_BLOCKS, block_size)


def allocate_scratch(rows: KernelRows, config: KernelConfig, batch: KernelBatch) -> Scratch:
    """Allocate one thread's working memory. Pages that a batch does not need are never touched."""
    max_rows = int((rows.bounds[:, END] - rows.bounds[:, START]).max())
    _, weight_rows, width = batch.weights.shape
    return Scratch(
        dense=np.empty(max_rows * rows.dense.shape[1], np.float32),
        level_offsets=np.empty(max_rows * rows.active_inputs.shape[1], np.int32),
        used_inputs=np.empty(2 * weight_rows, np.int32),
        weight_offsets=np.empty(2 * weight_rows, np.int32),
        vectors=allocate_aligned(N_VECTORS, (weight_rows + 1) * width),
        coefficients=np.empty(2 * lbfgs.HISTORY_LENGTH),
        blocks=allocate_blocks(config),
        stop=get_stop_flag(),
    )


@compile_helper
def create_workspace(config: KernelConfig, blocks: np.ndarray, rows: tuple[Any, ...]) -> Workspace:
    dense, level_offsets, targets, row_weights, n_dense, n_nominal = rows
    first_block = get_pointer(blocks)
    step = blocks.shape[1]
    return Workspace(
        dense,
        level_offsets,
        targets,
        row_weights,
        get_pointer(config.is_nonlinear),
        first_block,
        shift(first_block, step),
        shift(first_block, 2 * step),
        shift(first_block, 3 * step),
        n_dense,
        n_nominal,
        len(config.is_nonlinear),
        config.depth,
        config.n_outputs,
        config.is_relu,
        config.is_classification,
        config.sharpness,
        config.smoothing,
    )


@compile_helper
def _pack_rows(
    rows: KernelRows, config: KernelConfig, batch: KernelBatch, scratch: Scratch, network: int
) -> tuple[Workspace, int]:
    """Gather the columns that `network` uses; return its workspace and its number of inputs."""
    n_head_rows, width = config.is_trainable.shape
    total_dense = rows.dense.shape[1]
    total_nominal = rows.active_inputs.shape[1]
    n_inputs = 0
    input_scales = shift(get_pointer(batch.input_scales), network * batch.input_scales.shape[1])
    used_inputs = get_pointer(scratch.used_inputs)
    weight_offsets = get_pointer(scratch.weight_offsets)
    n_dense = 0
    for source in range(batch.input_scales.shape[1]):
        if input_scales[source] > 0:
            used_inputs[n_inputs] = source
            weight_offsets[source] = (n_head_rows + n_inputs) * width
            n_inputs += 1
            n_dense += source < total_dense

    bounds = shift(get_pointer(rows.bounds), N_BOUNDS * get_pointer(batch.fold)[network])
    start = bounds[START]
    count = bounds[END] - bounds[START]
    dense = shift(get_pointer(rows.dense), start * total_dense)
    if n_dense < total_dense:
        packed = get_pointer(scratch.dense)
        for row in range(count):
            for column in range(n_dense):
                packed[row * n_dense + column] = dense[row * total_dense + used_inputs[column]]
        dense = packed

    # After the inputs, `used_inputs` lists the nominal columns that have a used level.
    nominal = shift(used_inputs, n_inputs)
    n_nominal = 0
    first_level_inputs = get_pointer(rows.first_level_inputs)
    for column in range(total_nominal):
        for source in range(first_level_inputs[column], first_level_inputs[column + 1]):
            if input_scales[source] > 0:
                nominal[n_nominal] = column
                n_nominal += 1
                break
    levels = shift(get_pointer(rows.active_inputs), start * total_nominal)
    level_offsets = get_pointer(scratch.level_offsets)
    zero_row = (n_head_rows + n_inputs) * width
    for row in range(count):
        for column in range(n_nominal):
            source = levels[row * total_nominal + nominal[column]]
            offset = weight_offsets[source] if input_scales[source] > 0 else zero_row
            level_offsets[row * n_nominal + column] = offset

    targets = shift(get_pointer(rows.targets), start)
    row_weights = shift(get_pointer(rows.row_weights), start)
    packed_rows = dense, level_offsets, targets, row_weights, n_dense, n_nominal
    return create_workspace(config, scratch.blocks, packed_rows), n_inputs


@compile_helper
def _create_state(net: Workspace, scratch: Scratch, bounds: Pointer, size: int) -> OptimizerState:
    train_end = bounds[TRAIN_END] - bounds[START]
    total_weight = 0.0
    for row in range(train_end):
        total_weight += net.row_weights[row]
    vectors = get_pointer(scratch.vectors)
    return OptimizerState(
        vectors,
        shift(vectors, size),
        shift(vectors, 2 * size),
        shift(vectors, 3 * size),
        shift(vectors, 4 * size),
        shift(vectors, 5 * size),
        shift(vectors, 6 * size),
        shift(vectors, 7 * size),
        shift(vectors, 8 * size),
        shift(vectors, 9 * size),
        get_pointer(scratch.coefficients),
        get_pointer(scratch.stop),
        size,
        train_end,
        bounds[VALIDATION_END] - bounds[START],
        total_weight,
    )


@compile_helper
def _pack_weights(
    config: KernelConfig,
    batch: KernelBatch,
    network: int,
    used_inputs: Pointer,
    state: OptimizerState,
) -> None:
    """Initialise `state` from the network's head rows, its used inputs and a last row of zeros."""
    n_head_rows, width = config.is_trainable.shape
    weights = shift(get_pointer(batch.weights), network * batch.weights.shape[1] * width)
    input_scales = shift(get_pointer(batch.input_scales), network * batch.input_scales.shape[1])
    alpha = get_pointer(batch.alpha)[network]
    zero_row = state.size // width - 1
    for row in range(zero_row + 1):
        is_input = n_head_rows <= row < zero_row
        source = n_head_rows + used_inputs[row - n_head_rows] if is_input else min(row, n_head_rows)
        input_scale = input_scales[source - n_head_rows] if is_input else 0.0
        for unit in range(0, width, LANES):
            offset = row * width + unit
            weight = load(weights, source * width + unit)
            if row < n_head_rows:
                scale = load(get_pointer(config.is_trainable), offset)
                store(state.decay, offset, load(get_pointer(config.is_penalised), offset) * alpha)
                store(state.fixed, offset, simd.select_if_less(0.0, scale, 0.0, weight))
            else:
                scale = simd.broadcast(weight, input_scale)
                store(state.decay, offset, alpha)
                store(state.fixed, offset, 0.0)
            store(state.scale, offset, scale)
            store(state.position, offset, simd.select_if_less(0.0, scale, weight / scale, 0.0))
            store(state.direction, offset, 0.0)


@compile_helper
def _unpack_weights(
    config: KernelConfig,
    batch: KernelBatch,
    network: int,
    used_inputs: Pointer,
    state: OptimizerState,
) -> None:
    """Overwrite the network's weights with `state.best`, and with 0 for the unused inputs."""
    n_head_rows, width = config.is_trainable.shape
    weights = shift(get_pointer(batch.weights), network * batch.weights.shape[1] * width)
    backprop.fill_zeros(weights, batch.weights.shape[1] * width)
    for row in range(state.size // width - 1):
        source = row if row < n_head_rows else n_head_rows + used_inputs[row - n_head_rows]
        for unit in range(0, width, LANES):
            store(weights, source * width + unit, load(state.best, row * width + unit))


@compile_kernel
def train_span(
    rows: KernelRows,
    config: KernelConfig,
    batch: KernelBatch,
    max_iter: int,
    tol: float,
    n_iter_no_change: int | None,
    scratch: Scratch,
    start: int,
    end: int,
) -> None:
    """Train networks `start` to `end` of the batch, each starting from its `batch.weights`.

    `n_iter_no_change` is None unless the folds have validation rows for early stopping.
    """
    n_head_rows, width = config.is_trainable.shape
    n_outputs = config.n_outputs
    used_inputs = get_pointer(scratch.used_inputs)
    for network in range(start, end):
        net, n_inputs = _pack_rows(rows, config, batch, scratch, network)
        bounds = shift(get_pointer(rows.bounds), N_BOUNDS * get_pointer(batch.fold)[network])
        state = _create_state(net, scratch, bounds, (n_head_rows + n_inputs + 1) * width)
        _pack_weights(config, batch, network, used_inputs, state)
        if n_iter_no_change is None:  # Numba compiles only the branch that this type selects.
            n_iter, loss = lbfgs.minimize(net, state, max_iter, tol)
        else:
            n_iter, loss = scg.minimize(net, state, max_iter, tol, n_iter_no_change)
        get_pointer(batch.n_iter)[network] = n_iter
        get_pointer(batch.loss)[network] = loss
        _unpack_weights(config, batch, network, used_inputs, state)
        if len(batch.moments):
            moments = shift(get_pointer(batch.moments), network * width * width)
            backprop.compute_moments(net, state.best, state.train_end, moments)

        # Predict the held-out rows.
        outputs = shift(get_pointer(batch.outputs), network * batch.outputs.shape[1] * n_outputs)
        n_rows = bounds[END] - bounds[START]
        for first in range(state.train_end, n_rows, BLOCK):
            count = min(BLOCK, n_rows - first)
            backprop.forward(net, state.best, first, count)
            for row in range(count):
                for output in range(n_outputs):
                    offset = (first - state.train_end + row) * n_outputs + output
                    outputs[offset] = net.outputs[output * BLOCK + row]
