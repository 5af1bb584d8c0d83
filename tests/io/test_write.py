"""Round trips through every output format."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from generated import make_projects
from hypothesis import given, settings
from hypothesis import strategies as st

import attrsel
from attrsel.cli import main
from attrsel.io.formats.registry import OUTPUT_FORMATS

# Text that no format could take for a number, a missing value or a variant of another label.
LABELS = ["a b", "it's", 'say "x"', "é,ü", "=1+x", "'=x", "-x", "@at", "{b}", "50% off", "a\\b"]
LABELS += ["语言", "a;b", "<r>&</r>", "_x0041_", "a\x01b", "😀"]
TIMESTAMPS = st.datetimes(datetime(1000, 1, 1), datetime(9999, 1, 1))
CELLS_BY_DTYPE = {
    "float64": st.floats(allow_nan=False),
    "Int64": st.integers(-(2**63) + 1, 2**63 - 1),
    "boolean": st.booleans(),
    "category": st.sampled_from(LABELS),
    "datetime64[ms]": TIMESTAMPS.map(
        lambda timestamp: timestamp.replace(microsecond=timestamp.second * 1000)
    ),
    "datetime64[s]": st.dates().map(lambda day: datetime(day.year, day.month, day.day)),
    "timedelta64[s]": st.integers(-(10**7), 10**7).map(lambda seconds: timedelta(seconds=seconds)),
}


@st.composite
def draw_typed_tables(draw, cells_by_dtype=CELLS_BY_DTYPE):
    n_rows = draw(st.integers(1, 8))
    names = draw(st.permutations(LABELS))
    columns = {"size": np.arange(n_rows) * 2 + 100}
    for name, (dtype, cells) in zip(names, cells_by_dtype.items(), strict=False):
        rest = st.lists(st.none() | cells, min_size=n_rows - 1, max_size=n_rows - 1)
        columns[name] = pd.Series([draw(cells), *draw(rest)], dtype=dtype)
    return pd.DataFrame(columns)


def to_python_values(table):
    """Convert each column to the values that `read_table` is documented to return."""

    def convert(cell):
        if isinstance(cell, timedelta):
            return cell.total_seconds() / 3600
        return str(cell) if isinstance(cell, bool) else cell

    return {
        name: [None if pd.isna(cell) else convert(cell) for cell in column.to_numpy(dtype=object)]
        for name, column in table.items()
    }


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("model") / "model.attrsel"
    table = make_projects()[["size", "language", "team", "effort"]]
    attrsel.select(table, method="none", folds=2, repeats=1).model.save(file)
    return file


def read_stored_cells(file):
    """Read the cells with an independent reader, where one exists."""
    if file.suffix == ".xlsx":
        return list(openpyxl.load_workbook(file).active.iter_cols(values_only=True))
    if file.suffix == ".parquet":
        return list(to_python_values(pd.read_parquet(file, dtype_backend="numpy_nullable")).items())
    if file.suffix == ".arff":
        return list(to_python_values(attrsel.read_table(file)).items())
    separator = "," if file.suffix == ".csv" else "\t"
    return pd.read_csv(
        file, sep=separator, header=None, dtype=str, na_filter=False
    ).T.values.tolist()


@pytest.mark.parametrize("suffix", OUTPUT_FORMATS)
@given(table=draw_typed_tables())
def test_typed_table_round_trip(suffix, tmp_path_factory, table):
    file = tmp_path_factory.getbasetemp() / f"round-trip.{suffix}"
    attrsel.write_table(table, file, overwrite=True)
    assert to_python_values(attrsel.read_table(file)) == to_python_values(table)


@pytest.mark.parametrize("suffix", OUTPUT_FORMATS)
@settings(max_examples=10)
@given(
    table=draw_typed_tables(CELLS_BY_DTYPE | {"object": st.text("aA01 .,'\"\r\n=?%-", min_size=1)}),
    data=st.data(),
)
def test_predict_output_preserves_input_cells(suffix, model_file, table, data):
    table["language"] = [
        data.draw(st.sampled_from(["Java", "JAVA ", "NA", "?"])) for _ in table.index
    ]
    table["team"] = [data.draw(st.sampled_from([-1, -999, 4, 7.5])) for _ in table.index]
    pd.testing.assert_frame_equal(
        attrsel.load_model(model_file).estimate(table)[list(table)], table
    )

    input_path, output = (model_file.with_name(f"{name}.{suffix}") for name in ("in", "out"))
    attrsel.write_table(table, input_path, overwrite=True)
    with pytest.raises(SystemExit, match="0"):
        main(["predict", str(model_file), str(input_path), "--out", str(output), "--overwrite"])
    expected, actual = read_stored_cells(input_path), read_stored_cells(output)
    if suffix == "xlsx":  # The estimates come first, after any identifier.
        assert all(column in actual for column in expected)
    else:
        assert actual[: table.shape[1]] == expected


def test_formulas_written_as_text():
    frame = pd.DataFrame({"=name": ["=1+1", "+cmd", "-5", "x;=1+1"]})
    for name in "out.csv", "out.xlsx":
        attrsel.write_table(frame, name)
    assert Path("out.csv").read_text() == "'=name\n'=1+1\n'+cmd\n-5\n\"x;=1+1\"\n"
    assert {cell.data_type for (cell,) in openpyxl.load_workbook("out.xlsx").active} == {"s"}


@pytest.mark.parametrize(
    ("suffix", "cell"),
    [
        ("xlsx", "x" * 32_768),
        ("xlsx", "😀" * 16_384),
        ("arff", [1, 2]),
        *((suffix, "\ud83d") for suffix in OUTPUT_FORMATS),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_unsupported_cell_error_names_cell(suffix, cell):
    table = pd.DataFrame({"n": [1, 2, 3], "note": pd.Series(["a", cell, "c"], dtype=object)})
    with pytest.raises(attrsel.InputError, match="row 2 of column 'note'"):
        attrsel.write_table(table, f"t.{suffix}")
    assert not list(Path().glob(f"*t.{suffix}"))


@pytest.mark.parametrize("suffix", OUTPUT_FORMATS)
def test_early_dates_and_time_zones_round_trip(suffix):
    early = pd.to_datetime(["1815-06-18", "1900-02-28", "1900-03-01"])
    zoned = pd.date_range("2024-03-30 12:00", periods=3, tz="Europe/Berlin")
    attrsel.write_table(pd.DataFrame({"early": early, "zoned": zoned}), f"t.{suffix}")
    actual = attrsel.read_table(f"t.{suffix}")
    assert actual["early"].tolist() == early.tolist()
    assert actual["zoned"].dt.tz_localize("UTC").tolist() == zoned.tolist()


@pytest.mark.parametrize("suffix", OUTPUT_FORMATS)
def test_interval_sparse_and_dictionary_dtypes_written(suffix):
    table = pd.DataFrame(
        {
            "band": pd.cut([1, 5, 9], [0, 3, 6, 9]),
            "sparse": pd.arrays.SparseArray([0, 2.5, 0], fill_value=0),
            "coded": pd.arrays.ArrowExtensionArray(pa.array(["x", "y", "x"]).dictionary_encode()),
        }
    )
    attrsel.write_table(table, f"t.{suffix}")
    assert attrsel.read_table(f"t.{suffix}").iloc[1].tolist() == ["(3, 6]", 2.5, "y"]
