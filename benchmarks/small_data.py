"""The ensemble on 25 small classification tables: python -m benchmarks.small_data

The tables are the ARFF files in $ATTRSEL_DATA/small-data, scored by the protocol of
sergeyf/SmallDataBenchmarks. Its published results, in $ATTRSEL_DATA/../reference, are shown too.
"""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import attrsel

DIRECTORY = Path(os.environ["ATTRSEL_DATA"], "small-data")
TABLES = sorted(file.stem for file in DIRECTORY.glob("*.arff"))
HELD_OUT_TABLES = TABLES[1::3]  # No default was tuned on these.
PEERS = ["network_cc26b72", "forest", "catboost", "autogluon_60s", "tabpfn_3_5"]
SPLITTER = StratifiedKFold(4, shuffle=True, random_state=0)
SEEDS = 0, 1, 2
MIN_DUPLICATE_FRACTION = 0.05  # With more repeated rows, a model gains by memorising them.
MAX_SHORTFALL = 3  # points


def read_table(name):
    """Return X, with numbers for a column of numeric labels, and y in order of appearance."""
    X = attrsel.read_table(DIRECTORY / f"{name}.arff")
    y = pd.Series(pd.factorize(X.pop("Class"))[0])
    for column in X.select_dtypes(exclude="number"):
        numbers = pd.to_numeric(X[column].astype(object), errors="coerce")
        if numbers.count() == X[column].count():
            X[column] = numbers.astype(float)
    return X, y


def compute_auroc(labels, probabilities):
    """Return the one-against-rest AUROC in percent, weighted by the classes' frequencies."""
    classes, counts = np.unique(labels, return_counts=True)
    areas = [roc_auc_score(labels == label, probabilities[:, label]) for label in classes]
    return 100 * np.average(areas, weights=counts)


def _cross_validate(name, seed):
    warnings.simplefilter("ignore")
    X, y = read_table(name)
    scores = []
    for train, test in SPLITTER.split(X, y):
        model = attrsel.EnsembleClassifier(random_state=seed, n_jobs=1).fit(X.iloc[train], y[train])
        scores.append(compute_auroc(y[test], model.predict_proba(X.iloc[test])))
    return np.mean(scores)


def main():
    runs = {
        f"seed {seed}": Parallel(-1)(delayed(_cross_validate)(name, seed) for name in TABLES)
        for seed in SEEDS
    }
    reference = pd.read_csv(DIRECTORY / "../../reference/small-data-scores.csv", index_col="set")
    table = pd.DataFrame(runs, TABLES)
    table = table.assign(attrsel=table.mean(axis=1)).join(reference[PEERS])
    has_duplicates = reference["duplicate_fraction"][TABLES] >= MIN_DUPLICATE_FRACTION
    parts = {
        "All": table,
        "Held back": table.loc[HELD_OUT_TABLES],
        "With repeated rows": table[has_duplicates],
        "Without": table[~has_duplicates],
    }
    means = {f"{title}, {len(part)}": part.mean() for title, part in parts.items()}
    print(table.round(1).to_string(), pd.DataFrame(means).T.round(2).to_string(), sep="\n")
    shortfalls = table.rsub(table["catboost"], axis=0)
    print(f"Far behind CatBoost: {(shortfalls > MAX_SHORTFALL).sum().to_dict()}")


if __name__ == "__main__":
    main()
