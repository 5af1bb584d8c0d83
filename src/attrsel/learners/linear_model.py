"""`LinearModel`: a weighted sum of encoded inputs, which predicts without compiled code."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from attrsel.data.encoding import Encoder
from attrsel.metrics.losses import softmax


@dataclass(frozen=True)
class LinearModel:
    encoder: Encoder
    coefficients: np.ndarray  # (n_inputs, n_outputs)
    intercepts: np.ndarray  # (n_outputs,)

    def compute_outputs(self, dense: np.ndarray, active_inputs: np.ndarray) -> np.ndarray:
        """Return the (n_rows, n_outputs) outputs for rows from `Encoder.encode`."""
        outputs = dense @ self.coefficients[: dense.shape[1]] + self.intercepts
        for inputs in active_inputs.T:
            outputs += self.coefficients[inputs]
        return np.asarray(outputs)

    def replace_encoder(self, encoder: Encoder, old_inputs: np.ndarray) -> Self:
        """Return the equivalent model for an `encoder` whose input i was `old_inputs[i]`."""
        return replace(self, encoder=encoder, coefficients=self.coefficients[old_inputs])

    def predict(self, values: np.ndarray) -> np.ndarray:
        outputs = self.compute_outputs(*self.encoder.encode(values))
        is_classification = self.encoder.target_scaling is None
        return softmax(outputs) if is_classification else self.encoder.decode_target(outputs[:, 0])
