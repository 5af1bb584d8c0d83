"""Render the library's messages. An option that one names becomes a button or a link."""

import json
import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from markupsafe import Markup

from attrsel.app.context import Context
from attrsel.app.controls import format_label
from attrsel.app.draft import KINDS, ROLES, list_form_fields
from attrsel.config import CompareConfig, SelectConfig, TableConfig
from attrsel.utils.exceptions import format_flag, format_listing_hint, format_total_hint

LINK = Markup('<a href="{}">{}</a>')
LABEL = Markup("<em>{}</em>")  # for an option that the page cannot set
_BUTTON = Markup(
    '<button class="suggestion" type="button" data-post="{}" data-body="{}">{}</button>'
)
_FLAGS = {
    format_flag(field.name): (field.name, None)
    for config in (SelectConfig, CompareConfig)
    for field in config.get_option_fields()
}
_TABLE_OPTIONS = {field.name for field in list_form_fields(TableConfig)}
_RUN_OPTIONS = {field.name for field in list_form_fields(SelectConfig)}


def render_message(
    context: Context, text: str, render_option: Callable[[str, Any], Markup] | None = None
) -> Markup:
    """Escape `text`, and replace each flag in it with `render_option(keyword, value)`."""
    # The directory of a stored copy means nothing to the reader.
    text = text.replace(f"{context.app.workspace.tables_directory / context.table_id}{os.sep}", "")
    hints = {format_total_hint(): ("total", None), format_listing_hint(): ("json", None)}
    options = _FLAGS | hints | context.suggestions
    flags = sorted((flag for flag in options if flag in text), key=len, reverse=True)
    if not flags:
        return Markup.escape(text)
    parts: list[Any] = re.split(rf"(?<![^\s(])({'|'.join(map(re.escape, flags))})(?![\w-])", text)
    render_option = render_option or partial(_render_option, context)
    parts[1::2] = [render_option(*options[flag]) for flag in parts[1::2]]
    return Markup().join(parts)


def _render_option(context: Context, keyword: str, value: Any) -> Markup:
    label = format_label(keyword, value)
    if value is not None and context.has_table:
        body = {"suggestion": [keyword, value], "opens_run": context.study_name is not None}
        return _BUTTON.format(context.build_table_url("choices"), json.dumps(body), label)
    url = _locate_control(context, keyword)
    return LINK.format(url, label) if url else LABEL.format(label)


def _locate_control(context: Context, keyword: str) -> str | None:
    """Return the URL of the control that corresponds to an option, if there is one."""
    if context.study_name and keyword == "total":
        return f"{context.build_study_url('estimate')}#new-rows"
    if context.study_name and keyword == "json":
        return context.build_study_url("keep")
    if not context.has_table:
        return None
    if keyword in ROLES | KINDS:
        return f"{context.build_table_url()}#{'target' if keyword == 'target' else 'columns'}"
    if keyword in _RUN_OPTIONS:
        screen = () if keyword in _TABLE_OPTIONS else ("run",)
        return f"{context.build_table_url(*screen)}#option-{keyword}"
    return None
