"""The output of a selector. Results import it, so it must not import Numba."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.data.encoding import Projection

NO_SELECTION = "none"  # the method name of `KeepAll`


@dataclass(frozen=True)
class PathStep:
    """One step of an `EliminationPath`, with attribute names.

    `score` and `loss` are those of the inner folds' subsets of equal size or cost. The loss chose
    the subset, so neither estimates accuracy.
    """

    attributes: int  # the subset size; a feature group counts as one
    dropped: list[str]  # since the previous step
    cost: float
    score: float  # by the selection metric
    error: float  # the standard error of `score`, for plots only
    loss: float  # half the Brier score, or the absolute error of the encoded target
    chosen: bool


@dataclass(frozen=True)
class EliminationPath:
    """Nested subsets of decreasing size, with their inner cross-validation scores."""

    ranks: np.ndarray  # (n_attributes,): 0 for the attribute that is dropped last
    metric: str  # the key of the metric of `scores`
    counts: np.ndarray  # (n_steps,) subset sizes; the next four are (n_steps,) too
    costs: np.ndarray
    scores: np.ndarray
    standard_errors: np.ndarray
    losses: np.ndarray
    chosen_step: int

    @cached_property
    def dropped_at(self) -> np.ndarray:
        """(n_attributes,): the first step whose subset excludes each attribute."""
        return np.count_nonzero(self.ranks[:, None] < self.counts, axis=1)

    def get_mask(self, step: int) -> np.ndarray:
        return self.ranks < self.counts[step]

    def to_steps(self, names: Sequence[str]) -> list[PathStep]:
        return [
            PathStep(
                attributes=int(self.counts[step]),
                dropped=[
                    names[index] for index in np.flatnonzero(self.dropped_at == step).tolist()
                ],
                cost=float(self.costs[step]),
                score=float(self.scores[step]),
                error=float(self.standard_errors[step]),
                loss=float(self.losses[step]),
                chosen=step == self.chosen_step,
            )
            for step in range(len(self.counts))
        ]


@dataclass(frozen=True)
class Selection:
    """The selected attributes and their scores. Every array is (n_attributes,)."""

    mask: np.ndarray
    importance: np.ndarray  # for an elimination, at its first step
    importance_std: np.ndarray | None = None  # over the networks or the inner folds
    ranks: np.ndarray | None = None  # 0 is best; None if the method does not order attributes
    path: EliminationPath | None = None
    projection: Projection | None = None  # replaces the selected attributes with components
    merit: float | None = None  # a subset evaluator's score, which does not estimate accuracy
    finds_signal: bool = True  # False only if a test failed to show that the subset predicts
    is_undecided: np.ndarray | None = None  # Boruta: dropped, but neither confirmed nor rejected
    n_rounds: int = 0  # Boruta

    @property
    def n_components(self) -> int | None:
        return None if self.projection is None else self.projection.n_components

    def with_step(self, step: int) -> Self:
        assert self.path is not None
        path = replace(self.path, chosen_step=step)
        return replace(self, mask=path.get_mask(step), path=path)

    def restore_order(self, order: np.ndarray) -> Self:
        """Undo the permutation `order` of the attributes, in every array."""
        inverse = np.argsort(order)
        arrays = {name: value[inverse] for name, value in vars(self).items() if np.ndim(value)}
        path = self.path and replace(self.path, ranks=self.path.ranks[inverse])
        return replace(self, path=path, **arrays)

    def reduce(self, data: Dataset) -> Dataset:
        """Return the learner's input: the selected attributes, or their components."""
        selected = data.select_attributes(self.mask)
        return selected if self.projection is None else self.projection.transform_dataset(selected)
