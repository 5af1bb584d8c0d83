"""Generated project histories on which a constant-width interval would fail.

Each of `KINDS` returns the training rows, the new rows and the options of `select`.
"""

import numpy as np
import pandas as pd

N_NEW = 600


def make_history(n_rows, rng, noise=0.25):
    """Generate projects whose effort depends on size and language."""
    size = rng.lognormal(5, 0.8, n_rows)
    language = rng.integers(4, size=n_rows)
    effort = 12 * size**0.9 * 1.3**language * np.exp(noise * rng.normal(size=n_rows))
    return pd.DataFrame(
        {
            "size": size,
            "language": np.array(["Ada", "C", "Go", "Java"])[language],
            "meetings": rng.normal(size=n_rows),
            "effort": effort,
        }
    )


def make_plain(rng):
    return make_history(80, rng), make_history(N_NEW, rng), {}


def make_missing_size(rng):
    return make_history(200, rng), make_history(N_NEW, rng).assign(size=np.nan), {}


def make_unseen_level(rng):
    new = make_history(N_NEW, rng).assign(language="Zig")
    return make_history(200, rng), new, {}


def make_two_sites(rng):
    """Generate a site that sets the noise but not the mean effort, and so is not selected."""

    def make_rows(n_rows):
        is_noisy = rng.random(n_rows) < 0.3
        table = make_history(n_rows, rng, noise=np.where(is_noisy, 0.6, 0.1))
        return table.assign(site=np.where(is_noisy, "noisy", "calm"))

    return make_rows(400), make_rows(N_NEW), {}


def make_new_groups(rng):
    def make_rows(n_groups, size, first):
        client = np.repeat(np.arange(n_groups), size)
        table = make_history(len(client), rng, noise=0.15)
        table["effort"] *= rng.lognormal(0, 0.4, n_groups)[client]
        return table.assign(client=[f"c{first + number}" for number in client])

    return make_rows(10, 20, first=0), make_rows(N_NEW // 10, 10, first=10), {"group": "client"}


def _make_time_series(rng, levels):
    table = make_history(len(levels), rng, noise=0.2)
    table["effort"] *= np.exp(levels)
    table["start"] = pd.date_range("2015-01-01", periods=len(levels), freq="W")
    return table[:300], table[300:], {"time": "start"}


def make_steady_drift(rng):
    return _make_time_series(rng, np.linspace(0, 1, 400))


def make_random_walk(rng):
    return _make_time_series(rng, np.cumsum(rng.normal(0, 0.025, 400)))


def make_change_point(rng):
    return _make_time_series(rng, -0.5 * (np.arange(400) > 150))


def make_no_drift(rng):
    return _make_time_series(rng, np.zeros(400))


def make_twelve_rows(rng):
    return make_history(12, rng), make_history(N_NEW, rng), {}


KINDS = (
    make_plain,
    make_missing_size,
    make_unseen_level,
    make_two_sites,
    make_new_groups,
    make_twelve_rows,
)
KINDS += make_steady_drift, make_random_walk, make_change_point, make_no_drift
