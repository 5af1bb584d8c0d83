"""Run a study's jobs on threads, processes or a Dask cluster, and resume from checkpoints."""

import shutil
import threading
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, Self

import joblib
import msgspec
import numpy as np
from platformdirs import user_cache_path

from attrsel.evaluation.trial import FoldResult, Trial, TrialResult
from attrsel.model_selection.outer_folds import OuterFolds
from attrsel.utils.cluster import Job, connect_to_cluster, run_on_cluster, run_on_processes
from attrsel.utils.exceptions import InputError
from attrsel.utils.files import write_atomically
from attrsel.utils.fingerprint import CODE_FINGERPRINT, get_library_versions
from attrsel.utils.monitor import RunMonitor
from attrsel.utils.parallel import get_stop_flag, limit_blas_threads, map_on_threads, resolve_n_jobs

SAVE_DELAY_SECONDS = 4.0  # A study that ends sooner is quicker to repeat than to resume.


class CrossValidation(NamedTuple):
    trial: Trial
    folds: OuterFolds

    def create_jobs(self) -> list[Job]:
        folds = list(zip(self.folds.splits, self.folds.encodings, strict=True))
        size = self.trial.learner.folds_per_job
        batches = [folds[start : start + size] for start in range(0, len(folds), size)]
        return [Job(partial(self.trial.run_folds, batch), self.folds.data) for batch in batches]


class Checkpoints:
    """The results of finished jobs, in a directory named by a hash of all that they depend on."""

    def __init__(self, inputs: Any) -> None:
        key = joblib.hash([CODE_FINGERPRINT, get_library_versions(), inputs], hash_name="sha1")
        self._directory = user_cache_path("attrsel") / "unfinished" / key
        self._start_time = time.monotonic()
        self._unsaved: dict[int, list[FoldResult]] = {}

    def load(self, job_index: int) -> list[FoldResult] | None:
        """Return None if the job's file is absent or corrupt."""
        try:
            with np.load(self._directory / f"{job_index}.npz") as arrays:
                n_folds = len(arrays) // len(FoldResult._fields)
                return [_read_fold(arrays, fold) for fold in range(n_folds)]
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None

    def save(self, job_index: int, results: list[FoldResult]) -> None:
        self._unsaved[job_index] = results
        if time.monotonic() - self._start_time >= SAVE_DELAY_SECONDS:
            self.flush()

    def flush(self) -> None:
        with suppress(OSError, InputError):  # The study also runs without a writable cache.
            while self._unsaved:
                self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
                job_index, results = self._unsaved.popitem()
                arrays: dict[str, Any] = {}
                for fold, result in enumerate(results):
                    encoded = result._replace(best_params=msgspec.json.encode(result.best_params))
                    arrays |= {f"{name}_{fold}": item for name, item in encoded._asdict().items()}
                with write_atomically(self._directory / f"{job_index}.npz") as path:
                    np.savez(path, **arrays)

    def remove(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)


def _read_fold(arrays: Any, fold: int) -> FoldResult:
    # Indexing by () turns a 0-d array into a scalar, and leaves other arrays unchanged.
    result = FoldResult(*(arrays[f"{name}_{fold}"][()] for name in FoldResult._fields))
    return result._replace(best_params=msgspec.json.decode(bytes(result.best_params)))


@dataclass
class Runner:
    """Runs jobs in the order given, so list long ones first to keep all cores busy.

    As a context manager, it removes its checkpoints on success and completes them on an error.
    """

    n_jobs: int | None = -1
    scheduler: str | None = None
    monitor: RunMonitor = field(default_factory=RunMonitor)
    prefers_processes: bool = False
    _checkpoints: list[Checkpoints] = field(default_factory=list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        for checkpoints in self._checkpoints:
            if error is None:
                checkpoints.remove()
            elif isinstance(error, Exception):  # Ctrl-C must not wait for the disk.
                checkpoints.flush()

    def cross_validate(
        self, stage: str, validations: Sequence[CrossValidation], other_jobs: Sequence[Job] = ()
    ) -> tuple[list[TrialResult], list[Any]]:
        """Return the result of each validation, and of `other_jobs`, which start first.

        Folds that an interrupted run has finished are loaded instead.
        """
        batches = [validation.create_jobs() for validation in validations]
        jobs = [*other_jobs, *chain(*batches)]
        # A change to a user's estimator cannot be detected, so its folds are never saved.
        if any(validation.trial.runs_external_code for validation in validations):
            results = self.run(stage, jobs)
        else:
            checkpoints = Checkpoints([len(other_jobs), list(validations)])
            self._checkpoints.append(checkpoints)
            fold_jobs = range(len(other_jobs), len(jobs))
            loaded = {index: folds for index in fold_jobs if (folds := checkpoints.load(index))}

            def save_folds(index: int, result: Any) -> None:
                if index in fold_jobs:
                    checkpoints.save(index, result)

            results = self.run(stage, jobs, loaded, save_folds)

        remaining = iter(results[len(other_jobs) :])
        trials = [TrialResult(list(chain(*islice(remaining, len(batch))))) for batch in batches]
        return trials, results[: len(other_jobs)]

    def run(
        self,
        stage: str,
        jobs: Sequence[Job],
        finished: Mapping[int, Any] | None = None,
        on_result: Callable[[int, Any], None] | None = None,
    ) -> list[Any]:
        """Return each job's result. `finished` has results that are known, by job index."""
        results = dict(finished or {})
        lock = threading.Lock()

        def record(index: int, result: Any) -> None:
            with lock:
                results[index] = result
                if on_result:
                    on_result(index, result)
                self.monitor.report_progress(stage, len(results), len(jobs))

        self.monitor.report_progress(stage, len(results), len(jobs))
        pending = {index: job for index, job in enumerate(jobs) if index not in results}
        n_workers = resolve_n_jobs(self.n_jobs)
        with connect_to_cluster(self.scheduler) as client:
            if client:
                run_on_cluster(client, pending, record)
            elif self.prefers_processes and min(n_workers, len(pending)) > 1:
                run_on_processes(pending, record, n_workers)
            else:
                self._run_on_threads(pending, record, n_workers)
        return [results[index] for index in range(len(jobs))]

    def _run_on_threads(
        self, jobs: Mapping[int, Job], record: Callable[[int, Any], None], n_threads: int
    ) -> None:
        # With fewer jobs than threads, each job parallelises its own work.
        threads_per_job = max(1, n_threads // max(len(jobs), 1))

        def run_job(index: int) -> None:
            self.monitor.register_stop_flag(get_stop_flag())
            record(index, jobs[index].function(jobs[index].data, threads_per_job))

        with limit_blas_threads():
            list(map_on_threads(run_job, list(jobs), n_threads))
