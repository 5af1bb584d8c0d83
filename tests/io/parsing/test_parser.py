"""Inference of a column's kind."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from generated import make_projects, split_target
from io_tables import read_column

import attrsel

QUICK = {"method": "none", "folds": 2, "repeats": 1}


def test_typo_missing_and_noted():
    column, notes = read_column([*map(str, range(20)), "2O"])
    assert column.dtype == float and column.isna().sum() == 1
    assert "'2O'" in notes and "row 21" in notes


def test_recurring_word_in_rating_is_level():
    assert list(read_column(["2", "3", "4"] * 20 + ["5more"] * 4)[0].cat.categories)[-1] == "5more"


def test_empty_column_noted(read):
    assert read("a,b\n1,\n2,?\n").attrs["notes"] == ["Column 'b' has no values."]


@pytest.mark.parametrize(
    ("values", "codes", "kind"),
    [
        ([f"{1000 + 37 * n}" for n in range(63)], ["DOER"] * 25 + ["IEH"] * 11 + ["TPL"], "f"),
        ([f"{n}/28/2024" for n in range(1, 13)] * 2, ["PNS"] * 30 + ["FTK"], "M"),
        ([f"{n / 7:.2f}" for n in range(1, 40)], ["<0.1"] * 20, "f"),
        ([f"{n}.5 kmpl" for n in range(99)], ["17.3 km/kg"], "f"),
        ([f"{n} 10 2014" for n in range(1, 29)], ["0000-00-00"] * 9, "M"),
    ],
)
def test_recurring_codes_are_missing(values, codes, kind):
    column, _ = read_column(values + codes)
    assert column.dtype.kind == kind
    assert column.isna().tolist() == [False] * len(values) + [True] * len(codes)


def test_missing_code_informs_model():
    budget = np.random.default_rng(0).uniform(100, 1000, 200).round()
    is_coded = np.arange(200) % 3 == 0
    cells = np.where(is_coded, "DOER", budget.astype(str))
    cost = np.where(is_coded, 3000, budget) + np.arange(200) % 7
    pd.DataFrame({"budget": cells, "cost": cost}).to_csv("t.csv", index=False)
    assert attrsel.select("t.csv", folds=3).summary.scores.selected["sa"] > 0.9


@pytest.mark.parametrize(
    "cells",
    [
        [f"{n:05}" for n in range(2100, 20000, 900)] * 3,
        [f"{n}" for n in range(250, 280)] * 2 + ["V57", "V58", "E909"] * 8,
        [f"{n}" for n in range(1, 14)] * 5 + ["X", "Y", "MT"] * 5,
        [f"{n}{letter}" for n in range(1, 15) for letter in "ABC"],
        ["3G", "4G", "5G"] * 5,
        [f"{n}th" for n in range(4, 20)] + ["1st"],
        [f"{n}k" for n in range(1, 20)] + ["900", "750", "800"],
    ],
)
def test_number_like_codes_are_labels(cells):
    assert read_column(cells)[0].tolist() == cells


@pytest.mark.parametrize("variant", ["frame", "parquet", "arff", "polars"])
def test_categoricals_not_reparsed(variant):
    table = source = make_projects().assign(
        team=lambda table: table["team"].mask(table.index < 6, -999),
        office=pd.Categorical(np.resize(["NA", "na", "?", "12%", "'=1", " x", "x"], 80)),
        zip=pd.Categorical(np.resize(["5", "7", "12"], 80)),
    )
    table["effort"] = table.pop("effort")
    if variant == "polars":
        source = pl.from_pandas(table)
    elif variant != "frame":
        attrsel.write_table(table, source := f"t.{variant}")
    assert attrsel.read_table(source).to_dict("list") == table.to_dict("list")
    ranked = attrsel.rank(source, method="relieff", screen=False).attributes["importance"]
    X, y = split_target(table)
    assert ranked[X.columns].tolist() == pytest.approx(attrsel.ReliefF().fit(X, y).scores_)


def test_categoricals_parsed_on_request():
    days = pd.date_range("2024-01-01", periods=80).strftime("%Y-%m-%d")
    table = make_projects().astype({"size": str}).assign(day=days)
    table = table.astype({"size": "category", "day": "category"})
    result = attrsel.select(table, target="effort", numeric="size", time="day", **QUICK)
    assert result.summary.validation.in_time_order
    assert result.attributes.loc["size", "kind"] == "numeric"
