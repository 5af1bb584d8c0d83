"""Read a table from any source."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from attrsel.data.conversion import Units
from attrsel.data.limits import check_shape
from attrsel.data.schema import Attribute, find_column, find_columns, format_label, normalise_text
from attrsel.io.columns import RawTable
from attrsel.io.examples import get_example_name, read_example
from attrsel.io.files import open_table, read_contents, read_start, strip_archive_suffix
from attrsel.io.formats import read_memory
from attrsel.io.formats.parquet import read_parquet_directory
from attrsel.io.formats.registry import detect_format
from attrsel.io.layout import clean_body, make_names_unique
from attrsel.io.options import ReadOptions
from attrsel.io.parsing.context import ColumnFormat
from attrsel.io.table import Table
from attrsel.utils.exceptions import InputError, format_option, quote_items
from attrsel.utils.files import PathLike
from attrsel.utils.options import expand_config


@dataclass(frozen=True)
class ReadConfig(ReadOptions):
    path: PathLike


@expand_config(ReadConfig)
def read_table(config: ReadConfig) -> pd.DataFrame:
    """Read a table as every command reads it.

    Parameters
    ----------
    path : str or path-like
        A CSV, Excel, ODS, Parquet or ARFF file, "-" for standard input, or "example:NAME".
    {options}

    Returns
    -------
    DataFrame
        Columns of numbers, categoricals or dates. ``attrs["notes"]`` lists what was assumed or
        corrected. A suspected code for a missing value, such as -999, stays in its cells and is
        listed in ``attrs["missing_codes"]``.

    Examples
    --------
    >>> import attrsel
    >>> attrsel.read_table("example:wine").shape
    (178, 14)
    """
    return load_table(config.path, config).export_frame()


def get_table_name(source: Any) -> str:
    """Return the name of the file or example, or else "table"."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return "table"
    return get_example_name(source) or PurePath(strip_archive_suffix(os.fspath(source))).stem


def load_table(
    source: Any,
    options: ReadOptions,
    ignored: Sequence[str] = (),
    required: Sequence[str] = (),
    time: str | None = None,
) -> Table:
    """Read a file, an in-memory table or a `RawTable`, and infer the format of each column.

    The `ignored` columns are not parsed, unless they are `required`, so they cannot cause an
    error. The column `time` is parsed as dates or numbers, even if its source declares labels.
    """
    raw = source if isinstance(source, RawTable) else read_raw_table(source, options)
    declared = _get_declared_attributes(options, raw.names)
    skipped = set(find_columns(ignored, raw.names)) - set(find_columns(required, raw.names))
    skipped -= declared.keys()
    used = {name: declared.get(name) for name in raw.names if name not in skipped}
    time_column = None if time is None else find_column(time, raw.names)
    table = Table(raw, options, used, time_column=time_column)
    for name, attribute in declared.items():
        levels = table.frame[name].cat.categories if attribute.kind == "ordinal" else []
        if unlisted := [level for level in levels if level not in attribute.levels]:
            raise InputError(
                f"Column {attribute.name!r} also contains {quote_items(unlisted)}. List each level "
                f"in {format_option('ordinal')}, or add the others to {format_option('missing')}."
            )
    return table


def load_attributes(
    source: Any,
    options: ReadOptions,
    attributes: Sequence[Attribute],
    formats: Mapping[str, ColumnFormat] | None = None,
    units: Units | None = None,
) -> Table:
    """Read the columns of `attributes` that exist, each by its stored format if it has one."""
    if _is_single_row(source, attributes):
        source = [dict(source)]
    levels = {level for attribute in attributes for level in attribute.levels}
    raw = read_raw_table(source, options, levels)
    names = set(raw.names)
    used = {attribute.name: attribute for attribute in attributes if attribute.name in names}
    for attribute in attributes:
        if attribute.name not in names:
            with suppress(InputError):
                used.setdefault(find_column(attribute.name, raw.names), attribute)
    used = {name: used[name] for name in raw.names if name in used}
    return Table(raw, options, used, stored_formats=formats or {}, units=units)


def _is_single_row(source: Any, attributes: Sequence[Attribute]) -> bool:
    """Test for a mapping of `attributes` to cells, and not to columns. Other keys do not matter."""
    if not isinstance(source, Mapping):
        return False
    names = {normalise_text(attribute.name) for attribute in attributes}
    values = [value for key, value in source.items() if normalise_text(str(key)) in names]
    return not any(map(pd.api.types.is_list_like, values))


def read_raw_table(source: Any, options: ReadOptions, levels: Collection[str] = ()) -> RawTable:
    """Read the names and cells. A row that starts with one of the known `levels` is no total."""
    raw = _read_source(source, options)
    if raw.is_grid:
        clean_body(raw, levels)
    if not raw.row_count:
        raise InputError("The table has no rows of data. It needs a header and rows under it.")
    check_shape(raw.row_count, len(raw.columns))
    raw.names = make_names_unique(raw.names, raw.notes)
    return raw


def _read_source(source: Any, options: ReadOptions) -> RawTable:
    if (name := get_example_name(source)) is not None:
        source = read_example(name)
    if not isinstance(source, str | os.PathLike):
        return read_memory(source)
    if os.path.isdir(path := Path(source).expanduser()):  # noqa: PTH112 (Path.is_dir can raise)
        return read_parquet_directory(path)
    with open_table(os.fspath(source)) as (name, stream):
        file_format = detect_format(read_start(stream), name)
        file_format.check_size(stream)
        contents = read_contents(stream, can_map=file_format.type_scope == "text")
    return file_format.read(contents, options)


def _get_declared_attributes(options: ReadOptions, names: list[str]) -> dict[str, Attribute]:
    """Map each column whose type is specified in `options` to its attribute."""
    attributes = [Attribute(name, "nominal") for name in find_columns(options.nominal, names)]
    attributes += [Attribute(name, "numeric") for name in find_columns(options.numeric, names)]
    for name, levels in (options.ordinal or {}).items():
        attributes.append(Attribute(name, "ordinal", tuple(map(format_label, levels))))

    declared: dict[str, Attribute] = {}
    for attribute in attributes:
        name = find_column(attribute.name, names)
        if (kind := declared.setdefault(name, attribute).kind) != attribute.kind:
            first, second = format_option(kind), format_option(attribute.kind)
            raise InputError(f"Column {name!r} is given as both {first} and {second}. Choose one.")
    return declared
