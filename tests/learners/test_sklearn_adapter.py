"""User-supplied learners, array input, and scikit-learn's tools."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from generated import (
    PLANTED,
    make_graded_projects,
    make_projects,
    make_rare_class_table,
    split_target,
)
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import attrsel

pytestmark = pytest.mark.usefixtures("stub_report")
QUICK = {"folds": 2, "repeats": 1, "n_jobs": 1}


def make_interaction_data(rows=300):
    """Make data in which a linear model can use only `a`, and a network `b` and `c` too."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 5)), columns=list("abcde"))
    return X, 2 * X["a"] + X["b"] * X["c"] + 0.1 * np.random.default_rng(1).normal(size=rows)


def test_subset_size_depends_on_learner():
    X, y = make_interaction_data(1000)
    assert list(attrsel.AutoSelector().fit(X, y).get_feature_names_out()) == ["a", "b", "c"]
    for selector in attrsel.AutoSelector, attrsel.InfoGain, attrsel.MRMR:
        actual = selector(learner=LinearRegression()).fit(X, y)
        assert list(actual.get_feature_names_out()) == ["a"]
    assert attrsel.rank(X, y, method="wrapper", learner="linear").selected == ["a"]


def test_scores_computed_with_custom_learner():
    X, y = make_interaction_data()
    learner = LinearRegression()
    result = attrsel.select(X, y, learner=learner, folds=KFold(3))
    expected = cross_val_predict(learner, X, y, cv=KFold(3))
    assert result.predictions["prediction_all"].to_numpy() == pytest.approx(expected)
    assert result.curve.loc[5, "score"] == pytest.approx(result.scores.loc["all", "sa"])
    assert result.attributes.query("p_value < 0.05").index.tolist() == ["a"]
    assert not hasattr(learner, "coef_")
    assert "--learner ESTIMATOR" in result.summary.run.command


@pytest.mark.parametrize("name", ["weka", "linear", "forest", "boosting"])
@pytest.mark.parametrize(
    "make", [make_projects, lambda rows: make_graded_projects(rows, classes=2)]
)
def test_named_learners_accept_raw_table(name, make):
    table = make(120)
    table.loc[::9, ["team", "office"]] = np.nan
    result = attrsel.select(table, only="size,language,team", learner=name, **QUICK)
    assert result.summary.beats_guessing and result.summary.learner == name
    assert result.model.score(*split_target(make(200))) > 0.5


def test_external_model_not_saved_and_noted(run_cli):
    make_projects().to_csv("t.csv", index=False)
    assert run_cli("select", "t.csv", "--folds", 2, "--out", "o")[0] == 0
    code, out, _ = run_cli(
        "select", "t.csv", "--learner", "linear", "--folds", 2, "--out", "o", "--overwrite"
    )
    assert code == 0 and "The learner linear is not saved" in out
    assert not Path("o/model.attrsel").exists()
    assert list(pd.read_csv("o/reduced.csv"))[:-1] == PLANTED
    code, _, errors = run_cli("predict", "o", "t.csv")
    assert code == 2 and "saves only the selection" in errors
    model = attrsel.select(make_projects(), method="cfs", learner=LinearRegression(), **QUICK).model
    with pytest.raises(attrsel.InputError, match="never holds a pickle"):
        model.save("m.attrsel")
    assert not Path("m.attrsel").exists()


def test_configured_network_saved():
    network = attrsel.NetworkRegressor(3, alpha=1.0, n_estimators=2)
    attrsel.select(make_projects(), learner=network, out="o", **QUICK)
    networks = attrsel.load_model("o").ensemble.networks
    assert (len(networks), networks.architecture.hidden_layer_sizes) == (2, (3,))


def test_unseeded_learner_independent_of_n_jobs():
    options = {"method": "cfs", "learner": ExtraTreesRegressor(3), "folds": 2, "repeats": 1}
    one, two = (attrsel.select(make_projects(), n_jobs=jobs, **options) for jobs in (1, 2))
    assert one.to_dict() == two.to_dict()


@pytest.mark.parametrize(
    "learner",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.9),
        RidgeClassifier(class_weight={"fraud": 9}),
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
    ],
    ids=["threshold", "no probabilities", "pipeline"],
)
def test_predicted_class_matches_estimator(learner):
    X, y = split_target(make_rare_class_table())
    result = attrsel.select(X, y, method="none", learner=learner, folds=KFold(2))
    expected = cross_val_predict(learner, X, y, cv=KFold(2))
    assert result.predictions["prediction"].tolist() == expected.tolist()


@pytest.mark.parametrize("is_searched", [False, True])
def test_weights_routed_to_final_pipeline_step(is_searched):
    X, y = make_interaction_data()
    weights = np.random.default_rng(0).exponential(size=len(y))
    learner = make_pipeline(StandardScaler(), LinearRegression())
    if is_searched:
        learner = GridSearchCV(learner, {}, cv=2)
    result = attrsel.select(X, y, weight=weights, only="a", learner=learner, **QUICK)
    expected = LinearRegression().fit(X[["a"]], y, weights).predict(X[["a"]])
    assert result.model.predict(X) == pytest.approx(expected)
    assert pickle.loads(pickle.dumps(result.model)).predict(X) == pytest.approx(expected)


