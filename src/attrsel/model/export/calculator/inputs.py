"""The calculator's steps from typed cells to the values of `Model.predict_values`."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from attrsel.data.schema import Attribute
from attrsel.model.base import BaseModel
from attrsel.model.export.calculator.expressions import (
    EMPTY_NUMBER,
    Expression,
    call,
    choose,
    to_expression,
)
from attrsel.model.export.calculator.sheets import CaseSheet, TableRange, TableSheet
from attrsel.model.export.columns import get_missing_numbers, list_spellings
from attrsel.model.prediction import get_unprojected_ensemble
from attrsel.utils.monitor import Notice

EPOCH_SERIAL = 25_569  # Excel's number for 1 January 1970
# The formula for the key by which labels are compared, and its equivalent.
COMPARISON_KEYS: list[tuple[str, Callable[[str], str]]] = [
    ("LOWER(TRIM({}))", lambda text: re.sub(" +", " ", text).strip(" ").casefold()),
    ("TRIM({})", lambda text: re.sub(" +", " ", text).strip(" ")),
    ("{}", str),
]


class InputColumn(NamedTuple):
    attribute: Attribute
    cell: Expression  # as typed
    value: Expression  # a number, days since 1970 or a level's index; empty if it is missing
    is_unseen: Expression | None  # a level that training did not have
    bounds: Sequence[Expression]  # the training range of `value`; none for a nominal attribute

    @property
    def is_outside(self) -> Expression:
        """Only valid if `value` is not empty."""
        return call("OR", self.value < self.bounds[0], self.value > self.bounds[1])


def add_level_table(sheet: TableSheet, model: BaseModel, index: int) -> TableRange:
    """List an attribute's levels, which training may not have had, and then other spellings."""
    attribute = model.attributes[index]
    is_seen = np.ones(len(attribute.levels), bool)
    if model.projection is None and attribute.kind == "nominal":
        assert model.formula_predictor is not None
        layout = model.formula_predictor.encoder.layout
        seen_levels = layout.list_seen_levels()[layout.factors.attributes.tolist().index(index)]
        is_seen = np.isin(np.arange(len(is_seen)), np.array(seen_levels, float))
    # A text must match one row only.
    _, to_key = _choose_comparison(attribute)
    rows: dict[str, tuple[str, int]] = {}
    for text, level in list_spellings(model, attribute).items():
        rows.setdefault(to_key(text), (text, level))
    values = [(level + 1, is_seen[level]) for _, level in rows.values()]
    labels = [text for text, _ in rows.values()]
    return sheet.add_table([attribute.name, "position", "in the history"], labels, values)


def _choose_comparison(attribute: Attribute) -> tuple[str, Callable[[str], str]]:
    """Return the loosest of `COMPARISON_KEYS` by which the levels differ."""
    levels = attribute.levels
    return next(item for item in COMPARISON_KEYS if len(set(map(item[1], levels))) == len(levels))


def add_value_steps(
    cases: CaseSheet,
    model: BaseModel,
    cells: list[Expression],
    ranges: TableRange,
    level_tables: dict[int, TableRange],
) -> list[InputColumn]:
    """Add adjacent columns for the values. `ranges` is in the units of the typed `cells`."""
    steps, is_unseen = [], {}
    for index, (attribute, cell) in enumerate(zip(model.attributes, cells, strict=True)):
        if (levels := level_tables.get(index)) is None:
            steps.append(_convert_number(cell, model, index))
            continue
        position = cases.add_step(
            f"position of {attribute.name}", _find_level(cell, levels, attribute)
        )
        steps.append(choose(position > 0, position - 1, EMPTY_NUMBER))
        is_seen = call("INDEX", levels.get_column(1), position)
        is_unseen[index] = choose(position > 0, is_seen.is_equal(0), call("NOT", cell.is_empty))
    values = cases.add_steps([f"value of {name}" for name in model.selected], steps)

    columns = []
    for index, value in enumerate(values):
        attribute = model.attributes[index]
        lowest, _, highest = ranges.get_row(index)
        bounds = [lowest, highest] if np.isfinite(lowest.values).all() else []
        if attribute.kind == "date":
            bounds = [bound - EPOCH_SERIAL for bound in bounds]
        columns.append(InputColumn(attribute, cells[index], value, is_unseen.get(index), bounds))
    return columns


def _convert_number(cell: Expression, model: BaseModel, index: int) -> Expression:
    attribute = model.attributes[index]
    value = cell - EPOCH_SERIAL if attribute.kind == "date" else cell
    for code in get_missing_numbers(model, attribute):
        value = choose(cell.is_equal(code), EMPTY_NUMBER, value)
    ensemble = get_unprojected_ensemble(model)
    if ensemble and ensemble.correction and ensemble.correction.attribute == index:
        # An existing estimate that no target could equal is missing.
        assert ensemble.encoder.target_scaling is not None
        lowest_target = ensemble.encoder.target_scaling.lowest[0]
        if lowest_target >= 0:
            is_invalid = call("NOT", cell > 0) if lowest_target else cell < 0
            value = choose(is_invalid, EMPTY_NUMBER, value)
    return choose(call("ISNUMBER", cell), value, EMPTY_NUMBER)


def _find_level(cell: Expression, levels: TableRange, attribute: Attribute) -> Expression:
    """Return the position from 1, or 0. MATCH would take * and ? in a label for wildcards."""
    key, _ = _choose_comparison(attribute)
    keys = [key.format(item.text) for item in (levels.get_labels(), cell)]
    text = f"SUMPRODUCT(EXACT({','.join(keys)})*{levels.get_column(0).text})"
    positions = {label: position for position, label in enumerate(attribute.levels, 1)}
    values = np.array([[positions.get(label, 0.0)] for label in cell.values[:, 0]], float)
    return choose(cell.is_empty, 0, Expression(text, values))


def describe_input(column: InputColumn, name: Expression) -> Expression:
    """Return a sentence on what is wrong with the input of this `name`, or an empty text."""
    text = to_expression("")
    if column.bounds:
        text = choose(column.is_outside, name & str(Notice("check_outside")), text)
    text = choose(column.value.is_empty, name & str(Notice("check_missing")), text)
    if column.is_unseen is not None:
        return choose(column.is_unseen, name & str(Notice("check_new_level")), text)
    if_text = name & str(Notice("check_not_valid", is_date=column.attribute.kind == "date"))
    return choose(call("ISTEXT", column.cell), if_text, text)
