"""Progress, cancellation and notices of a run."""

import copy
import string
import threading
import tomllib
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from attrsel.utils.exceptions import InputError, format_option, quote_items

MESSAGES_PATH = Path(__file__).parents[1] / "report" / "messages.toml"


@dataclass(init=False)
class Notice:
    """An assumption or finding for the user. `str` renders the message template named `code`."""

    code: str
    parameters: dict[str, Any]

    def __init__(self, code: str, /, **parameters: Any) -> None:
        self.code = code
        self.parameters = parameters

    def __hash__(self) -> int:
        return hash(self.code)

    def __str__(self) -> str:
        return _MessageFormatter().vformat(load_templates()[self.code], (), self.parameters)

    @property
    def is_warning(self) -> bool:
        """Whether it may change the user's decision, and so belongs in the short answer."""
        return self.code in _load_messages()["warnings"]


@cache
def _load_messages() -> dict[str, dict[str, str]]:
    return tomllib.loads(MESSAGES_PATH.read_text(encoding="utf-8"))


@cache
def load_templates() -> dict[str, str]:
    """Return the message templates by code."""
    return _load_messages()["notes"] | _load_messages()["warnings"]


class _MessageFormatter(string.Formatter):
    """`str.format`, with these fields too.

    - `{--task}` and `{--task=regression}`: an option, as a keyword or a flag to suit the caller.
    - `{names:quoted}` and `{names:quoted12}`: the first 5 or 12 items of a list, quoted.
    - `{names:join, }`: all items of a list, with the separator that follows "join".
    - `{count:row|rows}`: the first text if the value is 1 or True, and else the second.
    """

    def get_value(self, key: int | str, args: Any, kwargs: Mapping[str, Any]) -> Any:
        if str(key).startswith("--"):
            return format_option(*str(key)[2:].split("="))
        return kwargs[str(key)]

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("quoted"):
            return quote_items(value, int(format_spec.removeprefix("quoted") or 5))
        if format_spec.startswith("join"):
            return format_spec.removeprefix("join").join(map(str, value))
        if "|" in format_spec:
            singular, plural = format_spec.split("|")
            return singular if value == 1 else plural
        return format(value, format_spec)


class RunMonitor:
    """Follow a study's progress by stage, and cancel it from any thread.

    Pass it as `progress` to `select`, `compare` or a reproduction.

    Parameters
    ----------
    callback : callable, optional
        Called as ``callback(stage, done_count, total_count)``, perhaps on a worker thread. The
        counts are steps of the whole run. `total_count` is 0 until the run has been planned.

    Examples
    --------
    >>> import attrsel
    >>> stages = []
    >>> monitor = attrsel.RunMonitor(lambda stage, done_count, total_count: stages.append(stage))
    >>> result = attrsel.select("example:wine", folds=2, progress=monitor)
    >>> stages[0]
    'preparing the data'
    """

    def __init__(self, callback: Callable[[str, int, int], object] | None = None) -> None:
        self.notices: list[Notice] = []
        self._callback = callback
        self._cancelled = threading.Event()
        self._stop_flags: dict[int, Any] = {}  # by thread
        self._steps_by_stage: dict[str, range] = {}
        self._done_count = 0
        self._total_count = 0

    @classmethod
    def from_option(cls, progress: "Self | Callable[[int, int], object] | None") -> "RunMonitor":
        """Create the monitor of one run from the option `progress`."""
        if isinstance(progress, RunMonitor):
            return progress.create_child()
        if not progress:
            return cls()
        if not callable(progress):
            raise InputError(f"`progress` must be a RunMonitor or a callable; got {progress!r}.")
        return cls(lambda _, done, total: progress(done, total) if total else None)

    def create_child(self) -> Self:
        """Return a monitor with the same callback and cancellation, and no notices."""
        child = copy.copy(self)
        child.notices = []
        return child

    def plan_stages(self, step_counts: Mapping[str, int]) -> None:
        """Divide the run among the stages, in order, by their numbers of steps."""
        self._steps_by_stage = {}
        self._total_count = 0
        for stage, step_count in step_counts.items():
            self._steps_by_stage[stage] = range(self._total_count, self._total_count + step_count)
            self._total_count += step_count
        self._total_count += 1  # for `report_completion`

    def report_progress(self, stage: str, done_count: int = 0, total_count: int = 1) -> None:
        """Report the fraction of `stage` that is done, unless the run is cancelled."""
        self.check_cancelled()
        if steps := self._steps_by_stage.get(stage):
            step = steps.start + len(steps) * done_count // max(total_count, 1)
            self._done_count = max(self._done_count, step)
        if self._callback:
            self._callback(stage, self._done_count, self._total_count)

    def report_result(self, result: Any) -> None:
        """Receive the `result` before its files are written. A subclass can show it at once."""

    def report_completion(self) -> None:
        """Report that the whole run is done, including saving."""
        if self._callback:
            self._callback("finished", self._total_count, self._total_count)

    def add_notice(self, code: str, /, **parameters: Any) -> None:
        """Record a `Notice` for the result's notes."""
        self.notices.append(Notice(code, **parameters))

    def register_stop_flag(self, flag: Any) -> None:
        """Store the byte that this thread's kernels poll, for `cancel` to set."""
        self._stop_flags[threading.get_ident()] = flag
        self.check_cancelled()

    def check_cancelled(self) -> None:
        """Raise `CancelledError` if `cancel` has been called."""
        if self._cancelled.is_set():
            raise CancelledError

    def cancel(self) -> None:
        """Make the study raise `concurrent.futures.CancelledError`.

        It saves no result, and the same call with a new monitor resumes from the finished folds.
        """
        self._cancelled.set()
        for flag in list(self._stop_flags.values()):
            flag[0] = 1
