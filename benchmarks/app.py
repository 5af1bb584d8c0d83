"""The app's response times in Chromium: python -m benchmarks.app [columns] [studies]"""

import os
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import attrsel
from benchmarks.app_driver import open_screen, open_table, start_server, wait_until_idle
from benchmarks.browser import launch_chromium
from benchmarks.measure import generate_table, measure_command, run_parts
from benchmarks.roles import read_roles

WARM_UP_SECONDS = 8  # A user takes longer than this to find a file.
N_REPEATS = 5
# It returns the milliseconds from an event until the page shows its effect.
TIME_CHANGE = """([selector, value, watched]) => new Promise((resolve) => {
    const control = document.querySelector(selector);
    const start = performance.now();
    new MutationObserver(() => requestAnimationFrame(() => resolve(performance.now() - start)))
        .observe(document.querySelector(watched),
            {subtree: true, characterData: true, childList: true, attributes: true});
    if (value === null) return control.click();
    control.value = value;
    control.dispatchEvent(new Event("input", {bubbles: true}));
})"""


@contextmanager
def open_app():
    with (
        tempfile.TemporaryDirectory() as directory,
        start_server(directory) as server,
        launch_chromium() as browser,
    ):
        page = browser.new_page()
        page.set_default_timeout(0)
        time.sleep(WARM_UP_SECONDS)
        yield page, server


def measure_wait(page, action, selector):
    start = time.perf_counter()
    action()
    page.wait_for_function(f"() => document.querySelector({selector!r})")
    return time.perf_counter() - start


def report_columns():
    print("| Table | Seconds to the list | To a search | To screening after a tick |")
    with open_app() as (page, server):
        for n_rows, n_columns, suffix in (
            (10_000, 50, "csv"),
            (10_000, 50, "xlsx"),
            (200, 5000, "csv"),
        ):
            times = []
            for seed in range(N_REPEATS):  # Each file is new, so no cache has it.
                path = server.directory / f"table-{n_columns}-{seed}.{suffix}"
                attrsel.write_table(generate_table(n_rows, n_columns - 1, seed=seed), path)
                page.goto(server.address)
                listed = measure_wait(
                    page, partial(page.set_input_files, "#table-file", path), "#columns"
                )
                searched = page.evaluate(TIME_CHANGE, ["#find", "x1", "#match-count"])
                screened = page.evaluate(TIME_CHANGE, ["tbody input", None, "#summary"])
                times.append((listed, searched / 1000, screened / 1000))
            cells = " | ".join(f"{median(column):.2f}" for column in zip(*times, strict=True))
            print(f"| {n_rows:,} × {n_columns:,}, {suffix} | {cells} |", flush=True)


def report_studies():
    print("| Table | Study, s | Command, s | Inputs | Estimate, median ms | Maximum |")
    with open_app() as (page, server):
        for path, target, _ in read_roles(Path(os.environ["ATTRSEL_DATA"])):
            out = server.directory / path.stem
            command = measure_command("select", path, "--target", target, "--out", out)
            open_table(page, server, path)
            page.select_option("#target", label=target)
            wait_until_idle(page)
            open_screen(page, "Run")
            page.wait_for_selector("#start")
            seconds = measure_wait(page, partial(page.click, "#start"), "#result")
            open_screen(page, "Estimate")
            time.sleep(1)
            # Blanking an input and restoring it changes every kind of field.
            texts = ["", page.input_value("#field-0")] * N_REPEATS
            times = [page.evaluate(TIME_CHANGE, ["#field-0", text, "#effect-0"]) for text in texts]
            cells = f"{seconds:.1f} | {command.seconds:.1f} | {page.locator('.profile').count()}"
            print(f"| {path.stem} | {cells} | {median(times):.0f} | {max(times):.0f} |", flush=True)


if __name__ == "__main__":
    run_parts(columns=report_columns, studies=report_studies)
