"""The contract that every registered method meets."""

import numpy as np
import pytest
from generated import PLANTED, make_graded_projects, make_projects, split_target

import attrsel
from attrsel.selectors.base import OrderingSelector
from attrsel.selectors.registry import METHODS

DROPPING_METHODS = [name for name, selector in METHODS.items() if selector.drops_attributes]


def run_rank(table, method, **options):
    return attrsel.rank(table, method=method, **options).to_dict()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "table",
    [make_projects(100), make_graded_projects(120), make_graded_projects(120, classes=2)],
    ids=["regression", "multiclass", "binary"],
)
def test_scores_are_finite_named_and_deterministic(method, table):
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.02)
    result = run_rank(table, method, n_jobs=1)
    names = [attribute["name"] for attribute in result["attributes"]]
    assert sorted(names) == sorted(table.columns[:-1])
    assert np.isfinite([attribute["importance"] for attribute in result["attributes"]]).all()
    assert result == run_rank(table, method, n_jobs=3)
    if method in DROPPING_METHODS:
        assert names[0] in PLANTED


@pytest.mark.parametrize("method", DROPPING_METHODS)
def test_required_attribute_is_selected(method):
    options = {"keep": 2} if isinstance(METHODS[method], OrderingSelector) else {}
    selected = run_rank(make_projects(), method, require=["office"], **options)["selected"]
    assert "office" in selected
    assert len(selected) == 2 or not options


@pytest.mark.parametrize("method", METHODS)
def test_single_attribute_with_two_row_class(method):
    table = make_graded_projects(24)[["size", "grade"]]
    table.loc[:1, "grade"] = "rare"
    assert attrsel.select(table, method=method, folds=2, repeats=1).selected == ["size"]


@pytest.mark.parametrize(
    "selector", [attrsel.AutoSelector(), attrsel.BackwardElimination(), attrsel.Wrapper()], ids=repr
)
def test_planted_attributes_are_selected(selector):
    assert list(selector.fit(*split_target(make_projects(200))).get_feature_names_out()) == PLANTED
