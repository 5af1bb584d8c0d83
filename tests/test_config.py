"""Options of a study, and configured selectors."""

import inspect
import json
import shlex

import numpy as np
import pytest
import typer
from generated import make_graded_projects, make_projects, split_target
from sklearn.tree import DecisionTreeClassifier

import attrsel
from attrsel.cli.commands import app
from attrsel.selectors.registry import METHODS, format_method, parse_method
from attrsel.utils.exceptions import format_flag
from attrsel.utils.options import get_text_parameters

pytestmark = pytest.mark.usefixtures("stub_analyses")

QUICK = {"folds": 3, "repeats": 1}


@pytest.mark.parametrize("name", ["select", "rank", "compare", "inspect"])
def test_study_keywords_match_command_flags(name):
    keywords = inspect.signature(getattr(attrsel, name)).parameters.keys() - {"table", "progress"}
    command = typer.main.get_command(app).commands[name]
    flags = {parameter.opts[0] for parameter in command.params} - {"data", "--json", "--verbose"}
    assert flags == set(map(format_flag, keywords))


def test_unknown_keyword_error_suggests_name():
    model = attrsel.select(make_projects(), **QUICK).model
    for function, keyword, advice in [
        (attrsel.select, "max_costs", "Did you mean 'max_cost'"),
        (attrsel.compare, "method", "Did you mean 'methods'"),
        (attrsel.read_table, "decimals", "Did you mean 'decimal'"),
        (model.estimate, "covarage", "Did you mean 'coverage'"),
        (model.predict, "sheets", "Did you mean 'sheet'"),
        (attrsel.rank, "random_state", "Did you mean 'seed'"),
        (attrsel.rank, "estimator", "wrapper: pass a configured selector"),
        (attrsel.rank, "n_neighbors", "'relieff:n_neighbors=VALUE'"),
    ]:
        with pytest.raises(attrsel.InputError, match=advice) as error:
            function(make_projects(), **{keyword: 1})
        assert isinstance(error.value, TypeError)


def test_option_spelling_matches_caller(run_cli):
    make_projects().rename(columns={"team": "--keep"}).to_csv("history.csv", index=False)
    with pytest.raises(
        attrsel.InputError, match="'--keep' is given to both `ignore` and `require`"
    ):
        attrsel.select("history.csv", ignore="--keep", require="--keep")
    _, _, errors = run_cli("select", "history.csv", "--ignore=--keep", "--require=--keep")
    assert "'--keep' is given to both --ignore and --require" in errors


@pytest.mark.parametrize(
    ("selector", "name"),
    [
        (attrsel.AutoSelector(), "auto"),
        (attrsel.BackwardElimination("olden"), "olden"),
        (attrsel.InfoGain(0.5, measure="chi2"), "chi2:n_features_to_select=0.5"),
        (attrsel.InfoGain(1.0), "infogain:n_features_to_select=1.0"),
        (attrsel.ReliefF(n_neighbors=3), "relieff:n_neighbors=3"),
        (
            attrsel.CFS("greedy", locally_predictive=False),
            "cfs:search=greedy:locally_predictive=false",
        ),
        (attrsel.Consistency(), "consistency"),
        (
            attrsel.Wrapper(attrsel.NetworkClassifier((4, 3))),
            "wrapper:network.hidden_layer_sizes=4x3",
        ),
        (attrsel.PrincipalComponents(variance=0.5), "pca:variance=0.5"),
    ],
)
def test_recorded_command_reproduces_selector(run_cli, selector, name):
    make_graded_projects(60).iloc[:, 2:].to_csv("graded.csv", index=False)
    result = attrsel.select("graded.csv", method=selector, **QUICK)
    assert result.summary.method == name
    _, output, _ = run_cli(*shlex.split(result.summary.run.command)[1:], "--json")
    assert json.loads(output) == result.to_dict()
    assert not hasattr(selector, "n_features_in_")


@pytest.mark.parametrize("name", METHODS)
def test_method_parameters_round_trip_as_text(name, run_cli):
    listed = [line.strip() for line in run_cli("methods", name)[1].splitlines()[2:]]
    assert len(listed) == len(get_text_parameters(METHODS[name]))
    assert format_method(parse_method(":".join([name, *listed]))) == name


