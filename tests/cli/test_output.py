from attrsel.cli.output import ProgressLog, show_progress


def test_progress_log_prints_each_stage_once(capsys):
    log = ProgressLog("Selecting")
    log("preparing", 0, 0)
    assert capsys.readouterr().err == ""
    for done_count in range(6):
        log("fitting", done_count, 10)
    log("saving", 10, 10)
    assert capsys.readouterr().err.splitlines() == [
        "Stage: preparing",
        "Stage: fitting",
        "Selecting: 2 of 10",
        "Selecting: 4 of 10",
        "Stage: saving",
        "Selecting: 10 of 10",
    ]


def test_progress_bar_shows_stage_and_fraction_of_run(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with show_progress("Selecting") as monitor:
        monitor.plan_stages({"fitting [a]": 1, "saving": 3})
        monitor.report_progress("fitting [a]", 1, 1)
    stderr = capsys.readouterr().err
    assert "Selecting: fitting [a]" in stderr and "20%" in stderr  # Completion is a step too.
