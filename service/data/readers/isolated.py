"""Running a reader in a process of its own, so that a file that crashes it or fills its memory ends only that."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress

import psutil

from estimators.runtime.budget import check_deadline
from estimators.runtime.tuning import WORKER_ENVIRONMENT
from service.data.readers.raw import Content

_BASE_MEMORY, _SECONDS_BETWEEN_LOOKS = 384 * 2**20, 0.02


def run_reader(script: str, content: Content, memory: int, *arguments: str) -> "subprocess.CompletedProcess[bytes]":
    """The script reads `content` from its input. It is given its cap on memory, and then the `arguments`.

    macOS does not enforce a process's own limit, so the memory is watched from here too.
    """
    cap = _BASE_MEMORY + memory
    command = [sys.executable, "-P", script, str(cap), *arguments]
    with tempfile.TemporaryFile() as source:
        source.write(content)
        source.seek(0)
        pipes = subprocess.PIPE
        with subprocess.Popen(
            command, stdin=source, stdout=pipes, stderr=pipes, env=os.environ | WORKER_ENVIRONMENT
        ) as child:
            try:
                output, errors = _watched(child, cap)
            except BaseException:
                child.kill()
                raise
    return subprocess.CompletedProcess(command, child.returncode, output, errors)


def _watched(child: "subprocess.Popen[bytes]", cap: int) -> tuple[bytes, bytes]:
    while True:
        with suppress(subprocess.TimeoutExpired):
            return child.communicate(timeout=_SECONDS_BETWEEN_LOOKS)
        check_deadline()
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(child.pid).memory_info().rss > cap:
                child.kill()
