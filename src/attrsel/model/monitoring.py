"""Compare the errors on new rows with the study's held-out errors, to decide on training again.

A row's *error* is signed, and is that of the intervals: a log ratio or a difference. For classes it
is half the Brier score, and so is never negative. Its *loss* is the absolute error.
`python -m benchmarks.export monitoring` measures how often each verdict is given.
"""

from typing import Literal, NamedTuple

import numpy as np

from attrsel.data.encoding import encode_one_hot
from attrsel.data.scaling import TINY, standardise
from attrsel.intervals.error_model import ErrorModel
from attrsel.stats.scoring import Scores
from attrsel.stats.significance import SIGNIFICANCE_LEVEL

TAIL_PROBABILITY = 0.01  # of each one-sided test; lower than usual, as it is repeated over time
MIN_LOSS_RATIO = 1.1  # A smaller increase is not worth training again, however certain it is.
MAX_STABLE_LOSS_RATIO = 1.5  # The verdict "stable" excludes an increase of this size.
MIN_RELATIVE_SHIFT = 0.25  # of the mean error, in mean losses
WORST_CLASS_LOSS = 1.0

Verdict = Literal["larger_errors", "too_low", "too_high", "stable", "inconclusive"]
RETRAIN_VERDICTS = ("larger_errors", "too_low", "too_high")


class ErrorMoments(NamedTuple):
    mean_error: float
    error_std: float
    mean_loss: float
    loss_std: float

    @classmethod
    def from_errors(cls, errors: np.ndarray) -> "ErrorMoments":
        _, means, stds = standardise(np.column_stack([errors, np.abs(errors)]))
        return cls(*map(float, (means[0], stds[0], means[1], stds[1])))


class HeldOutRecord(NamedTuple):
    """What a model retains of its study's cross-validation."""

    row_count: int
    primary_metric: str
    scores: Scores
    formula_scores: Scores
    moments: ErrorMoments
    group_column: str | None
    group_size: float  # the mean size of a row's group; 1 for independent rows
    correlation: float  # between two errors of one group

    def count_effective_rows(self, row_count: int, group_size: float) -> float:
        """Return the number of independent rows that would give a mean the same variance."""
        return row_count / (1 + self.correlation * (min(group_size, row_count) - 1))


def compute_row_errors(
    error_model: ErrorModel | None, actual: np.ndarray, outputs: np.ndarray
) -> np.ndarray:
    """Return the (n_rows,) errors of numbers, or of (n_rows, n_classes) probabilities."""
    if error_model is None:
        indicators = encode_one_hot(actual, outputs.shape[1])
        is_new_class = ~indicators.any(axis=1)
        return np.asarray((((outputs - indicators) ** 2).sum(axis=1) + is_new_class) / 2)
    errors = error_model.transform.compute_errors(actual, outputs)
    return errors.clip(*error_model.limits or (None, None))  # so that typos have little effect


def summarize_held_out_errors(errors: np.ndarray, is_classification: bool) -> ErrorMoments:
    # A study with no misclassified row does not prove that new rows will have none.
    pseudo_errors = [WORST_CLASS_LOSS] if is_classification else []
    return ErrorMoments.from_errors(np.append(errors, pseudo_errors))


def choose_verdict(
    record: HeldOutRecord, errors: np.ndarray, group_size: float, is_classification: bool
) -> Verdict:
    """Test the (n_rows,) new `errors` for a shift of their mean, and for a larger mean loss."""
    from scipy.special import fdtri, stdtrit

    if len(errors) < 2:
        return "inconclusive"
    limit = np.sort(np.abs(errors))[-2]  # so that no single row decides
    study, new = record.moments, ErrorMoments.from_errors(errors.clip(-limit, limit))
    n_new = record.count_effective_rows(len(errors), group_size)
    n_study = record.count_effective_rows(record.row_count, record.group_size)

    if not is_classification:
        # The final model may have learned a bias that the folds' models had, or may share it.
        low, high = sorted([0.0, study.mean_error])
        shift = new.mean_error - np.clip(new.mean_error, low, high)
        standard_error = study.error_std * np.sqrt(1 / n_new + 1 / n_study)
        margin = stdtrit(max(n_study - 1, 1), 1 - TAIL_PROBABILITY) * standard_error
        if abs(shift) > max(margin, MIN_RELATIVE_SHIFT * study.mean_loss):
            return "too_low" if shift > 0 else "too_high"

    # A mean of skewed losses is close to a gamma variable, so a ratio of two follows Fisher's F.
    shape = ((study.mean_loss + TINY) / (study.loss_std + study.mean_loss / n_study + TINY)) ** 2
    levels = 1 - TAIL_PROBABILITY, SIGNIFICANCE_LEVEL
    high_quantile, low_quantile = fdtri(2 * shape * n_new, 2 * shape * n_study, levels)
    if new.mean_loss > max(high_quantile, MIN_LOSS_RATIO) * study.mean_loss:
        return "larger_errors"
    is_bounded = new.mean_loss <= MAX_STABLE_LOSS_RATIO * low_quantile * study.mean_loss
    return "stable" if is_bounded else "inconclusive"
