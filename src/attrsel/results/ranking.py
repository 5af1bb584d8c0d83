"""The result of `rank`."""

from functools import cached_property

import pandas as pd

from attrsel.results.base import Record, Result, TableRecord, build_record_frame, fill_docs


class RankedAttribute(Record, frozen=True, kw_only=True):
    rank: int  # 1-based
    name: str
    importance: float


class RankSummary(TableRecord, frozen=True, kw_only=True):
    method: str
    learner: str | None = None  # None for the ensemble
    selected: list[str] | None  # None for a ranker without `keep`
    components: int | None
    finds_signal: bool
    attributes: list[RankedAttribute]
    notes: list[str]


@fill_docs
class RankResult(Result[RankSummary]):
    """The result of `rank`: the attributes in order, with no estimate of accuracy.

    Parameters
    ----------
    {summary_and_renderer}

    Attributes
    ----------
    attributes : DataFrame
        Each attribute's `rank` and `importance`, indexed by name, best first.
    selected : list of str or None
        The names of the selected attributes; None for a ranker without `keep`.
    summary : RankSummary
        Every statistic, and the notes.

    Examples
    --------
    >>> import attrsel
    >>> attrsel.rank("example:wine", method="infogain").attributes.index[0]
    'flavanoids'
    """

    @property
    def selected(self) -> list[str] | None:
        """The names of the selected attributes, in the table's order."""
        return None if self.summary.selected is None else list(self.summary.selected)

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """Each attribute's rank and importance, indexed by name, best first."""
        return build_record_frame(self.summary.attributes, RankedAttribute).set_index("name")
