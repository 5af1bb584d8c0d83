"""Convert the ensemble and the formula to and from the classes of `schema`, as in `conversion`."""

from typing import Any

import numpy as np
from msgspec.structs import astuple

from attrsel.data.calendar import CALENDAR_UNITS
from attrsel.data.encoding import Encoder, InputLayout
from attrsel.data.scaling import Scaling
from attrsel.learners.ensemble.model import Blend, BlendedEnsemble
from attrsel.learners.linear_model import LinearModel
from attrsel.learners.mlp.ensemble import Ensemble, ReluNetwork
from attrsel.learners.mlp.inputs import InputStatistics, PiecewiseLinearEncoding
from attrsel.learners.mlp.networks import Architecture, NetworkBatch
from attrsel.learners.trees.forest import Forest
from attrsel.model.serialization import schema

STORED_INPUTS = slice(0, -1)  # The last input, for unseen levels, has no weights and is not stored.


def dump_ensemble(ensemble: Ensemble) -> dict[str, Any]:
    """Return the fields of a `schema.Predictor`."""
    encoder = ensemble.encoder
    relu = schema.ReluBlend(
        list(map(_dump_relu_network, ensemble.relu_networks)), ensemble.relu_weight
    )
    blend = None
    if isinstance(ensemble, BlendedEnsemble):
        trees = _dump_forest(ensemble.forest) if ensemble.forest else None
        blend = schema.Blend(_dump_linear(ensemble.formula), trees, *ensemble.blend)
    return {
        "inputs": schema.Inputs(
            **_dump_encoding(encoder),
            mean=ensemble.input_statistics.mean[STORED_INPUTS],
            mean_square=ensemble.input_statistics.mean_square[STORED_INPUTS],
        ),
        "networks": schema.Networks(
            layers=_get_layer_views(ensemble.networks, encoder.layout.n_inputs - 1),
            n_linear_units=ensemble.networks.architecture.n_linear,
            inverse_temperature=ensemble.inverse_temperature,
        ),
        "target_scaling": encoder.target_scaling and _dump_scaling(encoder.target_scaling),
        "rectified": relu if relu.networks else None,
        "blend": blend,
    }


def restore_ensemble(stored: schema.Predictor, n_levels: np.ndarray) -> Ensemble:
    inputs, networks = stored.inputs, stored.networks
    encoder = _restore_encoder(inputs, stored.target_scaling, n_levels)
    layout = encoder.layout
    mean, mean_square = np.zeros((2, layout.n_inputs), np.float32)
    _copy_array(inputs.mean, mean[STORED_INPUTS])
    _copy_array(inputs.mean_square, mean_square[STORED_INPUTS])
    relu = stored.rectified or schema.ReluBlend([], 0.0)
    ensemble = Ensemble(
        encoder,
        _restore_networks(networks.layers, layout.n_inputs, networks.n_linear_units, is_relu=False),
        InputStatistics(layout.attribute_of_input, mean, mean_square),
        networks.inverse_temperature,
        tuple(map(_restore_relu_network, relu.networks)),
        relu.share,
    )
    if stored.blend is None:
        return ensemble
    linear, trees, *blend = astuple(stored.blend)
    formula = _restore_linear(linear, encoder)
    forest = Forest(*astuple(trees)) if trees else None
    return BlendedEnsemble(**vars(ensemble), formula=formula, forest=forest, blend=Blend(*blend))


def dump_formula(formula: LinearModel) -> schema.Formula:
    encoder = formula.encoder
    target_scaling = _dump_scaling(encoder.target_scaling) if encoder.target_scaling else None
    inputs = schema.Encoding(**_dump_encoding(encoder))
    return schema.Formula(inputs, target_scaling, _dump_linear(formula))


def restore_formula(stored: schema.Formula, n_levels: np.ndarray) -> LinearModel:
    encoder = _restore_encoder(stored.inputs, stored.target_scaling, n_levels)
    return _restore_linear(stored.linear, encoder)


def _dump_forest(forest: Forest) -> schema.Trees:
    nodes = forest.inputs, forest.thresholds, forest.children
    return schema.Trees(forest.roots, *nodes, forest.values)


def _dump_linear(model: LinearModel) -> schema.Linear:
    return schema.Linear(model.coefficients[STORED_INPUTS], model.intercepts)


def _restore_linear(stored: schema.Linear, encoder: Encoder) -> LinearModel:
    coefficients = np.zeros((encoder.layout.n_inputs, len(stored.intercepts)))
    _copy_array(stored.coefficients, coefficients[STORED_INPUTS])
    return LinearModel(encoder, coefficients, stored.intercepts)


