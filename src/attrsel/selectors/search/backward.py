"""Backward elimination: train networks, drop the least important attributes, and repeat.

A *path* is a sequence of shrinking subsets, and a *step* is one subset size. Scoring a subset on
the rows that chose it would favour small subsets, so several paths advance together:

- Each inner fold ranks the attributes on its training set, and scores the subsets on its validation
  set. `stopping` chooses the step from these losses. They also adapt the weight decay `alpha`, so
  they do not estimate accuracy.
- The final path ranks by the networks of all folds, and supplies the subset that is returned.
"""

import copy
from dataclasses import dataclass, replace

import numpy as np

from attrsel.data.scaling import TINY
from attrsel.learners.mlp.networks import NetworkBatch
from attrsel.learners.mlp.saliency import (
    SALIENCY_MEASURES,
    SaliencyInputs,
    compute_saliency,
    normalize_l1,
)
from attrsel.learners.mlp.training import compute_attribute_scales, train_networks
from attrsel.learners.mlp.tuning import MAX_ALPHA, MIN_ALPHA, HyperparameterSearch
from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.search.redundancy import AttributeCorrelations, can_measure_redundancy
from attrsel.selectors.search.stopping import FINAL_PATH, FOLD_PATHS, Elimination, Step
from attrsel.selectors.search.trees import FoldTrees, compute_tree_share
from attrsel.utils.randomness import RandomStream, create_rng

MAX_SINGLE_STEP_SIZE = 24  # From this subset size down, a step drops one item.
# (size above which it applies, fraction dropped in a step). Wider tables have more pure noise.
# This schedule takes 20,000 attributes down to none in 40 steps.
DROP_SCHEDULE = ((1000, 0.5), (100, 0.35), (MAX_SINGLE_STEP_SIZE, 0.15))
FAST_DROP_FRACTION = 0.5  # on a reduced budget, or past the deadline

# Indices among the networks of one fold; see `PathNetworks`.
FOLD_NETWORKS = slice(0, 2)
FINAL_NETWORK = 2

ALPHA_FACTORS = (2.0, 0.5)  # far enough apart for the validation losses to differ
MAX_ALPHA_CHANGE = 1.3  # a factor per step; small, because each comparison is noisy
SIGNIFICANT_GAIN = 2.0  # in standard errors
# The fraction of the initial weights that is added before each training. Hidden units that have
# decayed to 0 would otherwise have no gradient, and more would undo the warm start.
PERTURBATION = 0.15
WARM_START_MAX_ITER = 25
PRIOR_WEIGHT = 0.3  # of the normalised prior; the saliency has a weight of 1
# Importances are noisier in classification, so they scale the inputs less. Tuned on the benchmarks.
CLASSIFICATION_SCALE_EXPONENT = 0.6


@dataclass(frozen=True)
class RankingConfig:
    """How an elimination ranks the attributes: by a saliency measure, by fixed scores, or both."""

    measure: str | None = None
    prior: np.ndarray | None = None  # (n_paths, n_attributes) fixed scores
    rescale: bool = False  # Scale inputs by importance, so that important ones decay less.
    tie_breaker: np.ndarray | None = None  # (n_paths, n_attributes)
    discount_redundancy: bool = False  # needs `measure`; see `AttributeCorrelations`
    add_trees: bool = False  # to the importances; needs `measure`. See also `blend_trees`.


def eliminate(
    problem: SelectionProblem,
    tuned: HyperparameterSearch,
    config: RankingConfig,
    requested_size: int | None,
    initial_masks: np.ndarray | None = None,
) -> Elimination:
    """Shrink every path to the required attributes, with one step at `requested_size`.

    The paths start from the (n_paths, n_attributes) `initial_masks`, or from all attributes. The
    networks take their layer sizes and initial `alpha` from `tuned`.
    """
    networks = PathNetworks(problem, tuned, config, initial_masks)
    if config.rescale:
        networks.train()  # unscored: gives the first step its input scales and a warm start
    steps = [networks.train()]
    importances = networks.importance_by_network
    while (size := networks.subset_size) > problem.n_required:
        next_size = _choose_next_size(problem, size)
        if requested_size is not None and next_size < requested_size < size:
            branch = copy.copy(networks)  # so that a requested size does not change the ranks
            branch.shrink_subsets(requested_size)
            steps.append(branch.train())
        networks.shrink_subsets(next_size)
        steps.append(networks.train())
    return Elimination(problem, tuned.folds, steps, networks.ranks, importances, requested_size)


