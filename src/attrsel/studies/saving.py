"""Run a study and save its result. The output directory is locked and checked before the run."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from attrsel.evaluation.runner import Runner
from attrsel.results.base import COMMON_FILES, Result
from attrsel.results.output_directory import PLOT_FILE_PATTERN, list_files, lock_output_directory
from attrsel.utils.exceptions import InputError
from attrsel.utils.files import get_input_paths
from attrsel.utils.monitor import RunMonitor
from attrsel.utils.parallel import resolve_n_jobs

ResultT = TypeVar("ResultT", bound=Result[Any])


class NotSavedError(InputError):
    """The study finished, and `result` is what it found, but its files could not be written."""

    result: Result[Any]


def run_and_save(
    study: Callable[[Runner], ResultT],
    config: Any,
    sources: Iterable[object],
    file_names: Sequence[str] = (),
) -> ResultT:
    """Run `study`, which reads `sources`, with the `RunOptions` and `OutputOptions` of `config`.

    `file_names` are the files of its result, beside those that every result has.
    """
    input_paths = get_input_paths(sources)
    monitor = RunMonitor.from_option(config.progress)
    with ExitStack() as stack:
        if config.out is not None:
            lock = lock_output_directory(Path(config.out), config.overwrite, input_paths)
            directory = stack.enter_context(lock)
            pattern = f"{PLOT_FILE_PATTERN}.{config.plots}"
            plots = list_files(directory.path, pattern) if config.plots else []
            directory.check_writable([*COMMON_FILES, *file_names, *plots])
        # The runner keeps its checkpoints until the result is saved.
        runner = Runner(config.n_jobs, getattr(config, "scheduler", None), monitor)
        result = study(stack.enter_context(runner))
        result._input_paths = input_paths
        monitor.report_result(result)
        if config.out is not None:
            monitor.report_progress("saving the result")
            try:
                directory.write_files(
                    result._get_writers(config.plots, resolve_n_jobs(config.n_jobs))
                )
            except InputError as error:
                not_saved = NotSavedError(str(error))
                not_saved.result = result
                raise not_saved from error
        monitor.report_completion()
    return result
