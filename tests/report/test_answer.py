"""The short answer of `select`, and the rows of real tables on which it was once unreadable."""

import re

import numpy as np
import pandas as pd
import pytest
from generated import make_projects
from matplotlib.figure import Figure
from msgspec.structs import replace
from result_text import get_short_text, get_verbose_text
from rich.cells import cell_len

import attrsel
from attrsel.report.formatting import join_to_width
from attrsel.stats.scoring import Difference


@pytest.fixture(scope="module")
def result():
    table = make_projects()
    return attrsel.select(table.assign(effort=table["effort"].map("${:,.0f}".format)), folds=3)


def assert_fits_screen(text):
    lines = text.splitlines()
    assert len(lines) <= 24 and max(map(cell_len, lines)) <= 100


def get_tick_labels(axis):
    axis.figure.draw_without_rendering()
    return [label.get_text() for label in axis.get_ticklabels()]


def render_with(result, **changes):
    return result.renderer.render_text(replace(result.summary, **changes))


def test_cancer_answer_offers_sizes():
    result = attrsel.select("example:cancer", folds=2)
    assert_fits_screen(str(result))
    headline = get_short_text(result).split(".")[0]
    assert all(name in headline for name in result.selected)
    sizes = re.findall(r"^>? +(\d+)  .* \d\d\.\d%", str(result), re.MULTILINE)
    assert len(sizes) >= 5 and {str(len(result.selected)), "30"} < set(sizes)
    assert " p " not in str(result) and "guessing the majority class" in str(result)
    # The report lists the groups that matter, and no row of zeros.
    losses = get_verbose_text(result).split("What is lost without")[1].split("Every attribute")[0]
    assert re.search("both |all of ", losses) and "1.00" not in losses


def test_nyc_schools_bounds_agree_with_p_values(public_data):
    table = attrsel.read_table(public_data / "raw/nyc-schools.csv")[::15]
    result = attrsel.select(table, "Total Phase Actual Spending Amount", folds=2)
    losses = result.attributes.dropna(subset="p_value")
    assert ((losses["p_value"] < 0.05) == (losses["loss_low"] > 0)).all()
    assert losses["loss_if_dropped"].between(losses["loss_low"], losses["loss_high"]).all()
    assert losses["p_value"].min() < 0.05 < losses["p_value"].max()
    assert_fits_screen(str(result))


def test_huijgens_has_percent_error_years_and_money(public_data):
    only = ["Functional_size_FP", "Year_technical_go_live"]
    path = public_data / "raw/huijgens.xlsx"
    result = attrsel.select(path, "Actual_cost_EUR", only=only, folds=2)
    rows = result.predictions
    typical_error = (rows["prediction"] / rows["actual"] - 1).abs().median()
    assert f" {typical_error:.0%} " in str(result)
    ax = attrsel.plot_effect(result, Figure().add_subplot(), attribute=only[1])
    assert all(re.fullmatch(r"20\d\d", label) for label in get_tick_labels(ax.xaxis))
    ax = attrsel.plot_predictions(result, Figure().add_subplot())
    assert {"100,000", "1M"} <= set(get_tick_labels(ax.xaxis))


def test_titanic_effects_name_level_and_class(public_data):
    path = public_data / "raw/titanic.csv"
    text = get_verbose_text(attrsel.select(path, "Survived", only=["Sex", "Pclass"], folds=2))
    assert re.search(r"chance that Survived is 1 is highest \(\d+%\) where Sex is female", text)
    assert "As Pclass goes from 1 to 3, the chance that Survived is 1 falls" in text


def test_table_matches_held_out_predictions(result):
    rows = result.predictions
    errors = (rows["prediction"] - rows["actual"]).abs()
    all_error = (rows["prediction_all"] - rows["actual"]).abs().mean()
    text = get_short_text(result)
    assert f"{(errors / rows['actual']).median():.0%} ${errors.mean():,.0f} kept" in text
    change = re.search(rf" 5 all \S+ \${all_error:,.0f} (\S+)% ", text)[1]
    assert float(change) == pytest.approx(100 * (all_error / errors.mean() - 1), abs=0.5)
    assert not re.search("tandardised|MAE|MMRE", text)


def test_curve_loss_is_difference_from_selected_score(result):
    actual = result.curve["score"] + result.curve["loss"]
    assert actual.to_numpy() == pytest.approx(result.scores.loc["selected", "sa"])


@pytest.mark.parametrize(
    ("verdict", "gains", "expected"),
    [
        ("gain", (0.2, 0.1, 0.3), "helps: with all 5, the mean error is 20% higher."),
        ("loss", (-0.2, -0.3, -0.1), "has a cost: with all 5, the mean error is 20% lower."),
        ("bounded", (0.01, -0.03, 0.05), "with all 5, the mean error is at most 3% lower."),
        ("unknown", (0.0, -0.4, 0.4), "Too few rows to tell what dropping the rest loses"),
    ],
)
def test_conclusion_follows_difference(result, verdict, gains, expected):
    gains = np.multiply(gains, 1 - result.scores.loc["selected", "sa"])
    difference = Difference("sa", *gains, verdict in ("gain", "loss"), verdict)
    assert expected in render_with(result, difference=difference)


def test_winning_baseline_named_when_checks_overflow(result):
    forest = result.summary.baselines["forest"]
    forest = replace(forest, difference=Difference("sa", -0.1, -0.15, -0.05, True, "loss"))
    warnings = [f"警告 {index} " * 20 for index in range(30)]
    baselines = result.summary.baselines | {"forest": forest}
    text = render_with(result, baselines=baselines, warnings=warnings)
    assert_fits_screen(text)
    assert re.search("A baseline wins.*a random forest", text) and "more in the report" in text


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a", "b", "c"], "a, b and c"),
        (["first", "second", "third", "fourth"], "first and 3 more"),
        (["x" * 30, "y"], "xxxxxxxx… and 1 more"),
        (["x" * 30], "x" * 19 + "…"),
    ],
)
def test_join_to_width(names, expected):
    assert join_to_width(names, 20) == expected


def test_verbose_adds_tables_with_definitions(run_cli):
    make_projects().to_csv("history.csv", index=False)
    arguments = "select", "history.csv", "--folds", 2, "--repeats", 1
    _, stdout, stderr = run_cli(*arguments)
    assert_fits_screen(stdout + stderr.splitlines()[-1])
    verbose = run_cli(*arguments, "--verbose")[1]
    for term in "Standardised accuracy", "ATLM", "LP4EE", "MMRE":
        assert f"- {term}: " in verbose
    assert "Every attribute" in verbose and "Every attribute" not in stdout


def test_report_follows_order_of_questions(result):
    document = result.renderer.build_document(result.summary)
    assert document.findings[0].startswith("Keep ")
    assert document.sections[0].figures[0].plot == "plot_path"
    expected = [
        "What to check",
        "How good the predictions are",
        "What each attribute does",
        "Method",
    ]
    assert [
        section.heading for section in document.sections if section.heading in expected
    ] == expected


@pytest.mark.parametrize("constructor", [np.asarray, pd.DataFrame])
def test_survival_target_rejected(constructor):
    table = make_projects()
    y = np.rec.fromarrays([table["team"] > 5, table.pop("effort")], names="event,time")
    with pytest.raises(attrsel.InputError, match="survival targets are not supported"):
        attrsel.select(table, constructor(y))
