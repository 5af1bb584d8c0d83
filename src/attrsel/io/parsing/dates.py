"""Parse a column of text as dates. Times with a zone are converted to UTC."""

from contextlib import suppress
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from attrsel.data.conversion import SECONDS_PER_DAY, SECONDS_PER_HOUR
from attrsel.io.parsing.context import ColumnFormat, ParseContext
from attrsel.io.parsing.text import DistinctTexts, match_pattern, parse_field, parse_numerals
from attrsel.utils.exceptions import InputError, format_option, quote_items

CLOCK = (
    r"(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
)


_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_ZONE_HOURS = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4}
_ZONE_HOURS |= {"cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONE = (
    rf" ?(?P<zone>{'|'.join(_ZONE_HOURS)})? ?"
    r"(?:(?P<sign>[+−-])(?P<zone_hours>\d\d?)(?::?(?P<zone_minutes>\d\d))?)?(?: \(.+\))?"
)
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = rf"(?:(?:t|,? +(?:at )?){CLOCK}{_ZONE})?$"
_YEAR_LAST, *_FIXED_ORDERS = (
    _WEEKDAY + layout + _TIME
    for layout in (
        rf"(?P<day>\d\d?)(?:\. |[-/. ])(?P<month>\d\d?)(?:\. |[-/. ]){_YEAR}",
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<year>\d{{4}})[ /-]{_MONTH}[ /-]{_DAY}",
        rf"{_DAY}[ /-]?{_MONTH},?[ /-]?{_YEAR}",
        rf"{_MONTH}[ /-]{_DAY},?[ /-]{_YEAR}",
    )
)
_ISO = r"^\d{4}-\d\d-\d\d([ t]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$"
_NOT_A_DATE = r"^(\d\.\d\d?|\d\d\.\d)\.\d\d$|^\d+ \d+ \d\d$"  # a version such as 1.2.10, or a list
ZERO_DATE = r"^[0:/. -]+$|^00?\W0?1\W1900$|^0?1\W00?\W1900$"  # as spreadsheets and SQL show a zero

# Spreadsheets count days from this epoch. Only serial numbers for 1927 to 2173 are accepted.
SERIAL_EPOCH = np.datetime64("1899-12-30", "us")
MIN_SERIAL = 10_000
MAX_SERIAL = 100_000
MAX_YEARS_AHEAD = 20  # for a two-digit year, as in Java and ICU


def parse_clock(fields: pa.StructArray) -> np.ndarray:
    """Convert the groups of `CLOCK` to seconds."""
    hours = parse_field(fields, "hours")
    half = fields.field("half")
    hours = np.where(match_pattern(half, "."), hours % 12 + 12 * match_pattern(half, "p"), hours)
    minutes = hours * 60 + parse_field(fields, "minutes")
    return minutes * 60 + parse_field(fields, "seconds")


def match_dates(texts: pa.Array) -> np.ndarray:
    """Return a mask of the normalized texts that have the layout of a date."""
    masks = [match_pattern(texts, layout) for layout in (_YEAR_LAST, *_FIXED_ORDERS)]
    return np.any(masks, axis=0) & ~match_pattern(texts, _NOT_A_DATE)


def _infer_order(texts: pa.Array) -> str | None:
    """Return the order of day and month that more of the normalized texts require."""
    is_used = match_pattern(texts, _YEAR_LAST) & ~match_pattern(texts, _NOT_A_DATE)
    fields = pc.extract_regex(texts.filter(is_used), _YEAR_LAST)
    dmy_count, mdy_count = (np.sum(parse_field(fields, name) > 12) for name in ("day", "month"))
    if dmy_count == mdy_count:
        return None
    return "dmy" if dmy_count > mdy_count else "mdy"


