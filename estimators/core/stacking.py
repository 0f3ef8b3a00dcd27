"""Fitting samples of one size in one call, with the answers that each would get alone."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np

from estimators.arrays import Ints
from estimators.errors import (
    Cancelled,
    EstimandError,
    InvalidData,
    InvalidFormula,
    Unbatchable,
    UnknownColumn,
)
from estimators.runtime.budget import check_deadline

Answer = TypeVar("Answer")
# The samples that an answer, or an error, is for.
Fitted: TypeAlias = tuple[Ints, Answer | EstimandError]

# These follow from what the samples of a stack share. Any other note may be about only one of them.
_SHARED_NOTES = {
    "classical_with_sampling_weights",
    "date_as_number",
    "dynamic_panel_bias",
    "few_clusters",
    "heteroskedastic_outcome",
    "lags_within_where",
    "rows_dropped",
    "singletons_dropped",
    "trading_days",
    "unbalanced_panel",
    "uncentred_r_squared",
    "wald_only",
}
_PIECES = 8
_SMALLEST_STACK = 3
# Stacks that may fail, beyond one for each that succeeds, before the rest are fitted alone.
_PATIENCE = 3


def fit_together(
    samples: Ints, attempt: Callable[[Ints], Answer], sort_out: Callable[[Ints], list[Ints]] | None = None
) -> Iterator[Fitted[Answer]]:
    """A stack that `attempt` cannot fit is divided, until the samples at fault stand alone.

    `sort_out` makes the first division, into samples that look alike.
    """
    pending, credit = [samples], _PATIENCE
    while pending:
        check_deadline()
        members = pending.pop()
        if len(members) > 1 and (len(members) < _SMALLEST_STACK or credit <= 0):
            pending += list(members[::-1, None])
            continue
        answer = _attempted(members, attempt)
        if answer is not None:
            credit += len(members) > 1
            yield members, answer
            continue
        credit -= 1
        pieces = sort_out(members) if sort_out is not None and members is samples else [members]
        pending += (pieces if len(pieces) > 1 else np.array_split(members, min(_PIECES, len(members))))[::-1]


def ends_the_call(error: EstimandError) -> bool:
    """The time or the memory that ran out is no one sample's. Past the deadline, this raises."""
    check_deadline()
    return isinstance(error, Cancelled) or error.code == "busy"


def require_shared_notes(result: Any) -> None:
    if any(note.code not in _SHARED_NOTES for note in getattr(result, "notes", ())):
        raise Unbatchable


def _attempted(members: Ints, attempt: Callable[[Ints], Answer]) -> Answer | EstimandError | None:
    """None if a stack must be divided."""
    alone = len(members) == 1
    try:
        with np.errstate(all="ignore"):
            return attempt(members)
    except Unbatchable:
        if alone:
            raise
        return None
    except (np.linalg.LinAlgError, ArithmeticError):
        return InvalidData("The sample is too extreme to compute with.") if alone else None
    except EstimandError as error:
        if ends_the_call(error):
            raise
        # Its traceback would keep the sample alive.
        error.__traceback__ = error.__context__ = error.__cause__ = None
        return error if alone or isinstance(error, UnknownColumn | InvalidFormula) else None
