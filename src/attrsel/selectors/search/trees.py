"""The trees of a search. They see the thresholds and oscillations that a tanh layer misses."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from attrsel.data.scaling import TINY
from attrsel.learners.base import RunContext
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.saliency import normalize_l1
from attrsel.learners.trees.training import (
    TreeGrower,
    compute_column_importance,
    compute_draw_probabilities,
)
from attrsel.selectors.search.stopping import CandidateLosses, Elimination

TREE_WEIGHTS = (0.0, 0.4, 0.7)  # Finer steps would mostly fit noise.
TREE_GAIN = 1.2  # undoes the shrinkage of averaged trees, as `Blend.tree_gain` does


@dataclass(frozen=True)
class FoldTrees:
    """Each inner fold's rows, and the gains of the forests that were fitted to them so far."""

    grower: TreeGrower
    gains: np.ndarray  # (n_folds, n_columns, 2): summed `ForestBatch.gains`

    @classmethod
    def from_folds(cls, folds: EncodedFolds, context: RunContext) -> Self:
        grower = TreeGrower.from_folds(folds, context)
        return cls(grower, np.zeros((len(folds), len(grower.attribute_of_column), 2)))

    def fit(self, masks: np.ndarray) -> tuple[Self, np.ndarray]:
        """Fit (n_folds, n_subsets, n_attributes) `masks`. Also return each subset's outputs."""
        n_folds, n_subsets, _ = masks.shape
        is_used = masks[..., self.grower.attribute_of_column].reshape(n_folds * n_subsets, -1)
        probabilities = compute_draw_probabilities(self.gains.repeat(n_subsets, axis=0), is_used)
        outputs, gains = self.grower.fit_quick_forests(probabilities)
        total_gains = self.gains + gains.reshape(n_folds, n_subsets, -1, 2).sum(axis=1)
        return replace(self, gains=total_gains), TREE_GAIN * outputs

    def compute_importance(self) -> np.ndarray:
        """Return (n_folds, n_attributes) mean gains, as fractions."""
        by_column = compute_column_importance(self.gains, self.gains[..., 1] > 0)
        by_attribute = np.zeros((self.grower.folds.data.n_attributes, len(by_column)))
        np.add.at(by_attribute, self.grower.attribute_of_column, by_column.T)
        return normalize_l1(by_attribute.T)


def compute_tree_share(folds: EncodedFolds, networks: np.ndarray, trees: np.ndarray) -> float:
    """Return the trees' share in the best blend of two (n_held_out, n_outputs) outputs."""
    weights = np.array(TREE_WEIGHTS)
    losses = folds.compute_mean_loss(networks + weights[:, None, None] * (trees - networks))
    weight = weights[np.argmin(losses)]
    # Networks that predict nearly a constant only shrink the trees' outputs.
    network_std, tree_std = np.linalg.norm(np.std([networks, trees], axis=1), axis=1)
    return float(weight * tree_std / (weight * tree_std + (1 - weight) * network_std + TINY))


def blend_trees(elimination: Elimination) -> Elimination:
    """Blend the trees into every step's outputs, with the weight that gives the least loss."""
    networks = np.stack([step.outputs for step in elimination.steps])
    trees = np.stack([step.tree_outputs for step in elimination.steps])

    def compute_min_loss(weight: float) -> float:
        outputs = networks + weight * (trees - networks)
        return CandidateLosses(elimination.folds, elimination.jackknife, outputs).losses.min()

    weight = min(TREE_WEIGHTS, key=compute_min_loss)
    blends = zip(elimination.steps, networks + weight * (trees - networks), strict=True)
    steps = [step._replace(outputs=outputs) for step, outputs in blends]
    return replace(elimination, steps=steps, tree_weight=weight)
