"""A helper that the tests of parsing share."""

import pandas as pd

import attrsel


def read_column(cells, **options):
    """Write `cells` as a column of a CSV file. Return the parsed column and the joined notes."""
    pd.DataFrame({"x": cells, "n": range(len(cells))}).to_csv("column.csv", index=False)
    frame = attrsel.read_table("column.csv", **options)
    return frame["x"], " ".join(frame.attrs["notes"])
