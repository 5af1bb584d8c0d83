"""The compiled training loop, compared with NumPy references."""

from dataclasses import replace

import numba
import numpy as np
import pytest

from attrsel.data.dataset import Dataset
from attrsel.data.scaling_kernels import fit_encoder
from attrsel.learners.base import RunContext
from attrsel.learners.mlp import backprop, kernel
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.networks import NetworkBatch
from attrsel.learners.mlp.saliency import compute_saliency
from attrsel.learners.mlp.training import TrainingConfig, train_networks
from attrsel.learners.weka_mlp import WekaMLPLearner
from attrsel.metrics.losses import compute_output_losses
from attrsel.model_selection.splits import Split, make_splits, make_train_only_split
from attrsel.utils.jit import simd
from attrsel.utils.jit.simd import get_pointer, load, store


def make_dataset(n_classes, n_rows=203):
    rng = np.random.default_rng(n_classes)
    values = np.column_stack([rng.normal(size=(n_rows, 7)), rng.integers(0, 3, (n_rows, 2))])
    values[rng.random(values.shape) < 0.03] = np.nan
    target = rng.integers(0, n_classes, n_rows) if n_classes else np.nan_to_num(values[:, 0]) ** 2
    levels = np.array([0] * 7 + [3, 3])
    return Dataset(values, levels, target + 0.0, n_classes, rng.uniform(0.5, 2, n_rows))


def compute_reference_loss(folds, networks, sharpness):
    n_rows = folds.data.n_rows
    dense, active_inputs, targets, weights = (array[:n_rows] for array in folds.kernel_rows[:4])
    outputs = networks.compute_outputs(dense.astype(float), active_inputs)
    losses = compute_output_losses(outputs, targets, folds.data.n_classes > 0)
    if not folds.data.n_classes:
        losses = np.log(np.cosh(sharpness * losses)) / sharpness**2 if sharpness else losses**2 / 2
    return losses @ weights


@numba.njit
def compute_kernel_loss(rows, config, batch, scratch, weights, gradient):
    net, _ = kernel._pack_rows(rows, config, batch, scratch, np.intp(0))
    start, end = rows.bounds[0, 0], rows.bounds[0, 1]
    return backprop.compute_loss_and_gradient(
        net, get_pointer(weights), get_pointer(gradient), start, end, np.bool_(True)
    )


@pytest.mark.parametrize("sizes", [(3,), (12,), (21,), (37,), (9, 4), (5, 20, 6)])
@pytest.mark.parametrize(
    ("n_classes", "sharpness"), [(0, 0.0), (0, 3.0), (2, 0.0), (4, 0.0), (19, 0.0)]
)
def test_gradient_matches_finite_differences(sizes, n_classes, sharpness, monkeypatch):
    data = make_dataset(n_classes)
    folds = EncodedFolds.from_splits(data, [make_train_only_split(data)], "standard")
    initial = folds.initialize_networks(np.array([sizes]), np.random.default_rng(1))
    initial.weights[:, -1] = 0  # the input for unseen levels
    calls = []
    monkeypatch.setattr(kernel, "train_span", lambda *arguments: calls.append(arguments))
    train_networks(folds, initial, [0], 0.0, TrainingConfig(sharpness=sharpness))
    rows, config, batch, *_, scratch, _, _ = calls[0]
    gradient = np.zeros_like(initial.weights)

    loss = compute_kernel_loss(rows, config, batch, scratch, initial.weights, gradient)

    assert loss == pytest.approx(compute_reference_loss(folds, initial, sharpness)[0], rel=1e-4)
    indices = np.random.default_rng(2).permutation(np.flatnonzero(initial.weights))[:60]
    output_bias_index = initial.architecture.n_outputs * initial.architecture.width
    indices = np.append(indices, output_bias_index)
    steps = 1e-6 * (np.arange(gradient.size) == indices[:, None]).reshape(-1, *gradient.shape[1:])
    above, below = (
        compute_reference_loss(
            folds, NetworkBatch(initial.architecture, initial.weights + step), sharpness
        )
        for step in (steps, -steps)
    )
    assert gradient.flat[indices] == pytest.approx((above - below) / 2e-6, rel=2e-3, abs=2e-3)


