"""Check text against the size limits, with only one chunk in memory."""

import re
from statistics import median_low
from typing import IO

import numpy as np

from attrsel.data import limits
from attrsel.utils.exceptions import InputError

SEPARATORS = "\t;|,"  # On a tie the comma loses: it may be a decimal mark.
FILLER_BYTES = SEPARATORS.encode() + b" \r\n\0"  # those of an empty line; UTF-16 has zero bytes

_SAMPLED_BYTES = 1 << 16
_SAMPLED_LINES = 50
_DECLARATION = re.compile(rb"^[@%].*", re.MULTILINE)  # ARFF's header and comments
_NEWLINE, _QUOTE = b'\n"'


def check_text_size(stream: IO[bytes]) -> None:
    """Raise if the text exceeds a limit. Empty lines and line breaks within quotes are not rows."""
    stream.seek(0)
    n_columns = _count_columns(stream.read(limits.CHUNK_BYTES))
    limits.check_shape(0, n_columns)
    if not _can_exceed_limits(stream, n_columns):
        return
    n_rows = -1  # The header does not count.
    n_bytes = partial_length = n_quotes = 0
    stream.seek(0)
    while chunk := stream.read(limits.CHUNK_BYTES):
        chunk += stream.readline(limits.CHUNK_BYTES)
        n_bytes += len(chunk)
        limits.check_bytes(n_bytes)
        partial_length = _check_line_lengths(chunk, partial_length)
        n_rows += _count_rows(chunk, starts_in_quotes=n_quotes % 2 == 1)
        n_quotes += chunk.count(b'"')
        limits.check_shape(n_rows, n_columns, is_complete=False)


def _can_exceed_limits(stream: IO[bytes], n_columns: int) -> bool:
    """Estimate from a sample of each chunk, so that most files are read only once."""
    max_rows = min(limits.MAX_ROWS, limits.MAX_CELLS / max(n_columns, 1))
    estimated_rows = 0.0
    start = stream.seek(0)
    while sample := stream.read(min(_SAMPLED_BYTES, limits.CHUNK_BYTES)):
        if b"\r" not in sample:
            sample += stream.readline(limits.CHUNK_BYTES - len(sample))
        n_lines = sample.count(b"\n") or sample.count(b"\r")
        n_chunk_bytes = limits.CHUNK_BYTES if stream.read(1) else len(sample)
        if not sample.startswith((b"@", b"%")):
            estimated_rows += n_lines * n_chunk_bytes / len(sample)
        # Samples are rough, so half the limit triggers an exact count.
        if not n_lines or estimated_rows > max_rows / 2 or start > limits.MAX_BYTES:
            return True
        start += limits.CHUNK_BYTES
        stream.seek(start)
    return False


def _check_line_lengths(chunk: bytes, partial_length: int) -> int:
    """Return the length of the chunk's unfinished line, given that of the previous chunk's."""
    line_end = b"\n" if b"\n" in chunk else b"\r"
    start = -partial_length
    while len(chunk) - start > limits.MAX_LINE_BYTES:
        end = chunk.rfind(line_end, max(start, 0), start + limits.MAX_LINE_BYTES + 1)
        if end < 0:
            raise InputError(
                f"A line of the file is over {limits.MAX_LINE_BYTES:,} bytes long, which is the "
                "limit. Each row of a table needs a line of its own."
            )
        start = end + 1
    last_end = chunk.rfind(line_end)
    return len(chunk) - (last_end + 1 if last_end >= 0 else -partial_length)


def _count_columns(chunk: bytes) -> int:
    """Count the cells of the median line, without trailing empty ones; 0 if there is no line."""
    sample = chunk[: max(_SAMPLED_BYTES, 4 * chunk.find(b"\n"))]
    unquoted = re.sub(rb""""[^"]*"|'[^'\n]*'""", b"x", _DECLARATION.sub(b"", sample))
    lines = (line.rstrip(FILLER_BYTES) for line in unquoted.splitlines())
    if not (filled := [line for line in lines if line][:_SAMPLED_LINES]):
        return 0
    return 1 + max(median_low(line.count(byte) for line in filled) for byte in SEPARATORS.encode())


def _count_rows(chunk: bytes, starts_in_quotes: bool) -> int:
    if b"\n" not in chunk:
        chunk = chunk.replace(b"\r", b"\n")
    if b"@" in chunk[:_SAMPLED_BYTES]:
        chunk = _DECLARATION.sub(b"", chunk)
    filled = np.frombuffer(chunk.translate(None, FILLER_BYTES.replace(b"\n", b"")) + b"\n", "u1")
    is_newline = filled == _NEWLINE
    ends_row = is_newline[1:] & ~is_newline[:-1]
    if starts_in_quotes or _QUOTE in chunk:
        ends_row &= np.logical_xor.accumulate(filled == _QUOTE)[1:] == starts_in_quotes
    return int(np.count_nonzero(ends_row))
