"""L-BFGS (Liu and Nocedal 1989) with a backtracking line search, for one network."""

import numpy as np

from attrsel.learners.mlp.backprop import LANES, Workspace
from attrsel.learners.mlp.objective import (
    CONVERGENCE_WINDOW,
    MIN_GRADIENT,
    OptimizerState,
    add_scaled,
    compute_dot,
    copy_vector,
    evaluate_objective,
)
from attrsel.utils.jit import compile_helper
from attrsel.utils.jit.simd import Pointer, load, shift, store

HISTORY_LENGTH = 6  # pairs of a step and its gradient change, in a ring buffer
SUFFICIENT_DECREASE = 1e-4  # Armijo's fraction of the decrease that the slope predicts
BACKTRACKING_FACTOR = 0.3
MAX_BACKTRACKS = 8  # A still shorter step would only meet rounding errors.


@compile_helper
def _get_pair(state: OptimizerState, slot: int) -> tuple[Pointer, Pointer]:
    """Return a stored step, and the gradient change that it caused."""
    step = shift(state.history, 2 * slot * state.size)
    return step, shift(step, state.size)


@compile_helper
def _update_direction(state: OptimizerState, first: int, end: int, scale: float) -> None:
    """Apply the two-loop recursion to the gradient, with the pairs numbered `first` to `end`."""
    direction, size = state.direction, state.size
    curvatures = state.coefficients
    factors = shift(curvatures, HISTORY_LENGTH)
    add_scaled(direction, 0.0, state.gradient, -1.0, size)
    for pair in range(end - 1, first - 1, -1):
        slot = pair % HISTORY_LENGTH
        step, change = _get_pair(state, slot)
        factors[slot] = compute_dot(step, direction, size) / curvatures[slot]
        add_scaled(direction, 1.0, change, -factors[slot], size)
    add_scaled(direction, scale if end > first else 1.0, direction, 0.0, size)
    for pair in range(first, end):
        slot = pair % HISTORY_LENGTH
        step, change = _get_pair(state, slot)
        correction = factors[slot] - compute_dot(change, direction, size) / curvatures[slot]
        add_scaled(direction, 1.0, step, correction, size)


@compile_helper
def minimize(net: Workspace, state: OptimizerState, max_iter: int, tol: float) -> tuple[int, float]:
    """Write the trained weights to `state.best`; return the iteration count and the objective."""
    size, gradient = state.size, state.gradient
    loss = window_start_loss = evaluate_objective(net, state, 0.0)
    copy_vector(gradient, state.trial_gradient, size)
    copy_vector(state.best, state.weights, size)
    first_pair = end_pair = iteration = np.intp(0)
    scale = 1.0  # of the initial inverse Hessian
    while iteration < max_iter and not state.stop[0]:
        gradient_norm = np.sqrt(compute_dot(gradient, gradient, size))
        if not gradient_norm > MIN_GRADIENT:
            break
        _update_direction(state, first_pair, end_pair, scale)
        slope = compute_dot(state.direction, gradient, size)
        length = 1.0 if end_pair > first_pair else min(1.0, 1.0 / gradient_norm)
        trial_loss = loss
        for _ in range(MAX_BACKTRACKS):
            trial_loss = evaluate_objective(net, state, length)
            if trial_loss <= loss + SUFFICIENT_DECREASE * length * slope:
                break
            length *= BACKTRACKING_FACTOR
        if not trial_loss < loss:
            break

        loss = trial_loss
        iteration += 1
        copy_vector(state.best, state.weights, size)
        slot = end_pair % HISTORY_LENGTH
        step, change = _get_pair(state, slot)
        for index in range(0, size, LANES):
            store(step, index, load(state.direction, index) * length)
            store(state.position, index, load(state.position, index) + load(step, index))
            store(change, index, load(state.trial_gradient, index) - load(gradient, index))
            store(gradient, index, load(state.trial_gradient, index))
        curvature = state.coefficients[slot] = compute_dot(step, change, size)
        if curvature > 0:
            scale = curvature / compute_dot(change, change, size)
            end_pair += 1
        # A pair without curvature is not used, but it has overwritten the oldest one.
        first_pair = max(first_pair, end_pair - HISTORY_LENGTH + (not curvature > 0))

        if iteration % CONVERGENCE_WINDOW == 0:
            if window_start_loss - loss < tol * loss:
                break
            window_start_loss = loss
    return int(iteration), loss
