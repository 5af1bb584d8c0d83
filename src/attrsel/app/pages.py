"""Render a template, with the links to the other screens."""

import json
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import jinja2
from starlette.responses import HTMLResponse, JSONResponse

from attrsel.app.context import Context
from attrsel.app.messages import render_message
from attrsel.app.workspace import load_record
from attrsel.data import limits
from attrsel.report import formatting
from attrsel.utils.exceptions import InputError

TEMPLATES = jinja2.Environment(
    loader=jinja2.ChoiceLoader(list(map(jinja2.PackageLoader, ["attrsel.app", "attrsel.report"]))),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)
# As JSON, a name survives the normalisation of an attribute's line ends.
TEMPLATES.filters["json"] = json.dumps
TEMPLATES.globals |= {"formatting": formatting, "limits": limits}


def render_page(
    context: Context, template: str, status: int = 200, **variables: Any
) -> HTMLResponse:
    html = TEMPLATES.get_template(template).render(
        context=context,
        render_text=partial(render_message, context),
        list_screens=partial(_list_screens, context),
        **variables,
    )
    return HTMLResponse(html.encode(errors="replace"), status)


def send_location(url: str) -> JSONResponse:
    """Tell the page's script to open `url`."""
    return JSONResponse({"location": url})


def _list_screens(context: Context) -> dict[str, str | None]:
    """Return each screen's URL, or None if it has nothing to show yet."""
    current = None
    with suppress(InputError):
        current = context.study
    selection = (
        current.name if current and current.command == "select" else _find_selection(context)
    )
    finished = None if context.app.jobs.get_job(selection or "") else selection
    kept = current.name if current else finished
    return {
        "Data": context.build_table_url() if context.has_table else None,
        "Run": context.build_table_url("run") if context.has_table else None,
        "Result": selection and context.build_url("studies", selection),
        "Estimate": finished and context.build_url("studies", finished, "estimate"),
        "Compare": context.build_table_url("compare") if context.has_table else None,
        "Keep": kept and context.build_url("studies", kept, "keep"),
    }


def _find_selection(context: Context) -> str | None:
    """Return the name of the table's latest `select`, even if it is running."""
    jobs = [(job.name, job.record) for job in context.app.jobs.list_active_jobs()]
    saved = (
        (path.name, load_record(path)) for path in context.app.workspace.list_study_directories()
    )
    for name, record in chain(jobs, saved):
        if record and record.table_id == context.table_id and record.command == "select":
            return name
    return None
