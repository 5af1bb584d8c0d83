"""ReLU networks, and their weight in a blend with the tanh networks.

ReLU networks fit the corners, thresholds and isolated regions that a tanh layer misses. They are
not tuned. The tanh networks' attribute importance scales their inputs, and the tanh networks' loss
sets the input noise, which smooths the fit (Bishop 1995) and masks the least important attributes.

`choose_blend` trains small ReLU networks on the inner folds, and chooses the weight w for which
(1 - w) * tanh + w * ReLU outputs fit the held-out rows best. The ReLU constants were set on
`benchmarks.suite`, whose mean score changes little with any of them.
"""

from typing import NamedTuple

import numpy as np

from attrsel.learners.base import RunContext
from attrsel.learners.mlp.adam import AdamConfig, train_with_adam
from attrsel.learners.mlp.ensemble import BestParams, ReluNetwork
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.learners.mlp.inputs import PiecewiseLinearEncoding
from attrsel.learners.mlp.kernel import build_kernel_config
from attrsel.learners.mlp.networks import Architecture, NetworkBatch
from attrsel.learners.mlp.saliency import normalize_l1
from attrsel.learners.mlp.training import Hyperparameters, NetworkSettings
from attrsel.learners.mlp.tuning import HyperparameterSearch
from attrsel.metrics.losses import compute_constant_loss, to_negative_log_likelihood
from attrsel.utils.parallel import map_on_threads
from attrsel.utils.randomness import RandomStream, create_rng

MIN_ROWS_FOR_RELU = 100  # Fewer cannot show whether ReLU networks help.
MAX_VALIDATION_ROWS = 500  # More held-out rows would hardly change the weight.
RELU_WEIGHTS = np.linspace(0, 1, 11)
MIN_RELU_WEIGHT = 0.25  # A smaller weight changes too little to justify the training time.
INVERSE_TEMPERATURES = np.geomspace(0.25, 4, 17)
# Log-likelihood penalties, which keep the weight near ½ and the temperature near 1 on few rows.
RELU_WEIGHT_PENALTY = 4
TEMPERATURE_PENALTY = 4

BATCH_SIZE = 32
LEARNING_RATE = 0.025
WEIGHT_DECAY = 0.1
NOISE_REFERENCE_ROWS = 500  # More rows need less smoothing: the noise falls with their square root.
MAX_NOISE_FACTOR = 2.0
IMPORTANCE_OFFSET = 0.3  # times the mean importance, as the tanh networks may miss an attribute
RELU_SHARPNESS = 10.0  # nearly the absolute error, which Adam can minimise and SCG cannot
LABEL_SMOOTHING = 0.1  # keeps the logits of the validation and final networks on one scale
INITIAL_OUTPUT_SCALE = 0.3  # so that training starts from a nearly constant function


class ReluInputConfig(NamedTuple):
    importance_exponent: float  # An input's scale is its attribute's importance to this power.
    n_segments: int  # of each numeric attribute's piecewise-linear encoding
    noise: float  # the standard deviation of the input noise at a relative loss of 1


# Networks are trained for each, so that their errors differ: the second gives weak attributes
# more weight, and does not segment numeric attributes.
RELU_INPUT_CONFIGS = ReluInputConfig(1.0, 6, noise=0.4), ReluInputConfig(0.5, 1, noise=0.2)


class ReluBudget(NamedTuple):
    hidden_layer_sizes: tuple[int, ...]
    n_epochs: int
    min_steps: int
    max_steps: int
    n_repeats: int = 1  # networks for each input configuration


FINAL_BUDGET = ReluBudget((48, 48), n_epochs=30, min_steps=300, max_steps=6000, n_repeats=2)
MAX_ROWS_FOR_REPEATS = 10_000  # On more, a second network of each kind gains nothing.
# Enough to choose the weight, in a fifth of the time.
VALIDATION_BUDGET = ReluBudget((32, 32), n_epochs=20, min_steps=250, max_steps=2500)
# For the many subsets of a curve, of which only the differences are used.
SUBSET_BUDGET = ReluBudget((32, 32), n_epochs=12, min_steps=150, max_steps=1000)


