"""The process that runs studies. It imports lazily, so that it can be started first."""

import gc
import multiprocessing
import signal
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import attrsel
from attrsel.utils.exceptions import (
    MEMORY_MESSAGE,
    InputError,
    Suggestions,
    describe_os_error,
    record_suggestions,
)

# A regression and a classification load the kernels of a default study.
WARM_UP_TABLES = ("example:progression", "example:wine")
COMPILATION_STAGE = "compiling for this processor, which happens once"


class Task(NamedTuple):
    command: str
    table: Any
    keywords: dict[str, Any]
    output_directory: Path


class Progress(NamedTuple):
    stage: str
    done_count: int = 0
    total_count: int = 0  # 0 until the run is planned


class Outcome(NamedTuple):
    error: str | None
    suggestions: Suggestions
    is_fatal: bool = False  # An unexpected error may have left the process unusable.


class Worker:
    """A handle on the process, which exits with its parent."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, child_connection = context.Pipe()
        self._process = context.Process(target=_serve_tasks, args=(child_connection,))
        self._process.start()
        child_connection.close()

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def run_task(self, task: Task, on_progress: Callable[[Progress], object]) -> Outcome:
        try:
            self._connection.send(task)
            while isinstance(message := self._connection.recv(), Progress):
                on_progress(message)
        except (EOFError, OSError):
            message = Outcome("The study's process stopped, perhaps for lack of memory.", {}, True)
        if message.is_fatal:
            self.close()
        return message

    def close(self) -> None:
        """Kill the process, since neither reading nor compiling can be interrupted."""
        from joblib.externals.loky.backend.utils import kill_process_tree

        if self.is_alive():
            kill_process_tree(self._process)  # A learner that holds the GIL has its own processes.


def _serve_tasks(connection: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server handles Ctrl-C.
    from attrsel.report.workers import start_figure_workers
    from attrsel.utils.parallel import resolve_n_jobs, stop_with_parent

    lock = threading.Lock()

    def send_progress(*progress: Any) -> None:
        with lock:
            connection.send(Progress(*progress))

    with start_figure_workers(resolve_n_jobs(-1)):
        stop_with_parent()
        _load_kernels(connection, send_progress)
        while task := _read_task(connection):
            outcome = _run_task(task, send_progress)
            with lock:
                connection.send(outcome)


def _read_task(connection: Connection) -> Task | None:
    try:
        return connection.recv()
    except (EOFError, OSError):  # The server has exited.
        return None


def _load_kernels(connection: Connection, send_progress: Callable[[str], None]) -> None:
    """Run small studies until a task arrives."""
    from attrsel.utils.jit import on_first_compilation

    with on_first_compilation(lambda: send_progress(COMPILATION_STAGE)):
        for table in WARM_UP_TABLES:
            if not connection.poll():
                sample = attrsel.read_table(table).iloc[::4, -5:]  # The target is last.
                attrsel.select(sample, folds=2)
    gc.freeze()  # Otherwise each full collection would scan the compiler's objects.


def _run_task(task: Task, send_progress: Callable[[str, int, int], None]) -> Outcome:
    study = getattr(attrsel, task.command)
    monitor = attrsel.RunMonitor(send_progress)
    with record_suggestions() as suggestions:
        try:
            study(task.table, progress=monitor, out=task.output_directory, **task.keywords)
        except Exception as error:
            return Outcome(describe_error(error), suggestions, not isinstance(error, InputError))
    return Outcome(None, suggestions)


def describe_error(error: Exception) -> str:
    """Return the message for the page. An unexpected error also prints its traceback."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return MEMORY_MESSAGE
    if isinstance(error, OSError):
        return describe_os_error(error, "a file")
    traceback.print_exception(error)
    return f"An internal error occurred: {type(error).__name__}: {error}"
