"""Studies on a Dask cluster."""

import os
import signal

import joblib
import pytest
from distributed import Client, LocalCluster
from generated import make_projects

import attrsel
from attrsel.utils.fingerprint import CODE_FINGERPRINT, get_library_versions

OPTIONS = {"method": "garson", "folds": 6, "repeats": 1}


@pytest.fixture(scope="module")
def expected():
    return attrsel.select(make_projects(), n_jobs=1, **OPTIONS).to_dict()


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as started:
        yield started


def test_result_unchanged_when_worker_dies(cluster, expected):
    with Client(cluster, set_as_default=False) as client:
        pids_to_kill = list(client.run(os.getpid).values())[:1]

    def terminate_worker(done_count, total_count):
        if done_count >= 2 and pids_to_kill:
            os.kill(pids_to_kill.pop(), signal.SIGTERM)

    address = cluster.scheduler_address
    result = attrsel.select(
        make_projects(), scheduler=address, progress=terminate_worker, **OPTIONS
    )
    assert result.to_dict() == expected
    assert not pids_to_kill


def test_joblib_dask_backend_uses_workers(cluster, expected, monkeypatch):
    monkeypatch.setattr("attrsel.learners.mlp.kernel.train_span", None)  # Only in this process.
    with Client(cluster), joblib.parallel_config(backend="dask"):
        assert attrsel.select(make_projects(), **OPTIONS).to_dict() == expected


def test_worker_with_other_source_rejected(cluster):
    def set_fingerprint(value):
        from attrsel.utils import fingerprint

        fingerprint.CODE_FINGERPRINT = value

    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        stale, current = client.scheduler_info()["workers"]
        client.run(set_fingerprint, "of another release", workers=[stale])
        try:
            with pytest.raises(attrsel.InputError, match="not have the same attrsel") as error:
                attrsel.select(make_projects(), scheduler=cluster.scheduler_address, **OPTIONS)
        finally:
            client.run(set_fingerprint, CODE_FINGERPRINT, workers=[stale])
    assert stale in str(error.value) and current not in str(error.value)


@pytest.mark.parametrize("library", ["numpy", "scikit-learn"])
def test_worker_with_other_library_version_rejected(cluster, library):
    def set_version(version):
        from attrsel.utils import fingerprint

        fingerprint._read_versions()[library] = version

    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        worker, _ = client.scheduler_info()["workers"]
        client.run(set_version, "0.1", workers=[worker])
        try:
            with pytest.raises(attrsel.InputError, match=f"same {library} .*0.1 there.*{worker}"):
                attrsel.select(make_projects(), scheduler=cluster.scheduler_address, **OPTIONS)
        finally:
            client.run(set_version, get_library_versions()[library], workers=[worker])


def test_scheduler_without_workers_raises(monkeypatch):
    monkeypatch.setattr("attrsel.utils.cluster.FIRST_WORKER_TIMEOUT", 0.2)
    with (
        LocalCluster(n_workers=0, dashboard_address=None) as cluster,
        pytest.raises(attrsel.InputError, match="has no workers"),
    ):
        attrsel.select(make_projects(), folds=2, scheduler=cluster.scheduler_address)
