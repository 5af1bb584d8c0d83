"""Size limits count real content, and are enforced in bounded memory."""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import attrsel
from attrsel.data import limits

TEXT = "size,tool\n1,a\n2,b\n"
PEAK_MEMORY_SCRIPT = """
import re, sys, attrsel
try:
    print(attrsel.read_table(sys.argv[1]).shape)
except attrsel.InputError as error:
    print(error)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def write_repeated_gzip(start, block, megabytes):
    """Write a small file that decompresses to `megabytes` of repeated `block`."""
    megabyte = gzip.compress(block * (1_000_000 // len(block)))
    Path("input").write_bytes(gzip.compress(start) + megabyte * megabytes)


def write_distant_cell():
    book = openpyxl.Workbook()
    for row in range(30):
        book.active.append([f"c{n}" if row == 0 else row * n for n in range(40)])
    book.active["A1000000"] = 1
    book.save("input")


@pytest.mark.parametrize(
    "text",
    [
        TEXT + "\n" * 50,
        TEXT + ",\r\n" * 50,
        TEXT.replace("1,a", '1,"' + "a,\n" * 50 + '"'),
        "@relation r\n@attribute a numeric\n@attribute b string\n@data\n1,a\n2,b\n" + "% c\n" * 50,
    ],
)
def test_row_limit_counts_only_data_rows(read, monkeypatch, text):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    assert len(read(text)) == 2
    with pytest.raises(attrsel.InputError, match="the limit is 2"):
        read(text + "3,c\n4,d\n")


@pytest.mark.parametrize("line_end", ["\n", "\r"])
@pytest.mark.parametrize("rows_above", [0, 1, 30])
def test_line_length_measured_across_chunks(read, monkeypatch, line_end, rows_above):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 100)
    monkeypatch.setattr(limits, "CHUNK_BYTES", 32)
    lines = ["n,note", *["1,a"] * rows_above, "2," + "x" * 98, "3,b"]
    assert len(read(line_end.join(lines))) == rows_above + 2
    with pytest.raises(attrsel.InputError, match="over 100 bytes long"):
        read(line_end.join(lines).replace("2,", "22,"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: write_repeated_gzip(b"a,b\n", b"x", 3_000), "bytes long, which is the limit"),
        (lambda: write_repeated_gzip(b"", b"1,", 300), "the limit"),
        (lambda: write_repeated_gzip(b"a,b\n", b"1,2\n", 1_500), "rows and the limit is"),
        (lambda: write_repeated_gzip(b"", b"1," * 499 + b"1\n", 1_500), "cells and the limit is"),
        (write_distant_cell, "(29, 40)"),
    ],
)
def test_oversized_input_has_bounded_memory(make, expected):
    make()
    output = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY_SCRIPT, "input"], text=True)
    message, peak_kilobytes = output.splitlines()
    assert expected in message and int(peak_kilobytes) < 700_000


def test_cell_limit_excludes_arff_header(monkeypatch):
    attrsel.write_table(pd.DataFrame(np.ones((2, 20))), "wide.arff")
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    assert attrsel.read_table("wide.arff").shape == (2, 20)
