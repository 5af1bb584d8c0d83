"""The best subset at fixed sizes, and short lists: python -m benchmarks.subsets [sizes] [wide]

Each method selects on the training rows of five folds, and the default networks score its subset.
`sizes` uses the suite's tables that are listed in $ATTRSEL_DATA/../reference/subset-scores.csv.
"""

import os
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.io import loadmat
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import lasso_path
from sklearn.preprocessing import scale

import attrsel
from attrsel.learners.base import RunContext
from attrsel.learners.lasso import LassoLearner
from benchmarks import planted, suite
from benchmarks.measure import run_parts

WIDE_TABLES = ["riboflavin", "colon", "leukemia", "Prostate-GE", "lymphoma"]


def get_sizes(n_attributes):
    fractions = {"a sixth": 6, "a third": 3, "half": 2}
    return {"3": 3, "6": 6} | {name: round(n_attributes / n) for name, n in fractions.items()}


def _encode_linear(X, y):
    """Return standardised one-hot inputs, each one's attribute, and (n_rows, n_outputs) targets."""
    parts = [pd.get_dummies(X[[name]], dtype=float) for name in X]
    attributes = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    inputs = np.nan_to_num(scale(pd.concat(parts, axis=1)))
    varies = inputs.std(axis=0) > 0
    targets = pd.get_dummies(y, dtype=float) if suite.has_classes(y) else y.to_frame()
    return inputs[:, varies], attributes[varies], scale(targets, with_std=targets.shape[1] == 1)


def _take_best(scores, sizes):
    return [np.argsort(-np.nan_to_num(scores), kind="stable")[:size] for size in sizes]


def _create_auto(y):
    task = "classification" if suite.has_classes(y) else "regression"
    return attrsel.AutoSelector(task=task, n_jobs=1)


def select_by_auto(X, y, sizes):
    ranks = _create_auto(y).fit(X, y).selection_.ranks
    return _take_best(-ranks, sizes)


def select_by_forest(X, y, sizes):
    return _take_best(
        planted.build_forest(y).fit(*planted.to_arrays(X, y)).feature_importances_, sizes
    )


def select_by_f_test(X, y, sizes):
    inputs, attributes, _ = _encode_linear(X, y)
    test = f_classif if suite.has_classes(y) else f_regression
    scores = np.zeros(X.shape[1])
    np.fmax.at(scores, attributes, test(inputs, planted.to_arrays(X, y)[1])[0])
    return _take_best(scores, sizes)


def select_by_lasso(X, y, sizes):
    """Order the attributes by their length on the path. Classes use the group lasso."""
    inputs, attributes, targets = _encode_linear(X, y)
    _, coefficients, _ = lasso_path(inputs, targets)
    norms = np.linalg.norm(coefficients, axis=0)  # (n_inputs, n_alphas)
    scores = np.zeros(X.shape[1])
    np.maximum.at(scores, attributes, np.count_nonzero(norms, axis=1) + norms[:, -1] / 100)
    return _take_best(scores, sizes)


def select_by_abess(X, y, sizes):
    """Take the best linear subset of each size, with an attribute's inputs as one group."""
    import abess

    inputs, attributes, targets = _encode_linear(X, y)
    groups = np.unique(attributes, return_inverse=True)[1]
    subsets = []
    for size in sizes:
        # The ridge penalty makes up for the collinear one-hot inputs.
        options = {"support_size": [min(size, groups.max() + 1)], "group": groups, "alpha": [1e-3]}
        if targets.shape[1] == 1:
            model = abess.LinearRegression(**options).fit(inputs, targets[:, 0])
        else:
            model = abess.MultiTaskRegression(**options).fit(inputs, targets)
        subsets.append(np.unique(attributes[model.coef_.reshape(len(groups), -1).any(axis=1)]))
    return subsets


