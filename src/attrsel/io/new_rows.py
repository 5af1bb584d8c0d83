"""New rows, with their columns found by name and parsed by their training formats."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from attrsel.data import schema
from attrsel.data.conversion import Units, encode_column, find_unseen_cells, to_values
from attrsel.data.dataset import Dataset
from attrsel.data.schema import Attribute, find_column, has_column
from attrsel.io.options import ReadOptions
from attrsel.io.parsing.context import ColumnFormat
from attrsel.io.read import load_attributes
from attrsel.io.table import Table
from attrsel.utils.exceptions import InputError, quote_items
from attrsel.utils.monitor import Notice

MAX_NAMES_SHOWN = 12


class NewRows(NamedTuple):
    table: Table
    attributes: Sequence[Attribute]
    values: np.ndarray  # (n_rows, n_attributes)
    is_unseen: np.ndarray  # likewise: a level that training did not have, and so NaN
    notes: list[Notice]

    def to_dataset(self, target: Attribute) -> tuple[Dataset, list[str]]:
        """Return the rows that have a target value, and any classes that `target` lacks."""
        column = self.table.parse_as(target)
        new_classes: list[str] = []
        if target.levels:
            codes, labels = schema.encode_labels(column)
            is_new = schema.find_level_indices(labels, target.levels) < 0
            new_classes = [labels[code] for code in np.unique(codes) if code >= 0 and is_new[code]]
            target = replace(target, levels=(*target.levels, *new_classes))
        actual = encode_column(column, target)
        n_levels, rows = schema.count_levels(self.attributes), np.arange(len(actual))
        data = Dataset(self.values, n_levels, actual, len(target.levels), source_rows=rows)
        return data.take(rows[~np.isnan(actual)]), new_classes


def read_new_rows(
    source: Any,
    options: ReadOptions,
    attributes: Sequence[Attribute],
    formats: Mapping[str, ColumnFormat],
    units: Units,
    subject: str,
    default_time: tuple[str, float] | None = None,
) -> NewRows:
    """Read the `attributes`. `subject`, such as "The model", starts the error for an absent column.

    `default_time` is the name of the time attribute, and its value if that column is absent.
    """
    table = load_attributes(source, options, attributes, formats, units)
    names = [attribute.name for attribute in attributes]
    time_index = None
    if default_time and default_time[0] in names and not has_column(default_time[0], table.names):
        time_index = names.index(default_time[0])
        del names[time_index]
    try:
        columns = [find_column(name, table.names) for name in names]
    except InputError as error:
        required = quote_items(names, MAX_NAMES_SHOWN)
        raise InputError(f"{subject} needs {required}. {error}") from None
    frame = table.frame[columns]
    present = [attribute for index, attribute in enumerate(attributes) if index != time_index]
    values, notes = to_values(frame, present)
    is_unseen = find_unseen_cells(frame, present, values)
    if default_time and time_index is not None:
        values = np.insert(values, time_index, default_time[1], axis=1)
        is_unseen = np.insert(is_unseen, time_index, False, axis=1)
        notes.append(Notice("time_column_defaulted", column=default_time[0]))
    return NewRows(table, attributes, values, is_unseen, [*table.get_notes(), *notes])
