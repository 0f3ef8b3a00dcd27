"""A job, as clients see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from estimators.simulation import StudyResult
from service.problems import Problem

State: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]
JobKind: TypeAlias = Literal["simulation", "analysis", "batch", "table", "derivation"]
UNFINISHED = ("queued", "running")


@dataclass(frozen=True, slots=True)
class JobProgress:
    """In replications over all sample sizes, fits of a batch, or draws of a bootstrap and its fit."""

    done: int
    total: int


@dataclass(frozen=True, kw_only=True)
class JobStatus:
    """A job without its request and result. `error` is null unless it failed, and `finished_at` until it ends."""

    id: str
    kind: JobKind
    state: State
    progress: JobProgress
    created_at: str
    finished_at: str | Literal[None]
    error: Problem | Literal[None]


@dataclass(frozen=True, kw_only=True)
class Job(JobStatus):
    """A simulation. `request` has the seed filled in, and `result` is null until the job succeeds."""

    path: str
    seed: int
    request: Mapping[str, Any]
    result: StudyResult | Literal[None]


@dataclass(frozen=True, kw_only=True)
class AnyJob(JobStatus):
    """A job of any kind. `request` is without its tables, and `result` is the JSON answer of the endpoint at `path`."""

    path: str
    seed: int | None = None
    request: Mapping[str, Any]
    result: Mapping[str, Any] | Literal[None]


@dataclass(frozen=True, slots=True)
class JobPage:
    """Pass `next_cursor` as `cursor` for the next page. It is null on the last."""

    items: Sequence[JobStatus]
    next_cursor: str | Literal[None]
