"""Reading and writing ARFF."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import attrsel
from attrsel.data.conversion import to_values
from attrsel.data.schema import infer_attributes

HEADER = "@relation r\n@attribute n numeric\n@attribute c {b,a}\n@data\n"
FULL = r"""% A comment
@RELATION 'all kinds'
@attribute 'a number' INTEGER [0,9]
@attribute	answer	{'yes', 'no', '?'} % after a type
@attribute letter { é, b }
@attribute text string
@attribute day date "dd/MM/yyyy"
@data
1d,no,é,'it\'s, 5%\n\101',"01/02/2024",
% between rows
?	'?'	b	"x y"	?  {1}

{0 1e2, 2 b}
"""
PLAIN = HEADER.replace("@data", "@attribute s string\n@data") + "1,a,x\n?,b,y\n"
EDITS = st.tuples(
    st.floats(0, 1),
    st.integers(0, 8),
    st.sampled_from([bytes([byte]) for byte in b"{}'\"\\%,? \n\r\0\xff09yM"])
    | st.binary(max_size=3),
)


def test_tokens_of_every_kind_parsed(read):
    frame = read(FULL, "table.arff")
    np.testing.assert_array_equal(frame["a number"], [1, np.nan, 100])
    assert list(frame["answer"].cat.categories) == ["yes", "no", "?"]
    assert frame["answer"].tolist() == ["no", "?", "yes"]
    assert frame["letter"].tolist() == ["é", "b", "b"]
    assert frame["text"].tolist() == ["it's, 5%\nA", "x y", "it's, 5%\nA"]
    assert frame["day"].tolist() == [pd.Timestamp(2024, 2, 1), pd.NaT, pd.Timestamp(0)]


@pytest.mark.parametrize(
    "rows",
    ["1,a\n?,b\n2,?", "1,a,\n?,b,\n2,?,", "1, a\r\n%\r\n?, b\r\n2, ?", "'1','a'\n?,\"b\"\n2 ?"],
)
def test_fast_path_equals_tokeniser(read, rows):
    expected = pd.DataFrame(
        {"n": [1, np.nan, 2], "c": pd.Categorical(["a", "b", None], ["b", "a"])}
    )
    pd.testing.assert_frame_equal(read(HEADER + rows, "no-suffix"), expected)


def test_label_codes_consistent_across_blocks(read):
    frame = read(HEADER + "1.00000000000000,a\n" * 230_000 + "2,?\n3,b\n", "table.arff")
    assert frame["c"].cat.codes.tolist()[-3:] == [1, -1, 0]


def test_declared_values_not_normalized(read):
    frame = read(HEADER.replace("b,a", "NA,na") + "-1,NA\n5,na\n9,na\n", "table.arff")
    assert frame.to_dict("list") == {"n": [-1, 5, 9], "c": ["NA", "na", "na"]}
    assert "`missing='-1'`" in frame.attrs["notes"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,a\n1,a,b", "Line 6.*3 values for 2"),
        (HEADER + "1,,\n", "Line 5.*1 values for 2"),
        (HEADER + "1,a\n2,A", "Line 6.*'A' in 'c'"),
        (HEADER + "one,a", "'one' in 'n' is not a number"),
        (HEADER + "1,a,{2}", "row weight"),
        (HEADER + "{1 a, 0 1}", "must increase"),
        (HEADER + "{1 a", "sparse row"),
        (HEADER.replace("numeric", "relational"), "'n' is relational"),
        (HEADER.replace("numeric", "date") + "soon,a", "'soon' in 'n' is not a date"),
        (HEADER.replace(" c ", " n "), "'n' is declared twice"),
        (HEADER.replace("b,a", "a,a"), "'a' twice"),
        (HEADER.replace("@data", ""), "no @data"),
        (HEADER, "no rows"),
    ],
)
def test_invalid_arff_error_names_cause(read, text, message):
    with pytest.raises(attrsel.InputError, match=message):
        read(text, "table.arff")


@settings(max_examples=200)
@given(st.sampled_from([FULL, PLAIN]), st.lists(EDITS, min_size=1, max_size=3))
def test_corrupted_arff_loads_or_raises_input_error(read, text, edits):
    data = text.encode()
    for location, removed, inserted in edits:
        start = int(location * len(data))
        data = data[:start] + inserted + data[start + removed :]
    try:
        frame = read(data, "table.arff")
        values, _ = to_values(frame, infer_attributes(frame))
    except attrsel.InputError:
        return
    assert values.shape == frame.shape


def test_writer_rejects_microseconds_and_duplicate_names():
    with pytest.raises(attrsel.InputError, match="row 1 of column 'at'"):
        attrsel.write_table(pd.DataFrame({"at": [datetime(2024, 1, 1, microsecond=5)]}), "t.arff")
    for name in "t.arff", "t.parquet":
        with pytest.raises(attrsel.InputError, match="'a' is repeated"):
            attrsel.write_table(pd.DataFrame([[1, 2]], columns=["a", "a"]), name)
