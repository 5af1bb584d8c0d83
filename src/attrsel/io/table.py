"""A parsed table, with its formats, and its original cells for output."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from typing import cast

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from attrsel.data.conversion import Units
from attrsel.data.schema import Attribute, drop_attrs, find_column, format_label
from attrsel.io import columns
from attrsel.io.columns import RawTable, TextColumn, TypedColumn, TypeScope, to_array, to_series
from attrsel.io.options import ReadOptions
from attrsel.io.parsing import missing
from attrsel.io.parsing.context import ColumnFormat, build_context
from attrsel.io.parsing.parser import add_value_range, parse_column
from attrsel.io.parsing.text import DistinctTexts, has_match, match_pattern, parse_numerals
from attrsel.utils.exceptions import InputError, format_option
from attrsel.utils.monitor import Notice
from attrsel.utils.parallel import map_on_threads

MAX_NOTES = 100  # A wide table can have one for every column.
_INFORMATIVE_SPELLING = r"^0\d|[:%]"
MIN_TALL_ROWS = 20_000  # A shorter column is parsed before a thread could start.
_LOSSY_NUMBER = r"^\s*(0\d+|\+\d{8,})\s*$"  # a postcode's zeros, or a telephone number's plus
_WITH_ZONE = r":\d\d.*[zt+−-]"
_PLAIN_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"  # with no more digits than a spreadsheet keeps


class Table:
    """Parses the `used` columns of `raw`, each as its attribute if it has one.

    `stored_formats` are a model's, by attribute name. Without them the rows are training rows.
    `names` lists all columns, and `frame` has the used ones as numbers, dates or labels. Its
    ``attrs["missing_codes"]`` has the numbers that count as missing in each, if it is an attribute.
    """

    def __init__(
        self,
        raw: RawTable,
        options: ReadOptions,
        used: Mapping[str, Attribute | None],
        stored_formats: Mapping[str, ColumnFormat] | None = None,
        units: Units | None = None,
        time_column: str | None = None,
    ) -> None:
        self.names = raw.names
        self._raw = raw
        self._cells = dict(zip(raw.names, raw.columns, strict=True))
        self._inputs = dict(self._cells)  # with strings as text
        for name, column in self._cells.items():
            is_labelled_time = name == time_column and isinstance(column, pd.Categorical)
            if is_labelled_time or columns.has_strings(column):
                try:
                    self._inputs[name] = columns.to_text_column(cast(TypedColumn, column))
                except UnicodeError:  # a lone surrogate
                    if name in used:
                        raise InputError(f"Column {name!r} is not valid Unicode.") from None
        texts = [column for column in self._inputs.values() if isinstance(column, TextColumn)]
        self._context = build_context(texts, raw, options, units or Units())
        self._is_training = stored_formats is None
        self._formats = dict(stored_formats or {})
        self._unmasked: dict[str, np.ndarray] = {}  # with the sentinels that are NaN in `frame`
        self._inferred_sentinels: dict[str, float] = {}

        parsed = self._parse_columns(used)
        missing_codes = self._resolve_sentinels(parsed, used)
        # Copying into one block is slow, and only a frame with many columns gains by it.
        can_share = raw.is_grid and raw.row_count >= MIN_TALL_ROWS and len(parsed) < 100
        self.frame = pd.DataFrame(parsed, pd.RangeIndex(raw.row_count), copy=not can_share)
        if missing_codes:
            self.frame.attrs["missing_codes"] = missing_codes

    def _parse_column(
        self, name: str, attribute: Attribute | None, notes: list[Notice]
    ) -> tuple[TypedColumn, ColumnFormat]:
        stored = self._formats.get(attribute.name) if attribute else None
        context = replace(self._context, column=name, notes=notes)
        return parse_column(self._inputs[name], attribute, stored, context)

    def _parse_columns(self, used: Mapping[str, Attribute | None]) -> dict[str, TypedColumn]:
        # Each column has its own notes, so that their order does not depend on the threads.
        notes: dict[str, list[Notice]] = {name: [] for name in used}

        def parse(name: str) -> tuple[TypedColumn, ColumnFormat]:
            return self._parse_column(name, used[name], notes[name])

        is_short = self._raw.row_count < MIN_TALL_ROWS
        results = list(map_on_threads(parse, list(used), pa.cpu_count(), inline=is_short))
        self._raw.notes += chain(*notes.values())
        if self._is_training:
            encoded = self._raw.attrs.get("formats", "{}")  # from `export_frame`
            exported = msgspec.json.decode(encoded, type=dict[str, ColumnFormat])
            for name, (_, inferred) in zip(used, results, strict=True):
                is_exported = name in exported and inferred == ColumnFormat(exported[name].kind)
                self._formats[name] = exported[name] if is_exported else inferred
        return {name: values for name, (values, _) in zip(used, results, strict=True)}

    def _get_missing_numbers(self, attribute: Attribute | None) -> tuple[float, ...]:
        stored = self._formats.get(attribute.name) if attribute else None
        codes = self._context.missing_codes + (stored.missing_codes if stored else ())
        numbers = missing.parse_missing_numbers(codes)
        return tuple(dict.fromkeys((*numbers, *attribute.missing_codes))) if attribute else numbers

    def _resolve_sentinels(
        self, parsed: dict[str, TypedColumn], used: Mapping[str, Attribute | None]
    ) -> dict[str, tuple[float, ...]]:
        """Mask the sentinels that the options or a model declare. Return them and inferred ones."""
        missing_codes = {}
        candidates = {}
        for name, values in parsed.items():
            if not (isinstance(values, np.ndarray) and values.dtype.kind in "if"):
                continue
            codes = self._get_missing_numbers(used[name])
            if codes and (is_sentinel := np.isin(values, codes)).any():
                notice = _describe_as_missing("sentinel_declared", name, codes, values)
                self._raw.notes.append(notice)
                self._unmasked[name] = values
                parsed[name] = values = np.where(is_sentinel, np.nan, values)
                missing_codes[name] = codes
            if used[name] is None or not self._is_training:
                candidates[name] = values
        for name, codes in self._infer_sentinels(candidates).items():
            missing_codes[name] = missing_codes.get(name, ()) + codes
        return missing_codes

    def _infer_sentinels(self, numeric: dict[str, np.ndarray]) -> dict[str, tuple[float, ...]]:
        """Return the undeclared sentinels that count as missing. New rows only get a note."""
        raw = self._raw
        sentinels = {}
        for name, values in numeric.items():
            if (sentinel := missing.find_sentinel(values)) is not None:
                sentinels[name] = sentinel
            elif self._is_training and np.isnan(values[0]) and np.isnan(values).all():
                raw.notes.append(Notice("column_has_no_values", column=name))
        exported = raw.attrs.get("missing_codes", {})
        missing_codes = {name: tuple(exported[name]) for name in exported if name in numeric}
        shared = missing.find_shared_sentinels({name: numeric[name] for name in sentinels})
        for name, sentinel in sentinels.items():
            # It does not continue a run of integers, as -1 does before 0, 1, 2.
            is_isolated = sentinel + 1 not in numeric[name] or np.any(numeric[name] % 1)
            is_code = (raw.is_grid and is_isolated) or name in shared
            if self._is_training and (is_code or sentinel in missing_codes.get(name, ())):
                self._inferred_sentinels[name] = sentinel
                missing_codes.setdefault(name, (sentinel,))
            elif self._is_training or is_isolated:
                raw.notes.append(_describe_as_number(name, sentinel))
        return missing_codes

    def get_notes(self, non_attributes: Collection[str | None] = ()) -> list[Notice]:
        """List what was assumed. An inferred sentinel is missing only in an attribute."""
        notes = list(self._raw.notes)
        for name, sentinel in self._inferred_sentinels.items():
            if name in non_attributes:
                notes.append(_describe_as_number(name, sentinel))
            else:
                values = self.frame[name].to_numpy()
                notes.append(_describe_as_missing("sentinel_inferred", name, (sentinel,), values))
        if omitted := notes[MAX_NOTES:]:
            notes[MAX_NOTES:] = [Notice("reading_notes_omitted", count=len(omitted))]
        return notes

    def export_frame(self) -> pd.DataFrame:
        """Return `frame` with the notes, and with the formats that a later study should keep."""
        self.frame.attrs["notes"] = list(map(str, self.get_notes()))
        items = self._formats.items()
        if formats := {name: found for name, found in items if found != ColumnFormat(found.kind)}:
            # As text, since pandas copies `attrs` deeply in every operation.
            self.frame.attrs["formats"] = msgspec.json.encode(formats).decode()
        return self.frame

    def get_formats(self, names: Iterable[str]) -> dict[str, ColumnFormat]:
        """Return the formats by which new rows of these training columns are to be parsed."""
        frame = drop_attrs(self.frame)
        formats = {}
        for name in filter(self._formats.__contains__, names):
            column_format = add_value_range(self._formats[name], frame[name], self._inputs[name])
            codes = tuple(dict.fromkeys(column_format.missing_codes + self._context.missing_codes))
            marks = column_format.table_marks or "".join(self._context.sample_marks)
            formats[name] = replace(column_format, missing_codes=codes, table_marks=marks)
        return formats

    def has_strings(self, name: str) -> bool:
        """Test whether an in-memory column contained strings."""
        return columns.has_strings(self._cells[name])

    def has_decimal_commas(self, names: Iterable[str]) -> bool:
        return any("," in self._formats[name].decimal_marks for name in names)

    def get_spellings(self, name: str) -> dict[float, str]:
        """Map the column's numbers to their text, if that carries more, as 01 or 5% does."""
        column = self._inputs[name]
        if not (isinstance(column, TextColumn) and has_match(column.texts, _INFORMATIVE_SPELLING)):
            return {}
        numbers, rows = np.unique(self.frame[name].to_numpy(dtype=float), return_index=True)
        texts = column.format_cells().take(rows).to_pylist()
        return {number: text.strip() for number, text in zip(numbers.tolist(), texts, strict=True)}

    def infer_column(self, name: str) -> pd.Series:
        """Parse a column that is not in `frame`, and add no notes."""
        return to_series(self._parse_column(name, None, [])[0], name)

    def parse_as(self, attribute: Attribute) -> pd.Series:
        """Parse the column of that name as `attribute`, whether or not it is in `frame`."""
        name = find_column(attribute.name, self.names)
        column = to_series(self._parse_column(name, attribute, self._raw.notes)[0], name)
        return column.mask(column.isin(self._get_missing_numbers(attribute)))

    def get_original_cells(self, names: list[str], scope: TypeScope = "columns") -> pd.DataFrame:
        """Return these columns with the user's cells, for an output with that `scope` of types."""
        frame = drop_attrs(self.frame)
        restored = {}
        for name in names:
            column = self._cells[name]
            if isinstance(column, TextColumn):
                parsed = to_array(frame[name]) if name in frame else None
                parsed = self._unmasked.get(name, parsed)
                column = _restore_cells(column, parsed, scope, self._context.missing_codes)
            restored[name] = to_series(column)
        return pd.DataFrame(restored)


