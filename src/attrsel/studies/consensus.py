"""The subset to name, from the selection on all rows and those of the outer folds.

The reported score is that of the folds' subsets, so the named subset should resemble them. Which of
several similar attributes one run prefers, and where it stops, is partly chance. The folds' scores
are never used, and their sizes do not affect the order, so `keep` names the same subsets.
"""

from dataclasses import replace

import numpy as np

from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.selection import Selection


def use_median_ranks(
    selection: Selection, fold_ranks: np.ndarray, problem: SelectionProblem
) -> Selection:
    """Take the ranking that is closest to all others. `fold_ranks` is (n_folds, n_attributes).

    A mean of the ranks would put two interchangeable attributes together, and keep both or neither.
    """
    path = selection.path
    assert path is not None
    rankings = np.vstack([path.ranks, fold_ranks])
    logarithms = np.log1p(rankings)  # so that the first ranks matter most
    distances = [np.abs(logarithms - ranking).sum() for ranking in logarithms]
    ranks = rankings[np.argmin(distances)]
    costs = (ranks < path.counts[:, None]) @ problem.costs
    path = replace(path, ranks=ranks, costs=costs)
    return replace(selection, ranks=ranks, path=path).with_step(path.chosen_step)


def use_median_size(
    selection: Selection, fold_masks: np.ndarray, problem: SelectionProblem
) -> Selection:
    """Stop nearest to the median cost of `selection` and the (n_folds, n_attributes) masks."""
    path = selection.path
    assert path is not None
    costs = problem.positive_costs
    median = np.median(np.vstack([selection.mask, fold_masks]) @ costs)
    steps = problem.find_feasible_subsets(path.counts, path.costs).tolist()
    # Of two equally close steps, the first is the larger subset.
    return selection.with_step(
        min(steps, key=lambda step: abs(path.get_mask(step) @ costs - median))
    )
