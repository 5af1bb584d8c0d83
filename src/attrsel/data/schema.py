"""`Attribute`, its inference from dtypes, and the lookup of column and level names."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from typing import Any, Literal

import numpy as np
import pandas as pd

from attrsel.utils.exceptions import InputError, format_option, quote_items

Kind = Literal["numeric", "nominal", "ordinal", "date"]

MAX_EXACT_INTEGER = 2**53  # in float64

# Regular expressions for numbers, in the syntax that Python and Arrow share.
SIGN = r"[+-]?"
EXPONENT = r"(?:[eE][+-]?\d+)?"
DECIMAL_NUMBER = SIGN + r"(?:\d+\.?\d*|\.\d+)"  # -12.5
FLOAT_NUMBER = DECIMAL_NUMBER + EXPONENT  # also 1.25e1
# Detects, but does not parse, a formatted number: (1 234,5), $12 or 15%.
DISPLAYED_NUMBER = rf"[-+−(]?[$€£]? ?[.,]?\d[\d.,' \xa0]*{EXPONENT} ?[%$€£)]?"
_DECIMAL_NUMBER = re.compile(DECIMAL_NUMBER)

# By the result of pandas' `infer_dtype` for an object column.
_OBJECT_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal", "empty"), "numeric"),
    **dict.fromkeys(("time", "timedelta"), "numeric"),
    **dict.fromkeys(("date", "datetime", "datetime64", "period"), "date"),
}


@dataclass(frozen=True)
class Attribute:
    """A column's name and type. `missing_codes` are sentinel values, such as -1, read as NaN."""

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    missing_codes: tuple[float, ...] = ()


def infer_attributes(frame: pd.DataFrame) -> tuple[Attribute, ...]:
    """Infer each column's attribute from its dtype."""
    missing_codes = frame.attrs.get("missing_codes", {})
    frame = drop_attrs(frame)
    dtypes = frame.dtypes.tolist()
    inexact = _find_inexact_integer_columns(frame, dtypes)
    attributes = []
    for index, (label, dtype) in enumerate(zip(frame.columns.tolist(), dtypes, strict=True)):
        name = str(label)
        # Extracting every column would be slow on a wide table.
        if dtype.kind in "iuf" and index not in inexact:
            attributes.append(Attribute(name, "numeric", (), tuple(missing_codes.get(name, ()))))
            continue
        column = frame.iloc[:, index]
        kind = "nominal" if index in inexact else infer_kind(column)
        labels = [] if kind in ("numeric", "date") else encode_labels(column)[1]
        if not isinstance(dtype, pd.CategoricalDtype):
            labels.sort()
        attributes.append(Attribute(name, kind, tuple(dict.fromkeys(labels))))
    return tuple(attributes)


def _find_inexact_integer_columns(frame: pd.DataFrame, dtypes: list[Any]) -> set[int]:
    """Return the indices of integer columns in which two values are equal as float64."""
    candidates = np.flatnonzero([dtype.kind in "iu" for dtype in dtypes])
    if candidates.size:
        integers = frame.take(candidates, axis=1).to_numpy(float, na_value=0)
        candidates = candidates[np.abs(integers).max(axis=0, initial=0) >= MAX_EXACT_INTEGER]
    object_indices = [index for index, dtype in enumerate(dtypes) if dtype == np.dtype(object)]

    inexact = set()
    for index in [*candidates.tolist(), *object_indices]:
        column = frame.iloc[:, index]
        if pd.api.types.infer_dtype(column, skipna=True) == "integer":
            distinct = np.asarray(column.dropna().unique())
            if len(np.unique(distinct.astype(float))) < len(distinct):
                inexact.add(index)
    return inexact


def infer_kind(column: pd.Series) -> Kind:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "ordinal" if dtype.ordered else "nominal"
    if dtype.kind == "c":
        raise InputError(f"Complex data not supported: split column {column.name!r} in two.")
    if dtype.kind in "iufm":
        return "numeric"
    if dtype.kind == "M":
        return "date"
    return _OBJECT_KINDS.get(pd.api.types.infer_dtype(column, skipna=True), "nominal")


