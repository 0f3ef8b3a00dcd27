"""The thread that claims jobs, feeds their blocks to the workers, and saves what comes back."""

import dataclasses
import errno
import logging
import math
import queue
import threading
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from estimators.core.display.plain import to_json
from estimators.data.subtables import AbsentColumn
from estimators.errors import Cancelled, EstimandError, LimitExceeded
from estimators.runtime.budget import Budget, out_of_time, within
from estimators.runtime.processes import Interrupted, WorkerDied
from service.errors import NotFound, StorageFull, Unavailable
from service.jobs.backlog import Backlog
from service.jobs.executor import Executor
from service.jobs.leases import Claim, Leases
from service.jobs.store import JobStore
from service.jobs.task import Block, Task
from service.jobs.worker import Allowance, ShortOfMemory
from service.jobs.workshop import MOST_SAVED_BYTES, Workshop, too_large
from service.operation.admission import Ledger
from service.problems import Problem, problem_of

_LOG = logging.getLogger("estimand.jobs")
_STALLED_SECONDS = 15
_TICK_SECONDS = 0.2
_CLAIMS_A_TICK = 20
_MOST_DEATHS_IN_A_ROW = 10
# What a block is allowed until one needs more, and the room to spare that it is then given.
_FIRST_MEMORY, _MEMORY_GROWTH = 2**28, 2


@dataclass(eq=False)
class _Active:
    """It has a task and a backlog once it is open. `memory` is what each of its blocks is allowed."""

    claim: Claim
    seconds: float
    memory: int
    task: Task | None = None
    backlog: Backlog | None = None
    budget: Budget = field(default_factory=Budget)
    running: dict[Future[bytes], tuple[Block, float]] = field(default_factory=dict)
    every_column: bool = False
    deaths: int = 0
    combining: bool = False
    dropped: bool = False


