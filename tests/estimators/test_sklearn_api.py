"""Every estimator follows scikit-learn's conventions, on arrays and on frames."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from generated import PLANTED, make_graded_projects, make_projects, split_target
from sklearn.base import clone
from sklearn.feature_selection import SelectorMixin
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import attrsel

EXPORTED = [getattr(attrsel, name) for name in attrsel.__all__]
SELECTORS = [
    export()
    for export in EXPORTED
    if isinstance(export, type) and issubclass(export, SelectorMixin)
]
FAST_SELECTORS = [
    attrsel.Boruta(max_iter=12) if isinstance(selector, attrsel.Boruta) else selector
    for selector in SELECTORS
]
OTHER_ESTIMATORS = [
    attrsel.EnsembleRegressor(),
    attrsel.EnsembleClassifier(),
    attrsel.NetworkRegressor(),
    attrsel.NetworkClassifier(),
    attrsel.WekaMLPRegressor(epochs=50),
    attrsel.WekaMLPClassifier(epochs=50),
    attrsel.PrincipalComponents(),
]


@pytest.mark.filterwarnings("ignore:No attribute is shown")
@parametrize_with_checks(FAST_SELECTORS + OTHER_ESTIMATORS)
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


TRANSFORMER_CHECKS = [
    estimator_checks.check_get_feature_names_out_error,
    estimator_checks.check_transformer_get_feature_names_out,
    estimator_checks.check_transformer_get_feature_names_out_pandas,
    estimator_checks.check_set_output_transform,
    estimator_checks.check_set_output_transform_pandas,
    estimator_checks.check_global_output_transform_pandas,
    estimator_checks.check_set_output_transform_polars,
    estimator_checks.check_global_set_output_transform_polars,
]


@pytest.mark.filterwarnings("ignore:No attribute is shown", "ignore:X .* feature names")
@pytest.mark.parametrize("estimator", FAST_SELECTORS + OTHER_ESTIMATORS, ids=repr)
def test_sklearn_feature_name_checks(estimator):
    checks = [estimator_checks.check_dataframe_column_names_consistency]
    for check in checks + TRANSFORMER_CHECKS * hasattr(estimator, "transform"):
        check(type(estimator).__name__, estimator)


@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
def test_transform_preserves_names_and_dtypes(selector):
    X, y = split_target(make_projects())
    X.index += 100
    fitted = pickle.loads(pickle.dumps(clone(selector).fit(X, y)))
    names = list(fitted.get_feature_names_out())
    assert "size" in names
    pd.testing.assert_frame_equal(fitted.transform(X), X[names])
    with sklearn.config_context(transform_output="pandas"):
        pd.testing.assert_frame_equal(fitted.transform(X), X[names])
    polars = pl.from_pandas(X)
    assert clone(selector).fit(polars, y).transform(polars).columns == names


def test_pipeline_grid_search_and_grouped_cv():
    X, y = split_target(make_projects(100))
    pipeline = make_pipeline(attrsel.BackwardElimination(), attrsel.NetworkRegressor())
    search = GridSearchCV(pipeline, {"backwardelimination__n_features_to_select": [1, 3]}, cv=3)
    assert list(search.fit(X, y).best_estimator_[0].get_feature_names_out()) == PLANTED
    groups = np.arange(100) // 5
    routed = {"backwardelimination__groups": groups}
    cv_results = cross_validate(pipeline, X, y, groups=groups, cv=GroupKFold(3), params=routed)
    assert cv_results["test_score"].min() > 0.7


@pytest.mark.parametrize(
    ("learner", "make_table", "scoring"),
    [
        (LinearRegression(), make_projects, "r2"),
        (DecisionTreeClassifier(random_state=0), make_graded_projects, None),
    ],
)
def test_wrapper_accepts_sklearn_estimator(learner, make_table, scoring):
    X, y = split_target(make_table(150))
    X.loc[3, "size"] = np.nan
    wrapper = attrsel.Wrapper(learner, scoring=scoring, max_repeats=2).fit(X, y)
    assert {"size", "language"} <= set(wrapper.get_feature_names_out())


def test_ranker_scores_train_no_network(monkeypatch):
    monkeypatch.setattr("attrsel.learners.mlp.kernel.train_span", None)
    X, y = split_target(make_graded_projects())
    for ranker in attrsel.InfoGain, attrsel.ReliefF:
        assert np.argmax(ranker().fit(X, y).scores_) in (0, 4)
        assert ranker(2).fit_transform(X, y).shape == (120, 2)


def test_pickled_ranker_omits_training_rows():
    X = np.random.default_rng(0).normal(size=(2000, 5))
    assert len(pickle.dumps(attrsel.InfoGain().fit(X, X[:, 0] > 0))) < X.nbytes / 10


@pytest.mark.parametrize("estimator", [*SELECTORS, attrsel.PrincipalComponents()], ids=repr)
def test_defaults_match_selector(estimator):
    assert estimator._to_selector() == estimator._selector_class()
    assert not dataclasses.is_dataclass(estimator)


def test_subclass_can_extend_generated_init():
    class LabelledReliefF(attrsel.ReliefF):
        def __init__(self, label="a", *, n_neighbors=3):
            super().__init__(n_neighbors=n_neighbors)
            self.label = label

    estimator = clone(LabelledReliefF("b"))
    assert estimator.get_params() == {"label": "b", "n_neighbors": 3}
    assert estimator._to_selector().n_neighbors == 3
