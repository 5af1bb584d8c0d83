"""Assemble the table that `Model.estimate` returns and `attrsel predict` writes."""

from typing import Any

import pandas as pd

from attrsel.io.formats.registry import get_output_format
from attrsel.io.options import ReadOptions
from attrsel.model.base import BaseModel
from attrsel.model.explanation import compute_contributions, describe_nearest_rows
from attrsel.model.outcomes import add_outcomes
from attrsel.model.prediction import PredictionBatch
from attrsel.model.rounding import Columns, round_estimates
from attrsel.utils.exceptions import InputError, format_option


def build_estimate_table(
    model: BaseModel,
    X: Any,
    options: ReadOptions,
    coverage: float,
    total: bool,
    explain: bool,
    training: Any,
    format: str | None,
) -> pd.DataFrame:
    """`Model.estimate` documents the parameters and the result."""
    type_scope = "columns" if format is None else get_output_format(format).type_scope
    batch = PredictionBatch(model, X, options)
    table, values = batch.rows.table, batch.rows.values
    is_explained = explain or training is not None
    columns = compute_columns(batch, coverage, is_explained, is_rounded=type_scope != "columns")
    if training is not None:
        try:
            training_rows = PredictionBatch(model, training, options).rows
            if not len(training_rows.values):
                raise InputError("The table has no rows.")
        except InputError as error:
            raise InputError(f"{format_option('training')}: {error}") from None
        columns["similar_rows"] = describe_nearest_rows(model, values, training_rows)

    is_frame = isinstance(X, pd.DataFrame)
    inputs = X if is_frame else table.get_original_cells(table.names, type_scope)
    frame = batch.build_frame(inputs, columns, coverage)
    if format == "xlsx":
        frame = batch.move_estimates_forward(frame, list(columns))
    add_outcomes(frame.attrs, batch, coverage)
    if total:
        frame.attrs["total"] = batch.estimate_total(coverage)._asdict()
    return frame


def compute_columns(
    batch: PredictionBatch, coverage: float, is_explained: bool, is_rounded: bool
) -> Columns:
    """Return the predictions, their estimates and flags, and any contributions."""
    estimates = batch.compute_estimates(coverage)
    contributions = {}
    if is_explained:
        contributions = compute_contributions(batch.model, batch.rows.values, batch.outputs)
    columns = {"prediction": batch.predictions} | estimates | batch.build_flags() | contributions
    return columns | round_estimates(estimates | contributions) if is_rounded else columns
