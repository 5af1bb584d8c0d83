"""Columns that already estimate the target, scored on the same rows as the model."""

from functools import partial
from typing import NamedTuple

import numpy as np

from attrsel.data.conversion import encode_column
from attrsel.data.encoding import encode_one_hot
from attrsel.data.schema import Attribute
from attrsel.evaluation.cross_validation import ALL, SELECTED, CVResults, EvaluationPlan
from attrsel.evaluation.test_set import TestSet
from attrsel.evaluation.trial import FORMULA
from attrsel.io.layout import find_unused_names
from attrsel.learners.mlp.ensemble import mask_invalid_estimates
from attrsel.learners.mlp.learner import find_estimate_attribute
from attrsel.learners.registry import BASELINES
from attrsel.model.model import Model
from attrsel.model.prediction import get_unprojected_ensemble
from attrsel.model_selection.splits import NO_ROWS, Split
from attrsel.preparation.table import PreparedTable
from attrsel.results.selection_records import BaselineRecord, ExistingEstimatesRecord
from attrsel.screening.column_names import ESTIMATE_NAME, has_pattern
from attrsel.stats.scoring import Scorer, Scores
from attrsel.utils.exceptions import InputError, annotate_errors, format_option

MIN_ROWS = 3  # Fewer give no variance of a difference.
# An attribute counts as an estimate if its error is at most this fraction of the dummy baseline's.
# Any column that stays near the median reaches 1.
MAX_DUMMY_ERROR_FRACTION = 0.9
MAX_ERROR_RATIO = 1.25  # to the model's error, for an estimate that the user did not name


class _Estimates(NamedTuple):
    scorer: Scorer  # of the test rows that have an estimate
    is_observed: np.ndarray  # (n_test_rows,) mask of those rows
    predicted: np.ndarray  # (n_observed,) or (n_observed, n_classes)


def check_estimates(plan: EvaluationPlan) -> None:
    """Raise, before anything is fitted, if a column of the option `baseline` cannot be scored."""
    table = plan.table
    for name in table.roles.baselines:
        with annotate_errors(format_option("baseline")):
            if _read_estimates(name, plan) is None:
                kind = "classes" if table.data.is_classification else "numbers"
                raise InputError(
                    f"too few held-out rows have an estimate in {name!r}. "
                    f"It must hold {kind} like those of {table.target.name!r}."
                )


def score_estimates(cv_results: CVResults, model: Model) -> dict[str, BaselineRecord]:
    """Score the `baseline` columns, and any competitive attribute that is named as an estimate."""
    table = cv_results.plan.table
    ensemble = get_unprojected_ensemble(model)
    correction = None if ensemble is None else ensemble.correction
    corrected = None if correction is None else model.selected[correction.attribute]
    # Values cannot show a column's unit, so its name must say that it is an estimate.
    candidates = [
        attribute.name
        for attribute in table.attributes
        if attribute.kind == "numeric" and has_pattern(attribute.name, ESTIMATE_NAME)
    ]
    detected = corrected, _find_closest_attribute(table, table.get_mask(candidates))
    names = [*table.roles.baselines, *(name for name in detected if name and name in candidates)]

    records = {}
    for name in dict.fromkeys(names):
        if (estimates := _read_estimates(name, cv_results.plan)) is None:
            continue
        scorer, is_observed, estimated = estimates
        predicted = cv_results.with_selection.predictions[is_observed]
        details = ExistingEstimatesRecord(
            is_named=name in table.roles.baselines,
            rows=scorer.jackknife.n_rows,
            is_of_all_rows=bool(is_observed.all()),
            selected=scorer.compute_scores(predicted),
            is_input=name in model.selected,
            is_corrected=name == corrected,
        )
        scores = scorer.compute_scores(estimated)
        difference = scorer.compare(predicted, estimated)
        if details.is_named or difference.mean < 0 or _is_competitive(scores, details.selected):
            records[name] = BaselineRecord(
                title=name, scores=scores, difference=difference, estimates=details
            )
    keys = find_unused_names(list(records), [SELECTED, ALL, FORMULA, *BASELINES])
    return dict(zip(keys, records.values(), strict=True))


def score_test_estimates(name: str, plan: EvaluationPlan) -> Scores | None:
    """Score a column of the test set. It must be complete, to be comparable with the model."""
    try:
        estimates = _read_estimates(name, plan, plan.test_set)
    except InputError:
        return None
    if estimates is None or not estimates.is_observed.all():
        return None
    return estimates.scorer.compute_scores(estimates.predicted)


def _is_competitive(estimate_scores: Scores, model_scores: Scores) -> bool:
    error, model_error = estimate_scores["mae"], model_scores["mae"]
    return error is not None and model_error is not None and error <= MAX_ERROR_RATIO * model_error


def _find_closest_attribute(table: PreparedTable, is_candidate: np.ndarray) -> str | None:
    """Find the candidate that is nearest to a numeric target, if that is clearly near."""
    data = table.data.select_attributes(is_candidate)
    if data.is_classification or not data.n_attributes:
        return None
    mask_invalid = partial(mask_invalid_estimates, lowest_target=data.target.min())
    index = find_estimate_attribute(data, mask_invalid, MAX_DUMMY_ERROR_FRACTION)
    return None if index is None else table.get_names(is_candidate)[index]


def _read_estimates(
    name: str, plan: EvaluationPlan, test_set: TestSet | None = None
) -> _Estimates | None:
    """Read a column for the folds' test rows, or for `test_set`; None if it cannot be scored."""
    table = plan.table
    source, data, splits = table.source, plan.folds.data, plan.folds.splits
    if test_set is not None:
        source, data = test_set.source, test_set.data
        splits = [Split(NO_ROWS, np.arange(data.n_rows))]
    attribute = Attribute(name, table.target.kind, table.target.levels)
    values = encode_column(source.parse_as(attribute), attribute)
    if not data.is_classification:
        values = mask_invalid_estimates(values, table.data.target.min())
    values = values[data.source_rows]

    is_observed = ~np.isnan(values)
    test_rows = np.concatenate([split.test for split in splits])
    if len(np.unique(test_rows[is_observed[test_rows]])) < MIN_ROWS:
        return None
    splits = [split._replace(test=split.test[is_observed[split.test]]) for split in splits]
    scorer = Scorer(data, [split for split in splits if len(split.test)], plan.scoring.metrics)
    predicted = values[scorer.jackknife.row_indices]
    if data.is_classification:
        predicted = encode_one_hot(predicted, data.n_classes).astype(float)
    is_scorable = scorer.can_score(predicted)
    return _Estimates(scorer, is_observed[test_rows], predicted) if is_scorable else None
