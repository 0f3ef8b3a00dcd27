"""Worker processes, which end with the process that started them. Nothing here loads numpy."""

import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import loky

from estimators.runtime.tuning import WORKER_ENVIRONMENT

# An abandoned task stops at its next look at the deadline. One that takes longer than this loses its process.
_GRACE_SECONDS = 0.6
_RESTART_SECONDS = 1.0

# Inside a worker: the number of its task, and of the last one that it was told to stop.
_current, _abandoned = 0, -1


class Interrupted(Exception):
    """The task was lost through no fault of its own."""


class WorkerDied(Interrupted):
    """The task's worker died under it, which may be the task's fault."""


class Worker:
    """A pool of one, so that its death takes no other worker's task with it."""

    def __init__(self, warm_up: Callable[[], object]) -> None:
        reader, self._pipe = multiprocessing.Pipe(duplex=False)
        self.pool = loky.ProcessPoolExecutor(1, initializer=listen, initargs=(reader,), env=WORKER_ENVIRONMENT)
        self._tasks = 0
        self._born = time.monotonic()
        self._deadline = math.inf
        self.warming: Future[Any] = self.pool.submit(warm_up)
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
            return time.monotonic() > self._deadline
        return not self.idle and time.monotonic() > self._born + _RESTART_SECONDS

    def start(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        task: Future[Any] = Future()
        self.task = task
        self._deadline = math.inf
        self._tasks += 1

        def settle(finished: Future[Any]) -> None:
            error = finished.exception()
            if error is None:
                task.set_result(finished.result())
            else:
                task.set_exception(WorkerDied() if isinstance(error, BrokenExecutor) else error)

        try:
            self.pool.submit(_numbered, self._tasks, function, *arguments).add_done_callback(settle)
        except BrokenExecutor:
            task.set_exception(WorkerDied())
        return task

    def abandon(self) -> None:
        with suppress(OSError):
            self._pipe.send(self._tasks)
        self._deadline = time.monotonic() + _GRACE_SECONDS


def listen(parent: Connection) -> None:
    """The parent sends the numbers of tasks to stop. The pipe closes when it dies, even if it is killed outright."""
    # Ctrl-C reaches the whole process group, and is for the parent to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        global _abandoned
        with suppress(EOFError, OSError):
            while True:
                _abandoned = parent.recv()
        os._exit(1)

    threading.Thread(target=watch, name="parent", daemon=True).start()


def is_abandoned() -> bool:
    """Inside a worker: whether its task is to stop."""
    return _abandoned == _current


def _numbered(number: int, function: Callable[..., Any], *arguments: Any) -> Any:
    global _current
    _current = number
    return function(*arguments)
