"""A model's error distribution, with the effects of drift, missing values and extrapolation."""

from collections.abc import Callable
from itertools import product
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from attrsel.data.dataset import slice_evenly
from attrsel.data.scaling import TINY, compute_ordinal_ranks, compute_ranks
from attrsel.data.schema import Attribute
from attrsel.intervals.forecast import DEFAULT_COVERAGE, ErrorTransform, Forecast, Total
from attrsel.intervals.scale_model import ScaleModel, compute_scales

MAX_PERIODS = 20
MIN_ROWS_PER_PERIOD = 4
# The prior probability of each amplitude of a trend or random walk over the whole history. The
# amplitudes and the next constant are in standard deviations of one error.
AMPLITUDE_PRIORS = {0.0: 0.6, 0.3: 0.15, 1.0: 0.15, 3.0: 0.07, 10.0: 0.03}
MEAN_PRIOR_VARIANCE = 100.0  # an almost flat prior
MAX_RELATIVE_ERROR = 4.0  # in mean absolute errors; limits an outlier's effect on its period
# The history spans times 0 to 1. The drift is constant beyond the last of these.
FUTURE_TIMES = (1.0, 1.1, 1.25, 1.5, 2.0, 3.0)
DEFAULT_TIME = 1.1  # of a new row whose time is missing
MIN_SHIFT_Z_SCORE = 2.0

MAX_SENSITIVITY_ROWS = 300  # enough to estimate an effect's size to a few percent
MIN_MISSING_ROWS = 15  # With fewer missing values, the sensitivity is better than a `ScaleTerm`.
SLOPE_RELATIVE_STD = 0.5  # the uncertainty of an attribute's slope beyond its training range
STDS_PER_RANGE = 4.0  # the approximate width of an attribute's range
NOVELTY_PER_RANGE = SLOPE_RELATIVE_STD * STDS_PER_RANGE
MAX_EXTRAPOLATION = 10.0  # in training ranges; a value further out is probably a typo
MAX_RATIO_EXTRAPOLATION = 1.0  # lower, because the bounds of a ratio grow exponentially

Predict = Callable[[np.ndarray], np.ndarray]


