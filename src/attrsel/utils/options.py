"""Options and parameters declared once, as dataclass fields.

The declaration provides type checks, a function's keywords and docstring, a command's flags, and
parsing from text such as `n_neighbors=5`. NumPy is not imported, so that `--help` starts quickly.
"""

import inspect
import textwrap
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, is_dataclass, replace
from functools import cache, reduce
from inspect import Parameter, Signature
from numbers import Integral, Real
from operator import or_
from types import NoneType, UnionType
from typing import Any, ParamSpec, Protocol, Self, TypeGuard, TypeVar, get_args, get_origin

from attrsel.utils.exceptions import (
    InputError,
    check_at_least,
    format_flag,
    format_option,
    format_suggestion,
)

# The order of the options in `--help`, in docstrings and in a run's record.
SECTIONS = ("Columns", "Selection", "Validation", "Reading", "Running", "Output")
TUPLE_SEPARATOR = "x"  # as in 8x4; commas already separate a list of methods
_TYPE_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number"}

P = ParamSpec("P")
T = TypeVar("T")
Config = TypeVar("Config", bound="Options")


class UnknownKeywordError(InputError, TypeError):
    """Also a TypeError, which Python raises for an unexpected keyword argument."""


@typing.runtime_checkable
class Splitter(Protocol):
    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Any, Any]]: ...

    def get_n_splits(self, X: Any, y: Any, groups: Any) -> int: ...


Splits = Splitter | Iterable[tuple[Any, Any]]  # accepted in Python instead of a fold count


def are_splits(value: Any) -> TypeGuard[Splits]:
    # The first test spares the common values the slow test of a protocol.
    return not isinstance(value, int | str | None) and isinstance(value, Splitter | Iterable)


@cache
def get_union_members(annotation: Any) -> tuple[Any, ...]:
    """Return a union's types without `Splits`, which has no text form, or `(annotation,)`."""
    if get_origin(annotation) not in (typing.Union, UnionType):
        return (annotation,)
    return tuple(member for member in get_args(annotation) if member not in get_args(Splits))


@cache
def _describe_type(annotation: Any) -> str | None:
    """Describe a bool or number annotation for a message; return None for any other."""
    types = [member for member in get_union_members(annotation) if member is not NoneType]
    if not all(member in _TYPE_DESCRIPTIONS for member in types):
        return None
    return _TYPE_DESCRIPTIONS[float if float in types else types[0]]


def coerce_fields(instance: Any, format_name: Callable[[str], str] = str) -> None:
    """Convert a frozen dataclass's bool and number fields to their types, or raise InputError.

    Callers pass NumPy scalars, 2.0 for 2, and "false" for False. Unchecked, a count would be read
    as a fraction, and any text as True.
    """
    for member in fields(instance):
        annotation: Any = member.type
        expected = _describe_type(annotation)
        value = getattr(instance, member.name)
        types = get_union_members(annotation)
        if expected is None or (value is None and NoneType in types):
            continue
        if Splitter in get_args(member.type) and are_splits(value):
            coerced: Any = list(value) if isinstance(value, Iterator) else value  # for reuse
        elif (coerced := _coerce_scalar(value, types)) is None:
            raise InputError(f"{format_name(member.name)} must be {expected}, not {value!r}.")
        object.__setattr__(instance, member.name, coerced)


def _coerce_scalar(value: Any, types: tuple[Any, ...]) -> bool | int | float | None:
    """Convert `value` to one of `types`; return None if it fits none."""
    if getattr(value, "shape", None) == ():  # a NumPy scalar
        value = value.item()
    if not isinstance(value, Real):
        return None
    if bool in types:
        return bool(value) if value in (0, 1) else None
    if isinstance(value, Integral):
        return None if isinstance(value, bool) else int(value)
    number = float(value)
    if float in types:
        return number
    return int(number) if number.is_integer() else None


@dataclass(frozen=True)
class OptionSpec:
    """An option's metadata, beyond its field's name, type and default."""

    section: str
    help: str
    metavar: str | None = None
    python_help: str = ""  # appended to `help` in docstrings
    type_text: str = ""  # replaces the annotation in docstrings
    minimum: float | None = None
    choices: tuple[str, ...] = ()
    is_list: bool = False  # of strings; one string is accepted, and the flag may be repeated
    is_repeated: bool = False  # The flag may be repeated, though Python accepts other types too.
    is_positional: bool = False  # even in a keyword-only dataclass
    is_flag: bool = True  # False for a Python-only option
    is_recorded: bool = True  # False if it cannot change a result


