"""`EncodedFolds`: a dataset encoded once per split, for any number of networks to train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.data.encoding import InputLayout, encode_one_hot
from attrsel.data.scaling import Scaling, ScalingMethod
from attrsel.data.scaling_kernels import MAXIMUM, MINIMUM, FoldEncoders, FoldRows, unpack_scaling
from attrsel.learners.mlp.inputs import EncodedRows, InputStatistics
from attrsel.learners.mlp.kernel import END, LANES, START, TRAIN_END, KernelRows
from attrsel.learners.mlp.networks import Architecture, NetworkBatch, count_linear_units
from attrsel.learners.mlp.saliency import SaliencyInputs
from attrsel.metrics import losses
from attrsel.model_selection.splits import Split

CONSTANT_INPUT_MEAN = 1 - 1e-6  # A binary input with a larger mean is only another bias.

_get_architecture = lru_cache(Architecture)  # so that its masks are computed once


@dataclass(frozen=True)
class EncodedFolds:
    """Each split's rows, scaled by statistics of that split's training rows.

    A split's held-out rows are its validation rows, then its test rows. A "pooled" array
    concatenates the held-out rows of all folds, `n_held_out` in total.
    """

    data: Dataset
    splits: Sequence[Split]
    scaling_method: ScalingMethod
    encoders: FoldEncoders
    kernel_rows: KernelRows
    input_statistics: InputStatistics  # with a first axis of n_folds

    @classmethod
    def from_splits(cls, data: Dataset, splits: Sequence[Split], method: ScalingMethod) -> Self:
        # The folds' rows are concatenated, so cumulative sums give the (n_folds, 4) bounds: each
        # fold's start, and the ends of its training, validation and test rows.
        sizes = [[0, len(split.train), len(split.validation), len(split.test)] for split in splits]
        bounds = np.cumsum(sizes).reshape(len(splits), -1)
        parts = [rows for split in splits for rows in (split.train, split.validation, split.test)]
        indices = np.concatenate(parts)
        weights = data.row_weights[indices].astype(float)
        rows = FoldRows(indices, weights, bounds.take([START, TRAIN_END, END], axis=1))

        encoders = FoldEncoders.fit(data, rows, method)
        dense, active_inputs = encoders.encode(data, rows)
        # Pad these two, as the kernel reads them a whole SIMD vector at a time.
        targets, row_weights = np.zeros((2, len(indices) + LANES), np.float32)
        targets[:-LANES] = encoders.encode_targets(data, rows)
        row_weights[:-LANES] = weights
        offsets = encoders.layout.level_offsets
        kernel_rows = KernelRows(dense, active_inputs, targets, row_weights, bounds, offsets)
        statistics = _compute_input_statistics(encoders, kernel_rows, weights)
        return cls(data, splits, method, encoders, kernel_rows, statistics)

    def __len__(self) -> int:
        return len(self.splits)

    def __getitem__(self, folds: slice) -> Self:
        """Return a slice of the folds, without copying the rows."""
        return replace(
            self,
            splits=self.splits[folds],
            encoders=self.encoders.select_folds(folds),
            kernel_rows=self.kernel_rows._replace(bounds=self.kernel_rows.bounds[folds]),
            input_statistics=self.input_statistics[folds],
        )

    @property
    def layout(self) -> InputLayout:
        return self.encoders.layout

    @property
    def n_outputs(self) -> int:
        return losses.count_outputs(self.data.n_classes)

    def get_training_rows(self, fold: int) -> EncodedRows:
        start, train_end, _, _ = self.kernel_rows.bounds[fold]
        return EncodedRows(*self.kernel_rows[:4]).take(slice(start, train_end))

    def get_held_out_rows(self, fold: int) -> EncodedRows:
        _, train_end, _, end = self.kernel_rows.bounds[fold]
        return EncodedRows(*self.kernel_rows[:4]).take(slice(train_end, end))

    @cached_property
    def input_varies(self) -> np.ndarray:
        """(n_folds, n_inputs) float32: 1 for an input that varies over the training rows."""
        return (self.input_statistics.mean_square > 0).astype(np.float32)

    @cached_property
    def held_out_counts(self) -> list[int]:
        return [len(split.validation) + len(split.test) for split in self.splits]

    def take_first_folds(self, n_rows: int) -> Self:
        """Return the fewest leading folds that hold out `n_rows` rows, or else all folds."""
        return self[: np.searchsorted(np.cumsum(self.held_out_counts), n_rows) + 1]

    @cached_property
    def pooled_indices(self) -> np.ndarray:
        """(n_held_out,): each pooled row's index in `data`."""
        parts = [rows for split in self.splits for rows in (split.validation, split.test)]
        return np.concatenate(parts)

    @cached_property
    def n_distinct_held_out(self) -> int:
        """The effective sample size: holding a row out again adds little information."""
        return len(np.unique(self.pooled_indices))

    @cached_property
    def pooled_targets(self) -> np.ndarray:
        """(n_held_out,), encoded."""
        targets = self.kernel_rows.targets
        bounds = self.kernel_rows.bounds.tolist()
        return np.concatenate([targets[train_end:end] for _, train_end, _, end in bounds])

    @cached_property
    def pooled_weights(self) -> np.ndarray:
        """(n_held_out,), summing to 1."""
        weights = self.data.row_weights[self.pooled_indices]
        return weights / weights.sum()

    def pool_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Concatenate the held-out outputs of networks in fold-major order.

        Maps (n_folds * n_per_fold, max_held_out, n_outputs) to (n_per_fold, n_held_out, n_outputs).
        """
        by_fold = outputs.reshape(len(self), -1, *outputs.shape[1:])
        unpadded = [by_fold[fold, :, :count] for fold, count in enumerate(self.held_out_counts)]
        return np.concatenate(unpadded, axis=1)

    def compute_row_losses(self, pooled: np.ndarray) -> np.ndarray:
        """Map (..., n_held_out, n_outputs) outputs to (..., n_held_out) losses."""
        targets = self.pooled_targets
        return losses.compute_output_losses(pooled, targets, self.data.is_classification)

    def compute_class_residuals(self, pooled: np.ndarray) -> np.ndarray:
        """Return one-hot labels minus probabilities, in the shape of `pooled`."""
        labels = encode_one_hot(self.pooled_targets, self.data.n_classes)
        return np.asarray((labels - losses.softmax(pooled))[..., -self.n_outputs :])

    def compute_mean_loss(self, pooled: np.ndarray) -> np.ndarray:
        return self.compute_row_losses(pooled) @ self.pooled_weights

    @cached_property
    def _pooled_target_scaling(self) -> Scaling:
        """The scaling of each pooled row's fold, with one column per row."""
        assert self.encoders.target_scalings is not None
        by_fold = self.encoders.target_scalings[:, 0]
        return unpack_scaling(np.repeat(by_fold, self.held_out_counts, axis=0))

    def decode_outputs(self, pooled: np.ndarray) -> np.ndarray:
        """Map (..., n_held_out, n_outputs) to probabilities, or numbers in the target's units."""
        if self.data.is_classification:
            return losses.softmax(pooled)
        return self._pooled_target_scaling.inverse_transform(pooled[..., 0])

    @cached_property
    def _mean_log_jacobian(self) -> float:
        if self.data.is_classification:
            return 0.0
        targets = self.data.target[self.pooled_indices]
        log_jacobians = self._pooled_target_scaling.compute_log_jacobian(targets)
        return float(log_jacobians @ self.pooled_weights)

    def to_target_nll(self, mean_loss: np.ndarray | float) -> np.ndarray:
        """Return the negative log-likelihood per row, which compares across target scalings."""
        nll = losses.to_negative_log_likelihood(mean_loss, self.data.is_classification)
        return np.asarray(nll + self._mean_log_jacobian)

    def build_saliency_inputs(self, networks: NetworkBatch, fold: int) -> SaliencyInputs:
        stats = self.input_statistics[fold]
        rows = self.get_training_rows(fold), self.get_held_out_rows(fold)
        return SaliencyInputs.from_networks(networks, stats, self.data.is_classification, *rows)

    def initialize_networks(
        self,
        sizes: np.ndarray,
        rng: np.random.Generator,
        linear_gain: float | np.ndarray | None = 1.0,
        masks: np.ndarray | None = None,
    ) -> NetworkBatch:
        """Initialise networks of (n_networks, depth) `sizes`; no linear path without `linear_gain`.

        `masks` is (n_networks, n_attributes): the attributes that each network will use.
        """
        n_linear = 0 if linear_gain is None else count_linear_units(self.n_outputs)
        max_sizes = tuple(sizes.max(axis=0).tolist())
        architecture = _get_architecture(self.layout.n_inputs, self.n_outputs, n_linear, max_sizes)
        gain = 0.0 if linear_gain is None else linear_gain
        fan_in = self.data.n_attributes if masks is None else masks.sum(axis=1)
        return NetworkBatch.initialize(architecture, sizes, fan_in, rng, gain)


def _compute_input_statistics(
    encoders: FoldEncoders, rows: KernelRows, weights: np.ndarray
) -> InputStatistics:
    """Compute the statistics of each fold's training rows, with float64 row `weights`."""
    layout = encoders.layout
    n_numeric, n_factors = len(layout.numeric), rows.active_inputs.shape[1]
    mean = np.zeros((len(rows.bounds), layout.n_inputs), np.float32)
    for fold, (start, train_end, _, _) in enumerate(rows.bounds.tolist()):
        training = slice(start, train_end)
        fractions = weights[training] / weights[training].sum()
        levels = rows.active_inputs[training].ravel()
        mean[fold] = np.bincount(levels, fractions.repeat(n_factors), layout.n_inputs)
        mean[fold, n_numeric : layout.n_dense] = fractions @ rows.dense[training, n_numeric:]
    mean[mean > CONSTANT_INPUT_MEAN] = 0

    scalings = encoders.input_scalings
    mean_square = mean.copy()  # For binary inputs, the two are equal.
    mean_square[:, :n_numeric] = scalings[..., MAXIMUM] > scalings[..., MINIMUM]
    return InputStatistics(layout.attribute_of_input, mean, mean_square)