def _describe_as_missing(code: str, name: str, codes: tuple, values: np.ndarray) -> Notice:
    texts = " or ".join(map(format_label, codes))
    count = np.count_nonzero(np.isin(values, codes))
    return Notice(code, column=name, codes=texts, count=count, row_count=len(values))


def _describe_as_number(name: str, sentinel: float) -> Notice:
    text = format_label(sentinel)
    option = format_option("missing", text)
    return Notice("sentinel_read_as_number", column=name, text=text, option=option)


def _restore_cells(
    column: TextColumn, parsed: TypedColumn | None, scope: TypeScope, missing_codes: tuple[str, ...]
) -> TypedColumn:
    """Return `parsed` values where they lose nothing, and the original text elsewhere.

    `parsed` is None for an unused column. Where columns have a type, a spelling of missing is a
    missing value, and any other unparsed cell makes a column of mixed objects.
    """
    if column.cells is not None and scope != "columns":
        return column.cells
    if scope == "text":
        return pd.arrays.ArrowExtensionArray(column.texts)
    if column.cells is not None and str not in set(map(type, column.cells)):
        typed = to_array(pd.Series(column.cells, dtype=object).infer_objects())
        if pd.api.types.infer_dtype(typed) in ("date", "datetime"):
            return np.array(column.cells, dtype="datetime64[us]")
        return columns.cast_if_integers(typed) if typed.dtype.kind == "f" else typed

    cells = DistinctTexts(column)
    if parsed is None:
        return _restore_unused(column, cells)
    is_nominal = isinstance(parsed, pd.Categorical)
    spellings = {*missing_codes, *(missing.NA_VALUES if is_nominal else missing.NUMERIC_NA_VALUES)}
    is_na = cells.is_missing(spellings) if scope == "columns" else cells.match("^$")
    is_missing = np.asarray(pd.isna(parsed)) & is_na[cells.indices]

    if isinstance(parsed, pd.Categorical):
        return _restore_labels(cells, is_missing, parsed)
    is_lossy = pd.isna(parsed) & ~is_missing
    is_lossy |= match_pattern(cells.texts, _LOSSY_NUMBER)[cells.indices]
    if scope == "cells" and parsed.dtype.kind == "M":
        is_lossy |= cells.match(_WITH_ZONE)[cells.indices]
    if not is_lossy.any():
        return parsed
    mixed = columns.to_objects(to_series(parsed))
    mixed[is_lossy] = column.format_cells().filter(is_lossy).to_pylist()
    return mixed


