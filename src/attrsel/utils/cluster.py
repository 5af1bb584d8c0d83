"""Run jobs in other processes: joblib's, or Dask workers with the same attrsel and libraries."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from attrsel.utils import fingerprint
from attrsel.utils.exceptions import InputError, format_option, quote_items
from attrsel.utils.parallel import limit_blas_threads, wrap_with_sklearn_config

MAX_ATTEMPTS = 3  # The data are scattered again whenever every worker that held them has died.
# Timeouts are in seconds.
CONNECT_TIMEOUT = 10
SCATTER_TIMEOUT = 60
FIRST_WORKER_TIMEOUT = 10  # Workers started with the scheduler may still be connecting.

ResultCallback = Callable[[int, Any], None]  # called with a job's index and its result


class Job(NamedTuple):
    """The call `function(data, n_jobs)`. Data shared by several jobs are sent only once."""

    function: Callable[[Any, int], Any]
    data: Any


@contextmanager
def connect_to_cluster(scheduler: str | None) -> Iterator[Any]:
    """Yield a client for `scheduler`, else that of joblib's active Dask backend, else None."""
    if scheduler is None:
        parallel = sys.modules.get("joblib.parallel")  # No backend is active before its import.
        yield parallel and getattr(parallel.get_active_backend()[0], "client", None)
        return
    try:
        from distributed import Client
    except ImportError as error:
        option = format_option("scheduler")
        raise InputError(f"{option} needs Dask: pip install 'dask[distributed]'.") from error
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        yield client


def run_on_processes(jobs: Mapping[int, Job], on_result: ResultCallback, n_jobs: int) -> None:
    """Run `jobs` with joblib, and call `on_result` as each finishes."""
    from joblib.parallel import Parallel, delayed, get_active_backend

    backend, _ = get_active_backend()
    return_as = "generator_unordered" if backend.supports_return_generator else "list"
    # A memory-mapped array would be read-only, and so recompile the kernels.
    parallel = Parallel(n_jobs, return_as=return_as, batch_size=1, max_nbytes=None)
    run = delayed(wrap_with_sklearn_config(_run_indexed_job))
    for index, result in parallel(run(*item) for item in jobs.items()):
        on_result(index, result)


def _run_indexed_job(index: int, job: Job) -> tuple[int, Any]:
    with limit_blas_threads():
        return index, job.function(job.data, 1)


def run_on_cluster(client: Any, jobs: Mapping[int, Job], on_result: ResultCallback) -> None:
    """Run `jobs` on Dask, lowest index first, and call `on_result` as each finishes."""
    from distributed import as_completed

    pending = dict(jobs)
    for _ in range(MAX_ATTEMPTS):
        if not pending:
            return
        _check_workers(client)
        futures = _submit_jobs(client, pending)
        try:
            for future in as_completed(futures, loop=client.loop):
                if future.status in ("finished", "error"):  # The others have lost their data.
                    on_result(futures[future], future.result())
                    del pending[futures[future]]
        finally:
            client.cancel(list(futures))
    if pending:
        raise InputError(f"The cluster lost its workers {MAX_ATTEMPTS} times. Run again to resume.")


def _submit_jobs(client: Any, jobs: Mapping[int, Job]) -> dict[Any, int]:
    """Broadcast each distinct data object, submit `jobs`, and map their futures to indices."""
    data_by_id = {id(job.data): job.data for job in jobs.values()}
    data = list(data_by_id.values())
    scattered = client.scatter(data, broadcast=True, hash=False, timeout=SCATTER_TIMEOUT)
    remote_data = dict(zip(data_by_id, scattered, strict=True))
    environment = _describe_environment()
    futures = {}
    for index, job in jobs.items():
        arguments = environment, wrap_with_sklearn_config(job.function), remote_data[id(job.data)]
        futures[client.submit(_run_on_worker, *arguments, pure=False, priority=-index)] = index
    return futures


def _run_on_worker(expected: dict[str, str], function: Callable[..., Any], data: Any) -> Any:
    if expected != (actual := _describe_environment()):  # It connected after `_check_workers`.
        from distributed import get_worker

        _check_environments(expected, {f"{get_worker().name} at {get_worker().address}": actual})
    with limit_blas_threads():
        return function(data, 1)


def _describe_environment() -> dict[str, str]:
    """Return what results depend on: attrsel's source, Python's minor version and the libraries."""
    versions = fingerprint.get_library_versions()
    python = versions["python"].rpartition(".")[0]
    return versions | {"attrsel": fingerprint.CODE_FINGERPRINT, "python": python}


def _check_environments(expected: dict[str, str], by_worker: Mapping[str, dict[str, str]]) -> None:
    for name, version in expected.items():
        if workers := [key for key, actual in by_worker.items() if actual.get(name) != version]:
            versions = f" ({version} here, {by_worker[workers[0]].get(name)} there)"
            raise InputError(
                f"These Dask workers do not have the same {name} as this process"
                f"{'' if name == 'attrsel' else versions}: {quote_items(workers)}. "
                "Install the same release on every machine, and restart the workers."
            )


def _check_workers(client: Any) -> None:
    """Raise InputError unless there is a worker, and every worker has this environment."""
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_TIMEOUT)
    except TimeoutError:
        address = client.scheduler.address
        raise InputError(
            f"The Dask scheduler at {address} has no workers. Start one with "
            f"`dask worker {address}`, and run again."
        ) from None

    # A nested function is pickled by value, so it also runs where attrsel is older or absent.
    def describe_worker(dask_worker: Any) -> tuple[str, dict[str, str]]:
        try:
            from attrsel.utils.cluster import _describe_environment
        except ImportError:
            return dask_worker.name, {}
        return dask_worker.name, _describe_environment()

    # A dying worker does not respond, and will get no job either.
    by_worker = {
        address if name == address else f"{name} at {address}": environment
        for address, (name, environment) in client.run(describe_worker, on_error="ignore").items()
    }
    _check_environments(_describe_environment(), by_worker)
