"""The results of the two papers' experiments."""

from functools import cached_property

import pandas as pd

from attrsel.results.base import (
    Record,
    Result,
    RunRecord,
    TableResult,
    build_record_frame,
    fill_docs,
)


class EffortScores(Record, frozen=True, kw_only=True):
    mmre: float
    pred25: float
    pred25_of_range: float  # with errors as a fraction of the range of effort


class EliminationScores(Record, frozen=True, kw_only=True):
    initial: EffortScores  # with all inputs
    final: EffortScores  # with half of them


class SplitRecord(Record, frozen=True, kw_only=True):
    removed: list[str]  # in order
    networks: int
    train: EliminationScores
    test: EliminationScores


class PaperTable(Record, frozen=True, kw_only=True):
    title: str
    effort: str  # the target's column
    inputs: dict[str, str]  # each column, by the paper's abbreviation
    paper: list[float]  # its mean MMRE and Pred(.25): training then test, each initial then final
    rated: bool  # whether rows were filtered by their quality rating
    rows: int
    chosen_on: dict[str, list[SplitRecord]]  # by the rows that chose the best network


class Summary2010(Record, frozen=True, kw_only=True):
    tables: list[PaperTable]
    notes: list[str]
    run: RunRecord


class AccuracyRecord(Record, frozen=True, kw_only=True):
    data: str
    method: str
    paper: float  # accuracy in percent, like the next two fields
    before_cv: float
    inside_folds: float
    kept: float


class Summary2014(Record, frozen=True, kw_only=True):
    accuracy_percent: list[AccuracyRecord]
    run: RunRecord


@fill_docs
class Paper2010Result(Result[Summary2010]):
    """The result of `reproduce_2010`.

    Parameters
    ----------
    {summary_and_renderer}

    Attributes
    ----------
    summary : Summary2010
        Its `tables` hold each split's order of removal and scores, beside the paper's means.

    Examples
    --------
    >>> import attrsel
    >>> attrsel.reproduce_2010().summary.tables[0].rows  # doctest: +SKIP
    77
    """


@fill_docs
class Paper2014Result(TableResult[Summary2014]):
    """The result of `reproduce_2014`.

    Parameters
    ----------
    {summary_and_renderer}

    Attributes
    ----------
    table : DataFrame
        For each data set and method, the paper's accuracy and ours, in percent.
    summary : Summary2014
        The same statistics, and the run's record.

    Examples
    --------
    >>> import attrsel
    >>> attrsel.reproduce_2014().table.shape  # doctest: +SKIP
    (49, 6)
    """

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each data set and method, the paper's accuracy and ours, in percent."""
        return build_record_frame(self.summary.accuracy_percent, AccuracyRecord)
