"""`NetworkLearner`: tune, choose the blend on held-out rows, then train on all rows.

If an attribute already estimates the target, a second ensemble learns its residuals. Weight decay
shrinks a network towards a constant, so one that only has a good estimate as an input tends to be a
little worse than that estimate. One that learns the residuals shrinks towards the estimate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np

from attrsel.data.dataset import Dataset, compute_canonical_order
from attrsel.learners.base import (
    MAX_TRAINING_ROWS,
    EarlierFit,
    Learner,
    LeaveOutPredictions,
    RunContext,
)
from attrsel.learners.mlp import blending, subsets, training, tuning
from attrsel.learners.mlp.ensemble import BestParams, Ensemble, ResidualCorrection
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.training import Hyperparameters, NetworkSettings
from attrsel.metrics.losses import count_outputs, to_negative_log_likelihood
from attrsel.model_selection import splits
from attrsel.model_selection.splits import Split, sample_rows
from attrsel.utils.exceptions import check_at_least
from attrsel.utils.options import coerce_fields

UNTUNED_LINEAR_GAIN = 1.0  # The linear path then decays as in ridge regression.
DEFAULT_ENSEMBLE_SIZE = 10
REDUCED_BUDGET_ENSEMBLE_SIZE = 2
# (row count above which, ensemble size): networks that are trained on many rows differ little.
SMALLER_ENSEMBLES = ((50_000, 2), (5_000, 4))

# An attribute is an estimate if its raw error is below this fraction of the dummy baseline's,
MAX_RELATIVE_ESTIMATE_ERROR = 0.75
MIN_ESTIMATE_ROW_FRACTION = 0.25  # it is non-missing in this fraction of the rows,
MIN_ESTIMATE_ROWS = 8  # and those are enough to cross-validate on.
MAX_DETECTION_ROWS = 2000
# An attribute with more than this multiple of the networks' error has the target's scale by chance.
MAX_ESTIMATE_ERROR_RATIO = 1.5
SHRINKAGE_FACTORS = np.linspace(0, 1, 11)  # candidates for `ResidualCorrection.shrinkage`


class FittedEnsemble(NamedTuple):
    ensemble: Ensemble
    members: list[Hyperparameters]
    n_iter: np.ndarray  # (n_members,), before any reweighting
    loss: np.ndarray  # (n_members,), likewise
    training_folds: EncodedFolds  # the one fold that the networks were trained on
    search: tuning.HyperparameterSearch | None  # These two are None if nothing was tuned.
    held_out: blending.HeldOutOutputs | None

    def predict_held_out(self) -> tuple[EncodedFolds, np.ndarray, np.ndarray]:
        """Return the inner folds, and their (n_held_out,) actual and predicted targets."""
        assert self.held_out is not None
        folds, outputs = self.held_out
        return folds, folds.data.target[folds.pooled_indices], folds.decode_outputs(outputs)


@dataclass(frozen=True)
class NetworkLearner(Learner[Ensemble]):
    settings: NetworkSettings = field(default_factory=NetworkSettings)
    n_estimators: int | None = None  # None chooses by the number of rows.
    validation_fraction: float = 0.0  # If above 0, early stopping replaces tuning.

    max_ensemble_size: ClassVar[int] = DEFAULT_ENSEMBLE_SIZE

    title = "the network"
    short_title = "Network"

    def __post_init__(self) -> None:
        coerce_fields(self)
        check_at_least(1, self.n_estimators, "n_estimators")

    @property
    def is_default_network(self) -> bool:
        return self == type(self)()

    def fit(self, data: Dataset, context: RunContext) -> Ensemble:
        data = sample_rows(data, MAX_TRAINING_ROWS, context.seed)
        direct = self.fit_ensemble(data, context)
        correction = self._fit_correction(data, direct, context)
        if correction is None:
            return direct.ensemble
        values = replace(direct.ensemble, correction=correction).mask_invalid_values(data.values)
        if not np.array_equal(values, data.values, equal_nan=True):
            # The first fit treated sentinels such as 0 as estimates.
            direct = self.fit_ensemble(replace(data, values=values), context)
        return replace(direct.ensemble, correction=correction)

    def fit_ensemble(self, data: Dataset, context: RunContext) -> FittedEnsemble:
        """Fit networks to the target itself on all rows, with no residual correction."""
        order = compute_canonical_order(data)  # so that the column order changes no result
        fitted = self._fit_ordered(data.reorder_attributes(order), context)
        return fitted._replace(ensemble=fitted.ensemble.reorder_attributes(np.argsort(order)))

    def _fit_ordered(self, data: Dataset, context: RunContext) -> FittedEnsemble:
        settings = self.settings
        n_members = self.n_estimators or min(
            _choose_ensemble_size(data, context), self.max_ensemble_size
        )
        has_free_parameter = settings.alpha is None or settings.hidden_layer_sizes is None
        if has_free_parameter and not self.validation_fraction and data.n_rows > 1:
            search = tuning.load_or_tune(data, settings, context)
            members = search.sample_members(n_members)
            params, held_out = blending.choose_blend(search, members)
        else:  # Reweighting and blending also need held-out rows.
            search, held_out = None, None
            min_sizes = training.get_min_layer_sizes(count_outputs(data.n_classes))
            sizes = settings.hidden_layer_sizes or min_sizes
            member = Hyperparameters(sizes, settings.alpha or 0.0, UNTUNED_LINEAR_GAIN)
            members = [member] * n_members
            params = BestParams(*member, settings.scaling_method)

        split = splits.make_train_only_split(data)
        if self.validation_fraction:
            n_folds = max(2, round(1 / self.validation_fraction))
            split = splits.make_inner_splits(data, n_folds, context.seed)[-1]
            split = Split(split.train, test=splits.NO_ROWS, validation=split.test)
        folds = EncodedFolds.from_splits(data, [split], params.scaling_method)
        passes = training.train_candidates(folds, members, settings, context)
        # Take each member from the pass that matches its `n_reweightings`.
        indices = [member.n_reweightings for member in members], np.arange(n_members)
        weights = np.stack([result.networks.weights for result in passes])[indices]
        ensemble = Ensemble(
            folds.encoders[0],
            replace(passes[0].networks, weights=weights),
            folds.input_statistics[0],
            params.inverse_temperature,
            best_params=params,
        )
        if params.relu_weight:
            importance = np.stack([result.sensitivity for result in passes])[indices].mean(axis=0)
            prior = blending.ImportancePrior(importance[None], params.relative_loss)
            budget = blending.choose_final_budget(data.n_rows)
            (relu,) = blending.train_relu_networks(folds, prior, budget, settings.robust, context)
            ensemble = replace(ensemble, relu_networks=relu, relu_weight=params.relu_weight)
        n_iter, loss = passes[0].n_iter, passes[0].loss
        return FittedEnsemble(ensemble, members, n_iter, loss, folds, search, held_out)

    def _fit_correction(
        self, data: Dataset, direct: FittedEnsemble, context: RunContext
    ) -> ResidualCorrection | None:
        """Return None if no attribute is an estimate, or if `direct` is significantly better."""
        if data.is_classification or direct.search is None:
            return None
        encode = direct.ensemble.encoder.encode_target
        scale_estimates = direct.ensemble.scale_estimates
        attribute = find_estimate_attribute(data, scale_estimates, MAX_RELATIVE_ESTIMATE_ERROR)
        if attribute is None:
            return None
        residuals = encode(data.target) - scale_estimates(data.values[:, attribute])
        residual_data = replace(data, target=residuals).take(np.flatnonzero(~np.isnan(residuals)))
        estimate_loss = np.average(np.abs(residual_data.target), weights=residual_data.weights)
        folds, actual, predicted = direct.predict_held_out()
        direct_loss = np.abs(encode(actual) - encode(predicted)) @ folds.pooled_weights
        if estimate_loss > MAX_ESTIMATE_ERROR_RATIO * direct_loss:
            return None

        fitted = self.fit_ensemble(residual_data, context)
        folds, actual, predicted = fitted.predict_held_out()
        losses = np.abs(actual - SHRINKAGE_FACTORS[:, None] * predicted) @ folds.pooled_weights
        nlls = to_negative_log_likelihood(losses, False)
        excess_nll = nlls.min() - to_negative_log_likelihood(direct_loss, False)
        if excess_nll * folds.n_distinct_held_out >= tuning.MIN_LOG_LIKELIHOOD_RATIO:
            return None
        # Use the posterior mean, so that a weakly supported correction is applied only in part.
        odds = np.exp((nlls.min() - nlls) * folds.n_distinct_held_out)
        shrinkage = float(np.average(SHRINKAGE_FACTORS, weights=odds))
        return ResidualCorrection(attribute, fitted.ensemble, shrinkage)

    def get_best_params(self, predictor: Ensemble) -> BestParams | None:
        return predictor.best_params

    def mask_invalid_values(self, predictor: Ensemble, values: np.ndarray) -> np.ndarray:
        return predictor.mask_invalid_values(values)

    def predict_subsets(
        self,
        data: Dataset,
        split: Split,
        masks: np.ndarray,
        context: RunContext,
        earlier_fits: Sequence[EarlierFit] = (),
    ) -> np.ndarray:
        if earlier_fits and self.is_default_network:
            return subsets.predict_subsets(
                data, split, masks, context, earlier_fits, self.blend_subsets
            )
        return super().predict_subsets(data, split, masks, context)

    def predict_without(
        self,
        data: Dataset,
        split: Split,
        omissions: np.ndarray,
        context: RunContext,
        earlier_fits: Sequence[EarlierFit] = (),
    ) -> LeaveOutPredictions:
        if earlier_fits and self.is_default_network:
            return subsets.predict_without(
                data, split, omissions, context, earlier_fits, self.blend_omissions
            )
        return super().predict_without(data, split, omissions, context)

    def blend_subsets(
        self,
        folds: EncodedFolds,
        params: BestParams,
        masks: np.ndarray,
        outputs: np.ndarray,
        context: RunContext,
    ) -> np.ndarray:
        """Blend any other members into the (n_subsets, n_test_rows, n_outputs) `outputs`."""
        return outputs

    def blend_omissions(
        self,
        folds: EncodedFolds,
        params: BestParams,
        omissions: np.ndarray,
        outputs: np.ndarray,
        context: RunContext,
    ) -> np.ndarray:
        """Do the same for (n_omissions, n_networks, n_test_rows, n_outputs) `outputs`."""
        return outputs


def _choose_ensemble_size(data: Dataset, context: RunContext) -> int:
    if context.has_reduced_budget:
        return REDUCED_BUDGET_ENSEMBLE_SIZE
    sizes = (size for min_rows, size in SMALLER_ENSEMBLES if data.n_rows > min_rows)
    return next(sizes, DEFAULT_ENSEMBLE_SIZE)


def find_estimate_attribute(
    data: Dataset, scale: Callable[[np.ndarray], np.ndarray], max_relative_error: float
) -> int | None:
    """Return the index of the attribute whose raw values best estimate the target, if any does.

    `scale` maps values to the scale on which errors are measured, and invalid estimates to NaN.
    """
    sample = sample_rows(data, MAX_DETECTION_ROWS)
    numeric = np.flatnonzero(~data.is_nominal)
    actual = scale(sample.target[:, None])  # (n_rows, 1)
    estimates = scale(sample.values[:, numeric])  # (n_rows, n_numeric)
    is_observed = ~np.isnan(estimates)
    errors = sample.row_weights @ np.where(is_observed, np.abs(estimates - actual), 0)
    dummy_errors = sample.row_weights @ (is_observed * np.abs(actual - np.median(actual)))

    min_rows = max(MIN_ESTIMATE_ROWS, MIN_ESTIMATE_ROW_FRACTION * sample.n_rows)
    is_estimate = errors < max_relative_error * dummy_errors
    is_estimate &= is_observed.sum(axis=0) >= min_rows
    if not is_estimate.any():
        return None
    return int(numeric[np.argmax(np.where(is_estimate, dummy_errors - errors, -np.inf))])
