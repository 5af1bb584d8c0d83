"""Network inputs: encoded rows, their statistics, and the ReLU networks' further encoding."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from attrsel.data.dataset import slice_evenly
from attrsel.data.encoding import InputLayout

SEGMENT_HEIGHT = 2.0  # so that a segment varies about as much as the whole standardised input
MIN_SEGMENT_LENGTH = 1e-5  # in standard deviations; a shorter one would magnify rounding errors
MAX_FEATURES = 160  # Training time grows with their number, and input noise masks the smallest.
MAX_SAMPLE_ROWS = 1000  # Quantiles and means have converged by then.


class EncodedRows(NamedTuple):
    dense: np.ndarray  # (n_rows, n_dense) float32
    active_inputs: np.ndarray  # (n_rows, n_nominal) int32: the index of each level's one-hot input
    targets: np.ndarray  # (n_rows,) float32
    weights: np.ndarray  # (n_rows,) float32

    def take(self, rows: slice | np.ndarray) -> "EncodedRows":
        return EncodedRows(*(array[rows] for array in self))

    def subsample(self, max_rows: int) -> "EncodedRows":
        """Return evenly spaced rows, with weights that sum to 1."""
        sample = self.take(slice_evenly(len(self.targets), max_rows))
        return sample._replace(weights=sample.weights / sample.weights.sum())


@dataclass(frozen=True)
class InputStatistics:
    """Input moments over the training rows, and reductions from inputs to whole attributes.

    A standardised input has mean 0 and mean square 1. For a missing flag or a level, both equal
    its frequency. For a constant input, both are 0. An attribute's signal is its term in a unit's
    preactivation.
    """

    attribute_of_input: np.ndarray  # (n_inputs,)
    mean: np.ndarray  # (n_inputs,), or with a first axis of folds or networks
    mean_square: np.ndarray  # likewise

    def __getitem__(self, folds: Any) -> "InputStatistics":
        return InputStatistics(self.attribute_of_input, self.mean[folds], self.mean_square[folds])

    @property
    def n_attributes(self) -> int:
        return int(self.attribute_of_input.max()) + 1

    @cached_property
    def _order_and_starts(self) -> tuple[np.ndarray, np.ndarray]:
        """The input indices sorted by attribute, and each attribute's offset into them."""
        counts = np.bincount(self.attribute_of_input)
        return self.attribute_of_input.argsort(kind="stable"), counts.cumsum() - counts

    def sum_by_attribute(self, values: np.ndarray) -> np.ndarray:
        """Reduce (n_networks, n_inputs, ...) to (n_networks, n_attributes, ...)."""
        order, starts = self._order_and_starts
        if len(starts) == len(order) - 1:  # One input each, and the zero input for unseen levels.
            return values.take(order[starts], axis=1)
        return np.add.reduceat(values.take(order, axis=1), starts, axis=1)

    def compute_signal_covariance(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return the (n_networks, n_attributes, n_units) covariance under two weight arrays."""
        covariance = self.sum_by_attribute(left * right * self.mean_square[..., None])
        if self.mean.any():
            mean = self.mean[..., None]
            covariance -= self.sum_by_attribute(left * mean) * self.sum_by_attribute(right * mean)
        return covariance

    def compute_signal_std(self, weights: np.ndarray) -> np.ndarray:
        """Return each signal's standard deviation, which is |w| for a numeric attribute.

        For a nominal attribute it does not grow with the number of levels, as Σ|w| would.
        """
        return np.sqrt(np.maximum(self.compute_signal_covariance(weights, weights), 0))

    def compute_signed_signal_std(self, weights: np.ndarray) -> np.ndarray:
        """Give `compute_signal_std` the sign of a numeric attribute's weight."""
        is_numeric = (self.mean_square > 0) & (self.mean == 0)
        numeric_weights = self.sum_by_attribute(weights * is_numeric[..., None])
        return np.where(numeric_weights < 0, -1, 1) * self.compute_signal_std(weights)


@dataclass(frozen=True)
class PiecewiseLinearStatistics(InputStatistics):
    """Statistics of piecewise-linear features: an attribute has none, or several correlated."""

    membership: np.ndarray  # (n_attributes, n_features): 1 for each attribute's features
    block_covariance: np.ndarray  # (n_features, n_features): 0 between different attributes

    @property
    def n_attributes(self) -> int:
        return len(self.membership)

    def sum_by_attribute(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.membership @ values)

    def compute_signal_covariance(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return self.sum_by_attribute(left * (self.block_covariance @ right))


@dataclass(frozen=True)
class PiecewiseLinearEncoding:
    """Feature i is (clip(input[source[i]], lower[i], upper[i]) − centre[i]) · slope[i].

    A numeric input has one feature for its whole range and one per quantile interval, so a unit can
    form any piecewise-linear curve of it (Gorishniy and others 2022). A level or flag has one, from
    0 to 1. Features are scaled by attribute importance, so training starts on the important ones.
    """

    source: np.ndarray  # (n_features,), as are the next four: indices into an `InputLayout`
    lower: np.ndarray
    upper: np.ndarray
    centre: np.ndarray
    slope: np.ndarray
    covariance: np.ndarray  # (n_features, n_features), over the training rows

    @classmethod
    def fit(
        cls,
        layout: InputLayout,
        statistics: InputStatistics,
        rows: EncodedRows,
        attribute_scales: np.ndarray,
        n_segments: int,
    ) -> Self:
        """Fit the encoding to training `rows`, in which at least one input must vary."""
        sample = rows.subsample(MAX_SAMPLE_ROWS)
        scales = attribute_scales[layout.attribute_of_input]
        stds = scales * np.sqrt(np.maximum(statistics.mean_square - statistics.mean**2, 0))
        inputs = _select_largest(stds)
        inputs = inputs[stds[inputs] > 0]
        numeric = inputs[inputs < len(layout.numeric)]
        binary = inputs[inputs >= len(layout.numeric)]

        ranks = np.linspace(0, len(sample.dense) - 1, n_segments + 1).round().astype(np.intp)
        knots = np.sort(sample.dense[:, numeric], axis=0)[ranks]  # (n_segments + 1, n_numeric)
        minima = knots[0] = rows.dense[:, numeric].min(axis=0)
        maxima = knots[-1] = rows.dense[:, numeric].max(axis=0)
        lengths = np.diff(knots, axis=0)
        segment, column = np.nonzero((lengths > MIN_SEGMENT_LENGTH) & (lengths < maxima - minima))
        source = np.concatenate([numeric, binary, numeric[column]])
        lower = np.concatenate([minima, np.zeros(len(binary)), knots[segment, column]])
        upper = np.concatenate([maxima, np.ones(len(binary)), knots[segment + 1, column]])
        slope = np.concatenate([np.ones(len(inputs)), SEGMENT_HEIGHT / lengths[segment, column]])
        lower, upper, slope = np.array([lower, upper, slope], np.float32)

        values = layout.get_input_values(sample.dense, sample.active_inputs, source)
        clipped = np.minimum(np.maximum(values, lower), upper)  # (n_rows, n_features)
        centre = sample.weights @ clipped
        slope = slope * scales[source]
        features = (clipped - centre) * slope
        largest = _select_largest(np.sqrt(sample.weights @ features**2))
        covariance = (features[:, largest].T * sample.weights) @ features[:, largest]
        arrays = lower[largest], upper[largest], centre[largest], slope[largest], covariance
        return cls(source[largest], *(array.astype(np.float32) for array in arrays))

    def __len__(self) -> int:
        return len(self.source)

    def transform(self, layout: InputLayout, dense: np.ndarray, active: np.ndarray) -> np.ndarray:
        """Return the (n_rows, n_features) features, in the dtype of `dense`."""
        values = layout.get_input_values(dense, active, self.source)
        np.maximum(values, self.lower, out=values)  # `clip` is slower with arrays as bounds.
        np.minimum(values, self.upper, out=values)
        values -= self.centre
        values *= self.slope
        return values

    def compute_statistics(self, layout: InputLayout) -> PiecewiseLinearStatistics:
        attributes = layout.attribute_of_input[self.source]
        membership = (attributes == np.arange(len(layout.n_levels))[:, None]).astype(np.float32)
        variances = self.covariance.diagonal()
        means = np.zeros_like(variances)
        block_covariance = self.covariance * (attributes[:, None] == attributes)
        return PiecewiseLinearStatistics(attributes, means, variances, membership, block_covariance)


def _select_largest(stds: np.ndarray) -> np.ndarray:
    """Return the sorted indices of the `MAX_FEATURES` largest `stds`."""
    return np.sort(np.argsort(-stds, kind="stable")[:MAX_FEATURES])
