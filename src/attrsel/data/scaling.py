"""Column scaling in NumPy: z-scores, ranks, and the fitted `Scaling` of a model's inputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

# "log" is "standard" after a logarithm where that reduces skewness; "range" maps onto [-1, 1].
ScalingMethod = Literal["log", "standard", "range"]

TINY = 1e-300  # replaces 0 in a denominator
# Inputs are clipped this many standard deviations beyond the training range, so that one
# mistyped cell cannot make a prediction infinite.
MAX_EXTRAPOLATION = 3.0
MAX_EXPONENT = 700  # exp overflows above it.


class Standardised(NamedTuple):
    scores: np.ndarray  # (n_rows, n_columns); 0 for a missing cell and in a constant column
    mean: np.ndarray  # (n_columns,)
    std: np.ndarray  # (n_columns,); 0 for a constant column


def standardise(values: np.ndarray, ddof: int = 0) -> Standardised:
    """Centre and scale each column of (n_rows, n_columns) `values`, ignoring NaN.

    `fit_scaling` would load Numba, which screening must not. scikit-learn's StandardScaler takes
    0.5 s to import, and 20 times as long on the small tables that a study scales many times.
    """
    is_missing = np.isnan(values)
    has_missing = is_missing.any()
    scores = np.where(is_missing, 0.0, values)
    counts = np.count_nonzero(~is_missing, axis=0) if has_missing else len(values)
    mean = scores.sum(axis=0) / np.maximum(counts, TINY)
    scores -= mean
    if has_missing:
        scores[is_missing] = 0.0

    # Dividing by the range first prevents overflow and underflow in the squares.
    span = np.fmax(np.fmax.reduce(values, axis=0) - np.fmin.reduce(values, axis=0), 0.0)
    scores /= np.where(span > 0, span, np.inf)
    sums_of_squares = np.einsum("ij,ij->j", scores, scores)
    relative_std = np.sqrt(sums_of_squares / np.maximum(counts - ddof, TINY))
    scores /= np.where(relative_std > 0, relative_std, 1.0)
    return Standardised(scores, mean, relative_std * span)


def compute_skewness(scores: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the skewness of each column of `values` from its z-`scores`, ignoring NaN."""
    total_weight = weights @ ~np.isnan(values)
    return weights @ (scores * scores * scores) / np.maximum(total_weight, TINY)


def normalise_columns(values: np.ndarray) -> np.ndarray:
    """Centre each column and scale it to unit norm, so that dot products are correlations."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    return standardise(values).scores / np.sqrt(np.maximum(counts, 1))


def compute_ranks(values: np.ndarray) -> np.ndarray:
    """Rank along axis 0, from 1 for the minimum. Ties get their mean rank; NaN stays NaN."""
    # scipy.stats.rankdata would take 0.3 s to import.
    return pd.DataFrame(values, copy=False).rank().to_numpy().reshape(values.shape)


def compute_ordinal_ranks(values: np.ndarray) -> np.ndarray:
    """Rank (n,) `values` from 0 to n - 1, breaking ties by index."""
    return np.argsort(np.argsort(values, kind="stable"))


def compute_spearman_matrix(values: np.ndarray) -> np.ndarray:
    """Return the (n_columns, n_columns) rank correlations; 0 for a constant column."""
    ranks = normalise_columns(compute_ranks(values))
    return np.asarray(ranks.T @ ranks)


@dataclass(frozen=True)
class Scaling:
    """An optional logarithm and an affine map per column, fitted by `scaling_kernels`.

    Each field has shape (n_columns,), and its name is a key of the model file.
    """

    is_logged: np.ndarray
    offset: np.ndarray  # added before the logarithm if the column has zeros
    knee: np.ndarray  # Below this, the logarithm is extrapolated linearly.
    centre: np.ndarray
    scale: np.ndarray
    lowest: np.ndarray  # the training range, unscaled
    highest: np.ndarray

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Scale (..., n_columns) `values`."""
        scaled = np.array(values, dtype=float)
        if self.is_logged.any():
            knee = self.knee[self.is_logged]
            shifted = scaled[..., self.is_logged] + self.offset[self.is_logged]
            above_knee = np.maximum(shifted, knee)
            scaled[..., self.is_logged] = np.log(above_knee) + (shifted - above_knee) / knee
        scaled -= self.centre
        scaled /= self.scale
        return scaled

    def inverse_transform(self, scaled: np.ndarray) -> np.ndarray:
        """Undo `transform`. A one-column scaling accepts any shape."""
        values = np.asarray(scaled, dtype=float) * self.scale + self.centre
        unlogged = np.maximum(np.exp(np.minimum(values, MAX_EXPONENT)) - self.offset, 0.0)
        return np.where(self.is_logged, unlogged, values)

    def compute_log_jacobian(self, values: np.ndarray) -> np.ndarray:
        """Return the log derivative of `inverse_transform` where its output is `values`."""
        derivative = np.where(self.is_logged, np.maximum(values + self.offset, self.knee), 1.0)
        return np.asarray(np.log(self.scale) + np.log(derivative))

    @cached_property
    def scaled_range(self) -> np.ndarray:
        """(2, n_columns): the scaled training minimum and maximum."""
        return self.transform(np.stack([self.lowest, self.highest]))
