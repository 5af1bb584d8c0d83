"""The Data screen: each column's type, distribution and role."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from starlette.responses import JSONResponse, Response

from attrsel.app.context import Context
from attrsel.app.controls import build_controls
from attrsel.app.draft import KINDS, ROLES, list_form_fields
from attrsel.app.inspections import Inspection, inspect_draft, list_sheets
from attrsel.app.pages import render_page, send_location
from attrsel.config import TableConfig
from attrsel.data.schema import normalise_text
from attrsel.report.formatting import to_sentence_case
from attrsel.report.sections import common
from attrsel.report.sections.columns import describe_columns, format_domain
from attrsel.results.inspection import ColumnRecord, InspectSummary
from attrsel.screening.identifiers import IDENTIFIER

PAGE_SIZE = 100
KIND_LABELS = {"numeric": "Numbers", "nominal": "Labels", "ordinal": "Ordered", "date": "Dates"}
TASKS = {"regression": "Predict a number", "classification": "Predict a class"}
INPUT_ROLES = ("", "require")
# A column's check box switches only between these roles.
SWITCHABLE_ROLES = (*INPUT_ROLES, "ignore", "identifier")
VIEWS = {"": "All columns", "notes": "To check", "inputs": "Inputs", "others": "Not inputs"}


class ColumnRow(NamedTuple):
    index_in_table: int
    name: str
    record: ColumnRecord | None  # None if the table cannot be parsed
    role: str  # a key of `ROLES`, or empty
    default_label: str  # of the empty role
    is_input: bool
    is_question: bool
    messages: list[str]

    @property
    def is_switchable(self) -> bool:
        return self.role in SWITCHABLE_ROLES


class Change(msgspec.Struct, forbid_unknown_fields=True):
    """One edit of a draft. Pairs are a column's name or an option's keyword, and its value."""

    role: tuple[str, str] | None = None
    kind: tuple[str, str] | None = None
    option: tuple[str, str] | None = None
    suggestion: tuple[str, Any] | None = None
    use_all: bool | None = None  # for the columns that match the filters in the query
    opens_run: bool = False


def show_columns(context: Context) -> Response:
    if not context.is_refresh:  # A large table is read behind a page that says so.
        return render_page(context, "reading.html", screen="Data")
    inspection = load_inspection(context)
    summary = inspection.summary
    all_rows = list(_iter_rows(context, inspection))
    rows = _filter_rows(context, all_rows)
    page_count = max(math.ceil(len(rows) / PAGE_SIZE), 1)
    page = context.get_query("page")
    page_number = min(max(int(page), 1), page_count) if page.isdecimal() else 1

    sheets = list_sheets(context.source, inspection.raw)
    fields = [item for item in list_form_fields(TableConfig) if item.name != "sheet" or not sheets]
    return render_page(
        context,
        "data.html",
        inspection=inspection,
        description=describe_columns(summary) if summary else None,
        table_notes=[*common.describe_dependence(summary, {}), *summary.notes] if summary else [],
        all_rows=all_rows,
        match_count=len(rows),
        rows=rows[(page_number - 1) * PAGE_SIZE : page_number * PAGE_SIZE],
        page_number=page_number,
        page_count=page_count,
        sheets=sheets,
        sections=build_controls(fields, context.draft.options, {"task": TASKS}),
        roles=ROLES,
        kinds=KINDS,
        kind_labels=KIND_LABELS,
        views=VIEWS,
        format_domain=format_domain,
    )


def load_inspection(context: Context) -> Inspection:
    inspection = inspect_draft(context.source, context.draft)
    context.suggestions |= inspection.suggestions
    return inspection


def update_choices(context: Context) -> Response:
    change = context.parse_body(Change)
    roles = [] if change.use_all is None else list(_list_bulk_roles(context, change.use_all))
    with context.app.workspace.update_draft(context.table_id) as draft:
        for column, role in [change.role] if change.role else roles:
            draft.set_role(column, role)
        if change.kind:
            draft.set_kind(*change.kind)
        if change.option:
            draft.set_option(*change.option)
        if change.suggestion:
            draft.apply_suggestion(*change.suggestion)
    if change.opens_run:
        return send_location(context.build_table_url("run"))
    return JSONResponse({})


def _list_bulk_roles(context: Context, is_used: bool) -> Iterator[tuple[str, str]]:
    """Switch the matching columns, but leave what screening has excluded."""
    rows = _filter_rows(context, list(_iter_rows(context, load_inspection(context))))
    for row in rows:
        if is_used and row.role == "ignore":
            yield row.name, ""
        elif not is_used and row.is_input and row.is_switchable:
            yield row.name, "ignore"


def _filter_rows(context: Context, rows: list[ColumnRow]) -> list[ColumnRow]:
    query, view = normalise_text(context.get_query("find")), context.get_query("view")
    rows = [row for row in rows if not query or query in normalise_text(row.name)]
    if view == "notes":
        return [row for row in rows if row.messages]
    if view in ("inputs", "others"):
        return [row for row in rows if row.is_input == (view == "inputs")]
    return rows


def _iter_rows(context: Context, inspection: Inspection) -> Iterator[ColumnRow]:
    names = inspection.raw.names if inspection.raw else []
    roles = context.draft.get_roles(set(names))
    summary = inspection.summary
    if summary is None:
        for index, name in enumerate(names):
            role = roles.get(name, "")
            yield ColumnRow(index, name, None, role, "Input", role in INPUT_ROLES, False, [])
        return

    messages = common.describe_screening_by_column(summary)
    questions = {name for finding in summary.suspects if finding.option for name in finding.columns}
    for index, record in enumerate(summary.columns):
        name = record.name
        role = "target" if name == summary.target else roles.get(name, "")
        is_input = name not in summary.excluded and role != "target"
        is_input &= summary.problem is None or role in INPUT_ROLES
        texts = messages.get(name, [])
        if not (role or texts) and name in summary.excluded:
            texts = [f"{to_sentence_case(summary.excluded[name])}."]
        label = "Input" if role else _choose_default_label(summary, name)
        yield ColumnRow(index, name, record, role, label, is_input, name in questions, texts)


def _choose_default_label(summary: InspectSummary, name: str) -> str:
    """Name the role that screening gives a column."""
    for role in "group", "time":
        if getattr(summary.dependence, role, None) == name:
            return f"{ROLES[role].label} (detected)"
    if summary.excluded.get(name) == str(IDENTIFIER):
        return f"{ROLES['identifier'].label} (detected)"
    return "Set aside" if name in summary.excluded else "Input"
