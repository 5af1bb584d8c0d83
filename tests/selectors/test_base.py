import pytest
from generated import make_projects
from selector_data import make_normal_frame

import attrsel


@pytest.mark.parametrize("size", [None, 2])
def test_ranker_ties_independent_of_column_order(size):
    X, rng = make_normal_frame(100, 12)
    y = X.x10 + X.x11 + rng.normal(size=100)
    forward = attrsel.InfoGain(size).fit(X, y)
    backward = attrsel.InfoGain(size).fit(X.iloc[:, ::-1], y)
    assert (forward.scores_ == 0).sum() >= 10
    assert forward.ranking_.tolist() == backward.ranking_[::-1].tolist()
    assert forward.support_.tolist() == backward.support_[::-1].tolist()
    assert {"x10", "x11"} <= set(forward.get_feature_names_out())
    assert forward.support_.sum() <= 5


def test_ranker_lists_required_attribute_by_score():
    expected = attrsel.rank(make_projects(), method="relieff", require=[]).to_dict()
    actual = attrsel.rank(make_projects(), method="relieff", require=["office"]).to_dict()
    assert actual["attributes"] == expected["attributes"]
