"""Worker processes on this machine."""

import logging
import math
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from typing import Any

import loky

from estimators.runtime.budget import Budget
from service.jobs.blocks import Block
from service.jobs.executor import WorkerDied
from service.jobs.worker import run_task, warm_up
from service.operation.children import listen
from service.tuning import WORKER_ENVIRONMENT

_LOG = logging.getLogger("estimand.jobs")
# An abandoned block stops at its next look at the deadline. One that takes longer than this loses its process.
_GRACE_SECONDS = 0.6
_RESTART_SECONDS = 1.0


class _Worker:
    """A pool of one, so that its death takes no other worker's block with it."""

    def __init__(self, wake: Callable[[], None]) -> None:
        reader, self._pipe = multiprocessing.Pipe(duplex=False)
        self.pool = loky.ProcessPoolExecutor(1, initializer=listen, initargs=(reader,), env=WORKER_ENVIRONMENT)
        self._tasks = 0
        self.born, self.deadline = time.monotonic(), math.inf
        self.warming: Future[Any] = self.pool.submit(warm_up)
        self.warming.add_done_callback(lambda _: wake())
        self.task = self.warming

    @property
    def ready(self) -> bool:
        return self.warming.done() and self.warming.exception() is None

    @property
    def idle(self) -> bool:
        return self.task.done() and self.ready and not isinstance(self.task.exception(), WorkerDied)

    @property
    def spent(self) -> bool:
        if not self.task.done():
            return time.monotonic() > self.deadline
        return not self.idle and time.monotonic() > self.born + _RESTART_SECONDS

    def start(self, *arguments: Any) -> Future[bytes]:
        task: Future[bytes] = Future()
        self.task, self.deadline, self._tasks = task, math.inf, self._tasks + 1

        def settle(finished: Future[bytes]) -> None:
            error = finished.exception()
            if error is None:
                task.set_result(finished.result())
            else:
                task.set_exception(WorkerDied() if isinstance(error, BrokenExecutor) else error)

        try:
            self.pool.submit(run_task, self._tasks, *arguments).add_done_callback(settle)
        except BrokenExecutor:
            task.set_exception(WorkerDied())
        return task

    def abandon(self) -> None:
        self._pipe.send(self._tasks)
        self.deadline = time.monotonic() + _GRACE_SECONDS


class LocalExecutor:
    def __init__(self, count: int, wake: Callable[[], None]) -> None:
        self.healthy = True
        self._count = count
        self._wake = wake
        self._workers: list[_Worker] = []

    def capacity(self) -> int:
        for worker in [worker for worker in self._workers if worker.spent]:
            if worker.task.done():
                _LOG.warning("A worker process was lost, and is replaced.", exc_info=worker.warming.exception())
            self.healthy = self.healthy and worker.ready
            self._workers.remove(worker)
            worker.pool.shutdown(wait=False, kill_workers=True)
        while len(self._workers) < self._count:
            self._workers.append(_Worker(self._wake))
        ready = sum(worker.ready for worker in self._workers)
        self.healthy = self.healthy or ready > 0
        return ready

    def vacant(self) -> bool:
        return any(worker.idle for worker in self._workers)

    def submit(self, plan: bytes, block: Block, budget: Budget) -> Future[bytes]:
        return next(worker for worker in self._workers if worker.idle).start(plan, block, budget)

    def abandon(self, future: Future[bytes]) -> None:
        for worker in self._workers:
            if worker.task is future:
                worker.abandon()

    def close(self) -> None:
        for worker in self._workers:
            worker.pool.shutdown(kill_workers=True)
