"""The column by which people refer to a table's rows, such as a project's name or number."""

import numpy as np
import pandas as pd

from attrsel.io.table import Table
from attrsel.model.base import BaseModel
from attrsel.screening.column_names import KEY_NAME, has_pattern
from attrsel.screening.identifiers import MIN_UNIQUE_FRACTION, is_sequence

MAX_CANDIDATES = 50  # Identifiers are among a table's first columns.


def find_row_identifier(model: BaseModel, table: Table) -> str | None:
    """Find a column of distinct values that `model` does not use.

    One that is named like a key comes first, and then any of labels or consecutive integers.
    """
    used = {name.casefold() for name in (*model.selected, model.target.name)}
    names = [name for name in table.names if name.casefold() not in used][:MAX_CANDIDATES]
    names.sort(key=lambda name: not has_pattern(name, KEY_NAME))
    for name in names:
        cells = table.get_original_cells([name])[name]
        is_distinct = cells.dropna().astype(str).nunique() >= max(
            MIN_UNIQUE_FRACTION * len(cells), 1
        )
        if is_distinct and (has_pattern(name, KEY_NAME) or _has_identifier_values(cells.dropna())):
            return name
    return None


def _has_identifier_values(cells: pd.Series) -> bool:
    if cells.dtype.kind in "iuf":
        return is_sequence(np.unique(cells.to_numpy(float)))
    # Amounts such as "$1,200" and "12 kg" do not start with a letter.
    return all(str(cell).lstrip()[:1].isalpha() for cell in cells)
