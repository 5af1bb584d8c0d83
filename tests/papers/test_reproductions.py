"""The protocols of both papers."""

import pandas as pd
from generated import make_graded_projects, make_projects

import attrsel
from attrsel.io.examples import EXAMPLES
from attrsel.papers import garson_2010, selectors_2014


def test_reproduce_2014_has_three_accuracies(monkeypatch):
    monkeypatch.setattr(selectors_2014, "TABLE_2", {"generated": (50.0,) * 7})
    monkeypatch.setattr(
        selectors_2014, "read_table", lambda name: attrsel.read_table(make_graded_projects(60))
    )
    result = attrsel.reproduce_2014()
    table = result.table.set_index("method")
    assert table.loc["none", "before_cv"] == table.loc["none", "inside_folds"] > 60
    assert len(table) == 7 and "inside the folds" in result.to_html()


def test_reproduce_2010_reads_isbsg_export(monkeypatch, run_cli):
    table = pd.DataFrame(
        {
            name: make_projects(60, seed)["size"] / 2
            for seed, name in enumerate(garson_2010.ISBSG.inputs.values())
        }
    )
    table["Summary Work Effort"] = 10 * table["Functional Size"]
    table["Data Quality Rating"], table["Land"] = list("AABBC") * 12, "Österreich"
    table.to_csv("isbsg.csv", sep=";", decimal=",", encoding="latin-1", index=False)
    monkeypatch.delitem(EXAMPLES, "desharnais")
    code, stdout, _ = run_cli("reproduce", "2010", "--isbsg", "isbsg.csv", "--out", "out")
    assert code == 0 and "48 projects" in stdout and "Table 2 is left out" in stdout
    for split_run in attrsel.reproduce_2010("isbsg.csv").to_dict()["tables"][0]["chosen_on"][
        "validation"
    ]:
        assert len(split_run["removed"]) == 7 and "FS" not in split_run["removed"]


def test_reproduce_2010_trains_3500_networks(public_data):
    desharnais, china = attrsel.reproduce_2010().to_dict()["tables"]
    assert desharnais["rows"] == 77 and "stand-in" in china["title"]
    assert sum(run["networks"] for run in desharnais["chosen_on"]["test"]) == 3500
