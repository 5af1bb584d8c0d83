"""A model as an ONNX file, from raw columns to predictions. docs/export.md has its interface."""

import json

import numpy as np
from onnx import helper

from attrsel import __version__
from attrsel.data.conversion import get_class_labels
from attrsel.data.schema import count_levels
from attrsel.io.layout import rename_conflicts
from attrsel.model.base import BaseModel
from attrsel.model.export.columns import list_units
from attrsel.model.export.onnx.graph import Graph, Tensor
from attrsel.model.export.onnx.inputs import add_column, project_values, scale_values
from attrsel.model.export.onnx.predictor import compute_outputs, decode_target
from attrsel.model.serialization import schema
from attrsel.model.serialization.conversion import dump_model

OUTPUT_NAMES = ("prediction", "probabilities")


def build_onnx_file(model: BaseModel) -> bytes:
    stored = dump_model(model)
    names = rename_conflicts(model.selected, OUTPUT_NAMES)
    graph = Graph(set(names))
    inputs = zip(names, model.attributes, strict=True)
    columns = [add_column(graph, name, model, attribute) for name, attribute in inputs]
    values = columns[0].append_columns(*columns[1:])

    n_levels = count_levels(model.attributes)
    if stored.components is not None:
        values = project_values(values, stored.components, n_levels)
        n_levels = np.zeros(stored.components.loadings.shape[1], np.intp)
    if stored.target.levels:
        _add_class_outputs(compute_outputs(values, stored, n_levels), model)
    else:
        numbers = _predict_numbers(values, stored, n_levels)
        graph.add_output("prediction", numbers.select_columns(0), np.float64)

    graph.remove_unused()
    graph.model.graph.name = graph.model.producer_name = "attrsel"
    graph.model.producer_version = __version__
    helper.set_model_props(graph.model, _build_metadata(model, names))
    return bytes(graph.model.SerializeToString())


def _predict_numbers(values: Tensor, stored: schema.StoredModel, n_levels: np.ndarray) -> Tensor:
    """Do as `Ensemble.predict`, and return (N, 1) numbers in the target's units."""
    scaling, correction = stored.target_scaling, stored.correction
    assert scaling is not None
    if correction is not None and scaling.lowest[0] >= 0:
        is_estimate = np.arange(len(n_levels)) == correction.variable
        is_invalid = values.apply("LessOrEqual" if scaling.lowest[0] else "Less", 0.0)
        values = is_invalid.apply("And", is_estimate).choose(np.nan, values)
    outputs = compute_outputs(values, stored, n_levels)
    if correction is not None:
        assert correction.target_scaling is not None
        estimates = values.select_columns([correction.variable])
        residuals = compute_outputs(values, correction, n_levels)
        residuals = decode_target(residuals, correction.target_scaling)
        corrected = scale_values(estimates, scaling) + residuals * float(correction.share)
        outputs = estimates.apply("IsNaN").choose(outputs, corrected)
    numbers = decode_target(outputs, scaling)
    is_nonnegative = stored.intervals is not None and stored.intervals.is_never_negative
    return numbers.apply("Max", 0.0) if is_nonnegative else numbers


def _add_class_outputs(logits: Tensor, model: BaseModel) -> None:
    graph, labels = logits.graph, get_class_labels(model.target, model.label_type)
    if len(labels) == 2:
        logits = logits * np.array([0.0, 1.0])
    probabilities = logits.apply("Softmax", axis=1)
    weights = model.decision_weights
    decisions = probabilities * weights if len(weights) else probabilities
    indices = decisions.apply("ArgMax", axis=1, keepdims=0)
    graph.add_output("prediction", graph.add_node("Gather", labels, indices), labels.dtype)
    if model.sorts_classes:
        probabilities = probabilities.select_columns(np.argsort(labels))
    graph.add_output("probabilities", probabilities, np.float64, len(labels))


def _build_metadata(model: BaseModel, input_names: list[str]) -> dict[str, str]:
    attributes = zip(input_names, model.attributes, strict=True)
    values = {
        "classes": model.classes_.tolist(),
        "units": list_units(model),
        "levels": {name: attribute.levels for name, attribute in attributes if attribute.levels},
    }
    encoded = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}
    return {"target": model.target.name, **encoded}
