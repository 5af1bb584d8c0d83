"""Extreme cells."""

import numpy as np
import pandas as pd
import pytest
from result_text import get_short_text
from screening_tables import QUICK, get_score, make_readings

import attrsel

pytestmark = pytest.mark.usefixtures("stub_analyses")


@pytest.mark.parametrize(("column", "rows"), [("a", [3, 50, 51, 120]), ("y", [7])])
def test_outliers_reported_and_masked(column, rows):
    clean = make_readings()
    table = clean.copy()
    table.loc[rows, column] = 9999
    table.to_csv("t.csv", index=False)
    result = attrsel.select("t.csv", **QUICK)
    (outliers,) = result.summary.strays
    assert (outliers.column, outliers.rows) == (column, [str(row + 1) for row in rows])
    assert f"Outliers in {column}: 9999 in row" in get_short_text(result)
    assert ("left out" in get_short_text(result)) == (column == "y")
    assert get_score(result) == pytest.approx(get_score(attrsel.select(clean, **QUICK)), abs=0.03)
    assert result.reduced[column].max() == 9999
    assert not attrsel.inspect("t.csv", numeric=column).summary.strays


def test_saved_model_masks_same_outlier():
    table = make_readings().assign(a=lambda t: t.a.mask(t.index < 3, 9999))
    attrsel.select(table, out="out", **QUICK)
    rows = pd.DataFrame({"a": [9999, np.nan], "b": 0, "c": 0})
    as_sentinel, as_missing = attrsel.load_model("out").estimate(rows)["prediction"]
    assert as_sentinel == as_missing


def test_corroborated_extreme_retained():
    table = make_readings().assign(size=lambda t: 2 * t.y + 5 * t.c)
    table.loc[9, ["size", "y"]] *= 40
    assert not attrsel.inspect(table, "y").summary.strays


def test_outlying_label_does_not_change_task():
    table = make_readings().assign(y=lambda t: (t.y > 50).astype(int).mask(t.index == 5, 11))
    summary = attrsel.inspect(table).summary
    assert summary.classes == ["0", "1"] and summary.strays[0].rows == ["5"]


@pytest.mark.parametrize("marks_overload", [True, False])
def test_extremes_with_extreme_targets_retained(marks_overload):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"queue": random.uniform(1, 6, 120), "calls": random.normal(size=120)})
    table["idle"] = 80 - 5 * table["calls"] + random.normal(size=120)
    table.loc[[10, 50, 90], "queue"] = [335, 1649, 960]
    if marks_overload:
        table.loc[[10, 50, 90], "idle"] = [61, 59, 60]
    assert bool(attrsel.inspect(table).summary.strays) != marks_overload
