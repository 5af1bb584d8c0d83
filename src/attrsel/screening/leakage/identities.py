"""Verify identities between a numeric target and other columns, and find their derived side.

A column that was computed and then rounded leaves residuals that are uniform within its rounding.
A valid predictor leaves noise, which misses narrowly on some rows however small it is.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.data.scaling import TINY
from attrsel.screening import column_stats
from attrsel.screening.column_names import ESTIMATE_NAME, RATE_NAME, has_pattern, is_variant_of
from attrsel.screening.column_stats import MAX_DECIMALS, are_integers, enumerate_occurrences
from attrsel.screening.findings import MIN_LOG_ODDS, MIN_ROW_COUNT, Finding
from attrsel.screening.leakage.formula import (
    MIN_HIT_FRACTION,
    Formula,
    propose_products,
    propose_sums,
    propose_transforms,
    propose_transforms_of_target,
)
from attrsel.utils.monitor import Notice

# A near miss is within this many tolerances, and hits must outnumber those by the same factor.
NEAR_MISS_FACTOR = 4
TIE_MARGIN = 1.001  # An exact tie in rounding must not miss by floating-point error.
MIN_NOISE = 0.6  # in half units of the target's last digit; rounding hides any smaller noise
LOG_ODDS_PER_CONSTANT = 6.0  # A fitted constant absorbs up to this much evidence.
# Where more rows hit with another row's target, the cells are too coarse to prove a constant.
MAX_CHANCE = 0.03
MAX_CHANCE_OF_ROUNDED_SUM = 0.003  # No measured relation has both unit weights and such precision.
MAX_COMBINED_COLUMNS = 4  # Every subset of so many may have been rounded; each costs a fit.
SHUFFLE_COUNT = 20  # They estimate a chance closely enough, even in ten rows.
TYPO_FRACTION = 0.05  # A rule that fails on fewer rows counts as complete.
MAX_PROPOSAL_ROWS = 60  # These propose formulas, or three fifths of a smaller table.
MAX_VERIFIED_ROWS = 400  # Noise near the rounding has shown dozens of times by then.


class Identity(NamedTuple):
    formula: Formula
    rounded: np.ndarray  # mask of the formula's columns whose rounding explains the residuals
    hit_count: int
    log_odds: float  # for that rounding against noise; below 0 the identity is not proved

    @property
    def derived(self) -> int | None:
        """The computed column, if the rounding points to a single one."""
        return self.formula.columns[self.rounded.argmax()] if self.rounded.sum() == 1 else None

    def find_hits(self, values: np.ndarray, rounding: np.ndarray) -> np.ndarray:
        """Return the (n_rows,) mask of the rows on which it holds."""
        tolerance = self.formula.compute_tolerances(values, rounding) @ self.rounded
        return self.formula.compute_residuals(values) <= TIE_MARGIN * tolerance


def find_formula_leaks(data: Dataset, attributes: Sequence[str], target: str) -> Iterator[Finding]:
    """Search the target, and then each column that restates it, among shuffled rows."""
    all_names = [target, *attributes]
    all_values = np.column_stack([data.target, data.values])
    all_rounding = column_stats.estimate_rounding(all_values)
    remaining = (np.flatnonzero(~data.is_nominal) + 1).tolist()
    queue = [0]
    while queue:
        searched = [queue[0], *remaining]
        values, rounding = all_values[:, searched], all_rounding[:, searched]
        names = [all_names[column] for column in searched]
        questions, rate_cards = [], []
        for identity in find_identities(values, rounding):
            formula = identity.formula
            inputs = [names[column] for column in formula.columns[1:]]
            leaks = _choose_leaks(identity, values, rounding, names)
            equation = f"{names[formula.response]} = {formula.format_expression(names)}"
            equation += format_coverage(identity, values, rounding)
            selector = [attributes[index] for index in _find_selector(identity, values, data)]
            if selector and (not leaks or are_integers(values[:, leaks]).all()):
                rate_cards.append(inputs)
            # One case of a rate card is no leak, and nor need the parts of a leak be.
            is_case = inputs in rate_cards and not is_variant_of(inputs[0], target)
            if leaks and not is_case and not (queue[0] and len(leaks) > 1):
                queue += [searched[column] for column in leaks if len(inputs) == 1]
                remaining = [column for i, column in enumerate(remaining, 1) if i not in leaks]
                code = "leak_restatement" if len(inputs) == 1 else "leak_identity"
                reason = Notice(code, count=len(leaks), target=target, equation=equation)
                yield Finding(tuple(names[i] for i in leaks), reason, "exclude")
                break
            count = len(inputs + selector)
            reason = Notice("leak_exact_function", count=count, target=target, equation=equation)
            questions.append(Finding((*inputs, *selector), reason, "ignore"))
        else:
            yield from [] if queue.pop(0) else questions[:1]


def find_identities(
    values: np.ndarray, rounding: np.ndarray, *, only_for_target: bool = False
) -> list[Identity]:
    """Find identities with column 0 of shuffled rows. The simplest that hits most comes first.

    `only_for_target` omits those that have another column as their response.
    """
    rows = np.flatnonzero(~np.isnan(values[:, 0]))
    distinct_count = len(np.unique(values[rows, 0]))
    if distinct_count <= 2 or values.shape[1] < 2:
        return []
    # Each value of the target gets as many rows, so that frequent zeros prove nothing.
    rows_per_value = math.ceil(MAX_VERIFIED_ROWS / distinct_count)
    rows = rows[enumerate_occurrences(values[rows, 0]) < rows_per_value][:MAX_VERIFIED_ROWS]
    values, rounding = values[rows], rounding[rows]
    count = min(len(rows) * 3 // 5, MAX_PROPOSAL_ROWS)
    identities, seen = [], set()
    searches = [] if only_for_target else [propose_transforms_of_target]
    for propose in *searches, propose_transforms, propose_sums, propose_products:
        for formula in propose(values[:count], rounding[:count]):
            if only_for_target and formula.response:
                continue
            key = formula.response, formula.format_expression(range(values.shape[1]))
            if key not in seen and formula.coefficients[:, :-1].all():
                seen.add(key)
                identities.append(_verify_formula(formula, values, rounding, slice(count, None)))
    return sorted(filter(None, identities), key=_rank_identity)


def _rank_identity(identity: Identity) -> tuple[float, int, int]:
    formula = identity.formula
    # A further column or constant can always be fitted to hit a few more rows.
    complexity = len(formula.columns) + formula.is_fitted.sum()
    text = formula.format_expression("x" * (max(formula.columns) + 1))
    return -identity.hit_count * (1 - TYPO_FRACTION) ** complexity, len(text), formula.response


def format_coverage(identity: Identity, values: np.ndarray, rounding: np.ndarray) -> str:
    """Format the rows on which an identity holds, unless that is all of them."""
    # A sum of missing parts is 0, which proves nothing but is true.
    filled = np.nan_to_num(values) if identity.formula.is_plain_sum else values
    percent = 100 * identity.find_hits(filled, rounding).sum() // len(values)
    return "" if percent == 100 else f" in {percent}% of rows"


def _choose_leaks(
    identity: Identity, values: np.ndarray, rounding: np.ndarray, names: Sequence[str]
) -> list[int]:
    """Return the columns that are proved to be leaks; none where the user must be asked."""
    formula, derived = identity.formula, identity.derived
    inputs = formula.columns[1:]
    is_hit = identity.find_hits(values, rounding)
    residuals = formula.compute_residuals(values)
    rates = [column for column in inputs if has_pattern(names[column], RATE_NAME)]
    # The name of a rate makes up for the constant that converts its unit.
    is_named = len(rates) == 1 and derived != 0 and not formula.is_linear
    if identity.log_odds < (-MIN_LOG_ODDS if is_named and formula.is_fitted.any() else 0):
        return []
    if formula.is_plain_sum:
        leaks = inputs if formula.response else _choose_in_sum(identity, values[is_hit])
        return [i for i in leaks if len(inputs) > 2 or not has_pattern(names[i], ESTIMATE_NAME)]

    if derived == 0:
        # The target was computed from a rate card or by a law, unless it only converts or totals.
        is_total = formula.is_linear and (formula.coefficients[0, :-1] > 0).all()
        is_price_list = are_integers(values[:, inputs]).all() and np.allclose(residuals[is_hit], 0)
        is_partial = is_hit[np.isfinite(residuals)].mean() < 1 - TYPO_FRACTION
        is_rate_card = is_price_list or is_partial or len(formula.coefficients) > 1
        return inputs if (is_total or len(inputs) == 1) and not is_rate_card else []
    # A size may have been rounded after the rate was computed, so a name outweighs the rounding.
    if derived in rates or (is_named and not formula.response):
        return [derived] if derived in rates else rates
    if derived is None or (formula.response and len(inputs) > 1):
        return [formula.response] if formula.response else []
    # A count that is coarser than the target may be a cause, with the rest looking like rounding.
    tolerances = formula.compute_tolerances(values, rounding)[is_hit].mean(axis=0)
    is_count = are_integers(values[:, derived]) and not is_variant_of(names[derived], names[0])
    return [] if is_count and tolerances[inputs.index(derived) + 1] > tolerances[0] else [derived]


def _choose_in_sum(identity: Identity, values: np.ndarray) -> list[int]:
    """Return the difference or the grand total if the terms have one, and otherwise all parts."""
    columns = identity.formula.columns
    cells = values[:, columns]
    is_signed = np.minimum((cells < 0).mean(axis=0), (cells > 0).mean(axis=0)) > TYPO_FRACTION
    is_added = identity.formula.coefficients[0, :-1] > 0
    if is_signed.sum() == 1 and not is_signed[0]:
        return [columns[is_signed.argmax()]]
    if is_added.sum() == 1 and not is_signed.any():
        return [columns[1 + is_added.argmax()]]
    return columns[1:]


def _find_selector(identity: Identity, values: np.ndarray, data: Dataset) -> list[int]:
    """Return the attribute with fewest values that determines each row's constant, if any does."""
    choices = np.abs(identity.formula.compute_all_residuals(values)).argmin(axis=1)
    value_counts = column_stats.count_distinct(data.values)
    for index in np.argsort(value_counts, kind="stable").tolist() if choices.any() else []:
        pairs = np.unique(np.column_stack([data.values[:, index], choices]), axis=0)
        if len(pairs) == value_counts[index] <= data.n_rows / 2:
            return [index]
    return []


