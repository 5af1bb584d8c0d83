"""Adapters of the methods that train models to select: eliminations, Boruta and Wrapper."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
import pandas as pd

from attrsel.estimators.base import declare_parameters
from attrsel.estimators.networks import NetworkEstimator
from attrsel.estimators.selector import OrderingEstimator, SelectorEstimator, SubsetEstimator
from attrsel.selectors import auto, boruta, elimination, wrapper
from attrsel.selectors.selection import EliminationPath


class EliminationEstimator(OrderingEstimator):
    def _get_path(self) -> EliminationPath:
        path = self.selection_.path
        assert path is not None
        return path

    @property
    def path_(self) -> pd.DataFrame:
        """One row for each step. Its scores chose the subset, so they do not estimate accuracy."""
        steps = self._get_path().to_steps([attribute.name for attribute in self.attributes_])
        return pd.DataFrame(steps).rename(columns={"score": "inner_score"})

    @property
    def ranking_(self) -> np.ndarray:
        """1 for the selected attributes, 2 for the last to be dropped, and so on."""
        path = self._get_path()
        steps_before_chosen = path.chosen_step - path.dropped_at  # negative if selected
        return np.maximum(steps_before_chosen + 2, 1)


@declare_parameters
class BackwardElimination(EliminationEstimator):
    """Train networks, drop the least important attribute, and repeat.

    Parameters
    ----------
    importance : {"garson", "olden", "sensitivity", "permutation", "obd"}, default="garson"
        The saliency measure that ranks the attributes.
    {n_features_to_select}
    {tolerance}
    {require}
    rescale : bool, default=True
        Reduce each attribute's weight decay according to its importance before retraining, which
        acts as a group penalty.
    {network}
    {learner}
    {cv}
    {run_parameters}

    Attributes
    ----------
    {support_}
    {path_attributes}
    {input_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from attrsel import BackwardElimination
    >>> X = np.random.default_rng(0).normal(size=(100, 5))
    >>> BackwardElimination().fit(X, X[:, 1] + X[:, 3]).get_support(indices=True)
    array([1, 3])
    """

    _selector_class = elimination.SaliencyElimination

    importance: str = elimination.SaliencyElimination.importance
    _: KW_ONLY
    n_features_to_select: float | None = None  # redeclared as keyword-only
    rescale: bool = elimination.SaliencyElimination.rescale


@declare_parameters
class AutoSelector(EliminationEstimator):
    """Eliminate by networks and trees, then select the best few forwards, as `select` does.

    Parameters
    ----------
    {n_features_to_select}
    {tolerance}
    {require}
    time_budget : float, optional
        The time limit of `fit`, in seconds. Near it, tuning stops and each step drops half of the
        attributes, so the result then depends on the machine's speed.
    {network}
    {learner}
    {cv}
    {run_parameters}

    Attributes
    ----------
    {support_}
    {path_attributes}
    finds_signal_ : bool
        False, and `fit` warns, if no subset clearly predicts the target better than the empty one.
    {input_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from attrsel import AutoSelector
    >>> X = np.random.default_rng(0).normal(size=(300, 20))
    >>> AutoSelector().fit(X, X[:, 4] * X[:, 9] > 0).get_support(indices=True)
    array([4, 9])
    """

    _selector_class = auto.Auto
    _warns_without_signal = True

    _: KW_ONLY
    time_budget: float | None = auto.Auto.time_budget

    @property
    def finds_signal_(self) -> bool:
        """Whether some subset clearly predicts the target better than the empty one."""
        return self.selection_.finds_signal


@declare_parameters
class Boruta(SelectorEstimator):
    """Select every attribute that is more important to networks than permuted shadow attributes.

    It is an all-relevant method, so it also selects redundant attributes.

    Parameters
    ----------
    alpha : float, default=0.05
        The significance level of the binomial tests, Bonferroni-corrected over the attributes.
    max_iter : int, default=100
        The maximum number of rounds, each with new shadow attributes and a new network.
    {require}
    {network}
    {run_parameters}

    Attributes
    ----------
    {support_}
    support_weak_ : ndarray of shape (n_features,)
        The mask of the attributes that were neither confirmed nor rejected. They are not selected.
    scores_ : ndarray of shape (n_features,)
        Each attribute's mean normalised importance, over the rounds that it took part in.
    ranking_ : ndarray of shape (n_features,)
        1 for the selected attributes, 2 for the undecided, and 3 for the rejected.
    finds_signal_ : bool
        False, and `fit` warns, if none is confirmed. The most important one is then selected.
    n_iter_ : int
        The number of rounds that were run.
    {input_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from attrsel import Boruta
    >>> X = np.random.default_rng(0).normal(size=(200, 8))
    >>> Boruta().fit(X, X[:, 1] + X[:, 3] ** 2).get_support(indices=True)
    array([1, 3])
    """

    _selector_class = boruta.Boruta
    _warns_without_signal = True

    _: KW_ONLY
    alpha: float = boruta.Boruta.alpha
    max_iter: int = boruta.Boruta.max_iter
    network: Any = None

    @property
    def support_weak_(self) -> np.ndarray:
        """The mask of the attributes that were neither confirmed nor rejected."""
        assert self.selection_.is_undecided is not None
        return self.selection_.is_undecided

    @property
    def ranking_(self) -> np.ndarray:
        """1 for the selected attributes, 2 for the undecided, and 3 for the rejected."""
        return np.select([self.support_, self.support_weak_], [1, 2], default=3)

    @property
    def finds_signal_(self) -> bool:
        """Whether any attribute is confirmed."""
        return self.selection_.finds_signal

    @property
    def n_iter_(self) -> int:
        """The number of rounds that were run."""
        return self.selection_.n_rounds


@declare_parameters
class Wrapper(SubsetEstimator):
    """Select the subset with a learner's best cross-validation score.

    Parameters
    ----------
    estimator : scikit-learn estimator, optional
        None, or one of attrsel's networks, trains all subsets of a step as one batch. Any other
        receives one-hot encoded attributes, imputed from the fold's training rows.
    {search}
    cv : int, splitter or list of (train, test) indices, default=5
        The inner folds.
    scoring : str or callable, optional
        A scikit-learn scorer, which receives the original labels. A subset on which it is undefined
        is never selected. The default is the networks' loss, or for another estimator Weka's:
        accuracy or RMSE, pooled over the folds.
    max_repeats : int, default=1
        For other estimators: repeat the folds until the error varies by under 1%. Weka uses 5.
    {genetic_parameters}
    {require}
    {run_parameters}

    Attributes
    ----------
    {support_}
    {subset_attributes}
    {input_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from attrsel import Wrapper
    >>> X = np.random.default_rng(0).normal(size=(60, 4))
    >>> Wrapper(LinearRegression()).fit(X, X[:, 0] - X[:, 3]).get_support(indices=True)
    array([0, 3])
    """

    _selector_class = wrapper.Wrapper

    estimator: Any = None
    _: KW_ONLY
    search: str = wrapper.Wrapper.search  # redeclared as keyword-only
    cv: Any = wrapper.Wrapper.cv
    scoring: Any = wrapper.Wrapper.scoring
    max_repeats: int = wrapper.Wrapper.max_repeats

    def _get_parameters(self) -> dict[str, Any]:
        parameters = super()._get_parameters()
        if isinstance(self.estimator, NetworkEstimator):
            parameters["network"] = parameters.pop("estimator")
        return parameters
