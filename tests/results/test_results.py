"""The typed results, and their DataFrames."""

import pickle

import numpy as np
import pandas as pd
import pytest
from generated import PLANTED, make_graded_projects, make_projects

import attrsel


def test_predictions_use_table_index():
    table = (
        make_projects()
        .set_axis([f"P{number}" for number in range(80, 0, -1)])
        .rename_axis("project")
    )
    table.loc["P7", "effort"] = np.nan
    result = attrsel.select(table, folds=4, repeats=2, out="out")
    predictions = result.predictions

    for _, repeat in predictions.groupby("repeat"):
        assert sorted(repeat.index) == sorted(table.index.drop("P7"))
        assert set(repeat["fold"]) == {1, 2, 3, 4}
    assert predictions["actual"].tolist() == table.loc[predictions.index, "effort"].tolist()
    for model, column in ("selected", "prediction"), ("all", "prediction_all"):
        errors = (predictions[column] - predictions["actual"]).abs()
        assert errors.mean() == pytest.approx(result.scores.loc[model, "mae"])
    assert result.reduced.index.equals(table.index)
    saved = pd.read_csv("out/predictions.csv", index_col="project")
    pd.testing.assert_frame_equal(saved, predictions)


def test_predictions_aligned_after_sampling_and_time_sort(monkeypatch):
    monkeypatch.setattr("attrsel.model_selection.outer_folds.MAX_VALIDATION_ROWS", 100)
    table = make_projects(150).assign(day=np.random.default_rng(0).permutation(150))
    table.index = pd.MultiIndex.from_arrays([table["office"].rename("fold"), table.index])
    predictions = attrsel.select(table, "effort", time="day", folds=3, out="out").predictions
    assert len(predictions) == 60
    assert predictions["actual"].tolist() == table.loc[predictions.index, "effort"].tolist()
    saved = pd.read_csv("out/predictions.csv")
    assert len(saved) == 60
    assert saved["fold"].tolist() == predictions["fold"].tolist()


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 7], [False, True]])
def test_predictions_preserve_label_type(labels):
    table = make_graded_projects(classes=2)
    table["grade"] = np.array(labels)[(table["grade"] == "mid").astype(int)]
    result = attrsel.select(table, method="cfs", folds=3)
    predictions = result.predictions.sort_index()
    assert predictions["actual"].tolist() == table["grade"].tolist()
    accuracy = (predictions["prediction"] == predictions["actual"]).mean()
    assert accuracy == pytest.approx(result.scores.loc["selected", "accuracy"])
    is_positive = predictions[f"probability_{labels[1]}"] > 0.5
    assert (is_positive == (predictions["prediction"] == labels[1])).all()


def test_frames_summary_and_json_agree():
    result = pickle.loads(pickle.dumps(attrsel.select(make_projects(), folds=3, repeats=1)))
    saved = result.to_dict()
    assert isinstance(result, attrsel.SelectResult) and isinstance(result.model, attrsel.Model)
    assert result.attributes.reset_index()["name"].tolist() == [
        record["name"] for record in saved["attributes"]
    ]
    assert set(result.attributes.query("selected").index) == set(PLANTED)
    assert result.scores.loc["all"].to_dict() == saved["scores"]["all"]
    assert result.scores.loc["atlm"].to_dict() == saved["baselines"]["atlm"]["scores"]
    assert result.summary.difference.low == saved["difference"]["low"]
    saved["selected"].clear()
    assert result.selected == PLANTED


def test_json_keys_match_manual():
    saved = attrsel.select(make_projects(), folds=2, repeats=1).to_dict()
    assert " ".join(saved) == (
        "data target task classes rows excluded suspects method selected components attributes "
        "loss_metric scores "
        "difference effect_size beats_guessing baselines stability mean_kept has_costs path front "
        "curve bargain effects intervals diagnostics network validation otherwise notes run"
    )
    assert " ".join(saved["attributes"][0]) == (
        "name kind loss_if_dropped loss_low loss_high p_value importance spread direction "
        "direction_of selected selected_share stand_ins cost bundle"
    )
    assert " ".join(saved["diagnostics"]) == "actual predicted lower upper"


def test_compare_frames_indexed_by_table_and_method():
    tables = {"number": make_projects(), "classes": make_graded_projects()}
    result = attrsel.compare(tables, methods="cfs", folds=3, repeats=1)
    predictions = result.predictions.query("data == 'classes' and method == 'cfs'")
    accuracy = (predictions["prediction"] == predictions["actual"]).mean()
    assert accuracy == pytest.approx(result.scores.loc[("classes", "cfs"), "accuracy"])
    assert np.isnan(result.scores.loc[("number", "atlm"), "accuracy"])
    assert result.attributes.loc[("number", "size")].tolist() == [1, 1]


def test_rank_and_inspect_attributes_indexed_by_name():
    table = make_projects().assign(code=np.arange(80))
    ranked = attrsel.rank(table, "effort", method="infogain")
    assert ranked.attributes.loc["size", "rank"] == 1 and ranked.selected is None
    inspected = attrsel.inspect(table, "effort").attributes
    assert inspected.loc["code", "excluded"] == "identifier"
    assert inspected.loc["office", "levels"] == ["north", "south"]
