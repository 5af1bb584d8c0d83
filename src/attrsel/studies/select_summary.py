"""The summary of a `select`, assembled from finished fits and analyses."""

from typing import Any

import numpy as np

from attrsel.config import SelectConfig
from attrsel.evaluation.cross_validation import ALL, SELECTED, CVResults
from attrsel.evaluation.trial import FORMULA
from attrsel.inspection.analyses import Analyses
from attrsel.inspection.existing_estimates import score_test_estimates
from attrsel.intervals.calibration import Calibration
from attrsel.intervals.forecast import compute_max_coverage
from attrsel.learners.mlp.saliency import compute_saliency
from attrsel.learners.registry import DUMMY_BASELINES
from attrsel.metrics.decisions import Predictions
from attrsel.metrics.scores import METRICS
from attrsel.model.model import Model
from attrsel.model.prediction import predict_by_formula
from attrsel.preparation.table import PreparedTable
from attrsel.results.held_out import (
    Diagnostics,
    build_class_records,
    build_classification_diagnostics,
    build_regression_diagnostics,
)
from attrsel.results.selection_records import (
    AttributeRecord,
    BaselineRecord,
    BundleRecord,
    ExternalTestRecord,
    FrontPoint,
    IntervalsRecord,
    NetworkDiagram,
    RedundantGroupRecord,
    ScoresRecord,
    SelectSummary,
)
from attrsel.selectors.selection import EliminationPath, Selection
from attrsel.stats.loss_increase import LossIncrease
from attrsel.stats.scoring import Scorer
from attrsel.stats.significance import compute_stability
from attrsel.studies.final_model import FinalModel
from attrsel.studies.methods import get_learner_name
from attrsel.studies.records import build_run_record, get_evaluation_fields, get_table_fields
from attrsel.utils.monitor import Notice

MAX_DIAGRAM_INPUTS = 15  # the most that can be labelled
MIN_UNIT_WEIGHT = 0.02  # relative to the largest; the diagram omits units that decayed below it
DIAGRAM_DECIMALS = 5


def build_summary(
    cv_results: CVResults, final: FinalModel, analyses: Analyses, method: str, config: SelectConfig
) -> SelectSummary:
    plan, scorer, scores = cv_results.plan, cv_results.scorer, cv_results.scores
    table = plan.table
    selection, model, calibration = final
    importance, path = analyses.importance, selection.path
    predicted = cv_results.with_selection.predictions
    all_name = cv_results.all_name
    baselines = _build_baseline_records(cv_results) | analyses.estimates
    groups = [
        RedundantGroupRecord(
            names=[table.names[index] for index in group],
            **_to_loss_fields(importance.losses[group]),
        )
        for group in importance.redundant_groups
    ]
    has_costs = plan.costs.costs is not None
    primary_metric = plan.scoring.metrics.primary_metric
    return SelectSummary(
        **get_table_fields(table, analyses.findings),
        **get_evaluation_fields(plan, config.screen),
        **_get_test_fields(cv_results, final, baselines),
        method=method,
        learner=get_learner_name(plan.trials[SELECTED].learner),
        selected=model.selected,
        components=selection.n_components,
        attributes=_build_attribute_records(cv_results, selection, analyses),
        loss_metric=importance.metric,
        covering_groups=groups,
        bundles=_build_bundle_records(cv_results, selection, analyses),
        scores=ScoresRecord(
            all=scores[all_name], selected=scores[SELECTED], formula=scores[FORMULA]
        ),
        difference=cv_results.compare_with(all_name),
        per_class=build_class_records(scorer, predicted, table.target.levels),
        effect_size=scorer.compute_effect_size(predicted),
        beats_guessing=cv_results.beats_dummy,
        all_beat_guessing=cv_results.only_all_beat_dummy,
        baselines=baselines,
        stability=None if config.only else compute_stability(cv_results.with_selection.masks),
        mean_kept=cv_results.with_selection.mean_selected_count,
        has_costs=has_costs,
        path=path.to_steps(table.names) if path else [],
        path_metric=path.metric if path and path.metric != primary_metric else None,
        front=_find_cost_front(path, table) if path and has_costs else [],
        curve=analyses.subsets.curve,
        bargain=analyses.subsets.compact,
        alternatives=analyses.subsets.alternatives,
        derived=analyses.derived,
        effects=analyses.effects,
        currencies=model.currencies,
        otherwise=tuple(analyses.sensitivity),
        intervals=calibration and _build_intervals_record(calibration, model.selected),
        diagnostics=_build_diagnostics(cv_results, calibration),
        network=_build_network_diagram(model),
        warnings=_list_warnings(plan.monitor.notices, table, model),
        run=build_run_record("select", [config.table], config, table.compute_sha256()),
    )


