"""The neural networks as scikit-learn estimators, and the importance of their attributes."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from attrsel.data.conversion import make_default_names
from attrsel.data.dataset import Dataset
from attrsel.data.duplicates import merge_duplicates
from attrsel.data.scaling import TINY
from attrsel.estimators.base import (
    TableClassifier,
    TableEstimator,
    TableRegressor,
    declare_parameters,
    get_task,
    resolve_seed,
)
from attrsel.estimators.docstrings import substitute_docs
from attrsel.estimators.ensemble import EnsembleEstimator
from attrsel.learners.base import Learner, Predictor, RunContext
from attrsel.learners.mlp.inputs import InputStatistics
from attrsel.learners.mlp.learner import DEFAULT_ENSEMBLE_SIZE, NetworkLearner
from attrsel.learners.mlp.saliency import SaliencyInputs, compute_saliency, compute_signed_olden
from attrsel.learners.mlp.training import NetworkSettings
from attrsel.learners.registry import LEARNERS, get_learner
from attrsel.learners.sklearn_adapter import SklearnLearner
from attrsel.learners.weka_mlp import WekaMLPLearner
from attrsel.utils.exceptions import InputError, format_option
from attrsel.utils.parallel import resolve_n_jobs

MAX_VALIDATION_FRACTION = 0.5  # The validation set is one of at least two folds.


@declare_parameters
class NetworkEstimator(TableEstimator):
    """The base of `NetworkRegressor` and `NetworkClassifier`."""

    hidden_layer_sizes: int | Sequence[int] | str = "auto"
    _: KW_ONLY
    alpha: float | str = "auto"
    max_iter: int = NetworkSettings.max_iter
    tol: float = NetworkSettings.tol
    n_estimators: int = DEFAULT_ENSEMBLE_SIZE
    linear_path: bool = NetworkSettings.linear_path
    logarithms: bool = NetworkSettings.logarithms
    robust: bool = NetworkSettings.robust
    early_stopping: bool = False
    validation_fraction: float = 0.2
    n_iter_no_change: int = NetworkSettings.n_iter_no_change
    n_jobs: int | None = -1
    random_state: Any = 0

    @substitute_docs
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Tune the networks, and train them on all rows.

        Parameters
        ----------
        {X}
        {y}
        sample_weight : array-like of shape (n_samples,), optional
            Row weights. A weight of 2 is equivalent to a repeated row.

        {returns_self}
        """
        learner = self._build_learner()
        context = RunContext(resolve_seed(self.random_state), resolve_n_jobs(self.n_jobs))
        data = self._add_calendar(merge_duplicates(self._build_dataset(X, y, sample_weight)))
        data = self._apply_class_weight(data, getattr(self, "class_weight", None))
        fitted = learner.fit_ensemble(data, context)
        self.ensemble_ = fitted.ensemble
        self.hyperparameters_ = fitted.members
        self.n_iter_ = max(int(fitted.n_iter.max()), 1)
        self.loss_ = float(fitted.loss.mean())
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        """Garson's importance of each attribute, averaged over the tanh networks."""
        check_is_fitted(self)
        saliencies, weights = self.ensemble_.compute_saliency("garson")
        return np.asarray(weights @ saliencies)

    def _predict_values(self, values: np.ndarray) -> np.ndarray:
        return self.ensemble_.predict(values)

    def _build_learner(self) -> NetworkLearner:
        """Validate the parameters, and convert them to a learner."""
        sizes = np.atleast_1d(self.hidden_layer_sizes)
        is_size_tuned = sizes.tolist() == ["auto"]
        if not is_size_tuned and sizes.dtype.kind not in "iu":
            raise InputError(
                "hidden_layer_sizes must be 'auto' or positive integers; "
                f"got {self.hidden_layer_sizes!r}."
            )
        fraction = self.validation_fraction if self.early_stopping else 0.0
        if self.early_stopping and not 0 < fraction <= MAX_VALIDATION_FRACTION:
            raise InputError(
                f"validation_fraction must be in (0, {MAX_VALIDATION_FRACTION}]; got {fraction}."
            )
        alpha: Any = None if self.alpha == "auto" else self.alpha
        settings = NetworkSettings(
            hidden_layer_sizes=None if is_size_tuned else tuple(sizes.tolist()),
            alpha=alpha,
            max_iter=self.max_iter,
            tol=self.tol,
            n_iter_no_change=self.n_iter_no_change,
            linear_path=self.linear_path,
            logarithms=self.logarithms,
            robust=self.robust,
        )
        return NetworkLearner(settings, self.n_estimators, fraction)


