"""The result of `compare`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from msgspec import field

from attrsel.metrics.decisions import Predictions
from attrsel.metrics.scores import get_metric_info
from attrsel.results.base import (
    TABLE_FILES,
    Record,
    RunRecord,
    TableRecord,
    TableResult,
    ValidationRecord,
    fill_docs,
)
from attrsel.results.held_out import PREDICTIONS_FILE, ClassRecord, HeldOutRows, write_predictions
from attrsel.results.output_directory import FileWriter
from attrsel.selectors.selection import NO_SELECTION
from attrsel.stats.scoring import Difference, Scores
from attrsel.stats.significance import rank_scores

COMPARE_FILES = (*TABLE_FILES, PREDICTIONS_FILE)


class MethodRecord(Record, frozen=True, kw_only=True):
    scores: Scores
    difference: Difference  # against no selection
    kept: float  # the mean number of selected attributes over the folds
    inputs: float  # the same, or the mean number of principal components
    seconds: float  # CPU time over all folds
    stability: float | None
    selected_share: list[float]  # each attribute's selection frequency over the folds
    per_class: list[ClassRecord] = field(default_factory=list)
    test: Scores | None = None  # on the external test table
    test_difference: Difference | None = None


class BaselineScores(Record, frozen=True, kw_only=True):
    title: str
    scores: Scores
    test: Scores | None = None


class DatasetRecord(TableRecord, frozen=True, kw_only=True):
    metric: str
    attributes: list[str]
    methods: dict[str, MethodRecord]
    baselines: dict[str, BaselineScores]
    validation: ValidationRecord
    notes: list[str]
    data_sha256: str
    beats_guessing: bool = True  # whether any method beats the dummy baseline
    rare_class: str | None = None
    class_weight: str | dict[str, float] | None = None

    def get_score(self, model: MethodRecord | BaselineScores) -> float:
        """Return the score of `model` in the primary metric."""
        score = model.scores[self.metric]
        assert score is not None
        return score

    def get_merit(self, model: MethodRecord | BaselineScores) -> float:
        """Return the score, signed so that higher is better."""
        return get_metric_info(self.metric).sign * self.get_score(model)

    @property
    def ranks(self) -> dict[str, float]:
        """The rank of each method, 1 for the best. Ties get their average rank."""
        merits = [self.get_merit(method) for method in self.methods.values()]
        return dict(zip(self.methods, rank_scores(np.array(merits)).tolist(), strict=True))


class RanksRecord(Record, frozen=True, kw_only=True):
    average: dict[str, float]
    friedman_p: float
    critical_difference: float


class CompareSummary(Record, frozen=True, kw_only=True):
    methods: list[str]
    network: str
    learner: str | None = None  # None for the default network
    datasets: list[DatasetRecord]
    ranks: RanksRecord | None  # needs two data sets and two methods
    agreement: dict[str, dict[str, float]] | None  # rank correlations of the methods' importances
    run: RunRecord


@fill_docs
@dataclass(repr=False, eq=False)
class CompareResult(TableResult[CompareSummary]):
    """The result of `compare`: each method's held-out score on each table.

    Parameters
    ----------
    {summary_and_renderer}
    held_out : mapping of str to HeldOutRows
        Each table's test rows, by its name.
    predicted : mapping of (str, str) to Predictions
        The predictions for those rows, by table and method.

    Attributes
    ----------
    table : DataFrame
        A row for each table and method: its score, rank, and difference from no selection.
    scores : DataFrame
        Every metric, indexed by table and by method or baseline.
    test_scores : DataFrame or None
        The same on the separate `test` tables, if they were given.
    attributes : DataFrame
        Each method's selection frequency over the folds, indexed by table and attribute.
    predictions : DataFrame
        Every held-out prediction, with its table and method, under each table's original index.
    summary : CompareSummary
        Every statistic, such as ``summary.ranks`` or ``summary.agreement``.

    Examples
    --------
    >>> import attrsel
    >>> result = attrsel.compare("example:wine", methods=["cfs"], folds=3)
    >>> accuracy = result.scores.loc["wine", "accuracy"]
    >>> bool(accuracy["cfs"] > accuracy["majority"])
    True
    """

    held_out: Mapping[str, HeldOutRows]
    predicted: Mapping[tuple[str, str], Predictions]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each table and method: its score, rank, and difference from no selection."""
        return pd.DataFrame(
            {
                "data": dataset.data,
                "method": name,
                "metric": dataset.metric,
                "score": dataset.get_score(method),
                "kept": method.kept,
                "seconds": method.seconds,
                "difference": method.difference.mean,
                "low": method.difference.low,
                "high": method.difference.high,
                **({} if method.test is None else {"test": method.test[dataset.metric]}),
                "rank": dataset.ranks[name],
                "verdict": None if name == NO_SELECTION else method.difference.verdict,
            }
            for dataset in self.summary.datasets
            for name, method in dataset.methods.items()
        )

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A column for each metric, indexed by table and by method or baseline."""
        return self._build_scores_frame("scores")

    @cached_property
    def test_scores(self) -> pd.DataFrame | None:
        """As `scores`, on the separate test tables. None if none were given."""
        return self._build_scores_frame("test") if "test" in self.table else None

    def _build_scores_frame(self, field_name: str) -> pd.DataFrame:
        scores = {
            (dataset.data, name): getattr(model, field_name)
            for dataset in self.summary.datasets
            for name, model in (*dataset.methods.items(), *dataset.baselines.items())
        }
        index = pd.MultiIndex.from_tuples(scores, names=["data", "model"])
        return pd.DataFrame(list(scores.values()), index, dtype=float)

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """Each method's selection frequency over the folds, indexed by table and attribute."""
        frames = {}
        for dataset in self.summary.datasets:
            frequencies = {name: method.selected_share for name, method in dataset.methods.items()}
            frames[dataset.data] = pd.DataFrame(frequencies, dataset.attributes)
        return pd.concat(frames, names=["data", "name"])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Every method's held-out predictions, under each table's original index."""
        frames = []
        for (data, method), predicted in self.predicted.items():
            frame = self.held_out[data].to_frame(predicted)
            frame.insert(0, "method", method)
            frame.insert(0, "data", data)
            frames.append(frame)
        return pd.concat(frames)

    def _get_extra_writers(self) -> dict[str, FileWriter]:
        write = partial(write_predictions, self.predictions)
        return super()._get_extra_writers() | {PREDICTIONS_FILE: write}
