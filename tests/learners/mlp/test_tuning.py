"""Hyperparameter tuning: successive halving, many classes and the cache."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from generated import make_projects

import attrsel
from attrsel.data.dataset import Dataset
from attrsel.learners.base import RunContext
from attrsel.learners.mlp import tuning
from attrsel.learners.mlp.training import NetworkSettings
from attrsel.learners.mlp.tuning import build_tuning_folds, tune_hyperparameters


def run_search(X, y, n_classes=0):
    data = Dataset(X, np.zeros(X.shape[1], int), y + 0.0, n_classes)
    settings, context = NetworkSettings(), RunContext()
    return tune_hyperparameters(build_tuning_folds(data, settings, context), settings, context)


@pytest.mark.parametrize(("n_rows", "uses_halving"), [(120, False), (900, True)])
def test_halving_requires_enough_rows(n_rows, uses_halving):
    X = np.random.default_rng(0).normal(size=(n_rows, 4))
    search = run_search(X, X[:, 0] * X[:, 1] + X[:, 3] / 2)
    assert bool(set(search.tried) - set(search.results)) == uses_halving
    assert search.best.alpha < 3


def test_many_classes_share_linear_units():
    rng = np.random.default_rng(0)
    labels = np.arange(900) % 30
    X = 4 * rng.normal(size=(30, 4))[labels] + rng.normal(size=(900, 4))
    network = attrsel.NetworkClassifier(n_estimators=2).fit(X[:600], labels[:600])
    assert network.ensemble_.networks.architecture.n_linear == 8
    assert network.score(X[600:], labels[600:]) > 0.8


def test_tuning_cache_saves_one_search_per_fold(monkeypatch):
    tune = Mock(wraps=tune_hyperparameters)
    monkeypatch.setattr(tuning, "tune_hyperparameters", tune)
    options = {"method": "garson", "folds": 3, "repeats": 1, "keep": 2, "n_jobs": 1}
    cached = attrsel.select(make_projects(), **options)
    n_cached_calls = tune.call_count
    tune.reset_mock()
    monkeypatch.setattr(tuning, "_compute_cache_key", lambda *arguments: object())
    uncached = attrsel.select(make_projects(), **options)
    assert tune.call_count == n_cached_calls + 3
    pd.testing.assert_frame_equal(cached.predictions, uncached.predictions, check_exact=True)