def count_levels(attributes: Sequence[Attribute]) -> np.ndarray:
    """Return `Dataset.n_levels` for `attributes`. An ordinal attribute counts as numeric."""
    counts = [len(item.levels) if item.kind == "nominal" else 0 for item in attributes]
    return np.array(counts, np.intp)


def find_dates(attributes: Sequence[Attribute]) -> np.ndarray:
    return np.array([attribute.kind == "date" for attribute in attributes], bool)


def drop_attrs(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a view without `attrs`, which pandas would copy for each extracted column."""
    return pd.DataFrame(frame, copy=False) if frame.attrs else frame


def encode_labels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each cell's index among the distinct values (-1 if missing), and their labels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.array.codes, column.array.categories
    else:
        try:
            codes, values = pd.factorize(column)
        except (TypeError, NotImplementedError) as error:
            raise InputError(
                f"Column {column.name!r} holds lists or other nested values; each cell must be "
                f"a string, a number or a date. Leave it out with {format_option('ignore')}."
            ) from error
    return codes, [format_label(value) for value in values.tolist()]


def format_label(value: object) -> str:
    """Format `value` as a label; 1 and 1.0 both give "1"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def normalise_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def normalise_label(label: str) -> str:
    return normalise_text(label).removesuffix(".")


def _normalise_number(label: str) -> str:
    """Map 1, 1.0, 01 and true to the same key."""
    text = normalise_text(label)
    if _DECIMAL_NUMBER.fullmatch(text):
        return str(Decimal(text).normalize(Context(prec=len(text))))
    return {"false": "0", "true": "1"}.get(text, label)


def find_level_indices(labels: Sequence[str], levels: Sequence[str]) -> np.ndarray:
    """Return each label's index in `levels`, or -1. Try an exact match, then looser ones."""
    exact = {level: index for index, level in enumerate(levels)}
    indices = np.array([exact.get(label, -1) for label in labels], dtype=np.intp)
    for normalise in normalise_text, normalise_label, _normalise_number:
        unmatched = np.flatnonzero(indices < 0).tolist()
        if not unmatched:
            break
        # A key that several levels share, as AA and Aa do, matches none of them.
        loose: dict[str, int] = {}
        for key, index in zip(map(normalise, exact), exact.values(), strict=True):
            loose[key] = -1 if key in loose else index
        indices[unmatched] = [loose.get(normalise(labels[index]), -1) for index in unmatched]
    return indices


def find_column(name: str, names: Iterable[str]) -> str:
    """Return `name` if it is in `names`, else its only match ignoring case and whitespace."""
    names = list(names)
    if name in names:
        return name
    query = normalise_text(str(name))
    keys = [normalise_text(str(candidate)) for candidate in names]
    matches = [candidate for candidate, key in zip(names, keys, strict=True) if key == query]
    if len(matches) == 1:
        return matches[0]
    if close := matches or [names[keys.index(k)] for k in difflib.get_close_matches(query, keys)]:
        suggestions = " or ".join(map(repr, close))
        raise InputError(f"There is no column {name!r}. Did you mean {suggestions}?")
    raise InputError(f"There is no column {name!r}. The columns are {quote_items(names, 12)}.")


def has_column(name: str, names: Iterable[str]) -> bool:
    """Test whether `name` is in `names`, ignoring case and whitespace."""
    return normalise_text(str(name)) in {normalise_text(str(candidate)) for candidate in names}


def split_column_names(texts: Iterable[object], names: Sequence[str]) -> list[str]:
    """Split each of `texts` at its commas, unless it is itself one of `names`."""
    parts = []
    for text in map(str, texts):
        if "," not in text or has_column(text, names):
            parts.append(text)
        else:
            parts += [part.strip() for part in text.split(",") if part.strip()]
    return parts


def find_columns(texts: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the distinct columns that `texts` list."""
    requested = split_column_names(texts, names)
    return list(dict.fromkeys(find_column(name, names) for name in requested))
