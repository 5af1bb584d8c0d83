"""A column of existing estimates, as a baseline and as the input of a residual correction."""

import numpy as np
import pytest
from generated import make_graded_projects, make_projects
from result_text import get_short_text

import attrsel

pytestmark = pytest.mark.usefixtures("stub_analyses")

FAST_OPTIONS = {"folds": 4, "repeats": 1}


def make_estimates(noise, bias_in_cobol=1.0, rows=80, seed=0):
    table = make_projects(rows, seed)
    errors = np.random.default_rng(seed + 1).lognormal(0, noise, rows)
    bias = np.where(table["language"] == "COBOL", bias_in_cobol, 1)
    table.insert(0, "quote", table["effort"] * errors * bias)
    return table


def compute_log_error(estimates, table):
    return np.abs(np.log(estimates / table["effort"])).mean()


@pytest.mark.parametrize(("factor", "conclusion"), [(1, "quote wins"), (0.3, "quote loses to")])
def test_baseline_scored_on_same_rows(factor, conclusion):
    table = make_estimates(0.02)
    table["quote"] *= factor
    result = attrsel.select(table, baseline="QUOTE", test=table[:30], **FAST_OPTIONS)
    errors = (table["quote"] - table["effort"]).abs()
    record = result.to_dict()["baselines"]["quote"]
    assert record["scores"]["mae"] == pytest.approx(errors.mean())
    assert result.test_scores.loc["quote", "mae"] == pytest.approx(errors[:30].mean())
    score_difference = result.scores.loc["selected", "sa"] - result.scores.loc["quote", "sa"]
    assert record["difference"]["mean"] == pytest.approx(score_difference)
    assert "quote" not in result.attributes.index and conclusion in get_short_text(result)
    assert "quote" in result.to_html()


def test_rows_without_estimate_excluded_from_scores():
    table = make_estimates(0.3).rename(columns={"quote": "median"})
    table.loc[:19, "median"] = np.nan
    table.loc[20:29, "median"] = 0
    result = attrsel.select(table, baseline="median", **FAST_OPTIONS)
    *_, record = result.summary.baselines.values()
    predictions = result.predictions.loc[range(30, 80)]
    assert record.estimates.rows == 50 and "on the 50 unseen rows" in get_short_text(result)
    assert record.estimates.selected["mae"] == pytest.approx(
        (predictions["prediction"] - predictions["actual"]).abs().mean()
    )
    assert result.summary.baselines["median"].estimates is None


def test_nominal_baseline():
    table = make_graded_projects()
    table.insert(0, "triage", table["grade"].str.upper().where(table.index % 4 > 0, "low"))
    result = attrsel.select(table, baseline="triage", **FAST_OPTIONS)
    is_correct = table["triage"].str.lower() == table["grade"]
    assert result.scores.loc["triage", "accuracy"] == pytest.approx(is_correct.mean())


@pytest.mark.parametrize(
    ("column", "message"),
    [("effort", "is the target"), ("office", "baseline"), ("quot", "Did you")],
)
def test_invalid_baseline_rejected(column, message):
    with pytest.raises(attrsel.InputError, match=message):
        attrsel.select(make_estimates(0.3), baseline=column)


def test_estimate_column_detected_among_attributes():
    result = attrsel.select(make_estimates(0.1), only="size", screen=False, **FAST_OPTIONS)
    assert result.summary.baselines["quote"].difference.high < 0
    assert "Taken as it stands for an estimate of effort, quote wins" in get_short_text(result)
    assert list(attrsel.select(make_projects(), **FAST_OPTIONS).summary.baselines) == [
        "median",
        "atlm",
        "lp4ee",
        "forest",
    ]


def make_biased_estimates(rows, seed):
    """Generate estimates that include a latent factor, but are too low for COBOL."""
    table = make_estimates(0.2, bias_in_cobol=0.75, rows=rows, seed=seed)
    latent_factor = np.random.default_rng(seed + 2).lognormal(0, 0.5, (rows, 1))
    table[["quote", "effort"]] *= latent_factor
    return table


def test_residual_correction_with_and_without_estimate():
    options = {"baseline": "quote", "require": "quote", "method": "none"}
    result = attrsel.select(make_biased_estimates(80, seed=0), **options, **FAST_OPTIONS)
    assert result.summary.baselines["quote"].estimates.is_corrected
    result.model.save("model.attrsel")
    model = attrsel.load_model("model.attrsel")
    new_rows = make_biased_estimates(500, seed=5)
    assert np.array_equal(model.predict(new_rows), result.model.predict(new_rows))
    assert compute_log_error(model.predict(new_rows), new_rows) < 0.92 * compute_log_error(
        new_rows["quote"], new_rows
    )
    without_estimate = model.predict(new_rows.assign(quote=np.nan))
    assert np.array_equal(model.predict(new_rows.assign(quote=0)), without_estimate)
    assert set(model.estimate(new_rows.assign(quote=-1))["missing"]) == {"quote"}
    assert (
        new_rows["effort"].between(*model.predict_interval(new_rows.assign(quote=0)).T).mean() > 0.7
    )


def test_model_matches_optimal_estimate():
    rng = np.random.default_rng(0)
    table = make_projects(2060).drop(columns="effort").assign(quote=rng.lognormal(6, 1.5, 2060))
    table["effort"] = table["quote"] * rng.lognormal(0, 0.2, 2060)
    model = attrsel.select(table[:60], method="none", screen=False, **FAST_OPTIONS).model
    new_rows = table[60:]
    assert compute_log_error(model.predict(new_rows), new_rows) < 1.05 * compute_log_error(
        new_rows["quote"], new_rows
    )


def test_kitchenham_compared_with_first_estimate(public_data):
    result = attrsel.select("example:kitchenham")
    assert result.scores.loc["First.estimate", "mae"] == pytest.approx(711, abs=1)
    assert result.scores.loc[
        "selected", "mae"
    ] <= 711 and "First.estimate is behind" in get_short_text(result)
    assert "First.estimate wins:" in str(
        attrsel.select("example:kitchenham", baseline="First.estimate", method="none", folds=3)
    )
