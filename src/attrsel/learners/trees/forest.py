"""`Forest`: grown trees, which predict without compiled code."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from attrsel.data.encoding import Encoder, InputLayout

CHUNK_ROWS = 512  # so that the state of every (tree, row) pair stays in the CPU cache
LEVELS_PER_PASS = 4  # Removing the pairs that have reached a leaf costs about two levels.
# Added to a class's vote before the logarithm: no vote among so few trees proves little.
VOTE_SMOOTHING = 0.02


def convert_to_outputs(means: np.ndarray) -> np.ndarray:
    """Map (..., n_classes) votes to logits as a network has them; numbers are unchanged."""
    if means.shape[-1] == 1:
        return means
    logits = np.log(means + VOTE_SMOOTHING)
    return logits if means.shape[-1] > 2 else logits[..., 1:] - logits[..., :1]


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees. A row goes to the second child if its input exceeds the threshold."""

    roots: np.ndarray  # (n_trees,) node indices
    inputs: np.ndarray  # (n_nodes,): an index into an `InputLayout`, or -1 for a leaf
    thresholds: np.ndarray  # (n_nodes,) float32
    children: np.ndarray  # (n_nodes,): the first of two adjacent children, or a row of `values`
    values: np.ndarray  # (n_values, n_classes) fractions, or (n_values, 1) encoded targets

    def __post_init__(self) -> None:
        if ((self.inputs >= 0) & (self.children <= np.arange(len(self.inputs)))).any():
            raise ValueError("a tree node's children must follow it")

    @cached_property
    def _routing(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The used inputs, and each node's index among them, threshold and first child.

        A leaf is its own first child, so that rows at any depth can take a step together.
        """
        is_leaf = self.inputs < 0
        inputs = np.maximum(self.inputs, 0)
        is_used = np.bincount(inputs) > 0
        thresholds = np.where(is_leaf, np.float32(np.inf), self.thresholds)
        children = np.where(is_leaf, np.arange(len(is_leaf)), self.children)
        return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[inputs], thresholds, children

    def compute_means(
        self, layout: InputLayout, dense: np.ndarray, active_inputs: np.ndarray
    ) -> np.ndarray:
        """Return the (n_rows, n_classes or 1) mean leaf values of rows from `Encoder.encode`."""
        used_inputs = self._routing[0]
        means = np.empty((len(dense), self.values.shape[1]))
        for start in range(0, len(dense), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            cells = layout.get_input_values(dense[rows], active_inputs[rows], used_inputs)
            leaves = self._find_leaves(cells.astype(np.float32, copy=False))
            values = self.values.take(self.children.take(leaves), axis=0)
            means[rows] = values.mean(axis=0, dtype=float)
        return means

    def _find_leaves(self, cells: np.ndarray) -> np.ndarray:
        """Map (n_rows, n_used_inputs) `cells` to (n_trees, n_rows) node indices."""
        _, columns, thresholds, children = self._routing
        n_rows, n_columns = cells.shape
        leaves = nodes = np.repeat(self.roots.astype(np.intp), n_rows)
        row_offsets = np.tile(n_columns * np.arange(n_rows), len(self.roots))
        pending = np.arange(len(nodes))
        while len(pending):
            for _ in range(LEVELS_PER_PASS):
                is_above = cells.take(row_offsets + columns.take(nodes)) > thresholds.take(nodes)
                nodes = children.take(nodes) + is_above
            leaves[pending] = nodes
            unfinished = np.flatnonzero(self.inputs.take(nodes) >= 0)
            pending, nodes, row_offsets = (
                a.take(unfinished) for a in (pending, nodes, row_offsets)
            )
        return leaves.reshape(len(self.roots), n_rows)

    def map_inputs(self, new_inputs: np.ndarray) -> Self:
        """Return the forest that reads input `new_inputs[i]` where this one reads input i."""
        inputs = np.where(self.inputs < 0, -1, new_inputs[self.inputs])
        return replace(self, inputs=inputs.astype(np.int32))


@dataclass(frozen=True)
class ForestModel:
    encoder: Encoder
    forest: Forest

    def predict(self, values: np.ndarray) -> np.ndarray:
        means = self.forest.compute_means(self.encoder.layout, *self.encoder.encode(values))
        is_classification = self.encoder.target_scaling is None
        return means if is_classification else self.encoder.decode_target(means[:, 0])
