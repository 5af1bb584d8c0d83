"""The report that forked workers draw, and their lifetime."""

import subprocess
import sys
from pathlib import Path

import pytest
from generated import make_projects

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")

START_WORKERS = """
import multiprocessing, sys, time
from attrsel.report.workers import start_figure_workers
with start_figure_workers(2):
    print(len(multiprocessing.active_children()), flush=True)
    time.sleep(60)
"""


def test_report_is_independent_of_workers():
    make_projects().to_csv("t.csv", index=False)
    pages = []
    for n_jobs in "12":
        arguments = ["select", "t.csv", "--folds", "2", "--out", "out", "--overwrite"]
        command = [sys.executable, "-m", "attrsel", *arguments, "--jobs", n_jobs]
        subprocess.run(command, check=True, capture_output=True)
        pages.append(Path("out/report.html").read_text(encoding="utf-8"))
    assert "<svg" in pages[0] and pages[0] == pages[1]


def test_workers_exit_with_killed_parent():
    with subprocess.Popen([sys.executable, "-c", START_WORKERS], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"2"
        process.kill()
        # The pipe closes only when the workers, which inherit it, have exited too.
        assert process.communicate(timeout=30)[0] == b""
