"""Explain predictions by Shapley values and by the nearest training rows."""

from collections.abc import Iterable

import numpy as np

from attrsel.data.dataset import slice_evenly
from attrsel.data.schema import count_levels
from attrsel.intervals.error_model import compute_missing_effects
from attrsel.io.columns import format_cell, to_objects
from attrsel.io.new_rows import NewRows
from attrsel.io.table import Table
from attrsel.model.base import BaseModel
from attrsel.model.prediction import choose_output_indices
from attrsel.model.row_identifier import find_row_identifier

N_PERMUTATIONS = 8  # Each is also reversed, which makes pairwise interactions exact.
COALITION_BLOCK_SIZE = 500_000  # cells in one prediction, which has a high fixed cost
N_NEIGHBORS = 3
MISMATCH_DISTANCE = 0.5  # for a different level or a missing value; the quantile range is 1
DISTANCE_BLOCK_SIZE = 100_000  # fits in the CPU cache
# A row whose missing attributes have this fraction of the total importance gets no neighbors.
MAX_MISSING_IMPORTANCE = 0.5
MAX_IMPORTANCE_ROWS = 200


def compute_contributions(
    model: BaseModel, values: np.ndarray, predicted: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the prediction for the typical row, and each attribute's Shapley value against it.

    Each array is (n_rows,). For classes, they explain the probability of the `predicted` class.
    """
    coalitions, steps, positions = _plan_coalitions(values.shape[1])
    output_indices = choose_output_indices(model, predicted)
    baseline = np.empty(len(values))
    contributions = np.empty(values.T.shape)
    block_size = COALITION_BLOCK_SIZE // coalitions.size + 1
    for start in range(0, len(values), block_size):
        rows = slice(start, start + block_size)
        outputs = _predict_coalitions(model, values[rows], coalitions, output_indices[rows])
        gains = np.diff(outputs[steps], axis=1)  # (n_orders, n_attributes, n_rows), by position
        contributions[:, rows] = np.take_along_axis(gains, positions[..., None], 1).mean(axis=0)
        baseline[rows] = outputs[0]
    names = [f"contribution_{name}" for name in model.selected]
    return {"typical": baseline} | dict(zip(names, contributions, strict=True))


def _plan_coalitions(n_attributes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sample orders of the attributes. A coalition is a prefix of one, as a mask.

    Return the distinct coalitions, the empty one first; (n_orders, n_attributes + 1) indices of
    each order's coalitions; and (n_orders, n_attributes) positions of the attributes in it.
    """
    rng = np.random.default_rng(0)
    positions = np.argsort([rng.permutation(n_attributes) for _ in range(N_PERMUTATIONS)])
    positions = np.vstack([positions, n_attributes - 1 - positions])
    prefixes = positions[:, None, :] < np.arange(n_attributes + 1)[:, None]
    masks = prefixes.reshape(-1, n_attributes)
    keys = masks.view(f"V{n_attributes}").ravel()
    _, first, steps = np.unique(keys, return_index=True, return_inverse=True)
    return masks[first], steps.reshape(prefixes.shape[:2]), positions


def _predict_coalitions(
    model: BaseModel, values: np.ndarray, coalitions: np.ndarray, output_indices: np.ndarray
) -> np.ndarray:
    """Return (n_coalitions, n_rows) outputs, with typical values outside each coalition."""
    n_rows, n_attributes = values.shape
    outputs = np.empty((len(coalitions), n_rows))
    block_size = COALITION_BLOCK_SIZE // values.size + 1
    for start in range(0, len(coalitions), block_size):
        block = coalitions[start : start + block_size]
        rows = np.where(block[:, None, :], values, model.ranges.typical)
        predicted = model.predict_values(rows.reshape(-1, n_attributes))
        predicted = predicted.reshape(len(block), n_rows, -1)
        outputs[start : start + block_size] = predicted[:, np.arange(n_rows), output_indices]
    return outputs


def describe_nearest_rows(model: BaseModel, values: np.ndarray, training: NewRows) -> np.ndarray:
    """Return (n_rows,) strings: the nearest training rows' identifiers, and their targets."""
    nearest = find_nearest_rows(values, training.values, count_levels(model.attributes) > 0)
    labels = {row: f"row {row + 1}" for row in np.unique(nearest).tolist()}
    if identifier := find_row_identifier(model, training.table):
        for row, text in _format_cells(training.table, identifier, labels).items():
            # A bare number could be read as a row number.
            labels[row] = text if text[0].isalpha() else f"{identifier} {text}"
    if (name := model.target.name) in training.table.names:
        targets = _format_cells(training.table, name, labels)
        labels |= {row: f"{labels[row]} ({name} {target})" for row, target in targets.items()}
    texts = np.array(["; ".join(labels[row] for row in rows) for rows in nearest.tolist()], object)

    is_missing = np.isnan(values)
    if is_missing.any():
        sample = training.values[slice_evenly(len(training.values), MAX_IMPORTANCE_ROWS)]
        effects = compute_missing_effects(model.predict_values, sample, np.arange(sample.shape[1]))
        importances = np.abs(effects).reshape(len(effects), -1).mean(axis=1)
        is_uninformative = is_missing @ importances >= MAX_MISSING_IMPORTANCE * importances.sum()
        texts[is_missing.any(axis=1) & is_uninformative] = ""
    return texts


def _format_cells(table: Table, name: str, rows: Iterable[int]) -> dict[int, str]:
    """Return the text of the column `name` in each of `rows` where it is not empty."""
    cells = to_objects(table.get_original_cells([name])[name])
    texts = {row: format_cell(cells[row]).strip() for row in rows if cells[row] is not None}
    return {row: text for row, text in texts.items() if text}


def find_nearest_rows(
    values: np.ndarray, training: np.ndarray, is_nominal: np.ndarray
) -> np.ndarray:
    """Return (n_rows, N_NEIGHBORS) indices into `training`, by L1 distance between quantiles."""
    columns = np.array(_to_quantiles(training, training, is_nominal).T, np.float32, order="C")
    rows = _to_quantiles(values, training, is_nominal).astype(np.float32)
    has_missing = np.isnan(rows.sum(axis=0) + columns.sum(axis=1))
    nearest = np.empty((len(rows), min(N_NEIGHBORS, len(training))), np.intp)
    block_size = DISTANCE_BLOCK_SIZE // len(training) + 1
    for start in range(0, len(rows), block_size):
        block = rows[start : start + block_size]
        distances = np.zeros((len(block), len(training)), np.float32)
        for attribute, column in enumerate(columns):
            if is_nominal[attribute]:
                distances += (block[:, [attribute]] != column) * np.float32(MISMATCH_DISTANCE)
                continue
            differences = np.abs(block[:, [attribute]] - column)
            if has_missing[attribute]:
                np.putmask(differences, np.isnan(differences), MISMATCH_DISTANCE)
            distances += differences
        for indices in nearest[start : start + block_size].T:
            indices[:] = distances.argmin(axis=1)
            distances[np.arange(len(block)), indices] = np.inf
    return nearest


def _to_quantiles(values: np.ndarray, training: np.ndarray, is_nominal: np.ndarray) -> np.ndarray:
    """Replace each number by the fraction of `training` below it; keep levels and NaN."""
    quantiles = values.copy()
    for attribute in np.flatnonzero(~is_nominal):
        column, training_column = values[:, attribute], training[:, attribute]
        observed = np.sort(training_column[~np.isnan(training_column)])
        fractions = np.searchsorted(observed, column) / max(len(observed), 1)
        quantiles[:, attribute] = np.where(np.isnan(column), np.nan, fractions)
    return quantiles
