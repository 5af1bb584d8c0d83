"""Choose the members' weights, and the limit on extrapolation, from their held-out outputs.

Each parameter is a posterior mean over a grid. On few rows it stays near its prior, and on many it
approaches the value of least held-out loss.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from attrsel.learners.ensemble.model import Blend
from attrsel.learners.mlp.blending import calibrate_temperature
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.metrics.losses import MIN_ERROR, to_negative_log_likelihood

N_STEPS = 10  # A weight on the grid is a multiple of 1 / N_STEPS.
GAIN_Z_SCORES = np.linspace(-3, 3, 13)  # the grid of the trees' gain
# Divides the held-out log-likelihood: the rows tuned the networks too, and the folds overlap.
POSTERIOR_TEMPERATURE = 1.5
MIN_TREE_WEIGHT = 0.05  # A smaller weight would not justify the trees' time and file size.
# Beyond the training targets the members disagree: trees predict a plateau, and the others a trend.
# The rows show how straight that trend is with a precision of √(rows) / (held-out error). The limit
# is the cube of that precision in these units, so that a clean power law has practically none.
EXTRAPOLATION_PRECISION = 24.0
MIN_EXTRAPOLATION_LIMIT = 0.8  # in standard deviations: about twice the largest of a skewed target
MIN_NETWORK_WEIGHT = 1e-9  # so that the smooth members' weighted mean is defined


class Prior(NamedTuple):
    counts: tuple[int, int, int]  # of a Dirichlet prior on (networks, formula, trees)
    # Averaging shrinks the trees' outputs, and a gain undoes that. Its logarithm is normal.
    log_gain_mean: float
    log_gain_std: float


# These were set on the benchmarks' tables, whose mean scores change little with them.
CLASSIFICATION_PRIOR = Prior((3, 2, 3), log_gain_mean=0.14, log_gain_std=0.35)
REGRESSION_PRIOR = Prior((3, 3, 2), log_gain_mean=0.2, log_gain_std=0.08)


@cache
def _build_weight_grid(prior_counts: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n_points, 3) grid of weights, and each point's unnormalised log probability."""
    counts = np.argwhere(np.indices((N_STEPS + 1,) * len(prior_counts)).sum(axis=0) == N_STEPS)
    log_factorials = np.log(np.arange(N_STEPS + max(prior_counts)).clip(1)).cumsum()
    log_odds = log_factorials[counts + prior_counts - 1] - log_factorials[counts]
    return counts / N_STEPS, log_odds.sum(axis=1)


def _compute_log_likelihoods(folds: EncodedFolds, outputs: np.ndarray) -> np.ndarray:
    """Map (n_candidates, n_held_out, n_outputs) `outputs` to (n_candidates,)."""
    losses = folds.compute_mean_loss(outputs.astype(np.float32))
    nlls = to_negative_log_likelihood(losses, folds.data.is_classification)
    return -nlls * folds.n_distinct_held_out


def _compute_posterior_mean(points: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(np.average(points, axis=0, weights=np.exp(log_odds - log_odds.max())))


def choose_weights(folds: EncodedFolds, outputs: np.ndarray) -> Blend:
    """Choose the blend of the members' (3, n_held_out, n_outputs) held-out `outputs`."""
    is_classification = folds.data.is_classification
    prior = CLASSIFICATION_PRIOR if is_classification else REGRESSION_PRIOR
    gains = np.exp(prior.log_gain_mean + prior.log_gain_std * GAIN_Z_SCORES)
    log_odds = _compute_log_likelihoods(folds, gains[:, None, None] * outputs[-1])
    tree_gain = float(_compute_posterior_mean(gains, log_odds - GAIN_Z_SCORES**2 / 2))
    calibrated = outputs * np.array([1, 1, tree_gain])[:, None, None]

    grid, log_prior = _build_weight_grid(prior.counts)
    log_odds = _compute_log_likelihoods(folds, np.tensordot(grid, calibrated, 1))
    weights = _compute_posterior_mean(grid, log_prior + log_odds / POSTERIOR_TEMPERATURE)
    networks, formula, trees = weights.tolist()
    networks = max(networks, MIN_NETWORK_WEIGHT)
    inverse_temperature = calibrate_temperature(folds, np.tensordot(weights, calibrated, 1))
    limit = 0.0 if is_classification else _compute_extrapolation_limit(folds, outputs[:-1])
    blend = Blend(networks, formula, trees, tree_gain, inverse_temperature, limit)
    return blend.drop_minor_trees(MIN_TREE_WEIGHT)


def _compute_extrapolation_limit(folds: EncodedFolds, smooth_outputs: np.ndarray) -> float:
    error = float(folds.compute_mean_loss(smooth_outputs).min())
    precision = math.sqrt(folds.n_distinct_held_out) / (error + MIN_ERROR)
    return max((precision / EXTRAPOLATION_PRECISION) ** 3, MIN_EXTRAPOLATION_LIMIT)
