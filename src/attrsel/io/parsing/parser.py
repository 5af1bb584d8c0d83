"""Parse a column by its format, which is inferred first if no model has stored it."""

import re
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from attrsel.data.conversion import is_duration_column
from attrsel.data.schema import FLOAT_NUMBER, Attribute
from attrsel.io import columns
from attrsel.io.columns import Column, TextColumn, TypedColumn, to_series
from attrsel.io.parsing import labels
from attrsel.io.parsing.context import ColumnFormat, ParseContext
from attrsel.io.parsing.dates import ZERO_DATE, DateParser, match_dates
from attrsel.io.parsing.labels import MAX_CODES
from attrsel.io.parsing.missing import NA_VALUES, NUMERIC_NA_VALUES, parse_missing_numbers
from attrsel.io.parsing.quantities import QuantityParser, is_decimal_mark, is_symbol
from attrsel.io.parsing.text import DistinctTexts, has_match
from attrsel.utils.exceptions import InputError, format_option, quote_items

VALID_CELLS_PER_TYPO = 9  # A tenth of a column of numbers or dates may be typos.
# So few distinct numbers may be a rating, in which a recurring word is a level: 2, 3, 4, 5more.
MAX_RATING_LEVELS = 10
VALID_CELLS_PER_TYPO_IN_RATING = 50
# A missing-value code is this many times as frequent as the median value. A level is not.
MIN_CODE_FREQUENCY_RATIO = 2
MAX_MEDIAN_FRACTION = 2  # Larger numbers are no fractions, so among them 12% is 12.
_ALPHANUMERIC_CODE = r"^[a-z]+\W*\d"  # V57 beside 250 shows that both are codes.
MIN_INVALID_ROWS = 3  # So many new rows without one valid cell are the wrong column.
_COMMON_MISSING = pa.array(["", "?", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "<NA>"])
_MIN_SAMPLE_SIZE = 16
_MIN_ROWS_TO_SAMPLE = 1_000
_NUMERIC, _DATE, _NOMINAL = ColumnFormat("numeric"), ColumnFormat("date"), ColumnFormat("nominal")
_DECIMAL_COMMA = ColumnFormat("numeric", decimal_marks=",")


def parse_column(
    column: Column, attribute: Attribute | None, stored: ColumnFormat | None, context: ParseContext
) -> tuple[TypedColumn, ColumnFormat]:
    """Return the column as numbers, dates or labels, and the format that was applied.

    `attribute` has the requested kind and levels. Sentinel numbers stay in their cells.
    """
    if attribute is not None and attribute.kind in ("nominal", "ordinal"):
        return _parse_levels(column, attribute, stored or _NOMINAL, context), _NOMINAL
    kind = attribute.kind if attribute else None
    if stored and stored.kind != kind:
        stored = None
    has_bare_percentages = bool(stored and stored.min_bare_percentage)

    if not isinstance(column, TextColumn):
        values = columns.convert_declared(context.column, column, context.units)
        declared = _DATE if values.dtype.kind == "M" else _NUMERIC
        if isinstance(values, pd.Categorical):
            values, declared = labels.convert_labels(values, None, context.missing_codes), _NOMINAL
        if not stored and column.dtype.kind in "mO" and is_duration_column(to_series(column)):
            context.add_duration_notice()
            declared = replace(declared, is_duration=True)
        if kind in (None, declared.kind) and not has_bare_percentages:
            return values, declared
        column = columns.to_text_column(values)

    if kind != "date" and not has_bare_percentages:
        numbers = _parse_plain_numbers(column, stored, kind is None, context)
        if numbers is not None:
            return numbers, _DECIMAL_COMMA if context.decimal_mark == "," else _NUMERIC
    parser = _TextParser(column, context)
    column_format = stored or parser.infer_format(kind)
    return parser.parse(column_format, is_stored=stored is not None), column_format