def test_missing_estimator_capabilities_reported():
    options = {"method": "none", "class_weight": "balanced", **QUICK}
    result = attrsel.select(make_rare_class_table(), learner=KNeighborsClassifier(), **options)
    assert "takes no weights" in result.summary.notes[-1]
    with pytest.raises(attrsel.InputError, match="gives no probabilities"):
        attrsel.select(
            make_rare_class_table(), learner=RidgeClassifier(), metric="log_loss", **options
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "trees"}, "no learner 'trees'"),
        ({"learner": LinearRegression}, "classifier or regressor"),
        ({"learner": StandardScaler()}, "classifier or regressor"),
        ({"learner": DecisionTreeRegressor(max_depth=-1)}, "DecisionTreeRegressor failed"),
        ({"learner": DummyClassifier(), "task": "regression"}, "a study has one `task`"),
        ({"learner": DummyClassifier()}, "The learner is one for classification"),
        ({"search": "greedy"}, "`search` does nothing for auto"),
        ({"method": "cfs", "keep": 2}, "`keep` does nothing for cfs"),
        ({"method": attrsel.Wrapper(max_repeats=3)}, "max_repeats needs"),
        (
            {"method": attrsel.ReliefF(network=attrsel.NetworkRegressor(n_estimators=3))},
            "cannot set early_stopping or n_estimators",
        ),
        ({"method": "pca:variance=0.5:n_components=2"}, "not both"),
    ],
)
def test_invalid_learner_options_rejected(options, message):
    with pytest.raises(attrsel.InputError, match=message):
        attrsel.select(make_projects(), **options, **QUICK)


def test_selector_trains_single_network():
    X, y = split_target(make_projects())
    single = attrsel.BackwardElimination(network=attrsel.NetworkRegressor(n_estimators=1))
    assert (
        single.fit(X, y).scores_.tolist()
        == attrsel.BackwardElimination().fit(X, y).scores_.tolist()
    )


def test_network_seed_equals_selector_seed():
    X, y = split_target(make_projects())
    by_network = attrsel.BackwardElimination(network=attrsel.NetworkRegressor(random_state=4))
    expected = attrsel.BackwardElimination(random_state=4).fit(X, y).scores_
    assert by_network.fit(X, y).scores_.tolist() == expected.tolist()
    with pytest.raises(attrsel.InputError, match="differ in random_state"):
        by_network.set_params(random_state=5).fit(X, y)


def test_x_and_y_equal_table_input():
    table = make_projects().set_axis(np.arange(80) + 500)
    X, y = split_target(table)
    options = {"method": "cfs", **QUICK}
    expected = attrsel.select(table, "effort", test=make_projects(seed=1), **options)
    for source, target in (X, y), (table, y):
        actual = attrsel.select(source, target, test=split_target(make_projects(seed=1)), **options)
        assert actual.to_dict() == expected.to_dict()
    assert list(X) == list(table)[:-1]
    from_arrays = attrsel.compare(X[["size", "team"]].to_numpy(), list(y), methods="cfs", **QUICK)
    assert from_arrays.summary.datasets[0].attributes == ["x0", "x1"]
    with pytest.raises(attrsel.InputError, match="each of the 80 rows"):
        attrsel.select(X, y[:50])
    with pytest.raises(attrsel.InputError, match="in another order"):
        attrsel.select(X, y[::-1])


def test_multiindex_label_not_treated_as_y():
    table = make_projects()
    table.columns = pd.MultiIndex.from_product([["past"], table.columns])
    result = attrsel.rank(table, ("past", "team"), method="cfs")
    assert result.summary.target == "('past', 'team')"


def test_model_supports_sklearn_inspection():
    X, y = split_target(make_projects(150).astype({"size": float}))
    model = attrsel.select(X, y, **QUICK).model
    importances = permutation_importance(model, X, y, n_repeats=2).importances_mean
    assert list(X.columns[importances > 0]) == PLANTED
    assert (np.diff(partial_dependence(model, X, ["size"], grid_resolution=5).average) > 0).all()
    PartialDependenceDisplay.from_estimator(model, X, ["size"], grid_resolution=5)
    with pytest.raises(attrsel.InputError, match="fitted already"):
        model.fit(X, y)


def test_scorers_independent_of_declared_class_order():
    X, y = split_target(make_rare_class_table())
    y = y.astype(pd.CategoricalDtype(["ok", "fraud"]))
    result = attrsel.select(X, y, method="none", out="o", **QUICK)
    for model in result.model, attrsel.load_model("o"):
        assert get_scorer("roc_auc")(model, X, y) > 0.8
        assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()


@pytest.mark.parametrize("is_searched", [False, True])
def test_weights_under_metadata_routing(is_searched):
    learner = make_pipeline(StandardScaler(), Ridge())
    if is_searched:
        learner = GridSearchCV(learner, {"ridge__alpha": [1, 10]}, cv=2)
    options = {
        "learner": learner,
        "weight": np.arange(80) % 3 + 1,
        "method": "none",
        "folds": 2,
        "repeats": 1,
    }
    expected = attrsel.select(make_projects(), **options)
    with sklearn.config_context(enable_metadata_routing=True):
        assert attrsel.select(make_projects(), **options).scores.equals(expected.scores)