class Drift(NamedTuple):
    """The mean error over time. The arrays are (n_times,) interpolation knots.

    The periods' mean errors are modelled as a linear trend, a random walk and noise, averaged over
    the amplitudes of the first two by their posterior probabilities.
    """

    times: np.ndarray
    means: np.ndarray  # relative to the mean error of the whole history
    stds: np.ndarray  # of `means`
    default_time: float

    @classmethod
    def fit(cls, times: np.ndarray, errors: np.ndarray, design_effect: float) -> Self:
        """Fit the final model's (n_rows,) `errors`. `design_effect` rows count as one."""
        start, span = times.min(), np.ptp(times)
        n_periods = np.clip(len(times) // MIN_ROWS_PER_PERIOD, 2, MAX_PERIODS)
        edges = np.quantile(times, np.linspace(0, 1, n_periods, endpoint=False))
        errors = errors - np.median(errors)
        limit = MAX_RELATIVE_ERROR * np.abs(errors).mean()
        periods = np.searchsorted(edges, times, side="right")
        periods, sizes, means, variance = summarize_periods(errors.clip(-limit, limit), periods)
        unit = np.sqrt(variance) + TINY

        observed = np.bincount(periods, (times - start) / span) / sizes
        knots = np.union1d(observed, FUTURE_TIMES)
        means, stds = _compute_posterior(observed, means / unit, design_effect / sizes, knots)
        default_time = float(start + span * DEFAULT_TIME)
        return cls(start + span * knots, unit * means, unit * stds, default_time)

    def interpolate(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and standard deviations at `times`."""
        times = np.where(np.isnan(times), self.default_time, times)
        return np.interp(times, self.times, self.means), np.interp(times, self.times, self.stds)

    @property
    def significant_shift(self) -> float | None:
        """The mean error at `default_time`, if it differs significantly from 0."""
        (mean,), (std,) = self.interpolate(np.array([self.default_time]))
        return float(mean) if abs(mean) > MIN_SHIFT_Z_SCORE * std else None


def summarize_periods(errors: np.ndarray, periods: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return `periods` renumbered from 0, their sizes, their means and the pooled variance."""
    _, periods, sizes = np.unique(periods, return_inverse=True, return_counts=True)
    means = np.bincount(periods, errors) / sizes
    variance = np.sum((errors - means[periods]) ** 2) / max(len(errors) - len(sizes), 1)
    return periods, sizes, means, variance


def _compute_posterior(
    observed: np.ndarray, values: np.ndarray, noise_variances: np.ndarray, knots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centred mean and the std at `knots` of a mixture of Gaussian processes."""
    is_observed = np.isin(knots, observed)
    weights = np.zeros(len(knots))
    weights[is_observed] = (1 / noise_variances) / (1 / noise_variances).sum()
    centring = np.eye(len(knots)) - weights
    noise = np.diag(noise_variances)

    log_odds, means, variances = [], [], []
    for trend, walk in product(AMPLITUDE_PRIORS, repeat=2):
        kernel = trend**2 * np.outer(knots, knots) + walk**2 * np.minimum.outer(knots, knots)
        covariance = kernel[np.ix_(is_observed, is_observed)] + MEAN_PRIOR_VARIANCE + noise
        precision = np.linalg.inv(covariance)
        cross = centring @ kernel[:, is_observed]  # (n_knots, n_observed)
        means.append(cross @ precision @ values)
        variances.append(np.diag(centring @ kernel @ centring.T - cross @ precision @ cross.T))
        deviance = values @ precision @ values + np.linalg.slogdet(covariance).logabsdet
        log_odds.append(np.log(AMPLITUDE_PRIORS[trend] * AMPLITUDE_PRIORS[walk]) - deviance / 2)

    odds = np.exp(np.array(log_odds) - max(log_odds))
    mean = np.average(means, axis=0, weights=odds)
    variance = np.average(np.add(variances, (means - mean) ** 2), axis=0, weights=odds)
    return mean, np.sqrt(np.maximum(variance, 0))


class MissingSensitivity(NamedTuple):
    """The change in the predictions when attributes are missing, in the units of an error."""

    attributes: np.ndarray  # (n_measured,) indices among the model's attributes
    # (n_measured, rank) factor of the effects' second moments, whose squares could overflow
    covariance_root: np.ndarray
    has_missing_term: np.ndarray  # (n_measured,): whether the scale model covers missing values

    @classmethod
    def measure(
        cls, predict: Predict, values: np.ndarray, attributes: np.ndarray, test_rows: np.ndarray
    ) -> Self:
        sample = values[slice_evenly(len(values), MAX_SENSITIVITY_ROWS)]
        effects = compute_missing_effects(predict, sample, attributes)
        for effect, attribute in zip(effects, attributes, strict=True):
            if effect.any():
                is_observed = ~np.isnan(sample[:, attribute])
                effect *= _estimate_std(effect[is_observed]) / compute_norm(effect)
        n_missing = np.isnan(values[np.ix_(test_rows, attributes)]).sum(axis=0)
        return cls(attributes, np.linalg.qr(effects.T).R.T, n_missing >= MIN_MISSING_ROWS)

    def compute_stds(self, amounts: np.ndarray) -> np.ndarray:
        """Return (n_rows,) stds for (n_rows, n_measured) `amounts` of missingness; 1 is missing."""
        stds = np.zeros(len(amounts))
        is_affected = amounts.any(axis=1)
        stds[is_affected] = compute_norm(amounts[is_affected] @ self.covariance_root)
        return stds


def compute_missing_effects(
    predict: Predict, values: np.ndarray, attributes: np.ndarray
) -> np.ndarray:
    """Return (len(attributes), n_rows[, n_classes]) predictions minus those with each masked."""
    predicted = predict(values)
    effects = np.empty((len(attributes), *predicted.shape))
    for effect, attribute in zip(effects, attributes, strict=True):
        masked = values.copy()
        masked[:, attribute] = np.nan
        effect[:] = predicted - predict(masked)
    return effects


def compute_level_novelty(n_levels: np.ndarray) -> np.ndarray:
    """Return an unseen level's amount of missingness, which a few levels' variance understates."""
    n_levels = np.maximum(n_levels, 2)
    return np.asarray(np.sqrt((n_levels + 1) / (n_levels - 1)))


def compute_norm(vectors: np.ndarray) -> np.ndarray:
    """Return the Euclidean norm along the last axis, without overflow."""
    return np.hypot.reduce(np.abs(vectors), axis=-1)


def _estimate_std(effects: np.ndarray) -> float:
    """Return the root mean square, or more if a normal interval would miss the default coverage."""
    z_score = NormalDist().inv_cdf((1 + DEFAULT_COVERAGE) / 2)
    quantile_std = np.quantile(np.abs(effects), DEFAULT_COVERAGE) / z_score
    return float(max(quantile_std, compute_norm(effects) / np.sqrt(len(effects))))


class ErrorDependence(NamedTuple):
    """The dependence that keeps the errors of many rows from cancelling."""

    shared_scale: float  # of the error that all rows share, relative to each row's scale
    correlation: float  # between two errors of one group
    group_size: float  # the mean size of a training row's group


def compute_mean_group_size(groups: np.ndarray) -> float:
    """Return the size of a row's group, averaged over the (n_rows,) `groups`."""
    _, sizes = np.unique(groups, return_counts=True)
    return float(np.average(sizes, weights=sizes))


def estimate_group_correlation(errors: np.ndarray, groups: np.ndarray) -> float:
    """Return the intraclass rank correlation, weighting groups by rows and not by pairs."""
    _, group_ids, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    has_pairs = sizes > 1
    if not has_pairs.any():
        return 0.0
    ranks = compute_ranks(errors)
    scores = (ranks - ranks.mean()) / (ranks.std() + TINY)
    products = np.bincount(group_ids, scores) ** 2 - np.bincount(group_ids, scores**2)
    sizes = sizes[has_pairs]
    return float(np.clip((products[has_pairs] / (sizes - 1)).sum() / sizes.sum(), 0, 1))


class IntervalCovariates(NamedTuple):
    """The properties of new rows that determine their intervals."""

    values: np.ndarray  # (n_rows, n_attributes)
    n_levels: np.ndarray  # (n_attributes,)
    is_unseen: np.ndarray  # (n_rows, n_attributes): levels that the training set lacks
    extrapolation: np.ndarray  # (n_rows, n_attributes): distance outside, in training ranges
    optional_values: np.ndarray  # (n_rows, n_optional)
    is_unavailable: np.ndarray  # (n_rows, n_optional): an absent column or an unseen level

    @property
    def is_missing(self) -> np.ndarray:
        return np.isnan(self.values) | self.is_unseen

    def supports(self, model: ScaleModel) -> np.ndarray:
        """Return an (n_rows,) mask of the rows that have the optional columns of `model`."""
        first_optional = 1 + self.values.shape[1]
        nullable = {term.column for term in model.terms if term.kind == "blank"}
        mask = np.ones(len(self.values), bool)
        for column in {term.column for term in model.terms if term.column >= first_optional}:
            mask &= ~self.is_unavailable[:, column - first_optional]
            if column not in nullable:
                mask &= ~np.isnan(self.optional_values[:, column - first_optional])
        return mask


class ErrorModel(NamedTuple):
    """A model's error distribution. A model file of format 1 has only the first two fields."""

    transform: ErrorTransform
    # A row uses the first model whose optional columns it has. The last model needs none.
    scale_models: tuple[ScaleModel, ...]
    optional_attributes: tuple[Attribute, ...] = ()  # used by intervals, but not by predictions
    group_column: str | None = None
    time_column: str | None = None  # the optional attribute that `drift` depends on
    drift: Drift | None = None
    n_errors: float | None = None  # the effective sample size of the held-out errors
    limits: tuple[float, float] | None = None  # of scale · quantile
    sensitivity: MissingSensitivity | None = None
    dependence: ErrorDependence | None = None

    @property
    def extrapolation_limit(self) -> float:
        return MAX_RATIO_EXTRAPOLATION if self.transform.is_log_ratio else MAX_EXTRAPOLATION

    def build_forecast(self, predicted: np.ndarray, rows: IntervalCovariates) -> Forecast:
        columns = np.column_stack([predicted, rows.values, rows.optional_values])
        model_indices = np.zeros(len(predicted), np.intp)
        scales = np.ones((len(predicted), 2))
        for index, model in reversed(list(enumerate(self.scale_models))):
            mask = rows.supports(model)
            model_indices[mask] = index
            scales[mask] = compute_scales(model.terms, columns[mask])

        offsets, drift_stds = np.zeros((2, len(predicted)))
        if self.drift is not None:
            names = [attribute.name for attribute in self.optional_attributes]
            times = rows.optional_values[:, names.index(str(self.time_column))]
            offsets, drift_stds = self.drift.interpolate(times)
        missing_stds, novelty_stds = self._compute_input_stds(rows)
        return Forecast(
            self.transform,
            predicted,
            np.array([model.quantiles for model in self.scale_models]),
            model_indices,
            scales,
            np.array([model.bias_factor for model in self.scale_models])[model_indices],
            offsets,
            independent_stds=missing_stds,
            shared_stds=np.hypot(novelty_stds, drift_stds),
            n_errors=self.n_errors,
            limits=self.limits,
        )

    def _compute_input_stds(self, rows: IntervalCovariates) -> tuple[np.ndarray, np.ndarray]:
        """Return (n_rows,) stds for missing values, and for unseen levels and extrapolation."""
        if self.sensitivity is None:
            return np.zeros(len(rows.values)), np.zeros(len(rows.values))
        measured, _, has_missing_term = self.sensitivity
        is_unseen = rows.is_unseen[:, measured]
        missing = 1.0 * (np.isnan(rows.values[:, measured]) & ~is_unseen & ~has_missing_term)
        extrapolation = np.minimum(rows.extrapolation[:, measured], self.extrapolation_limit)
        novelty = is_unseen * compute_level_novelty(rows.n_levels[measured])
        novelty += NOVELTY_PER_RANGE * extrapolation
        return self.sensitivity.compute_stds(missing), self.sensitivity.compute_stds(novelty)

    def estimate_total(
        self, forecast: Forecast, coverage: float, groups: np.ndarray | None
    ) -> Total:
        """Estimate the total. If `groups` is None, assume groups of the training set's size."""
        assert self.dependence is not None
        shared_scale, correlation, group_size = self.dependence
        if groups is None:
            n_groups = max(round(len(forecast.predicted) / group_size), 1)
            groups = compute_ordinal_ranks(forecast.predicted) % n_groups
        return forecast.estimate_total(coverage, shared_scale, groups, correlation)
