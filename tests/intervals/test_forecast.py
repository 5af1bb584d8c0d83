"""A forecast's total against the closed form."""

import numpy as np
import pytest
from scipy.stats import norm

from attrsel.intervals.forecast import ErrorTransform, Forecast


@pytest.mark.parametrize(("n_groups", "correlation"), [(300, 0.0), (3, 0.5), (1, 0.9)])
def test_total_of_normal_errors_matches_closed_form(n_groups, correlation):
    n_rows, shared_scale = 300, 0.1
    quantiles = norm.ppf(np.linspace(0, 1, 401).clip(0.0005, 0.9995))
    zeros = np.zeros(n_rows)
    forecast = Forecast(
        ErrorTransform(is_log_ratio=False, is_nonnegative=False),
        predicted=zeros + 7,
        quantiles=quantiles[None],
        model_indices=zeros.astype(int),
        scales=np.full((n_rows, 2), 2.0),
        bias_factors=zeros + 1,
        offsets=zeros,
        independent_stds=zeros,
        shared_stds=zeros,
    )
    total = forecast.estimate_total(0.8, shared_scale, np.arange(n_rows) % n_groups, correlation)
    variance = n_rows * (1 + correlation * (n_rows / n_groups - 1)) + (n_rows * shared_scale) ** 2
    assert total.expected == pytest.approx(7 * n_rows)
    assert total.upper - total.lower == pytest.approx(2 * 2 * 1.2816 * variance**0.5, rel=0.04)
