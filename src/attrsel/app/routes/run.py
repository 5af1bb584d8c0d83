"""The Run and Compare screens, and the start of every study."""

from collections.abc import Iterable
from typing import Any

import msgspec
from starlette.responses import JSONResponse, Response

from attrsel.app.context import Context
from attrsel.app.controls import build_controls, format_label
from attrsel.app.draft import is_file_option, list_form_fields
from attrsel.app.inspections import read_cells
from attrsel.app.pages import render_page, send_location
from attrsel.app.routes.data import load_inspection
from attrsel.app.saved_studies import list_studies
from attrsel.app.worker import Task
from attrsel.app.workspace import Command, StudyRecord, sanitize_file_name, store_file
from attrsel.config import (
    DEFAULT_METHODS,
    SEARCH_OPTIONS,
    CompareConfig,
    SelectConfig,
    TableConfig,
)
from attrsel.io.formats.registry import OUTPUT_FORMATS
from attrsel.metrics.scores import METRICS
from attrsel.report.sections import common
from attrsel.report.sections.columns import describe_columns
from attrsel.selectors.selection import NO_SELECTION
from attrsel.utils.exceptions import InputError, get_choice

CONFIGS: dict[str, type[SelectConfig | CompareConfig]] = {
    "select": SelectConfig,
    "compare": CompareConfig,
}


class Subset(msgspec.Struct):
    size: int | None = None  # a point of the curve, or None for the attributes in `indices`
    indices: list[int] = []  # into the summary's attributes


def show_select_form(context: Context) -> Response:
    return _render_form(context, "select", "Run")


def show_compare_form(context: Context) -> Response:
    return _render_form(context, "compare", "Compare")


def _render_form(context: Context, command: Command, screen: str) -> Response:
    if not context.is_refresh:
        return render_page(context, "reading.html", screen=screen)
    from attrsel.learners.registry import LEARNERS, NETWORKS  # The registries import Numba.
    from attrsel.selectors.registry import METHODS
    from attrsel.selectors.search.subsets import SEARCHES

    inspection = load_inspection(context)
    summary, options = inspection.summary, context.draft.options
    methods = {name: selector.description for name, selector in METHODS.items()}
    names: dict[str, Iterable[str]] = {
        "learner": LEARNERS,
        "network": NETWORKS,
        "metric": METRICS,
        "search": SEARCHES,
        "format": OUTPUT_FORMATS,
    }
    suggested_values = {keyword: dict.fromkeys(values, "") for keyword, values in names.items()}
    omitted = {"methods", *(field.name for field in list_form_fields(TableConfig))}
    fields = [field for field in list_form_fields(CONFIGS[command]) if field.name not in omitted]
    studies = [
        study
        for study in list_studies(context.app.workspace)
        if study.command == command and study.record and study.record.table_id == context.table_id
    ]
    return render_page(
        context,
        "run.html",
        screen=screen,
        inspection=inspection,
        description=describe_columns(summary) if summary else None,
        checks=list(common.describe_screening(summary)) if summary else [],
        sections=build_controls(fields, options, suggested_values | {"method": methods}),
        changed_labels=[
            format_label(item.name, options[item.name]) for item in fields if options.get(item.name)
        ],
        methods={name: text for name, text in methods.items() if name != NO_SELECTION},
        chosen_methods=options.get("methods", ",".join(DEFAULT_METHODS)).split(","),
        studies=studies,
    )


def store_option_file(context: Context) -> Response:
    fields = {
        field.name: field for field in list_form_fields(SelectConfig) if is_file_option(field)
    }
    field = get_choice(fields, context.request.path_params["keyword"], "option with a file")
    name = sanitize_file_name(context.get_query("name"))
    if name.casefold() == context.draft.source.casefold():
        raise InputError(f"{name} has the same name as the table. Rename it, and choose it again.")
    workspace = context.app.workspace
    store_file(context.upload_path, workspace.get_table_directory(context.table_id), name)
    with workspace.update_draft(context.table_id) as draft:
        draft.set_option(field.name, name)
    return JSONResponse({})


def start_select(context: Context) -> Response:
    return _start_draft(context, "select")


def start_compare(context: Context) -> Response:
    if context.draft.options.get("methods") == "":
        raise InputError("Tick at least one method.")
    return _start_draft(context, "compare")


def _start_draft(context: Context, command: Command) -> Response:
    draft = context.draft
    names = read_cells(context.source, draft.build_file_options()).names
    keywords = draft.build_keywords(CONFIGS[command], set(names))
    record = StudyRecord(
        command=command, table_id=context.table_id, source=draft.source, keywords=keywords
    )
    return _submit_study(context, record)


def start_subset(context: Context) -> Response:
    """Repeat a study with another size, or with the attributes that are ticked."""
    subset, summary, record = context.parse_body(Subset), context.selection, context.record
    if not (record and context.has_table):
        raise InputError("This study's table is not in the app. Open it, and run a new study.")
    keywords = _exclude_keywords(record.keywords, "only")
    if subset.size is not None:
        # The size replaces the other ways to choose one.
        keywords = _exclude_keywords(keywords, "tolerance", "max_cost") | {"keep": subset.size}
    else:
        indices = set(subset.indices)
        names = [item.name for index, item in enumerate(summary.attributes) if index in indices]
        if not names:
            raise InputError("Tick at least one attribute.")
        keywords = _exclude_keywords(keywords, "require", *SEARCH_OPTIONS) | {"only": names}
    changes = {"keywords": keywords, "parent": context.study_name, "suggestions": {}}
    return _submit_study(context, msgspec.structs.replace(record, **changes))


def _exclude_keywords(keywords: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if name not in names}


def _submit_study(context: Context, record: StudyRecord) -> Response:
    workspace, config = context.app.workspace, CONFIGS[record.command]
    table = workspace.resolve_source(record.table_id, record.source)
    keywords = dict(record.keywords)
    for field in list_form_fields(config):
        if is_file_option(field) and field.name in keywords:
            name = sanitize_file_name(keywords[field.name])
            keywords[field.name] = workspace.resolve_source(record.table_id, name)
    config(table, **keywords)  # An invalid option is reported beside its form.
    task = Task(record.command, table, keywords, workspace.create_study(record))
    job = context.app.jobs.submit(task, record)
    return send_location(context.build_url("studies", job.name))