def _verify_formula(
    formula: Formula, values: np.ndarray, rounding: np.ndarray, held_out: slice
) -> Identity | None:
    """Confirm `formula` on the `held_out` rows, which did not propose it."""
    tolerances = formula.compute_tolerances(values, rounding)
    residuals = formula.compute_residuals(values)
    is_close, is_defined = residuals <= 2 * tolerances.sum(axis=1), np.isfinite(residuals)
    if not is_beyond_chance(is_close[held_out][is_defined[held_out]], chance=TINY):
        return None
    shuffled = np.tile(values, (SHUFFLE_COUNT, 1))
    shifts = 1 + np.arange(SHUFFLE_COUNT) % (len(values) - 1)
    shuffled[:, 0] = values[np.add.outer(-shifts, np.arange(len(values))).ravel(), 0]
    by_chance = formula.compute_residuals(shuffled).reshape(SHUFFLE_COUNT, -1)

    identities = []
    for rounded in _list_hypotheses(formula):
        tolerance = TIE_MARGIN * (tolerances @ rounded)
        chance = (np.sum(by_chance <= tolerance) + 1) / (np.isfinite(by_chance).sum() + 2)
        is_coarse = chance > MAX_CHANCE
        fitted = _refit_constants(formula, values, tolerance, is_close & (tolerance > 0))
        has_constants = fitted.is_fitted.any()
        if (is_coarse and has_constants and rounded[1:].any()) or not fitted.coefficients.any():
            continue
        residuals = fitted.compute_residuals(values)
        is_hit = residuals <= tolerance
        is_far = residuals > NEAR_MISS_FACTOR * tolerance
        near_count = np.sum(is_defined & ~is_hit & ~is_far)
        is_noise = near_count > min(is_far.sum(), is_hit.sum() / NEAR_MISS_FACTOR)
        is_partial = is_far.mean() > TYPO_FRACTION
        if is_noise or (is_coarse and is_partial):
            continue
        if not is_beyond_chance(is_hit[held_out][is_defined[held_out]], chance):
            continue
        if rounded.sum() > 1 and fitted.is_plain_sum:
            # Parts that were each rounded look like small noise, so only precision can tell.
            if chance <= MAX_CHANCE_OF_ROUNDED_SUM:
                identities.append(Identity(fitted, rounded, int(is_hit.sum()), 0.0))
            continue
        log_odds = _compare_with_noise(fitted, values[is_hit], tolerances[is_hit], rounded)
        # A constant that may also choose its rows counts twice.
        constant_count = fitted.is_fitted.sum() * (1 + is_partial)
        constant_count += (is_coarse or rounded.sum() > 1) / 2  # for a weaker kind of evidence
        constant_count += (has_constants or is_partial) and is_hit.sum() < MIN_ROW_COUNT
        if log_odds >= -MIN_LOG_ODDS:
            log_odds -= LOG_ODDS_PER_CONSTANT * constant_count
            identities.append(Identity(fitted, rounded, int(is_hit.sum()), log_odds))

    min_hit_count = (1 - TYPO_FRACTION) * max((found.hit_count for found in identities), default=0)
    complete = [found for found in identities if found.hit_count >= min_hit_count]
    proved = [found for found in complete if found.derived is not None and found.log_odds >= 0]
    # The target comes first, and so wins a tie.
    return max(proved or complete, key=lambda found: round(found.log_odds, 1), default=None)


