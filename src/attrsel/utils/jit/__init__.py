"""The decorators that compile kernels, and their disk cache.

Numba keys a cached function on its own file only, so an edit to a helper or constant in another
file would leave stale code in use. This cache is keyed on every kernel source, and on the values
of the constants that the kernel reads. It also detects corrupt files.
"""

import hashlib
import inspect
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import is_jitted

from attrsel.utils.fingerprint import KERNEL_FINGERPRINT
from attrsel.utils.jit.compilers import HelperCompiler, KernelCompiler


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function that releases the GIL, has no fastmath and is cached on disk."""
    options: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(error_model="numpy", pipeline_class=KernelCompiler, **options)(
        function
    )
    with suppress(RuntimeError):  # With no writable cache directory, each process compiles.
        compiled._cache = KernelCache(function)
    return compiled


def compile_helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call; it is cached as part of them.

    It cannot allocate: without Numba's runtime, passing it arrays updates no reference counts.
    """
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(error_model="numpy", pipeline_class=HelperCompiler, **options)(function)


def has_empty_cache(kernel: Any) -> bool:
    """Test whether `kernel` has yet to be compiled, and has a disk cache to share the result."""
    cache = kernel._cache
    if kernel.signatures or not isinstance(cache, KernelCache):
        return False
    return not cache._cache_file._load_index()


def find_constants(function: Callable[..., Any], visited: set[Any]) -> list[Any]:
    """List the constants that Numba freezes into `function` and the helpers that it calls."""
    visited.add(function)
    names = function.__code__.co_names
    values: list[Any] = [function.__globals__.get(name) for name in names]
    for module in list(filter(inspect.ismodule, values)):
        if module.__name__.startswith("attrsel."):  # read as `module.NAME`
            values += map(vars(module).get, names)
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    values += function.__defaults__ or ()
    constants = []
    for value in values:
        if is_jitted(value) and value.py_func not in visited:
            constants += find_constants(value.py_func, visited)
        elif isinstance(value, int | float | str | tuple | np.generic | np.ndarray):
            constants.append(value.tolist() if isinstance(value, np.ndarray) else value)
    return constants


def _compute_checksum(key: Any, payload: bytes) -> bytes:
    """Hash the sources and `key` too, since two processes may write the same entry at once."""
    return hashlib.sha256(f"{KERNEL_FINGERPRINT}{key}".encode() + payload).digest()


class _ChecksummedCacheFile(IndexDataCacheFile):
    """Treats a corrupt entry as absent, so that Numba recompiles and rewrites it."""

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):  # A corrupt pickle can raise nearly anything.
            return dict(super()._load_index())
        return {}

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            checksum, payload = super().load(key)
            # Corrupt machine code would still load, and then crash or compute wrong results.
            if checksum == _compute_checksum(key, payload):
                return pickle.loads(payload)
        return None

    def save(self, key: Any, data: Any) -> None:
        payload = dumps(data)
        super().save(key, (_compute_checksum(key, payload), payload))


class KernelCache(FunctionCache):
    """One kernel's cache. Raises RuntimeError if no cache directory is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = self._impl.filename_base
        self._cache_file = _ChecksummedCacheFile(self.cache_path, name, KERNEL_FINGERPRINT)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), repr(find_constants(self._py_func, set()))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load without first importing Numba's whole standard library, which takes 0.4 s."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk only makes the next run compile again.
            super().save_overload(sig, data)


class _CompileListener(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self.pending = [callback]

    def on_start(self, event: Any) -> None:
        if self.pending:
            self.pending.pop()()

    def on_end(self, event: Any) -> None:
        pass


def on_first_compilation(callback: Callable[[], None]) -> Any:
    """Return a context that calls `callback` once, when a kernel is first not in the cache."""
    return event.install_listener("numba:compile", _CompileListener(callback))
