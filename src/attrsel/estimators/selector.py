"""Base classes of the selectors' scikit-learn adapters.

An adapter stores its parameters, as scikit-learn requires, and names its `_selector_class`. The
parameters that are fields of that class are passed to it, and take their defaults from it.
"""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, fields, replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from attrsel.data.dataset import Dataset, normalise_weights
from attrsel.data.duplicates import group_duplicates, merge_duplicates
from attrsel.data.schema import find_column
from attrsel.estimators.base import TableEstimator, declare_parameters, get_task, resolve_seed
from attrsel.estimators.docstrings import substitute_docs
from attrsel.estimators.networks import (
    NetworkEstimator,
    convert_to_learner,
    get_run_overrides,
)
from attrsel.learners.base import RunContext
from attrsel.learners.mlp.learner import DEFAULT_ENSEMBLE_SIZE
from attrsel.learners.mlp.training import NetworkSettings
from attrsel.learners.registry import DEFAULT_LEARNER
from attrsel.metrics.scores import choose_default_metric
from attrsel.model_selection.splits import (
    are_groups_disjoint,
    map_splits_to_dataset,
    merge_duplicates_by_split,
    resolve_custom_splits,
)
from attrsel.selectors.base import OrderingSelector, Selector, SubsetSelector
from attrsel.selectors.problem import Constraints, SelectionProblem
from attrsel.selectors.selection import Selection
from attrsel.utils.exceptions import InputError
from attrsel.utils.options import Splits, Splitter, are_splits
from attrsel.utils.parallel import limit_blas_threads, resolve_n_jobs


def merge_duplicate_rows(problem: SelectionProblem, selector: Selector) -> SelectionProblem:
    """Merge duplicates into weighted rows, so that no inner fold tests a row that it trained on.

    This also makes a weight of 2 equivalent to a repeated row.
    """
    data = problem.data
    grouped, n_duplicates = group_duplicates(data)
    if n_duplicates or data.weights is not None:
        cv = getattr(selector, "cv", None)
        if isinstance(cv, list):  # `fit` converts any splitter to a list of index pairs.
            data = merge_duplicates_by_split(data, cv)
        else:
            data = merge_duplicates(data if data.groups is None else grouped)
    return replace(problem, data=normalise_weights(data))


@cache  # scikit-learn inspects the signature on every call, which is slow relative to a small fit.
def _get_parameter_names(cls: Any) -> list[str]:
    return list(cls._get_param_names())


def _get_network_settings(network: Any) -> NetworkSettings:
    if not isinstance(network, NetworkEstimator):
        raise InputError(
            f"network must be a NetworkRegressor or NetworkClassifier; got {network!r}."
        )
    learner = network._build_learner()
    if learner.n_estimators not in (1, DEFAULT_ENSEMBLE_SIZE) or learner.validation_fraction:
        raise InputError(
            "A selector trains single networks on its inner folds, so network cannot set "
            f"early_stopping or n_estimators above 1; got {network!r}. Omit them, or pass it as "
            "learner."
        )
    return learner.settings


class SelectorAdapter(TableEstimator):
    """An estimator that represents a selector, in a pipeline or as a study's `method`."""

    _selector_class: ClassVar[type[Selector]]

    def _can_fit_sparse(self) -> bool:
        return self._selector_class.accepts_sparse

    def _get_parameters(self) -> dict[str, Any]:
        """Return the parameters under the selector's names. `network` is an estimator, or None."""
        cls: Any = type(self)
        return {name: getattr(self, name) for name in _get_parameter_names(cls)}

    def _resolve_run_parameter(self, name: str) -> Any:
        """Return `random_state`, `class_weight` or `n_jobs`, which a nested network may set."""
        parameters = self._get_parameters()
        default = getattr(SelectorEstimator, name)
        value = parameters.get(name, default)
        for nested in "network", "learner":
            nested_value = get_run_overrides(parameters.get(nested)).get(name, value)
            if value == default:
                value = nested_value
            elif nested_value != value and name != "n_jobs":  # n_jobs never changes a result.
                raise InputError(
                    f"The selector and its {nested} differ in {name}: {value!r} and "
                    f"{nested_value!r}. Set it once."
                )
        return value

    def _to_selector(self, **overrides: Any) -> Selector:
        parameters = self._get_parameters() | overrides
        if parameters.get("n_features_to_select") == "auto":  # scikit-learn's spelling of None
            parameters["n_features_to_select"] = None
        if (network := parameters.pop("network", None)) is not None:
            parameters["network"] = _get_network_settings(network)
        names = {field.name for field in fields(self._selector_class)}
        return self._selector_class(**{name: parameters[name] for name in names & set(parameters)})

    def _get_task(self) -> str | None:
        parameters = self._get_parameters()
        tasks = {get_task(parameters.get(name)) for name in ("network", "estimator", "learner")}
        tasks = (tasks | {parameters.get("task")}) - {None}
        if len(tasks) > 1:
            raise InputError(f"task and the nested estimators imply different tasks in {self!r}.")
        return next(iter(tasks), None)

    def _get_required_columns(self) -> list[str | int]:
        columns = self._get_parameters().get("require")
        if columns is None:
            return []
        return [columns] if isinstance(columns, str) else list(columns)

    def _get_study_keywords(self) -> dict[str, Any]:
        """Return the parameters that are set and are also keywords of a study."""
        parameters = self._get_parameters()
        require = tuple(self._get_required_columns())
        if not all(isinstance(column, str) for column in require):
            raise InputError(f"In a study, require takes names, not positions; got {require}.")
        cv = parameters.get("cv")
        if are_splits(cv) and not isinstance(cv, Splitter):
            raise InputError("In a study, cv must be a number or a splitter, not fixed indices.")
        random_state = self._resolve_run_parameter("random_state")
        keywords = {
            "task": self._get_task(),
            "require": require or None,
            "class_weight": self._resolve_run_parameter("class_weight") or None,
            "seed": None if random_state is None else resolve_seed(random_state) or None,
            "learner": parameters.get("learner"),
        }
        return {keyword: value for keyword, value in keywords.items() if value is not None}


