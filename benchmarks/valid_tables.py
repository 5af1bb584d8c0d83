"""Tables whose predictors are strong and valid, so that screening must exclude none of them."""

import numpy as np
import pandas as pd

ROW_COUNTS = 10, 15, 25, 50, 100, 300, 1000, 3000


def _draw_predictor(rng, row_count):
    kind = rng.choice(["few levels", "count", "large count", "sequence", "measurement"])
    if kind == "sequence":
        return rng.permutation(row_count) + 1.0
    if kind == "measurement":
        return rng.lognormal(3, 0.6, row_count).round(rng.integers(1, 3))
    high = {"few levels": rng.integers(3, 8), "count": 30, "large count": 500}[kind]
    return rng.integers(1, high + 1, row_count).astype(float)


def _add_noise(rng, signal):
    """Add noise of 0.3 to 30 units of the target's last digit, and round."""
    decimals = rng.integers(3)
    deviation = rng.choice([0.3, 0.5, 1, 3, 30]) / 10.0**decimals
    return (signal + rng.normal(0, min(deviation, signal.std() / 2 + 0.3), len(signal))).round(
        decimals
    )


def make_line(rng, row_count):
    x = _draw_predictor(rng, row_count)
    signal = rng.choice([0, 50]) + rng.choice([0.37, 2, 2.5, 10]) * x
    return pd.DataFrame({"units": x, "y": _add_noise(rng, signal)})


def make_plane(rng, row_count):
    a, b = _draw_predictor(rng, row_count), _draw_predictor(rng, row_count)
    signal = rng.choice([0, 20]) + rng.choice([2, 3, 1.5]) * a + rng.choice([1, -2, 5]) * b
    return pd.DataFrame({"a": a, "b": b, "y": _add_noise(rng, signal)})


def make_product(rng, row_count):
    a, b = _draw_predictor(rng, row_count), _draw_predictor(rng, row_count)
    signal = rng.choice([1, 0.5, 3]) * a * b
    return pd.DataFrame({"hours": a, "rate": b, "y": _add_noise(rng, signal)})


def make_levels(rng, row_count):
    level = rng.integers(rng.integers(2, 6), size=row_count)
    signal = rng.choice([3.0, 10, 100]) * level
    return pd.DataFrame({"tier": np.array(list("abcde"))[level], "y": _add_noise(rng, signal)})


def make_threshold(rng, row_count):
    """Threshold a predictor after adding noise of at least a fifth of its standard deviation."""
    x = _draw_predictor(rng, row_count)
    noisy = x + rng.normal(0, rng.choice([0.2, 0.5]) * x.std(), row_count)
    return pd.DataFrame({"x": x, "y": np.where(noisy > np.median(noisy), "high", "low")})


MAKERS = make_line, make_plane, make_product, make_levels, make_threshold


def draw_table(make, row_count, seed):
    """Draw a table. The name of `make` seeds it, so a rename changes the results."""
    rng = np.random.default_rng([seed, row_count, *make.__name__.encode()])
    table = make(rng, row_count)
    table.insert(0, "noise", rng.normal(size=row_count).round(2))
    return table
