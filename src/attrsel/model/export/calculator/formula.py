"""The calculator's sheet `Formula`, and the steps from a case's values to its prediction."""

from collections.abc import Iterator

import numpy as np

from attrsel.data.calendar import CALENDAR_UNITS, DAYS_PER_CYCLE, EPOCH_WEEKDAY, split_dates
from attrsel.data.conversion import get_class_labels
from attrsel.data.encoding import Projection, get_binarised_attributes, get_binarised_levels
from attrsel.data.scaling import MAX_EXTRAPOLATION
from attrsel.model.base import BaseModel
from attrsel.model.equation import MISSING_LABEL, Equation
from attrsel.model.export.calculator.expressions import (
    Expression,
    call,
    choose,
    clip,
    to_expression,
    to_range,
)
from attrsel.model.export.calculator.inputs import EPOCH_SERIAL
from attrsel.model.export.calculator.sheets import MAX_NUMBER, CaseSheet, TableSheet
from attrsel.utils.monitor import Notice

Term = tuple[str, list[Expression]]  # a title, and the factor or term for each output


def add_scores(
    cases: CaseSheet, sheet: TableSheet, model: BaseModel, values: list[Expression]
) -> list[Expression]:
    """Write the equation and its tables. Return the product or sum of each output's terms."""
    equation = Equation.from_model(model)
    for line in equation.format_text().splitlines():
        sheet.add_line(line)
    if model.projection is not None:
        values = _add_components(cases, sheet, model, model.projection, values)
    names = _list_headers(equation)
    constants = equation.convert_effects(equation.constant_effect)
    constant_table = sheet.add_table(["", *names], ["constant"], constants)
    terms = [
        *_add_numeric_terms(sheet, equation, values),
        *_add_level_terms(sheet, equation, values),
    ]

    scores = []
    for output, (name, constant) in enumerate(zip(names, constant_table.get_row(0), strict=True)):
        titles = [f"{name} of {title}" for title, _ in terms]
        cells = cases.add_steps(titles, [by_output[output] for _, by_output in terms])
        scores.append(call("PRODUCT" if equation.is_product else "SUM", constant, to_range(cells)))
    return scores


def add_prediction(sheet: TableSheet, model: BaseModel, score: Expression) -> Expression:
    """Convert the score of a numeric target to its units."""
    equation = Equation.from_model(model)
    scaling = equation.predictor.encoder.target_scaling
    assert scaling is not None
    if equation.is_product and scaling.offset[0]:
        (offset,) = sheet.add_constants("", {"subtracted from the product": scaling.offset[0]})
        return call("MAX", score - offset, 0)
    return call("MAX", score, 0) if equation.is_nonnegative and not equation.is_product else score


def add_decision(
    cases: CaseSheet, sheet: TableSheet, model: BaseModel, scores: list[Expression]
) -> list[Expression]:
    """Return the class, and then the probability of each."""
    levels = model.target.levels
    steps = scores if len(levels) > 2 else [to_expression(0), *scores]
    scores = cases.add_steps([f"score of {level}" for level in levels], steps)
    score_range = to_range(scores)
    maximum = call("MAX", score_range)  # Subtracting it prevents overflow.
    total = cases.add_step("sum of odds", call("SUMPRODUCT", call("EXP", score_range - maximum)))
    probabilities = [call("EXP", score - maximum) / total for score in scores]

    weights = model.decision_weights if len(model.decision_weights) else np.ones(len(levels))
    labels = get_class_labels(model.target, model.label_type).tolist()
    classes = sheet.add_table(["class", "decision weight"], labels, weights)
    steps = [cell * classes.get_cell(index) for index, cell in enumerate(probabilities)]
    titles = [f"weighted probability of {level}" for level in levels]
    weighted = to_range(cases.add_steps(titles, steps))
    position = call("MATCH", call("MAX", weighted), weighted, 0)
    return [call("INDEX", classes.get_labels(), position), *probabilities]


def _list_headers(equation: Equation) -> list[str]:
    """Name the factor or term of each output. A bare class, such as 1, would look like a value."""
    prefix = "term for " if equation.target.levels else ""
    return [prefix + name for name in equation.output_names]


