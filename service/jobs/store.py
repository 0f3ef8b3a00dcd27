"""Jobs in the database, as their owners reach them."""

import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias, get_args

from sqlalchemy import ColumnElement, Connection, Row, and_, delete, func, insert, select, update

from estimators.errors import EstimandError, InvalidRequest, LimitExceeded
from service.errors import Busy, Conflict, NotFound
from service.jobs.blocks import Block
from service.jobs.database import BRIEF_SECONDS, LONG_SECONDS, Database
from service.jobs.records import UNFINISHED, State
from service.jobs.tables import BLOCKS, JOBS
from service.settings import Settings

JobRow: TypeAlias = Row[Any]

# Raise this when a plan, a block or the streams change meaning: a server runs only the jobs of its own format.
FORMAT = 1
_ID = re.compile(r"sim_[0-9a-f]{28}")
_STATUS = [column for column in JOBS.c if column.name not in ("plan", "result")]


@dataclass(frozen=True, slots=True)
class Submission:
    """`key` and `fingerprint` are digests of the Idempotency-Key and of the request."""

    owner: str
    key: str | None
    fingerprint: str


class JobStore:
    def __init__(self, database: Database, settings: Settings, file_bytes: Callable[[str], int] = lambda _: 0) -> None:
        """An owner's datasets and models share the quota, and `file_bytes` tells what they take."""
        self._file_bytes = file_bytes
        self._database = database
        self._settings = settings

    def earlier(self, submission: Submission) -> JobRow | None:
        """The job that this submission repeats."""
        with self._database.transaction() as connection:
            return _earlier(connection, submission)

    def create(self, submission: Submission, plan: bytes, total: int, size: int) -> JobRow:
        """The expected `size` of the draws counts as stored from now on, so jobs cannot pass the quota together."""
        owner, now = submission.owner, time.time()
        # Ids sort by age, which makes them the cursor of the list.
        job_id = f"sim_{int(now * 1e6):014x}{secrets.token_hex(7)}"
        self._database.require_room(len(plan))
        with self._database.transaction(lock=f"owner {owner}") as connection:
            if (earlier := _earlier(connection, submission)) is not None:
                return earlier
            self._check_quotas(connection, owner, size)
            identity = {"id": job_id, "owner": owner, "format": FORMAT, "created_at": now}
            request = {"idempotency_key": submission.key, "fingerprint": submission.fingerprint, "plan": plan}
            start = {"state": "queued", "done": 0, "total": total, "stored_bytes": len(plan) + size, "lease_until": 0}
            connection.execute(insert(JOBS), identity | request | start)
            # RETURNING would need SQLite 3.35, which some supported systems lack.
            return connection.execute(select(JOBS).where(JOBS.c.id == job_id)).one()

    def get(self, owner: str, job_id: str, *, whole: bool = True) -> JobRow:
        with self._database.transaction() as connection:
            row = connection.execute(select(*(JOBS.c if whole else _STATUS)).where(_owned(owner, job_id))).first()
        if row is None:
            raise _not_found(job_id)
        return row

    def page(self, owner: str, limit: int, cursor: str | None, state: State | None) -> list[JobRow]:
        query = select(*_STATUS).where(JOBS.c.owner == owner).order_by(JOBS.c.id.desc()).limit(limit)
        if cursor is not None:
            if not _ID.fullmatch(cursor):
                raise InvalidRequest("The cursor is not valid. Pass a page's next_cursor.", field="cursor")
            query = query.where(JOBS.c.id < cursor)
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
                raise _not_found(job_id)
        self._database.free_log()

    def blocks(self, job_id: str) -> list[Block]:
        """Those that are finished, in order."""
        place = BLOCKS.c.sample_size, BLOCKS.c.start
        query = select(*place, BLOCKS.c.stop).where(BLOCKS.c.job_id == job_id).order_by(*place)
        with self._database.transaction() as connection:
            return [Block(*row) for row in connection.execute(query)]

    def payloads(self, job_id: str, size: int) -> Iterator[bytes]:
        """One block at a time, with no connection held in between."""
        query = select(BLOCKS.c.draws).where(BLOCKS.c.job_id == job_id, BLOCKS.c.sample_size == size)
        for block in self.blocks(job_id):
            if block.sample_size == size:
                with self._database.transaction() as connection:
                    payload = connection.scalar(query.where(BLOCKS.c.start == block.start))
                if payload is None:
                    raise _not_found(job_id)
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

    def _check_quotas(self, connection: Connection, owner: str, size: int) -> None:
        most_jobs, most_bytes = self._settings.max_queued_jobs, self._settings.max_stored_bytes
        unfinished = select(func.count()).where(JOBS.c.owner == owner, JOBS.c.state.in_(UNFINISHED))
        if connection.execute(unfinished).scalar_one() >= most_jobs:
            raise Busy(f"You are at the limit of {most_jobs:,} unfinished jobs (max_queued_jobs). Wait, or cancel one.")
        if _stored_bytes(connection, owner) + self._file_bytes(owner) + size > most_bytes:
            raise LimitExceeded(
                f"This study's draws would take your stored data past the limit of {most_bytes:,} bytes "
                "(max_stored_bytes). Delete some jobs, datasets or models, or use fewer replications."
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
        raise _not_found(job_id)
    return and_(JOBS.c.id == job_id, JOBS.c.owner == owner)


def _not_found(job_id: str) -> NotFound:
    return NotFound(f"There is no job '{job_id[:80]}'. GET /v1/simulations lists yours.")
