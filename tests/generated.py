"""Tables with a known truth."""

import numpy as np
import pandas as pd

PLANTED = ["size", "team", "language"]


def make_projects(rows=80, seed=0):
    """Make effort follow a power law in the PLANTED columns; the other two are noise."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": rng.lognormal(5, 0.8, rows).round(),
            "meetings": rng.integers(1, 30, rows),
            "team": rng.integers(2, 12, rows),
            "office": rng.choice(["north", "south"], rows),
            "language": rng.choice(["Java", "Python", "COBOL"], rows),
        }
    )
    pace = table["language"].map({"Java": 1.0, "Python": 0.5, "COBOL": 2.0}).astype(float)
    effort = table["size"] ** 1.1 * table["team"] ** 0.7 * pace * rng.lognormal(0, 0.15, rows)
    return table.assign(effort=effort.round())


def make_graded_projects(rows=120, seed=0, classes=3):
    """Make the same projects, with effort binned into classes."""
    table = make_projects(rows, seed)
    grades = pd.qcut(table.pop("effort"), classes, ["low", "mid", "high"][:classes])
    return table.assign(grade=grades.astype(str))


def make_rare_class_table(rows=600, seed=0):
    """Make one row in twenty a fraud, with higher values of `a` and `b`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    is_fraud = rng.permutation(rows) < rows // 20
    table.loc[is_fraud, ["a", "b"]] += 1.2
    return table.assign(y=np.where(is_fraud, "fraud", "ok"))


def split_target(table):
    return table.iloc[:, :-1], table.iloc[:, -1]
