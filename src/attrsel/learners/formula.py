"""Fit the formula: an additive model of the encoded inputs, which a person can read.

After the encoder's logarithms it is a power law, with a factor for each level; without them a sum
of terms; and for classes a logistic score. It is a network with only the linear path, so it shares
the networks' kernel and tuning.
"""

from dataclasses import dataclass

import numpy as np

from attrsel.data.dataset import Dataset, compute_canonical_order
from attrsel.data.encoding import Encoder
from attrsel.learners.base import MAX_TRAINING_ROWS, Learner, RunContext
from attrsel.learners.linear_model import LinearModel
from attrsel.learners.mlp import tuning
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.networks import NetworkBatch
from attrsel.learners.mlp.training import (
    Hyperparameters,
    NetworkSettings,
    TrainingResult,
    train_candidates,
)
from attrsel.model_selection.splits import make_train_only_split, sample_rows


class FormulaSettings(NetworkSettings):
    # Nearer to least squares than the networks are: that is more precise on few rows, and it makes
    # the members' errors differ.
    robust_sharpness = 1.0


SETTINGS = FormulaSettings()
INITIAL_ALPHAS = (9.0, 3.0, 1.0)  # Tuning extends this range while the best is at one end.


def _create_candidate(alpha: float) -> Hyperparameters:
    return Hyperparameters(hidden_layer_sizes=(0,), alpha=alpha, linear_gain=1.0)


def tune_formula(folds: EncodedFolds, context: RunContext) -> tuning.HyperparameterSearch:
    search = tuning.HyperparameterSearch(folds, SETTINGS, context)
    search.evaluate(list(map(_create_candidate, INITIAL_ALPHAS)))
    tuning.extend_alpha_range(search)
    return search


def train_formulas(
    folds: EncodedFolds, alpha: float, masks: np.ndarray, context: RunContext
) -> TrainingResult:
    """Train on the only fold of `folds`, once for each of the (n_subsets, n_attributes) `masks`."""
    candidates = [_create_candidate(alpha)] * len(masks)
    (result,) = train_candidates(folds, candidates, SETTINGS, context, masks=masks)
    return result


def fit_formula(folds: EncodedFolds, alpha: float, context: RunContext) -> LinearModel:
    """Fit all attributes on the only fold of `folds`."""
    masks = np.ones((1, folds.data.n_attributes), bool)
    return to_linear_model(train_formulas(folds, alpha, masks, context).networks, folds.encoders[0])


def to_linear_model(network: NetworkBatch, encoder: Encoder) -> LinearModel:
    """Convert a batch of one network, which has only the linear path."""
    first_layer, last_layer = (layer[0].astype(float) for layer in network.layers)
    hidden_biases, output_biases = (biases[0] for biases in network.biases)
    intercepts = hidden_biases @ last_layer + output_biases
    return LinearModel(encoder, first_layer @ last_layer, intercepts)


@dataclass(frozen=True)
class FormulaLearner(Learner[LinearModel]):
    """The formula on its own, beside a learner that does not contain one."""

    title = "the formula"
    short_title = "Formula"

    def fit(self, data: Dataset, context: RunContext) -> LinearModel:
        order = compute_canonical_order(data)  # so that the column order changes no result
        data = sample_rows(data, MAX_TRAINING_ROWS, context.seed).reorder_attributes(order)
        search = tune_formula(tuning.build_tuning_folds(data, SETTINGS, context), context)
        if search.folds.encoders.has_log_transform:
            search = tuning.try_without_log_transform(search)
        splits = [make_train_only_split(data)]
        folds = EncodedFolds.from_splits(data, splits, search.folds.scaling_method)
        formula = fit_formula(folds, search.best.alpha, context)
        return formula.replace_encoder(*formula.encoder.reorder_attributes(np.argsort(order)))
