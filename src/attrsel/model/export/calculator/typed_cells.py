"""The cells that people type in, on the calculator's sheet `Estimates`."""

from typing import Any

import numpy as np

from attrsel.data.schema import encode_labels, find_column
from attrsel.model.base import BaseModel
from attrsel.model.export.calculator.expressions import ROW, Expression
from attrsel.model.export.calculator.inputs import EPOCH_SERIAL
from attrsel.model.export.calculator.sheets import MAX_NUMBER, CaseSheet, TableRange
from attrsel.model.export.columns import get_typed_unit
from attrsel.model.prediction import PredictionBatch
from attrsel.model.row_identifier import find_row_identifier
from attrsel.utils.monitor import Notice

MIN_INPUT_WIDTH = 10
GRID_STYLE = {"indent": 1, "border": 1, "border_color": "#D9D9D9"}
INPUT_HEADER_STYLE = {"bg_color": "#1F4E79", "font_color": "#FFFFFF"}
FLAGGED_STYLE = {"bg_color": "#FCD9A8"}


def read_cases(model: BaseModel, batch: PredictionBatch | None) -> list[np.ndarray]:
    """Return (n_rows,) cells for each attribute, and then the cases' names."""
    if batch is None:
        kinds = [object if attribute.levels else float for attribute in model.attributes]
        return [np.empty(0, kind) for kind in (*kinds, object)]
    table, _, values, is_unseen, _ = batch.rows
    columns = []
    for attribute, cells, is_new in zip(model.attributes, values.T, is_unseen.T, strict=True):
        if attribute.kind == "date":
            cells = cells + EPOCH_SERIAL
        elif attribute.levels:
            indices = np.nan_to_num(cells, nan=-1).astype(int)
            cells = np.array([*attribute.levels, ""], object)[indices]
        if is_new.any():
            labels = _format_cells(table.frame[find_column(attribute.name, table.names)])
            cells = np.where(is_new, labels, cells)
        columns.append(cells)
    # A named case is estimated even if every input is missing.
    names = np.array([f"row {row + 1}" for row in range(len(values))], object)
    if (identifier := find_row_identifier(model, table)) is not None:
        labels = _format_cells(table.get_original_cells([identifier])[identifier])
        names = np.where(labels == "", names, labels)
    return [*columns, names]


def _format_cells(column: Any) -> np.ndarray:
    codes, labels = encode_labels(column)
    return np.array([*labels, ""], object)[codes]


def write_input_column(
    cases: CaseSheet, column: int, cells: np.ndarray, number_format: str
) -> Expression:
    """Write the filled rows, and format the spare ones. Return a case's cell."""
    is_text = cells.dtype == object
    width = max([MIN_INPUT_WIDTH, *(len(cell) for cell in (cells if is_text else ()))])
    style = {"align": "left" if is_text else "right", **GRID_STYLE}
    cases.write_header(column, width, **style, **INPUT_HEADER_STYLE)
    return cases.set_input(column, cells, num_format=number_format, **style)


def add_validation(
    cases: CaseSheet, column: int, model: BaseModel, levels: TableRange | None
) -> None:
    """Offer a list of the levels, or reject text. A new level or an unusual number is allowed."""
    attribute = model.attributes[column]
    rule: dict[str, Any] = {
        "validate": "decimal",
        "criteria": "between",
        "minimum": -MAX_NUMBER,
        "maximum": MAX_NUMBER,
        "error_message": str(Notice("calculator_not_valid", is_date=attribute.kind == "date")),
    }
    if levels is not None:
        rule = {
            "validate": "list",
            "source": f"={levels.get_labels(len(attribute.levels)).text}",
            "error_type": "warning",
            "error_message": str(Notice("calculator_new_level")),
        }
    elif unit := get_typed_unit(model, attribute):
        rule["input_message"] = str(Notice("calculator_unit", unit=unit))
    cases.sheet.data_validation(1, column, cases.n_rows, column, rule)


def add_highlighting(cases: CaseSheet, first_check: Expression, n_inputs: int) -> None:
    """Colour each input whose check is not empty. The checks are adjacent and in order."""
    rule = {
        "type": "formula",
        "criteria": f'={first_check.text.replace(ROW, "2")}<>""',
        "format": cases.book.get_style(**FLAGGED_STYLE),
    }
    cases.sheet.conditional_format(1, 0, cases.n_rows, n_inputs - 1, rule)
