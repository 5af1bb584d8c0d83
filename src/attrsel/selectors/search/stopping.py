"""The steps of a backward elimination, their validation losses, and the step to stop at.

`select_step` minimizes the estimated loss increase plus a penalty that is proportional to the cost
of the subset. By default every item costs 1. `backward` defines paths and steps.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from attrsel.data.encoding import encode_one_hot
from attrsel.data.scaling import TINY
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.saliency import normalize_l1
from attrsel.metrics.decisions import (
    NO_DECISION_WEIGHTS,
    THRESHOLD_METRICS,
    apply_decision_weights,
    choose_decision_weights,
)
from attrsel.metrics.scores import ScoredRows
from attrsel.selectors.problem import COST_TOLERANCE_FACTOR, SelectionProblem
from attrsel.selectors.selection import EliminationPath, Selection
from attrsel.stats.significance import SIGNIFICANCE_LEVEL, Jackknife, compute_chance_p_value

# Indices into an axis of n_paths: one path per inner fold, then the final path.
FOLD_PATHS = slice(0, -1)
FINAL_PATH = -1

# The prior standard deviation of a loss increase, as a fraction of `_compute_distances`. On the
# benchmarks, 0.35 to 0.5 do equally well.
PRIOR_RELATIVE_STD = 0.4
# A small shift d raises a mean absolute error e by about this times d² / 2e: 0.64 for normal
# errors, and 1 for Laplace errors.
ABSOLUTE_ERROR_CURVATURE = 0.8

# Without a penalty, irrelevant attributes stay by chance. That for all attributes is this factor ×
# the dummy loss × (minimum loss / dummy loss) to this power, so it is smaller on an easy table.
FULL_PENALTY_FACTOR = 0.048
PENALTY_EXPONENT = 0.25
# An item's penalty is its share among at most this many, or among thousands it would be next to 0.
MAX_ITEMS_PER_PENALTY = 150

LOSS_METRICS = ("sa", "mae", "accuracy", "log_loss")  # The loss is a less noisy form of these.
# By any other metric, a step may trail the best by this fraction of the gain over the last step,
NEGLIGIBLE_SCORE_FRACTION = 0.01
# or by this many standard errors. Larger subsets are safer, so they are harder to rule out.
STANDARD_ERRORS_IF_SMALLER = 1.0
STANDARD_ERRORS_IF_LARGER = 2.0

SIGNAL_LEVEL = SIGNIFICANCE_LEVEL / 2  # halved, as the tested step was chosen on the same rows
TIE_BREAK_WEIGHT = 1e-3  # of an earlier elimination's importances, for attributes a later one lacks
N_INITIAL_STEPS = 6  # for another learner; on 32 attributes, each halves the subset
MAX_BISECTIONS = 3
SMOOTHING = 1e-3  # of predicted probabilities: a tree can predict 0, which has no logarithm


class CandidateLosses:
    """The validation losses of some subsets, from (n_candidates, n_held_out, n_outputs) `outputs`.

    The loss is the absolute error of the encoded target, or half the Brier score, which a few
    confident mistakes cannot dominate as they do log loss.
    """

    def __init__(self, folds: EncodedFolds, jackknife: Jackknife, outputs: np.ndarray) -> None:
        self._is_classification = folds.data.is_classification
        self._jackknife = jackknife
        self._weights = folds.pooled_weights
        self.predictions = folds.decode_outputs(outputs)  # (n_candidates, n_held_out[, n_classes])
        # The last axis of these three has n_classes elements, or 1.
        if self._is_classification:
            self._fitted = self.predictions
            self._actual = encode_one_hot(folds.pooled_targets, folds.data.n_classes).astype(float)
            self._dummy = self._weights @ self._actual
        else:
            self._fitted = outputs.astype(float)
            self._actual = folds.pooled_targets[:, None]
            self._dummy = np.median(self._actual, axis=0)
        self._row_losses = self._compute_row_losses(self._fitted)
        self.losses = self._row_losses @ self._weights  # (n_candidates,)
        self.dummy_loss = float(self._compute_row_losses(self._dummy) @ self._weights)

    @property
    def full_penalty(self) -> float:
        """The complexity penalty for keeping all attributes."""
        min_loss = self.losses.min()
        dummy_loss = max(self.dummy_loss, min_loss, TINY)
        return float(FULL_PENALTY_FACTOR * dummy_loss * (min_loss / dummy_loss) ** PENALTY_EXPONENT)

    def measure_loss_increases(self, reference: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each candidate's loss minus that of `reference`, and its standard error."""
        increases = self.losses - self.losses[reference]
        deviations = self._row_losses - self._row_losses[reference] - increases[:, None]
        # Dependent rows are in the same block.
        blocks = encode_one_hot(self._jackknife.block_ids, self._jackknife.n_blocks)
        return increases, np.linalg.norm((deviations * self._weights) @ blocks, axis=1)

    def estimate_loss_increases(self, reference: int, sizes: np.ndarray) -> np.ndarray:
        """Return the posterior mean loss increase over `reference` of subsets of these `sizes`.

        On few rows the measured increase is mostly noise, and trusting it would drop too much. The
        distance between two subsets' predictions is far more precise, and equals the increase if
        the larger one predicts the truth. So it is the prior, which the measurement updates.
        """
        increases, standard_errors = self.measure_loss_increases(reference)
        distances = self._compute_distances(self._fitted, reference)
        # The part of the reference's distance from the dummy that is a gain: 0 if it fitted noise.
        gain = self.dummy_loss - self.losses[reference]
        reliability = np.clip(gain / (self._compute_distances(self._dummy, reference) + TINY), 0, 1)
        prior_means = np.sign(sizes[reference] - sizes) * reliability * distances
        prior_variances = (PRIOR_RELATIVE_STD * distances) ** 2
        weights = prior_variances / (prior_variances + standard_errors**2 + TINY)
        return weights * increases + (1 - weights) * prior_means

    def _compute_row_losses(self, fitted: np.ndarray) -> np.ndarray:
        errors = fitted - self._actual
        if self._is_classification:
            return np.einsum("...c,...c->...", errors, errors) / 2
        return np.abs(errors[..., 0])

    def _compute_distances(self, fitted: np.ndarray, reference: int) -> np.ndarray:
        """Return the loss increase of `fitted` if the predictions of `reference` were the truth."""
        shifts = fitted - self._fitted[reference]
        squares = np.einsum("...c,...c->...", shifts, shifts)
        if self._is_classification:
            return squares @ self._weights / 2
        error = self.losses.min()
        # Like the absolute error, this is quadratic in small shifts and linear in large ones.
        return (ABSOLUTE_ERROR_CURVATURE * (np.sqrt(error**2 + squares) - error)) @ self._weights


