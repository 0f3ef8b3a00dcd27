"""The tables, as the latest migration leaves them."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, Integer, LargeBinary, MetaData, String, Table

VERSION_TABLE = "estimand_version"
REVISION = "0002"
METADATA = MetaData()

# `format` is the version of the plan and the blocks. `holder` names the claim that may write until `lease_until`.
# `held_bytes` are those of its tables, and `seconds` is how long it has run.
JOBS = Table(
    "jobs",
    METADATA,
    Column("id", String(40), primary_key=True),
    Column("owner", String(200), nullable=False),
    Column("format", Integer, nullable=False),
    Column("state", String(16), nullable=False),
    Column("done", BigInteger, nullable=False),
    Column("total", BigInteger, nullable=False),
    Column("stored_bytes", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
    Column("holder", String(32)),
    Column("lease_until", Double, nullable=False),
    Column("idempotency_key", String(64)),
    Column("fingerprint", String(64), nullable=False),
    Column("error", LargeBinary),
    Column("plan", LargeBinary, nullable=False),
    Column("result", LargeBinary),
    Column("kind", String(16), nullable=False, server_default="simulation"),
    Column("held_bytes", BigInteger, nullable=False, server_default="0"),
    Column("seconds", Double, nullable=False, server_default="0"),
    Index("jobs_by_owner", "owner", "id"),
    Index("jobs_by_state", "state", "lease_until"),
    Index("jobs_by_key", "owner", "idempotency_key", unique=True),
)

BLOCKS = Table(
    "blocks",
    METADATA,
    Column("job_id", String(40), ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("lane", BigInteger, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("stop", BigInteger, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)
