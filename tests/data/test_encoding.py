"""Encodings of attributes, against pandas."""

import numpy as np
import pandas as pd
import pytest

from attrsel.data.dataset import Dataset
from attrsel.data.encoding import DesignMatrix, OneHotEncoder, encode_binary
from attrsel.stats.association import Basis

RNG = np.random.default_rng(0)

VALUES = np.where(RNG.random((50, 3)) < 0.1, np.nan, RNG.lognormal(size=(50, 3)))


def test_one_hot_encoder_keeps_frequent_and_missing_levels():
    values = np.array([[9.5, 2], [8, 2], [7, 2], [6, np.nan], [5, np.nan], [4, 0], [3, 1]])
    encoder = OneHotEncoder.fit(values, np.array([False, True]), 3, drop_first=True)
    expected = np.column_stack([np.isnan(values[:, 1]), values[:, 1] == 0])
    assert np.array_equal(encoder.transform(values), expected)


def test_binarise_expands_over_two_levels():
    values = np.array([[0, 2, 1.5], [1, 0, 2.5], [1, 1, 3.5], [np.nan, np.nan, np.nan]])
    levels = pd.get_dummies(values[:, 1], dtype=float).mask(np.isnan(values[:, [1, 1, 1]]))
    expected = np.column_stack([values[:, 0], levels, values[:, 2]])
    np.testing.assert_array_equal(encode_binary(values, np.array([2, 3, 0])), expected)


@pytest.mark.parametrize(
    ("missing", "second_row"),
    [("keep", [np.nan, 1, 0]), ("impute", [2.5, 1, 0]), ("flag", [2.5, 1, 0, 1])],
)
def test_design_matrix_missing_values(missing, second_row):
    values = np.array([[1, 0], [np.nan, 1], [4, 1]])
    design = DesignMatrix.fit(Dataset(values, np.array([0, 2]), np.zeros(3)), missing)
    np.testing.assert_array_equal(design.transform(values)[1], second_row)


def test_basis_spans_ranks_and_levels():
    labels = np.where(np.isnan(VALUES[:, 1]), np.nan, np.arange(50) ** 2 % 7)
    tied = VALUES[:, 0].round()
    values = np.column_stack([labels, tied, np.ones(50)])
    columns, attribute_of_column = Basis.from_values(values, np.array([7, 0, 3]))
    assert attribute_of_column.tolist() == [0, 0, 0, 0, 1]

    indicators = pd.get_dummies(labels, dummy_na=True, drop_first=True, dtype=float)
    orthonormal, _ = np.linalg.qr(indicators - indicators.mean())
    assert columns[:4].T @ columns[:4] == pytest.approx(orthonormal @ orthonormal.T)
    ranks = pd.Series(tied).rank()
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    assert columns[4] == pytest.approx(centred / np.linalg.norm(centred))
