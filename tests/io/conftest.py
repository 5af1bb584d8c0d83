import pytest

from attrsel.io.options import ReadOptions
from attrsel.io.read import load_attributes, load_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Save text or bytes as a file, and load it."""
    directory = tmp_path_factory.mktemp("tables")

    def read(content, name="table.csv", attributes=(), **options):
        path = directory / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if attributes:
            return load_attributes(path, ReadOptions(**options), attributes).export_frame()
        return load_table(path, ReadOptions(**options)).export_frame()

    return read
