"""PostgreSQL and Dask, as real processes on loopback."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.servers import ROOT, free_port


class Postgres:
    """It listens only on a socket in its own private folder."""

    def __init__(self, programs, folder):
        self._programs, self._folder, self._databases = programs, folder, 0

    def run(self, program, *arguments):
        # PostgreSQL refuses to run as root.
        user = "postgres" if os.geteuid() == 0 else None
        subprocess.run(
            [self._programs / program, *arguments], user=user, cwd="/", check=True, stdout=subprocess.DEVNULL
        )

    @property
    def pid(self):
        return int((self._folder / "data" / "postmaster.pid").read_text().split()[0])

    def control(self, action):
        options = f"-k {self._folder} -c listen_addresses='' -c fsync=off"
        self.run("pg_ctl", action, "-w", "-D", self._folder / "data", "-l", self._folder / "log", "-o", options)

    def new_database(self):
        self._databases += 1
        self.run("createdb", "-h", self._folder, "-U", "estimand", f"jobs{self._databases}")
        return f"postgresql://estimand@/jobs{self._databases}?host={self._folder}"


@contextmanager
def postgres_server():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "postgres")
        server = Postgres(Path(initdb).resolve().parent, Path(folder))
        server.run("initdb", "-D", f"{folder}/data", "-U", "estimand", "-A", "trust", "-E", "UTF8", "--no-sync")
        server.control("start")
        try:
            yield server
        finally:
            server.control("stop")


@contextmanager
def _dask(*arguments, launch=("-m", "dask")):
    command = [sys.executable, *launch, *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", f"127.0.0.1:{free_port()}"]
    process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def dask_scheduler(port):
    """It cannot import this project, which it must not need."""
    program = "import sys; sys.modules.update(service=None, estimators=None); from dask.__main__ import main; main()"
    return _dask("scheduler", "--port", str(port), launch=("-c", program))


def dask_worker(port):
    return _dask("worker", f"tcp://127.0.0.1:{port}", "--nthreads", "1", "--no-nanny", "--preload", "service.catalogue")
