import numpy as np
import pandas as pd
import pytest
from generated import make_projects, split_target
from sklearn.metrics import mutual_info_score

import attrsel


def compute_conditional_information(x, y, condition):
    masks = [condition == value for value in np.unique(condition)]
    return sum(mask.mean() * mutual_info_score(x[mask], y[mask]) for mask in masks)


def compute_reference_order(X, y, criterion):
    def score(x, selected):
        if not selected:
            return mutual_info_score(x, y)
        if criterion == "mrmr":
            return mutual_info_score(x, y) - np.mean([mutual_info_score(x, s) for s in selected])
        if criterion == "jmi":
            return sum(mutual_info_score(10 * x + s, y) for s in selected)
        return min(compute_conditional_information(x, y, s) for s in selected)

    order = []
    while remaining := [index for index in range(X.shape[1]) if index not in order]:
        order.append(max(remaining, key=lambda index: score(X[:, index], list(X[:, order].T))))
    return order


@pytest.mark.parametrize("criterion", ["mrmr", "jmi", "cmim"])
@pytest.mark.parametrize("is_nominal", [False, True])
def test_mrmr_order_matches_reference(criterion, is_nominal):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(300, 7))
    X[:, 4] = np.where(rng.random(300) < 0.8, X[:, 0], X[:, 4])
    y = (X[:, 0] + X[:, 1] * X[:, 2] + rng.integers(2, size=300)) // 2
    table = pd.DataFrame(X).astype("category") if is_nominal else X
    ranking = attrsel.MRMR(criterion=criterion, task="classification").fit(table, y).ranking_
    assert np.argsort(ranking).tolist() == compute_reference_order(X, y, criterion)


@pytest.mark.parametrize("criterion", ["mrmr", "jmi", "cmim"])
def test_mrmr_drops_duplicate_of_required_attribute(criterion):
    X, y = split_target(make_projects(400))
    X = X.assign(copy=X["size"] * 1.01).mask(np.random.default_rng(0).random((400, 6)) < 0.03)
    selector = attrsel.MRMR(2, criterion=criterion, require=["copy"]).fit(X, y)
    assert "size" not in selector.get_feature_names_out()


@pytest.mark.parametrize("criterion", ["jmi", "cmim"])
def test_conditional_criteria_find_numeric_interaction(criterion):
    X = np.random.default_rng(0).normal(size=(1000, 12))
    y = 0.8 * np.sign(X[:, 3]) + np.sign(X[:, 3]) * X[:, 8] > 0
    assert attrsel.MRMR(2, criterion=criterion).fit(X, y).get_support(True).tolist() == [3, 8]
