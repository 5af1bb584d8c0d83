"""Read delimited text, and write CSV or TSV that a spreadsheet opens unchanged."""

import csv
import io
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from attrsel.data import limits
from attrsel.data.conversion import make_default_names
from attrsel.data.schema import EXPONENT
from attrsel.io.columns import RawTable, TextColumn, format_column
from attrsel.io.files import Buffer, to_utf8
from attrsel.io.formats import FileFormat
from attrsel.io.formats.text_limits import FILLER_BYTES, SEPARATORS, check_text_size
from attrsel.io.layout import HEAD_ROWS, NUMBER, find_header
from attrsel.io.options import ReadOptions
from attrsel.io.parsing.text import has_match
from attrsel.utils.exceptions import InputError
from attrsel.utils.monitor import Notice

# A spreadsheet would run text that starts so, unless it is a signed amount. An apostrophe in front
# stops that. Text that has such apostrophes of its own gets one more, so the reader can drop one.
_FORMULA_START = r"'*(?:\s*[=@+-]|[\t\r])"
_NOT_PLAIN = r"[^\w.-]|^-.*[^\d.]"  # Most columns have no such cell, and need one pass only.
_SIGNED_AMOUNT = rf"^\s*[+-](?:[\d.,\p{{Sc}} ]*{EXPONENT} ?%?|inf)$"
CELLS_PER_BLOCK = 1_000_000  # So that a large table is never held as one text.
MIN_ROWS_PER_BLOCK = 100
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t -~])"?[,;]*\r?\n', re.IGNORECASE)
_SNIFFED_BYTES = 1 << 16
# The header is sought among this many cells, or among this many rows if they are longer.
_HEAD_CELLS = 40_000
_MIN_HEAD_ROWS = 8
_FIELD_LIMIT_LOCK = threading.Lock()
# Arrow reads in blocks, each of which must be longer than any row.
_BLOCK_BYTES = 1 << 22
_LARGE_BLOCK_BYTES = 1 << 30
_MAY_BE_GUARDED = re.compile(rb"'\s*[=@+\t\r-]")


def read_delimited(data: Buffer, options: ReadOptions) -> RawTable:
    """Read delimited text, with every column as text."""
    notes: list[Notice] = []
    data = _strip_trailing_empty_rows(to_utf8(data, options.encoding, notes))
    if declared := _SEPARATOR_LINE.match(data):
        separator = declared[1].decode()
        data = b"\n" + data[declared.end() :]  # The empty line keeps the line numbers.
    else:
        separator = _find_separator(data)
    with _allow_long_fields():
        rows, last_lines = _read_head(data, separator)
        if _has_row_names(data, separator, rows):
            notes.append(Notice("header_lacks_row_name"))
            rows[0].insert(0, "row_name")
        names, start = find_header(rows, notes)
        columns = _read_regular(data, separator, last_lines[start - 1] if start else 0, len(names))
        if columns is None:
            padded = pa.py_buffer(_pad_rows(data, separator, start, len(names), notes))
            quoted = arrow_csv.ParseOptions(newlines_in_values=True)
            columns = parse_columns(padded, [pa.string()] * len(names), quoted, _LARGE_BLOCK_BYTES)
    if data.find(b"'", 0) >= 0 and _MAY_BE_GUARDED.search(data):
        names = _strip_formula_guards(pa.array(names)).to_pylist()
        columns = list(map(_strip_formula_guards, columns))
    return RawTable(names, list(map(TextColumn, columns)), notes, separator, is_grid=True)


def _has_row_names(data: Buffer, separator: str, rows: list[list[str]]) -> bool:
    """Test for the layout of R's write.table, whose header omits the column of row names."""
    header, *body = rows or [[]]
    body = [cells for cells in body if cells]
    if len(header) < 2 or not body or any(len(cells) != len(header) + 1 for cells in body):
        return False
    # Between commas, an extra cell is more often a decimal comma. R quotes the names.
    is_plausible = separator != "," or re.match(rb'[^\n]*\n"', data) is not None
    has_unique_names = len({cells[0] for cells in body}) == len(body)
    return is_plausible and has_unique_names and any(cells[-1].strip() for cells in body)


def _strip_trailing_empty_rows(data: Buffer) -> Buffer:
    """Remove the empty rows, up to a million, that a spreadsheet may save under the table."""
    if data[-_SNIFFED_BYTES:].strip(FILLER_BYTES):
        return data
    filled = bytes(data).rstrip(FILLER_BYTES)
    rest_of_line = re.compile(rb"[^\r\n]*").match(data, len(filled))
    return filled + (rest_of_line[0] if rest_of_line else b"") + b"\n"


@contextmanager
def _allow_long_fields() -> Iterator[None]:
    """Raise the csv module's field size limit, which is global to the process."""
    with _FIELD_LIMIT_LOCK:
        previous_limit = csv.field_size_limit(limits.MAX_LINE_BYTES)
        try:
            yield
        finally:
            csv.field_size_limit(previous_limit)


