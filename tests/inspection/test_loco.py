"""The loss without each attribute."""

import numpy as np
import pandas as pd
import pytest
from generated import PLANTED, make_projects
from result_text import get_verbose_text

import attrsel

QUICK = {"folds": 4, "repeats": 1}


def make_normal_table(names, rows=300):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(rows, len(names))), columns=list(names)), rng


def test_loco_matches_analytic_loss():
    table, rng = make_normal_table("abc", 1000)
    table["like a"] = 0.5 * table["a"] + 0.75**0.5 * rng.normal(size=1000)
    table["y"] = 30 * table["a"] + 20 * table["b"] + 10 * rng.normal(size=1000)
    actual = attrsel.select(table, **QUICK).attributes
    for name, unexplained in ("a", 30 * 0.75**0.5), ("b", 20):
        expected = np.hypot(10, unexplained) / 10 - 1
        assert actual.loc[name, "loss_low"] < expected < actual.loc[name, "loss_high"]
    assert actual.query("p_value < 0.05").index.tolist() == ["a", "b"]


def test_loco_independent_of_selected_subset():
    expected, actual = (
        attrsel.select(make_projects(), **options, **QUICK).attributes.loc[
            "size", "loss_if_dropped"
        ]
        for options in ({}, {"only": "meetings"})
    )
    assert actual == pytest.approx(expected, rel=0.1)


def test_loco_detects_interaction():
    table, rng = make_normal_table("abcd")
    table["y"] = np.where(table["a"] * table["b"] + rng.normal(0, 0.2, 300) > 0, "same", "other")
    actual = attrsel.select(table, **QUICK).attributes
    assert set(actual.query("p_value < 0.05").index) == {"a", "b"}
    assert actual.loc[["a", "b"], "loss_if_dropped"].min() > 0.25


def test_loco_groups_near_duplicates():
    table = make_projects(150)
    noise = np.random.default_rng(1).lognormal(0, 0.02, 150)
    table.insert(0, "rough size", (table["size"] * noise).round(1))
    result = attrsel.select(table, **QUICK)
    (group,) = result.summary.covering_groups
    assert group.names == ["rough size", "size"]
    assert group.loss_low > 5 * result.attributes.loc[group.names, "loss_if_dropped"].max()
    assert "both rough size and size" in get_verbose_text(result)
    labels = [label.get_text() for label in attrsel.plot_worth(result).get_yticklabels()]
    assert labels[0].endswith("size and 1 like it")


def test_loco_groups_sum_with_parts():
    table, rng = make_normal_table("abc")
    table["total"] = table["a"] + table["b"]
    table["y"] = table["total"] + rng.normal(0, 0.5, 300)
    groups = attrsel.select(table, **QUICK).summary.covering_groups
    assert groups[0].names == ["a", "b", "total"]


def test_loco_limited_to_candidates_on_wide_table():
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(120, 60))).add_prefix("noise")
    result = attrsel.select(pd.concat([noise, make_projects(120)], axis=1), **QUICK)
    actual = result.attributes
    assert actual["p_value"].notna().sum() == 20
    assert set(actual.query("p_value < 0.05").index) == set(PLANTED)
    assert result.to_dict()["attributes"][-1]["loss_if_dropped"] is None


@pytest.mark.parametrize("options", [{"learner": "linear"}, {"only": "office"}])
@pytest.mark.parametrize("is_noise", [False, True])
def test_loco_p_value_agrees_with_lower_bound(options, is_noise):
    table = make_projects()
    if is_noise:
        table["effort"] = table["effort"].to_numpy()[::-1]
    result = attrsel.select(table, **options, **QUICK)
    actual = result.attributes
    assert result.summary.loss_metric == "relative_error_increase"
    assert ((actual["p_value"] < 0.05) == (actual["loss_low"] > 0)).all()
    assert (actual.loc["size", "p_value"] < 0.05) != is_noise


def test_loco_absent_for_components():
    result = attrsel.select(make_projects(), method="pca", **QUICK)
    assert result.attributes["loss_if_dropped"].isna().all()
    with pytest.raises(attrsel.InputError, match="has a loss_if_dropped"):
        attrsel.plot_worth(result)
