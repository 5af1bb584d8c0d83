"""LOCO tests against hidimstat's: python -m benchmarks.loco [TABLES] [PEER_TABLES]

attrsel's p-values are adjusted for the number of attributes. The peers' are counted both raw and
after Holm's adjustment, which is less strict than attrsel's. All use ten folds and one core.
"""

import contextlib
import io
import sys
import time
import warnings

import numpy as np
import pandas as pd
from hidimstat import CFICV, LOCOCV
from joblib import Parallel, delayed
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import scale

import attrsel
from attrsel.inspection import loco
from benchmarks.loco_tables import PROBLEMS

FIRST_SEED = 1000
# The most powerful of four that were tried, its defaults and a small one by L-BFGS among them.
MLP_PARAMETERS = {
    "hidden_layer_sizes": (32,),
    "alpha": 2,
    "learning_rate_init": 0.01,
    "max_iter": 300,
}


def _run_attrsel(table):
    """Return the p-values, and the seconds that the tests alone take within `select`."""
    original = loco.compute_loco_importance
    seconds = {}

    def run_timed(*arguments):
        start_time = time.perf_counter()
        importances = original(*arguments)
        seconds["tests alone"] = time.perf_counter() - start_time
        return importances

    loco.compute_loco_importance = run_timed
    try:
        result = attrsel.select(table, "y", screen=False, n_jobs=1)
    finally:
        loco.compute_loco_importance = original
    return result.attributes["p_value"].fillna(1)[table.columns[:-1]].to_numpy(), seconds


def _run_hidimstat(test_class, table):
    """Test on standardised data, log-transformed where attrsel would do so."""
    X, y = table.iloc[:, :-1].to_numpy(), table["y"].to_numpy()
    options = {"cv": KFold(10, shuffle=True, random_state=0)}
    if y.dtype.kind == "f":
        if y.min() > 0 and X.min() > 0 and y.max() > 100 * y.min():
            X, y = np.log(X), np.log(y)
        y = scale(y)
        network = MLPRegressor
    else:
        y = (y == "yes").astype(int)
        network = MLPClassifier
        options |= {"method": "predict_proba", "loss": log_loss}
    if test_class is CFICV:
        options["random_state"] = 0
    mlp = network(**MLP_PARAMETERS, random_state=0)
    test = test_class(mlp, **options)
    with contextlib.redirect_stderr(io.StringIO()):
        test.fit_importance(scale(X), y)
    return np.nan_to_num(test.pvalues_, nan=1.0), {}


METHODS = {
    "attrsel": _run_attrsel,
    "LOCO": lambda table: _run_hidimstat(LOCOCV, table),
    "CFI": lambda table: _run_hidimstat(CFICV, table),
}


def _adjust_holm(p_values):
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted[np.argsort(order)]


def _evaluate_table(problem, seed, method):
    warnings.simplefilter("ignore")
    table, relevant = problem(np.random.default_rng([seed, PROBLEMS.index(problem)]))
    is_relevant = table.columns[:-1].isin(relevant)
    start_time = time.perf_counter()
    p_values, seconds = METHODS[method](table)
    seconds["seconds"] = time.perf_counter() - start_time
    adjusted = p_values if method == "attrsel" else _adjust_holm(p_values)
    return {
        "problem": problem.__name__.removeprefix("make_"),
        "method": method,
        "power": np.mean(adjusted[is_relevant] < 0.05),
        "false": np.mean(adjusted[~is_relevant] < 0.05),
        "any false": np.any(adjusted[~is_relevant] < 0.05),
        "power unadjusted": np.mean(p_values[is_relevant] < 0.05),
        "false unadjusted": np.mean(p_values[~is_relevant] < 0.05),
        **seconds,
    }


def main(n_tables=30, n_peer_tables=6):
    jobs = [
        delayed(_evaluate_table)(problem, FIRST_SEED + number, method)
        for problem in PROBLEMS
        for method in METHODS
        for number in range(n_tables if method == "attrsel" else n_peer_tables)
    ]
    runs = pd.DataFrame(Parallel(-1)(jobs))
    by_problem = runs.groupby(["method", "problem"], sort=False).mean()
    print(by_problem.round(3).to_string())
    print(by_problem.groupby("method", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