@pytest.mark.parametrize(
    ("approximation", "reference", "inputs", "tolerance"),
    [
        (backprop.tanh, np.tanh, np.linspace(-20, 20, 8000, dtype=np.float32), {"abs": 5e-6}),
        (simd.exp, np.exp, np.linspace(-30, 30, 8000, dtype=np.float32), {"rel": 2e-6}),
        (simd.exp, np.exp, np.linspace(-45, 45, 8000), {"rel": 1e-14, "abs": 0}),
        (simd.log, np.log, np.geomspace(1e-3, 1e3, 8000, dtype=np.float32), {"abs": 2e-6}),
    ],
)
def test_simd_approximation_matches_numpy(approximation, reference, inputs, tolerance):
    @numba.njit
    def apply_function(values):
        for index in range(0, len(values), 32 // values.itemsize):
            store(get_pointer(values), index, approximation(load(get_pointer(values), index)))
        return values

    assert apply_function(inputs.copy()) == pytest.approx(
        reference(inputs.astype(float)), **tolerance
    )


def test_linear_network_converges_to_ridge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 4))
    data = Dataset(X, np.zeros(4, int), X @ [1, -2, 0, 0.5] + rng.normal(size=100))
    folds = EncodedFolds.from_splits(data, [make_train_only_split(data)], "standard")
    initial = folds.initialize_networks(np.array([[0]]), rng)
    trained = train_networks(folds, initial, [0], 20.0, TrainingConfig(max_iter=200, tol=0))
    Z, y = folds.kernel_rows.dense, folds.kernel_rows.targets[:100]
    ridge = np.linalg.solve(Z.T @ Z + 20 * np.eye(4), Z.T @ y)
    assert trained.networks.layers[0][0, :4, 0] == pytest.approx(ridge, abs=1e-3)


def test_batch_training_matches_single_networks():
    data = make_dataset(3)
    folds = EncodedFolds.from_splits(data, make_splits(data, 3, 0), "log")
    rng = np.random.default_rng(0)
    initial = folds.initialize_networks(rng.integers(1, 13, (12, 1)), rng)
    fold = np.arange(12) % 3
    alpha = rng.random(12)
    masks = rng.random((12, 9)) < 0.6
    batched = train_networks(folds, initial, fold, alpha, TrainingConfig(), masks, n_jobs=3)
    for index in range(12):
        single = train_networks(
            folds, initial[[index]], fold[[index]], alpha[index], TrainingConfig(), masks[[index]]
        )
        assert np.array_equal(single.networks.weights[0], batched.networks.weights[index])
        is_excluded = ~masks[index][folds.layout.attribute_of_input]
        assert not single.networks.layers[0][0, is_excluded].any()
        held_out = folds.get_held_out_rows(fold[index])
        expected = single.networks.compute_outputs(held_out.dense, held_out.active_inputs)[0]
        assert batched.outputs[index, : len(expected)] == pytest.approx(expected, abs=2e-3)


def test_early_stopping_restores_best_weights():
    data = replace(make_dataset(0), target=np.random.default_rng(5).normal(size=203), weights=None)
    folds = EncodedFolds.from_splits(
        data, [Split(np.arange(100), np.arange(0), np.arange(100, 203))], "range"
    )
    initial = folds.initialize_networks(
        np.array([[15]]), np.random.default_rng(0), linear_gain=None
    )
    runs = [
        train_networks(folds, initial, [0], 0.0, TrainingConfig(max_iter, 0.0))
        for max_iter in (*range(1, 40), 1000)
    ]
    losses = [np.mean((run.outputs[0, :, 0] - folds.pooled_targets) ** 2) for run in runs]
    assert runs[-1].n_iter[0] < 100
    assert losses[-1] == min(losses) < losses[0]


@pytest.mark.parametrize("sizes", [(5,), (20,), (9, 4)])
@pytest.mark.parametrize("n_classes", [0, 4, 19])
def test_kernel_sensitivity_matches_numpy(sizes, n_classes):
    data = make_dataset(n_classes)
    folds = EncodedFolds.from_splits(data, make_splits(data, 2, 0), "log")
    initial = folds.initialize_networks(np.array([sizes] * 2), np.random.default_rng(0))
    trained = train_networks(folds, initial, [0, 1], 0.5, TrainingConfig(20), with_sensitivity=True)
    for fold in 0, 1:
        (expected,) = compute_saliency(
            "sensitivity", folds.build_saliency_inputs(trained.networks[[fold]], fold)
        )
        assert trained.sensitivity[fold] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_fold_scaling_uses_only_training_rows(n_classes):
    data = make_dataset(n_classes)
    data.values[:, :3] = np.exp(2 * data.values[:, :3]).round(1)
    splits = make_splits(data, 3, 0)
    folds = EncodedFolds.from_splits(data, splits, "log")
    assert folds.encoders.has_log_transform
    for fold, split in enumerate(splits):
        single = fit_encoder(data.take(split.train), "log")
        held_out = folds.get_held_out_rows(fold)
        expected, _ = replace(single, layout=folds.layout).encode(data.values[split.test])
        assert held_out.dense == pytest.approx(expected, abs=1e-5)
        assert held_out.targets == pytest.approx(
            single.encode_target(data.target[split.test]), abs=1e-5
        )


def test_weka_mlp_batch_matches_single_fits():
    data = replace(make_dataset(5), weights=None)
    datasets = [data.take(np.arange(start, start + 60)) for start in range(6)]
    for learner in WekaMLPLearner(epochs=20), WekaMLPLearner("6,3", epochs=20):
        for data, batched in zip(datasets, learner.fit_many(datasets, RunContext()), strict=True):
            single = learner.fit(data, RunContext())
            assert all(map(np.array_equal, single.layers, batched.layers))
