"""Convert a model to and from the classes of `schema`.

No runtime field name becomes a key of the file. Fields are mapped by keyword or by position, so a
class that is unpacked with `*` here must keep the field order of its counterpart in `schema`.
"""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import astuple

from attrsel.data.conversion import Units
from attrsel.data.encoding import Projection
from attrsel.data.schema import Attribute, count_levels
from attrsel.intervals.error_model import Drift, ErrorDependence, ErrorModel, MissingSensitivity
from attrsel.intervals.forecast import ErrorTransform
from attrsel.intervals.scale_model import ScaleModel, ScaleTerm
from attrsel.io.parsing.context import ColumnFormat
from attrsel.learners.mlp.ensemble import ResidualCorrection
from attrsel.model.base import BaseModel, TrainingRanges
from attrsel.model.monitoring import ErrorMoments, HeldOutRecord
from attrsel.model.serialization import schema
from attrsel.model.serialization.predictors import (
    dump_ensemble,
    dump_formula,
    restore_ensemble,
    restore_formula,
)
from attrsel.utils.exceptions import InputError

ModelT = TypeVar("ModelT", bound=BaseModel)

DAYS_PER_YEAR = 365.2425


def dump_model(model: BaseModel) -> schema.StoredModel:
    if model.ensemble is None:
        raise InputError(
            "Only the ensemble or a network model can be saved, because a model file never holds "
            "a pickle. Save the result for its selection, or pickle the model for your own use."
        )
    components = correction = None
    if (projection := model.projection) is not None:
        components = schema.Components(projection.fill_values, projection.mean, projection.loadings)
    if model.ensemble.correction is not None:
        index, ensemble, weight = model.ensemble.correction
        correction = schema.Correction(variable=index, share=weight, **dump_ensemble(ensemble))
    return schema.StoredModel(
        target=_dump_attribute(model.target),
        label_type=model.label_type,
        attributes=list(map(_dump_attribute, model.attributes)),
        units=schema.Units(*model.units),
        ranges=schema.TrainingRanges(*model.ranges),
        components=components,
        intervals=_dump_error_model(model.errors) if model.errors else None,
        correction=correction,
        sorts_classes=model.sorts_classes,
        formats={name: schema.ColumnFormat(*astuple(fmt)) for name, fmt in model.formats.items()},
        formula=dump_formula(model.formula_predictor) if model.formula_predictor else None,
        decision_weights=model.decision_weights.tolist(),
        formula_intervals=_dump_error_model(model.formula_errors) if model.formula_errors else None,
        held_out=_dump_held_out(model.held_out) if model.held_out else None,
        **dump_ensemble(model.ensemble),
    )


def restore_model(stored: schema.StoredModel, model_class: type[ModelT]) -> ModelT:
    """Build a `model_class`. Raise ValueError if the array shapes are inconsistent."""
    attributes = tuple(map(_restore_attribute, stored.attributes))
    n_levels = count_levels(attributes)
    projection = None
    if stored.components is not None:
        projection = Projection(n_levels, *astuple(stored.components))
        n_levels = np.zeros(projection.n_components, np.intp)
    ensemble = restore_ensemble(stored, n_levels)
    if (residual := stored.correction) is not None:
        residual_ensemble = restore_ensemble(residual, n_levels)
        correction = ResidualCorrection(residual.variable, residual_ensemble, residual.share)
        ensemble = replace(ensemble, correction=correction)
    formula_intervals = stored.formula_intervals
    return model_class(
        target=_restore_attribute(stored.target),
        attributes=attributes,
        ranges=TrainingRanges(*astuple(stored.ranges)),
        predictor=ensemble,
        projection=projection,
        errors=None if stored.intervals is None else _restore_error_model(stored.intervals),
        label_type=stored.label_type,
        units=Units(*astuple(stored.units)),
        sorts_classes=stored.sorts_classes,
        formats=_restore_formats(stored),
        formula_predictor=restore_formula(stored.formula, n_levels) if stored.formula else None,
        decision_weights=np.array(stored.decision_weights),
        formula_errors=_restore_error_model(formula_intervals) if formula_intervals else None,
        held_out=_restore_held_out(stored.held_out) if stored.held_out else None,
    )


def _dump_held_out(record: HeldOutRecord) -> schema.HeldOut:
    return schema.HeldOut(*record[:4], schema.ErrorMoments(*record.moments), *record[5:])


def _restore_held_out(stored: schema.HeldOut) -> HeldOutRecord:
    return HeldOutRecord(*astuple(stored))._replace(moments=ErrorMoments(*astuple(stored.moments)))


def _dump_attribute(attribute: Attribute) -> schema.Column:
    return schema.Column(attribute.name, attribute.kind, attribute.levels, attribute.missing_codes)


def _restore_attribute(column: schema.Column) -> Attribute:
    return Attribute(column.name, column.kind, tuple(column.levels), tuple(column.missing_codes))


def _restore_formats(stored: schema.StoredModel) -> dict[str, ColumnFormat]:
    formats = {name: ColumnFormat(*astuple(fmt)) for name, fmt in stored.formats.items()}
    # Before format 7, only the training range shows the century of two-digit years.
    for column, *days in zip(stored.attributes, *astuple(stored.ranges), strict=True):
        if column.kind == "date" and column.name not in formats and np.isfinite(days).all():
            first, median, last = (1970 + int(day // DAYS_PER_YEAR) for day in days)
            centre = (first + last + 1) // 2 if last - first < 100 else median
            formats[column.name] = ColumnFormat("date", first_year=centre - 50)
    return formats


def _dump_error_model(errors: ErrorModel) -> schema.Intervals:
    *with_optional, default = map(_dump_scale_model, errors.scale_models)
    return schema.Intervals(
        **default,
        are_log_ratios=errors.transform.is_log_ratio,
        is_never_negative=errors.transform.is_nonnegative,
        floor=errors.transform.floor,
        optional=list(map(_dump_attribute, errors.optional_attributes)),
        with_optional=schema.ScaleModel(**with_optional[0]) if with_optional else None,
        group=errors.group_column,
        time=errors.time_column,
        drift=schema.Drift(*errors.drift) if errors.drift else None,
        n_errors=errors.n_errors,
        limits=errors.limits,
        reliance=schema.MissingSensitivity(*errors.sensitivity) if errors.sensitivity else None,
        sharing=schema.ErrorDependence(*errors.dependence) if errors.dependence else None,
    )


def _restore_error_model(stored: schema.Intervals) -> ErrorModel:
    return ErrorModel(
        ErrorTransform(stored.are_log_ratios, stored.is_never_negative, stored.floor),
        tuple(_restore_scale_model(model) for model in (stored.with_optional, stored) if model),
        tuple(map(_restore_attribute, stored.optional)),
        stored.group,
        stored.time,
        Drift(*astuple(stored.drift)) if stored.drift else None,
        stored.n_errors,
        stored.limits,
        MissingSensitivity(*astuple(stored.reliance)) if stored.reliance else None,
        ErrorDependence(*astuple(stored.sharing)) if stored.sharing else None,
    )


def _dump_scale_model(model: ScaleModel) -> dict[str, Any]:
    terms = [schema.ScaleTerm(*term) for term in model.terms]
    return {"quantiles": model.quantiles, "terms": terms, "factor_of_expected": model.bias_factor}


def _restore_scale_model(stored: schema.ScaleModel) -> ScaleModel:
    terms = tuple(ScaleTerm(*astuple(term)) for term in stored.terms)
    return ScaleModel(stored.quantiles, terms, stored.factor_of_expected)
