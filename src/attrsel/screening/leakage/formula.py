"""Formulas that give one column from others, and searches that propose them for a target.

The target is column 0. Most proposals are false, and `identities` rejects those.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from attrsel.data.scaling import TINY, normalise_columns
from attrsel.screening.column_stats import MAX_CONSTANTS, MAX_DECIMALS

format_number = partial(np.format_float_positional, trim="-")
# A formula must hold on this fraction of rows. Teams book their estimate as the outcome on up to a
# third of their tasks, and the estimate is still a valid input.
MIN_HIT_FRACTION = 0.4
PROPOSALS_PER_KIND = 3  # Each costs a verification, and the true one is nearly always first.
ITERATION_COUNT = 20  # Reweighted least squares and the local search have settled by then.
MAX_PART_FRACTION = 0.75  # A column that is mostly more of the target would hide the true parts.
Functions = dict[str, Callable[..., np.ndarray]]
UNARY_FUNCTIONS: Functions = {"{0}": np.positive, "ln({0})": np.log, "ln(1 + {0})": np.log1p}
# The common errors of an estimate {1}, as a fraction or a percentage.
ERROR_FUNCTIONS: Functions = {
    "{0} ÷ {1}": np.divide,
    "{1} ÷ {0}": lambda target, estimate: estimate / target,
    "ln({0} ÷ {1})": lambda target, estimate: np.log(target / estimate),
    "|{0} − {1}|": lambda target, estimate: np.abs(target - estimate),
    "|{0} − {1}| ÷ {0}": lambda target, estimate: np.abs(target - estimate) / target,
    "|{0} − {1}| ÷ {1}": lambda target, estimate: np.abs(target - estimate) / estimate,
}


class Term(NamedTuple):
    template: str  # with {0}, {1} and so on for the columns
    columns: tuple[int, ...]
    function: Callable[..., np.ndarray]  # of those columns' cells


def _make_column_term(column: int) -> Term:
    return Term("{0}", (column,), np.positive)


def _make_product_term(exponents: Mapping[int, float]) -> Term:
    columns = sorted(exponents, key=lambda column: (exponents[column] < 0, column))
    powers = np.array([exponents[column] for column in columns])
    template = "1"
    for number, power in enumerate(powers):
        template += f" {'×' if power > 0 else '÷'} {{{number}}}^{abs(power):g}".removesuffix("^1")

    def multiply(*cells: np.ndarray) -> np.ndarray:
        return np.asarray(np.prod(np.column_stack(cells) ** powers, axis=1))

    return Term(template.removeprefix("1 × "), tuple(columns), multiply)


class Formula(NamedTuple):
    """response = Σ coefficient × term + intercept. In a sum, a missing term counts as 0."""

    response: int
    terms: tuple[Term, ...]
    # (n_choices, n_terms + 1), the intercept last. Each row takes the choice that fits it best.
    coefficients: np.ndarray

    @property
    def columns(self) -> list[int]:
        return sorted({self.response}.union(*(term.columns for term in self.terms)))

    @property
    def is_fitted(self) -> np.ndarray:
        """Mask of the coefficients that are not 0, 1 or -1. Any intercept but 0 is fitted."""
        is_unit = np.abs(self.coefficients) == 1
        is_unit[:, -1] = False
        return (self.coefficients != 0) & ~is_unit

    @property
    def is_linear(self) -> bool:
        return all(term.template == "{0}" for term in self.terms)

    @property
    def is_plain_sum(self) -> bool:
        """Whether it only adds and subtracts columns, as a copy does too."""
        return self.is_linear and not self.is_fitted.any()

    def build_design(self, values: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_terms + 1), with NaN in the rows where no term is defined."""
        cells = [term.function(*values[:, term.columns].T) for term in self.terms]
        design = np.column_stack([*cells, np.ones(len(values))])
        is_defined = np.isfinite(design)
        design[~is_defined] = 0.0
        design[~is_defined[:, :-1].any(axis=1)] = np.nan
        return design

    def compute_all_residuals(self, values: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_choices) signed residuals."""
        return values[:, [self.response]] - self.build_design(values) @ self.coefficients.T

    def compute_residuals(self, values: np.ndarray) -> np.ndarray:
        """Return (n_rows,) absolute residuals."""
        return np.abs(self.compute_all_residuals(values)).min(axis=1)

    def compute_tolerances(self, values: np.ndarray, rounding: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_formula_columns): the residual that each one's rounding can cause."""
        residuals = self.compute_all_residuals(values)
        choices = np.arange(len(values)), np.abs(residuals).argmin(axis=1)
        tolerances = np.zeros((len(values), len(self.columns)))
        for (number, column), sign in product(enumerate(self.columns), (-1, 1)):
            shifted = values.copy()
            shifted[:, column] += sign * rounding[:, column]
            change = np.abs(self.compute_all_residuals(shifted) - residuals)[choices]
            tolerances[:, number] = np.fmax(tolerances[:, number], change)
        return tolerances

    def format_expression(self, names: Sequence[object]) -> str:
        """Format the right side, with every digit that its constants have."""
        texts = [term.template.format(*(names[i] for i in term.columns)) for term in self.terms]
        if len(self.coefficients) > 1:
            factors = " or ".join(map(format_number, np.sort(self.coefficients[:, 0])))
            return f"({factors}) × {texts[0]}"
        parts = []
        pairs = zip(self.coefficients[0], [*texts, "1"], strict=True)
        for coefficient, text in sorted(pairs, key=lambda pair: pair[0] < 0):
            factor = format_number(abs(coefficient))
            if text == "1" or text.startswith("1 ÷"):
                text = factor + text[1:]
            elif factor != "1":
                text = f"{factor} × {text}"
            if coefficient:
                parts += ["+" if coefficient > 0 else "−", text]
        return " ".join(parts).removeprefix("+ ")


