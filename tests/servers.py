"""A real server in a process of its own, on loopback."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import httpx

ROOT = Path(__file__).parent.parent


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    output: BinaryIO

    @property
    def log(self):
        return os.pread(self.output.fileno(), 2**26, 0).decode(errors="replace")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(command, port, environment=None, probe="/health"):
    output = tempfile.TemporaryFile()  # noqa: SIM115  (a test may read the log after the server has stopped)
    process = subprocess.Popen(command, cwd=ROOT, env=os.environ | (environment or {}), stdout=output, stderr=output)
    server = Server(f"http://127.0.0.1:{port}", process, output)
    try:
        give_up = time.monotonic() + 180
        with httpx.Client(trust_env=False) as client:
            while True:
                assert process.poll() is None and time.monotonic() < give_up, server.log
                with suppress(httpx.TransportError):
                    client.get(server.url + probe)
                    break
                time.sleep(0.02)
        yield server
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def serve_command(port, *arguments):
    return [sys.executable, "-m", "service", "serve", "--port", str(port), *arguments]


def serving(data_dir, *arguments, **settings):
    """`estimand serve` with the given settings: `serving(folder, job_workers=1)`."""
    port = free_port()
    environment = {f"ESTIMAND_{name.upper()}": str(value) for name, value in {"data_dir": data_dir, **settings}.items()}
    return running(serve_command(port, *arguments), port, environment)


def shell_for(server, folder):
    """Runs the docs' commands in the folder, against that server."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "no_proxy": "*"}

    def shell(command):
        command = re.sub(r"(http://)?(localhost|127\.0\.0\.1):8000", server.url, command)
        return subprocess.check_output(command, shell=True, cwd=folder, env=environment, text=True, timeout=120)

    return shell


@contextmanager
def served_shell(folder):
    with serving(folder / "state") as server:
        yield shell_for(server, folder)
