"""Jobs in the database, as their owners reach them."""

import re
import secrets
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias, get_args

from sqlalchemy import ColumnElement, Connection, Row, and_, delete, func, insert, select, update

from estimators.errors import EstimandError, InvalidRequest, LimitExceeded
from estimators.runtime.budget import check_deadline
from service.errors import Busy, Conflict, NotFound
from service.jobs.database import BRIEF_SECONDS, LONG_SECONDS, Database
from service.jobs.records import UNFINISHED, JobKind, State
from service.jobs.tables import BLOCKS, JOBS
from service.jobs.task import Block
from service.settings import Settings

JobRow: TypeAlias = Row[Any]

# Raise this when a plan, a block or the streams change meaning: a server runs only the jobs of its own format.
FORMAT = 1
# Without their prefix, ids sort by age, which makes them the cursor of a list.
_ID, _PREFIX = re.compile(r"(sim|job)_[0-9a-f]{28}"), len("job_")
AGE = func.substr(JOBS.c.id, _PREFIX + 1)
_STATUS = [column for column in JOBS.c if column.name not in ("plan", "result")]


@dataclass(frozen=True, slots=True)
class Submission:
    """`key` and `fingerprint` are digests of the Idempotency-Key and of the request."""

    owner: str
    key: str | None
    fingerprint: str
    kind: JobKind = "simulation"

    def new_id(self) -> str:
        return f"{'sim' if self.kind == 'simulation' else 'job'}_{time.time_ns() // 1000:014x}{secrets.token_hex(7)}"


