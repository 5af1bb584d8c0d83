"""Spreadsheet expressions, each with its formula text and the values that it computes.

Values are two-dimensional: a row for each case or one for all, and a column for each cell of a
range. Among numbers, NaN is the empty text.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

ROW = "#"  # stands for the number of a case's row in `Expression.text`
COMPARISON, CONCATENATION, ADDITION, MULTIPLICATION, POWER, ATOM = range(6)  # precedences
EMPTY_NUMBER = np.nan


@dataclass(frozen=True, eq=False)
class Expression:
    text: str
    values: np.ndarray
    precedence: int = ATOM

    def _combine(self, symbol: str, other: Any, precedence: int, compute: Callable) -> "Expression":
        other = to_expression(other)
        left = self.text if self.precedence >= precedence else f"({self.text})"
        right = other.text if other.precedence > precedence else f"({other.text})"
        return Expression(left + symbol + right, compute(self.values, other.values), precedence)

    def __add__(self, other: Any) -> "Expression":
        return self._combine("+", other, ADDITION, operator.add)

    def __sub__(self, other: Any) -> "Expression":
        return self._combine("-", other, ADDITION, operator.sub)

    def __mul__(self, other: Any) -> "Expression":
        return self._combine("*", other, MULTIPLICATION, operator.mul)

    def __truediv__(self, other: Any) -> "Expression":
        return self._combine("/", other, MULTIPLICATION, operator.truediv)

    def __pow__(self, other: Any) -> "Expression":
        return self._combine("^", other, POWER, operator.pow)

    def __and__(self, other: Any) -> "Expression":
        return self._combine("&", other, CONCATENATION, operator.add)

    def __lt__(self, other: Any) -> "Expression":
        return self._combine("<", other, COMPARISON, operator.lt)

    def __gt__(self, other: Any) -> "Expression":
        return self._combine(">", other, COMPARISON, operator.gt)

    def is_equal(self, other: Any) -> "Expression":
        return self._combine("=", other, COMPARISON, operator.eq)

    @property
    def is_empty(self) -> "Expression":
        return self._combine("=", "", COMPARISON, lambda values, _: find_empty(values))


def find_empty(values: np.ndarray) -> np.ndarray:
    return np.asarray(
        (values == "") | (values != values) if values.dtype == object else np.isnan(values)
    )


def to_expression(value: Any) -> Expression:
    """Convert a constant. Users' text must be in a cell, and never in a formula."""
    if isinstance(value, Expression):
        return value
    if isinstance(value, str):
        return Expression(f'"{value}"', np.array([[value]], object))
    text = '""' if np.isnan(value) else repr(float(value)).removesuffix(".0").upper()
    return Expression(text, np.array([[value]], float), ADDITION if value < 0 else ATOM)


def _reduce_cells(compute: Callable) -> Callable:
    """Apply `compute` to all cells of all arguments, for each case."""

    def apply(*arguments: np.ndarray) -> np.ndarray:
        n_rows = max(map(len, arguments))
        cells = np.hstack([np.broadcast_to(item, (n_rows, item.shape[1])) for item in arguments])
        return np.asarray(compute(cells, axis=1, keepdims=True))

    return apply


def _get_cells(cells: np.ndarray, positions: Any) -> np.ndarray:
    """Index a table's column from 1. Only a branch that is not taken has an invalid position."""
    return cells[0].take(np.nan_to_num(positions, nan=1).astype(np.intp) - 1, mode="clip")


# Excel 2007 and LibreOffice have all of these.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ABS": np.abs,
    "ASINH": np.arcsinh,
    "EXP": np.exp,
    "IF": np.where,
    "IFERROR": lambda values, default: np.where(np.isfinite(values), values, default),
    "INDEX": _get_cells,
    "INT": np.floor,
    "ISNUMBER": np.isfinite,
    "ISTEXT": lambda values: np.zeros(values.shape, bool),  # of a numeric input
    "LN": np.log,
    "LOOKUP": lambda x, knots, cells: _get_cells(cells, np.searchsorted(knots[0], x, "right")),
    "MATCH": lambda value, cells, _: (cells == value).argmax(axis=1, keepdims=True) + 1,
    "MAX": _reduce_cells(np.max),
    "MEDIAN": _reduce_cells(np.median),
    "MIN": _reduce_cells(np.min),
    "MMULT": np.matmul,
    "MOD": np.mod,
    "NOT": np.logical_not,
    "OR": _reduce_cells(np.any),
    "PRODUCT": _reduce_cells(np.prod),
    "SQRT": np.sqrt,
    "SUM": _reduce_cells(np.sum),
    "SUMPRODUCT": _reduce_cells(np.sum),  # of one argument, whose ranges it makes arrays
}


def call(name: str, *arguments: Any) -> Expression:
    expressions = list(map(to_expression, arguments))
    text = ",".join(expression.text for expression in expressions)
    return Expression(f"{name}({text})", FUNCTIONS[name](*(item.values for item in expressions)))


def choose(condition: Expression, if_true: Any, if_false: Any) -> Expression:
    return call("IF", condition, if_true, if_false)


def clip(value: Expression, lower: Any, upper: Any) -> Expression:
    return call("MEDIAN", lower, value, upper)


def to_range(cells: list[Expression]) -> Expression:
    """Refer to adjacent cells of a case."""
    return Expression(
        f"{cells[0].text}:{cells[-1].text}", np.hstack([cell.values for cell in cells])
    )


def add_all(expressions: list[Expression]) -> Expression:
    return reduce(operator.add, expressions) if expressions else to_expression(0)
