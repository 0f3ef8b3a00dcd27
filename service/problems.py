"""Every failure, as an RFC 9457 problem. Codes become HTTP statuses here and nowhere else."""

import errno
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from estimators.core.display.plain import to_json
from estimators.errors import Cancelled, ErrorCode, EstimandError, LimitExceeded
from service.errors import InvalidFields, MalformedBody, StorageFull
from service.schemas.validation import field_fault

PROBLEM_JSON = "application/problem+json"
STATUSES: dict[ErrorCode, int] = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "not_acceptable": 406,
    "request_timeout": 408,
    "conflict": 409,
    "limit_exceeded": 413,
    "unsupported_media_type": 415,
    "busy": 429,
    "unavailable": 503,
    "storage_full": 507,
}
_HEADERS = {
    "unauthorized": {"WWW-Authenticate": "Bearer"},
    "request_timeout": {"Connection": "close"},
    "busy": {"Retry-After": "5"},
}


@dataclass(frozen=True, slots=True)
class Place:
    """Where a failure lies. Positions (in a formula) and rows (of data, after the header) count from 1.

    Where a request has several faults, each has its own `detail`. Where a file holds several tables, `choices` names
    them.
    """

    field: str | None = None
    position: int | None = None
    column: str | None = None
    row: int | None = None
    detail: str | None = None
    choices: list[str] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Problem:
    """A failure. `code` is stable, and `detail` names the cause and the mend."""

    type: str = "about:blank"
    title: str
    status: int
    code: ErrorCode
    detail: str
    errors: list[Place]


def problem_of(error: EstimandError) -> Problem:
    status = 400 if isinstance(error, MalformedBody) else STATUSES.get(error.code, 422)
    faults = error.faults if isinstance(error, InvalidFields) else [error]
    several = len(faults) > 1
    places = [
        Place(f.field, f.position, f.column, f.row, _encodable(f.message) if several else None, f.choices)
        for f in faults
    ]
    return _problem(status, error.code, error.message, [place for place in places if place != Place()])


def error_response(error: EstimandError) -> Response:
    return _response(problem_of(error), _HEADERS.get(error.code))


def failure_response() -> Response:
    return _response(_problem(500, "internal_error", "The server failed. Its log has this X-Request-ID.", []))


def install_handlers(app: FastAPI) -> None:
    for kind in (
        EstimandError,
        HTTPException,
        RequestValidationError,
        ClientDisconnect,
        RecursionError,
        MemoryError,
        OSError,
    ):
        app.add_exception_handler(kind, _handle)


async def _handle(_: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            code: ErrorCode = next(
                (code for code, status in STATUSES.items() if status == error.status_code), "invalid_request"
            )
            detail = f"{str(error.detail).rstrip('.')}. /docs lists the paths and what they take."
            return _response(_problem(error.status_code, code, detail, []), error.headers)
        case RequestValidationError():
            error = InvalidFields(
                [field_fault(found, ".".join(map(str, found["loc"][1:2]))) for found in error.errors()]
            )
        case ClientDisconnect() | Cancelled():
            # Nobody reads this answer. Its status keeps a client's hanging up out of the server's own failures.
            error = MalformedBody("The client closed the connection.")
        case RecursionError():
            error = LimitExceeded("The request nests past the limit. Simplify its expressions.")
        case MemoryError():
            error = LimitExceeded("The request needs more memory than the server has. Use fewer rows or terms.")
        case OSError() if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error = StorageFull("The server's disk is full. Delete datasets or jobs, and try again.")
    if not isinstance(error, EstimandError):
        raise error
    return error_response(error)


def _response(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(problem), problem.status, headers, PROBLEM_JSON)


def _problem(status: int, code: ErrorCode, detail: str, places: list[Place]) -> Problem:
    title = HTTPStatus(status).phrase
    return Problem(title=title, status=status, code=code, detail=_encodable(detail), errors=places)


def _encodable(text: str) -> str:
    # A lone surrogate from a request cannot be written as UTF-8.
    return text.encode(errors="replace").decode()
