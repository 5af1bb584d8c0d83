import time

import numpy as np
import pytest
from selector_data import make_folds, make_normal_frame, select_names

import attrsel
from attrsel.selectors.search.residuals import find_missed_attributes


def test_auto_drops_near_duplicate_of_required_attribute():
    X, rng = make_normal_frame(150, 3)
    X["noisy"] = X.x0 + 0.1 * rng.normal(size=150)
    X["kind"] = rng.choice(["app", "web", "batch"], 150)
    y = 3 * X.x0 + 2 * (X.kind == "web") + 0.4 * rng.normal(size=150)
    assert select_names(attrsel.AutoSelector(2, require=["noisy"]), X, y) == {"noisy", "kind"}


def test_auto_prefers_sum_to_its_terms():
    X, rng = make_normal_frame(300, 6)
    X["total"] = X.x0 + X.x1 + X.x2
    y = X.total + 0.3 * X.x3 + 0.3 * rng.normal(size=300)
    assert select_names(attrsel.AutoSelector(), X, y) == {"total", "x3"}


@pytest.mark.parametrize("seed", [0, 1])
def test_auto_finds_weak_interaction_with_strong_main_effect(seed):
    X, rng = make_normal_frame(500, 40, seed)
    y = 3 * X.x5 + 0.5 * X.x17 * X.x31 + 0.3 * rng.normal(size=500)
    assert select_names(attrsel.AutoSelector(), X, y) == {"x5", "x17", "x31"}


def test_auto_keeps_weak_attributes_on_few_rows():
    sizes = []
    for seed in range(8):
        X, rng = make_normal_frame(90, 12, seed)
        y = X.sum(axis=1) + 3 * rng.normal(size=90) > 0
        sizes.append(len(select_names(attrsel.AutoSelector(), X, y)))
    assert np.median(sizes) >= 9


def test_auto_finds_interaction_without_main_effects():
    X = np.random.default_rng(0).normal(size=(400, 40))
    selector = attrsel.AutoSelector().fit(X, X[:, 7] * X[:, 22] > 0)
    assert selector.get_support(indices=True).tolist() == [7, 22]
    assert selector.path_["attributes"].iloc[0] == 40


def test_auto_has_few_false_positives_on_wide_table():
    X = np.random.default_rng(0).normal(size=(100, 501))
    selector = attrsel.AutoSelector().fit(X[:, :500], X[:, [77, 250, 431, 500]] @ [3, -2, 2, 1])
    assert {77, 250, 431} <= set(selector.get_support(indices=True))
    assert selector.support_.sum() <= 4


def test_auto_keeps_all_relevant_attributes():
    X = np.random.default_rng(0).normal(size=(300, 9))
    assert attrsel.AutoSelector().fit(X[:, :8], X.sum(axis=1)).support_.all()


def test_auto_warns_without_signal():
    X = np.random.default_rng(0).normal(size=(150, 11))
    with pytest.warns(UserWarning, match="No attribute is shown"):
        assert not attrsel.AutoSelector().fit(X[:, 1:], X[:, 0] > 0).finds_signal_


def test_auto_halves_subsets_past_deadline(monkeypatch):
    X = np.random.default_rng(0).normal(size=(100, 16))
    clock = iter(range(10**6))
    monkeypatch.setattr(time, "time", lambda: next(clock))
    selector = attrsel.AutoSelector(time_budget=0.5).fit(X, X[:, 0])
    assert selector.path_["attributes"].tolist() == [16, 8, 4, 2, 1, 0]


def test_residual_test_finds_interaction_and_rarely_noise():
    is_selected = np.arange(30) == 0

    def find_missed(X, y):
        outputs = np.zeros((300, 1))
        return find_missed_attributes(make_folds(X, y), outputs, is_selected, np.arange(30))

    n_false_positives = 0
    for seed in range(40):
        X, rng = make_normal_frame(300, 30, seed)
        n_false_positives += find_missed(X, rng.standard_t(2, 300)).any()
    assert n_false_positives <= 2
    is_missed = find_missed(X, X.x0 * np.cos(2 * X.x9) * 2 + rng.normal(size=300))
    assert np.flatnonzero(is_missed).tolist() == [0, 9]


def test_auto_finds_effects_that_only_trees_fit():
    X, rng = make_normal_frame(800, 12)
    y = np.sin(5 * X.x3) + np.sin(6 * X.x7) + 0.5 * X.x9 + 0.3 * rng.normal(size=800)
    assert select_names(attrsel.AutoSelector(), X, y) == {"x3", "x7", "x9"}


def test_auto_finds_ring_among_thousands_of_columns():
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 2000))
    y = np.abs(np.hypot(X[:, 123], X[:, 1789]) - 0.6) < 0.22
    assert attrsel.AutoSelector().fit(X, y).get_support(indices=True).tolist() == [123, 1789]


def test_auto_finds_xor_among_hundreds_of_columns():
    X = np.random.default_rng(0).normal(size=(1000, 500))
    y = X[:, 77] * X[:, 431] > 0
    assert attrsel.AutoSelector().fit(X, y).get_support(indices=True).tolist() == [77, 431]


def test_best_single_attribute_need_not_be_the_last_eliminated():
    """A difference predicts best, but neither of its terms predicts much alone."""
    X, rng = make_normal_frame(400, 6)
    difference = 0.3 * X.x1
    y = difference + 0.2 * X.x2 + 0.05 * rng.normal(size=400)
    X["x1"] = X.x0 + difference
    assert select_names(attrsel.AutoSelector(), X, y) == {"x0", "x1", "x2"}
    assert select_names(attrsel.AutoSelector(1), X, y) == {"x2"}


def test_wide_table_gets_short_list_among_redundant_attributes():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(70, 3))
    X = factors.repeat(400, axis=1) + 0.7 * rng.normal(size=(70, 1200))
    selector = attrsel.AutoSelector().fit(X, factors @ [1, 1, 0] + 0.5 * rng.normal(size=70))
    assert 2 < selector.support_.sum() <= 70
    assert selector.support_[800:].sum() <= 0.1 * selector.support_.sum()
    assert sorted(selector.selection_.ranks) == list(range(1200))


@pytest.mark.parametrize("seed", range(2))
def test_auto_drops_noisy_copy_of_square(seed):
    X, rng = make_normal_frame(300, 4, seed)
    X["copy"] = X.x0**2 + 0.5 * rng.normal(size=300)
    noise = 0.3 * rng.normal(size=300)
    assert select_names(attrsel.AutoSelector(), X, X.x0**2 + X.x1 + noise) == {"x0", "x1"}
    assert select_names(attrsel.AutoSelector(), X, X["copy"] + X.x1 + noise) == {"copy", "x1"}


@pytest.mark.parametrize("selector_class", [attrsel.AutoSelector, attrsel.BackwardElimination])
def test_requested_size_does_not_change_ranks(selector_class):
    X, rng = make_normal_frame(160, 40)
    y = X.iloc[:, :8].sum(axis=1) + 2 * X.x8 * X.x9 + rng.normal(size=160)
    expected = selector_class().fit(X, y).selection_.ranks
    for size in 3, 37:  # The path would not otherwise have a step at 37.
        selector = selector_class(n_features_to_select=size).fit(X, y)
        assert np.array_equal(selector.support_, expected < size)
