"""Parse a column as labels, and find the spellings that are variants of one label.

Whitespace, a final full stop, and ".0" after an integer never make another label. Letter case
may: "Java" and "JAVA" are one word, but AA, Aa and aa are three genotypes.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from statistics import median
from unicodedata import normalize

import numpy as np
import pandas as pd

from attrsel.data import schema
from attrsel.data.schema import Attribute, format_label, normalise_label, normalise_text
from attrsel.io.columns import build_categorical
from attrsel.io.parsing.context import ColumnFormat, ParseContext
from attrsel.io.parsing.missing import AMBIGUOUS_NA_VALUES, NA_VALUES
from attrsel.io.parsing.text import DistinctTexts
from attrsel.utils.exceptions import format_option

MIN_LETTERS_IN_WORD = 3  # With fewer distinct letters it may be a code: Aa, mW, Co or AaBb.
MAX_TYPO_FRACTION = 0.05  # of a code's cells; a single cell is always a typo
MIN_CELLS_PER_CODE = 3  # A less frequent spelling of a numeral may be a typo.
MAX_LEVEL_COUNT_RATIO = 2  # NA is a level if its count is within this factor of the others'.
MAX_CODES = 100  # of missing values in a format, and of numbered codes that are compared
_BINARY_LEVELS = ({"y", "n"}, {"yes", "no"}, {"t", "f"}, {"true", "false"}, {"m", "f"})
_BOOLEANS = {"true": "True", "false": "False", "1": "True", "0": "False"}
_REDUNDANT_SUFFIX = re.compile(r"^([+-]?\d+)\.0*$|(.)\.$")
Counts = Mapping[str, int]


def infer_label_format(cells: DistinctTexts, context: ParseContext) -> ColumnFormat:
    """Find the variant spellings of each level, and decide whether NA is a level."""
    counts: Counter[str] = Counter()
    labels = _clean_labels(cells, context.missing_codes)
    for label, count in zip(labels, cells.counts.tolist(), strict=True):
        if label is not None:
            counts[label] += count

    ambiguous = {text: counts.pop(text) for text in sorted(AMBIGUOUS_NA_VALUES) if text in counts}
    for text in [text for text, count in ambiguous.items() if _is_level(text, count, counts)]:
        counts[text] = ambiguous.pop(text)
        context.add_notice("na_read_as_level", text=text, option=format_option("missing", text))
    if all(label.lower() in _BOOLEANS for label in counts):
        aliases = {label: _BOOLEANS[label.lower()] for label in counts}
    else:
        aliases = _find_aliases(counts, context)
    return ColumnFormat("nominal", aliases=aliases | dict.fromkeys(ambiguous, ""))


def parse_labels(
    cells: DistinctTexts, column_format: ColumnFormat, attribute: Attribute, context: ParseContext
) -> pd.Categorical:
    """Parse labels. Any levels of `attribute` come first, and determine the spelling."""
    texts = cells.texts.to_pylist()
    levels = dict.fromkeys(attribute.levels)
    is_ordered = attribute.kind == "ordinal"
    if levels.keys() >= set(texts):
        return build_categorical(cells.indices, texts, list(levels), is_ordered)
    labels = _clean_labels(cells, (*context.missing_codes, *column_format.missing_codes))
    if aliases := column_format.aliases:
        labels = [label and (aliases.get(label, label) or None) for label in labels]
    if not levels:
        return build_categorical(cells.indices, labels)

    # A categorical column may have had the level "?".
    labels = [text if text in levels else label for text, label in zip(texts, labels, strict=True)]
    missing = AMBIGUOUS_NA_VALUES - levels.keys()
    labels = [None if label in missing else label for label in _match_levels(labels, list(levels))]
    others = sorted({label for label in labels if label is not None} - set(levels))
    return build_categorical(cells.indices, labels, [*levels, *others], is_ordered)


def find_spellings(cells: DistinctTexts, parsed: pd.Series) -> dict[str, str]:
    """Map each text that differs from its label in the (n_rows,) `parsed` column to that label."""
    rows = np.zeros(len(cells.texts), np.intp)
    rows[cells.indices] = np.arange(len(cells.indices))
    pairs = zip(cells.texts.to_pylist(), parsed.take(rows).tolist(), strict=True)
    return {text: label for text, label in pairs if isinstance(label, str) and label != text}


def convert_labels(
    declared: pd.Categorical, attribute: Attribute | None, missing_codes: tuple[str, ...]
) -> pd.Categorical:
    """Match declared labels to the levels of `attribute`. Only `missing_codes` are missing."""
    if attribute is None and not missing_codes:
        return declared
    levels = () if attribute is None else attribute.levels
    labels = [
        text if text in levels or normalise_text(text) not in missing_codes else None
        for text in declared.categories.tolist()
    ]
    labels = _match_levels(labels, levels)
    all_levels = list(dict.fromkeys([*levels, *(label for label in labels if label is not None)]))
    is_ordered = declared.ordered if attribute is None else attribute.kind == "ordinal"
    return build_categorical(declared.codes, labels, all_levels, is_ordered)


def are_numbered_codes(cells: DistinctTexts, is_present: np.ndarray) -> bool:
    """Test whether recurring numerals are codes, in which 1.1 and 1.10, or 1 and 01, differ.

    Zero padding shows that. So does a number with two frequent spellings, unless most numbers of
    its length have two: then the column was merged from sources with different formats.
    """
    is_recurring = len(cells.texts) <= max(MAX_CODES, len(cells.indices) / 2)
    if not is_recurring or not cells.match(r"^\d+(\.\d+)?$")[is_present].all():
        return False
    is_padded = cells.match(r"^0\d\d+$").any() and not cells.match(r"\.")[is_present].any()
    if is_padded or len(cells.texts) > MAX_CODES:
        return bool(is_padded)
    by_value: dict[str, Counter[str]] = defaultdict(Counter)
    texts = cells.normalized.filter(is_present).to_pylist()
    for text, count in zip(texts, cells.counts[is_present].tolist(), strict=True):
        by_value[format_label(float(text))][_strip_suffix(text)] += count
    groups = {value: spellings for value, spellings in by_value.items() if len(spellings) > 1}
    lengths = {
        len(value)
        for value, spellings in groups.items()
        if min(spellings.values()) >= MIN_CELLS_PER_CODE and not _are_typos(spellings)
    }
    return bool(lengths) and len(groups) <= sum(len(value) in lengths for value in by_value) / 2


def _clean_labels(cells: DistinctTexts, missing_codes: Sequence[str]) -> list[str | None]:
    """Normalize whitespace and accents. None is for a text that is certainly missing."""
    is_na = cells.is_missing({*NA_VALUES, *missing_codes}).tolist()
    ambiguous = {text for text in AMBIGUOUS_NA_VALUES if text.lower() not in missing_codes}
    labels = (" ".join(normalize("NFC", text).split()) for text in cells.texts.to_pylist())
    return [
        label if label and (not is_missing or label in ambiguous) else None
        for label, is_missing in zip(labels, is_na, strict=True)
    ]


def _match_levels(labels: list[str | None], levels: Sequence[str]) -> list[str | None]:
    """Replace each label with the level that it spells, if there is one."""
    indices = schema.find_level_indices([label or "" for label in labels], levels).tolist()
    pairs = zip(labels, indices, strict=True)
    return [label if label is None or index < 0 else levels[index] for label, index in pairs]


def _strip_suffix(label: str) -> str:
    return _REDUNDANT_SUFFIX.sub(r"\1\2", label) if "." in label else label


def _are_binary(labels: Counts) -> bool:
    """Test whether the labels are a pair such as yes and no, in any spelling."""
    keys = set()
    for label in labels:
        keys.add(normalise_label(label))
        if len(keys) > 2:
            return False
    return keys in _BINARY_LEVELS


def _is_word(spellings: Counts) -> bool:
    """Test for one word in lower, upper or title case, with at most one irregular form."""
    letters = set(filter(str.isalpha, next(iter(spellings)).casefold()))
    cases = str.lower, str.upper, str.title, str.capitalize
    irregular_count = sum(all(text != to_case(text) for to_case in cases) for text in spellings)
    return len(letters) >= MIN_LETTERS_IN_WORD and irregular_count <= 1


def _are_typos(spellings: Counts) -> bool:
    """Test whether all spellings but the most frequent are rare."""
    total_count, max_count = sum(spellings.values()), max(spellings.values())
    other_count = total_count - max_count
    return max_count > other_count and other_count <= max(1, MAX_TYPO_FRACTION * total_count)


def _find_aliases(counts: Counts, context: ParseContext) -> dict[str, str]:
    """Map variants to their most frequent spelling."""
    cased = {label: _strip_suffix(label) for label in counts}
    if len(set(map(str.lower, cased.values()))) == len(counts):
        return {}
    by_key: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in counts.items():
        by_key[cased[label].lower()][cased[label]] += count

    groups = [spellings for spellings in by_key.values() if len(spellings) > 1]
    # If only one label would remain, the spelling is what carries the meaning.
    has_typos = len(by_key) > 1 and all(map(_are_typos, groups))
    # One word in two cases shows that case has no meaning in this column.
    ignores_case = has_typos or _are_binary(counts) or any(map(_is_word, groups))

    keys = {label: text.lower() if ignores_case else text for label, text in cased.items()}
    ascending = sorted(counts, key=lambda label: (counts[label], label))
    canonical = {keys[label]: label for label in ascending}
    aliases = {label: canonical[key] for label, key in keys.items() if canonical[key] != label}
    if aliases:
        context.add_notice("label_variants_merged", texts=sorted(aliases))
    if groups and not ignores_case:
        context.add_notice("case_variants_distinct", texts=sorted(chain(*groups)))
    return aliases


def _is_level(text: str, count: int, others: Counts) -> bool:
    """Test whether a possible spelling of missing, such as NA, is a level of the column."""
    if not others or _are_binary(others):
        return False
    is_in_code_list = all(len(other) == len(text) and other.isupper() for other in others)
    if count == 1 and not is_in_code_list:
        return False
    min_count = median(others.values()) / MAX_LEVEL_COUNT_RATIO
    return min_count <= count <= max(others.values()) * MAX_LEVEL_COUNT_RATIO
