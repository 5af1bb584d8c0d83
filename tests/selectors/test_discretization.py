from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from selector_data import draw_dataset

from attrsel.selectors.discretization import discretize


def compute_entropy(labels):
    frequencies = np.unique(labels, return_counts=True)[1] / len(labels)
    return -frequencies @ np.log2(frequencies)


def find_reference_edges(x, y):
    candidates = [(low + high) / 2 for low, high in pairwise(np.unique(x))]
    if not candidates:
        return []
    split_entropies = [
        sum(side.mean() * compute_entropy(y[side]) for side in (x <= edge, x > edge))
        for edge in candidates
    ]
    best = candidates[np.argmin(np.round(split_entropies, 12))]
    sides = x <= best, x > best
    n_classes = len(set(y))
    length = np.log2(len(candidates) * (3**n_classes - 2)) - n_classes * compute_entropy(y)
    length += sum(len(set(y[side])) * compute_entropy(y[side]) for side in sides)
    if compute_entropy(y) - min(split_entropies) <= max(length / len(y), 0):
        return []
    below, above = (find_reference_edges(x[side], y[side]) for side in sides)
    return [*below, best, *above]


@given(draw_dataset())
def test_bin_edges_match_reference(data):
    for index, actual in enumerate(discretize(data).bin_edges):
        is_observed = ~np.isnan(data.values[:, index])
        x = data.values[is_observed, index]
        expected = [] if data.n_levels[index] else find_reference_edges(x, data.target[is_observed])
        assert actual.tolist() == pytest.approx(expected)
