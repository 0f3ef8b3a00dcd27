"""Jobs in the database, as runners reach them.

A runner claims a job for a few seconds at a time. Every write names the claim, so a runner that has lost a job, to
another runner or to a cancel, can no longer change it.
"""

import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Update, bindparam, delete, func, insert, select, update

from service.jobs.database import LONG_SECONDS, Database
from service.jobs.records import UNFINISHED
from service.jobs.store import AGE, FORMAT, ended
from service.jobs.tables import BLOCKS, JOBS
from service.jobs.task import Block

LEASE_SECONDS = 5.0

# Built once: they run for every block, and building a statement costs more than running it.
_ADD_BLOCK = insert(BLOCKS)
_PROGRESS = (
    update(JOBS)
    .where(JOBS.c.id == bindparam("job"), JOBS.c.holder == bindparam("claim"))
    .values(done=JOBS.c.done + bindparam("count"), seconds=bindparam("spent"))
)


@dataclass(frozen=True, slots=True)
class Claim:
    job_id: str
    holder: str
    owner: str
    plan: bytes
    seconds: float


class Leases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def claim(self, most: int) -> list[Claim]:
        """The oldest jobs that nobody holds."""
        now, claims = time.time(), []
        free = JOBS.c.state.in_(UNFINISHED), JOBS.c.lease_until < now, JOBS.c.format == FORMAT
        with self._database.transaction() as connection:
            # A replica that froze may still hold its job's row. SQLite has no such locks.
            oldest = select(JOBS.c.id, JOBS.c.owner, JOBS.c.plan, JOBS.c.seconds).where(*free).order_by(AGE).limit(most)
            for job_id, owner, plan, seconds in connection.execute(oldest.with_for_update(skip_locked=True)).all():
                holder = secrets.token_hex(16)
                taken = {"state": "running", "holder": holder, "lease_until": now + LEASE_SECONDS}
                if connection.execute(update(JOBS).where(JOBS.c.id == job_id, *free).values(taken)).rowcount:
                    claims.append(Claim(job_id, holder, owner, plan, seconds))
        return claims

    def renew(self, claims: Collection[Claim]) -> set[str]:
        """The ids of the jobs that are still held."""
        renewal = _held(*claims).values(lease_until=time.time() + LEASE_SECONDS)
        with self._database.transaction() as connection:
            connection.execute(renewal)
            return set(connection.scalars(select(JOBS.c.id).where(*_holding(*claims))))

    def release(self, claims: Collection[Claim]) -> None:
        with self._database.transaction() as connection:
            connection.execute(_held(*claims).values(state="queued", holder=None, lease_until=0))

    def save(self, claim: Claim, block: Block, payload: bytes, seconds: float = 0) -> bool:
        """False if the claim is lost. The job has run for so many `seconds` in all."""
        self._database.require_room(len(payload))
        with self._database.transaction() as connection:
            progress = {"job": claim.job_id, "claim": claim.holder, "count": block.count, "spent": seconds}
            if not connection.execute(_PROGRESS, progress).rowcount:
                return False
            place = {"lane": block.lane, "start": block.start, "stop": block.stop}
            connection.execute(_ADD_BLOCK, {"job_id": claim.job_id, "payload": payload} | place)
        return True

    def succeed(self, claim: Claim, result: bytes) -> bool:
        """For a simulation, whose draws stay. False if the claim is lost."""
        draws = select(func.sum(func.length(BLOCKS.c.payload))).where(BLOCKS.c.job_id == claim.job_id).scalar_subquery()
        values = ended("succeeded") | {"result": result, "stored_bytes": draws + len(claim.plan) + len(result)}
        with self._database.transaction() as connection:
            return bool(connection.execute(_held(claim).values(values)).rowcount)

    def answer(self, claim: Claim, result: bytes) -> bool:
        """For any other job. Its result has all that its blocks had, and its tables stay."""
        self._database.require_room(len(result))
        size = JOBS.c.held_bytes + len(claim.plan) + len(result)
        return self._end(claim, ended("succeeded") | {"result": result, "stored_bytes": size})

    def fail(self, claim: Claim, problem: bytes) -> bool:
        return self._end(claim, ended("failed") | {"error": problem})

    def _end(self, claim: Claim, values: dict[str, Any]) -> bool:
        with self._database.transaction(seconds=LONG_SECONDS) as connection:
            if not connection.execute(_held(claim).values(values)).rowcount:
                return False
            connection.execute(delete(BLOCKS).where(BLOCKS.c.job_id == claim.job_id))
        return True


def _held(*claims: Claim) -> Update:
    return update(JOBS).where(*_holding(*claims))


def _holding(*claims: Claim) -> tuple[ColumnElement[bool], ...]:
    return JOBS.c.id.in_([claim.job_id for claim in claims]), JOBS.c.holder.in_([claim.holder for claim in claims])
