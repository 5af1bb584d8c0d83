"""Each selector's F1 score on planted attributes: python -m benchmarks.planted

Each problem returns X, y and, for each relevant attribute, the set of columns that can supply it.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import attrsel

SEEDS = range(100, 103)


def _draw_normal(rng, n_rows, n_columns):
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).rename(columns="x{}".format)


def _list_first_columns(count):
    return [{f"x{index}"} for index in range(count)]


def make_two_way_xor(rng):
    X = _draw_normal(rng, 400, 50)
    return X, X.x0 * X.x1 > 0, _list_first_columns(2)


def make_three_way_xor(rng):
    X = _draw_normal(rng, 1000, 30)
    return X, X.x0 * X.x1 * X.x2 > 0, _list_first_columns(3)


def make_friedman(rng):
    X = _draw_normal(rng, 300, 50).rank(pct=True)
    y = 10 * np.sin(np.pi * X.x0 * X.x1) + 20 * (X.x2 - 0.5) ** 2 + 10 * X.x3 + 5 * X.x4
    return X, y + rng.normal(size=len(X)), _list_first_columns(5)


def make_weak_beside_strong(rng):
    X = _draw_normal(rng, 500, 40)
    return (
        X,
        X.iloc[:, :6] @ [5, 3, 0.5, 0.4, 0.3, 0.3] + rng.normal(size=len(X)),
        _list_first_columns(6),
    )


def make_redundant_copies(rng):
    """Generate near-duplicate attributes; exactly one of each pair should be selected."""
    X = _draw_normal(rng, 400, 30)
    for index in range(3):
        X[f"x{index + 3}"] = X[f"x{index}"] + 0.05 * rng.normal(size=len(X))
    y = X.x0 + np.tanh(2 * X.x1) + X.x2**2 / 2 + 0.5 * rng.normal(size=len(X))
    return X, y, [{f"x{index}", f"x{index + 3}"} for index in range(3)]


def make_high_cardinality_noise(rng):
    X = _draw_normal(rng, 500, 12)
    for index in range(4, 12):
        X[f"x{index}"] = pd.Categorical(rng.integers(0, 10 * index - 30, len(X)))
    X["x2"] = pd.Categorical(rng.integers(0, 3, len(X)))
    odds = 2 * X.x0 - 1.5 * X.x1 + 2.5 * (X.x2 == 1)
    return X, odds + rng.logistic(size=len(X)) > 0, _list_first_columns(3)


def make_more_columns_than_rows(rng):
    X = _draw_normal(rng, 120, 1000)
    return (
        X,
        X.iloc[:, :5] @ [3, -2.5, 2, -1.5, 1.5] + rng.normal(size=len(X)),
        _list_first_columns(5),
    )


def make_weak_product(rng):
    X = _draw_normal(rng, 500, 40)
    return X, 3 * X.x0 + 0.5 * X.x1 * X.x2 + 0.3 * rng.normal(size=len(X)), _list_first_columns(3)


def make_thresholds(rng):
    X = _draw_normal(rng, 600, 25)
    y = 2.0 * ((X.x0 > 0.5) & (X.x1 < 0.3)) + 1.0 * (X.x2.abs() > 1) + 0.7 * (X.x3 > -0.4)
    return X, y + 0.5 * rng.normal(size=len(X)), _list_first_columns(4)


def make_suppressor(rng):
    """Generate an attribute that is uninformative alone, but equals the noise in another."""
    X = _draw_normal(rng, 200, 30)
    y = X.x0 + 0.5 * rng.normal(size=len(X))
    return X.assign(x0=X.x0 + 3 * X.x1), y, _list_first_columns(2)


def make_correlated_neighbours(rng):
    X = _draw_normal(rng, 400, 30)
    for index in range(1, 30):
        X[f"x{index}"] = 0.8 * X[f"x{index - 1}"] + 0.6 * X[f"x{index}"]
    y = X.x3 - X.x10 + 0.8 * X.x17 + 0.6 * X.x24 + rng.normal(size=len(X))
    return X, y, [{"x3"}, {"x10"}, {"x17"}, {"x24"}]


def make_switch_by_label(rng):
    """Generate a nominal attribute that determines which of three numeric ones is relevant."""
    X = _draw_normal(rng, 600, 25)
    active_column = rng.integers(0, 3, len(X))
    y = X.to_numpy()[np.arange(len(X)), active_column + 1] + 0.3 * rng.normal(size=len(X)) > 0
    return X.assign(x0=pd.Categorical(active_column)), pd.Series(y), _list_first_columns(4)


def make_informative_missingness(rng):
    """Generate an attribute of which only the missingness is relevant."""
    X = _draw_normal(rng, 400, 20)
    X = X.mask(rng.random(X.shape) < 0.2)
    y = 1.5 * X.x0.isna() + X.x1.fillna(0) + 0.5 * X.x2.fillna(0)
    return X, y + 0.7 * rng.normal(size=len(X)), _list_first_columns(3)


def make_skewed_ratio(rng):
    X = np.exp(_draw_normal(rng, 80, 15))
    return (
        X,
        X.x0 * np.sqrt(X.x1) / X.x2**0.4 * rng.lognormal(0, 0.4, len(X)),
        _list_first_columns(3),
    )


def make_ring_among_noise(rng):
    X = _draw_normal(rng, 500, 40)
    return X, (X.iloc[:, :3] ** 2).sum(axis=1).between(1.2, 4), _list_first_columns(3)


def make_ring_among_thousands(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (1000, 2000))).rename(columns="x{}".format)
    return X, np.hypot(X.x0, X.x1).between(0.4, 0.85), _list_first_columns(2)


def make_xor_among_hundreds(rng):
    X = _draw_normal(rng, 1000, 500)
    return X, X.x0 * X.x1 > 0, _list_first_columns(2)


def make_periodic_effects(rng):
    """Generate effects that trees can fit, and a small tanh layer cannot."""
    X = _draw_normal(rng, 800, 20)
    y = np.sin(5 * X.x0) + np.sin(6 * X.x1) + 0.5 * X.x2
    return X, y + 0.3 * rng.normal(size=len(X)), _list_first_columns(3)


def make_noisy_copy_of_square(rng):
    X = _draw_normal(rng, 400, 8)
    X["x2"] = X.x0**2 + 0.5 * rng.normal(size=len(X))
    return X, X.x0**2 + X.x1 + 0.3 * rng.normal(size=len(X)), _list_first_columns(2)


PROBLEMS = [
    make_two_way_xor,
    make_three_way_xor,
    make_friedman,
    make_weak_beside_strong,
    make_redundant_copies,
    make_high_cardinality_noise,
    make_more_columns_than_rows,
    make_weak_product,
    make_ring_among_noise,
    make_ring_among_thousands,
    make_xor_among_hundreds,
    make_periodic_effects,
    make_noisy_copy_of_square,
    make_thresholds,
    make_suppressor,
    make_correlated_neighbours,
    make_switch_by_label,
    make_informative_missingness,
    make_skewed_ratio,
]


def compute_f1(selected, truth):
    return (
        2 * sum(bool(options & set(selected)) for options in truth) / (len(selected) + len(truth))
    )


def select_auto(X, y):
    return attrsel.AutoSelector().fit(X, y).get_feature_names_out()


def select_garson(X, y):
    return attrsel.BackwardElimination().fit(X, y).get_feature_names_out()


def select_boruta(X, y):
    return attrsel.Boruta().fit(X, y).get_feature_names_out()


def _has_classes(y):
    return y.dtype == bool or not pd.api.types.is_numeric_dtype(y)


def to_arrays(X, y):
    """Encode nominal attributes as integers, and impute missing values with the median."""
    encoded = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    encoded = encoded.astype(float)
    values = encoded.fillna(encoded.median()).fillna(0).to_numpy()
    return values, pd.factorize(y)[0] if _has_classes(y) else y.to_numpy(float)


def build_forest(y, **options):
    """Build a forest with Breiman's `max_features` and scikit-learn's 100 trees."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    forest_class = RandomForestClassifier if _has_classes(y) else RandomForestRegressor
    max_features = "sqrt" if _has_classes(y) else 1 / 3
    return forest_class(max_features=max_features, random_state=0, **options)


