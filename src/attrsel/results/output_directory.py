"""Replace the result in an output directory atomically, leaving the user's files untouched.

New files are written to a hidden staging directory. Then the old files are renamed out and the new
ones in, the manifest last. Until then, this run or the next one can undo every rename from what is
on disk.
"""

import hashlib
import itertools
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from attrsel.utils.exceptions import InputError, format_option
from attrsel.utils.files import (
    check_not_exists,
    check_not_inputs,
    copy_mode,
    translate_write_errors,
    write_atomically,
)

MANIFEST_FILE = ".attrsel-files.json"  # the SHA-256 of each file attrsel wrote, by relative path
REPORT_FILE = "report.html"
RESULT_FILE = "result.json"
LOCK_FILE = ".attrsel-lock"
STAGING_DIRECTORY = ".attrsel-saving"
PLOT_FILE_PATTERN = "plots/[0-9][0-9]-*"

FileWriter = Callable[[Path], object]


class OutputDirectory:
    """A directory that `lock_output_directory` has locked. File names are relative to `path`."""

    def __init__(self, path: Path, overwrite: bool, inputs: Sequence[Path]) -> None:
        self.path = path
        self._overwrite = overwrite
        self._inputs = inputs
        self._staged = path / STAGING_DIRECTORY / "new"
        self._backup = path / STAGING_DIRECTORY / "old"

    def check_writable(self, names: Iterable[str]) -> list[str]:
        """Raise if writing `names` would lose data; else return the previous result's files."""
        previous = _list_result_files(self.path)
        existing = [name for name in names if os.path.lexists(self.path / name)]
        replaced_paths = [self.path / name for name in (*existing, *previous)]
        check_not_inputs(replaced_paths, self._inputs)
        for name in existing:
            if name not in previous:
                raise InputError(
                    f"{self.path / name} exists already, and is not as attrsel wrote it. "
                    f"Move it, or choose another {format_option('out')}."
                )
        if not self._overwrite:
            check_not_exists(*replaced_paths)
        return previous

    def write_files(self, writers: dict[str, FileWriter]) -> None:
        """Replace the previous result with the files that `writers` write."""
        try:
            for name, write in writers.items():
                with translate_write_errors(self.path / name):
                    (self._staged / name).parent.mkdir(parents=True, exist_ok=True)
                    write(self._staged / name)
                    copy_mode(self.path / name, self._staged / name)
            with translate_write_errors(self.path):
                digests = {name: _hash_file(self._staged / name) for name in sorted(writers)}
                (self._staged / MANIFEST_FILE).write_text(json.dumps(digests, indent=1), "utf-8")
                previous = self.check_writable(writers)
            symlinks = [name for name in writers if (self.path / name).is_symlink()]
            link_targets = {name: (self.path / name).resolve() for name in symlinks}
            if (self.path / MANIFEST_FILE).exists():
                previous.append(MANIFEST_FILE)
            self._move_files(previous, self.path, self._backup)
            self._move_files([*writers, MANIFEST_FILE], self._staged, self.path)
            # A symlink is restored, and its target receives the new contents.
            for name, target in link_targets.items():
                with write_atomically(target) as temporary:
                    shutil.copyfile(self.path / name, temporary)
                self._move_files([name], self._backup, self.path)
        finally:
            self.recover_files()

    def recover_files(self) -> None:
        """Undo an unfinished replacement, and remove the staging directory."""
        if (manifest := _read_manifest(self._staged)) is not None:
            moved = set(manifest) - set(list_files(self._staged))
            installed = [name for name in moved if (self.path / name).exists()]
            self._move_files(installed, self.path, self._staged)
            self._move_files(list_files(self._backup), self._backup, self.path)
        for staged_path in self.path.glob(f"{STAGING_DIRECTORY}/*/*"):
            if staged_path.is_dir():  # a subdirectory of either result, such as `plots`
                _remove_if_empty(self.path / staged_path.name)
        # Remove the manifest first: after a crash here, it would mark deleted files as installed.
        with translate_write_errors(self.path):
            (self._staged / MANIFEST_FILE).unlink(missing_ok=True)
        shutil.rmtree(self.path / STAGING_DIRECTORY, ignore_errors=True)

    def _move_files(self, names: Iterable[str], source: Path, destination: Path) -> None:
        for name in names:
            with translate_write_errors(self.path / name):
                (destination / name).parent.mkdir(parents=True, exist_ok=True)
                (source / name).replace(destination / name)


