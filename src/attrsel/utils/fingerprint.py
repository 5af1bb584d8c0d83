"""Hashes of attrsel's source, which identify the code behind cached or remote results.

They are computed on import, so they describe the running code even after an upgrade on disk.
"""

import hashlib
import platform
import re
from functools import cache
from pathlib import Path

from attrsel import __version__

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# Code that ends up in a kernel is defined with a top-level import of one of these.
_JIT_IMPORT = re.compile(rb"\n(?:from|import) (?:numba|attrsel\.utils(?:\.| import .*)jit)")


def read_sources() -> dict[str, bytes]:
    """Map each module's path in the package to its source, with normalised line endings."""
    return {
        path.relative_to(PACKAGE_DIRECTORY).as_posix(): path.read_bytes().replace(b"\r\n", b"\n")
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if path.stem.isidentifier()  # Editors leave lock files such as `.#name.py`.
    }


def is_kernel_source(source: bytes) -> bool:
    return bool(_JIT_IMPORT.search(b"\n" + source))


def _compute_fingerprints() -> tuple[str, str]:
    code_digest = hashlib.sha256(__version__.encode())
    kernel_digest = code_digest.copy()
    for name, source in sorted(read_sources().items()):
        code_digest.update(name.encode() + source)
        if is_kernel_source(source):
            kernel_digest.update(name.encode() + source)
    return code_digest.hexdigest(), kernel_digest.hexdigest()


# Kernels have a separate fingerprint, so that an edit elsewhere does not recompile them.
CODE_FINGERPRINT, KERNEL_FINGERPRINT = _compute_fingerprints()


@cache
def _read_versions() -> dict[str, str]:
    from importlib.metadata import version

    names = "numpy", "numba", "scipy", "pandas", "scikit-learn"
    libraries = {name: version(name) for name in names}
    return {"attrsel": __version__, "python": platform.python_version(), **libraries}


def get_library_versions() -> dict[str, str]:
    """Return the versions of attrsel, Python, and the libraries that results depend on."""
    return dict(_read_versions())
