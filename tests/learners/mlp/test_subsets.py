"""`predict_subsets` and `predict_without`, with and without earlier fits."""

import json

import numpy as np
import pytest

from attrsel.data.dataset import Dataset
from attrsel.learners.base import EarlierFit, RunContext
from attrsel.learners.mlp.learner import NetworkLearner
from attrsel.model_selection.splits import Split

X = np.random.default_rng(0).normal(size=(60, 3))
DATA = Dataset(X, np.zeros(3, int), 3 * X[:, 0] + X[:, 1])
SPLIT = Split(np.arange(40), np.arange(40, 60))
MASKS = np.array([[True, True, False], [False, False, False]])


@pytest.fixture(scope="module")
def earlier_fit():
    learner = NetworkLearner()
    predictor = learner.fit(DATA.take(SPLIT.train), RunContext())
    return EarlierFit(np.ones(3, bool), learner.get_best_params(predictor))


@pytest.mark.parametrize("method", ["predict_subsets", "predict_without"])
def test_best_params_survive_json_round_trip(method, earlier_fit):
    restored = earlier_fit._replace(best_params=json.loads(json.dumps(earlier_fit.best_params)))
    predict = getattr(NetworkLearner(), method)
    expected = predict(DATA, SPLIT, MASKS, RunContext(), [earlier_fit])
    np.testing.assert_equal(predict(DATA, SPLIT, MASKS, RunContext(), [restored]), expected)


def test_empty_subset_predicts_training_median(earlier_fit):
    for fits in [], [earlier_fit]:
        _, predictions = NetworkLearner().predict_subsets(DATA, SPLIT, MASKS, RunContext(), fits)
        assert (predictions == np.median(DATA.target[SPLIT.train])).all()


def test_custom_network_ignores_earlier_fits(earlier_fit):
    learner = NetworkLearner(n_estimators=2)
    expected = learner.predict_subsets(DATA, SPLIT, MASKS, RunContext())
    actual = learner.predict_subsets(DATA, SPLIT, MASKS, RunContext(), [earlier_fit])
    assert np.array_equal(actual, expected)
