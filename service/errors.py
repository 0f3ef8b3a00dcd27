"""Failures that only the service has."""

from collections.abc import Sequence

from estimators.errors import EstimandError, InvalidRequest


class MalformedBody(EstimandError):
    code = "invalid_request"


class InvalidFields(InvalidRequest):
    """Every fault of a request's fields, so that one round mends them all."""

    def __init__(self, faults: Sequence[InvalidRequest]) -> None:
        super().__init__(" ".join(fault.message for fault in faults), field=faults[0].field)
        self.faults = faults

    def place_in(self, prefix: str) -> None:
        super().place_in(prefix)
        for fault in self.faults:
            fault.place_in(prefix)


class StalledBody(EstimandError):
    code = "request_timeout"


class NotAcceptable(EstimandError):
    code = "not_acceptable"


class Unauthorized(EstimandError):
    code = "unauthorized"


class Forbidden(EstimandError):
    code = "forbidden"


class NotFound(EstimandError):
    code = "not_found"


class Conflict(EstimandError):
    code = "conflict"


class UnsupportedMediaType(EstimandError):
    code = "unsupported_media_type"


class Busy(EstimandError):
    code = "busy"


class Unavailable(EstimandError):
    code = "unavailable"


class StorageFull(EstimandError):
    code = "storage_full"
