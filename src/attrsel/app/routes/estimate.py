"""The Estimate screen's form for one case: its prediction, contributions and profiles."""

from functools import partial
from typing import Any

import msgspec
from starlette.responses import Response

from attrsel.app.case_fields import Field, list_fields
from attrsel.app.context import Context
from attrsel.app.pages import render_page
from attrsel.app.routes.new_rows import COVERAGES, describe_new_rows, get_coverage
from attrsel.intervals.forecast import DEFAULT_COVERAGE
from attrsel.io.options import ReadOptions
from attrsel.model.estimate_table import compute_columns
from attrsel.model.export.columns import get_unit
from attrsel.model.model import Model
from attrsel.model.prediction import PredictionBatch
from attrsel.model.rounding import Columns, choose_decimals
from attrsel.report.formatting import add_currency, format_percent
from attrsel.utils.exceptions import InputError

MAX_CHARTS = 30  # With more, an update would not keep up with typing.
# Each input shows these for itself.
ROW_COUNT_NOTICES = ("predict_out_of_range_rows", "predict_incomplete_rows")


class Case(msgspec.Struct):
    texts: list[str]  # in the order of `list_fields`
    coverage: float = DEFAULT_COVERAGE


def show_form(context: Context) -> Response:
    if not context.study.has_model:
        return render_page(context, "no_model.html")
    fields = list_fields(context.study.model, context.selection)
    case = Case(
        [field.format_value(field.initial_value) for field in fields], get_coverage(context)
    )
    return render_page(
        context,
        "estimate.html",
        fields=fields,
        order=_rank_fields(context, fields),
        coverages=COVERAGES,
        **_estimate_case(context, fields, case),
        **describe_new_rows(context),
    )


def update_case(context: Context) -> Response:
    case = context.parse_body(Case)
    fields = list_fields(context.study.model, context.selection)
    return render_page(context, "case.html", **_estimate_case(context, fields, case))


def _rank_fields(context: Context, fields: list[Field]) -> list[int]:
    """Return the indices of the model's inputs by importance, and then of the optional fields."""
    indices = {field.attribute.name: index for index, field in enumerate(fields)}
    names = dict.fromkeys([*context.selection.list_ranked_names(), *indices])
    return [indices[name] for name in names]


def _estimate_case(context: Context, fields: list[Field], case: Case) -> dict[str, Any]:
    """Return the variables of `case_parts.html`."""
    from attrsel.app.profile_charts import build_profile_charts  # It imports Matplotlib.

    model = context.study.model
    if len(case.texts) != len(fields):
        raise InputError(f"The case must have {len(fields)} values; got {len(case.texts)}.")
    # An optional column that is empty is omitted, which saves parsing it.
    row = {
        field.attribute.name: field.parse_text(text)
        for field, text in zip(fields, case.texts, strict=True)
        if text or field.attribute.name in model.selected
    }
    batch = PredictionBatch(model, row, ReadOptions(decimal="."))
    columns = compute_columns(batch, case.coverage, is_explained=True, is_rounded=True)
    estimate = {name: column[0] for name, column in columns.items()}
    probabilities = {level: estimate[f"probability_{level}"] for level in model.target.levels}
    ranked = _rank_fields(context, fields)[: min(len(model.attributes), MAX_CHARTS)]
    charted = {index: fields[index] for index in ranked}
    contributions = [estimate[f"contribution_{name}"] for name in model.selected]
    notices = batch.list_notices(case.coverage)
    has_currency = model.target.name in model.currencies
    n_decimals = _count_decimals(model, columns)
    return {
        "model": model,
        "target_unit": "" if has_currency else get_unit(model, model.target),
        "estimate": estimate,
        "probabilities": sorted(probabilities.items(), key=lambda item: -item[1]),
        "contributions": contributions,
        "max_contribution": max(map(abs, contributions)),
        "notes": [str(notice) for notice in notices if notice.code not in ROW_COUNT_NOTICES],
        "coverage": case.coverage,
        "is_missing": batch.covariates.is_missing[0],
        "is_outside": batch.covariates.extrapolation[0] > 0,
        "charts": build_profile_charts(batch, charted, case.coverage, estimate["typical"]),
        "format_output": partial(_format_output, model, n_decimals),
        "format_contribution": partial(_format_contribution, model, n_decimals),
    }


def _format_output(model: Model, n_decimals: int, value: float) -> str:
    if model.target.levels:
        return format_percent(value)
    return add_currency(f"{value:z,.{n_decimals}f}", model.currencies.get(model.target.name, ""))


def _format_contribution(model: Model, n_decimals: int, value: float) -> str:
    text = _format_output(model, n_decimals, value).replace("%", " points")
    return f"+{text}" if value > 0 else text


def _count_decimals(model: Model, columns: Columns) -> int:
    """Return the decimal places of a rounded estimate. Money never has just one."""
    if model.target.levels:
        return 0
    (count,) = choose_decimals(columns)
    return 2 if count == 1 and model.target.name in model.currencies else int(count)
