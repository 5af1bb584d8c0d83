"""Models that between them use every part of an export, and new rows that are hard for them."""

from functools import cache
from unittest import mock

import numpy as np
import pandas as pd
from generated import PLANTED, make_graded_projects, make_projects, make_rare_class_table

import attrsel

AWKWARD_LEVELS = ["=1+1", "a*", "ab", "?x", "<5", "01", "1", 'say "hi"', "#N/A", "日本", "_x0041_"]


def make_awkward_table():
    rng = np.random.default_rng(0)
    table = make_projects(150)
    table["office"] = pd.Categorical(rng.choice(AWKWARD_LEVELS, 150))
    table["language"] = pd.Categorical(table["language"], ["COBOL", "Go", "Java", "Python"])
    table["code"] = pd.Categorical(rng.choice(["AA", "Aa"], 150))
    table["rating"] = pd.Categorical(rng.choice(["low", "high"], 150), ["low", "high"], True)
    table["remote"] = rng.random(150) < 0.5
    table["effort"] *= 1 + table["office"].cat.codes + table["code"].cat.codes + table["remote"]
    table["effort"] **= np.where(table["language"] == "Java", rng.lognormal(0, 0.2, 150), 1)
    table.loc[::5, "size"] = table.loc[::9, "language"] = np.nan
    names = {"size": "expected", "team": "=SUM(A1) & <b>", "meetings": "t0", "office": "#1's"}
    return table.rename(columns=names)


def make_dated_table():
    rng = np.random.default_rng(0)
    dates = pd.date_range("1968-01-01", periods=300, freq="5D")
    load = rng.normal(size=300)
    sales = 9 * (dates.day_of_week > 4) + 9 * (dates.month == 12) + np.arange(300) / 9 + load
    return pd.DataFrame({"day": dates, "load": load, "sales": sales + rng.normal(-20, 1, 300)})


def make_zero_table():
    table = make_projects()
    table[["size", "effort"]] -= table[["size", "effort"]].min()
    table.loc[::9, "meetings"] = -999
    return table


def make_estimated_table():
    table = make_projects()
    rng = np.random.default_rng(1)
    effort = table["effort"] * rng.lognormal(0, 1, len(table))
    bias = rng.lognormal(0, 0.2, len(table))
    return table[["team"]].assign(estimate=effort * bias, effort=effort)


def make_rule_table():
    table = make_projects(300)
    is_large = (table["size"] > 150) ^ (table["language"] == "Java") ^ (table["team"] > 6)
    return table[PLANTED].assign(effort=100.5 + 50 * is_large + table["team"])


def make_numbered_table():
    table = make_graded_projects()
    return table.assign(grade=table["grade"].map({"low": 10, "mid": 2, "high": 3}))


def make_class_table():
    table = make_graded_projects().rename(columns={"size": "probabilities"})
    return table.assign(grade=table["grade"].map({"low": "#N/A", "mid": "=1", "high": "a\x1b<b"}))


# The table and the options of each study.
STUDIES = {
    "awkward": (make_awkward_table, {"target": "effort"}),
    "dates": (make_dated_table, {"time": "day"}),
    "zeros": (make_zero_table, {"missing": "-999", "learner": "network"}),
    "estimate": (make_estimated_table, {"baseline": "estimate", "require": "estimate"}),
    "components": (lambda: make_projects()[[*PLANTED, "effort"]], {"method": "pca"}),
    "rules": (make_rule_table, {}),
    "labels": (lambda: make_projects()[["language", "effort"]], {}),
    "threshold": (lambda: make_rare_class_table(300), {"metric": "f1"}),
    "numbered": (make_numbered_table, {"task": "classification", "learner": "network"}),
    "classes": (make_class_table, {}),
}


@cache
def fit_case(name):
    """Return the model of one of `STUDIES`, and rows with missing, new and extreme values."""
    make_table, options = STUDIES[name]
    table = make_table()
    with mock.patch("attrsel.inspection.loco.MAX_SELECTED", 0):
        model = attrsel.select(
            table, **{"method": "none", "folds": 2, "screen": False} | options
        ).model
    rng = np.random.default_rng(1)
    rows = table[model.selected].sample(60, random_state=0).reset_index(drop=True)
    for attribute in model.attributes:
        column = rows[attribute.name]
        if attribute.kind == "numeric":
            column = (column * rng.choice([1, 1, 1, 1, 0, -1, 0.01, 50], 60)).where(
                column > -999, -999
            )
        elif attribute.kind == "date":
            column += pd.to_timedelta(rng.choice([0, 0, 1, 2000, -20_000], 60), "D")
        else:
            others = rng.choice(["a?", attribute.levels[1], f" {attribute.levels[-1].upper()}"], 60)
            column = column.astype(object).mask(rng.random(60) < 0.3, others)
        rows[attribute.name] = column.mask(rng.random(60) < 0.15)
    return model, rows.dropna(how="all")