@declare_parameters
class NetworkRegressor(TableRegressor, NetworkEstimator):
    """An ensemble of networks for a numeric target, tuned and trained on a raw table.

    Parameters
    ----------
    {network_parameters}
    {n_jobs}
    {random_state}

    Attributes
    ----------
    {network_attributes}
    {input_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from attrsel import NetworkRegressor
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> y = X[:, 0] * X[:, 1]
    >>> NetworkRegressor().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.9
    True
    """


@declare_parameters
class NetworkClassifier(TableClassifier, NetworkEstimator):
    """An ensemble of networks for classes, tuned and trained on a raw table.

    Parameters
    ----------
    {network_parameters}
    {class_weight}
    {n_jobs}
    {random_state}

    Attributes
    ----------
    {classes_}
    {network_attributes}
    {input_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from attrsel import NetworkClassifier
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = np.where(X[:, 0] * X[:, 1] > 0, "alike", "unlike")
    >>> NetworkClassifier().fit(X, y).predict([[1, 1], [1, -1]]).tolist()
    ['alike', 'unlike']
    """

    _: KW_ONLY
    class_weight: Any = None


@declare_parameters
class WekaMLPEstimator(TableEstimator):
    """The base of `WekaMLPRegressor` and `WekaMLPClassifier`."""

    hidden_layers: str | int | Sequence[str | int] = WekaMLPLearner.hidden_layers
    _: KW_ONLY
    learning_rate: float = WekaMLPLearner.learning_rate
    momentum: float = WekaMLPLearner.momentum
    epochs: int = WekaMLPLearner.epochs
    random_state: Any = WekaMLPLearner.seed

    @substitute_docs
    def fit(self, X: Any, y: Any) -> Self:
        """Train by back-propagation with momentum, one row at a time.

        Parameters
        ----------
        {X}
        {y}

        {returns_self}
        """
        self.perceptron_ = self._build_learner().fit(self._build_dataset(X, y), RunContext())
        return self

    def _predict_values(self, values: np.ndarray) -> np.ndarray:
        return self.perceptron_.predict(values)

    def _build_learner(self) -> WekaMLPLearner:
        hidden_layers = ",".join(map(str, np.atleast_1d(self.hidden_layers)))
        seed = resolve_seed(self.random_state)
        return WekaMLPLearner(hidden_layers, self.learning_rate, self.momentum, self.epochs, seed)


@declare_parameters
class WekaMLPRegressor(TableRegressor, WekaMLPEstimator):
    """Weka's MultilayerPerceptron for a numeric target, with its defaults and its results.

    Weka counts every declared level, used or not, so pass categoricals as `read_table` makes them.

    Parameters
    ----------
    {perceptron_parameters}

    Attributes
    ----------
    {perceptron_}
    {input_attributes}

    Examples
    --------
    >>> from attrsel import WekaMLPRegressor
    >>> network = WekaMLPRegressor().fit([[0], [1], [2], [3]], [0, 10, 20, 30])
    >>> round(network.predict([[2]])[0])
    20
    """


@declare_parameters
class WekaMLPClassifier(TableClassifier, WekaMLPEstimator):
    """Weka's MultilayerPerceptron for classes, with its defaults and its results.

    Weka counts every declared level, used or not, so pass categoricals as `read_table` makes them.

    Parameters
    ----------
    {perceptron_parameters}

    Attributes
    ----------
    {classes_}
    {perceptron_}
    {input_attributes}

    Examples
    --------
    >>> from attrsel import WekaMLPClassifier
    >>> network = WekaMLPClassifier().fit([[0], [1], [2], [3]], ["low", "low", "high", "high"])
    >>> network.predict([[0], [3]]).tolist()
    ['low', 'high']
    """

    def _build_dataset(self, X: Any, y: Any, *args: Any, **kwargs: Any) -> Dataset:
        """Encode the target with an output for every declared class, in the declared order."""
        data = super()._build_dataset(X, y, *args, **kwargs)
        self._output_indices = np.arange(data.n_classes)
        dtype = pd.DataFrame(y).dtypes.iloc[0] if hasattr(y, "isna") else None
        if not isinstance(dtype, pd.CategoricalDtype):
            return data
        self._output_indices = dtype.categories.get_indexer(self.classes_)
        target = self._output_indices[data.labels].astype(float)
        return replace(data, target=target, n_classes=len(dtype.categories))

    def _predict_values(self, values: np.ndarray) -> np.ndarray:
        outputs = self.perceptron_.predict(values)[:, self._output_indices] + TINY
        return np.asarray(outputs / outputs.sum(axis=1, keepdims=True))


