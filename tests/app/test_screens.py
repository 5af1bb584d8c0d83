"""Each screen in Chromium, against the command line and the library."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from generated import make_graded_projects, make_projects
from playwright.sync_api import expect

import attrsel
from benchmarks.app_driver import (
    open_screen,
    open_table,
    run_study,
    set_options,
    start_server,
    start_study,
    wait_until_idle,
)

MARKUP = '<img src=x onerror=alert(1)> & "team"'
STORED_RESULTS = Path(__file__).parents[1] / "public_surface"
LIST_UNLABELLED = """() => [...document.querySelectorAll("input, select, textarea, button, a, img")]
    .filter((item) => item.type !== "hidden" && !item.hidden && item.alt === undefined
        || item.matches("input:not([type=hidden])"))
    .filter((item) => !(item.labels?.length || item.ariaLabel
        || item.matches("a, button") && item.textContent.trim()))
    .map((item) => item.outerHTML)"""


def make_history():
    table = make_projects().rename(columns={"team": MARKUP})
    table.insert(0, "project_id", [f"P{number}" for number in range(len(table))])
    table.insert(1, "actual_duration", np.random.default_rng(1).integers(3, 20, len(table)))
    return table


@pytest.fixture(scope="module")
def study(chromium, server, tmp_path_factory):
    """The directory of a study that was run in the app, with its table's file beside it."""
    path = tmp_path_factory.mktemp("study") / "history.csv"
    make_history().to_csv(path, index=False)
    with chromium.new_page() as page:
        open_table(page, server, path)
        page.get_by_label("Use actual_duration").uncheck()
        open_screen(page, "Run")
        set_options(page, folds=2, seed=3)
        directory = run_study(page, server)
    shutil.copy(path, directory.parents[1])
    return directory


def open_study(page, server, directory, screen=""):
    page.goto(server.build_url(f"/studies/{directory.name}{screen}"))


def read_result(directory):
    return json.loads(Path(directory, "result.json").read_text("utf-8"))


def download(page, name):
    with page.expect_download() as event:
        page.get_by_role("link", name=re.compile(f"^{name}")).click()
    event.value.save_as(event.value.suggested_filename)
    return Path(event.value.suggested_filename)


def test_data_shows_and_changes_screening(page, server):
    make_history().to_csv("columns.csv", index=False)
    open_table(page, server, "columns.csv")
    expect(page.locator("#summary")).to_contain_text("Target effort (regression), 80 rows")
    assert page.locator(".histogram").count() == 8
    expect(page.locator("#column-0 option:checked")).to_have_text(
        ["Identifier (detected)", "Labels"]
    )

    top = page.locator("#column-2").bounding_box()["y"]
    page.get_by_role("button", name="Leave out: actual_duration").click()
    expect(page.get_by_label("Role of actual_duration")).to_have_value("ignore")
    expect(page.locator("#column-1-kind option:checked")).to_have_text("Numbers")
    assert page.locator("#column-2").bounding_box()["y"] == top

    page.get_by_label("Use project_id").check()
    expect(page.get_by_label("Role of project_id")).to_have_value("require")
    page.get_by_label("Type of meetings").select_option("nominal")
    page.get_by_label("What do you want to predict?").select_option(label="office")
    wait_until_idle(page)
    page.reload()
    expect(page.locator("#summary")).to_contain_text("Target office (classification)")
    expect(page.get_by_label("Use actual_duration")).not_to_be_checked()
    expect(page.locator("#column-3 .domain")).to_contain_text("in all")


def test_data_works_by_keyboard(page, server):
    page.goto(server.address)
    page.get_by_role("button", name="wine").press("Enter")
    page.get_by_label("Use alcohol").press("Space")
    expect(page.locator("#summary")).to_contain_text("12 attributes")
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    expect(page.locator("#summary")).to_contain_text("Target alcohol")
    page.keyboard.press("Home")
    expect(page.locator("#summary")).to_contain_text("Target cultivar")
    expect(page.get_by_label("Role of alcohol")).to_be_focused()


def test_data_settles_sheet_and_ambiguous_dates(page, server):
    dates = [f"0{1 + row % 9}/0{1 + row // 9}/2024" for row in range(80)]
    with pd.ExcelWriter("book.xlsx") as writer:
        make_graded_projects(80).to_excel(writer, sheet_name="grades", index=False)
        make_projects().assign(meetings=dates).to_excel(writer, sheet_name="effort", index=False)
    open_table(page, server, "book.xlsx")
    page.get_by_label("Sheet").select_option("effort")
    page.get_by_role("button", name="Date order: day first").click()
    expect(page.locator("#column-1 .domain")).to_have_text("2024-01-01 to 2024-09-08")
    expect(page.locator("#problem")).to_be_empty()


