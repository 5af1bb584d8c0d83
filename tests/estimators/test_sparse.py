"""Sparse input gives the dense result, in memory that follows the stored cells."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import attrsel

FILTERS = [
    attrsel.InfoGain(3),
    attrsel.MRMR(3),
    attrsel.MRMR(3, criterion="jmi"),
    attrsel.ReliefF(3),
    attrsel.CFS(),
    attrsel.Consistency(),
]


def make_sparse_table(n_rows, n_columns, density):
    """Return a matrix with cells of both signs, and the sum of its first three columns."""
    rng = np.random.default_rng(0)
    relevant = rng.normal(size=(n_rows, 3)) * (rng.random((n_rows, 3)) < 0.5)
    noise = sparse.random_array((n_rows, n_columns - 3), density=density, random_state=rng)
    return sparse.hstack([sparse.csr_array(relevant), noise], "csr"), relevant.sum(axis=1)


@pytest.mark.parametrize(
    "selector", [*FILTERS, attrsel.InfoGain(), attrsel.AutoSelector()], ids=repr
)
@pytest.mark.parametrize("encode", [np.negative, np.signbit, np.rint])
def test_sparse_result_equals_dense(selector, encode, monkeypatch):
    monkeypatch.setattr("attrsel.data.dataset.CELLS_PER_DENSE_BLOCK", 1000)
    monkeypatch.setattr("attrsel.selectors.search.preselection.MAX_INITIAL_SIZE", 5)
    X, total = make_sparse_table(160, 20, density=0.4)
    expected = selector.fit(X.toarray(), encode(total)).selection_
    actual = selector.fit(X, encode(total)).selection_
    assert actual.importance == pytest.approx(expected.importance, abs=1e-6)
    assert actual.mask.tolist() == expected.mask.tolist()
    assert sparse.issparse(selector.transform(X))


@pytest.mark.parametrize("selector", [FILTERS[0], FILTERS[1], FILTERS[3], FILTERS[4]], ids=repr)
def test_filter_never_holds_dense_table(selector):
    X, total = make_sparse_table(2000, 2000, density=0.001)
    selector.fit(X[:50, :5], total[:50] > 0)  # to compile
    tracemalloc.start()
    support = selector.fit(X, total > 0).support_
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert support[:3].all()
    assert peak_bytes < X.shape[0] * X.shape[1] * 8 / 3


def test_missing_cell_in_sparse_input():
    X, total = make_sparse_table(160, 20, density=0.4)
    X.data[::7] = np.nan
    expected = attrsel.ReliefF(3).fit(X.toarray(), total).scores_
    assert attrsel.ReliefF(3).fit(X, total).scores_ == pytest.approx(expected)
