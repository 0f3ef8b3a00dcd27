"""Admitting requests by the memory that they are expected to need, and by what they turn out to use."""

import asyncio
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from estimators.errors import EstimandError, LimitExceeded
from estimators.runtime.budget import DESIGN_PEAK, check_deadline
from estimators.runtime.threads import CORES
from service.errors import Busy, StalledBody
from service.problems import error_response
from service.settings import Settings

# Peak memory over the size of a body, while it is read.
_BODY_PEAK = 4
# Below this, a request is never held up.
_SMALL_BYTES = 16 * 2**20
_MOST_WAITING = 128
_POLL_SECONDS = 0.005


def require_possible(size: int, total: int) -> None:
    if size > total:
        raise LimitExceeded(
            f"The request needs at least {size / 2**20:,.0f} MiB of memory, past the limit of "
            f"{total / 2**20:,.0f} MiB (max_memory_bytes). Use fewer rows or terms."
        )


class Ledger:
    """The memory of one server process. Large requests take turns, first come first served."""

    def __init__(self, settings: Settings) -> None:
        self.total = (settings.max_memory_bytes or _usable_memory() * 7 // 10) // settings.workers
        self.patience = settings.max_queue_seconds
        self.held: dict[object, int] = {}
        self.waiting: dict[object, float] = {}
        self._fitting: set[object] = set()
        self._lock = threading.Lock()

    def hold(self, holder: object, size: int) -> bool:
        """For a job's block, which can wait: only if there is room now, and no request is waiting for it."""
        with self._lock:
            granted = not self.waiting and sum(self.held.values()) + size <= self.total
            if granted:
                self.held[holder] = size
            return granted

    def grant(self, ticket: "Ticket", size: int, fitting: bool) -> bool:
        """Let the ticket hold `size` in all, or keep its place in the queue. Raises when waiting would not help."""
        require_possible(size, self.total)
        with self._lock:
            since = self.waiting.setdefault(ticket, time.monotonic())
            # One that holds memory goes before those that hold none, since they may be waiting for it.
            first = next((other for other in self.waiting if other in self.held), next(iter(self.waiting)))
            room = sum(self.held.values()) - self.held.get(ticket, 0) + size <= self.total
            # More fits than this at once only slow each other down.
            turn = not fitting or ticket in self._fitting or len(self._fitting) < 2 * CORES
            if room and turn and (ticket is first or ticket in self.held or not fitting):
                self.held[ticket] = size
                self._fitting.update([ticket] * fitting)
                del self.waiting[ticket]
                return True
            stuck = ticket in self.held and ticket is not first and self.held.keys() <= self.waiting.keys()
            if stuck or len(self.waiting) > _MOST_WAITING or time.monotonic() - since > self.patience:
                del self.waiting[ticket]
                raise Busy("The server is busy with other large requests. Try again shortly.")
            return False

    def release(self, ticket: object) -> None:
        with self._lock:
            self.held.pop(ticket, None)
            self.waiting.pop(ticket, None)
            self._fitting.discard(ticket)


class Ticket:
    """One request's claim: its body, and the most that its work was expected to need or has used."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._body = self._work = 0
        # A request's threads share its place in the queue. numpy may allocate while this one waits.
        self._turn = threading.RLock()

    async def admit_body(self, size: int) -> None:
        if _BODY_PEAK * size > max(self._body, _SMALL_BYTES):
            self._body = _BODY_PEAK * size
            while not self._ledger.grant(self, self._body, fitting=False):
                await asyncio.sleep(_POLL_SECONDS)

    def admit_design(self, size: int) -> None:
        """Blocks, so it belongs on a worker thread."""
        self._claim(DESIGN_PEAK * size)

    def admit_used(self, size: int) -> int:
        """Blocks too. Answers with the most that may be used before asking again."""
        if size > self._work:
            # Some room to spare saves asking at every allocation.
            self._claim(max(size, min(size + size // 4, self._ledger.total - self._body)))
        return max(self._work, _SMALL_BYTES)

    def _claim(self, size: int) -> None:
        with self._turn:
            if size > max(self._work, _SMALL_BYTES):
                while not self._ledger.grant(self, self._body + size, fitting=True):
                    check_deadline()
                    time.sleep(_POLL_SECONDS)
                self._work = size

    def release(self) -> None:
        """Give up the claim and the turn to fit. Whatever the request needs later, it asks for anew."""
        self._ledger.release(self)
        self._body = self._work = 0


class Admission:
    """Gives each request a ticket. A body holds memory only as it arrives, so one that stalls blocks nobody."""

    def __init__(self, app: ASGIApp, settings: Settings, ledger: Ledger) -> None:
        self._app = app
        self._ledger = ledger
        self._most = settings.max_body_bytes
        self._patience = settings.max_idle_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        ticket = scope.setdefault("state", {})["ticket"] = Ticket(self._ledger)
        received, complete = 0, False

        async def counted() -> Message:
            nonlocal received, complete
            if complete:
                return await receive()
            message = await self._promptly(receive)
            received += len(message.get("body", b""))
            complete = not message.get("more_body")
            self._check_length(received)
            await ticket.admit_body(received)
            return message

        try:
            try:
                self._check_length(int(dict(scope["headers"]).get(b"content-length", 0)))
            except EstimandError as error:
                return await error_response(error)(scope, receive, send)
            return await self._app(scope, counted, send)
        finally:
            ticket.release()

    async def _promptly(self, receive: Receive) -> Message:
        try:
            async with asyncio.timeout(self._patience):
                return await receive()
        except TimeoutError:
            raise StalledBody(
                f"No part of the body arrived for {self._patience:g} seconds (max_idle_seconds). Send it again."
            ) from None

    def _check_length(self, size: int) -> None:
        if size > self._most:
            raise LimitExceeded(
                f"The body passes the limit of {self._most:,} bytes (max_body_bytes). Send fewer rows or columns."
            )
        if _BODY_PEAK * size > _SMALL_BYTES:
            require_possible(_BODY_PEAK * size, self._ledger.total)


def _usable_memory() -> int:
    """The machine's, or the container's if that is less."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(min(limits))
