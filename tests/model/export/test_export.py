"""`attrsel export` and `Model.export`: the choice of format, and what is refused."""

from pathlib import Path

import pytest
from export_cases import fit_case
from generated import make_projects
from sklearn.linear_model import Ridge

import attrsel


@pytest.fixture
def model():
    model, _ = fit_case("labels")
    model.save("study/model.attrsel")
    return model


@pytest.mark.parametrize("name", ["out.xlsx", "out.ONNX"])
def test_existing_file_replaced_only_on_request(name, model, run_cli):
    Path(name).write_text("mine")
    status, _, stderr = run_cli("export", "study", "--out", name)
    assert (status, Path(name).read_text()) == (2, "mine") and "--overwrite" in stderr
    status, _, stderr = run_cli("export", "study", "--out", name, "--overwrite")
    assert status == 0 and Path(name).read_bytes() != b"mine"
    assert ("The full model had typical error" in stderr) == name.endswith("xlsx")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out.csv"], ".xlsx or .onnx"),
        (["out.onnx", "--rows", "rows.xlsx"], "--rows fills in a workbook"),
        (["rows.xlsx", "--rows", "rows.xlsx", "--overwrite"], "would be lost"),
        (["out.xlsx", "--rows", "rows.xlsx"], "The model needs 'language'"),
        (["out.xlsx", "--coverage", "80"], "between 0 and 1"),
    ],
)
def test_invalid_arguments_write_nothing(arguments, message, model, run_cli):
    attrsel.write_table(make_projects().drop(columns="language"), "rows.xlsx")
    status, _, stderr = run_cli("export", "study", "--out", *arguments)
    assert status == 2 and message in stderr
    assert not list(Path().glob("*out.*")) and len(attrsel.read_table("rows.xlsx")) == 80


def test_unsupported_models_explained(stub_analyses):
    options = {"only": "size", "folds": 2}
    with pytest.raises(attrsel.InputError, match="your own estimator"):
        attrsel.select(make_projects(), learner=Ridge(), **options).model.export("out.onnx")
    linear = attrsel.select(make_projects(), learner="linear", **options).model
    with pytest.raises(attrsel.InputError, match=r"formula to \.xlsx"):
        linear.export("out.onnx")
    linear.export("out.xlsx")
    released = attrsel.load_model(Path(__file__).parents[1] / "format-6/classes.attrsel")
    with pytest.raises(attrsel.InputError, match="earlier release"):
        released.export("old.xlsx")


def test_absent_extra_named(model, monkeypatch):
    monkeypatch.setattr("attrsel.model.export.find_spec", lambda name: None)
    with pytest.raises(attrsel.InputError, match="extra 'onnx'"):
        model.export("out.onnx")
