"""Fit a `Scaling` and an `Encoder` to each fold's training rows, and encode the fold's rows.

A study does this thousands of times, which in NumPy would take longer than training on small
tables. This is the only fit. `Scaling.transform` and `Encoder.encode` repeat the transform in
NumPy, so that prediction does not load Numba.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.data.encoding import Encoder, InputLayout
from attrsel.data.scaling import MAX_EXTRAPOLATION, TINY, Scaling, ScalingMethod
from attrsel.utils.jit import compile_helper, compile_kernel
from attrsel.utils.jit.simd import Pointer, get_pointer, shift

MAX_ROWS_FOR_MOMENTS = 20_000  # Mean, variance and skewness converge long before this.
MIN_SKEWNESS = 0.1  # A less skewed column counts as symmetric.
MIN_SKEWNESS_GAIN = 0.05  # required of a logarithm, so that a near tie changes nothing
MEAN_TO_OFFSET_RATIO = 10  # With a smaller offset, the logarithms of zeros would be outliers.
MIN_TO_KNEE_RATIO = 8  # The transform is linear below the knee, so new values may be 0 or less.
MIN_SPAN_FOR_POWER_LAW = 8.0  # Ratings and small counts span too little to show a power law.
ROUNDING_MARGIN = 1 + 1e-9  # A logarithm changes a binary column's correlation only by rounding.

# A packed scaling stores the fields of `Scaling`, in order, along its last axis.
N_FIELDS = 7
IS_LOGGED, OFFSET, KNEE, CENTRE, SCALE, MINIMUM, MAXIMUM = range(N_FIELDS)


class FoldRows(NamedTuple):
    """The concatenated rows of all folds, with each fold's training rows first."""

    indices: np.ndarray  # (n_fold_rows,): into the dataset
    weights: np.ndarray  # (n_fold_rows,) float64
    bounds: np.ndarray  # (n_folds, 3): start, end of the training rows, end

    @classmethod
    def from_weights(cls, weights: np.ndarray) -> Self:
        """Create one fold that trains on all rows."""
        n_rows = len(weights)
        return cls(np.arange(n_rows), np.array(weights, float), np.array([[0, n_rows, n_rows]]))


@dataclass(frozen=True)
class FoldEncoders:
    """An `Encoder` for each fold, with packed scalings."""

    layout: InputLayout
    input_scalings: np.ndarray  # (n_folds, n_numeric, N_FIELDS)
    target_scalings: np.ndarray | None  # (n_folds, 1, N_FIELDS); None for classification

    @classmethod
    def fit(cls, data: Dataset, rows: FoldRows, method: ScalingMethod) -> Self:
        # The layout is shared: an input never active in a fold's training rows gets no weight.
        layout = InputLayout.fit(data)
        target_scalings = log_targets = None
        if not data.is_classification:
            target_scalings = _fit_scalings(data.target[:, None], np.arange(1), rows, method)
            fold_sizes = rows.bounds[:, -1] - rows.bounds[:, 0]
            is_logged = np.repeat(target_scalings[:, 0, IS_LOGGED], fold_sizes)
            log_targets = is_logged * _scale_targets(data, rows, target_scalings)
        input_scalings = _fit_scalings(data.values, layout.numeric, rows, method, log_targets)
        return cls(layout, input_scalings, target_scalings)

    def __getitem__(self, fold: int) -> Encoder:
        targets = self.target_scalings
        target_scaling = None if targets is None else unpack_scaling(targets[fold])
        return Encoder(self.layout, unpack_scaling(self.input_scalings[fold]), target_scaling)

    def select_folds(self, folds: slice) -> Self:
        targets = None if self.target_scalings is None else self.target_scalings[folds]
        return replace(self, input_scalings=self.input_scalings[folds], target_scalings=targets)

    @property
    def has_log_transform(self) -> bool:
        targets = self.target_scalings
        is_target_logged = targets is not None and targets[..., IS_LOGGED].any()
        return bool(is_target_logged or self.input_scalings[..., IS_LOGGED].any())

    def encode(self, data: Dataset, rows: FoldRows) -> tuple[np.ndarray, np.ndarray]:
        """Encode each fold's `rows` as its `Encoder.encode` would."""
        layout = self.layout
        values = _to_kernel_array(data.values)
        dense = np.empty((len(rows.indices), layout.n_dense), np.float32)
        scalings = self.input_scalings
        _transform_folds(values, layout.numeric, rows, scalings, MAX_EXTRAPOLATION, dense)
        dense[:, len(layout.numeric) :] = layout.get_missing_flags(values)[rows.indices]
        return dense, layout.get_active_inputs(values)[rows.indices]

    def encode_targets(self, data: Dataset, rows: FoldRows) -> np.ndarray:
        if self.target_scalings is None:
            return np.asarray(data.target[rows.indices])
        return _scale_targets(data, rows, self.target_scalings)


