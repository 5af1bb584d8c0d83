"""Tables with known ground truth, for the benchmark of statistical conclusions."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, stats

# Two attributes are relevant, one is weak, and three are irrelevant.
EFFECTS = np.array([0.8, 0.55, 0.24, 0, 0, 0])
SHARED_VARIANCE = 0.4  # of each column, within a group
AUTOCORRELATION = 0.7  # of each column, from one row to the next in time


class Scenario(NamedTuple):
    target: str
    rows: int
    structure: str = "independent"

    @property
    def options(self):
        if self.structure == "independent":
            return {"independent": True}
        return {"time": "when"} if self.structure == "time order" else {"group": "group"}


SCENARIOS = [
    Scenario("symmetric", 12),
    Scenario("symmetric", 30),
    Scenario("symmetric", 200),
    Scenario("skewed", 15),
    Scenario("skewed", 60),
    Scenario("zero-heavy", 100),
    Scenario("balanced", 12),
    Scenario("balanced", 30),
    Scenario("balanced", 200),
    Scenario("three classes", 60),
    Scenario("rare", 60),
    Scenario("rare", 400),
    Scenario("symmetric", 60, "three groups"),
    Scenario("symmetric", 120, "equal groups"),
    Scenario("balanced", 120, "equal groups"),
    Scenario("symmetric", 150, "one large group"),
    Scenario("skewed", 150, "time order"),
    Scenario("balanced", 150, "time order"),
    Scenario("skewed", 5000),
    Scenario("rare", 5000),
]


def _assign_groups(scenario):
    rows = np.arange(scenario.rows)
    if scenario.structure == "one large group":  # It holds 80% of the rows.
        return np.where(rows < 0.8 * scenario.rows, 0, 1 + rows % 10)
    return rows % (3 if scenario.structure == "three groups" else 12)


def _make_target(kind, latent):
    """Transform the standard normal `latent` into a target of this `kind`."""
    if kind == "symmetric":
        return latent.round(4)
    if kind == "skewed":
        return np.exp(5 + 1.3 * latent).round(2)
    if kind == "zero-heavy":
        return np.where(latent > 0.3, np.exp(3 + latent), 0).round(2)
    # The class sizes are fixed, which is the hard case for a comparison with the dummy baseline.
    rank = stats.rankdata(latent) / len(latent)
    rare_fraction = max(0.02, min(0.1, 20 / len(latent)))
    thresholds = {
        "balanced": [1 / 2],
        "three classes": [1 / 3, 2 / 3],
        "rare": [1 - rare_fraction],
    }[kind]
    return np.array(list("abc"))[np.searchsorted(thresholds, rank - 1e-9)]


def draw_table(scenario, explained_variance, rng, n_fresh_tables=0):
    """Draw one table, or concatenate `n_fresh_tables`, each with new groups or a new period."""
    if n_fresh_tables:
        tables = [draw_table(scenario, explained_variance, rng) for _ in range(n_fresh_tables)]
        return pd.concat(tables, ignore_index=True)
    columns = rng.normal(size=(scenario.rows, len(EFFECTS) + 1))
    roles = {}
    if scenario.structure == "time order":
        innovation = np.sqrt(1 - AUTOCORRELATION**2)
        columns = signal.lfilter([innovation], [1, -AUTOCORRELATION], columns, axis=0)
        roles["when"] = np.arange(scenario.rows)
    elif scenario.structure != "independent":
        roles["group"] = groups = _assign_groups(scenario)
        shared = rng.normal(size=(groups.max() + 1, columns.shape[1]))[groups]
        columns = np.sqrt(1 - SHARED_VARIANCE) * columns + np.sqrt(SHARED_VARIANCE) * shared
    X, noise = columns[:, :-1], columns[:, -1]
    latent = np.sqrt(explained_variance) * X @ EFFECTS + np.sqrt(1 - explained_variance) * noise
    table = pd.DataFrame(X.round(4)).add_prefix("x")
    return table.assign(**roles, y=_make_target(scenario.target, latent))


def make_rank_correlation_on_40_rows(rng):
    """Generate six attributes, one with a rank correlation of 0.7 with a skewed target."""
    X = rng.normal(size=(40, 6))
    correlation = 2 * np.sin(0.7 * np.pi / 6)  # Pearson's, between the normal variables
    latent = correlation * X[:, 0] + np.sqrt(1 - correlation**2) * rng.normal(size=40)
    return pd.DataFrame(X.round(4)).add_prefix("x").assign(y=_make_target("skewed", latent))


def make_auc_with_25_positives(rng):
    """Generate 500 rows in which two of six attributes give an AUC of 0.85."""
    is_positive = rng.permutation(500) < 25
    X = rng.normal(size=(500, 6))
    X[is_positive, :2] += stats.norm.ppf(0.85)  # Together they lie √2 times as far.
    return pd.DataFrame(X.round(4)).add_prefix("x").assign(y=np.where(is_positive, "b", "a"))
