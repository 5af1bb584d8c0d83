"""The calculator's sheet `About`: how to use it, how accurate it is, and the inputs' ranges."""

from collections.abc import Iterable

import numpy as np

from attrsel import __version__
from attrsel.data.schema import find_dates
from attrsel.metrics.scores import HEADLINE_METRICS, PLAIN_NAMES, get_metric_info
from attrsel.model.base import BaseModel
from attrsel.model.export.calculator.inputs import EPOCH_SERIAL
from attrsel.model.export.calculator.sheets import TableRange, TableSheet
from attrsel.model.export.columns import (
    PERCENT_FORMAT,
    choose_amount_format,
    format_with_unit,
    get_input_format,
)
from attrsel.utils.monitor import Notice

COEFFICIENT_FORMAT = "0.000"


def add_guide(sheet: TableSheet, model: BaseModel, meanings: Iterable[Notice]) -> None:
    sheet.add_heading("How to use it")
    sheet.add_paragraph(str(Notice("calculator_usage")))
    sheet.add_paragraph(str(Notice("calculator_audit", version=__version__)))
    sheet.add_heading("How accurate it is")
    _add_scores(sheet, model)
    sheet.add_heading("What the columns mean")
    for meaning in meanings:
        sheet.add_paragraph(str(meaning))


def _add_scores(sheet: TableSheet, model: BaseModel) -> None:
    record = model.held_out
    assert record is not None
    sheet.add_paragraph(str(Notice("calculator_accuracy", row_count=record.row_count)))
    titles, descriptions, scores, number_formats = [], [], [], []
    for key in dict.fromkeys((*HEADLINE_METRICS, record.primary_metric)):
        if (score := record.scores.get(key)) is None:
            continue
        metric = get_metric_info(key)
        titles.append(PLAIN_NAMES[key].capitalize() if key in PLAIN_NAMES else metric.title)
        descriptions.append(f"{titles[-1]}: {metric.description}")
        scores.append([record.formula_scores[key], score])
        is_amount = metric.task == "regression" and not metric.is_coefficient
        plain_format = choose_amount_format(model, score) if is_amount else COEFFICIENT_FORMAT
        number_formats.append(PERCENT_FORMAT if metric.is_fraction else plain_format)
    header = ["On unseen rows", "This formula", "Full model"]
    sheet.add_table(header, titles, scores, number_formats)
    for description in descriptions:
        sheet.add_paragraph(description)


def add_ranges(sheet: TableSheet, model: BaseModel) -> TableRange:
    """List each input's lowest, typical and highest training value, as it is typed."""
    sheet.add_heading("The inputs in the history")
    ranges = np.column_stack(model.ranges) + EPOCH_SERIAL * find_dates(model.attributes)[:, None]
    ranges[[attribute.kind == "nominal" for attribute in model.attributes]] = np.nan
    titles, number_formats = [], []
    for attribute in model.attributes:
        if attribute.levels:
            key = "calculator_ordinal" if attribute.kind == "ordinal" else "calculator_nominal"
            titles.append(str(Notice(key, name=attribute.name, count=len(attribute.levels))))
            number_formats.append("")
        else:
            titles.append(format_with_unit(model, attribute))
            number_formats.append(get_input_format(model, attribute))
    return sheet.add_table(
        ["Input", "Lowest", "Typical", "Highest"], titles, ranges, number_formats
    )
