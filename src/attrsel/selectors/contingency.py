"""Measures of association, from the contingency tables of a `DiscreteTable`."""

import math

import numpy as np

from attrsel.data.limits import MAX_CELLS
from attrsel.selectors.discretization import DiscreteTable, SparseCodes
from attrsel.utils.exceptions import InputError
from attrsel.utils.jit import compile_helper, compile_kernel
from attrsel.utils.jit.simd import Pointer, get_pointer, shift

EPSILON = 1e-6  # Weka treats anything smaller as 0.
# The rows of the result of `measure_association`. UNCERTAINTY is the symmetrical uncertainty.
N_MEASURES = 4
INFORMATION_GAIN, GAIN_RATIO, UNCERTAINTY, CHI_SQUARED = range(N_MEASURES)


def allocate_table(table: DiscreteTable, n_y_values: int) -> np.ndarray:
    """Allocate the largest contingency table, with its missing counts and its margins."""
    max_values = int(table.n_values.max())
    n_cells = (max_values + 2) * (int(n_y_values) + 2)
    if n_cells > MAX_CELLS:
        raise InputError(f"An attribute has {max_values:,} levels, too many to tabulate.")
    return np.empty(n_cells)


def measure_association(table: DiscreteTable, y: np.ndarray, n_y_values: int) -> np.ndarray:
    """Return (N_MEASURES, n_attributes) measures of association with the (n_rows,) codes `y`."""
    measures = np.empty((N_MEASURES, len(table.n_values)))
    y_counts = np.bincount(y, minlength=n_y_values + 1)
    scratch = allocate_table(table, n_y_values)
    arrays = table.codes, table.sparse, table.n_values
    fill_measures(*arrays, y, y_counts, len(y_counts), scratch, measures)
    return measures


@compile_helper
def _compute_n_log_n(count: float) -> float:
    return count * math.log(count) if count > 0 else 0.0


@compile_helper
def _sum_margins(table: Pointer, height: int, width: int, x_sums: Pointer, y_sums: Pointer) -> None:
    for j in range(width):
        y_sums[j] = 0.0
    for i in range(height):
        x_sums[i] = 0.0
        for j in range(width):
            x_sums[i] += table[i * width + j]
            y_sums[j] += table[i * width + j]


@compile_helper
def _allocate_missing(
    table: Pointer, height: int, width: int, x_sums: Pointer, y_sums: Pointer, n_rows: int
) -> None:
    """Distribute the last row and column in proportion to the margins, as Weka does."""
    x_missing = shift(table, (height - 1) * width)
    n_with_x = n_rows - x_sums[height - 1]
    n_with_y = n_rows - y_sums[width - 1]
    n_with_neither = x_missing[width - 1]
    n_with_both = n_with_x + n_with_y + n_with_neither - n_rows
    for i in range(height - 1):
        y_missing = (i + 1) * width - 1
        for j in range(width - 1):
            table[i * width + j] *= 1 + n_with_neither / max(n_with_both, 1)
            table[i * width + j] += x_sums[i] / max(n_with_x, 1) * x_missing[j]
            table[i * width + j] += y_sums[j] / max(n_with_y, 1) * table[y_missing]
        table[y_missing] = 0.0
    for j in range(width - 1):
        x_missing[j] = 0.0
    if n_with_both:  # Otherwise the corner had no cell to be distributed to.
        x_missing[width - 1] = 0.0


@compile_kernel
def fill_measures(
    codes: np.ndarray,
    sparse: SparseCodes,
    n_values: np.ndarray,
    y_codes: np.ndarray,
    y_counts: np.ndarray,
    width: int,
    scratch: np.ndarray,
    measures: np.ndarray,
) -> None:
    """Fill `measures` from tables of `width` columns, whose last row and column count missing."""
    table = get_pointer(scratch)
    y = get_pointer(y_codes)
    n_rows = len(y_codes)
    for attribute in range(len(n_values)):
        for measure in range(N_MEASURES):
            measures[measure, attribute] = 0.0
        if n_values[attribute] < 2:
            continue
        height = n_values[attribute] + 1
        x_sums = shift(table, height * width)
        y_sums = shift(x_sums, height)
        for cell in range(height * width):
            table[cell] = 0.0
        if len(codes):
            x = shift(get_pointer(codes), attribute * n_rows)
            for row in range(n_rows):
                table[x[row] * width + y[row]] += 1.0
        else:
            default_counts = shift(table, sparse.defaults[attribute] * width)
            for j in range(width):
                default_counts[j] = y_counts[j]
            for index in range(sparse.starts[attribute], sparse.starts[attribute + 1]):
                table[sparse.codes[index] * width + y[sparse.rows[index]]] += 1.0
                default_counts[y[sparse.rows[index]]] -= 1.0
        _sum_margins(table, height, width, x_sums, y_sums)
        if x_sums[height - 1] == n_rows or y_sums[width - 1] == n_rows:  # all missing
            continue
        _allocate_missing(table, height, width, x_sums, y_sums, n_rows)
        _sum_margins(table, height, width, x_sums, y_sums)

        # Each entropy is in nats, times `n_rows`.
        x_entropy = y_entropy = joint_entropy = _compute_n_log_n(n_rows)
        for j in range(width):
            y_entropy -= _compute_n_log_n(y_sums[j])
        for i in range(height):
            x_entropy -= _compute_n_log_n(x_sums[i])
            for j in range(width):
                observed = table[i * width + j]
                joint_entropy -= _compute_n_log_n(observed)
                expected = x_sums[i] * y_sums[j] / n_rows
                if expected >= EPSILON:
                    measures[CHI_SQUARED, attribute] += (observed - expected) ** 2 / expected
        if min(x_entropy, y_entropy) >= EPSILON:
            gain = max(x_entropy + y_entropy - joint_entropy, 0.0)
            measures[INFORMATION_GAIN, attribute] = gain / (n_rows * math.log(2))
            measures[GAIN_RATIO, attribute] = gain / x_entropy
            measures[UNCERTAINTY, attribute] = 2 * gain / (x_entropy + y_entropy)