def _list_warnings(notices: list[Notice], table: PreparedTable, model: Model) -> list[str]:
    """List the warnings, other than those on a column that the model does not use."""
    unused = set(table.names) - set(model.selected)
    return [
        str(notice)
        for notice in notices
        if notice.is_warning and notice.parameters.get("column") not in unused
    ]


def _build_baseline_records(cv_results: CVResults) -> dict[str, BaselineRecord]:
    return {
        name: BaselineRecord(
            title=cv_results.plan.get_baseline_title(name),
            scores=cv_results.scores[name],
            difference=cv_results.compare_with(name),
        )
        for name in cv_results.baseline_names
        if name in DUMMY_BASELINES
        or cv_results.scorer.can_score(cv_results.trials[name].predictions)
    }


def _get_test_fields(
    cv_results: CVResults, final: FinalModel, baselines: dict[str, BaselineRecord]
) -> dict[str, Any]:
    """Score the fits on all rows on the test set, if there is one."""
    plan = cv_results.plan
    if plan.test_set is None:
        return {}
    data = plan.test_set.data
    scorer = Scorer.from_table(data, plan.scoring.metrics)
    model = final.model
    values = data.select_attributes(final.selection.mask).values
    selected = Predictions.from_outputs(model.predict_values(values), model.decision_weights)
    formula = Predictions.from_outputs(predict_by_formula(model, values), model.decision_weights)
    from_all = cv_results.predict_test_set(ALL) if ALL in cv_results.trials else selected
    predicted = selected.decisions
    baseline_scores = {
        name: score_test_estimates(baseline.title, plan)
        if baseline.estimates
        else scorer.compute_scores(*cv_results.predict_test_set(name))
        for name, baseline in baselines.items()
    }
    details = ExternalTestRecord(
        data=plan.test_set.name,
        rows=data.n_rows,
        difference=scorer.compare(predicted, from_all.decisions),
        baselines={name: scores for name, scores in baseline_scores.items() if scores},
        per_class=build_class_records(scorer, predicted, plan.table.target.levels),
    )
    test = ScoresRecord(
        all=scorer.compute_scores(*from_all),
        selected=scorer.compute_scores(*selected),
        formula=scorer.compute_scores(*formula),
    )
    return {"test": test, "test_table": details}


def _to_loss_fields(loss: LossIncrease | None) -> dict[str, Any]:
    keys = "loss_if_dropped", "loss_low", "loss_high", "p_value"
    return {} if loss is None else dict(zip(keys, loss, strict=True))


def _build_attribute_records(
    cv_results: CVResults, selection: Selection, analyses: Analyses
) -> list[AttributeRecord]:
    """List the selected attributes first, and then by importance."""
    table, costs = cv_results.plan.table, cv_results.plan.costs
    effects = {effect.name: effect for effect in analyses.effects}
    bundles = {index: name for name, members in costs.bundles.items() for index in members}
    selection_frequency = cv_results.with_selection.masks.mean(axis=0)
    std = selection.importance_std
    records = []
    for index in np.lexsort((-selection.importance, ~selection.mask)).tolist():
        effect = effects.get(table.names[index])
        record = AttributeRecord(
            name=table.names[index],
            kind=table.attributes[index].kind,
            **_to_loss_fields(analyses.importance.losses.get((index,))),
            importance=float(selection.importance[index]),
            spread=None if std is None else float(std[index]),
            direction=effect.direction if effect else None,
            direction_of=effect.direction_of if effect else None,
            selected=bool(selection.mask[index]),
            selected_share=float(selection_frequency[index]),
            stand_ins=[table.names[other] for other in analyses.subsets.surrogates.get(index, [])],
            cost=costs.sum_costs([index]),
            bundle=bundles.get(index),
        )
        records.append(record)
    return records


