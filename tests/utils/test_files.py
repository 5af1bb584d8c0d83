"""Writing files: locks, modes, links and a full disk."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from generated import make_projects

import attrsel

FAST_OPTIONS = {"method": "none", "folds": 2, "repeats": 1}

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and locks")

pytestmark = pytest.mark.usefixtures("stub_analyses")


@posix_only
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
@pytest.mark.usefixtures("stub_report")
def test_lock_falls_back_without_flock(monkeypatch, code):
    def raise_unsupported(*arguments):
        raise OSError(code, os.strerror(code))

    def start_second_run(done_count, total_count):
        with pytest.raises(attrsel.InputError, match="Another run"):
            attrsel.select(make_projects(), out="out", **FAST_OPTIONS)

    monkeypatch.setattr("fcntl.flock", raise_unsupported)
    Path("out").mkdir()
    Path("out/.attrsel-lock").touch()
    attrsel.select(make_projects(), out="out", progress=start_second_run, **FAST_OPTIONS)
    assert Path("out/result.json").exists() and not Path("out/.attrsel-lock").exists()


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize("create_link", [None, Path.symlink_to, Path.hardlink_to])
def test_overwrite_keeps_mode_and_link(mode, create_link):
    target = path = Path("target.csv")
    target.write_text("old")
    target.chmod(mode)
    if create_link:
        create_link(path := Path("link.csv"), target)
    attrsel.write_table(make_projects(), path, overwrite=True)
    assert path.samefile(target) and target.stat().st_mode & 0o777 == mode
    assert attrsel.read_table(target).shape == (80, 6)


@posix_only
@pytest.mark.usefixtures("stub_report")
def test_overwritten_result_keeps_mode_and_link():
    attrsel.select(make_projects(), out="out", **FAST_OPTIONS)
    Path("out/reduced.csv").chmod(0o600)
    Path("out/predictions.csv").rename("shared.csv")
    Path("out/predictions.csv").symlink_to("../shared.csv")
    for row_count in 70, 60:
        attrsel.select(make_projects(row_count), out="out", overwrite=True, **FAST_OPTIONS)
    assert Path("out/reduced.csv").stat().st_mode & 0o777 == 0o600
    assert Path("out/predictions.csv").is_symlink() and len(attrsel.read_table("shared.csv")) == 60


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [["methods"], ["inspect", "t.csv", "--json"]])
def test_full_stdout_reports_error(arguments):
    make_projects().to_csv("t.csv", index=False)
    command = [sys.executable, "-c", "from attrsel.cli import main; main()", *arguments]
    with Path("/dev/full").open("w") as output:
        process = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 2
    assert process.stderr == "Error: Cannot use the output: No space left on device.\n"
