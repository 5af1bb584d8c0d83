"""Intervals, expected values and totals, against new rows from the same distribution."""

import json
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from generated import make_graded_projects, make_projects
from result_text import get_verbose_text

import attrsel
from attrsel.model import explanation
from benchmarks import interval_tables
from benchmarks.interval_tables import make_history

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(not seen in training|promised|drifts)"),
    pytest.mark.usefixtures("stub_analyses"),
]
QUICK = {"method": "none", "folds": 5, "repeats": 1}


def is_covered(model, rows, coverage=0.8):
    return rows["effort"].between(*model.predict_interval(rows, coverage).T)


def compute_widths(model, rows, coverage=0.8):
    """Return each interval's ratio of upper to lower bound."""
    lower, upper = model.predict_interval(rows, coverage).T
    return upper / lower


def compute_mean_coverage(generate, n_tables, **options):
    coverages = []
    for seed in range(n_tables):
        training, test_set, table_options = generate(np.random.default_rng(seed))
        model = attrsel.select(training, "effort", **QUICK | table_options | options).model
        coverages.append(is_covered(model, test_set).mean())
    return np.mean(coverages)


@pytest.fixture(scope="module")
def training():
    return make_history(1500, np.random.default_rng(0), noise=0.7)


@pytest.fixture(scope="module")
def model(training):
    return attrsel.select(training, folds=3).model


@pytest.fixture(scope="module")
def test_set():
    return make_history(4000, np.random.default_rng(1), noise=0.7)


def test_missing_main_attribute_flagged_and_covered():
    training, test_set, _ = interval_tables.make_missing_size(np.random.default_rng(0))
    model = attrsel.select(training, folds=5).model
    estimates = model.estimate(test_set, training=training)
    assert set(estimates["missing"]) == {"size"} and set(estimates["similar_rows"]) == {""}
    assert "blank or an unseen level, and less sure: 600" in estimates.attrs["notes"][0]
    assert is_covered(model, test_set).mean() == pytest.approx(0.8, abs=0.07)
    minor_missing = training[:5].assign(language=None)
    assert all(model.estimate(minor_missing, training=training)["similar_rows"])


def test_coverage_with_missing_values_in_training():
    rng = np.random.default_rng(0)
    table = make_history(2400, rng)
    table.loc[rng.random(len(table)) < 0.25, "size"] = np.nan
    model = attrsel.select(table[:400], **QUICK).model
    by_missing = is_covered(model, table[400:]).groupby(table["size"].isna()).mean()
    assert list(by_missing) == pytest.approx([0.8, 0.8], abs=0.08)


def test_unseen_level_and_extrapolation_widen_interval(model, training):
    max_size = training["size"].max()
    rows = pd.DataFrame(
        {
            "size": [max_size, max_size, 3 * max_size, 30 * max_size],
            "language": ["C", "Zig", "C", "C"],
        }
    )
    rows["meetings"] = 0.0
    baseline, unseen, beyond, far_beyond = compute_widths(model, rows)
    assert unseen > 1.05 * baseline and baseline < beyond < far_beyond
    estimates = model.estimate(rows)
    assert list(estimates["missing"]) == ["", "language", "", ""]
    assert list(estimates["outside_range"]) == ["", "", "size", "size"]


def test_coverage_per_site():
    training, test_set, _ = interval_tables.make_two_sites(np.random.default_rng(0))
    result = attrsel.select(training, "effort", folds=5)
    assert "site" not in result.selected and "Errors vary with site" in get_verbose_text(result)
    result.model.save("model.attrsel")
    model = attrsel.load_model("model.attrsel")
    by_site = is_covered(model, test_set).groupby(test_set["site"]).mean()
    assert list(by_site) == pytest.approx([0.8, 0.8], abs=0.08)
    without_site = test_set.drop(columns="site")
    assert is_covered(model, without_site).mean() == pytest.approx(0.8, abs=0.08)
    assert "usable column 'site'" in model.estimate(without_site).attrs["notes"][-1]

    by_group = attrsel.select(training, "effort", group="site", **QUICK).model
    calm, noisy, unknown = compute_widths(
        by_group, test_set[:1].iloc[[0] * 3].assign(site=["calm", "noisy", "x"])
    )
    assert calm < unknown < noisy


def test_homoscedastic_errors_need_no_optional_attribute(model, test_set):
    assert model.errors.optional_attributes == ()
    by_tercile = (
        is_covered(model, test_set)
        .groupby(pd.qcut(model.predict(test_set), 3), observed=True)
        .mean()
    )
    assert list(by_tercile) == pytest.approx([0.8] * 3, abs=0.07)


