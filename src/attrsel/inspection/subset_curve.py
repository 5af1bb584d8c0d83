"""Held-out scores of smaller subsets, and of subsets in which a surrogate replaces an attribute.

Each fold fits the learner to the first attributes of its own ranking. So the curve of score against
subset size describes the procedure, and no test row has influenced the subset that predicts it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from attrsel.evaluation.cross_validation import SELECTED, CVResults
from attrsel.evaluation.runner import Runner
from attrsel.inspection.refits import plan_refits, run_refits
from attrsel.metrics.scores import get_metric_info
from attrsel.results.selection_records import CurvePoint, SubsetRecord
from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.selection import EliminationPath, Selection
from attrsel.stats.scoring import Difference, Scorer, Scores

STAGE = "scoring other subsets"
MAX_POINTS = 12  # on the curve; each costs a fit in every fold
# The compact subset is the smallest that loses at most this fraction of the selection's gain.
COMPACT_LOSS_FRACTION = 0.05
MAX_SWAPS = 4
MAX_SELECTED_FOR_SWAPS = 12  # Among more attributes, any one swap has little effect.
# A swap is equivalent if its loss is insignificant, and within this fraction of the range from the
# dummy score to a perfect one. That is one point of accuracy between two balanced classes.
MAX_SWAP_LOSS_FRACTION = 0.02


class Swap(NamedTuple):
    selected: int
    surrogate: int

    def apply(self, mask: np.ndarray) -> np.ndarray:
        swapped = mask.copy()
        swapped[[self.selected, self.surrogate]] = False, True
        return swapped


class SubsetScores(NamedTuple):
    curve: list[CurvePoint]
    compact: SubsetRecord | None
    alternatives: list[SubsetRecord]  # from the equivalent swaps
    surrogates: dict[int, list[int]]  # without those whose swap scored worse


def score_subsets(
    cv_results: CVResults, selection: Selection, surrogates: dict[int, list[int]], runner: Runner
) -> SubsetScores:
    """Score subsets along the path of the final `selection`, and swaps for its `surrogates`."""
    path = selection.path
    if path is None:
        return SubsetScores([], None, [], surrogates)
    plan = cv_results.plan
    trial = plan.trials[SELECTED]
    sizes = _choose_curve_sizes(path)
    problem = SelectionProblem(plan.table.data, trial.constraints)
    swaps = _propose_swaps(selection.mask, problem, surrogates)
    swap_masks = [selection.mask, *(swap.apply(selection.mask) for swap in swaps)] if swaps else []

    refits = plan_refits(trial, plan.folds, cv_results.with_selection, cv_results.with_all)
    functions = []
    for refit, fold in zip(refits, cv_results.with_selection.folds, strict=True):
        masks = np.array([fold.mask, *(fold.ranks < size for size in sizes), *swap_masks])
        functions.append(partial(refit.predict_subsets, masks))
    predictions = run_refits(STAGE, functions, plan.folds.data, runner).decisions
    scorer = Scorer(plan.folds.data, [refit.split for refit in refits], plan.scoring.metrics)
    if not all(map(scorer.can_score, predictions)):
        return SubsetScores([], None, [], surrogates)
    (reference,), by_size, by_swap = np.split(predictions, [1, 1 + len(sizes)])

    def build_record(mask: np.ndarray, loss: Difference) -> SubsetRecord:
        return SubsetRecord(selected=plan.table.get_names(mask), **_to_loss_fields(loss))

    losses = scorer.compare_many(reference, by_size)
    metric = plan.scoring.metrics.primary_metric
    reference_scores, *size_scores = (
        {key: scorer.compute_score(key, predicted) for key in (metric, "mdmre")}
        for predicted in (reference, *by_size)
    )
    curve = []
    for size, refit_scores, loss in zip(sizes, size_scores, losses, strict=True):
        scores = cv_results.scores[SELECTED], reference_scores, refit_scores
        score = _adjust_score(metric, *scores)
        assert score is not None
        mdmre = _adjust_score("mdmre", *scores)
        curve.append(CurvePoint(attributes=size, score=score, mdmre=mdmre, **_to_loss_fields(loss)))
    compact = None
    if size := _choose_compact_size(path, sizes):
        compact = build_record(path.ranks < size, losses[sizes.index(size)])

    alternatives = []
    confirmed = {index: list(others) for index, others in surrogates.items()}
    swap_losses = scorer.compare_many(by_swap[0], by_swap[1:], are_fitted=True) if swaps else []
    for swap, loss in zip(swaps, swap_losses, strict=True):
        if loss.low <= 0 and loss.mean <= MAX_SWAP_LOSS_FRACTION * scorer.score_range:
            alternatives.append(build_record(swap.apply(selection.mask), loss))
        else:
            confirmed[swap.selected].remove(swap.surrogate)
    return SubsetScores(curve, compact, alternatives, confirmed)


def _adjust_score(metric: str, selected: Scores, reference: Scores, refit: Scores) -> float | None:
    """Add a refit's difference from the selection's `reference` refit to the selection's score.

    Refits are smaller than the model and may see fewer rows, so only their differences carry over.
    """
    selected_score, reference_score, score = (
        scores.get(metric) for scores in (selected, reference, refit)
    )
    if selected_score is None or reference_score is None or score is None:
        return None
    return get_metric_info(metric).clip_to_perfect(selected_score + score - reference_score)


def _choose_curve_sizes(path: EliminationPath) -> list[int]:
    """Return all sizes on the path, or log-spaced ones with the chosen size and the next."""
    sizes = path.counts[path.counts > 0]
    if len(sizes) > MAX_POINTS:
        near_choice = sizes[path.chosen_step : path.chosen_step + 2]
        grid = np.geomspace(sizes[-1], sizes[0], MAX_POINTS - len(near_choice))
        nearest = np.abs(np.log(sizes / grid[:, None])).argmin(axis=1)
        sizes = np.union1d(sizes[nearest], near_choice)[::-1]
    return list(sizes.tolist())


def _choose_compact_size(path: EliminationPath, sizes: list[int]) -> int:
    """Choose by inner losses, so that the held-out score is unbiased; 0 if no size is smaller."""
    loss_by_size = dict(zip(path.counts.tolist(), path.losses.tolist(), strict=True))
    chosen_loss = path.losses[path.chosen_step]
    max_loss = chosen_loss + COMPACT_LOSS_FRACTION * (path.losses[-1] - chosen_loss)
    smaller = [size for size in sizes if size < path.counts[path.chosen_step]]
    acceptable = [size for size in smaller if loss_by_size[size] <= max_loss]
    return min(acceptable, default=max(smaller, default=0))


def _propose_swaps(
    mask: np.ndarray, problem: SelectionProblem, surrogates: dict[int, list[int]]
) -> list[Swap]:
    """List the feasible swaps: each attribute's closest dropped surrogate before any second one."""
    if mask.sum() > MAX_SELECTED_FOR_SWAPS:
        return []
    is_bundled = problem.reduce_groups(np.ones(len(mask)), np.add) > 1

    def is_feasible(swap: Swap) -> bool:
        if mask[swap.surrogate] or problem.required[swap.selected] or is_bundled[list(swap)].any():
            return False
        return bool(problem.is_within_max_cost(swap.apply(mask) @ problem.costs))

    ranked: list[tuple[int, Swap]] = []
    for index, others in surrogates.items():
        ranked += enumerate(filter(is_feasible, (Swap(index, other) for other in others)))
    ranked.sort(key=lambda entry: entry[0])
    return [swap for _, swap in ranked[:MAX_SWAPS]]


def _to_loss_fields(loss: Difference) -> dict[str, float]:
    return {"loss": loss.mean, "loss_low": loss.low, "loss_high": loss.high}
