"""Any scikit-learn estimator as a learner. scikit-learn is imported only to fit one."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from attrsel.data.dataset import Dataset, compute_dummy_prediction, compute_repeat_counts
from attrsel.data.encoding import DesignMatrix
from attrsel.learners.base import Learner, Predictor, RunContext
from attrsel.learners.dummy import ConstantModel
from attrsel.metrics.losses import softmax
from attrsel.utils.exceptions import InputError
from attrsel.utils.parallel import get_threadpool_controller

# The relative margin by which a predicted class is raised above the most probable one. It is
# scaled by 1 plus the class's probability, which preserves the order of the rows.
PREDICTED_CLASS_MARGIN = 1e-6


@dataclass(frozen=True)
class SklearnLearner(Learner[Predictor]):
    estimator: Any  # cloned for each fit, and never modified

    runs_external_code = True

    @property
    def title(self) -> str:
        final_step = self.estimator
        while _is_pipeline(final_step):
            final_step = final_step[-1]
        return type(final_step).__name__

    short_title = title

    @property
    def holds_gil(self) -> bool:
        """True only for scikit-learn's ensembles, since other code may fail in another process."""
        return type(self.estimator).__module__.startswith("sklearn.ensemble.")

    def fit(self, data: Dataset, context: RunContext) -> Predictor:
        if not np.ptp(data.target):  # Many estimators reject a single class.
            return ConstantModel(compute_dummy_prediction(data))
        design = DesignMatrix.fit(data, "keep" if _supports_nan(self.estimator) else "flag")
        estimator = clone_with_seed(self.estimator, context.seed)
        X = _format_input(estimator, design.transform(data.values))
        with _wrap_estimator_call(estimator):
            fit_with_weights(estimator, X, data.original_target, data.weights)
        assert data.classes is not None or not data.is_classification
        return SklearnModel(estimator, design, data.classes if data.is_classification else None)


@dataclass(frozen=True)
class SklearnModel:
    estimator: Any
    design: DesignMatrix
    classes: np.ndarray | None  # all of the target's, including any absent from training

    def predict(self, values: np.ndarray) -> np.ndarray:
        estimator = self.estimator
        X = _format_input(estimator, self.design.transform(values))
        with _wrap_estimator_call(estimator):
            predicted = np.ravel(estimator.predict(X))
            if self.classes is None:
                return predicted.astype(float)
            seen = _predict_probabilities(estimator, X, predicted[:, None] == estimator.classes_)
        indices = (estimator.classes_[:, None] == self.classes).argmax(axis=1)
        probabilities = np.zeros((len(values), len(self.classes)))
        probabilities[:, indices] = seen
        return probabilities


def _predict_probabilities(estimator: Any, X: Any, is_predicted: np.ndarray) -> np.ndarray:
    """Return (n_rows, n_seen_classes) probabilities that are greatest where `is_predicted`."""
    if hasattr(estimator, "predict_proba"):
        probabilities = np.asarray(estimator.predict_proba(X), float)
    elif hasattr(estimator, "decision_function"):
        probabilities = softmax(estimator.decision_function(X).reshape(len(is_predicted), -1))
    else:
        return is_predicted.astype(float)
    # With a custom threshold, the predicted class is not always the most probable.
    is_mismatch = is_predicted.argmax(axis=1) != probabilities.argmax(axis=1)
    maximum = probabilities.max(axis=1, keepdims=True)
    above_maximum = maximum * (1 + PREDICTED_CLASS_MARGIN * (1 + probabilities))
    adjusted = np.where(is_predicted, above_maximum, probabilities)
    adjusted /= adjusted.sum(axis=1, keepdims=True)
    return np.where(is_mismatch[:, None], adjusted, probabilities)


def fit_with_weights(estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Any:
    """Fit `estimator` with `weights`, or on rows repeated by weight if it accepts none."""
    if weights is None:
        return estimator.fit(X, y)
    if keyword := get_weight_keyword(estimator):
        from sklearn import config_context

        # Routing rejects a keyword with a step prefix, and any that the user has not requested.
        with config_context(enable_metadata_routing=False):
            return estimator.fit(X, y, **{keyword: weights})
    rows = np.repeat(np.arange(len(y)), compute_repeat_counts(weights))
    return estimator.fit(X.take(rows, axis=0), y[rows])


def get_weight_keyword(estimator: Any) -> str | None:
    """Return the `fit` keyword that passes weights to `estimator` or its final step, or None."""
    if _is_pipeline(estimator):
        name, final_step = estimator.steps[-1]
        keyword = get_weight_keyword(final_step)
        return keyword and f"{name}__{keyword}"
    if "sample_weight" in inspect.signature(estimator.fit).parameters:
        return "sample_weight"
    # A hyperparameter search forwards its keywords to the estimator that it tunes.
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    return get_weight_keyword(estimator.estimator) if is_search else None


def clone_with_seed(estimator: Any, seed: int) -> Any:
    """Clone `estimator`, with `seed` for each `random_state` that is None."""
    from sklearn.base import clone

    cloned = clone(estimator)
    unset = [name for name, value in cloned.get_params().items() if value is None]
    seeds = {name: seed for name in unset if name.rpartition("__")[2] == "random_state"}
    return cloned.set_params(**seeds)


def _is_pipeline(estimator: Any) -> bool:
    return hasattr(estimator, "steps")


def _supports_nan(estimator: Any) -> bool:
    from sklearn.utils import get_tags

    if _is_pipeline(estimator):
        return hasattr(estimator[0], "missing_values")  # an imputer
    return bool(get_tags(estimator).input_tags.allow_nan)


def _format_input(estimator: Any, X: np.ndarray) -> Any:
    """Wrap `X` in a DataFrame for a pipeline, whose steps may select columns by dtype."""
    return pd.DataFrame(X).add_prefix("x") if _is_pipeline(estimator) else X


@contextmanager
def _wrap_estimator_call(estimator: Any) -> Iterator[None]:
    """Convert errors to InputError, and use one OpenMP thread, since the folds fill the cores."""
    try:
        with get_threadpool_controller("openmp").limit(limits=1):
            yield
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(
            f"The learner {type(estimator).__name__} failed on some of the rows and attributes, "
            f"given as numbers and indicators: {error}"
        ) from error
