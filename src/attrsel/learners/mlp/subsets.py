"""The default network's fast paths for `Learner.predict_subsets` and `Learner.predict_without`.

Both reuse the hyperparameters of an earlier fit, and train a few small networks for every subset in
one batch.
"""

from collections.abc import Callable, Sequence

import numpy as np

from attrsel.data.dataset import Dataset, compute_dummy_prediction
from attrsel.learners.base import EarlierFit, LeaveOutPredictions, RunContext
from attrsel.learners.mlp import training
from attrsel.learners.mlp.blending import SUBSET_BUDGET, ImportancePrior, compute_blended_outputs
from attrsel.learners.mlp.ensemble import BestParams
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.training import Hyperparameters, NetworkSettings, train_candidates
from attrsel.metrics.losses import softmax
from attrsel.model_selection.splits import Split
from attrsel.stats.association import compute_correlations
from attrsel.stats.curves import append_curves
from attrsel.stats.loss_increase import compute_row_terms

SETTINGS = NetworkSettings()
MAX_ROWS_FOR_THREE_MEMBERS = 1500  # On more rows, networks differ little and each takes longer.
# `alpha` was tuned on the selected attributes, and more attributes need more weight decay,
# initially the unselected ones most. These were set on the LOCO benchmark's tables.
ALPHA_FACTOR = 2.0
UNSELECTED_INITIAL_SCALE = 0.7
MIN_SCALE = 0.3  # so that an attribute which the networks ignore can replace an omitted one
REFIT_MAX_ITER = 60  # With fewer, a refit's loss reflects undertraining and not the omission.
# ReLU networks take most of a refit's time, so they are omitted up to this weight.
MAX_OMITTED_RELU_WEIGHT = 0.5

# `NetworkLearner.blend_subsets` or `NetworkLearner.blend_omissions`
Blender = Callable[[EncodedFolds, BestParams, np.ndarray, np.ndarray, RunContext], np.ndarray]


def count_members(split: Split) -> int:
    return 3 if len(split.train) <= MAX_ROWS_FOR_THREE_MEMBERS else 2


def predict_subsets(
    data: Dataset,
    split: Split,
    masks: np.ndarray,
    context: RunContext,
    fits: Sequence[EarlierFit],
    blend: Blender,
) -> np.ndarray:
    """Predict from each mask with the hyperparameters of the fit that is nearest in size."""
    inverse = np.arange(len(masks))
    fit_indices = np.zeros(len(masks), bool)  # the fit that each subset uses
    if len(fits) > 1:
        masks, inverse = np.unique(masks, axis=0, return_inverse=True)
        fit_indices = masks.sum(axis=1) > np.sqrt(fits[0].mask.sum() * data.n_attributes)

    dummy = compute_dummy_prediction(data.take(split.train))
    predictions = np.full((len(masks), len(split.test), *dummy.shape), dummy)
    for index, fit in enumerate(fits):
        uses_fit = (fit_indices == index) & masks.any(axis=1)
        if uses_fit.any():
            params = BestParams(*fit.best_params)
            predictions[uses_fit] = _predict_batch(
                data, split, params, masks[uses_fit], context, blend
            )
    return np.asarray(predictions[inverse])


def _predict_batch(
    data: Dataset,
    split: Split,
    params: BestParams,
    masks: np.ndarray,
    context: RunContext,
    blend: Blender,
) -> np.ndarray:
    is_used = np.asarray(masks.any(axis=0))
    masks = masks[:, is_used]
    data = data.select_attributes(is_used)
    folds = EncodedFolds.from_splits(data, [split], params.scaling_method)

    n_members = count_members(split)
    network_masks = np.repeat(masks, n_members, axis=0)
    members = [Hyperparameters(*params[:4])] * len(network_masks)
    *_, result = train_candidates(folds, members, SETTINGS, context, masks=network_masks)
    outputs = result.outputs.reshape(len(masks), n_members, len(split.test), -1).mean(axis=1)

    if params.relu_weight > MAX_OMITTED_RELU_WEIGHT:
        importances = result.sensitivity.reshape(len(masks), n_members, -1).mean(axis=1)
        relu_weights = np.array([params.relu_weight])
        for index, (mask, importance) in enumerate(zip(masks, importances, strict=True)):
            prior = ImportancePrior(importance[None], params.relative_loss, mask[None])
            (outputs[index],) = compute_blended_outputs(
                folds, outputs[index], prior, relu_weights, SETTINGS, context, SUBSET_BUDGET
            )
    outputs = blend(folds, params, masks, params.inverse_temperature * outputs, context)
    return folds.decode_outputs(outputs)


def predict_without(
    data: Dataset,
    split: Split,
    omissions: np.ndarray,
    context: RunContext,
    fits: Sequence[EarlierFit],
    blend: Blender,
) -> LeaveOutPredictions:
    """Train networks on all attributes, then continue their training without each omission.

    The refit that omits nothing continues from the same weights, so a difference between refits
    is due to the attributes, and not to the initialisation or to the extra training.
    """
    # Networks that were tuned on a poor subset would decay too much to learn from the rest.
    fit = min(fits, key=lambda fit: BestParams(*fit.best_params).inner_loss)
    params = BestParams(*fit.best_params)
    data, sources = append_curves(data, split.train, np.ones(data.n_attributes, bool))
    omissions = omissions[:, sources]
    folds = EncodedFolds.from_splits(data, [split], params.scaling_method)
    n_members = count_members(split)
    alpha = ALPHA_FACTOR * params.alpha
    member = Hyperparameters(params.hidden_layer_sizes, alpha, params.linear_gain, n_reweightings=1)
    initial_scales = np.where(fit.mask[sources], 1.0, UNSELECTED_INITIAL_SCALE)[None]
    *_, initial = train_candidates(folds, [member] * n_members, SETTINGS, context, initial_scales)

    omissions = np.vstack([np.zeros(data.n_attributes, bool), omissions])
    omissions, inverse = np.unique(omissions, axis=0, return_inverse=True)
    scales = training.compute_attribute_scales(initial.sensitivity.mean(axis=0))
    scales = np.maximum(scales, MIN_SCALE)
    # An attribute that could replace an omitted one inherits its scale, times their correlation.
    correlations = compute_correlations(data.take(split.train))
    inherited = ((omissions * scales)[:, :, None] * correlations).max(axis=1)
    scales = np.maximum(scales, inherited) * ~omissions  # (n_refits, n_attributes)
    refits = training.train_networks(
        folds,
        initial.networks[np.tile(np.arange(n_members), len(omissions))],
        np.zeros(len(omissions) * n_members, np.intp),
        alpha,
        SETTINGS.build_training_config(context).limit_iterations(REFIT_MAX_ITER),
        np.repeat(scales, n_members, axis=0),
        context.n_jobs,
    )
    outputs = refits.outputs.reshape(len(omissions), n_members, *refits.outputs.shape[1:])
    outputs = blend(folds, params, omissions, outputs, context)
    return build_leave_out_predictions(folds, outputs[inverse])


def build_leave_out_predictions(folds: EncodedFolds, outputs: np.ndarray) -> LeaveOutPredictions:
    """Convert one fold's (1 + n_omissions, n_members, n_test_rows, n_outputs) `outputs`."""
    (split,) = folds.splits
    by_member = softmax(outputs) if folds.data.is_classification else outputs
    n_classes = folds.data.n_classes
    terms = compute_row_terms(by_member, folds.pooled_targets, n_classes, len(split.train))
    return LeaveOutPredictions(folds.decode_outputs(outputs.mean(axis=1)), terms)
