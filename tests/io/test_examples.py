import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pooch
import pytest
from sklearn import datasets

from attrsel import InputError, read_table
from attrsel.io.examples import EXAMPLES, Example

TABLE = b"size,effort\n1,2\n3,4\n"


@pytest.mark.parametrize(
    ("name", "shape", "first"),
    [
        ("cancer", (569, 31), "malignant"),
        ("wine", (178, 14), "class_0"),
        ("progression", (442, 11), 151),
    ],
)
def test_bundled_examples(name, shape, first):
    frame = read_table(f"example:{name}")
    assert (frame.shape, frame[EXAMPLES[name].target][0]) == (shape, first)


@pytest.mark.parametrize("name", [name for name, example in EXAMPLES.items() if example.file])
def test_public_examples_match_catalogue(public_data, name):
    example = EXAMPLES[name]
    assert hashlib.sha256((public_data / example.file).read_bytes()).hexdigest() == example.sha256
    assert {example.target, *example.excluded} <= set(read_table(f"example:{name}"))


def test_unknown_example_error_lists_names():
    with pytest.raises(InputError, match="desharnais"):
        read_table("example:nothing")


@pytest.fixture
def served_path(tmp_path, monkeypatch):
    """The file behind example:own, on a loopback server."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    url = f"http://127.0.0.1:{server.server_port}/own.csv"
    example = Example("effort", "us", (), "own.csv", url, hashlib.sha256(TABLE).hexdigest())
    monkeypatch.setitem(EXAMPLES, "own", example)
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("ATTRSEL_DATA", raising=False)
    yield tmp_path / "own.csv"
    server.shutdown()
    server.server_close()


def test_download_cached(served_path):
    served_path.write_bytes(TABLE)
    assert read_table("example:own")["effort"].tolist() == [2, 4]
    served_path.unlink()
    assert read_table("example:own")["effort"].tolist() == [2, 4]


def test_download_with_wrong_hash_rejected(served_path):
    served_path.write_bytes(TABLE + b"5,6\n")
    with pytest.raises(InputError, match=r"(?s)SHA256.*ATTRSEL_DATA"):
        read_table("example:own")


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("cancer", datasets.load_breast_cancer),
        ("wine", datasets.load_wine),
        ("progression", partial(datasets.load_diabetes, scaled=False)),
    ],
)
def test_example_matches_sklearn_loader(name, load):
    table, expected = read_table(f"example:{name}"), load(as_frame=True)
    labels = expected.target_names[expected.target] if name != "progression" else expected.target
    assert table.iloc[:, :-1].equals(expected.data)
    assert list(table.iloc[:, -1]) == list(labels)
