"""One network's training objective, and the vectors that its optimiser works on.

An optimiser moves `position`, where `weights = fixed + scale * position`. A scale of zero freezes a
weight, and a small one strengthens its decay without worsening the conditioning.
"""

from typing import NamedTuple

import numpy as np

from attrsel.learners.mlp.backprop import LANES, TRUE, ZERO, Workspace, compute_loss_and_gradient
from attrsel.utils.jit import compile_helper
from attrsel.utils.jit.simd import Pointer, broadcast, fabs, load, reduce_sum, select_if_less, store

MIN_GRADIENT = 1e-6  # Below it the gradient is rounding error.
# Smaller weights and gradients are flushed to 0, as subnormal numbers are very slow.
MIN_WEIGHT = 1e-9
MIN_GRADIENT_ENTRY = 1e-14
CONVERGENCE_WINDOW = 5  # The loss decrease over this many steps is compared with `tol`.
N_STATE_VECTORS = 9  # of an `OptimizerState`, before its history


class OptimizerState(NamedTuple):
    """The optimiser's vectors of `size` numbers, and its training and validation rows."""

    fixed: Pointer
    scale: Pointer
    decay: Pointer  # each weight's alpha
    position: Pointer
    direction: Pointer
    weights: Pointer
    gradient: Pointer
    trial_gradient: Pointer
    best: Pointer  # the trained weights
    history: Pointer  # further vectors, for L-BFGS
    coefficients: Pointer  # float64 working memory, for L-BFGS
    stop: Pointer  # one byte, set when the caller is interrupted
    size: int
    train_end: int
    validation_end: int
    total_weight: float  # of the training rows


@compile_helper
def compute_dot(left: Pointer, right: Pointer, size: int) -> float:
    even = odd = broadcast(left, 0.0)  # two sums, so that no addition waits for the previous one
    for index in range(0, size - LANES, 2 * LANES):
        even += load(left, index) * load(right, index)
        odd += load(left, index + LANES) * load(right, index + LANES)
    if size % (2 * LANES):
        even += load(left, size - LANES) * load(right, size - LANES)
    return np.float64(reduce_sum(even + odd))


@compile_helper
def add_scaled(out: Pointer, a: float, x: Pointer, b: float, size: int) -> None:
    """Set out = a * out + b * x."""
    for index in range(0, size, LANES):
        store(out, index, load(out, index) * a + load(x, index) * b)


@compile_helper
def copy_vector(out: Pointer, source: Pointer, size: int) -> None:
    for index in range(0, size, LANES):
        store(out, index, load(source, index))


@compile_helper
def evaluate_objective(net: Workspace, state: OptimizerState, step: float) -> float:
    """Return the objective at `step` along the direction; set `weights` and `trial_gradient`."""
    gradient = state.trial_gradient
    for index in range(0, state.size, LANES):
        position = load(state.position, index) + load(state.direction, index) * step
        weight = load(state.fixed, index) + load(state.scale, index) * position
        store(state.weights, index, select_if_less(fabs(weight), MIN_WEIGHT, 0.0, weight))
        store(gradient, index, 0.0)
    loss = compute_loss_and_gradient(net, state.weights, gradient, ZERO, state.train_end, TRUE)

    penalty = broadcast(gradient, 0.0)
    per_row = 1.0 / state.total_weight
    for index in range(0, state.size, LANES):
        position = load(state.position, index) + load(state.direction, index) * step
        decay_gradient = load(state.decay, index) * position
        penalty += decay_gradient * position
        total = (load(gradient, index) * load(state.scale, index) + decay_gradient) * per_row
        store(gradient, index, select_if_less(fabs(total), MIN_GRADIENT_ENTRY, 0.0, total))
    return (loss + 0.5 * reduce_sum(penalty)) * per_row
