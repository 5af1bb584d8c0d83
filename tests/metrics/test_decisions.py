"""Decision thresholds for metrics that the most probable class does not maximise."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, log_loss

import attrsel
from attrsel.data.dataset import Dataset
from attrsel.metrics.decisions import choose_decision_weights, has_optimal_threshold
from attrsel.metrics.scores import ScoredRows, build_metrics
from attrsel.metrics.sklearn_scorer import make_scorer_metric

QUICK = {"folds": 3, "repeats": 1}


def make_weak_signal_table(n_rows=900, strength=1.1, seed=0):
    """Make a rare class whose probability seldom reaches one half."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=list("abc"))
    is_fraud = strength * table["a"] + rng.logistic(size=n_rows) > 2.8
    return table.assign(y=np.where(is_fraud, "fraud", "ok"))


def test_f1_threshold_is_half_of_the_best_score():
    """That is the optimum for calibrated probabilities (Lipton, Elkan and Naryanaswamy 2014)."""
    rng = np.random.default_rng(0)
    probabilities = rng.beta(1, 7, 50_000)
    labels = 1.0 * (rng.random(50_000) < probabilities)
    metric = build_metrics(Dataset(np.empty((50_000, 0)), np.empty(0), labels, 2))["f1"]
    rows = ScoredRows(labels, np.ones((1, 50_000)), np.zeros(50_000))
    weights = choose_decision_weights(
        metric, rows, np.column_stack([1 - probabilities, probabilities])
    )
    threshold = weights[0] / weights.sum()
    assert threshold == pytest.approx(f1_score(labels, probabilities > threshold) / 2, abs=0.03)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("matthews_corrcoef", True),
        ("f1_macro", True),
        ("recall", False),
        ("precision", False),
        ("average_precision", False),
        ("neg_brier_score", False),
    ],
)
def test_scorers_that_have_an_optimal_threshold(name, expected):
    labels = 1.0 * (np.arange(60) % 5 == 0)
    data = Dataset(np.zeros((60, 1)), np.zeros(1, int), labels, 2, classes=np.arange(2))
    assert has_optimal_threshold(make_scorer_metric(name, name, data), data) == expected


def test_select_learns_threshold_and_keeps_probabilities():
    table, new = make_weak_signal_table(), make_weak_signal_table(3000, seed=1)
    result = attrsel.select(table, metric="f1", test=new, **QUICK)
    assert result.scores.loc[["selected", "all", "formula", "logistic"], "f1"].min() > 0.2
    assert result.curve["score"].min() > 0.2
    held_out = result.predictions
    probabilities = held_out[["probability_fraud", "probability_ok"]]
    assert result.scores.loc["selected", ["f1", "log_loss"]].tolist() == pytest.approx(
        [
            f1_score(held_out["actual"], held_out["prediction"], pos_label="fraud"),
            log_loss(held_out["actual"], probabilities),
        ]
    )
    assert probabilities.iloc[:, 0].mean() == pytest.approx(
        (table["y"] == "fraud").mean(), abs=0.02
    )

    result.model.save("model.attrsel")
    actual = f1_score(new["y"], attrsel.load_model("model.attrsel").predict(new), pos_label="fraud")
    assert actual == pytest.approx(result.test_scores.loc["selected", "f1"])
    assert actual > 0.25


def test_threshold_does_not_make_noise_beat_the_dummy():
    result = attrsel.select(make_weak_signal_table(400, strength=0), metric="f1", **QUICK)
    assert result.scores.loc["majority", "f1"] > 0
    assert not result.summary.beats_guessing


def test_estimator_metric_changes_only_the_decisions():
    X = make_weak_signal_table()
    y = X.pop("y")
    plain, tuned = (
        attrsel.EnsembleClassifier(metric=name).fit(X, y) for name in ("accuracy", "f1")
    )
    assert np.array_equal(plain.predict_proba(X), tuned.predict_proba(X))
    assert (tuned.predict(X) == "fraud").sum() > 2 * (plain.predict(X) == "fraud").sum()
