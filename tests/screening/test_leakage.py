"""Identities with the target are excluded on proof, and only on their derived side."""

import numpy as np
import pandas as pd
import pytest
from generated import make_graded_projects, make_projects
from screening_tables import QUICK, get_excluded, get_questions, get_score, make_noise

import attrsel
from attrsel.utils.exceptions import quote_argument

TABLE = make_projects()
SIZE, EFFORT = TABLE["size"], TABLE["effort"]
NOISE = np.random.default_rng(1).normal(size=80)


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (np.arange(80) + 1001, "identifier"),
        ([f"P-{number}" for number in range(80)], "identifier"),
        ([f"The client asked for change {number % 60}" for number in range(80)], "free text"),
        (7, "constant"),
        (np.nan, "all missing"),
        (SIZE, "duplicate of size"),
        (EFFORT.where(NOISE > 0, EFFORT * 1.2), "restates effort"),
        ((EFFORT / 152).round(2), "restates effort"),
        (np.log(EFFORT), "restates effort"),
        ((EFFORT / SIZE).round(2), "gives effort away"),
        (SIZE / EFFORT, "gives effort away"),
    ],
)
def test_uninformative_or_derived_column_excluded_unless_required(column, reason):
    table = TABLE.assign(extra=column)
    ((name, actual),) = get_excluded(table).items()
    assert name == "extra" and actual.startswith(reason)
    assert "extra" not in get_excluded(table, require="extra")


def test_accurate_estimate_retained():
    assert get_excluded(TABLE.assign(estimate=(EFFORT * np.exp(0.1 * NOISE)).round())) == {}


def test_relabelled_class_excluded():
    table = make_graded_projects()
    assert list(get_excluded(table.assign(code=table["grade"].str[0]), "grade")) == ["code"]


def test_parts_excluded_unless_required():
    design = (EFFORT * (0.4 + 0.1 * NOISE)).round()
    table = TABLE.assign(design=design, build=EFFORT - design)
    reason = "give effort away: effort = design + build"
    assert get_excluded(table) == {"design": reason, "build": reason}
    assert list(get_excluded(table, require="design")) == ["build"]


def test_sum_with_missing_parts():
    parts = np.exp(make_noise(300, "pqr")).round(2).mask(make_noise(300, "pqr", seed=1) > -0.2)
    table = parts.assign(points=make_noise(300, seed=2).a, total=parts.sum(axis=1).round(2))
    excluded = attrsel.inspect(table[table.total > 0]).summary.excluded
    assert excluded == dict.fromkeys("pqr", "give total away: total = p + q + r")


def test_partial_difference_excluded():
    table = make_projects(300)
    estimate = (table.effort * np.exp(0.3 * make_noise(300).a)).round()
    booked_fraction = np.where(table.index % 4, 1, make_noise(300).b.abs() / 4)
    table = table.assign(
        estimate=estimate, gain=(estimate - booked_fraction * table.effort).round()
    )
    reason = "gives effort away: effort = estimate − gain in 75% of rows"
    assert attrsel.inspect(table, "effort").summary.excluded == {"gain": reason}


def test_invoice_at_two_rates_excluded():
    table = make_projects()
    table["invoice"] = (table.effort / np.resize([0.8, 0.8, 0.9], 80)).round(2)
    reason = "restates effort: effort = (0.8 or 0.9) × invoice"
    assert attrsel.inspect(table, "effort").summary.excluded == {"invoice": reason}


def test_require_option_is_quoted(run_cli):
    make_projects().assign(**{"effort in days": lambda t: t.effort / 8}).to_csv(
        "t.csv", index=False
    )
    _, output, _ = run_cli("inspect", "t.csv", "--target", "effort")
    assert f"--require {quote_argument('effort in days')}" in output


@pytest.mark.parametrize(
    ("leak", "reason"),
    [
        (lambda t: t.c.where(t.y == "left"), "filled in only where y is left"),
        (lambda t: t.c.abs().where(t.y == "left", 0), "other than 0 only where y is left"),
        (lambda t: t.score, "changes exactly where it reaches 52"),
        (lambda t: t.y + (t.index % 3).astype(str), "in one class only"),
    ],
)
def test_class_leak_excluded(leak, reason):
    table = make_noise(200).assign(score=(50 + 10 * make_noise(200, seed=1).a).round())
    table["y"] = np.where(table.score >= 52, "left", "stayed")
    table = table.assign(leak=leak(table)).drop(columns="score")
    actual = get_excluded(table, "y")
    assert list(actual) == ["leak"] and reason in actual["leak"]
    assert not get_excluded(table, "y", require="leak")


@pytest.mark.parametrize("deviation", [0.05, 0.5, 3])
def test_noisy_count_retained(deviation):
    units = np.random.default_rng(0).integers(1, 30, 150)
    table = make_noise(150, "z").assign(units=units)
    table["y"] = (50 + 10 * units + deviation * make_noise(150, seed=1).a).round(1)
    assert not get_excluded(table, "y")


