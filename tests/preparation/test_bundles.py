"""Bundles of attributes, and acquisition costs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from generated import make_projects

import attrsel
from attrsel.utils.exceptions import quote_argument

QUICK = {"folds": 3, "repeats": 1}
BUNDLE = {"survey": ["team", "meetings"]}


def make_counts(rows=150):
    """Make five counts whose sum determines the effort, and a noisy estimate of that sum."""
    random = np.random.default_rng(0)
    counts = random.lognormal(3, 0.5, (rows, 5)) * random.lognormal(0, 0.6, (rows, 1))
    table = pd.DataFrame(counts, columns=list("abcde"))
    table["guess"] = counts.sum(axis=1) * random.lognormal(0, 0.35, rows)
    table["noise"] = random.normal(size=rows)
    return table.assign(effort=40 * counts.sum(axis=1) * random.lognormal(0, 0.15, rows))


@pytest.mark.parametrize("method", ["auto", "garson", "relieff", "cfs"])
def test_bundle_selected_or_dropped_atomically(method):
    result = attrsel.select(make_projects(), method=method, bundle=BUNDLE, **QUICK)
    team, meetings = result.attributes.loc[["team", "meetings"]].itertuples()
    assert (team.selected, team.selected_share) == (meetings.selected, meetings.selected_share)
    for step in result.summary.path:
        assert ("team" in step.dropped) == ("meetings" in step.dropped)


def test_bundle_counts_once_and_has_joint_loss():
    result = attrsel.select(make_counts(), bundle={"counts": list("abcde")}, keep=1, **QUICK)
    assert result.selected == list("abcde") and list(result.curve.index) == [3, 2, 1]
    (bundle,) = result.summary.bundles
    assert bundle.selected and bundle.loss_low > 0
    assert "A bundle counts as one" in result.to_html()


def test_bundle_cost_counted_once_and_saving_reported(run_cli):
    make_counts().to_csv("history.csv", index=False)
    lines = [f"{name};Counts;10" for name in "abcd"] + ["e;counts;", "guess;-;1", "noise;None;1"]
    Path("costs.csv").write_text("\n".join(["attribute;Bundle;cost", *lines]))
    arguments = "select", "history.csv", "--costs", "costs.csv", "--folds", 3, "--max-cost"
    assert json.loads(run_cli(*arguments, 10, "--json")[1])["selected"] == list("abcde")
    output = " ".join(run_cli(*arguments, 9)[1].split())
    assert (
        "Counts is dropped" in output and "cost 1 to collect, of 12. That saves 11 (92%)." in output
    )


def test_cost_table_columns_in_any_order():
    costs = pd.DataFrame(
        {
            "bundle": ["Survey", "survey.", None],
            "cost": [4, 4, 2],
            "name": ["team", "meetings", "size"],
        }
    )
    result = attrsel.select(make_projects(), only="team", costs=costs, **QUICK)
    assert result.selected == ["meetings", "team"] and result.attributes["cost"].sum() == 8


def test_bundle_with_explicit_cost_and_required_member():
    costs = {"Survey": 7, "team": 100}
    result = attrsel.select(
        make_projects(), bundle=BUNDLE, costs=costs, require="meetings", max_cost=8, **QUICK
    )
    assert result.selected == ["size", "meetings", "team"]
    assert result.summary.bundles[0].cost == 7
    assert f"--bundle {quote_argument('survey=team,meetings')}" in result.summary.run.command


@pytest.mark.parametrize(
    ("bundle", "message"),
    [
        ({"a": ["team", "siez"]}, "Did you mean 'size'"),
        ({"a": ["team", "size"], "b": ["team"]}, "in the bundles 'a' and 'b'"),
        ({"size": ["team", "office"]}, "named like an attribute"),
        (["team", "size"], "maps a name"),
    ],
)
def test_invalid_bundle_rejected(bundle, message):
    with pytest.raises(attrsel.InputError, match=message):
        attrsel.select(make_projects(), bundle=bundle)


def test_alternatives_respect_max_cost():
    table = make_counts().assign(exact=lambda rows: rows[list("abcde")].sum(axis=1))
    table = table[["exact", "guess", "effort"]]
    result = attrsel.select(table, costs={"exact": 9}, max_cost=2, **QUICK)
    assert result.selected == ["guess"] and not result.summary.alternatives
