"""The tree kernel against a slow traversal and scikit-learn's trees, and the column draws."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from attrsel.data.dataset import Dataset
from attrsel.learners.base import RunContext
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.trees.learner import ForestLearner
from attrsel.learners.trees.training import TreeGrower
from attrsel.model_selection.splits import Split

SPLIT = Split(np.arange(300), np.arange(300, 400))


def make_rule_data(n_classes, n_noise=2):
    """Make a rule on a number and a label, with missing cells and noise columns."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 2 + n_noise))
    values[:, 1] = rng.integers(4, size=400)
    target = (values[:, 0] > 0.3) + 1.0 * (values[:, 1] == 2)
    values[rng.random(values.shape) < 0.03] = np.nan
    target = target % n_classes if n_classes else target + rng.normal(0, 0.1, 400)
    return Dataset(values, np.array([0, 4, *[0] * n_noise]), target, n_classes)


def build_grower(data, n_jobs=1):
    folds = EncodedFolds.from_splits(data, [SPLIT], "standard")
    return folds, TreeGrower.from_folds(folds, RunContext(n_jobs=n_jobs))


def predict_slowly(forest, inputs):
    values = []
    for node in forest.roots:
        while forest.inputs[node] >= 0:
            node = forest.children[node] + (inputs[forest.inputs[node]] > forest.thresholds[node])
        values.append(forest.values[forest.children[node]])
    return np.mean(values, axis=0)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_kernel_and_numpy_predictions_match_slow_traversal(n_classes, monkeypatch):
    batches, fit_batch = [], TreeGrower._fit_batch
    monkeypatch.setattr(
        TreeGrower, "_fit_batch", lambda *args: batches.append(fit_batch(*args)) or batches[-1]
    )
    folds, grower = build_grower(make_rule_data(n_classes))
    forest, layout = grower.fit_forest(), folds.layout
    dense, active_inputs, _, _ = folds.get_held_out_rows(0)
    inputs = layout.get_input_values(dense, active_inputs, np.arange(layout.n_inputs - 1))
    expected = np.array([predict_slowly(forest, row) for row in inputs])
    assert forest.compute_means(layout, dense, active_inputs) == pytest.approx(expected, abs=1e-5)
    actual = batches[-1].leaf_sums.sum(axis=0) / len(forest.roots)
    assert actual == pytest.approx(expected, abs=1e-5)


def test_forest_is_independent_of_batch():
    data = make_rule_data(3)
    splits = [SPLIT, Split(np.arange(150, 400), np.arange(150))]
    grower = TreeGrower.from_folds(EncodedFolds.from_splits(data, splits, "log"), RunContext())
    probabilities = np.random.default_rng(0).dirichlet(np.ones(grower.rows.cells.shape[1]), (2, 3))
    actual = grower.predict_outputs(probabilities.reshape(6, -1), 2)
    expected = [grower.predict_outputs(probabilities[:, index], 2)[0] for index in range(3)]
    assert np.array_equal(actual, expected)


def test_column_gains_match_direct_computation():
    """With two values in the only column, each tree is one known split."""
    rng = np.random.default_rng(0)
    column, weights = rng.integers(2, size=400), rng.uniform(0.5, 2, 400)
    data = Dataset(
        column[:, None] * 1.0, np.zeros(1, int), column + rng.normal(size=400), 0, weights
    )
    folds, grower = build_grower(data)
    _, _, targets, weights = folds.get_training_rows(0)

    def compute_impurity(mask):
        return weights[mask] @ (targets[mask] - np.average(targets[mask], None, weights[mask])) ** 2

    total = compute_impurity(slice(None))
    gain = total - compute_impurity(column[:300] == 0) - compute_impurity(column[:300] == 1)
    ((gain_sum, weight_sum),) = grower._fit_batch(np.ones((1, 1)), 1, 2, grower.seeds[0]).gains[0]
    assert gain_sum / weight_sum == pytest.approx((gain - total / 299) / weights.sum(), rel=1e-3)


def test_leaf_is_weighted_mean():
    values, weights = np.repeat([[0.0], [1.0]], 2, axis=0), np.array([1.0, 3.0, 1.0, 1.0])
    data = Dataset(values, np.zeros(1, int), np.array([0.0, 1.0, 0.0, 1.0]), 2, weights)
    actual = ForestLearner().fit(data, RunContext()).predict(values[::2])
    assert actual.tolist() == [[0.25, 0.75], [0.5, 0.5]]


@pytest.mark.parametrize(("n_noise", "max_ratio"), [(2, 1.1), (60, 0.8)])
def test_error_against_sklearn_extra_trees(n_noise, max_ratio):
    data = make_rule_data(0, n_noise)
    train, test = data.take(SPLIT.train), data.take(SPLIT.test)
    actual = ForestLearner().fit(train, RunContext()).predict(test.values)
    reference = ExtraTreesRegressor(40, max_features=1 / 3, random_state=0)
    expected = reference.fit(train.values, train.target).predict(test.values)
    assert np.abs(actual - test.target).mean() < max_ratio * np.abs(expected - test.target).mean()


def test_omitted_attribute_has_no_effect():
    data = make_rule_data(2)
    omissions = np.array([[False] * 4, [True, False, False, False]])
    _, grower = build_grower(data)
    expected = grower.predict_without(omissions, 3, 2)
    cells = grower.rows.cells.copy()
    cells[300:, 0] = 9
    actual = replace(grower, rows=grower.rows._replace(cells=cells)).predict_without(
        omissions, 3, 2
    )
    assert not np.array_equal(actual[0], expected[0])
    assert np.array_equal(actual[1], expected[1])


def test_forest_independent_of_n_jobs_and_column_order():
    data, order = make_rule_data(3), np.array([2, 1, 3, 0])
    expected = ForestLearner().fit(data, RunContext()).predict(data.values + 0.01)
    model = ForestLearner().fit(data.reorder_attributes(order), RunContext(n_jobs=2))
    assert np.array_equal(model.predict(data.values[:, order] + 0.01), expected)


def test_cyclic_tree_rejected():
    forest = build_grower(make_rule_data(2))[1].fit_forest()
    with pytest.raises(ValueError, match="children must follow"):
        replace(forest, children=np.zeros_like(forest.children))
