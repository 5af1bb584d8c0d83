"""A heteroscedastic model of the errors' scale, below and above the prediction.

Errors are Laplace variables whose log scale is a sum of terms, each of one column. The terms have
normal priors, and enter by forward selection while their Bayes factor exceeds the candidate count.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from attrsel.data.encoding import sort_by_frequency
from attrsel.data.scaling import TINY

PREDICTION_COLUMN = 0  # The model's attributes follow it, and then the optional attributes.
PRIOR_STDS = np.array([0.1, 0.2, 0.4, 0.8])  # of a term: factors from about 1.1 to 2
QUADRATIC_WEIGHT = 0.4  # the prior std of a quadratic effect, relative to the linear effect
SKEW_WEIGHT = 0.5  # the prior std of the two sides' difference, relative to their mean
KNOT_QUANTILES = np.linspace(0.02, 0.98, 9)
MAX_TERM_LEVELS = 40
MIN_ROWS_PER_LEVEL = 5
MAX_TERMS = 8
SELECTED_LOG_ODDS = 1.0  # the margin that a term needs beyond the log candidate count
OPTIONAL_LOG_ODDS = 3.0  # the same for a column that the model does not use
MIN_DISPERSION = 0.5  # The variance of |error| / scale is 1 for a Laplace and 0.57 for a normal.
MAX_RELATIVE_ERROR = 6.0  # An outlier counts as this many times its scale.
# Of the mean error. Rows that are predicted exactly, such as zeros, would drive their scale to 0.
MIN_RELATIVE_ERROR = 1e-3
INTERCEPT_PRECISION = 0.01  # an almost flat prior
N_ITERATIONS = 15
MAX_LEVERAGE = 0.5  # One Newton step cannot approximate omitting a more influential row.


class ScaleTerm(NamedTuple):
    """One column's effect on the log scales below and above the prediction."""

    column: int
    kind: Literal["number", "label", "blank"]  # "blank" applies where the value is missing
    points: np.ndarray  # (n_points,) increasing interpolation knots, or levels
    effects: np.ndarray  # (n_points, 2); of a candidate, a basis: (n_points, n_coefficients)

    def evaluate(self, values: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_effects) effects; 0 for an unlisted level, or NaN unless "blank"."""
        if self.kind == "blank":
            return np.isnan(values)[:, None] * self.effects
        if self.kind == "label":
            indices = np.searchsorted(self.points, values).clip(max=len(self.points) - 1)
            return (self.points[indices] == values)[:, None] * self.effects[indices]
        interpolated = [np.interp(values, self.points, effects) for effects in self.effects.T]
        return np.where(np.isnan(values)[:, None], 0.0, np.column_stack(interpolated))


class ScaleModel(NamedTuple):
    """An error is one of `quantiles`, times the row's scale on that side of the prediction."""

    quantiles: np.ndarray  # at evenly spaced levels from 0 to 1
    terms: tuple[ScaleTerm, ...] = ()
    bias_factor: float = 1.0  # makes the held-out expected values sum to the actual total


def compute_scales(terms: Sequence[ScaleTerm], columns: np.ndarray) -> np.ndarray:
    """Return the (n_rows, 2) lower and upper scales for (n_rows, n_columns) `columns`."""
    log_scales = np.zeros((len(columns), 2))
    for term in terms:
        log_scales += term.evaluate(columns[:, term.column])
    return np.exp(log_scales)


def build_candidate_terms(column: int, values: np.ndarray, is_nominal: bool) -> list[ScaleTerm]:
    """Return the column's candidate term, or nothing if `values` cannot support one."""
    observed = values[~np.isnan(values)]
    if is_nominal:
        levels = np.sort(sort_by_frequency(observed)[:MAX_TERM_LEVELS])
        levels = levels[(observed[:, None] == levels).sum(axis=0) >= MIN_ROWS_PER_LEVEL]
        return [ScaleTerm(column, "label", levels, np.eye(len(levels)))] if len(levels) else []
    if len(observed) < MIN_ROWS_PER_LEVEL or not np.ptp(observed):
        return []
    knots = np.unique(np.quantile(observed, KNOT_QUANTILES))
    ranks = np.interp(observed, knots, np.arange(len(knots)))
    linear = (np.arange(len(knots)) - ranks.mean()) / (ranks.std() + TINY)
    basis = np.column_stack([linear, QUADRATIC_WEIGHT * (linear**2 - 1)])
    return [ScaleTerm(column, "number", knots, basis if len(knots) > 2 else basis[:, :1])]


def build_missing_term(column: int) -> ScaleTerm:
    return ScaleTerm(column, "blank", np.zeros(1), np.ones((1, 1)))


# The terms, and (n_rows, 2) factors that turn each row's scales into leave-one-out scales.
FittedTerms = tuple[tuple[ScaleTerm, ...], np.ndarray]