def fit_encoder(data: Dataset, method: ScalingMethod) -> Encoder:
    return FoldEncoders.fit(data, FoldRows.from_weights(data.row_weights), method)[0]


def fit_scaling(values: np.ndarray, weights: np.ndarray, method: ScalingMethod) -> Scaling:
    """Fit a scaling to all of (n_rows, n_columns) `values`."""
    columns = np.arange(values.shape[1])
    return unpack_scaling(_fit_scalings(values, columns, FoldRows.from_weights(weights), method)[0])


def unpack_scaling(packed: np.ndarray) -> Scaling:
    """Convert one fold's (n_columns, N_FIELDS) array."""
    is_logged, *others = packed.T.copy()
    return Scaling(is_logged > 0, *others)


def _fit_scalings(
    values: np.ndarray,
    columns: np.ndarray,
    rows: FoldRows,
    method: ScalingMethod,
    log_targets: np.ndarray | None = None,
) -> np.ndarray:
    """Return (n_folds, n_columns, N_FIELDS) packed scalings for `columns` of `values`.

    `log_targets` is (n_fold_rows,), and 0 in a fold whose target is not logged. The "log" method
    also logs a column, whatever its skewness, if that raises its correlation with `log_targets`.
    """
    packed = np.zeros((len(rows.bounds), len(columns), N_FIELDS))
    targets = np.zeros(len(rows.indices)) if log_targets is None else log_targets.astype(float)
    scratch = np.empty((4, min(len(rows.indices), MAX_ROWS_FOR_MOMENTS)))
    values = _to_kernel_array(values)
    _fit_folds(values, columns, rows, targets, method == "range", method == "log", scratch, packed)
    return packed


def _scale_targets(data: Dataset, rows: FoldRows, packed: np.ndarray) -> np.ndarray:
    target = _to_kernel_array(data.target[:, None])
    scaled = np.empty((len(rows.indices), 1), np.float32)
    _transform_folds(target, np.arange(1), rows, packed, np.inf, scaled)
    return scaled[:, 0]


def _to_kernel_array(values: np.ndarray) -> np.ndarray:
    """Normalise dtype, layout and writability, so that each kernel compiles once."""
    read_only = np.ascontiguousarray(values, float).view()
    read_only.flags.writeable = False
    return read_only


class _Sample(NamedTuple):
    """One column's non-missing cells, with their rows' weights and log targets."""

    cells: Pointer
    logarithms: Pointer
    weights: Pointer
    targets: Pointer
    size: int


@compile_helper
def _compute_moments(sample: _Sample, cells: Pointer, span: float) -> tuple[float, ...]:
    """Return the mean, standard deviation, skewness and unnormalised |correlation| with targets."""
    total_weight = TINY
    mean = 0.0
    for row in range(sample.size):
        total_weight += sample.weights[row]
        mean += sample.weights[row] * cells[row]
    mean /= total_weight
    if not span > 0:
        return mean, 0.0, 0.0, 0.0

    # Dividing by `span` first prevents overflow and underflow in the powers.
    squares = cubes = products = 0.0
    for row in range(sample.size):
        deviation = (cells[row] - mean) / span
        weighted = sample.weights[row] * deviation
        squares += weighted * deviation
        cubes += weighted * deviation * deviation
        products += weighted * sample.targets[row]
    if squares == 0:
        return mean, 0.0, 0.0, 0.0
    std = np.sqrt(squares / total_weight)
    return mean, std * span, cubes / (squares * std), abs(products) / std


@compile_helper
def _fit_column(sample: _Sample, allow_log: bool, scaling: Pointer) -> None:
    """Complete one column's packed `scaling`, whose MINIMUM and MAXIMUM are set."""
    minimum = scaling[MINIMUM]
    maximum = scaling[MAXIMUM]
    mean, std, skewness, correlation = _compute_moments(sample, sample.cells, maximum - minimum)
    scaling[CENTRE] = mean
    scaling[SCALE] = std
    may_be_power_law = correlation > 0 and 0 < minimum < maximum / MIN_SPAN_FOR_POWER_LAW
    if not (allow_log and minimum >= 0 and (skewness > MIN_SKEWNESS or may_be_power_law)):
        return

    offset = 0.0
    if minimum == 0:
        min_positive = maximum
        for row in range(sample.size):
            if 0 < sample.cells[row] < min_positive:
                min_positive = sample.cells[row]
        offset = max(min_positive, mean / MEAN_TO_OFFSET_RATIO)
    for row in range(sample.size):
        sample.logarithms[row] = np.log(sample.cells[row] + offset)
    span = np.log(maximum + offset) - np.log(minimum + offset)
    mean, std, log_skewness, log_correlation = _compute_moments(sample, sample.logarithms, span)

    is_less_skewed = skewness > MIN_SKEWNESS and abs(log_skewness) < skewness - MIN_SKEWNESS_GAIN
    if is_less_skewed or (may_be_power_law and log_correlation > correlation * ROUNDING_MARGIN):
        scaling[IS_LOGGED] = 1.0
        scaling[OFFSET] = offset
        scaling[KNEE] = (minimum + offset) / MIN_TO_KNEE_RATIO
        scaling[CENTRE] = mean
        scaling[SCALE] = std


