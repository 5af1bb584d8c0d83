"""Saliency measures: how much a trained network depends on each whole attribute.

Each measure maps `SaliencyInputs` to (n_networks, n_attributes) values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from attrsel.learners.mlp.inputs import EncodedRows, InputStatistics
from attrsel.learners.mlp.networks import NetworkBatch
from attrsel.metrics.losses import compute_output_losses, softmax
from attrsel.utils.exceptions import InputError, get_choice

MAX_SAMPLE_ROWS = 400  # A mean of derivatives or losses has converged by then.
TINY_FLOAT32 = 1e-30  # replaces 0 in a denominator
MIN_NORM = 1e-12  # likewise, under a square root
N_SHUFFLES = 3  # Averaging over networks and folds removes the remaining noise.
MAX_CHUNK_ELEMENTS = 1_000_000


@dataclass(frozen=True)
class SaliencyInputs:
    """Networks that were trained on the same rows, and the rows to evaluate them on.

    Garson's and Olden's measures need only the first two fields, so they also apply to another
    library's network.
    """

    layers: list[np.ndarray]  # each (n_networks, n_sources, n_units)
    input_statistics: InputStatistics
    is_classification: bool = False
    networks: NetworkBatch | None = None
    training_rows: EncodedRows | None = None
    held_out_rows: EncodedRows | None = None

    @classmethod
    def from_networks(
        cls, networks: NetworkBatch, stats: InputStatistics, is_classification: bool, *rows: Any
    ) -> Self:
        """Build the inputs; `rows` are optional `EncodedRows`: training, then held-out."""
        first, *middle, last = networks.layers
        if networks.architecture.n_linear:
            # Give the linear path equal incoming and outgoing norms, which changes no output.
            # Weight decay does so for a tanh unit, so the two kinds become comparable.
            linear = slice(networks.architecture.n_linear)
            incoming = np.linalg.norm(first[..., linear], axis=1)  # (n_networks, n_linear)
            outgoing = np.linalg.norm(last[:, linear], axis=2)
            factor = np.sqrt(incoming / np.maximum(outgoing, MIN_NORM))
            first, last = first.copy(), last.copy()
            first[..., linear] /= np.maximum(factor, MIN_NORM)[:, None]
            last[:, linear] *= factor[..., None]
        return cls([first, *middle, last], stats, is_classification, networks, *rows)

    def get_networks_and_sample(self, rows: EncodedRows | None) -> tuple[NetworkBatch, EncodedRows]:
        if self.networks is None or rows is None:
            raise InputError("This measure needs one of attrsel's networks, and rows X and y.")
        return self.networks, rows.subsample(MAX_SAMPLE_ROWS)


def normalize_l1(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """Scale `values` so that their magnitudes sum to 1 along `axis`, unless all are 0."""
    return values / np.maximum(np.abs(values).sum(axis=axis, keepdims=True), TINY_FLOAT32)


def compute_garson(inputs: SaliencyInputs) -> np.ndarray:
    """Apply Garson's algorithm (1991), as in equation 1 of Papatheocharous and Andreou (2010).

    A hidden unit's importance is its absolute output weight, summed over the outputs. Layer by
    layer, it is divided among the unit's sources in proportion to |w|.
    """
    first, *middle, last = inputs.layers
    magnitudes = [inputs.input_statistics.compute_signal_std(first), *map(np.abs, middle)]
    importance = np.abs(last).sum(axis=2, keepdims=True)  # (n_networks, n_units, 1)
    for layer in reversed(magnitudes):  # (n_networks, n_sources, n_units)
        importance = normalize_l1(layer, axis=1) @ importance
    return importance[..., 0]


def compute_olden(inputs: SaliencyInputs) -> np.ndarray:
    """Sum the magnitudes of the connection weights (Olden and Jackson 2002) over the outputs."""
    return inputs.input_statistics.compute_signal_std(reduce(np.matmul, inputs.layers)).sum(axis=2)


def compute_signed_olden(inputs: SaliencyInputs) -> np.ndarray:
    """Return the (n_networks, n_attributes, n_outputs) signed product of the layers."""
    return inputs.input_statistics.compute_signed_signal_std(reduce(np.matmul, inputs.layers))


def _compute_jacobian(networks: NetworkBatch, rows: EncodedRows) -> tuple[np.ndarray, np.ndarray]:
    """Return the outputs, and their derivatives with respect to the first layer's preactivations.

    The shapes are (n_networks, n_rows, n_outputs) and (n_networks, n_rows, n_outputs, width).
    """
    preactivations = networks.compute_preactivations(rows.dense, rows.active_inputs)
    *hidden, outputs = networks.compute_activations(preactivations)
    architecture = networks.architecture
    jacobian = None
    for units, outgoing in zip(reversed(hidden), reversed(networks.layers[1:]), strict=True):
        if architecture.is_relu:
            derivatives = np.sign(units)  # (n_networks, n_rows, width)
        else:
            derivatives = 1 - architecture.is_nonlinear * units * units
        backward = outgoing.transpose(0, 2, 1)[:, None]  # (n_networks, 1, n_units_above, width)
        jacobian = (backward if jacobian is None else jacobian @ backward) * derivatives[:, :, None]
    return outputs, np.asarray(jacobian)


def compute_sensitivity(inputs: SaliencyInputs) -> np.ndarray:
    """Compute the root mean square of the outputs' partial derivatives."""
    networks, rows = inputs.get_networks_and_sample(inputs.training_rows)
    _, jacobian = _compute_jacobian(networks, rows)
    jacobian *= np.sqrt(rows.weights)[:, None, None]
    stacked = jacobian.reshape(len(networks), -1, networks.architecture.width)
    moments = stacked.transpose(0, 2, 1) @ stacked
    return compute_sensitivity_from_moments(moments, networks, inputs.input_statistics)


