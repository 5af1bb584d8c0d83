"""Base classes of the estimators: parameter declaration, and the validation of X and y."""

import inspect
import re
import warnings
from dataclasses import KW_ONLY, field, make_dataclass, replace
from numbers import Integral
from typing import Any, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from attrsel.data.conversion import (
    convert_target,
    get_class_labels,
    has_conflicting_index,
    infer_label_type,
    make_default_names,
    read_target,
    to_frame,
    to_values,
)
from attrsel.data.dataset import Dataset, apply_class_weight, resolve_class_weight, to_dense_array
from attrsel.data.schema import (
    MAX_EXACT_INTEGER,
    Attribute,
    count_levels,
    find_dates,
    infer_attributes,
)
from attrsel.estimators.docstrings import substitute_docs
from attrsel.io.parsing.context import ColumnFormat
from attrsel.io.string_columns import infer_string_columns, parse_string_columns
from attrsel.model_selection.column_encoding import find_calendar_terms
from attrsel.model_selection.integer_categories import classify_integer_target, is_count
from attrsel.utils.exceptions import InputError, quote_items

EstimatorType = TypeVar("EstimatorType", bound=type)


@dataclass_transform(eq_default=False)
def declare_parameters(cls: EstimatorType) -> EstimatorType:
    """Fill in the docstring of `cls`, and generate `__init__` from its annotations and its bases'.

    The syntax is that of a dataclass, but the signature follows the docstring's order. `cls` does
    not become a dataclass, which tools such as Dask would hash without its fitted state.
    """
    cls = substitute_docs(cls)
    fields = {}
    for base in reversed(cls.__mro__):
        is_keyword_only = False
        for name, annotation in inspect.get_annotations(base).items():
            is_keyword_only |= annotation is KW_ONLY
            if issubclass(base, TableEstimator) and name == name.strip("_"):
                default = field(default=getattr(cls, name), kw_only=is_keyword_only)
                fields[name] = name, annotation, default
    documented = re.findall(r"\w+(?=(?:, \w+)* : )", cls.__doc__ or "")
    ordered = [fields.pop(name) for name in documented if name in fields] + list(fields.values())
    template = make_dataclass(cls.__name__, ordered, eq=False, repr=False)
    cls.__init__ = vars(template)["__init__"]  # type: ignore[misc]
    return cls


def resolve_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))


def get_task(estimator: Any) -> str | None:
    """Return "regression" for a regressor, "classification" for a classifier, or else None."""
    if not hasattr(estimator, "__sklearn_tags__") or isinstance(estimator, type):
        return None
    if is_regressor(estimator):
        return "regression"
    return "classification" if is_classifier(estimator) else None


def _contains_strings(X: Any) -> bool:
    array = np.asarray(X)
    return array.dtype.kind in "OUS" and any(isinstance(cell, str | bytes) for cell in array.flat)


def _has_exact_numbers(array: Any) -> bool:
    """Test for a plain array of finite numbers, which needs none of the slower checks."""
    if type(array) is not np.ndarray or array.dtype.kind not in "iuf" or not array.size:
        return False
    return bool(array.min() >= -MAX_EXACT_INTEGER and array.max() <= MAX_EXACT_INTEGER)


def _convert_to_csc(matrix: Any) -> Any:
    """Return a copy without repeated entries, and with the 32-bit indices of scikit-learn."""
    array = csc_array(matrix, copy=True)
    array.sum_duplicates()
    array.indices, array.indptr = array.indices.astype(np.int32), array.indptr.astype(np.int32)
    return array


def _validate_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,) or weights.min() < 0:
        raise InputError(
            f"sample_weight must be non-negative with shape ({n_rows},); "
            f"got shape {weights.shape} and minimum {weights.min():g}."
        )
    if not weights.any():
        raise InputError("Sample weights must contain at least one non-zero number.")
    return weights


