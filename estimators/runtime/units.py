"""Work that is cut into units, and running all of them on every core.

The cuts follow from the work alone, so no number depends on where or with which others a unit ran.
"""

import dataclasses
import importlib
import math
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from estimators.runtime.budget import Budget, check_deadline, current_budget, within
from estimators.runtime.processes import Worker, is_abandoned
from estimators.runtime.threads import CORES, ONE_BLAS_THREAD, parallel_map

Answer = TypeVar("Answer")
Outcome = TypeVar("Outcome", covariant=True)
WarmUp: TypeAlias = Callable[[], None]

# Work that gets through more rows a second spends its time in compiled loops, which threads can share. Slower work
# is Python's own, and only other processes can help with it.
_ROWS_A_SECOND = 1_500_000
_FIRST_SECONDS, _ROUND_SECONDS = 0.004, 0.15
_SECONDS_A_HELPER, _SECONDS_A_SPARE = 0.3, 0.04
_IDLE_SECONDS = 300


class Divisible(Protocol[Outcome]):
    """`total` items, such as fits, in an order of its own. Runs of them start and stop between units."""

    @property
    def total(self) -> int: ...

    def cut(self, start: int, count: int) -> int:
        """Where a run of about `count` items from `start` stops. It has at least one unit."""

    def rows(self, start: int, stop: int) -> int:
        """About how many rows the run passes over."""

    def run(self, start: int, stop: int) -> Outcome: ...

    def portable(self, start: int, stop: int, every_column: bool) -> Callable[[], Outcome]:
        """The run, with the rows that it needs, for another process. It may raise `AbsentColumn`."""


def run_all(work: Divisible[Answer], warm_up: WarmUp) -> list[Answer]:
    """The answers of runs that cover the work, in order. Another process calls `warm_up` before it is given any."""
    with ONE_BLAS_THREAD:
        return _Progress(work).finish(warm_up)


class _Progress(Generic[Answer]):
    def __init__(self, work: Divisible[Answer]) -> None:
        self._work = work
        self._answers: dict[int, Answer] = {}
        self._next = 0
        # Of the last round in this process.
        self._items_a_second = self._rows_a_second = 0.0

    def finish(self, warm_up: WarmUp) -> list[Answer]:
        others = (current_budget().threads or CORES) - 1
        seconds = _FIRST_SECONDS
        while self._next < self._work.total:
            compiled = self._rows_a_second > _ROWS_A_SECOND
            helpers = 0 if compiled else min(others, self._helpers_wanted(measured=seconds > 5 * _FIRST_SECONDS))
            if helpers:
                with _HELPERS.borrowed(helpers, warm_up) as workers:
                    self._share(workers)
            else:
                self._round(seconds, threaded=compiled)
                seconds = min(3 * seconds, _ROUND_SECONDS)
        return [self._answers[start] for start in sorted(self._answers)]

    def _helpers_wanted(self, measured: bool) -> int:
        """A new process must have work enough to repay its start. One that is there needs little."""
        if multiprocessing.current_process().daemon:
            return 0
        new = int(self._seconds_left() / _SECONDS_A_HELPER) if measured else 0
        return max(new, min(_HELPERS.spare, int(self._seconds_left() / _SECONDS_A_SPARE)))

    def _seconds_left(self) -> float:
        return (self._work.total - self._next) / self._items_a_second if self._items_a_second else 0

    def _take(self, seconds: float) -> tuple[int, int]:
        start = self._next
        self._next = self._work.cut(start, int(seconds * self._items_a_second))
        return start, self._next

    def _round(self, seconds: float, threaded: bool) -> None:
        first, began = self._next, time.perf_counter()
        pieces = 8 * CORES if threaded else 1
        runs = [self._take(seconds / pieces) for _ in range(pieces) if self._next < self._work.total]
        rows = self._work.rows(first, self._next)
        answers = parallel_map(lambda run: self._work.run(*run), runs, rows * pieces if threaded else 0)
        self._answers.update(zip((start for start, _ in runs), answers, strict=True))
        elapsed = time.perf_counter() - began
        self._items_a_second, self._rows_a_second = (self._next - first) / elapsed, rows / elapsed

    def _share(self, workers: list[Worker]) -> None:
        """This process works too, so a helper that is slow to start, or dies, holds nothing up."""
        budget = dataclasses.replace(current_budget(), threads=1, cancelled=None, reserve=None, charge=None)
        lent: dict[Future[Answer], tuple[int, int]] = {}
        every_column = False
        while self._next < self._work.total or lent:
            check_deadline()
            for task in [task for task in lent if task.done()]:
                run, failed = lent.pop(task), task.exception() is not None
                self._answers[run[0]] = self._work.run(*run) if failed else task.result()
                every_column |= failed
            for worker in (worker for worker in workers if worker.idle and self._next < self._work.total):
                run = self._take(min(_ROUND_SECONDS, self._seconds_left() / (len(workers) + 1)))
                lent[worker.start(_help, self._work.portable(*run, every_column), budget)] = run
            if self._next < self._work.total:
                self._round(2 * _FIRST_SECONDS, threaded=False)
            else:
                wait(lent, _ROUND_SECONDS, FIRST_COMPLETED)


def _help(run: Callable[[], Answer], budget: Budget) -> Answer:
    with within(dataclasses.replace(budget, cancelled=is_abandoned)):
        return run()


def loader_of(function: Callable[..., Any]) -> WarmUp:
    return partial(_load, function.__module__)


def _load(module: str) -> None:
    importlib.import_module(module)


class _Helpers:
    """At most one process for each other core. They are started on demand, and end when they have long been idle."""

    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._spare: list[Worker] = []
        self._lent = 0
        self._timer = threading.Timer(math.inf, self._retire)

    @property
    def spare(self) -> int:
        return len(self._spare)

    @contextmanager
    def borrowed(self, count: int, warm_up: WarmUp) -> Iterator[list[Worker]]:
        with self._lock:
            self._retire_those(lambda worker: worker.spent)
            count = min(count, CORES - 1 - self._lent)
            workers, self._spare = self._spare[:count], self._spare[count:]
            workers += [Worker(warm_up) for _ in range(count - len(workers))]
            self._lent += count
        try:
            yield workers
        finally:
            for worker in workers:
                if worker.ready and not worker.task.done():
                    worker.abandon()
            with self._lock:
                self._lent -= count
                self._spare += workers
                self._timer.cancel()
                self._timer = threading.Timer(_IDLE_SECONDS, self._retire)
                self._timer.daemon = True
                self._timer.start()

    def _retire(self) -> None:
        with self._lock:
            self._retire_those(lambda _: True)

    def _retire_those(self, chosen: Callable[[Worker], Any]) -> None:
        for worker in [worker for worker in self._spare if chosen(worker)]:
            self._spare.remove(worker)
            worker.pool.shutdown(wait=False, kill_workers=True)


_HELPERS = _Helpers()
