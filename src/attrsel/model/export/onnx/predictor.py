"""The part of the ONNX graph that computes a `schema.Predictor`, as that module describes it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from attrsel.data.scaling import MAX_EXPONENT
from attrsel.learners.trees.forest import VOTE_SMOOTHING
from attrsel.model.export.onnx.graph import ML_DOMAIN, Tensor, select_where
from attrsel.model.export.onnx.inputs import EncodedInputs, compute_scaled_range, encode_values
from attrsel.model.serialization import schema

# For a number, a level and a leaf. A row for which the test is true goes to the first child.
NODE_MODES = np.array([b"BRANCH_LEQ", b"BRANCH_NEQ", b"LEAF"], object)


def compute_outputs(values: Tensor, predictor: schema.Predictor, n_levels: np.ndarray) -> Tensor:
    """Return (N, n_outputs) logits or scaled targets."""
    encoded = encode_values(values, predictor.inputs, n_levels)
    outputs = _blend_networks(encoded, predictor) * float(predictor.networks.inverse_temperature)
    if predictor.blend is None:
        return outputs
    return _blend_members(encoded, outputs, predictor.blend, predictor.target_scaling)


def decode_target(outputs: Tensor, scaling: schema.Scaling) -> Tensor:
    """Do as `Scaling.inverse_transform`."""
    values = outputs * scaling.scale + scaling.centre
    if not scaling.is_logged[0]:
        return values
    return (values.apply("Min", float(MAX_EXPONENT)).apply("Exp") - scaling.offset).apply(
        "Max", 0.0
    )


def _run_networks(
    products: Tensor, layers: Sequence[schema.Layer], activation: str, n_linear: int = 0
) -> Tensor:
    """Return a batch's (N, n_outputs) mean, from its inputs' `products` with the first weights."""
    units = products + layers[0].biases[:, None]  # (n_networks, N, n_units)
    for layer in layers[1:]:
        is_linear = np.arange(layer.weights.shape[1]) < n_linear
        units = select_where(is_linear, units, units.apply(activation))
        units = units @ layer.weights + layer.biases[:, None]
    return units.apply("ReduceMean", axes=[0], keepdims=0)


def _blend_networks(encoded: EncodedInputs, predictor: schema.Predictor) -> Tensor:
    layers, n_linear = predictor.networks.layers, predictor.networks.n_linear_units
    outputs = _run_networks(encoded.multiply(layers[0].weights), layers, "Tanh", n_linear)
    if predictor.rectified is None:
        return outputs
    relu_outputs = []
    for network in predictor.rectified.networks:
        encoding = network.ramps
        cells = encoded.select_inputs(np.array(encoding.source))
        features = (cells.clip(encoding.lower, encoding.upper) - encoding.centre) * encoding.slope
        products = features @ network.layers[0].weights
        relu_outputs.append(_run_networks(products, network.layers, "Relu"))
    relu_mean = reduce(add, relu_outputs) / float(len(relu_outputs))
    products = replace(encoded, dense=encoded.clipped).multiply(layers[0].weights)
    nearest_outputs = _run_networks(products, layers, "Tanh", n_linear)
    return outputs + (relu_mean - nearest_outputs) * float(predictor.rectified.share)


def _blend_members(
    inputs: EncodedInputs,
    networks: Tensor,
    blend: schema.Blend,
    target_scaling: schema.Scaling | None,
) -> Tensor:
    formula = inputs.multiply(blend.formula.coefficients) + blend.formula.intercepts
    smooth = networks * float(blend.networks_weight) + formula * float(blend.formula_weight)
    trees = networks.graph.add_constant(0.0)
    if blend.trees is not None:
        trees = _run_trees(inputs, blend.trees) * float(blend.tree_gain)
    if target_scaling is None:
        return (smooth + trees * float(blend.trees_weight)) * float(blend.inverse_temperature)
    smooth = smooth / float(blend.networks_weight + blend.formula_weight)
    inside = smooth.clip(*compute_scaled_range(target_scaling))
    limit = float(blend.extrapolation_limit)
    excess = (smooth - inside).clip(-limit, limit)
    return inside + (trees - inside) * float(blend.trees_weight) + excess


def _run_trees(inputs: EncodedInputs, trees: schema.Trees) -> Tensor:
    """Return (N, n_outputs) logits or scaled targets. Each tree's nodes follow its root."""
    n_targets = trees.values.shape[1]
    is_leaf = trees.inputs < 0
    is_level = trees.inputs >= inputs.n_dense
    tree_ids = np.searchsorted(trees.roots, np.arange(len(is_leaf)), "right") - 1
    node_ids = np.arange(len(is_leaf)) - trees.roots[tree_ids]
    first_children = np.where(is_leaf, 0, trees.children - trees.roots[tree_ids])
    leaves = np.flatnonzero(is_leaf)
    values = trees.values[trees.children[leaves]]  # (n_leaves, n_targets)
    # Most leaves vote for one class, but each leaf needs an entry.
    rows, targets = np.nonzero((values != 0) | (values == values.max(axis=1, keepdims=True)))
    # With double inputs the sum is in double precision, and only its result is rounded.
    means = inputs.columns.apply(
        "TreeEnsembleRegressor",
        domain=ML_DOMAIN,
        n_targets=n_targets,
        aggregate_function="AVERAGE",
        nodes_treeids=tree_ids,
        nodes_nodeids=node_ids,
        nodes_modes=NODE_MODES[is_level + 2 * is_leaf],
        nodes_featureids=inputs.get_column_indices(np.maximum(trees.inputs, 0)),
        nodes_values=np.where(is_level, trees.inputs, trees.thresholds),
        nodes_truenodeids=first_children,
        nodes_falsenodeids=first_children + ~is_leaf,
        target_treeids=tree_ids[leaves[rows]],
        target_nodeids=node_ids[leaves[rows]],
        target_ids=targets,
        target_weights=values[rows, targets],
    ).cast(np.float64)
    if n_targets == 1:
        return means
    logits = (means + VOTE_SMOOTHING).apply("Log")
    return logits if n_targets > 2 else logits.select_columns([1]) - logits.select_columns([0])
