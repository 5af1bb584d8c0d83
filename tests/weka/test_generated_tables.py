"""Comparisons with Weka 3.6.14's results on the tables from make_reference.py."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import attrsel

DIRECTORY = Path(__file__).parent
ANSWERS = [json.loads(line) for line in (DIRECTORY / "answers.jsonl").read_text().splitlines()]
GENETIC = [answer for answer in ANSWERS if answer[1].startswith("genetic")]
ANSWERS = [answer for answer in ANSWERS if answer not in GENETIC]


def run_job(table, job, option=None):
    X, y = table.drop(columns="y"), table["y"]
    is_classification = y.dtype == "category"
    if job == "relieff":
        return attrsel.ReliefF().fit(X, y).scores_
    if job == "pca":
        return 1 - np.cumsum(attrsel.PrincipalComponents().fit(X).explained_variance_ratio_)
    if job in ("cfs", "consistency"):
        selector = attrsel.CFS if job == "cfs" else attrsel.Consistency
        return selector(search=option).fit(X, y).get_support(indices=True)
    if job.startswith("wrapper"):
        learner = (
            attrsel.WekaMLPClassifier(2, epochs=20) if is_classification else LinearRegression()
        )
        wrapper = attrsel.Wrapper(learner, search=option, max_repeats=5, n_jobs=1).fit(X, y)
        if job == "wrapper":
            return wrapper.get_support(indices=True)
        return [wrapper.merit_]
    perceptron = attrsel.WekaMLPClassifier if is_classification else attrsel.WekaMLPRegressor
    if job == "mlp":
        network = perceptron(option, epochs=60, learning_rate=0.2, momentum=0.4, random_state=3)
        network.fit(X, y)
        if not is_classification:
            return network.predict(X[:5])
        return network.predict_proba(X[:5])[:, list(network.classes_).index(y.cat.categories[0])]
    if job == "folds":
        from sklearn.model_selection import cross_val_predict

        predicted = cross_val_predict(perceptron(epochs=100), X, y, cv=attrsel.WekaKFold())
        return [np.mean(predicted == y if is_classification else abs(predicted - y))]
    return attrsel.InfoGain(measure=job).fit(X, y).scores_


@pytest.mark.parametrize(
    ("name", "job", "expected"), ANSWERS, ids=[f"{n} {j}" for n, j, _ in ANSWERS]
)
def test_results_match_weka(name, job, expected):
    table = attrsel.read_table(DIRECTORY / f"{name}.arff")
    assert list(run_job(table, *job.split())) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("name", "job", "expected"), GENETIC)
def test_genetic_search_merit_at_least_weka(name, job, expected):
    table = attrsel.read_table(DIRECTORY / f"{name}.arff")
    selector = attrsel.CFS if job.endswith("cfs") else attrsel.Consistency
    assert selector("genetic").fit(table.drop(columns="y"), table["y"]).merit_ >= expected[0] - 1e-6
