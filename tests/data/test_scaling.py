"""Z-scores, ranks and the compiled scaler, against scikit-learn, SciPy and NumPy."""

import numpy as np
import pytest
from scipy import stats
from sklearn.preprocessing import StandardScaler

from attrsel.data.dataset import slice_evenly
from attrsel.data.scaling import TINY, Scaling, compute_ordinal_ranks, compute_skewness, standardise
from attrsel.data.scaling_kernels import (
    MAX_ROWS_FOR_MOMENTS,
    MEAN_TO_OFFSET_RATIO,
    MIN_SKEWNESS,
    MIN_SKEWNESS_GAIN,
    MIN_TO_KNEE_RATIO,
    fit_scaling,
)

RNG = np.random.default_rng(0)

VALUES = np.where(RNG.random((50, 3)) < 0.1, np.nan, RNG.lognormal(size=(50, 3)))


def fit_reference_scaling(values: np.ndarray) -> Scaling:
    """Fit the "log" scaling to (n_rows, n_columns) `values` in plain NumPy."""
    minimum = np.nan_to_num(np.fmin.reduce(values, axis=0))
    maximum = np.nan_to_num(np.fmax.reduce(values, axis=0))
    values = values[slice_evenly(len(values), MAX_ROWS_FOR_MOMENTS)]
    weights = np.ones(len(values))
    plain = standardise(values)
    skew = compute_skewness(plain.scores, weights, values)

    is_candidate = (minimum >= 0) & (skew > MIN_SKEWNESS)
    min_positive = np.where(values > 0, values, maximum).min(axis=0)
    offset = np.where(minimum > 0, 0.0, np.maximum(min_positive, plain.mean / MEAN_TO_OFFSET_RATIO))
    logarithms = np.log(np.where(is_candidate, values + offset, 1.0))
    logged = standardise(logarithms)
    logged_skew = compute_skewness(logged.scores, weights, logarithms)
    is_logged = is_candidate & (np.abs(logged_skew) < skew - MIN_SKEWNESS_GAIN)

    scale = np.where(is_logged, logged.std, plain.std)
    return Scaling(
        is_logged,
        offset * is_logged,
        knee=np.where(is_logged, (minimum + offset) / MIN_TO_KNEE_RATIO, 1.0),
        centre=np.where(is_logged, logged.mean, plain.mean),
        scale=np.where(scale > TINY, scale, 1.0),
        lowest=minimum,
        highest=maximum,
    )


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_standardise_matches_sklearn(unit):
    expected = StandardScaler().fit_transform(VALUES)
    assert standardise(VALUES * unit).scores == pytest.approx(np.nan_to_num(expected))


def test_standardise_constant_or_empty_column():
    scores, _, std = standardise(np.tile([0.1, np.nan], (7, 1)))
    assert not scores.any() and not std.any()


def test_skewness_matches_scipy():
    actual = compute_skewness(standardise(VALUES).scores, np.ones(50), VALUES)
    assert actual == pytest.approx(stats.skew(VALUES, nan_policy="omit"))


def test_ordinal_ranks_match_scipy():
    values = np.arange(50) ** 2 % 7
    assert np.array_equal(compute_ordinal_ranks(values) + 1, stats.rankdata(values, "ordinal"))


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_weighted_fit_scaling_matches_sklearn(unit):
    weights = np.linspace(0.5, 2, 50)
    expected = StandardScaler().fit_transform(VALUES, sample_weight=weights)
    actual = fit_scaling(VALUES * unit, weights, "standard").transform(VALUES * unit)
    assert actual == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_fit_scaling_matches_reference(unit):
    values = np.column_stack([VALUES, VALUES.round(), -VALUES, np.tile([0.1, np.nan], (50, 1))])
    expected = fit_reference_scaling(values * unit)
    assert 0 < expected.is_logged.sum() < len(expected.is_logged)
    actual = fit_scaling(values * unit, np.ones(50), "log")
    for field, array in vars(expected).items():
        assert getattr(actual, field) == pytest.approx(array, rel=1e-9, abs=0)
