"""Liveness, readiness, metrics, and who the caller is."""

from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from estimators import __version__
from service.access import owner_of
from service.analyses.answers import json_response
from service.analyses.openapi import returns
from service.errors import Unavailable

router = APIRouter(tags=["operation"])


@dataclass(frozen=True, slots=True)
class Health:
    """The server's state."""

    status: str
    version: str = __version__


@dataclass(frozen=True, slots=True)
class Caller:
    """`owner` is the name under which this key's datasets and jobs are kept."""

    owner: str


@router.get("/health", operation_id="health", openapi_extra=returns(Health))
async def health() -> Response:
    """The process is alive."""
    return json_response(Health("ok"))


@router.get("/ready", operation_id="ready", openapi_extra=returns(Health))
def ready(request: Request) -> Response:
    """Everything that requests depend on is working."""
    failing = [name for name, check in request.app.state.checks.items() if not check()]
    if failing:
        raise Unavailable(f"Not ready: {', '.join(failing)}. The server's log has the cause.")
    return json_response(Health("ready"))


@router.get("/metrics", operation_id="metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(request.app.state.metrics.text(), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/whoami", operation_id="whoami", openapi_extra=returns(Caller))
async def whoami(request: Request) -> Response:
    """The owner that this key stands for. A key that replaces it needs that name."""
    return json_response(Caller(owner_of(request)))