def convert_to_learner(learner: Any) -> Learner[Predictor]:
    """Convert a name or an estimator. attrsel's are unwrapped, as they need no input encoding."""
    if isinstance(learner, str):
        return get_learner(learner)
    if isinstance(learner, EnsembleEstimator | NetworkEstimator | WekaMLPEstimator):
        return learner._build_learner()
    if get_task(learner) is None:
        raise InputError(
            f"{format_option('learner')} is one of {', '.join(LEARNERS)}, or a scikit-learn "
            f"classifier or regressor such as RandomForestClassifier(), not {learner!r}."
        )
    return SklearnLearner(learner)


def get_run_overrides(estimator: Any) -> dict[str, Any]:
    """Return our estimator's non-default run parameters, which its learner does not store."""
    if not isinstance(estimator, EnsembleEstimator | NetworkEstimator):
        return {}
    defaults = type(estimator)().get_params()
    return {
        name: value
        for name, value in estimator.get_params().items()
        if name in ("random_state", "class_weight", "metric", "n_jobs") and value != defaults[name]
    }


def importance(network: Any, measure: str = "garson", X: Any = None, y: Any = None) -> pd.DataFrame:
    """Measure the importance of each attribute to a fitted network.

    Parameters
    ----------
    network : NetworkRegressor, NetworkClassifier or scikit-learn MLP
        Fitted. An MLP takes only "garson" and "olden", which need only the weights.
    measure : {"garson", "olden", "sensitivity", "permutation", "obd"}, default="garson"
        The saliency measure.
    X : DataFrame or array-like of shape (n_samples, n_features), optional
        Rows to measure on, for "sensitivity" and "obd". For "permutation", held-out rows.
    y : array-like of shape (n_samples,), optional
        Their targets, for "permutation".

    Returns
    -------
    DataFrame
        For each attribute, its normalised `importance` and the standard deviation of that over the
        ensemble, `spread`. "garson" and "olden" use the tanh networks; the other measures weight
        all networks as the predictions do. "olden" adds a column of signed values for each output.

    Examples
    --------
    >>> import numpy as np
    >>> from attrsel import NetworkRegressor, importance
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> network = NetworkRegressor().fit(X, X[:, 0] - 3 * X[:, 1])
    >>> np.sign(importance(network, "olden")["signed"]).tolist()
    [1.0, -1.0]
    """
    check_is_fitted(network)
    if isinstance(network, NetworkEstimator):
        inputs = network.ensemble_.build_saliency_inputs()
        rows = _encode_rows(network, X, y)
        saliencies, weights = network.ensemble_.compute_saliency(measure, *rows)
    elif hasattr(network, "coefs_"):
        inputs = _convert_sklearn_mlp(network.coefs_)
        saliencies = compute_saliency(measure, inputs).astype(float)
        weights = np.ones(1)
    else:
        raise InputError(
            f"network must be an attrsel network or scikit-learn MLP; got {network!r}."
        )

    mean = weights @ saliencies  # from (n_networks,) and (n_networks, n_attributes)
    columns = {"importance": mean, "spread": np.sqrt(weights @ (saliencies - mean) ** 2)}
    if measure == "olden":
        signed = compute_signed_olden(inputs).mean(axis=0, dtype=float).T
        labels = getattr(network, "classes_", range(len(signed)))
        names = ["signed"] if len(signed) == 1 else [f"signed_{label}" for label in labels]
        columns |= dict(zip(names, signed, strict=True))
    index = getattr(network, "feature_names_in_", make_default_names(saliencies.shape[1]))
    return pd.DataFrame(columns, index)


def _encode_rows(network: NetworkEstimator, X: Any, y: Any) -> tuple[np.ndarray, ...]:
    """Return (), (values,) or (values, target), omitting rows with a missing or unseen target."""
    if X is None:
        return ()
    values = network._encode_table(X)
    if y is None:
        return (values,)
    check_consistent_length(values, y)
    if hasattr(network, "classes_"):
        target = pd.Index(network.classes_).get_indexer(np.ravel(y))
        is_valid = target >= 0
    else:
        target = np.ravel(y).astype(float)
        is_valid = ~np.isnan(target)
    return values[is_valid], target[is_valid]


def _convert_sklearn_mlp(coefficients: list[np.ndarray]) -> SaliencyInputs:
    """Represent an MLP as an ensemble of one, with a standardised input for each attribute."""
    first, *rest = (matrix[None] for matrix in coefficients)
    n_attributes = first.shape[1]
    # The last input of attrsel's networks is for unseen levels, and has zero weights.
    first = np.pad(first, [(0, 0), (0, 1), (0, 0)])
    statistics = InputStatistics(
        attribute_of_input=np.append(np.arange(n_attributes), 0),
        mean=np.zeros(n_attributes + 1),
        mean_square=np.ones(n_attributes + 1),
    )
    return SaliencyInputs([first, *rest], statistics)