def _choose_next_size(problem: SelectionProblem, size: int) -> int:
    """Follow `DROP_SCHEDULE`, down to the required size."""
    context = problem.context
    fraction = next((fraction for bound, fraction in DROP_SCHEDULE if size > bound), 0.0)
    if context.is_past_deadline or (context.has_reduced_budget and size > MAX_SINGLE_STEP_SIZE):
        fraction = FAST_DROP_FRACTION
    return max(size - max(1, int(size * fraction)), problem.n_required)


class PathNetworks:
    """The subsets of all paths at the current step, and the networks that are trained on them.

    Each inner fold has up to three networks, and all are trained in one batch:

    - `FOLD_NETWORKS`: two on the fold's subset, with a higher and a lower `alpha`. Their mean
      predicts the validation set. `alpha` moves towards the one with the lower loss, since
      smaller subsets need less weight decay.
    - `FINAL_NETWORK`, if `config` has a measure: one on the final path's subset.
    """

    def __init__(
        self,
        problem: SelectionProblem,
        tuned: HyperparameterSearch,
        config: RankingConfig,
        initial_masks: np.ndarray | None,
    ) -> None:
        self._problem = problem
        self._config = config
        self._folds = folds = tuned.folds
        self._alpha_is_fixed = tuned.settings.alpha is not None
        self._correlations: AttributeCorrelations | None = None
        self._trees = FoldTrees.from_folds(folds, problem.context) if config.add_trees else None

        factors = [1.0, 1.0] if self._alpha_is_fixed else list(ALPHA_FACTORS)
        if config.measure:
            factors.append(1.0)
        # These arrays are (n_networks,), ordered by fold.
        self._fold_indices, roles = np.divmod(np.arange(len(folds) * len(factors)), len(factors))
        self._path_indices = np.where(roles == FINAL_NETWORK, FINAL_PATH, self._fold_indices)
        self._alpha_factors = np.tile(factors, len(folds))

        shape = len(folds) + 1, problem.data.n_attributes  # one row per path
        self.masks = np.ones(shape, bool) if initial_masks is None else initial_masks
        self.importance = np.ones(shape) if config.prior is None else config.prior
        self.importance_by_network = self.importance[[FINAL_PATH]]  # until a measure replaces it
        # The final path's ranks. An attribute's is fixed once it is dropped.
        self.ranks = problem.rank_items(self.masks[FINAL_PATH] * 1, self.importance[FINAL_PATH])

        # Like the model's members, the folds divide the nearly tied hyperparameters among them.
        by_fold = tuned.sample_members(len(self._folds))
        members = [by_fold[fold] for fold in self._fold_indices]
        self._alphas = np.array([member.alpha for member in members])
        linear_gains = np.array([member.linear_gain for member in members])
        self._networks = self._folds.initialize_networks(
            np.array([member.hidden_layer_sizes for member in members]),
            create_rng(self._problem.context.seed, RandomStream.PATH_WEIGHTS),
            linear_gains if tuned.settings.linear_path else None,
            self.masks[self._path_indices],
        )
        is_nonlinear = self._networks.architecture.is_nonlinear
        self._perturbation = PERTURBATION * self._networks.weights * is_nonlinear
        self._training = tuned.settings.build_training_config(self._problem.context)

    @property
    def subset_size(self) -> int:
        """The number of items, which is equal on all paths."""
        return self._problem.count_items(self.masks[FINAL_PATH])

    def train(self) -> Step:
        """Retrain on the current subsets from the last weights; update `alpha` and `importance`."""
        measure = self._config.measure
        trained = train_networks(
            self._folds,
            NetworkBatch(self._networks.architecture, self._networks.weights + self._perturbation),
            self._fold_indices,
            self._alphas * self._alpha_factors,
            self._training,
            self._compute_input_scales(),
            self._problem.context.n_jobs,
            with_sensitivity=measure == "sensitivity",
        )
        self._networks = trained.networks
        self._training = self._training.limit_iterations(WARM_START_MAX_ITER)

        by_role = self._folds.pool_outputs(trained.outputs)  # (n_per_fold, n_held_out, n_outputs)
        if not self._alpha_is_fixed:
            self._adapt_alpha(by_role[FOLD_NETWORKS])
        outputs = by_role[FOLD_NETWORKS].mean(axis=0)
        tree_outputs, share = outputs, 0.0
        if self._trees is not None and self.subset_size:
            self._trees, (tree_outputs,) = self._trees.fit(self.masks[FOLD_PATHS, None])
            share = compute_tree_share(self._folds, outputs, tree_outputs)
        if measure == "sensitivity":
            self._update_importance(trained.sensitivity, share)
        elif measure:
            self._update_importance(self._compute_saliency(measure), share)
        final_outputs = by_role[FINAL_NETWORK].copy() if measure else None
        importance = self.importance.astype(np.float32)
        return Step(self.masks, importance, outputs, final_outputs, tree_outputs)

    def shrink_subsets(self, size: int) -> None:
        """Reduce each path's subset to its `size` items of highest priority."""
        ranks = self._rank_attributes(self.importance)
        data = self._folds.data
        mask = self.masks[FINAL_PATH]
        if self._config.discount_redundancy and can_measure_redundancy(data, mask):
            self._correlations = self._correlations or AttributeCorrelations(data, self.masks)
            variance = self._correlations.compute_unique_variance(ranks, self.subset_size)
            # Redundancy within a feature group does not lower its importance.
            variance = self._problem.reduce_groups(variance, np.maximum)
            ranks = self._rank_attributes(self.importance * np.sqrt(variance))
        self.ranks = np.where(mask, ranks[FINAL_PATH], self.ranks)
        self.masks = ranks < size

    def _rank_attributes(self, importance: np.ndarray) -> np.ndarray:
        """Return (n_paths, n_attributes) ranks, with the dropped attributes last."""
        priority = np.where(self.masks, self._problem.compute_priority(importance), -np.inf)
        return self._problem.rank_items(priority, then_by=self._config.tie_breaker)

    def _compute_input_scales(self) -> np.ndarray:
        """Return (n_networks, n_attributes) scales, with 0 for a dropped attribute."""
        if not self._config.rescale:
            return self.masks[self._path_indices]
        scales = compute_attribute_scales(self.importance, self.masks)
        if self._folds.data.is_classification:
            scales = scales**CLASSIFICATION_SCALE_EXPONENT
        return scales[self._path_indices]

    def _adapt_alpha(self, outputs: np.ndarray) -> None:
        """Move `alpha` towards the better of `FOLD_NETWORKS`, fully only on a significant gain."""
        folds = self._folds
        high_alpha_losses, low_alpha_losses = folds.compute_row_losses(outputs)
        gains = low_alpha_losses - high_alpha_losses  # (n_held_out,)
        standard_error = gains.std() / np.sqrt(folds.n_distinct_held_out)
        change = np.tanh(gains @ folds.pooled_weights / (SIGNIFICANT_GAIN * standard_error + TINY))
        self._alphas = np.clip(self._alphas * MAX_ALPHA_CHANGE**change, MIN_ALPHA, MAX_ALPHA)

    def _update_importance(self, by_network: np.ndarray, tree_share: float) -> None:
        """Average the (n_networks, n_attributes) saliencies by path, and add the other terms."""
        self.importance_by_network = by_network
        by_fold = by_network.reshape(len(self._folds), -1, by_network.shape[1])
        final_importance = by_fold[:, FINAL_NETWORK].mean(axis=0)
        self.importance = np.vstack([by_fold[:, FOLD_NETWORKS].mean(axis=1), final_importance])
        if self._trees is not None:
            by_fold = self._trees.compute_importance()
            gains = np.vstack([by_fold, by_fold.mean(axis=0)]) * self.masks
            # A gain is a variance, and a saliency is a standard deviation.
            self.importance += tree_share * (normalize_l1(np.sqrt(gains)) - self.importance)
        if self._config.prior is not None:
            self.importance += PRIOR_WEIGHT * normalize_l1(self._config.prior * self.masks)

    def _compute_saliency(self, measure: str) -> np.ndarray:
        """Return (n_networks, n_attributes) saliencies."""
        folds = self._folds
        if not SALIENCY_MEASURES[measure].needs_rows:
            statistics = folds.input_statistics[self._fold_indices]
            inputs = SaliencyInputs.from_networks(
                self._networks, statistics, folds.data.is_classification
            )
            return compute_saliency(measure, inputs)
        by_fold = []
        for fold in range(len(folds)):
            inputs = folds.build_saliency_inputs(self._networks[self._fold_indices == fold], fold)
            # The validation set scores the fold's path, so only `FINAL_NETWORK` may rank on it.
            values = compute_saliency(measure, replace(inputs, held_out_rows=inputs.training_rows))
            if SALIENCY_MEASURES[measure].needs_held_out_rows:
                values[FINAL_NETWORK] = compute_saliency(measure, inputs)[FINAL_NETWORK]
            by_fold.append(values)
        return np.concatenate(by_fold)
