"""The built-in metrics against worked examples and scikit-learn."""

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st

from attrsel.metrics.scores import METRICS, ScoredRows, compute_chance_mae


def compute_scores(task, actual, predicted, weights=None, fold=None):
    weights = np.ones(len(actual)) if weights is None else weights
    rows = ScoredRows(actual, weights[None], np.zeros(len(actual), int) if fold is None else fold)
    metrics = {key: metric for key, metric in METRICS.items() if metric.task == task}
    return {key: metric.compute(rows, predicted)[0] for key, metric in metrics.items()}


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=40).map(np.array))
def test_chance_mae_equals_mean_over_pairs(actual):
    computed = compute_chance_mae(actual, np.ones(len(actual)))
    assert computed == pytest.approx(np.abs(actual - actual[:, None]).mean())


def test_regression_metrics_worked_example():
    computed = compute_scores("regression", np.array([100.0, 200.0]), np.array([125.0, 100.0]))
    expected = {"mae": 62.5, "sa": -0.25, "mmre": 0.375, "pred25": 0.5, "r2": -1.125}
    expected["rmse"] = 5312.5**0.5
    assert {key: computed[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_classification_metrics_match_sklearn(is_weighted):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 90)
    probabilities = rng.dirichlet([1, 1, 1], 30).repeat(3, axis=0)  # with ties
    weights = rng.uniform(0.1, 3, 90) if is_weighted else None
    predicted = probabilities.argmax(1)
    weighted = {"sample_weight": weights}
    expected = {
        "accuracy": sklearn.metrics.accuracy_score(labels, predicted, **weighted),
        "balanced_accuracy": sklearn.metrics.balanced_accuracy_score(labels, predicted, **weighted),
        "f1": sklearn.metrics.f1_score(labels, predicted, average="macro", **weighted),
        "kappa": sklearn.metrics.cohen_kappa_score(labels, predicted, **weighted),
        "log_loss": sklearn.metrics.log_loss(labels, probabilities, **weighted),
        "auc": sklearn.metrics.roc_auc_score(labels, probabilities, multi_class="ovr", **weighted),
    }
    assert compute_scores("classification", labels, probabilities, weights) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_integer_weight_equals_repeated_row(task):
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, 60)
    actual, predicted = rng.lognormal(size=(2, 60))
    if task == "classification":
        actual, predicted = rng.integers(0, 2, 60), rng.dirichlet([1, 1], 60)
    repeated = compute_scores(task, actual.repeat(counts), predicted.repeat(counts, axis=0))
    assert compute_scores(task, actual, predicted, counts * 1.0) == pytest.approx(repeated)


def test_auc_ranks_within_strata():
    rng = np.random.default_rng(0)
    fold, labels = np.arange(60) // 20, np.arange(60) % 2
    probability = (rng.random(60) + labels / 2 + fold) / 4
    by_fold = [
        sklearn.metrics.roc_auc_score(labels[fold == index], probability[fold == index])
        for index in range(3)
    ]
    computed = compute_scores(
        "classification", labels, np.column_stack([1 - probability, probability]), fold=fold
    )
    assert computed["auc"] == pytest.approx(np.mean(by_fold))


@pytest.mark.parametrize("n_rows", [9, 10])
def test_mdmre_matches_median_of_repeated_rows(n_rows):
    rng = np.random.default_rng(0)
    actual, predicted = rng.lognormal(size=(2, n_rows))
    actual[0] = 0
    counts = np.vstack([np.ones(n_rows, int), rng.integers(0, 4, n_rows)])
    errors = np.abs(predicted[1:] / actual[1:] - 1)
    expected = [np.median(np.repeat(errors, row[1:])) for row in counts]
    rows = ScoredRows(actual, counts.astype(float), np.zeros(n_rows))
    assert METRICS["mdmre"].compute(rows, predicted) == pytest.approx(expected)
