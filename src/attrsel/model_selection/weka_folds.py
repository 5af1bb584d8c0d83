"""Weka's cross-validation folds, and the random number generator behind them."""

from collections.abc import Sequence

import numpy as np

from attrsel.model_selection.splits import Split

WEKA_SEED = 1  # Weka's default, which corresponds to attrsel's seed 0
_MULTIPLIER = 0x5DEECE66D
_INCREMENT = 11
_STATE_BITS = 48
_STATE_MASK = 2**_STATE_BITS - 1
_BATCH_SIZE = 4096  # A rejected draw wastes the rest of its batch.


class JavaRandom:
    """The linear congruential generator that the documentation of `java.util.Random` specifies."""

    def __init__(self, seed: int) -> None:
        self._state = (int(seed) ^ _MULTIPLIER) & _STATE_MASK

    def _generate_states(self, count: int) -> np.ndarray:
        # State n is aⁿ·state + c·(1 + a + … + aⁿ⁻¹). Wrapping at 64 bits keeps the lower 48.
        powers = np.cumprod(np.full(count, _MULTIPLIER, np.uint64))
        geometric_sums = np.cumsum(powers) - powers + np.uint64(1)
        states = powers * np.uint64(self._state) + geometric_sums * np.uint64(_INCREMENT)
        states &= np.uint64(_STATE_MASK)
        if count:
            self._state = int(states[-1])
        return states.astype(np.int64)

    def draw_doubles(self, count: int) -> np.ndarray:
        """Emulate `nextDouble`: the top 26 bits of one state, then the top 27 of the next."""
        high, low = self._generate_states(2 * count).reshape(-1, 2).T
        return (((high >> (_STATE_BITS - 26)) << 27) + (low >> (_STATE_BITS - 27))) / 2.0**53

    def draw_integers(self, bounds: np.ndarray) -> np.ndarray:
        """Emulate `nextInt(bound)` for each of `bounds`."""
        batches = [bounds[:0]]
        while len(bounds):
            limits = bounds[:_BATCH_SIZE]
            states = self._generate_states(len(limits))
            bits = states >> (_STATE_BITS - 31)
            is_power_of_two = limits & (limits - 1) == 0
            draws = np.where(is_power_of_two, (limits * bits) >> 31, bits % limits)
            # A draw from the incomplete last cycle would be biased, so it is rejected.
            rejected = np.flatnonzero(~is_power_of_two & (bits - draws + limits > 2**31))
            if rejected.size:
                self._state = int(states[rejected[0]])
                draws = draws[: rejected[0]]
            batches.append(draws)
            bounds = bounds[len(draws) :]
        return np.concatenate(batches)

    def shuffle(self, rows: Sequence[int]) -> list[int]:
        """Return a Fisher-Yates shuffle of `rows`, made from the last index down."""
        rows = list(rows)
        indices = np.arange(len(rows) - 1, 0, -1)
        others = self.draw_integers(indices + 1)
        for index, other in zip(indices.tolist(), others.tolist(), strict=True):
            rows[index], rows[other] = rows[other], rows[index]
        return rows


def _group_by_class(rows: list[int], labels: np.ndarray) -> np.ndarray:
    """Make each class contiguous by swaps, which also reorder the other rows."""
    start = 0
    while start < len(rows):
        is_same_class = labels[rows[start:]] == labels[rows[start]]
        for index in (start + np.flatnonzero(is_same_class)).tolist():
            rows[start], rows[index] = rows[index], rows[start]
            start += 1
    return np.array(rows)


def make_weka_splits(
    n_rows: int, labels: np.ndarray | None, n_folds: int, rng: JavaRandom
) -> list[Split]:
    """Stratify by `labels`, if any. Training rows are in Weka's order, which its MLP depends on."""
    order = np.array(rng.shuffle(range(n_rows)))
    if labels is not None:
        grouped = _group_by_class(order.tolist(), labels)
        order = np.concatenate([grouped[start::n_folds] for start in range(n_folds)])
    folds = np.array_split(order, n_folds)
    splits = []
    for index, test in enumerate(folds):
        train = np.concatenate(folds[:index] + folds[index + 1 :])
        splits.append(Split(np.array(rng.shuffle(train.tolist())), test))
    return splits
