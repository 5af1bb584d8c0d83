"""Initialise perceptrons as Weka does, pack them for the kernel, and train several at once."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from attrsel.data.dataset import Dataset, repeat_rows_by_weight
from attrsel.data.encoding import encode_binary, encode_one_hot, get_binarised_attributes
from attrsel.data.scaling import Scaling
from attrsel.data.scaling_kernels import fit_scaling
from attrsel.learners.base import Learner, RunContext
from attrsel.learners.weka_mlp_kernel import LANES, MAX_SUM, PackedBatches, train_batches
from attrsel.model_selection.weka_folds import JavaRandom
from attrsel.utils.exceptions import InputError, check_at_least
from attrsel.utils.jit.simd import allocate_aligned
from attrsel.utils.options import coerce_fields
from attrsel.utils.parallel import get_stop_flag, map_on_threads

# The limit on weight vectors in a batch or a kernel call. Far more overflow the L1 cache.
MAX_WEIGHT_VECTORS = 700
MIN_LEARNING_RATE = 1e-6  # ends the halving of the rate if a perceptron keeps diverging
INITIAL_WEIGHT_RANGE = 0.1  # centred on 0
DIVERGED_WEIGHT = 1e150  # The product of two such weights nearly overflows.


@dataclass(frozen=True)
class Perceptron:
    """A perceptron's weights, with Weka's scaling of its inputs and target."""

    n_levels: np.ndarray  # (n_attributes,)
    input_scaling: Scaling  # of the binarised attributes
    target_scaling: Scaling | None  # None for classification
    layers: list[np.ndarray]  # each (n_sources + 1, n_units), with the biases last
    class_priors: np.ndarray | None  # the prediction if every output is 0; None for regression

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return (n_rows, n_inputs) inputs in [-1, 1], with 0 for a missing value."""
        scaled = self.input_scaling.transform(encode_binary(values, self.n_levels))
        return np.nan_to_num(scaled, copy=False)

    def predict(self, values: np.ndarray) -> np.ndarray:
        activations = self.encode(values)
        for layer in self.layers:
            sums = activations @ layer[:-1] + layer[-1]
            sigmoid = 1 / (1 + np.exp(-np.clip(sums, -MAX_SUM, MAX_SUM)))
            activations = np.where(sums >= -MAX_SUM, sigmoid, 0.0)
        if self.target_scaling is not None:
            return self.target_scaling.inverse_transform(sums[:, 0])
        activations[~activations.any(axis=1)] = self.class_priors
        return activations / activations.sum(axis=1, keepdims=True)


class TrainingTask(NamedTuple):
    perceptron: Perceptron
    data: Dataset  # in training order

    @property
    def n_weights(self) -> int:
        return sum(layer.size for layer in self.perceptron.layers)


Batch = Sequence[TrainingTask]  # up to LANES tasks with equal layer shapes and row counts


