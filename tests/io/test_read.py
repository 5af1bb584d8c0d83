"""Sources and options of `read_table`."""

import subprocess
import sys
from datetime import date, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from generated import make_projects
from scipy import sparse

import attrsel
from attrsel.data.conversion import to_values
from attrsel.data.schema import Attribute, infer_attributes

NAN = np.nan
LONG_INTEGERS = [2**53 + 1, 2**53 + 2, 2**62 + 1]


def test_options_override_inference(read):
    frame = read(
        "Code,rating,n\n01,high,0\n02,LOW,5\n01,tbd,tbd\n",
        nominal="code",
        ordinal={"rating": ["low", "mid", "high"]},
        missing=["TBD", "0"],
    )
    assert infer_attributes(frame)[:2] == (
        Attribute("Code", "nominal", ("01", "02")),
        Attribute("rating", "ordinal", ("low", "mid", "high")),
    )
    np.testing.assert_array_equal(
        to_values(frame, infer_attributes(frame))[0], [[0, 2, NAN], [1, 0, 5], [0, NAN, NAN]]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nominal": ["sizes"]}, "Did you mean 'size'"),
        ({"nominal": ["size"], "numeric": ["size"]}, "both"),
        ({"ordinal": {"tool": ["a"]}}, "'b'.*`ordinal"),
        ({"numeric": ["tool"]}, "must contain numbers"),
        ({"decimal": ";"}, "`decimal"),
        ({"encoding": "no-such"}, "`encoding"),
    ],
)
def test_invalid_options_rejected(read, options, message):
    with pytest.raises(attrsel.InputError, match=message):
        read("size,tool\n1,a\n2,b\n", **options)


def test_load_attributes_applies_training_kinds(read):
    attributes = infer_attributes(
        read("code,age,area,gap,day\n01,-1,x,1,2024-01-01\n02,5,y,2,\n03,9,x,3,\n", nominal="code")
    )
    frame = read(
        "CODE,age,area,gap,day,id,when\n2,-1,Z,,1970-01-03,007,01/02/2024\n", attributes=attributes
    )
    values, notes = to_values(frame, attributes)
    np.testing.assert_array_equal(values, [[1, NAN, NAN, NAN, 2]])
    assert "'area'" in str(notes[0]) and "'Z'" in str(notes[0])


def test_pandas_dtypes_converted_to_kinds():
    table = pd.DataFrame(
        {
            "small": np.array([1, 2], dtype=np.int8),
            "nullable": pd.array([1, None], dtype="Int64"),
            "arrow": pd.array([1.5, None], dtype="float[pyarrow]"),
            "span": pd.to_timedelta([1, 2], unit="D"),
            "flag": [True, False],
            "text": pd.array(["b", None], dtype="string"),
            "level": pd.Categorical(["NA", "na"], ["na", "NA"], ordered=True),
            "zoned": pd.to_datetime(["2024-01-01", None], utc=True),
            7: [date(2024, 1, 1), None],
        }
    )
    frame = attrsel.read_table(table)
    expected = ["int64"] + ["float64"] * 3 + ["category"] * 3 + ["datetime64[us]"] * 2
    assert list(map(str, frame.dtypes)) == expected
    assert infer_attributes(frame) == infer_attributes(table)
    assert infer_attributes(frame)[6] == Attribute("level", "ordinal", ("na", "NA"))


@pytest.mark.parametrize(
    "table",
    [np.eye(2), sparse.csr_array(np.eye(2)), pa.table({"x0": [1, 0], "x1": [0, 1]})],
)
def test_array_sparse_and_arrow_sources(table):
    assert attrsel.read_table(table).to_dict("list") == {"x0": [1, 0], "x1": [0, 1]}


def test_in_memory_sources_rank_equally():
    frame = make_projects().select_dtypes("number")
    kinds = [
        pl.from_pandas(frame),
        pa.table(frame),
        frame.convert_dtypes(),
        frame.to_numpy(),
        sparse.csr_array(frame),
    ]
    actual = [
        attrsel.rank(table, method="relieff").to_dict()["attributes"] for table in (frame, *kinds)
    ]
    assert len({tuple(attribute["importance"] for attribute in records) for records in actual}) == 1


def test_csv_reading_avoids_heavy_imports(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,x\n")
    script = (
        "import sys; from attrsel.io.read import read_table; read_table('t.csv');"
        "print({'sklearn', 'scipy', 'pooch', 'bs4'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"set()"


def test_values_equal_across_formats():
    Path("t.csv").write_text(
        "share,spent,start,done,key\n"
        + f"12.3%,27:15,9:30,TRUE,{LONG_INTEGERS[0]}\n50%,0:45,14:00,FALSE,{LONG_INTEGERS[1]}\n"
    )
    table = pd.DataFrame(
        {
            "share": [0.123, 0.5],
            "spent": [timedelta(hours=27.25), timedelta(minutes=45)],
            "start": [time(9, 30), time(14)],
            "done": [True, False],
            "key": LONG_INTEGERS[:2],
        }
    )
    sources = [table, "t.csv"]
    for suffix in "tsv", "xlsx", "parquet", "arff":
        attrsel.write_table(table, f"t.{suffix}")
        sources.append(f"t.{suffix}")
    for source in sources:
        assert attrsel.read_table(source).to_dict("list") == {
            "share": [0.123, 0.5],
            "spent": [27.25, 0.75],
            "start": [9.5, 14],
            "done": ["True", "False"],
            "key": LONG_INTEGERS[:2],
        }
    assert all("hours" in note for note in attrsel.read_table("t.csv").attrs["notes"])


@pytest.mark.parametrize("scale", [1e160, -1e300])
def test_target_magnitude_limit(scale):
    with pytest.raises(attrsel.InputError, match=r"'effort' has values beyond 1e\+150"):
        attrsel.select(make_projects().assign(effort=make_projects()["effort"] * scale))