class Step(NamedTuple):
    masks: np.ndarray  # (n_paths, n_attributes)
    importance: np.ndarray  # (n_paths, n_attributes) float32
    outputs: np.ndarray  # (n_held_out, n_outputs), from each fold's subset
    final_outputs: np.ndarray | None  # the same from the final path's subset, if it has networks
    tree_outputs: np.ndarray  # of each fold's trees; `outputs` if there are none


@dataclass(frozen=True)
class Elimination:
    """All steps of a backward elimination, from the largest subset to the smallest."""

    problem: SelectionProblem
    folds: EncodedFolds
    steps: list[Step]
    ranks: np.ndarray  # (n_attributes,): 0 for the attribute that the final path drops last
    initial_importances: np.ndarray  # (n_networks, n_attributes), at the first step
    requested_size: int | None
    tree_weight: float = 0.0  # of the trees in the steps' outputs

    @cached_property
    def sizes(self) -> np.ndarray:
        """(n_steps,) subset sizes, in items."""
        return np.array([self.problem.count_items(step.masks[FINAL_PATH]) for step in self.steps])

    @cached_property
    def costs(self) -> np.ndarray:
        return (self.ranks < self.sizes[:, None]) @ self.problem.costs

    @cached_property
    def relative_costs(self) -> np.ndarray:
        """(n_steps,) strictly decreasing costs, in units that are charged the full penalty."""
        costs, is_feasible = self.problem.positive_costs, self.problem.is_feasible
        fraction = min(MAX_ITEMS_PER_PENALTY / self.problem.count_items(is_feasible), 1)
        return (self.ranks < self.sizes[:, None]) @ costs / (fraction * costs @ is_feasible)

    @cached_property
    def outputs(self) -> np.ndarray:
        """(n_steps, n_held_out, n_outputs), from each fold's largest subset within the step's cost.

        If all attributes cost the same, that is the fold's subset at the same step.
        """
        costs = np.array([step.masks @ self.problem.positive_costs for step in self.steps])
        limits = costs[:, FINAL_PATH, None, None] * COST_TOLERANCE_FACTOR
        # Costs decrease, so the count of steps above a limit is the first step within it.
        fold_steps = np.count_nonzero(costs[:, FOLD_PATHS] > limits, axis=1)  # (n_steps, n_folds)
        outputs = np.stack([step.outputs for step in self.steps])
        by_fold = np.split(outputs, np.cumsum(self.folds.held_out_counts)[:-1], axis=1)
        return np.hstack([rows[steps] for rows, steps in zip(by_fold, fold_steps.T, strict=True)])

    @cached_property
    def jackknife(self) -> Jackknife:
        return Jackknife(self.folds.data, self.folds.splits)

    @cached_property
    def step_losses(self) -> CandidateLosses:
        return CandidateLosses(self.folds, self.jackknife, self.outputs)

    @cached_property
    def scores(self) -> np.ndarray:
        """(n_steps, n_weightings): the selection metric on all rows, then on each resample."""
        rows = self.jackknife.resampled
        return np.array(
            [self.compute_score(rows, values) for values in self.step_losses.predictions]
        )

    @cached_property
    def _decision_weights(self) -> np.ndarray:
        if self.problem.metric_key not in THRESHOLD_METRICS:
            return NO_DECISION_WEIGHTS
        best = self.step_losses.predictions[np.argmin(self.step_losses.losses)]
        return choose_decision_weights(self.problem.selection_metric, self.jackknife.rows, best)

    def compute_score(self, rows: ScoredRows, predictions: np.ndarray) -> np.ndarray:
        """Apply the selection metric, after any decision threshold, which all steps share."""
        decisions = apply_decision_weights(predictions, self._decision_weights)
        return self.problem.selection_metric.compute(rows, decisions)

    def compute_standard_errors(self, scores: np.ndarray) -> np.ndarray:
        return np.sqrt([self.jackknife.estimate_variance(row).by_block for row in scores])

    def concatenate(self, later: Self) -> Self:
        """Join the steps that are larger than the first of `later` to all steps of `later`."""
        size = later.sizes[0]
        tie_break = TIE_BREAK_WEIGHT * self.initial_importances.mean(axis=0)
        return replace(
            later,
            steps=self.steps[: np.count_nonzero(self.sizes > size)] + later.steps,
            ranks=self.problem.merge_ranks(later.ranks, size, self.ranks),
            initial_importances=normalize_l1(later.initial_importances + tie_break),
        )

    def to_selection(self, step: int) -> Selection:
        path = EliminationPath(
            ranks=self.ranks,
            counts=self.sizes,
            costs=self.costs,
            metric=self.problem.metric_key,
            scores=np.nan_to_num(self.scores[:, 0]),
            standard_errors=self.compute_standard_errors(self.scores),
            losses=self.step_losses.losses,
            chosen_step=step,
        )
        p_value = compute_chance_p_value(self.jackknife, self.step_losses.predictions[step])
        return Selection(
            mask=path.get_mask(step),
            importance=self.initial_importances.mean(axis=0),
            importance_std=self.initial_importances.std(axis=0),
            ranks=self.ranks,
            path=path,
            finds_signal=p_value < SIGNAL_LEVEL,
        )


