"""`SelectResult`: the summary of `select` as DataFrames and files, with the model."""

from dataclasses import dataclass
from functools import cached_property, partial

import pandas as pd

from attrsel.io.formats.registry import get_writer
from attrsel.metrics.decisions import Predictions
from attrsel.model.model import MODEL_FILE, Model
from attrsel.results.base import (
    Result,
    build_record_frame,
    fill_docs,
)
from attrsel.results.held_out import (
    PREDICTIONS_FILE,
    ClassRecord,
    HeldOutRows,
    write_predictions,
)
from attrsel.results.output_directory import FileWriter
from attrsel.results.selection_records import (
    AttributeRecord,
    CurvePoint,
    ScoresRecord,
    SelectSummary,
)
from attrsel.stats.scoring import Scores


@fill_docs
@dataclass(repr=False, eq=False)
class SelectResult(Result[SelectSummary]):
    """The result of `select`: the selected attributes, their held-out scores, and a model.

    Parameters
    ----------
    {summary_and_renderer}
    model : Model
        Predicts from the selected attributes.
    reduced : DataFrame
        The selected columns and the target.
    reduced_format : str
        The suffix under which `save` writes that table.
    reduced_to_save : DataFrame
        That table in that format. For CSV, it has the original text of a text file's cells.
    held_out : HeldOutRows
        The outer folds' test rows.
    predicted, predicted_from_all : Predictions
        The predictions for those rows, after selection and from all attributes.

    Attributes
    ----------
    selected : list of str
        The names of the selected attributes, in the table's order.
    attributes : DataFrame
        A row for each attribute, indexed by name, with the loss if it is dropped.
    scores : DataFrame
        The held-out scores of the selection, all attributes, the formula and each baseline.
    test_scores : DataFrame or None
        The same on the separate `test` table, if one was given.
    curve : DataFrame
        The held-out score for each number of attributes, and its loss against the selection.
    per_class : DataFrame
        Each class's held-out precision, recall and F-measure. Empty for a numeric target.
    predictions : DataFrame
        Every held-out prediction, under the table's original index.
    model : Model
        Trained on all rows, with the selected attributes.
    reduced : DataFrame
        The selected columns, or their components, and the target: every row, with its index.
    summary : SelectSummary
        Every statistic, such as ``summary.difference.low`` or ``summary.stability``.

    Examples
    --------
    >>> import attrsel
    >>> result = attrsel.select("example:wine", folds=3)
    >>> accuracy = result.scores["accuracy"]
    >>> bool(accuracy["selected"] > accuracy["majority"])
    True
    >>> bool(result.attributes.loc["proline", "selected"])
    True
    """

    model: Model
    reduced: pd.DataFrame
    reduced_format: str
    reduced_to_save: pd.DataFrame
    held_out: HeldOutRows
    predicted: Predictions
    predicted_from_all: Predictions

    @property
    def selected(self) -> list[str]:
        """The names of the selected attributes, in the table's order."""
        return list(self.summary.selected)

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """A row for each attribute, indexed by name: selected ones first, then by importance."""
        nullable_columns = "loss_if_dropped", "loss_low", "loss_high", "p_value", "spread"
        frame = build_record_frame(self.summary.attributes, AttributeRecord).set_index("name")
        return frame.astype(dict.fromkeys(nullable_columns, float))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A column for each metric, and rows "selected", "all", "formula" and each baseline."""
        baselines = {name: baseline.scores for name, baseline in self.summary.baselines.items()}
        return _build_scores_frame(self.summary.scores, baselines)

    @cached_property
    def test_scores(self) -> pd.DataFrame | None:
        """As `scores`, on the separate test table. None if none was given."""
        scores, table = self.summary.test, self.summary.test_table
        return _build_scores_frame(scores, table.baselines) if scores and table else None

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The held-out score, indexed by the number of attributes. Empty without a path."""
        frame = build_record_frame(self.summary.curve, CurvePoint)
        return frame.set_index("attributes").drop(columns="mdmre")

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """A row for each class, indexed by name: its counts, precision, recall and F-measure."""
        frame = build_record_frame(self.summary.per_class, ClassRecord)
        return frame.set_index("name").astype({"precision": float})

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Every held-out prediction, fold by fold; a row appears once for each repeat."""
        return self.held_out.to_frame(self.predicted, prediction_all=self.predicted_from_all)

    def _get_extra_writers(self) -> dict[str, FileWriter]:
        has_networks = self.model.ensemble is not None
        writers: dict[str, FileWriter] = {MODEL_FILE: self.model.save} if has_networks else {}
        write_reduced = partial(get_writer(self.reduced_format), self.reduced_to_save)
        writers[f"reduced.{self.reduced_format}"] = write_reduced
        writers[PREDICTIONS_FILE] = partial(write_predictions, self.predictions)
        return writers


def _build_scores_frame(scores: ScoresRecord, baselines: dict[str, Scores]) -> pd.DataFrame:
    formula = {} if scores.formula is None else {"formula": scores.formula}
    rows = {"selected": scores.selected, "all": scores.all, **formula, **baselines}
    return pd.DataFrame.from_dict(rows, orient="index", dtype=float).rename_axis("model")


def get_select_file_names(reduced_format: str) -> tuple[str, ...]:
    """Return the names of the files that only a `SelectResult` has."""
    return MODEL_FILE, f"reduced.{reduced_format}", PREDICTIONS_FILE
