"""Learn a fitted classifier's decision weights, by cross-validation within its training rows."""

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.learners.base import MAX_TUNING_ROWS, EarlierFit, Learner, Predictor, RunContext
from attrsel.metrics.decisions import choose_decision_weights
from attrsel.metrics.scores import Metric
from attrsel.model_selection.splits import make_inner_splits, sample_rows
from attrsel.stats.significance import Jackknife

N_FOLDS = 4


def fit_decision_weights(
    learner: Learner[Predictor],
    predictor: Predictor,
    data: Dataset,
    metric: Metric,
    context: RunContext,
) -> np.ndarray:
    """Return (n_classes,) weights for `predictor`, which `learner` has fitted to `data`."""
    data = sample_rows(data, MAX_TUNING_ROWS, context.seed)
    splits = make_inner_splits(data, N_FOLDS, context.seed)
    masks = np.ones((1, data.n_attributes), bool)
    fits = [EarlierFit(masks[0], learner.get_best_params(predictor))]
    by_fold = [learner.predict_subsets(data, split, masks, context, fits)[0] for split in splits]
    return choose_decision_weights(metric, Jackknife(data, splits).rows, np.concatenate(by_fold))
