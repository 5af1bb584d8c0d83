"""Generated cross-validation splits."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from attrsel.data.dataset import Dataset
from attrsel.model_selection.splits import make_inner_splits, make_splits


@given(
    st.integers(0, 1000),
    st.booleans(),
    st.booleans(),
    st.sampled_from([make_splits, make_inner_splits]),
)
def test_splits_respect_groups_and_time(seed, has_groups, has_times, split_function):
    groups, times, target = np.random.default_rng(seed).integers(0, [[40], [20], [3]], (3, 60))
    data = Dataset(
        np.zeros((60, 1)),
        np.zeros(1, int),
        target,
        3,
        None,
        groups if has_groups else None,
        times if has_times else None,
    )
    splits = split_function(data, 5, seed)
    held_out = np.concatenate([split.test for split in splits])
    assert len(set(held_out)) == len(held_out) and (has_times or len(held_out) == 60)
    for train, test, _ in splits:
        assert not set(train) & set(test)
        assert not has_groups or not set(groups[train]) & set(groups[test])
        assert not has_times or times[train].max() < times[test].min()
