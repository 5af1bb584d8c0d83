"""A test of the dropped attributes against the residuals of the selected ones."""

from statistics import NormalDist

import numpy as np

from attrsel.data.dataset import slice_evenly
from attrsel.data.scaling import TINY
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.stats.association import Basis, count_max_columns

FALSE_POSITIVE_RATE = 0.01  # over all residual tests; a false positive only costs one retry
MAX_RESIDUAL_ROWS = 3000
MAX_RESIDUAL_COLUMNS = 1000  # The tests take quadratic time.
MAX_RESIDUAL_COMPONENTS = 3  # for many classes
MAX_SIGNIFICANT_COLUMNS = 12  # Further ones are mostly redundant.
RESIDUAL_LIMIT = 2.0  # in mean absolute errors; larger residuals are squashed


def find_missed_attributes(
    folds: EncodedFolds, outputs: np.ndarray, is_selected: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """Return a mask of the dropped attributes that the residuals depend on, and their partners.

    A weak attribute or interaction stands out once the strong ones are fitted. This is a score
    test of each dropped attribute, alone and times every attribute, linear and quadratic in ranks.
    `outputs` is (n_held_out, n_outputs), and `candidates` are indices, best first.
    """
    if folds.data.is_classification:
        residuals = folds.compute_class_residuals(outputs)
    else:
        errors = folds.pooled_targets[:, None] - outputs
        residuals = np.tanh(errors / (RESIDUAL_LIMIT * np.abs(errors).mean() + TINY))
    rows, first_occurrences = np.unique(folds.pooled_indices, return_index=True)
    subsample = slice_evenly(len(rows), MAX_RESIDUAL_ROWS)
    residuals = residuals[first_occurrences[subsample]]

    column_counts = count_max_columns(folds.data.n_levels[candidates], quadratic=True)
    candidates = candidates[np.cumsum(column_counts) <= MAX_RESIDUAL_COLUMNS]
    is_candidate = np.isin(np.arange(len(is_selected)), candidates)
    sample = folds.data.take(rows[subsample]).select_attributes(is_candidate)
    columns, sample_attributes = Basis.from_values(sample.values, sample.n_levels, quadratic=True)
    columns = columns.astype(np.float32) * np.float32(sample.n_rows**0.5)
    column_attributes = np.flatnonzero(is_candidate)[sample_attributes]
    dropped = np.flatnonzero(~is_selected[column_attributes])
    if not len(dropped):
        return np.zeros_like(is_selected)

    partners = np.vstack([columns, np.ones(sample.n_rows, np.float32)])  # The last is no partner.
    z_scores = _compute_z_scores(columns[dropped], partners, residuals, sample.row_weights)
    threshold = NormalDist().inv_cdf(1 - FALSE_POSITIVE_RATE / 2 / z_scores.size)
    by_pair = z_scores.max(axis=0)
    top = np.argsort(-by_pair.max(axis=1), kind="stable")[:MAX_SIGNIFICANT_COLUMNS]
    top = top[by_pair[top].max(axis=1) > threshold]
    found = np.append(dropped[top], by_pair[top].argmax(axis=1))
    return np.isin(np.arange(len(is_selected)), column_attributes[found[found < len(columns)]])


def _compute_z_scores(
    columns: np.ndarray, partners: np.ndarray, residuals: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return (n_components, n_columns, n_partners) |Σ column × partner × residual component|.

    Each sum is divided by the norm of its terms, so that a few rows cannot make it large.
    """
    centered = residuals - np.average(residuals, axis=0, weights=weights)
    components, _, _ = np.linalg.svd(centered * weights[:, None], full_matrices=False)
    z_scores = []
    for component in np.asarray(components.T[:MAX_RESIDUAL_COMPONENTS], np.float32):
        products = columns * component
        norms = np.sqrt(products**2 @ (partners**2).T + np.finfo(np.float32).tiny)
        z_scores.append(np.abs(products @ partners.T) / norms)
    return np.array(z_scores)
