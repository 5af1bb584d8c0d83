"""`run_analyses`: every analysis of a `select`, in order."""

from typing import NamedTuple

import numpy as np

from attrsel.config import SelectConfig
from attrsel.evaluation.cross_validation import CVResults
from attrsel.evaluation.runner import Runner
from attrsel.inspection import loco, sensitivity, subset_curve
from attrsel.inspection.derived_features import find_derived_attributes
from attrsel.inspection.existing_estimates import score_estimates
from attrsel.inspection.partial_dependence import compute_partial_dependence
from attrsel.metrics.scores import find_rare_class
from attrsel.model.model import Model
from attrsel.model_selection.splits import sample_rows
from attrsel.results.selection_records import (
    BaselineRecord,
    DerivedRecord,
    Effect,
    SensitivityRecord,
)
from attrsel.screening.findings import Finding
from attrsel.selectors.selection import Selection
from attrsel.stats.association import find_surrogates
from attrsel.utils.parallel import resolve_n_jobs, start_in_background

ANALYSIS_STAGES = (loco.STAGE, subset_curve.STAGE, sensitivity.STAGE)
MAX_SAMPLE_ROWS = 2000  # Quantiles and correlations have converged by then.
MAX_WITH_SURROGATES = 100  # selected attributes; each is compared with every other attribute


class Analyses(NamedTuple):
    importance: loco.LocoImportance
    subsets: subset_curve.SubsetScores
    effects: list[Effect]
    derived: list[DerivedRecord]
    estimates: dict[str, BaselineRecord]
    findings: list[Finding]
    sensitivity: list[SensitivityRecord]


def run_analyses(
    cv_results: CVResults, selection: Selection, model: Model, config: SelectConfig, runner: Runner
) -> Analyses:
    """Analyse the final `selection` and its `model`, with further fits on the outer folds."""
    table = cv_results.plan.table
    mask = selection.mask
    sample = sample_rows(table.data, MAX_SAMPLE_ROWS)
    order = np.argsort(-selection.importance[mask], kind="stable")  # among the selected attributes
    by_importance = np.flatnonzero(mask)[order]

    def describe_model() -> tuple[list[Effect], list[DerivedRecord]]:
        rare_class = find_rare_class(table.data)
        inputs = sample.select_attributes(mask)
        effects = compute_partial_dependence(model, inputs, order, rare_class)
        return effects, find_derived_attributes(sample, table.names, mask, by_importance)

    # It needs no refit, and so fills the cores that the folds leave idle.
    get_description = start_in_background(describe_model, resolve_n_jobs(runner.n_jobs))
    importance = loco.compute_loco_importance(cv_results, selection, runner)
    surrogates = find_surrogates(sample, by_importance[:MAX_WITH_SURROGATES])
    subsets = subset_curve.score_subsets(cv_results, selection, surrogates, runner)
    runner.monitor.report_progress(sensitivity.STAGE)
    estimates = score_estimates(cv_results, model)
    screened, dominant = sensitivity.collect_findings(cv_results, mask, importance, config)
    records = sensitivity.score_alternatives(cv_results, screened, dominant, config, runner)
    effects, derived = get_description()
    return Analyses(importance, subsets, effects, derived, estimates, screened + dominant, records)
