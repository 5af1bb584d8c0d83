"""The ONNX file, as onnxruntime runs it, against `Model.predict`."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from export_cases import STUDIES, fit_case
from generated import make_projects

import attrsel
from attrsel.io.options import ReadOptions
from attrsel.model.prediction import PredictionBatch

STORED_MODELS = sorted(Path(__file__).parents[1].glob("format-*/*.attrsel"))

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_matches_model(model, rows):
    model.export("model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    session = onnxruntime.InferenceSession("model.onnx")
    feed = {}
    for node, attribute in zip(session.get_inputs(), model.attributes, strict=True):
        assert node.name.removesuffix(" (input)") == attribute.name and node.shape == ["N", 1]
        column = rows[attribute.name]
        if attribute.levels:
            column = column.astype(object).fillna("").map(str)
        elif attribute.kind == "date":
            column = (column - pd.Timestamp(0)) / pd.Timedelta(days=1)
        feed[node.name] = column.to_numpy(object if attribute.levels else float)[:, None]
    if model.target.levels:
        labels, probabilities = session.run(["prediction", "probabilities"], feed)
        assert labels.tolist() == model.predict(rows).tolist()
        np.testing.assert_allclose(probabilities, model.predict_proba(rows), atol=1e-6)
    else:
        (actual,), expected = session.run(["prediction"], feed), model.predict(rows)
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize("name", STUDIES)
def test_predictions_match(name):
    model, rows = fit_case(name)
    assert_matches_model(model, rows.replace(r"^ ", "", regex=True))


def test_studies_cover_every_part():
    ensembles = {name: fit_case(name)[0].ensemble for name in STUDIES}
    assert ensembles["dates"].encoder.layout.calendar.sum() == 2
    assert ensembles["estimate"].correction is not None
    assert ensembles["rules"].forest and ensembles["classes"].forest
    assert any(ensemble.relu_networks for ensemble in ensembles.values())
    assert len(set(fit_case("threshold")[0].decision_weights)) == 2


@pytest.mark.parametrize("path", STORED_MODELS, ids=lambda path: path.stem)
def test_released_formats_exported(path):
    model = attrsel.load_model(path)
    rows = PredictionBatch(model, path.with_suffix(".csv"), ReadOptions()).rows
    assert_matches_model(model, rows.table.frame)


def test_metadata_names_target_classes_and_units():
    table = make_projects()
    table["effort"] = table["effort"].map("€{:,.0f}".format)
    table["size"] = table["size"].map("{:.0f} kg".format)
    attrsel.select(table, only="size,language", folds=2).model.export("effort.onnx")
    metadata = onnxruntime.InferenceSession("effort.onnx").get_modelmeta().custom_metadata_map
    assert metadata["target"] == "effort"
    assert json.loads(metadata["units"]) == {"effort": "€", "size": "kg"}
    assert json.loads(metadata["levels"]) == {"language": ["COBOL", "Java", "Python"]}
    fit_case("numbered")[0].export("grade.onnx")
    metadata = onnxruntime.InferenceSession("grade.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == [2, 3, 10]
