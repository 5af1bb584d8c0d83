"""A comparison over several data sets: targets and columns per data set, and the exports."""

import re
from pathlib import Path

import pandas as pd
import pytest
from generated import make_graded_projects, make_projects

import attrsel

pytestmark = pytest.mark.usefixtures("stub_report")

QUICK = ["--methods", "cfs,infogain:n_features_to_select=1", "--folds", 3, "--repeats", 1]


@pytest.fixture
def files():
    make_graded_projects().iloc[:, ::-1].to_csv("first_1.csv", index=False)
    make_graded_projects(seed=1).assign(**{"a,b": 1}).iloc[:, [6, *range(6)]].to_csv(
        "last.csv", index=False
    )
    make_projects().to_csv("number.csv", index=False)
    return ["first_1.csv", "last.csv", "number.csv"]


@pytest.mark.parametrize(
    "target",
    ["first_1=grade", "first_1.csv=grade", "grade,grade,effort", {"first_1": "GRADE"}],
    ids=str,
)
def test_target_per_dataset(files, target):
    result = attrsel.compare(files, target, methods="none", folds=2, repeats=1)
    assert [dataset.target for dataset in result.summary.datasets] == ["grade", "grade", "effort"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "grade,effort"}, "one for each of the 3"),
        ({"target": "frist=grade"}, "names the table 'frist'"),
        ({"ignore": "ofice"}, "Did you mean 'office'"),
    ],
)
def test_invalid_dataset_options_rejected(files, options, message):
    with pytest.raises(attrsel.InputError, match=message):
        attrsel.compare(files, **options)


def test_exports_contain_ranks_markers_and_means(files, run_cli):
    columns = ["--target", "first_1=grade", "--ignore", "a,b", "--ignore", "office,meetings"]
    assert run_cli("compare", "*.csv", *QUICK, *columns, "--out", "o", "--plots", "svg")[0] == 0
    table = pd.read_csv("o/table.csv").set_index(["data", "method"])
    lines = {line.split(" & ")[0]: line for line in Path("o/table.tex").read_text().splitlines()}

    ranks = table["score"].groupby("data").rank(ascending=False)
    assert table["rank"].tolist() == ranks.tolist()
    assert re.findall(r"\(([\d.]+)\)", lines["number"]) == [f"{rank:g}" for rank in ranks["number"]]
    assert (
        table.loc["number", "verdict"].iloc[-1] == "loss" and r"$\downarrow$ (3)" in lines["number"]
    )
    mean_accuracy = table.loc[["first_1", "last"], "score"].groupby("method").mean()
    assert f"accuracy & {100 * mean_accuracy['none']:.1f}" in lines["Mean of 2"]
    assert "first\\_1" in lines and "Mean of 3" not in lines
    assert f"{ranks.groupby('method').mean()['cfs']:.2f}" in lines["Average rank"]
    assert {"01-differences-first_1.svg", "03-differences-number.svg"} <= {
        file.name for file in Path("o/plots").iterdir()
    }


def test_array_option_rejected_for_several_datasets():
    table = make_projects()
    with pytest.raises(attrsel.InputError, match="is the name of a column"):
        attrsel.compare([table, table], weight=table["size"].to_numpy())