def _select_best(losses: np.ndarray) -> list[int]:
    """Return the flat indices of the smallest finite losses."""
    best = np.argsort(losses, axis=None, kind="stable")[:PROPOSALS_PER_KIND]
    return list(best[np.isfinite(losses.ravel()[best])].tolist())


def propose_transforms_of_target(values: np.ndarray, rounding: np.ndarray) -> Iterator[Formula]:
    """Propose lines between a column and a function of the target."""
    others = list(range(1, values.shape[1]))
    terms = [Term(text, (0,), function) for text, function in UNARY_FUNCTIONS.items()]
    errors = ERROR_FUNCTIONS.items()
    terms += [Term(text, (0, i), function) for text, function in errors for i in others]
    return _propose_lines(values, rounding, others, terms)


def propose_transforms(values: np.ndarray, rounding: np.ndarray) -> Iterator[Formula]:
    """Propose lines between the target and a function of a column."""
    others, unary = range(1, values.shape[1]), UNARY_FUNCTIONS.items()
    terms = [Term(text, (column,), function) for text, function in unary for column in others]
    return _propose_lines(values, rounding, [0], terms)


def _propose_lines(
    values: np.ndarray, rounding: np.ndarray, responses: list[int], terms: list[Term]
) -> Iterator[Formula]:
    cells = np.column_stack([term.function(*values[:, term.columns].T) for term in terms])
    cells[np.isinf(cells)] = np.nan
    losses = -np.abs(normalise_columns(values[:, responses]).T @ normalise_columns(cells))
    losses[np.c_[responses] == [term.columns[-1] for term in terms]] = np.inf
    for best in _select_best(losses):
        response, term = responses[best // len(terms)], best % len(terms)
        design = np.column_stack([cells[:, term], np.ones(len(values))])
        line = _fit_sparse(design, values[:, response], rounding[:, response])
        if len(terms[term].columns) == 1 or f"{abs(line[0]):.2g}" in ("1", "1e+02"):
            yield Formula(response, (terms[term],), line[None])


def propose_sums(values: np.ndarray, rounding: np.ndarray) -> Iterator[Formula]:
    """Propose sums and differences of two columns, a sum of parts, and a weighted sum."""
    target, cells = values[:, 0], np.nan_to_num(values[:, 1:])
    unit_weights = np.eye(cells.shape[1], cells.shape[1] + 1)  # The last weight is the intercept.
    tolerance = rounding[:, :1, None] + rounding[:, 1:, None] + rounding[:, None, 1:]
    pairs = []
    for sign in 1, -1:
        residuals = target[:, None, None] - cells[:, :, None] - sign * cells[:, None]
        is_hit = (np.abs(residuals) <= tolerance) & (cells[:, None] != 0)
        best = (divmod(index, cells.shape[1]) for index in _select_best(-is_hit.mean(axis=0)))
        pairs += [unit_weights[first] + sign * unit_weights[second] for first, second in best]
    fitted = _fit_sparse(np.column_stack([cells, np.ones(len(target))]), target, rounding[:, 0])
    for weights in *pairs, np.append(_search_parts(cells, target), 0), fitted:
        used = np.flatnonzero(weights[:-1])
        if 0 < len(used) <= MAX_CONSTANTS:
            terms = tuple(_make_column_term(column + 1) for column in used.tolist())
            yield Formula(0, terms, weights[None, [*used, -1]])


def _search_parts(cells: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return (n_columns,) weights of 0 or 1, by a local search for the parts of the target."""
    sizes = np.abs(target)[:, None]
    is_part = np.median(np.abs(cells) - MAX_PART_FRACTION * sizes, axis=0) < 0
    weights = np.zeros(cells.shape[1])
    for _ in range(ITERATION_COUNT):
        steps = (1 - 2 * weights) * is_part  # Each adds or removes one column.
        changes = np.column_stack([np.zeros(len(target)), cells * steps])
        errors = np.abs((target - cells @ weights)[:, None] - changes) / (sizes + sizes.mean())
        if not (best := np.sqrt(errors).sum(axis=0).argmin()):
            break
        weights[best - 1] += steps[best - 1]
    return weights


def propose_products(values: np.ndarray, rounding: np.ndarray) -> Iterator[Formula]:
    """Propose multiples of one column, of a product or ratio of two, and of a fitted product."""
    logarithms = np.log(np.where(values == 0, np.nan, np.abs(values)))
    factors = [(0, 0), *((i, sign) for sign in (1, -1) for i in range(1, values.shape[1]))]
    columns, signs = np.transpose(factors)  # The first factor stands for none.
    pairs = np.column_stack(np.nonzero(columns[:, None] < columns))
    cells = (logarithms[:, columns] * signs).T.astype(np.float32)  # (n_factors, n_rows)
    quotients = logarithms[:, 0].astype(np.float32) - cells
    ratios = np.sort(quotients[pairs[:, 0]] - cells[pairs[:, 1]])  # (n_pairs, n_rows)
    # The narrowest interval that holds so many rows is near 0 for a constant ratio.
    span = max(int(MIN_HIT_FRACTION * len(values) / 2), 2)
    widths = np.fmin.reduce(ratios[:, span:] - ratios[:, :-span], axis=1, initial=np.inf)
    singles, doubles = (
        [dict(factors[i] for i in pairs[best] if i) for best in _select_best(losses)]
        for losses in np.where([pairs[:, 0] == 0, pairs[:, 0] > 0], widths, np.inf)
    )
    design = np.column_stack([np.ones(len(values)), np.nan_to_num(logarithms[:, 1:])])
    exponents = _fit_sparse(design, logarithms[:, 0], np.zeros(1))
    # Only a single column may have a root.
    halves = (2 * exponents).round() / 2
    exponents = halves if np.count_nonzero(halves[1:]) == 1 else exponents.round()
    fitted = {i: power for i, power in enumerate(exponents) if i and power}
    for candidate in *singles, *doubles, fitted:
        if 0 < len(candidate) <= MAX_CONSTANTS:
            yield from _fit_factors(_make_product_term(candidate), values, rounding)

    # A rate may apply to a sum of columns, of which the best pair has only a close relative.
    for rate in sorted({column for pair in doubles for column in pair}):
        amounts = np.nan_to_num(values[:, 0] / values[:, rate], posinf=0, neginf=0)
        parts = np.flatnonzero(_search_parts(np.nan_to_num(values[:, 1:]), amounts)) + 1
        if 1 < len(parts) <= MAX_CONSTANTS and rate not in parts:
            text = "{0} × (" + " + ".join(f"{{{i + 1}}}" for i in range(len(parts))) + ")"
            term = Term(text, (rate, *parts.tolist()), lambda a, *b: a * np.nansum(b, axis=0))
            yield Formula(0, (term,), np.array([[1.0, 0.0]]))


def _fit_factors(term: Term, values: np.ndarray, rounding: np.ndarray) -> Iterator[Formula]:
    """Propose `term` times its most frequent ratio to the target, and times each frequent one."""
    ratios = values[:, 0] / term.function(*values[:, term.columns].T)
    columns = [0, *term.columns]
    margins = np.abs(ratios) * np.abs(rounding[:, columns] / values[:, columns]).sum(axis=1)
    is_close = np.abs(ratios - ratios[:, None]) <= margins + margins[:, None]  # (n_rows, n_rows)
    factors: list[float] = []
    while len(factors) < (MAX_CONSTANTS if term.template == "{0}" else 1):
        cluster = is_close[is_close.sum(axis=1).argmax()].copy()
        if cluster.sum() < 2:
            break
        factors.append(ratios[cluster][margins[cluster].argmin()])
        is_close[:, cluster] = is_close[cluster] = False
    for chosen in [factors[:1], factors] if factors else []:
        yield Formula(0, (term,), np.outer(chosen, [1, 0]))
        if term.template == "{0}":  # × 1.05 is simpler than × 0.952380952.
            inverses = np.outer(np.reciprocal(chosen), [1, 0])
            yield Formula(term.columns[0], (_make_column_term(0),), inverses)


def _fit_sparse(design: np.ndarray, target: np.ndarray, rounding: np.ndarray) -> np.ndarray:
    """Return (n_columns,) coefficients that leave most residuals, and most of themselves, near 0.

    This is iteratively reweighted least squares, with a logarithmic penalty on both.
    """
    is_defined = np.isfinite(target + design.sum(axis=1))
    row_count = is_defined.sum()
    if not target[is_defined].any():
        return np.zeros(design.shape[1])
    scales = np.abs(design[is_defined]).max(axis=0) + TINY
    target_scale = np.abs(target[is_defined]).max() + TINY
    design, target = design[is_defined] / scales, target[is_defined] / target_scale
    min_variance = np.clip((np.median(rounding) / target_scale) ** 2, np.finfo(float).eps, 1)
    variances, priors = np.ones(row_count), np.full(design.shape[1], float(row_count) ** 2)
    for _ in range(ITERATION_COUNT):
        weighted = design.T / variances
        gram = weighted @ design
        # This ridge penalty differs by coefficient, and is added in place.
        gram.flat[:: len(gram) + 1] += 1 / priors + gram.diagonal() * 0.1**MAX_DECIMALS
        coefficients = np.linalg.solve(gram, weighted @ target)
        squares = (target - design @ coefficients) ** 2
        noise = max(np.sort(squares)[row_count // 2], min_variance)
        variances, priors = squares + noise, coefficients**2 + noise / row_count
    return np.where(coefficients**2 > 2 * noise, coefficients, 0) * target_scale / scales
