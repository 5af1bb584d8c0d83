"""The default model: rules, extrapolation, the members' weights and the model file."""

import json

import numpy as np
import pandas as pd
import pytest
from generated import make_projects, split_target

import attrsel
from attrsel.learners.trees.learner import ForestLearner

QUICK = {"folds": 4, "repeats": 1}


def make_periodic_table(n_rows=500):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["wave", "age", "n1", "n2"])
    logits = 4 * np.sin(6 * table["wave"]) + 1.5 * table["age"]
    return table.assign(y=np.where(logits + rng.logistic(size=n_rows) > 0, "yes", "no"))


def make_power_law(n_rows, noise):
    rng = np.random.default_rng(0)
    size = rng.lognormal(3.5, 0.9, n_rows)
    return pd.DataFrame({"size": size, "effort": 3 * size**1.1 * rng.lognormal(0, noise, n_rows)})


def test_periodic_effect_found_and_forest_matched():
    result = attrsel.select(make_periodic_table(), **QUICK)
    accuracy = result.scores["accuracy"]
    assert set(result.selected) == {"wave", "age"}
    assert accuracy["selected"] + 0.02 > accuracy["forest"] > accuracy["logistic"] + 0.1
    # The refits have the trees too; the tanh networks alone would lose nothing without the wave.
    assert result.attributes.loc["wave", "loss_if_dropped"] > 0.1
    assert result.curve.loc[4, "score"] > accuracy["logistic"] + 0.1


def test_noisy_power_law_not_followed_far_beyond_the_targets():
    table = make_power_law(60, noise=0.5)
    table.loc[0] = 12 * table["size"].max(), table["effort"].quantile(0.9)
    result = attrsel.select(table, screen=False, **QUICK)
    assert result.predictions["prediction"].max() < 3 * table["effort"].max()
    assert result.scores.loc["selected", "mae"] < result.scores.loc["formula", "mae"] / 1.5


@pytest.mark.parametrize(("n_rows", "noise"), [(40, 0.1), (200, 0.25)])
def test_true_power_law_extrapolates(n_rows, noise):
    X, y = split_target(make_power_law(n_rows, noise))
    new = X.max().to_frame().T * 10
    actual = attrsel.EnsembleRegressor().fit(X, y).predict(new)
    assert actual == pytest.approx(3 * new["size"].to_numpy() ** 1.1, rel=0.3)


def test_weights_follow_held_out_loss():
    X = np.random.default_rng(0).uniform(-1, 1, size=(600, 3))
    smooth = attrsel.EnsembleRegressor().fit(X, X @ [1, 2, 3])
    assert smooth.weights_["trees"] == 0 and smooth.ensemble_.forest is None
    stripes = attrsel.EnsembleClassifier().fit(X, np.floor(8 * X[:, 0]) % 2)
    assert stripes.weights_["trees"] > 0.7
    assert stripes.weights_.sum() == pytest.approx(1)


def test_predictions_independent_of_n_jobs_and_column_order():
    X, y = split_target(make_projects(250))
    expected = attrsel.EnsembleRegressor(n_jobs=1).fit(X, y).predict(X)
    reordered = X.iloc[:, ::-1]
    actual = attrsel.EnsembleRegressor(n_jobs=2).fit(reordered, y).predict(reordered)
    assert actual == pytest.approx(expected, rel=1e-6)


def test_forest_baseline_taken_from_ensemble(monkeypatch):
    monkeypatch.delattr(ForestLearner, "fit")
    scores = attrsel.select(make_periodic_table(200), method="none", folds=2).scores
    assert scores.loc["forest", "accuracy"] > scores.loc["majority", "accuracy"]


def test_network_learner_has_no_other_member():
    result = attrsel.select(make_projects(), learner="network", folds=2, repeats=1)
    result.model.save("model.attrsel")
    stored = json.loads(np.load("model.attrsel")["model.json"])["model"]
    assert stored["blend"] is None and stored["formula"] is not None
    assert result.summary.learner == "network"


def test_model_file_arrays_reproduce_predictions():
    """Follow the schema's description of the blend, for every member but the networks."""
    table = make_periodic_table(200)[["wave", "age", "y"]]
    model = attrsel.select(table, method="none", folds=2).model
    model.save("model.attrsel")
    archive = np.load("model.attrsel")
    stored = json.loads(archive["model.json"])["model"]
    blend = stored["blend"]
    scaling, trees, formula = (
        {key: archive[name] for key, name in arrays.items()}
        for arrays in (stored["inputs"]["scaling"], blend["trees"], blend["formula"])
    )
    new = 0.9 * table[["wave", "age"]][:20]
    inputs = (new.to_numpy() - scaling["centre"]) / scaling["scale"]

    def find_leaf_value(row, node):
        while (index := trees["inputs"][node]) >= 0:
            node = trees["children"][node] + (np.float32(row[index]) > trees["thresholds"][node])
        return trees["values"][trees["children"][node]]

    votes = np.mean([[find_leaf_value(row, root) for row in inputs] for root in trees["roots"]], 0)
    networks = super(type(model.ensemble), model.ensemble)
    logits = blend["networks_weight"] * networks.compute_outputs(inputs, np.empty((20, 0), int))
    logits += blend["formula_weight"] * (inputs @ formula["coefficients"] + formula["intercepts"])
    logits += blend["trees_weight"] * blend["tree_gain"] * np.diff(np.log(votes + 0.02))
    expected = 1 / (1 + np.exp(-blend["inverse_temperature"] * logits[:, 0]))
    actual = attrsel.load_model("model.attrsel").predict_proba(new)
    assert actual[:, 1] == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(actual, model.predict_proba(new))