def _build_bundle_records(
    cv_results: CVResults, selection: Selection, analyses: Analyses
) -> list[BundleRecord]:
    table, costs = cv_results.plan.table, cv_results.plan.costs
    return [
        BundleRecord(
            name=name,
            attributes=[table.names[index] for index in members],
            selected=bool(selection.mask[members[0]]),
            cost=costs.sum_costs(members),
            **_to_loss_fields(analyses.importance.losses.get(members)),
        )
        for name, members in costs.bundles.items()
    ]


def _build_intervals_record(calibration: Calibration, selected: list[str]) -> IntervalsRecord:
    errors, actual, predicted, _, has_extreme_target = calibration
    assert errors.n_errors is not None
    optional = [attribute.name for attribute in errors.optional_attributes]
    names = ["", *selected, *optional]  # Column 0 is the prediction.
    covariates = [names[term.column] for term in errors.scale_models[0].terms if term.column]
    has_total = errors.transform.is_nonnegative and actual.any()
    return IntervalsRecord(
        independent_rows=errors.n_errors,
        supported_coverage=compute_max_coverage(errors.n_errors),
        vary_with=list(dict.fromkeys(covariates)),
        optional=optional,
        share_of_total=float(predicted.sum() / actual.sum()) if has_total else None,
        are_log_ratios=errors.transform.is_log_ratio,
        drift=None if errors.drift is None else errors.drift.significant_shift,
        wild_target=has_extreme_target,
    )


def _find_cost_front(path: EliminationPath, table: PreparedTable) -> list[FrontPoint]:
    """Find the Pareto front: the subsets that score better than every cheaper one."""
    sign = METRICS[path.metric].sign
    front: list[FrontPoint] = []
    for step in reversed(range(len(path.counts))):
        score = float(path.scores[step])
        if path.counts[step] and (not front or sign * score > sign * front[-1].score):
            names = table.get_names(path.get_mask(step))
            front.append(FrontPoint(cost=float(path.costs[step]), score=score, selected=names))
    return front


def _build_diagnostics(cv_results: CVResults, calibration: Calibration | None) -> Diagnostics:
    if calibration is not None:
        return build_regression_diagnostics(calibration)
    folds = cv_results.plan.folds
    rows = slice(folds.first_repeat_size)  # so that each row counts once
    decisions, probabilities = cv_results.with_selection.held_out
    return build_classification_diagnostics(
        folds.actual[rows], decisions[rows], probabilities[rows]
    )


def _build_network_diagram(model: Model) -> NetworkDiagram | None:
    """Describe the best tanh network, with one input for each of its most important attributes."""
    if model.ensemble is None:
        return None
    best = 0  # Members are sorted by their tuning loss.
    saliency_inputs = model.ensemble.build_saliency_inputs()
    importances = compute_saliency("garson", saliency_inputs)[best]
    indices = np.argsort(-importances, kind="stable")[:MAX_DIAGRAM_INPUTS]
    layers = saliency_inputs.layers
    first = saliency_inputs.input_statistics.compute_signed_signal_std(layers[0])[best]
    last = layers[-1][best]
    max_outgoing = np.abs(last).max(axis=1)
    units = np.flatnonzero(max_outgoing >= MIN_UNIT_WEIGHT * max_outgoing.max())

    is_projected = model.projection is not None
    names = model.selected if model.projection is None else model.projection.names
    n_outputs = last.shape[1]  # With two classes, only the second has an output.
    return NetworkDiagram(
        inputs=[names[index] for index in indices],
        unsigned=[not is_projected and model.attributes[i].kind == "nominal" for i in indices],
        outputs=list(model.target.levels[-n_outputs:]) or [model.target.name],
        linear=(units < model.ensemble.networks.architecture.n_linear).tolist(),
        first=first[np.ix_(indices, units)].astype(float).round(DIAGRAM_DECIMALS).tolist(),
        last=last[units].astype(float).round(DIAGRAM_DECIMALS).tolist(),
    )
