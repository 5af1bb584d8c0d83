"""The part of the ONNX graph that turns raw columns into a predictor's inputs.

*Values* are (N, n_variables) doubles, as in `Model.predict_values`.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from msgspec.structs import astuple

from attrsel.data.calendar import DAYS_PER_CYCLE, LEVEL_COUNTS, split_dates
from attrsel.data.encoding import get_binarised_attributes, get_binarised_levels
from attrsel.data.scaling import MAX_EXTRAPOLATION, Scaling
from attrsel.data.schema import Attribute
from attrsel.model.base import BaseModel
from attrsel.model.export.columns import get_missing_numbers, list_spellings
from attrsel.model.export.onnx.graph import ML_DOMAIN, Graph, Tensor, select_where
from attrsel.model.serialization import schema

# ONNX has no portable case folding. The last is how pandas spells a code in a column with NaN.
SPELLING_CONVERTERS = (str.lower, str.upper, str.title, str.strip, "{}.0".format)


def add_column(graph: Graph, name: str, model: BaseModel, attribute: Attribute) -> Tensor:
    """Add the input `name` for `attribute`, and return its (N, 1) values."""
    if attribute.levels:
        spellings = list_spellings(model, attribute, SPELLING_CONVERTERS)
        levels = graph.add_input(name, object).apply(
            "LabelEncoder",
            domain=ML_DOMAIN,
            keys_strings=np.array([text.encode() for text in spellings], object),
            values_floats=np.array(list(spellings.values()), float),
            default_float=np.nan,
        )
        return levels.cast(np.float64)
    values = graph.add_input(name, np.float64)
    for code in get_missing_numbers(model, attribute):
        values = values.apply("Equal", float(code)).choose(np.nan, values)
    return values


def project_values(values: Tensor, components: schema.Components, n_levels: np.ndarray) -> Tensor:
    """Do as `Projection.transform`."""
    attributes = get_binarised_attributes(n_levels)
    levels = get_binarised_levels(n_levels).astype(float)
    columns = values.fill_missing(components.fill_values).select_columns(attributes)
    indicators = columns.apply("Equal", levels).cast(np.float64)
    columns = select_where(n_levels[attributes] > 2, indicators, columns)
    return (columns - components.mean) @ components.loadings


def scale_values(values: Tensor, scaling: schema.Scaling) -> Tensor:
    """Do as `Scaling.transform`. The result for NaN depends on the runtime."""
    shifted = values + scaling.offset
    tangent = (shifted - scaling.knee).apply("Min", 0.0) / scaling.knee
    logarithms = shifted.apply("Max", scaling.knee).apply("Log") + tangent
    return (select_where(scaling.is_logged, logarithms, values) - scaling.centre) / scaling.scale


def compute_scaled_range(scaling: schema.Scaling) -> np.ndarray:
    return Scaling(*astuple(scaling)).scaled_range


@dataclass(frozen=True)
class EncodedInputs:
    """The inputs of a `schema.Encoding`. As in `Encoder.encode`, a factor is one input's index."""

    dense: Tensor  # (N, n_dense)
    clipped: Tensor  # `dense`, clipped to the training range
    active_inputs: Tensor  # (N, n_factors); the number of inputs for an unseen level
    n_dense: int
    level_counts: list[int]  # of each factor's inputs

    @property
    def columns(self) -> Tensor:
        """(N, n_dense + n_factors)."""
        return self.dense.append_columns(self.active_inputs.cast(np.float64))

    def get_column_indices(self, inputs: np.ndarray) -> np.ndarray:
        """Return the index into `columns` of each of `inputs`."""
        counts = [1] * self.n_dense + self.level_counts
        return np.repeat(np.arange(len(counts)), counts)[inputs]

    def select_inputs(self, inputs: np.ndarray) -> Tensor:
        """Return (N, len(inputs)) values; 0 or 1 for a level."""
        cells = self.columns.select_columns(self.get_column_indices(inputs))
        indicators = cells.apply("Equal", inputs.astype(float)).cast(np.float64)
        return select_where(inputs >= self.n_dense, indicators, cells)

    def multiply(self, weights: np.ndarray) -> Tensor:
        """Multiply by (..., n_inputs, n_units) `weights`, which gives (..., N, n_units)."""
        products = [self.dense @ weights[..., : self.n_dense, :]] if self.n_dense else []
        if self.level_counts:
            padded = np.concatenate([weights, np.zeros_like(weights[..., :1, :])], axis=-2)
            rows = self.dense.graph.add_node("Gather", padded, self.active_inputs, axis=-2)
            products.append(rows.apply("ReduceSum", np.array([-2], np.int64), keepdims=0))
        return reduce(add, products)


