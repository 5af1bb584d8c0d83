"""The Keep screen: a study's files, and the command and the Python call that repeat it."""

from collections.abc import Callable
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response

from attrsel.app.context import Context
from attrsel.app.pages import render_page
from attrsel.app.saved_studies import SavedStudy, list_studies
from attrsel.app.workspace import NotFoundError, StudyRecord, find_child
from attrsel.model.model import MODEL_FILE
from attrsel.report.model_scores import describe_formula_scores
from attrsel.results.held_out import PREDICTIONS_FILE
from attrsel.results.output_directory import REPORT_FILE, RESULT_FILE
from attrsel.utils.exceptions import get_choice

CALCULATOR_FILE = "calculator.xlsx"
ONNX_FILE = "model.onnx"
# The title and description of each file, by the pattern of its name, in the order shown.
FILES = {
    REPORT_FILE: ("Report", "One page with every plot, which opens in any browser."),
    CALCULATOR_FILE: ("Calculator", "An Excel workbook that estimates new cases without attrsel."),
    "reduced.*": ("Reduced table", "The kept attributes and the target, for every row."),
    MODEL_FILE: ("Model", "For attrsel predict, or attrsel.load_model in Python."),
    ONNX_FILE: ("ONNX model", "The full model, for programs in other languages."),
    "table.csv": ("Table", "Each method's scores, for a spreadsheet."),
    "table.md": ("Markdown table", "The scores, for a document."),
    "table.tex": ("LaTeX table", "The scores, for a paper."),
    PREDICTIONS_FILE: ("Held-out predictions", "Each row, as predicted without seeing it."),
    RESULT_FILE: ("Every figure", "The report's numbers, for programs."),
}


class Download(NamedTuple):
    title: str
    description: str
    url: str
    name: str


def show_downloads(context: Context) -> Response:
    study = context.study
    routes = {path.name: "files" for path in study.directory.iterdir()}
    exports = _list_exports(study)
    routes |= dict.fromkeys(exports, "exports")
    downloads = [
        Download(*FILES[pattern], context.build_study_url(route, name), name)
        for pattern in FILES
        for name, route in routes.items()
        if fnmatch(name, pattern)
    ]
    held_out = study.model.held_out if CALCULATOR_FILE in exports else None
    return render_page(
        context,
        "keep.html",
        study=study,
        downloads=downloads,
        calculator_note=held_out and str(describe_formula_scores(held_out)),
        python_call=context.record and format_python_call(context.record),
        studies=list_studies(context.app.workspace),
    )


def _list_exports(study: SavedStudy) -> list[str]:
    if not study.has_model:
        return []
    names = [] if study.model.held_out is None else [CALCULATOR_FILE]
    return [*names, ONNX_FILE] if find_spec("onnx") else names


def format_python_call(record: StudyRecord) -> str:
    arguments = [
        repr(record.source),
        *(f"{key}={value!r}" for key, value in record.keywords.items()),
    ]
    lines = "".join(f"    {argument},\n" for argument in arguments)
    return f"import attrsel\n\nresult = attrsel.{record.command}(\n{lines})"


def send_file(context: Context) -> Response:
    study, name = context.study, context.request.path_params["name"]
    path = find_child(study.directory, name, "file")
    if not path.is_file():
        raise NotFoundError(f"{name} is not a file.")
    return FileResponse(path, filename=f"{study.name}-{name}")


def send_export(context: Context) -> Response:
    study, name = context.study, context.request.path_params["name"]
    get_choice(dict.fromkeys(_list_exports(study)), name, "export")
    return send_generated_file(context, f"{study.name}-{name}", study.model.export)


def send_generated_file(context: Context, name: str, write: Callable[[Path], None]) -> Response:
    """Send the file that `write` creates, and then delete it."""
    directory = context.app.workspace.create_temporary_directory()
    path = Path(directory.name, "download").with_suffix(Path(name).suffix)
    write(path)
    return FileResponse(path, filename=name, background=BackgroundTask(directory.cleanup))
