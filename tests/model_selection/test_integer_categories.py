"""Integers that encode categories, and integers that are counts."""

import numpy as np
import pandas as pd
import pytest
from generated import make_projects
from screening_tables import QUICK, make_noise, make_readings, make_subjects

import attrsel


def test_integer_categories_not_extrapolated():
    table = make_projects()
    table["language"] = table["language"].map({"Java": 1, "COBOL": 2, "Python": 3})
    result = attrsel.select(table, **QUICK)
    assert result.attributes.loc["language", "kind"] == "nominal"
    assert attrsel.inspect(table).attributes.loc["language", "levels"] == ["1", "2", "3"]
    estimates = result.model.estimate(table.iloc[[0] * 4].assign(language=[1, 2, 3, 9]))
    *seen, unseen = estimates["prediction"]
    assert min(seen) < unseen < max(seen) and "not seen in training" in estimates.attrs["notes"][0]
    assert (
        attrsel.inspect(table, numeric="language").attributes.loc["language", "kind"] == "numeric"
    )


def test_entity_numbers_are_nominal():
    rng = np.random.default_rng(0)
    developer = rng.choice(16, 1500, p=np.resize([0.1, 0.025], 16))
    project = np.where(rng.random(1500) < 0.8, rng.permutation(16)[developer] % 5, 0)
    table = make_readings(1500).assign(
        developer=3 * developer, project=np.array(list("pqrst"))[project]
    )
    assert attrsel.inspect(table, "y").attributes.loc["developer", "kind"] == "nominal"


def test_group_level_constant_is_numeric():
    table = make_subjects().assign(age=np.repeat(np.resize(np.arange(30, 42), 30), 6))
    assert attrsel.inspect(table, "y").attributes.loc["age", "kind"] == "numeric"


def test_count_target_is_numeric():
    table = make_noise(300)
    count = np.random.default_rng(1).poisson(2 * np.exp(0.4 * table.a)).clip(max=7)
    assert attrsel.inspect(table.assign(y=count)).summary.task == "regression"
    assert attrsel.inspect(table.assign(y=count), task="classification").summary.classes[-1] == "7"
    by_default = attrsel.ReliefF().fit(table, count).scores_
    assert (
        by_default.tolist() == attrsel.ReliefF(task="regression").fit(table, count).scores_.tolist()
    )


def generate_clusters(numbers):
    rng = np.random.default_rng(0)
    classes = np.arange(30 * len(numbers)) % len(numbers)
    values = 2 * rng.normal(size=(len(numbers), 6))[classes] + rng.normal(size=(len(classes), 6))
    return pd.DataFrame(values).add_prefix("x").assign(y=np.array(numbers)[classes])


@pytest.mark.parametrize("numbers", [range(1, 27), range(15)])
def test_many_numbered_classes_detected(numbers):
    table = generate_clusters(numbers)
    assert attrsel.inspect(table).summary.task == "classification"
    assert attrsel.inspect(table, task="regression").summary.task == "regression"
    expected = attrsel.ReliefF().fit(table.iloc[:, :-1], table["y"].astype("category")).scores_
    assert np.array_equal(attrsel.ReliefF().fit(table.iloc[:, :-1], table["y"]).scores_, expected)


@pytest.mark.parametrize("numbers", [[10, 20, 30, 40], [101, 205, 310, 404, 500, 777, 901]])
def test_spaced_class_numbers_produce_notice(numbers):
    notes = attrsel.inspect(generate_clusters(numbers)).summary.notes
    assert any("name classes?" in note for note in notes)


@pytest.mark.parametrize("numbers", [range(20), [1, 2, 3, 5, 8, 13, 21]])
def test_ordered_integer_target_produces_no_notice(numbers):
    table = generate_clusters(numbers)
    table[["x0", "x1"]] = np.random.default_rng(1).normal(size=(len(table), 2))
    table["x0"] += table["y"]
    summary = attrsel.inspect(table[["x0", "x1", "y"]]).summary
    assert summary.task == "regression" and not any("classes" in note for note in summary.notes)