@contextmanager
def lock_output_directory(
    path: Path, overwrite: bool, inputs: Sequence[Path]
) -> Iterator[OutputDirectory]:
    """Lock `path` against other runs. Directories created for it are removed if left empty."""
    from filelock import Timeout

    with ExitStack() as stack:
        try:
            for ancestor in (*reversed(path.parents), path):
                if not ancestor.exists():
                    ancestor.mkdir(exist_ok=True)
                    stack.callback(_remove_if_empty, ancestor)
            stack.enter_context(_create_lock(path / LOCK_FILE))
        except Timeout:
            raise InputError(
                f"Another run is writing in {path}. Wait, or choose another {format_option('out')}."
            ) from None
        except OSError as error:
            raise _build_unwritable_error(path) from error
        try:
            directory = OutputDirectory(path, overwrite, inputs)
            directory.recover_files()
            yield directory
        finally:
            with suppress(OSError):  # This fails on Windows, where the lock removes its own file.
                (path / LOCK_FILE).unlink()


def _create_lock(path: Path) -> Any:
    """Create a lock that is released even if its process is killed."""
    from filelock import FileLock, SoftFileLock

    if sys.platform != "win32":
        import fcntl

        with tempfile.TemporaryFile(dir=path.parent) as test_file:
            try:
                fcntl.flock(test_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:  # Some network file systems lack flock, and the errno varies.
                if path.is_file() and not path.stat().st_size:  # A soft lock holds a process ID.
                    path.unlink()
                return SoftFileLock(path, timeout=0)
    return FileLock(path, timeout=0)


@contextmanager
def create_output_directory(stem: str) -> Iterator[Path]:
    """Create the first unused of STEM-attrsel, STEM-attrsel-2, ...; remove it if left empty."""
    for number in itertools.count(1):
        path = Path(f"{stem}-attrsel" if number == 1 else f"{stem}-attrsel-{number}")
        try:
            path.mkdir()
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise _build_unwritable_error(path) from error
    try:
        yield path
    finally:
        _remove_if_empty(path)


def _build_unwritable_error(path: Path) -> InputError:
    return InputError(f"Cannot write in {path}. Choose another {format_option('out')}.")


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


def list_files(directory: Path, pattern: str = "**/*") -> list[str]:
    """Return the sorted paths, relative to `directory`, of the files that match `pattern`."""
    paths = (path for path in directory.glob(pattern) if not path.is_dir())
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def _hash_file(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_manifest(directory: Path) -> dict[str, str] | None:
    """Return the digests by file name, or None if the manifest is absent or corrupt."""
    try:
        digests = dict(json.loads((directory / MANIFEST_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    # The manifest is untrusted, so paths that escape `directory` are ignored.
    names = [name for name in digests if not Path(name).anchor and ".." not in Path(name).parts]
    return {name: digests[name] for name in names}


def _list_result_files(directory: Path) -> list[str]:
    """Return the files of the result in `directory`, except those that the user has edited."""
    if (digests := _read_manifest(directory)) is not None:
        return [name for name, digest in digests.items() if _hash_file(directory / name) == digest]
    # Without a manifest, as in release 0.1.0, the command in result.json implies the file names.
    try:
        summary = json.loads((directory / RESULT_FILE).read_bytes())
        program, command, *_ = summary["run"]["command"].split()
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return []
    if program != "attrsel":
        return []
    names = [RESULT_FILE, REPORT_FILE, *list_files(directory, PLOT_FILE_PATTERN)]
    if command == "select":
        names.append("model.attrsel")
        # With several formats, the user's copy cannot be told from attrsel's.
        if len(reduced := list_files(directory, "reduced.*")) == 1:
            names += reduced
        if (predictions_path := directory / "predictions.csv").is_file():
            with predictions_path.open("rb") as file:  # The output of `predict` may have this name.
                if b",repeat,fold,actual," in file.readline():
                    names.append(predictions_path.name)
    else:
        names += ["table.csv", "table.md", "table.tex"]
    return [name for name in names if (directory / name).is_file()]
