import numpy as np
import pandas as pd
import pytest
from generated import make_projects, split_target

import attrsel
from attrsel.data.dataset import Dataset
from attrsel.selectors.search.backward import AttributeCorrelations
from attrsel.stats.association import choose_ridge_penalty


def test_path_continues_past_requested_size():
    selector = attrsel.BackwardElimination(n_features_to_select=2).fit(
        *split_target(make_projects())
    )
    assert selector.path_["attributes"].tolist() == [5, 4, 3, 2, 1, 0]
    assert sorted(selector.ranking_) == [1, 1, 2, 3, 4]
    assert selector.support_.sum() == 2


def test_unique_variance_matches_ridge_regression():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5))).rank()
    ranks = np.array([[2, 0, 4, 1, 3]])
    data = Dataset(X.to_numpy(), np.zeros(5, int), np.zeros(200))
    (actual,) = AttributeCorrelations(data, np.ones((1, 5), bool)).compute_unique_variance(ranks, 5)

    correlations = X.corr().to_numpy()
    for attribute, rank in enumerate(ranks[0]):
        is_better = ranks[0] < rank
        vector = correlations[attribute, is_better]
        ridge = choose_ridge_penalty(5, 200) * np.eye(rank)
        matrix = correlations[np.ix_(is_better, is_better)] + ridge
        assert actual[attribute] == pytest.approx(1 - vector @ np.linalg.solve(matrix, vector))
