"""The result of `inspect`."""

from functools import cached_property

import pandas as pd

from attrsel.results.base import (
    DependenceRecord,
    LeakageRecord,
    OutlierRecord,
    Record,
    Result,
    build_record_frame,
    fill_docs,
)


class ColumnRecord(Record, frozen=True, kw_only=True):
    name: str
    kind: str
    missing_share: float
    n_levels: int | None = None
    levels: list[str] | None = None  # for nominal and ordinal columns
    range: list[float | str] | None = None  # for numbers and dates
    counts: list[int] | None = None  # the rows at each of `levels`, or in equal bins of `range`


class InspectSummary(Record, frozen=True, kw_only=True):
    data: str
    rows: int
    target: str | None
    excluded: dict[str, str]
    suspects: tuple[LeakageRecord, ...] = ()
    strays: tuple[OutlierRecord, ...] = ()
    dependence: DependenceRecord | None = None
    weight: str | None = None
    notes: list[str]
    problem: str | None  # the error that a study would raise
    task: str | None = None  # None, like `classes`, if there is a `problem`
    classes: list[str] | None = None
    columns: list[ColumnRecord]


@fill_docs
class InspectResult(Result[InspectSummary]):
    """The result of `inspect`: how each column was read, and what screening would exclude.

    Parameters
    ----------
    {summary_and_renderer}

    Attributes
    ----------
    attributes : DataFrame
        A row for each column of the table, the target included, indexed by name.
    summary : InspectSummary
        The same, with the notes, and in `problem` any error that a study would raise.

    Examples
    --------
    >>> import attrsel
    >>> attrsel.inspect("example:wine").attributes.loc["cultivar", "kind"]
    'nominal'
    """

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """Each column's kind, missing fraction, levels or range, and any reason to exclude it."""
        columns = build_record_frame(self.summary.columns, ColumnRecord)
        reasons = [self.summary.excluded.get(column.name) for column in self.summary.columns]
        return columns.assign(excluded=reasons).set_index("name")
