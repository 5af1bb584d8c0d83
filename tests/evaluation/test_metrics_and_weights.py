"""The options for metrics, weights, a fixed subset and a separate test set."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from generated import (
    PLANTED,
    make_graded_projects,
    make_projects,
    make_rare_class_table,
    split_target,
)
from result_text import get_verbose_text
from sklearn.linear_model import LinearRegression, LogisticRegression

import attrsel
from attrsel.config import TableConfig
from attrsel.learners.base import RunContext
from attrsel.learners.registry import BASELINES
from attrsel.preparation.table import prepare_data

pytestmark = pytest.mark.usefixtures("stub_report")

QUICK = {"folds": 3, "repeats": 1}


def make_two_populations(n_rows=400):
    """Let `a` determine the target of the upweighted quarter of the rows, and `b` the rest."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    is_upweighted = np.arange(n_rows) % 4 == 0
    score = np.where(is_upweighted, table["a"], table["b"]) + rng.normal(0, 0.2, n_rows)
    return table.assign(w=np.where(is_upweighted, 50.5, 0.5), y=np.where(score > 0, "yes", "no"))


def test_lower_is_better_metric_signs():
    result = attrsel.select(make_projects(), metric="rmse", only="size", out="out", **QUICK)
    rmse = result.scores["rmse"]
    assert result.summary.difference.mean == pytest.approx(rmse["all"] - rmse["selected"])
    assert result.summary.difference.mean < 0 < result.attributes.loc["size", "loss_if_dropped"]
    compared = attrsel.compare(make_projects(), methods="infogain", keep=1, metric="rmse", **QUICK)
    assert "using all attributes scores best" in repr(compared)


def test_scorer_receives_original_labels():
    table = make_graded_projects(classes=2).replace({"low": 1, "mid": 2}).astype({"grade": int})
    scorer = sklearn.metrics.make_scorer(sklearn.metrics.precision_score, pos_label=2)
    result = attrsel.select(table, metric=scorer, out="out", **QUICK)
    held_out = result.predictions
    expected = sklearn.metrics.precision_score(
        held_out["actual"], held_out["prediction"], pos_label=2
    )
    assert result.scores.loc["selected", "scorer"] == pytest.approx(expected)
    assert result.summary.difference.metric == "scorer"


def test_weights_affect_selection_and_are_scale_invariant():
    table = make_two_populations()
    assert attrsel.select(table, ignore="w", keep=1, **QUICK).selected == ["b"]
    result = attrsel.select(table, weight="w", keep=1, **QUICK)
    assert result.selected == ["a"]
    held_out = result.predictions
    is_correct = held_out["actual"] == held_out["prediction"]
    expected = np.average(is_correct, weights=table["w"][held_out.index])
    assert result.scores.loc["selected", "accuracy"] == pytest.approx(expected)
    rescaled = attrsel.select(table.assign(w=table["w"] * 1024), weight="w", keep=1, **QUICK)
    pd.testing.assert_frame_equal(rescaled.scores, result.scores)


@pytest.mark.parametrize(
    "selector",
    [attrsel.AutoSelector(1), attrsel.InfoGain(1), attrsel.Wrapper(LogisticRegression())],
    ids=repr,
)
def test_selectors_follow_sample_weights(selector):
    table = make_two_populations()
    fitted = selector.fit(table[list("abc")], table["y"], sample_weight=table["w"])
    assert fitted.scores_.argmax() == 0


# The forest draws rows at random, and the lasso its folds. `test_trees` has the forest's weights.
@pytest.mark.parametrize("name", [name for name in BASELINES if name not in ("forest", "lasso")])
def test_baseline_weight_equals_repeated_row(name):
    datasets = (
        prepare_data(TableConfig(table)).data
        for table in (make_projects(81), make_graded_projects(81))
    )
    data = next(filter(BASELINES[name].supports, datasets))
    counts = np.where(data.target > np.quantile(data.target, 0.6), 3, 1)
    weighted = replace(data, weights=counts * 1.0)
    repeated = data.take(np.repeat(np.arange(data.n_rows), counts))
    predicted, expected = (
        BASELINES[name].fit(dataset, RunContext()).predict(data.values)
        for dataset in (weighted, repeated)
    )
    assert predicted == pytest.approx(expected, rel=0.02, abs=0.02)


