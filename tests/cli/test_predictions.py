"""The workbook of `attrsel predict`."""

import openpyxl
import pytest
from generated import make_graded_projects, make_projects

import attrsel


@pytest.fixture(scope="module")
def model():
    table = make_projects()
    table["effort"] = table["effort"].map("€{:,.0f}".format)
    return attrsel.select(table, only=["size", "team", "language"], folds=2, repeats=1).model


def read_columns(sheet):
    return {heading.value: cells for heading, *cells in sheet.iter_cols()}


def test_estimates_beside_identifier_on_wide_table(run_cli, model):
    model.save("model.attrsel")
    table = make_projects().assign(**{f"unused {index}": index for index in range(30)})
    table.insert(3, "Project", [f"P-{index}" for index in range(80)])
    table.to_csv("history.csv", index=False)
    table[:5].drop(columns="effort").to_csv("new.csv", index=False)
    options = "--training", "history.csv", "--total", "--out", "budget.XLSX"
    assert run_cli("predict", "model.attrsel", "new.csv", *options)[0] == 0

    workbook = openpyxl.load_workbook("budget.XLSX")
    columns = read_columns(workbook["Estimates"])
    assert list(columns)[:5] == ["Project", "prediction", "lower", "upper", "expected"]
    assert set(columns) > set(table.columns) - {"effort"}
    assert columns["upper"][4].number_format == '"€"#,##0'
    assert columns["similar_rows"][2].value.startswith("P-2 (effort ")
    assert [cell.number_format for cell in workbook["Total"]["B"][4:6]] == ['"€"#,##0', "0.0%"]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("ID", range(500, 1300, 10), "ID 520"),
        ("x", range(101, 181), "x 103"),
        ("title", [f"Portal {index}" for index in range(80)], "Portal 2"),
        ("hours", range(500, 1300, 10), "row 3"),
        ("fee", [f"${index}" for index in range(80)], "row 3"),
    ],
)
def test_similar_rows_named_by_identifier(model, name, values, expected):
    training = make_projects().assign(**{name: values})
    (actual,) = model.estimate(training[2:3], training=training)["similar_rows"]
    assert actual.startswith(f"{expected} (effort ")


def test_probabilities_first_without_identifier(run_cli):
    table = make_graded_projects()
    attrsel.select(table, method="none", folds=2).model.save("model.attrsel")
    table.to_csv("new.csv", index=False)
    _, _, stderr = run_cli("predict", "model.attrsel", "new.csv", "--out", "out.xlsx")
    columns = read_columns(openpyxl.load_workbook("out.xlsx").active)
    assert next(iter(columns)) == "prediction" and "with accuracy " in stderr
    assert columns["probability_high"][0].number_format == "0.0%"
