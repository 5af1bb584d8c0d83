"""Form controls for a configuration's options."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from attrsel.app.draft import KINDS, is_file_option
from attrsel.report.formatting import to_sentence_case
from attrsel.utils.options import OptionField

# Any other option is labelled with its keyword.
OPTION_LABELS = KINDS | {
    "ignore": "Leave out",
    "require": "Always keep",
    "baseline": "Existing estimate",
    "keep": "Number to keep",
    "only": "Score another subset",
    "independent": "Independent rows",
    "screen": "Screening",
    "test": "Test table",
    "n_jobs": "Cores",
    "total": "a file of new rows",
    "json": "result.json",
}
VALUE_LABELS = {".": "point", ",": "comma", "dmy": "day first", "mdy": "month first"}


class Control(NamedTuple):
    field: OptionField
    label: str
    kind: str  # "checkbox", "file", "select", "lines", "number" or "text"
    text: str
    choices: Mapping[str, str]  # labels by value; only suggestions unless `kind` is "select"


def format_label(keyword: str, value: Any = None) -> str:
    label = OPTION_LABELS.get(keyword) or to_sentence_case(keyword.replace("_", " "))
    return label if value is None or value is True else f"{label}: {VALUE_LABELS.get(value, value)}"


def build_controls(
    fields: Iterable[OptionField],
    texts: Mapping[str, str],
    suggested_values: Mapping[str, Mapping[str, str]] | None = None,
) -> dict[str, list[Control]]:
    """Return the controls of `fields`, by section."""
    sections: dict[str, list[Control]] = {}
    for field in fields:
        choices = {choice: VALUE_LABELS.get(choice, choice) for choice in field.spec.choices}
        choices |= (suggested_values or {}).get(field.name, {})
        text = texts.get(field.name, "true" if field.default is True else "")
        control = Control(field, format_label(field.name), _choose_kind(field), text, choices)
        sections.setdefault(field.spec.section, []).append(control)
    return sections


def _choose_kind(field: OptionField) -> str:
    if is_file_option(field):
        return "file"
    if field.spec.choices:
        return "select"
    if field.is_repeatable:
        return "lines"
    return {bool: "checkbox", str: "text"}.get(field.scalar_type, "number")
