"""The inputs of parsing beyond the cells: a column's format, and the conventions of its table."""

from typing import Literal

import pyarrow as pa
from msgspec import Struct

from attrsel.data.conversion import SECONDS_PER_HOUR, Units
from attrsel.data.schema import normalise_text
from attrsel.io.columns import RawTable, TextColumn
from attrsel.io.options import ReadOptions
from attrsel.io.parsing import text
from attrsel.utils.monitor import Notice

# The conventions of a table are inferred from a sample of this size.
SAMPLED_CELLS = 4_000
SAMPLED_COLUMNS = 200


class ColumnFormat(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True):
    """Everything that parsing needs beyond the cell itself. It is inferred from training rows."""

    kind: Literal["numeric", "date", "nominal"]
    missing_codes: tuple[str, ...] = ()  # normalized texts that are missing values

    # Numbers. A mark is absent from both strings if training did not use it.
    decimal_marks: str = ""
    thousands_mark: str = ""
    table_marks: str = ""  # the decimal marks in any column of the training table
    unit: str = ""  # such as "kg", "€" or "%"
    missing_units: tuple[str, ...] = ()  # A number in one of these is a missing value.
    is_fraction: bool = True  # whether 12% is 0.12, and not 12
    min_bare_percentage: float | None = None  # From here up, a number has omitted its "%".
    duration_fields: Literal["h:m", "m:s"] | None = None  # of 58:30
    max_magnitude: float | None = None  # of the training values

    # Dates
    date_order: str | None = None  # "dmy" or "mdy"
    has_dotted_dates: bool = False  # If not, 01.02.2024 is "dmy" whatever `date_order` is.
    first_year: int | None = None  # of the hundred years that two digits can denote

    # Labels
    aliases: dict[str, str] = {}  # the level for each variant spelling, or "" for a missing value

    # For exports, which parse no text
    spellings: dict[str, str] = {}  # the level of each other text in the training column
    is_duration: bool = False


class ParseContext(Struct, frozen=True):
    """The conventions of a table, and the name and notices of the column that is being parsed."""

    options: ReadOptions
    units: Units
    notes: list[Notice]
    separator: str | None
    missing_codes: tuple[str, ...]  # from `options`, normalized
    sample: pa.Array  # normalized texts with digits, from the first rows of many columns
    sample_marks: list[str]  # the decimal marks that it proves, the more frequent first
    has_redundant_zeros: bool  # in the sample, as in 007 or 1.10
    column: str = ""

    @property
    def decimal_mark(self) -> str | None:
        """The mark for a column that shows none; None if a semicolon leaves it undetermined."""
        default = None if self.separator == ";" else "."
        return self.options.decimal or next(iter(self.sample_marks), default)

    def add_notice(self, code: str, **parameters: object) -> None:
        self.notes.append(Notice(code, column=self.column, **parameters))

    def add_duration_notice(self) -> None:
        is_hours = self.units.seconds_per_duration == SECONDS_PER_HOUR
        self.add_notice("durations_converted", unit="hours" if is_hours else "days")


def build_context(
    columns: list[TextColumn], raw: RawTable, options: ReadOptions, units: Units
) -> ParseContext:
    columns = columns[:: len(columns) // SAMPLED_COLUMNS + 1]
    rows = slice(SAMPLED_CELLS // max(1, len(columns)))
    chunks = [chunk for column in columns for chunk in column.take(rows).untyped_texts.chunks]
    sample = text.normalize_texts(pa.chunked_array(chunks, pa.string()).combine_chunks())
    numerals = sample.filter(text.match_pattern(sample, r"\d"))
    marks = text.list_decimal_marks(text.strip_symbols(numerals))
    has_zeros = text.has_match(numerals, r"^0\d|\.\d+0$")
    codes = tuple(dict.fromkeys(map(normalise_text, options.missing)))
    return ParseContext(options, units, raw.notes, raw.separator, codes, numerals, marks, has_zeros)
