"""Opening, decompressing and decoding files."""

import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import pytest
from generated import make_projects

import attrsel
from attrsel.data import limits
from attrsel.io.formats.registry import OUTPUT_FORMATS

TEXT = "size,tool\n1,a\n2,b\n"


def make_zip(members):
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return Path("t.zip").read_bytes()


@pytest.mark.parametrize(
    "compress",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        lambda text: make_zip({"t.csv": text}),
        lambda text: make_zip({"data/": "", "data/t.csv": text, "__MACOSX/data/._t.csv": "junk"}),
    ],
)
def test_compressed_table_read(read, compress):
    assert read(compress(TEXT.encode()), "packed").equals(read(TEXT))


def test_archive_error_lists_members(read):
    with pytest.raises(attrsel.InputError, match=r"archive of 'a\.csv', 'b\.csv'"):
        read(make_zip({"a.csv": TEXT, "b.csv": TEXT}))


def test_encoding_option(read):
    assert read("город,n\nМосква,1\n".encode("cp1251"), encoding="cp1251")["город"][0] == "Москва"


def test_absent_file_error_names_path(tmp_path):
    with pytest.raises(attrsel.InputError, match=r"absent\.csv"):
        attrsel.read_table(tmp_path / "absent.csv")


def test_size_limit_counts_decompressed_bytes(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(attrsel.InputError, match="1,000 bytes"):
        read(gzip.compress(b"a,b\n" + b"1,2\n" * 1000), "table.csv.gz")


@pytest.mark.parametrize("format", OUTPUT_FORMATS)
def test_compressed_formats_read_within_limits(format, monkeypatch):
    attrsel.write_table(make_projects(), f"t.{format}")
    Path("packed.gz").write_bytes(gzip.compress(Path(f"t.{format}").read_bytes()))
    assert attrsel.read_table("packed.gz").shape == (80, 6)
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    with pytest.raises(attrsel.InputError, match="the limit is 100"):
        attrsel.read_table("packed.gz")


@pytest.mark.parametrize("format", ["xlsx", "parquet"])
def test_truncated_file_raises_input_error(format):
    attrsel.write_table(make_projects(), file := Path(f"t.{format}"))
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(attrsel.InputError, match="Cannot read"):
        attrsel.read_table(file)


@pytest.mark.parametrize("sign", ["€", "≥", "™", "µ", "→", "Ã©", "½"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_not_decoded_as_code_page(read, sign, encoding):
    frame = read(f"cost {sign},n\n1,2\n3,4\n".encode(encoding))
    assert (frame.columns[0], frame.attrs["notes"]) == (f"cost {sign}", [])


@pytest.mark.parametrize(
    "content", ["名前,n\n、あ,1\n".encode("shift_jis"), "\ufeffé,n\n".encode() + b"\xe9,1\n"]
)
def test_undecodable_text_error_names_encoding_option(read, content):
    with pytest.raises(attrsel.InputError, match="`encoding`"):
        read(content)
