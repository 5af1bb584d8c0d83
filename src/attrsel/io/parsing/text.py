"""Vectorised operations on Arrow strings: deduplication, matching, and numerals."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from attrsel.data.schema import FLOAT_NUMBER, SIGN
from attrsel.io.columns import TextColumn

LETTERS = r"a-zA-Z°\x{c0}-\x{1fff}\x{3040}-\x{d7af}"  # \pL takes milliseconds to compile.
# #DIV/0!, #FIELD! and their translations, or the ### of a narrow column.
_SPREADSHEET_ERROR = r"^#([^ ]{3,}[!?]|n/?[adv]|getting_data|##+)$"
CURRENCY = r"(?:us\$|r\$|\p{Sc}|usd|eur|gbp|chf)"
_PLAIN = rf"^({FLOAT_NUMBER}|{SIGN}inf|{SIGN}infinity)$"
_REWRITES = (
    ("[−–]", "-"),
    ("∞", "inf"),
    (rf"^([(+-]?) ?{CURRENCY} ?", r"\1"),
    (rf" ?(?:{CURRENCY}|%)(\)?)$", r"\1"),
    (r"^\((.+)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
)


class DistinctTexts:
    """A dictionary-encoded column, so that each text is parsed once.

    Each array has shape (n_distinct,), except `indices`.
    """

    def __init__(self, column: TextColumn) -> None:
        encoded = pc.dictionary_encode(column.format_cells()).combine_chunks()
        self.texts: pa.Array = encoded.dictionary
        self.indices: np.ndarray = encoded.indices.to_numpy()  # (n_rows,), into `texts`
        self.counts = np.bincount(self.indices, minlength=len(self.texts))
        self.numbers = np.full(len(self.texts), np.nan)  # the typed numbers; NaN for text
        if column.numbers is not None:
            is_number = ~np.isnan(column.numbers)
            self.numbers[self.indices[is_number]] = column.numbers[is_number]

    @cached_property
    def normalized(self) -> pa.Array:
        return normalize_texts(self.texts)

    def match(self, pattern: str) -> np.ndarray:
        return match_pattern(self.normalized, pattern)

    def is_in(self, spellings: Collection[str]) -> np.ndarray:
        is_listed = pc.is_in(self.normalized, pa.array(list(spellings), pa.string()))
        return is_listed.to_numpy(zero_copy_only=False)

    def is_missing(self, spellings: Collection[str]) -> np.ndarray:
        if not pc.any(pc.starts_with(self.normalized, "#")).as_py():
            return self.is_in(spellings)
        return self.is_in(spellings) | self.match(_SPREADSHEET_ERROR)

    def list_texts(self, mask: np.ndarray) -> list[str]:
        return list(self.texts.filter(mask).to_pylist())


def normalize_texts(texts: pa.Array, keeps_case: bool = False) -> pa.Array:
    """Apply NFKC, trim whitespace and convert to lower case."""
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.utf8_normalize(texts, "NFKC")
    texts = pc.utf8_trim_whitespace(texts)
    return texts if keeps_case else pc.utf8_lower(texts)


def match_pattern(texts: pa.Array, pattern: str) -> np.ndarray:
    """Return a mask of the texts that contain the regular expression."""
    if not len(texts):  # Arrow would compile the pattern.
        return np.zeros(0, bool)
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def has_match(texts: pa.Array, pattern: str) -> bool:
    """Test whether any text contains the regular expression. Nulls do not match."""
    return bool(len(texts) and pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def parse_field(fields: pa.StructArray, name: str) -> np.ndarray:
    """Convert a group from `pc.extract_regex` to float64, with 0 where it is empty."""
    digits = pc.replace_substring(fields.field(name), ",", ".")
    return pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()).to_numpy()


def strip_symbols(texts: pa.Array) -> pa.Array:
    """Remove currency and percent signs from lower-case texts, and normalize the minus."""
    if has_match(texts, r"[^\d.,-]|-$"):
        for pattern, replacement in _REWRITES:
            if has_match(texts, pattern):  # Searching is much faster than replacing.
                texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def normalize_numerals(texts: pa.Array, decimal_mark: str) -> pa.Array:
    """Convert symbol-free texts to float literals, with "nan" if invalid under `decimal_mark`."""
    marks = ("," if decimal_mark == "." else ".") + " '’"
    groups = "|".join(rf"([{mark}]\d{{2,3}})*[{mark}]\d{{3}}" for mark in marks)
    grouped = rf"^{SIGN}[1-9]\d{{0,2}}({groups})([{decimal_mark}]\d*)?$"
    is_grouped = pc.match_substring_regex(texts, grouped)
    if pc.any(is_grouped).as_py():
        texts = pc.if_else(is_grouped, pc.replace_substring_regex(texts, f"[{marks}]", ""), texts)
    if decimal_mark == ",":
        texts = pc.replace_substring(pc.replace_substring(texts, ".", "!"), ",", ".")
    return pc.if_else(pc.match_substring_regex(texts, _PLAIN), texts, "nan")


def to_floats(literals: pa.Array) -> np.ndarray:
    return literals.cast(pa.float64()).to_numpy(zero_copy_only=False)


def parse_numerals(texts: pa.Array, decimal_mark: str) -> np.ndarray:
    """Convert symbol-free texts to float64, with NaN if invalid under `decimal_mark`."""
    return to_floats(normalize_numerals(texts, decimal_mark))


def list_decimal_marks(texts: pa.Array) -> list[str]:
    """List the marks that some symbol-free text proves, the more frequent first."""
    marked = texts.filter(match_pattern(texts, "[.,]"))
    if not len(marked):  # Arrow would compile the patterns.
        return []
    by_point, by_comma = (~np.isnan(parse_numerals(marked, mark)) for mark in ".,")
    counts = Counter({".": np.sum(by_point & ~by_comma), ",": np.sum(by_comma & ~by_point)})
    return [mark for mark, count in counts.most_common() if count]
