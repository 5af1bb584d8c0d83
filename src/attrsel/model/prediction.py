"""Predict new rows: point estimates, intervals, totals and notices."""

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from attrsel.data.conversion import find_unseen_cells, get_class_labels, to_values
from attrsel.data.schema import (
    Attribute,
    count_levels,
    encode_labels,
)
from attrsel.intervals.error_model import ErrorModel, IntervalCovariates
from attrsel.intervals.forecast import Forecast, Total, check_coverage, compute_max_coverage
from attrsel.io.layout import rename_conflicts
from attrsel.io.new_rows import read_new_rows
from attrsel.io.options import ReadOptions
from attrsel.learners.mlp.ensemble import Ensemble
from attrsel.metrics.decisions import apply_decision_weights
from attrsel.model.base import BaseModel
from attrsel.model.rounding import Columns
from attrsel.model.row_identifier import find_row_identifier
from attrsel.utils.exceptions import InputError
from attrsel.utils.monitor import Notice


class PredictionBatch:
    """The rows of `source`, parsed for `model`, with their predictions computed on demand."""

    def __init__(self, model: BaseModel, source: Any, options: ReadOptions) -> None:
        errors, default_time = model.errors, None
        if errors is not None and errors.time_column is not None and errors.drift is not None:
            default_time = errors.time_column, errors.drift.default_time
        rows = read_new_rows(
            source, options, model.attributes, model.formats, model.units, "The model", default_time
        )
        if (ensemble := get_unprojected_ensemble(model)) is not None:
            rows = rows._replace(values=ensemble.mask_invalid_values(rows.values))
        self.model = model
        self.rows = rows

    @cached_property
    def outputs(self) -> np.ndarray:
        """Numbers of shape (n_rows,), or probabilities of shape (n_rows, n_classes)."""
        return self.model.predict_values(self.rows.values)

    @property
    def predictions(self) -> np.ndarray:
        return choose_labels(self.model, self.outputs)

    @property
    def error_model(self) -> ErrorModel:
        if self.model.errors is None:
            raise InputError(
                f"The target {self.model.target.name!r} is nominal, so it has no interval or "
                "total; use predict_proba for its class probabilities."
            )
        return self.model.errors

    @cached_property
    def covariates(self) -> IntervalCovariates:
        model, values = self.model, self.rows.values
        is_unseen = self.rows.is_unseen.copy()
        if (ensemble := get_unprojected_ensemble(model)) is not None:
            # A file can declare a level that no training row has. Its input has no weights.
            layout = ensemble.encoder.layout
            has_no_weights = layout.get_active_inputs(values) == layout.n_inputs - 1
            is_nominal = layout.n_levels > 0
            has_no_weights = has_no_weights[:, is_nominal[layout.factors.attributes]]
            is_unseen[:, is_nominal] |= has_no_weights & ~np.isnan(values[:, is_nominal])

        optional_attributes = () if model.errors is None else model.errors.optional_attributes
        optional = np.full((len(values), len(optional_attributes)), np.nan)
        is_absent = np.ones(optional.shape, bool)
        for index, attribute in enumerate(optional_attributes):
            if (column := self._parse_optional_column(attribute)) is not None:
                frame = column.to_frame()
                with suppress(InputError):  # A value such as infinity makes the column absent.
                    cells = to_values(frame, [attribute]).values
                    optional[:, [index]] = cells
                    is_absent[:, [index]] = find_unseen_cells(frame, [attribute], cells)

        n_levels = count_levels(model.attributes)
        extrapolation = compute_numeric_extrapolation(model, values)
        return IntervalCovariates(values, n_levels, is_unseen, extrapolation, optional, is_absent)

    @cached_property
    def forecast(self) -> Forecast:
        return self.error_model.build_forecast(self.outputs, self.covariates)

    def estimate_total(self, coverage: float) -> Total:
        errors = self.error_model
        if errors.dependence is None:
            raise InputError(
                "This model was saved by an earlier release, without the error correlation "
                "between rows. For a total, run select again."
            )
        groups = self.read_groups(errors.group_column)
        return errors.estimate_total(self.forecast, coverage, groups)

    def compute_estimates(self, coverage: float) -> Columns:
        """Return the class probabilities, or the prediction, bounds and expected value."""
        if levels := self.model.target.levels:
            return {f"probability_{name}": self.outputs[:, i] for i, name in enumerate(levels)}
        lower, upper = self.forecast.compute_interval(coverage).T
        expected = self.forecast.expected
        return {"prediction": self.outputs, "lower": lower, "upper": upper, "expected": expected}

    def build_flags(self) -> Columns:
        """Return the names of each row's out-of-range attributes and missing attributes."""
        return {
            "outside_range": _join_names(self.model.selected, self.covariates.extrapolation > 0),
            "missing": _join_names(self.model.selected, self.covariates.is_missing),
        }

    def list_notices(self, coverage: float) -> list[Notice]:
        notices = [*self.rows.notes, *self._build_row_notices()]
        if self.model.errors is not None:
            notices += build_coverage_notices(self.model.errors, coverage)
            notices += self._build_column_notices()
        return notices

    def build_frame(self, inputs: pd.DataFrame, columns: Columns, coverage: float) -> pd.DataFrame:
        """Append `columns` to `inputs`, and put the notes in the result's `attrs`."""
        notices = self.list_notices(coverage)
        names = rename_conflicts(list(inputs.columns), columns, self.rows.table.names)
        renames = {
            old: new for old, new in zip(inputs.columns, names, strict=True) if old in columns
        }
        for old, new in renames.items():
            notices.append(Notice("predict_input_column_renamed", old_name=old, new_name=new))
        parts = inputs.rename(columns=renames).reset_index(drop=True), pd.DataFrame(columns)
        frame = pd.concat(parts, axis=1).set_axis(inputs.index)
        frame.attrs = {"notes": list(map(str, notices))}
        return frame

    def move_estimates_forward(
        self, frame: pd.DataFrame, estimate_names: list[str]
    ) -> pd.DataFrame:
        """Reorder the result of `build_frame`: the identifier, the estimates, the other inputs."""
        n_inputs = frame.shape[1] - len(estimate_names)
        identifier = find_row_identifier(self.model, self.rows.table)
        first = [index for index in range(n_inputs) if frame.columns[index] == identifier]
        others = [index for index in range(n_inputs) if index not in first]
        return frame.iloc[:, [*first, *range(n_inputs, frame.shape[1]), *others]]

    def _build_row_notices(self) -> list[Notice]:
        masks = {
            "predict_out_of_range_rows": self.covariates.extrapolation > 0,
            "predict_incomplete_rows": self.covariates.is_missing,
        }
        counts = {code: np.count_nonzero(mask.any(axis=1)) for code, mask in masks.items()}
        notices = [Notice(code, row_count=count) for code, count in counts.items() if count]
        if notices and self.model.errors is not None and self.model.errors.sensitivity is None:
            notices.append(Notice("predict_intervals_not_widened"))
        return notices

    def _build_column_notices(self) -> list[Notice]:
        """Report the absent optional columns that would have changed the intervals."""
        errors = self.error_model
        offset = 1 + len(self.model.attributes)  # The prediction and attributes come first.
        used_indices = {term.column - offset for term in errors.scale_models[0].terms}
        has_drift = errors.drift is not None and errors.drift.significant_shift is not None
        names = [
            attribute.name
            for index, attribute in enumerate(errors.optional_attributes)
            if (index in used_indices or has_drift)
            and self.covariates.is_unavailable[:, index].all()
            and attribute.name != errors.group_column  # Unseen groups are expected.
        ]
        return [Notice("predict_optional_columns_absent", names=names)] if names else []

    def read_groups(self, name: str | None) -> np.ndarray | None:
        """Return (n_rows,) group indices, or None if the rows do not have the column `name`."""
        column = None if name is None else self._parse_optional_column(Attribute(name, "nominal"))
        if column is None:
            return None
        indices, labels = encode_labels(column)
        # Groups are numbered in label order, so that the row order does not matter.
        return np.asarray(np.argsort(np.argsort(["", *labels]))[indices + 1])

    def _parse_optional_column(self, attribute: Attribute) -> pd.Series | None:
        """Return None for an absent, empty or unreadable column, so that prediction continues."""
        with suppress(InputError):
            if (column := self.rows.table.parse_as(attribute)).notna().any():
                return column
        return None


