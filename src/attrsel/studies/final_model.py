"""The model of all rows: its attributes, its predictor, and the calibration of its intervals."""

from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from attrsel.data.conversion import Units, encode_column
from attrsel.data.dataset import Dataset
from attrsel.data.encoding import sort_by_frequency
from attrsel.data.schema import Attribute, encode_labels, infer_attributes
from attrsel.evaluation.cross_validation import SELECTED, CVResults
from attrsel.evaluation.runner import Runner
from attrsel.evaluation.trial import FORMULA
from attrsel.intervals.calibration import Calibration, CalibrationData, calibrate_intervals
from attrsel.intervals.error_model import (
    ErrorModel,
    compute_mean_group_size,
    estimate_group_correlation,
)
from attrsel.intervals.scale_model import MAX_TERM_LEVELS
from attrsel.io.table import Table
from attrsel.learners.linear_model import LinearModel
from attrsel.metrics.scores import find_minority_class
from attrsel.model.base import TrainingRanges
from attrsel.model.model import Model
from attrsel.model.monitoring import HeldOutRecord, compute_row_errors, summarize_held_out_errors
from attrsel.model.prediction import predict_by_formula
from attrsel.selectors.base import OrderingSelector, Ranker
from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.selection import Selection
from attrsel.studies.consensus import use_median_ranks, use_median_size
from attrsel.utils.cluster import Job
from attrsel.utils.parallel import resolve_n_jobs, start_in_background

STAGE = "fitting the final model"
# The most important selected attributes, and as many dropped ones, may explain the errors' size.
MAX_INTERVAL_COVARIATES = 50


class FinalModel(NamedTuple):
    selection: Selection
    model: Model
    calibration: Calibration | None  # None for classification


def fit_final_model(cv_results: CVResults, runner: Runner) -> FinalModel:
    """Align the selection on all rows with those of the folds, and fit its model."""
    plan = cv_results.plan
    table, trial = plan.table, plan.trials[SELECTED]
    runner.monitor.report_progress(STAGE)
    selection = _align_with_folds(cv_results.final_selections[SELECTED], cv_results)
    (fit,) = runner.run(STAGE, [Job(partial(trial.fit, selection), table.data)])
    predictor, formula = fit.predictor, fit.members[FORMULA]
    assert isinstance(formula, LinearModel)

    inputs = table.data.select_attributes(selection.mask)
    if selection.projection is None:
        inputs = replace(inputs, values=trial.learner.mask_invalid_values(predictor, inputs.values))
    attributes = tuple(table.attributes[index] for index in np.flatnonzero(selection.mask))
    model = Model(
        target=table.target,
        attributes=attributes,
        ranges=TrainingRanges.from_dataset(inputs),
        predictor=predictor,
        projection=selection.projection,
        errors=None,
        label_type=table.label_type,
        units=Units(),
        formats=table.source.get_formats(column.name for column in (*attributes, table.target)),
        formula_predictor=formula,
        decision_weights=fit.decision_weights,
        has_external_estimator=trial.learner.runs_external_code,
    )
    if len(fit.decision_weights) == 2:
        label = find_minority_class(table.data) or 0
        threshold = fit.decision_weights[1 - label] / fit.decision_weights.sum()
        name = table.target.levels[label]
        plan.monitor.add_notice("decision_threshold", label=name, percent=100 * threshold)
    calibration = None
    if not table.data.is_classification:
        calibration_data = _build_calibration_data(cv_results, selection, model, inputs)
        calibrate_formula = partial(_calibrate_formula, calibration_data, cv_results, model)
        get_formula_errors = start_in_background(calibrate_formula, resolve_n_jobs(runner.n_jobs))
        calibration = calibrate_intervals(calibration_data)
        optional_names = [column.name for column in calibration.error_model.optional_attributes]
        model = replace(
            model,
            errors=calibration.error_model,
            formula_errors=get_formula_errors(),
            formats={**model.formats, **table.source.get_formats(optional_names)},
        )
    model = replace(model, held_out=_build_held_out_record(cv_results, model))
    return FinalModel(selection, model, calibration)


