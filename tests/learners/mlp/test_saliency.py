import numpy as np
import pandas as pd
import pytest
from generated import PLANTED, make_graded_projects, make_projects, split_target
from sklearn.neural_network import MLPRegressor

import attrsel
from attrsel.learners.mlp.saliency import SALIENCY_MEASURES, compute_sensitivity


def make_mlp(*layers):
    network = MLPRegressor()
    network.coefs_ = [np.array(layer, float) for layer in layers]
    return network


def test_garson_matches_worked_example():
    # Unit 1 splits its output weight of 2 as 1/4 and 3/4; unit 2 splits its 6 evenly.
    actual = attrsel.importance(make_mlp([[1, -2], [-3, 2]], [[2], [-6]]))
    assert actual["importance"].tolist() == pytest.approx([3.5 / 8, 4.5 / 8])


def test_garson_single_unit_equals_weight_fractions():
    actual = attrsel.importance(make_mlp([[3], [-1]], [[0.2]]))
    assert actual["importance"].tolist() == pytest.approx([0.75, 0.25])


def test_weight_measures_invariant_to_identity_layer():
    first, last = [[1, -2], [-3, 2], [0.5, 0]], [[2, 1], [-6, 0]]
    for measure in "garson", "olden":
        shallow, deep = make_mlp(first, last), make_mlp(first, np.eye(2), last)
        pd.testing.assert_frame_equal(
            *(attrsel.importance(mlp, measure) for mlp in (shallow, deep))
        )


def test_olden_equals_signed_product():
    actual = attrsel.importance(make_mlp([[1, -2], [-3, 2]], [[2], [-6]]), "olden")
    assert actual["signed"].tolist() == pytest.approx([14, -18])


def test_olden_signed_per_class():
    X, y = split_target(make_graded_projects())
    actual = attrsel.importance(attrsel.NetworkClassifier((4, 3)).fit(X, y), "olden")
    assert actual.loc["size", "signed_high"] > 0 > actual.loc["size", "signed_low"]


def test_sensitivity_matches_finite_differences():
    X = np.random.default_rng(0).normal(size=(150, 3))
    network = attrsel.NetworkRegressor((6, 4), alpha=0.1).fit(X, X[:, 0] * X[:, 1])
    inputs = network.ensemble_.build_saliency_inputs(network._encode_table(X))
    dense, active_inputs, _, _ = inputs.training_rows
    outputs, *shifted = (
        inputs.networks.compute_outputs(dense + step, active_inputs)
        for step in 1e-6 * np.vstack([np.zeros(3), np.eye(3)])
    )
    slopes = (shifted - outputs) / 1e-6
    expected = np.sqrt(np.mean(np.square(slopes), axis=(2, 3))).T
    assert compute_sensitivity(inputs) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("measure", SALIENCY_MEASURES)
@pytest.mark.parametrize("hidden", ["auto", (4, 3)])
@pytest.mark.parametrize("make_table", [make_projects, make_graded_projects])
def test_measure_ranks_planted_attributes_first(measure, hidden, make_table):
    estimator_class = (
        attrsel.NetworkRegressor if make_table is make_projects else attrsel.NetworkClassifier
    )
    network = estimator_class(hidden).fit(*split_target(make_table(200)))
    actual = attrsel.importance(network, measure, *split_target(make_table(200, seed=1)))
    assert set(actual["importance"].nlargest(3).index) == set(PLANTED)
    assert actual["importance"].abs().sum() == pytest.approx(1, abs=0.01)
    assert (actual["spread"] >= 0).all()


def test_row_measure_without_rows_raises():
    with pytest.raises(attrsel.InputError, match="rows X and y"):
        attrsel.importance(make_mlp([[1]], [[1]]), "permutation")
