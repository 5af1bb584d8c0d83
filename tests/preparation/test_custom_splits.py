"""Splitters and lists of splits, in studies and in selectors."""

import numpy as np
import pytest
from generated import PLANTED, make_graded_projects, make_projects, split_target
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)

import attrsel

TABLE = make_projects(100)

pytestmark = pytest.mark.usefixtures("stub_analyses")


def get_test_rows(result):
    return [rows.index.tolist() for _, rows in result.predictions.groupby(["repeat", "fold"])]


@pytest.mark.parametrize(
    "splitter",
    [
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
        ShuffleSplit(3, test_size=0.4, random_state=0),
        TimeSeriesSplit(3),
        PredefinedSplit(np.where(np.arange(100) % 3, -1, 0)),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_folds_match_splitter_despite_dropped_rows(splitter):
    table = TABLE.copy()
    table.loc[[3, 60], "effort"] = np.nan
    result = attrsel.select(table, folds=splitter)
    expected = [[row for row in test if row not in (3, 60)] for _, test in splitter.split(table)]
    assert get_test_rows(result) == expected
    assert result.summary.validation.in_time_order == isinstance(splitter, TimeSeriesSplit)
    assert "given split" in result.to_html()
    lower, upper = result.model.predict_interval(make_projects(300, seed=1)).T
    assert make_projects(300, seed=1)["effort"].between(lower, upper).mean() > 0.7


def test_compare_accepts_split_generator():
    X, y = split_target(make_graded_projects())
    splitter = StratifiedKFold(3, shuffle=True, random_state=1)
    actual = [
        attrsel.compare(X, y, methods="cfs", folds=folds).predictions
        for folds in (splitter, splitter.split(X, y))
    ]
    assert actual[0].equals(actual[1])


def test_weka_splitter_matches_default_weka_folds():
    options = {"methods": "none", "learner": attrsel.WekaMLPClassifier(epochs=20), "screen": False}
    expected = attrsel.compare(make_graded_projects(), **options)
    assert attrsel.compare(
        make_graded_projects(), folds=attrsel.WekaKFold(), **options
    ).scores.equals(expected.scores)


def test_splitter_receives_groups():
    groups = np.arange(100) % 10
    result = attrsel.select(TABLE, group=groups, method="cfs", folds=GroupKFold(2))
    assert [len(set(groups[rows])) for rows in get_test_rows(result)] == [5, 5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": KFold(3), "group": np.arange(100) % 10}, "both sides of a split"),
        ({"folds": KFold(3), "time": np.arange(100)}, "later by time"),
        ({"folds": KFold(3), "repeats": 2}, "RepeatedKFold"),
        ({"folds": GroupKFold(3)}, "'groups' parameter"),
        ({"folds": [(range(60), range(50, 100))]}, "on both sides"),
        ({"folds": [(range(60), [100])]}, "cannot split these 100 rows"),
        ({"folds": [1, 2, 3]}, "cannot split"),
        ({"folds": []}, "needs splits"),
        ({"method": attrsel.ReliefF(cv=[([0, 1], [2])])}, "a number or a splitter"),
        ({"method": attrsel.ReliefF(cv=KFold(3)), "time": np.arange(100)}, "trains on later rows"),
        ({"method": attrsel.ReliefF(cv=KFold(3)), "group": np.arange(100) % 10}, "study's groups"),
    ],
)
def test_invalid_splits_rejected(options, message):
    with pytest.raises(attrsel.InputError, match=message):
        attrsel.select(TABLE, **options)


def test_folds_separating_duplicates_noted():
    table = TABLE.iloc[np.tile(np.arange(50), 2)]
    notes = attrsel.select(table, method="none", folds=KFold(2)).summary.notes
    assert any("The given folds separate them" in note for note in notes)


@pytest.mark.parametrize(
    "selector", [attrsel.AutoSelector, attrsel.BackwardElimination, attrsel.Wrapper]
)
def test_selector_accepts_splitter_or_split_list(selector):
    X, y = split_target(make_projects(200))
    by_splitter = selector(cv=TimeSeriesSplit(3)).fit(X, y)
    by_list = selector(cv=list(TimeSeriesSplit(3).split(X))).fit(X, y)
    assert list(by_splitter.get_feature_names_out()) == PLANTED
    assert by_splitter.scores_.tolist() == by_list.scores_.tolist()
    assert by_splitter.scores_.tolist() != selector(cv=3).fit(X, y).scores_.tolist()


def test_wrapper_merit_equals_cross_val_score():
    X, y = TABLE[["size", "team", "meetings"]], TABLE["effort"]
    cv = TimeSeriesSplit(3)
    actual = attrsel.Wrapper(LinearRegression(), cv=cv, scoring="r2").fit(X, y)
    expected = cross_val_score(LinearRegression(), actual.transform(X), y, cv=cv).mean()
    assert actual.merit_ == pytest.approx(expected)


def test_method_splitter_nested_in_each_fold():
    method = attrsel.BackwardElimination(cv=KFold(3))
    assert attrsel.select(TABLE, method=method, folds=2).selected == PLANTED