def read_and_warn(
    model: BaseModel,
    X: Any,
    caller: Callable[..., Any],
    options: Any,
    coverage: float | None = None,
) -> PredictionBatch:
    """Read rows for the public method `caller`, and issue each notice as a warning."""
    batch = PredictionBatch(model, X, ReadOptions.from_call(caller, **options))
    coverage_notices = (
        [] if coverage is None else build_coverage_notices(batch.error_model, coverage)
    )
    for notice in (*batch.rows.notes, *coverage_notices):
        warnings.warn(str(notice), stacklevel=3)
    return batch


def choose_labels(model: BaseModel, outputs: np.ndarray) -> np.ndarray:
    """Convert probabilities to the labels of the model's decisions; numbers are unchanged."""
    if not model.target.levels:
        return outputs
    labels = get_class_labels(model.target, model.label_type)
    return np.asarray(labels[choose_output_indices(model, outputs)])


def choose_output_indices(model: BaseModel, outputs: np.ndarray) -> np.ndarray:
    """Return (n_rows,) indices of the predicted classes, or zeros for a numeric target."""
    if outputs.ndim == 1:
        return np.zeros(len(outputs), np.intp)
    return np.asarray(apply_decision_weights(outputs, model.decision_weights).argmax(axis=1))


def compute_numeric_extrapolation(model: BaseModel, values: np.ndarray) -> np.ndarray:
    """Do as `TrainingRanges.compute_extrapolation`, with 0 for each attribute that has levels."""
    has_levels = count_levels(model.attributes) > 0
    return np.where(has_levels, 0.0, model.ranges.compute_extrapolation(values))


