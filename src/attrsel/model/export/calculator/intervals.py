"""The calculator's sheet `Intervals`, and the steps of `Forecast` for the formula's errors."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from attrsel.data.schema import Attribute, count_levels
from attrsel.intervals.error_model import NOVELTY_PER_RANGE, ErrorModel, compute_level_novelty
from attrsel.intervals.forecast import (
    MAX_LOG_RATIO,
    NORMAL_LEVELS,
    NORMAL_WEIGHTS,
    resolve_coverage,
)
from attrsel.intervals.scale_model import PREDICTION_COLUMN, ScaleTerm
from attrsel.model.base import BaseModel
from attrsel.model.equation import MISSING_LABEL
from attrsel.model.export.calculator.expressions import (
    Expression,
    add_all,
    call,
    choose,
    clip,
    to_expression,
    to_range,
)
from attrsel.model.export.calculator.inputs import InputColumn
from attrsel.model.export.calculator.sheets import CaseSheet, TableSheet
from attrsel.utils.monitor import Notice

SIDES = ("below", "above")


class IntervalSteps(NamedTuple):
    """Adds the steps from a case's `prediction` and `columns` to its bounds and expected value."""

    cases: CaseSheet
    sheet: TableSheet
    model: BaseModel
    errors: ErrorModel
    columns: list[InputColumn]
    prediction: Expression

    def add_outputs(self, coverage: float) -> list[Expression]:
        """Return the lower bound, the upper bound and the expected value."""
        errors, (scale_model,) = self.errors, self.errors.scale_models
        assert errors.limits is not None
        is_log_ratio = errors.transform.is_log_ratio
        self.sheet.add_paragraph(str(Notice("calculator_intervals", is_log_ratio=is_log_ratio)))
        levels, widening = resolve_coverage(coverage, errors.n_errors)
        constants = {
            "widening for few rows": widening,
            "normal score of the upper bound": NormalDist().inv_cdf((1 + coverage) / 2),
            "factor of the expected value": scale_model.bias_factor,
            "lowest error": errors.limits[0],
            "highest error": errors.limits[1],
        }
        factor, z_score, bias_factor, *limits = self.sheet.add_constants("", constants)
        scales = self._add_scales()
        titles = [f"error at {100 * level:.4g}%" for level in levels]
        quantiles = self.sheet.add_table(["", *SIDES], titles, self._compute_quantiles(levels))
        steps = [
            clip(self._scale_errors(quantiles.get_row(row), scales), *limits) for row in range(3)
        ]
        low, median, high = self.cases.add_steps(titles, steps)
        missing_variance, novelty_variance = self._add_input_variances()
        offset, drift_std = self._add_drift()

        variance = z_score**2 * (missing_variance + novelty_variance + drift_std**2)
        below = call("SQRT", (factor * (median - low)) ** 2 + variance)
        above = call("SQRT", (factor * (high - median)) ** 2 + variance)
        lower = call("MIN", self._add_error(offset + median - below), self.prediction)
        upper = call("MAX", self._add_error(offset + median + above), self.prediction)
        if is_log_ratio:  # the mean of a lognormal variable
            offset = offset + missing_variance / 2
        return [lower, upper, bias_factor * self._compute_mean(offset, scales, *limits)]

    def _compute_quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Return (n_levels, 2) quantiles as scales multiply them, with 0 on the other side."""
        stored = self.errors.scale_models[0].quantiles
        quantiles = np.interp(levels, np.linspace(0, 1, len(stored)), stored)
        quantiles = self.errors.transform.to_linear(quantiles)
        return np.column_stack([np.minimum(quantiles, 0), np.maximum(quantiles, 0)])

    def _scale_errors(self, quantiles: list[Expression], scales: list[Expression]) -> Expression:
        scaled = quantiles[0] * scales[0] + quantiles[1] * scales[1]
        return call("ASINH", scaled) if self.errors.transform.is_log_ratio else scaled

    def _add_error(self, error: Expression) -> Expression:
        """Do as `ErrorTransform.add_errors`."""
        is_log_ratio, is_nonnegative, floor = self.errors.transform
        if is_log_ratio:
            ratio = call("EXP", call("MIN", error, MAX_LOG_RATIO))
            return call("MAX", self.prediction, floor) * ratio
        return (
            call("MAX", self.prediction + error, 0) if is_nonnegative else self.prediction + error
        )

    def _compute_mean(
        self, offset: Expression, scales: list[Expression], lowest: Expression, highest: Expression
    ) -> Expression:
        """Average the outcome over the quantiles."""
        titles = [f"error at {100 * level:.4g}%" for level in NORMAL_LEVELS]
        numbers = np.column_stack([self._compute_quantiles(NORMAL_LEVELS), NORMAL_WEIGHTS])
        table = self.sheet.add_table(["for the expected value", *SIDES, "weight"], titles, numbers)
        errors = self._scale_errors([table.get_column(0), table.get_column(1)], scales)
        is_log_ratio, is_nonnegative, _ = self.errors.transform
        if is_nonnegative and not is_log_ratio:
            negated = to_expression(0) - self.prediction - offset
            lowest, highest = (call("MAX", limit, negated) for limit in (lowest, highest))
        # MEDIAN would reduce the array, and IF would need an array formula.
        clipped = (
            call("ABS", errors - lowest) - call("ABS", errors - highest) + lowest + highest
        ) / 2
        if is_log_ratio:
            mean = call("SUMPRODUCT", table.get_column(2) * call("EXP", clipped))
            return self._add_error(offset) * mean
        return self.prediction + offset + call("SUMPRODUCT", table.get_column(2) * clipped)

    def _add_scales(self) -> list[Expression]:
        effects = [self._add_scale_term(term) for term in self.errors.scale_models[0].terms]
        steps = [call("EXP", add_all([by_side[side] for by_side in effects])) for side in (0, 1)]
        titles = [f"spread {side}" for side in SIDES]
        return self.cases.add_steps(titles, steps)

    def _add_scale_term(self, term: ScaleTerm) -> list[Expression]:
        """Do as `ScaleTerm.evaluate`."""
        attribute, value = Attribute("prediction", "numeric"), self.prediction
        if term.column != PREDICTION_COLUMN:
            column = self.columns[term.column - 1]
            attribute, value = column.attribute, column.value
        header, levels = [f"ln spread by {attribute.name}", *SIDES], attribute.levels
        if term.kind == "blank":
            effects = self.sheet.add_table(header, [MISSING_LABEL], term.effects).get_row(0)
            return [choose(value.is_empty, effect, 0) for effect in effects]
        if term.kind == "label":
            table = self.sheet.add_table(header, levels, term.evaluate(np.arange(len(levels))))
            effects = [call("INDEX", table.get_column(side), value + 1) for side in (0, 1)]
        else:
            effects = self._interpolate(header, value, term.points, term.effects)
        return [choose(value.is_empty, 0, effect) for effect in effects]

    def _interpolate(
        self, header: list[str], value: Expression, knots: np.ndarray, heights: np.ndarray
    ) -> list[Expression]:
        """Do as `numpy.interp`, for each of the two columns of (n_knots, 2) `heights`."""
        slopes = np.vstack([np.diff(heights, axis=0) / np.diff(knots)[:, None], [0, 0]])
        header = [*header, *(f"slope, {title}" for title in header[1:])]
        table = self.sheet.add_table(header, knots.tolist(), np.hstack([heights, slopes]))
        knot_range = Expression(table.get_labels().text, knots[None])
        value = call("MAX", value, call("MIN", knot_range))
        distance = value - call("LOOKUP", value, knot_range, knot_range)
        cells = [call("LOOKUP", value, knot_range, table.get_column(index)) for index in range(4)]
        return [cells[index] + distance * cells[index + 2] for index in (0, 1)]

    def _add_input_variances(self) -> list[Expression]:
        """Do as `ErrorModel._compute_input_stds`, without the square root."""
        assert self.errors.sensitivity is not None
        measured, covariance_root, has_missing_term = self.errors.sensitivity
        names = self.model.selected
        steps = [self._measure_novelty(index) for index in range(len(names))]
        novelty = to_range(self.cases.add_steps([f"novelty of {name}" for name in names], steps))
        is_missing = to_range(
            [column.value for column in self.columns]
        ).is_empty * novelty.is_equal(0)

        variances = []
        for title, amounts, mask in (
            ("missing", is_missing, ~has_missing_term),
            ("new", novelty, True),
        ):
            root = np.zeros((len(names), covariance_root.shape[1]))
            root[measured] = covariance_root * np.reshape(mask, (-1, 1))
            header = [f"root of the covariance if {title}", *[""] * root.shape[1]]
            matrix = self.sheet.add_table(header, names, root).get_matrix()
            variance = call("SUMPRODUCT", call("MMULT", amounts, matrix) ** 2)
            variances.append(self.cases.add_step(f"variance from {title} inputs", variance))
        return variances

    def _measure_novelty(self, index: int) -> Expression:
        column, limit = self.columns[index], self.errors.extrapolation_limit
        novelty = to_expression(0)
        if column.bounds:
            value, lowest, highest = column.value, *column.bounds
            if self.model.ranges.find_log_scaled()[index]:
                value, lowest, highest = (call("LN", item) for item in (value, lowest, highest))
            distance = call("MAX", lowest - value, value - highest) / (highest - lowest)
            extrapolation = call("IFERROR", call("MIN", distance, limit), limit)
            novelty = choose(column.is_outside, extrapolation * NOVELTY_PER_RANGE, 0)
            novelty = choose(column.value.is_empty, 0, novelty)
        if column.is_unseen is None:
            return novelty
        (amount,) = compute_level_novelty(count_levels([column.attribute]))
        return choose(column.is_unseen, amount, novelty)

    def _add_drift(self) -> list[Expression]:
        """Return the mean error and its standard deviation, at the case's time or the default."""
        drift, names = self.errors.drift, self.model.selected
        if drift is None:
            return [to_expression(0), to_expression(0)]
        (time,) = self.sheet.add_constants("", {"default time": drift.default_time})
        if self.errors.time_column in names:
            value = self.columns[names.index(self.errors.time_column)].value
            time = choose(value.is_empty, time, value)
        header = ["drift by time", "mean", "standard deviation"]
        steps = self._interpolate(
            header, time, drift.times, np.column_stack([drift.means, drift.stds])
        )
        return self.cases.add_steps(["mean drift", "uncertainty of drift"], steps)