def _add_numeric_terms(
    sheet: TableSheet, equation: Equation, values: list[Expression]
) -> Iterator[Term]:
    terms, encoder = equation.numeric_terms, equation.predictor.encoder
    if not terms:
        return
    names, scaling = [term.name for term in terms], encoder.input_scaling
    headers = _list_headers(equation) if equation.target.levels else ["value"]
    slopes = sheet.add_table(["coefficient", *headers], names, [term.slopes for term in terms])
    missing_effects = equation.convert_effects(np.array([term.missing_effect for term in terms]))
    if_missing = sheet.add_table(["if missing", *_list_headers(equation)], names, missing_effects)

    margins = np.array([[-MAX_EXTRAPOLATION], [MAX_EXTRAPOLATION]])
    limits = (scaling.scaled_range + margins) * scaling.scale + scaling.centre
    references = np.array([term.reference or np.nan for term in terms])
    columns = np.where(scaling.is_logged, np.exp([*limits, references]), [*limits, references])
    knees = np.where(scaling.is_logged, scaling.knee, np.nan)
    offsets = np.where(scaling.offset != 0, scaling.offset, np.nan)
    header = ["limits", "lower limit", "upper limit", "reference", "added", "knee"]
    numbers = np.column_stack([*columns.clip(max=MAX_NUMBER), offsets, knees])
    limit_table = sheet.add_table(header, names, numbers)
    sheet.add_paragraph(str(Notice("calculator_limits")))

    for index, (term, variable) in enumerate(zip(terms, encoder.layout.numeric, strict=True)):
        value = argument = values[variable]
        lower, upper, reference, offset, knee = limit_table.get_row(index)
        if term.is_logged and scaling.offset[index]:
            argument = value + offset
        if term.is_logged and (lower < knee).values.all():
            argument = choose(argument < knee, knee * call("EXP", argument / knee - 1), argument)
        argument = clip(argument, lower, upper)
        if term.reference:
            argument = argument / reference if term.is_logged else argument - reference
        effects = [
            choose(value.is_empty, missing, _apply_slope(argument, slope, term.is_logged, equation))
            for slope, missing in zip(slopes.get_row(index), if_missing.get_row(index), strict=True)
        ]
        yield term.name, effects


def _apply_slope(
    argument: Expression, slope: Expression, is_logged: bool, equation: Equation
) -> Expression:
    if equation.is_product:
        return argument**slope if is_logged else call("EXP", slope * argument)
    return slope * (call("LN", argument) if is_logged else argument)


def _add_level_terms(
    sheet: TableSheet, equation: Equation, values: list[Expression]
) -> Iterator[Term]:
    variables, units, _ = equation.predictor.encoder.layout.factors
    for variable, unit, factor in zip(variables, units, equation.list_level_effects(), strict=True):
        labels = [*factor.labels, MISSING_LABEL]
        effects = np.zeros((len(labels), factor.effects.shape[1]))
        effects[[-1 if level is None else level for level in factor.seen_levels]] = factor.effects
        header = [factor.title, *_list_headers(equation)]
        table = sheet.add_table(header, labels, equation.convert_effects(effects))
        position = choose(
            values[variable].is_empty, len(labels), _get_position(values[variable], unit)
        )
        columns = map(table.get_column, range(effects.shape[1]))
        yield factor.title, [call("INDEX", column, position) for column in columns]


def _get_position(value: Expression, unit: int) -> Expression:
    """Return the position from 1 of a level, or of a date's weekday or month."""
    if unit == len(CALENDAR_UNITS):
        return value + 1
    if CALENDAR_UNITS[unit] == "weekday":
        return call("MOD", call("INT", value) + EPOCH_WEEKDAY, 7) + 1
    serial = call("MOD", call("INT", value), DAYS_PER_CYCLE) + EPOCH_SERIAL  # not before 1900
    return Expression(f"MONTH({serial.text})", split_dates(value.values, "month")[1] + 1)


def _add_components(
    cases: CaseSheet,
    sheet: TableSheet,
    model: BaseModel,
    projection: Projection,
    values: list[Expression],
) -> list[Expression]:
    """Do as `Projection.transform`."""
    sheet.add_paragraph(str(Notice("calculator_components")))
    attributes = get_binarised_attributes(projection.n_levels)
    levels = get_binarised_levels(projection.n_levels)
    names = []
    for attribute, count in zip(model.attributes, projection.n_levels, strict=True):
        indicators = [f"{attribute.name} = {level}" for level in attribute.levels]
        names += indicators if count > 2 else [attribute.name]
    header = ["column", "if missing", "mean"]
    numbers = np.column_stack([projection.fill_values[attributes], projection.mean])
    table = sheet.add_table(header, names, numbers)
    loadings = sheet.add_table(["loading", *projection.names], names, projection.loadings)

    steps = []
    for row, index in enumerate(attributes):
        fill_value, mean = table.get_row(row)
        column = choose(values[index].is_empty, fill_value, values[index])
        if projection.n_levels[index] > 2:
            column = column.is_equal(levels[row])
        steps.append(column - mean)
    centred = to_range(cases.add_steps([f"centred {name}" for name in names], steps))
    matrices = map(loadings.get_matrix, range(projection.n_components))
    steps = [call("SUMPRODUCT", call("MMULT", centred, matrix)) for matrix in matrices]
    return cases.add_steps(projection.names, steps)
