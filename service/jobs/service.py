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

from estimators.errors import EstimandError, LimitExceeded
from estimators.runtime.threads import CORES
from estimators.simulation import rehearse
from service.analyses.calls import Call, Form, Reserved, Tables
from service.data.sources import Sources, sent_digest, without_tables
from service.data.stored.storage import Storage
from service.errors import Unavailable
from service.jobs.call_tasks import call_task, saved_inputs
from service.jobs.database import Database
from service.jobs.executor import Executor
from service.jobs.leases import Leases
from service.jobs.local import LocalExecutor
from service.jobs.packed_records import pack_record
from service.jobs.plan import Plan
from service.jobs.records import UNFINISHED, JobKind
from service.jobs.runner import Runner
from service.jobs.store import JobRow, JobStore, Submission
from service.jobs.studies import study_of
from service.jobs.workshop import Workshop
from service.operation.admission import Ledger
from service.schemas.simulations import SimulationRequest
from service.schemas.validation import validate
from service.settings import Settings

_POLL_SECONDS = 0.2


class JobService:
    def __init__(self, settings: Settings, storage: Storage, ledger: Ledger) -> None:
        self._settings = settings
        self._database = Database(settings)
        self._watchers: dict[Callable[[], Any], str] = {}
        self.store = JobStore(self._database, settings, storage.stored_bytes)
        leases = Leases(self._database)
        workshop = Workshop(settings, storage, self.store, leases, self._announce)
        self.held = workshop.held
        self.runner = Runner(self.store, leases, workshop, ledger)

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

    def submit_study(self, sources: Sources, fields: Any, key: str | None) -> JobRow:
        """Try the study, and queue it. A key that was used before gives the job that it made."""
        request = validate(SimulationRequest, fields)
        request.check()
        submission = _submission(sources.owner, key, fields, "simulation")
        if (earlier := self.store.earlier(submission)) is not None:
            return earlier
        tables = {} if request.data is None else sources.tables(request)
        # A drawn seed must survive JavaScript's numbers.
        seeded = without_tables(fields) | {"seed": secrets.randbelow(2**53) if request.seed is None else request.seed}
        study, limit = study_of(Plan(seeded), tables.get("data")), self._settings.max_simulation_work
        if study.work > limit:
            raise LimitExceeded(
                f"The study is {study.work:,} units of work (rows drawn, times process lines plus estimators), past "
                f"the limit of {limit:,} (max_simulation_work). Use fewer replications or smaller samples.",
                field="replications",
            )
        trial = rehearse(study)
        return self._queue(submission, Plan(seeded, trial.slow, tables=list(tables)), tables, study.total, trial.size)

    def submit_call(self, sources: Sources, call: Call, fields: Any, form: Form, key: str | None) -> JobRow:
        """What can be refused without a fit is refused now."""
        # The order of the names in vary is that of a batch's fits.
        request = [call.path, form.part, fields, list(fields.get("vary") or ())]
        submission = _submission(sources.owner, key, request, call.kind)
        if (earlier := self.store.earlier(submission)) is not None:
            return earlier
        tables = call.tables(sources)
        plan = Plan(
            without_tables(fields),
            path=call.path,
            tables=list(tables),
            form=form,
            reserved=Reserved.new(sources.storage),
            provenance=call.provenance(sources),
            inputs=saved_inputs(call),
        )
        total = sum(call_task(call, plan, tables, pack_record).lanes.values())
        return self._queue(submission, plan, tables, total, 0)

    def cancel(self, owner: str, job_id: str) -> JobRow:
        job = self.store.cancel(owner, job_id)
        self._stopped(job_id)
        return job

    def delete(self, owner: str, job_id: str) -> None:
        self.store.delete(owner, job_id)
        self._stopped(job_id)

    def sweep(self) -> None:
        with suppress(EstimandError):
            self.held.sweep(self.store.holding_tables)

    def _queue(self, submission: Submission, plan: Plan, tables: Tables, total: int, size: int) -> JobRow:
        job_id, made = submission.new_id(), False
        if tables:
            self.store.require_room(submission.owner, sum(8 * own.rows * len(own.names) for own in tables.values()))
        try:
            held = self.held.hold(job_id, submission.owner, tables, plan.request) if tables else 0
            job = self.store.create(submission, msgspec.json.encode(plan), total, size, job_id, held)
            made = job.id == job_id
        except Unavailable:
            # The row may have been written after all. If not, a sweep frees the tables.
            made = True
            raise
        finally:
            if not made:
                self.held.release(job_id)
        self.runner.look()
        return job

    def _stopped(self, job_id: str) -> None:
        """Other processes find out at their next look."""
        self.runner.look()
        self._announce(job_id)
        self.held.release(job_id)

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


def _submission(owner: str, key: str | None, request: Any, kind: JobKind) -> Submission:
    if key is None:
        return Submission(owner, None, "", kind)
    return Submission(
        owner, _digest(key.encode()), _digest(msgspec.json.encode(request, enc_hook=sent_digest, order="sorted")), kind
    )


def _digest(content: Any) -> str:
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
