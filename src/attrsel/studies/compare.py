"""`compare`: methods × data sets on shared folds, with selection inside the folds."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from attrsel.config import DEFAULT_METHODS, CompareConfig, MethodLike
from attrsel.data.scaling import compute_spearman_matrix
from attrsel.evaluation.cross_validation import (
    CV_STAGE,
    CVResults,
    EvaluationPlan,
    create_trial,
    cross_validate,
)
from attrsel.evaluation.runner import Runner
from attrsel.evaluation.scoring import build_scoring_config
from attrsel.learners.base import Learner, Predictor
from attrsel.learners.registry import NETWORKS
from attrsel.preparation.arrays import merge_arrays
from attrsel.preparation.multiple_tables import list_tables, list_test_tables, prepare_tables
from attrsel.report.sections.comparison import COMPARE_REPORT
from attrsel.results.comparison import (
    COMPARE_FILES,
    BaselineScores,
    CompareResult,
    CompareSummary,
    DatasetRecord,
    MethodRecord,
    RanksRecord,
)
from attrsel.results.held_out import build_class_records
from attrsel.selectors.base import KeepAll
from attrsel.selectors.selection import NO_SELECTION
from attrsel.stats.scoring import Scorer
from attrsel.stats.significance import (
    SIGNIFICANCE_LEVEL,
    compute_chance_p_value,
    compute_stability,
    run_friedman_test,
)
from attrsel.studies.compilation import compile_in_parallel
from attrsel.studies.methods import (
    Method,
    build_constraints,
    get_learner_name,
    resolve_learner,
    resolve_methods,
)
from attrsel.studies.records import (
    build_held_out_rows,
    build_run_record,
    get_evaluation_fields,
    get_table_fields,
)
from attrsel.studies.saving import run_and_save
from attrsel.utils.exceptions import InputError, format_option, get_choice
from attrsel.utils.monitor import RunMonitor
from attrsel.utils.options import expand_config

DEFAULT_LEARNER = "network"  # as in the 2014 paper, which compares selectors before a network


@expand_config(CompareConfig)
def compare(config: CompareConfig) -> CompareResult:
    """Score selection methods against no selection, on shared folds of one or more tables.

    No selection is the method "none", and is always run. `keep` applies to the methods that can
    keep a given number, and `search` to those that search. A column in `ignore`, `require`,
    `nominal` or `numeric` applies to the tables that have it.

    Parameters
    ----------
    table : table, list of tables, or mapping of str to table
        Each is a file, "example:NAME", or a table in memory.
    {options}

    Returns
    -------
    CompareResult
        Each method's held-out score on each table, and its difference from no selection.

    Examples
    --------
    >>> import attrsel
    >>> methods = ["cfs", attrsel.PrincipalComponents(variance=0.8)]
    >>> attrsel.compare("example:wine", methods=methods, folds=3).table["method"].tolist()
    ['none', 'cfs', 'pca:variance=0.8']
    """
    # Beside several tables, or with a single item, a list gives target names instead of y.
    table = list_tables(config.table)[0][0]
    is_one_in_memory = table is config.table and not isinstance(table, str | os.PathLike)
    is_one_name = isinstance(config.target, list | tuple) and len(config.target) == 1
    if is_one_in_memory and not is_one_name:
        config = merge_arrays(config)
    sources = [*list_tables(config.table)[0], *list_test_tables(config)]
    return run_and_save(partial(run_comparison, config), config, sources, COMPARE_FILES)


def run_comparison(config: CompareConfig, runner: Runner) -> CompareResult:
    config, requested = resolve_methods(config, _list_methods(config.methods))
    reference = Method(NO_SELECTION, KeepAll())
    methods = list({method.name: method for method in (reference, *requested)}.values())
    names = [method.name for method in methods]
    learner = resolve_learner(config.learner, DEFAULT_LEARNER)
    runner.prefers_processes = learner.holds_gil

    plans = plan_comparison(methods, learner, config, runner.monitor)
    compile_in_parallel(config.n_jobs)
    all_results = cross_validate(plans, runner)

    datasets = [_build_dataset_record(results, names, config) for results in all_results]
    tests = tuple(test for test in list_test_tables(config) if test is not None)
    recorded_config = replace(config, methods=",".join(names), test=tests)
    summary = CompareSummary(
        methods=names,
        network=config.network,
        learner=get_learner_name(learner, DEFAULT_LEARNER),
        datasets=datasets,
        ranks=_rank_methods(datasets, names),
        agreement=_compute_agreement(all_results, methods),
        run=build_run_record("compare", list_tables(config.table)[0], recorded_config),
    )
    held_out = {plan.table.name: build_held_out_rows(plan) for plan in plans}
    predicted = {
        (results.plan.table.name, name): results.trials[name].held_out
        for results in all_results
        for name in names
    }
    return CompareResult(summary, COMPARE_REPORT, held_out, predicted)


def _list_methods(methods: Any) -> list[MethodLike]:
    if isinstance(methods, str):
        return list(methods.split(","))
    if hasattr(methods, "fit"):
        return [methods]
    return list(() if methods is None else methods) or list(DEFAULT_METHODS)


def plan_comparison(
    methods: list[Method], learner: Learner[Predictor], config: CompareConfig, monitor: RunMonitor
) -> list[EvaluationPlan]:
    """Plan each table. The methods select for `learner`, and `network` may score their subsets."""
    scored = learner
    if config.network != CompareConfig.network:
        scored = get_choice(NETWORKS, config.network, "network")
        if config.learner is not None:
            raise InputError(
                f"Give {format_option('network')} or {format_option('learner')}, not both."
            )
    plans = []
    tables = list(prepare_tables(config, monitor, like_weka=scored.needs_weka_folds))
    for (table, table_monitor), test in zip(tables, list_test_tables(config), strict=True):
        folds = table.plan_folds(config.folds, config.repeats, config.seed, scored.needs_weka_folds)
        scoring = build_scoring_config(table, config, folds)
        plan = EvaluationPlan(table, folds, scoring, table_monitor)
        plan.check_learner(learner)
        plan.add_test_set(test, config)
        # The first method selects nothing and is quick, so it goes last to fill idle cores.
        for method in *methods[1:], methods[0]:
            constraints = build_constraints(table, method, config)
            trial = create_trial(method.selector, learner, constraints, scoring, config.seed)
            plan.trials[method.name] = replace(trial, learner=scored)
        plan.add_baselines(config.seed)
        plans.append(plan)
    monitor.plan_stages({CV_STAGE: sum(plan.count_jobs() for plan in plans)})
    return plans


def _build_dataset_record(
    results: CVResults, names: list[str], config: CompareConfig
) -> DatasetRecord:
    plan, scorer = results.plan, results.scorer
    reference = results.trials[NO_SELECTION].predictions
    n_comparisons = max(len(names) - 1, 1)
    test_scores, test_differences = {}, {}
    if plan.test_set is not None:
        test_scorer = Scorer.from_table(plan.test_set.data, plan.scoring.metrics)
        predicted = {name: results.predict_test_set(name) for name in results.trials}
        test_scores = {name: test_scorer.compute_scores(*predicted[name]) for name in predicted}
        test_differences = {
            name: test_scorer.compare(
                predicted[name].decisions, predicted[NO_SELECTION].decisions, n_comparisons
            )
            for name in names
        }

    methods = {}
    for name in names:
        trial = results.trials[name]
        methods[name] = MethodRecord(
            scores=results.scores[name],
            difference=scorer.compare(trial.predictions, reference, n_comparisons),
            kept=trial.mean_selected_count,
            inputs=trial.mean_input_count,
            seconds=float(sum(fold.seconds for fold in trial.folds)),
            stability=compute_stability(trial.masks),
            selected_share=trial.masks.mean(axis=0).tolist(),
            per_class=build_class_records(scorer, trial.predictions, plan.table.target.levels),
            test=test_scores.get(name),
            test_difference=test_differences.get(name),
        )
    baselines = {
        name: BaselineScores(
            title=plan.get_baseline_title(name),
            scores=results.scores[name],
            test=test_scores.get(name),
        )
        for name in results.baseline_names
        if scorer.can_score(results.trials[name].predictions)
    }
    min_p_value = min(
        compute_chance_p_value(scorer.jackknife, results.trials[name].predictions) for name in names
    )
    return DatasetRecord(
        **get_table_fields(plan.table),
        **get_evaluation_fields(plan, config.screen),
        metric=plan.scoring.metrics.primary_metric,
        attributes=plan.table.names,
        methods=methods,
        baselines=baselines,
        data_sha256=plan.table.compute_sha256(),
        beats_guessing=min_p_value * len(names) < SIGNIFICANCE_LEVEL,  # Bonferroni
    )


def _rank_methods(datasets: list[DatasetRecord], names: list[str]) -> RanksRecord | None:
    if len(datasets) < 2 or len(names) < 2:
        return None
    scores = [[dataset.get_merit(dataset.methods[name]) for name in names] for dataset in datasets]
    test = run_friedman_test(np.array(scores))
    return RanksRecord(
        average=dict(zip(names, test.average_ranks.tolist(), strict=True)),
        friedman_p=test.p_value,
        critical_difference=test.critical_difference,
    )


def _compute_agreement(
    all_results: list[CVResults], methods: list[Method]
) -> dict[str, dict[str, float]] | None:
    """Average the rank correlations of the methods' importances over folds, then data sets."""
    names = [method.name for method in methods if method.selector.drops_attributes]
    if len(names) < 2:
        return None
    by_dataset = []
    for results in all_results:
        by_fold = zip(*(results.trials[name].folds for name in names), strict=True)
        importances = [np.column_stack([fold.importance for fold in folds]) for folds in by_fold]
        by_dataset.append(np.mean(list(map(compute_spearman_matrix, importances)), axis=0))
    correlations = np.mean(by_dataset, axis=0).tolist()  # (n_methods, n_methods)
    return {
        name: dict(zip(names, row, strict=True))
        for name, row in zip(names, correlations, strict=True)
    }
