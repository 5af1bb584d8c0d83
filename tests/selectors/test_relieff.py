from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from selector_data import draw_dataset

from attrsel.data.dataset import Dataset
from attrsel.selectors.problem import SelectionProblem
from attrsel.selectors.relieff import ReliefF


def scale_to_unit_range(values):
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return (values - low) / (high - low if high > low else 1)


def compute_difference(a, b, n_levels):
    observed = [value for value in (a, b) if value == value]
    if len(observed) == 2:
        return float(a != b) if n_levels else abs(a - b)
    if n_levels:
        return 1 - 1 / n_levels
    return max(observed[0], 1 - observed[0]) if observed else 1.0


def compute_reference_scores(data, k):
    pairs = zip(data.values.T, data.n_levels, strict=True)
    X = np.array([column if count else scale_to_unit_range(column) for column, count in pairs]).T
    y = scale_to_unit_range(data.target)
    labels = data.target * (data.n_classes > 0)
    scores = attribute_sums = joint_sums = target_sum = 0.0
    for i in range(data.n_rows):
        diffs = np.array([list(map(compute_difference, X[i], row, data.n_levels)) for row in X])
        distances = np.cumsum(diffs, axis=1)[:, -1]
        for label, count in Counter(labels).items():
            candidates = [j for j in range(data.n_rows) if labels[j] == label and j != i]
            neighbors = candidates[:k]
            for j in candidates[k:]:
                if distances[j] < distances[neighbors].max():
                    neighbors[distances[neighbors].argmax()] = j
            if neighbors:
                weight = -1 if label == labels[i] else count / np.sum(labels != labels[i])
                scores += weight * diffs[neighbors].mean(axis=0) / data.n_rows
                attribute_sums += diffs[neighbors].mean(axis=0)
                joint_sums += abs(y[neighbors] - y[i]) @ diffs[neighbors] / len(neighbors)
                target_sum += abs(y[neighbors] - y[i]).mean()
    if data.n_classes:
        return scores
    if_equal = (attribute_sums - joint_sums) / max(data.n_rows - target_sum, 1e-12)
    return joint_sums / max(target_sum, 1e-12) - if_equal


@given(draw_dataset(class_counts=(0, 2, 4)), st.sampled_from([1, 3, 10]))
def test_relieff_matches_reference(data, k):
    actual = ReliefF(n_neighbors=k).score_problem(SelectionProblem(data))
    assert actual == pytest.approx(compute_reference_scores(data, k), abs=1e-9)


@pytest.mark.parametrize("decimals", [0, 1, 6], ids=["many ties", "some ties", "no ties"])
@pytest.mark.parametrize(("n_rows", "n_classes"), [(150, 2), (530, 0)])
def test_relieff_matches_reference_across_panels(n_rows, n_classes, decimals):
    values = np.random.default_rng(0).normal(size=(n_rows, 3)).round(decimals)
    target = 1.0 * (values[:, 0] > 0) if n_classes else values[:, 0] + values[:, 1]
    data = Dataset(values, np.zeros(3, int), target, n_classes)
    actual = ReliefF().score_problem(SelectionProblem(data))
    assert actual == pytest.approx(compute_reference_scores(data, 10), abs=1e-9)
