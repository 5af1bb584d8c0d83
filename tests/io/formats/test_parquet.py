"""Parquet files and directories."""

from datetime import datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from generated import make_projects
from pyarrow import parquet

import attrsel


def test_int96_dates_do_not_overflow():
    days = [datetime(9999, 12, 31), datetime(1600, 1, 1), datetime(2024, 1, 1)]
    table = pa.table({"day": days})
    parquet.write_table(
        table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert attrsel.read_table("t.parquet")["day"].tolist() == days


@pytest.mark.parametrize("partitions", [None, ["office"]])
def test_parquet_directory(partitions):
    parquet.write_to_dataset(pa.table(make_projects()), "table.parquet", partitions)
    Path("table.parquet/_SUCCESS").touch()
    frame = attrsel.read_table("table.parquet").sort_values(["size", "effort"])
    expected = make_projects().sort_values(["size", "effort"])
    assert frame.to_dict("list") == expected.to_dict("list")


def test_non_parquet_directory_rejected():
    Path("data").mkdir()
    for _ in "empty", "with a CSV file":
        with pytest.raises(attrsel.InputError, match="is a directory"):
            attrsel.read_table("data")
        make_projects().to_csv("data/t.csv")


def test_arrow_dictionary_column_read():
    coded = pd.arrays.ArrowExtensionArray(pa.array(["x", "y"]).dictionary_encode())
    pd.DataFrame({"coded": coded}).to_parquet("t.parquet")
    assert attrsel.read_table("t.parquet")["coded"].tolist() == ["x", "y"]
