"""Cross-validation splits: generated to respect classes, groups and time, or user-specified."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from attrsel.data.dataset import INITIAL_TRAIN_FRACTION, Dataset
from attrsel.data.duplicates import merge_duplicates
from attrsel.utils.exceptions import InputError
from attrsel.utils.options import Splits, Splitter
from attrsel.utils.randomness import RandomStream, create_rng

NO_ROWS = np.empty(0, np.intp)
# The fraction of its training rows that a split must retain once the test groups are removed:
MIN_HISTORY_FRACTION = 2 / 3  # for a split by time
MIN_TRAIN_FRACTION = 0.5  # for a user's splitter
MIN_PANEL_PARTS = 3


class Split(NamedTuple):
    """Row indices."""

    train: np.ndarray
    test: np.ndarray
    validation: np.ndarray = NO_ROWS  # only for early stopping


def make_train_only_split(data: Dataset) -> Split:
    return Split(np.arange(data.n_rows), NO_ROWS)


def sample_rows(data: Dataset, max_rows: int, seed: int = 0) -> Dataset:
    """Draw at most `max_rows` rows at random, and keep their order."""
    if data.n_rows <= max_rows:
        return data
    rng = create_rng(seed, RandomStream.ROW_SAMPLE)
    return data.take(np.sort(rng.choice(data.n_rows, max_rows, replace=False)))


def make_splits(data: Dataset, n_folds: int, seed: int, repeat: int = 0) -> list[Split]:
    """Return `n_folds` splits, or fewer if there are too few rows, groups or times."""
    rng = create_rng(seed, RandomStream.SPLITS, repeat)
    if data.times is not None:
        if data.groups is None:
            return _split_by_time(data.times, n_folds)
        return _split_by_time_and_group(data, n_folds, rng)
    assign_folds = _assign_stratified_folds if data.groups is None else _assign_group_folds
    fold_ids = assign_folds(data, n_folds, rng)
    masks = (fold_ids == fold for fold in np.unique(fold_ids))
    return [Split(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks if not mask.all()]


def make_inner_splits(data: Dataset, n_folds: int, seed: int, n_repeats: int = 1) -> list[Split]:
    """Return splits for tuning. If `data` has a single group or time, split it by rows."""
    for candidate in data, replace(data, groups=None, times=None):
        splits = []
        for repeat in range(n_repeats if candidate.times is None else 1):
            splits += make_splits(candidate, n_folds, seed, repeat)
        if splits:
            return splits
    raise InputError("Cross-validation needs at least 2 rows, and there is only 1 sample.")


def _assign_stratified_folds(data: Dataset, n_folds: int, rng: Generator) -> np.ndarray:
    """Assign the shuffled rows to the folds round-robin, one class at a time."""
    order = rng.permutation(data.n_rows)
    if data.is_classification:
        order = order[np.argsort(data.target[order], kind="stable")]
    fold_ids = np.empty(data.n_rows, np.intp)
    fold_ids[order] = np.arange(data.n_rows) % n_folds
    return fold_ids


def _assign_group_folds(data: Dataset, n_folds: int, rng: Generator) -> np.ndarray:
    """Assign each group, largest first, to the fold with least of its class, then fewest rows."""
    assert data.groups is not None
    _, first_rows, group_ids, group_sizes = np.unique(
        data.groups, return_index=True, return_inverse=True, return_counts=True
    )
    order = rng.permutation(len(group_sizes))
    order = order[np.argsort(-group_sizes[order], kind="stable")]

    # Lists are faster than arrays here, and the loop may run once per row.
    sizes = group_sizes.tolist()
    labels = data.labels[first_rows].tolist() if data.is_classification else [0] * len(sizes)
    class_counts = [[0] * n_folds for _ in range(max(data.n_classes, 1))]
    fold_sizes = [0] * n_folds
    fold_of_group = np.empty(len(sizes), np.intp)
    for group in order.tolist():
        counts = class_counts[labels[group]]
        _, _, fold = min(zip(counts, fold_sizes, range(n_folds), strict=True))
        fold_of_group[group] = fold
        counts[fold] += sizes[group]
        fold_sizes[fold] += sizes[group]
    return fold_of_group[group_ids]


def _split_by_time(times: np.ndarray, n_folds: int) -> list[Split]:
    """Return expanding-window splits, which test each period on all earlier rows."""
    ordered = np.sort(times)
    indices = np.linspace(INITIAL_TRAIN_FRACTION * len(times), len(times), n_folds, endpoint=False)
    starts = np.unique(ordered[indices.astype(int)])
    starts = starts[starts > ordered[0]]  # The earliest time has no training rows.
    if not len(starts):
        starts = np.unique(ordered)[1:2]
    return [
        Split(np.flatnonzero(times < start), np.flatnonzero((start <= times) & (times < end)))
        for start, end in zip(starts, np.append(starts, np.inf)[1:], strict=True)
    ]


def _split_by_time_and_group(data: Dataset, n_folds: int, rng: Generator) -> list[Split]:
    """Return splits that test later rows of some groups, and train on earlier rows of the rest."""
    assert data.times is not None and data.groups is not None
    periods = _split_by_time(data.times, n_folds)
    splits = [_drop_test_groups(period, data.groups) for period in periods]
    if _compute_retention(periods, splits) >= MIN_HISTORY_FRACTION:
        return splits

    # In panel data the groups span the periods, so each period tests one part of them at a time.
    n_periods = max(n_folds // MIN_PANEL_PARTS, 1)
    part_ids = _assign_group_folds(data, n_folds // n_periods, rng)
    splits = []
    for train, test, _ in _split_by_time(data.times, n_periods):
        for part in np.unique(part_ids[test]):
            splits.append(Split(train, test[part_ids[test] == part]))
    splits = [_drop_test_groups(split, data.groups) for split in splits]
    return [split for split in splits if len(split.train)]


def _drop_test_groups(split: Split, groups: np.ndarray) -> Split:
    return Split(split.train[~np.isin(groups[split.train], groups[split.test])], split.test)


def _compute_retention(original: list[Split], reduced: list[Split]) -> float:
    """Return the smallest fraction of its training rows that any split retains."""
    pairs = zip(original, reduced, strict=True)
    return min((len(new.train) / len(old.train) for old, new in pairs), default=1)


def resolve_custom_splits(
    cv: Splits, table: Any, data: Dataset, seed: int, option_name: str
) -> list[Split]:
    """Validate `cv`, and return it as row indices of `table`, of which `data` may be a subset."""
    n_rows = np.shape(table)[0]
    try:
        pairs = _run_splitter(cv, table, data, seed) if isinstance(cv, Splitter) else cv
        splits = [
            Split(_to_indices(train, n_rows), _to_indices(test, n_rows)) for train, test in pairs
        ]
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"{option_name} cannot split these {n_rows:,} rows: {str(error).rstrip('.')}. It takes "
            "a number, a scikit-learn splitter, or pairs of training and test indices."
        ) from None
    for number, rows in enumerate(map(np.concatenate, splits), start=1):
        if len(np.unique(rows)) < len(rows):
            raise InputError(
                f"Split {number} of {option_name} has a row twice, or on both sides. Training on a "
                "test row would bias the score optimistically."
            )
    return splits


def _run_splitter(splitter: Splitter, table: Any, data: Dataset, seed: int) -> Any:
    # A row that `data` omits takes the class and group of its first row, so it adds no stratum.
    data_rows = np.zeros(np.shape(table)[0], np.intp)
    data_rows[data.source_rows] = np.arange(data.n_rows)
    seeded: Any = copy.copy(splitter)
    if getattr(seeded, "random_state", seed) is None:
        seeded.random_state = seed
    groups = None if data.groups is None else data.groups[data_rows]
    return seeded.split(table, data.original_target[data_rows], groups)


def _to_indices(rows: Any, n_rows: int) -> np.ndarray:
    """Convert indices or a boolean mask."""
    if np.ndim(rows) != 1:
        raise ValueError("each side of a split must list rows")
    return np.arange(n_rows)[np.asarray(rows)] if len(rows) else NO_ROWS


def map_splits_to_dataset(data: Dataset, splits: list[Split], option_name: str) -> list[Split]:
    """Convert `splits` from row indices of the source table to row indices of `data`."""
    source_rows = data.source_rows
    assert source_rows is not None
    order = np.argsort(source_rows)

    def locate_rows(rows: np.ndarray) -> np.ndarray:
        return order[np.searchsorted(source_rows, rows[np.isin(rows, source_rows)], sorter=order)]

    splits = [Split(locate_rows(split.train), locate_rows(split.test)) for split in splits]
    splits = [split for split in splits if len(split.test)]
    if not splits or min(len(split.train) for split in splits) < 2:
        raise InputError(f"{option_name} needs splits with at least 1 test and 2 training rows.")
    return splits


def resolve_inner_splits(cv: int | Splits, data: Dataset, seed: int) -> list[Split]:
    """Return a selector's splits. A list indexes the source table; a splitter receives `data`."""
    if isinstance(cv, int):
        return make_inner_splits(data, cv, seed)
    if not isinstance(cv, Splitter):
        return map_splits_to_dataset(data, [Split(train, test) for train, test in cv], "cv")
    data = data.reset_source_rows()
    splits = resolve_custom_splits(cv, data.values, data, seed, "cv")
    splits = map_splits_to_dataset(data, splits, "cv")
    if not are_time_ordered(splits, data.times):
        raise InputError("The study is in time order, but cv trains on later rows. Omit cv.")
    if data.groups is None:
        return splits
    # The groups may be duplicate rows, which the splitter is unaware of.
    disjoint = [_drop_test_groups(split, data.groups) for split in splits]
    if _compute_retention(splits, disjoint) < MIN_TRAIN_FRACTION:
        raise InputError("cv divides the study's groups. Pass a group splitter, or omit cv.")
    return disjoint


