"""Unique integers are identifiers only with two signs of it."""

import numpy as np
import pytest
from generated import make_graded_projects, make_projects
from result_text import get_verbose_text
from screening_tables import (
    QUICK,
    get_alternative,
    get_excluded,
    get_score,
    make_noise,
    make_readings,
)

import attrsel

pytestmark = pytest.mark.usefixtures("stub_analyses")


@pytest.mark.parametrize(
    "column", [5 * np.arange(40), 1980 + np.arange(40), np.argsort(make_noise(40).c) + 1]
)
def test_dose_year_or_rank_retained(column):
    table = make_noise(40, "ab").assign(x=column)
    table["y"] = (40 * table.x.rank(pct=True) + 2 * make_noise(40, seed=1).a).round(1)
    result = attrsel.select(table, **QUICK)
    assert "x" in result.selected and get_score(result) > 0.75


@pytest.mark.parametrize("table", [make_projects(), make_graded_projects()])
def test_row_number_in_sorted_file_excluded(table):
    target = table.columns[-1]
    table = table.sort_values(target).assign(x=np.arange(len(table)) + 1)
    result = attrsel.select(table, target, **QUICK)
    assert result.summary.excluded == {"x": "identifier"}
    assert "`require='x'` restores it" in get_verbose_text(result)


def test_unnamed_rank_asked_about_and_named_one_excluded():
    table = make_noise(60, "ab").assign(x=np.arange(60) + 1)
    table["y"] = (table.x + 5 * make_noise(60, seed=1).a).round(1)
    result = attrsel.select(table, **QUICK)
    assert "x" in result.selected and get_alternative(
        result, "ignore", "x"
    ) < 0.4 < 0.7 < get_score(result)
    named = attrsel.inspect(table.rename(columns={"x": "Case ID"}))
    assert named.summary.excluded == {"Case ID": "identifier"}


@pytest.mark.parametrize("name", ["Project_ID", "projectId", "Project No", "Unnamed: 0"])
def test_predictive_project_number_excluded(name):
    table = make_projects(300)
    number = (table.effort * np.exp(make_noise(300).a)).rank(method="first")
    assert get_excluded(table.assign(**{name: number})) == {name: "identifier"}


@pytest.mark.parametrize("name", ["weight", "No_of_places", "lines of code"])
def test_unique_measurement_retained(name):
    weights = np.random.default_rng(0).choice(np.arange(184, 299), 34, replace=False)
    assert not get_excluded(make_readings(34).assign(**{name: weights}), "y")


def test_short_sequence_retained():
    table = make_noise(11, "a").assign(places=np.arange(11))
    assert not get_excluded(table.assign(y=(20 + 6 * table.places + 9 * table.a).round(1)), "y")


@pytest.mark.parametrize("name", ["id", "subject", "actual", "final_cost"])
def test_name_alone_never_excludes(name):
    table = make_projects().rename(columns={"team": name})
    assert not get_excluded(table)