def _correct_task(data: Dataset, y: pd.Series | np.ndarray) -> Dataset:
    """Treat a count as numeric and numbered classes as classes, where the attributes show it."""
    if data.classes is not None and data.n_classes and is_count(data, data.classes.min()):
        return replace(
            data, target=pd.Series(y).to_numpy(dtype=float, na_value=np.nan), n_classes=0
        )
    if not data.n_classes and classify_integer_target(data) == "classes":
        indices, classes = pd.factorize(data.target, sort=True)
        target = np.where(indices < 0, np.nan, indices)
        return replace(data, target=target, n_classes=len(classes), classes=classes.astype(int))
    return data


class TableEstimator(BaseEstimator):
    """An estimator for any array, or a DataFrame with strings, categories and missing values."""

    attributes_: tuple[Attribute, ...]
    _column_labels: pd.Index | None = None  # those seen in `fit`, unless all were strings
    _formats: dict[int, ColumnFormat]  # by column index, for string columns

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def _get_task(self) -> str | None:
        """Return "classification" or "regression", or None to infer the task from the target."""
        return get_task(self)

    def _can_fit_sparse(self) -> bool:
        """Whether `fit` can work on a sparse `Dataset`."""
        return False

    def _align_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Reorder the columns as in `fit`. scikit-learn checks only string labels."""
        fitted = self._column_labels
        if fitted is None or frame.columns.equals(fitted) or len(frame.columns) != len(fitted):
            return frame
        if fitted.is_unique and set(frame.columns) == set(fitted):
            return frame.iloc[:, frame.columns.get_indexer(fitted)]
        default = pd.RangeIndex(len(fitted))  # the labels of a frame that was made from an array
        if fitted.equals(default) or frame.columns.equals(default):
            return frame
        raise InputError(
            f"X has the columns {quote_items(frame.columns)}, "
            f"but at fit it had {quote_items(fitted)}."
        )

    def _validate_table(self, X: Any, *, reset: bool) -> Any:
        """Return a frame if `X` has names, a mask or strings, or else a float array."""
        has_names = hasattr(X, "columns")
        if reset:
            self._column_labels = None
        if has_names or np.ma.isMaskedArray(X) or _contains_strings(X):
            frame = to_frame(X)
            if has_names and not reset:
                frame = self._align_columns(frame)
            elif has_names and not all(isinstance(label, str) for label in frame.columns):
                self._column_labels = frame.columns
            if 0 in frame.shape:
                raise InputError(
                    f"X has shape {frame.shape}; at least one row and column are needed."
                )
            validate_data(self, frame if has_names else X, skip_check_array=True, reset=reset)
            return frame
        if _has_exact_numbers(X) and X.ndim == 2:
            validate_data(self, X, skip_check_array=True, reset=reset)
            return np.ascontiguousarray(X, float)
        array = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=float, ensure_all_finite="allow-nan"
        )
        if issparse(array) and self._can_fit_sparse() and not np.isnan(array.data).any():
            return _convert_to_csc(array)
        return np.ascontiguousarray(to_dense_array(array))

    def _encode_table(self, X: Any, *, reset: bool = False) -> np.ndarray:
        """Encode `X` as `Dataset.values`. With `reset`, first infer the column types from it."""
        if not reset:
            check_is_fitted(self)
        table = self._validate_table(X, reset=reset)
        if not isinstance(table, pd.DataFrame):
            if reset:
                names = make_default_names(table.shape[1])
                self.attributes_ = tuple(Attribute(name, "numeric") for name in names)
                self._formats = {}
            if reset or all(attribute.kind == "numeric" for attribute in self.attributes_):
                return table
            table = to_frame(table)
        if reset:
            table, self._formats, notices = infer_string_columns(table)
            self.attributes_ = infer_attributes(table)
        else:
            table, notices = parse_string_columns(table, self.attributes_, self._formats)
        values, level_notices = to_values(table, self.attributes_)
        for notice in [*notices, *level_notices]:
            warnings.warn(str(notice), stacklevel=3)
        return values

    def _encode_target(self, column: pd.Series | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n_rows,) target, NaN where missing, and its classes (empty if numeric)."""
        task = self._get_task()
        if _has_exact_numbers(column):
            attribute, values = convert_target(
                Attribute("y", "numeric"), column.astype(float), task
            )
        else:
            attribute, values = read_target(pd.DataFrame({"y": column}), task)
        return values, get_class_labels(attribute, infer_label_type(attribute, column))

    def _build_dataset(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Dataset:
        """Infer the column types and encode the inputs, dropping rows whose target is missing."""
        values = self._encode_table(X, reset=True)
        if y is None:
            name = type(self).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None.")
        for name, column in {"y": y, "sample_weight": sample_weight, "groups": groups}.items():
            if has_conflicting_index(X, column):
                message = f"X and {name} have different indexes. Rows are matched by position."
                warnings.warn(message, stacklevel=3)
        if np.ma.isMaskedArray(y):
            y = pd.DataFrame(y)
        if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
            y = y.iloc[:, 0]
        is_valid = isinstance(y, pd.Series) or (_has_exact_numbers(y) and y.ndim == 1)
        column = y if is_valid else column_or_1d(y, warn=True)
        target, classes = self._encode_target(column)
        check_consistent_length(values, target, groups)

        weights = None if sample_weight is None else _validate_weights(sample_weight, len(target))
        if groups is not None:
            groups, _ = pd.factorize(np.asarray(groups), use_na_sentinel=False)
        n_levels = count_levels(self.attributes_)
        data = Dataset(values, n_levels, target, len(classes), weights, groups, classes=classes)
        data = data.reset_source_rows()
        if self._get_task() is None and column.dtype.kind in "iuf":
            data = _correct_task(data, column)
        is_observed = ~np.isnan(target)
        if not is_observed.any():
            raise InputError("Input y contains NaN only.")
        return data if is_observed.all() else data.take(np.flatnonzero(is_observed))

    def _add_calendar(self, data: Dataset) -> Dataset:
        return replace(data, calendar=find_calendar_terms(data, find_dates(self.attributes_)))

    def _apply_class_weight(self, data: Dataset, class_weight: Any) -> Dataset:
        assert data.classes is not None
        classes = data.classes.tolist() if data.is_classification else []
        return apply_class_weight(data, resolve_class_weight(class_weight, classes))

    def _predict_values(self, values: np.ndarray) -> np.ndarray:
        """Predict (n_rows,) targets, or (n_rows, n_classes) probabilities of `classes_`."""
        raise NotImplementedError


class TableRegressor(RegressorMixin, TableEstimator):
    def _encode_target(self, column: pd.Series | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
            return check_array(column, ensure_2d=False, dtype=float, input_name="y"), np.empty(0)
        return super()._encode_target(column)

    @substitute_docs
    def predict(self, X: Any) -> np.ndarray:
        """Predict the target.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions, in the target's original units.
        """
        return self._predict_values(self._encode_table(X))


class TableClassifier(ClassifierMixin, TableEstimator):
    classes_: np.ndarray

    def _encode_target(self, column: pd.Series | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_observed = ~np.asarray(pd.isna(column))
        labels = np.asarray(column[is_observed])
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if labels.dtype.kind in "fc" or not is_categorical:
            check_classification_targets(labels if len(labels) else np.asarray(column))
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        values = np.full(len(is_observed), np.nan)
        values[is_observed] = class_indices
        return values, self.classes_

    @substitute_docs
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict each class's probability.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        probabilities = self._predict_values(self._encode_table(X))
        return probabilities if len(self.classes_) > 1 else np.ones((len(probabilities), 1))

    @substitute_docs
    def predict(self, X: Any) -> np.ndarray:
        """Predict the class.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n_samples,)
            The most probable class of each row, unless a decision threshold was learned.
        """
        return self._choose_classes(self.predict_proba(X))

    def _choose_classes(self, probabilities: np.ndarray) -> np.ndarray:
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])
