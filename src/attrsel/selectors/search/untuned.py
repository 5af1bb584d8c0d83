"""Quick networks that compare many attribute subsets on the same folds."""

import numpy as np

from attrsel.learners.base import RunContext
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.training import NetworkSettings, get_min_layer_sizes, train_networks
from attrsel.utils.randomness import RandomStream, create_rng

# Ranking subsets needs no tuning, and less training than a final model.
UNTUNED_ALPHA = 1.0
MAX_ITER = 30


class UntunedNetworks:
    """One network for each fold and subset, all trained as a batch from the same weights."""

    def __init__(self, folds: EncodedFolds, settings: NetworkSettings, context: RunContext) -> None:
        self._folds = folds
        self._n_jobs = context.n_jobs
        self._initial = folds.initialize_networks(
            np.array([settings.hidden_layer_sizes or get_min_layer_sizes(folds.n_outputs)]),
            create_rng(context.seed, RandomStream.WRAPPER_WEIGHTS),
            linear_gain=1.0 if settings.linear_path else None,
        )
        self._alpha = UNTUNED_ALPHA if settings.alpha is None else settings.alpha
        self._config = settings.build_training_config(context)
        if settings.max_iter == NetworkSettings.max_iter:
            self._config = self._config.limit_iterations(MAX_ITER)
        self.n_weights = len(folds) * self._initial.weights.size  # for one subset

    def predict_outputs(self, subsets: np.ndarray) -> np.ndarray:
        """Map (n_subsets, n_attributes) masks to (n_subsets, n_held_out, n_outputs) outputs."""
        folds = self._folds
        fold_ids = np.repeat(np.arange(len(folds)), len(subsets))
        copies = self._initial[np.zeros(len(fold_ids), np.intp)]
        masks = np.tile(subsets, (len(folds), 1))
        trained = train_networks(
            folds, copies, fold_ids, self._alpha, self._config, masks, self._n_jobs
        )
        return folds.pool_outputs(trained.outputs)
