"""Backward elimination by a saliency measure (Papatheocharous and Andreou 2010)."""

from dataclasses import dataclass

from attrsel.learners.mlp.saliency import SALIENCY_MEASURES
from attrsel.learners.mlp.tuning import tune_and_cache
from attrsel.selectors.base import OrderingSelector
from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.search.backward import RankingConfig, eliminate
from attrsel.selectors.selection import Selection
from attrsel.utils.exceptions import get_choice


@dataclass(frozen=True, kw_only=True)
class SaliencyElimination(OrderingSelector):
    importance: str = "garson"  # the saliency measure
    rescale: bool = True  # See `RankingConfig.rescale`.

    def __post_init__(self) -> None:
        super().__post_init__()
        get_choice(SALIENCY_MEASURES, self.importance, "saliency measure")

    @property
    def description(self) -> str:
        return f"Eliminate by {SALIENCY_MEASURES[self.importance].title}"

    def select(self, problem: SelectionProblem) -> Selection:
        problem, order = problem.to_canonical_order()
        folds = self.encode_folds(problem, self.make_inner_splits(problem))
        tuned = tune_and_cache(folds, self.network, problem.context)
        config = RankingConfig(measure=self.importance, rescale=self.rescale)
        elimination = eliminate(problem, tuned, config, self.resolve_subset_size(problem.n_items))
        return self.choose_subset(elimination).restore_order(order)
