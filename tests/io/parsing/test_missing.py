"""Sentinel numbers such as -1 and -999."""

import numpy as np
import pandas as pd
import pytest
from io_tables import read_column

import attrsel
from attrsel.data.conversion import to_values
from attrsel.data.schema import Attribute, infer_attributes

NAN = np.nan
QUICK = {"method": "none", "folds": 2, "repeats": 1}


def make_sentinel_table(code, rows=60):
    random = np.random.default_rng(0)
    floor = random.integers(1, 12, rows)
    floor[:5] = code
    change = np.resize([code, 0, 1, 2, 3], rows)
    return pd.DataFrame({"a": random.normal(size=rows).round(2), "floor": floor, "change": change})


@pytest.mark.parametrize(
    "cells", [[-1, 1, 2, 3, 4], [-1, 12.5, 80], [-999, 0, 1], [-999, -12.5, 30]]
)
def test_inferred_sentinel_missing_only_for_model(cells):
    column, notes = read_column(cells)
    assert column.tolist() == cells and "`numeric" in notes
    frame = attrsel.read_table("column.csv")
    np.testing.assert_array_equal(
        to_values(frame, infer_attributes(frame))[0][:, 0], [NAN, *cells[1:]]
    )
    frame = attrsel.read_table("column.csv", numeric=["x"])
    assert to_values(frame, infer_attributes(frame))[0][:, 0].tolist() == cells


@pytest.mark.parametrize("cells", [[-1, 1], [-1, 0, 1], [-1, -0.5, 3, 9], [-2, -1, 4, 9], [-1, -1]])
def test_valid_minus_one_not_sentinel(cells):
    column, notes = read_column(cells)
    assert (column.tolist(), notes) == (cells, "")


@pytest.mark.parametrize("cells", [[-1, 0, 1, 2, 5, 14], [-1, -1, -1, 0, 3, 40, 41]])
def test_minus_one_in_integer_run_not_sentinel(cells):
    attrs = read_column(cells)[0].attrs
    assert "missing_codes" not in attrs and "-1 was kept as a number" in attrs["notes"][0]


@pytest.mark.parametrize("count", [2, 12])
def test_rare_minus_one_in_several_columns_is_sentinel(count):
    values = np.r_[[-1] * count, np.arange(80) % 7]
    table = pd.DataFrame({"first": values, "second": values[::-1]})
    table.to_csv("t.csv", index=False)
    expected = {"first": (-1,), "second": (-1,)} if count == 2 else None
    for source in table, "t.csv":
        assert attrsel.read_table(source).attrs.get("missing_codes") == expected


def test_sentinel_not_inferred_in_new_rows(read):
    assert read("x\n-1\n5\n9\n", attributes=[Attribute("x", "numeric")])["x"][0] == -1


@pytest.mark.parametrize("code", [-1, -999])
@pytest.mark.parametrize("variant", ["frame", "csv", "xlsx", "parquet", "arff", "read"])
@pytest.mark.usefixtures("stub_report")
def test_sentinels_preserved_in_target_and_outputs(code, variant):
    table = source = make_sentinel_table(code)
    if variant != "frame":
        attrsel.write_table(table, source := f"t.{'csv' if variant == 'read' else variant}")
    if variant == "read":
        source = attrsel.read_table(source)
    result = attrsel.select(source, out="out", **QUICK)
    assert result.summary.rows == len(table)
    assert not any("'change'" in note and "counts as" in note for note in result.summary.notes)
    for output in result.reduced, pd.read_csv("out/reduced.csv"), result.model.estimate(source):
        assert output[list(table)].to_numpy().tolist() == table.to_numpy().tolist()
    # A sentinel is inferred only in a source that has no marker for a missing value. In any other,
    # an extreme value is reported as an outlier.
    is_inferred = variant in ("csv", "xlsx", "read")
    is_outlier = code == -999 and not is_inferred
    assert [record.column for record in result.summary.strays] == ["floor"] * is_outlier
    codes = result.model.attributes[1].missing_codes
    assert codes == ((code,) if is_inferred or is_outlier else ())


def test_minus_one_beside_missing_values_not_sentinel(read):
    assert "missing_codes" not in read("x,y\n-1,1\n,2\n5,3\n9,4\n12,5\n").attrs


def test_declared_sentinel_masked_and_restored_in_output():
    table = make_sentinel_table(-1)
    table.to_csv("t.csv", index=False)
    result = attrsel.select("t.csv", missing="-1", **QUICK)
    assert result.summary.rows == (table["change"] != -1).sum()
    assert result.reduced.equals(table)
    coded, with_nan = table.head(1), table.head(1).assign(floor=np.nan)
    assert np.array_equal(result.model.predict_proba(coded), result.model.predict_proba(with_nan))