class Runner:
    """All held jobs share the workers, and the one that has had least goes next."""

    def __init__(self, store: JobStore, leases: Leases, work: Workshop, ledger: Ledger) -> None:
        self.stopping = False
        self._capacity = 0
        self._store = store
        self._leases = leases
        self._work = work
        self._ledger = ledger
        self._jobs: dict[str, _Active] = {}
        self._signals: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._next_look = 0.0
        # Opening a job and combining its blocks may take long, and leases must be renewed meanwhile.
        self._aside = ThreadPoolExecutor(4, thread_name_prefix="job")
        self._last_step = self._last_count = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="runner", daemon=True)

    def start(self, executor: Executor) -> None:
        self._executor = executor
        self._thread.start()

    def healthy(self) -> bool:
        stalled = time.monotonic() - self._last_step > _STALLED_SECONDS
        return self._thread.is_alive() and not self.stopping and not stalled and self._executor.healthy

    def wake(self) -> None:
        self._signals.put(None)

    def look(self) -> None:
        """Look at the database now: a job was added or cancelled."""
        self._next_look = 0.0
        self.wake()

    def stop(self) -> None:
        """Start handing jobs back. Safe in a signal handler."""
        self.stopping = True
        self.wake()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        while not self.stopping:
            try:
                self._step()
                self._last_step = time.monotonic()
            except Exception as error:
                if not isinstance(error, EstimandError):
                    _log_fault("The job runner failed", error)
                # Their leases run out, and whoever claims them next carries on from the saved blocks.
                self._drop_all()
                time.sleep(_TICK_SECONDS)
            with suppress(queue.Empty):
                self._signals.get(timeout=_TICK_SECONDS)
        claims = [job.claim for job in self._jobs.values()]
        self._drop_all()
        with suppress(EstimandError):
            if claims:
                self._leases.release(claims)
        self._executor.close()
        self._aside.shutdown(cancel_futures=True)

    def _step(self) -> None:
        self._capacity = self._executor.capacity()
        self._count_time()
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _TICK_SECONDS
            self._reconcile()
        finished = [found for job in list(self._jobs.values()) for found in self._collect(job)]
        # The workers get their next blocks before the last ones are written.
        self._dispatch()
        for job, block, payload in finished:
            if not job.dropped and not self._leases.save(job.claim, block, payload, job.seconds):
                self._drop(job)
        for job in list(self._jobs.values()):
            if job.backlog is not None and not (job.backlog or job.running or job.combining):
                job.combining = True
                self._aside.submit(self._finish, job)

    def _count_time(self) -> None:
        """A job's time runs while any of its blocks does."""
        now = time.monotonic()
        for job in [job for job in self._jobs.values() if job.running]:
            job.seconds += now - self._last_count
            if job.seconds > self._work.job_budget.seconds:
                self._drop(job)
                self._fail(job.claim, out_of_time(self._work.job_budget))
        self._last_count = now

    def _reconcile(self) -> None:
        if self._jobs:
            held = self._leases.renew([job.claim for job in self._jobs.values()])
            for job in list(self._jobs.values()):
                if job.dropped or job.claim.job_id not in held:
                    self._drop(job)
        # With no workers it claims nothing, which leaves the jobs to a replica that has some.
        for claim in self._leases.claim(_CLAIMS_A_TICK if self._capacity else 0):
            if claim.job_id in self._jobs:
                self._drop(self._jobs[claim.job_id])
            job = self._jobs[claim.job_id] = _Active(claim, claim.seconds, min(_FIRST_MEMORY, self._ledger.total // 4))
            self._aside.submit(self._open, job)

    def _open(self, job: _Active) -> None:
        with self._aside_work(job):
            job.task, job.budget = self._work.open(job.claim)
            job.backlog = Backlog(job.task, self._store.blocks(job.claim.job_id))
        job.dropped = job.dropped or job.backlog is None
        self.wake()

    def _collect(self, job: _Active) -> Iterator[tuple[_Active, Block, bytes]]:
        for future in [future for future in job.running if future.done()]:
            assert job.backlog is not None
            block, started = job.running.pop(future)
            error = future.exception()
            if error is None and len(future.result()) > MOST_SAVED_BYTES:
                error = too_large()
            if error is None:
                job.deaths = 0
                job.backlog.record(block, time.monotonic() - started)
                yield job, block, future.result()
            elif self._may_retry(job, error):
                job.backlog.put_back(block)
            else:
                self._drop(job)
                self._fail(job.claim, error)
                return

    def _may_retry(self, job: _Active, error: BaseException) -> bool:
        """A block that lacked memory or columns gets them next time, as do the job's other blocks."""
        if isinstance(error, ShortOfMemory):
            job.memory = min(max(job.memory, _MEMORY_GROWTH * error.size), self._ledger.total)
        job.every_column |= isinstance(error, AbsentColumn)
        job.deaths += isinstance(error, WorkerDied)
        passing = isinstance(error, Interrupted | Cancelled | ShortOfMemory | AbsentColumn)
        return passing and job.deaths < _MOST_DEATHS_IN_A_ROW + self._capacity

    def _dispatch(self) -> None:
        while (
            waiting := [(job, job.backlog) for job in self._jobs.values() if job.backlog]
        ) and self._executor.vacant():
            job, backlog = min(waiting, key=lambda entry: (len(entry[0].running), entry[1].seconds))
            holder, allowance = object(), Allowance(job.memory, self._ledger.total) if self._executor.local else None
            # No other job goes first, or one that needs much memory might never get it.
            if allowance is not None and not self._ledger.hold(holder, job.memory):
                return
            assert job.task is not None
            block = backlog.take(max(self._capacity, 1))
            try:
                future = self._executor.submit(job.task.portable(block, job.every_column), job.budget, allowance)
            except Exception as error:
                future = Future()
                future.set_exception(error)
            job.running[future] = block, time.monotonic()
            future.add_done_callback(partial(self._release, holder))

    def _release(self, holder: object, _: Future[bytes]) -> None:
        self._ledger.release(holder)
        self.wake()

    def _finish(self, job: _Active) -> None:
        assert job.task is not None
        try:
            with self._aside_work(job):
                self._work.succeed(job.claim, job.task.combine(partial(self._store.payloads, job.claim.job_id)))
        finally:
            job.dropped = True

    @contextmanager
    def _aside_work(self, job: _Active) -> Iterator[None]:
        budget = dataclasses.replace(self._work.job_budget, seconds=math.inf, cancelled=lambda: job.dropped)
        with self._failing(job.claim), within(budget), np.errstate(all="ignore"):
            yield

    @contextmanager
    def _failing(self, claim: Claim) -> Iterator[None]:
        """An error inside fails the job, unless it was cancelled, the database is at fault or the disk is full."""
        try:
            yield
        except (Cancelled, NotFound, StorageFull, Unavailable):
            pass
        except Exception as error:
            if not (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)):
                self._fail(claim, error)

    def _fail(self, claim: Claim, error: BaseException) -> None:
        if isinstance(error, MemoryError | WorkerDied):
            error = LimitExceeded("The workers keep dying, most likely for lack of memory. Use fewer rows or terms.")
        if isinstance(error, EstimandError):
            problem = problem_of(error)
        else:
            _log_fault(f"Job {claim.job_id} failed", error)
            detail = "The job failed in the server. Its log has the cause."
            problem = Problem(
                title="Internal Server Error", status=500, code="internal_error", detail=detail, errors=[]
            )
        self._work.fail(claim, to_json(problem))

    def _drop(self, job: _Active) -> None:
        job.dropped = True
        del self._jobs[job.claim.job_id]
        for future in job.running:
            self._executor.abandon(future)

    def _drop_all(self) -> None:
        for job in list(self._jobs.values()):
            self._drop(job)


def _log_fault(event: str, error: BaseException) -> None:
    """The kind of error and where it arose. Its message may quote a user's request."""
    frames = traceback.format_tb(error.__traceback__) + getattr(error, "frames", [])
    _LOG.error("%s: %s\n%s", event, type(error).__name__, "".join(frames))
