"""`InputError`, and helpers that format option names and values for messages."""

import difflib
import math
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import Any, TypeVar

Choice = TypeVar("Choice")

MEMORY_MESSAGE = "Out of memory. Use fewer rows, columns or --jobs."

_PLAIN_ON_WINDOWS = re.compile(r"[\w\-+=:./\\]+")
_EXPANDED_BY_POWERSHELL = re.compile(r'[$`"]')  # even between double quotes

Suggestions = dict[str, tuple[str, Any]]  # an option's keyword and value, by its text in a message

_is_cli = ContextVar("is_cli", default=False)
_suggestions: ContextVar[Suggestions | None] = ContextVar("suggestions", default=None)


class InputError(ValueError):
    """An invalid table, file or option.

    The message names the cause and how to fix it.

    Examples
    --------
    >>> import attrsel
    >>> try:
    ...     attrsel.select("example:wine", folds=1)
    ... except attrsel.InputError as error:
    ...     print(error)
    `folds` must be a number of at least 2, not 1.
    """


@contextmanager
def use_cli_names() -> Iterator[None]:
    """Make messages name command-line flags instead of Python keywords."""
    token = _is_cli.set(True)
    try:
        yield
    finally:
        _is_cli.reset(token)


@contextmanager
def record_suggestions() -> Iterator[Suggestions]:
    """Do as `use_cli_names`, and yield the flags with a value that messages name in the block."""
    suggestions: Suggestions = {}
    token = _suggestions.set(suggestions)
    try:
        with use_cli_names():
            yield suggestions
    finally:
        _suggestions.reset(token)
        if (outer := _suggestions.get()) is not None:
            outer.update(suggestions)


def format_flag(keyword: str) -> str:
    return "--jobs" if keyword == "n_jobs" else "--" + keyword.replace("_", "-")


def format_option(keyword: str, value: object = None) -> str:
    """Format an option, and its `value` unless that is None, as the caller would type it."""
    if not _is_cli.get():
        return f"`{keyword}`" if value is None else f"`{keyword}={value!r}`"
    if value is None:
        return format_flag(keyword)
    if isinstance(value, list):
        return " ".join(format_option(keyword, item) for item in value)
    text = format_flag(keyword)
    if value is not True:
        # After a space, a negative number would be parsed as another flag.
        text += ("=" if str(value).startswith("-") else " ") + quote_argument(str(value))
    if (suggestions := _suggestions.get()) is not None:
        suggestions[text] = keyword, value
    return text


def format_listing_hint() -> str:
    """Return the flag or attribute that lists the attributes omitted from a summary."""
    return "--json" if _is_cli.get() else "`result.attributes`"


def format_total_hint() -> str:
    return "predict --total" if _is_cli.get() else "`model.total`"


def quote_argument(argument: str) -> str:
    """Quote for this system's shell; on Windows, for both PowerShell and cmd if possible."""
    if sys.platform != "win32":
        return shlex.quote(argument)
    if _PLAIN_ON_WINDOWS.fullmatch(argument):
        return argument
    if _EXPANDED_BY_POWERSHELL.search(argument):
        return "'" + argument.replace("'", "''") + "'"
    quoted = subprocess.list2cmdline([argument])  # adds quotes only for spaces
    return quoted if quoted.startswith('"') else f'"{argument}"'


def format_command(arguments: Iterable[str]) -> str:
    return " ".join(map(quote_argument, arguments))


def quote_items(items: Sequence[str], max_count: int = 5) -> str:
    """Quote the first `max_count` items, and count the rest."""
    quoted = ", ".join(repr(str(item)[:60]) for item in items[:max_count])
    return quoted if len(items) <= max_count else f"{quoted} and {len(items) - max_count:,} more"


def format_suggestion(name: str, choices: Iterable[str]) -> str:
    """Suggest the `choices` closest to `name`, or else all of them."""
    choices = list(choices)
    if closest := difflib.get_close_matches(name, choices):
        return f"Did you mean {' or '.join(map(repr, closest))}?"
    return f"Choose from: {', '.join(choices)}." if choices else "It takes none."


def describe_os_error(error: OSError, default_subject: str) -> str:
    """Name the file of `error`, or else `default_subject`, and the cause."""
    return f"Cannot use {error.filename or default_subject}: {error.strerror or error}."


def get_choice(choices: Mapping[str, Choice], name: str, kind: str) -> Choice:
    """Return `choices[name]`, or raise an InputError that lists the valid names."""
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"There is no {kind} {name!r}. Choose from: {', '.join(choices)}.")
    return choices[name]


def check_at_least(minimum: float, value: object, name: str) -> None:
    """Raise InputError unless `value` is None or a finite number of at least `minimum`."""
    if value is not None and not (isinstance(value, Real) and minimum <= float(value) < math.inf):
        raise InputError(f"{name} must be a number of at least {minimum}, not {value!r}.")


@contextmanager
def annotate_errors(prefix: str) -> Iterator[None]:
    """Prefix an `InputError` from this block with the option or table that it concerns."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}: {error}") from None
