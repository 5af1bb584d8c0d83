import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from attrsel.cli import main

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")
os.environ["MPLBACKEND"] = "agg"  # On a desktop, scikit-learn's plots would open windows.
gc.set_threshold(100_000)  # Frequent collections would take 3% of the suite's time.

if os.environ.get("ATTRSEL_DATA"):  # Tests change their working directory.
    os.environ["ATTRSEL_DATA"] = str(Path(os.environ["ATTRSEL_DATA"]).resolve())


def pytest_xdist_make_scheduler(config, log):
    """Distribute tests by file, but keep the app's together, since they share a server."""
    from xdist.scheduler import LoadFileScheduling

    class AppScheduling(LoadFileScheduling):
        def _split_scope(self, nodeid):
            return "app" if nodeid.startswith("tests/app/") else super()._split_scope(nodeid)

    return AppScheduling(config, log)


@pytest.fixture(scope="session")
def public_data():
    """The directory of public data sets; tests that need it skip without it."""
    if not os.environ.get("ATTRSEL_DATA"):
        pytest.skip("ATTRSEL_DATA is not set")
    return Path(os.environ["ATTRSEL_DATA"])


@pytest.fixture(autouse=True)
def isolate_directories(tmp_path, monkeypatch):
    """Keep tests from writing to the checkout or to the user's cache."""
    monkeypatch.chdir(tmp_path)
    cache = tmp_path / "cache"
    monkeypatch.setattr("attrsel.evaluation.runner.user_cache_path", cache.joinpath)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))  # for other processes, on Linux


@pytest.fixture
def stub_report(monkeypatch):
    """Skip the plots of a saved report, which take longer than a small study."""
    monkeypatch.setattr("attrsel.report.renderer.Report.render_html", lambda *arguments: "")


@pytest.fixture
def stub_analyses(monkeypatch):
    """Skip the refits for LOCO and the subset curve, which take a third of a small study."""
    from attrsel.inspection.subset_curve import SubsetScores

    monkeypatch.setattr("attrsel.inspection.loco.MAX_SELECTED", 0)
    scores = SubsetScores([], None, [], {})
    monkeypatch.setattr("attrsel.inspection.subset_curve.score_subsets", lambda *arguments: scores)


@pytest.fixture
def run_cli(capsys, stub_report):
    """Run the command line in this process, with an empty report. Return status, stdout, stderr."""

    def run_cli(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run_cli
