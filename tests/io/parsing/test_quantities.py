"""Parsing of numbers."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from generated import make_projects
from io_tables import read_column

import attrsel

NAN = np.nan
LONG_INTEGERS = [2**53 + 1, 2**53 + 2, 2**62 + 1]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12,34,567", "7"], [1234.5, 1234567, 7]),
        (["1.234,5", "1 000,25", "7"], [1234.5, 1000.25, 7]),
        (["€5", "-€6.5", "7 EUR", "12"], [5, -6.5, 7, 12]),
        (["12.3%", "(5%)", "0.4", "7 %"], [0.123, -0.05, 0.4, 0.07]),
        (["12%", "15%", "20"], [0.12, 0.15, 0.2]),
        (["12", "15", "20%"], [12, 15, 20]),
        (["27:15", "0:30:00", "-1:45", "7.5"], [27.25, 0.5, -1.75, 7.5]),
        (["12:30 AM", "2:30 pm", "1 days 03:15:00"], [0.5, 14.5, 27.25]),
        (["0", "1", "1", "0", "TRUE"], [0, 1, 1, 0, 1]),
        (["(5)", "−6", "7-", "８"], [-5, -6, -7, 8]),
        (["1", "n/a", "-", "#DIV/0!", " "], [1, NAN, NAN, NAN, NAN]),
        (["1e308", "5e-324", "inf"], [1e308, 5e-324, np.inf]),
        (["1 kg", "2.5 kg", "3 kg"], [1, 2.5, 3]),
    ],
)
def test_number_spellings(cells, numbers):
    np.testing.assert_array_equal(read_column(cells)[0].to_numpy(), numbers)


def test_ambiguous_mark_requires_decimal_option(read):
    with pytest.raises(attrsel.InputError, match=r"'x'.*'1\.234'.*`decimal"):
        read("x;y\n1.234;1\n")
    assert read("x;y\n1.234;1\n", decimal=",")["x"][0] == 1234
    assert read("x;y\n1.234;1\n", decimal=".")["x"][0] == 1.234
    assert read("x;y\n1.234;1,5\n")["x"][0] == 1234
    assert "decimal=','" in read('x,y\n"1,234",1\n').attrs["notes"][0]


def test_numeric_option_reads_mixed_currencies():
    assert read_column(["$5", "€6", "$7"], numeric="x")[0].tolist() == [5, 6, 7]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "arff"])
@pytest.mark.parametrize(
    "keys",
    [
        np.array(LONG_INTEGERS),
        -np.array(LONG_INTEGERS),
        pd.array([LONG_INTEGERS[0], None, 7], "Int64"),
        np.array([2**64 - 1, 2**64 - 2, 1], np.uint64),
        np.array([10**25 + 1, 10**25 + 2, None]),
        np.array([Decimal(key) for key in LONG_INTEGERS]),
    ],
)
def test_long_integers_exact(suffix, keys):
    attrsel.write_table(pd.DataFrame({"key": keys, "n": [1, 2, 3]}), f"t.{suffix}")
    actual = attrsel.read_table(f"t.{suffix}")["key"]
    assert actual.dropna().tolist() == [int(key) for key in keys if not pd.isna(key)]
    assert actual.dtype.kind != "f"


def test_long_integers_distinct_in_every_role():
    table = make_projects().assign(site=2**60 + np.arange(80) // 8, kind=2**60 + np.arange(80) % 3)
    table.to_csv("t.csv", index=False)
    result = attrsel.select("t.csv", group="site", method="none", folds=10, repeats=1)
    assert result.predictions["fold"].nunique() == 10
    assert result.model.classes_.tolist() == [2**60, 2**60 + 1, 2**60 + 2]
    assert attrsel.inspect("t.csv").attributes.loc["site", "n_levels"] == 10