def _parse_levels(
    column: Column, attribute: Attribute, stored: ColumnFormat, context: ParseContext
) -> pd.Categorical:
    levels = attribute.levels
    if stored.kind == "numeric" and levels and all(map(re.compile(FLOAT_NUMBER).fullmatch, levels)):
        # Training parsed these levels as numbers, and then found them to be codes.
        column, _ = parse_column(column, Attribute(context.column, "numeric"), stored, context)
    if stored.aliases and not isinstance(column, TextColumn):
        column = columns.to_text_column(column)
    if isinstance(column, TextColumn):
        return labels.parse_labels(DistinctTexts(column), stored, attribute, context)
    declared = columns.to_labels(to_series(column, context.column))
    return labels.convert_labels(declared, attribute, context.missing_codes + stored.missing_codes)


def _parse_plain_numbers(
    column: TextColumn, stored: ColumnFormat | None, can_be_labels: bool, context: ParseContext
) -> np.ndarray | None:
    """Parse numbers as a program writes them. This fast path returns None for any other text."""
    if column.numbers is not None:
        is_plain = pc.all(pc.is_in(column.untyped_texts, _COMMON_MISSING), min_count=0).as_py()
        return columns.cast_if_integers(column.numbers) if is_plain else None

    texts, mark = column.texts, context.decimal_mark
    if mark and stored and not is_decimal_mark(mark, stored, context):
        mark = None
    if mark != "." and pc.any(pc.match_substring(texts, ".")).as_py():
        return None
    values = _cast_to_floats(pc.replace_substring(texts, ",", ".") if mark == "," else texts)
    if values is None or columns.has_long_integers(values):
        return None
    if can_be_labels and context.has_redundant_zeros:
        # Conversion would lose the zeros of 007, or of 1.10 among few values.
        distinct = pc.unique(texts[: 20 * MAX_CODES])
        if has_match(distinct, r"^0\d|\.\d+0$" if len(distinct) <= MAX_CODES else r"^0\d"):
            return None
    return np.require(columns.cast_if_integers(values), requirements="W")


