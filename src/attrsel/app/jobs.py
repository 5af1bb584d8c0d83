"""Queue studies for the worker, one at a time, and track those that have no result."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal

from attrsel.app.worker import Outcome, Progress, Task, Worker, describe_error
from attrsel.app.workspace import StudyRecord


@dataclass
class Job:
    task: Task
    record: StudyRecord
    state: Literal["queued", "running", "cancelled", "failed"] = "queued"
    progress: Progress = field(default_factory=lambda: Progress("starting"))
    stages: list[str] = field(default_factory=list)  # those that have started, in order
    error: str | None = None
    start_time: float = field(default_factory=time.monotonic)

    @property
    def name(self) -> str:
        return self.task.output_directory.name

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def elapsed_seconds(self) -> int:
        return int(time.monotonic() - self.start_time)

    def record_progress(self, progress: Progress) -> None:
        self.progress = progress
        if progress.stage not in self.stages:
            self.stages.append(progress.stage)


class JobQueue:
    """A job is forgotten once its result is saved. Any other job's directory is removed."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()
        self._executor = ThreadPoolExecutor(1)
        self._is_closed = False

    def get_job(self, name: str) -> Job | None:
        return self._jobs.get(name)

    def list_active_jobs(self) -> list[Job]:
        """List the queued and running jobs, the most recent first."""
        jobs = [job for job in list(self._jobs.values()) if job.is_active]
        return sorted(jobs, key=lambda job: -job.start_time)

    def submit(self, task: Task, record: StudyRecord) -> Job:
        job = Job(task, record)
        self._jobs[job.name] = job
        self._executor.submit(self._run_job, job)
        return job

    def cancel(self, name: str) -> None:
        with self._lock:
            if (job := self._jobs.get(name)) is None or not job.is_active:
                return
            if job.state == "running":
                self._worker.close()
            job.state = "cancelled"
            shutil.rmtree(job.task.output_directory, ignore_errors=True)

    def close(self) -> None:
        self._is_closed = True
        for job in self.list_active_jobs():
            self.cancel(job.name)
        self._executor.shutdown()
        self._worker.close()

    def _run_job(self, job: Job) -> None:
        with self._lock:
            if job.state == "cancelled":
                return
            self._ensure_worker()
            job.state, job.start_time = "running", time.monotonic()
        try:
            outcome = self._worker.run_task(job.task, job.record_progress)
        except Exception as error:  # The job must not stay active for ever.
            outcome = Outcome(describe_error(error), {})
        with self._lock:
            if job.is_active:
                self._record_outcome(job, outcome)
            self._ensure_worker()

    def _record_outcome(self, job: Job, outcome: Outcome) -> None:
        job.record.suggestions = outcome.suggestions
        if outcome.error is None:
            del self._jobs[job.name]
            job.record.save(job.task.output_directory)
        else:
            job.state, job.error = "failed", outcome.error
            shutil.rmtree(job.task.output_directory, ignore_errors=True)

    def _ensure_worker(self) -> None:
        if not (self._is_closed or self._worker.is_alive()):
            self._worker = Worker()
