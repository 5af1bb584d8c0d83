"""Encode attributes as model inputs, in NumPy only, so that prediction needs no compiler.

Three encodings exist, because each is part of its learners' definition:

- `Encoder`: z-scores and an index per nominal attribute, for the networks and linear models.
- `DesignMatrix`: unscaled numbers and one-hot columns, for trees, effort models and scikit-learn.
- `encode_binary`: Weka's, for the methods that reproduce its results.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from attrsel.data.calendar import CALENDAR_UNITS, LEVEL_COUNTS, split_dates
from attrsel.data.dataset import Dataset
from attrsel.data.limits import check_shape
from attrsel.data.scaling import MAX_EXTRAPOLATION, Scaling

MISSING_LEVEL = -1.0
MAX_DESIGN_LEVELS = 50  # Rarer levels have too few rows to fit a coefficient.


def compute_fill_values(data: Dataset) -> np.ndarray:
    """Return Weka's (n_attributes,) imputation values: means, and the first mode if nominal."""
    is_observed = ~np.isnan(data.values)
    counts = np.maximum(is_observed.sum(axis=0), 1)
    fill_values = np.sum(data.values, axis=0, where=is_observed) / counts
    # A rounded mean can differ from a constant column's value, and so make the column vary.
    fill_values = np.fmax(fill_values, np.fmin.reduce(data.values))
    fill_values = np.fmin(fill_values, np.fmax.reduce(data.values))
    for attribute in np.flatnonzero(data.is_nominal):
        levels = data.values[is_observed[:, attribute], attribute].astype(int)
        fill_values[attribute] = np.bincount(levels, minlength=1).argmax()
    return np.asarray(fill_values)


def fill_missing(values: np.ndarray, fill_values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), fill_values, values)


def _find_incomplete_numeric(data: Dataset) -> np.ndarray:
    return np.flatnonzero(np.isnan(data.values).any(axis=0) & ~data.is_nominal)


