"""Failures that a caller can mend. Each has a stable code, and a message that names the cause and the mend."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Literal, TypeAlias

ErrorCode: TypeAlias = Literal[
    "invalid_request",
    "invalid_formula",
    "unknown_column",
    "invalid_data",
    "too_few_observations",
    "not_identified",
    "separation",
    "not_converged",
    "limit_exceeded",
    "unauthorized",
    "forbidden",
    "not_found",
    "not_acceptable",
    "request_timeout",
    "conflict",
    "unsupported_media_type",
    "busy",
    "unavailable",
    "storage_full",
    "internal_error",
]


class EstimandError(Exception):
    """`position` (in a formula) and `row` (in the data) count from 1. `choices` are values of `field` to pick from."""

    code: ClassVar[ErrorCode]

    def __init__(
        self,
        message: str,
        *,
        field: str | None = None,
        position: int | None = None,
        column: str | None = None,
        row: int | None = None,
        choices: list[str] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.field = field
        self.position = position
        self.column = column
        self.row = row
        self.choices = choices

    def place_in(self, prefix: str) -> None:
        """Say that the fields at fault lie inside a larger request, as those of `models.0` do."""
        self.field = f"{prefix}.{self.field}" if self.field else prefix

    def __str__(self) -> str:
        return self.message

    def __reduce__(self) -> tuple[Any, ...]:
        """A subclass may take other arguments than its message, so it is restored without them."""
        return _blank, (type(self),), vars(self)


def _blank(kind: type[EstimandError]) -> EstimandError:
    return kind.__new__(kind)


class InvalidRequest(EstimandError):
    code = "invalid_request"


class InvalidFormula(EstimandError):
    code = "invalid_formula"


class UnknownColumn(EstimandError):
    code = "unknown_column"


class InvalidData(EstimandError):
    code = "invalid_data"


class TooFewObservations(EstimandError):
    code = "too_few_observations"


class NotIdentified(EstimandError):
    code = "not_identified"


class Separation(EstimandError):
    code = "separation"


class NotConverged(EstimandError):
    code = "not_converged"


class LimitExceeded(EstimandError):
    code = "limit_exceeded"


class Cancelled(EstimandError):
    code = "unavailable"


class Unbatchable(Exception):
    """The samples of a batch differ in structure (rows, groups or rank), so they must be fitted apart."""


@contextmanager
def blame(field: str) -> Iterator[None]:
    """Attribute errors raised inside to a field of the request, unless they already name one."""
    try:
        yield
    except EstimandError as error:
        error.field = error.field or field
        raise


@contextmanager
def renaming(fields: Mapping[str, str]) -> Iterator[None]:
    """For shared code that blames a field, such as `formula`, which this request knows by another name."""
    try:
        yield
    except EstimandError as error:
        error.field = fields.get(error.field or "", error.field)
        raise


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quoted names for a message, cut short when there are many."""
    items = list(names)
    shown = ", ".join(f"'{str(name)[:80]}'" for name in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or lists the choices when none is near."""
    valid = list(choices)
    if not valid:
        return "There is none to choose from."
    folded = {choice[:200].casefold(): choice for choice in valid[:5000]}
    nearest = difflib.get_close_matches(name[:200].casefold(), folded, n=1)
    return f"Did you mean '{folded[nearest[0]]}'?" if nearest else f"Choose from {listing(valid)}."
