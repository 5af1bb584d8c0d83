"""Invalidation and recovery of the kernel cache."""

import ast
import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from generated import make_projects, split_target
from numba.core.dispatcher import Dispatcher

import attrsel
from attrsel.learners.mlp import adam, kernel
from attrsel.studies import compilation
from attrsel.utils.fingerprint import PACKAGE_DIRECTORY, is_kernel_source, read_sources
from attrsel.utils.jit import find_constants

HELPER = """
from attrsel.custom_constants import STEP
from attrsel.utils.jit import compile_helper as helper

@helper
def step(number):
    return number + STEP
"""

KERNEL = """
from attrsel.custom_helper import step
from attrsel.utils.jit import compile_kernel as kernel

@kernel
def apply(number):
    return step(number)

print(apply(10), "cached" if apply.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    """A copy of attrsel, with an extra kernel whose helper and constant are in other files."""
    copy = tmp_path / "attrsel"
    shutil.copytree(PACKAGE_DIRECTORY, copy, ignore=shutil.ignore_patterns("*.nb?"))
    (copy / "custom_helper.py").write_text(HELPER)
    (copy / "custom_kernel.py").write_text(KERNEL)
    (copy / "custom_constants.py").write_text("STEP = 1")
    return copy


def run_kernel():
    environment = os.environ | {"NUMBA_CACHE_DIR": "kernels", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", "import attrsel.custom_kernel"]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_cache_invalidated_by_helper_or_constant(package):
    assert run_kernel() == "11 compiled"
    (package / "custom_constants.py").write_text("STEP = 1\nTITLE = 'No kernel reads this'")
    assert run_kernel() == "11 cached"
    (package / "custom_helper.py").write_text(HELPER.replace("+", "-"))
    assert run_kernel() == "9 compiled"
    (package / "custom_constants.py").write_text("STEP = 3")
    assert run_kernel() == "7 compiled"


def truncate(content):
    return content[:20]


def flip_machine_code(content):
    index = content.index(b"\x7fELF" if b"\x7fELF" in content else b"apply") + 100
    return content[:index] + bytes([content[index] ^ 0xFF]) + content[index + 1 :]


def test_corrupt_cache_is_rebuilt(package):
    run_kernel()
    for suffix, corrupt in ("nbi", truncate), ("nbc", truncate), ("nbc", flip_machine_code):
        (file,) = Path("kernels").rglob(f"*.{suffix}")
        file.write_bytes(corrupt(file.read_bytes()))
        assert run_kernel() == "11 compiled"
    assert run_kernel() == "11 cached"


def test_cache_key_covers_kernel_imports():
    sources = {
        "attrsel." + path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): source
        for path, source in read_sources().items()
    }
    kernel_modules = {name for name, source in sources.items() if is_kernel_source(source)}
    assert any(name.endswith(".backprop") for name in kernel_modules)
    for name in kernel_modules:
        members = vars(importlib.import_module(name))
        imported = {
            alias.asname or alias.name
            for node in ast.walk(ast.parse(sources[name]))
            if isinstance(node, ast.ImportFrom) and node.module in sources.keys() - kernel_modules
            for alias in node.names
            if f"{node.module}.{alias.name}" not in kernel_modules
        }
        for member in members.values():
            if isinstance(member, Dispatcher):
                constants = find_constants(member.py_func, set())
                assert " at 0x" not in repr(constants), "the key would differ in each process"
                for symbol in imported & set(member.py_func.__code__.co_names):
                    assert members[symbol] in constants, (name, symbol)


def test_parallel_compilation_covers_default_select():
    """The generated calls must have a study's signatures, or the study would compile again."""
    attrsel.EnsembleRegressor().fit(*split_target(make_projects(120)))
    kernels = adam._run_steps, kernel.train_span
    expected = [len(item.signatures) for item in kernels]
    compilation._compile_networks()
    assert [len(item.signatures) for item in kernels] == expected
