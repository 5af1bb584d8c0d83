"""Strings, masks, indexes and column labels of in-memory tables."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from generated import make_projects, split_target

import attrsel

pytestmark = pytest.mark.usefixtures("stub_analyses")

QUICK = {"folds": 2, "repeats": 1}


@pytest.fixture
def path():
    table = make_projects()
    table["size"] = table["size"].astype(str).mask(table.index % 20 == 3, " ")
    table["team"] = table["team"].astype(str) + " people"
    table.loc[[4, 9], "language"] = "JAVA", "?"
    days = pd.Timestamp(2020, 1, 1) + pd.to_timedelta(np.arange(80) * 37 % 80, "D")
    table.insert(0, "start", days.strftime("%Y-%m-%d"))
    table.to_csv("t.csv", index=False)
    return "t.csv"


@pytest.mark.parametrize(
    "load",
    [pd.read_csv, pl.read_csv, lambda path: pd.read_csv(path, dtype=object, keep_default_na=False)],
)
def test_frame_result_equals_file_result(path, load):
    expected, actual = (attrsel.select(source, **QUICK) for source in (path, load(path)))
    assert actual.attributes.loc[["start", "size"], "kind"].tolist() == ["date", "numeric"]
    assert actual.attributes.equals(expected.attributes) and actual.scores.equals(expected.scores)
    assert np.array_equal(actual.model.predict(path), expected.model.predict(load(path)))


def test_parquet_strings_and_mixed_objects_parsed(path):
    expected = attrsel.read_table(path)
    frame = pd.read_csv(path)
    frame.to_parquet("t.parquet")
    frame["size"] = [cell if cell == " " else float(cell) for cell in frame["size"]]
    for source in "t.parquet", frame:
        pd.testing.assert_frame_equal(attrsel.read_table(source), expected, check_dtype=False)


@pytest.mark.filterwarnings("ignore:.*olumn")
def test_estimator_parses_strings_as_at_fit(path):
    X, y = split_target(pd.read_csv(path))
    parsed, _ = split_target(attrsel.read_table(path))
    network = attrsel.NetworkRegressor().fit(X, y)
    expected = attrsel.NetworkRegressor().fit(parsed, y).predict(parsed)
    np.testing.assert_allclose(network.predict(X), expected)
    np.testing.assert_allclose(network.predict(X.iloc[[4]]), expected[[4]])
    np.testing.assert_allclose(network.predict(parsed), expected)
    with pytest.raises(attrsel.InputError, match=r"'team'.*'3 cats'"):
        network.predict(X.assign(team="3 cats"))


def test_masked_cells_are_missing():
    X = make_projects()[["size", "meetings", "team"]].to_numpy()
    y = make_projects()["effort"].to_numpy()
    mask = np.arange(X.size).reshape(X.shape) % 11 == 0
    masked, with_nan = np.ma.array(np.where(mask, 1e6, X), mask=mask), np.where(mask, np.nan, X)
    masked_y, nan_y = np.ma.array(y, mask=mask[:, 1]), np.where(mask[:, 1], np.nan, y)
    assert attrsel.read_table(masked).equals(attrsel.read_table(with_nan))
    assert attrsel.read_table(masked.astype(int)).isna().to_numpy().tolist() == mask.tolist()
    actual = attrsel.ReliefF().fit(masked, masked_y).scores_
    assert np.array_equal(actual, attrsel.ReliefF().fit(with_nan, pd.Series(nan_y)).scores_)
    assert attrsel.rank(masked, masked_y, method="relieff").summary.rows == (~mask[:, 1]).sum()


@pytest.mark.parametrize("index", [np.arange(80)[::-1], np.arange(80) + 5, np.arange(80) + 100])
def test_conflicting_index_reported(index):
    X, y = split_target(make_projects())
    with pytest.raises(attrsel.InputError, match=r"`target`.*different indexes"):
        attrsel.select(X, y.set_axis(index))
    with pytest.raises(attrsel.InputError, match=r"`weight`.*different indexes"):
        attrsel.select(X, y, weight=pd.Series(1, index))
    with pytest.warns(UserWarning, match="X and y have different indexes"):
        attrsel.ReliefF().fit(X, y.set_axis(index))
    assert attrsel.rank(X.to_numpy(), y.set_axis(index), method="relieff").summary.rows == 80


def test_string_classes_predicted_as_strings():
    X, y = split_target(make_projects())
    y = pd.Series(np.where(y > y.median(), "1", "0"), name="is_large")
    assert attrsel.select(X, y, **QUICK).model.classes_.tolist() == ["0", "1"]


def test_lone_surrogate_rejected_only_if_used():
    table = make_projects().assign(note=pd.Series(["a\ud800"] * 80, dtype=object))
    assert attrsel.rank(table, "effort", ignore="note", method="relieff").summary.rows == 80
    with pytest.raises(attrsel.InputError, match=r"'note' .*not valid Unicode"):
        attrsel.read_table(table)


@pytest.mark.parametrize("labels", [[0, 1, 2], [30, 10, 20], [(1, "a"), (1, "b"), (2, "a")]])
def test_estimators_match_non_string_column_labels(labels):
    X = make_projects()[["size", "meetings", "team"]].set_axis(labels, axis=1)
    y = make_projects()["effort"]
    reordered = X.iloc[:, [2, 0, 1]]
    network = attrsel.NetworkRegressor().fit(X, y)
    assert np.array_equal(network.predict(reordered), network.predict(X))
    for transformer in attrsel.ReliefF(1), attrsel.PrincipalComponents():
        transformer.fit(X, y)
        assert np.array_equal(transformer.transform(reordered), transformer.transform(X))


def test_estimators_reject_other_labels_and_accept_arrays():
    X = make_projects()[["size", "team"]].set_axis([10, 20], axis=1)
    network = attrsel.NetworkRegressor().fit(X, make_projects()["effort"])
    assert np.array_equal(network.predict(X.to_numpy()), network.predict(X))
    with pytest.raises(attrsel.InputError, match="at fit it had '10', '20'"):
        network.predict(X.set_axis([20, 30], axis=1))
