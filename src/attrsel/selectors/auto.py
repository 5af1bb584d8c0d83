"""The default method: backward elimination by networks and trees, finished by forward selection.

1. Prior. Among many irrelevant attributes, a network can miss the relevant ones. ReliefF detects
   interactions and univariate R² detects weak effects, so together they give a prior importance.
   It preselects among very many attributes, scales the inputs, and keeps a weight in the ranking.
2. Eliminate; see `search.backward`.
3. Retry with the dropped attributes that the residuals depend on; see `search.residuals`.
4. Reorder the best few attributes; see `search.forward`.
5. Choose the step; see `search.stopping`.
"""

from dataclasses import dataclass, replace

import numpy as np

from attrsel.data.dataset import Dataset, subsample_by_weight
from attrsel.learners.base import RunContext
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.saliency import normalize_l1
from attrsel.learners.mlp.training import compute_attribute_scales
from attrsel.learners.mlp.tuning import tune_hyperparameters
from attrsel.model_selection.splits import sample_rows
from attrsel.selectors.base import OrderingSelector
from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.relieff import ReliefF
from attrsel.selectors.search.backward import RankingConfig, eliminate
from attrsel.selectors.search.forward import reorder_by_forward_selection
from attrsel.selectors.search.preselection import Preselection
from attrsel.selectors.search.residuals import find_missed_attributes
from attrsel.selectors.search.stopping import (
    FINAL_PATH,
    FOLD_PATHS,
    CandidateLosses,
    Elimination,
    find_best_step,
)
from attrsel.selectors.search.trees import blend_trees
from attrsel.selectors.selection import Selection
from attrsel.stats.association import Basis, compute_univariate_r2
from attrsel.utils.exceptions import check_at_least

SEARCH_TIME_FRACTION = 0.7  # of `time_budget`, until the deadline; the rest is for finishing
MAX_PRIOR_ROWS = 3000  # ReliefF takes quadratic time, and the prior need not be precise.
UNIFORM_PRIOR_WEIGHT = 0.2  # so that the networks can override both rankings


@dataclass(frozen=True, kw_only=True)
class Auto(OrderingSelector):
    time_budget: float | None = None  # seconds, for one selection

    description = "Eliminate by networks and trees, then select the best few forwards"
    accepts_sparse = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_at_least(0, self.time_budget, "time_budget")

    def select(self, problem: SelectionProblem) -> Selection:
        context = problem.context
        if self.time_budget is not None:
            seconds = SEARCH_TIME_FRACTION * self.time_budget
            context = context.with_time_budget(seconds, problem.data)
        problem, order = replace(problem, context=context).to_canonical_order()
        size = self.resolve_subset_size(problem.n_items)
        splits = self.make_inner_splits(problem)
        datasets = (problem.data.take(split.train) for split in splits)
        fold_priors = [compute_importance_prior(data, context) for data in datasets]
        priors = np.array([*fold_priors, np.mean(fold_priors, axis=0)])

        start = Preselection.from_scores(problem, priors, size)
        if problem.learner.is_default_network:  # Another learner may be unable to fit a curve.
            start = start.add_curves()
        folds = self.encode_folds(start.problem, splits)
        elimination = self._eliminate(start.problem, folds, start.take(priors), start.masks, size)
        elimination = self._retry_with_missed_attributes(elimination)
        elimination = reorder_by_forward_selection(elimination, self.network)
        return start.expand(self.choose_subset(elimination)).restore_order(order)

    def _eliminate(
        self,
        problem: SelectionProblem,
        folds: EncodedFolds,
        priors: np.ndarray,
        masks: np.ndarray,
        requested_size: int | None,
        *,
        tune_scaling: bool = True,
    ) -> Elimination:
        """Tune, and eliminate from `masks`. They and `priors` are (n_paths, n_attributes)."""
        scales = compute_attribute_scales(priors, masks)[FOLD_PATHS]
        tuned = tune_hyperparameters(
            folds, self.network, problem.context, scales, tune_scaling=tune_scaling
        )
        config = RankingConfig(
            "sensitivity", priors, rescale=True, discount_redundancy=True, add_trees=True
        )
        return eliminate(problem, tuned, config, requested_size, masks)

    def _retry_with_missed_attributes(self, first: Elimination) -> Elimination:
        """Eliminate again, from the subset of `first` plus what its residuals depend on.

        That subset is the networks' own, so that an attribute which only the trees can use is
        tested too. Return the better path, with the trees blended in.
        """
        problem = first.problem
        blended = blend_trees(first)
        if problem.context.is_past_deadline:
            return blended
        masks, importance, _, outputs, _ = first.steps[find_best_step(first)]
        assert outputs is not None
        by_rank = np.argsort(first.ranks)
        candidates = by_rank[problem.is_feasible[by_rank]]
        is_missed = find_missed_attributes(first.folds, outputs, masks[FINAL_PATH], candidates)
        if not is_missed.any():
            return blended

        # The old prior missed them too, so they get the highest importance in the new one.
        priors = np.where(is_missed, importance.max(axis=1, keepdims=True), importance * masks)
        union = problem.reduce_groups(masks[FINAL_PATH] | is_missed, np.logical_or)
        # With the same sizes on both paths, a request for one of them changes neither.
        size = min(first.sizes[first.sizes >= problem.count_items(union)], default=first.sizes[0])
        priority = problem.compute_priority(priors + is_missed)
        masks = problem.rank_items(priority, then_by=first.steps[0].importance) < size
        # The same scaling keeps the losses comparable.
        arguments = first.folds, normalize_l1(priors), masks, first.requested_size
        retry = blend_trees(self._eliminate(problem, *arguments, tune_scaling=False))
        return blended.concatenate(retry) if _is_better(retry, blended) else blended


def compute_importance_prior(data: Dataset, context: RunContext) -> np.ndarray:
    """Average ReliefF and univariate R² into (n_attributes,) importances that sum to 1."""
    data = subsample_by_weight(data)
    sample = sample_rows(data, MAX_PRIOR_ROWS)
    if not data.is_classification:  # Outlying targets would otherwise dominate the scores.
        (ranks,) = Basis.from_values(sample.target[:, None], n_levels=np.zeros(1, np.intp)).columns
        sample = replace(sample, target=ranks)
    relieff = ReliefF().compute_scores(sample, context.n_jobs, resolves_ties=False)
    relieff = np.maximum(relieff, 0) ** 2  # squared, like R²
    mean = (normalize_l1(relieff) + normalize_l1(compute_univariate_r2(data))) / 2
    uniform = UNIFORM_PRIOR_WEIGHT / data.n_attributes
    return normalize_l1((1 - UNIFORM_PRIOR_WEIGHT) * mean + uniform)


def _is_better(retry: Elimination, first: Elimination) -> bool:
    """Test whether the best step of `retry` beats that of `first`, after the penalty."""
    first_step, retry_step = find_best_step(first), find_best_step(retry)
    outputs = np.stack([first.outputs[first_step], retry.outputs[retry_step]])
    sizes = np.array([first.sizes[first_step], retry.sizes[retry_step]])
    losses = CandidateLosses(first.folds, first.jackknife, outputs)
    _, increase = losses.estimate_loss_increases(0, sizes)
    saving = first.relative_costs[first_step] - retry.relative_costs[retry_step]
    return bool(increase < losses.full_penalty * saving)
