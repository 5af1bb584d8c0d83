"""The base classes of the selectors, and the two selectors that do no search."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from attrsel.data.dataset import Dataset, compute_canonical_order
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.saliency import normalize_l1
from attrsel.learners.mlp.training import NetworkSettings
from attrsel.learners.mlp.tuning import make_tuning_splits, tune_and_cache
from attrsel.metrics.scores import TIE_DECIMALS
from attrsel.model_selection.splits import Split, resolve_inner_splits, sample_rows
from attrsel.selectors.problem import SelectionProblem, rank_descending
from attrsel.selectors.search import stopping
from attrsel.selectors.search.backward import RankingConfig, eliminate
from attrsel.selectors.search.preselection import Preselection
from attrsel.selectors.search.subsets import SubsetEvaluator, SubsetSearch, get_search
from attrsel.selectors.selection import Selection
from attrsel.stats.association import compute_univariate_r2
from attrsel.utils.exceptions import InputError, check_at_least
from attrsel.utils.options import Splits, are_splits, coerce_fields

MAX_TIE_BREAKER_ROWS = 1000
MAX_IMPORTANCE_ROWS = 5000  # The importances of `KeepRequired` only order the attributes.


@dataclass(frozen=True, kw_only=True)
class Selector(ABC):
    """A selection method. Subclasses are frozen dataclasses whose fields are its parameters.

    Users set those fields by name, as in `--method relieff:n_neighbors=5`.
    """

    drops_attributes: ClassVar[bool] = True
    is_projection: ClassVar[bool] = False  # whether it replaces the attributes with components
    uses_learner: ClassVar[bool] = False  # whether its result depends on `problem.learner`
    accepts_sparse: ClassVar[bool] = False  # whether `problem.data` may be sparse

    def __post_init__(self) -> None:
        coerce_fields(self)

    @property
    @abstractmethod
    def description(self) -> str:
        """One line for `attrsel methods`."""

    @abstractmethod
    def select(self, problem: SelectionProblem) -> Selection:
        """Select attributes, with all rows of `problem` as training rows."""

    @property
    def runs_external_code(self) -> bool:
        """Whether its result depends on code that attrsel's fingerprint does not cover."""
        return False


@dataclass(frozen=True, kw_only=True)
class OrderingSelector(Selector):
    """A selector that orders the attributes, and so can meet a requested size or cost."""

    n_features_to_select: int | float | None = None  # a count or fraction; None to cross-validate
    tolerance: float = 0.0  # the score to give up for a smaller subset, in `Metric.point_size`
    network: NetworkSettings = field(default_factory=NetworkSettings)
    cv: int | Splits | None = None  # the inner folds; None to choose by the row count

    uses_learner = True

    def __post_init__(self) -> None:
        super().__post_init__()
        size = self.n_features_to_select
        if size is not None and not (size >= 1 if isinstance(size, int) else 0 < size <= 1):
            raise InputError(
                "n_features_to_select must be None, a positive integer or a fraction in (0, 1], "
                f"not {size!r}."
            )
        check_at_least(0, self.tolerance, "tolerance")
        if not are_splits(self.cv):
            check_at_least(2, self.cv, "cv")
        if self.tolerance and size is not None:
            raise InputError(
                "Set tolerance or n_features_to_select, not both; "
                f"got tolerance={self.tolerance:g} and n_features_to_select={size}."
            )

    @property
    def runs_external_code(self) -> bool:
        return are_splits(self.cv)

    def resolve_subset_size(self, n_items: int) -> int | None:
        size = self.n_features_to_select
        return max(1, int(size * n_items)) if isinstance(size, float) else size

    def make_inner_splits(self, problem: SelectionProblem) -> list[Split]:
        if self.cv is None:
            return make_tuning_splits(problem.data, problem.context)
        return resolve_inner_splits(self.cv, problem.data, problem.context.seed)

    def encode_folds(self, problem: SelectionProblem, splits: list[Split]) -> EncodedFolds:
        return EncodedFolds.from_splits(problem.data, splits, self.network.scaling_method)

    def choose_subset(self, elimination: stopping.Elimination) -> Selection:
        """Choose a step by the learner's losses."""
        tolerance = self.tolerance * elimination.problem.selection_metric.point_size
        if elimination.problem.learner.is_default_network:
            return stopping.select_step(elimination, tolerance)
        folds = elimination.folds
        if self.cv is None:  # Repeated folds are cheap only for networks.
            folds = folds.take_first_folds(folds.n_distinct_held_out)
        return stopping.select_step_by_learner(elimination, tolerance, len(folds))


