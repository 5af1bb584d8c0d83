"""Prediction and explanation by a fitted `Model`."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from generated import PLANTED, make_graded_projects, make_projects

import attrsel

pytestmark = pytest.mark.usefixtures("stub_report")

NEW_ROWS = make_projects(300, seed=1)


@pytest.fixture(scope="module")
def model():
    return attrsel.select(make_projects(), folds=5).model


def test_predict_identical_in_new_process(model):
    model.save("model.attrsel")
    NEW_ROWS.to_csv("new.csv", index=False)
    command = [sys.executable, "-m", "attrsel", "predict", "model.attrsel", "new.csv"]
    subprocess.run([*command, "--out", "actual.parquet"], check=True)
    actual = attrsel.read_table("actual.parquet")
    assert list(actual)[:6] == list(NEW_ROWS)
    assert np.array_equal(actual["prediction"], model.predict(NEW_ROWS))
    assert np.array_equal(actual[["lower", "upper"]], model.predict_interval(NEW_ROWS))


def test_predict_matches_columns_by_name(model):
    reordered = NEW_ROWS[PLANTED[::-1]].rename(columns=str.upper)
    assert np.array_equal(model.predict(reordered), model.predict(NEW_ROWS))
    with pytest.raises(attrsel.InputError, match="no column 'team'"):
        model.predict(NEW_ROWS.drop(columns="team"))


def test_predict_interval_coverage(model):
    lower, upper = model.predict_interval(NEW_ROWS, coverage=0.8).T
    assert NEW_ROWS["effort"].between(lower, upper).mean() == pytest.approx(0.8, abs=0.1)


def test_estimate_contributions_and_similar_rows(model):
    rows = make_projects()[4:7].assign(team=[make_projects()["team"][4], 5, 99])
    actual = model.estimate(rows, explain=True, training=make_projects())
    contributions = actual.filter(like="contribution_").sum(axis=1)
    assert list(actual["typical"] + contributions) == pytest.approx(list(actual["prediction"]))
    assert actual["similar_rows"].iloc[0].startswith("row 5 (effort ")
    assert list(actual["outside_range"]) == ["", "", "team"]


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 7], [False, True]])
def test_predict_preserves_label_type(labels):
    table = make_graded_projects(classes=2)
    table["grade"] = np.array(labels)[(table["grade"] == "mid").astype(int)]
    attrsel.select(table, method="pca", folds=2, out="result")
    model = attrsel.load_model("result")
    assert np.mean(model.predict(table) == table["grade"]) > 0.8
    assert model.predict_proba(table).sum(axis=1) == pytest.approx(1)


def test_save_writes_no_pickle_and_requires_overwrite(model):
    model.save("model.attrsel")
    with zipfile.ZipFile("model.attrsel") as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".json", ".npy"}
    with pytest.raises(attrsel.InputError, match="exists already"):
        model.save("model.attrsel")