def _list_hypotheses(formula: Formula) -> list[np.ndarray]:
    """List masks over the formula's columns, of those that may have been rounded afterwards."""
    count = len(formula.columns)
    if formula.response and count > 2:  # An estimate's error is always the derived side.
        return [np.equal(formula.columns, formula.response)]
    singles = list(np.eye(count, dtype=bool))
    if count == 2 or (formula.is_linear and not formula.is_plain_sum):
        return singles
    if formula.is_linear or count > MAX_COMBINED_COLUMNS:
        return [*singles, np.ones(count, bool)]
    subsets = map(np.array, product([False, True], repeat=count))
    return singles + [mask for mask in subsets if mask.sum() > 1]


def is_beyond_chance(is_hit: np.ndarray, chance: float) -> bool:
    """Test a mask of hits against their probability by `chance`, by Chernoff's bound."""
    fraction = is_hit.sum() / max(len(is_hit), 1)
    if fraction - chance < MIN_HIT_FRACTION * (1 - chance):
        return False
    divergence = fraction * math.log(fraction / chance)
    divergence += (1 - fraction) * math.log((1 - fraction + TINY) / (1 - chance))
    return bool(len(is_hit) * divergence >= MIN_LOG_ODDS)


def _compare_with_noise(
    formula: Formula, values: np.ndarray, tolerances: np.ndarray, rounded: np.ndarray
) -> float:
    """Return the log-likelihood ratio of rounding to noise that is constant or proportional."""
    unit = tolerances[:, [0]] + TINY  # Everything is measured in the target's tolerance.
    by_choice = formula.compute_all_residuals(values) / unit
    residuals = by_choice[np.arange(len(values)), np.abs(by_choice).argmin(axis=1)]
    design = formula.build_design(values) / unit
    design /= np.abs(design).max(axis=0) + TINY
    # Noise gets its own line, so that a slightly wrong formula does not pass for rounding.
    noise = residuals - design @ np.linalg.lstsq(design, residuals)[0]
    sizes = np.ones(len(values)), np.abs(values[:, 0]) + np.ptp(values[:, 0]) / len(values)
    of_noise = max(_compute_log_likelihood(noise, size * np.std(noise / size)) for size in sizes)
    if rounded.sum() > 1:
        deviations = np.sqrt((tolerances / unit) ** 2 @ rounded / 3)  # of uniform variables
        return _compute_log_likelihood(residuals, deviations) - of_noise
    tolerance = (tolerances / unit) @ rounded
    tolerance[tolerance == 0] = 1  # A missing cell is no evidence.
    is_tie = TIE_MARGIN * np.abs(residuals) > tolerance  # It could have been rounded either way.
    return float(-np.log(tolerance * (1 + is_tie)).sum() - of_noise)


