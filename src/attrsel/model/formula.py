"""The public `Formula`: a model's additive counterpart, which predicts and prints."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from attrsel.intervals.forecast import DEFAULT_COVERAGE
from attrsel.learners.linear_model import LinearModel
from attrsel.model.base import BaseModel
from attrsel.model.equation import Equation, format_name
from attrsel.model.prediction import (
    choose_labels,
    predict_by_formula,
    read_and_warn,
    sort_probabilities,
)
from attrsel.utils.exceptions import InputError


def check_formula_record(model: BaseModel) -> None:
    if model.held_out is None:
        raise InputError(
            "This model was saved by an earlier release, without a formula whose errors are "
            "known. Run select again."
        )


@dataclass(frozen=True, repr=False, eq=False)
class Formula:
    """A regularised additive model of the selected attributes. See `Model.formula`.

    For a skewed target it is a power law with a factor for each level, for another number a sum of
    terms, and for classes a logistic score. Printing it shows the equation and its tables.
    `predict` also limits each number to three standard deviations beyond its training range.

    Parameters
    ----------
    model : Model
        The full model, whose columns and labels it shares.
    predictor : LinearModel
        The coefficients of the encoded inputs.

    Attributes
    ----------
    equation : str
        The equation in the table's own units, with five significant digits.
    tables : dict of str to DataFrame
        The factor or term of each level, and of each missing number, by the table's title.

    Examples
    --------
    >>> import attrsel
    >>> table = attrsel.read_table("example:wine")
    >>> formula = attrsel.select(table, only="proline", folds=2).model.formula
    >>> "proline" in formula.equation
    True
    >>> formula.predict(table.head(1)).tolist()
    ['class_0']
    """

    model: BaseModel
    predictor: LinearModel

    def __repr__(self) -> str:
        tables = [
            table.rename(index=format_name).to_string(float_format="{:.5g}".format)
            for table in self.tables.values()
        ]
        return "\n\n".join([self.equation, *tables])

    @cached_property
    def _equation(self) -> Equation:
        return Equation.from_model(self.model)

    @property
    def equation(self) -> str:
        """The equation in the table's own units, with five significant digits."""
        return self._equation.format_text()

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The factor or term of each level, and of each missing number, by the table's title."""
        return self._equation.build_tables()

    def predict(self, X: Any, **read_options: Any) -> np.ndarray:
        """Predict the target.

        Parameters
        ----------
        X : str, path-like, DataFrame or other table
            New rows. The selected columns are matched by name, and any others are allowed.
        **read_options : dict
            Keywords of `read_table`, such as ``decimal=","``.

        Returns
        -------
        ndarray of shape (n_rows,)
            Estimates of the median outcome, or classes by the model's decision threshold.
        """
        batch = read_and_warn(self.model, X, self.predict, read_options)
        return choose_labels(self.model, predict_by_formula(self.model, batch.rows.values))

    def predict_interval(
        self, X: Any, coverage: float = DEFAULT_COVERAGE, **read_options: Any
    ) -> np.ndarray:
        """Predict bounds for a numeric target, from the formula's own held-out errors.

        Parameters
        ----------
        X : str, path-like, DataFrame or other table
            New rows, as for `predict`.
        coverage : float, default=0.8
            The probability that an interval contains the actual value.
        **read_options : dict
            Keywords of `read_table`.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Each row's lower and upper bound.
        """
        check_formula_record(self.model)
        model = replace(self.model, errors=self.model.formula_errors)
        batch = read_and_warn(model, X, self.predict_interval, read_options, coverage)
        predicted = predict_by_formula(model, batch.rows.values)
        forecast = batch.error_model.build_forecast(predicted, batch.covariates)
        return forecast.compute_interval(coverage)

    def predict_proba(self, X: Any, **read_options: Any) -> np.ndarray:
        """Predict each class's probability.

        Parameters
        ----------
        X : str, path-like, DataFrame or other table
            New rows, as for `predict`.
        **read_options : dict
            Keywords of `read_table`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of the model's `classes_`.
        """
        batch = read_and_warn(self.model, X, self.predict_proba, read_options)
        return sort_probabilities(self.model, predict_by_formula(self.model, batch.rows.values))
