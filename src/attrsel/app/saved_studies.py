"""Open result directories, whichever program wrote them."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec

from attrsel.app.workspace import StudyRecord, Workspace, find_child, load_record
from attrsel.model.model import MODEL_FILE, Model, load_model
from attrsel.report.document import Document
from attrsel.report.sections.selection import build_select_document
from attrsel.results.comparison import CompareSummary
from attrsel.results.output_directory import RESULT_FILE
from attrsel.results.selection_records import SelectSummary
from attrsel.utils.exceptions import InputError, Suggestions, record_suggestions

MAX_CACHED_STUDIES = 256


@dataclass(frozen=True, eq=False)
class SavedStudy:
    directory: Path
    time: datetime
    summary: SelectSummary | CompareSummary
    document: Document
    suggestions: Suggestions  # those in the sentences that `document` adds to `summary`

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def command(self) -> str:
        return "select" if isinstance(self.summary, SelectSummary) else "compare"

    @property
    def record(self) -> StudyRecord | None:
        return load_record(self.directory)

    @property
    def has_model(self) -> bool:
        return (self.directory / MODEL_FILE).is_file()

    @cached_property
    def model(self) -> Model:
        return load_model(find_child(self.directory, MODEL_FILE, "model"))


def open_study(directory: Path) -> SavedStudy:
    path = find_child(directory, RESULT_FILE, "result")
    return _load_study(path, path.stat().st_mtime_ns)


def list_studies(workspace: Workspace) -> list[SavedStudy]:
    """List the readable results of `select` and `compare`, the most recent first."""
    studies = []
    for directory in workspace.list_study_directories():
        with suppress(InputError):
            studies.append(open_study(directory))
    return studies


@lru_cache(MAX_CACHED_STUDIES)
def _load_study(path: Path, modified_ns: int) -> SavedStudy:
    summary: SelectSummary | CompareSummary
    try:
        contents = msgspec.json.decode(path.read_bytes(), type=dict)
        if "datasets" in contents:
            summary = msgspec.convert(contents, CompareSummary)
        else:
            summary = msgspec.convert(contents, SelectSummary)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a result of select or compare: {error}.") from None
    with record_suggestions() as suggestions:
        document = _build_document(summary)
    time = datetime.fromtimestamp(modified_ns / 1e9)
    return SavedStudy(path.parent, time, summary, document, suggestions)


def _build_document(summary: SelectSummary | CompareSummary) -> Document:
    if isinstance(summary, SelectSummary):
        return build_select_document(summary)
    from attrsel.report.sections.comparison import build_compare_document  # It imports Numba.

    return build_compare_document(summary)
