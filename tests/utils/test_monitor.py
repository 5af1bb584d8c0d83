"""Progress by stage, cancellation and notices."""

import ast
import threading
import time
from concurrent.futures import CancelledError
from pathlib import Path

import pytest
from generated import make_projects

import attrsel
from attrsel.evaluation.runner import Runner
from attrsel.utils.cluster import Job
from attrsel.utils.exceptions import use_cli_names
from attrsel.utils.monitor import Notice, load_templates
from attrsel.utils.parallel import get_stop_flag

QUICK = {"folds": 3, "repeats": 1}


@pytest.mark.usefixtures("stub_report")
def test_progress_covers_every_stage_in_order():
    events = []
    monitor = attrsel.RunMonitor(lambda *event: events.append(event))
    attrsel.select(make_projects(), progress=monitor, out="out", **QUICK)
    stages, done_counts, total_counts = zip(*events, strict=True)
    assert list(dict.fromkeys(stages)) == [
        "preparing the data",
        "cross-validating",
        "fitting the final model",
        "measuring the loss without each attribute",
        "scoring other subsets",
        "testing the assumptions",
        "saving the result",
        "finished",
    ]
    assert list(done_counts) == sorted(done_counts)
    assert set(total_counts[1:]) == {done_counts[-1]} and done_counts[-2] < done_counts[-1]


@pytest.mark.parametrize(
    "stage", ["preparing the data", "cross-validating", "scoring other subsets"]
)
def test_cancel_stops_select_without_output(stage):
    stages = []

    def cancel_at_stage(current_stage, done_count, total_count):
        stages.append(current_stage)
        if current_stage == stage:
            monitor.cancel()

    monitor = attrsel.RunMonitor(cancel_at_stage)
    with pytest.raises(CancelledError):
        attrsel.select(make_projects(), progress=monitor, out="out", **QUICK)
    assert stages[-1] == stage and not Path("out").exists()


def test_cancel_from_other_thread_reaches_running_job():
    monitor = attrsel.RunMonitor()
    flags = []

    def poll_stop_flag(data, n_jobs):
        threading.Thread(target=monitor.cancel).start()
        deadline = time.monotonic() + 30
        while not get_stop_flag()[0] and time.monotonic() < deadline:
            time.sleep(0.01)
        flags.append(get_stop_flag()[0])

    with pytest.raises(CancelledError):
        Runner(1, monitor=monitor).run("polling", [Job(poll_stop_flag, None)])
    assert flags == [1]


def test_monitor_reused_without_earlier_notices():
    monitor = attrsel.RunMonitor()
    first = attrsel.select(make_projects(), only="size", progress=monitor, **QUICK)
    second = attrsel.select(make_projects(), method="none", progress=monitor, **QUICK)
    assert first.summary.notes and not second.summary.notes


def test_notice_names_option_for_caller_and_keeps_user_text():
    notice = Notice("target_is_count", target="{a}")
    assert str(notice).startswith("{a} looks") and "`task='classification'`" in str(notice)
    with use_cli_names():
        assert "--task classification" in str(notice)


def test_notice_codes_match_templates():
    strings, codes = set(), set()
    for path in Path(attrsel.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Constant):
                strings.add(node.value)
            elif (
                isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant)
            ):
                name = getattr(node.func, "id", getattr(node.func, "attr", ""))
                codes |= {node.args[0].value} if name in ("Notice", "add_notice") else set()
    assert codes and codes <= load_templates().keys() <= strings


def test_progress_accepts_false_and_rejects_true():
    assert attrsel.select(make_projects(), method="none", progress=False, **QUICK).selected
    with pytest.raises(attrsel.InputError, match="RunMonitor or a callable; got True"):
        attrsel.select(make_projects(), progress=True)
