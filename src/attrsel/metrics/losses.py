"""The losses that compare networks during tuning."""

import numpy as np

MIN_PROBABILITY = 1e-15  # keeps the loss of a confident misclassification finite
MAX_LOGIT = 700.0  # Its exponential is still finite.
MIN_ERROR = 1e-9  # keeps the logarithm of a perfect fit's error finite


def count_outputs(n_classes: int) -> int:
    """Count a network's outputs: one for regression or two classes, else one per class."""
    return n_classes if n_classes > 2 else 1


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return probabilities along the last axis. A single logit is the log-odds of class 1."""
    if logits.shape[-1] == 1:
        odds = np.exp(logits.clip(-MAX_LOGIT, MAX_LOGIT), dtype=float)
        return np.concatenate([1 / (1 + odds), odds / (1 + odds)], axis=-1)
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=float)
    return odds / odds.sum(axis=-1, keepdims=True)


def compute_log_losses(probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return (..., n_rows) losses of (..., n_rows, n_classes) `probabilities`."""
    likelihoods = probabilities[..., np.arange(len(targets)), targets.astype(np.intp)]
    return -np.log(np.maximum(likelihoods, MIN_PROBABILITY))


def compute_output_losses(
    outputs: np.ndarray, targets: np.ndarray, is_classification: bool
) -> np.ndarray:
    """Return (..., n_rows) log losses or absolute errors of (..., n_rows, n_outputs) `outputs`."""
    if not is_classification:
        return np.abs(outputs[..., 0] - targets)
    if outputs.shape[-1] == 1:
        wrong_class_logits = (1 - 2 * targets) * outputs[..., 0]
        # This equals `np.logaddexp`, which is several times slower.
        return np.maximum(wrong_class_logits, 0) + np.log1p(np.exp(-np.abs(wrong_class_logits)))
    shifted = outputs - outputs.max(axis=-1, keepdims=True)
    true_class_logits = shifted[..., np.arange(len(targets)), targets.astype(np.intp)]
    losses = np.log(np.exp(shifted).sum(axis=-1), dtype=float) - true_class_logits
    return np.minimum(losses, -np.log(MIN_PROBABILITY))


def compute_constant_loss(targets: np.ndarray, weights: np.ndarray, n_classes: int) -> float:
    """Return the mean loss of predicting the class priors or the median. `weights` sum to 1."""
    if not n_classes:
        return float(np.abs(targets - np.median(targets)) @ weights)
    priors = np.bincount(targets.astype(np.intp), weights)
    return float(-priors @ np.log(np.maximum(priors, MIN_PROBABILITY)))


def to_negative_log_likelihood(loss: np.ndarray | float, is_classification: bool) -> np.ndarray:
    """Convert a mean `loss`. Log loss is unchanged; an absolute error is a Laplace scale."""
    return np.asarray(loss if is_classification else np.log(np.add(loss, MIN_ERROR)))
