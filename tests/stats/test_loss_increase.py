"""The relative loss increase, against the true increase of known models."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import log_loss

from attrsel.data.dataset import Dataset
from attrsel.model_selection.splits import NO_ROWS, Split
from attrsel.stats.loss_increase import compute_row_terms, estimate_loss_increase
from attrsel.stats.significance import Jackknife


def estimate_increase(outputs, targets, n_classes=0, n_hypotheses=1):
    data = Dataset(np.zeros((len(targets), 1)), np.zeros(1, int), targets, n_classes)
    jackknife = Jackknife(data, [Split(NO_ROWS, np.arange(len(targets)))])
    (terms,) = compute_row_terms(np.array(outputs), targets, n_classes, len(targets))
    return estimate_loss_increase(jackknife, terms, n_hypotheses)


def make_outputs(rng, n_rows, effect, n_members=3):
    """Return the noisy members of a full and a reduced model, and the targets."""
    shared, omitted, errors = rng.normal(size=(3, n_rows))
    outputs = np.array([shared + effect * omitted, shared])[:, None, :, None]
    noise = 0.1 * rng.normal(size=(2, n_members, n_rows, 1))
    return outputs + noise, shared + effect * omitted + errors


@pytest.mark.parametrize("n_members", [1, 3])
@pytest.mark.parametrize("effect", [0.5, 1, 10])
def test_error_increase_matches_analytic_value(effect, n_members):
    actual = estimate_increase(*make_outputs(np.random.default_rng(0), 5000, effect, n_members))
    assert actual.mean == pytest.approx(np.hypot(1, effect) - 1, rel=0.15)


def test_log_loss_increase_matches_sklearn():
    rng = np.random.default_rng(0)
    shared, omitted = rng.normal(size=(2, 5000))
    full = expit(shared + omitted)
    reduced = expit(shared[:, None] + omitted[:500]).mean(axis=1)
    targets = (rng.random(5000) < full).astype(float)
    outputs = [[np.column_stack([1 - model, model])] * 2 for model in (full, reduced)]
    expected = log_loss(targets, reduced) / log_loss(targets, full) - 1
    assert estimate_increase(outputs, targets, 2).mean == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("n_members", [1, 3])
def test_level_without_effect(n_members):
    rng = np.random.default_rng(0)
    losses = [estimate_increase(*make_outputs(rng, 100, 0, n_members)) for _ in range(300)]
    assert np.mean([loss.is_significant for loss in losses]) <= 0.07


@given(st.integers(0, 1000), st.integers(3, 200), st.floats(0, 1), st.integers(1, 50))
def test_p_value_agrees_with_lower_bound(seed, n_rows, effect, n_hypotheses):
    outputs, targets = make_outputs(np.random.default_rng(seed), n_rows, effect)
    loss = estimate_increase(outputs, targets, n_hypotheses=n_hypotheses)
    assert (loss.p_value < 0.05) == (loss.low > 0)
    assert -1 <= loss.low <= loss.mean <= loss.high < np.inf


def test_identical_models_lose_nothing():
    targets = np.arange(20.0)
    assert estimate_increase([[targets[:, None]]] * 2, targets) == (0, 0, 0, 1)