def _dump_encoding(encoder: Encoder) -> dict[str, Any]:
    """Return the fields of a `schema.Encoding`."""
    layout = encoder.layout
    calendar = np.argwhere(layout.calendar).tolist()
    return {
        "scaling": _dump_scaling(encoder.input_scaling),
        "missing_flags": layout.flagged.tolist(),
        "seen_levels": layout.list_seen_levels(),
        "calendar": [(variable, CALENDAR_UNITS[unit]) for variable, unit in calendar],
    }


def _restore_encoder(
    stored: schema.Encoding, target_scaling: schema.Scaling | None, n_levels: np.ndarray
) -> Encoder:
    calendar = np.zeros((len(n_levels), len(CALENDAR_UNITS)), bool)
    for variable, unit in stored.calendar:
        calendar[variable, CALENDAR_UNITS.index(unit)] = True
    flagged = np.array(stored.missing_flags, np.intp)
    layout = InputLayout(n_levels, flagged, calendar, is_seen=np.empty(0, bool))
    is_seen = []
    level_sets = map(set, stored.seen_levels)
    for count, levels in zip(layout.factors.n_levels.tolist(), level_sets, strict=True):
        is_seen += [slot in levels for slot in (None, *range(count))]
    return Encoder(
        InputLayout(n_levels, flagged, calendar, np.array(is_seen, bool)),
        Scaling(*astuple(stored.scaling)),
        Scaling(*astuple(target_scaling)) if target_scaling else None,
    )


def _dump_scaling(scaling: Scaling) -> schema.Scaling:
    return schema.Scaling(
        is_logged=scaling.is_logged,
        offset=scaling.offset,
        knee=scaling.knee,
        centre=scaling.centre,
        scale=scaling.scale,
        lowest=scaling.lowest,
        highest=scaling.highest,
    )


def _dump_relu_network(member: ReluNetwork) -> schema.ReluNetwork:
    encoding = member.encoding
    arrays = encoding.lower, encoding.upper, encoding.centre, encoding.slope, encoding.covariance
    layers = _get_layer_views(member.network, len(encoding))
    return schema.ReluNetwork(schema.PiecewiseEncoding(encoding.source.tolist(), *arrays), layers)


def _restore_relu_network(stored: schema.ReluNetwork) -> ReluNetwork:
    source, *arrays = astuple(stored.ramps)
    encoding = PiecewiseLinearEncoding(np.array(source, np.intp), *arrays)
    return ReluNetwork(encoding, _restore_networks(stored.layers, len(encoding), 0, is_relu=True))


def _get_layer_views(networks: NetworkBatch, n_stored_inputs: int) -> list[schema.Layer]:
    """Return views of the weights and biases without the SIMD padding."""
    architecture = networks.architecture
    hidden_sizes = [architecture.n_linear + size for size in architecture.hidden_layer_sizes]
    sizes = [n_stored_inputs, *hidden_sizes, architecture.n_outputs]
    layers = zip(networks.layers, networks.biases, sizes[:-1], sizes[1:], strict=True)
    return [
        schema.Layer(weights[:, :n_sources, :n_units], biases[:, :n_units])
        for weights, biases, n_sources, n_units in layers
    ]


def _restore_networks(
    layers: list[schema.Layer], n_inputs: int, n_linear: int, is_relu: bool
) -> NetworkBatch:
    n_networks, n_outputs = layers[-1].biases.shape
    sizes = tuple(layer.biases.shape[1] - n_linear for layer in layers[:-1])
    if min(n_linear, *sizes) < 0:
        raise ValueError(f"n_linear_units={n_linear} is negative or exceeds a layer's size")
    architecture = Architecture(n_inputs, n_outputs, n_linear, sizes, is_relu)
    weights = np.zeros((n_networks, *architecture.weight_shape), np.float32)
    networks = NetworkBatch(architecture, weights)
    n_stored_inputs = n_inputs if is_relu else n_inputs - 1  # See STORED_INPUTS.
    for layer, view in zip(layers, _get_layer_views(networks, n_stored_inputs), strict=True):
        _copy_array(layer.weights, view.weights)
        _copy_array(layer.biases, view.biases)
    return networks


def _copy_array(source: np.ndarray, destination: np.ndarray) -> None:
    if source.shape != destination.shape:  # NumPy would broadcast some shapes silently.
        raise ValueError(f"an array has the shape {source.shape}, not {destination.shape}")
    destination[...] = source
