"""A server whose data and temporary files are on a small disk, which something else fills."""

import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from benchmarks.endurance.client import connect, listed
from benchmarks.endurance.ledger import FIT, NEW_ROWS, Ledger
from tests.servers import free_port, running, serve_command

# A write may then fail at its start, in its middle or at its end.
FREE_BYTES = (0, 2**12, 2**15, 2**18, 2**20, 2**22, 2**23, 0)


def disk(folder: Path) -> None:
    """A full disk: each refusal is a clear 507, nothing acknowledged is lost, and work resumes once there is room."""
    ledger, statuses = Ledger(firms=5_000), Counter[int]()
    steps = ledger.file_steps + ledger.job_steps

    def try_everything(client: httpx.Client) -> None:
        for step in steps:
            response = step(client)
            statuses[response.status_code] += 1
            assert response.is_success or (response.status_code == 507 and "full" in response.text), response.text
        # What stores nothing needs no room.
        client.post(f"models/{ledger.models[0]}/predict", json=NEW_ROWS).raise_for_status()
        client.post("regression/ols", data=FIT, files={"data": ledger.content}).raise_for_status()

    with _small_disk(folder / "small") as small:
        ballast = small / "ballast"
        with _client_of_server_on(small) as client:
            for step in steps:
                step(client).raise_for_status()
            for free in FREE_BYTES:
                _fill(ballast, free)
                try_everything(client)
                assert {job["id"] for job in listed(client, "jobs")} == set(ledger.jobs)
                # The running jobs meet the full disk meanwhile.
                time.sleep(2)
            client.delete(f"datasets/{ledger.datasets.pop()}").raise_for_status()
            ballast.unlink()
            for step in steps:
                step(client).raise_for_status()
            ledger.check(client, folder / "calm")
            for step in ledger.job_steps:
                step(client).raise_for_status()
            _fill(ballast, 0)
        # The server has stopped on a full disk, with unfinished jobs, and now starts on one.
        _fill(ballast, 0)
        with _client_of_server_on(small) as client:
            try_everything(client)
            ballast.unlink()
            for step in steps:
                step(client).raise_for_status()
            intact = ledger.check(client, folder / "calm")
    print(f"statuses while the disk was short {dict(statuses)}. Intact: {intact}")


@contextmanager
def _small_disk(path: Path) -> Iterator[Path]:
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


@contextmanager
def _client_of_server_on(small: Path) -> Iterator[httpx.Client]:
    port, environment = free_port(), {"ESTIMAND_DATA_DIR": str(small / "data"), "TMPDIR": str(small)}
    with running(serve_command(port), port, environment) as server, connect(server.url) as client:
        yield client


def _fill(ballast: Path, free: int) -> None:
    """Resizes the ballast, to leave about so many bytes free."""
    with ballast.open("ab", buffering=0) as file:
        # The server may take some of the room first.
        with suppress(OSError):
            file.write(bytes(shutil.disk_usage(ballast).free))
        file.truncate(file.tell() - free)
