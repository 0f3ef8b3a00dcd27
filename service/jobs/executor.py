"""What a runner needs of the place where blocks run."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Protocol

from estimators.runtime.budget import Budget
from service.jobs.worker import Allowance


class Executor(Protocol):
    """Only the runner's thread calls the methods. `healthy` says that a job would run, now or after a warm-up.

    Workers that are `local` use the server's own memory.
    """

    healthy: bool
    local: bool

    def capacity(self) -> int:
        """How many blocks can run at once, now. Calling it also replaces or reconnects whatever was lost."""

    def vacant(self) -> bool: ...

    def submit(self, run: Callable[[], bytes], budget: Budget, allowance: Allowance | None) -> Future[bytes]:
        """Start `run_block`. The future raises Interrupted if the block must be run again."""

    def abandon(self, future: Future[bytes]) -> None:
        """Free the worker within a second. Nobody will read the future."""

    def close(self) -> None: ...
