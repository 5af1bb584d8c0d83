"""Tables with one planted defect each, and negative controls that only resemble them.

Each generator takes a random generator and a row count. The target is always `y`.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

DEFECTS = {}
CONTROLS = {}


class Case(NamedTuple):
    """A table, and the only findings that screening should report for it."""

    table: pd.DataFrame
    excluded: tuple = ()  # must be excluded
    flagged: tuple = ()  # must be excluded, or flagged with the score without them
    grouped: bool = False
    in_time_order: bool = False
    outliers: tuple = ()
    nominal: tuple = ()
    task: str | None = None
    synthetic: bool = False


def register(registry, key):
    """Add a generator to `registry`. `key` seeds its tables, so changing it changes the results."""

    def decorate(make):
        make.key = key
        registry[key] = make
        return make

    return decorate


def draw_case(make, seed):
    """Draw a case of random size, add noise columns, and shuffle the columns."""
    rng = np.random.default_rng([seed, *make.key.encode()])
    case = make(rng, int(np.exp(rng.uniform(np.log(60), np.log(3000)))))
    table = case.table
    # Independent noise in every row would hide near duplicates and synthetic rows.
    if not (case.grouped or case.synthetic):
        for number in range(rng.integers(0, 12)):
            table[f"noise{number}"] = _draw_measurement(rng, len(table))
    return case._replace(table=table[rng.permutation(table.columns)])


def _draw_measurement(rng, n_rows):
    kind = rng.integers(4)
    if kind == 0:
        return rng.normal(50, 10, n_rows).round(rng.integers(3))
    if kind == 1:
        return rng.lognormal(4, 1, n_rows).round(rng.integers(3))
    return rng.integers(1, 6, n_rows) if kind == 2 else rng.choice(list("pqr"), n_rows)


def _draw_projects(rng, n_rows):
    size = rng.lognormal(5, 0.8, n_rows).round() + 1
    team = rng.integers(2, 12, n_rows)
    effort = size**1.05 * team**0.5 * rng.lognormal(0, 0.35, n_rows)
    return pd.DataFrame({"size": size, "team": team, "y": effort.round(rng.integers(2))})


def _draw_readings(rng, n_rows, noise=1.0):
    table = pd.DataFrame(rng.normal(size=(n_rows, 3)).round(2), columns=list("abc"))
    return table.assign(y=(50 + 4 * table.a - 3 * table.b + rng.normal(0, noise, n_rows)).round(1))


def _draw_classes(rng, n_rows, n_classes=2):
    table = _draw_readings(rng, n_rows, noise=4)
    return table.assign(y=pd.qcut(table.y, n_classes, list("KLMN")[:n_classes]).astype(str))


def _blend_rows(rng, values, others, low=0.55, high=0.9):
    """Take `values` on a random fraction of the rows, from `low` to `high`, else `others`."""
    return np.where(rng.random(len(values)) < rng.uniform(low, high), values, others)


# Leakage of a numeric target.


@register(DEFECTS, "copy_on_some_rows")
def make_copy_on_some_rows(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    other = (table.y * rng.lognormal(0, 0.4, n_rows)).round()
    return Case(table.assign(booked=_blend_rows(rng, table.y, other)), excluded=("booked",))


@register(DEFECTS, "other_units")
def make_other_units(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    column = table.y * rng.choice([1 / 152, 1 / 8, 3.28, 60]) + rng.choice([0, 0, 32])
    return Case(table.assign(months=column.round(2)), excluded=("months",))


@register(DEFECTS, "monotone_function")
def make_monotone_function(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    function = rng.choice([np.log, np.sqrt, np.log10, pd.Series.rank])
    return Case(table.assign(scaled=function(table.y).round(3)), excluded=("scaled",))


@register(DEFECTS, "rate_of_target")
def make_rate_of_target(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    rate = (table.y / table["size"]) ** rng.choice([1, -1])
    return Case(table.assign(rate=rate.round(rng.choice([2, 3, 12]))), excluded=("rate",))


@register(DEFECTS, "product_of_several")
def make_product_of_several(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    factors = rng.uniform(0.7, 1.5, (n_rows, rng.integers(1, 4))).round(2)
    table[[f"factor{index}" for index in range(factors.shape[1])]] = factors
    rate = table.y / table["size"] / table.team / factors.prod(axis=1)
    return Case(table.assign(rate=rate.round(rng.choice([3, 4, 12]))), excluded=("rate",))


@register(DEFECTS, "sum_with_blanks")
def make_sum_with_missing_parts(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    n_parts = rng.integers(2, 7)
    parts = (table.y.to_numpy()[:, None] * rng.dirichlet(np.ones(n_parts), n_rows)).round(1)
    parts[rng.random(parts.shape) < rng.uniform(0, 0.5)] = np.nan
    names = tuple(f"phase{index}" for index in range(n_parts))
    table[list(names)] = parts
    return Case(table.assign(y=np.nansum(parts, axis=1).round(1)), excluded=names)


@register(DEFECTS, "difference_on_some_rows")
def make_difference_on_some_rows(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    estimate = (table.y * rng.lognormal(0, 0.3, n_rows)).round()
    overrun = table.y - estimate
    overrun = _blend_rows(rng, overrun, rng.permutation(overrun), high=1.2).round(1)
    return Case(table.assign(estimate=estimate, overrun=overrun), excluded=("overrun",))


@register(DEFECTS, "overrun_in_percent")
def make_overrun_in_percent(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    estimate = (table.y * rng.lognormal(0, 0.3, n_rows)).round() + 1
    overrun = (100 * (table.y / estimate - 1)).round(rng.choice([1, 2, 12]))
    return Case(table.assign(estimate=estimate, overrun=overrun), excluded=("overrun",))


@register(DEFECTS, "error_of_estimate")
def make_error_of_estimate(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    estimate = (table.y * rng.lognormal(0, 0.4, n_rows)).round() + 1
    residual = table.y - estimate
    errors = (
        residual.abs() / table.y,
        residual / table.y,
        residual.abs(),
        np.log(table.y / estimate),
        residual > 0,
    )
    error = errors[rng.integers(len(errors))].round(3)
    return Case(table.assign(estimate=estimate, error=error), excluded=("error",))


@register(DEFECTS, "rate_in_few_digits")
def make_rate_in_few_digits(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    table["rate"] = [float(f"{rate:.3g}") for rate in table.y / table["size"]]
    return Case(table.astype(rng.choice(["float32", "float64"])), excluded=("rate",))


@register(DEFECTS, "few_rates")
def make_few_rates(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    rates = rng.choice([1, 1.05, 1.07, 1.19, 1.25, 1.4], rng.integers(2, 6), replace=False)
    return Case(
        table.assign(bill=(table.y * rng.choice(rates, n_rows)).round(2)), excluded=("bill",)
    )


@register(DEFECTS, "weighted_sum")
def make_weighted_sum(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    staff, hired = (table.y.to_numpy() * rng.lognormal(0, 0.6, (2, n_rows))).round(1)
    cost = rng.uniform(40, 70) * staff + rng.uniform(80, 120) * hired + 250
    return Case(table.assign(own=staff, hired=hired, y=cost.round()), excluded=("own", "hired"))


@register(DEFECTS, "bands_of_target")
def make_binned_target(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    bands = pd.qcut(table.y, rng.integers(2, 6), labels=False)
    column = bands if rng.random() < 0.5 else np.array(list("SMLXZ"))[bands]
    return Case(table.assign(band=column), excluded=("band",))


@register(DEFECTS, "filled_above_a_threshold")
def make_filled_above_a_threshold(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    is_large = table.y > table.y.quantile(rng.uniform(0.4, 0.8))
    return Case(
        table.assign(
            review=table.team.sample(frac=1, random_state=rng).where(is_large.to_numpy()).to_numpy()
        ),
        excluded=("review",),
    )


@register(DEFECTS, "parts_rounded_separately")
def make_parts_rounded_separately(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    parts = 10 * table.y.to_numpy()[:, None] * rng.dirichlet(np.ones(3), n_rows)
    table[["p", "q", "r"]] = parts.round()
    return Case(table.assign(y=parts.sum(axis=1).round()), excluded=("p", "q", "r"))


@register(DEFECTS, "grand_total")
def make_grand_total(rng, n_rows):
    table = _draw_projects(rng, n_rows).assign(support=rng.lognormal(5, 1, n_rows).round())
    return Case(table.assign(whole=table.y + table.support), excluded=("whole",))


@register(DEFECTS, "size_rounded_after_rate")
def make_size_rounded_after_rate(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    size = table["size"] + rng.uniform(-0.5, 0.5, n_rows)
    return Case(table.assign(rate=(table.y / size).round(4)), excluded=("rate",))


@register(DEFECTS, "running_total")
def make_running_total(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    total = table.y.groupby(rng.integers(rng.integers(1, 6), size=n_rows)).cumsum()
    return Case(table.assign(to_date=total).sample(frac=1, random_state=rng), excluded=("to_date",))


# Leakage of a class target.


@register(DEFECTS, "class_cut_from_column")
def make_class_cut_from_column(rng, n_rows):
    table = _draw_readings(rng, n_rows, noise=4)
    quantiles = np.cumsum(rng.dirichlet(np.full(rng.integers(2, 5), 8)))[:-1]
    grade = np.searchsorted(table.y.quantile(quantiles), table.y)
    return Case(table.assign(score=table.y, y=np.array(list("KLMN"))[grade]), excluded=("score",))


@register(DEFECTS, "nested_labels")
def make_nested_labels(rng, n_rows):
    table = _draw_classes(rng, n_rows, rng.integers(2, 4))
    reason = table.y + rng.integers(0, rng.integers(1, 5), n_rows).astype(str)
    if rng.random() < 0.3:
        reason = rng.permutation(50)[pd.factorize(reason)[0]]
    return Case(table.assign(reason=reason), excluded=("reason",))


@register(DEFECTS, "class_copied_on_some_rows")
def make_class_copied_on_some_rows(rng, n_rows):
    table = _draw_classes(rng, n_rows, rng.integers(2, 4))
    return Case(
        table.assign(status=_blend_rows(rng, table.y.str.lower(), rng.choice([None, "open"]))),
        excluded=("status",),
    )


@register(DEFECTS, "filled_for_one_class")
def make_filled_for_one_class(rng, n_rows):
    table = _draw_classes(rng, n_rows, rng.integers(2, 4))
    fee = rng.uniform(10, 90, n_rows).round(2)
    return Case(
        table.assign(fee=np.where(table.y == "K", fee, rng.choice([np.nan, 0]))), excluded=("fee",)
    )


@register(DEFECTS, "class_cut_from_two_columns")
def make_class_cut_from_two_columns(rng, n_rows):
    table = _draw_readings(rng, n_rows)
    cost, income = rng.lognormal(5, 0.5, (2, n_rows)).round(1)
    combined = rng.choice([np.add, np.subtract, np.divide])(income, cost)
    table = table.assign(cost=cost, income=income, y=combined > np.median(combined))
    return Case(table, flagged=("cost", "income"))


# Identifiers.


@register(DEFECTS, "row_number")
def make_row_number(rng, n_rows):
    number = rng.choice([1, 1, 1001]) + np.arange(n_rows)
    column = number if rng.random() < 0.5 else rng.permutation(number)
    return Case(_draw_projects(rng, n_rows).assign(k=column), excluded=("k",))


@register(DEFECTS, "row_number_in_sorted_file")
def make_row_number_in_sorted_file(rng, n_rows):
    table = rng.choice([_draw_projects, _draw_readings, _draw_classes])(rng, n_rows)
    table = table.sort_values("y", ascending=bool(rng.integers(2)), ignore_index=True)
    return Case(table.assign(k=np.arange(n_rows) + rng.choice([0, 1, 500])), excluded=("k",))


# Rows that are not independent.


def _draw_subjects(rng, n_rows, jitter):
    """Draw grouped rows whose target is dominated by a per-subject random effect."""
    n_subjects = int(np.clip(n_rows / rng.uniform(4, 12), 20, None))
    subject = np.sort(rng.integers(0, n_subjects, max(n_rows, 100)))
    if rng.random() < 0.5:
        subject = rng.permutation(subject)
    n_attributes = rng.integers(4, 10)
    values = rng.normal(size=(n_subjects, n_attributes))[subject]
    values += rng.normal(0, jitter, values.shape)
    table = pd.DataFrame(values.round(2)).add_prefix("x")
    subject_effect = rng.normal(size=n_subjects)[subject]
    if rng.random() < 0.3:
        return table.assign(y=np.where(subject_effect > 0, "ill", "well")), subject
    y = 100 + 10 * subject_effect + 4 * values[:, 0] + rng.normal(0, 2, len(subject_effect))
    return table.assign(y=y.round(1)), subject


@register(DEFECTS, "named_subjects")
def make_named_subjects(rng, n_rows):
    table, subject = _draw_subjects(rng, n_rows, jitter=rng.choice([0.02, 0.3, 3]))
    column = subject + 100 if rng.random() < 0.4 else [f"P{code}" for code in subject]
    return Case(table.assign(subject=column), excluded=("subject",), grouped=True)


@register(DEFECTS, "near_copies")
def make_near_duplicates(rng, n_rows):
    return Case(_draw_subjects(rng, n_rows, jitter=rng.uniform(0.005, 0.08))[0], grouped=True)


@register(DEFECTS, "loose_subjects_in_runs")
def make_loose_subjects_in_runs(rng, n_rows):
    table, subject = _draw_subjects(rng, n_rows, jitter=rng.uniform(0.15, 0.3))
    return Case(table.iloc[np.argsort(subject)], grouped=True)


@register(DEFECTS, "subjects_with_changing_readings")
def make_subjects_with_changing_readings(rng, n_rows):
    table, _ = _draw_subjects(rng, n_rows, jitter=0)
    return Case(table.assign(pulse=rng.normal(70, 9, len(table)).round()), grouped=True)


@register(DEFECTS, "drift")
def make_drift(rng, n_rows):
    n_rows = max(n_rows, 120)
    table = _draw_readings(rng, n_rows)
    level = np.cumsum(rng.normal(size=n_rows))
    table["y"] = (table.y + 12 * level / level.std()).round(1)
    table["date"] = pd.date_range("2015-01-01", periods=n_rows)
    return Case(table.sample(frac=1, random_state=rng), in_time_order=True)


@register(DEFECTS, "oversampled_class")
def make_oversampled_class(rng, n_rows):
    """Balance an unpredictable class with SMOTE."""
    values = rng.normal(size=(max(n_rows, 150), rng.integers(4, 12))).round(3)
    parents = values[: int(rng.uniform(0.1, 0.3) * len(values))]
    neighbours = np.linalg.norm(parents[:, None] - parents, axis=2).argsort(axis=1)[:, 1:6]
    starts = rng.integers(len(parents), size=len(values) - 2 * len(parents))
    ends = neighbours[starts, rng.integers(5, size=len(starts))]
    steps = rng.random((len(starts), 1)) * (parents[ends] - parents[starts])
    table = pd.DataFrame(np.vstack([parents[starts] + steps, values])).add_prefix("x")
    y = np.where(table.index < len(starts) + len(parents), "rare", "common")
    return Case(table.round(rng.choice([3, 12])).assign(y=y), synthetic=True)


# Outliers, integer-encoded categories and counts.


@register(DEFECTS, "code_in_attribute")
def make_sentinel_in_attribute(rng, n_rows):
    table = _draw_readings(rng, n_rows)
    table.loc[rng.choice(n_rows, max(int(rng.uniform(0, 0.08) * n_rows), 1), False), "a"] = 9999
    return Case(table, outliers=("a",))


@register(DEFECTS, "typos")
def make_typos(rng, n_rows):
    table = _draw_readings(rng, n_rows).assign(age=rng.integers(20, 80, n_rows))
    name = rng.choice(["y", "age"])
    table.loc[rng.choice(n_rows, rng.integers(1, 4), False), name] *= rng.choice([100, 1000])
    return Case(table, outliers=(name,))


@register(DEFECTS, "typo_in_classes")
def make_typo_in_classes(rng, n_rows):
    table = _draw_classes(rng, n_rows)
    table["y"] = (table.y == "K").astype(int)
    table.loc[rng.integers(n_rows), "y"] = rng.choice([10, 11, 99])
    return Case(table, outliers=("y",), task="classification")


@register(DEFECTS, "numbered_labels")
def make_integer_encoded_nominal(rng, n_rows):
    table = _draw_readings(rng, n_rows)
    n_codes = rng.integers(3, 11)
    # Monotonic effects would suggest a numeric attribute, so these alternate in sign.
    effects = rng.uniform(2, 6, n_codes) * (-1) ** np.arange(n_codes)
    code = rng.integers(0, n_codes, n_rows)
    return Case(
        table.assign(site=code + 1, y=(table.y + effects[code]).round(1)), nominal=("site",)
    )


@register(DEFECTS, "count")
def make_count_target(rng, n_rows):
    table = _draw_readings(rng, n_rows)
    rate = rng.uniform(1.5, 3) * np.exp(0.35 * table.a)
    return Case(table.assign(y=rng.poisson(rate).clip(max=7)), task="regression")


# Negative controls.


@register(CONTROLS, "good_estimate")
def make_good_estimate(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    estimate = (table.y * rng.lognormal(0, rng.uniform(0.03, 0.2), n_rows)).round()
    return Case(table.assign(estimate=estimate))


@register(CONTROLS, "estimate_often_booked")
def make_estimate_often_booked(rng, n_rows):
    """Generate round estimates, which a quarter of the tasks record as their outcome."""
    estimate = rng.choice([0.5, 1, 2, 3.5, 5, 7, 14, 21, 35, 70], n_rows)
    actual = _blend_rows(
        rng, estimate, (estimate * rng.lognormal(0, 0.6, n_rows)).round(2), 0.1, 0.3
    )
    return Case(pd.DataFrame({"estimate": estimate, "y": actual}))


@register(CONTROLS, "estimate_on_a_coarse_scale")
def make_estimate_on_a_coarse_scale(rng, n_rows):
    scale = [np.arange(1, 14), np.array([1, 2, 3, 5, 8, 13, 21])][rng.integers(2)]
    actual = rng.integers(0, len(scale), n_rows)
    estimate = (actual + rng.normal(0, rng.uniform(0.55, 1), n_rows)).round().astype(int)
    return Case(pd.DataFrame({"estimate": scale.take(estimate, mode="clip"), "y": scale[actual]}))


@register(CONTROLS, "doses_in_tenfold_steps")
def make_doses_in_tenfold_steps(rng, n_rows):
    dose = rng.choice([0, 1, 10, 100, 1000], n_rows, p=[0.3, 0.3, 0.2, 0.15, 0.05])
    y = np.log10(dose + 0.1) + rng.normal(0, 0.7, n_rows)
    return Case(pd.DataFrame({"dose": dose, "y": y.round(2)}))


@register(CONTROLS, "rule_on_rating")
def make_rule_on_rating(rng, n_rows):
    rating = rng.integers(1, 6, n_rows)
    return Case(_draw_readings(rng, n_rows).assign(rating=rating, y=rating > 3))


@register(CONTROLS, "giant_project")
def make_extreme_valid_row(rng, n_rows):
    table = _draw_readings(rng, n_rows)
    table["size"] = (2 * table.y + rng.normal(0, 5, n_rows)).round(1)
    table.loc[0, ["size", "y"]] *= 40
    return Case(table)


@register(CONTROLS, "year_built")
def make_year_built(rng, n_rows):
    table = _draw_readings(rng, n_rows)
    year = rng.integers(1920, 2010, n_rows)
    return Case(table.assign(built=year, y=(table.y + ((year - 1920) / 20) ** 2).round(1)))


@register(CONTROLS, "strong_linear_predictors")
def make_strong_linear_predictors(rng, n_rows):
    return Case(_draw_readings(rng, n_rows, noise=rng.uniform(0.3, 1)))


@register(CONTROLS, "strong_power_law")
def make_strong_power_law(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    y = table["size"] * table.team * rng.lognormal(0, rng.uniform(0.04, 0.15), n_rows)
    return Case(table.assign(y=y.round()))


@register(CONTROLS, "sums_among_attributes")
def make_sums_among_attributes(rng, n_rows):
    table = _draw_projects(rng, n_rows)
    inputs = (table["size"] * rng.uniform(0.2, 0.8, n_rows)).round()
    return Case(table.assign(inputs=inputs, outputs=table["size"] - inputs))


@register(CONTROLS, "easy_classes")
def make_easy_classes(rng, n_rows):
    label = rng.integers(0, rng.integers(2, 4), n_rows)
    length = label * rng.uniform(3, 9) + rng.normal(size=n_rows)
    return Case(pd.DataFrame({"length": length.round(2), "y": np.array(list("KLM"))[label]}))


@register(CONTROLS, "noisy_threshold")
def make_noisy_threshold(rng, n_rows):
    table = _draw_readings(rng, n_rows)
    return Case(table.assign(y=table.a + rng.normal(0, rng.uniform(0.3, 0.6), n_rows) > 0))


@register(CONTROLS, "strong_vote")
def make_strong_nominal_predictor(rng, n_rows):
    table = _draw_classes(rng, n_rows)
    other = np.where(table.y == "K", "L", "K")
    return Case(table.assign(vote=np.where(np.arange(n_rows) % 16 == 0, other, table.y)))


@register(CONTROLS, "blanks_that_lean")
def make_class_dependent_missingness(rng, n_rows):
    table = _draw_classes(rng, n_rows)
    is_blank = rng.random(n_rows) < np.where(table.y == "K", 0.75, 0.3)
    return Case(table.assign(test=table.c.mask(is_blank) + rng.normal(size=n_rows).round(2)))


@register(CONTROLS, "groups_far_apart")
def make_groups_far_apart(rng, n_rows):
    table = _draw_readings(rng, n_rows)
    kind = rng.integers(0, 3, n_rows)
    return Case(table.assign(kind=np.array(list("pqr"))[kind], y=table.y + 45 * kind))


@register(CONTROLS, "dose_year_or_rank")
def make_dose_year_or_rank(rng, n_rows):
    n_rows = min(n_rows, 150)
    table = _draw_readings(rng, n_rows)
    steps = np.arange(n_rows)
    column = [5 * steps, 1870 + steps, 1 + steps, 1 + rng.permutation(n_rows)][rng.integers(4)]
    scaled = (column - column.min()) / np.ptp(column)
    return Case(table.assign(x=column, y=(table.y + rng.uniform(20, 80) * scaled).round(1)))


@register(CONTROLS, "factor")
def make_factor(rng, n_rows):
    table = _draw_readings(rng, n_rows)
    n_levels = rng.integers(3, np.clip(n_rows // 15, 4, 30))
    level = rng.integers(0, n_levels, n_rows)
    y = table.y + rng.normal(0, 8, n_levels)[level]
    return Case(table.assign(sector=[f"sector {code}" for code in level], y=y.round(1)))


@register(CONTROLS, "subjects_that_do_not_matter")
def make_subjects_without_effect(rng, n_rows):
    table = _draw_readings(rng, n_rows)
    return Case(table.assign(subject=[f"P{code // 5}" for code in range(n_rows)]))


@register(CONTROLS, "coarse_attributes")
def make_coarse_attributes(rng, n_rows):
    table = pd.DataFrame(rng.integers(0, 3, (n_rows, 4)), columns=list("abcd"))
    return Case(table.assign(y=(table.a * table.b + table.c + rng.normal(0, 0.5, n_rows)).round(2)))


@register(CONTROLS, "natural_clusters")
def make_natural_clusters(rng, n_rows):
    cluster = rng.integers(0, 4, n_rows)
    values = 6 * rng.normal(size=(4, 4))[cluster] + rng.normal(size=(n_rows, 4))
    table = pd.DataFrame(values.round(2), columns=list("abcd"))
    return Case(table.assign(y=(5 * cluster + table.a + rng.normal(size=n_rows)).round(1)))


@register(CONTROLS, "date_without_drift")
def make_date_without_drift(rng, n_rows):
    return Case(
        _draw_projects(rng, n_rows).assign(date=pd.date_range("2015-01-01", periods=n_rows))
    )


@register(CONTROLS, "heavy_tails")
def make_heavy_tails(rng, n_rows):
    size = rng.lognormal(4, rng.uniform(1, 2), n_rows).round(1) + 0.1
    income = (1000 * (1 + rng.pareto(rng.uniform(1, 3), n_rows))).round()
    y = size * rng.lognormal(0, 0.7, n_rows)
    return Case(pd.DataFrame({"size": size, "income": income, "y": y.round(2)}))


@register(CONTROLS, "mostly_zeros")
def make_mostly_zeros(rng, n_rows):
    table = _draw_readings(rng, n_rows)
    claim = np.where(rng.random(n_rows) < 0.2, rng.lognormal(6 + table.a / 2, 1).round(), 0)
    return Case(table.assign(visits=rng.poisson(0.15, n_rows), y=claim))


@register(CONTROLS, "ratings")
def make_ratings(rng, n_rows):
    table = _draw_readings(rng, n_rows)
    rating = rng.integers(1, rng.integers(4, 11), n_rows)
    effect = rng.choice([np.log, np.sqrt, np.square, np.abs])(rating)
    return Case(table.assign(rating=rating, y=(table.y + 4 * effect / effect.std()).round(1)))


@register(CONTROLS, "numbered_classes")
def make_numbered_classes(rng, n_rows):
    n_classes = rng.integers(3, 10)
    label = rng.choice(n_classes, n_rows, p=rng.dirichlet(np.full(n_classes, 4)))
    values = 1.5 * rng.normal(size=(n_classes, 4))[label] + rng.normal(size=(n_rows, 4))
    table = pd.DataFrame(values.round(2), columns=list("abcd"))
    return Case(table.assign(y=label), task="classification")
