"""The example tables, listed in examples.toml."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from attrsel.data.conversion import to_frame
from attrsel.utils.exceptions import InputError


class Example(msgspec.Struct, frozen=True):
    """A public table, with its target and the columns that an unbiased study excludes."""

    target: str
    credit: str
    excluded: tuple[str, ...] = ()
    file: str = ""
    url: str = ""
    sha256: str = ""
    sklearn_files: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # the attributes in those files


_CATALOGUE_PATH = Path(__file__).with_suffix(".toml")
EXAMPLES = msgspec.toml.decode(_CATALOGUE_PATH.read_bytes(), type=dict[str, Example])


def get_example_name(source: object) -> str | None:
    """Return the NAME in "example:NAME", or None for any other source."""
    text = source if isinstance(source, str) else ""
    return text.removeprefix("example:") if text.startswith("example:") else None


def read_example(name: str) -> pd.DataFrame | Path:
    """Return an example's table, or the path of its file."""
    if name not in EXAMPLES:
        raise InputError(f"There is no example {name!r}. The examples are {', '.join(EXAMPLES)}.")
    example = EXAMPLES[name]
    if example.sklearn_files:
        return _load_scikit_learn(example)
    path = _fetch(example)
    return _load_matlab(path, example.target) if path.suffix == ".mat" else path


def _load_scikit_learn(example: Example) -> pd.DataFrame:
    """Read scikit-learn's data files, since importing its loaders would take most of a second."""
    spec = find_spec("sklearn")
    assert spec is not None and spec.origin is not None
    directory = Path(spec.origin).parent / "datasets" / "data"
    first, *others = (directory / name for name in example.sklearn_files)
    target: Any
    if others:  # a numeric target, in its own file
        values, target = np.loadtxt(first), np.loadtxt(others[0])
    else:  # The first line has the shape and then the classes.
        cells = np.loadtxt(first, delimiter=",", skiprows=1)
        classes = np.loadtxt(first, str, delimiter=",", max_rows=1)[2:]
        values, target = cells[:, :-1], pd.Categorical(classes[cells[:, -1].astype(int)])
    return pd.DataFrame(values, columns=list(example.columns)).assign(**{example.target: target})


def _load_matlab(path: Path, target: str) -> pd.DataFrame:
    from scipy.io import loadmat

    arrays = loadmat(path)
    classes = pd.Series(arrays["Y"].ravel(), name=target, dtype="category")
    return pd.concat([to_frame(arrays["X"].astype(float)), classes], axis=1)


def list_local_examples() -> dict[str, Example]:
    """Return the examples that need no download, by name."""
    return {
        name: example
        for name, example in EXAMPLES.items()
        if example.sklearn_files or _find_local_copy(example) or _get_cache_path(example).is_file()
    }


def _find_local_copy(example: Example) -> Path | None:
    data_directory = os.environ.get("ATTRSEL_DATA")
    is_present = data_directory and Path(data_directory, example.file).is_file()
    return Path(str(data_directory), example.file) if is_present else None


def _get_cache_path(example: Example) -> Path:
    return user_cache_path("attrsel") / Path(example.file).name


def _fetch(example: Example) -> Path:
    if local_path := _find_local_copy(example):
        return local_path
    import pooch

    path = _get_cache_path(example)
    try:
        return Path(pooch.retrieve(example.url, f"sha256:{example.sha256}", path.name, path.parent))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot download {example.url}: {error}. "
            f"Save it as {example.file} in a directory, and set ATTRSEL_DATA to that directory."
        ) from error
