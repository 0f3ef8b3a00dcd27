"""The thread that claims jobs, feeds their blocks to the workers, and saves what comes back."""

import dataclasses
import logging
import math
import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from estimators.core.display.plain import to_json
from estimators.errors import Cancelled, EstimandError, LimitExceeded
from estimators.runtime.budget import Budget, check_deadline, within
from estimators.simulation import Study, summarise
from estimators.simulation.draws import Draws, concatenate
from service.errors import NotFound, StorageFull, Unavailable
from service.jobs.backlog import Backlog
from service.jobs.blocks import Block, unpack
from service.jobs.executor import Executor, Interrupted, WorkerDied
from service.jobs.leases import Claim, Leases
from service.jobs.plan import read_plan
from service.jobs.store import JobStore
from service.problems import Problem, problem_of

_LOG = logging.getLogger("estimand.jobs")
_STALLED_SECONDS = 15
_TICK_SECONDS = 0.2
_CLAIMS_A_TICK = 20
_MOST_DEATHS_IN_A_ROW = 10


@dataclass(eq=False)
class _Active:
    claim: Claim
    study: Study
    backlog: Backlog
    running: dict[Future[bytes], tuple[Block, float]] = field(default_factory=dict)
    deaths: int = 0
    summarising: bool = False
    dropped: bool = False


class Runner:
    """All held jobs share the workers, and the one that has had least goes next. `ended` hears of each job's end."""

    def __init__(self, store: JobStore, leases: Leases, budget: Budget, ended: Callable[[str], None]) -> None:
        self.stopping = False
        self._capacity = 0
        self._store = store
        self._leases = leases
        self._budget = budget
        self._ended = ended
        self._jobs: dict[str, _Active] = {}
        self._signals: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._next_look = 0.0
        self._summaries = ThreadPoolExecutor(4, thread_name_prefix="summary")
        self._last_step = time.monotonic()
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
        self._summaries.shutdown(cancel_futures=True)

    def _step(self) -> None:
        self._capacity = self._executor.capacity()
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _TICK_SECONDS
            self._reconcile()
        finished = [found for job in list(self._jobs.values()) for found in self._collect(job)]
        # The workers get their next blocks before the last ones are written.
        self._dispatch()
        for job, block, payload in finished:
            if not job.dropped and not self._leases.save(job.claim, block, payload):
                self._drop(job)
        for job in list(self._jobs.values()):
            if not (job.backlog or job.running or job.summarising):
                job.summarising = True
                self._summaries.submit(self._finish, job)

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
            finished = self._store.blocks(claim.job_id)
            with self._failing(claim), within(self._budget):
                study = read_plan(claim.plan).study()
                self._jobs[claim.job_id] = _Active(claim, study, Backlog(study, finished))

    def _collect(self, job: _Active) -> Iterator[tuple[_Active, Block, bytes]]:
        for future in [future for future in job.running if future.done()]:
            block, started = job.running.pop(future)
            error = future.exception()
            if error is None:
                job.deaths = 0
                job.backlog.record(block, time.monotonic() - started)
                yield job, block, future.result()
                continue
            job.deaths += isinstance(error, WorkerDied)
            if isinstance(error, Interrupted | Cancelled) and job.deaths < _MOST_DEATHS_IN_A_ROW + self._capacity:
                job.backlog.put_back(block)
            else:
                self._drop(job)
                self._fail(job.claim, error)
                return

    def _dispatch(self) -> None:
        while (waiting := [job for job in self._jobs.values() if job.backlog]) and self._executor.vacant():
            job = min(waiting, key=lambda job: (len(job.running), job.backlog.seconds))
            block = job.backlog.take(max(self._capacity, 1))
            future = self._executor.submit(job.claim.plan, block, self._budget)
            job.running[future] = block, time.monotonic()
            future.add_done_callback(lambda _: self.wake())

    def _finish(self, job: _Active) -> None:
        """Runs on a thread of its own, so that the leases are renewed meanwhile."""
        claim, study = job.claim, job.study

        def parts(size: int) -> Iterator[Draws]:
            for payload in self._store.payloads(claim.job_id, size):
                check_deadline()
                yield unpack(payload)

        try:
            budget = dataclasses.replace(self._budget, seconds=math.inf, cancelled=lambda: job.dropped)
            with self._failing(claim), within(budget):
                result = summarise(study, lambda n: concatenate(parts(n), study.replications, study.most_quantities))
                self._leases.succeed(claim, to_json(result))
                self._ended(claim.job_id)
        finally:
            job.dropped = True

    @contextmanager
    def _failing(self, claim: Claim) -> Iterator[None]:
        """An error inside fails the job, unless it was cancelled or the database is at fault."""
        try:
            yield
        except (Cancelled, NotFound, StorageFull, Unavailable):
            pass
        except Exception as error:
            self._fail(claim, error)

    def _fail(self, claim: Claim, error: BaseException) -> None:
        if isinstance(error, MemoryError | WorkerDied):
            error = LimitExceeded("The workers keep dying, most likely for lack of memory. Use smaller samples.")
        if isinstance(error, EstimandError):
            problem = problem_of(error)
        else:
            _log_fault(f"Job {claim.job_id} failed", error)
            detail = "The job failed in the server. Its log has the cause."
            problem = Problem(
                title="Internal Server Error", status=500, code="internal_error", detail=detail, errors=[]
            )
        self._leases.fail(claim, to_json(problem))
        self._ended(claim.job_id)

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
