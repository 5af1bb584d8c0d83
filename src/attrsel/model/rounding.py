"""Round estimates to the digits that their intervals support."""

import numpy as np

from attrsel.data.schema import MAX_EXACT_INTEGER

ESTIMATE_DIGITS = 4  # significant digits; the integer part is never rounded
WIDTH_DIGITS = 3  # of an interval's width, however large its bounds are
PROBABILITY_DIGITS = 6
MIN_WIDTH_FRACTION = 0.05  # An estimate nearer 0 than this much of its width gets no more decimals.
MAX_DECIMALS = 300  # Rounding to more would overflow.

Columns = dict[str, np.ndarray]


def round_estimates(columns: Columns) -> Columns:
    """Round probabilities, or estimates that include `lower`, `upper` and `expected`.

    A row's estimates all get the same decimal places, so they keep their order and still add up.
    """
    if "expected" not in columns:
        return {
            name: _round_rows(column, count_decimals(column, PROBABILITY_DIGITS))
            for name, column in columns.items()
        }
    decimals = choose_decimals(columns)
    return {name: _round_rows(column, decimals) for name, column in columns.items()}


def choose_decimals(columns: Columns) -> np.ndarray:
    """Return the (n_rows,) decimal places of estimates with `lower`, `upper` and `expected`."""
    widths = columns["upper"] - columns["lower"]
    centres = columns.get("prediction", columns["expected"])
    magnitudes = np.maximum(np.abs(centres), MIN_WIDTH_FRACTION * widths)
    decimals = count_decimals(magnitudes, ESTIMATE_DIGITS)
    return np.maximum(decimals, count_decimals(widths, WIDTH_DIGITS))


def count_decimals(values: np.ndarray, n_digits: int) -> np.ndarray:
    """Return the decimal places that give each value `n_digits` significant digits; 0 for 0."""
    exponents = np.floor(np.log10(np.where(values == 0, np.inf, np.abs(values))))
    return np.asarray(np.clip(n_digits - 1 - exponents, 0, MAX_DECIMALS), int)


def _round_rows(values: np.ndarray, decimals: np.ndarray) -> np.ndarray:
    rounded = np.empty(len(values))
    for count in np.unique(decimals):
        rounded[decimals == count] = values[decimals == count].round(count)
    is_integral = not decimals.any() and np.all(np.abs(rounded) < MAX_EXACT_INTEGER)
    return rounded.astype(np.int64) if is_integral else rounded + 0.0  # Adding 0.0 removes -0.0.
