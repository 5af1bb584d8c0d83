"""Open and decompress a file or standard input, and decode its text."""

import bz2
import gzip
import io
import lzma
import mmap
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from math import inf
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np

from attrsel.data.limits import CHUNK_BYTES, check_bytes
from attrsel.utils.exceptions import InputError, format_option, quote_items
from attrsel.utils.monitor import Notice

ZIP_MAGIC_BYTES = b"PK\x03\x04"
# Input up to this size is buffered at once. Larger input is first measured, a chunk at a time.
MAX_BUFFERED_BYTES = 1 << 28

_START_BYTES = 1 << 20  # enough to detect the format
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
_DEFAULT_ENCODINGS = ("utf-8", "windows-1252")  # in order, unless a byte-order mark names one
# zipfile raises RuntimeError for a password, and its subclass for an unknown compression.
_READ_ERRORS = OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile


Buffer = bytes | mmap.mmap


def strip_archive_suffix(path: str) -> str:
    return re.sub(r"\.(gz|bz2|xz|zip)$", "", path, flags=re.IGNORECASE)


@contextmanager
def open_table(path: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield the name and seekable stream of the decompressed file, or of standard input for "-"."""
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = sys.stdin.buffer
            if path != "-":
                stream = stack.enter_context(Path(path).expanduser().open("rb"))
            if path == "-" or not stream.seekable():
                spool = stack.enter_context(SpooledTemporaryFile(MAX_BUFFERED_BYTES))
                stream = _copy_stream(stream, spool)
            check_bytes(stream.seek(0, io.SEEK_END))
            name, decompressed = _decompress(path, stream)
            if decompressed is not stream:  # Buffered, a small file is decompressed only once.
                stream = _copy_stream(decompressed, io.BytesIO(), MAX_BUFFERED_BYTES)
            yield name, stream
    except _READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Check the path and the file.") from error


def read_start(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(_START_BYTES)
    stream.seek(0)
    return start


def read_contents(stream: IO[bytes], can_map: bool) -> Buffer:
    is_file = isinstance(stream, io.BufferedReader)
    if can_map and is_file and stream.seek(0, io.SEEK_END) >= _START_BYTES:
        with suppress(OSError):  # Copying a large file takes a third as long as parsing it.
            return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    stream.seek(0)
    return stream.read()


def _copy_stream(source: IO[bytes], destination: IO[bytes], max_bytes: float = inf) -> IO[bytes]:
    """Return the filled `destination`, or `source` if that is longer than `max_bytes`."""
    while chunk := source.read(CHUNK_BYTES):
        check_bytes(destination.tell() + len(chunk))
        destination.write(chunk)
        if destination.tell() > max_bytes:
            return source
    return destination


def _decompress(path: str, stream: IO[bytes]) -> tuple[str, IO[bytes]]:
    start = read_start(stream)
    for magic_bytes, decompress in _DECOMPRESSORS.items():
        if re.match(magic_bytes, start):
            return strip_archive_suffix(path), decompress(stream)
    if not (start.startswith(ZIP_MAGIC_BYTES) and zipfile.is_zipfile(stream)):
        return path, stream
    archive = zipfile.ZipFile(stream)
    if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
        return path, stream
    # Directories do not count, nor the hidden files that macOS adds.
    names = [name for name in archive.namelist() if re.search(r"(^|/)[^./][^/]*$", name)]
    if len(names) != 1:
        contents = quote_items(names) or "nothing"
        raise InputError(f"{path} is an archive of {contents}. Extract it, and name one table.")
    check_bytes(archive.getinfo(names[0]).file_size)
    return names[0], archive.open(names[0])


def to_utf8(data: Buffer, encoding: str | None, notes: list[Notice]) -> Buffer:
    """Convert text to UTF-8 without a byte-order mark."""
    if encoding:
        try:
            return str(data, encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            option = format_option("encoding", encoding)
            raise InputError(f"Cannot read the text: {error}. Check {option}.") from error
    if np.frombuffer(data, np.uint8).max(initial=0) < 128:
        return data
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(bytes(data), user_encodings=_DEFAULT_ENCODINGS)
    marked_encoding = text.detector.sniffed_encoding
    usable = (marked_encoding,) if marked_encoding else _DEFAULT_ENCODINGS
    if text.original_encoding not in usable or text.contains_replacement_characters:
        raise InputError(
            "The file is not UTF-8, UTF-16 or Windows-1252 text. "
            f"Name its encoding with {format_option('encoding')}, or save it as CSV."
        )
    if text.original_encoding == "windows-1252":
        notes.append(Notice("read_as_windows_1252"))
    return str(text.unicode_markup).encode()
