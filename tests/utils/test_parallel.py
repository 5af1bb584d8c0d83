"""Thread and process pools, with scikit-learn's and joblib's configuration."""

from concurrent.futures import Future, wait

import joblib
import numpy as np
import pytest
import sklearn
from generated import make_projects, split_target
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import attrsel
from attrsel.utils import parallel

FAST_OPTIONS = {"method": "none", "folds": 2, "repeats": 1}


def test_map_on_threads_waits_with_timeout(monkeypatch):
    timeouts = []
    first_wait = Future()

    def record_wait(futures, timeout=None):
        timeouts.append(timeout)
        if not first_wait.done():
            first_wait.set_result("done")
        return wait(futures, timeout)

    monkeypatch.setattr(parallel, "wait", record_wait)
    assert list(parallel.map_on_threads(lambda _: first_wait.result(5), [1], n_jobs=1)) == ["done"]
    assert max(timeouts) < 1


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_worker_threads_keep_sklearn_config(n_jobs):
    needs_frame = FunctionTransformer(lambda frame: frame.iloc[:, :])
    pipeline = make_pipeline(StandardScaler(), needs_frame, Ridge())
    expected = attrsel.select(
        make_projects(), learner=make_pipeline(StandardScaler(), Ridge()), **FAST_OPTIONS
    )
    X, y = split_target(make_projects())
    with sklearn.config_context(transform_output="pandas"):
        actual = attrsel.select(make_projects(), learner=pipeline, n_jobs=n_jobs, **FAST_OPTIONS)
        selected = attrsel.Wrapper(pipeline, n_jobs=n_jobs).fit(X, y).get_feature_names_out()
    np.testing.assert_allclose(actual.scores, expected.scores)
    assert "size" in selected


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_joblib_backend_does_not_change_scores(backend):
    options = {"learner": ExtraTreesRegressor(5), **FAST_OPTIONS}
    expected = attrsel.select(make_projects(), n_jobs=1, **options)
    with joblib.parallel_config(backend=backend):
        assert attrsel.select(make_projects(), n_jobs=2, **options).scores.equals(expected.scores)
