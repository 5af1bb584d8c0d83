"""The first cut of a wide table: each path starts from the best attributes by its own scores."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.search.stopping import FINAL_PATH
from attrsel.selectors.selection import Selection
from attrsel.stats.curves import append_curves

MAX_INITIAL_SIZE = 500  # Networks are slow to rank more, and the penalty would seldom keep them.
MAX_CURVE_CANDIDATES = 100  # Each pair is tested.


@dataclass(frozen=True)
class Preselection:
    original: SelectionProblem
    ranks: np.ndarray  # (n_attributes,): by the final path's scores
    indices: np.ndarray  # (n_retained,): those that any path starts with, then any curves'
    problem: SelectionProblem  # of those attributes, and never sparse
    masks: np.ndarray  # (n_paths, n_retained): each path's first subset

    @classmethod
    def from_scores(
        cls,
        problem: SelectionProblem,
        scores: np.ndarray,
        requested_size: int | None,
        tie_breaker: np.ndarray | None = None,
    ) -> Self:
        """Cut by (n_paths, n_attributes) `scores`, so that no fold's validation rows have a say."""
        ranks = problem.rank_items(problem.compute_priority(scores), then_by=tie_breaker)
        masks = ranks < max(MAX_INITIAL_SIZE, requested_size or 0, problem.n_required)
        indices = np.flatnonzero(masks.any(axis=0))
        retained = problem.reorder_attributes(indices)
        retained = replace(retained, data=retained.data.to_dense())
        return cls(problem, ranks[FINAL_PATH], indices, retained, masks[:, indices])

    def add_curves(self) -> Self:
        """Add the curves of `append_curves`, each in a feature group with its attribute."""
        data = self.problem.data
        is_candidate = self.take(self.ranks) < MAX_CURVE_CANDIDATES
        extended, sources = append_curves(data, np.arange(data.n_rows), is_candidate)
        if extended is data:
            return self
        problem = self.problem.reorder_attributes(sources)
        first_members = self.problem.reduce_groups(np.arange(data.n_attributes), np.minimum)
        groups = first_members[sources]
        groups = np.where(np.bincount(groups)[groups] > 1, groups, -1)
        costs = problem.constraints.costs
        if costs is not None:
            costs = costs / np.bincount(sources)[sources]
        constraints = replace(problem.constraints, costs=costs, feature_groups=groups)
        problem = replace(problem, data=extended, constraints=constraints)
        masks = self.masks[:, sources]
        return replace(self, indices=self.indices[sources], problem=problem, masks=masks)

    def take(self, values: np.ndarray) -> np.ndarray:
        """Map (..., n_attributes) `values` to (..., n_retained)."""
        return values[..., self.indices]

    def expand(self, selection: Selection) -> Selection:
        """Convert a `selection` of the retained attributes to one of all attributes."""
        assert selection.path is not None and selection.importance_std is not None

        def scatter(values: np.ndarray, fill_value: int = 0) -> np.ndarray:
            expanded = np.full(len(self.ranks), fill_value, values.dtype)
            expanded[self.indices] = values
            return expanded

        size = selection.path.counts[0]
        ranks = self.original.merge_ranks(scatter(selection.path.ranks, size), size, self.ranks)
        return replace(
            selection,
            mask=scatter(selection.mask),
            importance=np.bincount(self.indices, selection.importance, len(ranks)),
            importance_std=np.bincount(self.indices, selection.importance_std, len(ranks)),
            ranks=ranks,
            path=replace(selection.path, ranks=ranks),
        )
