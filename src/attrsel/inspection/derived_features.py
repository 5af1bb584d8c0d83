"""Selected attributes that are computed from dropped ones, so that dropping those saves nothing."""

import numpy as np

from attrsel.data.dataset import Dataset
from attrsel.results.selection_records import DerivedRecord
from attrsel.screening.column_stats import (
    compute_entropy,
    estimate_rounding,
    find_intervals,
    shuffle_rows,
)
from attrsel.screening.findings import MIN_LOG_ODDS
from attrsel.screening.leakage.identities import find_identities, format_coverage
from attrsel.stats.association import compute_redundancy

MAX_SEARCHED = 24  # of the selected attributes, the most important first; each costs a search
MAX_SOURCES = 24  # among which a formula's terms are sought, the most correlated first
MAX_LOOKUP_SOURCES = 3  # likewise, for a look-up
MIN_ROW_FRACTION = 0.95  # on which the relation holds; the rest are typos


@np.errstate(all="ignore")  # The searches meet zeros, missing cells and overflows, and skip them.
def find_derived_attributes(
    data: Dataset, names: list[str], is_selected: np.ndarray, by_importance: np.ndarray
) -> list[DerivedRecord]:
    """Find a formula or lookup for each selected attribute, in the order `by_importance`."""
    if is_selected.all():
        return []
    data = data.take(shuffle_rows(data))
    searched = by_importance[:MAX_SEARCHED]
    records = []
    for index, r_squared in zip(searched.tolist(), compute_redundancy(data, searched), strict=True):
        closest = np.argsort(-r_squared, kind="stable")
        closest = closest[closest != index]
        if record := _find_formula(data, names, is_selected, index, closest):
            records.append(record)
            continue
        for source in closest[~is_selected[closest]][:MAX_LOOKUP_SOURCES].tolist():
            if _is_lookup(data, index, source):
                record = DerivedRecord(name=names[index], needs=[names[source]], formula=None)
                records.append(record)
                break
    return records


def _find_formula(
    data: Dataset, names: list[str], is_selected: np.ndarray, index: int, closest: np.ndarray
) -> DerivedRecord | None:
    sources = np.sort(closest[~data.is_nominal[closest]][:MAX_SOURCES])
    if data.is_nominal[index] or is_selected[sources].all():
        return None
    columns = [index, *sources.tolist()]
    values = data.values[:, columns][~np.isnan(data.values[:, index])]
    if not len(values):
        return None
    rounding = estimate_rounding(values)
    for identity in find_identities(values, rounding, only_for_target=True):
        formula = identity.formula
        used = [columns[column] for column in formula.columns[1:]]
        dropped = [names[column] for column in used if not is_selected[column]]
        # A part of a selected total is also that total less the other parts, but is not so derived.
        may_be_part = len(dropped) < len(used) and formula.coefficients.min() < 0
        is_derived = identity.derived in (0, None) and not may_be_part
        is_complete = identity.find_hits(values, rounding).mean() >= MIN_ROW_FRACTION
        if dropped and is_derived and is_complete and len(formula.coefficients) == 1:
            text = formula.format_expression([names[column] for column in columns])
            text += format_coverage(identity, values, rounding)
            return DerivedRecord(name=names[index], needs=dropped, formula=text)
    return None


def _is_lookup(data: Dataset, index: int, source: int) -> bool:
    """Test whether an attribute follows from `source`, as a region does from its town."""
    keys, values = data.values[:, [source, index]][~np.isnan(data.values[:, index])].T
    is_observed = ~np.isnan(keys)
    if is_observed.sum() <= MIN_ROW_FRACTION * len(keys):
        return False
    keys, values = keys[is_observed], values[is_observed]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    if not np.array_equal(values, values[first][inverse]):
        return False
    if not data.is_nominal[source]:
        return find_intervals(keys, values) is not None
    # The first row of each key proposes its value, and the others must confirm it.
    confirming = np.delete(values, first)
    return compute_entropy(np.unique(confirming, return_counts=True)[1]) >= 2 * MIN_LOG_ODDS
