"""How `n_jobs` resolves inside and outside joblib workers."""

import pytest
from joblib import Parallel, cpu_count, delayed, parallel_config

from attrsel.utils.parallel import resolve_n_jobs


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_n_jobs_in_worker_limited_to_its_cores(backend, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    tasks = [delayed(resolve_n_jobs)(n_jobs) for n_jobs in (-1, 3)]
    all_cores, explicit = Parallel(2, backend=backend)(tasks)
    assert all_cores == (max(cpu_count() // 2, 1) if backend == "loky" else 1)
    assert explicit == 3


def test_n_jobs_outside_worker_follows_sklearn():
    assert Parallel(1)([delayed(resolve_n_jobs)(-1)]) == [cpu_count()]
    assert [resolve_n_jobs(None), resolve_n_jobs(-2)] == [1, max(cpu_count() - 1, 1)]
    with parallel_config(n_jobs=3):
        assert resolve_n_jobs(None) == 3