class ScaleRegression:
    """A Bayesian regression of absolute errors with a log link.

    `mean_errors` and their effective counts `weights` are (n_rows, 2): below and above the
    prediction. The two sides are stacked as 2 * n_rows observations.
    """

    def __init__(self, columns: np.ndarray, mean_errors: np.ndarray, weights: np.ndarray) -> None:
        self._columns = columns
        self._errors = mean_errors.ravel(order="F")
        self._weights = weights.ravel(order="F")
        self._mean_error = np.average(self._errors, weights=self._weights) + TINY
        self._errors = np.maximum(self._errors, MIN_RELATIVE_ERROR * self._mean_error)
        self._terms: list[ScaleTerm] = []
        self._design = np.repeat(np.eye(2), len(columns), axis=0)  # an intercept for each side
        self._precisions = np.full(2, INTERCEPT_PRECISION)
        self._coefficients = np.zeros(2)
        self._dispersion = 1.0
        self._refit()

    def fit(self, candidates: Sequence[ScaleTerm], first_optional: int) -> list[FittedTerms]:
        """Return the fit with the optional columns, if any helps, and then the fit without them."""
        selected, optional = [], []
        for term in candidates:
            if term.column >= first_optional:
                optional.append(term)
            elif term.column == PREDICTION_COLUMN or term.kind == "blank":
                self._add(term)
            else:
                selected.append(term)
        self._select_forward(selected, SELECTED_LOG_ODDS)
        fits = [self._build_terms()]
        n_terms = len(self._terms)
        self._select_forward(optional, OPTIONAL_LOG_ODDS)
        return fits if len(self._terms) == n_terms else [self._build_terms(), *fits]

    def _refit(self) -> None:
        """Run Fisher scoring. With a log link, the information is constant between steps."""
        weighted = self._design.T * self._weights / self._dispersion
        self._covariance = np.linalg.inv(weighted @ self._design + np.diag(self._precisions))
        for _ in range(N_ITERATIONS):
            gradient = weighted @ self._compute_residuals() - self._precisions * self._coefficients
            self._coefficients += np.clip(self._covariance @ gradient, -1, 1)
        variance = np.average(self._compute_residuals() ** 2, weights=self._weights)
        self._dispersion = max(variance, MIN_DISPERSION)

    def _compute_residuals(self) -> np.ndarray:
        scales = self._mean_error * np.exp(self._design @ self._coefficients)
        return np.minimum(self._errors / scales, MAX_RELATIVE_ERROR) - 1

    def _build_design(self, term: ScaleTerm) -> np.ndarray:
        """Return (2 * n_rows, 2 * n_coefficients) centred columns: common effects, then skews."""
        design = term.evaluate(self._columns[:, term.column])
        return np.kron([[1, -SKEW_WEIGHT], [1, SKEW_WEIGHT]], design - design.mean(axis=0))

    def _compute_bayes_factor(self, design: np.ndarray) -> tuple[float, float]:
        """Return the log Bayes factor for adding `design`, and the posterior mean of its std."""
        weighted = design.T * self._weights / self._dispersion
        information, directions = np.linalg.eigh(weighted @ design)
        scores = directions.T @ (weighted @ self._compute_residuals())
        variances = PRIOR_STDS[:, None] ** 2
        gains = 1 + variances * information
        log_factors = np.sum(variances * scores**2 / gains - np.log(gains), axis=1) / 2
        odds = np.exp(log_factors - log_factors.max())
        log_factor = log_factors.max() + np.log(odds.mean())
        return float(log_factor), float(np.average(PRIOR_STDS, weights=odds))

    def _add(self, term: ScaleTerm) -> None:
        design = self._build_design(term)
        log_factor, prior_std = self._compute_bayes_factor(design)
        # The variance shrinks by the posterior probability of any effect, from even prior odds.
        prior_std *= np.exp(-np.logaddexp(0, -log_factor) / 2)
        self._terms.append(term)
        self._design = np.hstack([self._design, design])
        self._precisions = np.append(self._precisions, [prior_std**-2] * design.shape[1])
        self._coefficients = np.append(self._coefficients, np.zeros(design.shape[1]))
        self._refit()

    def _select_forward(self, candidates: list[ScaleTerm], margin: float) -> None:
        threshold = margin + np.log(max(len(candidates), 1))
        for _ in range(MAX_TERMS):
            designs = map(self._build_design, candidates)
            factors = [self._compute_bayes_factor(design)[0] for design in designs]
            order = np.argsort(factors)[::-1]
            candidates = [candidates[index] for index in order if factors[index] > threshold]
            if not candidates:
                return
            self._add(candidates.pop(0))

    def _build_terms(self) -> FittedTerms:
        terms = []
        start = 2
        for term in self._terms:
            count = term.effects.shape[1]
            common, skew = self._coefficients[start : start + 2 * count].reshape(2, count)
            by_side = np.column_stack([common - SKEW_WEIGHT * skew, common + SKEW_WEIGHT * skew])
            terms.append(term._replace(effects=term.effects @ by_side))
            start += 2 * count
        # One Newton step removes each row's influence on the terms.
        design = self._design[:, 2:]
        leverages = np.einsum("ij,ij->i", design @ self._covariance[2:, 2:], design)
        leverages = np.minimum(leverages * self._weights / self._dispersion, MAX_LEVERAGE)
        influences = leverages * self._compute_residuals() / (1 - leverages)
        return tuple(terms), np.exp(-influences).reshape(2, -1).T
