"""Møller's scaled conjugate gradient (1993) with early stopping, as in MATLAB's `trainscg`."""

import numpy as np

from attrsel.learners.mlp.backprop import Workspace, compute_loss_and_gradient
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

FINITE_DIFFERENCE_STEP = 2e-3  # Møller's σ of 1e-4 or less would vanish in single precision.
INITIAL_DAMPING = 5e-7  # Møller's λ, which he starts below 1e-6
MAX_DAMPING = 1e15  # Beyond it a step is too short to change any weight.
# Møller's limits on the gain ratio: the actual loss decrease divided by the predicted one.
GOOD_GAIN_RATIO = 0.75
POOR_GAIN_RATIO = 0.25
DAMPING_DECREASE = 0.25
MIN_GAIN_RATIO = -1e3  # also replaces NaN, after a step that overflowed
FALSE = np.bool_(False)  # See `backprop.TRUE`.


@compile_helper
def _compute_validation_loss(net: Workspace, state: OptimizerState) -> float:
    start, end = state.train_end, state.validation_end
    return compute_loss_and_gradient(net, state.weights, state.gradient, start, end, FALSE)


@compile_helper
def minimize(
    net: Workspace, state: OptimizerState, max_iter: int, tol: float, n_iter_no_change: int
) -> tuple[int, float]:
    """Write the trained weights to `state.best`; return the iteration count and the objective."""
    size = state.size
    direction = state.direction
    gradient = state.gradient
    trial_gradient = state.trial_gradient
    loss = window_start_loss = evaluate_objective(net, state, 0.0)
    copy_vector(gradient, trial_gradient, size)
    copy_vector(state.best, state.weights, size)
    add_scaled(direction, 0.0, gradient, -1.0, size)
    best_validation_loss = _compute_validation_loss(net, state)
    damping = INITIAL_DAMPING
    curvature = 0.0
    has_moved = True
    n_without_improvement = 0
    n_steps = 0
    iteration = 0
    squared_gradient = compute_dot(gradient, gradient, size)
    while iteration < max_iter and squared_gradient > MIN_GRADIENT**2:
        if state.stop[0] or damping > MAX_DAMPING:
            break
        iteration += 1

        # Restart if this is not a descent direction.
        descent = -compute_dot(direction, gradient, size)
        if descent <= 0:
            add_scaled(direction, 0.0, gradient, -1.0, size)
            descent = squared_gradient
            has_moved = True
        squared_length = compute_dot(direction, direction, size)

        # Estimate the curvature along the direction by a finite difference of gradients.
        if has_moved:
            small_step = FINITE_DIFFERENCE_STEP / np.sqrt(squared_length)
            evaluate_objective(net, state, small_step)
            curvature = (compute_dot(direction, trial_gradient, size) + descent) / small_step
        if curvature + damping * squared_length <= 0:
            damping = -2.0 * curvature / squared_length

        # Try the minimum of the damped quadratic model, and adapt the damping to the gain ratio.
        damped_curvature = curvature + damping * squared_length
        trial_loss = evaluate_objective(net, state, descent / damped_curvature)
        gain_ratio = 2.0 * damped_curvature * (loss - trial_loss) / (descent * descent)
        has_moved = gain_ratio >= 0
        if gain_ratio >= GOOD_GAIN_RATIO:
            damping *= DAMPING_DECREASE
        elif not gain_ratio >= POOR_GAIN_RATIO:
            bounded_ratio = gain_ratio if gain_ratio > MIN_GAIN_RATIO else MIN_GAIN_RATIO
            damping += damped_curvature * (1.0 - bounded_ratio) / squared_length
        if not has_moved:
            continue

        # Take the step, and make the next direction conjugate to this one.
        add_scaled(state.position, 1.0, direction, descent / damped_curvature, size)
        loss = trial_loss
        n_steps += 1
        squared_gradient = compute_dot(trial_gradient, trial_gradient, size)
        beta = (squared_gradient - compute_dot(trial_gradient, gradient, size)) / descent
        copy_vector(gradient, trial_gradient, size)
        add_scaled(direction, beta if n_steps % size else 0.0, gradient, -1.0, size)

        validation_loss = _compute_validation_loss(net, state)
        if validation_loss < best_validation_loss:
            best_validation_loss = validation_loss
            n_without_improvement = 0
            copy_vector(state.best, state.weights, size)
        else:
            n_without_improvement += 1
            if n_without_improvement >= n_iter_no_change:
                break
        if n_steps % CONVERGENCE_WINDOW == 0:
            if window_start_loss - loss < tol * loss:
                break
            window_start_loss = loss
    return iteration, loss