def test_data_pages_and_filters_wide_table(page, server):
    values = np.random.default_rng(0).random((20, 250)).round(3)
    pd.DataFrame(values).add_prefix("c").to_csv("wide.csv", index=False)
    open_table(page, server, "wide.csv")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("tbody label").first).to_have_text("c100")
    page.get_by_label("Find a column").fill("C12")
    page.get_by_role("button", name="Untick these").click()
    expect(page.locator("#summary")).to_contain_text("238 attributes")


def test_bad_file_gives_message(page, server):
    Path("scan.pdf").write_bytes(b"%PDF-1.4")
    open_table(page, server, "scan.pdf")
    expect(page.locator("#problem")).to_have_text(re.compile(r"^scan\.pdf is not a table"))
    page.goto(server.address)
    with page.expect_navigation():
        page.get_by_label("Remove the table scan.pdf").click()
    assert not list(server.directory.rglob("scan.pdf"))


def test_result_equals_command_and_python_call(page, server, study, run_cli):
    shutil.copy(server.directory / "history.csv", ".")
    open_study(page, server, study, "/keep")
    command = page.inner_text("#command")
    assert "--ignore actual_duration" in command and "--seed 3" in command
    assert run_cli(*shlex.split(command)[1:], "--out", "out")[0] == 0
    assert read_result("out") == read_result(study)

    page.get_by_label("Copy the python call").click()
    expect(page.locator("#status")).to_have_text("Copied")
    exec(page.evaluate("navigator.clipboard.readText()"), namespace := {})
    assert (
        namespace["result"].scores.loc["selected"].to_dict()
        == read_result(study)["scores"]["selected"]
    )


def test_result_shows_report_with_text_as_text(page, server, study):
    open_study(page, server, study)
    expect(page.locator(".answer")).to_contain_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0
    figure = page.locator("figure img").first
    figure.scroll_into_view_if_needed()
    expect(figure).to_have_js_property("complete", True)
    assert figure.evaluate("(image) => image.naturalWidth") > 0


def test_result_scores_size_and_subset(page, server, study):
    open_study(page, server, study)
    page.get_by_role("button", name=re.compile(r"^1 attribute\.")).press("Enter")
    assert page.locator("[name=attribute]:checked").count() == 1
    assert read_result(run_study(page, server, "#run-size"))["selected"] == ["size"]

    page.get_by_role("checkbox", name="office").check()
    summary = read_result(run_study(page, server, "#score-subset"))
    assert (summary["method"], summary["selected"]) == ("only", ["size", "office"])
    assert "actual_duration" in summary["excluded"]


def test_estimate_matches_model(page, server, study):
    open_study(page, server, study, "/estimate")
    page.get_by_role("textbox", name="size").fill("400")
    page.get_by_role("textbox", name=MARKUP).fill("")
    page.get_by_role("combobox", name="language").select_option(label="COBOL")
    page.get_by_label("Coverage of intervals").select_option("0.9")
    case = {"size": 400, MARKUP: None, "language": "COBOL"}
    model = attrsel.load_model(study)
    expected = model.estimate(case, coverage=0.9, explain=True, format="csv").iloc[0]
    for _ in range(2):
        interval = f"{expected['lower']:,} to {expected['upper']:,}"
        expect(page.locator("#prediction-interval")).to_have_text(interval)
        expect(page.locator("#prediction-value")).to_have_text(f"{expected['prediction']:,}")
        expect(page.locator("#effect-0 b")).to_have_text(f"{expected['contribution_size']:+,}")
        page.reload()

    page.locator("#effect-0 [data-text]").last.click(force=True)
    expect(page.locator("#field-0")).to_have_value(f"{make_history()['size'].max():g}")
    page.locator("#field-0").press_sequentially("e")
    expect(page.locator("#alert")).to_contain_text("size must be a number")


def test_estimate_file_gives_total_or_message(page, server, study):
    rows = make_history().head(7).drop(columns="effort")
    rows.drop(columns="size").to_csv("short.csv", index=False)
    rows.to_csv("new.csv", index=False)
    open_study(page, server, study, "/estimate")
    page.set_input_files("#rows-file", "short.csv")
    expect(page.locator("#new-rows .problem")).to_contain_text("There is no column 'size'")
    expect(page.locator("#new-rows .problem")).to_be_in_viewport()
    page.wait_for_load_state()
    page.set_input_files("#rows-file", "new.csv")
    total = attrsel.load_model(study).total(rows)
    expect(page.locator("#total")).to_contain_text(f"7 rows: {total.expected:,.0f}")
    page.get_by_label("Coverage of intervals").select_option("0.5")
    expect(page.locator("#total")).to_contain_text("50% interval")
    sheets = pd.read_excel(download(page, "Download the estimates"), None, engine="calamine")
    assert list(sheets) == ["Estimates", "Total"] and len(sheets["Estimates"]) == 7


