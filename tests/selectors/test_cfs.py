from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import attrsel


def test_cfs_regression_matches_formula_in_any_units():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5)) @ (np.eye(5) + 0.3 * rng.random((5, 5)))
    y = X[:, 0] + X[:, 3] + rng.normal(size=200)
    r = np.abs(np.corrcoef(X.T, y))
    subsets = [list(subset) for size in range(1, 6) for subset in combinations(range(5), size)]
    merits = [r[subset, -1].sum() / np.sqrt(r[np.ix_(subset, subset)].sum()) for subset in subsets]
    selector = attrsel.CFS(locally_predictive=False).fit(X * [1, 1e6, 1, 1e-6, 1], y)
    assert selector.get_support(indices=True).tolist() == subsets[np.argmax(merits)]
    assert selector.merit_ == pytest.approx(max(merits))


def test_cfs_weights_level_indicators_by_frequency():
    rng = np.random.default_rng(0)
    levels = pd.Series(rng.choice(list("abc"), 100, p=[0.6, 0.3, 0.1]))
    y = (levels == "b") + rng.normal(size=100)
    indicators = pd.get_dummies(levels, dtype=float)
    expected = sum(column.mean() * abs(column.corr(y)) for _, column in indicators.items())
    assert attrsel.CFS().fit(levels.to_frame(), y).scores_ == pytest.approx([expected])
