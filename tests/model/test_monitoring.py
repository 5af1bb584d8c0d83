"""New rows whose outcome is known, and rows that are given as dictionaries."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from generated import PLANTED, make_graded_projects, make_projects

import attrsel

pytestmark = pytest.mark.usefixtures("stub_analyses")


@pytest.fixture(scope="module")
def result():
    return attrsel.select(make_projects(120)[[*PLANTED, "effort"]], method="none", folds=4)


def get_verdict(model, rows):
    return model.estimate(rows).attrs["monitoring"]["verdict"]


def test_figures_match_public_methods(result):
    rows = make_projects(100, seed=1)
    rows.loc[:9, "effort"] = np.nan
    result.model.save("model.attrsel")
    actual = attrsel.load_model("model.attrsel").estimate(rows, coverage=0.5).attrs["monitoring"]
    rows = rows[10:]
    lower, upper = result.model.predict_interval(rows, 0.5).T
    assert actual["covered"] == rows["effort"].between(lower, upper).sum()
    assert actual["actual_total"] == rows["effort"].sum()
    assert actual["expected_total"] == pytest.approx(result.model.total(rows).expected)
    assert actual["study"] == {"rows": 120, **result.scores.loc["selected"]}


def test_verdict_follows_change(result):
    rows = make_projects(100, seed=1)
    effort, noise = rows["effort"], np.random.default_rng(0).lognormal(0, 0.3, 100)
    outcomes = {
        "stable": effort.mask(rows.index == 0, effort * 1000),  # one typo
        "too_low": effort * 1.2,
        "too_high": effort / 1.2,
        "larger_errors": effort * noise / np.median(noise),
    }
    for expected, outcome in outcomes.items():
        assert get_verdict(result.model, rows.assign(effort=outcome)) == expected
    for count in 1, 2:
        few_rows = rows.assign(effort=outcomes["stable"])[:count]
        assert get_verdict(result.model, few_rows) == "inconclusive"


def test_false_alarms_rare(result):
    verdicts = [get_verdict(result.model, make_projects(15, seed)) for seed in range(1, 41)]
    assert sum(verdict not in ("stable", "inconclusive") for verdict in verdicts) <= 3


def test_one_group_weaker_evidence_than_many():
    table = make_projects(200)[[*PLANTED, "effort"]].assign(client=np.arange(200) // 10)
    table["effort"] *= np.random.default_rng(0).lognormal(0, 0.4, 20)[table["client"]]
    model = attrsel.select(table, "effort", group="client", method="none", folds=4).model
    rows = make_projects(60, seed=1).eval("effort = effort * 1.6")
    assert get_verdict(model, rows.assign(client=range(100, 160))) == "too_low"
    assert get_verdict(model, rows.assign(client=100)) == "inconclusive"


def test_classes_monitored():
    model = attrsel.select(make_graded_projects(), method="none", folds=3).model
    rows = make_graded_projects(200, seed=1)
    assert not model.estimate(rows).attrs["monitoring"]["retrain"]
    rows.loc[::3, "grade"] = "extreme"
    monitoring = model.estimate(rows).attrs["monitoring"]
    assert (monitoring["verdict"], monitoring["new_classes"]) == ("larger_errors", ["extreme"])


def test_command_reports_comparison(result, run_cli):
    result.model.save("model.attrsel")
    make_projects(50, seed=1).eval("effort = 2 * effort").to_csv("new.csv", index=False)
    _, _, stderr = run_cli("predict", "model.attrsel", "new.csv")
    for text in "on 120 unseen rows", "held 0 of 50", "above the expected", "Train again":
        assert text in stderr
    released = Path(__file__).parent / "format-1/effort.attrsel"
    pd.read_csv(released.with_suffix(".csv")).assign(effort=900).to_csv("old.csv", index=False)
    assert "run select again" in run_cli("predict", released, "old.csv")[2]


def test_dictionaries_predicted_as_rows(result):
    model, table = result.model, make_projects(3, seed=1)[PLANTED]
    first, second, third = table.to_dict("records")
    rows = [first | {"size": None}, {"size": second["size"], "team": second["team"]}, third]
    table.loc[0, "size"] = table.loc[1, "language"] = np.nan
    expected = model.predict(table)
    assert model.predict(rows).tolist() == expected.tolist()
    assert model.predict(rows[0] | {"tags": ["a", "b"]}) == pytest.approx(expected[:1])
    assert model.predict(table.to_dict("list")).tolist() == expected.tolist()
    assert model.predict(pd.Series(third).astype(str).to_dict()) == pytest.approx(expected[2:])
    with pytest.raises(attrsel.InputError, match="no column 'language'"):
        model.predict(rows[1])
    with pytest.raises(attrsel.InputError, match="no rows"):
        model.predict([])
    with pytest.raises(attrsel.InputError, match="same length"):
        model.predict({"size": [1, 2], "team": [1]})