def _iter_rows(data: Buffer, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's last line number, and its cells."""
    lines = io.TextIOWrapper(pa.BufferReader(data), encoding="utf-8", errors="replace", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 0
    try:
        for cells in reader:
            line = reader.line_num
            yield line, cells
    except csv.Error as error:
        advice = "Look for an unclosed quote mark"
        raise InputError(f"Cannot read the row at line {line + 1}: {error}. {advice}.") from error


def _read_head(data: Buffer, separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the rows in which to search for the header, and the last line number of each."""
    rows, last_lines, cell_count = [], [], 0
    for line, cells in islice(_iter_rows(data, separator, strict=False), HEAD_ROWS):
        rows.append(cells)
        last_lines.append(line)
        cell_count += min(len(cells), _HEAD_CELLS // _MIN_HEAD_ROWS)
        if cell_count >= _HEAD_CELLS:
            break
    return rows, last_lines


def _find_separator(data: Buffer) -> str:
    """Find the separator that splits the most lines into the same number of cells."""
    lines = data[: max(_SNIFFED_BYTES, 4 * data.find(b"\n", 0))]
    unquoted = re.sub(rb'"[^"]*"', b"", lines).splitlines()[:HEAD_ROWS]

    def count_agreeing(separator: str) -> int:
        counts = Counter(line.count(separator.encode()) for line in unquoted)
        return max((lines for count, lines in counts.items() if count), default=0)

    # Of equally regular separators the more frequent wins, not counting what may be decimal commas.
    sample = re.sub(rb"(?<=\d),(?=\d)", b"", b"".join(unquoted[:2]))
    best = max(SEPARATORS, key=lambda mark: (count_agreeing(mark), sample.count(mark.encode())))
    if not count_agreeing(best):
        return ","
    # Under a header of one name, commas that are all within numbers are decimal marks.
    is_one_name = best == "," and not count_agreeing(";") and b"," not in unquoted[0]
    if is_one_name and all(re.fullmatch(rb"[^,]*|\W*[\d.]+,\d+\D*", line) for line in unquoted):
        return ";"
    return best


def _read_regular(
    data: Buffer, separator: str, skipped_lines: int, width: int
) -> list[pa.ChunkedArray] | None:
    """Read rows of `width` cells with plain quoting. This fast path returns None for any others."""
    if is_quoted := data.find(b'"', 0) >= 0:
        data = bytes(data)
        if data.count(b'"') % 2 or f'{separator} "'.encode() in data:
            return None
    skipped = re.match(rb"(?:[^\r\n]*+(?:\r\n|\r|\n|\Z)){%d}" % skipped_lines, data)
    body = pa.py_buffer(data)[skipped.end() if skipped else 0 :]
    options = arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=is_quoted)
    try:
        columns = parse_columns(body, [pa.string()] * width, options)
    except pa.ArrowInvalid:
        return None
    # A cell with a line break and a whole row of separators may be several joined rows.
    pattern = rf"(?s)^(?:[^{re.escape(separator)}]*{re.escape(separator)}){{{min(width - 1, 20)}}}"
    if is_quoted and len(columns[0]) + skipped_lines != bytes(data).count(b"\n"):
        for column in columns:
            if has_match(column.filter(pc.match_substring_regex(column, "[\r\n]")), pattern):
                return None
    return columns


def parse_columns(
    body: pa.Buffer,
    types: list[pa.DataType],
    options: arrow_csv.ParseOptions,
    block_size: int = _BLOCK_BYTES,
    nulls: Sequence[str] = (),
) -> list[pa.ChunkedArray]:
    """Parse regular rows of UTF-8 text. Unquoted `nulls` are missing. Raises ArrowInvalid."""
    if not body.size:
        return [pa.chunked_array([], column_type) for column_type in types]
    names = make_default_names(len(types))
    # Each block gives a chunk of every column, so wide tables need large blocks.
    block_size = max(block_size, len(types) << 13)
    reading = arrow_csv.ReadOptions(column_names=names, block_size=block_size)
    conversion = arrow_csv.ConvertOptions(check_utf8=False, quoted_strings_can_be_null=False)
    conversion.column_types = dict(zip(names, types, strict=True))
    conversion.null_values = nulls
    conversion.strings_can_be_null = bool(nulls)
    return arrow_csv.read_csv(pa.BufferReader(body), reading, options, conversion).columns


def _check_quotes(last_line: int, cells: list[str], separator: str, width: int) -> None:
    """Raise if quote marks have joined lines that are each a complete row."""
    lines = re.split(r"\r\n?|\n", separator.join(cells))
    rows = [line.split(separator) for line in lines if line]
    if len(rows) < 2 or width < 2 or any(len(row) != width for row in rows):
        return
    # Two lines may be an address, unless they have their numbers in the same columns.
    first, last = ([bool(NUMBER.fullmatch(cell)) for cell in row] for row in (rows[0], rows[-1]))
    if len(rows) > 2 or (first == last and any(first)):
        raise InputError(
            f"A quote mark on line {last_line - len(lines) + 1} makes one cell of all up to line "
            f"{last_line}. Remove it, or put quote marks around the cell and double those in it."
        )


def _pad_rows(data: Buffer, separator: str, start: int, width: int, notes: list[Notice]) -> bytes:
    """Write the rows from index `start` as CSV, with `width` cells each."""
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_ALL, lineterminator="")
    short_lines = []
    comments = []
    cell_count = padding_count = previous_line = 0
    is_unbalanced = bytes(data).count(b'"') % 2 == 1
    for line, cells in islice(_iter_rows(data, separator, strict=is_unbalanced), start, None):
        if line > previous_line + 1:
            _check_quotes(line, cells, separator, width)
        previous_line = line
        cell_count += len(cells)
        if len(cells) != width:
            if not "".join(cells).strip():
                continue
            if cells[0].startswith("#") or (len(cells) == 1 and width > 2):
                comments.append(separator.join(cells))
                continue
            if "".join(cells[width:]).strip():
                raise InputError(
                    f"Line {line} has {len(cells)} cells but the header has {width}. Put quote "
                    f"marks around any cell that contains {separator!r}, or name every column."
                )
            if len(cells) < width:
                short_lines.append(line)
                padding_count += width - len(cells)
            if limits.is_too_sparse(padding_count, cell_count):
                raise InputError(
                    f"The header has {width:,} names, but the rows from line {short_lines[0]} have "
                    f"far fewer cells. The limit is {limits.MAX_EMPTY_CELLS:,} absent cells."
                )
        writer.writerow(cells[:width])
        output.write("," * (width - len(cells)) + "\n")
    if comments:
        notes.append(Notice("comment_lines_skipped", lines=comments))
    if short_lines:
        notes.append(Notice("short_rows_padded", count=len(short_lines), line=short_lines[0]))
    return output.getvalue().encode()


def _strip_formula_guards(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, f"^'({_FORMULA_START})", r"\1")


def format_csv(frame: pd.DataFrame, separator: str = ",") -> str:
    """Format the table without its index, and guard text that a spreadsheet would run."""
    header, columns = _format_table(frame, separator)
    return "".join([header, *_iter_blocks(columns, separator)])


def write_csv(frame: pd.DataFrame, path: Path, separator: str = ",") -> None:
    header, columns = _format_table(frame, separator)
    are_ascii = (pc.all(pc.string_is_ascii(column), min_count=0).as_py() for column in columns)
    is_ascii = header.isascii() and all(are_ascii)
    # Without a mark, Excel takes UTF-8 for a code page, and a file that starts with ID for SYLK.
    encoding = "utf-8" if is_ascii and not header.startswith("ID") else "utf-8-sig"
    with path.open("w", encoding=encoding, newline="") as file:
        file.write(header)
        file.writelines(_iter_blocks(columns, separator))


def _format_table(frame: pd.DataFrame, separator: str) -> tuple[str, list[pa.Array]]:
    """Return the header line, and each column's fields."""
    names = _escape_fields(pa.array(map(str, frame.columns), pa.string()), separator)
    columns = [_format_fields(column, separator) for _, column in frame.items()]
    return separator.join(names.to_pylist()) + "\n", columns


def _format_fields(column: pd.Series, separator: str) -> pa.Array:
    texts = format_column(column)
    if column.dtype.kind not in "iufbM":
        return _escape_fields(texts, separator)
    if column.dtype.kind == "f" and not has_match(texts, "[.en]"):
        return pc.binary_join_element_wise(texts, ".0", "")  # Other readers then see floats too.
    return texts


def _escape_fields(texts: pa.Array, separator: str) -> pa.Array:
    if not has_match(texts, _NOT_PLAIN):
        return texts
    is_formula = pc.match_substring_regex(texts, f"^{_FORMULA_START}")
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(texts, _SIGNED_AMOUNT))
    if pc.any(is_formula).as_py():
        texts = pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
    # Excel in much of Europe splits at a semicolon, and would run what follows one.
    needs_quotes = pc.match_substring_regex(texts, f'[{separator};"\r\n]|^ ')
    if not pc.any(needs_quotes).as_py():
        return texts
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, texts)


def _iter_blocks(columns: list[pa.Array], separator: str) -> Iterator[str]:
    if not columns:
        return
    # A single column needs quotes for a missing value, since an empty line would be no row.
    options = pc.JoinOptions("replace", null_replacement='""' if len(columns) == 1 else "")
    n_rows = max(MIN_ROWS_PER_BLOCK, CELLS_PER_BLOCK // len(columns))
    for first in range(0, len(columns[0]), n_rows):
        block = [column[first : first + n_rows] for column in columns]
        lines = pc.binary_join_element_wise(*block, separator, options=options)
        yield "\n".join([*lines.to_pylist(), ""])


write_tsv = partial(write_csv, separator="\t")

FORMAT = FileFormat(read_delimited, check_text_size, {"csv": write_csv, "tsv": write_tsv}, "text")
