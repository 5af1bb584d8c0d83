"""`inspect`: how each column was read, and what screening would exclude."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from attrsel.config import TableConfig
from attrsel.data.conversion import encode_column
from attrsel.data.schema import Attribute, drop_attrs, infer_attributes
from attrsel.io.columns import format_column
from attrsel.io.read import get_table_name
from attrsel.io.table import Table
from attrsel.preparation.arrays import merge_arrays
from attrsel.preparation.table import load_source, prepare_data
from attrsel.report.sections.columns import INSPECT_REPORT
from attrsel.results.inspection import ColumnRecord, InspectResult, InspectSummary
from attrsel.studies.records import get_table_fields
from attrsel.utils.exceptions import InputError
from attrsel.utils.monitor import RunMonitor
from attrsel.utils.options import expand_config

MAX_LEVELS = 100  # An identifier has one for each row.
N_BINS = 16


@expand_config(TableConfig)
def inspect(config: TableConfig) -> InspectResult:
    """Show how each column is read, and what screening would exclude.

    An error that would stop a study is reported instead of raised.

    Parameters
    ----------
    table : str, path-like, DataFrame or other table
        A file, "example:NAME", or a table in memory.
    {options}

    Returns
    -------
    InspectResult
        Each column's kind, missing share, range or levels, distribution and role.

    Examples
    --------
    >>> import attrsel
    >>> attrsel.inspect("example:wine").attributes.loc["alcohol", "kind"]
    'numeric'
    """
    config = merge_arrays(config)
    return InspectResult(run_inspection(config, load_source(config.table, config)), INSPECT_REPORT)


def run_inspection(config: TableConfig, source: Table) -> InspectSummary:
    frame = _restore_ignored_columns(source)
    attributes = {attribute.name: attribute for attribute in infer_attributes(frame)}
    monitor = RunMonitor()
    problem = None
    try:
        table = prepare_data(config, monitor, source)
    except InputError as error:
        name = get_table_name(config.table)
        fields: dict[str, Any] = {"data": name, "rows": len(frame), "target": None, "excluded": {}}
        monitor.notices, problem = source.get_notes(), str(error)
    else:
        fields = get_table_fields(table)
        for attribute in table.attributes:  # Integer categories are known only now.
            if attribute.kind == "nominal" and attributes[attribute.name].kind == "numeric":
                attributes[attribute.name] = attribute
    columns = [_build_column_record(frame[name], attributes[name]) for name in attributes]
    notes = list(map(str, monitor.notices))
    return InspectSummary(**fields, notes=notes, problem=problem, columns=columns)


def _restore_ignored_columns(source: Table) -> pd.DataFrame:
    frame = drop_attrs(source.frame)
    ignored = {name: _parse_ignored(source, name) for name in source.names if name not in frame}
    return pd.concat([frame, pd.DataFrame(ignored)], axis=1)[source.names] if ignored else frame


def _parse_ignored(source: Table, name: str) -> pd.Series:
    """Fall back on labels, since a column may be ignored because it cannot be parsed."""
    with suppress(InputError):
        column = source.infer_column(name)
        infer_attributes(column.to_frame())
        return column
    texts = format_column(source.get_original_cells([name], "text")[name]).to_pylist()
    return pd.Series(texts, dtype=object).replace("", None).astype("category")


def _build_column_record(column: pd.Series, attribute: Attribute) -> ColumnRecord:
    if attribute.kind == "numeric":  # It may be infinite, which encoding rejects.
        values = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        values = encode_column(column, attribute)
    observed = values[~np.isnan(values)]
    has_levels = attribute.kind in ("nominal", "ordinal")
    if has_levels:
        counts = np.bincount(observed.astype(np.intp), minlength=len(attribute.levels))
    else:
        counts = _compute_histogram(observed[np.isfinite(observed)])
    return ColumnRecord(
        name=attribute.name,
        kind=attribute.kind,
        missing_share=1 - len(observed) / len(column),
        n_levels=len(attribute.levels) if has_levels else None,
        levels=list(attribute.levels[:MAX_LEVELS]) if has_levels else None,
        range=None if has_levels else _compute_range(column, observed, attribute),
        counts=counts[:MAX_LEVELS].tolist(),
    )


def _compute_histogram(values: np.ndarray) -> np.ndarray:
    """Count in `N_BINS` equal bins. NumPy's function rejects a very narrow or very wide range."""
    if not len(values):
        return np.zeros(0, np.intp)
    offsets = values / 2 - values.min() / 2  # Halving prevents an overflow.
    bins = (offsets / (offsets.max() or 1) * N_BINS).astype(np.intp)
    return np.bincount(np.minimum(bins, N_BINS - 1), minlength=N_BINS)


def _compute_range(
    column: pd.Series, observed: np.ndarray, attribute: Attribute
) -> list[float | str]:
    if not len(observed):
        return []
    if attribute.kind == "date":
        return [end.isoformat().removesuffix("T00:00:00") for end in (column.min(), column.max())]
    ends = float(observed.min()), float(observed.max())
    return [end if math.isfinite(end) else str(end) for end in ends]  # JSON has no infinity.
