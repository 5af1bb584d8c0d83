"""What the user says about a table, overriding what would be inferred."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from attrsel.utils.options import Options, declare_option


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    nominal: Sequence[str] = declare_option(
        (), "Reading", "Read a column as labels.", "COL", is_list=True
    )
    numeric: Sequence[str] = declare_option(
        (), "Reading", "Read a column as numbers.", "COL", is_list=True
    )
    ordinal: Mapping[str, Sequence[str]] | None = declare_option(
        None,
        "Reading",
        "Give a column's levels, lowest first.",
        "COL=A,B,C",
        type_text="mapping of str to list of str",
    )
    missing: Sequence[str] = declare_option(
        (), "Reading", "Another spelling of a missing cell, such as -1.", "TEXT", is_list=True
    )
    decimal: str | None = declare_option(
        None, "Reading", "The decimal mark: a point or a comma.", "MARK", choices=(".", ",")
    )
    date_order: str | None = declare_option(
        None,
        "Reading",
        "Either dmy or mdy, for dates such as 01/02/2024.",
        "ORDER",
        choices=("dmy", "mdy"),
    )
    encoding: str | None = declare_option(None, "Reading", "The encoding of a text file.", "NAME")
    sheet: str | None = declare_option(None, "Reading", "The sheet of a workbook.", "NAME")
