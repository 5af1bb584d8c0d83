"""The canonical attribute order makes results independent of the column order."""

import numpy as np
import pandas as pd
import pytest
from generated import make_graded_projects, make_projects, split_target

import attrsel
from attrsel.data.dataset import Dataset, compute_canonical_order


@pytest.mark.parametrize(
    "selector", [attrsel.AutoSelector(), attrsel.BackwardElimination()], ids=repr
)
@pytest.mark.parametrize("has_weights", [False, True])
def test_elimination_independent_of_column_order(selector, has_weights):
    X, y = split_target(make_graded_projects(60))
    weights = 1 + np.arange(60) % 3 if has_weights else None
    expected = selector.fit(X, y, sample_weight=weights).path_
    actual = selector.fit(X.iloc[:, ::-1], y, sample_weight=weights).path_
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_networks_independent_of_column_order():
    X, y = split_target(make_projects(400))
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    y = y * np.where(X["meetings"] // 5 % 2, 3, 1)
    order = [4, 2, 3, 0, 1]
    original = attrsel.NetworkRegressor().fit(X, y)
    permuted = attrsel.NetworkRegressor().fit(X.iloc[:, order], y)
    assert original.ensemble_.relu_networks
    assert original.predict(X) == pytest.approx(permuted.predict(X.iloc[:, order]), rel=1e-9)
    assert original.feature_importances_[order] == pytest.approx(permuted.feature_importances_)


def test_canonical_order_ignores_units_and_level_numbering():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=(50, 4)), rng.integers(3, size=(50, 3))])
    recoded = np.column_stack([np.exp(values[:, :4]), (values[:, 4:] + 1) % 3])
    n_levels = np.array([0, 0, 0, 0, 3, 3, 3])
    expected = compute_canonical_order(Dataset(values, n_levels, np.zeros(50)))
    actual = compute_canonical_order(Dataset(recoded, n_levels, np.zeros(50)))
    assert actual.tolist() == expected.tolist()
