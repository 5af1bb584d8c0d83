"""Adapters of the filter methods: the rankers, CFS, Consistency and principal components."""

from dataclasses import KW_ONLY, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from attrsel.data.dataset import Dataset
from attrsel.data.schema import count_levels
from attrsel.estimators.base import declare_parameters
from attrsel.estimators.docstrings import substitute_docs
from attrsel.estimators.selector import (
    OrderingEstimator,
    SelectorAdapter,
    SubsetEstimator,
    merge_duplicate_rows,
)
from attrsel.selectors import cfs, consistency, information, pca, relieff
from attrsel.selectors.base import Ranker, Selector, compute_tie_breaker
from attrsel.selectors.problem import SelectionProblem, rank_descending
from attrsel.selectors.selection import Selection
from attrsel.utils.parallel import limit_blas_threads


class _LazySelection:
    """A selection that is computed on first access, and then releases the training rows."""

    def __init__(self, ranker: Ranker, problem: SelectionProblem, scores: np.ndarray) -> None:
        # The values may alias the caller's array, which could be modified before the first access.
        data = replace(problem.data, values=problem.data.values.copy())
        self._arguments = ranker, replace(problem, data=data), scores

    @cached_property
    def selection(self) -> Selection:
        ranker, problem, scores = self._arguments
        with limit_blas_threads():
            selection = ranker.select_by_scores(merge_duplicate_rows(problem, ranker), scores)
        del self._arguments
        return selection

    def __getstate__(self) -> dict[str, Selection]:
        return {"selection": self.selection}


class RankerEstimator(OrderingEstimator):
    """A ranker whose `fit` only scores. No network is trained until the subset is accessed."""

    _result: Selection | _LazySelection

    def _fit_selector(self, selector: Selector, problem: SelectionProblem) -> None:
        assert isinstance(selector, Ranker)
        self._scores = selector.score_problem(problem)
        self._tie_breaker = compute_tie_breaker(problem.data, self._scores)
        if selector.n_features_to_select is None:
            self._result = _LazySelection(selector, problem, self._scores)
        else:
            self._result = selector.select_by_scores(problem, self._scores, self._tie_breaker)

    @property
    def selection_(self) -> Selection:
        """The full result, as arrays."""
        check_is_fitted(self)
        return self._result if isinstance(self._result, Selection) else self._result.selection

    @property
    def scores_(self) -> np.ndarray:
        """Each attribute's score."""
        check_is_fitted(self)
        return self._scores

    @property
    def ranking_(self) -> np.ndarray:
        """1 for the best attribute. Ties are broken by univariate fit to the target."""
        return rank_descending(self.scores_, self._tie_breaker) + 1


@declare_parameters
class InfoGain(RankerEstimator):
    """Rank by information gain, after Weka's minimum description length discretisation.

    A numeric target is discretised into equal-frequency bins.

    Parameters
    ----------
    {n_features_to_select}
    measure : {"infogain", "gainratio", "symmetrical_uncertainty", "chi2"}, default="infogain"
        The measure of association between an attribute and the class.
    {tolerance}
    {require}
    {network}
    {learner}
    {cv}
    {run_parameters}

    Attributes
    ----------
    {support_}
    {ranker_attributes}
    {input_attributes}

    Examples
    --------
    >>> from attrsel import InfoGain
    >>> InfoGain().fit([[1, 5], [2, 5], [3, 5], [4, 5]], list("aabb")).scores_
    array([1., 0.])
    """

    _selector_class = information.InfoGain

    _: KW_ONLY
    measure: str = information.InfoGain.measure


@declare_parameters
class ReliefF(RankerEstimator):
    """Rank by how well an attribute separates rows from their nearest neighbours of other classes.

    It detects interacting attributes. Its time is quadratic in the number of rows: `fit` uses
    them all, as Weka does, and a study samples 30,000.

    Parameters
    ----------
    {n_features_to_select}
    n_neighbors : int, default=10
        The number of neighbours per class, or in total for a numeric target.
    {tolerance}
    {require}
    {network}
    {learner}
    {cv}
    {run_parameters}

    Attributes
    ----------
    {support_}
    {ranker_attributes}
    {input_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from attrsel import ReliefF
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> ReliefF(2).fit(X, X[:, 1] * X[:, 4] > 0).get_support(indices=True)
    array([1, 4])
    """

    _selector_class = relieff.ReliefF

    _: KW_ONLY
    n_neighbors: int = relieff.ReliefF.n_neighbors

    def _fit_selector(self, selector: Selector, problem: SelectionProblem) -> None:
        assert isinstance(selector, relieff.ReliefF)
        super()._fit_selector(replace(selector, max_rows=None), problem)