class JobStore:
    def __init__(self, database: Database, settings: Settings, file_bytes: Callable[[str], int] = lambda _: 0) -> None:
        """An owner's datasets and models share the quota, and `file_bytes` tells what they take."""
        self._file_bytes = file_bytes
        self._database = database
        self._settings = settings

    def earlier(self, submission: Submission) -> JobRow | None:
        """The job that this submission repeats."""
        if submission.key is None:
            return None
        with self._database.transaction() as connection:
            return _earlier(connection, submission)

    def create(
        self, submission: Submission, plan: bytes, total: int, size: int, job_id: str | None = None, held: int = 0
    ) -> JobRow:
        """The expected `size` of any draws counts as stored from now on, so jobs cannot pass the quota together.

        So do the bytes of the tables that are `held` under its id.
        """
        owner, now, job_id, size = submission.owner, time.time(), job_id or submission.new_id(), size + held
        self._database.require_room(len(plan))
        with self._database.transaction(lock=f"owner {owner}") as connection:
            if (earlier := _earlier(connection, submission)) is not None:
                return earlier
            self._check_jobs(connection, owner)
            self._check_bytes(connection, owner, size)
            identity = {"id": job_id, "owner": owner, "format": FORMAT, "kind": submission.kind, "created_at": now}
            request = {"idempotency_key": submission.key, "fingerprint": submission.fingerprint, "plan": plan}
            start = {"state": "queued", "done": 0, "total": total, "stored_bytes": len(plan) + size, "lease_until": 0}
            connection.execute(insert(JOBS), identity | request | start | {"held_bytes": held})
            # RETURNING would need SQLite 3.35, which some supported systems lack.
            return connection.execute(select(JOBS).where(JOBS.c.id == job_id)).one()

    def require_room(self, owner: str, size: int) -> None:
        with self._database.transaction() as connection:
            self._check_bytes(connection, owner, size)

    def holding_tables(self, job_ids: Collection[str]) -> set[str]:
        """Those of the jobs that may still need theirs."""
        answered = and_(JOBS.c.state == "succeeded", JOBS.c.kind != "simulation")
        query = select(JOBS.c.id).where(JOBS.c.held_bytes > 0, JOBS.c.state.in_(UNFINISHED) | answered)
        with self._database.transaction() as connection:
            return set(connection.scalars(query)).intersection(job_ids)

    def get(self, owner: str, job_id: str, *, whole: bool = True) -> JobRow:
        with self._database.transaction() as connection:
            row = connection.execute(select(*(JOBS.c if whole else _STATUS)).where(_owned(owner, job_id))).first()
        if row is None:
            raise no_such_job(job_id)
        return row

    def page(
        self, owner: str, limit: int, cursor: str | None, state: State | None, kind: JobKind | None = None
    ) -> list[JobRow]:
        query = select(*_STATUS).where(JOBS.c.owner == owner).order_by(AGE.desc()).limit(limit)
        query = query if kind is None else query.where(JOBS.c.kind == kind)
        if cursor is not None:
            if not _ID.fullmatch(cursor):
                raise InvalidRequest("The cursor is not valid. Pass a page's next_cursor.", field="cursor")
            query = query.where(cursor[_PREFIX:] > AGE)
        with self._database.transaction() as connection:
            return list(connection.execute(query if state is None else query.where(JOBS.c.state == state)))

    def cancel(self, owner: str, job_id: str) -> JobRow:
        """Cancelling twice is harmless. The blocks go, since nothing can read them."""
        with self._database.transaction(seconds=LONG_SECONDS) as connection:
            unfinished = update(JOBS).where(_owned(owner, job_id), JOBS.c.state.in_(UNFINISHED))
            if connection.execute(unfinished.values(ended("cancelled"))).rowcount:
                connection.execute(delete(BLOCKS).where(BLOCKS.c.job_id == job_id))
        self._database.free_log()
        row = self.get(owner, job_id)
        if row.state != "cancelled":
            raise Conflict(f"The job has already {row.state}. Use DELETE to remove it.")
        return row

    def delete(self, owner: str, job_id: str) -> None:
        with self._database.transaction(seconds=LONG_SECONDS) as connection:
            if not connection.execute(delete(JOBS).where(_owned(owner, job_id))).rowcount:
                raise no_such_job(job_id)
        self._database.free_log()

    def blocks(self, job_id: str) -> list[Block]:
        """Those that are finished, in order."""
        place = BLOCKS.c.lane, BLOCKS.c.start
        query = select(*place, BLOCKS.c.stop).where(BLOCKS.c.job_id == job_id).order_by(*place)
        with self._database.transaction() as connection:
            return [Block(*row) for row in connection.execute(query)]

    def payloads(self, job_id: str, lane: int) -> Iterator[bytes]:
        """One block at a time, with no connection held in between."""
        query = select(BLOCKS.c.payload).where(BLOCKS.c.job_id == job_id, BLOCKS.c.lane == lane)
        for block in self.blocks(job_id):
            if block.lane == lane:
                check_deadline()
                with self._database.transaction() as connection:
                    payload = connection.scalar(query.where(BLOCKS.c.start == block.start))
                if payload is None:
                    raise no_such_job(job_id)
                yield payload

    def count_by_state(self) -> dict[str, int]:
        """Empty while the database is down, so that the other metrics can still be read."""
        with suppress(EstimandError), self._database.transaction(seconds=BRIEF_SECONDS) as connection:
            counts = connection.execute(select(JOBS.c.state, func.count()).group_by(JOBS.c.state))
            return dict.fromkeys(get_args(State), 0) | {row[0]: row[1] for row in counts}
        return {}

    def stored_bytes(self, owner: str) -> int:
        with self._database.transaction(seconds=BRIEF_SECONDS) as connection:
            return _stored_bytes(connection, owner)

    def reachable(self) -> bool:
        try:
            with self._database.transaction(seconds=BRIEF_SECONDS) as connection:
                connection.execute(select(JOBS.c.id).limit(1)).all()
        except EstimandError:
            return False
        return True

    def _check_jobs(self, connection: Connection, owner: str) -> None:
        most_jobs = self._settings.max_queued_jobs
        unfinished = select(func.count()).where(JOBS.c.owner == owner, JOBS.c.state.in_(UNFINISHED))
        if connection.execute(unfinished).scalar_one() >= most_jobs:
            raise Busy(f"You are at the limit of {most_jobs:,} unfinished jobs (max_queued_jobs). Wait, or cancel one.")

    def _check_bytes(self, connection: Connection, owner: str, size: int) -> None:
        most_bytes = self._settings.max_stored_bytes
        if _stored_bytes(connection, owner) + self._file_bytes(owner) + size > most_bytes:
            raise LimitExceeded(
                f"This job would take your stored data past the limit of {most_bytes:,} bytes "
                "(max_stored_bytes). Delete some jobs, datasets or models, or use less data or fewer replications."
            )


def ended(state: State) -> dict[str, Any]:
    """The values of a job that has just ended. It has no blocks, unless it succeeded."""
    return {"state": state, "finished_at": time.time(), "holder": None, "stored_bytes": func.length(JOBS.c.plan)}


def _stored_bytes(connection: Connection, owner: str) -> int:
    return int(connection.scalar(select(func.sum(JOBS.c.stored_bytes)).where(JOBS.c.owner == owner)) or 0)


def _earlier(connection: Connection, submission: Submission) -> JobRow | None:
    if submission.key is None:
        return None
    same_key = JOBS.c.owner == submission.owner, JOBS.c.idempotency_key == submission.key
    row = connection.execute(select(JOBS).where(*same_key)).first()
    if row is not None and row.fingerprint != submission.fingerprint:
        raise Conflict(f"This Idempotency-Key was used for a different request, job {row.id}. Use a new key.")
    return row


def _owned(owner: str, job_id: str) -> ColumnElement[bool]:
    if not _ID.fullmatch(job_id):
        raise no_such_job(job_id)
    return and_(JOBS.c.id == job_id, JOBS.c.owner == owner)


def no_such_job(job_id: str) -> NotFound:
    return NotFound(f"There is no job '{job_id[:80]}'. GET /v1/jobs lists yours.")
