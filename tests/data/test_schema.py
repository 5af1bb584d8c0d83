"""Attribute inference and column lookup."""

import numpy as np
import pandas as pd
import pytest

from attrsel.data.conversion import to_values
from attrsel.data.schema import find_column, infer_attributes
from attrsel.utils.exceptions import InputError


def test_attributes_inferred_from_dtypes():
    frame = pd.DataFrame(
        {
            "boxed": pd.Series([1, None, 2.5], dtype=object),
            "text": ["b", "a", None],
            "flag": [True, False, True],
            "rank": pd.Categorical([3, 1, 1], [3, 1], ordered=True),
            "day": pd.to_datetime(["1970-01-02 12:00", None, "1969-12-31 00:00"]),
        }
    )
    attributes = infer_attributes(frame)
    kinds = [attribute.kind for attribute in attributes]
    assert kinds == ["numeric", "nominal", "nominal", "ordinal", "date"]
    values, notices = to_values(frame, attributes)
    expected = [[1, 1, 1, 0, 1.5], [np.nan, 0, 0, 1, np.nan], [2.5, np.nan, 1, 1, -1]]
    np.testing.assert_array_equal(values, expected)
    assert values.flags.c_contiguous and notices == []


def test_sparse_integer_column_is_numeric():
    (attribute,) = infer_attributes(pd.DataFrame({"count": pd.arrays.SparseArray([0, 0, 2])}))
    assert attribute.kind == "numeric"


def test_find_column_matches_or_suggests():
    names = ["Effort", "size", "Size"]
    assert [find_column(name, names) for name in (" effort", "Size")] == ["Effort", "Size"]
    for name, message in (("Efort", "mean 'Effort'"), ("SIZE", "'size' or 'Size'"), ("q", "are")):
        with pytest.raises(InputError, match=message):
            find_column(name, names)