def test_method_parameter_applied_by_every_study():
    table = make_graded_projects()
    expected = attrsel.ReliefF(n_neighbors=2).fit(*split_target(table)).scores_
    assert not np.allclose(expected, attrsel.ReliefF().fit(*split_target(table)).scores_)
    for study, options in (attrsel.rank, {}), (attrsel.select, QUICK):
        attributes = study(table, method=attrsel.ReliefF(n_neighbors=2), **options).attributes
        assert attributes.loc[table.columns[:-1], "importance"].tolist() == expected.tolist()

    methods = [attrsel.PrincipalComponents(n_components=1), "pca:n_components=3"]
    (dataset,) = attrsel.compare(table, methods=methods, **QUICK).summary.datasets
    assert [method.inputs for method in dataset.methods.values()] == [5, 1, 3]


def test_wrapper_with_custom_estimator_in_study():
    method = attrsel.Wrapper(DecisionTreeClassifier(random_state=0), cv=3)
    result = attrsel.select(make_graded_projects(), method=method, **QUICK)
    assert result.selected == list(
        method.fit(*split_target(make_graded_projects())).get_feature_names_out()
    )


def test_numeric_options_independent_of_type():
    table = make_graded_projects()
    plain = attrsel.select(table, method="chi2", keep=1, folds=3, repeats=1, seed=1)
    typed = {"keep": 1.0, "folds": np.float64(3), "repeats": np.int64(1), "seed": np.int32(1)}
    assert len(plain.selected) == 1
    assert attrsel.select(table, method="chi2", **typed).to_json() == plain.to_json()

    half = attrsel.rank(table, method=attrsel.ReliefF(np.float32(0.5), n_neighbors=np.int8(3)))
    assert half.summary.method == "relieff:n_features_to_select=0.5:n_neighbors=3"


def test_unseeded_selectors_use_study_seed():
    methods = [attrsel.InfoGain(2, random_state=None), attrsel.ReliefF(2, random_state=None)]
    assert (
        attrsel.compare(make_graded_projects(), methods=methods, seed=4, **QUICK).summary.run.seed
        == 4
    )


def test_selector_parameters_configure_study():
    table = make_projects().assign(effort=lambda rows: rows["team"] % 3)
    method = attrsel.InfoGain(2, require="office", task="regression", random_state=7)
    result = attrsel.select(table, method=method, **QUICK)
    assert "office" in result.selected and len(result.selected) == 2
    assert (result.summary.task, result.summary.run.seed) == ("regression", 7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": [attrsel.ReliefF(2)], "keep": 3}, "`keep` to the study or n_features"),
        ({"methods": [attrsel.ReliefF(9)]}, "n_features_to_select is 9"),
        ({"methods": [attrsel.CFS("greedy")], "search": "floating"}, "`search` to the study or"),
        ({"methods": [attrsel.ReliefF(random_state=1)], "seed": 2}, "one `seed`"),
        ({"methods": [attrsel.CFS(require=["team"]), "auto"]}, "one `require`"),
        ({"methods": [attrsel.CFS(require=[0])]}, "not positions"),
        ({"folds": 2.5}, "`folds` must be a whole number"),
        ({"seed": None}, "`seed` must be a whole number"),
        ({"n_jobs": "2"}, "`n_jobs` must be a whole number"),
        ({"screen": "no"}, "`screen` must be true or false"),
        ({"methods": [attrsel.CFS(locally_predictive="false")]}, "must be true or false"),
        ({"methods": [attrsel.ReliefF(n_neighbors=2.5)]}, "n_neighbors must be a whole number"),
        ({"methods": [attrsel.ReliefF(True)]}, "n_features_to_select must be a number"),
        ({"methods": [attrsel.PrincipalComponents(variance="a")]}, "variance must be a number"),
        ({"methods": "relieff:n_neighbors=2.5"}, "It must be a whole number"),
        ({"methods": "relieff:n_neighbors=3:n_neighbors=5"}, "each parameter once"),
        ({"methods": "relieff:n_neighbors=3,max_rows=50"}, "after a colon"),
        ({"methods": "wrapper:scoring=f1"}, "only from Python"),
        ({"methods": [attrsel.ReliefF]}, "A method is a name"),
        ({"methods": [DecisionTreeClassifier()]}, "A method is a name"),
    ],
)
def test_invalid_options_rejected(options, message):
    with pytest.raises(attrsel.InputError, match=message):
        attrsel.compare(make_projects(), **options)