def _compute_log_likelihood(residuals: np.ndarray, deviations: np.ndarray) -> float:
    """Sum the log probabilities that logistic noise ends within 1 of each residual."""
    rate = math.pi / math.sqrt(3) / np.maximum(deviations, MIN_NOISE)
    cosines = np.logaddexp.reduce([rate * residuals, -rate * residuals, rate, -rate])
    return float(np.sum(np.log(2 * np.sinh(rate)) - cosines))


def _refit_constants(
    formula: Formula, values: np.ndarray, tolerance: np.ndarray, is_close: np.ndarray
) -> Formula:
    """Return `formula` with the shortest constants among those that hit most rows."""
    is_fitted = formula.is_fitted
    if not 0 < is_fitted.sum() < is_close.sum():
        return formula
    design, response = formula.build_design(values), values[:, formula.response]
    choices = np.abs(formula.compute_all_residuals(values[is_close])).argmin(axis=1)
    # (n_close_rows, n_coefficients): each row uses the coefficients of its own choice.
    blocks = np.eye(len(is_fitted))[choices, :, None] * design[is_close, None]
    blocks = blocks.reshape(len(choices), -1) / tolerance[is_close, None]
    rhs = (response / tolerance)[is_close] - blocks @ (formula.coefficients * ~is_fitted).ravel()
    scales = np.abs(blocks).max(axis=0)[is_fitted.ravel()] + TINY
    blocks = blocks[:, is_fitted.ravel()] / scales

    def round_constants(fit: np.ndarray) -> tuple[int, Formula]:
        coefficients = formula.coefficients.copy()
        coefficients[is_fitted] = fit / scales
        rounded = [[f"{x:.{n}g}" for x in coefficients.flat] for n in range(1, MAX_DECIMALS)]
        candidates = np.array(rounded, float).reshape(-1, *is_fitted.shape)  # the shortest first
        without_intercept = candidates * (np.arange(design.shape[1]) < len(formula.terms))
        candidates = np.concatenate([without_intercept, candidates])
        hit_counts = np.sum(np.abs(response - candidates @ design.T).min(axis=1) <= tolerance, 1)
        return hit_counts.max(), formula._replace(coefficients=candidates[hit_counts.argmax()])

    fit = np.linalg.lstsq(blocks, rhs)[0]
    hit_count, shortened = round_constants(fit)
    if not 0 < len(rhs) - hit_count <= len(rhs) / NEAR_MISS_FACTOR:
        return shortened
    # Least squares misses rows at the edge of their rounding, so minimise the largest residual.
    from scipy.optimize import linprog

    signed = np.column_stack([np.vstack([blocks, -blocks]), -np.ones(2 * len(rhs))])
    limits = np.append(rhs, -rhs) - signed[:, :-1] @ fit
    step = linprog(np.eye(len(fit) + 1)[-1], signed, limits, bounds=(None, None)).x
    refined_count, refined = round_constants(fit if step is None else fit + step[:-1])
    return refined if refined_count > hit_count else shortened
