"""Statistics that several detectors share, and the bounded samples on which they are computed."""

import math

import numpy as np
import pandas as pd

from attrsel.data.dataset import Dataset
from attrsel.data.duplicates import hash_rows
from attrsel.data.encoding import encode_one_hot
from attrsel.data.scaling import compute_ranks, normalise_columns
from attrsel.screening.findings import MIN_LOG_ODDS, MIN_ROW_COUNT

MAX_SAMPLE_ROWS = 2000  # Relations between columns show long before this many rows.
MAX_SAMPLE_COLUMNS = 60  # The search over pairs of columns is quadratic in this.
MAX_DECIMALS = 12  # Further digits of a double are arithmetic noise.
MAX_CONSTANTS = 12  # such as tax rates, or the terms of a sum; more would fit any small table
# The evidence of about 80 rows of two classes. In fewer, a noisy threshold may make no error.
MIN_LOG_ODDS_OF_THRESHOLD = 50.0
# The most that the density may drop at a threshold. Between disjoint normal groups it drops more.
MAX_VALLEY_DEPTH = 1.5


def shuffle_rows(data: Dataset) -> np.ndarray:
    """Return (n_rows,) indices in an order that depends on the cells, and not on the row order."""
    hashes = hash_rows(data)
    # Without the occurrence number, equal rows would be adjacent.
    return np.argsort(pd.util.hash_array(hashes + enumerate_occurrences(hashes).astype(np.uint64)))


def enumerate_occurrences(values: np.ndarray) -> np.ndarray:
    """Return (n_rows,): 0 where a value first appears, 1 where it next does, and so on."""
    return pd.Series(values).groupby(values, sort=False).cumcount().to_numpy()


def sample_stratified(data: Dataset, order: np.ndarray) -> Dataset:
    """Take the first rows of `order`. From a tall table, take as many of a rare class as fit."""
    if data.is_classification and data.n_rows > MAX_SAMPLE_ROWS:
        interleaved = np.argsort(enumerate_occurrences(data.target[order]), kind="stable")
        order = order[np.sort(interleaved[:MAX_SAMPLE_ROWS])]
    return data.take(order[:MAX_SAMPLE_ROWS])


def select_relevant_columns(data: Dataset, max_count: int = MAX_SAMPLE_COLUMNS) -> np.ndarray:
    """Return an (n_attributes,) mask of the numbers most correlated with the target, and labels."""
    if data.n_attributes <= max_count:
        return np.ones(data.n_attributes, bool)
    if data.is_classification:
        target = encode_one_hot(data.target, data.n_classes).astype(float)
    else:
        target = compute_ranks(data.target[:, None])
    target = normalise_columns(target)
    blocks = (normalise_columns(block.values) for block in data.iter_dense_blocks())
    relevance = np.concatenate([((target.T @ block) ** 2).max(axis=0) for block in blocks])
    # Labels have no order to correlate, so those with most levels get up to half of the sample.
    nominal = np.flatnonzero(data.is_nominal)
    relevance[nominal[np.argsort(-data.n_levels[nominal], kind="stable")[: max_count // 2]]] = 1
    return np.argsort(-relevance, kind="stable").argsort() < max_count


def are_integers(values: np.ndarray) -> np.ndarray:
    """Return (n_columns,): whether each column has no fraction."""
    return ~(np.abs(values - values.round()) > 0).any(axis=0)


def count_distinct(values: np.ndarray) -> np.ndarray:
    """Return (n_columns,): the number of distinct non-missing values in each column."""
    ordered = np.sort(values, axis=0)  # NaN comes last.
    return (ordered[1:] > ordered[:-1]).sum(axis=0) + ~np.isnan(ordered[0])


@np.errstate(all="ignore")
def estimate_rounding(values: np.ndarray) -> np.ndarray:
    """Return (n_rows, n_columns): half a unit of the last digit that each column records."""
    # Single precision stores 0.1 as 0.100000001.
    is_single = ~(np.abs(values.astype(np.float32) - values) > 0).any(axis=0)
    is_single &= (values % 1 > 0).any(axis=0)
    noise = np.abs(values) * np.where(is_single, np.finfo(np.float32).eps, 0.1**MAX_DECIMALS)
    decimals = np.zeros(values.shape)
    for decimal_count in range(MAX_DECIMALS):
        decimals += np.abs(values - values.round(decimal_count)) > noise

    # A column that was rounded to significant digits is coarser in its larger cells.
    integer_digits = np.where(np.abs(values) > 0, np.floor(np.log10(np.abs(values))) + 1, np.nan)
    significant_digits = np.fmax.reduce(decimals + integer_digits)
    last_digit = np.fmax(integer_digits - significant_digits, -decimals.max(axis=0))
    return np.nan_to_num(np.maximum(10.0**last_digit / 2, noise))


def compute_entropy(counts: np.ndarray) -> float:
    """Return the information, in nats, of all the labels that occur `counts` times."""
    counts = counts[counts > 0]
    return float(counts @ np.log(counts.sum() / counts))


def find_intervals(values: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, bool] | None:
    """Return thresholds of (n_rows,) `values` that separate `labels` exactly, and not by chance.

    The flag is True if binning is proved: rows are as dense at each threshold as beside it, whereas
    groups that merely differ leave a gap or a valley.
    """
    observed = np.flatnonzero(np.isfinite(values) & ~np.isnan(labels))
    # Nearly every call fails, and a few rows show that.
    head = observed[: 5 * MIN_ROW_COUNT]
    if count_label_changes(values[head], labels[head]) > MAX_CONSTANTS:
        return None
    observed = observed[np.argsort(values[observed])]
    values, labels = values[observed], labels[observed]
    starts = 1 + np.flatnonzero(np.diff(labels))
    counts = np.unique(labels, return_counts=True)[1]
    # One label may lie on both sides, as "out of range" does.
    if not 0 < len(starts) <= min(len(counts), MAX_CONSTANTS):
        return None
    log_odds = compute_entropy(counts) - len(starts) * math.log(len(values))
    if log_odds < MIN_LOG_ODDS or (values[starts] == values[starts - 1]).any():
        return None

    distinct, first_rows = np.unique(values, return_index=True)
    edges = distinct.searchsorted(values[starts])
    sizes = np.diff([0, *edges, len(distinct)])
    widths = np.minimum(np.minimum(sizes[:-1], sizes[1:]) // 3, 2 * MIN_ROW_COUNT)
    if log_odds < MIN_LOG_ODDS_OF_THRESHOLD or widths.min() < 2:
        return values[starts], False
    # (n_thresholds, 4): the bounds of the windows below each threshold, across it and above it
    bounds = edges[:, None] + widths[:, None] * [-3, -1, 1, 3] - [0, 0, 1, 1]
    log_spacings = np.log(np.diff(distinct[bounds]) / np.diff(first_rows[bounds]))
    depth = np.mean(log_spacings @ [-0.5, 1, -0.5])
    return values[starts], bool(depth <= math.log(MAX_VALLEY_DEPTH))


def count_label_changes(arguments: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return (n_columns,): how often `labels` change in the order of each of `arguments`."""
    return np.count_nonzero(np.abs(np.diff(labels[np.argsort(arguments, axis=0)], axis=0)) > 0, 0)
