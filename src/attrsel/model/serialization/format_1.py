"""Migrate from format 1, which attrsel 0.1.0 wrote.

It stores each object as {"part": CLASS, "fields": FIELDS}, and each array as {"array": ENTRY}.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from attrsel.model.serialization import schema

Fields = dict[str, Any]


def migrate_model(fields: Fields, read_array: Callable[[str], np.ndarray]) -> schema.StoredModel:
    model = _decode_value(fields, read_array)
    ensemble = model["ensemble"]
    encoding = ensemble["encoding"]
    components = intervals = None
    if pca := model["projection"]:
        components = schema.Components(pca["fill"], pca["centre"], pca["loadings"])
    if calibration := model["calibration"]:
        intervals = schema.Intervals(
            quantiles=calibration["quantiles"],
            are_log_ratios=calibration["proportional"],
            is_never_negative=calibration["never_negative"],
        )
    return schema.StoredModel(
        target=schema.Column(**model["target"]),
        label_type=model["labels_are"],
        attributes=[schema.Column(**attribute) for attribute in model["attributes"]],
        units=schema.Units(percent_divisor=1, seconds_per_duration=86_400),
        ranges=schema.TrainingRanges(*model["ranges"]),
        components=components,
        inputs=schema.Inputs(
            scaling=_migrate_scaling(encoding["inputs"]),
            missing_flags=encoding["layout"]["gapped"].tolist(),
            seen_levels=_migrate_seen_levels(encoding["layout"]),
            # The last input, for unseen levels, has no weights.
            mean=ensemble["inputs"]["mean"][:-1],
            mean_square=ensemble["inputs"]["square"][:-1],
        ),
        networks=_migrate_networks(ensemble["networks"], ensemble["confidence"]),
        target_scaling=None if ensemble["n_classes"] else _migrate_scaling(encoding["target"]),
        intervals=intervals,
    )


def _decode_value(value: Any, read_array: Callable[[str], np.ndarray]) -> Any:
    """Replace each object by a dictionary of its fields, and read each array."""
    if isinstance(value, list):
        return [_decode_value(item, read_array) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return read_array(value["array"])
    return {name: _decode_value(item, read_array) for name, item in value["fields"].items()}


def _migrate_scaling(fields: Fields) -> schema.Scaling:
    keys = "logged", "offset", "knee", "centre", "spread", "low", "high"
    return schema.Scaling(*(fields[key] for key in keys))


def _migrate_seen_levels(layout: Fields) -> list[list[int | None]]:
    """Decode `input_of`: per attribute, the input of the missing value and then of each level."""
    unseen_input = layout["level_starts"][-1]
    seen_levels = []
    for start, end in pairwise(layout["code_starts"].tolist()):
        entries = np.flatnonzero(layout["input_of"][start:end] != unseen_input).tolist()
        seen_levels.append([entry - 1 if entry else None for entry in entries])
    return seen_levels


def _migrate_networks(fields: Fields, inverse_temperature: float) -> schema.Networks:
    """Unpack networks of one hidden layer, stored as rows padded to a multiple of 8 units.

    The rows are: each output's weights; each output's bias, at index 0 of a row; the
    hidden units' biases; each input's weights; and the unseen-level input's.
    """
    shape = fields["shape"]
    if shape["depth"] != 1:
        raise ValueError(f"format 1 requires depth=1; got depth={shape['depth']}")
    n_outputs = shape["n_outputs"]
    outgoing, output_biases, hidden_biases, incoming, _ = np.split(
        fields["weights"], [n_outputs, 2 * n_outputs, 2 * n_outputs + 1, -1], axis=1
    )
    # The padding follows the last unit that has a nonzero weight in any network.
    has_weights = np.concatenate([outgoing, hidden_biases, incoming], axis=1).any(axis=(0, 1))
    n_units = max(int(np.flatnonzero(has_weights).max(initial=0)) + 1, shape["n_linear"])
    hidden = schema.Layer(incoming[:, :, :n_units], hidden_biases[:, 0, :n_units])
    output = schema.Layer(outgoing[:, :, :n_units].transpose(0, 2, 1), output_biases[:, :, 0])
    return schema.Networks([hidden, output], shape["n_linear"], inverse_temperature)
