"""`select`: the whole selection repeated inside every outer fold, and once on all rows."""

import math
from dataclasses import replace
from functools import partial

import pandas as pd

from attrsel.config import SelectConfig
from attrsel.data.conversion import to_values
from attrsel.evaluation.cross_validation import (
    ALL,
    CV_STAGE,
    SELECTED,
    CVResults,
    EvaluationPlan,
    create_trial,
    cross_validate,
)
from attrsel.evaluation.runner import Runner
from attrsel.evaluation.scoring import build_scoring_config
from attrsel.evaluation.trial import FOREST, FORMULA
from attrsel.inspection.analyses import ANALYSIS_STAGES, run_analyses
from attrsel.inspection.existing_estimates import check_estimates
from attrsel.io.columns import TypeScope
from attrsel.io.formats.registry import get_output_format
from attrsel.learners.base import Learner, Predictor, estimate_fit_seconds
from attrsel.learners.ensemble.learner import EnsembleLearner
from attrsel.model.model import Model
from attrsel.model_selection.outer_folds import OuterFolds
from attrsel.preparation.arrays import merge_arrays
from attrsel.preparation.costs import read_costs
from attrsel.preparation.table import PreparedTable, prepare_data
from attrsel.report.sections.selection import SELECT_REPORT
from attrsel.results.selection import SelectResult, get_select_file_names
from attrsel.results.selection_records import SelectSummary
from attrsel.selectors.base import KeepAll
from attrsel.studies.compilation import compile_in_parallel
from attrsel.studies.final_model import fit_final_model
from attrsel.studies.methods import Method, build_constraints, resolve_learner, resolve_method
from attrsel.studies.records import build_held_out_rows
from attrsel.studies.saving import run_and_save
from attrsel.studies.select_summary import build_summary
from attrsel.utils.monitor import RunMonitor
from attrsel.utils.options import expand_config
from attrsel.utils.parallel import limit_blas_threads, resolve_n_jobs

MIN_BUDGET_FOLDS = 3  # the fewest that still give the variance of a score
JOB_BUDGET_FRACTION = 0.8  # The rest is for the baselines, the analyses and the summary.


@expand_config(SelectConfig)
def select(config: SelectConfig) -> SelectResult:
    """Choose attributes, and measure on unseen rows what is lost without the rest.

    Selection on all rows gives the attributes and the model. It is repeated on each outer fold's
    training rows, which gives the accuracy; among nearly tied subsets, the one closest to the
    folds' subsets is returned. The same folds score the learner on all attributes, the baselines,
    smaller subsets and the loss without each attribute. Screening comes first and sees every row:
    it excludes leaks, identifiers and outliers, and decides how the rows are split.

    Parameters
    ----------
    table : str, path-like, DataFrame or other table
        A file, "example:NAME", or a table in memory.
    {options}

    Returns
    -------
    SelectResult
        The kept attributes, the held-out scores and predictions, and the model.

    Examples
    --------
    >>> import attrsel
    >>> result = attrsel.select("example:wine", folds=3)
    >>> bool(result.scores.loc["selected", "accuracy"] > 0.9)
    True
    >>> attrsel.select("example:wine", method=attrsel.ReliefF(2, n_neighbors=5), folds=3).selected
    ['flavanoids', 'od280/od315_of_diluted_wines']

    With X and y, and scikit-learn's own estimator and splitter:

    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.model_selection import KFold
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> "bmi" in attrsel.select(X, y, learner=LinearRegression(), folds=KFold(3)).selected
    True
    """
    config = merge_arrays(config)
    get_output_format(config.format)  # An unknown format must raise before the run.
    sources = config.table, config.costs, config.test
    file_names = get_select_file_names(config.format)
    return run_and_save(partial(run_selection, config), config, sources, file_names)


def run_selection(config: SelectConfig, runner: Runner) -> SelectResult:
    config, method = resolve_method(config)
    learner = resolve_learner(config.learner)
    runner.prefers_processes = learner.holds_gil

    table = prepare_data(config, runner.monitor)
    plan = plan_evaluation(table, method, learner, config, runner.monitor)
    compile_in_parallel(config.n_jobs)
    (cv_results,) = cross_validate([plan], runner)
    with limit_blas_threads():
        final = fit_final_model(cv_results, runner)
        analyses = run_analyses(cv_results, final.selection, final.model, config, runner)
        summary = build_summary(cv_results, final, analyses, method.name, config)  # Fits nothing.
    return _build_result(summary, final.model, cv_results, config.format)


