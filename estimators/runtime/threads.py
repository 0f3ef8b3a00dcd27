"""Spreading independent pieces of work over the cores."""

import contextvars
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any, TypeVar

import loky
from threadpoolctl import ThreadpoolController

from estimators.lazy import lazy
from estimators.runtime.budget import check_deadline, current_budget

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# This heeds a container's quota, which the operating system's own count does not.
CORES: int = loky.cpu_count()
# Below this many numbers, waking a thread costs more than it saves.
_WORTH_A_THREAD = 200_000
_CHUNK_ROWS = 32_768
_POOL = ThreadPoolExecutor(CORES, thread_name_prefix="estimators")


class _OneBlasThread:
    """BLAS threads beneath ours fight them for the cores. The limit is the process's, so the last user lifts it."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, ExitStack()

    @lazy
    def _libraries(self) -> Any:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limit.close()


ONE_BLAS_THREAD = _OneBlasThread()


def parallel_map(function: Callable[[Item], Answer], items: Sequence[Item], size: int) -> list[Answer]:
    """`function` of each item, in order. `size` is about how many numbers the whole job touches.

    The caller works through the items too, so a busy pool or a nested call can never deadlock.
    """
    if size < _WORTH_A_THREAD:
        return [function(item) for item in items]
    answers: dict[int, Answer] = {}
    failures: dict[int, Exception] = {}
    pending = iter(range(len(items)))

    def drain() -> None:
        for index in pending:
            try:
                check_deadline()
                answers[index] = function(items[index])
            except Exception as error:
                failures[index] = error
            if failures:
                return

    threads = min(current_budget().threads or CORES, len(items))
    with ONE_BLAS_THREAD:
        helpers = [_POOL.submit(contextvars.copy_context().run, drain) for _ in range(threads - 1)]
        drain()
        wait([helper for helper in helpers if not helper.cancel()])
    if failures:
        raise failures[min(failures)]
    return [answers[index] for index in range(len(items))]


def row_chunks(rows: int, least: int = 0) -> list[tuple[int, int]]:
    """(start, stop) pairs that depend on the data alone, so sums come out the same on any number of cores."""
    step = max(_CHUNK_ROWS, least)
    return [(start, min(start + step, rows)) for start in range(0, max(rows, 1), step)]
