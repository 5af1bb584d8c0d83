"""Describe and save the table that `Model.estimate` returns."""

from pathlib import Path

import numpy as np
import pandas as pd

from attrsel.io.columns import format_column
from attrsel.io.write import write_table, write_workbook
from attrsel.model.export.columns import PERCENT_FORMAT, choose_amount_format
from attrsel.model.model import Model
from attrsel.model.prediction import format_exact_percent
from attrsel.model.rounding import round_estimates
from attrsel.report.document import TextTable
from attrsel.report.formatting import add_currency, format_count, format_percent
from attrsel.report.model_scores import describe_outcomes
from attrsel.utils.files import check_not_exists

MAX_PREVIEW_COLUMNS = 20


def list_notes(estimates: pd.DataFrame) -> list[str]:
    """List the assumptions, and the scores of any rows that have a target value."""
    return [*estimates.attrs["notes"], *map(str, describe_outcomes(estimates.attrs))]


def describe_total(estimates: pd.DataFrame, model: Model, coverage: float) -> str:
    target = model.target.name
    currency = model.currencies.get(target, "")
    total = {
        name: add_currency(f"{value:,.15g}", currency)
        for name, value in round_total(estimates).items()
    }
    return (
        f"Expected total of {target} over {format_count(len(estimates), 'row')}: "
        f"{total['expected']} ({format_exact_percent(coverage)} interval "
        f"{total['lower']} to {total['upper']})."
    )


def build_preview(estimates: pd.DataFrame, model: Model, max_rows: int) -> TextTable:
    """Format the first rows and columns, for a page."""
    shown = estimates.iloc[:max_rows, :MAX_PREVIEW_COLUMNS]
    numbers = set(_list_number_columns(model)) - {model.target.name}
    format_value = format_percent if model.target.levels else "{:,.15g}".format
    columns = [
        list(map(format_value, column))
        if name in numbers
        else format_column(column).fill_null("").to_pylist()
        for name, column in shown.items()
    ]
    text_columns = [index for index, name in enumerate(shown.columns) if name not in numbers]
    legend = ""
    if shown.shape != estimates.shape:
        legend = f"The first {len(shown):,} of {len(estimates):,} rows, "
        legend += f"and {shown.shape[1]:,} of {estimates.shape[1]:,} columns."
    rows = list(zip(*columns, strict=True))
    return TextTable(list(shown.columns), rows, text_columns, legend=legend)


def save_predictions(
    estimates: pd.DataFrame, path: Path, overwrite: bool, model: Model, coverage: float
) -> None:
    """Write `estimates` to `path`. A workbook gets any total, and the notes, on a second sheet."""
    if path.suffix.lower() != ".xlsx":
        write_table(estimates, path, overwrite=overwrite)
        return
    if not overwrite:
        check_not_exists(path)
    sheets = {"Estimates": estimates}
    code = PERCENT_FORMAT  # Contributions are to a probability too.
    if not model.target.levels:
        code = choose_amount_format(model, estimates["prediction"].abs().median())
    number_formats: dict[str, tuple[str, ...]] = dict.fromkeys(_list_number_columns(model), (code,))
    if "total" in estimates.attrs:
        heading = f"Sum of {model.target.name}"
        sheets["Total"] = _build_total_sheet(estimates, heading, coverage)
        number_formats[heading] = ("#,##0", code, code, code, PERCENT_FORMAT)  # one for each row
    write_workbook(sheets, path, number_formats)


def _list_number_columns(model: Model) -> list[str]:
    names = [f"probability_{level}" for level in model.target.levels]
    names = names or ["prediction", "lower", "upper", "expected", model.target.name]
    return [*names, "typical", *(f"contribution_{name}" for name in model.selected)]


def _build_total_sheet(estimates: pd.DataFrame, heading: str, coverage: float) -> pd.DataFrame:
    total = round_total(estimates)
    tail_probability = format_exact_percent((1 - coverage) / 2)
    rows = [
        ("Rows", len(estimates), None),
        ("Expected total", total["expected"], "The sum of the column expected."),
        ("Lower bound", total["lower"], f"{tail_probability} chance of less."),
        ("Upper bound", total["upper"], f"{tail_probability} chance of more."),
        ("Coverage", coverage, "The chance that the total lies between the bounds."),
        *(("Note", None, note) for note in estimates.attrs["notes"]),
    ]
    return pd.DataFrame(rows, columns=["Total", heading, "Meaning"], dtype=object)


def round_total(estimates: pd.DataFrame) -> dict[str, float]:
    """Return the total's rounded `expected`, `lower` and `upper`."""
    columns = {name: np.array([value]) for name, value in estimates.attrs["total"].items()}
    return {name: column.item() for name, column in round_estimates(columns).items()}
