"""The contract of every registered learner, and each baseline against a reference."""

import numpy as np
import pandas as pd
import pytest
from generated import make_graded_projects, make_projects
from sklearn.linear_model import LogisticRegression

from attrsel.config import TableConfig
from attrsel.data.dataset import Dataset
from attrsel.learners.base import RunContext
from attrsel.learners.registry import BASELINES, NETWORKS
from attrsel.preparation.table import prepare_data

LEARNERS = NETWORKS | BASELINES


def to_dataset(table):
    return prepare_data(TableConfig(table)).data


def add_missing_values(table):
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.05)


@pytest.mark.parametrize("name", LEARNERS)
def test_learner_handles_missing_values_and_unseen_levels(name):
    learner = LEARNERS[name]
    tables = make_projects(), make_graded_projects(), make_graded_projects(classes=2)
    datasets = map(to_dataset, map(add_missing_values, tables))
    supported = [data for data in datasets if learner.supports(data) or name == "lasso"]
    assert supported and learner.title and learner.short_title
    for data in supported:
        training = data.take(np.flatnonzero(data.values[:, 4] != 0))  # without one language
        predicted = learner.fit(training, RunContext()).predict(data.values)
        assert np.isfinite(predicted).all()
        if data.is_classification:
            assert predicted.shape == (data.n_rows, data.n_classes)
            assert predicted.sum(axis=1) == pytest.approx(1)
        else:
            assert predicted.shape == (data.n_rows,)
        _, batched = learner.fit_many([data, training], RunContext(n_jobs=2))
        assert np.array_equal(batched.predict(data.values), predicted)


@pytest.mark.parametrize(
    ("name", "formula"),
    [("atlm", lambda X: 3 * X[:, 0] ** 1.2 / X[:, 1]), ("lp4ee", lambda X: X @ [2.0, 5.0])],
)
def test_linear_baseline_recovers_assumed_model(name, formula):
    X = np.random.default_rng(0).lognormal(size=(200, 2))
    model = BASELINES[name].fit(Dataset(X[:150], np.zeros(2, int), formula(X[:150])), RunContext())
    assert model.predict(X[150:]) == pytest.approx(formula(X[150:]))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_matches_sklearn(n_classes):
    table = make_graded_projects(classes=n_classes)
    numbers = table.select_dtypes("number")
    standardised = (numbers - numbers.mean()) / numbers.std(ddof=0)
    X = standardised.join(pd.get_dummies(table[["office", "language"]], dtype=float))
    expected = LogisticRegression(tol=1e-10, max_iter=1000).fit(X, table["grade"]).predict_proba(X)

    data = to_dataset(table)
    predicted = BASELINES["logistic"].fit(data, RunContext()).predict(data.values)

    assert predicted == pytest.approx(expected, abs=5e-3)
