"""Size limits on input tables."""

from attrsel.utils.exceptions import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 200_000_000
MAX_EMPTY_CELLS = 20_000_000  # implied by a sparse file, beyond ten per stored cell
MAX_BYTES = 2_000_000_000
MAX_LINE_BYTES = 20_000_000  # 200 for each of MAX_COLUMNS
CHUNK_BYTES = 1 << 22  # the buffer size for input whose size is not yet checked


def check_shape(n_rows: int, n_columns: int, is_complete: bool = True) -> None:
    """Raise InputError for too large a table. Unless `is_complete`, the counts are lower bounds."""
    for count, limit, unit in (
        (n_rows, MAX_ROWS, "rows"),
        (n_columns, MAX_COLUMNS, "columns"),
        (n_rows * n_columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"The table has {'' if is_complete else 'at least '}{count:,} {unit} and the "
                f"limit is {limit:,}. Use a sample of its rows or fewer columns."
            )


def is_too_sparse(implied_count: int, stored_count: int) -> bool:
    return implied_count > MAX_EMPTY_CELLS + 10 * stored_count


def check_bytes(size: int) -> None:
    """Raise InputError if the decompressed `size` exceeds MAX_BYTES."""
    if size > MAX_BYTES:
        raise InputError(describe_byte_limit())


def describe_byte_limit() -> str:
    return (
        f"The input holds over {MAX_BYTES:,} bytes, which is the limit. "
        "Use a sample of its rows or fewer columns."
    )
