"""Inside a local worker process. It imports little at first, so that it watches its server from the start."""

import dataclasses
import gc
from typing import Any

from service.operation.children import is_abandoned


def warm_up() -> None:
    from service.catalogue import analyses

    analyses()
    # Later collections then skip all that was imported.
    gc.freeze()


def run_task(number: int, plan: bytes, block: Any, budget: Any) -> bytes:
    from service.jobs.blocks import run_block

    return run_block(plan, block, dataclasses.replace(budget, cancelled=lambda: is_abandoned(number)))
