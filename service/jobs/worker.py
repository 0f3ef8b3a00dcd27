"""Inside a worker, whether a local process or a cluster's. It imports little at first, to watch its server at once."""

import dataclasses
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from estimators.runtime.budget import DESIGN_PEAK, Budget, within
from estimators.runtime.processes import is_abandoned


class ShortOfMemory(MemoryError):
    """The block needs `size` bytes, which is more than it was allowed. With those it can be run again."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.size = size


@dataclasses.dataclass(frozen=True, slots=True)
class Allowance:
    """The bytes that a block may use now, and the most that it could ever be given."""

    granted: int
    total: int

    def admit(self, size: int) -> int:
        from service.operation.admission import require_possible

        require_possible(size, self.total)
        if size > self.granted:
            raise ShortOfMemory(size)
        return self.granted

    def admit_design(self, size: int) -> None:
        self.admit(DESIGN_PEAK * size)


def warm_up() -> None:
    import service.catalogue

    service.catalogue.warm_up()


def run_here(run: Callable[[], bytes], budget: Budget, allowance: Allowance | None) -> bytes:
    return run_block(run, dataclasses.replace(budget, cancelled=is_abandoned), allowance)


def run_block(run: Callable[[], bytes], budget: Budget, allowance: Allowance | None = None) -> bytes:
    import numpy as np

    from estimators.runtime.threads import ONE_BLAS_THREAD
    from service.operation.allocations import this_threads_meter

    budget = dataclasses.replace(budget, started=time.monotonic())
    counting: AbstractContextManager[None] = nullcontext()
    if allowance is not None:
        meter = this_threads_meter()
        budget = dataclasses.replace(budget, reserve=allowance.admit_design, charge=meter.charge)
        counting = meter.counting(allowance.admit)
    with within(budget), ONE_BLAS_THREAD, np.errstate(all="ignore"), counting:
        try:
            return run()
        except Exception as error:
            # A traceback does not travel between processes, but attributes do.
            vars(error)["frames"] = traceback.format_tb(error.__traceback__)
            raise
