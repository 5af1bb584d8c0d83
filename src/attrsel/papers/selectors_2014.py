"""Choudhary, Shinde, Kannan and Venkatraman (2014): six selectors with Weka's MLP."""

from dataclasses import replace
from functools import partial

from attrsel.config import Config2014, TableConfig
from attrsel.evaluation.runner import CrossValidation, Runner
from attrsel.evaluation.trial import Trial, TrialResult
from attrsel.io.read import read_table
from attrsel.learners.weka_mlp import WekaMLPLearner
from attrsel.model_selection.outer_folds import OuterFolds
from attrsel.preparation.table import prepare_data
from attrsel.report.sections.papers import ABBREVIATIONS, REPORT_2014
from attrsel.results.base import TABLE_FILES
from attrsel.results.reproductions import AccuracyRecord, Paper2014Result, Summary2014
from attrsel.selectors.base import KeepAll
from attrsel.selectors.registry import METHODS
from attrsel.studies.records import build_run_record
from attrsel.studies.saving import run_and_save
from attrsel.utils.cluster import Job
from attrsel.utils.options import expand_config

# Accuracy in percent, for the methods in the order of ABBREVIATIONS.
TABLE_2 = {
    "credit-g": (71.6, 73.8, 73.9, 73.9, 73.9, 73.4, 73.6),
    "diabetes": (75.39, 75.78, 75.78, 75.52, 75.78, 76.17, 75.91),
    "glass": (67.76, 70.09, 70.09, 70.09, 70.09, 67.76, 70.56),
    "heart-c": (80.86, 83.49, 83.49, 83.49, 83.49, 81.85, 84.16),
    "labor": (85.96, 85.96, 87.72, 85.96, 84.21, 85.96, 85.96),
    "vote": (94.71, 94.94, 96.09, 96.09, 96.09, 95.71, 95.17),
    "zoo": (96.03, 96.04, 96.04, 96.04, 96.04, 96.04, 96.04),
}
NESTED_STAGE = "selecting inside the folds"
PRESELECTED_STAGE = "cross-validating after selection"


@expand_config(Config2014)
def reproduce_2014(config: Config2014) -> Paper2014Result:
    """Run the experiment behind Table 2 of Choudhary, Shinde, Kannan and Venkatraman (2014).

    The paper does not say whether selection saw the test folds, so both readings are run. It
    needs the seven public UCI examples.

    Parameters
    ----------
    {options}

    Returns
    -------
    Paper2014Result
        For each data set and method, the paper's accuracy and ours under both readings.

    Examples
    --------
    >>> import attrsel
    >>> attrsel.reproduce_2014().table.shape  # doctest: +SKIP
    (49, 6)
    """
    return run_and_save(partial(_run_experiment, config), config, [], TABLE_FILES)


def _run_experiment(config: Config2014, runner: Runner) -> Paper2014Result:
    runner.monitor.report_progress("preparing the data")
    nested = {}
    for name in TABLE_2:
        # Every row and column is used, including zoo's identifier.
        table_config = TableConfig(read_table(f"example:{name}"), screen=False)
        data = prepare_data(table_config, max_duplicate_fraction=1.0).data
        folds = OuterFolds.plan(data, n_folds=10, n_repeats=1, seed=config.seed, like_weka=True)
        for method in ABBREVIATIONS:
            trial = Trial(METHODS[method], WekaMLPLearner(), seed=config.seed)
            nested[name, method] = CrossValidation(trial, folds)

    # Only the first stage runs the selectors, so it takes about 75% of the time.
    runner.monitor.plan_stages({NESTED_STAGE: 75, PRESELECTED_STAGE: 25})
    validations = list(nested.values())
    selection_jobs = [Job(trial.select, folds.data) for trial, folds in validations]
    inside_folds, selections = runner.cross_validate(NESTED_STAGE, validations, selection_jobs)
    mlp_only = Trial(KeepAll(), WekaMLPLearner(), seed=config.seed)
    preselected = [
        CrossValidation(mlp_only, replace(folds, data=selection.reduce(folds.data)))
        for (_, folds), selection in zip(validations, selections, strict=True)
    ]
    before_cv, _ = runner.cross_validate(PRESELECTED_STAGE, preselected)

    records = [
        AccuracyRecord(
            data=name,
            method=method,
            paper=TABLE_2[name][list(ABBREVIATIONS).index(method)],
            before_cv=_compute_accuracy_percent(before_cv[index], folds),
            inside_folds=_compute_accuracy_percent(inside_folds[index], folds),
            kept=inside_folds[index].mean_input_count,
        )
        for index, ((name, method), (_, folds)) in enumerate(nested.items())
    ]
    run = build_run_record("reproduce", ["2014"], config)
    return Paper2014Result(Summary2014(accuracy_percent=records, run=run), REPORT_2014)


def _compute_accuracy_percent(result: TrialResult, folds: OuterFolds) -> float:
    return 100 * float((result.predictions.argmax(axis=1) == folds.actual).mean())
