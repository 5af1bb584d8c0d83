"""The tables of a comparison, each with its own target, column options and test table."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from attrsel.config import CompareConfig
from attrsel.data.schema import has_column, split_column_names
from attrsel.io.layout import make_names_unique
from attrsel.io.read import get_table_name, read_raw_table
from attrsel.preparation.arrays import is_array
from attrsel.preparation.table import PreparedTable, load_source, prepare_data
from attrsel.utils.exceptions import InputError, annotate_errors, format_option, quote_items
from attrsel.utils.monitor import RunMonitor

# Weka's folds ignore duplicate rows. Up to this fraction of them does not justify other folds.
MAX_WEKA_DUPLICATE_FRACTION = 0.005
# Each column in these options applies to the tables that have it.
COLUMN_LIST_OPTIONS = ("ignore", "require", "nominal", "numeric")


def list_tables(value: Any) -> tuple[list[Any], list[str] | None]:
    """Return the tables in `value`, and their names if it is a mapping.

    A list may also be the rows of one table, and a mapping the columns of one.
    """

    def is_table(item: Any) -> bool:
        return isinstance(item, str | os.PathLike) or len(getattr(item, "shape", ())) == 2

    items = list(value.values()) if isinstance(value, Mapping) else value
    if not isinstance(items, list | tuple) or not items or not all(map(is_table, items)):
        return [value], None
    return list(items), list(map(str, value)) if isinstance(value, Mapping) else None


def list_test_tables(config: CompareConfig) -> list[Any]:
    """Return the test table, or None, of each compared table."""
    tables, table_names = list_tables(config.table)
    if config.test is None or (isinstance(config.test, list | tuple) and not config.test):
        return [None] * len(tables)
    tests, test_names = list_tables(config.test)
    if len(tests) != len(tables):
        raise InputError(
            f"{format_option('test')} takes one table for each that is compared: {len(tables)}, "
            f"not {len(tests)}."
        )
    if test_names and table_names and set(test_names) == set(table_names):
        return [tests[test_names.index(name)] for name in table_names]
    return tests


def prepare_tables(
    config: CompareConfig, monitor: RunMonitor, like_weka: bool
) -> Iterator[tuple[PreparedTable, RunMonitor]]:
    """Yield each prepared table, with a monitor that holds its own notices."""
    for keyword in "group", "time", "weight":
        if is_array(getattr(config, keyword)):
            raise InputError(
                f"With a list of tables, {format_option(keyword)} is the name of a column."
            )
    sources, custom_names = list_tables(config.table)
    names = make_names_unique(custom_names or list(map(get_table_name, sources)), [])

    def identify_table(source: Any, name: str) -> AbstractContextManager[None]:
        prefix = str(source) if isinstance(source, str | os.PathLike) else name
        return annotate_errors(prefix) if len(sources) > 1 else nullcontext()

    raw_tables = []
    for source, name in zip(sources, names, strict=True):
        with identify_table(source, name):
            raw_tables.append(read_raw_table(source, config))
    all_columns = [column for raw in raw_tables for column in raw.names]
    targets = _resolve_targets(config.target, sources, names, all_columns)

    for source, name, raw, target in zip(sources, names, raw_tables, targets, strict=True):
        column_lists: dict[str, Any] = {
            keyword: _filter_columns(getattr(config, keyword), raw.names, all_columns)
            for keyword in COLUMN_LIST_OPTIONS
        }
        table_config = replace(config, table=source, target=target, **column_lists)
        table_monitor = monitor.create_child()
        with identify_table(source, name):
            table = prepare_data(
                table_config,
                table_monitor,
                load_source(raw, table_config),
                max_duplicate_fraction=MAX_WEKA_DUPLICATE_FRACTION if like_weka else 0.0,
                learns_categories=not like_weka,  # Weka reads every number as numeric.
            )
        yield replace(table, name=name), table_monitor


def _filter_columns(option: Sequence[str], columns: list[str], all_columns: list[str]) -> list[str]:
    """Drop the names that only other tables have. A name that no table has raises later."""
    names = split_column_names(option, all_columns)
    return [
        name for name in names if has_column(name, columns) or not has_column(name, all_columns)
    ]


def _resolve_targets(
    target: Any, sources: list[Any], names: list[str], all_columns: list[str]
) -> list[str | None]:
    """Expand one target for all tables, one for each in order, or some by table name."""
    targets: list[str | None] = [None] * len(names)
    if target is None:
        return targets
    if not isinstance(target, Mapping):
        texts = target if isinstance(target, list | tuple) else [target]
        texts = split_column_names(texts, all_columns)
        are_pairs = ["=" in text and text not in all_columns for text in texts]
        if not any(are_pairs) and len(texts) in (1, len(names)):
            return list(texts * (len(names) // len(texts)))
        if not all(are_pairs):
            raise InputError(
                f"{format_option('target')} takes one column for all tables, one for each of the "
                f"{len(names)} in turn, or TABLE=COLUMN for those whose target is not the last."
            )
        target = dict(text.split("=", 1) for text in texts)
    for key, column in target.items():
        targets[_find_table_index(str(key), sources, names)] = column
    return targets


def _find_table_index(key: str, sources: list[Any], names: list[str]) -> int:
    """Find the table whose name, file name or path is `key`."""
    for index, (source, name) in enumerate(zip(sources, names, strict=True)):
        is_path = isinstance(source, str | os.PathLike)
        if key == name or (is_path and key in (os.fspath(source), PurePath(source).name)):
            return index
    raise InputError(
        f"{format_option('target')} names the table {key!r}, but they are {quote_items(names, 12)}."
    )