def _cast_to_floats(texts: pa.ChunkedArray) -> np.ndarray | None:
    # A failing cast is slow, so a sample goes first: enough to meet a frequent missing value.
    sample_size = max(_MIN_SAMPLE_SIZE, len(texts) // 200)
    with suppress(pa.ArrowInvalid):
        if len(texts) >= _MIN_ROWS_TO_SAMPLE:
            texts[:sample_size].cast(pa.float64())
        return texts.cast(pa.float64()).to_numpy()
    sample = texts[:sample_size]
    with suppress(pa.ArrowInvalid):
        _cast_except(sample, _COMMON_MISSING)
        with suppress(pa.ArrowInvalid):  # Testing for one spelling is much faster.
            return _cast_except(texts, sample.filter(pc.is_in(sample, _COMMON_MISSING))[:1])
        return _cast_except(texts, _COMMON_MISSING)
    return None


def _cast_except(texts: pa.ChunkedArray, missing: pa.Array) -> np.ndarray:
    chunks = []
    for chunk in texts.chunks:
        chunk = pa.concat_arrays([chunk]) if chunk.offset else chunk
        is_missing = pc.equal(chunk, missing[0]) if len(missing) == 1 else pc.is_in(chunk, missing)
        # Replacing only the validity bitmap avoids a copy of the text.
        buffers = [pc.invert(is_missing).buffers()[1], *chunk.buffers()[1:]]
        chunks.append(pa.Array.from_buffers(pa.string(), len(chunk), buffers))
    return pa.chunked_array(chunks, pa.string()).cast(pa.float64()).to_numpy()


class _TextParser:
    """Parses a column's distinct texts as any kind. Each mask has shape (n_distinct,)."""

    def __init__(self, column: TextColumn, context: ParseContext) -> None:
        self.cells = DistinctTexts(column)
        self.context = context

    # The notices of these two are discarded unless their kind is accepted.
    @cached_property
    def quantities(self) -> QuantityParser:
        return QuantityParser(self.cells, replace(self.context, notes=[]))

    @cached_property
    def dates(self) -> DateParser:
        return DateParser(self.cells, replace(self.context, notes=[]))

    def parse(self, column_format: ColumnFormat, is_stored: bool) -> TypedColumn:
        """Return (n_rows,) values. New rows are first validated against their stored format."""
        kind, cells, context = column_format.kind, self.cells, self.context
        if kind == "nominal":
            attribute = Attribute(context.column, kind)
            return labels.parse_labels(cells, column_format, attribute, context)
        parser = self.dates if kind == "date" else self.quantities
        values = parser.parse(column_format)
        is_present = self._find_present(kind, column_format.missing_codes)
        if is_stored:
            parser.check_new_rows(column_format)
            is_invalid = is_present & np.isnan(values)
            is_all_invalid = np.isnan(values).all() and not column_format.missing_codes
            is_error = is_all_invalid and cells.counts[is_invalid].sum() >= MIN_INVALID_ROWS
            self._report_invalid(kind, is_invalid, bool(is_error))
        if kind == "date":
            values[~is_present] = None
            return values[cells.indices]

        sentinels = parse_missing_numbers((*context.missing_codes, *column_format.missing_codes))
        values[~is_present & ~np.isin(values, sentinels)] = np.nan
        if columns.has_long_integers(values):
            literals = self.quantities.get_literals(column_format)
            return columns.restore_digits(values, literals)[cells.indices]
        return columns.cast_if_integers(values)[cells.indices]

    def infer_format(self, kind: str | None) -> ColumnFormat:
        """Infer the format, and its `kind` unless that is specified."""
        for candidate in [kind] if kind else self._list_candidate_kinds():
            parser = self.dates if candidate == "date" else self.quantities
            column_format = parser.infer_format()
            if kind and is_symbol(column_format.unit) and column_format.unit != "%":
                others = tuple(filterfalse(is_symbol, column_format.missing_units))
                if others != column_format.missing_units:  # The user accepts mixed currencies.
                    column_format = replace(column_format, unit="", missing_units=others)
            is_present = self._find_present(candidate)
            is_invalid = is_present & np.isnan(parser.parse(column_format))
            if kind or self._is_accepted(candidate, is_present, is_invalid):
                parser.check_inferred_format()
                self.context.notes.extend(parser.context.notes)
                is_error = bool(kind) and np.array_equal(is_invalid, is_present)
                self._report_invalid(candidate, is_invalid, is_error)
                codes = self._list_missing_codes(column_format, is_invalid)
                return replace(column_format, missing_codes=codes)
        return labels.infer_label_format(self.cells, self.context)

    def _find_present(self, kind: str, missing_codes: tuple[str, ...] = ()) -> np.ndarray:
        """Return a mask of the texts that do not spell a missing number or date."""
        spellings = {*NUMERIC_NA_VALUES, *self.context.missing_codes, *missing_codes}
        is_missing = self.cells.is_missing(spellings)
        return ~(is_missing | self.cells.match(ZERO_DATE) if kind == "date" else is_missing)

    def _list_candidate_kinds(self) -> list[str]:
        cells = self.cells
        is_present = self._find_present("numeric")
        if not is_present.any():
            is_empty = cells.is_missing({*NA_VALUES, *self.context.missing_codes}).all()
            return ["numeric"] if is_empty else []
        has_digit = cells.match(r"\d|^.?(inf|∞)")
        if 2 * np.sum(is_present & has_digit) < is_present.sum():
            return []
        # Among a workbook's dates, a typed number is a date that has lost its number format.
        number_count = cells.counts[np.abs(cells.numbers) > 0].sum()
        date_count = cells.counts[match_dates(cells.normalized)].sum()
        return ["date", "numeric"] if date_count > number_count else ["numeric"]

    def _is_accepted(self, kind: str, is_present: np.ndarray, is_invalid: np.ndarray) -> bool:
        is_valid = is_present & ~is_invalid
        if kind == "date":  # Serial numbers are no evidence of dates.
            is_valid &= ~self.cells.match(r"^\d+\.?\d*$") | ~np.isnan(self.cells.numbers)
            return self._is_mostly_valid(kind, is_valid, is_present & ~is_valid)
        if not self._is_mostly_valid(kind, is_valid, is_invalid):
            has_unit = self.quantities.has_unit
            mixes_units = (is_valid & has_unit).any() and (is_invalid & has_unit).any()
            if mixes_units or is_valid.sum() > max(MAX_RATING_LEVELS, is_invalid.sum()):
                texts = self.cells.list_texts(is_invalid)
                self.context.add_notice("mixed_column_as_labels", texts=texts)
            return False
        if are_codes := labels.are_numbered_codes(self.cells, is_present):
            self.context.add_notice("zero_padded_as_labels")
        return not are_codes

    def _is_mostly_valid(self, kind: str, is_valid: np.ndarray, is_invalid: np.ndarray) -> bool:
        """Test whether the invalid texts are only missing-value codes and a few typos."""
        counts = self.cells.counts
        valid_count, invalid_count = counts[is_valid].sum(), counts[is_invalid].sum()
        if not invalid_count or not valid_count:
            return not invalid_count
        if is_valid.sum() > MAX_RATING_LEVELS or kind == "date":
            min_count = MIN_CODE_FREQUENCY_RATIO * np.median(counts[is_valid])
            is_code = is_invalid & (counts >= min_count) & ~self.cells.match(_ALPHANUMERIC_CODE)
            is_code &= ~(self.quantities.has_unit if kind == "numeric" else self.cells.match(r"\d"))
            if 2 * is_code.sum() < is_valid.sum():
                invalid_count -= counts[is_code].sum()
        elif invalid_count > max(1, valid_count // VALID_CELLS_PER_TYPO_IN_RATING):
            return False
        return bool(invalid_count <= max(valid_count > 2, valid_count // VALID_CELLS_PER_TYPO))

    def _list_missing_codes(self, found: ColumnFormat, is_invalid: np.ndarray) -> tuple[str, ...]:
        """List the most frequent invalid texts, and any that would be an error in new rows."""
        invalid = np.flatnonzero(is_invalid)
        indices = invalid[np.argsort(-self.cells.counts[invalid], kind="stable")[:MAX_CODES]]
        if found.kind == "date":
            indices = np.union1d(indices, np.flatnonzero(self.dates.find_swapped(found)))
        return tuple(sorted(set(self.cells.normalized.take(indices).to_pylist())))

    def _report_invalid(self, kind: str, is_invalid: np.ndarray, is_error: bool) -> None:
        if not (texts := self.cells.list_texts(is_invalid)):
            return
        noun = "dates" if kind == "date" else "numbers"
        if is_error:
            raise InputError(
                f"Column {self.context.column!r} must contain {noun}; got {quote_items(texts)}. "
                f"Correct the cells, or declare a missing value with {format_option('missing')}."
            )
        rows = np.flatnonzero(is_invalid[self.cells.indices]) + 1
        self.context.add_notice("cells_invalid", noun=noun, texts=texts, n=len(rows), row=rows[0])


def add_value_range(column_format: ColumnFormat, values: pd.Series, source: Column) -> ColumnFormat:
    """Add what the training `values` imply for new rows, such as spellings that training lacked."""
    if not values.count():
        return column_format
    if column_format.kind == "nominal":
        if not isinstance(source, TextColumn):
            return column_format
        return replace(
            column_format, spellings=labels.find_spellings(DistinctTexts(source), values)
        )
    if column_format.kind == "date":
        first_year = column_format.first_year or int(values.dt.year.median()) - 50
        return replace(column_format, first_year=first_year)
    magnitudes = np.abs(values.dropna().to_numpy(dtype=float))
    magnitudes = np.minimum(magnitudes, np.finfo(float).max)  # JSON has no infinity.
    column_format = replace(column_format, max_magnitude=float(magnitudes.max()))
    if column_format.unit != "%":
        is_fraction = np.median(magnitudes) < MAX_MEDIAN_FRACTION
        column_format = replace(column_format, is_fraction=bool(is_fraction))
    if column_format.decimal_marks:
        return column_format
    has_points = np.any(magnitudes % 1)
    if not has_points and isinstance(source, TextColumn):
        has_points = pc.any(pc.match_substring(source.texts, ".")).as_py()
    return replace(column_format, decimal_marks="." if has_points else "")
