"""The ReLU networks: Adam compared with a NumPy reference, and their effect on an ensemble."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import attrsel
from attrsel.learners.mlp import adam
from attrsel.learners.mlp.kernel import build_kernel_config
from attrsel.learners.mlp.networks import Architecture, NetworkBatch
from attrsel.metrics.losses import softmax


def make_sawtooth_data(n_rows, seed=0):
    """Make a target of a power law in `size`, a sawtooth in `phase` and a factor for `kind`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": np.exp(rng.uniform(0, 5, n_rows)),
            "phase": rng.uniform(-3, 3, n_rows),
            "kind": rng.choice(list("abc"), n_rows),
            "noise": rng.normal(size=n_rows),
            "colour": rng.choice(list("uvwxyz"), n_rows),
        }
    )
    factor = (1 + np.abs(X["phase"] % 2 - 1)) * np.where(X["kind"] == "a", 2, 1)
    return X, X["size"] ** 1.2 * factor * rng.lognormal(0, 0.03, n_rows)


@pytest.fixture(scope="module")
def network():
    fitted = attrsel.NetworkRegressor().fit(*make_sawtooth_data(600))
    assert fitted.ensemble_.relu_weight >= 0.5
    return fitted


def compute_reference_gradients(layers, biases, inputs, targets, n_classes):
    units = [inputs]
    for weights, bias in zip(layers, biases, strict=True):
        preactivations = units[-1] @ weights + bias
        units.append(np.maximum(preactivations, 0))
    if n_classes:
        smoothed = 0.9 * np.eye(n_classes)[targets.astype(int)] + 0.1 / n_classes
        errors = (softmax(preactivations) - smoothed)[:, -preactivations.shape[1] :]
    else:
        errors = np.tanh(4 * (preactivations - targets[:, None])) / 4
    weight_gradients, bias_gradients = [], []
    for weights, sources in zip(layers[::-1], units[-2::-1], strict=True):
        weight_gradients.insert(0, sources.T @ errors)
        bias_gradients.insert(0, errors.sum(axis=0))
        errors = errors @ weights.T * (sources > 0)
    return weight_gradients + bias_gradients


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_adam_matches_reference(n_classes):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(21, 5)).astype(np.float32)
    targets = (rng.integers(n_classes, size=21) if n_classes else inputs[:, 0]).astype("f4")
    architecture = Architecture(5, n_classes if n_classes > 2 else 1, 0, (16, 16), True)
    initial = NetworkBatch.initialize(architecture, np.array([[16, 16]]), 5, rng, 0.0)
    config = build_kernel_config(architecture, n_classes > 0, sharpness=4, smoothing=0.1)
    rows = inputs, targets, np.ones(21, np.float32)
    adam_config = adam.AdamConfig(20, 21, learning_rate=0.01, weight_decay=0.5, noise_std=0.0)

    weights = adam.train_with_adam(config, initial.weights[0], rows, adam_config, rng)

    values = [array[0].astype(float) for array in initial.layers + initial.biases]
    means, squares = [0] * 6, [0] * 6
    for step in range(1, 21):
        rate = 0.01 * min(step / 2, (21 - step) / 18)
        gradients = compute_reference_gradients(values[:3], values[3:], inputs, targets, n_classes)
        for index, gradient in enumerate(gradients):
            means[index] = 0.9 * means[index] + 0.1 * gradient
            squares[index] = 0.95 * squares[index] + 0.05 * gradient**2
            root_mean_square = np.sqrt(squares[index] / (1 - 0.95**step)) + 1e-8
            values[index] -= rate * (
                0.5 * values[index] + means[index] / (1 - 0.9**step) / root_mean_square
            )
    trained = NetworkBatch(architecture, weights[None])
    for actual, expected in zip(trained.layers + trained.biases, values, strict=True):
        assert actual[0] == pytest.approx(expected, abs=1e-3)


def test_relu_networks_lower_error_on_sawtooth(network):
    X, y = make_sawtooth_data(2000, seed=1)
    tanh_only = replace(network.ensemble_, relu_networks=(), relu_weight=0.0)
    errors = [
        np.abs(np.log(ensemble.predict(network._encode_table(X)) / y)).mean()
        for ensemble in (network.ensemble_, tanh_only)
    ]
    assert errors[0] < 0.9 * errors[1]


def test_blend_extrapolates_power_law(network):
    X, _ = make_sawtooth_data(200, seed=2)
    at_maximum, extrapolated = (network.predict(X.assign(size=size)) for size in (148, 1480))
    assert np.median(np.log10(extrapolated / at_maximum)) == pytest.approx(1.2, abs=0.1)


