"""Generated data and helpers for the tests of `attrsel.selectors`."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from attrsel.data.dataset import Dataset
from attrsel.learners.mlp.folds import EncodedFolds
from attrsel.model_selection.splits import make_inner_splits


def make_normal_frame(n_rows, n_columns, seed=0):
    """Return standard normal columns x0, x1, ..., and the generator that drew them."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x"), rng


def select_names(selector, X, y):
    return set(selector.fit(X, y).get_feature_names_out())


def make_folds(X, y):
    data = Dataset(np.asarray(X), np.zeros(X.shape[1], int), np.asarray(y))
    return EncodedFolds.from_splits(data, make_inner_splits(data, 5, 0), "standard")


@st.composite
def draw_dataset(draw, class_counts=(2, 3, 5)):
    """Draw rounded values, so that ties are common. A class count of 0 means regression."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    n_rows = draw(st.integers(2, 90))
    n_classes = draw(st.sampled_from(class_counts))
    n_levels = np.array(draw(st.lists(st.sampled_from([0, 0, 2, 3]), min_size=1, max_size=6)))
    target = rng.integers(0, n_classes or 9, n_rows) + 0.0
    values = target[:, None] + rng.normal(size=(n_rows, len(n_levels)))
    values = values.round(draw(st.integers(0, 1)))
    values = np.where(n_levels > 0, values // 1 % np.maximum(n_levels, 1), values)
    values[rng.random(values.shape) < draw(st.sampled_from([0, 0.2]))] = np.nan
    return Dataset(values, n_levels, target, n_classes)
