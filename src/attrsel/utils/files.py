"""Write files atomically, and never over an input."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from attrsel.utils.exceptions import InputError, format_option

PathLike = str | os.PathLike[str]


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an OSError from writing `path` to an InputError."""
    try:
        yield
    except OSError as error:
        is_locked = isinstance(error, PermissionError)
        hint = " If another program has it open, close it there." if is_locked else ""
        raise InputError(f"Cannot write {path}: {error.strerror or error}.{hint}") from error


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` on success, preserving its mode and links."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    with translate_write_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if target.is_file():
                temporary.touch(0o600)  # so that a private file is never readable by others
            yield temporary
            copy_mode(target, temporary)
            if target.is_file() and target.stat().st_nlink > 1:
                shutil.copyfile(temporary, target)
            else:
                temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def copy_mode(source: Path, destination: Path) -> None:
    with suppress(OSError):  # `source` may not exist, and some file systems have no modes.
        shutil.copymode(source, destination)


def check_not_exists(*paths: Path) -> None:
    for path in paths:
        if path.exists():
            overwrite = format_option("overwrite", True)
            raise InputError(f"{path} exists already. Choose another path, or pass {overwrite}.")


def get_input_paths(sources: Iterable[object]) -> tuple[Path, ...]:
    """Return the absolute path of each source that may be a file, standard input included."""
    names = [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]
    paths = ["/dev/stdin" if name == "-" else name for name in names]
    return tuple(Path(path).expanduser().absolute() for path in paths)


def check_not_inputs(paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise InputError if a path is one of `inputs`, even by a link or in another letter case."""
    for path, input_path in product(paths, inputs):
        with suppress(OSError):
            if path.samefile(input_path):
                hint = f"Choose another {format_option('out')}."
                raise InputError(f"{path} is an input of this run, and would be lost. {hint}")
