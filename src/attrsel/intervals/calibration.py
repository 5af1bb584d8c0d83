"""Fit an `ErrorModel` to a study's held-out predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from attrsel.data.dataset import Dataset, slice_evenly
from attrsel.data.scaling import TINY
from attrsel.data.schema import Attribute, count_levels
from attrsel.intervals import error_model, scale_model
from attrsel.intervals.forecast import DEFAULT_COVERAGE, ErrorTransform, Forecast
from attrsel.model_selection.splits import Split

MAX_PREDICTIONS = 20_000  # Scales and quantiles have converged by then.
MIN_ERRORS = 2.0  # the minimum effective sample size, whatever the correlation within groups
N_SPACINGS = 10
MAX_SPACING = 5.0  # in tail scales; an exponential tail exceeds it in about 2% of tables
MIN_OUTLIER_FRACTION = 0.1  # A target is reported if winsorizing removes this much of the total.
N_QUANTILES = 401  # evenly spaced from 0 to 1, so that common coverages fall on them
MAX_ERROR_MULTIPLE = 1.5  # limits scale · quantile, relative to the most extreme held-out error
BIAS_PRIOR_STD = 0.3  # of the relative bias of expected values


class CalibrationData(NamedTuple):
    data: Dataset  # with the model's attributes
    splits: Sequence[Split]
    predictions: np.ndarray  # (n_predictions,), for the concatenated test rows of `splits`
    predict: error_model.Predict  # the final model
    top_attributes: np.ndarray  # indices of the attributes that may affect the errors
    optional_attributes: tuple[Attribute, ...]
    optional_values: np.ndarray  # (n_rows, n_optional)
    group_column: str | None
    time_column: str | None


class Calibration(NamedTuple):
    """An error model, and arrays with an entry per held-out row, or for a sample of them."""

    error_model: error_model.ErrorModel
    actual: np.ndarray
    predicted: np.ndarray
    bounds: np.ndarray  # (n_rows, 2), at the default coverage
    outlying_target: float | None  # a target whose winsorized error changes the total


def calibrate_intervals(study: CalibrationData) -> Calibration:
    held_out = _HeldOutErrors(study)
    sensitivity = error_model.MissingSensitivity.measure(
        lambda values: held_out.transform.apply(study.predict(values)),
        study.data.values,
        study.top_attributes,
        held_out.distinct_rows,
    )
    scale_models, forecasts = [], []
    for terms, factors in held_out.fit_terms(sensitivity):
        scales = scale_model.compute_scales(terms, held_out.columns)
        quantiles = held_out.compute_quantiles(scales * factors[held_out.row_ids])
        forecasts.append(held_out.build_forecast(quantiles, scales))
        bias_factor, shared_scale = held_out.fit_bias_factor(forecasts[-1])
        scale_models.append(scale_model.ScaleModel(quantiles, terms, bias_factor))
    scale_models[0], optional_attributes = _drop_unused_columns(scale_models[0], study)

    group_size = error_model.compute_mean_group_size(held_out.groups)
    # Without a group column the groups are duplicate rows, which new rows are assumed not to be.
    correlation = 0.0 if study.group_column is None else held_out.correlation
    model = error_model.ErrorModel(
        held_out.transform,
        tuple(scale_models),
        optional_attributes,
        study.group_column,
        study.time_column,
        held_out.drift,
        held_out.n_errors,
        forecasts[0].limits,
        sensitivity,
        error_model.ErrorDependence(shared_scale, correlation, group_size),
    )
    actual = study.data.target[held_out.distinct_rows]
    predicted = held_out.predicted[held_out.first_indices]
    bounds = forecasts[0].compute_interval(DEFAULT_COVERAGE)[held_out.first_indices]
    return Calibration(model, actual, predicted, bounds, held_out.outlying_target)


def _drop_unused_columns(
    model: scale_model.ScaleModel, study: CalibrationData
) -> tuple[scale_model.ScaleModel, tuple[Attribute, ...]]:
    """Return `model` renumbered, and the optional attributes that it or the drift uses."""
    first_optional = 1 + study.data.n_attributes
    used_columns = {term.column for term in model.terms}
    optional = {
        column: attribute
        for column, attribute in enumerate(study.optional_attributes, first_optional)
        if column in used_columns or attribute.name == study.time_column
    }
    renumbered = {column: index for index, column in enumerate(optional, first_optional)}
    terms = [term._replace(column=renumbered.get(term.column, term.column)) for term in model.terms]
    return model._replace(terms=tuple(terms)), tuple(optional.values())


class _HeldOutErrors:
    """Winsorized held-out errors, without their drift. Arrays are (n_predictions,) unless stated.

    Repeats of the cross-validation predict a row several times.
    """

    def __init__(self, study: CalibrationData) -> None:
        self.study = study
        data = study.data
        test_rows = np.concatenate([split.test for split in study.splits])
        sample = slice_evenly(len(test_rows), MAX_PREDICTIONS)
        self.rows = test_rows[sample]
        self.distinct_rows, self.first_indices, self.row_ids, self.repeat_counts = np.unique(
            self.rows, return_index=True, return_inverse=True, return_counts=True
        )
        self.groups = np.arange(data.n_rows) if data.groups is None else data.groups  # (n_rows,)
        _, self.group_ids, self.group_sizes = np.unique(  # `group_ids` is per distinct row.
            self.groups[self.distinct_rows], return_inverse=True, return_counts=True
        )

        self.predicted = study.predictions[sample]
        self.transform = ErrorTransform.choose(data.target, self.rows, self.predicted)
        if self.transform.is_nonnegative:  # The final model clips its predictions too.
            self.predicted = np.maximum(self.predicted, 0)
        covariates = data.values[self.rows], study.optional_values[self.rows]
        self.columns = np.column_stack([self.predicted, *covariates])  # (n_predictions, n_columns)
        self.errors, self.actual, self.outlying_target = self._winsorize(data.target)

        row_errors = np.bincount(self.row_ids, self.errors) / self.repeat_counts
        self.correlation = error_model.estimate_group_correlation(row_errors, self.group_ids)
        self.weights = self._compute_effective_weights(self.correlation)
        self.n_errors = max(float(self.weights.sum()), MIN_ERRORS)
        self.drift: error_model.Drift | None = None
        self.offsets = np.zeros(len(self.rows))  # the part of each error that the drift explains
        if data.times is not None:
            self.drift, self.offsets = self._fit_drift(data.times, test_rows, sample)
            self.errors = self.errors - self.offsets

    def _winsorize(self, target: np.ndarray) -> tuple[np.ndarray, np.ndarray, float | None]:
        """Return the clipped errors, the matching targets, and any outlier that needs reporting."""
        recorded = target[self.rows]
        raw = self.transform.compute_errors(recorded, self.predicted)
        errors = np.clip(raw, -self._compute_upper_limit(-raw), self._compute_upper_limit(raw))
        implied = self.transform.add_errors(self.predicted, errors)
        actual = np.where(errors == raw, recorded, implied)
        changes = np.bincount(self.rows, np.abs(recorded - actual))
        is_outlier = changes.max() > MIN_OUTLIER_FRACTION * np.abs(actual).sum()
        return errors, actual, float(target[changes.argmax()]) if is_outlier else None

    def _compute_upper_limit(self, errors: np.ndarray) -> float:
        """Return the largest plausible error, so that one typo cannot multiply every total.

        Expected values depend on the tail, so medians will not do. In an exponential tail the
        spacing below the i-th largest value is the scale over i, so later spacings bound the first.
        """
        row_maxima = np.full(len(self.distinct_rows), -np.inf)
        np.maximum.at(row_maxima, self.row_ids, errors)
        tail = np.sort(row_maxima[np.isfinite(row_maxima)])[::-1][1 : N_SPACINGS + 2]
        if len(tail) <= N_SPACINGS:
            return np.inf
        scale = np.mean(-np.diff(tail) * np.arange(2, N_SPACINGS + 2))
        return float(max(tail[0] + MAX_SPACING * scale, 0))

    def _compute_effective_weights(self, correlation: float) -> np.ndarray:
        """Return weights that sum to Kish's effective size, given repeats, weights and groups."""
        weights = self.study.data.row_weights[self.distinct_rows]
        design_effects = 1 + correlation * (self.group_sizes[self.group_ids] - 1)
        weights = weights * weights.sum() / np.sum(weights**2) / design_effects
        return (weights / self.repeat_counts)[self.row_ids]

    def _fit_drift(
        self, times: np.ndarray, test_rows: np.ndarray, sample: slice
    ) -> tuple[error_model.Drift, np.ndarray]:
        """Return the drift, and each error's offset from the training rows of its fold."""
        data, splits = self.study.data, self.study.splits
        final_errors = self.transform.compute_errors(data.target, self.study.predict(data.values))
        drift = error_model.Drift.fit(times, final_errors, len(self.rows) / self.weights.sum())
        means, _ = drift.interpolate(times)
        by_fold = [means[split.test] - means[split.train].mean() for split in splits]
        offsets = np.concatenate(by_fold)[sample]

        periods = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])[sample]
        shifts, shift_std = _estimate_period_shifts(self.errors - offsets, periods)
        # The folds predicted one period ahead, and a random walk continues from there.
        period_length = np.ptp(times[test_rows]) / len(splits) + TINY
        horizons = np.clip((drift.times - times.max()) / period_length, 1, len(self.rows))
        stds = np.hypot(drift.stds, shift_std * np.sqrt(horizons))
        return drift._replace(stds=stds), offsets + shifts

    def fit_terms(
        self, sensitivity: error_model.MissingSensitivity
    ) -> list[scale_model.FittedTerms]:
        """Fit the scale terms to each distinct row's mean absolute error on either side."""
        errors = self.transform.to_linear(self.errors)
        # Absolute errors are much less correlated within a group than signed errors.
        weights = self._compute_effective_weights(self.correlation**2)
        sides = [weights * is_on_side for is_on_side in (errors < 0, errors >= 0)]
        counts = np.column_stack([np.bincount(self.row_ids, side) for side in sides])
        sums = np.column_stack([np.bincount(self.row_ids, side * np.abs(errors)) for side in sides])

        study, columns = self.study, self.columns[self.first_indices]
        optional = range(1 + study.data.n_attributes, columns.shape[1])
        is_nominal = [False, *study.data.is_nominal, *(count_levels(study.optional_attributes) > 0)]
        nullable = 1 + sensitivity.attributes[sensitivity.has_missing_term]
        terms = [scale_model.build_missing_term(index) for index in nullable.tolist()]
        for index in scale_model.PREDICTION_COLUMN, *(1 + study.top_attributes).tolist(), *optional:
            terms += scale_model.build_candidate_terms(index, columns[:, index], is_nominal[index])
        is_nullable = np.isnan(columns).sum(axis=0) >= error_model.MIN_MISSING_ROWS
        terms += [scale_model.build_missing_term(index) for index in optional if is_nullable[index]]
        regression = scale_model.ScaleRegression(columns, sums / (counts + TINY), counts)
        return regression.fit(terms, optional.start)

    def compute_quantiles(self, scales: np.ndarray) -> np.ndarray:
        """Return the quantiles of the errors divided by (n_predictions, 2) `scales`."""
        errors = self.transform.scale_errors(self.errors[:, None], 1 / scales)[:, 0]
        order = np.argsort(errors)
        weights = self.weights[order] / self.weights.sum()
        # A new row is one more error, so a small sample needs slightly wider levels.
        levels = (np.linspace(0, 1, N_QUANTILES) * (self.n_errors + 1) - 0.5) / self.n_errors
        return np.interp(levels, np.cumsum(weights) - weights / 2, errors[order])

    def build_forecast(self, quantiles: np.ndarray, scales: np.ndarray) -> Forecast:
        zeros = np.zeros(len(self.rows))
        lower = float(MAX_ERROR_MULTIPLE * self.errors.min(initial=0))
        upper = float(MAX_ERROR_MULTIPLE * self.errors.max(initial=0))
        return Forecast(
            self.transform,
            self.predicted,
            quantiles[None],
            model_indices=zeros.astype(np.intp),
            scales=scales,
            bias_factors=zeros + 1,
            offsets=self.offsets,
            independent_stds=zeros,
            shared_stds=zeros,
            limits=(lower, upper),
        )

    def fit_bias_factor(self, forecast: Forecast) -> tuple[float, float]:
        """Return the factor that matches expected values to the actual total, and the shared scale.

        The latter is that total's standard error, which bounds the precision of expected values.
        """
        expected, weights = forecast.expected, self.study.data.row_weights[self.rows]
        can_scale = self.transform.is_nonnegative and weights @ expected > 0
        ratio = (weights @ self.actual) / (weights @ expected) if can_scale else 1.0
        residuals = weights * (self.actual - ratio * expected)
        group_sums = np.bincount(self.group_ids[self.row_ids], residuals)
        bessel_factor = np.sqrt(len(group_sums) / max(len(group_sums) - 1, 1))
        standard_error = error_model.compute_norm(group_sums) * bessel_factor
        slopes = ratio * expected if self.transform.is_log_ratio else 1.0
        shared_scale = float(standard_error / (weights @ (slopes * forecast.scales.mean(axis=1))))
        if not can_scale or not ratio:
            return 1.0, shared_scale
        relative_error = standard_error / (weights @ self.actual)
        shrinkage = BIAS_PRIOR_STD**2 / (BIAS_PRIOR_STD**2 + relative_error**2)
        return float(ratio**shrinkage), shared_scale


def _estimate_period_shifts(errors: np.ndarray, periods: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the (n_predictions,) random effects of `periods`, and their standard deviation.

    A fold that was trained before a level shift misses all later rows equally, but the final model
    has learned that shift. Such errors are therefore a variance that new rows share, not a bias.
    """
    periods, sizes, means, within_variance = error_model.summarize_periods(errors, periods)
    offsets = means - np.median(means)
    variance = max(np.mean(offsets**2 - within_variance / sizes), 0.0)
    shrinkage = variance / (variance + within_variance / sizes + TINY)
    return (shrinkage * offsets)[periods], float(np.sqrt(variance))
