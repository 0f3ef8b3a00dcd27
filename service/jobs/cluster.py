"""Workers on a Dask distributed cluster."""

import dataclasses
import logging
import pickle
import time
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from typing import Any

import distributed

from estimators import __version__
from estimators.runtime.budget import Budget
from estimators.runtime.processes import Interrupted, WorkerDied
from service.errors import Unavailable
from service.jobs.worker import Allowance, run_block

_LOG = logging.getLogger("estimand.jobs")
# Well under a lease, since the runner renews nothing while it waits.
_TIMEOUT_SECONDS = 2
_CHECK_SECONDS = 1


class ClusterExecutor:
    """It hands the scheduler no more blocks than there are threads, so that the order of work stays the runner's."""

    def __init__(self, address: str) -> None:
        self.healthy = self.local = False
        self._address = address
        self._client: Any = None
        self._threads = 0
        self._next_check = 0.0
        self._reported = False
        self._running: dict[Future[bytes], Any] = {}

    def capacity(self) -> int:
        if time.monotonic() >= self._next_check:
            try:
                self._threads, self._reported = self._count_threads(), False
            except (OSError, RuntimeError, CancelledError):
                if not self._reported:
                    _LOG.warning("The Dask scheduler cannot be reached. Jobs wait for it.")
                self._reported = True
                self.close()
            self._next_check = time.monotonic() + _CHECK_SECONDS
        self.healthy = self._threads > 0
        return self._threads

    def vacant(self) -> bool:
        self._running = {task: remote for task, remote in self._running.items() if not task.done()}
        return len(self._running) < self._threads and self._client.status == "running"

    def submit(self, run: Callable[[], bytes], budget: Budget, allowance: Allowance | None) -> Future[bytes]:
        task: Future[bytes] = Future()
        sealed = pickle.dumps(_Call(pickle.dumps((run, budget), pickle.HIGHEST_PROTOCOL)))
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            # Dask warns of any argument of some megabytes, which a block's rows may well be.
            self._running[task] = self._client.submit(pickle.loads, sealed, pure=False)
        self._running[task].add_done_callback(lambda remote: _settle(task, remote))
        return task

    def abandon(self, future: Future[bytes]) -> None:
        if (remote := self._running.pop(future, None)) is not None:
            remote.release()

    def close(self) -> None:
        client, self._client, self._threads = self._client, None, 0
        for task in self._running:
            with suppress(InvalidStateError):
                task.set_exception(Interrupted())
        if client is not None:
            with suppress(OSError):
                client.close(timeout=_TIMEOUT_SECONDS)

    def _count_threads(self) -> int:
        if self._client is None:
            self._client = distributed.Client(self._address, timeout=_TIMEOUT_SECONDS, set_as_default=False)
        if self._client.status != "running":
            raise ConnectionError
        return sum(self._client.nthreads(callback_timeout=_TIMEOUT_SECONDS).values())


@dataclasses.dataclass(frozen=True, slots=True)
class _Call:
    """Unpickling this runs the block. The scheduler then sees only bytes, and need not load this package."""

    content: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _run_there, (__version__, self.content)


def _settle(task: Future[bytes], remote: Any) -> None:
    with suppress(InvalidStateError):
        try:
            task.set_result(remote.result(timeout=30))
        except distributed.KilledWorker:
            task.set_exception(WorkerDied())
        except Exception as error:
            # Only a task that raised has the status "error". A lost scheduler looks like a cancel.
            task.set_exception(error if remote.status == "error" else Interrupted())


def _run_there(version: str, content: bytes) -> bytes:
    if version != __version__:
        raise Unavailable(f"The server has version {version} and a worker has {__version__}. Install the same on both.")
    worker = distributed.get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    run, budget = pickle.loads(content)
    return run_block(run, dataclasses.replace(budget, threads=1, cancelled=lambda: state.state == "cancelled"))
