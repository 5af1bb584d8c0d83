"""Leaks that are no formula: class look-ups, bins, running totals, ranks, and later outcomes."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.data.schema import Attribute
from attrsel.screening import column_names, column_stats, identifiers
from attrsel.screening.column_names import ENTITY_NAME, ESTIMATE_NAME, ORIGIN_NAME, has_pattern
from attrsel.screening.column_stats import MAX_CONSTANTS, are_integers, find_intervals
from attrsel.screening.findings import MIN_LOG_ODDS, MIN_ROW_COUNT, Finding, make_finding
from attrsel.screening.identifiers import MIN_GROUP_COUNT, MIN_UNIQUE_FRACTION, are_years
from attrsel.screening.leakage import identities
from attrsel.screening.leakage.formula import PROPOSALS_PER_KIND, format_number
from attrsel.screening.leakage.identities import is_beyond_chance
from attrsel.screening.proxy_model import ProxyData, has_trend
from attrsel.utils.monitor import Notice

MIN_LOG_ODDS_OF_LOOKUP = 20.0  # about 30 rows of two classes; in fewer, a strong label may not err

OPERATIONS = {"+": np.add, "−": np.subtract, "×": np.multiply, "÷": np.divide}
# The mean of |a − b| ÷ (a + b) over successive gaps is 0.5 in a sorted random sample. It is below
# 0.25 where the target is a noisy function of the column and still in its order.
MIN_GAP_IRREGULARITY = 0.35


def find_class_leaks(
    data: Dataset, attributes: Sequence[Attribute], target: Attribute
) -> Iterator[Finding]:
    """Find columns that give the class by their missing cells, their labels or their intervals."""
    for column, attribute in zip(data.values.T, attributes, strict=True):
        finding = _check_presence(column, attribute, data, target)
        if finding := finding or _check_labels(column, attribute, data, target):
            yield finding
        elif attribute.kind != "nominal" and (intervals := find_intervals(column, data.target)):
            thresholds, is_proved = intervals
            code = "leak_class_thresholds" if is_proved else "leak_class_separation"
            text = " and ".join(map(format_number, thresholds))
            yield make_finding(attribute.name, is_proved, code, target=target.name, thresholds=text)


def _check_presence(
    column: np.ndarray, attribute: Attribute, data: Dataset, target: Attribute
) -> Finding | None:
    """Test for a column that is present in one class only. All of that class makes it a proof."""
    masks = {"leak_observed_in_class": ~np.isnan(column)}
    if attribute.kind == "numeric" and len(np.unique(column)) > MAX_CONSTANTS:
        masks["leak_nonzero_in_class"] = np.abs(column) > 0
    for code, is_present in masks.items():
        if len(classes := np.unique(data.labels[is_present])) != 1:
            continue
        class_size, label = np.sum(data.labels == classes[0]), target.levels[classes[0]]
        log_odds = is_present.sum() * np.log(data.n_rows / class_size)
        if 2 * is_present.sum() >= class_size and log_odds >= MIN_LOG_ODDS:
            is_proved = is_present.sum() == class_size and log_odds >= 2 * MIN_LOG_ODDS
            return make_finding(attribute.name, is_proved, code, target=target.name, label=label)
    return None


def _check_labels(
    column: np.ndarray, attribute: Attribute, data: Dataset, target: Attribute
) -> Finding | None:
    """Test whether each value occurs in one class only."""
    is_observed = ~np.isnan(column)
    levels, level_of_row = np.unique(column[is_observed], return_inverse=True)
    is_sparse = 2 * is_observed.sum() < data.n_rows
    if is_sparse or identifiers.has_entity_shape(len(levels), data.n_rows):
        return None  # A patient has one diagnosis, and is no leak.
    cells = level_of_row * data.n_classes + data.labels[is_observed]
    counts = np.bincount(cells, minlength=len(levels) * data.n_classes).reshape(len(levels), -1)
    is_mixed = np.count_nonzero(counts, axis=1) > 1
    pure = counts[~is_mixed]  # (n_pure_levels, n_classes)
    # The first row of each level is no evidence, as any class would fit it.
    log_odds = column_stats.compute_entropy((pure - (pure > 0)).sum(axis=0))
    if is_mixed.sum() > 1 or log_odds < MIN_LOG_ODDS or 2 * pure.sum() < data.n_rows:
        return None
    is_proved = log_odds >= MIN_LOG_ODDS_OF_LOOKUP
    if is_mixed.any():
        # Low, middle and high have this pattern too, so only the classes' own labels prove it.
        labels = [attribute.levels[int(i)] for i in levels[~is_mixed]] if attribute.levels else []
        is_copy = {label.lower() for label in labels} == {name.lower() for name in target.levels}
        code, is_proved = "leak_partial_lookup", is_proved and is_copy
    elif len(levels) == np.count_nonzero(pure.sum(axis=0)):
        code = "leak_relabelled_class"
    else:  # The class may be a rule on a rating, or a property of a few subjects.
        is_rating = attribute.kind != "nominal" and np.ptp(np.diff(levels)) == 0
        is_entity = len(levels) >= MIN_GROUP_COUNT and has_pattern(attribute.name, ENTITY_NAME)
        code, is_proved = "leak_class_lookup", is_proved and not is_rating and not is_entity
    return make_finding(attribute.name, is_proved, code, target=target.name)


def _needs_both(pair: np.ndarray, labels: np.ndarray) -> bool:
    """Test that neither column nearly separates the labels alone; any other could complete it."""
    return bool(column_stats.count_label_changes(pair, labels).min() > MIN_ROW_COUNT / 2)


def _select_numeric_columns(data: Dataset, max_count: int) -> list[int]:
    numeric = data.select_attributes(~data.is_nominal)
    is_relevant = column_stats.select_relevant_columns(numeric, max_count)
    return list(np.flatnonzero(~data.is_nominal)[is_relevant].tolist())


def find_bins(data: Dataset, names: Sequence[str], target: str) -> Iterator[Finding]:
    """Find columns whose values, or missing cells, are bins of the target or of an error."""
    estimates = _select_numeric_columns(data, PROPOSALS_PER_KIND)
    has_few_values = column_stats.count_distinct(data.values) <= MAX_CONSTANTS
    for name, column, can_be_bins in zip(names, data.values.T, has_few_values, strict=True):
        if intervals := find_intervals(data.target, 1.0 * np.isnan(column)):
            yield make_finding(name, intervals[1], "leak_missing_by_range", target=target)
        if can_be_bins and (intervals := find_intervals(data.target, column)):
            yield make_finding(name, intervals[1], "leak_target_bins", target=target)
        for index, operator in product(estimates if can_be_bins else [], "−÷"):
            pair = np.column_stack([data.target, data.values[:, index]])
            intervals = find_intervals(OPERATIONS[operator](*pair.T), column)
            if intervals and _needs_both(pair, column):
                error = f"{target} {operator} {names[index]}"
                yield make_finding(name, intervals[1], "leak_error_bins", target=target, of=error)


def find_pair_thresholds(data: Dataset, names: Sequence[str], target: str) -> Iterator[Finding]:
    """Ask about two numbers whose sum, difference, product or ratio separates the classes."""
    for pair in combinations(_select_numeric_columns(data, MAX_CONSTANTS), 2):
        cells = data.values[:, pair]
        for sign, operation in OPERATIONS.items():
            if find_intervals(operation(*cells.T), data.target) and _needs_both(cells, data.target):
                columns = tuple(names[index] for index in pair)
                expression = f" {sign} ".join(columns)
                reason = Notice("leak_pair_threshold", target=target, expression=expression)
                yield Finding(columns, reason, "ignore")


def find_running_totals(
    data: Dataset, sample: Dataset, names: Sequence[str], target: str
) -> Iterator[Finding]:
    """Find columns where each total, less its own target, is 0 or the total of another row."""
    # A total, even within groups, spans more than the target does.
    is_wide = np.fmax.reduce(sample.values) - np.fmin.reduce(sample.values) > np.ptp(sample.target)
    rows = np.flatnonzero(sample.target)[: identities.MAX_VERIFIED_ROWS]
    amounts, distinct = sample.target[rows], np.unique(sample.target)
    # By chance, the next larger value of the target would do as well.
    neighbours = distinct[distinct.searchsorted(amounts, "right") % len(distinct)]
    for index in np.flatnonzero(is_wide & ~data.is_nominal).tolist():
        column = sample.values[rows, index]
        cells = np.column_stack([amounts, column])
        tolerance = (column_stats.estimate_rounding(cells) * ~are_integers(cells)) @ [1, 2]
        totals = np.unique(np.nan_to_num(np.append(data.values[:, index], 0)))
        is_hit = _measure_distances(column - amounts, totals) <= tolerance
        chance_count = np.sum(_measure_distances(column - neighbours, totals) <= tolerance)
        chance = (chance_count + 1) / (len(rows) + 2)
        is_later = np.abs(column - amounts) > tolerance  # A first total only shows a copy.
        is_complete = np.mean(~is_hit) <= (1 - chance) / identities.NEAR_MISS_FACTOR
        is_significant = 2 * chance < 1 or 2 * len(totals) > np.count_nonzero(data.target)
        if is_significant and is_complete and is_beyond_chance(is_hit[is_later], chance):
            yield make_finding(names[index], True, "leak_running_total", target=target)


def _measure_distances(queries: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    above = ordered.searchsorted(queries).clip(1, len(ordered) - 1)
    return np.minimum(np.abs(ordered[above] - queries), np.abs(ordered[above - 1] - queries))


def find_ranks(
    data: Dataset, sample: Dataset, names: Sequence[str], target: str
) -> Iterator[Finding]:
    """Find ranks of a numeric target, such as row numbers assigned after sorting by it."""
    steps = np.diff(sample.values[np.argsort(sample.target)], axis=0)
    steps = steps[np.diff(np.sort(sample.target)) > 0]
    is_monotone = ((steps > 0).all(axis=0) | (steps < 0).all(axis=0)) & ~data.is_nominal
    for index in np.flatnonzero(is_monotone & (data.n_rows >= MIN_ROW_COUNT)).tolist():
        distinct, counts = np.unique(data.values[:, index], return_counts=True)
        # Ties may take their lowest rank, their mean rank or their highest.
        offsets = distinct - np.cumsum(counts)
        is_rank = offsets.max() <= (offsets + counts - 1).min() and not are_years(distinct)
        gaps = np.diff(np.sort(data.target))
        irregularity = np.nanmean(np.abs(np.diff(gaps)) / (gaps[1:] + gaps[:-1]))
        if is_rank and irregularity >= MIN_GAP_IRREGULARITY:
            yield make_finding(names[index], True, "leak_rank", target=target)


def find_outcomes(data: Dataset, attributes: Sequence[Attribute], target: str) -> Iterator[Finding]:
    """Find columns whose names or dates suggest that they are known only after the target."""
    names = [attribute.name for attribute in attributes]
    variants = {name for name in names if column_names.is_variant_of(name, target)}
    if 2 * len(variants) > max(len(names), 2):
        variants.clear()  # As with V1 to V20, the shared word says nothing.
    for name in names:
        is_outcome = name in variants or has_pattern(name, column_names.OUTCOME_NAME)
        if is_outcome and not has_pattern(name, ESTIMATE_NAME):
            code = "leak_named_like_target" if name in variants else "leak_named_like_outcome"
            yield Finding((name,), Notice(code, target=target), "ignore")

    dates = [index for index, attribute in enumerate(attributes) if attribute.kind == "date"]
    outputs = ProxyData.from_dataset(data).outputs if len(dates) > 1 else np.empty(0)
    for start, end in permutations(dates[: column_stats.MAX_SAMPLE_COLUMNS], 2):
        delays = data.values[:, end] - data.values[:, start]
        observed = delays[~np.isnan(delays)]
        if has_pattern(names[start], ORIGIN_NAME) or has_pattern(names[end], ESTIMATE_NAME):
            continue
        is_later = len(observed) >= MIN_ROW_COUNT and np.mean(observed >= 0) >= MIN_UNIQUE_FRACTION
        if is_later and (has_trend(delays, outputs) or has_trend(1.0 * np.isnan(delays), outputs)):
            reason = Notice("leak_predictive_delay", start=names[start], target=target)
            yield Finding((names[end],), reason, "ignore")