@dataclass(frozen=True, kw_only=True)
class Ranker(OrderingSelector):
    """A selector that orders the attributes by `score_problem`, which trains no network."""

    accepts_sparse = True

    @abstractmethod
    def score_problem(self, problem: SelectionProblem) -> np.ndarray:
        """Return (n_attributes,) scores; higher is better."""

    def select(self, problem: SelectionProblem) -> Selection:
        return self.select_by_scores(problem, self.score_problem(problem))

    def select_by_scores(
        self, problem: SelectionProblem, scores: np.ndarray, ties: np.ndarray | None = None
    ) -> Selection:
        """Select from the precomputed results of `score_problem` and `compute_tie_breaker`."""
        size = self.resolve_subset_size(problem.n_items)
        if size is not None and problem.constraints.costs is None:
            ties = compute_tie_breaker(problem.data, scores) if ties is None else ties
            ranks = problem.rank_items(problem.compute_priority(scores), then_by=ties)
            return Selection((ranks < size) | problem.required, scores, ranks=ranks)

        # Each inner fold ranks on its training set, so that its validation loss is unbiased.
        problem, order = problem.to_canonical_order()
        splits = self.make_inner_splits(problem)
        datasets = [problem.data.take(split.train) for split in splits]
        fold_scores = [self.score_problem(replace(problem, data=data)) for data in datasets]
        path_scores = np.array([*fold_scores, scores[order]])
        ties = np.array(list(map(compute_tie_breaker, [*datasets, problem.data], path_scores)))

        start = Preselection.from_scores(problem, path_scores, size, ties)
        folds = self.encode_folds(start.problem, splits)
        tuned = tune_and_cache(folds, self.network, problem.context)
        config = RankingConfig(prior=start.take(path_scores), tie_breaker=start.take(ties))
        selection = self.choose_subset(eliminate(start.problem, tuned, config, size, start.masks))
        std = np.std(fold_scores, axis=0)
        selection = replace(start.expand(selection), importance=scores[order], importance_std=std)
        return selection.restore_order(order)


def compute_tie_breaker(data: Dataset, scores: np.ndarray) -> np.ndarray:
    """Return an (n_attributes,) key that orders equal `scores` by univariate R², not by column.

    Ties are common on few rows, where most attributes may score 0.
    """
    ordered = np.sort(scores)
    is_tied = ordered.searchsorted(scores, "right") - ordered.searchsorted(scores) > 1
    key = np.zeros(len(scores))
    if is_tied.any():
        tied = sample_rows(data, MAX_TIE_BREAKER_ROWS).select_attributes(is_tied)
        r_squared = compute_univariate_r2(tied).round(TIE_DECIMALS)
        key[is_tied] = -rank_descending(r_squared, np.argsort(compute_canonical_order(tied)))
    return key


@dataclass(frozen=True, kw_only=True)
class SubsetSelector(Selector):
    """A selector that searches for the subset of highest merit, of any size."""

    search: str = "best_first"
    population_size: int = 20  # for the genetic search, as is `n_generations`
    n_generations: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        get_search(self.search)
        check_at_least(2, self.population_size, "population_size")
        check_at_least(1, self.n_generations, "n_generations")

    def run_search(self, evaluator: SubsetEvaluator, problem: SelectionProblem) -> Selection:
        params = self.population_size, self.n_generations
        defaults = SubsetSelector.population_size, SubsetSelector.n_generations
        if params != defaults and self.search != "genetic":
            raise InputError(
                f"population_size and n_generations need the search 'genetic', not {self.search!r}."
            )
        return SubsetSearch(evaluator, problem, *params).run(self.search)


@dataclass(frozen=True, kw_only=True)
class KeepAll(Selector):
    description = "Keep every attribute"
    drops_attributes = False

    def select(self, problem: SelectionProblem) -> Selection:
        n_attributes = problem.data.n_attributes
        return Selection(np.ones(n_attributes, bool), np.full(n_attributes, 1 / n_attributes))


@dataclass(frozen=True, kw_only=True)
class KeepRequired(Selector):
    description = "Keep the attributes that are named"

    def select(self, problem: SelectionProblem) -> Selection:
        r_squared = compute_univariate_r2(sample_rows(problem.data, MAX_IMPORTANCE_ROWS))
        return Selection(problem.required, importance=normalize_l1(r_squared))
