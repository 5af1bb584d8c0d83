"""The relative increase in error without some attributes, with its interval and its p-value.

All three come from one statistic, so they agree. A plain difference of two models' losses charges
an attribute for the noise in its weights, which hides a weak effect on few rows (Clark and West
2007). This statistic instead regresses the reduced model's held-out residuals on the *correction*,
the full model's output minus the reduced model's. Its square is the loss that the correction
removes, as a fraction of the full model's loss, which for squared errors is Cohen's f².
"""

from typing import NamedTuple

import numpy as np

from attrsel.data.encoding import encode_one_hot
from attrsel.metrics.losses import compute_log_losses, softmax
from attrsel.metrics.scores import divide_or_nan
from attrsel.stats.significance import SIGNIFICANCE_LEVEL, Jackknife

# The values of `loss_metric`. Both are fractions of the full model's loss.
ERROR_INCREASE = "relative_error_increase"
LOG_LOSS_INCREASE = "relative_log_loss_increase"

# The step from the reduced towards the full model on few rows, and the row count at which it is
# halfway to 1. On many rows a short step would reward any difference between two fits.
MIN_STEP = 0.05
ROWS_FOR_HALF_STEP = 2000
MAX_RESIDUAL_RATIO = 3.0  # to the mean absolute residual; larger residuals are winsorized
SMOOTHING_PROBABILITY = 0.02  # shared among the classes, so that no row's loss is unbounded
MIN_SQUARED_ERROR = 1e-8  # of a standardized target; keeps the ratio finite for an exact fit
# In a tiny table each row affects the other rows' models, which the jackknife ignores.
VARIANCE_DOUBLING_ROWS = 15
MAX_STATISTIC = 20.0  # With two or three blocks, a bound would otherwise overflow.


class LossIncrease(NamedTuple):
    """A fraction, positive if the predictions get worse. `low` > 0 exactly if it is significant."""

    mean: float
    low: float
    high: float
    p_value: float

    @property
    def is_significant(self) -> bool:
        return self.p_value < SIGNIFICANCE_LEVEL


def compute_row_terms(
    outputs: np.ndarray, targets: np.ndarray, n_classes: int, train_size: int
) -> np.ndarray:
    """Return the (n_omissions, 3, n_rows) terms whose means give each omission's statistic.

    `outputs` is (1 + n_omissions, n_members, n_rows, n_outputs), with the full model first. It has
    probabilities, or numbers on the standardized scale of `targets`. The terms are the residual
    times the correction, the squared correction, and the full model's loss.
    """
    step = MIN_STEP + (1 - MIN_STEP) * train_size / (train_size + ROWS_FOR_HALF_STEP)
    if outputs.shape[1] == 1:  # A short step would credit undoing the only member's own noise.
        step = 1.0
    compute_terms = _compute_class_terms if n_classes else _compute_numeric_terms
    return np.array([compute_terms(outputs[0], reduced, targets, step) for reduced in outputs[1:]])


def _compute_midpoints(full: np.ndarray, reduced: np.ndarray, step: float) -> np.ndarray:
    """Return, for each member, the other members' mean output halfway along the step."""
    midpoints = reduced + step / 2 * (full - reduced)
    if len(midpoints) == 1:
        return midpoints
    return np.asarray((midpoints.sum(axis=0) - midpoints) / (len(midpoints) - 1))


def _compute_numeric_terms(
    full: np.ndarray, reduced: np.ndarray, targets: np.ndarray, step: float
) -> list[np.ndarray]:
    full, reduced = full[..., 0], reduced[..., 0]  # (n_members, n_rows)
    # Half of the step is taken already, so the residuals are rescaled to the whole correction.
    residuals = (targets - _compute_midpoints(full, reduced, step)) / (1 - step / 2)
    limit = MAX_RESIDUAL_RATIO * np.abs(residuals).mean()
    corrections = (full - reduced).clip(-limit, limit)
    products = residuals.clip(-limit, limit) * corrections
    errors = np.abs(targets - full.mean(axis=0))
    losses = errors.clip(max=MAX_RESIDUAL_RATIO * errors.mean()) ** 2 + MIN_SQUARED_ERROR
    return [products.mean(axis=0), corrections.mean(axis=0) ** 2, losses]


def _compute_class_terms(
    full: np.ndarray, reduced: np.ndarray, targets: np.ndarray, step: float
) -> list[np.ndarray]:
    n_classes = full.shape[-1]
    # (n_members, n_rows, n_classes) logits
    full, reduced = np.log(np.array([full, reduced]) + SMOOTHING_PROBABILITY / n_classes)
    midpoints = softmax(_compute_midpoints(full, reduced, step))
    residuals = (encode_one_hot(targets, n_classes) - midpoints) / (1 - step / 2)
    corrections = full - reduced
    probabilities = softmax(full.mean(axis=0))
    changes = probabilities - softmax(reduced.mean(axis=0))
    products = (residuals * corrections).sum(axis=2)
    # The counterparts of a squared correction and of a squared error are deviances.
    divergences = (changes * corrections.mean(axis=0)).sum(axis=1)
    return [products.mean(axis=0), divergences, 2 * compute_log_losses(probabilities, targets)]


def estimate_loss_increase(
    jackknife: Jackknife, terms: np.ndarray, n_hypotheses: int
) -> LossIncrease:
    """Estimate one omission's increase from its (3, n_predictions) `terms`.

    The p-value and each bound are one-sided, with Bonferroni's correction for `n_hypotheses`.
    """
    from scipy.special import stdtrit

    product, correction, loss = map(jackknife.resampled.average, terms)  # each (n_weightings,)
    # The statistic is 0 without a correction. The inverse sine stabilizes its variance.
    statistic = np.arcsinh(np.nan_to_num(divide_or_nan(product, np.sqrt(abs(correction) * loss))))
    variance = max(jackknife.estimate_variance(statistic))
    variance *= 1 + VARIANCE_DOUBLING_ROWS / jackknife.n_rows
    p_value = min(n_hypotheses * jackknife.compute_p_value(statistic[0], variance), 1.0)

    t_quantile = stdtrit(jackknife.degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / n_hypotheses)
    estimates = statistic[0] + t_quantile * np.sqrt(variance) * np.array([0, -1, 1])
    estimates = estimates.clip(-MAX_STATISTIC, MAX_STATISTIC)
    log_ratios = np.sign(estimates) * np.log1p(np.sinh(estimates) ** 2)
    if not jackknife.data.is_classification:  # from squared errors to errors
        log_ratios /= 2
    mean, low, high = np.expm1(log_ratios).tolist()
    return LossIncrease(mean, low, high, p_value)
