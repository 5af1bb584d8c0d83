"""mRMR and Boruta on all cores, compared with other Python implementations.

The score is the recall of the five planted attributes among the first ten, or the confirmed ones.
"""

import numpy as np
from fast_select import mRMR as FastMRMR
from mrmr import mrmr_classif
from sklearn.preprocessing import KBinsDiscretizer

import attrsel
from benchmarks import planted
from benchmarks.measure import generate_table, measure_call, report, split_target

N_SELECTED = 10
MIN_SPEEDUP = 2


def _compute_recall(names):
    return np.isin([f"x{index}" for index in range(5)], names).mean()


def _compare_mrmr(shape):
    """Compare mRMR. fast-select needs integers, so both get the same precomputed bins."""
    X, y = split_target(generate_table(*shape, classes=True))
    size = "{:,} × {:,}".format(*shape)
    bins = KBinsDiscretizer(4, encode="ordinal").fit_transform(X).astype(int)
    labels = y.cat.codes.to_numpy()

    def measure_attrsel(table, criterion="mrmr"):
        selector = attrsel.MRMR(N_SELECTED, criterion=criterion)
        return measure_call(
            lambda: selector.fit(table, labels), lambda fit: fit.support_[:5].mean()
        )

    peer = FastMRMR(N_SELECTED, backend="cpu")
    theirs = measure_call(
        lambda: peer.fit(bins, labels), lambda fit: np.sum(fit.top_features_ < 5) / 5
    )
    report(f"mRMR on bins, {size}", measure_attrsel(bins), "fast-select", theirs, MIN_SPEEDUP)
    is_same = (
        np.argsort(attrsel.MRMR(N_SELECTED).fit(bins, labels).ranking_)[:N_SELECTED]
        == peer.top_features_
    )
    print(f"| The same attribute at {is_same.sum()} of {N_SELECTED} ranks |")

    # Starting its workers can cost more than they save, so take the faster setting.
    theirs = min(
        measure_call(
            lambda n=n_jobs: mrmr_classif(
                X, y.cat.codes, N_SELECTED, n_jobs=n, show_progress=False
            ),
            _compute_recall,
        )
        for n_jobs in (1, -1)
    )
    report(f"mRMR on numbers, {size}", measure_attrsel(X), "mrmr-selection", theirs, MIN_SPEEDUP)
    for criterion in "jmi", "cmim":
        report(f"{criterion} on numbers, {size}", measure_attrsel(X, criterion))


def _compare_boruta(shape):
    X, y = split_target(generate_table(*shape, classes=True))
    ours = measure_call(lambda: planted.select_boruta(X, y), _compute_recall, warm=False)
    theirs = measure_call(
        lambda: planted.select_boruta_py(X, y, n_jobs=-1), _compute_recall, warm=False
    )
    report("Boruta, {:,} × {:,}".format(*shape), ours, "boruta", theirs, MIN_SPEEDUP)


def main():
    for shape in (500, 20), (2000, 500), (20_000, 100):
        _compare_mrmr(shape)
    for warm_up in planted.select_boruta, planted.select_boruta_py:
        warm_up(*split_target(generate_table(100, 5, classes=True)))
    for shape in (300, 10), (2000, 30), (500, 300):
        _compare_boruta(shape)
