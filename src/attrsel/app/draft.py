"""The choices that a user has made for a table, and their translation to a study's keywords."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from attrsel.config import SelectConfig, TableConfig
from attrsel.io.options import ReadOptions
from attrsel.utils.exceptions import get_choice
from attrsel.utils.options import OptionField, Options


class Role(NamedTuple):
    label: str
    keywords: tuple[str, ...]  # the options that name the column
    is_unique: bool = False  # Only one column can have it.


# A column without a role is an input, unless screening excludes it.
ROLES = {
    "require": Role("Input, always kept", ("require",)),
    "ignore": Role("Not known in time", ("ignore",)),
    "identifier": Role("Identifier", ("ignore",)),
    "baseline": Role("Existing estimate", ("baseline",)),
    "baseline_input": Role("Existing estimate and input", ("baseline", "require")),
    "group": Role("Group", ("group",), is_unique=True),
    "time": Role("Time", ("time",), is_unique=True),
    "weight": Role("Weight", ("weight",), is_unique=True),
    "target": Role("Target", ("target",), is_unique=True),
}
KINDS = {"numeric": "Read as numbers", "nominal": "Read as labels"}  # by option keyword
# The app chooses the output directory, connects to no other host, and has a screen for subsets.
OMITTED_OPTIONS = ("out", "overwrite", "scheduler", "only")


class Draft(Struct, kw_only=True):
    """Entries for absent columns are kept but not used, so another sheet loses no choice."""

    source: str  # a file name, or "example:NAME"
    roles: dict[str, str] = {}  # keys of `ROLES` by column name, the most recent last
    kinds: dict[str, str] = {}  # keys of `KINDS` by column name
    options: dict[str, str] = {}  # the text of each form control, by keyword

    def set_role(self, column: str, role: str) -> None:
        """Set a key of `ROLES`, or remove the column's role if `role` is empty."""
        _set_entry(self.roles, column, role, ROLES)

    def set_kind(self, column: str, kind: str) -> None:
        _set_entry(self.kinds, column, kind, KINDS)

    def set_option(self, keyword: str, text: str) -> None:
        self.options[keyword] = text

    def apply_suggestion(self, keyword: str, value: Any) -> None:
        """Apply an option that a message has named with its value."""
        repeatable = [field.name for field in list_form_fields(SelectConfig) if field.is_repeatable]
        if keyword in ROLES:
            self.set_role(str(value), keyword)
        elif keyword in KINDS:
            self.set_kind(str(value), keyword)
        elif keyword in repeatable:
            self.set_option(keyword, f"{self.options.get(keyword, '')}\n{value}".strip())
        else:
            self.set_option(keyword, "true" if value is True else str(value))

    def get_roles(self, columns: Collection[str]) -> dict[str, str]:
        """Return the roles in effect. A unique role belongs to the last column that was given it.

        An arrow key passes through every role of a list, which must not reset other columns.
        """
        roles = {name: role for name, role in self.roles.items() if name in columns}
        holders = {role: name for name, role in roles.items() if ROLES[role].is_unique}
        return {name: role for name, role in roles.items() if holders.get(role, name) == name}

    def build_keywords(self, config: type[Options], columns: Collection[str]) -> dict[str, Any]:
        """Return the keywords of `config` that differ from its defaults."""
        keywords: dict[str, Any] = {}
        for name, role in self.get_roles(columns).items():
            for keyword in _adapt_keywords(ROLES[role].keywords, config):
                if ROLES[role].is_unique:
                    keywords[keyword] = name
                else:
                    keywords.setdefault(keyword, []).append(name)
        for name, kind in self.kinds.items():
            if name in columns:
                keywords.setdefault(kind, []).append(name)
        return keywords | parse_options(config, self.options)

    def build_inspection_keywords(self, columns: Collection[str]) -> dict[str, Any]:
        """Return the keywords of `select` that affect how the table is read and screened."""
        names = {field.name for field in list_form_fields(TableConfig)}
        texts = {keyword: text for keyword, text in self.options.items() if keyword in names}
        draft = Draft(source=self.source, roles=self.roles, kinds=self.kinds, options=texts)
        return draft.build_keywords(SelectConfig, columns)

    def build_file_options(self) -> ReadOptions:
        """Return the options that decide which cells are read, before any is parsed."""
        return ReadOptions(
            sheet=self.options.get("sheet") or None, encoding=self.options.get("encoding") or None
        )


def _set_entry(entries: dict[str, str], column: str, key: str, choices: Mapping[str, Any]) -> None:
    entries.pop(column, None)
    if key:
        get_choice(choices, key, "choice")
        entries[column] = key


def _adapt_keywords(keywords: tuple[str, ...], config: type[Options]) -> tuple[str, ...]:
    """Exclude an existing estimate from a study that cannot score it, unless it is an input."""
    if "baseline" not in keywords or hasattr(config, "baseline"):
        return keywords
    return ("require",) if "require" in keywords else ("ignore",)


def list_form_fields(config: type[Options]) -> list[OptionField]:
    """List the options of `config` that have a control of their own, and not one in each column."""
    omitted = {*OMITTED_OPTIONS, *ROLES, *KINDS}
    fields = config.get_option_fields()
    return [field for field in fields if field.spec.is_flag and field.name not in omitted]


def is_file_option(field: OptionField) -> bool:
    return field.spec.metavar == "FILE"


def parse_options(config: type[Options], texts: Mapping[str, str]) -> dict[str, Any]:
    """Convert the texts of form controls to the keywords that differ from their defaults."""
    keywords = {}
    for field in list_form_fields(config):
        text = texts.get(field.name, "")
        if text.strip() and (value := _parse_text(field, text)) != field.default:
            keywords[field.name] = value
    return keywords


def _parse_text(field: OptionField, text: str) -> Any:
    if field.is_repeatable and not is_file_option(field):
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        return field.parse_mapping(lines) if field.is_mapping else lines
    if field.scalar_type is bool:
        return text == "true"
    try:
        return field.scalar_type(text)
    except ValueError:
        return text  # The configuration rejects it, and names the option.
