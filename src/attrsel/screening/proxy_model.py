"""Fast proxies for the learner. Their errors decide findings, and are never reported."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from attrsel.data.dataset import Dataset
from attrsel.data.encoding import OneHotEncoder, sort_by_frequency
from attrsel.data.scaling import TINY, compute_skewness, standardise
from attrsel.screening.column_stats import select_relevant_columns
from attrsel.screening.findings import MIN_LOG_ODDS

MAX_LEVELS = 25  # Rarer levels add inputs and explain little.
MAX_Z_SCORE = 4.0  # No single cell should decide a distance.
MAX_KERNEL_ROWS = 360  # Kernel ridge regression is cubic in this.
FOLD_COUNT = 4  # Each fold costs a matrix factorisation.
# As fractions of the target's variance: for a clean target and for a noisy one.
NOISE_VARIANCES = (0.03, 0.5)
MIN_Z_SCORE = 2.6  # Chance gives this once in 100 two-sided tests.

Splits = list[tuple[np.ndarray, np.ndarray]]  # masks of the training rows and the test rows


class ProxyData(NamedTuple):
    """A table as the proxy models take it."""

    inputs: np.ndarray  # (n_rows, n_inputs): standard scores, then indicators of levels
    attribute_of_input: np.ndarray  # (n_inputs,)
    outputs: np.ndarray  # (n_rows, n_outputs), centred, with a total variance of 1

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        is_used = select_relevant_columns(data)
        numeric = np.flatnonzero(is_used & ~data.is_nominal)
        indicators = OneHotEncoder.fit(
            data.values, is_used & data.is_nominal, MAX_LEVELS, drop_first=False
        )
        inputs = np.hstack([_scale(data.values[:, numeric]), indicators.transform(data.values)])
        if data.is_classification:
            outputs = 1.0 * (data.target[:, None] == sort_by_frequency(data.target)[:MAX_LEVELS])
        else:
            outputs = _scale(data.target[:, None])
        outputs -= outputs.mean(axis=0)
        outputs /= np.sqrt(outputs.var(axis=0).sum()) or 1.0
        return cls(inputs - inputs.mean(axis=0), np.append(numeric, indicators.attributes), outputs)

    def compute_residuals(self, omitted: Sequence[int]) -> np.ndarray:
        """Return the (n_rows, n_outputs) residuals of a ridge regression without `omitted`."""
        inputs = self.inputs[:, ~np.isin(self.attribute_of_input, omitted)]
        penalty = (inputs.shape[1] / len(inputs)) ** 2
        weights = _solve_ridge(inputs.T @ inputs, inputs.T @ self.outputs, penalty)
        return np.asarray(self.outputs - inputs @ weights)


def _solve_ridge(gram: np.ndarray, right_side: np.ndarray, penalty: float) -> np.ndarray:
    return np.linalg.solve(gram + penalty * np.eye(len(gram)), right_side)


@np.errstate(all="ignore")
def _scale(values: np.ndarray) -> np.ndarray:
    """Standardise each column, after a logarithm where that more than halves its skewness."""
    # The learners' scaler would load Numba, and has another rule for the logarithm.
    smallest = np.where(values > 0, values, np.inf).min(axis=0)
    logarithms = np.log(np.where(np.isfinite(smallest), np.maximum(values, smallest / 2), 1.0))
    plain, logged = standardise(values).scores, standardise(logarithms).scores
    measure_skewness = partial(compute_skewness, weights=np.ones(len(values)), values=values)
    is_logged = 2 * np.abs(measure_skewness(logged)) < measure_skewness(plain)
    is_logged &= ~(values < 0).any(axis=0)
    return np.where(is_logged, logged, plain).clip(-MAX_Z_SCORE, MAX_Z_SCORE)


def has_trend(column: np.ndarray, outputs: np.ndarray) -> bool:
    """Test whether a cubic in the ranks of `column` predicts (n_rows, n_outputs) `outputs`."""
    observed = np.flatnonzero(~np.isnan(column))
    ranks = pd.Series(column[observed]).rank(pct=True).to_numpy()
    centred = outputs[observed] - outputs[observed].mean(axis=0)
    powers = np.vander(ranks, 4)
    residuals = centred - powers @ np.linalg.lstsq(powers, centred)[0]
    ratio = (np.sum(centred**2) + TINY) / (np.sum(residuals**2) + TINY)
    return (len(observed) - powers.shape[1]) / 2 * math.log(ratio) >= MIN_LOG_ODDS


def compute_distances(inputs: np.ndarray) -> np.ndarray:
    """Return (n_rows, n_rows) Euclidean distances from (n_rows, n_inputs)."""
    products = inputs @ inputs.T
    squared = np.diag(products) + np.diag(products)[:, None] - 2 * products
    return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)


def build_kernels(inputs: np.ndarray) -> list[np.ndarray]:
    """Return (n_rows, n_rows) kernels: a linear one, and its sum with an exponential one."""
    distances = compute_distances(inputs)
    mean_distance = distances.mean() or 1.0
    linear = 1 + 2 * inputs @ inputs.T / mean_distance**2
    return [linear, linear + np.exp(-distances / mean_distance)]


def split_by_group(groups: np.ndarray) -> Splits:
    fold_of_row = pd.factorize(groups)[0] % FOLD_COUNT
    return [(fold_of_row != fold, fold_of_row == fold) for fold in range(FOLD_COUNT)]


def measure_optimism(
    kernels: list[np.ndarray], outputs: np.ndarray, leaky: Splits, strict: Splits, units: np.ndarray
) -> float:
    """Return how much lower the error is on the `leaky` splits than on the `strict` ones.

    That is a fraction of a dummy baseline's error, and 0 if it could be chance.
    Rows that share a value of (n_rows,) `units` count as one observation.
    """
    increase = _cross_validate(kernels, outputs, strict) - _cross_validate(kernels, outputs, leaky)
    is_tested = ~np.isnan(increase)
    increase = increase[is_tested] / (np.abs(outputs).sum(axis=1).mean() or 1.0)
    by_unit = np.bincount(pd.factorize(units[is_tested])[0], increase - increase.mean())
    standard_error = np.linalg.norm(by_unit) / len(increase)
    return float(increase.mean()) if increase.mean() >= MIN_Z_SCORE * standard_error else 0.0


def _cross_validate(kernels: list[np.ndarray], outputs: np.ndarray, splits: Splits) -> np.ndarray:
    """Return (n_rows,) absolute errors of the best kernel ridge regression; NaN if not tested."""
    candidates = []
    for kernel, variance in product(kernels, NOISE_VARIANCES):
        candidates.append(errors := np.full(len(outputs), np.nan))
        for train, test in splits:
            weights = _solve_ridge(kernel[train][:, train], outputs[train], variance)
            errors[test] = np.abs(outputs[test] - kernel[test][:, train] @ weights).sum(axis=1)
    return min(candidates, key=np.nanmean)
