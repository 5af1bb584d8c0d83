"""What a handler knows about its request: the table, the study and their URLs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import msgspec
from starlette.requests import Request

from attrsel.app.draft import Draft
from attrsel.app.jobs import JobQueue
from attrsel.app.saved_studies import SavedStudy, open_study
from attrsel.app.workspace import NotFoundError, StoredFile, StudyRecord, Workspace, load_record
from attrsel.results.selection_records import SelectSummary
from attrsel.utils.exceptions import InputError, Suggestions

Body = TypeVar("Body")


@dataclass(frozen=True)
class AppState:
    workspace: Workspace
    jobs: JobQueue
    token: str
    stop_server: Callable[[], None]


@dataclass
class Context:
    app: AppState
    request: Request
    body: bytes = b""
    upload_path: Path = Path()  # a temporary file, for a route that takes an upload
    suggestions: Suggestions = field(default_factory=dict)

    def get_query(self, name: str, default: str = "") -> str:
        return self.request.query_params.get(name, default)

    def parse_body(self, body_type: type[Body]) -> Body:
        try:
            return msgspec.json.decode(self.body, type=body_type)
        except msgspec.DecodeError as error:
            raise InputError(f"The request is invalid: {error}.") from None

    @property
    def is_refresh(self) -> bool:
        """Whether the page's script sent the request, and shows that it is waiting."""
        return self.request.headers.get("sec-fetch-mode") != "navigate"

    @property
    def study_name(self) -> str | None:
        return self.request.path_params.get("study")

    @cached_property
    def study(self) -> SavedStudy:
        study = open_study(self.app.workspace.get_study_directory(self.study_name or ""))
        self.suggestions |= (self.record.suggestions if self.record else {}) | study.suggestions
        return study

    @property
    def selection(self) -> SelectSummary:
        if not isinstance(summary := self.study.summary, SelectSummary):
            raise InputError("This study is a comparison, so it has no subset or model.")
        return summary

    @cached_property
    def record(self) -> StudyRecord | None:
        if self.study_name is None:
            return None
        if job := self.app.jobs.get_job(self.study_name):
            return job.record
        try:
            return load_record(self.app.workspace.get_study_directory(self.study_name))
        except NotFoundError:
            return None

    @property
    def table_id(self) -> str:
        """The ID of the table in the path, or of the study's table; empty if there is neither."""
        return self.request.path_params.get("table") or (
            self.record.table_id if self.record else ""
        )

    @cached_property
    def draft(self) -> Draft:
        return self.app.workspace.load_draft(self.table_id)

    @cached_property
    def has_table(self) -> bool:
        try:
            return bool(self.draft)
        except NotFoundError:
            return False

    @property
    def source(self) -> str | StoredFile:
        return self.app.workspace.resolve_source(self.table_id, self.draft.source)

    def build_url(self, *segments: Any, **query: Any) -> str:
        path = "/".join(quote(str(segment), safe="") for segment in segments)
        return f"/{path}?{urlencode(query | {'token': self.app.token})}"

    def build_table_url(self, *segments: str, **query: Any) -> str:
        return self.build_url("tables", self.table_id, *segments, **query)

    def build_study_url(self, *segments: Any, **query: Any) -> str:
        return self.build_url("studies", self.study_name, *segments, **query)
