"""Conversion of tables to frames and arrays."""

import numpy as np
import pandas as pd
import pytest

from attrsel.data.conversion import to_frame, to_values
from attrsel.data.schema import Attribute, infer_attributes
from attrsel.utils.exceptions import InputError


def test_to_frame_shares_memory_and_to_values_copies():
    array = np.arange(6.0).reshape(3, 2)
    frame = to_frame(array)
    assert list(frame) == ["x0", "x1"] and np.shares_memory(frame.to_numpy(), array)
    values, _ = to_values(frame, infer_attributes(frame))
    np.testing.assert_array_equal(values, array)
    assert values.flags.c_contiguous and not np.shares_memory(values, array)


def test_levels_match_exactly_then_loosely():
    frame = pd.DataFrame({"x": ["A", "a", " B ", 1, 1.0, "1.0", "new"]})
    values, (notice,) = to_values(frame, [Attribute("x", "nominal", ("a", "A", "b", "1"))])
    np.testing.assert_array_equal(values[:, 0], [1, 0, 2, 3, 3, 3, np.nan])
    assert "'x'" in str(notice) and "'new'" in str(notice)


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        ([1, np.inf], "numeric", "'x' holds infinity in row 2"),
        (["1", "many"], "numeric", "'x' should be numeric"),
        ([1, 2], "date", "'x' should be date"),
        ([[1], [2]], "nominal", "nested"),
    ],
)
def test_invalid_cell_error_names_column(cells, kind, message):
    with pytest.raises(InputError, match=message):
        to_values(pd.DataFrame({"x": cells}), [Attribute("x", kind)])
