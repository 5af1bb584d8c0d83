import numpy as np
from generated import make_projects

import attrsel


def test_counts_match_histogram_and_level_frequencies():
    table = make_projects().assign(noise=np.random.default_rng(0).normal(size=80), constant=1e300)
    table.loc[:9, "noise"] = np.nan
    columns = attrsel.inspect(table, "effort").attributes
    assert columns.loc["noise", "counts"] == np.histogram(table["noise"].dropna(), 16)[0].tolist()
    assert sum(columns.loc["constant", "counts"]) == 80
    actual = dict(zip(*columns.loc["language", ["levels", "counts"]], strict=True))
    assert actual == table["language"].value_counts().to_dict()


def test_ignored_column_keeps_kind_unless_unreadable():
    table = make_projects().assign(start=["01/02/2024", "03/04/2024"] * 40)
    table.to_csv("t.csv", index=False)
    columns = attrsel.inspect("t.csv", "effort", ignore=["team", "start"]).attributes
    assert columns.loc[["team", "start"], "kind"].tolist() == ["numeric", "nominal"]