def sort_probabilities(model: BaseModel, probabilities: np.ndarray) -> np.ndarray:
    """Order the columns as `model.classes_`."""
    if not model.target.levels:
        raise InputError(f"The target {model.target.name!r} is a number; use predict_interval.")
    labels = get_class_labels(model.target, model.label_type)
    return probabilities[:, np.argsort(labels)] if model.sorts_classes else probabilities


def predict_by_formula(model: BaseModel, values: np.ndarray) -> np.ndarray:
    """Do as `model.predict_values`, with the formula in place of the predictor."""
    assert model.formula_predictor is not None
    if (ensemble := get_unprojected_ensemble(model)) is not None:
        values = ensemble.mask_invalid_values(values)
    return replace(model, predictor=model.formula_predictor).predict_values(values)


def get_unprojected_ensemble(model: BaseModel) -> Ensemble | None:
    """Return the networks if their inputs are the attributes, not principal components."""
    return model.ensemble if model.projection is None else None


def build_coverage_notices(errors: ErrorModel, coverage: float) -> list[Notice]:
    """Return the reasons why intervals may not reach `coverage`."""
    check_coverage(coverage)
    notices = []
    if errors.n_errors is not None and coverage > (limit := compute_max_coverage(errors.n_errors)):
        limit = math.floor(1000 * limit) / 1000
        percents = {"percent": 100 * coverage, "max_percent": 100 * limit}
        notices.append(Notice("predict_low_coverage", n_errors=errors.n_errors, **percents))
    if errors.drift is not None:
        if (shift := errors.drift.significant_shift) is not None:
            notices.append(build_drift_notice(shift, errors.transform.is_log_ratio))
        notices.append(Notice("predict_coverage_under_drift"))
    return notices


def build_drift_notice(shift: float, is_log_ratio: bool) -> Notice:
    if is_log_ratio:
        return Notice("predict_relative_drift", size=abs(math.expm1(shift)), is_positive=shift > 0)
    return Notice("predict_absolute_drift", size=float(f"{abs(shift):.3g}"), is_positive=shift > 0)


def format_exact_percent(fraction: float) -> str:
    return f"{100 * fraction:.10g}%"


def _join_names(names: Sequence[str], mask: np.ndarray) -> np.ndarray:
    """Join the `names` that each row of the (n_rows, n_names) `mask` selects."""
    name_array = np.array(names)
    texts = np.full(len(mask), "", dtype=object)
    for row in np.flatnonzero(mask.any(axis=1)):
        texts[row] = "; ".join(name_array[mask[row]])
    return texts
