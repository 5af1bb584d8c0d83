"""Columns that cannot inform a model: identifiers, free text, and empty, constant or duplicate."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from attrsel.data.dataset import Dataset, slice_evenly
from attrsel.data.schema import Attribute
from attrsel.screening import column_stats
from attrsel.screening.column_names import ID_NAME, KEY_NAME, has_pattern, split_words
from attrsel.screening.column_stats import MAX_SAMPLE_ROWS, are_integers, count_distinct
from attrsel.screening.findings import MIN_LOG_ODDS, MIN_ROW_COUNT, Finding
from attrsel.screening.proxy_model import ProxyData, has_trend
from attrsel.utils.monitor import Notice

IDENTIFIER = Notice("screen_identifier")

# Of a column's cells, and of the integers in its range: some rows are repeated or deleted.
MIN_UNIQUE_FRACTION = 0.9
YEARS = range(1800, 2101)  # These count time, whatever the column's name is.
# The greatest value of each field that restarts; 0 for one that does not.
CYCLE_LENGTHS = {"hour": 24, "day": 366, "week": 53, "month": 12, "quarter": 4}
CYCLE_LENGTHS |= dict.fromkeys(["t", "time", "when", "period", "step", "year", "date"], 0)
MIN_WORDS_OF_TEXT = 4  # Shorter labels are names, and not sentences.
MIN_GROUP_COUNT = 8  # With fewer, the score for a new group cannot be estimated.
MIN_ENTITY_COUNT = 15  # Fewer values may well be all that a factor has.


def is_sequence(distinct: np.ndarray) -> bool:
    """Test whether sorted distinct values are nearly all the integers of their range."""
    is_dense = len(distinct) >= MIN_UNIQUE_FRACTION * (distinct[-1] - distinct[0] + 1)
    return bool(is_dense and are_integers(distinct))


def are_years(distinct: np.ndarray) -> bool:
    return bool(YEARS.start <= distinct[0] and distinct[-1] < YEARS.stop and are_integers(distinct))


def is_time_unit(name: str) -> bool:
    return " ".join(split_words(name)) in CYCLE_LENGTHS


def has_entity_shape(value_count: int, row_count: int) -> bool:
    """Test for more values than rows of each, so that new rows are likely to bring new values."""
    return value_count >= MIN_ENTITY_COUNT and value_count**2 >= row_count


def find_identifiers(
    data: Dataset, attributes: Sequence[Attribute], order: np.ndarray, target: str
) -> Iterator[Finding]:
    """Exclude unique integers that show two of three signs, and ask about other sequences.

    The signs are the name of a key, a sequence, and no relation to the target. The word "id"
    counts twice. An identifier that does not predict has no reason.
    """
    sample = data.take(order[:MAX_SAMPLE_ROWS])
    observed_counts = np.count_nonzero(~np.isnan(sample.values), axis=0)
    is_unique = count_distinct(sample.values) >= MIN_UNIQUE_FRACTION * observed_counts
    is_unique &= are_integers(sample.values) & (2 * observed_counts > sample.n_rows)
    candidates = {}
    for index in np.flatnonzero(is_unique).tolist():
        name, column = attributes[index].name, data.values[:, index]
        is_time = CYCLE_LENGTHS.keys() & split_words(name) and not has_pattern(name, KEY_NAME)
        if attributes[index].kind != "numeric" or is_time:
            continue
        observed = column[~np.isnan(column)]
        distinct = np.unique(observed)
        # Measurements in so narrow a range would repeat at least this often.
        expected_count = len(observed) ** 2 / 2 / (np.ptp(distinct) + 1)
        never_repeats = expected_count >= 2 * MIN_LOG_ODDS * (1 + len(observed) - len(distinct))
        is_sequential = (is_sequence(distinct) or never_repeats) and not are_years(distinct)
        sign_count = has_pattern(name, ID_NAME) + has_pattern(name, KEY_NAME) + is_sequential
        if sign_count and len(distinct) >= MIN_UNIQUE_FRACTION * len(observed):
            candidates[index] = sign_count
    if not candidates:
        return
    encoded = ProxyData.from_dataset(sample)
    for index, sign_count in candidates.items():
        name, column = attributes[index].name, sample.values[:, index]
        residuals = encoded.compute_residuals([index])
        predicts = has_trend(column, encoded.outputs) or has_trend(column, residuals)
        # Row numbers that were assigned after sorting by class are as strong a sign as a name.
        intervals = data.is_classification and column_stats.find_intervals(column, sample.target)
        sign_count += bool(intervals and intervals[1])
        if sign_count + (not predicts and sample.n_rows >= 2 * MIN_ROW_COUNT) >= 2:
            reason = Notice("screen_predictive_identifier", target=target) if predicts else None
            yield Finding((name,), reason, "exclude")
        else:
            yield Finding((name,), Notice("screen_possible_identifier"), "ignore")


def find_uninformative(
    data: Dataset, attributes: Sequence[Attribute], is_required: np.ndarray
) -> dict[str, Notice]:
    """Map each uninformative column that is not required to its reason."""
    reasons = {}
    first_by_hash: dict[int, int] = {}
    # The sample only narrows the search: each reason is confirmed on all rows.
    sample = np.asfortranarray(data.values[slice_evenly(data.n_rows, MAX_SAMPLE_ROWS)])
    is_examined = data.is_nominal | (count_distinct(sample) <= 1)
    # Required columns come first, so that each is the original of its duplicates.
    for index in np.argsort(~is_required, kind="stable").tolist():
        attribute, column = attributes[index], data.values[:, index]
        reason = _find_exclusion_reason(column, attribute) if is_examined[index] else None
        if reason is None:
            key = hash(_normalize_codes(sample[:, index], attribute).tobytes())
            first = first_by_hash.setdefault(key, index)
            if first != index:
                original = _normalize_codes(data.values[:, first], attributes[first])
                if np.array_equal(_normalize_codes(column, attribute), original, equal_nan=True):
                    reason = Notice("screen_duplicate", original=attributes[first].name)
        if reason and not is_required[index]:
            reasons[attribute.name] = reason
    return reasons


def _normalize_codes(column: np.ndarray, attribute: Attribute) -> np.ndarray:
    """Relabel levels by first occurrence. Labels are duplicates if they partition alike."""
    return pd.factorize(column)[0] + 0.5 if attribute.kind == "nominal" else column + 0.0


def _find_exclusion_reason(column: np.ndarray, attribute: Attribute) -> Notice | None:
    observed = column[~np.isnan(column)]
    distinct = np.sort(pd.unique(observed))
    if not len(observed):
        return Notice("screen_all_missing")
    if len(distinct) == 1:  # One value on some rows, with the others missing, is a flag.
        return Notice("screen_constant") if len(observed) in (1, len(column)) else None
    has_few_values = len(distinct) < min(MIN_ROW_COUNT, len(column) / 2)
    if attribute.kind != "nominal" or 2 * len(distinct) <= len(observed) or has_few_values:
        return None
    is_unique = len(distinct) >= MIN_UNIQUE_FRACTION * len(observed)
    labels = [attribute.levels[int(level)] for level in distinct[:MAX_SAMPLE_ROWS]]
    is_text = np.mean([len(label.split()) for label in labels]) >= MIN_WORDS_OF_TEXT
    if is_text and (is_unique or len(distinct) >= MIN_ROW_COUNT):
        return Notice("screen_free_text")
    return IDENTIFIER if is_unique else None
