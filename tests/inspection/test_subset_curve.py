"""The curve of score against subset size, the compact subset, tolerances and swaps."""

import re

import numpy as np
import pandas as pd
import pytest
from generated import make_projects
from result_text import get_short_text, get_verbose_text

import attrsel

pytestmark = pytest.mark.usefixtures("stub_report")

QUICK = {"folds": 4, "repeats": 1}


def make_tapering_table(n_rows=300, seed=0):
    """Make a table in which c adds about two points, and b twenty."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    return table.assign(y=table @ [4, 2, 0.4, 0] + rng.normal(size=n_rows))


@pytest.fixture(scope="module")
def tapering_result():
    return attrsel.select(make_tapering_table(), **QUICK)


def test_curve_matches_score_of_keep(tapering_result):
    assert tapering_result.selected == ["a", "b", "c"]
    assert tapering_result.curve.index.tolist() == [4, 3, 2, 1]
    for count in 1, 2:
        score = attrsel.select(make_tapering_table(), keep=count, **QUICK).scores.loc[
            "selected", "sa"
        ]
        assert tapering_result.curve.loc[count, "score"] == pytest.approx(score, abs=0.01)
    assert tapering_result.curve.loc[1, "loss_low"] > 0.1


def test_curve_at_chance_on_noise():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 200))).add_prefix("x")
    table["y"] = rng.permutation(["yes", "no"] * 50)
    curve = attrsel.select(table, **QUICK).curve
    assert 5 < len(curve) <= 12
    assert curve["score"].max() < 0.65


def test_compact_subset_has_held_out_loss(tapering_result):
    compact = tapering_result.summary.bargain
    assert compact.selected == ["a", "b"]
    assert compact.loss == tapering_result.curve.loc[2, "loss"]
    growth = compact.loss / (1 - tapering_result.scores.loc["selected", "sa"])
    assert re.search(rf" 2 \+ b [\d.]+ \+{growth:.0%} ", get_short_text(tapering_result))


def test_tolerance_applied_in_every_fold(tapering_result, run_cli):
    make_tapering_table().to_csv("table.csv", index=False)
    code, stdout, _ = run_cli("select", "table.csv", "--tolerance", 5, "--folds", 4)
    assert (code, "Keep 2 of 4 attributes: a and b." in stdout) == (0, True)
    result = attrsel.select(make_tapering_table(), tolerance=5, **QUICK)
    assert result.summary.mean_kept == 2
    assert "--tolerance 5" in result.summary.run.command
    assert 0 < tapering_result.scores["sa"]["selected"] - result.scores["sa"]["selected"] < 0.05


def test_tolerance_in_target_units():
    actual = [
        attrsel.rank(make_tapering_table(), metric="mae", tolerance=units) for units in (0.3, 3)
    ]
    assert [item.summary.selected for item in actual] == [["a", "b"], ["a"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": 2}, "not both"),
        ({"method": "cfs"}, "does nothing for cfs"),
        ({"only": ["a"]}, "nothing to choose"),
        ({"metric": "neg_max_error"}, "not a scorer"),
        ({"method": "auto:tolerance=2"}, "not both"),
        ({"tolerance": -1}, "at least 0"),
    ],
)
def test_tolerance_conflicts_rejected(options, message):
    with pytest.raises(attrsel.InputError, match=message):
        attrsel.select(make_tapering_table(40), **{"tolerance": 1} | options)


def test_swap_offered_only_if_equivalent():
    table = make_tapering_table()
    rng = np.random.default_rng(1)
    table.insert(0, "twin", table["b"] + 0.02 * rng.normal(size=len(table)))
    table.insert(0, "cousin", table["a"] + 0.4 * rng.normal(size=len(table)))
    result = attrsel.select(table, **QUICK)
    (alternative,) = result.summary.alternatives
    assert set(alternative.selected) ^ set(result.selected) == {"b", "twin"}
    assert "Any one of these swaps does about as well" in get_verbose_text(result)
    assert result.attributes.loc["a", "stand_ins"] == []


def test_results_independent_of_column_order():
    table = make_projects(60)
    first, second = (
        attrsel.select(item, "effort", **QUICK) for item in (table, table.iloc[:, ::-1])
    )
    assert first.selected == second.selected[::-1]
    for part in "curve", "attributes":
        pd.testing.assert_frame_equal(getattr(first, part), getattr(second, part), rtol=1e-5)
    pd.testing.assert_frame_equal(first.scores[:2], second.scores[:2])