def plan_evaluation(
    table: PreparedTable,
    method: Method,
    learner: Learner[Predictor],
    config: SelectConfig,
    monitor: RunMonitor,
) -> EvaluationPlan:
    """Check the remaining options, and plan trials with selection, without it, and of baselines."""
    if config.only:
        monitor.add_notice("user_specified_subset")
    costs = read_costs(table, config, monitor)
    constraints = build_constraints(table, method, config, costs)
    folds = table.plan_folds(config.folds, config.repeats, config.seed)
    if _compute_job_budget(config, folds) < estimate_fit_seconds(table.data):
        monitor.add_notice("search_reduced")
        folds = table.plan_folds(config.folds or MIN_BUDGET_FOLDS, config.repeats or 1, config.seed)
    scoring = build_scoring_config(table, config, folds)
    plan = EvaluationPlan(table, folds, scoring, monitor, costs=costs)
    plan.check_learner(learner)
    check_estimates(plan)
    plan.add_test_set(config.test, config)

    trial = create_trial(method.selector, learner, constraints, scoring, config.seed)
    trial = replace(trial, time_budget=_compute_job_budget(config, folds), tuning_cache={})
    # The ensemble on all attributes contains the forest baseline, unless that needs a threshold.
    has_forest = isinstance(learner, EnsembleLearner) and scoring.decision_metric is None
    forest = (FOREST,) if has_forest else ()
    if method.selector == KeepAll():
        plan.trials[SELECTED] = replace(trial, member_names=(FORMULA, *forest))
    else:
        plan.trials[SELECTED] = replace(trial, member_names=(FORMULA,))
        plan.trials[ALL] = replace(trial, selector=KeepAll(), member_names=forest)
    plan.add_baselines(config.seed)
    analysis_steps = dict.fromkeys(ANALYSIS_STAGES, len(folds.splits))
    monitor.plan_stages({CV_STAGE: plan.count_jobs(), **analysis_steps})
    return plan


def _compute_job_budget(config: SelectConfig, folds: OuterFolds) -> float:
    """Return the seconds that one selection and fit may take."""
    if config.time_budget is None:
        return math.inf
    # Each split has a job with selection and one without, and one job fits the final model.
    n_learner_jobs = 2 * len(folds.splits) + 1
    jobs_per_thread = math.ceil(n_learner_jobs / resolve_n_jobs(config.n_jobs))
    return JOB_BUDGET_FRACTION * config.time_budget / jobs_per_thread


def _build_result(
    summary: SelectSummary, model: Model, cv_results: CVResults, file_format: str
) -> SelectResult:
    table = cv_results.plan.table
    reduced = _reduce_table(table, model, "columns")
    scope = get_output_format(file_format).type_scope
    if scope == "text" and table.source.has_decimal_commas([*model.selected, table.target.name]):
        scope = "cells"  # In a comma-separated file, 1,234 would be read back as an integer.
    return SelectResult(
        summary,
        SELECT_REPORT,
        model,
        reduced=reduced,
        reduced_format=file_format,
        reduced_to_save=reduced if scope == "columns" else _reduce_table(table, model, scope),
        held_out=build_held_out_rows(cv_results.plan),
        predicted=cv_results.with_selection.held_out,
        predicted_from_all=cv_results.with_all.held_out,
    )


def _reduce_table(table: PreparedTable, model: Model, scope: TypeScope) -> pd.DataFrame:
    """Return the source's selected columns, or their principal components, and its target."""
    names = [*model.selected, table.target.name]
    components = None
    if model.projection is not None:
        names = [table.target.name]
        values = to_values(table.source.frame[model.selected], model.attributes).values
        components = pd.DataFrame(
            model.projection.transform(values), columns=model.projection.names
        )
    cells = table.source.get_original_cells(names, scope)
    return pd.concat([components, cells], axis=1).set_axis(table.index)
