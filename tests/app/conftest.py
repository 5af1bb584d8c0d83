"""One server and one browser serve the whole package, since each takes seconds to start."""

import pytest
from playwright.sync_api import expect

from benchmarks.app_driver import start_server
from benchmarks.browser import CHROMIUM_PATH, launch_chromium

TIMEOUT_MILLISECONDS = 120_000  # The first study may have to compile its kernels.


@pytest.fixture(scope="package")
def chromium():
    if CHROMIUM_PATH is None:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=TIMEOUT_MILLISECONDS / 4)
    with launch_chromium() as browser:
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
        context.set_default_timeout(TIMEOUT_MILLISECONDS)
        yield context


@pytest.fixture(scope="package")
def server(chromium, tmp_path_factory):
    with start_server(tmp_path_factory.mktemp("app")) as server:
        yield server


@pytest.fixture
def page(chromium):
    """A tab that fails its test on a script error, a blocked resource or another host."""
    page, problems = chromium.new_page(), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: "Policy" in message.text and problems.append(message.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or problems.append(sent.url))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.close()
    assert problems == []