def select_boruta_py(X, y, n_jobs=1):
    """Run BorutaPy for its full 100 iterations, at a tree depth that its authors advise."""
    from boruta import BorutaPy

    search = BorutaPy(build_forest(y, max_depth=7, n_jobs=n_jobs), n_estimators=100, random_state=0)
    return X.columns[search.fit(*to_arrays(X, y)).support_]


def select_rfecv(X, y):
    from sklearn.feature_selection import RFECV

    return X.columns[RFECV(build_forest(y), step=0.1).fit(*to_arrays(X, y)).support_]


def select_lasso(X, y):
    """Select by the lasso, or for multiclass targets by the group lasso on class indicators."""
    from sklearn.linear_model import LassoCV, MultiTaskLassoCV
    from sklearn.preprocessing import scale

    columns = pd.get_dummies(X, prefix_sep="\t", dtype=float)
    values = np.nan_to_num(scale(columns))
    if _has_classes(y) and y.nunique() > 2:
        search = MultiTaskLassoCV(alphas=30).fit(values, pd.get_dummies(y, dtype=float))
    else:
        search = LassoCV().fit(values, to_arrays(X, y)[1])
    is_used = np.atleast_2d(search.coef_).any(axis=0)
    return {name.partition("\t")[0] for name in columns.columns[is_used]}


def score_selector(problem, selector):
    """Return the mean F1 score over `SEEDS`."""
    warnings.simplefilter("ignore")
    scores = []
    for seed in SEEDS:
        X, y, truth = problem(np.random.default_rng(seed))
        X = X.sample(frac=1, axis=1, random_state=seed)  # So that ties cannot favour the truth.
        scores.append(compute_f1(selector(X, y), truth))
    return np.mean(scores)


SELECTORS = {
    "auto": select_auto,
    "garson": select_garson,
    "boruta": select_boruta,
    "boruta_py": select_boruta_py,
    "lasso": select_lasso,
}


def main(names):
    table = pd.DataFrame(index=[problem.__name__.removeprefix("make_") for problem in PROBLEMS])
    for name in names or SELECTORS:
        table[name] = Parallel(-1)(
            delayed(score_selector)(problem, SELECTORS[name]) for problem in PROBLEMS
        )
    print(table.round(2), table.agg(["mean", "median"]).round(2), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
