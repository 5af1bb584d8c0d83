"""`BlendedEnsemble`: the fitted members and their blend, which predict without compiled code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from attrsel.data.encoding import Encoder
from attrsel.learners.linear_model import LinearModel
from attrsel.learners.mlp.ensemble import Ensemble
from attrsel.learners.trees.forest import Forest, convert_to_outputs

MEMBER_NAMES = ("networks", "formula", "trees")


class Blend(NamedTuple):
    """The members' weights, which sum to 1, and the calibration of their outputs."""

    networks: float
    formula: float
    trees: float
    tree_gain: float  # multiplies the trees' outputs
    inverse_temperature: float  # multiplies the blended logits of classes
    extrapolation_limit: float  # how far a number may leave the training range, in encoded units

    def drop_minor_trees(self, min_weight: float) -> "Blend":
        """Divide the trees' weight among the other members if it is below `min_weight`."""
        if self.trees >= min_weight:
            return self
        total = self.networks + self.formula
        return self._replace(
            networks=self.networks / total, formula=self.formula / total, trees=0.0
        )

    def combine(self, outputs: Sequence[np.ndarray], encoder: Encoder) -> np.ndarray:
        """Blend the members' outputs, which broadcast to one shape (..., n_outputs)."""
        networks, formula, trees = outputs
        trees = self.tree_gain * trees
        smooth = self.networks * networks + self.formula * formula
        if encoder.target_scaling is None:
            return np.asarray(self.inverse_temperature * (smooth + self.trees * trees))
        # Trees stay within the training targets. They therefore correct only the part within that
        # range, so that a trend leaves it at its full slope.
        smooth = smooth / (self.networks + self.formula)
        inside = smooth.clip(*encoder.target_scaling.scaled_range)
        excess = (smooth - inside).clip(-self.extrapolation_limit, self.extrapolation_limit)
        return np.asarray(inside + self.trees * (trees - inside) + excess)


@dataclass(frozen=True, kw_only=True)
class BlendedEnsemble(Ensemble):
    """The networks, with a formula and a forest on the same inputs."""

    formula: LinearModel
    forest: Forest | None  # None if its weight is 0
    blend: Blend

    def compute_outputs(self, dense: np.ndarray, active_inputs: np.ndarray) -> np.ndarray:
        networks = super().compute_outputs(dense, active_inputs)
        formula = self.formula.compute_outputs(dense, active_inputs)
        trees = np.zeros(1)
        if self.forest is not None:
            means = self.forest.compute_means(self.encoder.layout, dense, active_inputs)
            trees = convert_to_outputs(means)
        return self.blend.combine([networks, formula, trees], self.encoder)

    def replace_encoder(self, encoder: Encoder, old_inputs: np.ndarray) -> Self:
        return replace(
            super().replace_encoder(encoder, old_inputs),
            formula=self.formula.replace_encoder(encoder, old_inputs),
            forest=self.forest and self.forest.map_inputs(np.argsort(old_inputs)),
        )