@pytest.mark.parametrize("weights", [[100] * 120, [1.0, 1.1] * 60], ids=["large", "fractional"])
def test_info_gain_invariant_to_weight_scale(weights):
    X, y = split_target(make_graded_projects())
    scores = attrsel.InfoGain().fit(X, y, sample_weight=weights).scores_
    assert scores == pytest.approx(attrsel.InfoGain().fit(X, y).scores_, abs=0.02)


def test_binary_metrics_use_training_minority_class():
    mostly_fraud = make_rare_class_table(seed=1).sort_values("y")[:45]
    result = attrsel.select(
        make_rare_class_table(), metric="recall", class_weight="fraud=9", test=mostly_fraud, **QUICK
    )
    fraud = result.summary.test_table.per_class[0]
    assert result.test_scores.loc["selected", "f1"] == pytest.approx(fraud.f_measure)
    assert result.test_scores.loc["selected", "recall"] == pytest.approx(fraud.recall)


def test_wrapper_scores_networks_with_scorer():
    X, y = split_target(make_rare_class_table())
    wrapper = attrsel.Wrapper(scoring="roc_auc", search="greedy").fit(X, y)
    assert 0.8 < wrapper.merit_ < 1 and wrapper.support_[:2].all()


def test_wrapper_scorer_receives_original_labels():
    X, y = split_target(make_rare_class_table(300))
    y = np.where(y == "fraud", 1, 2)
    seen = set()

    def score_estimator(estimator, X, y):
        seen.update(y, estimator.classes_)
        return sklearn.metrics.f1_score(y, estimator.predict(X))

    learner = LogisticRegression(class_weight={1: 10, 2: 1})
    by_name, by_function = (
        attrsel.Wrapper(learner, scoring=scorer).fit(X, y) for scorer in ("f1", score_estimator)
    )
    assert seen == {1, 2}
    assert by_name.merit_ == by_function.merit_ < 0.8  # The majority class would score over 0.9.


def test_wrapper_never_selects_undefined_score():
    X, y = split_target(make_projects()[["size", "meetings", "team", "effort"]])

    def score_estimator(estimator, X, y):
        return estimator.score(X, y) if X.shape[1] == 1 else np.nan

    wrapper = attrsel.Wrapper(LinearRegression(), scoring=score_estimator, search="greedy")
    wrapper.fit(X, y)
    assert wrapper.get_feature_names_out().tolist() == ["size"]
    assert np.isfinite(wrapper.scores_).all()


def test_default_metric_falls_back_without_rare_test_rows():
    table = make_rare_class_table(200).sort_values("y").assign(day=np.arange(200))
    result = attrsel.select(table, "y", time="day", screen=False, folds=2)
    assert result.summary.difference.metric == "accuracy"


def test_class_weights_raise_rare_class_recall():
    table = make_rare_class_table()
    unweighted, balanced, by_label = (
        attrsel.select(table, class_weight=class_weight, **QUICK)
        for class_weight in (None, "balanced", {"fraud": 20})
    )
    recalls = [
        result.per_class.loc["fraud", "recall"] for result in (unweighted, balanced, by_label)
    ]
    assert recalls[0] < 0.4 < 0.6 < min(recalls[1:])
    assert balanced.summary.difference.metric == "balanced_accuracy"
    assert by_label.summary.difference.metric == "weighted_accuracy"
    assert "--class-weight fraud=20" in by_label.summary.run.command
    X, y = split_target(table)
    network = attrsel.NetworkClassifier(class_weight={"fraud": 20}).fit(X, y)
    assert np.mean(network.predict(X[y == "fraud"]) == "fraud") > 0.6


