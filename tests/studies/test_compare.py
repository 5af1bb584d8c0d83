from pathlib import Path

import pandas as pd
import pytest
from generated import make_graded_projects, make_projects, split_target
from sklearn.model_selection import cross_val_predict

import attrsel

QUICK = {"folds": 3, "repeats": 1}


def test_compare_gives_ranks_agreement_and_tables():
    tables = {"a_&_b|c": make_projects(), "graded": make_graded_projects()}
    result = attrsel.compare(tables, methods="garson,olden,pca", keep=1, out="out", **QUICK)
    actual = result.to_dict()
    assert actual["methods"] == ["none", "garson", "olden", "pca"]
    assert actual["ranks"]["average"]["garson"] > actual["ranks"]["average"]["none"]
    assert actual["agreement"]["garson"]["olden"] > 0.8
    assert actual["datasets"][0]["methods"]["garson"]["kept"] == 1
    assert "still need every original attribute" in repr(result)
    pd.testing.assert_frame_equal(pd.read_csv("out/table.csv"), result.table)
    assert r"| a\_\&\_b\|c | standardised accuracy |" in Path("out/table.md").read_text()
    assert r"a\_\&\_b\textbar{}c & standardised accuracy &" in Path("out/table.tex").read_text()


def test_compare_shares_select_folds_and_widens_intervals():
    alone = attrsel.select(make_projects(), method="cfs", learner="network", **QUICK).to_dict()
    compared = attrsel.compare(make_projects(), methods=["cfs", "pca"], **QUICK).to_dict()
    actual = compared["datasets"][0]["methods"]["cfs"]
    assert actual["scores"] == alone["scores"]["selected"]
    assert actual["difference"]["low"] < alone["difference"]["low"]


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_batched_weka_folds_equal_single_fits(n_jobs):
    X, y = split_target(table := make_projects(43))
    alone = cross_val_predict(attrsel.WekaMLPRegressor(), X, y, cv=attrsel.WekaKFold())
    actual = attrsel.compare(table, methods=["none"], network="weka", n_jobs=n_jobs).to_dict()
    assert actual["datasets"][0]["methods"]["none"]["scores"]["mae"] == pytest.approx(
        abs(alone - y).mean()
    )
