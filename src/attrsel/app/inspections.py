"""Read and screen a draft's table, with caches, since every changed role repeats this."""

import json
import threading
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from attrsel.app.draft import Draft
from attrsel.app.workspace import StoredFile, Workspace
from attrsel.config import SelectConfig
from attrsel.io.columns import RawTable
from attrsel.io.options import ReadOptions
from attrsel.io.read import read_raw_table
from attrsel.preparation.table import load_source
from attrsel.results.inspection import InspectSummary
from attrsel.studies.inspect import run_inspection
from attrsel.utils.exceptions import InputError, Suggestions, record_suggestions

Source = str | StoredFile

_lock = threading.RLock()  # Concurrent requests would each read the same file.


class Inspection(NamedTuple):
    raw: RawTable | None  # None if the file cannot be read
    summary: InspectSummary | None  # None if a column cannot be parsed either
    problem: str | None  # the error that a study would raise
    suggestions: Suggestions  # those in `summary`, which may come from the cache


def inspect_draft(source: Source, draft: Draft) -> Inspection:
    raw = None
    with _lock:
        try:
            raw = read_cells(source, draft.build_file_options())
            keywords = draft.build_inspection_keywords(set(raw.names))
            summary, suggestions = _inspect_cells(source, json.dumps(keywords))
        except InputError as error:
            return Inspection(raw, None, str(error), {})
    return Inspection(raw, summary, summary.problem, suggestions)


def start_inspection(workspace: Workspace, table_id: str) -> threading.Thread:
    """Start to read a table while the browser loads the page that will ask for it."""
    draft = workspace.load_draft(table_id)
    arguments = workspace.resolve_source(table_id, draft.source), draft
    thread = threading.Thread(target=inspect_draft, args=arguments, daemon=True)
    thread.start()
    return thread


def list_sheets(source: Source, raw: RawTable | None) -> list[str]:
    """List a workbook's sheets, even if the chosen one cannot be read."""
    with suppress(InputError):
        return list((raw or read_cells(source, ReadOptions())).sheet_names)
    return []


def read_cells(source: Source, options: ReadOptions) -> RawTable:
    with _lock:
        return _read_cells(source, options.sheet, options.encoding)


def clear_caches() -> None:
    """Release the cells, whose memory map would keep a file from being deleted on Windows."""
    _read_cells.cache_clear()
    _inspect_cells.cache_clear()


@lru_cache(maxsize=1)
def _read_cells(source: Source, sheet: str | None, encoding: str | None) -> RawTable:
    return read_raw_table(source, ReadOptions(sheet=sheet, encoding=encoding))


@lru_cache(maxsize=8)
def _inspect_cells(source: Source, keywords_json: str) -> tuple[InspectSummary, Suggestions]:
    with record_suggestions() as suggestions:
        config = SelectConfig(source, **json.loads(keywords_json))
        raw = read_cells(source, config)
        table = load_source(replace(raw, notes=list(raw.notes)), config)  # Parsing adds notes.
        return run_inspection(config, table), suggestions
