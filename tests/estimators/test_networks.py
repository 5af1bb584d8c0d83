import numpy as np
import pytest
from generated import make_graded_projects, make_projects, split_target
from sklearn.metrics import log_loss

import attrsel


def test_regressor_extrapolates_power_law():
    table = make_projects(150).sort_values("size")
    X, y = split_target(table[120:])
    actual = attrsel.NetworkRegressor().fit(*split_target(table[:120])).predict(X)
    assert np.median(np.abs(actual / y - 1)) < 0.2


def test_classifier_log_loss_near_bayes_optimal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4600, 6))
    true_probabilities = 1 / (1 + np.exp(-X[:, 0] - X[:, 1] * X[:, 2]))
    y = rng.random(4600) < true_probabilities
    actual = attrsel.NetworkClassifier().fit(X[:600], y[:600]).predict_proba(X[600:])
    assert log_loss(y[600:], actual) < log_loss(y[600:], true_probabilities[600:]) + 0.06


def test_sample_weight_resolves_conflicting_rows():
    x = np.linspace(-1, 1, 60)
    X, y, weights = np.tile(x, 2)[:, None], np.append(x, -x), np.repeat([1, 1e-3], 60)
    assert attrsel.NetworkRegressor().fit(X, y, weights).score(X[:60], x) > 0.99


def test_early_stopping_converges():
    X, y = split_target(make_graded_projects(300))
    network = attrsel.NetworkClassifier(8, early_stopping=True, max_iter=1000).fit(X, y)
    assert network.n_iter_ < 1000
    assert network.score(*split_target(make_graded_projects(seed=1))) > 0.8


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_regressor_invariant_to_extreme_scale(scale):
    X, y = split_target(make_projects())
    expected = attrsel.NetworkRegressor().fit(X, y).predict(X)
    X["size"] *= scale
    actual = attrsel.NetworkRegressor().fit(X, y * scale).predict(X)
    # The rows are ordered by a hash of their cells, so the inner folds differ.
    assert np.median(np.abs(actual / scale / expected - 1)) < 0.04


def test_weka_mlp_recovers_from_divergence():
    X, y = split_target(make_projects())
    actual = attrsel.WekaMLPRegressor(0, learning_rate=0.9, momentum=0.9).fit(X, y).predict(X)
    assert np.isfinite(actual).all()


@pytest.mark.parametrize(
    "network",
    [
        attrsel.NetworkRegressor(0),
        attrsel.NetworkRegressor(alpha=-1),
        attrsel.WekaMLPRegressor("a,,x"),
        attrsel.WekaMLPRegressor(momentum=2),
    ],
    ids=repr,
)
def test_invalid_parameter_named_in_error(network):
    with pytest.raises(attrsel.InputError, match=r"hidden_layer|alpha|momentum"):
        network.fit(*split_target(make_projects()))