def test_only_option_fixes_subset_in_every_fold():
    result = attrsel.select(make_projects(), only=["Size", "meetings"], **QUICK)
    assert result.selected == result.model.selected == ["size", "meetings"]
    assert result.summary.mean_kept == 2 and result.summary.difference.verdict == "loss"
    assert "Not kept, though shown to help: " in get_verbose_text(result)


def test_test_set_shift_and_overlap_reported():
    table = make_projects().assign(year=np.arange(80), site=np.arange(80) // 4)
    new = table[:20].assign(size=table["size"] * 1000, team=np.nan)
    result = attrsel.select(table, "effort", time="year", group="site", test=new, **QUICK)
    notes = " ".join(result.summary.notes)
    for phrase in "units: 'size'", "in training: 'team'", "not new groups", "not forecasts":
        assert phrase in notes
    with pytest.raises(attrsel.InputError, match="Its classes are 'x'"):
        attrsel.select(
            make_graded_projects(),
            test=make_graded_projects().assign(grade="x"),
            progress=pytest.fail,
        )


def test_test_set_scores_final_model_without_affecting_it(run_cli):
    make_projects().to_csv("train.csv", index=False)
    new = make_projects(50, seed=1)
    new[new.columns[::-1]].to_csv("new.csv", index=False, sep=";")
    result = attrsel.select("train.csv", test="new.csv", out="out", **QUICK)
    saved = json.loads(Path("out/result.json").read_text("utf-8"))
    error = np.abs(result.model.predict(new) - new["effort"]).mean()
    assert saved["test"]["selected"]["mae"] == pytest.approx(error)
    assert saved["test"]["all"].keys() == saved["scores"]["all"].keys()
    assert saved["scores"] == attrsel.select("train.csv", **QUICK).to_dict()["scores"]
    assert result.selected == PLANTED
    assert result.model.estimate("new.csv").attrs["scores"]["mae"] == pytest.approx(error)
    assert (
        "Rows that hold the target: 50, with typical error "
        in run_cli("predict", "out", "new.csv")[2]
    )


def test_test_set_with_missing_targets_new_classes_and_duplicates():
    table = make_graded_projects()
    new = pd.concat([make_graded_projects(30, seed=1), table[:5]], ignore_index=True)
    new.loc[[0, 1], "grade"] = [None, "huge"]
    result = attrsel.compare(table, methods="cfs", test=new, **QUICK)
    notes = " ".join(result.summary.datasets[0].notes)
    assert "no grade: 1" in notes and "'huge'" in notes and "5 of 34 rows" in notes
    assert 0.5 < result.test_scores.loc[("table", "cfs"), "accuracy"] <= 33 / 34


def test_unscorable_target_does_not_block_predictions():
    model = attrsel.select(make_projects(), **QUICK).model
    estimates = model.estimate(make_projects(10).assign(effort="to be seen"))
    assert len(estimates) == 10 and not estimates.attrs["scores"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "auc"}, "no metric 'auc' for regression"),
        ({"metric": "f1_macro"}, "cannot score this target"),
        ({"class_weight": "balanced"}, "needs a target of classes"),
        ({"weight": "office"}, "must hold numbers"),
        ({"only": "size", "keep": 1}, "nothing to choose"),
        ({"only": "size", "ignore": "size"}, "both"),
        ({"test": make_projects().drop(columns="team")}, "`test`: .* no column 'team'"),
        ({"test": make_projects().drop(columns="effort")}, "`test`: .* no column 'effort'"),
    ],
)
def test_invalid_options_rejected_before_fitting(options, message):
    with pytest.raises(attrsel.InputError, match=message):
        attrsel.select(make_projects(), progress=pytest.fail, **options)


def test_invalid_weight_error_names_row():
    table = make_projects().assign(w=[1, -2] * 40)
    with pytest.raises(attrsel.InputError, match="holds -2 in row 2"):
        attrsel.select(table, "effort", weight="w")