METHODS = {
    "auto": select_by_auto,
    "forest": select_by_forest,
    "F-test": select_by_f_test,
    "lasso": select_by_lasso,
    "abess": select_by_abess,
}


def score_subsets(X, y, methods):
    """Cross-validate `methods`, which map (X, y) to subsets. Return a row for each subset."""
    warnings.simplefilter("ignore")
    network_class = attrsel.NetworkClassifier if suite.has_classes(y) else attrsel.NetworkRegressor
    splits = list(suite.build_splitter(y).split(X, y))
    actual = y.iloc[np.concatenate([test for _, test in splits])]

    @cache
    def predict_fold(fold, columns):
        (train, test), inputs = splits[fold], X.iloc[:, list(columns)]
        return (
            network_class(n_jobs=1)
            .fit(inputs.iloc[train], y.iloc[train])
            .predict(inputs.iloc[test])
        )

    rows = []
    for name, method in methods.items():
        start_time = time.perf_counter()
        by_fold = [method(X.iloc[train], y.iloc[train]) for train, _ in splits]
        seconds = (time.perf_counter() - start_time) / len(splits)
        for index, subsets in enumerate(zip(*by_fold, strict=True)):
            parts = [predict_fold(fold, tuple(sorted(item))) for fold, item in enumerate(subsets)]
            score = suite.score_predictions(actual, np.concatenate(parts))
            rows.append((name, index, score, np.mean(list(map(len, subsets))), seconds))
    return pd.DataFrame(rows, columns=["method", "subset", "score", "size", "seconds"])


def _score_sizes(name):
    X, y = suite.read_table(name)
    sizes = get_sizes(X.shape[1])
    methods = {title: partial(method, sizes=sizes.values()) for title, method in METHODS.items()}
    rows = score_subsets(X, y, methods)
    return rows.assign(table=name, subset=np.array(list(sizes))[rows["subset"]])


def run_sizes():
    reference = pd.read_csv(Path(os.environ["ATTRSEL_DATA"], "../reference/subset-scores.csv"))
    rows = pd.concat(Parallel(-1)(map(delayed(_score_sizes), reference["set"])))
    scores = rows.pivot_table("score", ["subset", "table"], "method", sort=False)
    print(scores.round(1).to_string())
    print(scores.groupby("subset", sort=False).mean().round(2))
    leads = scores.rsub(scores["auto"], axis=0).groupby("subset", sort=False)
    print("The standard error of the lead of auto:", leads.sem().round(2), sep="\n")
    print("Seconds:", rows.groupby("method", sort=False)["seconds"].mean().round(2).to_dict())


def read_wide_table(name):
    directory = Path(os.environ["ATTRSEL_DATA"], "wide")
    if name == "riboflavin":
        table = pd.read_csv(directory / "riboflavin.csv").select_dtypes("number")
        return table.drop(columns="y"), table["y"]
    arrays = loadmat(directory / f"{name}.mat")
    y = pd.Series(arrays["Y"].ravel()).astype(str).astype("category")
    return pd.DataFrame(arrays["X"].astype(float)).add_prefix("x"), y


def _select_default(X, y):
    return [_create_auto(y).fit(X, y).get_support(indices=True)]


def _select_by_lasso_baseline(X, y):
    data = _create_auto(y)._build_dataset(X, y)
    return [np.flatnonzero(LassoLearner().fit(data, RunContext()).coefficients.any(axis=1))]


def _score_wide(name):
    methods = {"auto": _select_default, "lasso": _select_by_lasso_baseline}
    return score_subsets(*read_wide_table(name), methods).assign(table=name)


def run_wide():
    rows = pd.concat(Parallel(-1)(map(delayed(_score_wide), WIDE_TABLES)))
    table = rows.pivot_table(["score", "size", "seconds"], "table", "method", sort=False)
    print(pd.concat([table, table.agg(["mean"])]).round(1).to_string())


if __name__ == "__main__":
    run_parts(sizes=run_sizes, wide=run_wide)
