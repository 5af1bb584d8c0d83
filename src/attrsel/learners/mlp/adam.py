"""Adam (Kingma and Ba 2015) with decoupled weight decay, on mini-batches with input noise."""

from typing import NamedTuple

import numpy as np

from attrsel.learners.mlp.backprop import LANES, TRUE, ZERO, compute_loss_and_gradient
from attrsel.learners.mlp.kernel import KernelConfig, allocate_blocks, create_workspace
from attrsel.utils.jit import compile_helper, compile_kernel
from attrsel.utils.jit.simd import Pointer, allocate_aligned, get_pointer, load, shift, sqrt, store
from attrsel.utils.parallel import get_stop_flag

BETA_1 = 0.9  # the decay of the gradient's running mean
BETA_2 = 0.95  # and of its running mean square
GRADIENT_OFFSET = 1e-14  # keeps an inactive unit's moments from becoming slow subnormal numbers
EPSILON = 1e-8
WARMUP_FRACTION = 0.1  # The learning rate rises over this fraction of the steps, then falls to 0.
N_NOISE_STARTS = 4096  # A row's noise is a slice of one table, as drawing each value would be slow.


class AdamConfig(NamedTuple):
    n_steps: int
    batch_size: int  # at most BLOCK
    learning_rate: float  # at its peak
    weight_decay: float
    noise_std: float  # of the Gaussian noise that is added to each input


class _Examples(NamedTuple):
    inputs: np.ndarray  # (n_rows, n_inputs) float32
    targets: np.ndarray  # (n_rows,) float32
    weights: np.ndarray  # (n_rows,) float32
    order: np.ndarray  # (n_steps * batch_size,): row indices in training order
    noise: np.ndarray  # (N_NOISE_STARTS + n_inputs,) float32
    noise_starts: np.ndarray  # like `order`


def train_with_adam(
    config: KernelConfig,
    initial: np.ndarray,
    rows: tuple[np.ndarray, np.ndarray, np.ndarray],
    adam: AdamConfig,
    rng: np.random.Generator,
) -> np.ndarray:
    """Train one network on float32 `rows` (inputs, targets, row weights); return its weights."""
    n_rows, n_inputs = rows[0].shape
    n_draws = adam.n_steps * adam.batch_size
    epochs = np.tile(np.arange(n_rows), (n_draws // n_rows + 1, 1))
    examples = _Examples(
        *rows,
        order=rng.permuted(epochs, axis=1).ravel(),
        noise=adam.noise_std * rng.standard_normal(N_NOISE_STARTS + n_inputs, np.float32),
        noise_starts=rng.integers(N_NOISE_STARTS, size=n_draws, dtype=np.int32),
    )
    vectors = allocate_aligned(4, initial.size)  # weights, gradient, its mean and its mean square
    vectors[0] = initial.ravel()
    batch = allocate_aligned(3, (adam.batch_size + LANES) * (n_inputs + 1))
    _run_steps(config, examples, adam, (vectors, batch, allocate_blocks(config), get_stop_flag()))
    return vectors[0].reshape(initial.shape)


@compile_helper
def _update_weights(vectors: Pointer, size: int, step: int, rate: float, decay: float) -> None:
    """Take one Adam step, and clear the gradient."""
    gradients = shift(vectors, size)
    means = shift(vectors, 2 * size)
    squares = shift(vectors, 3 * size)
    # Bias correction, as the running means start from 0.
    mean_bias = 1.0 - np.exp((step + 1) * np.log(BETA_1))
    square_bias = 1.0 - np.exp((step + 1) * np.log(BETA_2))
    step_size = rate * np.sqrt(square_bias) / mean_bias
    for index in range(0, size, LANES):
        gradient = load(gradients, index) + GRADIENT_OFFSET
        mean = load(means, index) * BETA_1 + gradient * (1.0 - BETA_1)
        square = load(squares, index) * BETA_2 + gradient * gradient * (1.0 - BETA_2)
        decayed = load(vectors, index) * (1.0 - rate * decay)
        store(vectors, index, decayed - mean * step_size / (sqrt(square) + EPSILON))
        store(gradients, index, 0.0)
        store(means, index, mean)
        store(squares, index, square)


@compile_kernel
def _run_steps(
    config: KernelConfig, examples: _Examples, adam: AdamConfig, buffers: tuple[np.ndarray, ...]
) -> None:
    vectors, batch, blocks, stop = buffers
    n_inputs = examples.inputs.shape[1]
    size = vectors.shape[1]
    inputs = get_pointer(batch)
    targets = shift(inputs, batch.shape[1])
    row_weights = shift(inputs, 2 * batch.shape[1])
    no_levels = get_pointer(examples.noise_starts)  # has the type of level offsets; never read
    rows = inputs, no_levels, targets, row_weights, n_inputs, ZERO
    net = create_workspace(config, blocks, rows)
    weights = get_pointer(vectors)
    for step in range(adam.n_steps):
        if get_pointer(stop)[0]:
            return
        for slot in range(adam.batch_size):
            draw = step * adam.batch_size + slot
            row = examples.order[draw]
            values = shift(get_pointer(examples.inputs), row * n_inputs)
            noise = shift(get_pointer(examples.noise), examples.noise_starts[draw])
            for index in range(n_inputs):
                inputs[slot * n_inputs + index] = values[index] + noise[index]
            targets[slot] = examples.targets[row]
            row_weights[slot] = examples.weights[row]
        compute_loss_and_gradient(net, weights, shift(weights, size), ZERO, adam.batch_size, TRUE)

        warmup = (step + 1) / (WARMUP_FRACTION * adam.n_steps)
        cooldown = (1.0 - step / adam.n_steps) / (1.0 - WARMUP_FRACTION)
        rate = adam.learning_rate * min(warmup, cooldown)
        _update_weights(weights, size, step, rate, adam.weight_decay)
