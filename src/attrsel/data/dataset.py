"""`Dataset`, a table as arrays, and the functions that order its columns and weight its rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from attrsel.data.schema import find_level_indices, format_label
from attrsel.utils.exceptions import InputError, format_option, quote_items

# In time order, this fraction of rows is never tested: a model of fewer is unlike the final one.
INITIAL_TRAIN_FRACTION = 0.4
MAX_ROWS_FOR_ORDER = 5000  # Columns that move together on this many rows count as duplicates.
MAX_MULTIPLIER = 2**30  # small enough for exact sums
MISSING_STEP = 2.0  # a step to or from a missing value; other steps are -1, 0 or 1
TIE_BREAK = 1e-6
# Integer weights up to this mean are frequencies. Larger ones, such as survey weights, would make
# noise look significant, so only their ratios are used.
MAX_MEAN_COUNT = 3.0
MIN_RESAMPLED_ROWS = 2000  # so that a short table keeps its low-weight rows
MAX_REPEATED_CELLS = 2_000_000  # lowers that minimum for a wide table
CELLS_PER_DENSE_BLOCK = 100_000  # so that a block and its temporaries take a few megabytes

BALANCED: Literal["balanced"] = "balanced"
ClassWeight = Literal["balanced"] | tuple[float, ...] | None  # A tuple is in class order.

_ROW_FIELDS = ("values", "target", "weights", "groups", "times", "source_rows")


@dataclass(frozen=True)
class Dataset:
    """Rows with a non-missing target: the input of selectors, learners and splitters.

    For a selector that `accepts_sparse`, `values` may be a SciPy `csc_array` of finite numbers.
    """

    values: np.ndarray  # (n_rows, n_attributes) float64; NaN if missing, a level index if nominal
    n_levels: np.ndarray  # (n_attributes,); 0 for a numeric attribute
    target: np.ndarray  # (n_rows,) float64: numbers, or class indices
    n_classes: int = 0  # 0 for a numeric target
    weights: np.ndarray | None = None  # (n_rows,)
    groups: np.ndarray | None = None  # (n_rows,); a group stays on one side of each split
    times: np.ndarray | None = None  # (n_rows,); each split then trains on earlier rows only
    source_rows: np.ndarray | None = None  # (n_rows,): indices into the user's table
    classes: np.ndarray | None = None  # (n_classes,): labels, for a user's estimator or scorer
    # (n_attributes, 2): whether a date's weekday, and its month, are inputs too. None if none is.
    calendar: np.ndarray | None = None

    @property
    def n_rows(self) -> int:
        return len(self.target)

    @property
    def n_attributes(self) -> int:
        return len(self.n_levels)

    @property
    def is_nominal(self) -> np.ndarray:
        return self.n_levels > 0

    @property
    def is_classification(self) -> bool:
        return self.n_classes > 0

    @property
    def labels(self) -> np.ndarray:
        """(n_rows,) integer class indices."""
        return self.target.astype(np.intp)

    @property
    def original_target(self) -> np.ndarray:
        """(n_rows,) numbers, or the user's class labels if `classes` is set."""
        if not self.is_classification:
            return self.target
        return self.labels if self.classes is None else self.classes[self.labels]

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def to_dense(self) -> Self:
        return replace(self, values=to_dense_array(self.values))

    def iter_dense_blocks(self) -> Iterator[Self]:
        """Yield consecutive attributes: all of a dense dataset, or a few of a sparse one."""
        if not self.is_sparse:
            yield self
            return
        step = max(CELLS_PER_DENSE_BLOCK // self.n_rows, 1)
        for start in range(0, self.n_attributes, step):
            block = slice(start, start + step)
            yield replace(
                self, values=to_dense_array(self.values[:, block]), n_levels=self.n_levels[block]
            )

    def iter_columns(self) -> Iterator[np.ndarray]:
        for block in self.iter_dense_blocks():
            yield from block.values.T

    def take(self, rows: np.ndarray) -> Self:
        """Return the rows with the indices `rows`."""
        names = [name for name in _ROW_FIELDS if getattr(self, name) is not None]
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def reset_source_rows(self) -> Self:
        return replace(self, source_rows=np.arange(self.n_rows))

    def append_rows(self, other: Self) -> Self:
        """Return these rows followed by those of `other`, without groups or times."""
        values = np.concatenate([self.values, other.values])
        target = np.concatenate([self.target, other.target])
        weights = np.concatenate([self.row_weights, other.row_weights])
        without_order = replace(self, groups=None, times=None, source_rows=None)
        return replace(without_order, values=values, target=target, weights=weights)

    def select_attributes(self, mask: np.ndarray) -> Self:
        return self if mask.all() else self.reorder_attributes(np.flatnonzero(mask))

    def reorder_attributes(self, order: np.ndarray) -> Self:
        """Return the attributes with the indices `order`."""
        values = self.values[:, order] if self.is_sparse else self.values.take(order, axis=1)
        calendar = None if self.calendar is None else self.calendar[order]
        return replace(self, values=values, n_levels=self.n_levels[order], calendar=calendar)


def to_dense_array(values: Any) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else np.asarray(values.toarray(order="C"))


def slice_evenly(n_rows: int, max_rows: int) -> slice:
    """Return a slice of at most `max_rows` evenly spaced rows."""
    return slice(None, None, max(math.ceil(n_rows / max_rows), 1))


def compute_canonical_order(data: Dataset) -> np.ndarray:
    """Return (n_attributes,) indices, sorted by a hash of where each column rises and falls.

    Initial weights, rounding and ties depend on column order. A learner that uses this order is
    invariant to the table's, and to units and level names. Identical columns keep their order.
    """
    return np.lexsort(np.hstack([_compute_order_keys(block) for block in data.iter_dense_blocks()]))


def _compute_order_keys(data: Dataset) -> np.ndarray:
    """Return (3, n_attributes) sort keys, the primary one last."""
    values = data.values[slice_evenly(data.n_rows, MAX_ROWS_FOR_ORDER)]
    steps = (values[1:] > values[:-1]).astype(float) - (values[1:] < values[:-1])
    steps[:, data.is_nominal] **= 2
    is_missing = np.isnan(values)
    steps[is_missing[1:] != is_missing[:-1]] = MISSING_STEP
    multipliers = np.random.default_rng(0).integers(MAX_MULTIPLIER, size=len(steps))
    return np.array([values[0], np.fmax.reduce(values), multipliers @ steps])


def compute_class_priors(data: Dataset) -> tuple[float, ...]:
    """Return the weighted class frequencies. The class with more rows wins a tie."""
    weights = np.bincount(data.labels, data.weights, data.n_classes)
    counts = np.bincount(data.labels, minlength=data.n_classes)
    priors = weights / weights.sum() + TIE_BREAK * counts / data.n_rows
    return tuple((priors / priors.sum()).tolist())


def compute_dummy_prediction(data: Dataset) -> np.ndarray:
    """Return the (n_classes,) class priors, or the weighted median target as a 0-d array."""
    if data.is_classification:
        return np.array(compute_class_priors(data))
    if data.weights is None:
        return np.asarray(np.median(data.target))
    return np.asarray(np.quantile(data.target, 0.5, weights=data.weights, method="inverted_cdf"))


def resolve_class_weight(value: Any, classes: Sequence[Any]) -> ClassWeight:
    """Parse `class_weight`: "balanced", a mapping from labels to weights, or text like a=5,b=1.

    `classes` is empty for a numeric target. An unlisted class has a weight of 1.
    """
    if value is None:
        return None
    name = format_option("class_weight")
    if not len(classes):
        raise InputError(f"{name} needs a target of classes, but the target is numeric.")
    if isinstance(value, list | tuple) and all(isinstance(text, str) for text in value):
        value = ",".join(value)
    if isinstance(value, str):
        if value.strip().lower() == BALANCED:
            return BALANCED
        pairs = [item.rpartition("=") for item in value.split(",")]
        with suppress(ValueError):
            value = {label.strip(): float(weight) for label, _, weight in pairs}
    if not isinstance(value, Mapping):
        raise InputError(
            f"{name} must be 'balanced' or weights by class, such as {classes[0]}=5, not {value!r}."
        )

    levels = list(map(format_label, classes))
    indices = find_level_indices(list(map(format_label, value)), levels)
    weights = [1.0] * len(levels)
    for (label, weight), index in zip(value.items(), indices, strict=True):
        if index < 0:
            listing = quote_items(levels, 12)
            raise InputError(f"{name} names {label!r}, but the classes are {listing}.")
        if not (isinstance(weight, Real) and 0 < float(weight) < np.inf):
            raise InputError(f"{name} gives {label!r} the weight {weight}; it must be above 0.")
        weights[index] = float(weight)
    return tuple(weights)


def apply_class_weight(data: Dataset, class_weight: ClassWeight) -> Dataset:
    """Multiply each row's weight by its class weight, preserving the total weight."""
    if class_weight is None:
        return data
    if class_weight == BALANCED:
        weights = data.row_weights / np.bincount(data.labels, data.weights)[data.labels]
    else:
        weights = data.row_weights * np.array(class_weight)[data.labels]
    return replace(data, weights=weights * (data.row_weights.sum() / weights.sum()))


def normalise_weights(data: Dataset) -> Dataset:
    """Drop zero-weight rows and scale the mean weight to 1, so weight decay has no unit."""
    if data.weights is None:
        return data
    data = data.take(np.flatnonzero(data.weights))
    weights = data.row_weights / data.row_weights.max()
    return replace(data, weights=weights / weights.mean() if np.ptp(weights) else None)


def compute_repeat_counts(weights: np.ndarray, min_rows: int = 0) -> np.ndarray:
    """Return each row's count in a systematic sample of size `max(n_rows, min_rows)`."""
    cumulative = np.round(np.cumsum(weights / weights.sum()) * max(len(weights), min_rows))
    return np.diff(cumulative, prepend=0).astype(np.intp)


def are_frequency_weights(weights: np.ndarray) -> bool:
    return not (weights % 1).any() and bool(weights.mean() <= MAX_MEAN_COUNT)


def repeat_rows_by_weight(data: Dataset, min_rows: int = MIN_RESAMPLED_ROWS) -> Dataset:
    """Replace weights with repeated rows, for a method that takes no weights."""
    if data.weights is None:
        return data
    if are_frequency_weights(data.weights):
        counts = data.weights.astype(np.intp)
    else:
        min_rows = min(min_rows, MAX_REPEATED_CELLS // data.n_attributes)
        counts = compute_repeat_counts(data.weights, min_rows)
    return replace(data, weights=None).take(np.repeat(np.arange(data.n_rows), counts))


def subsample_by_weight(data: Dataset) -> Dataset:
    """Approximate weights by dropping rows, where repeats would mislead nearest neighbours."""
    if data.weights is None:
        return data
    return replace(data, weights=None).take(np.flatnonzero(compute_repeat_counts(data.weights)))