@dataclass(frozen=True)
class WekaMLPLearner(Learner[Perceptron]):
    """The fields are Weka's -H, -L, -M, -N and -S. As in Weka, a study's seed sets only folds."""

    hidden_layers: str = "a"
    learning_rate: float = 0.3
    momentum: float = 0.2
    epochs: int = 500
    seed: int = 0

    title = "Weka's perceptron"
    short_title = "Weka"
    folds_per_job = 10  # three batches, which saturate a core
    needs_weka_folds = True

    def __post_init__(self) -> None:
        coerce_fields(self)
        check_at_least(MIN_LEARNING_RATE, self.learning_rate, "learning_rate")
        check_at_least(0, self.momentum, "momentum")
        check_at_least(1, self.epochs, "epochs")
        if self.momentum > 1:
            raise InputError(f"momentum must be at most 1, not {self.momentum}.")

    def fit(self, data: Dataset, context: RunContext) -> Perceptron:
        return self.fit_many([data], context)[0]

    def fit_many(self, datasets: Sequence[Dataset], context: RunContext) -> list[Perceptron]:
        """Fit a perceptron to each dataset. None depends on the others, or on `n_jobs`."""
        tasks = [self._create_task(repeat_rows_by_weight(data, min_rows=0)) for data in datasets]
        list(map_on_threads(self._train, _group_tasks(tasks, context.n_jobs), context.n_jobs))
        perceptrons = [task.perceptron for task in tasks]
        for index, perceptron in enumerate(perceptrons):
            if not all((np.abs(layer) < DIVERGED_WEIGHT).all() for layer in perceptron.layers):
                slower = replace(self, learning_rate=self.learning_rate / 2)  # as Weka restarts
                perceptrons[index] = slower.fit(datasets[index], context)
        return perceptrons

    def _get_layer_sizes(self, data: Dataset) -> list[int]:
        """Return the sizes of the input, hidden and output layers."""
        n_inputs = len(get_binarised_attributes(data.n_levels))
        n_outputs = data.n_classes or 1
        total = n_inputs + n_outputs
        by_letter = {"a": total // 2, "i": n_inputs, "o": n_outputs, "t": total}
        tokens = [token.strip() for token in self.hidden_layers.split(",")]
        if tokens == ["0"]:
            tokens = []
        if not all(token in by_letter or (token.isdecimal() and int(token)) for token in tokens):
            raise InputError(
                f"hidden_layers is {self.hidden_layers!r}. It takes sizes or the letters a, i, o "
                "and t, with commas between layers, or 0 for no layer."
            )
        return [n_inputs, *(by_letter.get(token) or int(token) for token in tokens), n_outputs]

    def _create_task(self, data: Dataset) -> TrainingTask:
        rng = JavaRandom(self.seed)
        order = np.array(rng.shuffle(range(data.n_rows)))
        sizes = self._get_layer_sizes(data)
        layers = [np.empty((n_sources + 1, n_units)) for n_sources, n_units in pairwise(sizes)]
        for weights in _list_in_weka_order(layers):
            uniform = rng.draw_doubles(weights.size).reshape(weights.shape)
            weights[...] = INITIAL_WEIGHT_RANGE * uniform - INITIAL_WEIGHT_RANGE / 2

        input_scaling = fit_scaling(
            encode_binary(data.values, data.n_levels), data.row_weights, "range"
        )
        target_scaling = priors = None
        if data.is_classification:
            counts = np.bincount(data.labels, minlength=data.n_classes) + 1  # Laplace smoothing
            priors = counts / counts.sum()
        else:
            target_scaling = fit_scaling(data.target[:, None], data.row_weights, "range")
        perceptron = Perceptron(data.n_levels, input_scaling, target_scaling, layers, priors)
        return TrainingTask(perceptron, data.take(order))

    def _train(self, batches: Sequence[Batch]) -> None:
        packed = _pack_batches(batches)
        rates = float(self.learning_rate), float(self.momentum)
        is_classification = batches[0][0].data.is_classification
        train_batches(packed, self.epochs, *rates, is_classification, get_stop_flag())
        _unpack_weights(packed, batches)


def _list_in_weka_order(layers: list[np.ndarray]) -> list[np.ndarray]:
    """Return views of all weights, in the order in which Weka initialises them."""
    *hidden, output = layers
    views = [layer[-1] for layer in (output, *hidden[:1])]  # biases
    for layer in hidden[1:]:
        for unit in layer.T:
            views += [unit[-1:], unit[:-1]]  # its bias, then its weights
    return views + [layer[:-1] for layer in (*hidden[:1], output)]


def _group_tasks(tasks: Sequence[TrainingTask], n_jobs: int) -> list[Sequence[Batch]]:
    """Batch small perceptrons of equal shape, and group the batches of each kernel call."""
    by_shape = defaultdict(list)
    for task in tasks:
        by_shape[task.data.n_rows, *(layer.shape for layer in task.perceptron.layers)].append(task)
    batches: list[Batch] = []
    for similar in by_shape.values():
        size = LANES if similar[0].n_weights <= MAX_WEIGHT_VECTORS else 1
        batches += [similar[start : start + size] for start in range(0, len(similar), size)]

    n_vectors = max(batch[0].n_weights / (1 if len(batch) > 1 else LANES) for batch in batches)
    size = max(1, min(int(MAX_WEIGHT_VECTORS / n_vectors), math.ceil(len(batches) / n_jobs)))
    return [batches[start : start + size] for start in range(0, len(batches), size)]


def _pack_batches(batches: Sequence[Batch]) -> PackedBatches:
    rows = list(map(_pack_rows, batches))
    depth = len(batches[0][0].perceptron.layers)
    # Ordered by layer, then by batch. Each is (n_vectors, n_sources, LANES).
    weights = [
        _pack_lanes([task.perceptron.layers[layer] for task in batch]).swapaxes(0, 1)
        for layer in range(depth)
        for batch in batches
    ]
    n_vectors, n_sources, _ = np.array([array.shape for array in weights]).T
    sources = [np.zeros((2, count, LANES)) for count in n_sources]
    for array in sources:
        array[:, -1] = 1  # for the bias
    activations = [np.zeros((count, LANES)) for count in n_vectors]

    offsets = map(_compute_offsets, (weights, sources, activations))
    layer_table = np.column_stack([n_sources, n_vectors, *offsets])
    batch_table = [
        [len(batch) > 1, offset, matrix.shape[1], len(matrix), 0]
        for batch, offset, matrix in zip(batches, _compute_offsets(rows), rows, strict=True)
    ]
    return PackedBatches(
        layer_table=layer_table.reshape(depth, len(batches), -1).swapaxes(0, 1).copy(),
        batch_table=np.array(batch_table, np.intp),
        rows=_concatenate_aligned(rows),
        weights=_concatenate_aligned(weights),
        updates=_concatenate_aligned(list(map(np.zeros_like, weights))),
        sources=_concatenate_aligned(sources),
        activations=_concatenate_aligned(activations),
        errors=_concatenate_aligned(activations),
    )


def _unpack_weights(packed: PackedBatches, batches: Sequence[Batch]) -> None:
    """Overwrite each perceptron's layers with its weights in `packed`."""
    for batch, entries in zip(batches, packed.layer_table, strict=True):
        for layer, (n_sources, n_vectors, offset, *_) in enumerate(entries):
            flat = packed.weights[offset : offset + n_vectors * n_sources * LANES]
            by_source = flat.reshape(n_vectors, n_sources, LANES).swapaxes(0, 1)
            for lane, task in enumerate(batch):
                trained = by_source[..., lane] if len(batch) > 1 else by_source
                weights = task.perceptron.layers[layer]
                weights[...] = trained.reshape(n_sources, -1)[:, : weights.shape[1]]


def _pack_lanes(matrices: Sequence[np.ndarray], padding: float = 0.0) -> np.ndarray:
    """Combine a batch's (n_rows, n_units) matrices into one (n_rows, n_vectors, LANES) array."""
    array = np.stack(matrices, axis=-1) if len(matrices) > 1 else matrices[0]
    *leading, length = array.shape
    padded = np.full((*leading, length + -length % LANES), padding)
    padded[..., :length] = array
    return padded.reshape(len(array), math.prod(padded.shape[1:]) // LANES, LANES)


def _pack_rows(batch: Batch) -> np.ndarray:
    """Return (n_rows, row_length): each row's inputs, then its targets."""
    inputs = [perceptron.encode(data.values) for perceptron, data in batch]
    targets = [_encode_targets(*task) for task in batch]
    # An unused lane has zero weights. Its target is its output, so that its error is 0.
    padding = 0.5 if batch[0].data.is_classification else 0.0
    rows = np.concatenate([_pack_lanes(inputs), _pack_lanes(targets, padding)], axis=1)
    return rows.reshape(len(rows), -1)


def _encode_targets(perceptron: Perceptron, data: Dataset) -> np.ndarray:
    if perceptron.target_scaling is None:
        return encode_one_hot(data.labels, data.n_classes)
    return perceptron.target_scaling.transform(data.target[:, None])


def _compute_offsets(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.cumsum([0, *(array.size for array in arrays)])[:-1]


def _concatenate_aligned(arrays: Sequence[np.ndarray]) -> np.ndarray:
    (out,) = allocate_aligned(1, sum(array.size for array in arrays), np.float64)
    return np.concatenate([array.ravel() for array in arrays], out=out)
