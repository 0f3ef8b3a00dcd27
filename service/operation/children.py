"""Inside a process that the server has started: it ends with the server, and hears which task to stop."""

import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

_abandoned = 0


def listen(server: Connection) -> None:
    """The server sends the numbers of tasks to stop. The pipe closes when it dies, even if it is killed outright."""
    # Ctrl-C reaches the whole process group, and is for the server to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        global _abandoned
        with suppress(EOFError, OSError):
            while True:
                _abandoned = server.recv()
        os._exit(1)

    threading.Thread(target=watch, name="server", daemon=True).start()


def is_abandoned(number: int) -> bool:
    return _abandoned == number
