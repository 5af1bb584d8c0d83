"""Held-out predictions, with their per-class scores and the data of the diagnostic plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from msgspec import field

from attrsel.data.dataset import slice_evenly
from attrsel.intervals.calibration import Calibration
from attrsel.io.formats.registry import get_writer
from attrsel.io.layout import find_unused_names
from attrsel.metrics.decisions import Predictions
from attrsel.model_selection.outer_folds import OuterFolds
from attrsel.results.base import Record
from attrsel.stats.scoring import Scorer

PREDICTIONS_FILE = "predictions.csv"
MAX_PLOTTED_POINTS = 400  # More would overlap, and enlarge the report.
MAX_CALIBRATION_BINS = 8
MIN_ROWS_PER_BIN = 10


@dataclass(frozen=True)
class HeldOutRows:
    """The concatenated test rows of the outer splits. Arrays are (n_predictions,)."""

    index: pd.Index
    repeat: np.ndarray  # 1-based
    fold: np.ndarray  # 1-based, within the repeat
    actual: np.ndarray
    classes: np.ndarray  # (n_classes,) original labels; empty for a numeric target
    weights: np.ndarray | None

    @classmethod
    def from_folds(cls, folds: OuterFolds, table_index: pd.Index, classes: np.ndarray) -> Self:
        assert folds.data.source_rows is not None
        test_sizes = [len(split.test) for split in folds.splits]
        repeat, fold = np.divmod(np.repeat(np.arange(len(test_sizes)), test_sizes), folds.n_folds)
        index = table_index.take(folds.data.source_rows[folds.test_rows])
        weights = None if folds.data.weights is None else folds.data.weights[folds.test_rows]
        return cls(index, repeat + 1, fold + 1, folds.actual, classes, weights)

    def to_frame(self, predicted: Predictions, **other_predictions: Predictions) -> pd.DataFrame:
        """Tabulate `predicted`. Each keyword adds a column of another model's predictions."""
        has_classes = len(self.classes) > 0
        actual = self.classes[self.actual.astype(np.intp)] if has_classes else self.actual
        columns = {"repeat": self.repeat, "fold": self.fold, "actual": actual}
        for name, (outputs, _) in {"prediction": predicted, **other_predictions}.items():
            columns[name] = self.classes[outputs.argmax(axis=1)] if has_classes else outputs
        for index, label in enumerate(self.classes):
            columns[f"probability_{label}"] = predicted.probabilities[:, index]
        if self.weights is not None:
            columns["weight"] = self.weights
        return pd.DataFrame(columns, self.index)


def write_predictions(predictions: pd.DataFrame, path: Path) -> None:
    """Write a CSV file with the index as leading columns. An unnamed index is called `row`."""
    names = ["row" if name is None else str(name) for name in predictions.index.names]
    names = find_unused_names(names, predictions.columns.tolist())
    get_writer("csv")(predictions.reset_index(names=names), path)


class ClassRecord(Record, frozen=True, kw_only=True):
    """Weka's "detailed accuracy by class". Counts are means over repeats; ratios are weighted."""

    name: str
    rows: int
    found: int  # true positives
    false_alarms: int  # false positives
    precision: float | None  # None if the class was never predicted
    recall: float
    f_measure: float


def build_class_records(
    scorer: Scorer, probabilities: np.ndarray, classes: Sequence[str]
) -> list[ClassRecord]:
    """Score each class that has held-out rows. Return an empty list for a numeric target."""
    if not classes:
        return []
    totals = scorer.compute_class_totals(probabilities)
    precision, recall, f_measure = totals.precision[0], totals.recall[0], totals.f_measure[0]
    counts = np.vstack(scorer.compute_class_totals(probabilities, is_weighted=False))
    actual, predicted, correct = np.round(counts / scorer.jackknife.n_repeats).astype(int).tolist()
    return [
        ClassRecord(
            name=name,
            rows=actual[label],
            found=correct[label],
            false_alarms=predicted[label] - correct[label],
            precision=None if np.isnan(precision[label]) else float(precision[label]),
            recall=float(recall[label]),
            f_measure=float(f_measure[label]),
        )
        for label, name in enumerate(classes)
        if actual[label]
    ]


class Diagnostics(Record, frozen=True, kw_only=True):
    # Regression: a sample of rows, each with its 80% interval.
    actual: list[float] = field(default_factory=list)
    predicted: list[float] = field(default_factory=list)
    lower: list[float] = field(default_factory=list)
    upper: list[float] = field(default_factory=list)
    # Classification: counts by actual and predicted class, and a calibration curve.
    confusion: list[list[int]] = field(default_factory=list)
    claimed: list[float] = field(default_factory=list)  # each bin's mean probability
    observed: list[float] = field(default_factory=list)


def build_regression_diagnostics(calibration: Calibration) -> Diagnostics:
    rows = slice_evenly(len(calibration.actual), MAX_PLOTTED_POINTS)
    actual, predicted = calibration.actual[rows].tolist(), calibration.predicted[rows].tolist()
    lower, upper = calibration.bounds[rows].T.tolist()
    return Diagnostics(actual=actual, predicted=predicted, lower=lower, upper=upper)


def build_classification_diagnostics(
    actual: np.ndarray, decisions: np.ndarray, probabilities: np.ndarray
) -> Diagnostics:
    """Count confusions, and calibrate the second of two classes or else the predicted class."""
    n_rows, n_classes = probabilities.shape
    labels = actual.astype(np.intp)
    predicted = decisions.argmax(axis=1)
    confusion = np.zeros((n_classes, n_classes), int)
    np.add.at(confusion, (labels, predicted), 1)

    positive_class = np.ones(n_rows, np.intp) if n_classes == 2 else predicted
    confidence = probabilities[np.arange(n_rows), positive_class]
    is_positive = labels == positive_class
    n_bins = min(MAX_CALIBRATION_BINS, max(n_rows // MIN_ROWS_PER_BIN, 1))
    bins = np.array_split(np.argsort(confidence), n_bins)
    return Diagnostics(
        confusion=confusion.tolist(),
        claimed=[float(confidence[rows].mean()) for rows in bins],
        observed=[float(is_positive[rows].mean()) for rows in bins],
    )