def test_keep_downloads_files(page, server, study):
    open_study(page, server, study, "/keep")
    for title, name in ("Report", "report.html"), ("Reduced table", "reduced.csv"):
        assert download(page, title).read_bytes() == (study / name).read_bytes()
    assert attrsel.load_model(download(page, "Model")).selected == read_result(study)["selected"]
    assert "Formula" in pd.ExcelFile(download(page, "Calculator"), "calamine").sheet_names


def test_compare_equals_library(page, server):
    make_graded_projects().to_csv("grades.csv", index=False)
    open_table(page, server, "grades.csv")
    open_screen(page, "Compare")
    for name in "auto", "garson", "relieff":
        page.uncheck(f"#method-{name}")
    set_options(page, folds=2)
    actual = read_result(run_study(page, server))["datasets"][0]["methods"]
    expected = attrsel.compare("grades.csv", methods="infogain,cfs", folds=2).summary.datasets[0]
    assert {name: method["scores"] for name, method in actual.items()} == {
        name: method.scores for name, method in expected.methods.items()
    }
    expect(page.locator("h1")).to_have_text("Selection methods compared")


def test_controls_are_labelled_and_fit_narrow_window(page, server, study):
    page.set_viewport_size({"width": 400, "height": 800})
    open_study(page, server, study)
    for screen in "Estimate", "Keep", "Result", "Data", "Run", "Compare":
        open_screen(page, screen)
        expect(page.locator("#reading")).to_have_count(0)
        assert page.evaluate(LIST_UNLABELLED) == [], screen
        assert page.evaluate("document.documentElement.scrollWidth") <= 400, screen


def test_run_survives_errors_reload_and_cancel(page, server):
    make_graded_projects().to_csv("slow.csv", index=False)
    open_table(page, server, "slow.csv")
    open_screen(page, "Run")
    set_options(page, folds=1, metric="mae")
    page.click("#start")
    expect(page.locator("#alert")).to_contain_text("Folds must be a number of at least 2")
    page.fill("#option-folds", "10")
    start_study(page, "#start")
    expect(page.locator("#progress .problem")).to_contain_text("There is no metric 'mae'")

    page.get_by_role("link", name="Back to Run").click()
    set_options(page, metric="", repeats=100)
    name = start_study(page, "#start")
    expect(page.locator(".stages")).to_contain_text("Cross-validating")
    page.reload()
    expect(page.locator(".stages")).to_contain_text("Cross-validating")
    page.click("#cancel")
    expect(page.locator("h1")).to_have_text("Cancelled")
    assert not (server.directory / "studies" / name).exists()

    page.get_by_role("link", name="Back to Run").click()
    set_options(page, folds=2, repeats="", method="infogain")
    directory = run_study(page, server)
    open_screen(page, "Estimate")
    expect(page.locator(".probabilities span")).to_have_count(3)
    open_screen(page, "Keep")
    with page.expect_navigation():
        page.get_by_label(f"Delete the study {directory.name}").click()
    assert not directory.exists()


def test_restart_reopens_studies(page, server, study):
    shutil.copytree(server.directory, "copy")
    for path in STORED_RESULTS.glob("result-cc26b72-*.json"):
        Path("copy/studies", path.stem).mkdir()
        shutil.copy(path, Path("copy/studies", path.stem, "result.json"))
    with start_server("copy", "copy/history.csv") as restarted:
        page.goto(restarted.address)
        expect(page.get_by_label("Use actual_duration")).not_to_be_checked()
        assert (
            page.goto(restarted.origin + server.address.removeprefix(server.origin)).status == 403
        )

        for name in "result-cc26b72-regression", "result-cc26b72-classification", study.name:
            page.goto(restarted.build_url("/"))
            page.get_by_role("link", name=name, exact=True).click()
            expect(page.locator(".answer")).to_be_visible()
        open_screen(page, "Estimate")
        expect(page.locator("#prediction-value")).to_be_visible()

        page.get_by_role("button", name="Quit").click()
        expect(page.locator("h1")).to_have_text("attrsel has stopped")
        assert restarted.process.wait(60) == 0
