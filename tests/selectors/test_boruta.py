import numpy as np
import pytest
from generated import PLANTED, make_graded_projects, make_projects, split_target
from scipy.stats import binomtest

import attrsel
from attrsel.selectors.boruta import run_binomial_tests


def test_binomial_tests_match_scipy():
    hits = np.arange(21)
    for actual, side in zip(run_binomial_tests(hits, 20, 0.01), ["greater", "less"], strict=True):
        assert actual.tolist() == [binomtest(k, 20, alternative=side).pvalue < 0.01 for k in hits]


@pytest.mark.parametrize("make_table", [make_projects, make_graded_projects])
def test_boruta_keeps_all_relevant_in_any_column_order(make_table):
    X, y = split_target(make_table(300))
    X["correlate"] = X["size"] * np.random.default_rng(1).lognormal(0, 0.1, 300)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.03)
    selector = attrsel.Boruta().fit(X, y)
    assert list(selector.get_feature_names_out()) == [*PLANTED, "correlate"]
    assert attrsel.Boruta().fit(X.iloc[:, ::-1], y).scores_[::-1] == pytest.approx(selector.scores_)


def test_boruta_warns_if_nothing_is_confirmed():
    with pytest.warns(UserWarning, match="No attribute is shown"):
        selector = attrsel.Boruta(max_iter=3).fit(*split_target(make_projects()))
    assert sorted(selector.ranking_) == [1, 2, 2, 2, 2]
