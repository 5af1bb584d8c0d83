"""The level and power of the significance tests, on tables with a known ground truth."""

import re

import numpy as np
import pandas as pd
import pytest
from generated import make_projects
from scipy import stats
from scipy.signal import lfilter

import attrsel
from attrsel.data.dataset import Dataset
from attrsel.model_selection.outer_folds import OuterFolds
from attrsel.stats import significance
from attrsel.stats.significance import Jackknife, compute_chance_p_value

pytestmark = pytest.mark.usefixtures("stub_analyses")

QUICK = {"folds": 4, "repeats": 1}


def make_jackknife(target, **dependence):
    data = Dataset(np.zeros((len(target), 1)), np.zeros(1, int), target, **dependence)
    return Jackknife(data, OuterFolds.plan(data, None, 1, seed=0).splits)


def test_friedman_matches_chi_squared_and_demsar():
    scores = np.random.default_rng(0).integers(0, 5, (40, 4)) / 10
    average_ranks, p_value, critical_difference = significance.run_friedman_test(scores)
    assert average_ranks == pytest.approx(stats.rankdata(-scores, axis=1).mean(axis=0))
    assert p_value == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue, abs=0.02)
    assert critical_difference == pytest.approx(2.569 * np.sqrt(4 * 5 / (6 * 40)), abs=1e-3)


def test_friedman_exact_on_few_datasets():
    assert significance.run_friedman_test(np.array([[1, 0]] * 4)).p_value == pytest.approx(0.125)
    six_wins_one_loss_one_tie = np.array([[1, 0]] * 6 + [[0, 1], [1, 1]])
    p_value = significance.run_friedman_test(six_wins_one_loss_one_tie).p_value
    assert p_value == pytest.approx(stats.binomtest(6, 7).pvalue)
    assert significance.run_friedman_test(np.array([[2, 1, 0]] * 3)).p_value == pytest.approx(
        1 / 36
    )
    assert significance.run_friedman_test(np.ones((4, 3))).p_value == 1


def test_friedman_not_significant_on_four_datasets():
    tables = [make_projects(40, seed) for seed in range(4)]
    result = attrsel.compare(tables, methods="infogain", keep=1, folds=2, repeats=1)
    assert result.summary.ranks.friedman_p == pytest.approx(0.125)


def test_stability_ranges_from_chance_to_agreement():
    assert significance.compute_stability(np.tile([True, False, True], (5, 1))) == 1
    assert (
        abs(significance.compute_stability(np.random.default_rng(0).random((40, 50)) < 0.3)) < 0.03
    )


def test_chance_test_robust_to_skewed_target():
    rng = np.random.default_rng(0)
    size = rng.lognormal(3, 2, 60)
    effort = size * rng.lognormal(0, 0.4, 60)
    table = pd.DataFrame({"size": size, "other": rng.normal(size=60), "effort": effort})
    result = attrsel.select(table, repeats=1)
    assert result.summary.beats_guessing
    assert "Nothing here" not in repr(result)
    # In ranks, even predictions that are far too small for the largest targets follow the target.
    jackknife = make_jackknife(effort)
    assert compute_chance_p_value(jackknife, np.log(size)[jackknife.row_indices]) < 0.001


def test_chance_test_rejects_on_cocomo_81(public_data):
    assert attrsel.select(
        public_data / "histories/COCOMO-81.csv", folds=5, repeats=1
    ).summary.beats_guessing


@pytest.mark.parametrize("n_rows", [12, 30])
def test_chance_test_level_on_small_noise(n_rows):
    n_rejections = 0
    for seed in range(10):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 4)))
        table["y"] = list("ab") * (n_rows // 2)
        summary = attrsel.select(table, method="cfs", repeats=1, screen=False).summary
        n_rejections += summary.beats_guessing or summary.all_beat_guessing
        assert (
            summary.dummy_baseline.scores["accuracy"] == summary.dummy_baseline.scores["auc"] == 0.5
        )
    assert n_rejections <= 1


def test_chance_test_level_with_few_groups():
    groups = np.arange(300) % 5
    n_rejections = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        target, predicted = rng.normal(size=(2, 5))[:, groups] + rng.normal(size=(2, 300)) / 3
        jackknife = make_jackknife(target, groups=groups)
        n_rejections += compute_chance_p_value(jackknife, predicted[jackknife.row_indices]) < 0.05
    assert n_rejections <= 8


def test_chance_test_level_with_autocorrelation():
    n_rejections = 0
    for seed in range(1000):
        noise = np.random.default_rng(seed).normal(size=(2, 300))
        target, predicted = lfilter([1], [1, -0.9], noise)
        jackknife = make_jackknife(target, times=np.arange(300.0))
        n_rejections += compute_chance_p_value(jackknife, predicted[jackknife.row_indices]) < 0.05
    assert n_rejections <= 50


def test_chance_test_in_ranking():
    table = make_projects(40)
    assert attrsel.rank(table).summary.finds_signal
    assert not attrsel.rank(
        table[["meetings", "office", "effort"]], require="office"
    ).summary.finds_signal


def test_chance_test_of_all_attributes_independent_of_subset():
    text = repr(attrsel.select(make_projects(), only="meetings", **QUICK))
    assert "All attributes are shown to predict effort, but the kept are not." in text
    assert re.search(r"has a cost: with all 5, the mean error is \d+% lower", text)
