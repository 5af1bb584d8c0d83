"""Interrupting a study, and resuming from its checkpoints."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from generated import make_projects
from sklearn.linear_model import Ridge

import attrsel
from attrsel.evaluation import runner as checkpoints

OPTIONS = {"method": "garson", "folds": 6, "repeats": 1}


def run_until_interrupt(table, **options):
    """Interrupt a study after five jobs, and return the number that it resumed from."""
    done_counts = []

    def stop(done_count, total_count):
        done_counts.append(done_count)
        if len(done_counts) > 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        attrsel.select(table, n_jobs=1, progress=stop, **OPTIONS | options)
    return done_counts[0]


def test_resume_requires_same_data_and_options(monkeypatch):
    expected = attrsel.select(make_projects(), n_jobs=1, **OPTIONS).to_dict()
    monkeypatch.setattr(checkpoints, "SAVE_DELAY_SECONDS", 0)
    assert run_until_interrupt(make_projects()) == 0
    assert run_until_interrupt(make_projects().replace({"team": {2: 3}})) == 0
    assert (
        run_until_interrupt(make_projects(), seed=1)
        == run_until_interrupt(make_projects(), keep=2)
        == 0
    )
    assert run_until_interrupt(make_projects()) == 4
    assert attrsel.select(make_projects(), **OPTIONS).to_dict() == expected
    assert run_until_interrupt(make_projects()) == 0


def test_resume_requires_same_code_and_parameters(monkeypatch):
    monkeypatch.setattr(checkpoints, "SAVE_DELAY_SECONDS", 0)
    assert run_until_interrupt(make_projects()) == 0
    assert run_until_interrupt(make_projects(), method="garson:rescale=false") == 0
    with monkeypatch.context() as upgraded:
        upgraded.setattr(checkpoints, "CODE_FINGERPRINT", "of another release")
        assert run_until_interrupt(make_projects()) == 0
    assert run_until_interrupt(make_projects()) == 4


def test_custom_estimator_disables_checkpoints(monkeypatch):
    monkeypatch.setattr(checkpoints, "SAVE_DELAY_SECONDS", 0)
    method = attrsel.Wrapper(Ridge(), scoring=lambda model, X, y: model.score(X, y), cv=2)
    for _ in range(2):
        assert run_until_interrupt(make_projects(), method=method) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs signals, and the XDG cache directory")
def test_ctrl_c_saves_no_result_and_is_resumable():
    make_projects(400).to_csv("projects.csv", index=False)
    program = (
        "import attrsel.evaluation.runner as r, attrsel.cli as c, sys;"
        "r.SAVE_DELAY_SECONDS = 0; c.main(sys.argv[1:])"
    )
    arguments = ["select", "projects.csv", "--out", "out", "--jobs", "1"]
    command = [sys.executable, "-c", program, *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Selecting"))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130 and not Path("out").exists()
    done_counts = []
    attrsel.select("projects.csv", progress=lambda done_count, _: done_counts.append(done_count))
    assert done_counts[0] >= 4
