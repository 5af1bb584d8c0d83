"""The predictive distribution of new rows: their intervals, expected values and total."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from attrsel.data.scaling import TINY
from attrsel.utils.exceptions import InputError

MIN_POSITIVE_FRACTION = 0.95  # of the predictions, for log ratios; the rest are raised to a floor
RATIO_PRIOR_LOG_ODDS = 2.0  # Targets such as effort usually have proportional errors.
MAX_LOG_RATIO = 20.0  # keeps a bound finite under any extrapolation
DEFAULT_COVERAGE = 0.8
MAX_SUPPORTED_COVERAGE = 0.995  # the resolution of the stored quantiles
MAX_DEGREES_OF_FREEDOM = 8  # of the Student's t that extends tails beyond the supported coverage
NORMAL_SCORES = np.linspace(-3, 3, 49)  # the quadrature points for expected values
NORMAL_LEVELS = np.array(list(map(NormalDist().cdf, NORMAL_SCORES)))
NORMAL_WEIGHTS = np.exp(-(NORMAL_SCORES**2) / 2) / np.exp(-(NORMAL_SCORES**2) / 2).sum()
# A total of many rows needs few draws: the shared error sets its bounds, and that is stratified.
MAX_DRAWS = 10_000
MIN_DRAWS = 100
MAX_SIMULATED_ERRORS = 5_000_000
ERRORS_PER_BATCH = 500_000
# Rows with missing values may share a bias, of this fraction of one row's standard deviation.
SHARED_MISSING_FRACTION = 0.2


class ErrorTransform(NamedTuple):
    """The definition of an error: ln(actual / predicted), or actual − predicted."""

    is_log_ratio: bool
    is_nonnegative: bool  # of the target
    floor: float = 0.0  # the minimum denominator of a ratio

    @classmethod
    def choose(cls, target: np.ndarray, rows: np.ndarray, predicted: np.ndarray) -> Self:
        """Choose by Laplace likelihood. `predicted` is for `target[rows]`; `rows` may repeat."""
        min_target = float(target.min())
        differences = cls(is_log_ratio=False, is_nonnegative=min_target >= 0)
        if min_target <= 0 or np.mean(predicted > 0) <= MIN_POSITIVE_FRACTION:
            return differences
        ratios = cls(is_log_ratio=True, is_nonnegative=True, floor=min_target / 2)
        actual = target[rows]
        mean_log_ratio = np.abs(ratios.compute_errors(actual, predicted)).mean()
        ratio_loss = np.log(mean_log_ratio + TINY) + np.log(actual).mean()
        difference_loss = np.log(np.abs(actual - predicted).mean() + TINY)
        prior = RATIO_PRIOR_LOG_ODDS / len(np.unique(rows))
        return ratios if ratio_loss < difference_loss + prior else differences

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Map target `values` to the scale on which errors are differences."""
        return np.log(np.maximum(values, self.floor)) if self.is_log_ratio else values

    def compute_errors(self, actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return self.apply(actual) - self.apply(predicted)

    def add_errors(self, predicted: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Invert `compute_errors`: return the actual values that have these `errors`."""
        if self.is_log_ratio:
            return np.maximum(predicted, self.floor) * np.exp(np.minimum(errors, MAX_LOG_RATIO))
        return np.maximum(predicted + errors, 0.0 if self.is_nonnegative else -np.inf)

    def to_linear(self, errors: np.ndarray) -> np.ndarray:
        """Return what a scale multiplies: (r − 1/r) / 2 for a ratio r.

        Multiplying the logarithm would raise a rare tenfold overrun to a power.
        """
        return np.sinh(errors) if self.is_log_ratio else errors

    def scale_errors(self, errors: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """Multiply (n_rows, n_errors) `errors` by the (n_rows, 2) lower and upper `scales`."""
        scaled = self.to_linear(errors) * np.where(errors < 0, scales[:, :1], scales[:, 1:])
        return np.arcsinh(scaled) if self.is_log_ratio else scaled


class Total(NamedTuple):
    """The sum of the target over some rows.

    Attributes
    ----------
    expected : float
        The sum of the rows' expected values.
    lower, upper : float
        The bounds of its interval.
    """

    expected: float
    lower: float
    upper: float


def check_coverage(coverage: float) -> None:
    if not 0 < coverage < 1:
        raise InputError(f"The coverage must lie between 0 and 1, such as 0.8, not {coverage}.")


def compute_max_coverage(n_errors: float) -> float:
    """Return the probability that a new error is within the range of `n_errors` earlier ones."""
    return min((n_errors - 1) / (n_errors + 1), MAX_SUPPORTED_COVERAGE)


def resolve_coverage(coverage: float, n_errors: float | None) -> tuple[np.ndarray, float]:
    """Return the lower, median and upper quantile levels, and a factor to widen them by."""
    check_coverage(coverage)
    widening = 1.0
    if n_errors is not None and coverage > (limit := compute_max_coverage(n_errors)):
        from scipy.special import stdtrit

        degrees = min(n_errors - 1, MAX_DEGREES_OF_FREEDOM)
        requested, supported = stdtrit(degrees, [(1 + coverage) / 2, (1 + limit) / 2])
        coverage, widening = limit, requested / supported
    return np.array([1 - coverage, 1, 1 + coverage]) / 2, widening


@dataclass(frozen=True)
class Forecast:
    """A row's error is offset + scale · quantile + an independent and a shared normal variable.

    Arrays are (n_rows,) unless stated.
    """

    transform: ErrorTransform
    predicted: np.ndarray
    quantiles: np.ndarray  # (n_scale_models, n_quantiles)
    model_indices: np.ndarray  # into the first axis of `quantiles`
    scales: np.ndarray  # (n_rows, 2): below and above the prediction
    bias_factors: np.ndarray  # multiply the expected values
    offsets: np.ndarray
    independent_stds: np.ndarray
    shared_stds: np.ndarray
    n_errors: float | None = None  # the effective sample size of `quantiles`
    limits: tuple[float, float] | None = None  # of scale · quantile

    def _interpolate_errors(self, levels: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        """Return (len(rows), n_levels) scaled quantiles. `levels` is that shape, or (n_levels,)."""
        n_quantiles = self.quantiles.shape[1]
        indices = self.model_indices[rows, None] * n_quantiles + levels * (n_quantiles - 1)
        left = np.minimum(indices.astype(np.intp), self.quantiles.size - 2)
        quantiles = self.quantiles.ravel()
        errors = quantiles[left] + (indices - left) * np.diff(quantiles)[left]
        errors = self.transform.scale_errors(errors, self.scales[rows])
        return errors if self.limits is None else errors.clip(*self.limits)

    def compute_interval(self, coverage: float) -> np.ndarray:
        """Return (n_rows, 2) bounds, which always contain the prediction."""
        levels, widening = resolve_coverage(coverage, self.n_errors)
        lower, median, upper = self._interpolate_errors(levels, slice(None)).T
        stds = np.hypot(self.independent_stds, self.shared_stds)
        normal_margin = NormalDist().inv_cdf((1 + coverage) / 2) * stds
        lower = self.offsets + median - np.hypot(widening * (median - lower), normal_margin)
        upper = self.offsets + median + np.hypot(widening * (upper - median), normal_margin)
        lower = np.minimum(self.transform.add_errors(self.predicted, lower), self.predicted)
        upper = np.maximum(self.transform.add_errors(self.predicted, upper), self.predicted)
        return np.column_stack([lower, upper])

    @cached_property
    def expected(self) -> np.ndarray:
        offsets = self.offsets
        if self.transform.is_log_ratio:  # the mean of a lognormal variable
            offsets = offsets + self.independent_stds**2 / 2
        means = np.empty(len(self.predicted))
        batch_size = ERRORS_PER_BATCH // len(NORMAL_LEVELS)
        for start in range(0, len(means), batch_size):
            rows = slice(start, start + batch_size)
            errors = offsets[rows, None] + self._interpolate_errors(NORMAL_LEVELS, rows)
            outcomes = self.transform.add_errors(self.predicted[rows, None], errors)
            means[rows] = (outcomes * NORMAL_WEIGHTS).sum(axis=1)
        return self.bias_factors * means

    def estimate_total(
        self, coverage: float, shared_scale: float, groups: np.ndarray, correlation: float
    ) -> Total:
        """Estimate the total by simulation, with a fixed seed so that it is reproducible.

        All rows share an additional error of `shared_scale` times their scales. Errors within
        each of the (n_rows,) `groups` have the given `correlation`.
        """
        levels, widening = resolve_coverage(coverage, self.n_errors)
        expected = float(self.expected.sum())
        totals = self._simulate_totals(shared_scale, groups, correlation)
        lower, median, upper = np.quantile(totals, levels, method="hazen")
        lower = median - widening * (median - lower)
        upper = median + widening * (upper - median)
        if self.transform.is_nonnegative:
            lower = max(lower, 0.0)
        return Total(expected, float(min(lower, expected)), float(max(upper, expected)))

    def _simulate_totals(
        self, shared_scale: float, groups: np.ndarray, correlation: float
    ) -> np.ndarray:
        from scipy.special import ndtr, ndtri

        n_rows = len(self.predicted)
        n_draws = int(np.clip(MAX_SIMULATED_ERRORS // max(n_rows, 1), MIN_DRAWS, MAX_DRAWS))
        rng = np.random.default_rng(0)
        shared_scores = ndtri((np.arange(n_draws) + 0.5) / n_draws)
        shared_stds = np.hypot(self.shared_stds, shared_scale * self.scales.mean(axis=1))
        shared_stds = np.hypot(shared_stds, SHARED_MISSING_FRACTION * self.independent_stds)

        totals = np.zeros(n_draws)
        last_group_scores = None
        order = np.lexsort((*self.scales.T, self.predicted, groups))  # invariant to the row order
        batch_size = ERRORS_PER_BATCH // n_draws
        for start in range(0, n_rows, batch_size):
            rows = order[start : start + batch_size]
            scores = rng.standard_normal((len(rows), n_draws))
            if correlation:
                distinct, group_ids = np.unique(groups[rows], return_inverse=True)
                group_scores = rng.standard_normal((len(distinct), n_draws))
                if start and distinct[0] == groups[order[start - 1]]:
                    group_scores[0] = last_group_scores  # This group spans two batches.
                last_group_scores = group_scores[-1]
                scores *= np.sqrt(1 - correlation)
                scores += np.sqrt(correlation) * group_scores[group_ids]
            errors = self._interpolate_errors(ndtr(scores), rows)
            errors += self.offsets[rows, None] + shared_stds[rows, None] * shared_scores
            if self.independent_stds[rows].any():
                errors += self.independent_stds[rows, None] * rng.standard_normal(errors.shape)
            outcomes = self.transform.add_errors(self.predicted[rows, None], errors)
            totals += self.bias_factors[rows] @ outcomes
        return totals
