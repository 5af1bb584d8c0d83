"""Draw a report's figures in other processes, since Matplotlib holds the GIL.

A command forks them early, so that they import Matplotlib while it imports Numba and reads.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from attrsel.report.document import Figure
from attrsel.results.base import Record
from attrsel.utils.parallel import stop_with_parent

N_WORKERS = 2  # Each holds its own Matplotlib, and more would save only tenths of a second.
NICENESS = 10  # so that the workers' imports use only idle cores

_pool: ContextVar[ProcessPoolExecutor | None] = ContextVar("figure_pool", default=None)


@contextmanager
def start_figure_workers(n_jobs: int) -> Iterator[None]:
    """Within this context, let `render_figures` use workers if forking is safe and saves time."""
    is_alone = threading.active_count() == 1 and not multiprocessing.active_children()
    is_safe = sys.platform == "linux" and is_alone
    if not is_safe or n_jobs < N_WORKERS or "matplotlib" in sys.modules:
        yield
        return
    with ProcessPoolExecutor(N_WORKERS, multiprocessing.get_context("fork"), _initialize) as pool:
        pool.submit(int)  # The first task starts the workers.
        workers = multiprocessing.active_children()
        token = _pool.set(pool)
        try:
            yield
        finally:
            _pool.reset(token)
            for worker in workers:  # An error message must not wait for their imports.
                worker.kill()


def _initialize() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent reports Ctrl-C.
    os.nice(NICENESS)
    stop_with_parent()
    import attrsel.report.figures  # noqa: F401


def _render_figure(summary: Record, figure: Figure) -> str:
    from attrsel.report.figures import render_svg

    return render_svg(summary, figure)


def render_figures(summary: Record, figures: Sequence[Figure]) -> list[str]:
    """Return the SVG text of each figure."""
    pool = _pool.get()
    return list((map if pool is None else pool.map)(partial(_render_figure, summary), figures))
