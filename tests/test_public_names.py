"""Every public name is documented in full, and a type checker can see it."""

import inspect
import re
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import attrsel

# The summary starts on the first line, as in PEP 257. More text and See Also are optional.
IGNORED_CODES = {"GL01", "GL02", "ES01", "SA01"}


def get_public_members(cls):
    """Return the public methods and properties that attrsel defines, inherited ones included."""
    if cls is attrsel.RunMonitor:  # Only the studies call its other methods.
        return {"cancel": cls.cancel}
    return {
        name: member
        for base in reversed(cls.__mro__)
        if base.__module__.startswith("attrsel")
        for name, member in vars(base).items()
        # scikit-learn adds the set_..._request methods.
        if not name.startswith(("_", "set_"))
        and (inspect.isfunction(member) or isinstance(member, property | cached_property))
    }


def list_docstring_errors(path, ignored_codes):
    return [text for code, text in validate(path)["errors"] if code not in ignored_codes]


@pytest.mark.parametrize("name", attrsel.__all__)
def test_docstring_passes_numpydoc(name):
    public = getattr(attrsel, name)
    is_exception = inspect.isclass(public) and issubclass(public, Exception)
    assert (
        list_docstring_errors(
            f"attrsel.{name}", IGNORED_CODES | ({"PR01"} if is_exception else set())
        )
        == []
    )
    assert not re.search(r"^\s*\{\w+\}$", public.__doc__, re.MULTILINE)
    if not inspect.isclass(public):
        return
    attributes = {entry.name for entry in NumpyDocString(inspect.getdoc(public))["Attributes"]}
    for member_name, member in get_public_members(public).items():
        if inspect.isfunction(member):
            assert (
                list_docstring_errors(f"attrsel.{name}.{member_name}", IGNORED_CODES | {"EX01"})
                == []
            )
        else:
            assert member.__doc__ and member_name in attributes, member_name


def test_mypy_resolves_exports_and_keywords():
    pytest.importorskip("mypy")
    lines = [f"reveal_type(attrsel.{name})" for name in attrsel.__all__]
    lines.append("low: float = attrsel.select('a.csv', 'y', folds=3).summary.difference.low")
    lines += [
        "attrsel.select('a.csv', folds='3')",
        "attrsel.rank('a.csv', fold=3)",
        "attrsel.selct",
        "attrsel.ReliefF(2, n_neighbors=5, cv=3, n_jobs=1)",
        "attrsel.ReliefF(2, n_neighbors='5')",
    ]
    Path("program.py").write_text("\n".join(["import attrsel", *lines]))
    # Analysing these libraries would take most of the time.
    libraries = "numpy", "pandas", "matplotlib", "scipy", "numba", "rich", "typer", "pyarrow"
    section = ",".join(f"{library}.*" for library in libraries)
    options = "follow_imports = skip\nfollow_imports_for_stubs = True"
    Path("mypy.ini").write_text(f"[mypy]\n[mypy-{section}]\n{options}")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "program.py"]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    assert report.count("Revealed type") == len(attrsel.__all__)
    assert 'Revealed type is "Any"' not in report
    codes = re.findall(r"error: .*\[(.*)\]$", report, re.MULTILINE)
    assert codes == ["arg-type", "call-arg", "attr-defined", "arg-type"]
