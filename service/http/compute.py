"""Running a request's work off the event loop, within its budget."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import numpy as np
from fastapi import Request

from estimators.runtime.budget import Budget, within
from service.operation.allocations import this_threads_meter
from service.settings import Settings

Answer = TypeVar("Answer")

_THREADS = ThreadPoolExecutor(256, thread_name_prefix="request")
_HEAD_START_SECONDS = 0.003


def budget_of(
    settings: Settings,
    cancelled: Callable[[], bool] | None = None,
    reserve: Callable[[int], None] | None = None,
    charge: Callable[[int], None] | None = None,
) -> Budget:
    return Budget(
        seconds=settings.max_request_seconds,
        design_cells=settings.max_design_cells,
        design_columns=settings.max_design_columns,
        nesting=settings.max_formula_nesting,
        cancelled=cancelled,
        reserve=reserve,
        charge=charge,
    )


async def compute(request: Request, work: Callable[[], Answer]) -> Answer:
    """Call it once the body has been read. If the client hangs up, the work stops at its next look at the deadline.

    The event loop stands still for a short head start. Small requests finish within it, so they never fight the loop
    or each other for the GIL; longer ones then run side by side.
    """
    gone, ticket = asyncio.Event(), request.scope["state"]["ticket"]

    def run() -> Answer:
        meter = this_threads_meter()
        budget = budget_of(request.app.state.settings, gone.is_set, ticket.admit_design, meter.charge)
        # Results say null where a number is not finite; a warning in the log would add nothing.
        with within(budget), meter.counting(ticket.admit_used), np.errstate(all="ignore"):
            return work()

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        gone.set()

    future = _THREADS.submit(run)
    with suppress(TimeoutError):
        return future.result(_HEAD_START_SECONDS)
    watcher = asyncio.create_task(watch())
    try:
        return await asyncio.wrap_future(future)
    finally:
        gone.set()
        watcher.cancel()
