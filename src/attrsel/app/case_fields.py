"""The fields of the form for one case. A level's text is its index, and "" is missing."""

import math
import re
from typing import NamedTuple

import numpy as np

from attrsel.data.schema import Attribute
from attrsel.model.export.columns import DATE_UNIT, FRACTION_UNIT, get_unit
from attrsel.model.model import Model
from attrsel.results.selection_records import SelectSummary
from attrsel.utils.exceptions import InputError

INPUT_DIGITS = 15
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Field(NamedTuple):
    attribute: Attribute
    unit: str
    initial_value: float
    is_percentage: bool  # whether 12 is typed for 0.12

    def format_value(self, value: float) -> str:
        if np.isnan(value):
            return ""
        if self.attribute.kind == "date":
            return str(np.datetime64(int(np.floor(value)), "D"))
        return f"{100 * value if self.is_percentage else value:.{INPUT_DIGITS}g}"

    def parse_text(self, text: str) -> str | float | None:
        """Return a cell for a table whose decimal mark is a point."""
        name, levels = self.attribute.name, self.attribute.levels
        text = "".join(text.split())
        if not text or self.attribute.kind == "date":
            return text or None
        if _AMBIGUOUS_NUMBER.fullmatch(text):
            plain, decimal = text.replace(",", ""), text.replace(",", ".")
            raise InputError(f"{name} is ambiguous. Type {plain} or {decimal}.")
        plain = text.replace(",", "" if _GROUPED_NUMBER.fullmatch(text) else ".")
        try:
            if levels:
                return levels[int(text)]
            number = float(plain.removesuffix(self.unit))
        except (ValueError, IndexError):
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"{name} must be a number, or empty if it is unknown; got {text!r}.")
        return f"{np.format_float_positional(number, trim='-')}%" if self.is_percentage else number


def list_fields(model: Model, summary: SelectSummary) -> list[Field]:
    """List the model's inputs with typical values, and then columns that only intervals use."""
    values = dict(zip(model.selected, model.ranges.typical, strict=True))
    attributes = list(model.attributes)
    if (errors := model.errors) and summary.intervals:
        names = set(summary.intervals.optional) - values.keys()
        attributes += [item for item in errors.optional_attributes if item.name in names]
        if errors.drift and errors.time_column in values:  # A new case follows the history.
            values[errors.time_column] = errors.drift.default_time
    fields = []
    for attribute in attributes:
        unit = get_unit(model, attribute).removeprefix(DATE_UNIT)
        is_percentage = unit == FRACTION_UNIT
        value = values.get(attribute.name, np.nan)
        fields.append(Field(attribute, "%" if is_percentage else unit, value, is_percentage))
    return fields
