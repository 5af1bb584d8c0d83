"""Terminal output: results on standard output, messages and progress on standard error."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from attrsel.report.text import escape_controls
from attrsel.results.base import Result
from attrsel.utils.monitor import RunMonitor

PIPED_WIDTH = 120
N_PROGRESS_LINES = 5
INTERRUPTED_STATUS = 130


def print_message(message: str) -> None:
    print(escape_controls(message), file=sys.stderr, flush=True)


def write_stdout(text: str) -> None:
    """Write data for another program: as UTF-8, and without newline translation."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    sys.stdout.write(text)


def print_result(result: Result[Any], as_json: bool, verbose: bool = False) -> None:
    if as_json:
        write_stdout(result.to_json())
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    console = Console(width=None if sys.stdout.isatty() else PIPED_WIDTH)
    result.renderer.show(result.summary, console, verbose)


class ProgressLog:
    """A `RunMonitor` callback that prints each stage once, and `N_PROGRESS_LINES` step counts."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._is_printed: dict[str, bool] = {}  # by stage
        self._n_counts_printed = 0

    def __call__(self, stage: str, done_count: int, total_count: int) -> None:
        self._is_printed.setdefault(stage, False)
        if not total_count:  # Wait until the run is planned, so invalid input prints one line.
            return
        for name, is_printed in self._is_printed.items():
            if not is_printed:
                print_message(f"Stage: {name}")
                self._is_printed[name] = True
        n_counts_due = N_PROGRESS_LINES * done_count // total_count
        if n_counts_due > self._n_counts_printed:
            self._n_counts_printed = n_counts_due
            print_message(f"{self._title}: {done_count} of {total_count}")


@contextmanager
def show_progress(
    title: str, show_result: Callable[[Any], None] | None = None
) -> Iterator[RunMonitor]:
    """Yield a monitor that draws a bar, or logs lines without a terminal. Exit on Ctrl-C.

    `show_result` replaces the progress display as soon as there is a result.
    """
    from attrsel.utils.jit import on_first_compilation

    console = Console(stderr=True)
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(title, total=None)

    def update_bar(stage: str, done_count: int, total_count: int) -> None:
        description = f"{title}: {escape_controls(stage)}"
        bar.update(task, description=description, completed=done_count, total=total_count or None)

    class TerminalMonitor(RunMonitor):
        def report_result(self, result: Any) -> None:
            if console.is_terminal:
                bar.stop()
            if show_result is not None:
                show_result(result)

    message = "Compiling kernels for this processor. This happens once, and takes some seconds."
    try:
        with (
            on_first_compilation(lambda: print_message(message)),
            bar if console.is_terminal else nullcontext(),
        ):
            yield TerminalMonitor(update_bar if console.is_terminal else ProgressLog(title))
    except KeyboardInterrupt:
        print_message("Stopped. The same command resumes from the folds that have finished.")
        # A thread that is compiling cannot be interrupted, and a normal exit would wait for it.
        os._exit(INTERRUPTED_STATUS)


def run_study(
    title: str,
    study: Callable[..., Result[Any]],
    stem: str,
    as_json: bool,
    verbose: bool,
    **options: Any,
) -> None:
    """Run `study`, print it, and save it in `--out` or a new directory named after `stem`."""
    from attrsel.results.output_directory import create_output_directory

    print_errors: list[BaseException] = []

    def show_result(result: Result[Any]) -> None:
        try:
            print_result(result, as_json, verbose)
            print(end="", flush=True)
        except (OSError, SystemExit) as error:  # A closed pipe must not lose the files as well.
            print_errors.append(error)

    out = options.pop("out")
    with (
        show_progress(title, show_result) as monitor,
        nullcontext(Path(out)) if out else create_output_directory(stem) as directory,
    ):
        study(progress=monitor, out=directory, **options)
    if print_errors:
        raise print_errors[0]
    hint = "" if verbose or as_json else ", or add --verbose"
    print_message(f"Saved in {directory}. Open report.html there{hint}.")