def select_step(elimination: Elimination, tolerance: float) -> Selection:
    """Stop at the requested size, or else at the best step, or up to `tolerance` beyond it."""
    if (size := elimination.requested_size) is not None:
        return elimination.to_selection(int(np.argmin(np.abs(elimination.sizes - size))))
    step = find_best_step(elimination)
    if tolerance:
        step = _apply_tolerance(elimination, tolerance, find_allowed_steps(elimination)[0], step)
    return elimination.to_selection(step)


def find_allowed_steps(elimination: Elimination) -> np.ndarray:
    """Return the feasible steps that do not score significantly below the best.

    For `LOSS_METRICS` the score is not tested, since the step is chosen by that loss.
    """
    problem = elimination.problem
    steps = problem.find_feasible_subsets(elimination.sizes, elimination.costs)
    if problem.metric_key in LOSS_METRICS or np.isnan(elimination.scores[:, 0]).any():
        return steps
    scores = problem.selection_metric.sign * elimination.scores
    best = steps[np.argmax(scores[steps, 0])]
    deficits = scores[best] - scores
    n_errors = np.where(steps < best, STANDARD_ERRORS_IF_LARGER, STANDARD_ERRORS_IF_SMALLER)
    margins = n_errors * elimination.compute_standard_errors(deficits[steps])
    margins = np.maximum(margins, NEGLIGIBLE_SCORE_FRACTION * deficits[-1, 0])
    return steps[deficits[steps, 0] <= margins]


