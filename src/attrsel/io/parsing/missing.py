"""Spellings of a missing value, and sentinel numbers such as -999."""

from functools import lru_cache

import numpy as np
import pyarrow as pa

from attrsel.io.parsing.text import parse_numerals

# In lower case. These are missing in any column.
NA_VALUES = {"", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n", "(blank)", "#n/a"}
# Case-sensitive. These may also be a region, an element or a name.
AMBIGUOUS_NA_VALUES = {"NA", "Na", "na", "Nan", "NAN", "Nat", "NAT", "Null", "null"}
# These are missing among numbers or dates.
NUMERIC_NA_VALUES = NA_VALUES | {"-", "--", "–", "—", ".", ".."}
NUMERIC_NA_VALUES |= {"none", "nil", "missing", "unknown"}

_SENTINELS = {-1, -9, -99, -999, -9999, -99999, -999999, -99.9, -999.9}
# Among negative values, a sentinel is at least this large, and this many times the others.
MIN_LARGE_SENTINEL = 999
MIN_SENTINEL_RATIO = 5
MAX_RARE_FRACTION = 0.05


@lru_cache
def parse_missing_numbers(missing_codes: tuple[str, ...]) -> tuple[float, ...]:
    """Return the codes that are numbers, which also apply to typed cells."""
    numbers = parse_numerals(pa.array(missing_codes, pa.string()), ".")
    return tuple(dict.fromkeys(numbers[~np.isnan(numbers)].tolist()))


def find_sentinel(values: np.ndarray) -> float | None:
    """Return the minimum of (n_rows,) numbers, if it is a common sentinel and unlike the others."""
    minimum = float(np.fmin.reduce(values))
    if minimum not in _SENTINELS or not (others := values[values > minimum]).size:
        return None
    if others.min() < 0:
        is_distant = np.abs(others).max() < -minimum / MIN_SENTINEL_RATIO
        return minimum if is_distant and -minimum >= MIN_LARGE_SENTINEL else None
    if minimum < -1:
        return minimum
    # If -1 became missing beside real missing values, the two would be indistinguishable.
    if np.isnan(values).any():
        return None
    is_coding = np.ptp(others) == 0 or (others.max() <= 2 and np.unique(others).size <= 3)
    return None if is_coding else minimum


def find_shared_sentinels(columns: dict[str, np.ndarray]) -> list[str]:
    """List the columns in which -1 is a rare minimum, if several have it: a table's convention."""
    fractions = {name: np.mean(values == -1) for name, values in columns.items()}
    rare = [name for name, fraction in fractions.items() if 0 < fraction < MAX_RARE_FRACTION]
    return rare if len(rare) > 1 else []
