"""Scores, differences and their conclusions, on tables with a known ground truth."""

import numpy as np
import pytest
import sklearn.metrics
from generated import make_graded_projects, make_projects, make_rare_class_table
from result_text import get_short_text, get_verbose_text

import attrsel
from attrsel.data.dataset import Dataset
from attrsel.metrics.scores import MetricSet
from attrsel.model_selection.outer_folds import OuterFolds
from attrsel.report.formatting import (
    format_delta,
    format_p_value,
    format_relative_change,
    format_score,
)
from attrsel.stats.scoring import Scorer

pytestmark = pytest.mark.usefixtures("stub_analyses")

QUICK = {"folds": 4, "repeats": 1}


def make_scorer(target, n_classes=0, groups=None, n_repeats=1):
    data = Dataset(np.zeros((len(target), 1)), np.zeros(1, int), target, n_classes, groups=groups)
    folds = OuterFolds.plan(data, None, n_repeats, seed=0)
    return Scorer(data, folds.splits, MetricSet.from_dataset(data)), folds


def test_rare_class_defaults_to_auc_and_reports_recall():
    result = attrsel.select(make_rare_class_table(), **QUICK)
    summary = result.summary
    assert summary.beats_guessing and summary.difference.metric == "auc"
    assert {"a", "b"} <= set(result.selected)
    assert summary.dummy_baseline.scores["auc"] == 0.5
    frauds = result.predictions.query("actual == 'fraud'")
    n_detected = (frauds["prediction"] == "fraud").sum()
    assert f"rarely fraud: {n_detected} of those 30 rows are found" in get_short_text(result)
    assert "are right, against 95.0% for that guess" in get_verbose_text(result)
    assert "is fraud rises from" in get_verbose_text(result)


def test_per_class_scores_match_sklearn():
    result = attrsel.select(make_graded_projects(), **QUICK)
    actual, predicted = result.predictions["actual"], result.predictions["prediction"]
    labels = result.per_class.index.tolist()
    expected = sklearn.metrics.precision_recall_fscore_support(actual, predicted, labels=labels)
    reported = result.per_class[["precision", "recall", "f_measure", "rows"]].to_numpy().T
    assert reported == pytest.approx(np.array(expected))
    kappa = sklearn.metrics.cohen_kappa_score(actual, predicted)
    assert result.scores.loc["selected", "kappa"] == pytest.approx(kappa)
    assert result.attributes.loc["size", ["direction", "direction_of"]].tolist() == [
        "raises",
        "high",
    ]


def test_identical_repeats_count_once():
    table = make_projects(60).assign(site=np.arange(60) % 3)
    once, twice = (
        attrsel.select(table, "effort", group="site", repeats=count).summary for count in (1, 2)
    )
    assert twice.validation.repeats == 1
    assert twice.difference == once.difference


def test_repeats_do_not_narrow_interval():
    target, predicted, other = np.random.default_rng(0).normal(size=(3, 80))
    widths = []
    for n_repeats in 1, 5:
        scorer, folds = make_scorer(target, n_repeats=n_repeats)
        difference = scorer.compare(predicted[folds.test_rows], other[folds.test_rows])
        widths.append(difference.high - difference.low)
    assert widths[1] == pytest.approx(widths[0])


def test_difference_level_with_one_large_group():
    groups = np.where(np.arange(200) < 160, 0, np.arange(200) % 10 + 1)
    n_rejections = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        target = rng.normal(size=200)
        errors = rng.normal(size=(2, 11))[:, groups] + rng.normal(size=(2, 200))
        scorer, folds = make_scorer(target, groups=groups)
        n_rejections += scorer.compare(*(target + errors)[:, folds.test_rows]).beyond_noise
    assert n_rejections <= 10


@pytest.mark.parametrize(
    ("n_rows", "n_errors", "verdict"),
    [(1000, 0, "bounded"), (20, 0, "unknown"), (1000, 60, "loss")],
)
def test_difference_conclusions(n_rows, n_errors, verdict):
    scorer, folds = make_scorer(np.arange(n_rows) % 2.0, n_classes=2)
    perfect = np.eye(2)[folds.actual.astype(int)]
    selected = np.where((folds.test_rows < n_errors)[:, None], 1 - perfect, perfect)
    difference = scorer.compare(selected, perfect)
    assert difference.verdict == verdict
    assert difference.low < -n_errors / n_rows < difference.high


def test_formatted_values_agree_with_conclusion():
    assert format_delta("accuracy", 0.0002) == "0.02"
    assert format_relative_change(0.0002) == "0.02%"
    assert format_score("sa", -1.4e4) == "below -1,000%"
    assert format_p_value(0.0499) == "0.049"
