"""The cost of collecting each attribute, and the bundles that are collected as one item."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from attrsel.config import SelectConfig
from attrsel.data.schema import find_column, normalise_label, normalise_text
from attrsel.io.options import ReadOptions
from attrsel.io.parsing.missing import NUMERIC_NA_VALUES
from attrsel.io.read import load_table
from attrsel.preparation.table import PreparedTable
from attrsel.utils.exceptions import InputError, annotate_errors, format_option
from attrsel.utils.monitor import RunMonitor
from attrsel.utils.options import to_strings

BUNDLE_HEADERS = ("bundle", "bundles")
NO_BUNDLE_VALUES = NUMERIC_NA_VALUES | {"no", "0"}


@dataclass(frozen=True)
class AcquisitionCosts:
    costs: np.ndarray | None = None  # (n_attributes,); a bundle's is divided among its members
    bundles: dict[str, tuple[int, ...]] = field(default_factory=dict)  # their attribute indices

    def get_bundle_ids(self, n_attributes: int) -> np.ndarray | None:
        """Return the (n_attributes,) index of each attribute's bundle, or -1 for none."""
        bundle_ids = np.full(n_attributes, -1)
        for bundle_id, indices in enumerate(self.bundles.values()):
            bundle_ids[list(indices)] = bundle_id
        return bundle_ids if self.bundles else None

    def sum_costs(self, indices: Iterable[int]) -> float:
        """Return the cost of one attribute or bundle."""
        return 1.0 if self.costs is None else float(self.costs[list(indices)].sum())


class _CostEntry(NamedTuple):
    name: str  # of an attribute or a bundle
    cost: Any
    bundle: str | None = None


def read_costs(table: PreparedTable, config: SelectConfig, monitor: RunMonitor) -> AcquisitionCosts:
    """Read the options `costs` and `bundle`. An item that is not listed costs 1."""
    entries = [] if config.costs is None else _read_entries(config.costs)
    members = _find_bundle_members(table, config.bundle, entries)
    bundles = {}
    for bundle, columns in members.items():
        if indices := tuple(index for index, name in enumerate(table.names) if name in columns):
            bundles[bundle] = indices
    if config.costs is None:
        return AcquisitionCosts(None, bundles)

    cost_by_name = _parse_costs(table, entries, members)
    bundled = set().union(*members.values())
    unlisted = [name for name in table.names if name not in cost_by_name and name not in bundled]
    costs = np.array([cost_by_name.get(name, 1.0) for name in table.names])
    for bundle, indices in bundles.items():
        listed = members[bundle] & cost_by_name.keys()
        # An excluded member sets the cost only if no other member is listed.
        member_costs = [cost_by_name[name] for name in listed.intersection(table.names) or listed]
        cost = cost_by_name.get(bundle, max(member_costs, default=1.0))
        if bundle not in cost_by_name and len(member_costs) > 1:
            monitor.add_notice("bundle_cost", bundle=bundle, cost=cost)
        elif bundle not in cost_by_name and not member_costs:
            unlisted.append(bundle)
        costs[list(indices)] = cost / len(indices)
    if unlisted:
        monitor.add_notice("default_cost", names=unlisted)
    return AcquisitionCosts(costs, bundles)


def _read_entries(costs: Any) -> list[_CostEntry]:
    if isinstance(costs, Mapping | pd.Series):
        return [_CostEntry(str(name), cost) for name, cost in costs.items()]
    table = load_table(costs, ReadOptions())
    bundle_columns = []
    if len(table.names) > 2:  # In a table of two columns, "bundle" heads the names.
        bundle_columns = [name for name in table.names if normalise_text(name) in BUNDLE_HEADERS]
    columns = [name for name in table.names if name not in bundle_columns][:2]
    if len(columns) < 2:
        raise InputError(
            f"{format_option('costs')} needs two columns: an attribute's name, then its cost."
        )
    name_column, cost_column = columns
    if [table.frame[name].dtype.kind in "if" for name in columns] == [True, False]:
        name_column, cost_column = cost_column, name_column
    # The original text, since label normalisation could merge two names.
    cells = table.get_original_cells([name_column, *bundle_columns], "text")
    bundles = cells[bundle_columns[0]] if bundle_columns else [None] * len(cells)
    rows = zip(cells[name_column], table.frame[cost_column], bundles, strict=True)
    entries = [_CostEntry(str(name), cost, _parse_bundle(bundle)) for name, cost, bundle in rows]
    # In a file without a header, the first entry has been read as one.
    has_header = pd.isna(pd.to_numeric(cost_column, errors="coerce"))
    return entries if has_header else [_CostEntry(name_column, cost_column), *entries]


def _parse_bundle(cell: Any) -> str | None:
    name = "" if pd.isna(cell) else str(cell).strip()
    return None if name.casefold() in NO_BUNDLE_VALUES else name


def _find_source_column(name: str, table: PreparedTable, keyword: str) -> str:
    with annotate_errors(format_option(keyword)):
        return find_column(name, table.source.names)


def _find_bundle(name: str, bundles: Iterable[str]) -> str | None:
    key = normalise_label(name)
    return next((bundle for bundle in bundles if normalise_label(bundle) == key), None)


def _find_bundle_members(
    table: PreparedTable, bundle_option: Any, entries: list[_CostEntry]
) -> dict[str, set[str]]:
    """Map each bundle to its columns, which may include excluded ones."""
    if not isinstance(bundle_option, Mapping | None):
        raise InputError(
            f"{format_option('bundle')} maps a name to its attributes, such as "
            f"{{'size': ['a', 'b']}}; got {bundle_option!r}."
        )
    pairs = [
        (str(bundle).strip(), _find_source_column(name, table, "bundle"))
        for bundle, names in (bundle_option or {}).items()
        for name in to_strings(names)
    ]
    columns = set(map(normalise_text, table.source.names))
    for name, _, bundle in entries:
        is_bundle_entry = bundle and normalise_text(name) in {normalise_text(bundle)} - columns
        if bundle and not is_bundle_entry:
            pairs.append((bundle, _find_source_column(name, table, "costs")))

    members: dict[str, set[str]] = {}
    bundle_by_column: dict[str, str] = {}
    for name, column in pairs:
        bundle = _find_bundle(name, members) or name
        if bundle_by_column.setdefault(column, bundle) != bundle:
            raise InputError(
                f"{column!r} is in the bundles {bundle_by_column[column]!r} and {bundle!r}. "
                "Merge them, or remove it from one."
            )
        members.setdefault(bundle, set()).add(column)
    for column in table.names:
        if (bundle := _find_bundle(column, members)) and column not in members[bundle]:
            raise InputError(
                f"The bundle {bundle!r} is named like an attribute outside it. Rename it."
            )
    return members


def _parse_costs(
    table: PreparedTable, entries: list[_CostEntry], bundles: Iterable[str]
) -> dict[str, float]:
    """Map each listed column or bundle to its cost."""
    option = format_option("costs")
    cost_by_name: dict[str, float] = {}
    for name, cell, bundle in entries:
        if bundle and pd.isna(cell):  # The entry only assigns the attribute to a bundle.
            continue
        item = _find_bundle(name, bundles) or _find_source_column(name, table, "costs")
        cost = float(pd.to_numeric(cell, errors="coerce"))
        if not 0 <= cost < np.inf:
            raise InputError(f"{option} gives {item!r} the cost {cell}; it must be 0 or more.")
        if cost_by_name.setdefault(item, cost) != cost:
            raise InputError(f"{option} gives {item!r} two different costs. Keep one.")
    return cost_by_name