def _infer_first_year(short_years: np.ndarray) -> int:
    """Centre a century on two-digit years. Splitting at their largest gap keeps them contiguous."""
    current_year = date.today().year
    # Starting after the current year makes that split win a tie.
    years = np.unique((short_years - current_year - 1) % 100) + current_year + 1
    gaps = np.diff(years, prepend=years[-1] - 100)
    span = 100 - gaps.max()
    last_year = years[gaps.argmax()] + span
    last_year -= 100 * -((current_year + MAX_YEARS_AHEAD - last_year) // 100)
    return int(last_year - span - (99 - span) // 2)


def _parse_seconds(fields: pa.StructArray) -> np.ndarray:
    """Return the seconds from midnight UTC, and NaN for an hour past 24."""
    zone_indices = pc.index_in(fields.field("zone"), pa.array(_ZONE_HOURS)).fill_null(0)
    zone_hours = np.array(list(_ZONE_HOURS.values()))[zone_indices.to_numpy()]
    offsets = parse_field(fields, "zone_hours") + parse_field(fields, "zone_minutes") / 60
    zone_hours = zone_hours + np.where(match_pattern(fields.field("sign"), "[−-]"), -1, 1) * offsets
    seconds = parse_clock(fields)
    return np.where(seconds > SECONDS_PER_DAY, np.nan, seconds - zone_hours * SECONDS_PER_HOUR)


def _to_timedeltas(seconds: np.ndarray) -> np.ndarray:
    return (seconds * 1e6).round().astype("m8[us]")  # NaN becomes NaT.


class DateParser:
    """Parses a column's distinct texts as dates. Each array has shape (n_distinct,)."""

    def __init__(self, cells: DistinctTexts, context: ParseContext) -> None:
        self.cells = cells
        self.context = context
        texts = cells.normalized
        self._iso_dates = np.full(len(texts), np.datetime64("NaT", "us"))
        is_iso = cells.match(_ISO)
        with suppress(pa.ArrowInvalid):  # This is many times faster than extracting the fields.
            iso_dates = pc.ascii_upper(texts.filter(is_iso)).cast(pa.timestamp("us"))
            self._iso_dates[is_iso] = iso_dates.to_numpy()
        # A date that ends with the year has its first number in `_day`, whatever its order.
        self._year, self._month, self._day = np.zeros((3, len(texts)), np.int64)
        self._seconds = np.full(len(texts), np.nan)
        self._has_short_year = np.zeros(len(texts), bool)
        is_unparsed = np.isnat(self._iso_dates) & ~cells.match(_NOT_A_DATE)
        self._has_year_last = is_unparsed & cells.match(_YEAR_LAST)
        self._is_dotted = self._has_year_last & cells.match(r"^\D*\d+\.")
        for layout in _YEAR_LAST, *_FIXED_ORDERS:
            if (is_matched := is_unparsed & cells.match(layout)).any():
                self._store_fields(is_matched, pc.extract_regex(texts.filter(is_matched), layout))

    def _store_fields(self, is_matched: np.ndarray, fields: pa.StructArray) -> None:
        month_indices = pc.index_in(fields.field("month"), pa.array(_MONTHS))
        is_named = not month_indices.null_count
        months = month_indices.to_numpy() + 1 if is_named else parse_field(fields, "month")
        self._month[is_matched] = months
        self._year[is_matched] = parse_field(fields, "year")
        self._day[is_matched] = parse_field(fields, "day")
        self._seconds[is_matched] = _parse_seconds(fields)
        self._has_short_year[is_matched] = match_pattern(fields.field("year"), r"^\d\d$")

    @cached_property
    def _inferred_order(self) -> str | None:
        order = self.context.options.date_order
        if order is None and self._has_year_last.any():
            order = _infer_order(self.cells.normalized)
        if order is None and (self._has_year_last & ~self._is_dotted).any():
            return _infer_order(self.context.sample)
        return order

    def infer_format(self) -> ColumnFormat:
        has_dots = bool(self._is_dotted.any())
        inferred = ColumnFormat("date", date_order=self._inferred_order, has_dotted_dates=has_dots)
        if not (years := self._year[self._has_short_year & (self._day > 0)]).size:
            return inferred
        full_years = self._year[~self._has_short_year & (self._year > 0)]
        is_minority = len(years) < len(full_years)
        first_year = int(np.median(full_years)) - 50 if is_minority else _infer_first_year(years)
        years = first_year + (years - first_year) % 100
        self.context.add_notice("two_digit_years_expanded", first=years.min(), last=years.max())
        return replace(inferred, first_year=first_year)

    def check_inferred_format(self) -> None:
        """Raise if nothing determines the order of an ambiguous date."""
        is_ambiguous = self._has_year_last & ~self._is_dotted & (self._day != self._month)
        is_ambiguous &= np.minimum(self._day, self._month) > 0
        if is_ambiguous.any() and self._inferred_order is None:
            self._reject_order(is_ambiguous, "may start with the day or the month")

    def check_new_rows(self, stored: ColumnFormat) -> None:
        """Raise if the cells contradict the training format."""
        if stored.date_order is None or self.context.options.date_order:
            self.check_inferred_format()
        else:
            mask = self.find_swapped(stored) & ~self.cells.is_in(stored.missing_codes)
            self._reject_order(mask, f"is impossible in the training order, {stored.date_order}")

    def _reject_order(self, mask: np.ndarray, problem: str) -> None:
        if texts := self.cells.list_texts(mask):
            options = " or ".join(format_option("date_order", order) for order in ("dmy", "mdy"))
            raise InputError(
                f"In column {self.context.column!r}, {quote_items(texts[:1])} {problem}. "
                f"Name the order with {options}."
            )

    def _get_day_and_month(self, column_format: ColumnFormat) -> tuple[np.ndarray, np.ndarray]:
        requested = self.context.options.date_order
        order = requested or column_format.date_order or self._inferred_order
        is_month_first = self._has_year_last & (order == "mdy")
        if not (column_format.has_dotted_dates or requested):
            is_month_first &= ~self._is_dotted
        day = np.where(is_month_first, self._month, self._day)
        return day, np.where(is_month_first, self._day, self._month)

    def find_swapped(self, column_format: ColumnFormat) -> np.ndarray:
        """Return a mask of the dates that are valid only in the other order."""
        day, month = self._get_day_and_month(column_format)
        return self._has_year_last & (month > 12) & (month <= 31) & (day <= 12)

    def parse(self, column_format: ColumnFormat) -> np.ndarray:
        """Return datetime64 values, with NaT for a text that is invalid under the format."""
        day, month = self._get_day_and_month(column_format)
        first_year = column_format.first_year or date.today().year + MAX_YEARS_AHEAD - 99
        full_year = first_year + (self._year - first_year) % 100
        year = np.where(self._has_short_year, full_year, self._year)
        months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
        is_valid = (year > 0) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
        values = np.where(is_valid, days + _to_timedeltas(self._seconds), self._iso_dates)

        is_unparsed = np.isnat(values)
        serials = parse_numerals(self.cells.normalized.filter(is_unparsed), ".")
        is_serial = (serials > MIN_SERIAL) & (serials < MAX_SERIAL)
        seconds = np.where(is_serial, serials * SECONDS_PER_DAY, np.nan).round()
        values[is_unparsed] = SERIAL_EPOCH + _to_timedeltas(seconds)
        return values
