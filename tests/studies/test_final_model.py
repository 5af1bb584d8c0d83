"""The named subset, against those of the folds and of the curve."""

import numpy as np
import pandas as pd
import pytest
from generated import make_projects

import attrsel
from attrsel.data.dataset import Dataset
from attrsel.selectors.problem import Constraints, SelectionProblem
from attrsel.selectors.selection import EliminationPath, Selection
from attrsel.studies.consensus import use_median_ranks, use_median_size


def make_selection(**constraints):
    """Return the first three of six attributes, and their problem."""
    counts, unused = np.arange(6, -1, -1), np.zeros(7)
    path = EliminationPath(np.arange(6), "sa", counts, counts * 1.0, unused, unused, unused, 3)
    data = Dataset(np.zeros((2, 6)), np.zeros(6, int), np.arange(2.0))
    problem = SelectionProblem(data, Constraints(**constraints))
    return Selection(path.get_mask(3), np.ones(6), path=path), problem


@pytest.mark.parametrize(
    ("fold_sizes", "expected"), [([1, 1, 1, 6], 1), ([1, 6], 3), ([6, 6, 6], 5)]
)
def test_named_size_is_median_within_max_cost(fold_sizes, expected):
    selection, problem = make_selection(costs=np.ones(6), max_cost=5)
    masks = np.arange(6) < np.array(fold_sizes)[:, None]
    assert use_median_size(selection, masks, problem).mask.sum() == expected


def test_named_order_keeps_one_of_two_interchangeable_attributes():
    selection, problem = make_selection(costs=np.array([1, 1, 1, 1, 1, 9]))
    fold_ranks = np.array([[5, 1, 2, 3, 4, 0]] * 3 + [[0, 1, 2, 3, 4, 5]])
    actual = use_median_ranks(selection, fold_ranks, problem)
    assert np.flatnonzero(actual.mask).tolist() == [1, 2, 5]
    assert actual.path.costs[actual.path.chosen_step] == 11


@pytest.mark.parametrize("ignore", [(), ("week",)])
def test_named_subset_resembles_folds_on_rossi(public_data, ignore):
    file = public_data / "raw/rossi.csv"
    actual = attrsel.select(file, "arrest", ignore=ignore, folds=5).attributes
    assert abs(actual["selected"].sum() - actual["selected_share"].sum()) < 1.5
    assert actual.query("selected")["selected_share"].min() >= 0.3


@pytest.mark.parametrize("method", ["auto", "mrmr"])
def test_keep_names_the_subset_that_was_offered(method):
    options = {"method": method, "folds": 2, "repeats": 1}
    offered = attrsel.select(make_projects(), **options).summary.bargain.selected
    assert set(attrsel.select(make_projects(), keep=len(offered), **options).selected) == set(
        offered
    )


def test_noisy_copy_of_square_is_neither_named_nor_significant():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"])
    table["copy"] = table["a"] ** 2 + 0.3 * rng.normal(size=400)
    table["y"] = table["a"] ** 2 + table["b"] + 0.3 * rng.normal(size=400)
    actual = attrsel.select(table, folds=3).attributes
    assert set(actual.query("selected").index) == {"a", "b"}
    assert set(actual.query("p_value < 0.05").index) == {"a", "b"}


def test_wide_table_has_curve_losses_and_lasso():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 80))).add_prefix("x")
    table["y"] = 3 * table["x5"] - 2 * table["x9"] + 0.5 * rng.normal(size=60)
    result = attrsel.select(table, folds=3, repeats=1)
    assert set(result.selected) == {"x5", "x9"}
    assert result.attributes.loc["x5", "loss_if_dropped"] > 0
    assert result.curve.loc[2, "score"] > result.curve.loc[1, "score"]
    assert result.scores.loc["lasso", "mae"] < result.scores.loc["forest", "mae"]


def test_final_subset_supported_by_folds():
    rng = np.random.default_rng(0)
    table = make_projects(70).drop(columns="effort")
    table["screens"] = (table["size"] * rng.lognormal(-2, 0.5, 70)).round()
    table["adjusted"] = (table["size"] * rng.uniform(0.8, 1.2, 70)).round()
    table["effort"] = table["adjusted"] * table["team"] * rng.lognormal(0, 0.4, 70)
    for seed in range(2):
        actual = attrsel.select(table, seed=seed, repeats=1).attributes
        assert actual.loc[["size", "adjusted"], "selected"].any()
        assert actual.query("selected")["selected_share"].min() >= 0.4


def test_final_subset_supported_by_folds_on_desharnais(public_data):
    actual = attrsel.select(public_data / "histories/Desharnais.csv", "Effort").attributes
    sizes = actual.loc[["PointsAjust", "PointsNonAdjust"]].query("selected")
    assert sizes["selected_share"].max() >= 0.5
    assert actual.query("not selected")["selected_share"].max() < 0.75
