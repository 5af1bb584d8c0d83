"""The networks' `feature_importances_`, on inputs that users of other tools reported as bugs."""

import numpy as np
import pytest
from generated import make_graded_projects, split_target
from sklearn.feature_selection import RFE, SelectFromModel

import attrsel

NOISE = np.random.default_rng(0).normal(size=(100, 2000))


@pytest.mark.parametrize("selector_class", [RFE, SelectFromModel])
def test_importances_drive_sklearn_selectors(selector_class):
    X = NOISE[:, :4]
    selector = selector_class(attrsel.NetworkRegressor()).fit(X, X[:, 0] - X[:, 2])
    assert selector.get_support(indices=True).tolist() == [0, 2]


def test_garson_supports_deep_multiclass_networks():
    importances = (
        attrsel.NetworkClassifier((4, 3))
        .fit(*split_target(make_graded_projects()))
        .feature_importances_
    )
    assert importances.sum() == pytest.approx(1) and importances.argmax() in (0, 4)


def test_single_unit_importances_equal_normalized_weights():
    network = attrsel.NetworkRegressor(1, alpha=0.1, n_estimators=1, linear_path=False)
    network.fit(NOISE[:, :2], NOISE[:, :2] @ [3, -1])
    weights = np.abs(network.ensemble_.networks.layers[0][0, :2, 0])
    assert network.feature_importances_ == pytest.approx(weights / weights.sum())
