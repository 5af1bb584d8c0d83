"""Curves of one attribute that predict another."""

from dataclasses import replace

import numpy as np
import pytest

from attrsel.data.dataset import Dataset
from attrsel.stats.curves import append_curves

TRAIN = np.arange(200)
IS_CANDIDATE = np.ones(4, bool)


def make_copy_table(function):
    """Return four attributes, of which the last is a noisy `function` of the second."""
    X = np.random.default_rng(0).normal(size=(300, 4))
    X[:, 3] = function(X[:, 1]) + 0.2 * X[:, 3]
    X[::17, 1] = X[::13, 3] = np.nan
    return Dataset(X, np.zeros(4, int), np.zeros(300))


@pytest.mark.parametrize("function", [np.square, np.abs, np.cos])
def test_curve_follows_the_function(function):
    data = make_copy_table(function)
    extended, sources = append_curves(data, TRAIN, IS_CANDIDATE)
    assert sources.tolist() == [0, 1, 2, 3, 1]
    x, curve = extended.values[~np.isnan(data.values[:, 1])][:, [1, 4]].T
    assert np.corrcoef(function(x), curve)[0, 1] > 0.97


@pytest.mark.parametrize("function", [np.exp, np.zeros_like])
def test_no_curve_for_monotone_or_unrelated_attribute(function):
    data = make_copy_table(function)
    assert append_curves(data, TRAIN, IS_CANDIDATE)[0] is data


def test_curve_depends_on_training_rows_only():
    data = make_copy_table(np.square)
    changed = replace(data, values=np.vstack([data.values[TRAIN], 9 - data.values[len(TRAIN) :]]))
    expected, actual = (append_curves(item, TRAIN, IS_CANDIDATE)[0] for item in (data, changed))
    assert actual.values[TRAIN] == pytest.approx(expected.values[TRAIN], nan_ok=True)
