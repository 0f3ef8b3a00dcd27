"""Each request's id, log line and metrics."""

import logging
import re
import secrets
import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.operation.metrics import Metrics
from service.problems import failure_response

_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")

logger = logging.getLogger(__name__)


class Observer:
    """Records the route's template, never the path or query, which are the user's text."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = dict(scope["headers"]).get(b"x-request-id", b"")
        request_id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8).encode()
        state, start, status, failure = scope.setdefault("state", {}), time.perf_counter(), 0, None

        async def marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                added = (b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")
                own = dict(headers := message.get("headers", ()))
                # A cache must not hand one client's CSV to another that asked for JSON.
                message["headers"] = [
                    *headers,
                    (b"vary", b"Accept"),
                    *(header for header in added if header[0] not in own),
                ]
            await send(message)

        try:
            await self._app(scope, receive, marked)
        except Exception as error:
            failure = error
            if not status:
                await failure_response()(scope, receive, marked)
        seconds, route = time.perf_counter() - start, getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._metrics.observe(method, route, status, seconds)
        fields = {"request_id": request_id.decode(), "method": method, "route": route, "status": status}
        fields |= {"seconds": round(seconds, 6), "owner": state.get("owner")}
        level = logging.ERROR if failure else logging.DEBUG if route == "/health" else logging.INFO
        return logger.log(level, "request", extra={"fields": fields}, exc_info=failure)
