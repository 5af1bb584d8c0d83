"""Outputs preserve the input's cells."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from generated import make_projects
from pyarrow import parquet

import attrsel

pytestmark = pytest.mark.usefixtures("stub_analyses")

QUICK = {"method": "none", "folds": 2, "repeats": 1}
LONG_INTEGERS = [2**53 + 1, 2**53 + 2, 2**62 + 1]
IRREGULAR_CSV = """id,size,meetings,team,office,language,due,note
007,"$1,200.50",-1,n/a,NORTH ,java,01/02/2024,NA
1.10,300.00,5,2O,NA,COBOL.,31.12.9999,"two
lines"
9007199254740993,1e3,12%,+4,?,Rust,,'quoted
8,5,6,7,north,Java,soon,-
9,5,6,8,north,Java,soon,-$5
"""


def parse_csv(text):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"))))


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("model") / "model.attrsel"
    attrsel.select(make_projects(), **QUICK).model.save(file)
    return file


@pytest.mark.parametrize("nested", [[1, 2], {"a": 1}])
def test_nested_column_rejected_only_if_used(run_cli, model_file, nested):
    table = pa.table(make_projects()).add_column(0, "tags", pa.array([nested] * 80))
    parquet.write_table(table, "t.parquet")
    assert attrsel.select("t.parquet", ignore="tags", **QUICK).summary.rows == 80
    assert attrsel.inspect("t.parquet", ignore="tags").summary.problem is None
    for out in "out.parquet", "out.csv", "out.xlsx":
        assert run_cli("predict", model_file, "t.parquet", "--out", out)[0] == 0
    assert parquet.read_table("out.parquet")["tags"].to_pylist() == [nested] * 80
    assert json.loads(run_cli("predict", model_file, "t.parquet", "--json")[1])[0]["tags"] == nested
    assert (
        "row 1 of column 'tags'"
        in run_cli("predict", model_file, "t.parquet", "--out", "o.arff")[2]
    )
    with pytest.raises(attrsel.InputError, match=r"'tags'.*`ignore`"):
        attrsel.select("t.parquet")


def test_csv_output_preserves_input_text(run_cli, model_file):
    Path("new.csv").write_text(IRREGULAR_CSV, newline="")
    _, output, _ = run_cli("predict", model_file, "new.csv")
    run_cli("predict", model_file, "new.csv", "--out", "out.csv")
    for text in output, Path("out.csv").read_text():
        assert [row[:8] for row in parse_csv(text)] == parse_csv(IRREGULAR_CSV)


def test_xlsx_output_has_numbers_and_unparsed_cells(run_cli, model_file):
    Path("new.csv").write_text(IRREGULAR_CSV, newline="")
    run_cli("predict", model_file, "new.csv", "--out", "out.xlsx")
    run_cli("predict", model_file, "out.xlsx", "--out", "again.xlsx")
    for name in "out.xlsx", "again.xlsx":
        _, *rows = openpyxl.load_workbook(name).active.iter_rows(1, 3, values_only=True)
        assert [(row[0], *row[-7:]) for row in rows] == [
            ("007", 1200.5, -1, "n/a", "NORTH ", "java", "01/02/2024", "NA"),
            ("1.10", 300, 5, "2O", "NA", "COBOL.", "31.12.9999", "two\nlines"),
        ]


def test_json_output_typed_beside_csv_output(run_cli, model_file):
    make_projects(2).to_csv("new.csv", index=False)
    output = run_cli("predict", model_file, "new.csv", "--json", "--out", "out.csv")[1]
    assert json.loads(output)[0]["team"] == make_projects(2)["team"][0]


def test_output_preserves_leading_zeros(model_file):
    make_projects(2).assign(team=["01234", "56789"]).to_csv("new.csv", index=False)
    assert attrsel.load_model(model_file).estimate("new.csv")["team"].tolist() == ["01234", 56789]


def test_json_output_preserves_digits(run_cli, model_file):
    table = make_projects(3).assign(key=LONG_INTEGERS, third=1 / 3, day=pd.Timestamp("2024-02-01"))
    table.to_parquet("new.parquet")
    row = json.loads(run_cli("predict", model_file, "new.parquet", "--json")[1])[0]
    assert (row["key"], row["third"], row["day"]) == (
        LONG_INTEGERS[0],
        1 / 3,
        "2024-02-01T00:00:00.000",
    )


def test_returned_frames_do_not_alias_input(model_file):
    table = make_projects()
    table.to_csv("t.csv", index=False)
    output = [attrsel.read_table(source) for source in (table, "t.csv")]
    output.append(attrsel.select(table, **QUICK).reduced)
    output.append(attrsel.load_model(model_file).estimate(table))
    for frame in output:
        frame.loc[0, ["size", "team"]] = 0
    assert table.equals(make_projects())


def test_output_preserves_dtypes_labels_and_index():
    table = make_projects().astype({"team": "Int8", "size": "float32", "office": object})
    table = table.set_axis([3, 1, 4, 15, 9, 2], axis=1).set_axis(["row"] * 80)
    result = attrsel.select(table, **QUICK)
    pd.testing.assert_frame_equal(result.reduced, table.rename(columns=str))
    reordered = table.iloc[:, ::-1]
    estimates = result.model.estimate(reordered)
    pd.testing.assert_frame_equal(estimates.iloc[:, :6], reordered, check_column_type=False)
    assert np.array_equal(estimates["prediction"], result.model.predict(table))


@pytest.mark.usefixtures("stub_report")
def test_reduced_file_preserves_cells():
    table = make_projects().astype(str).assign(size=lambda table: "$" + table["size"] + "0")
    table.loc[3, ["team", "language", "meetings"]] = "2O", "JAVA", "?"
    table.to_csv("t.csv", index=False)
    result = attrsel.select("t.csv", out="out", **QUICK)
    assert Path("out/reduced.csv").read_text() == Path("t.csv").read_text()
    assert result.reduced.loc[3, ["team", "language"]].tolist() == ["2O", "JAVA"]
    assert result.reduced["size"].tolist() == make_projects()["size"].tolist()

    thousandths = make_projects().assign(size=np.arange(1001, 1161, 2) / 1000)
    thousandths.to_csv("german.csv", sep=";", decimal=",", index=False)
    attrsel.select("german.csv", out="german", **QUICK)
    assert attrsel.read_table("german/reduced.csv")["size"].equals(thousandths["size"])
