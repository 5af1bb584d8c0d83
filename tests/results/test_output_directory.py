"""An output directory is replaced atomically, and the user's files are never overwritten."""

import itertools
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from generated import make_projects

import attrsel
from attrsel.io.formats import delimited
from attrsel.report.renderer import Report
from attrsel.results.output_directory import MANIFEST_FILE, create_output_directory

FAST_OPTIONS = {"method": "none", "folds": 2, "repeats": 1}
FAST_FLAGS = ["--method", "none", "--folds", "2", "--repeats", "1"]

pytestmark = pytest.mark.usefixtures("stub_analyses")


def read_files(path="out"):
    files = (file for file in Path(path).rglob("*") if file.is_file())
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in files}


@pytest.fixture(autouse=True)
def stub_rendering(monkeypatch):
    """These tests save hundreds of times, so skip the rendering of plots."""

    def get_plot_writers(self, summary, format):
        names = [f"0{number}-{summary.run.seed}.{format}" for number in (1, 2)]
        return dict.fromkeys(names, lambda path: path.write_text("plot"))

    monkeypatch.setattr(Report, "render_html", lambda self, summary, whole_page: repr(summary))
    monkeypatch.setattr(Report, "get_plot_writers", get_plot_writers)


@pytest.fixture
def previous_files():
    make_projects().to_csv("t.csv", index=False)
    attrsel.select("t.csv", out="out", plots="svg", seed=1, **FAST_OPTIONS)
    Path("out/notes.txt").write_text("mine")
    return read_files()


class SimulatedCrash(BaseException):
    pass


def inject_failure(patch, step, error, is_permanent=False):
    """Raise `error` at write or rename number `step`, and at all later ones if `is_permanent`."""
    steps = itertools.count()

    def wrap_function(function):
        def call_or_fail(path, *arguments, **keywords):
            if "out" in Path(path).parts and (
                (current_step := next(steps)) == step or (is_permanent and current_step > step)
            ):
                raise error
            return function(path, *arguments, **keywords)

        return call_or_fail

    for name in "write_text", "write_bytes", "replace":
        patch.setattr(Path, name, wrap_function(getattr(Path, name)))
    write_csv = delimited.FORMAT.writers["csv"]
    write_or_fail = wrap_function(lambda path, frame: write_csv(frame, path))
    patch.setitem(delimited.FORMAT.writers, "csv", lambda frame, path: write_or_fail(path, frame))


@pytest.mark.usefixtures("stub_report")
def test_write_failure_keeps_previous_result_and_checkpoints(previous_files, stub_analyses):
    options = {"plots": "png", "format": "xlsx", "overwrite": True, **FAST_OPTIONS}
    for step in itertools.count():
        progress_calls = []
        with pytest.MonkeyPatch.context() as patch:
            inject_failure(patch, step, OSError(28, "No space left on device"))
            try:
                attrsel.select(
                    "t.csv",
                    out="out",
                    progress=lambda *counts, calls=progress_calls: calls.append(counts),
                    **options,
                )
                break
            except attrsel.InputError as error:
                assert "No space left" in str(error) and error.result.selected
        assert read_files() == previous_files
        n_done_at_start, _ = progress_calls[0]
        assert n_done_at_start == (8 if step else 0)  # two folds of four trials
    assert step == 8 + 8 + 8  # per file: write, move the old one out, move the new one in
    assert set(read_files()) == {
        *("model.attrsel", "reduced.xlsx", "predictions.csv", "report.html", "result.json"),
        *("plots/01-0.png", "plots/02-0.png", "notes.txt", MANIFEST_FILE),
    }
    assert not list(Path("cache").rglob("*.npz"))


def test_crash_rolled_back_by_next_save(previous_files):
    result = attrsel.select(make_projects(seed=2), **FAST_OPTIONS)
    for step in itertools.count():
        with pytest.MonkeyPatch.context() as patch:
            inject_failure(patch, step, SimulatedCrash(), is_permanent=True)
            try:
                result.save("out", overwrite=True, plots="svg")
                break
            except SimulatedCrash:
                pass
        visible = [name for name in read_files() if name[0] != "." and name != "notes.txt"]
        assert len({read_files()[name] == previous_files.get(name) for name in visible}) <= 1
        with pytest.raises(attrsel.InputError, match="exists already"):
            result.save("out")
        assert read_files() == previous_files
    assert step > 20


