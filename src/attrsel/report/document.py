"""The content of a report, independent of the output format."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

FIGURE_WIDTH = 4.4  # inches
SMALL_FIGURE_WIDTH = 3.1


@dataclass(frozen=True)
class TextTable:
    """A table of formatted cells. `text_columns` are left-aligned, and the others right-aligned."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)
    caption: str = ""
    collapsed: bool = False  # HTML shows only the caption until the reader expands it.
    n_footer_rows: int = 0  # trailing rows that aggregate the others
    legend: str = ""  # explains the columns, below the table
    marked_row: int | None = None  # the recommended row

    def drop_empty_columns(self) -> Self:
        used = [index for index in range(len(self.header)) if any(row[index] for row in self.rows)]
        return replace(
            self,
            header=[self.header[index] for index in used],
            rows=[[row[index] for index in used] for row in self.rows],
            text_columns=[used.index(index) for index in self.text_columns if index in used],
        )


@dataclass(frozen=True)
class Figure:
    """A deferred plot call. `plot` is a function name, so text output needs no Matplotlib."""

    plot: str
    caption: str
    arguments: dict[str, Any] = field(default_factory=dict)  # besides the summary and the axes
    height: float = 3.0  # inches
    small: bool = False
    is_stated: bool = False  # The caption states the finding, so verbose text includes it.

    @property
    def width(self) -> float:
        return SMALL_FIGURE_WIDTH if self.small else FIGURE_WIDTH


@dataclass(frozen=True)
class Section:
    heading: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[TextTable] = ()
    figures: Sequence[Figure] = ()
    bullets: Sequence[str] = ()
    code: str = ""
    output: Literal["html", "terminal", "both"] = "html"  # Verbose text has the HTML sections.
    is_brief: bool = False  # part of the first printed page


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str  # the first line of every output: the table, target and task
    findings: Sequence[str]  # The first is the headline.
    sections: Sequence[Section]
    is_wrapped: bool = False  # whether text lines are broken at `TEXT_WIDTH`

    @property
    def figures(self) -> list[Figure]:
        return [figure for section in self.sections for figure in section.figures]
