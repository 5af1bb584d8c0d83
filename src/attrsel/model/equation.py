"""Express a `LinearModel` in the table's own units, as an equation and tables of effects.

An *effect* is an (n_outputs,) addend of the score. If the target is logged, the score is its
logarithm, and an effect is shown as a factor.
"""

import calendar
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from attrsel.data.calendar import CALENDAR_UNITS
from attrsel.data.schema import Attribute
from attrsel.learners.linear_model import LinearModel
from attrsel.model.base import BaseModel

# A variable whose mean is this many standard deviations from 0, such as a year, gets a reference
# value. The constant would otherwise be extreme, and rounding would change the prediction.
MAX_CENTRE_RATIO = 10
EQUATION_DIGITS = 5
MISSING_LABEL = "(missing)"
CALENDAR_LABELS = {"weekday": calendar.day_name[:], "month": calendar.month_name[1:]}


def format_name(name: str) -> str:
    """Escape any control character in a column's or level's name."""
    return name if name.isprintable() else repr(name)


def _format_variable(name: str) -> str:
    return name if name.isidentifier() else repr(name)


def _format_addend(value: float, digits: int = EQUATION_DIGITS) -> str:
    return f" {'-' if value < 0 else '+'} {abs(value):.{digits}g}"


class LevelEffects(NamedTuple):
    title: str
    labels: Sequence[str]  # of every level, whether or not training had it
    seen_levels: list[int | None]  # None is the missing value.
    effects: np.ndarray  # (n_seen_levels, n_outputs)

    @property
    def seen_labels(self) -> list[str]:
        return [
            MISSING_LABEL if level is None else self.labels[level] for level in self.seen_levels
        ]


class NumericTerm(NamedTuple):
    name: str
    reference: float  # is subtracted from the variable or its logarithm
    argument: str  # the variable, with any offset and reference value
    is_logged: bool
    slopes: np.ndarray  # (n_outputs,), for the argument or its logarithm
    mean_effect: np.ndarray  # (n_outputs,): the term at the training mean
    missing_effect: np.ndarray  # (n_outputs,): replaces the term