def _align_with_folds(selection: Selection, cv_results: CVResults) -> Selection:
    plan, folds = cv_results.plan, cv_results.with_selection
    trial = plan.trials[SELECTED]
    # In time order no fold has seen the latest rows, which matter most.
    if selection.path is None or plan.folds.data.times is not None:
        return selection
    problem = SelectionProblem(plan.table.data, trial.constraints)
    assert isinstance(trial.selector, OrderingSelector)
    if not isinstance(trial.selector, Ranker):  # whose order is that of the scores that it reports
        selection = use_median_ranks(selection, np.array([f.ranks for f in folds.folds]), problem)
    if trial.selector.n_features_to_select is None:
        selection = use_median_size(selection, folds.masks, problem)
    return selection


def _build_held_out_record(cv_results: CVResults, model: Model) -> HeldOutRecord:
    plan, folds = cv_results.plan, cv_results.plan.folds
    first_repeat = slice(folds.first_repeat_size)  # so that each row counts once
    rows = folds.test_rows[first_repeat]
    outputs = cv_results.with_selection.held_out.probabilities[first_repeat]
    errors = compute_row_errors(model.errors, folds.data.target[rows], outputs)
    groups = rows if folds.data.groups is None else folds.data.groups[rows]
    return HeldOutRecord(
        row_count=len(rows),
        primary_metric=plan.scoring.metrics.primary_metric,
        scores=cv_results.scores[SELECTED],
        formula_scores=cv_results.scores[FORMULA],
        moments=summarize_held_out_errors(errors, folds.data.is_classification),
        group_column=plan.table.roles.group,
        group_size=compute_mean_group_size(groups),
        correlation=estimate_group_correlation(errors, groups),
    )


def _calibrate_formula(study: CalibrationData, cv_results: CVResults, model: Model) -> ErrorModel:
    """Learn the formula's intervals. A workbook has no optional column, so only the time stays."""
    is_time = np.array([item.name == study.time_column for item in study.optional_attributes], bool)
    study = study._replace(
        predictions=cv_results.trials[FORMULA].predictions,
        predict=partial(predict_by_formula, model),
        optional_attributes=tuple(compress(study.optional_attributes, is_time)),
        optional_values=study.optional_values[:, is_time],
    )
    errors = calibrate_intervals(study).error_model
    return errors._replace(scale_models=errors.scale_models[-1:])


def _build_calibration_data(
    cv_results: CVResults, selection: Selection, model: Model, inputs: Dataset
) -> CalibrationData:
    """Collect the out-of-fold errors and their covariates. `model` was fitted to `inputs`."""
    table, folds = cv_results.plan.table, cv_results.plan.folds
    source_rows = folds.data.source_rows
    assert source_rows is not None and table.data.source_rows is not None
    rows = np.searchsorted(table.data.source_rows, source_rows)  # The folds may use a sample.

    # An attribute that does not predict the target may still predict the size of its error.
    by_importance = np.argsort(-selection.importance, kind="stable")
    dropped = by_importance[~selection.mask[by_importance]][:MAX_INTERVAL_COVARIATES].tolist()
    covariates = {
        table.names[index]: (table.attributes[index], table.data.values[rows, index])
        for index in dropped
    }
    for name, read in (table.roles.group, _read_frequent_groups), (table.roles.time, _read_times):
        if name is not None:
            attribute, values = read(table.source, name)
            covariates[name] = attribute, values[source_rows]
    columns = [values for _, values in covariates.values()]

    if table.roles.time is None:  # The row order may be the time, but new rows do not have it.
        inputs = replace(inputs, times=None)
    selected_by_importance = np.argsort(-selection.importance[selection.mask], kind="stable")
    return CalibrationData(
        inputs.take(rows),
        folds.splits,
        cv_results.with_selection.predictions,
        model.predict_values,
        selected_by_importance[:MAX_INTERVAL_COVARIATES],
        tuple(attribute for attribute, _ in covariates.values()),
        np.array(columns).reshape(len(columns), len(rows)).T,
        table.roles.group,
        table.roles.time,
    )


def _read_frequent_groups(source: Table, name: str) -> tuple[Attribute, np.ndarray]:
    """Encode only the most frequent groups, so that a model does not store every client's name."""
    column = source.parse_as(Attribute(name, "nominal"))
    codes, labels = encode_labels(column)
    frequent = sort_by_frequency(codes[codes >= 0])[:MAX_TERM_LEVELS]
    attribute = Attribute(name, "nominal", tuple(labels[int(code)] for code in frequent))
    return attribute, encode_column(column, attribute)


def _read_times(source: Table, name: str) -> tuple[Attribute, np.ndarray]:
    (attribute,) = infer_attributes(source.frame[[name]])
    return attribute, encode_column(source.frame[name], attribute)
