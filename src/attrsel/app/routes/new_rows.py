"""The Estimate screen's file of new rows: their estimates and total."""

import os
from typing import Any

import pandas as pd
from markupsafe import Markup
from starlette.responses import Response

from attrsel.app.context import Context
from attrsel.app.controls import build_controls, format_label
from attrsel.app.draft import list_form_fields, parse_options
from attrsel.app.messages import LABEL, LINK, render_message
from attrsel.app.pages import send_location
from attrsel.app.routes.keep import send_generated_file
from attrsel.app.workspace import NEW_ROWS_DIRECTORY, find_child, store_file
from attrsel.intervals.forecast import DEFAULT_COVERAGE
from attrsel.io.options import ReadOptions
from attrsel.io.read import get_table_name
from attrsel.report.estimates import build_preview, describe_total, list_notes, save_predictions
from attrsel.utils.exceptions import InputError, get_choice

COVERAGES = {str(coverage): coverage for coverage in (0.5, DEFAULT_COVERAGE, 0.9, 0.95)}
MAX_PREVIEW_ROWS = 50


def get_coverage(context: Context) -> float:
    return get_choice(COVERAGES, context.get_query("coverage", str(DEFAULT_COVERAGE)), "coverage")


def store_rows(context: Context) -> Response:
    directory = context.study.directory / NEW_ROWS_DIRECTORY
    name = store_file(context.upload_path, directory, context.get_query("name"))
    url = context.build_study_url("estimate", rows=name, coverage=get_coverage(context))
    return send_location(f"{url}#new-rows")


def describe_new_rows(context: Context) -> dict[str, Any]:
    """Return the template's variables for the file and the options that the query names."""
    query = {key: text for key, text in context.request.query_params.items() if key != "token"}
    fields = list_form_fields(ReadOptions)

    def render_option(keyword: str, value: Any) -> Markup:
        label = format_label(keyword, value)
        if keyword not in (field.name for field in fields):
            return LABEL.format(label)
        if value is None:
            return LINK.format(f"#option-{keyword}", label)
        url = context.build_study_url("estimate", **query | {keyword: value})
        return Markup('<a class="suggestion" href="{}#new-rows">{}</a>').format(url, label)

    directory = f"{context.study.directory / NEW_ROWS_DIRECTORY}{os.sep}"
    variables: dict[str, Any] = {
        "query": query,
        "sections": build_controls(fields, query),
        "render_note": lambda text: render_message(
            context, text.replace(directory, ""), render_option
        ),
        "rows_problem": None,
        "preview": None,
    }
    if "rows" not in query:
        return variables
    try:
        estimates, coverage = _estimate_rows(context)
    except InputError as error:
        return variables | {"rows_problem": str(error)}
    model = context.study.model
    return variables | {
        "preview": build_preview(estimates, model, MAX_PREVIEW_ROWS),
        "total": describe_total(estimates, model, coverage) if "total" in estimates.attrs else "",
        "rows_notes": list_notes(estimates),
    }


def send_estimates(context: Context) -> Response:
    estimates, coverage = _estimate_rows(context)
    name = f"{get_table_name(context.get_query('rows'))}-estimates.xlsx"
    model = context.study.model
    return send_generated_file(
        context, name, lambda path: save_predictions(estimates, path, False, model, coverage)
    )


def _estimate_rows(context: Context) -> tuple[pd.DataFrame, float]:
    model = context.study.model
    directory = find_child(context.study.directory, NEW_ROWS_DIRECTORY, "file")
    path = find_child(directory, context.get_query("rows"), "file")
    options = parse_options(ReadOptions, context.request.query_params)
    coverage = get_coverage(context)
    has_total = model.errors is not None and model.errors.dependence is not None
    estimates = model.estimate(path, coverage=coverage, total=has_total, format="xlsx", **options)
    return estimates, coverage
