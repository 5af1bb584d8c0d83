"""Forward selection among an elimination's best attributes.

An elimination keeps attributes that work together, and the last few of them need not be the best
few alone. Forward selection finds those, but it cannot see an interaction, and on few rows it
follows noise. So the elimination's next attribute is added unless another is clearly better.
"""

from dataclasses import replace

import numpy as np

from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.training import NetworkSettings
from attrsel.selectors.problem import COST_TOLERANCE_FACTOR
from attrsel.selectors.search.stopping import CandidateLosses, Elimination, find_best_step
from attrsel.selectors.search.trees import FoldTrees
from attrsel.selectors.search.untuned import UntunedNetworks

MAX_CANDIDATES = 12  # All attributes as candidates take three times as long, and gain nothing.
MAX_STEPS = 6  # Beyond this size the elimination's order is as good.
MIN_TREE_WEIGHT = 0.5  # Trees take most of the time, so they join only where they lead.
MIN_STANDARD_ERRORS = 0.5  # by which a candidate must beat the elimination's next item


def reorder_by_forward_selection(
    elimination: Elimination, settings: NetworkSettings
) -> Elimination:
    """Reorder the final path within its best step, whose subset and validation loss then stand."""
    problem = elimination.problem
    n_required = problem.n_required
    size = min(int(elimination.sizes[find_best_step(elimination)]), n_required + MAX_CANDIDATES)
    is_used = elimination.ranks < size
    ranks, costs = elimination.ranks[is_used], problem.positive_costs[is_used]
    data = problem.data.select_attributes(is_used)
    scaling_method = elimination.folds.scaling_method
    folds = EncodedFolds.from_splits(data, elimination.folds.splits, scaling_method)
    networks = UntunedNetworks(folds, settings, problem.context)
    tree_weight = elimination.tree_weight
    trees = FoldTrees.from_folds(folds, problem.context) if tree_weight >= MIN_TREE_WEIGHT else None

    def predict_outputs(subsets: np.ndarray) -> np.ndarray:
        outputs = networks.predict_outputs(subsets)
        if trees is not None:
            _, tree_outputs = trees.fit(np.tile(subsets, (len(folds), 1, 1)))
            outputs += tree_weight * (tree_outputs - outputs)
        return outputs

    order = list(range(size))  # An item is identified by its rank in the elimination.
    for count in range(n_required, min(n_required + MAX_STEPS, size - 1)):
        if problem.context.has_reduced_budget or problem.context.is_past_deadline:
            break
        items = ranks == np.array(order[count:])[:, None]  # (n_candidates, n_used)
        subsets = items | np.isin(ranks, order[:count])
        losses = CandidateLosses(folds, elimination.jackknife, predict_outputs(subsets))
        increases, standard_errors = losses.measure_loss_increases(0)
        is_better = increases < -MIN_STANDARD_ERRORS * standard_errors
        # The elimination has weighed costs, so a more expensive item may not overtake.
        is_better &= items @ costs <= COST_TOLERANCE_FACTOR * items[0] @ costs
        best = np.argmin(increases * is_better)  # 0 if none is better
        order.insert(count, order.pop(count + best))

    new_ranks = elimination.ranks.copy()
    new_ranks[is_used] = np.argsort(order)[ranks]
    return replace(elimination, ranks=new_ranks)
