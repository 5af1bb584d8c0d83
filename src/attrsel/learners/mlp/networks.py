"""`NetworkBatch`: networks of one `Architecture` in one array, and their NumPy forward pass."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

VECTOR_LANES = 8  # The kernel processes a layer's units in SIMD vectors of this length.
# Beyond this many outputs, a linear unit for each would cost more than the hidden layer,
MAX_DEDICATED_LINEAR_UNITS = 16
N_SHARED_LINEAR_UNITS = 8  # so they share this many.


def count_linear_units(n_outputs: int) -> int:
    return n_outputs if n_outputs <= MAX_DEDICATED_LINEAR_UNITS else N_SHARED_LINEAR_UNITS


def pad_to_vector_width(n_units: int) -> int:
    return max(math.ceil(n_units / VECTOR_LANES), 1) * VECTOR_LANES


@dataclass(frozen=True)
class Architecture:
    """The layer sizes of a batch of networks, and the memory layout of their weights.

    The first `n_linear` units of every hidden layer have no tanh, and form a skip connection to
    the outputs: the linear path. A network may have fewer tanh units than `hidden_layer_sizes`;
    the others have zero weights, which training does not change.

    A network's weights are rows of `width` numbers, one per unit of a layer:

    1. a row of weights for each output;
    2. a row for each output, with its bias at index 0;
    3. the hidden layers from last to first, each a row of biases and then a row per source.

    The input rows come last, so that the kernel can omit some. The rows before them are the head.
    """

    n_inputs: int
    n_outputs: int
    n_linear: int
    hidden_layer_sizes: tuple[int, ...]
    is_relu: bool = False  # ReLU instead of tanh, and no linear path

    @property
    def depth(self) -> int:
        return len(self.hidden_layer_sizes)

    @property
    def shares_linear_units(self) -> bool:
        """Whether all outputs have trained weights from all linear units, instead of one each."""
        return self.n_linear < self.n_outputs

    @cached_property
    def width(self) -> int:
        return pad_to_vector_width(max(self.hidden_layer_sizes) + self.n_linear)

    def get_bias_row(self, layer: int) -> int:
        n_later_layers = self.depth - 1 - layer
        return 2 * self.n_outputs + n_later_layers * (self.width + 1)

    @property
    def output_bias_rows(self) -> slice:
        return slice(self.n_outputs, 2 * self.n_outputs)

    @cached_property
    def n_head_rows(self) -> int:
        return self.get_bias_row(0) + 1

    @property
    def weight_shape(self) -> tuple[int, int]:
        return self.n_head_rows + self.n_inputs, self.width

    @cached_property
    def is_nonlinear(self) -> np.ndarray:
        """(width,) float32: 0 for the linear path, and 1 for the other units."""
        return (np.arange(self.width) >= self.n_linear).astype(np.float32)

    @cached_property
    def is_penalised(self) -> np.ndarray:
        """(n_head_rows, width) float32: 1 where weight decay acts.

        That is every trained weight except the output biases. Beyond the first layer, the linear
        path's weights are fixed, unless the outputs share it.
        """
        mask = np.tile(self.is_nonlinear, (self.n_head_rows, 1))
        if self.shares_linear_units:
            mask[: self.n_outputs] = 1
        mask[self.output_bias_rows] = 0
        for layer in range(1, self.depth):
            first_source = self.get_bias_row(layer) + 1
            mask[first_source : first_source + self.n_linear] = 0
        return mask

    @cached_property
    def is_trainable(self) -> np.ndarray:
        """(n_head_rows, width) float32: 1 where training may change a weight."""
        mask = self.is_penalised.copy()
        mask[self.output_bias_rows, 0] = 1
        return mask


@dataclass(frozen=True)
class NetworkBatch:
    architecture: Architecture
    weights: np.ndarray  # (n_networks, *architecture.weight_shape) float32

    @classmethod
    def initialize(
        cls,
        architecture: Architecture,
        sizes: np.ndarray,
        fan_in: float | np.ndarray,
        rng: np.random.Generator,
        linear_gain: float | np.ndarray,
    ) -> Self:
        """Initialise networks whose hidden layers have (n_networks, depth) `sizes`.

        Weights are uniform, and shrink with the square root of the fan-in so that no unit starts
        saturated. `linear_gain` is the fixed weight from the linear path to its output: the larger
        it is, the smaller the path's trained weights can be, and the less they are penalised.
        """
        uniform = rng.random((len(sizes), *architecture.weight_shape), dtype=np.float32)
        networks = cls(architecture, uniform * 2 - 1)
        linear = np.arange(architecture.n_linear)
        tanh_index = np.arange(architecture.width) - architecture.n_linear
        exists = (tanh_index >= 0) & (tanh_index < sizes[:, :, None])  # (n_networks, depth, width)

        # The layers and biases are views, so these products scale `networks.weights` in place.
        *hidden_layers, output_layer = networks.layers
        *hidden_biases, _ = networks.biases
        for layer, (matrix, bias) in enumerate(zip(hidden_layers, hidden_biases, strict=True)):
            n_sources = np.reshape(sizes[:, layer - 1] if layer else fan_in, (-1, 1, 1))
            # A preactivation then has a variance of at most ⅔, for standardised sources.
            matrix *= exists[:, layer, None] / np.sqrt(n_sources / 2 + 1)
            bias *= exists[:, layer] / 2  # within ±½, where tanh is still steep
            if layer:
                matrix *= exists[:, layer - 1, :, None]
                matrix[:, linear, linear] = 1
        if architecture.shares_linear_units:
            exists[:, -1, linear] = True
        output_layer *= (exists[:, -1] / np.sqrt(sizes[:, -1:] + 1))[:, :, None]
        if not architecture.shares_linear_units:
            output_layer[:, linear, linear] = np.reshape(linear_gain, (-1, 1))
        networks.weights[:, architecture.output_bias_rows] = 0
        return networks

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, members: Any) -> Self:
        return replace(self, weights=self.weights[members])

    @property
    def first_layer(self) -> np.ndarray:
        """A view, (n_networks, n_inputs, width)."""
        return self.weights[:, self.architecture.n_head_rows :]

    @property
    def layers(self) -> list[np.ndarray]:
        """Views of the weights from inputs to outputs, each (n_networks, n_sources, n_units)."""
        architecture = self.architecture
        layers = [self.first_layer]
        for layer in range(1, architecture.depth):
            first_source = architecture.get_bias_row(layer) + 1
            layers.append(self.weights[:, first_source : first_source + architecture.width])
        layers.append(self.weights[:, : architecture.n_outputs].transpose(0, 2, 1))
        return layers

    @property
    def biases(self) -> list[np.ndarray]:
        """Views, each (n_networks, n_units)."""
        architecture = self.architecture
        rows = map(architecture.get_bias_row, range(architecture.depth))
        hidden = [self.weights[:, row] for row in rows]
        return [*hidden, self.weights[:, architecture.output_bias_rows, 0]]

    def compute_preactivations(self, dense: np.ndarray, active_inputs: np.ndarray) -> np.ndarray:
        """Return the first hidden layer's (n_networks, n_rows, width) preactivations."""
        first_layer = self.first_layer
        sums = dense @ first_layer[:, : dense.shape[1]] + self.biases[0][:, None]
        for inputs in active_inputs.T:
            sums += first_layer[:, inputs]
        return sums

    def compute_activations(self, preactivations: np.ndarray) -> list[np.ndarray]:
        """Return each hidden layer's activations, then the outputs."""
        linear = slice(self.architecture.n_linear)
        hidden = []
        for matrix, bias in zip(self.layers[1:], self.biases[1:], strict=True):
            if self.architecture.is_relu:
                units = np.maximum(preactivations, 0)
            else:
                units = np.tanh(preactivations)
            units[..., linear] = preactivations[..., linear]
            hidden.append(units)
            preactivations = units @ matrix + bias[:, None]
        return [*hidden, preactivations]

    def compute_outputs(self, dense: np.ndarray, active_inputs: np.ndarray) -> np.ndarray:
        """Return the (n_networks, n_rows, n_outputs) outputs, before any softmax."""
        return self.compute_activations(self.compute_preactivations(dense, active_inputs))[-1]
