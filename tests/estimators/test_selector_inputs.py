"""Selectors on nominal, duplicate, integer and incomplete columns."""

import numpy as np
import pandas as pd
import pytest
from generated import make_graded_projects, make_projects, split_target
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import attrsel

RANKERS = [attrsel.InfoGain(2), attrsel.ReliefF(2), attrsel.BackwardElimination()]


def test_transform_preserves_nominal_column():
    X, y = split_target(make_projects())
    encoder = make_column_transformer((OneHotEncoder(), ["language"]), remainder="passthrough")
    pipeline = make_pipeline(attrsel.BackwardElimination(), encoder).fit(X, y)
    assert pipeline.transform(X).shape == (80, 5)
    pd.testing.assert_series_equal(pipeline[0].transform(X)["language"], X["language"])


@pytest.mark.parametrize("ranker", RANKERS, ids=repr)
def test_ranking_deterministic_across_ties_and_dtypes(ranker):
    X, y = split_target(make_graded_projects())
    X["twin"] = X["team"]
    expected = ranker.fit(X, y).scores_, ranker.ranking_
    for table in X, X.astype({"team": float}):
        assert np.array_equal(expected, (ranker.fit(table, y).scores_, ranker.ranking_))


def test_missing_value_preserves_rows_and_other_scores():
    table = make_graded_projects()
    expected = attrsel.InfoGain().fit(*split_target(table)).scores_
    table.loc[0, "size"] = np.nan
    assert (
        attrsel.InfoGain().fit(*split_target(table)).scores_[1:].tolist() == expected[1:].tolist()
    )
    assert attrsel.select(table, folds=2).to_dict()["rows"] == 120