def test_coverage_with_heteroscedastic_errors():
    rng = np.random.default_rng(0)
    size = rng.uniform(0, 10, 5000)
    table = pd.DataFrame(
        {"size": size, "effort": 5 * size - 9 + (0.3 + size) * rng.normal(size=5000)}
    )
    model = attrsel.select(table[:2000], **QUICK).model
    by_tercile = (
        is_covered(model, table[2000:]).groupby(pd.qcut(size[2000:], 3), observed=True).mean()
    )
    assert list(by_tercile) == pytest.approx([0.8] * 3, abs=0.08)


def test_coverage_for_new_groups():
    assert compute_mean_coverage(interval_tables.make_new_groups, 8, folds=10) == pytest.approx(
        0.8, abs=0.08
    )


def test_drift_corrected_and_reported():
    training, test_set, options = interval_tables.make_steady_drift(np.random.default_rng(0))
    result = attrsel.select(training, "effort", ignore="start", **QUICK | options)
    assert "The history drifts" in str(result)
    with pytest.warns(UserWarning, match="cannot be promised for later rows"):
        assert 0.75 < is_covered(result.model, test_set).mean() < 0.95
    actual = test_set["effort"].sum()
    assert result.model.predict(test_set).sum() < 0.7 * actual
    assert result.model.total(test_set).expected == pytest.approx(actual, rel=0.1)


def test_unsupported_coverage_widens_and_warns():
    training, test_set, _ = interval_tables.make_twelve_rows(np.random.default_rng(0))
    model = attrsel.select(training, "effort").model
    with pytest.warns(UserWarning, match="99% cannot be promised.* 12 independent.* 84.6% at most"):
        at_99 = compute_widths(model, test_set, 0.99)
    assert (np.log(at_99) > 1.4 * np.log(compute_widths(model, test_set, 0.9))).all()
    with warnings.catch_warnings(action="error"):
        model.predict_interval(test_set, 0.8)


def test_expected_values_correct_biased_total(model, test_set):
    total = model.total(test_set)
    actual = test_set["effort"].sum()
    assert model.predict(test_set).sum() < 0.87 * actual
    assert total.expected == pytest.approx(actual, rel=0.08)
    assert total.expected == pytest.approx(model.estimate(test_set)["expected"].sum())
    # With independent errors, the bounds for so many rows would be within 2%.
    assert total.lower < actual < total.upper and total.upper > 1.03 * total.expected
    assert model.total(test_set[::-1]) == pytest.approx(total)


def test_total_coverage_for_twenty_rows(model, test_set):
    parts = [test_set[start : start + 20] for start in range(0, 800, 20)]
    totals = np.array([model.total(part) for part in parts])
    actual = np.array([part["effort"].sum() for part in parts])
    assert np.mean((totals[:, 1] < actual) & (actual < totals[:, 2])) == pytest.approx(
        0.8, abs=0.13
    )


def test_total_wider_within_one_group():
    training, test_set, options = interval_tables.make_new_groups(np.random.default_rng(0))
    model = attrsel.select(training, "effort", **QUICK | options).model
    rows = test_set[:20]
    one_group, many_groups = (
        model.total(rows.assign(client=clients)) for clients in ("z", range(20))
    )
    assert one_group.upper - one_group.lower > 1.5 * (many_groups.upper - many_groups.lower)


def test_outlying_target_reported_and_winsorized():
    table, test_set, _ = interval_tables.make_plain(np.random.default_rng(0))
    table.loc[3, "effort"] = 100 * table["effort"].median().round()
    result = attrsel.select(table, screen=False, **QUICK)
    assert f"Check the row whose effort is {table['effort'][3]:,.0f}" in " ".join(
        str(result).split()
    )
    assert result.model.total(test_set).expected == pytest.approx(
        test_set["effort"].sum(), rel=0.12
    )


def test_expected_values_with_mostly_zero_errors():
    table = make_projects().assign(effort=100.0)
    table.loc[[5, 50], "effort"] = 120.5
    model = attrsel.select(table, task="regression", screen=False, **QUICK).model
    assert model.estimate(make_projects(seed=1))["expected"].between(98, 104).all()


def test_total_robust_to_zero_input(model, test_set):
    baseline = model.total(test_set[:10])
    assert (
        model.total(test_set[:11].assign(size=[*test_set["size"][:10], 0])).upper
        < 1.1 * baseline.upper
    )


