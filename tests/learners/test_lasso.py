"""The lasso baseline."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

from attrsel.data.dataset import Dataset
from attrsel.learners.base import RunContext
from attrsel.learners.registry import BASELINES, get_baselines

X = np.random.default_rng(0).normal(size=(400, 120))
TRAIN, TEST = np.arange(90), np.arange(90, 400)


def test_lasso_is_baseline_only_where_attributes_outnumber_rows():
    data = Dataset(X, np.zeros(120, int), X[:, 0])
    assert "lasso" in get_baselines(data.take(TRAIN))
    assert "lasso" not in get_baselines(data)


def test_lasso_recovers_sparse_regression():
    data = Dataset(X, np.zeros(120, int), 100 + 30 * X[:, 3] - 20 * X[:, 8])
    model = BASELINES["lasso"].fit(data.take(TRAIN), RunContext())
    assert np.flatnonzero(model.coefficients).tolist() == [3, 8]
    assert r2_score(data.target[TEST], model.predict(X[TEST])) > 0.99


@pytest.mark.parametrize(("n_present", "n_classes"), [(2, 2), (3, 3), (2, 3), (1, 2)])
def test_lasso_classifies_with_any_classes_absent(n_present, n_classes):
    data = Dataset(X, np.zeros(120, int), X[:, :n_present].argmax(axis=1) * 1.0, n_classes)
    probabilities = BASELINES["lasso"].fit(data.take(TRAIN), RunContext()).predict(X[TEST])
    assert probabilities.shape == (len(TEST), n_classes)
    assert np.mean(probabilities.argmax(axis=1) == data.labels[TEST]) > 0.75