@declare_parameters
class MRMR(RankerEstimator):
    """Add attributes greedily, by their relevance to the target given those already selected.

    Numeric attributes with over ten distinct values are binned as in `InfoGain`. For "jmi" and
    "cmim", one that is uninformative alone is binned at its terciles, as it may interact.

    Parameters
    ----------
    {n_features_to_select}
    criterion : {"mrmr", "jmi", "cmim"}, default="mrmr"
        Relevance minus mean redundancy; or the mean, or the minimum, of the mutual information
        with the target conditional on each selected attribute.
    {tolerance}
    {require}
    {network}
    {learner}
    {cv}
    {run_parameters}

    Attributes
    ----------
    {support_}
    scores_ : ndarray of shape (n_features,)
        The reciprocal of each attribute's rank.
    ranking_ : ndarray of shape (n_features,)
        The selection order, from 1. Beyond `n_features_to_select` (by default 100), attributes are
        ordered by the criterion at the last step.
    {input_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from attrsel import MRMR
    >>> X = np.random.default_rng(0).integers(2, size=(200, 5))
    >>> X[:, 1] = X[:, 0]
    >>> MRMR(2, criterion="cmim").fit(X, 2 * X[:, 0] + X[:, 3]).support_[[0, 1]].sum().item()
    1
    """

    _selector_class = information.MRMR

    _: KW_ONLY
    criterion: str = information.MRMR.criterion


@declare_parameters
class CFS(SubsetEstimator):
    """Select attributes that correlate with the target and little with each other.

    Parameters
    ----------
    {search}
    locally_predictive : bool, default=True
        Then add each attribute that correlates more with the target than with any selected one.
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
    >>> from attrsel import CFS
    >>> X = np.random.default_rng(0).normal(size=(200, 4))
    >>> CFS().fit(X, X[:, 2] > 0).get_support(indices=True)
    array([2])
    """

    _selector_class = cfs.CFS
    _has_inner_folds = False

    _: KW_ONLY
    locally_predictive: bool = cfs.CFS.locally_predictive


@declare_parameters
class Consistency(SubsetEstimator):
    """Select a small subset on which rows with equal values have the same class.

    Parameters
    ----------
    {search}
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
    >>> from attrsel import Consistency
    >>> X = [["red", "big"], ["red", "small"], ["green", "big"], ["green", "small"]]
    >>> Consistency().fit(X, ["stop", "stop", "go", "go"]).get_support(indices=True)
    array([0])
    """

    _selector_class = consistency.Consistency
    _has_inner_folds = False


@declare_parameters
class PrincipalComponents(TransformerMixin, SelectorAdapter):
    """Replace the attributes by the leading components of their correlation matrix.

    This selects nothing: every original attribute must still be collected.

    Parameters
    ----------
    variance : float, default=0.95
        Keep the fewest components that explain this fraction of the variance.
    n_components : int, optional
        Keep this many components instead.

    Attributes
    ----------
    n_components_ : int
        The number of components.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The fraction of the variance that each component explains.
    projection_ : Projection
        The imputation values, the column means, and the loadings.
    {input_attributes}

    Examples
    --------
    >>> from attrsel import PrincipalComponents
    >>> PrincipalComponents().fit([[1, 2], [2, 4], [4, 8]]).n_components_
    1
    """

    _selector_class = pca.PrincipalComponents

    variance: float = pca.PrincipalComponents.variance
    _: KW_ONLY
    n_components: int | None = pca.PrincipalComponents.n_components

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    @substitute_docs
    def fit(self, X: Any, y: Any = None) -> Self:
        """Compute the components.

        Parameters
        ----------
        {X}
        y : object, optional
            Not used; scikit-learn passes it.

        {returns_self}
        """
        selector = self._to_selector()
        assert isinstance(selector, pca.PrincipalComponents)
        values = self._encode_table(X, reset=True)
        data = Dataset(values, count_levels(self.attributes_), target=np.zeros(len(values)))
        self.projection_, self.explained_variance_ratio_, _ = selector.fit_components(data)
        self.n_components_ = self.projection_.n_components
        return self

    @substitute_docs
    def transform(self, X: Any) -> np.ndarray:
        """Project rows onto the components.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Each row's score on each component.
        """
        values = self._encode_table(X)
        return self.projection_.transform(values)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the component names.

        Parameters
        ----------
        input_features : array-like of str, optional
            The attributes' names, which must be those seen in `fit`.

        Returns
        -------
        ndarray of shape (n_components,)
            "PC1", "PC2" and so on.
        """
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # for its validation
        return np.array(self.projection_.names, dtype=object)