@pytest.mark.parametrize("seed", range(3))
def test_designed_experiment_retained_in_any_order(seed):
    levels = [[110.25, 122.5, 147, 220.5], [245, 294, 343, 416.5], [0, 0.1, 0.25, 0.4], range(2, 8)]
    table = pd.MultiIndex.from_product(levels, names=["roof", "wall", "glazing", "side"])
    table = table.to_frame(index=False).eval("surface = wall + 2 * roof")
    load = table.wall / 15 - table.roof / 20 + 20 * table.glazing + 0.1 * make_noise(384).a
    summary = attrsel.inspect(
        table.assign(y=load.round(2)).sample(frac=1, random_state=seed)
    ).summary
    assert not summary.excluded and summary.dependence is None


@pytest.mark.parametrize("rates", [[8, 11, 15], [1, 1, 1.5]])
def test_rate_card_retained_and_reported(rates):
    table = make_projects(200)[["size", "meetings", "language"]]
    rate = table["language"].map(dict(zip(["Java", "COBOL", "Python"], rates, strict=True)))
    result = attrsel.select(table.assign(cost=table["size"] * rate.astype(float)), **QUICK)
    assert not result.summary.excluded and get_score(result) > 0.95
    assert "give cost as an exact function" in get_questions(result)["size, language"]


@pytest.mark.parametrize("is_size_rounded_later", [False, True])
def test_only_rate_excluded(is_size_rounded_later):
    random = np.random.default_rng(0)
    size = random.lognormal(5.4, 0.6, 72)
    adjustment = random.uniform(0.8, 1.25, 72).round(2)
    cost = (size * random.lognormal(3.4, 0.45, 72)).round()
    rate = 50 * cost / adjustment / (size if is_size_rounded_later else size.round())
    table = pd.DataFrame({"Size": size.round(), "Adjustment": adjustment, "Rate": rate.round()})
    reason = "gives Cost away: Cost = 0.02 × Size × Adjustment × Rate"
    assert get_excluded(table.assign(Cost=cost), "Cost") == {"Rate": reason}


@pytest.mark.parametrize("row_count", [15, 40])
def test_unnamed_rate_excluded_from_small_table(row_count):
    table = make_projects(row_count)
    assert list(get_excluded(table.assign(x=(table.effort / table["size"]).round(2)))) == ["x"]


def test_parts_excluded_as_one_sum_despite_exceptions():
    random = np.random.default_rng(0)
    names = ["plan", "specify", "design", "build", "test", "deploy"]
    parts = pd.DataFrame(random.lognormal(5, 1, (42, 6)).round(), columns=names)
    parts = parts.mask(random.random(parts.shape) < 0.2)
    effort = parts.sum(axis=1) + np.where(np.arange(42) < 5, 300, 0)
    table = parts.join(make_projects(42).drop(columns="effort")).assign(effort=effort)
    reason = f"give effort away: effort = {' + '.join(names)} in 88% of rows"
    assert get_excluded(table) == dict.fromkeys(names, reason)


def test_sum_preferred_to_several_ratios():
    random = np.random.default_rng(0)
    base = 10 * random.integers(20, 900, 500)
    table = pd.DataFrame({"injury": base * random.integers(1, 3, 500), "vehicle": 8 * base})
    table = table.assign(glass=base * random.integers(1, 3, 500), age=random.integers(20, 70, 500))
    reasons = get_excluded(table.eval("total = injury + vehicle + glass"), "total")
    assert set(reasons.values()) == {"give total away: total = injury + vehicle + glass"}


def test_parts_that_were_each_rounded_excluded():
    parts = 1000 * np.exp(make_noise(200, "pqr") + make_noise(200, "pqr", seed=2) / 100)
    table = parts.round().assign(x=make_noise(200, seed=1).a, total=parts.sum(axis=1).round())
    assert list(get_excluded(table, "total")) == ["p", "q", "r"]


def test_grand_total_excluded_and_other_part_retained():
    table = TABLE.assign(support=(300 * np.exp(NOISE)).round())
    assert list(get_excluded(table.assign(whole=table.effort + table.support))) == ["whole"]


@pytest.mark.parametrize("includes_own_row", [True, False])
def test_running_total_excluded_only_with_own_target(includes_own_row):
    total = EFFORT.groupby(TABLE["office"]).cumsum() - (0 if includes_own_row else EFFORT)
    actual = get_excluded(TABLE.assign(x=total).sample(frac=1, random_state=0))
    assert list(actual) == ["x"] * includes_own_row


@pytest.mark.parametrize(
    "column", [(EFFORT / 152).round(2), (EFFORT * 3.28 + 32).round(2), (SIZE / EFFORT).round(4)]
)
def test_printed_formula_is_true(column):
    table = TABLE.assign(x=column)
    left, right = get_excluded(table)["x"].split(": ")[1].split(" = ")
    computed = table.eval(right.translate(str.maketrans("×÷−", "*/-")))
    assert computed.to_numpy() == pytest.approx(table[left].to_numpy(), rel=0.005, abs=0.77)


def test_rating_that_determines_class_is_only_asked_about():
    rating = np.resize([1, 2, 3, 4, 5], 200)
    result = attrsel.inspect(make_noise(200).assign(rating=rating, y=rating > 3))
    assert not result.summary.excluded and list(get_questions(result)) == ["rating"]


def test_leak_of_rare_class_found_in_tall_table():
    table = make_noise(20_000).assign(y=np.arange(20_000) < 12)
    assert list(get_excluded(table.assign(fee=table.a.where(table.y)), "y")) == ["fee"]
