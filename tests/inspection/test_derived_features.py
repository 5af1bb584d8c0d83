"""Selected attributes that are computed from dropped ones."""

import numpy as np
import pandas as pd
import pytest
from result_text import get_short_text

import attrsel
from attrsel.config import TableConfig
from attrsel.inspection.derived_features import find_derived_attributes
from attrsel.preparation.table import prepare_data

QUICK = {"folds": 4, "repeats": 1}


def make_parts_table(n_rows=70):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 25, (n_rows, 3)), columns=["easy", "usual", "hard"])
    table["points"] = table @ [5, 10, 15]
    table["other"] = rng.normal(size=n_rows)
    return table.assign(hours=20 * table["points"] * rng.lognormal(0, 0.1, n_rows))


def test_derived_sum_needs_its_parts():
    costs = {"points": 0, "easy": 2, "usual": 2, "hard": 2, "other": 1}
    result = attrsel.select(make_parts_table(), keep=1, costs=costs, **QUICK)
    text = get_short_text(result)
    assert result.selected == ["points"]
    assert "Is points recorded directly? If not, keep easy, usual and hard" in text
    assert "points = 5 × easy + 10 × usual + 15 × hard" in text
    assert "with those that they follow from, 6." in text


def test_derived_use_case_points_need_counts(public_data):
    table = public_data / "histories/UCP_Dataset.csv"
    result = attrsel.select(table, "Real_Effort_Person_Hours", only=["UAW", "UUCW"], **QUICK)
    assert sorted(len(derived.needs) for derived in result.summary.derived) == [3, 3]


@pytest.mark.parametrize(
    ("selected", "needs"),
    [
        (["points", "hard"], {"points": ["easy", "usual"]}),
        (["easy", "usual", "hard"], {}),
        (["density"], {"density": ["mass", "volume"]}),
        (["band"], {"band": ["length"]}),
        (["root"], {"root": ["age"]}),
        (["region"], {"region": ["town"]}),
        (["town", "length", "guess", "other"], {}),
        (["year"], {}),
        (["is_0"], {}),
    ],
)
def test_derived_attributes_found(selected, needs):
    rng = np.random.default_rng(1)
    table = make_parts_table()
    for name in "mass", "volume", "length", "age":
        table[name] = rng.lognormal(3, 0.5, 70).round(2)
    table["density"] = (table["mass"] / table["volume"]).round(4)
    table["band"] = pd.cut(table["length"], [0, 15, 30, 999], labels=["S", "M", "L"]).astype(str)
    table["root"] = np.log1p(table["age"])
    table["guess"] = table["mass"] * rng.lognormal(0, 0.05, 70)
    table["town"] = rng.choice(list("ABCDEFGH"), 70)
    table["region"] = np.where(table["town"] < "D", "north", "south")
    table["year"] = np.arange(1950, 2020)
    table["population"] = rng.exponential(1, 70).cumsum()
    table = table.join(pd.get_dummies(rng.integers(3, size=70), "is", dtype=int))
    prepared = prepare_data(TableConfig(table, "hours", screen=False))
    is_selected = np.isin(prepared.names, selected)
    actual = find_derived_attributes(
        prepared.data, prepared.names, is_selected, np.flatnonzero(is_selected)
    )
    assert {item.name: item.needs for item in actual} == needs
