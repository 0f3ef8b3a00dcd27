"""The time and size that the current computation may use.

The budget lives in a context variable, so it reaches every loop without crossing every signature, and concurrent
callers never see each other's.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from estimators.errors import Cancelled, LimitExceeded

# Multiplications that a compiled loop may do between two looks at the deadline.
STEP_WORK = 1_000_000_000
# Peak memory over the size of a design, while it is fitted.
DESIGN_PEAK = 3


@dataclass(frozen=True, slots=True)
class Budget:
    """`cancelled` is polled between steps. `reserve` hears of each design's bytes first, and `charge` of the bytes
    of Python objects about to be made. Either may block or raise."""

    seconds: float = math.inf
    design_cells: float = math.inf
    design_columns: int = 5_000
    nesting: int = 100
    threads: int | None = None
    cancelled: Callable[[], bool] | None = None
    reserve: Callable[[int], None] | None = None
    charge: Callable[[int], None] | None = None
    # The setting behind `seconds`, for the message.
    limit: str = "max_request_seconds"
    started: float = field(default_factory=time.monotonic)


_BUDGET: ContextVar[Budget] = ContextVar("budget", default=Budget())  # noqa: B039  (the record is frozen)


def current_budget() -> Budget:
    return _BUDGET.get()


@contextmanager
def within(budget: Budget) -> Iterator[None]:
    token = _BUDGET.set(budget)
    try:
        yield
    finally:
        _BUDGET.reset(token)


def check_deadline() -> None:
    """Call between the steps of every iterative loop: a thread cannot be stopped from outside."""
    budget = _BUDGET.get()
    if budget.cancelled is not None and budget.cancelled():
        raise Cancelled("The computation was cancelled.")
    if time.monotonic() - budget.started > budget.seconds:
        raise out_of_time(budget)


def out_of_time(budget: Budget) -> LimitExceeded:
    return LimitExceeded(
        f"The computation passed the limit of {budget.seconds:g} seconds ({budget.limit}). "
        "Use fewer rows or a smaller model."
    )


def charge(size: int) -> None:
    """Call before making many Python objects. The service counts the memory of arrays by itself."""
    if (count := _BUDGET.get().charge) is not None:
        count(size)


def check_size(columns: int, rows: int) -> None:
    """Call before building a matrix whose size the request controls."""
    budget = _BUDGET.get()
    mend = "Absorb categories with many levels after '|', or use fewer terms or rows."
    if columns > budget.design_columns:
        raise LimitExceeded(
            f"The model expands to {columns:,} columns, past the limit of {budget.design_columns:,} "
            f"(max_design_columns). {mend}"
        )
    if columns * rows > budget.design_cells:
        raise LimitExceeded(
            f"The model expands to {columns * rows:,} cells, past the limit of {budget.design_cells:,.0f} "
            f"(max_design_cells). {mend}"
        )
    if budget.reserve is not None:
        budget.reserve(8 * columns * (rows + 4 * columns))