def sort_by_frequency(column: np.ndarray) -> np.ndarray:
    """Return the distinct values by descending frequency, and then by ascending value."""
    distinct, counts = np.unique(column, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")]


def encode_one_hot(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Convert (n_rows,) class indices to (n_rows, n_classes) booleans."""
    return np.asarray(labels[:, None] == np.arange(n_classes))


def get_binarised_attributes(n_levels: np.ndarray) -> np.ndarray:
    """Return the attribute index of each column of `encode_binary`."""
    return np.repeat(np.arange(len(n_levels)), np.where(n_levels > 2, n_levels, 1))


def get_binarised_levels(n_levels: np.ndarray) -> np.ndarray:
    """Return the level that each column of `encode_binary` indicates; 0 if it is no indicator."""
    attributes = get_binarised_attributes(n_levels)
    return np.arange(len(attributes)) - np.searchsorted(attributes, attributes)


def encode_binary(values: np.ndarray, n_levels: np.ndarray) -> np.ndarray:
    """Expand each attribute with over two levels into one-hot columns, keeping order and NaN."""
    attributes = get_binarised_attributes(n_levels)
    check_shape(len(values), len(attributes))
    columns = values.take(attributes, axis=1)
    one_hot_indices = np.flatnonzero(n_levels[attributes] > 2)
    levels = get_binarised_levels(n_levels)[one_hot_indices]
    cells = columns.take(one_hot_indices, axis=1)
    columns[:, one_hot_indices] = np.where(np.isnan(cells), np.nan, cells == levels)
    return columns


class OneHotEncoder(NamedTuple):
    """One-hot columns for each nominal attribute's most frequent levels, missing included."""

    attributes: np.ndarray  # (n_indicators,)
    levels: np.ndarray  # (n_indicators,); MISSING_LEVEL for missing

    @classmethod
    def fit(
        cls, values: np.ndarray, is_nominal: np.ndarray, max_levels: int, drop_first: bool
    ) -> Self:
        """Choose the levels. `drop_first` omits the most frequent, which the others imply."""
        attributes: list[int] = []
        levels: list[float] = []
        for attribute in np.flatnonzero(is_nominal).tolist():
            column = np.fmax(values[:, attribute], MISSING_LEVEL)
            frequent = sort_by_frequency(column)[int(drop_first) : max_levels].tolist()
            attributes += [attribute] * len(frequent)
            levels += frequent
        return cls(np.array(attributes, np.intp), np.array(levels, float))

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Convert (n_rows, n_attributes) `values` to (n_rows, n_indicators) booleans."""
        return np.fmax(values.take(self.attributes, axis=1), MISSING_LEVEL) == self.levels


@dataclass(frozen=True)
class DesignMatrix:
    """Unscaled numeric attributes, then one-hot columns, then any missing-value flags."""

    is_numeric: np.ndarray  # (n_attributes,)
    medians: np.ndarray | None  # (n_numeric,); None to keep NaN
    one_hot: OneHotEncoder
    flagged: np.ndarray  # the indices of the attributes with a flag

    @classmethod
    def fit(
        cls, data: Dataset, missing: Literal["keep", "impute", "flag"], drop_first: bool = False
    ) -> Self:
        """Fit to `data`. Missing numbers stay NaN, get the median, or also get a flag."""
        is_numeric = ~data.is_nominal
        medians = None if missing == "keep" else _compute_medians(data.values[:, is_numeric])
        one_hot = OneHotEncoder.fit(data.values, data.is_nominal, MAX_DESIGN_LEVELS, drop_first)
        flagged = _find_incomplete_numeric(data) if missing == "flag" else np.empty(0, np.intp)
        return cls(is_numeric, medians, one_hot, flagged)

    def get_numeric_values(self, values: np.ndarray) -> np.ndarray:
        numeric = values[:, self.is_numeric]
        return numeric if self.medians is None else fill_missing(numeric, self.medians)

    def transform(self, values: np.ndarray) -> np.ndarray:
        flags = np.isnan(values[:, self.flagged])
        return np.hstack([self.get_numeric_values(values), self.one_hot.transform(values), flags])


def _compute_medians(values: np.ndarray) -> np.ndarray:
    # np.nanmedian would warn about an empty column, and loop in Python over a wide table.
    ordered = np.sort(values, axis=0)  # NaN sorts last.
    counts = np.count_nonzero(~np.isnan(ordered), axis=0)
    middle_rows = np.stack([np.maximum(counts - 1, 0) // 2, counts // 2])
    return np.nan_to_num(np.take_along_axis(ordered, middle_rows, axis=0).mean(axis=0))


class Factors(NamedTuple):
    """The factors of an `InputLayout`. Each array is (n_factors,)."""

    attributes: np.ndarray
    units: np.ndarray  # an index into `CALENDAR_UNITS`, or their count for a nominal attribute
    n_levels: np.ndarray


@dataclass(frozen=True)
class InputLayout:
    """The mapping from attributes to a network's inputs, which are, in order:

    1. the numeric attributes;
    2. a flag for each of those that has missing values;
    3. the levels seen in training, with missing as a level;
    4. one input for all unseen levels, whose weights stay 0.

    The first two kinds are dense. A factor is a nominal attribute, or a date's weekday or month,
    and is passed as the index of its active input. It has a slot for missing and one for each
    level; all factors' slots are concatenated, in the order of their attributes.
    """

    n_levels: np.ndarray  # (n_attributes,)
    flagged: np.ndarray  # the indices of the numeric attributes with a flag
    calendar: np.ndarray  # (n_attributes, 2), as in `Dataset`
    is_seen: np.ndarray  # (n_slots,)

    @classmethod
    def fit(cls, data: Dataset) -> Self:
        calendar = data.calendar
        if calendar is None:
            calendar = np.zeros((data.n_attributes, len(CALENDAR_UNITS)), bool)
        layout = cls(data.n_levels, _find_incomplete_numeric(data), calendar, np.empty(0, bool))
        is_seen = np.zeros(layout._slot_offsets[-1], bool)
        is_seen[layout._get_slots(data.values)] = True
        return replace(layout, is_seen=is_seen)

    @cached_property
    def numeric(self) -> np.ndarray:
        return np.flatnonzero(self.n_levels == 0)

    @cached_property
    def factors(self) -> Factors:
        level_counts = np.column_stack([self.calendar * LEVEL_COUNTS, self.n_levels])
        attributes, units = np.nonzero(level_counts)
        return Factors(attributes, units, level_counts[attributes, units])

    @property
    def n_dense(self) -> int:
        return len(self.numeric) + len(self.flagged)

    @property
    def n_inputs(self) -> int:
        return len(self.attribute_of_input)

    @cached_property
    def _slot_offsets(self) -> np.ndarray:
        """(n_factors + 1,): each factor's first slot, then the slot count."""
        return np.concatenate([[0], np.cumsum(self.factors.n_levels + 1)])

    @cached_property
    def _input_of_slot(self) -> np.ndarray:
        inputs = self.n_dense + np.cumsum(self.is_seen) - 1
        return np.where(self.is_seen, inputs, self.level_offsets[-1]).astype(np.int32)

    @cached_property
    def level_offsets(self) -> np.ndarray:
        """(n_factors + 1,): each factor's first input, then the unseen-level input."""
        return self.n_dense + np.concatenate([[0], np.cumsum(self.is_seen)])[self._slot_offsets]

    @cached_property
    def attribute_of_input(self) -> np.ndarray:
        """(n_inputs,) attribute indices; 0 for the unseen-level input."""
        level_attributes = np.repeat(self.factors.attributes, np.diff(self.level_offsets))
        return np.concatenate([self.numeric, self.flagged, level_attributes, [0]]).astype(np.intp)

    def get_missing_flags(self, values: np.ndarray) -> np.ndarray:
        return np.isnan(values.take(self.flagged, axis=1))

    def get_input_values(
        self, dense: np.ndarray, active_inputs: np.ndarray, inputs: np.ndarray
    ) -> np.ndarray:
        """Return the (n_rows, len(inputs)) values of `inputs`; 0 or 1 for a level."""
        is_dense = inputs < self.n_dense
        if is_dense.all():
            return dense.take(inputs, axis=1)
        values = np.empty((len(dense), len(inputs)), dense.dtype)
        levels = inputs[~is_dense]
        factors = np.searchsorted(self.level_offsets, levels, "right") - 1
        values[:, is_dense] = dense[:, inputs[is_dense]]
        values[:, ~is_dense] = active_inputs[:, factors] == levels
        return values

    def get_active_inputs(self, values: np.ndarray) -> np.ndarray:
        """Return the (n_rows, n_factors) index of each factor's active input."""
        return self._input_of_slot[self._get_slots(values)]

    def _get_slots(self, values: np.ndarray) -> np.ndarray:
        attributes, units, _ = self.factors
        levels = values.take(attributes, axis=1)
        for factor in np.flatnonzero(units < len(CALENDAR_UNITS)):
            _, levels[:, factor] = split_dates(levels[:, factor], CALENDAR_UNITS[units[factor]])
        relative_slots = np.fmax(levels + 1, 0)  # NaN gives 0.
        return relative_slots.astype(np.intp) + self._slot_offsets[:-1]

    def list_seen_levels(self) -> list[list[int | None]]:
        """Return each factor's levels that have an input, with None for the missing value."""
        masks = np.split(self.is_seen, self._slot_offsets[1:])[:-1]
        return [[int(slot) - 1 if slot else None for slot in np.flatnonzero(m)] for m in masks]

    def reorder_attributes(self, order: np.ndarray) -> tuple[Self, np.ndarray]:
        """Return the layout whose attribute i is this one's `order[i]`, and its inputs' indices."""
        new_index = np.argsort(order)
        attribute_of_slot = np.repeat(self.factors.attributes, self.factors.n_levels + 1)
        is_seen = self.is_seen[np.argsort(new_index[attribute_of_slot], kind="stable")]
        flagged = np.sort(new_index[self.flagged])
        layout = type(self)(self.n_levels[order], flagged, self.calendar[order], is_seen)

        # Numeric inputs, missing flags, levels and the unseen-level input each stay contiguous.
        section_ends = [len(self.numeric), self.n_dense, self.n_inputs - 1]
        section_of_input = np.searchsorted(section_ends, np.arange(self.n_inputs), side="right")
        return layout, np.lexsort((new_index[self.attribute_of_input], section_of_input))


@dataclass(frozen=True)
class Encoder:
    """The fitted preprocessing of a network's inputs and target."""

    layout: InputLayout
    input_scaling: Scaling  # of the numeric attributes
    target_scaling: Scaling | None  # None for classification

    def encode(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (n_rows, n_dense) float32 inputs and (n_rows, n_factors) active inputs."""
        layout = self.layout
        numeric = values.take(layout.numeric, axis=1) if layout.n_levels.any() else values
        scaled = self.input_scaling.transform(numeric)
        minimum, maximum = self.input_scaling.scaled_range
        np.clip(scaled, minimum - MAX_EXTRAPOLATION, maximum + MAX_EXTRAPOLATION, out=scaled)
        scaled[np.isnan(scaled)] = 0.0  # the mean

        dense = np.empty((len(values), layout.n_dense), np.float32)
        dense[:, : len(layout.numeric)] = scaled
        dense[:, len(layout.numeric) :] = layout.get_missing_flags(values)
        return dense, layout.get_active_inputs(values)

    def reorder_attributes(self, order: np.ndarray) -> tuple[Self, np.ndarray]:
        """Reorder as `InputLayout.reorder_attributes` does."""
        layout, old_inputs = self.layout.reorder_attributes(order)
        arrays = (getattr(self.input_scaling, field.name) for field in fields(Scaling))
        scaling = Scaling(*(array[old_inputs[: len(layout.numeric)]] for array in arrays))
        return replace(self, layout=layout, input_scaling=scaling), old_inputs

    def clip_to_training_range(self, dense: np.ndarray) -> np.ndarray:
        numeric = slice(len(self.layout.numeric))
        clipped = dense.copy()
        clipped[:, numeric] = dense[:, numeric].clip(*self.input_scaling.scaled_range)
        return clipped

    def encode_target(self, target: np.ndarray) -> np.ndarray:
        if self.target_scaling is None:
            return target
        return self.target_scaling.transform(target[:, None])[:, 0]

    def decode_target(self, outputs: np.ndarray) -> np.ndarray:
        assert self.target_scaling is not None
        return self.target_scaling.inverse_transform(outputs)


@dataclass(frozen=True)
class Projection:
    """A linear projection of imputed, binarised attributes onto principal components."""

    n_levels: np.ndarray  # (n_attributes,)
    fill_values: np.ndarray  # (n_attributes,)
    mean: np.ndarray  # (n_columns,): of the binarised columns
    loadings: np.ndarray  # (n_columns, n_components): for centred, unscaled columns

    @property
    def n_components(self) -> int:
        return self.loadings.shape[1]

    @property
    def names(self) -> list[str]:
        return [f"PC{index + 1}" for index in range(self.n_components)]

    def transform(self, values: np.ndarray) -> np.ndarray:
        columns = encode_binary(fill_missing(values, self.fill_values), self.n_levels)
        return (columns - self.mean) @ self.loadings

    def transform_dataset(self, data: Dataset) -> Dataset:
        n_levels = np.zeros(self.n_components, np.intp)
        return replace(data, values=self.transform(data.values), n_levels=n_levels, calendar=None)