class ImportancePrior(NamedTuple):
    """The tanh networks' results, from which the ReLU networks are configured."""

    importance: np.ndarray  # (n_folds, n_attributes) fractions, from each fold's training rows
    relative_loss: float  # their held-out loss divided by that of a constant, at most 1
    masks: np.ndarray | None = None  # (n_folds, n_attributes): the attributes to use; default all


class HeldOutOutputs(NamedTuple):
    folds: EncodedFolds  # the first inner folds
    outputs: np.ndarray  # (n_held_out, n_outputs), of models like the final one


def choose_final_budget(n_rows: int) -> ReluBudget:
    return FINAL_BUDGET if n_rows <= MAX_ROWS_FOR_REPEATS else FINAL_BUDGET._replace(n_repeats=1)


def can_use_relu(folds: EncodedFolds, settings: NetworkSettings, context: RunContext) -> bool:
    has_time = not (context.has_reduced_budget or context.is_past_deadline)
    has_rows = folds.data.n_rows >= MIN_ROWS_FOR_RELU
    has_inputs = bool(folds.input_varies.any(axis=1).all())
    return has_time and has_rows and has_inputs and settings.hidden_layer_sizes is None


def choose_blend(
    search: HyperparameterSearch, members: list[Hyperparameters]
) -> tuple[BestParams, HeldOutOutputs]:
    """Choose the ReLU weight and the temperature for an ensemble of the tanh `members`."""
    folds, settings, context = search.folds, search.settings, search.context
    tanh_params = *members[0], folds.scaling_method, search.best_nll
    tanh_outputs = search.average_outputs(members)
    subset = folds.take_first_folds(min(MAX_VALIDATION_ROWS, folds.n_distinct_held_out))
    if can_use_relu(folds, settings, context):
        loss = float(folds.compute_mean_loss(tanh_outputs))
        n_classes = folds.data.n_classes
        constant_loss = compute_constant_loss(folds.pooled_targets, folds.pooled_weights, n_classes)
        importance = np.mean([search.results[member].sensitivities for member in members], axis=0)
        prior = ImportancePrior(importance, loss / constant_loss if loss < constant_loss else 1.0)
        blends = compute_blended_outputs(
            subset, tanh_outputs, prior, RELU_WEIGHTS, settings, context
        )
        # The weight and the temperature depend on each other, so calibrate at a weight of ½ first.
        calibrated = calibrate_temperature(subset, blends[len(RELU_WEIGHTS) // 2]) * blends
        best = _find_best_fit(subset, calibrated, RELU_WEIGHT_PENALTY * (RELU_WEIGHTS - 0.5) ** 2)
        if (weight := float(RELU_WEIGHTS[best])) >= MIN_RELU_WEIGHT:
            inverse_temperature = calibrate_temperature(subset, blends[best])
            params = BestParams(*tanh_params, weight, inverse_temperature, prior.relative_loss)
            return params, HeldOutOutputs(subset, inverse_temperature * blends[best])
    inverse_temperature = calibrate_temperature(folds, tanh_outputs)
    outputs = inverse_temperature * tanh_outputs[: sum(subset.held_out_counts)]
    return BestParams(*tanh_params, 0.0, inverse_temperature), HeldOutOutputs(subset, outputs)


def calibrate_temperature(folds: EncodedFolds, logits: np.ndarray) -> float:
    """Return the inverse temperature (Guo and others 2017), which is 1 for a numeric target."""
    if not folds.data.is_classification:
        return 1.0
    penalties = TEMPERATURE_PENALTY * np.log(INVERSE_TEMPERATURES) ** 2
    scaled_logits = INVERSE_TEMPERATURES[:, None, None] * logits
    return float(INVERSE_TEMPERATURES[_find_best_fit(folds, scaled_logits, penalties)])


def _find_best_fit(folds: EncodedFolds, outputs: np.ndarray, penalties: np.ndarray) -> int:
    """Return the index into (n, n_held_out, n_outputs) `outputs` of the least penalised NLL."""
    nll = to_negative_log_likelihood(folds.compute_mean_loss(outputs), folds.data.is_classification)
    return int(np.argmin(nll * folds.n_distinct_held_out + penalties))


def compute_blended_outputs(
    folds: EncodedFolds,
    tanh_outputs: np.ndarray,
    prior: ImportancePrior,
    relu_weights: np.ndarray,
    settings: NetworkSettings,
    context: RunContext,
    budget: ReluBudget = VALIDATION_BUDGET,
) -> np.ndarray:
    """Train small ReLU networks, and return the (n_weights, n_held_out, n_outputs) blends.

    `tanh_outputs` and `prior` may cover further folds after those of `folds`.
    """
    tanh_outputs = tanh_outputs[: sum(folds.held_out_counts)]
    is_used = folds.input_varies > 0  # (n_folds, n_inputs)
    if prior.masks is not None:
        is_used &= prior.masks[: len(folds), folds.layout.attribute_of_input]
    if not is_used.any(axis=1).all():  # A ReLU network would have no inputs.
        return np.repeat(tanh_outputs[None], len(relu_weights), axis=0)

    relu_outputs = []
    trained = train_relu_networks(folds, prior, budget, settings.robust, context)
    for fold, networks in enumerate(trained):
        dense, active, _, _ = folds.get_held_out_rows(fold)
        outputs = [network.compute_outputs(folds.layout, dense, active) for network in networks]
        relu_outputs.append(np.mean(outputs, axis=0))
    differences = np.concatenate(relu_outputs) - tanh_outputs
    return np.asarray(tanh_outputs + relu_weights[:, None, None] * differences)


def train_relu_networks(
    folds: EncodedFolds,
    prior: ImportancePrior,
    budget: ReluBudget,
    robust: bool,
    context: RunContext,
) -> list[tuple[ReluNetwork, ...]]:
    """Train networks for each of `RELU_INPUT_CONFIGS`, and return them fold by fold."""
    masks = np.ones(prior.importance.shape, bool) if prior.masks is None else prior.masks
    sizes, n_epochs, min_steps, max_steps, n_repeats = budget
    loss_options = folds.data.is_classification, RELU_SHARPNESS if robust else 0.0, LABEL_SMOOTHING

    def train_network(job: tuple[int, ...]) -> ReluNetwork:
        fold, index = job
        exponent, n_segments, noise = RELU_INPUT_CONFIGS[index % len(RELU_INPUT_CONFIGS)]
        rng = create_rng(context.seed, RandomStream.RELU_NETWORKS, fold, index)
        rows, mask = folds.get_training_rows(fold), masks[fold]
        relative_importance = normalize_l1(prior.importance[fold] * mask) * mask.sum()
        scales = mask * (relative_importance + IMPORTANCE_OFFSET) ** exponent
        scales /= np.sqrt(np.mean(scales[mask] ** 2))
        statistics = folds.input_statistics[fold]
        encoding = PiecewiseLinearEncoding.fit(folds.layout, statistics, rows, scales, n_segments)

        architecture = Architecture(len(encoding), folds.n_outputs, 0, sizes, is_relu=True)
        total_variance = float(encoding.covariance.trace())
        network = NetworkBatch.initialize(architecture, np.array([sizes]), total_variance, rng, 0.0)
        network.layers[-1][...] *= INITIAL_OUTPUT_SCALE

        n_rows = len(rows.targets)
        n_steps = min(max(n_epochs * n_rows // BATCH_SIZE, min_steps), max_steps)
        noise_factor = min((NOISE_REFERENCE_ROWS / n_rows) ** 0.5, MAX_NOISE_FACTOR)
        noise_std = noise * prior.relative_loss * noise_factor
        adam = AdamConfig(n_steps, BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY, noise_std)
        if n_rows > n_steps * BATCH_SIZE:  # Encode only as many rows as training draws.
            rows = rows.take(rng.permutation(n_rows)[: n_steps * BATCH_SIZE])
        inputs = encoding.transform(folds.layout, rows.dense, rows.active_inputs)
        examples = inputs, rows.targets, rows.weights / rows.weights.mean()
        config = build_kernel_config(architecture, *loss_options)
        network.weights[0] = train_with_adam(config, network.weights[0], examples, adam, rng)
        return ReluNetwork(encoding, network)

    n_networks = n_repeats * len(RELU_INPUT_CONFIGS)
    jobs = list(np.ndindex(len(folds), n_networks))
    networks = tuple(map_on_threads(train_network, jobs, context.n_jobs))
    return [networks[start : start + n_networks] for start in range(0, len(jobs), n_networks)]
