import numpy as np
import pytest
from selector_data import make_folds, make_normal_frame

import attrsel
from attrsel.selectors.search.stopping import CandidateLosses
from attrsel.stats.significance import Jackknife


@pytest.mark.parametrize(("n_rows", "expects_increase"), [(40, True), (20_000, False)])
def test_loss_increase_prior_dominates_only_on_few_rows(n_rows, expects_increase):
    X, rng = make_normal_frame(n_rows, 1)
    folds = make_folds(X, X.x0)
    # The two candidates swap their errors within each pair of rows, so their losses are equal.
    errors, shifts = np.repeat(rng.normal(size=(2, n_rows // 2)), 2, axis=1) * [[0.4], [0.1]]
    shifts *= np.resize([1, -1], n_rows)
    outputs = (folds.pooled_targets + errors + [shifts, -shifts])[..., None]
    losses = CandidateLosses(folds, Jackknife(folds.data, folds.splits), outputs)
    assert losses.measure_loss_increases(0)[0][1] == pytest.approx(0, abs=1e-9)
    _, increase = losses.estimate_loss_increases(0, sizes=np.array([2, 1]))
    assert (increase > 0.02 * losses.losses[0]) == expects_increase


@pytest.mark.parametrize(
    "selector_class", [attrsel.AutoSelector, attrsel.BackwardElimination, attrsel.ReliefF]
)
def test_tolerance_reduces_subset_size(selector_class):
    X, rng = make_normal_frame(400, 4)
    y = X @ [4, 2, 0.5, 0] + rng.normal(size=400)  # x2 adds two points to the score.
    sizes = [selector_class(tolerance=points).fit(X, y).support_.sum() for points in (0, 5, 100)]
    assert sizes == [3, 2, 1]