def encode_values(values: Tensor, encoding: schema.Encoding, n_levels: np.ndarray) -> EncodedInputs:
    """Do as `Encoder.encode`."""
    numeric_indices = np.flatnonzero(n_levels == 0)
    numeric = values.select_columns(numeric_indices)
    lowest, highest = compute_scaled_range(encoding.scaling)
    scaled = scale_values(numeric, encoding.scaling)
    scaled = scaled.clip(lowest - MAX_EXTRAPOLATION, highest + MAX_EXTRAPOLATION)
    scaled = numeric.apply("IsNaN").choose(0.0, scaled)
    # The trees' thresholds lie between inputs that were rounded to single precision.
    scaled = scaled.cast(np.float32).cast(np.float64)
    flags = values.select_columns(encoding.missing_flags).apply("IsNaN").cast(np.float64)

    n_dense = len(numeric_indices) + len(encoding.missing_flags)
    return EncodedInputs(
        scaled.append_columns(flags),
        scaled.clip(lowest, highest).append_columns(flags),
        _find_active_inputs(
            _get_factor_levels(values, encoding, n_levels), encoding, n_levels, n_dense
        ),
        n_dense,
        list(map(len, encoding.seen_levels)),
    )


def _get_factor_levels(values: Tensor, encoding: schema.Encoding, n_levels: np.ndarray) -> Tensor:
    """Return the (N, n_factors) level indices, with NaN for a missing value."""
    calendar_levels = []
    for variable, unit in encoding.calendar:
        days = values.select_columns([variable])
        whole_days = days.fill_missing(0.0).apply("Floor").cast(np.int64)
        _, cycle = split_dates(np.arange(DAYS_PER_CYCLE, dtype=float), unit)
        indices = whole_days.apply("Mod", np.int64(DAYS_PER_CYCLE))
        levels = values.graph.add_node("Gather", cycle.astype(np.uint8), indices).cast(np.float64)
        calendar_levels.append(days.apply("IsNaN").choose(np.nan, levels))
    nominal = np.flatnonzero(n_levels)
    variables = [*nominal, *(variable for variable, _ in encoding.calendar)]
    factors = values.select_columns(nominal).append_columns(*calendar_levels)
    return factors.select_columns(np.argsort(variables, kind="stable"))


def _find_active_inputs(
    levels: Tensor, encoding: schema.Encoding, n_levels: np.ndarray, n_dense: int
) -> Tensor:
    """Look `levels` up in a table with a row for each factor, and a first column for missing."""
    slots = [
        (factor, 0 if level is None else level + 1)
        for factor, seen in enumerate(encoding.seen_levels)
        for level in seen
    ]
    width = 1 + max(*n_levels, *LEVEL_COUNTS)
    table = np.full((len(encoding.seen_levels), width), n_dense + len(slots), np.int64)
    for index, slot in enumerate(slots, n_dense):
        table[slot] = index
    indices = levels.fill_missing(-1.0) + np.arange(1.0, table.size, width)
    return levels.graph.add_node("Gather", table.ravel(), indices.cast(np.int64))