def test_locked_file_reported_and_summary_printed(run_cli, previous_files, monkeypatch):
    def replace(path, target, replace=Path.replace):
        if path == Path("out/reduced.csv"):
            raise PermissionError(13, "Permission denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    status, output, errors = run_cli("select", "t.csv", "--out", "out", "--overwrite", *FAST_FLAGS)
    assert status == 2 and "effort" in output and "reduced.csv" in errors and "close it" in errors
    assert read_files() == previous_files


@pytest.mark.parametrize(
    "arguments", [["out/reduced.csv"], ["link.csv"], ["out/reduced.csv", "--format", "xlsx"]]
)
def test_select_never_replaces_input(run_cli, previous_files, arguments):
    os.link("out/reduced.csv", "link.csv")
    status, _, errors = run_cli("select", *arguments, "--out", "out", "--overwrite")
    assert status == 2 and "is an input" in errors and "Selecting" not in errors
    assert read_files() == previous_files


def test_compare_predict_and_save_never_replace_input(run_cli, previous_files):
    shutil.copy("t.csv", "out/table.csv")
    before = read_files()
    for arguments in (
        ["compare", "t.csv", "out/table.csv", "--out", "out"],
        ["predict", "out", "out/table.csv", "--out", "out/../out/table.csv"],
        ["predict", "out", "t.csv", "--training", "out/table.csv", "--out", "out/table.csv"],
    ):
        assert "is an input" in run_cli(*arguments, "--overwrite")[2]
    with pytest.raises(attrsel.InputError, match="is an input"):
        attrsel.select("out/reduced.csv", **FAST_OPTIONS).save("out", overwrite=True)
    assert read_files() == before


@pytest.mark.parametrize("name", ["report.html", "result.json", "reduced.csv", "plots/01-0.svg"])
@pytest.mark.parametrize("has_result", [False, True])
def test_user_file_never_replaced(name, has_result):
    if has_result:
        attrsel.select(make_projects(), out="out", plots="svg", **FAST_OPTIONS)
    Path("out", name).parent.mkdir(parents=True, exist_ok=True)
    Path("out", name).write_text("mine")
    before = read_files()
    with pytest.raises(attrsel.InputError, match="not as attrsel wrote it"):
        attrsel.select(
            make_projects(), out="out", plots="svg", overwrite=True, progress=pytest.fail
        )
    assert read_files() == before


@pytest.mark.parametrize("has_manifest", [True, False])
def test_overwrite_removes_result_and_keeps_user_files(previous_files, has_manifest):
    if not has_manifest:
        Path("out", MANIFEST_FILE).unlink()
    Path("out/plots/mine.svg").write_text("mine")
    attrsel.compare("t.csv", methods="cfs", folds=2, out="out", overwrite=True)
    assert set(read_files()) == {
        *("table.csv", "table.md", "table.tex", "report.html", "result.json", MANIFEST_FILE),
        *("predictions.csv", "notes.txt", "plots/mine.svg"),
    }


def test_manifest_ignores_paths_outside_directory(previous_files):
    manifest = Path("out", MANIFEST_FILE)
    shutil.copy("out/reduced.csv", "mine.csv")
    manifest.write_text(manifest.read_text().replace('"reduced.csv"', '"../mine.csv"'))
    attrsel.select("t.csv", out="out", format="tsv", overwrite=True, **FAST_OPTIONS)
    assert Path("mine.csv").exists()


def test_directory_locked_before_study_starts():
    def start_competing_run(done, total):
        with pytest.raises(attrsel.InputError, match="Another run is writing"):
            attrsel.select(make_projects(), out="out", overwrite=True)
        rejected_steps.append(done)

    rejected_steps = []
    attrsel.select(make_projects(), out="out", progress=start_competing_run, **FAST_OPTIONS)
    assert rejected_steps[0] == 0


def test_failed_run_removes_created_directory(run_cli):
    make_projects(5).to_csv("few.csv", index=False)
    assert run_cli("select", "few.csv")[0] == run_cli("select", "few.csv", "--out", "a/b")[0] == 2
    assert [path.name for path in Path().iterdir()] == ["few.csv"]


def test_concurrent_runs_get_distinct_directories():
    def create_directory(_):
        with create_output_directory("many") as path:
            (path / "taken").touch(exist_ok=False)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create_directory, range(40)))
    assert len(list(Path().glob("many-attrsel*"))) == 40

    make_projects().to_csv("t.csv", index=False)
    program = (  # The report's plots would take most of the time.
        "from attrsel.report.renderer import Report; Report.render_html = lambda *_: '';"
        "from attrsel.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "select", "t.csv", *FAST_FLAGS, "--seed"]
    processes = [subprocess.Popen([*command, seed], stdout=subprocess.DEVNULL) for seed in "12"]
    assert [process.wait() for process in processes] == [0, 0]
    assert len({path.read_text() for path in Path().glob("t-attrsel*/result.json")}) == 2
