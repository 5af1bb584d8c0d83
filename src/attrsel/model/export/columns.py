"""The units, spellings, missing-value codes and number formats of a model's columns."""

from collections.abc import Callable, Sequence

import numpy as np

from attrsel.data.schema import Attribute, find_level_indices
from attrsel.io.formats.workbook_writer import DATE_FORMAT
from attrsel.io.parsing.missing import parse_missing_numbers
from attrsel.model.base import BaseModel
from attrsel.model.rounding import count_decimals

BOOLEAN_SPELLINGS = ("0", "1", "false", "true")
DATE_UNIT = "days since 1970-01-01"
FRACTION_UNIT = "fraction (12% is 0.12)"
PERCENT_FORMAT = "0.0%"
TEXT_FORMAT = "@"  # Excel would otherwise turn a typed label such as 01 or 1-2 into a number.
# A typed 6:00 is a quarter of a day, which the last format shows to be wrong.
UNIT_FORMATS = {DATE_UNIT: DATE_FORMAT, FRACTION_UNIT: PERCENT_FORMAT, "hours": '0.0# "hours"'}
AMOUNT_DIGITS = 3  # significant digits that a workbook shows of a typical estimate
MAX_EXCEL_DECIMALS = 30


def choose_amount_format(model: BaseModel, typical: float) -> str:
    """Return Excel's code for the target, with the decimals that a `typical` estimate needs."""
    (n_decimals,) = count_decimals(np.nan_to_num([typical]), AMOUNT_DIGITS)
    currency = model.currencies.get(model.target.name)
    symbol = f'"{currency}"' if currency else ""
    return f"{symbol}#,##0.{'0' * min(n_decimals, MAX_EXCEL_DECIMALS)}".removesuffix(".")


def get_input_format(model: BaseModel, attribute: Attribute) -> str:
    """Return Excel's code, which is empty for a plain number."""
    if attribute.levels:
        return TEXT_FORMAT
    return UNIT_FORMATS.get(get_unit(model, attribute), "")


def get_typed_unit(model: BaseModel, attribute: Attribute) -> str:
    """Return the unit of a workbook's cells, unless their format shows it."""
    unit = get_unit(model, attribute)
    return "" if unit in (DATE_UNIT, FRACTION_UNIT) else unit


def format_with_unit(model: BaseModel, attribute: Attribute) -> str:
    unit = get_typed_unit(model, attribute)
    return f"{attribute.name} ({unit})" if unit else attribute.name


def get_missing_numbers(model: BaseModel, attribute: Attribute) -> tuple[float, ...]:
    """Return the numbers, such as -999, that `predict` reads as missing in this column."""
    if attribute.kind != "numeric":
        return ()
    codes = model.formats[attribute.name].missing_codes if attribute.name in model.formats else ()
    return tuple(dict.fromkeys((*attribute.missing_codes, *parse_missing_numbers(codes))))


def list_spellings(
    model: BaseModel, attribute: Attribute, converters: Sequence[Callable[[str], str]] = ()
) -> dict[str, int]:
    """Map the levels, and then other texts that `predict` reads as one of them, to their indices.

    The candidates are the training table's variants, truth values, and `converters` of each.
    """
    column = model.formats.get(attribute.name)
    aliases = {} if column is None else column.aliases | column.spellings
    texts = [*attribute.levels, *aliases, *BOOLEAN_SPELLINGS]
    texts += [convert(text) for convert in converters for text in texts]
    levels = set(attribute.levels)
    labels = [text if text in levels else aliases.get(text, text) for text in texts]
    indices = find_level_indices(labels, attribute.levels).tolist()
    return {text: index for text, index in zip(texts, indices, strict=True) if index >= 0}


def list_units(model: BaseModel) -> dict[str, str]:
    """Return the unit of the target and of each attribute, by name, if its cells showed one."""
    units = {item.name: get_unit(model, item) for item in (model.target, *model.attributes)}
    return {name: unit for name, unit in units.items() if unit}


def get_unit(model: BaseModel, attribute: Attribute) -> str:
    if attribute.kind == "date":
        return DATE_UNIT
    if attribute.levels or (column := model.formats.get(attribute.name)) is None:
        return ""
    if column.is_duration:
        return "hours"
    return FRACTION_UNIT if column.unit == "%" and column.is_fraction else column.unit
