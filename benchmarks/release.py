"""The `select` command against another version's: python -m benchmarks.release ITS_SRC_DIRECTORY

The two versions run in turn, each as a process of its own with its report. The targets are for
commit cc26b72.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median_low

import attrsel
from benchmarks.measure import HEADER, generate_table, measure_command, report

MIN_SPEEDUP = 2
MIN_FIRST_RUN_SPEEDUP = 2.5


def _compare(title, source, directory, target, n_repeats=1):
    arguments = "select", source, "--out", directory / "out", "--overwrite"
    # Each version has its own kernel cache, which starts empty.
    ours = os.environ | {"NUMBA_CACHE_DIR": str(directory / "ours")}
    theirs = os.environ | {"NUMBA_CACHE_DIR": str(directory / "theirs"), "PYTHONPATH": sys.argv[1]}
    runs = [
        [measure_command(*arguments, env=env) for env in (ours, theirs)] for _ in range(n_repeats)
    ]
    our_run, their_run = map(median_low, zip(*runs, strict=True))
    report(title, our_run, f"{their_run.megabytes:.0f} MB", their_run, target)


def main():
    print(HEADER)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        _compare("cancer, first run", "example:cancer", directory, MIN_FIRST_RUN_SPEEDUP)
        for name, n_repeats in ("cancer", 3), ("desharnais", 3), ("credit-g", 3), ("madelon", 1):
            _compare(name, f"example:{name}", directory, MIN_SPEEDUP, n_repeats)
        for shape in (100_000, 50), (200, 20_000):
            path = directory / "table.csv"
            attrsel.write_table(generate_table(*shape, classes=True), path, overwrite=True)
            _compare("{:,} × {:,}".format(*shape), path, directory, MIN_SPEEDUP)


if __name__ == "__main__":
    main()
