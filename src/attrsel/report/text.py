"""Terminal, Markdown and LaTeX renderers. Each escapes markup in user-supplied strings."""

import io
import re
import textwrap
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from attrsel.report.document import Document, TextTable

MAX_BULLETS = 12  # The notes must not scroll the findings off the screen.
TEXT_WIDTH = 100
LEGEND_WIDTH = 80  # characters; longer lines would widen a LaTeX table

_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_|<>\[\]&$~]")
_MINUS_HYPHEN = re.compile(r"(?<!\S)-(?=\d)")
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "–": "--"}
    | {"*": "{*}", "−": "$-$", "≤": r"$\le$", "≥": r"$\ge$"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$"}
)


def escape_controls(text: str) -> str:
    """Replace each control character with its escape sequence."""
    return _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def print_document(document: Document, console: Console, verbose: bool = False) -> None:
    """Print the terminal's sections or, if `verbose`, the text and tables of the HTML report."""
    width = min(console.width, TEXT_WIDTH) if document.is_wrapped else console.width

    def print_line(text: str, style: str = "", marker: str = "") -> None:
        styled = Text(escape_controls(text), style)
        lines = styled.wrap(console, width - len(marker)) if document.is_wrapped else [styled]
        for line in lines:
            line.rstrip()
            console.print(Text(marker) + line, soft_wrap=True)
            marker = " " * len(marker)

    print_line(document.subtitle, "dim")
    console.print()
    for index, finding in enumerate(document.findings):
        print_line(finding, "bold" if index == 0 else "")
    for section in document.sections:
        if section.output == ("terminal" if verbose else "html"):
            continue
        if section.heading:
            console.print()
            print_line(section.heading, "bold")
        for paragraph in filter(None, [*section.paragraphs, section.code]):
            print_line(paragraph)
        for figure in section.figures:
            if figure.is_stated:
                print_line(figure.caption, marker="- ")
        for table in section.tables:
            console.print()
            if table.caption:
                print_line(table.caption, "dim")
            console.print(_build_rich_table(table), width=width)
            if table.legend:
                print_line(table.legend, "dim")
        n_shown = len(section.bullets) if verbose or document.is_wrapped else MAX_BULLETS
        for bullet in section.bullets[:n_shown]:
            print_line(bullet, marker="- ")
        if omitted := section.bullets[n_shown:]:
            print_line(f"{len(omitted):,} more are in the JSON result.", "dim", "- ")


def _build_rich_table(table: TextTable) -> Table:
    # A rule under the header would cost the short answer a line.
    rule = box.SIMPLE_HEAD if table.marked_row is None else None
    rich_table = Table(box=rule, show_edge=False, pad_edge=False, collapse_padding=bool(rule))
    for index, heading in enumerate(table.header):
        title = Text("\n".join(map(escape_controls, heading.split("\n"))))
        is_text = index in table.text_columns
        rich_table.add_column(title, justify="left" if is_text else "right", overflow="fold")
    for index, row in enumerate(table.rows):
        style = "bold" if index == table.marked_row else None
        if style:  # The marker stands apart from the widest cell, or it would read "more than".
            row = [f">  {row[0]:>{max(len(other[0]) for other in table.rows)}}", *row[1:]]
        rich_table.add_row(*(Text(escape_controls(cell)) for cell in row), style=style)
    return rich_table


def render_text(document: Document, verbose: bool = False) -> str:
    buffer = io.StringIO()
    console = Console(file=buffer, width=TEXT_WIDTH, force_jupyter=False, color_system=None)
    print_document(document, console, verbose)
    return "\n".join(map(str.rstrip, buffer.getvalue().rstrip().split("\n")))


def render_markdown(table: TextTable) -> str:
    indices = range(len(table.header))
    alignments = ["---" if index in table.text_columns else "---:" for index in indices]
    markdown = ""
    for row in table.header, alignments, *table.rows:
        cells = [_MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(cell.split())) for cell in row]
        markdown += f"| {' | '.join(cells)} |\n"
    return f"{markdown}\n{table.caption}.\n" if table.caption else markdown


def render_latex(table: TextTable) -> str:
    """Render a booktabs `tabular`, with the caption as a legend below it."""
    n_columns = len(table.header)
    alignments = "".join("l" if index in table.text_columns else "r" for index in range(n_columns))
    rows = list(map(_format_latex_row, table.rows))
    if table.n_footer_rows:
        rows.insert(-table.n_footer_rows, r"\midrule")
    span = rf"\multicolumn{{{n_columns}}}{{l}}"
    legend = textwrap.wrap(f"{table.caption}." if table.caption else "", LEGEND_WIDTH)
    lines = [
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _format_latex_row(table.header),
        r"\midrule",
        *rows,
        r"\bottomrule",
        *(rf"{span}{{\footnotesize {line.translate(_LATEX_ESCAPES)}}} \\" for line in legend),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _format_latex_row(row: Sequence[str]) -> str:
    cells = (_MINUS_HYPHEN.sub("−", " ".join(cell.split())) for cell in row)
    return " & ".join(cell.translate(_LATEX_ESCAPES) for cell in cells) + r" \\"
