import numpy as np
import pytest
from generated import make_projects

import attrsel
from attrsel.app.case_fields import Field, list_fields
from attrsel.data.schema import Attribute
from attrsel.io.options import ReadOptions
from attrsel.model.prediction import PredictionBatch

FIELD = Field(Attribute("size", "numeric"), "", np.nan, False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("5,5", 5.5), ("0,125", 0.125), ("1,200,000.5", 1200000.5), (" 1 200", 1200), ("", None)],
)
def test_number_takes_either_decimal_mark(text, expected):
    assert FIELD.parse_text(text) == expected


@pytest.mark.parametrize("text", ["1,200", "1.200,5", "12e", "inf", "nan"])
def test_ambiguous_or_invalid_number_is_rejected(text):
    with pytest.raises(attrsel.InputError, match="size"):
        FIELD.parse_text(text)


def test_percentage_has_one_scale_for_any_value(stub_analyses):
    table = make_projects()
    table["team"] = [f"{count},5%" for count in table["team"]]
    table.to_csv("t.csv", sep=";", decimal=",", index=False)
    result = attrsel.select("t.csv", only=["team"], folds=2)
    field = list_fields(result.model, result.summary)[0]
    assert field.unit == "%" and 2 < float(field.format_value(field.initial_value)) < 12
    for text, expected in ("0.5", 0.005), ("1,25", 0.0125), ("30%", 0.3), ("1.125", 0.01125):
        batch = PredictionBatch(
            result.model, {"team": field.parse_text(text)}, ReadOptions(decimal=".")
        )
        assert batch.rows.values[0, 0] == pytest.approx(expected)
