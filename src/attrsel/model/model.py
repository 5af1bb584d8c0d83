"""The public `Model` and `load_model`."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from attrsel.intervals.forecast import DEFAULT_COVERAGE, Total
from attrsel.io.new_rows import MAX_NAMES_SHOWN
from attrsel.io.options import ReadOptions
from attrsel.model.base import BaseModel
from attrsel.model.estimate_table import build_estimate_table
from attrsel.model.export import export_model
from attrsel.model.formula import Formula
from attrsel.model.prediction import (
    read_and_warn,
    sort_probabilities,
)
from attrsel.model.serialization.archive import read_model, write_model
from attrsel.utils.exceptions import InputError, quote_items
from attrsel.utils.files import PathLike, check_not_exists
from attrsel.utils.options import substitute_docstring

MODEL_FILE = "model.attrsel"

_PARAMETER_DOCS = {
    "X": """
        X : str, path-like, DataFrame, dict, list of dict or other table
            New rows. The selected columns are matched by name, and any others are allowed. A
            dictionary of scalars is one row, in which None is a missing value.
        """,
    "coverage": """
        coverage : float, default=0.8
            The probability that an interval contains the actual value.
        """,
    "read_options": """
        **read_options : dict
            Keywords of `read_table`, such as ``decimal=","``.
        """,
}


@dataclass(frozen=True, repr=False, eq=False)
class Model(BaseModel):
    """A fitted model that predicts from a file or table. See `select` and `load_model`.

    `sklearn.inspection` and scikit-learn's scorers accept it as a fitted estimator.

    Parameters
    ----------
    target : Attribute
        The target's name, kind and classes.
    attributes : tuple of Attribute
        The selected columns, as they were read in training.
    ranges : TrainingRanges
        Their lowest, typical and highest training values.
    predictor : object
        The fitted learner, by default a blend of networks, a formula and trees.
    projection : Projection or None
        The principal components that are the predictor's inputs, if any.
    errors : ErrorModel or None
        The model of the held-out errors, which gives the intervals. None for classes.
    label_type : {"text", "numbers", "booleans"}
        The type of the class labels in the training table.
    units : Units
        The units of percentages and durations.
    sorts_classes : bool, default=True
        Sort `classes_`, as scikit-learn's scorers expect. Format 1 keeps the table's order.
    formats : mapping of str to ColumnFormat
        Each training column's unit, decimal mark, date order and missing-value codes. A model
        from a file before format 7 has none, and infers them from the new rows.
    formula_predictor : LinearModel or None
        The coefficients of `formula`.
    decision_weights : ndarray of shape (n_classes,) or (0,)
        They multiply the probabilities, in the order of the target's levels, before `predict`
        takes the largest. Empty unless the study's metric needs a decision threshold.
    formula_errors : ErrorModel or None
        As `errors`, from the formula's own held-out errors.
    held_out : HeldOutRecord or None
        The study's scores for this model and its formula. None in a file from before format 7.
    has_external_estimator : bool, default=False
        Whether the predictor is a user's scikit-learn estimator.

    Attributes
    ----------
    selected : list of str
        The names of the required input columns.
    currencies : dict of str to str
        The currency symbol of each column whose training cells had one.
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the column order of `predict_proba`.
    ensemble : Ensemble or None
        The networks, with any formula and trees; None for any other learner.
    formula : Formula or None
        The additive model of the same attributes. None in a file from before format 7.

    Examples
    --------
    >>> import attrsel
    >>> table = attrsel.read_table("example:wine")
    >>> attrsel.select(table, folds=2).model.predict(table.head(2)).tolist()
    ['class_0', 'class_0']
    """

    def __repr__(self) -> str:
        names = quote_items(self.selected, MAX_NAMES_SHOWN)
        return f"<attrsel model of {self.target.name!r} from {names}>"

    @property
    def formula(self) -> Formula | None:
        """The additive model of the same attributes. None in a file from before format 7."""
        return None if self.formula_predictor is None else Formula(self, self.formula_predictor)

    @substitute_docstring(_PARAMETER_DOCS)
    def predict(self, X: Any, **read_options: Any) -> np.ndarray:
        """Predict the target.

        Parameters
        ----------
        {X}
        {read_options}

        Returns
        -------
        ndarray of shape (n_rows,)
            Estimates of the median outcome, or classes: the most probable, unless the study
            learned a decision threshold for its metric.
        """
        return read_and_warn(self, X, self.predict, read_options).predictions

    @substitute_docstring(_PARAMETER_DOCS)
    def predict_proba(self, X: Any, **read_options: Any) -> np.ndarray:
        """Predict each class's probability.

        Parameters
        ----------
        {X}
        {read_options}

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        batch = read_and_warn(self, X, self.predict_proba, read_options)
        return sort_probabilities(self, batch.outputs)

    @substitute_docstring(_PARAMETER_DOCS)
    def predict_interval(
        self, X: Any, coverage: float = DEFAULT_COVERAGE, **read_options: Any
    ) -> np.ndarray:
        """Predict bounds for a numeric target, from the study's held-out errors.

        They are wider where similar rows had larger errors, and for a missing value, an unseen
        level or a number outside the training range. An unsupported `coverage` gives a warning.

        Parameters
        ----------
        {X}
        {coverage}
        {read_options}

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Each row's lower and upper bound.
        """
        batch = read_and_warn(self, X, self.predict_interval, read_options, coverage)
        return batch.forecast.compute_interval(coverage)

    @substitute_docstring(_PARAMETER_DOCS)
    def total(self, X: Any, coverage: float = DEFAULT_COVERAGE, **read_options: Any) -> Total:
        """Estimate the sum of a numeric target over the rows.

        It sums expected values, because medians underestimate the total of a skewed target. The
        interval includes the error common to all rows, and the correlation within each group.

        Parameters
        ----------
        {X}
        {coverage}
        {read_options}

        Returns
        -------
        Total
            A named tuple of `expected`, `lower` and `upper`.

        Examples
        --------
        >>> import attrsel
        >>> table = attrsel.read_table("example:progression")
        >>> total = attrsel.select(table[:400], folds=3).model.total(table[400:])
        >>> total.lower < total.expected < total.upper
        True
        """
        return read_and_warn(self, X, self.total, read_options, coverage).estimate_total(coverage)

    @substitute_docstring(_PARAMETER_DOCS)
    def estimate(
        self,
        X: Any,
        *,
        coverage: float = DEFAULT_COVERAGE,
        total: bool = False,
        explain: bool = False,
        training: Any = None,
        format: str | None = None,
        **read_options: Any,
    ) -> pd.DataFrame:
        """Return the table that `attrsel predict` writes: the input columns, then the predictions.

        Parameters
        ----------
        {X}
        {coverage}
        total : bool, default=False
            Put the result of `total` in ``attrs["total"]``, as a dictionary.
        explain : bool, default=False
            Add the prediction for a typical row, and each attribute's contribution beyond it.
        training : str, path-like or DataFrame, optional
            The training table. Implies `explain`, and adds its three most similar rows.
        format : {"csv", "tsv", "xlsx", "parquet", "arff"}, optional
            The intended output format. The first three keep the original text of a file's cells,
            such as ``$1,200`` or ``n/a``, and round the estimates to about four digits. For
            "xlsx", the estimates come first, after any column that identifies the rows.
        {read_options}

        Returns
        -------
        DataFrame
            With `prediction`; then `lower`, `upper` and `expected`, or each class's probability;
            then `outside_range` and `missing`. ``attrs["notes"]`` lists the assumptions. If rows
            have a target value, ``attrs["scores"]`` has their count, `rows`, and each metric.
            ``attrs["monitoring"]`` then compares them with the `study`, and says whether to
            `retrain` and why, as `verdict`. For a number it also has the count of outcomes that
            were `covered` at that `coverage`, the `actual_total` and the `expected_total`; for
            classes, any `new_classes`.
        """
        options = ReadOptions.from_call(self.estimate, **read_options)
        return build_estimate_table(self, X, options, coverage, total, explain, training, format)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the ensemble or the networks to a file with no code. Other learners are rejected.

        Parameters
        ----------
        path : str or path-like
            The file, usually named `model.attrsel`.
        overwrite : bool, default=False
            Replace an existing file.
        """
        if not overwrite:
            check_not_exists(Path(path))
        write_model(self, Path(path))

    @substitute_docstring(_PARAMETER_DOCS)
    def export(
        self,
        path: PathLike,
        rows: Any = None,
        *,
        coverage: float = DEFAULT_COVERAGE,
        overwrite: bool = False,
        **read_options: Any,
    ) -> None:
        """Write `formula` as an Excel calculator, or the full model as an ONNX file.

        Parameters
        ----------
        path : str or path-like
            Its suffix, .xlsx or .onnx, chooses the format. ONNX needs the extra ``onnx``.
        rows : str, path-like, DataFrame or other table, optional
            Cases that fill in the workbook, as for `predict`.
        {coverage}
        overwrite : bool, default=False
            Replace an existing file.
        {read_options}

        Examples
        --------
        >>> import attrsel
        >>> table = attrsel.read_table("example:wine")
        >>> attrsel.select(table, folds=2).model.export("wine.xlsx", rows=table.head(3))
        """
        options = ReadOptions.from_call(self.export, **read_options)
        for note in export_model(self, Path(path), rows, options, coverage, overwrite):
            warnings.warn(note, stacklevel=2)

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        """Raise `InputError`: a refit could be tested on rows that selected the attributes.

        Parameters
        ----------
        X, y : object
            Ignored.
        """
        raise InputError(
            "A model is fitted already. To fit or cross-validate again, call select, or put "
            "AutoSelector in a Pipeline."
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions as scikit-learn's estimators do.

        Parameters
        ----------
        X : str, path-like, DataFrame or other table
            The rows. Training rows bias the score optimistically.
        y : array-like of shape (n_rows,)
            Their targets.
        sample_weight : array-like of shape (n_rows,), optional
            Their weights.

        Returns
        -------
        float
            Accuracy, or R².
        """
        from sklearn.metrics import accuracy_score, r2_score

        metric = accuracy_score if self.target.levels else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        is_classifier = bool(self.target.levels)
        return Tags(
            estimator_type="classifier" if is_classifier else "regressor",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags() if is_classifier else None,
            regressor_tags=None if is_classifier else RegressorTags(),
            input_tags=InputTags(allow_nan=True, categorical=True, string=True),
        )


def load_model(path: PathLike) -> Model:
    """Open a model that this or any earlier release saved. No code in the file can run.

    Parameters
    ----------
    path : str or path-like
        A `model.attrsel`, or an output directory that contains one.

    Returns
    -------
    Model
        A model that predicts as it did when it was saved.

    Examples
    --------
    >>> import attrsel
    >>> result = attrsel.select("example:wine", folds=2, out="wine-study")
    >>> attrsel.load_model("wine-study").selected == result.selected
    True
    """
    file = Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(
            f"There is no model at {file}. `attrsel select` writes one if its learner is the "
            "ensemble or the network, and for any other saves only the selection."
        )
    return read_model(file, Model)
