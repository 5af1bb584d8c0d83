"""The output of `attrsel predict`: the predicted rows, or their total."""

import json
import sys

import pandas as pd

from attrsel.cli.output import print_message, write_stdout
from attrsel.io.formats.delimited import format_csv
from attrsel.io.write import format_json
from attrsel.model.model import Model
from attrsel.report.estimates import describe_total, round_total
from attrsel.report.text import escape_controls


def print_predictions(estimates: pd.DataFrame, as_json: bool) -> None:
    text = format_json(estimates) if as_json else format_csv(estimates)
    if not as_json and sys.stdout.isatty():
        text = "\n".join(map(escape_controls, text.split("\n")))
    write_stdout(text)


def print_total(estimates: pd.DataFrame, as_json: bool, model: Model, coverage: float) -> None:
    print_message(describe_total(estimates, model, coverage))
    values = estimates.attrs["total"] if as_json else round_total(estimates)
    record = {"rows": len(estimates), **values, "coverage": coverage}
    write_stdout(json.dumps(record) + "\n" if as_json else format_csv(pd.DataFrame([record])))
