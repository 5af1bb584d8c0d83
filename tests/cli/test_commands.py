import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from generated import PLANTED, make_graded_projects, make_projects

from attrsel.selectors.registry import METHODS


@pytest.fixture(autouse=True)
def input_files(isolate_directories):
    make_projects().to_csv("history.csv", index=False)
    make_projects(6).to_csv("few.csv", index=False)
    make_projects().assign(effort=1).to_csv("constant.csv", index=False)


def test_select_and_predict_never_overwrite(run_cli):
    status, stdout, stderr = run_cli("select", "history.csv", "--folds", 3)
    assert status == 0 and stdout.startswith("Target effort (regression), 80 rows")
    assert "Saved in history-attrsel. " in stderr
    assert "Stage: preparing the data" in stderr and "Stage: saving the result" in stderr
    _, stdout, stderr = run_cli("select", "history.csv", "--folds", 3, "--json")
    assert json.loads(stdout)["selected"] == PLANTED and "history-attrsel-2" in stderr
    assert run_cli("select", "history.csv", "--out", "history-attrsel")[0] == 2
    before = Path("few.csv").read_bytes()
    assert run_cli("predict", "history-attrsel", "few.csv", "--out", "few.csv")[0] == 2
    assert Path("few.csv").read_bytes() == before
    rows = json.loads(run_cli("predict", "history-attrsel", "few.csv", "--json")[1])
    assert all(row["lower"] < row["prediction"] < row["upper"] for row in rows)


def test_recorded_command_reproduces_result(run_cli):
    arguments = [
        "--ordinal",
        "office=south,north",
        "--require",
        "office",
        "--seed",
        3,
        "--folds",
        3,
    ]
    first = json.loads(run_cli("select", "history.csv", "--no-screen", *arguments, "--json")[1])
    second = json.loads(run_cli(*shlex.split(first["run"]["command"])[1:], "--json")[1])
    assert second == first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("select absent.csv", "No such file"),
        ("select history.csv --target efort", "Did you mean 'effort'?"),
        ("select constant.csv", "is constant"),
        ("select few.csv", "Too few rows"),
        ("select history.csv --method garsen", "Choose from: auto, garson"),
        ("select history.csv --keep 9", "has 5 attributes"),
        ("select history.csv --method cfs --keep 2", "--keep does nothing for cfs"),
        ("select history.csv --folds 1", "--folds must be a number of at least 2"),
        ("select history.csv --ignore effort", "is the target"),
        ("select history.csv --time office", "needs dates or numbers"),
        ("select history.csv --format doc", "output format"),
        ("select example:nothing", "The examples are"),
        ("rank history.csv --method cfs --search best", "best_first"),
        ("compare history.csv constant.csv", "constant.csv: The target"),
        ("compare history.csv --network deep", "default, weka"),
        ("predict history.csv few.csv", "not an attrsel model"),
        ("reproduce 2020", "2010, 2014"),
        ("reproduce 2014 --isbsg history.csv", "--isbsg does not apply"),
        ("select history.csv --max-cost 0.5", "--max-cost is 0.5"),
        ("select history.csv --plots gif", "--plots must be"),
        ("select history.csv --ordinal office", "COL=A,B,C"),
        ("rank history.csv --method relieff:n_neighbours=3", "Did you mean 'n_neighbors'?"),
        ("rank history.csv --method relieff:n_neighbors=few", "cannot take 'few'"),
        ("rank history.csv --method relieff:n_neighbors=0", "at least 1"),
        ("rank history.csv --method relieff:3", "as in relieff:n_neighbors=5"),
        ("rank history.csv --method wrapper:estimator=Ridge", "only from Python"),
    ],
)
def test_invalid_input_prints_one_error(run_cli, arguments, message):
    status, stdout, stderr = run_cli(*arguments.split())
    assert (status, stdout) == (2, "")
    assert message in stderr and len(stderr.splitlines()) == 1
    assert not list(Path().glob("*-attrsel"))


def test_inspect_lists_columns_despite_invalid_target(run_cli):
    status, stdout, _ = run_cli("inspect", "constant.csv")
    assert status == 0 and "is constant" in stdout and "COBOL, Java, Python" in stdout


def test_rank_reads_stdin_without_importing_sklearn():
    script = (
        "import atexit, sys, attrsel.cli; "
        "atexit.register(lambda: print({'sklearn', 'matplotlib'} & set(sys.modules))); "
        "attrsel.cli.main()"
    )
    command = [sys.executable, "-c", script, "rank", "-", "--method", "infogain"]
    process = subprocess.run(
        command,
        input=make_projects().to_csv(),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert "The strongest: size" in process.stdout and process.stdout.endswith("set()\n")


def test_inspect_does_not_import_numba():
    make_graded_projects().to_csv("graded.csv", index=False)
    script = (
        "import atexit, sys, attrsel.cli; "
        "atexit.register(lambda: print('numba' in sys.modules)); attrsel.cli.main()"
    )
    command = [sys.executable, "-c", script, "inspect", "graded.csv"]
    assert subprocess.check_output(command).rstrip().endswith(b"False")


def test_methods_shows_parameters(run_cli):
    assert "  n_neighbors=10" in run_cli("methods", "relieff")[1].splitlines()


def test_methods_lists_registry(run_cli):
    assert [line.split()[0] for line in run_cli("methods")[1].splitlines()] == list(METHODS)


def test_answer_is_printed_before_report_is_drawn(run_cli, capsys, monkeypatch):
    printed = []
    monkeypatch.setattr(
        "attrsel.report.renderer.Report.render_html",
        lambda *arguments: printed.append(capsys.readouterr().out) or "",
    )
    assert run_cli("select", "history.csv", "--folds", 2)[:2] == (0, "")
    assert printed[0].startswith("Target effort")


@pytest.mark.parametrize("error", [BrokenPipeError(), SystemExit(1)])
def test_closed_pipe_does_not_lose_result(run_cli, monkeypatch, error):
    def raise_error(*arguments):
        raise error

    monkeypatch.setattr("attrsel.cli.output.print_result", raise_error)
    monkeypatch.setattr("sys.stdout", sys.stdout)  # Typer wraps both streams on a broken pipe.
    monkeypatch.setattr("sys.stderr", sys.stderr)
    assert run_cli("select", "history.csv", "--folds", 2, "--out", "out")[0] == 1
    assert Path("out/result.json").exists()