def compute_sensitivity_from_moments(
    moments: np.ndarray, networks: NetworkBatch, statistics: InputStatistics
) -> np.ndarray:
    """Compute √(wᵀ M w) from the Jacobian's (n_networks, width, width) second moments M."""
    weights = networks.first_layer
    covariance = statistics.compute_signal_covariance(weights, weights @ moments)
    return np.sqrt(np.maximum(covariance.sum(axis=2), 0))


def compute_permutation(inputs: SaliencyInputs) -> np.ndarray:
    """Compute the increase in held-out loss when an attribute's values are shuffled.

    An attribute only adds a term to the first layer's preactivations, so that term is shuffled.
    """
    networks, rows = inputs.get_networks_and_sample(inputs.held_out_rows)
    first_layer = networks.first_layer
    attribute_of_input = inputs.input_statistics.attribute_of_input
    attribute_of_dense = attribute_of_input[: rows.dense.shape[1]]
    # The input for unseen levels is the last, so a column's minimum identifies its attribute.
    attribute_of_nominal = attribute_of_input[rows.active_inputs.min(axis=0)]
    preactivations = networks.compute_preactivations(rows.dense, rows.active_inputs)

    def compute_loss(preactivations: np.ndarray) -> np.ndarray:
        outputs = networks.compute_activations(preactivations)[-1]
        return compute_output_losses(outputs, rows.targets, inputs.is_classification) @ rows.weights

    n_rows = len(rows.targets)
    rng = np.random.default_rng(n_rows)
    shuffles = [rng.permutation(n_rows) for _ in range(N_SHUFFLES)]
    base_loss = compute_loss(preactivations)  # (n_networks,)
    increases = np.zeros((len(networks), inputs.input_statistics.n_attributes))
    used_attributes = np.unique(attribute_of_input[first_layer.any(axis=(0, 2))])
    n_chunks = len(used_attributes) * preactivations.size // MAX_CHUNK_ELEMENTS + 1
    for attributes in np.array_split(used_attributes, n_chunks):
        terms = np.zeros((len(attributes), *preactivations.shape), np.float32)
        for term, attribute in zip(terms, attributes, strict=True):
            columns = np.flatnonzero(attribute_of_dense == attribute)
            term[...] = rows.dense[:, columns] @ first_layer[:, columns]
            for column in np.flatnonzero(attribute_of_nominal == attribute):
                term += first_layer[:, rows.active_inputs[:, column]]
        for shuffle in shuffles:
            shuffled_loss = compute_loss(preactivations - terms + terms[:, :, shuffle])
            increases[:, attributes] += (shuffled_loss - base_loss).T / N_SHUFFLES
    return increases


def compute_obd(inputs: SaliencyInputs) -> np.ndarray:
    """Apply optimal brain damage (LeCun, Denker and Solla 1990): sum ½ h w² over input weights.

    h is the diagonal of the loss's Gauss–Newton matrix.
    """
    networks, rows = inputs.get_networks_and_sample(inputs.training_rows)
    outputs, jacobian = _compute_jacobian(networks, rows)
    if inputs.is_classification:
        probabilities = softmax(outputs)[..., -outputs.shape[-1] :, None]
        mean_jacobian = (probabilities * jacobian).sum(axis=2)
        curvature = (probabilities * jacobian**2).sum(axis=2) - mean_jacobian**2
    else:
        curvature = jacobian[:, :, 0] ** 2  # (n_networks, n_rows, width)

    squared_inputs = np.zeros((len(rows.targets), networks.architecture.n_inputs), np.float32)
    squared_inputs[:, : rows.dense.shape[1]] = rows.dense**2
    np.put_along_axis(squared_inputs, rows.active_inputs.astype(np.intp), 1, axis=1)
    hessian_diagonal = (squared_inputs.T * rows.weights) @ curvature.astype(np.float32)
    weight_saliency = hessian_diagonal * networks.first_layer**2  # (n_networks, n_inputs, width)
    return inputs.input_statistics.sum_by_attribute(weight_saliency).sum(axis=2) / 2


class SaliencyMeasure(NamedTuple):
    title: str
    compute: Callable[[SaliencyInputs], np.ndarray]
    needs_rows: bool = True
    needs_held_out_rows: bool = False


SALIENCY_MEASURES = {
    "garson": SaliencyMeasure("Garson's shares of the weights", compute_garson, needs_rows=False),
    "olden": SaliencyMeasure("Olden's connection weights", compute_olden, needs_rows=False),
    "sensitivity": SaliencyMeasure("the outputs' partial derivatives", compute_sensitivity),
    "permutation": SaliencyMeasure(
        "permutation on held-out rows", compute_permutation, needs_held_out_rows=True
    ),
    "obd": SaliencyMeasure("optimal brain damage", compute_obd),
}


def compute_saliency(name: str, inputs: SaliencyInputs) -> np.ndarray:
    """Compute the measure `name`, normalised so that each network's magnitudes sum to 1."""
    return normalize_l1(get_choice(SALIENCY_MEASURES, name, "saliency measure").compute(inputs))
