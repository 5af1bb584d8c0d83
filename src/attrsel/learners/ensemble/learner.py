"""`EnsembleLearner`: add the formula and the trees to the networks, on the networks' own folds."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.learners.base import RunContext
from attrsel.learners.ensemble.model import Blend, BlendedEnsemble
from attrsel.learners.ensemble.weights import choose_weights
from attrsel.learners.formula import fit_formula, train_formulas, tune_formula
from attrsel.learners.mlp.blending import HeldOutOutputs
from attrsel.learners.mlp.ensemble import BestParams
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.learner import FittedEnsemble, NetworkLearner
from attrsel.learners.trees.training import QUICK_FOREST_SIZE, TreeGrower, tune_trees
from attrsel.utils.exceptions import InputError

# A study refits hundreds of subsets. Trees of less weight would hardly change their scores.
MIN_REFIT_TREE_WEIGHT = 0.15


class MemberParams(NamedTuple):
    """What refits reuse, as `BestParams.member_params`."""

    formula_alpha: float
    split_size: int  # of the trees
    blend: Blend
    blend_without_relu: Blend  # for `predict_without`, which refits only the tanh networks

    @classmethod
    def from_best_params(cls, params: BestParams) -> Self:
        alpha, split_size, *blends = params.member_params  # A checkpoint stores tuples as lists.
        blends = [Blend(*blend).drop_minor_trees(MIN_REFIT_TREE_WEIGHT) for blend in blends]
        return cls(alpha, split_size, *blends)


@dataclass(frozen=True)
class EnsembleLearner(NetworkLearner):
    max_ensemble_size = 5  # The other members already average out most of their noise.

    title = "the ensemble"
    short_title = "Ensemble"

    def _fit_ordered(self, data: Dataset, context: RunContext) -> FittedEnsemble:
        fitted = super()._fit_ordered(data, context)
        networks = fitted.ensemble
        if fitted.search is None or fitted.held_out is None or networks.best_params is None:
            raise InputError("The ensemble needs 2 distinct rows, and there is only 1 sample.")
        folds, network_outputs = fitted.held_out
        search = tune_formula(folds, context)
        split_size, tree_outputs = tune_trees(folds, context)
        other_outputs = search.results[search.best].outputs, tree_outputs
        outputs = np.stack([network_outputs, *other_outputs])
        blend = choose_weights(folds, outputs)
        tanh_outputs = fitted.search.average_outputs(fitted.members)[: len(network_outputs)]
        blend_without_relu = choose_weights(folds, np.stack([tanh_outputs, *other_outputs]))

        member_params = MemberParams(search.best.alpha, split_size, blend, blend_without_relu)
        best_params = networks.best_params._replace(member_params=member_params)
        forest = None
        if blend.trees:
            forest = TreeGrower.from_folds(fitted.training_folds, context).fit_forest(split_size)
        ensemble = BlendedEnsemble(
            **vars(replace(networks, best_params=best_params)),
            formula=fit_formula(fitted.training_folds, search.best.alpha, context),
            forest=forest,
            blend=blend,
        )
        held_out = HeldOutOutputs(folds, blend.combine(list(outputs), networks.encoder))
        return fitted._replace(ensemble=ensemble, held_out=held_out)

    def blend_subsets(
        self,
        folds: EncodedFolds,
        params: BestParams,
        masks: np.ndarray,
        outputs: np.ndarray,
        context: RunContext,
    ) -> np.ndarray:
        alpha, split_size, blend, _ = MemberParams.from_best_params(params)
        trees = np.zeros(1)
        if blend.trees:
            grower = TreeGrower.from_folds(folds, context)
            probabilities = grower.estimate_probabilities(masks)
            trees = grower.predict_outputs(probabilities, split_size, QUICK_FOREST_SIZE)
        formulas = train_formulas(folds, alpha, masks, context).outputs
        return blend.combine([outputs, formulas, trees], folds.encoders[0])

    def blend_omissions(
        self,
        folds: EncodedFolds,
        params: BestParams,
        omissions: np.ndarray,
        outputs: np.ndarray,
        context: RunContext,
    ) -> np.ndarray:
        alpha, split_size, _, blend = MemberParams.from_best_params(params)
        trees = np.zeros(1)
        if blend.trees:
            grower = TreeGrower.from_folds(folds, context)
            trees = grower.predict_without(omissions, outputs.shape[1], split_size)
        formulas = train_formulas(folds, alpha, ~omissions, context).outputs[:, None]
        return blend.combine([outputs, formulas, trees], folds.encoders[0])
