import html
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib.style
import pytest
from generated import make_graded_projects, make_projects
from matplotlib.figure import Figure

import attrsel
from benchmarks.browser import CHROMIUM_PATH, launch_chromium

MARKUP_NAMES = {
    "size": "<img src=x>",
    "team": "$a$ and $b$",
    "language": "[bold]语言[/]",
    "office": "\x1b[31m",
}
FAST_OPTIONS = {"folds": 3, "repeats": 1}


@pytest.fixture(scope="module")
def results():
    classes = (
        make_graded_projects()
        .rename(columns=MARKUP_NAMES)
        .replace({"high": "<script>x()</script>"})
    )
    return {
        "regression": attrsel.select(
            make_projects().rename(columns=MARKUP_NAMES), costs={"meetings": 3}, **FAST_OPTIONS
        ),
        "classification": attrsel.select(classes, **FAST_OPTIONS),
        "compare": attrsel.compare(
            [classes, make_projects()], methods="garson,cfs", **FAST_OPTIONS
        ),
    }


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_user_text_is_escaped(results, task):
    page, text = results[task].to_html(), repr(results[task])
    for name in list(MARKUP_NAMES.values())[:3]:
        assert name in text
        assert f">{html.escape(name)}</td>" in page
        assert f">{html.escape(name)}</text>" in page
    assert "\x1b" not in text
    assert "<img" not in page and "<script" not in page


def test_html_is_deterministic(results):
    assert results["regression"].to_html() == results["regression"].to_html()
    assert "<html" not in results["regression"]._repr_html_()


def test_every_plot_is_reported_and_uses_supplied_axes(results):
    drawn = set()
    for result in results.values():
        sections = result.renderer.build_document(result.summary).sections
        for figure in (figure for section in sections for figure in section.figures):
            ax = Figure().add_subplot()
            assert getattr(attrsel, figure.plot)(result, ax=ax, **figure.arguments) is ax
            assert ax.has_data()
            saved = json.loads(result.to_json())
            assert getattr(attrsel, figure.plot)(saved, Figure().add_subplot()).has_data()
            drawn.add(figure.plot)
    assert drawn == {name for name in attrsel.__all__ if name.startswith("plot_")}


def test_plot_rejects_wrong_result_type(results):
    with pytest.raises(attrsel.InputError, match="another kind of result"):
        attrsel.plot_importance(results["compare"])


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize(
    ("format", "magic_bytes"), [("svg", b"<?xml"), ("pdf", b"%PDF"), ("png", b"\x89PNG")]
)
def test_save_writes_plot_files(results, format, magic_bytes):
    results["compare"].save("out", plots=format)
    contents = Path(f"out/plots/03-ranks.{format}").read_bytes()
    assert contents.startswith(magic_bytes)
    assert format != "svg" or b"Methods in the band are not clearly worse" in contents


@pytest.mark.skipif(CHROMIUM_PATH is None, reason="Chromium is not installed")
def test_browser_has_no_errors_requests_or_horizontal_overflow(results):
    with launch_chromium() as browser:
        page, events = browser.new_page(viewport={"width": 375, "height": 700}), []
        for event in "console", "pageerror", "request":
            page.on(event, lambda payload: events.append(getattr(payload, "url", payload)))
        for name, result in results.items():
            result.save(name)
            url = Path(name, "report.html").resolve().as_uri()
            page.goto(url)
            assert events.pop() == url and not events
            assert page.locator("figure svg").count() >= 5
            assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_html_independent_of_thread_and_rc_params():
    result = attrsel.select(make_projects(), method="none", folds=2)
    expected = result.to_html()
    with matplotlib.style.context(
        ["dark_background", {"lines.linewidth": 9, "savefig.bbox": "tight"}]
    ):
        rc_params = matplotlib.rcParams.copy()
        with ThreadPoolExecutor(4) as pool:
            pages = list(pool.map(lambda _: result.to_html(), range(4)))
        assert matplotlib.rcParams.copy() == rc_params
    assert pages == [expected] * 4