def merge_duplicates_by_split(data: Dataset, splits: Iterable[tuple[Any, Any]]) -> Dataset:
    """Merge only the duplicate rows that are on the same side of every source-table split."""
    assert data.source_rows is not None
    sides = np.array([np.isin(data.source_rows, side) for split in splits for side in split])
    _, pattern_ids = np.unique(sides.T, axis=0, return_inverse=True)
    indices, weights, source_rows = [], [], []
    for pattern in range(pattern_ids.max() + 1):
        rows = np.flatnonzero(pattern_ids == pattern)
        merged = merge_duplicates(data.take(rows).reset_source_rows())
        indices.append(rows[merged.source_rows])
        weights.append(merged.row_weights)
        source_rows.append(data.source_rows[rows[: merged.n_rows]])  # These are interchangeable.
    merged = data.take(np.concatenate(indices))
    return replace(merged, weights=np.concatenate(weights), source_rows=np.concatenate(source_rows))


def are_groups_disjoint(splits: list[Split], groups: np.ndarray | None) -> bool:
    if groups is None:
        return True
    return not any(np.isin(groups[split.test], groups[split.train]).any() for split in splits)


def are_time_ordered(splits: list[Split], times: np.ndarray | None) -> bool:
    """Test that no split trains on later rows. Equal times pass, since splitters count rows."""
    if times is None:
        return True
    return all(times[split.train].max() <= times[split.test].min() for split in splits)
