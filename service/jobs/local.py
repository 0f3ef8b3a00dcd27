"""Worker processes on this machine."""

import logging
from collections.abc import Callable
from concurrent.futures import Future

from estimators.runtime.budget import Budget
from estimators.runtime.processes import Worker
from service.jobs.worker import Allowance, run_here, warm_up

_LOG = logging.getLogger("estimand.jobs")


class LocalExecutor:
    def __init__(self, count: int, wake: Callable[[], None]) -> None:
        self.healthy = self.local = True
        self._count = count
        self._wake = wake
        self._workers: list[Worker] = []

    def capacity(self) -> int:
        for worker in [worker for worker in self._workers if worker.spent]:
            if worker.task.done():
                _LOG.warning("A worker process was lost, and is replaced.", exc_info=worker.warming.exception())
            self.healthy = self.healthy and worker.ready
            self._workers.remove(worker)
            worker.pool.shutdown(wait=False, kill_workers=True)
        while len(self._workers) < self._count:
            self._workers.append(Worker(warm_up))
            self._workers[-1].warming.add_done_callback(lambda _: self._wake())
        ready = sum(worker.ready for worker in self._workers)
        self.healthy = self.healthy or ready > 0
        return ready

    def vacant(self) -> bool:
        return any(worker.idle for worker in self._workers)

    def submit(self, run: Callable[[], bytes], budget: Budget, allowance: Allowance | None) -> Future[bytes]:
        return next(worker for worker in self._workers if worker.idle).start(run_here, run, budget, allowance)

    def abandon(self, future: Future[bytes]) -> None:
        for worker in self._workers:
            if worker.task is future:
                worker.abandon()

    def close(self) -> None:
        for worker in self._workers:
            worker.pool.shutdown(kill_workers=True)
