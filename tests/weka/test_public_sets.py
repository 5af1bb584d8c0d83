"""Comparisons with Weka's recorded results on the public data sets."""

import json

import numpy as np
import pandas as pd
import pytest
from generated import split_target

import attrsel
from attrsel.papers.selectors_2014 import TABLE_2
from attrsel.selectors.discretization import discretize
from attrsel.selectors.information import MEASURES


@pytest.fixture(scope="module")
def reference_directory(public_data):
    if not (directory := public_data.parent / "reference").is_dir():
        pytest.skip("No directory 'reference' with Weka's results next to the public data")
    return directory


@pytest.mark.parametrize("name", [*TABLE_2, "cpu", "autompg"])
def test_scores_bin_edges_and_subsets_match_weka(reference_directory, name):
    expected = json.loads((reference_directory / "weka-selectors.json").read_text())[name]
    X, y = split_target(attrsel.read_table(f"example:{name}"))
    rankers = {
        measure: attrsel.InfoGain(measure=measure) for measure in MEASURES if measure in expected
    }
    for key, ranker in (rankers | {"relieff": attrsel.ReliefF()}).items():
        assert dict(zip(X, ranker.fit(X, y).scores_, strict=True)) == pytest.approx(
            expected[key], abs=1e-6
        )
    ratios = attrsel.PrincipalComponents().fit(X).explained_variance_ratio_
    assert list(np.cumsum(ratios)) == pytest.approx(
        expected["pca"]["cumulative_variance"], abs=1e-6
    )
    if name not in TABLE_2:
        return
    bin_edges = dict(
        zip(X, discretize(attrsel.InfoGain()._build_dataset(X, y)).bin_edges, strict=True)
    )
    for column, edges in expected["mdl_cuts"].items():
        assert list(bin_edges[column]) == pytest.approx(edges, abs=1e-6)
    for key, selector, stage in (
        ("cfs", attrsel.CFS(), "selected"),
        ("cfs", attrsel.CFS(locally_predictive=False), "after_search"),
        ("consistency", attrsel.Consistency(), "selected"),
    ):
        assert list(selector.fit(X, y).get_feature_names_out()) == expected[key][stage]
        assert selector.merit_ == pytest.approx(expected[key]["merit"], abs=1e-6)


@pytest.mark.parametrize("name", TABLE_2)
def test_accuracy_matches_weka(reference_directory, name):
    expected = pd.read_csv(reference_directory / "weka-accuracy.csv").query(
        "data == @name and fold_seed == 1"
    )
    expected = expected.query("selection != 'before_cv'").set_index("method")["accuracy_percent"]
    table = attrsel.read_table(f"example:{name}")
    scores = attrsel.compare(table, methods="cfs,consistency", network="weka", screen=False).table
    actual = 100 * scores.set_index("method")["score"]
    assert actual.to_dict() == pytest.approx(expected[actual.index].to_dict(), abs=2)
    assert actual["none"] == pytest.approx(TABLE_2[name][0], abs=2 if name == "credit-g" else 0.011)
