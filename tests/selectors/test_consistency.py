from collections import Counter, defaultdict

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from selector_data import draw_dataset

from attrsel.selectors.consistency import ConsistencyEvaluator
from attrsel.selectors.discretization import discretize
from attrsel.selectors.search.subsets import flip_attribute


def compute_reference_merit(table, subset):
    groups = defaultdict(Counter)
    for row, label in zip(table.codes[subset].T, table.labels, strict=True):
        groups[tuple(row)][label] += 1
    return sum(max(counts.values()) for counts in groups.values()) / len(table.labels)


@given(draw_dataset(), st.integers(0, 63))
def test_consistency_matches_reference(data, bits):
    table = discretize(data)
    indices = np.arange(data.n_attributes)
    subset = (bits >> indices) % 2 == 1
    expected = [compute_reference_merit(table, flip_attribute(subset, index)) for index in indices]
    assert ConsistencyEvaluator(table, 1).score_neighbors(subset, indices).tolist() == expected
