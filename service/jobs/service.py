"""One server process's jobs: taking them in, running them, and waiting for them."""

import asyncio
import hashlib
import math
import secrets
import signal
import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import msgspec
from fastapi.concurrency import run_in_threadpool

from estimators.errors import LimitExceeded
from estimators.runtime.threads import CORES
from estimators.simulation import rehearse
from service.http.compute import budget_of
from service.jobs.database import Database
from service.jobs.executor import Executor
from service.jobs.leases import Leases
from service.jobs.local import LocalExecutor
from service.jobs.plan import Plan
from service.jobs.records import UNFINISHED
from service.jobs.runner import Runner
from service.jobs.store import JobRow, JobStore, Submission
from service.schemas.simulations import SimulationRequest
from service.schemas.validation import validate
from service.settings import Settings

_POLL_SECONDS = 0.2


class JobService:
    def __init__(self, settings: Settings, file_bytes: Callable[[str], int]) -> None:
        self._settings = settings
        self._database = Database(settings)
        self._watchers: dict[Callable[[], Any], str] = {}
        self.store = JobStore(self._database, settings, file_bytes)
        self.runner = Runner(self.store, Leases(self._database), budget_of(settings), self._announce)

    @contextmanager
    def running(self) -> Iterator[None]:
        self.runner.start(self._executor())
        try:
            with _on_exit_signal(self.runner.stop):
                yield
        finally:
            self.runner.stop()
            self.runner.join()
            self._database.close()

    def submit(self, owner: str, fields: Any, key: str | None) -> JobRow:
        """Try the study, and queue it. A key that was used before gives the job that it made."""
        request = validate(SimulationRequest, fields)
        fingerprint = _digest(msgspec.json.encode(fields, order="sorted"))
        submission = Submission(owner, None if key is None else _digest(key.encode()), fingerprint)
        if key is not None and (earlier := self.store.earlier(submission)) is not None:
            return earlier
        # A drawn seed must survive JavaScript's numbers.
        seeded = fields | {"seed": secrets.randbelow(2**53) if request.seed is None else request.seed}
        study, limit = Plan(seeded).study(), self._settings.max_simulation_work
        if study.work > limit:
            raise LimitExceeded(
                f"The study is {study.work:,} units of work (rows drawn, times process lines plus estimators), past "
                f"the limit of {limit:,} (max_simulation_work). Use fewer replications or smaller samples.",
                field="replications",
            )
        trial = rehearse(study)
        job = self.store.create(submission, msgspec.json.encode(Plan(seeded, trial.slow)), study.total, trial.size)
        self.runner.look()
        return job

    def changed(self, job_id: str) -> None:
        """After a cancel or a delete. Other processes find out at their next look."""
        self.runner.look()
        self._announce(job_id)

    async def follow(self, owner: str, job_id: str) -> AsyncGenerator[JobRow]:
        """The job's status, again and again, until it ends or the server stops."""
        ended = asyncio.Event()
        watcher = partial(asyncio.get_running_loop().call_soon_threadsafe, ended.set)
        self._watchers[watcher] = job_id
        try:
            while True:
                ended.clear()
                row = await run_in_threadpool(self.store.get, owner, job_id, whole=False)
                yield row
                if row.state not in UNFINISHED or self.runner.stopping:
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), _POLL_SECONDS)
        finally:
            del self._watchers[watcher]

    def _announce(self, job_id: str) -> None:
        for watcher, watched in self._watchers.copy().items():
            if watched == job_id:
                watcher()

    def _executor(self) -> Executor:
        if self._settings.dask_scheduler is None:
            share = math.ceil(CORES / self._settings.workers)
            return LocalExecutor(self._settings.job_workers or share, self.runner.look)
        # Dask is an optional extra.
        from service.jobs.cluster import ClusterExecutor

        return ClusterExecutor(self._settings.dask_scheduler)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@contextmanager
def _on_exit_signal(action: Callable[[], None]) -> Iterator[None]:
    """Uvicorn ends the lifespan only after the last response, and event streams need to hear of a shutdown sooner."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}

    def handle(number: int, frame: Any) -> None:
        action()
        handlers[signal.Signals(number)](number, frame)

    for number in handlers:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
