"""Start `attrsel app` as a user does, and perform its common steps in a browser."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from playwright.sync_api import expect


class Server(NamedTuple):
    process: subprocess.Popen
    address: str
    directory: Path

    @property
    def origin(self):
        return f"http://{urlsplit(self.address).netloc}"

    def build_url(self, path):
        return f"{self.origin}{path}?{urlsplit(self.address).query}"


@contextmanager
def start_server(directory, *arguments):
    command = [sys.executable, "-m", "attrsel", "app", "--no-browser", "--directory", directory]
    environment = os.environ | {"XDG_CACHE_HOME": str(Path(directory, "cache"))}
    options = {"stdout": subprocess.PIPE, "text": True, "env": environment}
    with subprocess.Popen([*command, *arguments], **options) as process:
        try:
            yield Server(process, process.stdout.readline().strip(), Path(directory))
        finally:
            process.terminate()


def open_table(page, server, path):
    page.goto(server.build_url("/"))
    page.set_input_files("#table-file", path)
    page.wait_for_selector("#table-choices")


def open_screen(page, name):
    with page.expect_navigation():
        page.get_by_role("navigation", name="Screens").get_by_role("link", name=name).click()


def set_options(page, **texts):
    page.click("#options summary")
    for keyword, text in texts.items():
        page.fill(f"#option-{keyword}", str(text))
        page.keyboard.press("Tab")
    wait_until_idle(page)


def wait_until_idle(page):
    expect(page.locator("#status")).to_be_empty()


def start_study(page, button):
    with page.expect_navigation():
        page.click(button)
    return urlsplit(page.url).path.rpartition("/")[2]


def run_study(page, server, button="#start"):
    """Click `button`, wait for the result, and return its directory."""
    name = start_study(page, button)
    page.wait_for_selector("#result")
    return server.directory / "studies" / name
