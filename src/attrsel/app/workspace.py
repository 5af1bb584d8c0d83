"""The app's directory: copies of opened tables, their drafts, and ordinary result directories.

tables/ID.json                  the `Draft`
tables/ID/NAME                  the table, and any file that an option names
studies/NAME/                   a result directory
studies/NAME/.attrsel-app.json  its `StudyRecord`
studies/NAME/new-rows/NAME      a file that was estimated
"""

import hashlib
import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import msgspec

from attrsel.app.draft import Draft
from attrsel.data.limits import check_bytes
from attrsel.io.examples import get_example_name
from attrsel.io.read import get_table_name
from attrsel.results.output_directory import RESULT_FILE, create_output_directory
from attrsel.utils.exceptions import InputError, Suggestions
from attrsel.utils.files import translate_write_errors, write_atomically

RECORD_FILE = ".attrsel-app.json"
NEW_ROWS_DIRECTORY = "new-rows"
TABLE_ID_LENGTH = 12
MAX_NAME_BYTES = 200  # File systems allow 255, and the names of results add a suffix.

Command = Literal["select", "compare"]


class NotFoundError(InputError):
    """A table, study or file that is not in the workspace."""


@dataclass(frozen=True)
class StoredFile(os.PathLike[str]):
    """A path that prints as its name, so that a recorded command runs beside the original file."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.path.name


class StudyRecord(msgspec.Struct, kw_only=True):
    """The call that made a study. Files are named relative to the table's directory."""

    command: Command
    table_id: str
    source: str
    keywords: dict[str, Any]
    parent: str | None = None  # the study whose subset this one varies
    suggestions: Suggestions = {}  # those in the notes of `result.json`

    def save(self, directory: Path) -> None:
        _write_json(directory / RECORD_FILE, self)


def load_record(directory: Path) -> StudyRecord | None:
    """Return None for a result that the app did not make."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((directory / RECORD_FILE).read_bytes(), type=StudyRecord)
    return None


class Workspace:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.expanduser().resolve()
        self.tables_directory = self.directory / "tables"
        self.studies_directory = self.directory / "studies"
        self._lock = threading.Lock()
        with translate_write_errors(self.directory):
            for path in self.tables_directory, self.studies_directory:
                path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def add_example(self, name: str) -> str:
        source = f"example:{name}"
        table_id = hashlib.sha256(source.encode()).hexdigest()[:TABLE_ID_LENGTH]
        return self._add_table(table_id, source)

    def add_file(self, path: Path, name: str) -> str:
        """Copy a table in, and return its ID, which depends on its `name` and contents."""
        name = sanitize_file_name(name)
        check_bytes(path.stat().st_size)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.sha256(name.encode()))
        table_id = digest.hexdigest()[:TABLE_ID_LENGTH]
        store_file(path, self.tables_directory / table_id, name)
        return self._add_table(table_id, name)

    def _add_table(self, table_id: str, source: str) -> str:
        """Create or touch the draft. A new version of a file inherits the last one's roles."""
        drafts = self.list_drafts()
        previous = [draft.roles for draft in drafts.values() if draft.source == source]
        draft = drafts.get(table_id) or Draft(source=source, roles=next(iter(previous), {}))
        (self.tables_directory / table_id).mkdir(exist_ok=True)
        _write_json(self.tables_directory / f"{table_id}.json", draft)
        return table_id

    def list_drafts(self) -> dict[str, Draft]:
        """Return the readable drafts by table ID, the most recently changed first."""
        drafts = {}
        for path in _sort_by_time(self.tables_directory.glob("[!.]*.json")):
            with suppress(NotFoundError):
                drafts[path.stem] = self.load_draft(path.stem)
        return drafts

    def load_draft(self, table_id: str) -> Draft:
        path = find_child(self.tables_directory, f"{table_id}.json", "table")
        try:
            return msgspec.json.decode(path.read_bytes(), type=Draft)
        except msgspec.DecodeError:
            raise NotFoundError("The table's choices are corrupt. Open its file again.") from None

    @contextmanager
    def update_draft(self, table_id: str) -> Iterator[Draft]:
        with self._lock:
            yield (draft := self.load_draft(table_id))
            _write_json(self.tables_directory / f"{table_id}.json", draft)

    def get_table_directory(self, table_id: str) -> Path:
        return find_child(self.tables_directory, table_id, "table")

    def resolve_source(self, table_id: str, source: str) -> str | StoredFile:
        """Return an example's name as it is, or the stored file of that name."""
        if get_example_name(source):
            return source
        return StoredFile(find_child(self.get_table_directory(table_id), source, "file"))

    def delete_table(self, table_id: str) -> None:
        directory = self.get_table_directory(table_id)
        directory.with_suffix(".json").unlink(missing_ok=True)
        shutil.rmtree(directory)

    def create_temporary_directory(self) -> TemporaryDirectory[str]:
        """Create a hidden directory that is as private as the tables."""
        return TemporaryDirectory(prefix=".", dir=self.tables_directory)

    def create_study(self, record: StudyRecord) -> Path:
        stem = self.studies_directory / get_table_name(record.source)
        with create_output_directory(str(stem)) as directory:
            record.save(directory)
        return directory

    def get_study_directory(self, name: str) -> Path:
        return find_child(self.studies_directory, name, "study")

    def list_study_directories(self) -> list[Path]:
        """List the finished studies, the most recent first."""
        results = _sort_by_time(self.studies_directory.glob(f"[!.]*/{RESULT_FILE}"))
        return [path.parent for path in results if not path.parent.is_symlink()]


def find_child(directory: Path, name: str, kind: str) -> Path:
    """Return the entry `name` of `directory`. Hidden entries and symbolic links do not count."""
    if directory.is_dir() and not name.startswith("."):
        for path in directory.iterdir():
            if path.name == name and not path.is_symlink():
                return path
    raise NotFoundError(f"There is no such {kind}. It may have been deleted.")


def sanitize_file_name(name: str) -> str:
    """Return a name that is neither a path, a hidden file, a flag nor an example."""
    name = re.sub(r'[\\/:*?"<>|\x00-\x1f\ud800-\udfff]', "_", name)
    name = name.encode()[-MAX_NAME_BYTES:].decode(errors="ignore")
    return name.lstrip(".-~ ").rstrip(". ") or "table"


def store_file(path: Path, directory: Path, name: str) -> str:
    """Copy `path` into `directory`, and return its sanitized name."""
    name = sanitize_file_name(name)
    with write_atomically(directory / name) as temporary_path:
        shutil.copyfile(path, temporary_path)
    return name


def _write_json(path: Path, value: msgspec.Struct) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(msgspec.json.encode(value))


def _sort_by_time(paths: Iterator[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path.lstat().st_mtime_ns, reverse=True)
