"""Evaluate the predictions of new rows whose outcome is known."""

from typing import Any

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.data.schema import has_column
from attrsel.intervals.error_model import compute_mean_group_size
from attrsel.metrics.decisions import Predictions
from attrsel.metrics.scores import MetricSet
from attrsel.model.monitoring import RETRAIN_VERDICTS, choose_verdict, compute_row_errors
from attrsel.model.prediction import PredictionBatch
from attrsel.stats.scoring import Scorer, Scores
from attrsel.utils.exceptions import InputError
from attrsel.utils.monitor import Notice


def add_outcomes(attrs: dict[Any, Any], batch: PredictionBatch, coverage: float) -> None:
    """Add "scores" and "monitoring" to `attrs`. They are empty if no row has a target value."""
    attrs |= {"scores": {}, "monitoring": {}}
    if not has_column(batch.model.target.name, batch.rows.table.names):
        return
    try:
        data, new_classes = batch.rows.to_dataset(batch.model.target)
    except InputError as error:  # An unreadable target must not prevent the predictions.
        attrs["notes"].append(str(Notice("predict_rows_not_scored", reason=str(error))))
        return
    if data.n_rows:
        attrs["scores"] = _compute_scores(batch, data)
        attrs["monitoring"] = _compare_with_study(batch, data)
        if data.is_classification:
            attrs["monitoring"]["new_classes"] = new_classes
        else:
            attrs["monitoring"] |= _check_forecast(batch, data, coverage)


def _compute_scores(batch: PredictionBatch, data: Dataset) -> Scores:
    scorer = Scorer.from_table(data, MetricSet.from_dataset(data))
    outputs = batch.outputs[data.source_rows]
    scores = scorer.compute_scores(*Predictions.from_outputs(outputs, batch.model.decision_weights))
    scores.pop("f1", None)  # The model does not store which class was the minority.
    return {"rows": data.n_rows, **scores}


def _compare_with_study(batch: PredictionBatch, data: Dataset) -> dict[str, Any]:
    if (record := batch.model.held_out) is None:
        return {}
    group_size = record.group_size
    if (groups := batch.read_groups(record.group_column)) is not None:
        group_size = compute_mean_group_size(groups[data.source_rows])
    errors = compute_row_errors(batch.model.errors, data.target, batch.outputs[data.source_rows])
    verdict = choose_verdict(record, errors, group_size, data.is_classification)
    study = {"rows": record.row_count, **record.scores}
    return {"study": study, "verdict": verdict, "retrain": verdict in RETRAIN_VERDICTS}


def _check_forecast(batch: PredictionBatch, data: Dataset, coverage: float) -> dict[str, Any]:
    lower, upper = batch.forecast.compute_interval(coverage)[data.source_rows].T
    return {
        "coverage": coverage,
        "covered": int(np.sum((lower <= data.target) & (data.target <= upper))),
        "actual_total": float(data.target.sum()),
        "expected_total": float(batch.forecast.expected[data.source_rows].sum()),
    }
