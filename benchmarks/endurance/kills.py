"""A server that is killed again and again."""

import random
import threading
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import httpx
import psutil

from benchmarks.endurance.client import connect
from benchmarks.endurance.ledger import Ledger
from tests.servers import serving


def kills(folder: Path, rounds: int = 20) -> None:
    """kill -9 at random moments: nothing that was acknowledged is lost, and no result changes."""
    ledger, children = Ledger(firms=2_000), list[psutil.Process]()

    def kill(pid: int) -> None:
        process = psutil.Process(pid)
        children.extend(process.children(recursive=True))
        process.kill()

    for _ in range(rounds):
        with serving(folder / "killed") as server, connect(server.url) as client:
            ledger.file_steps[0](client).raise_for_status()
            # Some rounds outlast the five seconds of a lease, and so kill jobs that were taken over.
            timer = threading.Timer(random.uniform(0.05, 8), kill, [server.process.pid])
            timer.start()
            with suppress(httpx.TransportError):
                for step in random.sample(ledger.job_steps, 3):
                    step(client).raise_for_status()
                for step in cycle(ledger.file_steps):
                    step(client).raise_for_status()
            timer.join()
    with serving(folder / "killed") as server, connect(server.url) as client:
        intact = ledger.check(client, folder / "calm")
    assert not [child for child in children if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]
    print(f"{rounds} kills left no orphan process. Intact: {intact}")