def _restore_unused(column: TextColumn, cells: DistinctTexts) -> TypedColumn:
    """Return numbers if every cell is a plain number, and else the cells as they are."""
    is_empty = match_pattern(cells.texts, "^$")
    if column.cells is None and (match_pattern(cells.texts, _PLAIN_NUMBER) | is_empty).all():
        numbers = parse_numerals(cells.texts, ".")
        if len(np.unique(numbers)) == len(numbers):  # The versions 1.1 and 1.10 stay distinct.
            return columns.cast_if_integers(numbers[cells.indices])
    if column.cells is not None and not np.isnan(cells.numbers).all():
        return column.cells
    return _restore_labels(cells, is_empty[cells.indices])


def _restore_labels(
    cells: DistinctTexts, is_missing: np.ndarray, parsed: pd.Categorical | None = None
) -> pd.Categorical:
    """Return labels in the user's spelling, and in the order of `parsed` if that has them all."""
    codes = np.where(is_missing, -1, cells.indices)
    is_used = np.bincount(codes[~is_missing], minlength=len(cells.texts)) > 0
    labels = pc.if_else(is_used, cells.texts, None).to_pylist()
    if parsed is not None and set(labels) <= {None, *parsed.categories}:
        return columns.build_categorical(codes, labels, parsed.categories.tolist(), parsed.ordered)
    return columns.build_categorical(codes, labels)