def declare_option(default: Any, *arguments: Any, **keywords: Any) -> Any:
    """Return a dataclass field with `default`. The other arguments are those of `OptionSpec`."""
    spec = OptionSpec(*arguments, **keywords)
    kw_only: Any = False if spec.is_positional else MISSING
    return field(default=default, metadata={"option": spec}, kw_only=kw_only)


class OptionField(typing.NamedTuple):
    name: str
    annotation: Any
    default: Any
    spec: OptionSpec

    @property
    def is_mapping(self) -> bool:
        return any(get_origin(member) is Mapping for member in get_union_members(self.annotation))

    @property
    def is_repeatable(self) -> bool:
        """Whether its text form is a list of strings."""
        return self.spec.is_list or self.spec.is_repeated or self.is_mapping

    @property
    def scalar_type(self) -> type:
        """The type to which its text is converted: `str`, unless it takes a number or a bool."""
        members = get_union_members(self.annotation)
        return next((scalar for scalar in _TYPE_DESCRIPTIONS if scalar in members), str)

    def parse_mapping(self, texts: Sequence[str] | None) -> dict[str, list[str]] | None:
        """Parse `texts`, each of the form KEY=A,B,C."""
        flag = format_flag(self.name)
        mapping = {}
        for text in texts or ():
            key, _, items = text.rpartition("=")
            if not key:
                raise InputError(f"{flag} takes the form {self.spec.metavar}, not {text!r}.")
            if key in mapping:
                raise InputError(f"{flag} names {key!r} twice. Give its list once.")
            mapping[key] = [item.strip() for item in items.split(",")]
        return mapping or None


