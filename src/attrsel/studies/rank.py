"""`rank`: one method on all rows, with no estimate of accuracy."""

from dataclasses import replace

import numpy as np

from attrsel.config import RankConfig
from attrsel.evaluation.cross_validation import create_trial
from attrsel.evaluation.runner import Runner
from attrsel.evaluation.scoring import build_scoring_config
from attrsel.preparation.arrays import merge_arrays
from attrsel.preparation.table import prepare_data
from attrsel.report.sections.columns import RANK_REPORT
from attrsel.results.ranking import RankedAttribute, RankResult, RankSummary
from attrsel.selectors.base import Ranker
from attrsel.selectors.selection import Selection
from attrsel.studies.methods import (
    build_constraints,
    get_learner_name,
    resolve_learner,
    resolve_methods,
)
from attrsel.studies.records import get_table_fields
from attrsel.utils.cluster import Job
from attrsel.utils.exceptions import InputError, format_option
from attrsel.utils.options import expand_config


@expand_config(RankConfig)
def rank(config: RankConfig) -> RankResult:
    """Put the attributes in order, on all rows and with no estimate of accuracy.

    A ranker such as "infogain" trains no network, and selects only if told how many to keep.

    Parameters
    ----------
    table : str, path-like, DataFrame or other table
        A file, "example:NAME", or a table in memory.
    {options}

    Returns
    -------
    RankResult
        Each attribute's rank and importance.

    Examples
    --------
    >>> import attrsel
    >>> attrsel.rank("example:wine", method="infogain").attributes.index[0]
    'flavanoids'
    """
    config, (method,) = resolve_methods(merge_arrays(config), [config.method])
    learner = resolve_learner(config.learner)
    runner = Runner(config.n_jobs)
    table = prepare_data(config, runner.monitor)
    constraints = build_constraints(table, method, config)

    selector = method.selector
    is_ranking_only = False
    if isinstance(selector, Ranker) and not (selector.n_features_to_select or selector.tolerance):
        # Keeping all attributes skips the networks that would choose the subset size.
        selector = replace(selector, n_features_to_select=len(table.names))
        is_ranking_only = True
    if config.learner is not None and (is_ranking_only or not selector.uses_learner):
        raise InputError(f"{method.name} ranks without a learner. Omit {format_option('learner')}.")
    scoring = build_scoring_config(table, config)
    trial = create_trial(selector, learner, constraints, scoring, config.seed)
    (selection,) = runner.run("ranking", [Job(trial.select, table.data)])

    if selection.is_undecided is not None and (names := table.get_names(selection.is_undecided)):
        runner.monitor.add_notice("undecided_attributes", names=names)
    importances = selection.importance.astype(float).tolist()
    attributes = [
        RankedAttribute(rank=rank, name=table.names[index], importance=importances[index])
        for rank, index in enumerate(_sort_attributes(selection), start=1)
    ]
    summary = RankSummary(
        **get_table_fields(table),
        method=method.name,
        learner=get_learner_name(learner),
        selected=None if is_ranking_only else table.get_names(selection.mask),
        components=selection.n_components,
        finds_signal=selection.finds_signal,
        attributes=attributes,
        notes=list(map(str, runner.monitor.notices)),
    )
    return RankResult(summary, RANK_REPORT)


def _sort_attributes(selection: Selection) -> list[int]:
    """Sort indices by elimination order, or else the selected attributes first by importance."""
    if selection.path is not None:
        return np.argsort(selection.path.ranks).tolist()
    tie_breakers = [] if selection.ranks is None else [selection.ranks]
    return np.lexsort((*tie_breakers, -selection.importance, ~selection.mask)).tolist()