@compile_kernel
def _fit_folds(
    values: np.ndarray,
    columns: np.ndarray,
    rows: FoldRows,
    targets: np.ndarray,
    use_range: bool,
    allow_log: bool,
    scratch: np.ndarray,
    packed: np.ndarray,
) -> None:
    n_folds, n_columns, _ = packed.shape
    capacity = scratch.shape[1]
    cells = get_pointer(scratch)
    logarithms = shift(cells, capacity)
    weights = shift(cells, 2 * capacity)
    sample_targets = shift(cells, 3 * capacity)
    for fold in range(n_folds):
        start = rows.bounds[fold, 0]
        train_end = rows.bounds[fold, 1]
        for index in range(n_columns):
            packed[fold, index, MINIMUM] = np.inf
            packed[fold, index, MAXIMUM] = -np.inf
        for row in range(start, train_end):
            for index in range(n_columns):
                cell = values[rows.indices[row], columns[index]]
                if cell < packed[fold, index, MINIMUM]:  # false for NaN
                    packed[fold, index, MINIMUM] = cell
                if cell > packed[fold, index, MAXIMUM]:
                    packed[fold, index, MAXIMUM] = cell

        step = max(train_end - start - 1, 0) // MAX_ROWS_FOR_MOMENTS + 1
        for index in range(n_columns):
            scaling = shift(get_pointer(packed), (fold * n_columns + index) * N_FIELDS)
            scaling[KNEE] = 1.0
            if scaling[MINIMUM] > scaling[MAXIMUM]:  # Every cell is missing.
                scaling[MINIMUM] = scaling[MAXIMUM] = 0.0
            if use_range:
                scaling[CENTRE] = (scaling[MAXIMUM] + scaling[MINIMUM]) / 2
                scaling[SCALE] = (scaling[MAXIMUM] - scaling[MINIMUM]) / 2
            else:
                size = 0
                for row in range(start, train_end, step):
                    cells[size] = values[rows.indices[row], columns[index]]
                    weights[size] = rows.weights[row]
                    sample_targets[size] = targets[row]
                    size += not np.isnan(cells[size])
                sample = _Sample(cells, logarithms, weights, sample_targets, size)
                _fit_column(sample, allow_log, scaling)
            if not scaling[SCALE] > TINY:
                scaling[SCALE] = 1.0


@compile_helper
def _transform_cell(cell: float, scaling: Pointer) -> float:
    if scaling[IS_LOGGED]:
        shifted = cell + scaling[OFFSET]
        above_knee = max(shifted, scaling[KNEE])
        cell = np.log(above_knee) + (shifted - above_knee) / scaling[KNEE]
    return (cell - scaling[CENTRE]) / scaling[SCALE]


@compile_kernel
def _transform_folds(
    values: np.ndarray,
    columns: np.ndarray,
    rows: FoldRows,
    packed: np.ndarray,
    margin: float,
    out: np.ndarray,
) -> None:
    """Fill the first columns of `out`, clipped `margin` beyond the training range; 0 for NaN."""
    n_folds, n_columns, _ = packed.shape
    for fold in range(n_folds):
        for row in range(rows.bounds[fold, 0], rows.bounds[fold, 2]):
            for index in range(n_columns):
                scaling = shift(get_pointer(packed), (fold * n_columns + index) * N_FIELDS)
                cell = values[rows.indices[row], columns[index]]
                scaled = 0.0 if np.isnan(cell) else _transform_cell(cell, scaling)
                if cell < scaling[MINIMUM]:
                    scaled = max(scaled, _transform_cell(scaling[MINIMUM], scaling) - margin)
                if cell > scaling[MAXIMUM]:
                    scaled = min(scaled, _transform_cell(scaling[MAXIMUM], scaling) + margin)
                out[row, index] = scaled
