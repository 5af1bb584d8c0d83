"""`Ensemble`: trained networks and their encoder, which predict without compiled code."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from attrsel.data.encoding import Encoder, InputLayout
from attrsel.data.scaling import ScalingMethod
from attrsel.learners.mlp.inputs import EncodedRows, InputStatistics, PiecewiseLinearEncoding
from attrsel.learners.mlp.networks import NetworkBatch
from attrsel.learners.mlp.saliency import SALIENCY_MEASURES, SaliencyInputs, compute_saliency
from attrsel.metrics.losses import softmax

CHUNK_ROWS = 2048  # so that the hidden activations stay in the CPU cache


class BestParams(NamedTuple):
    """The tuning result, with which similar networks can be trained without tuning again."""

    hidden_layer_sizes: tuple[int, ...]  # The first four fields are `training.Hyperparameters`.
    alpha: float
    linear_gain: float
    n_reweightings: int
    scaling_method: ScalingMethod
    inner_loss: float = 0.0  # the held-out negative log-likelihood per row
    relu_weight: float = 0.0
    inverse_temperature: float = 1.0
    relative_loss: float = 1.0  # as in `blending.ImportancePrior`
    member_params: tuple[Any, ...] = ()  # of any other members that a subclass blends in


class ResidualCorrection(NamedTuple):
    """Networks that predict the residual of an attribute which already estimates the target."""

    attribute: int
    ensemble: "Ensemble"  # Its target is the scaled target minus the scaled estimate.
    shrinkage: float  # the fraction of the predicted residual that is added to the estimate


def mask_invalid_estimates(estimates: np.ndarray, lowest_target: float) -> np.ndarray:
    """Replace sentinels for a missing estimate, such as 0 or -1 for a positive target, with NaN."""
    is_invalid = (np.sign(estimates) < np.sign(lowest_target)) & (lowest_target >= 0)
    return np.where(is_invalid, np.nan, estimates)


@dataclass(frozen=True)
class ReluNetwork:
    encoding: PiecewiseLinearEncoding  # It encodes levels too, so the network has no active inputs.
    network: NetworkBatch  # of length 1

    def compute_outputs(
        self, layout: InputLayout, dense: np.ndarray, active_inputs: np.ndarray
    ) -> np.ndarray:
        """Return the (n_rows, n_outputs) outputs for rows from `Encoder.encode`."""
        features = self.encoding.transform(layout, dense, active_inputs)
        return self.network.compute_outputs(features, active_inputs[:, :0])[0]

    def build_saliency_inputs(self, layout: InputLayout, tanh: SaliencyInputs) -> SaliencyInputs:
        """Build this network's saliency inputs on the same rows as the tanh networks'."""

        def encode_rows(rows: EncodedRows | None) -> EncodedRows | None:
            if rows is None:
                return None
            features = self.encoding.transform(layout, rows.dense, rows.active_inputs)
            return rows._replace(dense=features, active_inputs=rows.active_inputs[:, :0])

        statistics = self.encoding.compute_statistics(layout)
        rows = map(encode_rows, (tanh.training_rows, tanh.held_out_rows))
        return SaliencyInputs.from_networks(self.network, statistics, tanh.is_classification, *rows)


@dataclass(frozen=True)
class Ensemble:
    """Tanh networks, blended with ReLU networks if those lowered the held-out loss."""

    encoder: Encoder
    networks: NetworkBatch  # the tanh networks
    input_statistics: InputStatistics
    inverse_temperature: float  # multiplies the logits, to calibrate class probabilities
    relu_networks: tuple[ReluNetwork, ...] = ()
    relu_weight: float = 0.0
    best_params: BestParams | None = None  # not stored in a model file
    correction: ResidualCorrection | None = None  # predicts the rows that have an estimate

    @property
    def is_classification(self) -> bool:
        return self.encoder.target_scaling is None

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_classes) probabilities, or (n_rows,) numbers in the target's units."""
        values = self.mask_invalid_values(values)
        outputs = np.empty((len(values), self.networks.architecture.n_outputs))
        for start in range(0, len(values), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            dense, active_inputs = self.encoder.encode(values[rows])
            # In double precision, a row's prediction does not depend on the rest of its chunk.
            outputs[rows] = self.compute_outputs(dense.astype(float), active_inputs)
        if self.is_classification:
            return softmax(outputs)
        if self.correction is None:
            return self.encoder.decode_target(outputs[:, 0])
        attribute, residual_ensemble, shrinkage = self.correction
        estimates = self.encoder.encode_target(values[:, attribute])
        corrected = estimates + shrinkage * residual_ensemble.predict(values)
        return self.encoder.decode_target(np.where(np.isnan(estimates), outputs[:, 0], corrected))

    def mask_invalid_values(self, values: np.ndarray) -> np.ndarray:
        """Return `values` with NaN for each invalid estimate in the corrected attribute."""
        if self.correction is None or self.encoder.target_scaling is None:
            return values
        attribute = self.correction.attribute
        lowest_target = self.encoder.target_scaling.lowest[0]
        values = values.copy()
        values[:, attribute] = mask_invalid_estimates(values[:, attribute], lowest_target)
        return values

    def scale_estimates(self, estimates: np.ndarray) -> np.ndarray:
        """Scale `estimates` like the numeric target, with NaN for the invalid ones."""
        scaling = self.encoder.target_scaling
        assert scaling is not None
        estimates = mask_invalid_estimates(estimates, scaling.lowest[0])
        return scaling.transform(estimates[..., None])[..., 0]

    def compute_outputs(self, dense: np.ndarray, active_inputs: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_outputs) calibrated logits or encoded targets."""
        return self.inverse_temperature * self._blend_networks(dense, active_inputs)

    def _blend_networks(self, dense: np.ndarray, active: np.ndarray) -> np.ndarray:
        outputs = self.networks.compute_outputs(dense, active).mean(axis=0)
        if not self.relu_networks:
            return np.asarray(outputs)
        # ReLU networks are constant beyond the training range. They therefore correct the tanh
        # output at the nearest point within it, so that a trend extrapolates at its full slope.
        clipped = self.encoder.clip_to_training_range(dense)
        is_outside = (clipped != dense).any(axis=1)
        member_outputs = self.networks.compute_outputs(clipped[is_outside], active[is_outside])
        nearest_outputs = outputs.copy()
        nearest_outputs[is_outside] = member_outputs.mean(axis=0)
        layout = self.encoder.layout
        relu = [network.compute_outputs(layout, dense, active) for network in self.relu_networks]
        return np.asarray(outputs + self.relu_weight * (np.mean(relu, axis=0) - nearest_outputs))

    def compute_saliency(
        self, name: str, values: np.ndarray | None = None, target: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n_networks, n_attributes) saliency, and the (n_networks,) member weights.

        A weight-based measure uses only the tanh networks: decay has removed their useless
        weights, whereas those of a ReLU network stay large and cancel out.
        """
        inputs = self.build_saliency_inputs(values, target)
        saliency = compute_saliency(name, inputs).astype(float)
        weights = np.full(len(saliency), 1 / len(saliency))
        if self.relu_networks and SALIENCY_MEASURES[name].needs_rows:
            weights *= 1 - self.relu_weight
            for network in self.relu_networks:
                relu_inputs = network.build_saliency_inputs(self.encoder.layout, inputs)
                saliency = np.vstack([saliency, compute_saliency(name, relu_inputs)])
                weights = np.append(weights, self.relu_weight / len(self.relu_networks))
        return saliency, weights

    def build_saliency_inputs(
        self, values: np.ndarray | None = None, target: np.ndarray | None = None
    ) -> SaliencyInputs:
        """Build the tanh networks' saliency inputs, on the rows `values` if they are given."""
        rows = labelled_rows = None
        if values is not None:
            ones = np.ones(len(values), np.float32)
            rows = EncodedRows(*self.encoder.encode(values), targets=ones, weights=ones)
            if target is not None:
                labelled_rows = rows._replace(targets=self.encoder.encode_target(target))
        return SaliencyInputs.from_networks(
            self.networks, self.input_statistics, self.is_classification, rows, labelled_rows
        )

    def reorder_attributes(self, order: np.ndarray) -> Self:
        """Return the equivalent ensemble whose attribute i is this one's attribute `order[i]`."""
        return self.replace_encoder(*self.encoder.reorder_attributes(order))

    def replace_encoder(self, encoder: Encoder, old_inputs: np.ndarray) -> Self:
        """Return the equivalent ensemble for an `encoder` whose input i was `old_inputs[i]`."""
        networks = replace(self.networks, weights=self.networks.weights.copy())
        networks.first_layer[...] = networks.first_layer[:, old_inputs]
        mean = self.input_statistics.mean[old_inputs]
        mean_square = self.input_statistics.mean_square[old_inputs]
        new_inputs = np.argsort(old_inputs)
        relu_networks = tuple(
            replace(relu, encoding=replace(relu.encoding, source=new_inputs[relu.encoding.source]))
            for relu in self.relu_networks
        )
        return replace(
            self,
            encoder=encoder,
            networks=networks,
            input_statistics=InputStatistics(encoder.layout.attribute_of_input, mean, mean_square),
            relu_networks=relu_networks,
        )
