"""Header detection."""

import pandas as pd
import pytest

from attrsel.data.schema import Attribute


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("a,a,,a.2\n1,2,3,4\n", ["a", "a.3", "x2", "a.2"], 1),
        ("a,b,\n1,2,3\n4,5,6\n", ["a", "b", "x2"], 2),
        (",a,b\np,q,r\ns,t,u\n", ["x0", "a", "b"], 2),
        ("1.5,2,yes\n2.5,3,no\n3.5,4,yes\n", ["x0", "x1", "x2"], 3),
        ("400,410,class\n1,2,yes\n3,4,no\n", ["400", "410", "class"], 2),
        ("0,1,2\n5,6,7\n", ["0", "1", "2"], 1),
        ("only\n1\n2\n", ["only"], 2),
        ('"two\nlines",b\n1,"x\ny"\n', ["two\nlines", "b"], 1),
    ],
)
def test_header_detection(read, text, names, rows):
    frame = read(text)
    assert (list(frame), len(frame)) == (names, rows)


def test_dash_units_row_skipped_above_serial_dates(read):
    text = "when,a,b\n,-,-\n43843,1,2\n43844.5,3,4\n2020-01-15,5,6\n"
    actual = read(text, attributes=[Attribute("when", "date")])["when"]
    assert list(actual) == list(map(pd.Timestamp, ["2020-01-13", "2020-01-14 12:00", "2020-01-15"]))
