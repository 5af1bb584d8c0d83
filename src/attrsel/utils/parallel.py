"""Run independent tasks on threads, and cancel them promptly on Ctrl-C.

joblib's pool cannot signal a running kernel to stop, so this uses the standard library's.
"""

import contextvars
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
T = TypeVar("T")

MIN_PARALLEL_OPERATIONS = 2e7  # about a millisecond; less does not repay the use of threads
MIN_INTERRUPTIBLE_OPERATIONS = 2e9  # a fraction of a second, which Ctrl-C can wait for
CHUNKS_PER_THREAD = 8  # balances the load, since chunks take unequal times
POLL_SECONDS = 0.1  # On Windows, Ctrl-C cannot interrupt a wait.

_stop_flag: contextvars.ContextVar[np.ndarray | None] = contextvars.ContextVar("stop", default=None)


def resolve_n_jobs(n_jobs: int | None) -> int:
    """Return the thread count: -1 or 0 means every core, -2 all but one, and so on.

    As in scikit-learn, None means 1 unless `joblib.parallel_config` sets it. In a joblib worker,
    only the cores allotted to that worker count.
    """
    from joblib.parallel import get_active_backend

    backend, configured = get_active_backend()
    if n_jobs is None:
        n_jobs = configured or 1
    if n_jobs > 0:
        return int(n_jobs)
    n_cores = _count_cores()
    if backend.nesting_level:  # joblib sets this variable for a process; a thread has one core.
        limit = os.environ.get("OMP_NUM_THREADS", "")
        n_cores = min(n_cores, int(limit)) if limit.isdecimal() else 1
    return max(n_cores + min(n_jobs + 1, 0), 1)


@cache  # Counting reads several system files.
def _count_cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def limit_blas_threads() -> Any:
    """Return a context with one BLAS thread: more round differently, and compete with ours."""
    return get_threadpool_controller().limit(limits=1)


@cache  # Finding the loaded libraries takes longer than a small fit.
def get_threadpool_controller(user_api: str | None = None) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api=user_api) if user_api else ThreadpoolController()


def get_stop_flag() -> np.ndarray:
    """Return the byte that long kernels poll; it is set when their caller is interrupted."""
    flag = _stop_flag.get()
    return np.zeros(1, np.uint8) if flag is None else flag


def raise_if_stopped() -> None:
    if get_stop_flag()[0]:
        raise CancelledError


def wrap_with_sklearn_config(function: Callable[..., T]) -> Callable[..., T]:
    """Propagate this thread's `sklearn.set_config` to the thread or process calling `function`."""
    get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
    return function if get_config is None else partial(_call_with_config, get_config(), function)


def _call_with_config(config: dict[str, Any], function: Callable[..., Any], *arguments: Any) -> Any:
    from sklearn import config_context

    with config_context(**config):
        return function(*arguments)


def map_on_threads(
    function: Callable[[Item], T], items: Sequence[Item], n_jobs: int, *, inline: bool = False
) -> Iterator[T]:
    """Yield `function(item)` for each item, in order.

    The calling thread only waits, so that it receives Ctrl-C while kernels run. It does the work
    itself if `inline` is true, or if it is already a pool thread and there is only one job.
    """
    is_pool_thread = _stop_flag.get() is not None
    if inline or (is_pool_thread and min(n_jobs, len(items)) <= 1):
        yield from map(function, items)
        raise_if_stopped()
        return

    flag = get_stop_flag()
    function = wrap_with_sklearn_config(function)
    context = contextvars.copy_context()
    context.run(_stop_flag.set, flag)

    def run(item: Item) -> T:
        if flag[0]:
            raise CancelledError
        return context.copy().run(function, item)

    pool = ThreadPoolExecutor(n_jobs)
    try:
        futures = deque(pool.submit(run, item) for item in items)
        while futures:
            while not futures[0].done():
                wait([futures[0]], timeout=POLL_SECONDS)
            yield futures.popleft().result()
    except BaseException:
        flag[0] = 1
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    raise_if_stopped()


def start_in_background(function: Callable[[], T], n_jobs: int) -> Callable[[], T]:
    """Start `function` on another thread, unless `n_jobs` is 1. Return the getter of its result."""
    if n_jobs == 1:
        return function
    pool = ThreadPoolExecutor(1)
    future = pool.submit(contextvars.copy_context().run, wrap_with_sklearn_config(function))
    pool.shutdown(wait=False)
    return future.result


def stop_with_parent() -> None:
    """Make this child process exit as soon as its parent does, even if that is killed."""
    import multiprocessing

    def wait_for_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()


def run_in_chunks(
    function: Callable[[int, int], object], count: int, n_jobs: int, n_operations: float
) -> None:
    """Call `function(start, end)` on chunks of `range(count)`, of about `n_operations` in all."""
    threshold = MIN_PARALLEL_OPERATIONS if n_jobs > 1 else MIN_INTERRUPTIBLE_OPERATIONS
    inline = n_operations < threshold
    n_chunks = 1 if inline or n_jobs == 1 else min(count, CHUNKS_PER_THREAD * n_jobs)
    chunks = list(pairwise(count * index // n_chunks for index in range(n_chunks + 1)))
    list(map_on_threads(lambda chunk: function(*chunk), chunks, n_jobs, inline=inline))
