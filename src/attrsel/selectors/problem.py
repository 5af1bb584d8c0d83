"""The input of a selector: training rows, constraints, and the metric and learner to select for."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from attrsel.data.dataset import Dataset, compute_canonical_order
from attrsel.data.scaling import TINY
from attrsel.learners.base import MAX_TUNING_ROWS, Learner, Predictor, RunContext
from attrsel.learners.mlp.learner import NetworkLearner
from attrsel.metrics.scores import Metric, build_metrics, choose_default_metric
from attrsel.model_selection.splits import sample_rows

COST_TOLERANCE_FACTOR = 1 + 1e-9  # allows for rounding in sums of costs
MIN_RELATIVE_COST = 1e-3  # the floor of `positive_costs`, as a fraction of the mean cost


@dataclass(frozen=True)
class Constraints:
    """The user's constraints on the subset. Every array is (n_attributes,)."""

    required: np.ndarray | None = None  # a mask
    costs: np.ndarray | None = None  # A feature group's cost is divided among its members.
    max_cost: float | None = None
    feature_groups: np.ndarray | None = None  # the group index, or -1; a group is selected whole


@dataclass(frozen=True)
class SelectionProblem:
    """Training rows only: a selector never sees the rows that evaluate it.

    An *item* is the unit of counting and ranking: a feature group, or an ungrouped attribute.
    """

    data: Dataset
    constraints: Constraints = field(default_factory=Constraints)
    context: RunContext = field(default_factory=RunContext)
    metric: str | None = None  # a metric key; None for the default of `data`
    learner: Learner[Predictor] = field(default_factory=NetworkLearner)

    @property
    def metric_key(self) -> str:
        return self.metric or choose_default_metric(self.data)

    @property
    def selection_metric(self) -> Metric:
        return build_metrics(self.data)[self.metric_key]

    def to_canonical_order(self) -> tuple[Self, np.ndarray]:
        """Sample the rows to tune on, and sort the attributes so that column order has no effect.

        Return the new problem, and the permutation to pass to `Selection.restore_order`.
        """
        order = compute_canonical_order(self.data)
        data = sample_rows(self.data, MAX_TUNING_ROWS, self.context.seed)
        return replace(self, data=data, metric=self.metric_key).reorder_attributes(order), order

    def reorder_attributes(self, order: np.ndarray) -> Self:
        """Return the problem of the attributes with the indices `order`."""
        values = vars(self.constraints).values()
        constraints = Constraints(*(value[order] if np.ndim(value) else value for value in values))
        return replace(self, data=self.data.reorder_attributes(order), constraints=constraints)

    @cached_property
    def _group_members(self) -> list[np.ndarray]:
        if (groups := self.constraints.feature_groups) is None:
            return []
        return [np.flatnonzero(groups == group) for group in np.unique(groups[groups >= 0])]

    def reduce_groups(self, values: np.ndarray, combine: np.ufunc) -> np.ndarray:
        """Replace the members' (..., n_attributes) `values` with their group's reduction."""
        reduced = values.copy() if self._group_members else values
        for members in self._group_members:
            reduced[..., members] = combine.reduce(values[..., members], axis=-1, keepdims=True)
        return reduced

    def count_items(self, mask: np.ndarray) -> int:
        """Count the items in `mask`, which must not split a feature group."""
        n_extra = sum(len(members) - 1 for members in self._group_members if mask[members[0]])
        return int(mask.sum()) - n_extra

    @property
    def n_items(self) -> int:
        return self.count_items(np.ones(self.data.n_attributes, bool))

    def rank_items(self, values: np.ndarray, then_by: np.ndarray | None = None) -> np.ndarray:
        """Rank as `rank_descending` does, but rank a feature group once, by its best member."""
        ranks = rank_descending(values, then_by)
        if not self._group_members:
            return ranks
        is_best_member = ranks == self.reduce_groups(ranks, np.minimum)
        return self.reduce_groups(rank_descending(is_best_member * 1, then_by=-ranks), np.minimum)

    def merge_ranks(self, head: np.ndarray, size: int, tail: np.ndarray) -> np.ndarray:
        """Rank the first `size` items of the ranks `head` first, and the others as `tail` does."""
        return self.rank_items(-np.where(head < size, head, size + tail))

    @property
    def required(self) -> np.ndarray:
        if self.constraints.required is None:
            return np.zeros(self.data.n_attributes, bool)
        return self.reduce_groups(self.constraints.required, np.logical_or)

    @property
    def n_required(self) -> int:
        return self.count_items(self.required)

    @property
    def costs(self) -> np.ndarray:
        if self.constraints.costs is None:  # Every item costs 1.
            return 1 / self.reduce_groups(np.ones(self.data.n_attributes), np.add)
        return self.constraints.costs

    @property
    def positive_costs(self) -> np.ndarray:
        """`costs` with a floor, so that every attribute increases the cost of a subset."""
        return np.maximum(self.costs, MIN_RELATIVE_COST * self.costs.mean() + TINY)

    def is_within_max_cost(self, cost: np.ndarray) -> np.ndarray:
        max_cost = self.constraints.max_cost
        return cost <= (np.inf if max_cost is None else max_cost * COST_TOLERANCE_FACTOR)

    def find_feasible_subsets(self, sizes: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Return the indices of the nonempty subsets within `max_cost`."""
        return np.flatnonzero(self.is_within_max_cost(costs) & (sizes > 0))

    @property
    def is_feasible(self) -> np.ndarray:
        """(n_attributes,): whether each, with the required attributes, is within `max_cost`."""
        extra_costs = np.where(self.required, 0, self.reduce_groups(self.costs, np.add))
        return self.is_within_max_cost(self.costs @ self.required + extra_costs)

    def compute_priority(self, importance: np.ndarray) -> np.ndarray:
        """Convert (..., n_attributes) `importance` to importance / √cost, or ∞ if required.

        Errors add as squares, and plain importance / cost would favour cheap, useless attributes.
        Infeasible attributes come last, but above the −∞ of those that an elimination has dropped.
        """
        if self._group_members:  # A negative member does not reduce a positive group's sum.
            negative_part = np.minimum(self.reduce_groups(importance, np.maximum), 0)
            importance = self.reduce_groups(np.maximum(importance, 0), np.add) + negative_part
        root_cost = np.sqrt(self.reduce_groups(self.positive_costs, np.add))
        # A higher cost must also lower the priority of a negative importance.
        priority = np.where(importance > 0, importance / root_cost, importance * root_cost)
        priority[..., ~self.is_feasible] = np.finfo(priority.dtype).min
        return np.where(self.required, np.inf, priority)


def rank_descending(values: np.ndarray, then_by: np.ndarray | None = None) -> np.ndarray:
    """Rank the last axis from 0 for the maximum. Ties go to the higher `then_by`, then by index."""
    keys = [-values] if then_by is None else [-then_by, -values]
    return np.argsort(np.lexsort(keys))
