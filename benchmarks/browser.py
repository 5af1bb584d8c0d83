"""Chromium, for the tests and benchmarks of the report and the app."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM_PATH = next(filter(None, map(shutil.which, NAMES)), None)
# Without a GPU, emulating one takes a sixth of the tests' time.
ARGUMENTS = ["--disable-quic", "--disable-gpu", "--disable-software-rasterizer"]


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=ARGUMENTS)
