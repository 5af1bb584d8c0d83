"""Tables with relevant attributes, and irrelevant proxies that correlate with them."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Problem(NamedTuple):
    table: pd.DataFrame
    relevant: list[str]


def _draw_proxy(column, correlation, rng):
    noise = rng.normal(size=len(column)) * column.std()
    return correlation * column + np.sqrt(1 - correlation**2) * noise


def _build_problem(columns, y, n_relevant):
    """Build a problem whose first `n_relevant` columns are the relevant ones."""
    table = pd.DataFrame(np.column_stack(columns).round(4)).add_prefix("x")
    return Problem(table.assign(y=y), list(table.columns[:n_relevant]))


def _draw_classes(logits, rng):
    return np.where(logits + rng.logistic(size=len(logits)) > 0, "yes", "no")


def make_graded_effects(rng, n_rows=200):
    X = rng.normal(size=(8, n_rows))
    y = [1, 0.5, 0.35, 0.25] @ X[:4] + rng.normal(size=n_rows)
    return _build_problem([*X, _draw_proxy(X[0], 0.8, rng), _draw_proxy(X[1], 0.6, rng)], y, 4)


def make_few_projects(rng, n_rows=60):
    X = rng.normal(size=(6, n_rows))
    y = np.exp(5 + [1, 0.4, 0.25] @ X[:3] + 0.45 * rng.normal(size=n_rows))
    return _build_problem([*np.exp(X), np.exp(_draw_proxy(X[0], 0.8, rng))], y.round(2), 3)


def make_products(rng, n_rows=400):
    X = rng.normal(size=(8, n_rows))
    y = X[0] * X[1] + 0.4 * X[2] * X[3] + 0.3 * X[4] + rng.normal(size=n_rows)
    return _build_problem([*X, _draw_proxy(X[0], 0.8, rng), _draw_proxy(X[2], 0.6, rng)], y, 5)


def make_friedman(rng, n_rows=1000):
    X = rng.uniform(size=(8, n_rows))
    y = 10 * np.sin(np.pi * X[0] * X[1]) + 20 * (X[2] - 0.5) ** 2 + 10 * X[3] + 1.5 * X[4]
    y += 2 * rng.normal(size=n_rows)
    return _build_problem([*X, _draw_proxy(X[0], 0.9, rng), _draw_proxy(X[3], 0.9, rng)], y, 5)


def make_classes(rng, n_rows=300):
    X = rng.normal(size=(8, n_rows))
    y = _draw_classes([1.5, 1, 0.7, 0.5] @ X[:4], rng)
    return _build_problem([*X, _draw_proxy(X[0], 0.8, rng), _draw_proxy(X[1], 0.6, rng)], y, 4)


def make_exclusive_or(rng, n_rows=500):
    X = rng.normal(size=(8, n_rows))
    y = _draw_classes(2 * X[0] * X[1] + 0.7 * X[2], rng)
    return _build_problem([*X, _draw_proxy(X[0], 0.8, rng), _draw_proxy(X[2], 0.8, rng)], y, 3)


def make_close_proxies(rng, n_rows=3000):
    """Generate enough rows to expose any bias in a refit."""
    X = rng.normal(size=(5, n_rows))
    y = 2 * X[0] + np.sin(2 * X[1]) + 0.3 * X[2] ** 2 + 0.5 * rng.normal(size=n_rows)
    proxies = [_draw_proxy(column, 0.95, rng) for column in X[:2]]
    return _build_problem([*X, *proxies, _draw_proxy(X[2] ** 2, 0.7, rng)], y, 3)


def make_little_noise(rng, n_rows=300):
    """Generate so little noise that approximation error dominates a network's loss."""
    X = rng.normal(size=(5, n_rows))
    y = np.abs(X[0]) + X[1] * X[2] + 0.5 * np.sign(X[3]) + 0.1 * rng.normal(size=n_rows)
    return _build_problem([*X, *(_draw_proxy(column, 0.9, rng) for column in X[:4])], y, 4)


def make_many_attributes(rng, n_rows=200):
    X = rng.normal(size=(48, n_rows))
    y = [1, 0.7, 0.5] @ X[:3] + rng.normal(size=n_rows)
    return _build_problem([*X, _draw_proxy(X[0], 0.8, rng), _draw_proxy(X[1], 0.8, rng)], y, 3)


PROBLEMS = [
    make_graded_effects,
    make_few_projects,
    make_products,
    make_friedman,
    make_classes,
    make_exclusive_or,
    make_close_proxies,
    make_little_noise,
    make_many_attributes,
]
