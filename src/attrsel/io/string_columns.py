"""Parse the string columns of an estimator's X, whose names may repeat or be absent."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from attrsel.data.schema import Attribute, encode_labels
from attrsel.io.columns import RawTable, has_strings, to_array
from attrsel.io.layout import make_names_unique
from attrsel.io.options import ReadOptions
from attrsel.io.parsing.context import ColumnFormat
from attrsel.io.table import Table
from attrsel.utils.monitor import Notice

Formats = dict[int, ColumnFormat]  # by column index


def infer_string_columns(frame: pd.DataFrame) -> tuple[pd.DataFrame, Formats, list[Notice]]:
    """Return the frame with its strings parsed, their formats, and notes."""
    candidates = [index for index, dtype in enumerate(frame.dtypes) if dtype.kind in "OU"]
    indices = [index for index in candidates if has_strings(to_array(frame.iloc[:, index]))]
    if not indices:
        return frame, {}, []
    raw = _to_raw_table(frame, indices)
    table = Table(raw, ReadOptions(), dict.fromkeys(raw.names))
    formats = dict(zip(indices, table.get_formats(raw.names).values(), strict=True))
    return _replace_columns(frame, indices, table), formats, table.get_notes()


def parse_string_columns(
    frame: pd.DataFrame, attributes: Sequence[Attribute], formats: Formats
) -> tuple[pd.DataFrame, list[Notice]]:
    """Return the frame with its strings parsed as at `fit`, and notes."""
    indices = []
    for index, dtype in enumerate(frame.dtypes):
        if index in formats or dtype.kind in "OU":
            column, levels = frame.iloc[:, index], set(attributes[index].levels)
            has_exact_levels = levels and levels.issuperset(encode_labels(column)[1])
            if not has_exact_levels and (index in formats or has_strings(to_array(column))):
                indices.append(index)
    if not indices:
        return frame, []
    raw = _to_raw_table(frame, indices)
    by_name = dict(zip(raw.names, indices, strict=True))
    used = {name: replace(attributes[index], name=name) for name, index in by_name.items()}
    stored = {name: formats[index] for name, index in by_name.items() if index in formats}
    table = Table(raw, ReadOptions(), used, stored)
    return _replace_columns(frame, indices, table), table.get_notes()


def _to_raw_table(frame: pd.DataFrame, indices: list[int]) -> RawTable:
    names = make_names_unique([str(frame.columns[index]) for index in indices], notes=[])
    return RawTable(names, [to_array(frame.iloc[:, index]) for index in indices])


def _replace_columns(frame: pd.DataFrame, indices: list[int], table: Table) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for index, (_, column) in zip(indices, table.frame.items(), strict=True):
        frame.isetitem(index, column.array)
    return frame