def _build_index_pairs(cv: Splits, X: Any, data: Dataset, seed: int) -> list[tuple[Any, Any]]:
    splits = resolve_custom_splits(cv, X, data, seed, "cv")
    if not are_groups_disjoint(map_splits_to_dataset(data, splits, "cv"), data.groups):
        raise InputError("cv splits a group across train and test. Use a group-aware splitter.")
    return [(split.train, split.test) for split in splits]


def _warn_if_infeasible(selector: OrderingSelector, problem: SelectionProblem) -> None:
    """Warn instead of raising, because a grid of sizes may run over tables of any width."""
    size = selector.resolve_subset_size(problem.n_items)
    if size is not None and not problem.n_required <= size <= problem.n_items:
        warnings.warn(
            f"n_features_to_select is {size}, but there are {problem.n_items} attributes, of "
            f"which {problem.n_required} are required. The nearest feasible size is used.",
            stacklevel=3,
        )


@declare_parameters
class SelectorEstimator(SelectorMixin, SelectorAdapter):
    """A transformer that selects whole attributes, and returns the original columns."""

    _: KW_ONLY
    require: Sequence[str | int] | None = None
    class_weight: Any = None
    task: str | None = None
    n_jobs: int | None = -1
    random_state: Any = 0

    _has_inner_folds: ClassVar[bool] = True
    _warns_without_signal: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @substitute_docs
    def fit(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        """Select attributes.

        Parameters
        ----------
        {X}
        {y}
        groups : array-like of shape (n_samples,), optional
            Group labels. No inner split divides a group, and a `cv` splitter receives them.
        {sample_weight}

        {returns_self}
        """
        selector = self._to_selector()
        data = self._build_dataset(X, y, sample_weight, groups)
        seed = resolve_seed(self._resolve_run_parameter("random_state"))
        if are_splits(cv := getattr(selector, "cv", None)):
            selector = self._to_selector(cv=_build_index_pairs(cv, X, data, seed))
        if data.weights is not None:
            data = data.take(np.flatnonzero(data.weights))
            data = replace(data, weights=None) if (data.row_weights == 1).all() else data
        learner = self._get_parameters().get("learner")
        problem = SelectionProblem(
            self._apply_class_weight(
                self._add_calendar(data), self._resolve_run_parameter("class_weight")
            ),
            Constraints(self._build_required_mask()),
            RunContext(seed, resolve_n_jobs(self._resolve_run_parameter("n_jobs"))),
            choose_default_metric(data),
            convert_to_learner(DEFAULT_LEARNER if learner is None else learner),
        )
        if isinstance(selector, OrderingSelector):
            _warn_if_infeasible(selector, problem)
        self._fit_selector(selector, problem)
        if self._warns_without_signal and not self.selection_.finds_signal:
            warnings.warn("No attribute is shown to predict the target.", stacklevel=2)
        return self

    def _fit_selector(self, selector: Selector, problem: SelectionProblem) -> None:
        if self._has_inner_folds:
            problem = merge_duplicate_rows(problem, selector)
        with limit_blas_threads():
            self._selection = selector.select(problem)

    def _build_required_mask(self) -> np.ndarray:
        names = [attribute.name for attribute in self.attributes_]
        mask = np.zeros(len(names), bool)
        for column in self._get_required_columns():
            index = names.index(find_column(column, names)) if isinstance(column, str) else column
            mask[index] = True
        return mask

    @property
    def selection_(self) -> Selection:
        """The full result, as arrays."""
        check_is_fitted(self)
        return self._selection

    @property
    def support_(self) -> np.ndarray:
        """The mask of the selected attributes."""
        return self.selection_.mask

    @property
    def scores_(self) -> np.ndarray:
        """Each attribute's importance."""
        return self.selection_.importance

    def _get_support_mask(self) -> np.ndarray:
        return self.support_

    @substitute_docs
    def transform(self, X: Any) -> Any:
        """Return the selected columns, unchanged.

        Parameters
        ----------
        {X}

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_selected)
            A frame with the dtypes and index of `X`, if both `X` and the input of `fit` are frames.
        """
        was_fitted_to_frame = hasattr(self, "feature_names_in_") or self._column_labels is not None
        if not (hasattr(X, "columns") and was_fitted_to_frame):
            return super().transform(X)
        selected = np.flatnonzero(self.support_).tolist()
        validate_data(self, X, skip_check_array=True, reset=False)
        if isinstance(X, pd.DataFrame):
            return self._align_columns(X).iloc[:, selected]
        return X.select([self.attributes_[index].name for index in selected])


@declare_parameters
class OrderingEstimator(SelectorEstimator):
    """The adapter of an `OrderingSelector`."""

    n_features_to_select: float | None = None
    _: KW_ONLY
    tolerance: float = OrderingSelector.tolerance
    network: Any = None
    learner: Any = None
    cv: Any = OrderingSelector.cv


@declare_parameters
class SubsetEstimator(SelectorEstimator):
    """The adapter of a `SubsetSelector`."""

    search: str = SubsetSelector.search
    _: KW_ONLY
    population_size: int = SubsetSelector.population_size
    n_generations: int = SubsetSelector.n_generations

    @property
    def merit_(self) -> float | None:
        """The search objective. It chose the subset, so it does not estimate accuracy."""
        return self.selection_.merit
