"""The renderer of a document as self-contained HTML."""

import jinja2
from markupsafe import Markup

from attrsel.report.document import Document
from attrsel.report.workers import render_figures
from attrsel.results.base import Record


def render_html(document: Document, summary: Record, whole_page: bool) -> str:
    loader = jinja2.PackageLoader("attrsel.report")
    jinja = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = jinja.get_template("page.html" if whole_page else "report.html")
    figures = document.figures
    svg_by_id = dict(zip(map(id, figures), render_figures(summary, figures), strict=True))
    return template.render(
        document=document,
        render_figure=lambda figure: Markup(svg_by_id[id(figure)]),
        render_text=str,
    )
