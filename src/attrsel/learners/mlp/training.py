"""Training of many tanh networks in one call, across folds, sizes and attribute subsets.

Reweighting continues a network's training with each attribute's weight decay divided by its
relative importance in the previous pass. Decay then acts on whole attributes, like a group lasso,
and the weights of noise attributes shrink towards 0.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from attrsel.data.scaling import ScalingMethod
from attrsel.learners.base import RunContext
from attrsel.learners.mlp import kernel
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.networks import NetworkBatch, count_linear_units, pad_to_vector_width
from attrsel.learners.mlp.saliency import compute_sensitivity_from_moments, normalize_l1
from attrsel.utils.exceptions import InputError, check_at_least
from attrsel.utils.options import coerce_fields
from attrsel.utils.parallel import run_in_chunks
from attrsel.utils.randomness import RandomStream, create_rng

OPERATIONS_PER_ITERATION = 4.0  # per weight and row: a forward and a backward pass
ROBUST_SHARPNESS = 3.0  # The loss becomes absolute at about a third of a standard deviation.
MIN_HIDDEN_UNITS = 6  # enough for the curves and pairwise interactions of a small table
REDUCED_BUDGET_MAX_ITER = 25  # Most of the loss decrease happens within these.
REWEIGHTING_MAX_ITER = 25  # A reweighted network starts warm, and has little left to learn.
MIN_RELATIVE_IMPORTANCE = 1e-3  # so that an attribute of zero importance can recover


@dataclass(frozen=True)
class TrainingConfig:
    """The stopping criteria, and the loss for a numeric target.

    Training stops after `max_iter` iterations, when five steps lower the objective by less than the
    fraction `tol`, or after `n_iter_no_change` steps without improvement on the validation rows.
    With `sharpness` s > 0, the loss is ln cosh(s · error) / s² instead of half the squared error:
    it turns from squared to absolute at errors of about 1 / s.
    """

    max_iter: int = 60
    tol: float = 1e-3
    n_iter_no_change: int = 6
    sharpness: float = 0.0

    def limit_iterations(self, max_iter: int) -> Self:
        return self if self.max_iter <= max_iter else replace(self, max_iter=max_iter)


@dataclass(frozen=True)
class NetworkSettings:
    """The user's settings, which `NetworkRegressor` documents.

    Tuning chooses `alpha` if it is None, and may turn off `logarithms`. If `hidden_layer_sizes` is
    None, one small tanh layer is blended with ReLU networks.
    """

    hidden_layer_sizes: tuple[int, ...] | None = None
    alpha: float | None = None
    max_iter: int = TrainingConfig.max_iter
    tol: float = TrainingConfig.tol
    n_iter_no_change: int = TrainingConfig.n_iter_no_change
    linear_path: bool = True
    logarithms: bool = True
    robust: bool = True

    robust_sharpness: ClassVar[float] = ROBUST_SHARPNESS

    def __post_init__(self) -> None:
        coerce_fields(self)
        check_at_least(0, self.alpha, "alpha")
        check_at_least(0, self.tol, "tol")
        check_at_least(1, self.max_iter, "max_iter")
        sizes = self.hidden_layer_sizes
        if sizes is not None and min(sizes, default=0) < 1:
            raise InputError(f"hidden_layer_sizes must be positive integers; got {sizes}.")

    @property
    def scaling_method(self) -> ScalingMethod:
        return "log" if self.logarithms else "standard"

    def build_training_config(self, context: RunContext) -> TrainingConfig:
        max_iter = REDUCED_BUDGET_MAX_ITER if context.has_reduced_budget else self.max_iter
        sharpness = self.robust_sharpness if self.robust else 0.0
        config = TrainingConfig(self.max_iter, self.tol, self.n_iter_no_change, sharpness)
        return config.limit_iterations(max_iter)


class Hyperparameters(NamedTuple):
    hidden_layer_sizes: tuple[int, ...]
    alpha: float  # weight decay
    linear_gain: float  # The larger it is, the less the linear path decays.
    n_reweightings: int = 0


class TrainingResult(NamedTuple):
    networks: NetworkBatch
    outputs: np.ndarray  # (n_networks, max_held_out, n_outputs), on its fold's held-out rows
    n_iter: np.ndarray  # (n_networks,)
    loss: np.ndarray  # (n_networks,): the training objective per row, including weight decay
    sensitivity: np.ndarray  # (n_networks, n_attributes) fractions; empty unless requested


def get_min_layer_sizes(n_outputs: int) -> tuple[int]:
    """Return one layer of `MIN_HIDDEN_UNITS`, plus the units that fill its last SIMD vector."""
    n_linear = count_linear_units(n_outputs)
    return (pad_to_vector_width(n_linear + MIN_HIDDEN_UNITS) - n_linear,)


def compute_attribute_scales(importance: np.ndarray, masks: np.ndarray | None = None) -> np.ndarray:
    """Return √(importance / mean importance) along the last axis, and 0 outside `masks`."""
    if masks is None:
        masks = np.ones(importance.shape, bool)
    fractions = normalize_l1(np.maximum(importance, 0) * masks)
    return np.sqrt(fractions * masks.sum(axis=-1, keepdims=True) + MIN_RELATIVE_IMPORTANCE) * masks


def train_candidates(
    folds: EncodedFolds,
    candidates: list[Hyperparameters],
    settings: NetworkSettings,
    context: RunContext,
    initial_scales: np.ndarray | None = None,
    *,
    masks: np.ndarray | None = None,
) -> list[TrainingResult]:
    """Train every candidate on every fold, as one batch in fold-major order.

    Return the batch after 0, 1, ... reweightings, up to the largest `n_reweightings`. Pass either
    (n_folds, n_attributes) `initial_scales` for the first pass, or (n_networks, n_attributes)
    `masks` of the attributes that each network may use.
    """
    fold_ids = np.repeat(np.arange(len(folds)), len(candidates))
    sizes, alpha, gains, n_reweightings = map(np.array, zip(*candidates * len(folds), strict=True))
    rng = create_rng(context.seed, RandomStream.NETWORK_WEIGHTS)
    networks = folds.initialize_networks(sizes, rng, gains if settings.linear_path else None, masks)
    scales = masks if initial_scales is None else initial_scales[fold_ids]
    config = settings.build_training_config(context)
    passes = []
    for _ in range(1 + n_reweightings.max()):
        result = train_networks(
            folds, networks, fold_ids, alpha, config, scales, context.n_jobs, with_sensitivity=True
        )
        passes.append(result)
        networks = result.networks
        scales = compute_attribute_scales(result.sensitivity, masks)
        config = config.limit_iterations(REWEIGHTING_MAX_ITER)
    return passes


def train_networks(
    folds: EncodedFolds,
    initial: NetworkBatch,
    fold_ids: np.ndarray,
    alpha: float | np.ndarray,
    config: TrainingConfig,
    attribute_scales: np.ndarray | None = None,
    n_jobs: int = 1,
    *,
    with_sensitivity: bool = False,
) -> TrainingResult:
    """Train network i from `initial[i]` on fold `fold_ids[i]`, with weight decay `alpha[i]`.

    `attribute_scales` is (n_networks, n_attributes): 0 excludes an attribute, and s divides the
    decay of its weights by s². No network depends on another, or on `n_jobs`.
    """
    architecture = initial.architecture
    n_networks, _, width = initial.weights.shape
    input_scales = folds.input_varies[fold_ids]  # (n_networks, n_inputs)
    if attribute_scales is not None:
        input_scales *= attribute_scales.take(folds.layout.attribute_of_input, axis=1)
    batch = kernel.KernelBatch(
        fold=np.array(fold_ids, np.int64),
        alpha=np.full(n_networks, alpha, np.float32),
        input_scales=input_scales,
        weights=np.array(initial.weights, np.float32, order="C"),
        outputs=np.zeros((n_networks, max(folds.held_out_counts), folds.n_outputs), np.float32),
        n_iter=np.zeros(n_networks, np.int64),
        loss=np.zeros(n_networks),
        moments=np.zeros((n_networks * with_sensitivity, width, width), np.float32),
    )
    model = kernel.build_kernel_config(architecture, folds.data.is_classification, config.sharpness)
    stops_early = any(len(split.validation) for split in folds.splits)
    stopping = config.max_iter, float(config.tol), config.n_iter_no_change if stops_early else None

    def train_chunk(start: int, end: int) -> None:
        scratch = kernel.allocate_scratch(folds.kernel_rows, model, batch)
        kernel.train_span(folds.kernel_rows, model, batch, *stopping, scratch, start, end)

    n_operations = OPERATIONS_PER_ITERATION * batch.weights.size * folds.data.n_rows
    run_in_chunks(train_chunk, n_networks, n_jobs, n_operations * config.max_iter)

    networks = NetworkBatch(architecture, batch.weights)
    fractions = np.empty(0)
    if with_sensitivity:
        statistics = folds.input_statistics[batch.fold]
        sensitivity = compute_sensitivity_from_moments(batch.moments, networks, statistics)
        fractions = normalize_l1(sensitivity)
    return TrainingResult(networks, batch.outputs, batch.n_iter, batch.loss, fractions)
