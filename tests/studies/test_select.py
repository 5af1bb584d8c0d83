import json
from pathlib import Path

import numpy as np
import pandas as pd
from generated import PLANTED, make_graded_projects, make_projects

import attrsel

QUICK = {"folds": 4, "repeats": 1}


def test_select_returns_and_saves_result():
    result = attrsel.select(make_projects(), out="result", **QUICK)
    actual = json.loads(Path("result/result.json").read_text("utf-8"))
    assert actual == result.to_dict()
    assert (actual["target"], actual["task"], actual["rows"]) == ("effort", "regression", 80)
    assert actual["selected"] == result.selected == PLANTED
    assert actual["scores"]["selected"]["sa"] > 0.75 > actual["baselines"]["median"]["scores"]["sa"]
    gain = actual["scores"]["selected"]["sa"] - actual["scores"]["all"]["sa"]
    assert actual["difference"]["low"] < gain < actual["difference"]["high"]
    assert actual["effect_size"] > 0.5
    assert list(attrsel.read_table("result/reduced.csv")) == [*PLANTED, "effort"]
    assert "Keep 3 of 5 attributes: size" in repr(result)


def test_select_independent_of_n_jobs():
    one, many = (
        attrsel.select(make_graded_projects(), n_jobs=count, **QUICK).to_dict() for count in (1, 4)
    )
    assert one == many


def test_group_option_prevents_leakage():
    rng = np.random.default_rng(0)
    client = np.repeat(np.arange(20), 6)
    table = pd.DataFrame({"client": client, "habit": rng.normal(size=20)[client]})
    table["kind"] = "k" + table["client"].astype(str)
    table["y"] = rng.normal(size=20)[client] + 0.1 * rng.normal(size=120)
    ungrouped, grouped = (
        attrsel.select(table, **options, **QUICK).to_dict()["scores"]["selected"]["sa"]
        for options in ({"ignore": "client", "independent": True}, {"group": "client"})
    )
    assert ungrouped > 0.7 > 0.4 > grouped


def test_time_option_reveals_level_shift():
    table = make_projects(100).assign(year=np.arange(100))
    table.loc[60:, "effort"] *= 5
    actual = attrsel.select(table, "effort", time="year", folds=3).to_dict()
    assert actual["validation"]["in_time_order"]
    assert actual["scores"]["selected"]["mmre"] > 0.3


def test_duplicate_rows_do_not_bias_score():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 9)))
    table = pd.concat([table.assign(y=list("ab") * 20)] * 3)
    actual = attrsel.select(table, **QUICK).to_dict()
    assert actual["scores"]["all"]["accuracy"] < 0.7
    assert any("repeat another: 80" in note for note in actual["notes"])


def test_max_cost_prefers_cheap_surrogate():
    table = make_projects(120)
    table.insert(
        0, "rough size", (table["size"] * np.random.default_rng(1).lognormal(0, 0.1, 120)).round()
    )
    Path("costs.csv").write_text("attribute,cost\nsize,50\nrough size,2\n")
    actual = attrsel.select(table, costs="costs.csv", max_cost=4, **QUICK).to_dict()
    assert actual["selected"] == ["rough size", "team", "language"]
    assert {a["name"]: a["stand_ins"] for a in actual["attributes"]}["rough size"] == ["size"]
    costs, scores = ([step[key] for step in actual["front"]] for key in ("cost", "score"))
    assert costs == sorted(costs) and scores == sorted(scores) and len(costs) > 1


def test_zero_cost_attributes_selected():
    result = attrsel.select(make_projects(120), costs=dict.fromkeys(PLANTED, 0), **QUICK)
    assert result.selected == PLANTED
    assert result.summary.path[-1].score < 0.5


def test_summary_names_winning_baseline():
    assert "A baseline wins, with all attributes: a linear regression (ATLM)" in repr(
        attrsel.select(make_projects(), keep=1, **QUICK)
    )


def test_validation_sample_noted(monkeypatch):
    monkeypatch.setattr("attrsel.model_selection.outer_folds.MAX_VALIDATION_ROWS", 100)
    actual = attrsel.select(make_projects(150), **QUICK).to_dict()
    assert actual["notes"] == ["Random samples were used: 100 rows for cross-validation."]


def test_time_budget_reduces_folds():
    actual = attrsel.select(make_projects(), time_budget=0.01).to_dict()
    assert actual["validation"]["folds"] == 3
    assert actual["scores"]["selected"]["sa"] > 0.6


def test_garson_on_desharnais(public_data):
    file = public_data / "effort/desharnais.arff"
    actual = attrsel.select(file, "Effort", ignore="Length", method="garson").to_dict()
    assert actual["scores"]["selected"]["sa"] >= 0.5
