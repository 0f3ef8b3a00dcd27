"""A batch's answer, as the OpenAPI document describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from estimators.errors import ErrorCode
from estimators.notes import Note


@dataclass(frozen=True, slots=True)
class FitFailure:
    code: ErrorCode
    detail: str


@dataclass(frozen=True, slots=True, kw_only=True)
class BatchFit:
    """One fit. If it failed, `nobs` is null and it has no rows. `model` is the id of its stored model."""

    key: Mapping[str, Any]
    nobs: int | Literal[None]
    notes: Sequence[Note]
    error: FitFailure | Literal[None]
    model: str | Literal[None] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class BatchAnswer:
    """Beside these stands a list for each of `parts`, with the rows of all fits. Each row has its fit's `key`."""

    method: str
    version: str
    seed: int | None = None
    fits: Sequence[BatchFit]
    coefficients: Sequence[Mapping[str, Any]] | None = None
    notes: Sequence[Note]
