"""A separate test table."""

import numpy as np
import pytest
from generated import make_projects

import attrsel


@pytest.mark.parametrize("role", ["group", "time", "weight"])
def test_role_accepts_integer_column_label(role):
    table = make_projects().assign(role=1 + np.arange(80) // 4)
    options = {"method": "none", "folds": 2, "repeats": 1}
    expected = attrsel.select(table[:60], "effort", test=table[60:], **options, **{role: "role"})
    table = table.set_axis(range(7), axis=1)
    actual = attrsel.select(table[:60], 5, test=table[60:], **options, **{role: 6})
    assert actual.summary.test == expected.summary.test
