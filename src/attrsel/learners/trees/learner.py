"""`ForestLearner`: the ensemble's trees on their own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from attrsel.data.dataset import Dataset, compute_canonical_order, compute_dummy_prediction
from attrsel.learners.base import (
    MAX_TRAINING_ROWS,
    EarlierFit,
    Learner,
    LeaveOutPredictions,
    RunContext,
)
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.subsets import build_leave_out_predictions, count_members
from attrsel.learners.trees.forest import ForestModel
from attrsel.learners.trees.training import MIN_SPLIT_SIZE, TreeGrower
from attrsel.model_selection.splits import Split, make_train_only_split, sample_rows

SUBSET_FOREST_SIZE = 64  # The variance of fewer trees would favour the smallest subsets.


@dataclass(frozen=True)
class ForestLearner(Learner[ForestModel]):
    """Subsets are compared by smaller forests, which are grown in one batch."""

    title = "a random forest"
    short_title = "Forest"

    def fit(self, data: Dataset, context: RunContext) -> ForestModel:
        order = compute_canonical_order(data)  # so that the column order changes no result
        data = sample_rows(data, MAX_TRAINING_ROWS, context.seed).reorder_attributes(order)
        grower = _create_grower(data, make_train_only_split(data), context)
        encoder, old_inputs = grower.folds.encoders[0].reorder_attributes(np.argsort(order))
        return ForestModel(encoder, grower.fit_forest().map_inputs(np.argsort(old_inputs)))

    def predict_subsets(
        self,
        data: Dataset,
        split: Split,
        masks: np.ndarray,
        context: RunContext,
        earlier_fits: Sequence[EarlierFit] = (),
    ) -> np.ndarray:
        masks, inverse = np.unique(masks, axis=0, return_inverse=True)
        grower = _create_grower(data, split, context)
        probabilities = grower.estimate_probabilities(masks)
        outputs = grower.predict_outputs(probabilities, MIN_SPLIT_SIZE, SUBSET_FOREST_SIZE)
        predictions = grower.folds.decode_outputs(outputs)
        predictions[~masks.any(axis=1)] = compute_dummy_prediction(data.take(split.train))
        return np.asarray(predictions[inverse])

    def predict_without(
        self,
        data: Dataset,
        split: Split,
        omissions: np.ndarray,
        context: RunContext,
        earlier_fits: Sequence[EarlierFit] = (),
    ) -> LeaveOutPredictions:
        grower = _create_grower(data, split, context)
        omissions = np.vstack([np.zeros(data.n_attributes, bool), omissions])
        outputs = grower.predict_without(omissions, count_members(split), MIN_SPLIT_SIZE)
        return build_leave_out_predictions(grower.folds, outputs)


def _create_grower(data: Dataset, split: Split, context: RunContext) -> TreeGrower:
    return TreeGrower.from_folds(EncodedFolds.from_splits(data, [split], "log"), context)