@dataclass(frozen=True)
class Options:
    """A group of options, validated on construction. Groups combine by inheritance."""

    def __post_init__(self) -> None:
        coerce_fields(self, format_option)
        for option in self.get_option_fields():
            spec = option.spec
            value = getattr(self, option.name)
            if spec.is_list:
                object.__setattr__(self, option.name, to_strings(value))
            if spec.minimum is not None and not are_splits(value):
                check_at_least(spec.minimum, value, format_option(option.name))
            if spec.choices and value is not None and value not in spec.choices:
                choices = " or ".join(map(repr, spec.choices))
                raise InputError(f"{format_option(option.name)} must be {choices}, not {value!r}.")

    @classmethod
    def get_option_fields(cls) -> list[OptionField]:
        """Return the fields made by `declare_option`, in the order of SECTIONS."""
        options = [
            OptionField(member.name, member.type, member.default, member.metadata["option"])
            for member in fields(cls)
            if "option" in member.metadata
        ]
        return sorted(options, key=lambda option: SECTIONS.index(option.spec.section))

    @classmethod
    def from_call(cls, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Self:
        """Build the options of a call to `function`, with a hint for an unknown keyword."""
        names = {member.name for member in fields(cls)}
        for keyword in keywords:
            if keyword not in names:
                parameters = inspect.signature(function).parameters.values()
                names |= {item.name for item in parameters if item.kind != item.VAR_KEYWORD}
                hint = cls.get_keyword_hint(keyword) or format_suggestion(keyword, sorted(names))
                message = f"{function.__name__}() has no keyword {keyword!r}. {hint}"
                raise UnknownKeywordError(message)
        return cls(*arguments, **keywords)

    @classmethod
    def get_keyword_hint(cls, unknown_keyword: str) -> str | None:
        """Return a hint if `unknown_keyword` is valid elsewhere, and so is no typo."""
        return None


def to_strings(value: Any) -> tuple[str, ...]:
    """Convert None, one value or an iterable to a tuple of strings."""
    if value is None:
        return ()
    if isinstance(value, str) or not isinstance(value, Iterable):
        return (str(value),)
    return tuple(map(str, value))


def expand_config(cls: Callable[P, Config]) -> Callable[[Callable[[Config], T]], Callable[P, T]]:
    """Turn `function(config)` into a function whose parameters are the fields of `cls`.

    Type checkers and `help` see them. A docstring line `{options}` becomes their descriptions.
    """
    options_class: Any = cls
    options = {option.name: option for option in options_class.get_option_fields()}
    by_name = inspect.signature(options_class).parameters
    parameters = [item for item in by_name.values() if item.kind != Parameter.KEYWORD_ONLY]
    parameters += [
        by_name[name] for name in options if by_name[name].kind == Parameter.KEYWORD_ONLY
    ]
    docs = _format_parameter_docs(options[item.name] for item in parameters if item.name in options)

    def decorate(function: Callable[[Config], T]) -> Callable[P, T]:
        def call(*arguments: P.args, **keywords: P.kwargs) -> T:
            return function(options_class.from_call(call, *arguments, **keywords))

        signature = Signature(parameters, return_annotation=function.__annotations__["return"])
        call.__dict__["__signature__"] = signature
        call.__doc__ = fill_docstring(function.__doc__, {"options": docs})
        for name in "__name__", "__qualname__", "__module__":
            setattr(call, name, getattr(function, name))
        return call

    return decorate


def _format_parameter_docs(options: Iterable[OptionField]) -> str:
    lines = [""]  # As in a docstring, the first line is empty.
    for option in options:
        default = "optional" if option.default in (None, ()) else f"default={option.default!r}"
        lines.append(f"{option.name} : {option.spec.type_text or _format_type(option)}, {default}")
        text = f"{option.spec.help} {option.spec.python_help}"
        lines += textwrap.wrap(text, 88, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines)


def _format_type(option: OptionField) -> str:
    if option.spec.is_list:
        return "str or list of str"
    if option.spec.choices:
        return "{" + ", ".join(map(repr, option.spec.choices)) + "}"
    return inspect.formatannotation(option.annotation).removesuffix(" | None")


def fill_docstring(docstring: str | None, parts: Mapping[str, str]) -> str:
    """Replace each line `{name}` of `docstring` with `parts[name]`."""
    by_placeholder = {"{" + name + "}": inspect.cleandoc(part) for name, part in parts.items()}
    lines = inspect.cleandoc(docstring or "").splitlines()
    return "\n".join(by_placeholder.get(line, line) for line in lines)


def substitute_docstring(parts: Mapping[str, str]) -> Callable[[T], T]:
    """Return a decorator that applies `fill_docstring` to a class or function."""

    def decorate(documented: T) -> T:
        documented.__doc__ = fill_docstring(documented.__doc__, parts)
        return documented

    return decorate


def get_parameters(instance: Any) -> dict[str, Any]:
    """Return a dataclass's field values. Nested ones get dotted names such as `network.alpha`."""
    parameters = {}
    for member in fields(instance):
        value = getattr(instance, member.name)
        if is_dataclass(member.type):
            for name, nested_value in get_parameters(value).items():
                parameters[f"{member.name}.{name}"] = nested_value
        else:
            parameters[member.name] = value
    return parameters


def get_text_parameters(instance: Any) -> dict[str, Any]:
    """Return the parameters that text can set: all but the Python objects annotated `Any`."""
    objects = {member.name for member in fields(instance) if member.type is Any}
    return {name: value for name, value in get_parameters(instance).items() if name not in objects}


def format_parameter(value: Any) -> str:
    """Format `value` as `replace_parameters` parses it."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        return TUPLE_SEPARATOR.join(map(str, value))
    return " ".join(str(value).split())


def replace_parameters(instance: T, texts: Mapping[str, str], owner: str) -> T:
    """Return a copy of `instance` with parameters parsed from `texts`. Errors call it `owner`."""
    names = get_text_parameters(instance)
    for name, text in texts.items():
        if name in names:
            instance = _replace_parameter(instance, name, text)
        elif name in get_parameters(instance):
            raise InputError(f"{owner} takes {name} only from Python, through its estimator.")
        else:
            raise InputError(f"{owner} has no parameter {name!r}. {format_suggestion(name, names)}")
    return instance


def _replace_parameter(instance: Any, dotted_name: str, text: str) -> Any:
    name, _, nested_name = dotted_name.partition(".")
    if nested_name:
        value = _replace_parameter(getattr(instance, name), nested_name, text)
    else:
        value = _parse_parameter(name, text, instance.__dataclass_fields__[name].type)
    return replace(instance, **{name: value})


def _parse_parameter(name: str, text: str, annotation: Any) -> Any:
    import msgspec

    types = get_union_members(annotation)
    if text.lower() == "none" and NoneType in types:
        return None
    is_tuple = any(get_origin(member) is tuple for member in types)
    value = text.split(TUPLE_SEPARATOR) if is_tuple else text
    try:
        return msgspec.convert(value, reduce(or_, types), strict=False)
    except msgspec.ValidationError:
        expected = _describe_type(annotation) or f"whole numbers, as in 8{TUPLE_SEPARATOR}4"
        raise InputError(f"{name} cannot take {text!r}. It must be {expected}.") from None