@dataclass(frozen=True)
class Equation:
    predictor: LinearModel
    variables: tuple[Attribute, ...]
    target: Attribute
    is_nonnegative: bool

    @classmethod
    def from_model(cls, model: BaseModel) -> "Equation":
        assert model.formula_predictor is not None
        variables = model.attributes
        if model.projection is not None:
            variables = tuple(Attribute(name, "numeric") for name in model.projection.names)
        is_nonnegative = model.errors is not None and model.errors.transform.is_nonnegative
        return cls(model.formula_predictor, variables, model.target, is_nonnegative)

    @property
    def is_product(self) -> bool:
        scaling = self.predictor.encoder.target_scaling
        return scaling is not None and bool(scaling.is_logged[0])

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """(n_inputs, n_outputs), in the units of the score."""
        scaling = self.predictor.encoder.target_scaling
        return self.predictor.coefficients * (1.0 if scaling is None else scaling.scale)

    @property
    def output_names(self) -> list[str]:
        """With two classes, only the second has a score."""
        n_outputs = len(self.predictor.intercepts)
        return list(self.target.levels[-n_outputs:]) or ["factor" if self.is_product else "term"]

    @cached_property
    def numeric_terms(self) -> list[NumericTerm]:
        layout, scaling = self.predictor.encoder.layout, self.predictor.encoder.input_scaling
        flag_inputs = dict(
            zip(layout.flagged.tolist(), range(len(layout.numeric), layout.n_dense), strict=True)
        )
        terms = []
        for index, variable in enumerate(layout.numeric.tolist()):
            name, centre = self.variables[variable].name, scaling.centre[index]
            is_logged = bool(scaling.is_logged[index])
            argument = _format_variable(name)
            if is_logged and scaling.offset[index]:
                argument = f"({argument}{_format_addend(scaling.offset[index])})"
            reference = 0.0
            if abs(centre) > MAX_CENTRE_RATIO * scaling.scale[index]:
                shift = f" / {np.exp(centre):.12g}" if is_logged else _format_addend(-centre, 12)
                argument, reference = f"({argument}{shift})", centre

            slopes = self._coefficients[index] / scaling.scale[index]
            flag = self._coefficients[flag_inputs[variable]] if variable in flag_inputs else 0.0
            mean = slopes * (centre - reference)
            term = NumericTerm(name, reference, argument, is_logged, slopes, mean, mean + flag)
            terms.append(term)
        return terms

    def list_level_effects(self) -> Iterator[LevelEffects]:
        layout = self.predictor.encoder.layout
        by_factor = np.split(self._coefficients, layout.level_offsets)[1:-1]
        factors = zip(*layout.factors[:2], layout.list_seen_levels(), by_factor, strict=True)
        for variable, unit, levels, effects in factors:
            title, labels = self.variables[variable].name, list(self.variables[variable].levels)
            if unit < len(CALENDAR_UNITS):
                unit_name = CALENDAR_UNITS[unit]
                title, labels = f"{unit_name} of {title}", CALENDAR_LABELS[unit_name]
            yield LevelEffects(title, labels, levels, effects)

    def build_tables(self) -> dict[str, pd.DataFrame]:
        entries = [(f.title, f.seen_labels, f.effects) for f in self.list_level_effects()]
        if terms := self.numeric_terms:
            names = [term.name for term in terms]
            entries.append(("if missing", names, np.array([t.missing_effect for t in terms])))
        tables = {}
        for title, labels, effects in entries:
            columns = pd.Index(list(map(format_name, self.output_names)), name=format_name(title))
            tables[title] = pd.DataFrame(self.convert_effects(effects), labels, columns)
        return tables

    @cached_property
    def constant_effect(self) -> np.ndarray:
        scaling = self.predictor.encoder.target_scaling
        constants = self.predictor.intercepts
        if scaling is not None:
            constants = constants * scaling.scale + scaling.centre
        return np.asarray(constants - sum(term.mean_effect for term in self.numeric_terms))

    def convert_effects(self, effects: np.ndarray) -> np.ndarray:
        """Return the factors or terms that a reader sees."""
        return np.exp(effects) if self.is_product else effects

    def format_text(self) -> str:
        scaling = self.predictor.encoder.target_scaling
        constants = self.convert_effects(self.constant_effect)
        lines = []
        for output, name in enumerate(self.output_names):
            left = f"score({_format_variable(name)})"
            if scaling is not None:
                left = _format_variable(self.target.name)
            lines.append(f"{left} = {constants[output]:.{EQUATION_DIGITS}g}")
            lines += [f"   {part}" for part in self._format_terms(output)]
        if scaling is not None and self.is_product and scaling.offset[0]:
            lines.append(f"   {_format_addend(-scaling.offset[0])}")
        return "\n".join([*lines, *self._format_remarks()])

    def _format_terms(self, output: int) -> Iterator[str]:
        for _, _, argument, is_logged, slopes, _, _ in self.numeric_terms:
            slope = slopes[output]
            if not self.is_product:
                yield f"{_format_addend(slope)} × " + (f"ln({argument})" if is_logged else argument)
            elif is_logged:
                yield f" × {argument}^{slope:.{EQUATION_DIGITS}g}"
            else:
                yield f" × exp({slope:.{EQUATION_DIGITS}g} × {argument})"
        for title, *_ in self.list_level_effects():
            yield (" × factor({})" if self.is_product else " + term({})").format(format_name(title))

    def _format_remarks(self) -> Iterator[str]:
        if len(self.target.levels) > 2:
            yield "Each class's probability is proportional to exp(score)."
        elif self.target.levels:
            yield "That class's probability is 1 / (1 + exp(-score))."
        elif self.is_nonnegative and not self.is_product:
            yield "A negative result counts as 0."
        for variable in self.variables:
            name = _format_variable(variable.name)
            if variable.kind == "date":
                yield f"{name} is in days since 1970-01-01."
            elif variable.kind == "ordinal":
                codes = (f"{format_name(level)} = {i}" for i, level in enumerate(variable.levels))
                yield f"In {name}, {', '.join(codes)}."
        if len(self.predictor.encoder.layout.factors.attributes):
            neutral = "a factor of 1" if self.is_product else "a term of 0"
            yield f"A new level counts as {MISSING_LABEL}, with {neutral} if its table omits that."
