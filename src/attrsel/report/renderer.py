"""The `Renderer` that studies pass to their results.

Each method imports its backend, so only HTML and plots load Matplotlib and Jinja.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from attrsel.report.document import Document, TextTable
from attrsel.results.output_directory import FileWriter


@dataclass(frozen=True)
class Report:
    build_document: Callable[[Any], Document]
    build_main_table: Callable[[Any], TextTable] | None = None  # only for a `TableResult`
    build_short_document: Callable[[Any], Document] | None = None  # replaces it in the terminal

    def _build_text_document(self, summary: Any, verbose: bool) -> Document:
        build_document = None if verbose else self.build_short_document
        return (build_document or self.build_document)(summary)

    def show(self, summary: Any, console: Any, verbose: bool = False) -> None:
        from attrsel.report.text import print_document

        print_document(self._build_text_document(summary, verbose), console, verbose)

    def render_text(self, summary: Any, verbose: bool = False) -> str:
        from attrsel.report.text import render_text

        return render_text(self._build_text_document(summary, verbose), verbose)

    def render_html(self, summary: Any, whole_page: bool) -> str:
        from attrsel.report.html import render_html

        return render_html(self.build_document(summary), summary, whole_page)

    def get_plot_writers(self, summary: Any, format: str) -> dict[str, FileWriter]:
        from attrsel.report.figures import get_plot_writers

        return get_plot_writers(self.build_document(summary), summary, format)

    def render_markdown(self, summary: Any) -> str:
        from attrsel.report.text import render_markdown

        assert self.build_main_table is not None
        return render_markdown(self.build_main_table(summary))

    def render_latex(self, summary: Any) -> str:
        from attrsel.report.text import render_latex

        assert self.build_main_table is not None
        return render_latex(self.build_main_table(summary))