def find_best_step(elimination: Elimination) -> int:
    """Return the allowed step with the lowest estimated loss increase plus penalty."""
    steps = find_allowed_steps(elimination)
    losses = elimination.step_losses
    # The estimate is most precise between similar subsets, so each minimum becomes the reference.
    while True:
        increases = losses.estimate_loss_increases(steps[0], elimination.sizes)[steps]
        best = np.argmin(increases + losses.full_penalty * elimination.relative_costs[steps])
        if best == 0:
            return int(steps[0])
        steps = steps[best:]


def _apply_tolerance(elimination: Elimination, tolerance: float, first: int, best: int) -> int:
    """Return the last step that scores within `tolerance` of both the steps `first` and `best`."""
    from scipy.optimize import isotonic_regression

    scores = elimination.problem.selection_metric.sign * elimination.scores[:, 0]
    if np.isnan(scores).any():
        return best
    # The fit is monotone, so that no step passes by chance.
    fitted = isotonic_regression(scores[best:], increasing=False).x
    deficits = max(fitted[0], scores[first]) - fitted
    is_within = (deficits <= tolerance) & (elimination.sizes[best:] > 0)
    return best + max(int(is_within.sum()) - 1, 0)


def select_step_by_learner(elimination: Elimination, tolerance: float, n_folds: int) -> Selection:
    """Apply `select_step` to the losses of `problem.learner` on the first `n_folds` inner folds.

    The learner may be slow. So it is fitted at a few steps that span the path, and then at up to
    `MAX_BISECTIONS` midpoints between the chosen step and the next fitted one.
    """
    problem = elimination.problem
    # No log transform: the learner's errors count in the target's original units.
    splits = elimination.folds.splits[:n_folds]
    folds = EncodedFolds.from_splits(elimination.folds.data, splits, "standard")
    paths = [*range(n_folds), FINAL_PATH]

    def refit_steps(indices: list[int]) -> dict[int, Step]:
        steps = [elimination.steps[index] for index in indices]
        masks = np.stack([step.masks[:n_folds] for step in steps], axis=1)
        all_outputs = predict_learner_outputs(problem, folds, masks)
        return {
            index: Step(step.masks[paths], step.importance[paths], outputs, None, outputs)
            for index, step, outputs in zip(indices, steps, all_outputs, strict=True)
        }

    fitted = refit_steps(_choose_initial_steps(elimination))
    n_bisections = MAX_BISECTIONS if elimination.requested_size is None else 0
    while True:
        indices = sorted(fitted)
        steps = [fitted[index] for index in indices]
        selection = select_step(replace(elimination, folds=folds, steps=steps), tolerance)
        assert selection.path is not None
        chosen, *later = indices[selection.path.chosen_step :]
        middle = (chosen + min(later, default=chosen)) // 2
        if middle == chosen or not n_bisections or problem.context.is_past_deadline:
            return selection
        fitted |= refit_steps([middle])
        n_bisections -= 1


def _choose_initial_steps(elimination: Elimination) -> list[int]:
    """Return log-spaced steps, plus the last, the requested and the first within `max_cost`."""
    sizes = elimination.sizes
    targets = np.geomspace(sizes[0], max(sizes[-1], 1), N_INITIAL_STEPS)
    targets = np.append(targets, [sizes[-1], elimination.requested_size or sizes[0]])
    nearest = np.abs(sizes - targets[:, None]).argmin(axis=1)
    first_within_cost = np.argmax(elimination.problem.is_within_max_cost(elimination.costs))
    return np.union1d(nearest, first_within_cost).tolist()


def predict_learner_outputs(
    problem: SelectionProblem, folds: EncodedFolds, fold_masks: Iterable[np.ndarray]
) -> np.ndarray:
    """Fit `problem.learner` to each fold's (n_subsets, n_attributes) masks.

    Return its predictions encoded as network outputs: (n_subsets, n_held_out, n_outputs).
    """
    outputs = []
    for fold, (split, masks) in enumerate(zip(folds.splits, fold_masks, strict=True)):
        predictions = problem.learner.predict_subsets(folds.data, split, masks, problem.context)
        if (scaling := folds.encoders[fold].target_scaling) is not None:
            outputs.append(scaling.transform(predictions[..., None]))
        else:
            n_classes = predictions.shape[-1]
            logits = np.log((1 - SMOOTHING) * predictions + SMOOTHING / n_classes)
            # Two classes have one output: the log-odds of the second.
            outputs.append(logits if n_classes > 2 else logits[..., -1:] - logits[..., :1])
    return np.concatenate(outputs, axis=1)
