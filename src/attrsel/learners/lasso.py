"""The lasso (Tibshirani 1996), the usual baseline where attributes outnumber rows."""

import threading
from dataclasses import dataclass

import numpy as np

from attrsel.data.dataset import Dataset, to_dense_array
from attrsel.data.encoding import encode_one_hot
from attrsel.data.scaling_kernels import fit_encoder
from attrsel.learners.base import Learner, RunContext
from attrsel.learners.linear import build_input_matrix
from attrsel.learners.linear_model import LinearModel
from attrsel.metrics.losses import count_outputs
from attrsel.model_selection.splits import make_inner_splits

# Inputs and target are standardised, so a penalty of 1 drops every input.
ALPHAS = np.geomspace(0.7, 0.02, 10)
N_FOLDS = 3
TOLERANCE = 0.01  # A smaller one takes four times as long, for nearly the same fit.
ABSENT_CLASS_LOGIT = -20.0

_LIBLINEAR_LOCK = threading.Lock()  # liblinear has one random generator for all threads.


@dataclass(frozen=True)
class LassoLearner(Learner[LinearModel]):
    """`LassoCV` for a number, and L1 logistic regression with C = 1 for each class."""

    title = "a sparse linear model (lasso)"
    short_title = "Lasso"

    def supports(self, data: Dataset) -> bool:
        return data.n_attributes > data.n_rows

    def fit(self, data: Dataset, context: RunContext) -> LinearModel:
        encoder = fit_encoder(data, "standard")
        inputs = to_dense_array(build_input_matrix(encoder, data.values)).astype(float)
        if not data.is_classification:
            from sklearn.linear_model import LassoCV

            splits = make_inner_splits(data, N_FOLDS, context.seed)
            cv = [(split.train, split.test) for split in splits]
            lasso = LassoCV(alphas=ALPHAS, cv=cv, tol=TOLERANCE, precompute=False)
            lasso.fit(inputs, encoder.encode_target(data.target), sample_weight=data.weights)
            return LinearModel(encoder, lasso.coef_[:, None], np.atleast_1d(lasso.intercept_))
        indicators = encode_one_hot(data.target, data.n_classes).T[-count_outputs(data.n_classes) :]
        fits = [_fit_logistic(inputs, row, data.weights, context.seed) for row in indicators]
        coefficients, intercepts = map(np.array, zip(*fits, strict=True))
        return LinearModel(encoder, coefficients.T, intercepts)


def _fit_logistic(
    inputs: np.ndarray, is_member: np.ndarray, weights: np.ndarray | None, seed: int
) -> tuple[np.ndarray, float]:
    """Return the (n_inputs,) coefficients and the intercept of one class against the others."""
    from sklearn.linear_model import LogisticRegression

    if is_member.all() or not is_member.any():
        return np.zeros(inputs.shape[1]), ABSENT_CLASS_LOGIT * (-1 if is_member.any() else 1)
    model = LogisticRegression(solver="liblinear", random_state=seed)
    # scikit-learn 1.8 replaces `penalty` with `l1_ratio`.
    model.set_params(**{"penalty": "l1"} if model.l1_ratio is None else {"l1_ratio": 1})
    with _LIBLINEAR_LOCK:
        model.fit(inputs, is_member, sample_weight=weights)
    return model.coef_[0], model.intercept_[0]