@pytest.mark.parametrize("measure", ["garson", "olden", "sensitivity", "permutation", "obd"])
def test_blend_saliency_aggregates_by_attribute(network, measure):
    importance = attrsel.importance(network, measure, *make_sawtooth_data(300, seed=3))[
        "importance"
    ]
    assert importance.abs().sum() == pytest.approx(1, abs=1e-3)
    assert importance.idxmax() == "size"
    assert importance["kind"] > 1.5 * importance[["noise", "colour"]].max()


def test_sensitivity_includes_relu_networks(network):
    X, _ = make_sawtooth_data(300, seed=3)
    importance = attrsel.importance(network, "sensitivity", X)["importance"]
    assert importance["phase"] > 1.5 * importance[["noise", "colour"]].max()


def test_signal_std_accounts_for_correlated_segments(network):
    ensemble = network.ensemble_
    layout = ensemble.encoder.layout
    encoding, networks = vars(ensemble.relu_networks[0]).values()
    inputs = encoding.transform(
        layout, *ensemble.encoder.encode(network._encode_table(make_sawtooth_data(600)[0]))
    )
    (actual,) = encoding.compute_statistics(layout).compute_signal_std(networks.first_layer)
    for attribute in range(5):
        is_member = layout.attribute_of_input[encoding.source] == attribute
        signal = inputs[:, is_member] @ networks.first_layer[0, is_member]
        assert actual[attribute] == pytest.approx(signal.std(axis=0), abs=1e-4)


def test_fixed_layer_size_disables_relu_networks():
    assert not attrsel.NetworkRegressor(7).fit(*make_sawtooth_data(600)).ensemble_.relu_networks


def test_predictions_independent_of_n_jobs(network):
    X, y = make_sawtooth_data(600)
    assert np.array_equal(
        attrsel.NetworkRegressor(n_jobs=1).fit(X, y).predict(X), network.predict(X)
    )


def test_model_file_arrays_reproduce_predictions():
    X, y = make_sawtooth_data(400)
    X = X[["size", "phase"]]
    model = attrsel.select(
        X.assign(y=100 * y / X["size"] ** 0.2), method="none", learner="network", folds=2
    ).model
    model.save("model.attrsel")
    archive = np.load("model.attrsel")
    stored = json.loads(archive["model.json"])["model"]

    def load_arrays(fields):
        return {
            key: archive[value] if isinstance(value, str) else value
            for key, value in fields.items()
        }

    def compute_mean_outputs(units, layers, activate):
        for layer, next_layer in pairwise([*map(load_arrays, layers), None]):
            units = units @ layer["weights"] + layer["biases"][:, None]
            units = activate(units) if next_layer else units
        return units.mean(axis=0)

    def compute_tanh_outputs(inputs):
        is_linear = np.arange(100) < stored["networks"]["n_linear_units"]
        return compute_mean_outputs(
            inputs,
            stored["networks"]["layers"],
            lambda preactivations: np.where(
                is_linear[: preactivations.shape[-1]], preactivations, np.tanh(preactivations)
            ),
        )

    def scale_inputs(values):
        logged = np.log(values + scaling["offset"], out=values + 0.0, where=scaling["is_logged"])
        return (logged - scaling["centre"]) / scaling["scale"]

    X_new = X[:20] * [3, 1.1]
    scaling = load_arrays(stored["inputs"]["scaling"])
    inputs = scale_inputs(X_new.to_numpy())
    nearest = inputs.clip(scale_inputs(scaling["lowest"]), scale_inputs(scaling["highest"]))
    relu_outputs = []
    for relu in stored["rectified"]["networks"]:
        encoding = load_arrays(relu["ramps"])
        clipped = inputs[:, encoding["source"]].clip(encoding["lower"], encoding["upper"])
        units = (clipped - encoding["centre"]) * encoding["slope"]
        relu_outputs.append(
            compute_mean_outputs(
                units, relu["layers"], lambda preactivations: np.maximum(preactivations, 0)
            )
        )
    correction = np.mean(relu_outputs, axis=0) - compute_tanh_outputs(nearest)
    outputs = compute_tanh_outputs(inputs) + stored["rectified"]["share"] * correction
    target = load_arrays(stored["target_scaling"])

    assert (nearest != inputs).any()
    expected = np.exp(outputs * target["scale"] + target["centre"])[:, 0]
    assert attrsel.load_model("model.attrsel").predict(X_new) == pytest.approx(expected, rel=1e-5)
    assert np.array_equal(attrsel.load_model("model.attrsel").predict(X_new), model.predict(X_new))


def test_fit_accepts_nearly_constant_columns():
    y = np.arange(1500) % 2
    X = pd.DataFrame({"constant": 1.0, "one_row": np.arange(1500) == 7, "missing": np.nan})
    for columns in ["constant", "missing"], ["one_row"], list(X):
        classifier = attrsel.NetworkClassifier(n_estimators=2).fit(X[columns], y)
        assert classifier.predict_proba(X[columns][:2]) == pytest.approx(0.5, abs=0.1)