def test_coverage_follows_sample_weights():
    rng = np.random.default_rng(0)
    is_upweighted = np.arange(400) % 2 == 0
    table = make_history(400, rng, noise=np.where(is_upweighted, 0.1, 0.8))
    table["weight"] = np.where(is_upweighted, 100, 1)
    model = attrsel.select(table, "effort", weight="weight", **QUICK).model
    assert is_covered(model, make_history(1000, rng, noise=0.1)).mean() == pytest.approx(
        0.8, abs=0.08
    )


@pytest.mark.parametrize(
    ("file", "target", "ignore"),
    [
        ("COCOMO-81.csv", "actual", []),
        (
            "Sip-task-info.csv",
            "HoursActual",
            ["DeveloperHoursActual", "TaskPerformance", "DeveloperPerformance"],
        ),
    ],
)
def test_expected_totals_on_public_data(public_data, file, target, ignore):
    table = attrsel.read_table(public_data / "histories" / file).drop(columns=ignore)
    table = table.drop_duplicates(table.columns[0])[:: 12 if ignore else 1]
    fold = np.arange(len(table)) % 3
    expected = 0
    for test_fold in range(3):
        model = attrsel.select(table[fold != test_fold], target, method="none", folds=3).model
        expected += model.total(table[fold == test_fold]).expected
    assert expected == pytest.approx(table[target].sum(), rel=0.15)


def test_predict_command_prints_and_saves_total(run_cli, model, test_set):
    model.save("model.attrsel")
    test_set[:20].drop(columns="effort").to_csv("new.csv", index=False)
    total = model.total("new.csv", coverage=0.9)
    arguments = "predict", "model.attrsel", "new.csv", "--total", "--coverage", 0.9
    assert json.loads(run_cli(*arguments, "--json")[1]) == {
        "rows": 20,
        **total._asdict(),
        "coverage": 0.9,
    }
    _, stdout, stderr = run_cli(*arguments, "--out", "budget.xlsx")
    assert stdout.splitlines()[0] == "rows,expected,lower,upper,coverage"
    assert f"20 rows: {total.expected:,.0f} (90% interval {total.lower:,.0f} to" in stderr
    workbook = openpyxl.load_workbook("budget.xlsx")
    assert workbook.sheetnames == ["Estimates", "Total"]
    assert [cell.value for cell in workbook["Total"]["B"][2:5]] == list(map(round, total))
    assert attrsel.read_table("budget.xlsx")["expected"].sum() == pytest.approx(
        total.expected, 1e-3
    )


def test_total_rejected_for_classes_and_format_1():
    with pytest.raises(attrsel.InputError, match="no interval or total"):
        attrsel.select(make_graded_projects(), **QUICK).model.estimate(
            make_graded_projects(), total=True
        )
    stored = Path(__file__).parents[1] / "model" / "format-1" / "effort.attrsel"
    with pytest.raises(attrsel.InputError, match="run select again"):
        attrsel.load_model(stored).total(stored.with_suffix(".csv"))


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e-9, 0), (1e-6, 2000), (1e100, 0)])
def test_printed_estimates_rounded_within_tolerance(factor, offset):
    table = make_projects()
    table["effort"] = table["effort"] * factor + offset
    model = attrsel.select(table, **QUICK).model
    names = ["lower", "prediction", "expected", "upper"]
    exact, printed = (
        model.estimate(table, format=output_format)[names] for output_format in (None, "csv")
    )
    assert (printed - exact).abs().max(axis=1).le((exact["upper"] - exact["lower"]) / 200).all()
    if factor == 1:
        assert printed["prediction"].map(lambda value: len(f"{value:.12g}")).max() == 5


def test_nearest_rows_match_reference_in_bounded_memory():
    rng = np.random.default_rng(0)
    training = np.column_stack([rng.normal(size=(4096, 2)), rng.integers(3, size=4096)])
    rows = np.column_stack([rng.normal(size=(2000, 2)), rng.integers(3, size=2000)])
    rows[rng.random(rows.shape) < 0.1] = np.nan
    tracemalloc.start()
    nearest = explanation.find_nearest_rows(rows, training, np.array([False, False, True]))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10_000_000

    ranks = training[:, :2].argsort(axis=0).argsort(axis=0) / len(training)
    for row, indices in zip(rows[:50], nearest, strict=False):
        rank_distances = np.abs(ranks - (training[:, :2] < row[:2]).mean(axis=0))
        distances = np.where(np.isnan(row[:2]), 0.5, rank_distances).sum(axis=1)
        distances += 0.5 * (training[:, 2] != row[2])
        assert list(indices) == list(np.argsort(distances, kind="stable")[:3])
