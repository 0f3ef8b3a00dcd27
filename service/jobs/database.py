"""Connections to SQLite or PostgreSQL, whose schema is brought up to date on first use."""

import logging
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, column, create_engine, event, func, inspect, make_url, select, text
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from service.errors import StorageFull, Unavailable
from service.jobs.tables import REVISION, VERSION_TABLE
from service.settings import Settings

_LOG = logging.getLogger("estimand.jobs")
_BUSY_SECONDS = 20
# For a look that must not hold up its caller, for most calls, and for those that move a whole job.
BRIEF_SECONDS, _USUAL_SECONDS, LONG_SECONDS = 1.5, 8.0, 300.0
_PATIENCE: ContextVar[float] = ContextVar("patience", default=_USUAL_SECONDS)
_POSTGRES_DISK_FULL = "53100"
# A server that starts on a full disk meets the second: SQLite cannot make its log's index, even to read.
_SQLITE_DISK_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
_FULL = "The job database's disk is full. Delete datasets or jobs, and try again."
_LEAST_SPARE_BYTES, _MOST_SPARE_BYTES = 2**20, 2**30
# Larger pages store draws with fewer writes, but each commit also logs about five whole pages of bookkeeping.
_PAGE_BYTES = 2**14
_FILE_PRAGMAS = (f"page_size = {_PAGE_BYTES}", "auto_vacuum = FULL", "journal_mode = WAL")
# Some builds overwrite whatever is deleted, which for a large job would hold the write lock for seconds.
_CONNECTION_PRAGMAS = (
    "synchronous = NORMAL",
    "foreign_keys = ON",
    "secure_delete = FAST",
    f"wal_autocheckpoint = {2**26 // _PAGE_BYTES}",
    f"journal_size_limit = {2**27}",
)


class Database:
    def __init__(self, settings: Settings) -> None:
        self._engine = _engine(settings)
        self._current = False
        self._last_fault = ""

    @contextmanager
    def transaction(self, lock: str | None = None, seconds: float = _USUAL_SECONDS) -> Iterator[Connection]:
        """Transactions that name the same `lock` run one at a time, across all processes.

        PostgreSQL gets so many `seconds` for each call.
        """
        token = _PATIENCE.set(seconds)
        try:
            if not self._current:
                self._migrate()
            with self._begin(lock) as connection:
                yield connection
        except (DataError, IntegrityError):
            # These are our own faults, and their text may quote a request.
            raise
        except (DBAPIError, PoolTimeout) as error:
            raise self._translate(getattr(error, "orig", error)) from None
        finally:
            _PATIENCE.reset(token)

    def require_room(self, size: int) -> None:
        """Call before adding `size` bytes. Deleting writes to SQLite's log too, so jobs must never fill its disk."""
        file = self._engine.url.database
        if self._engine.dialect.name == "sqlite" and file and not _has_room(Path(file), size):
            with self.transaction() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
            if not _has_room(Path(file), size):
                raise StorageFull(_FULL)

    def free_log(self) -> None:
        """Call after deleting. The space returns to the disk only when SQLite's log is emptied."""
        with suppress(StorageFull, Unavailable):
            self.require_room(_MOST_SPARE_BYTES)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _begin(self, lock: str | None) -> Iterator[Connection]:
        with self._engine.begin() as connection:
            if lock is not None and connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif lock is not None:
                connection.execute(select(func.pg_advisory_xact_lock(zlib.crc32(lock.encode()))))
            yield connection

    def _migrate(self) -> None:
        with self._begin("schema") as connection:
            if _revision(connection, VERSION_TABLE) != REVISION:
                _PATIENCE.set(LONG_SECONDS)
                _upgrade(connection)
        self._current = True

    def _translate(self, cause: Exception) -> Exception:
        if str(cause) != self._last_fault:
            self._last_fault = str(cause)
            _LOG.warning("The job database failed: %s", str(cause).partition("\nLINE")[0])
        full = getattr(cause, "sqlite_errorcode", None) in _SQLITE_DISK_FULL
        if full or getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL:
            return StorageFull(_FULL)
        return Unavailable("The job database cannot be used now. Try again shortly; the server's log has the cause.")


def _has_room(file: Path, size: int) -> bool:
    """New bytes go to the log and then to the file. A delete may move half of the file's pages through the log."""
    with suppress(OSError):
        logged = Path(f"{file}-wal").stat().st_size
        spare = _LEAST_SPARE_BYTES + min((file.stat().st_size + logged) // 2, _MOST_SPARE_BYTES)
        return shutil.disk_usage(file.parent).free >= 2 * size + logged + spare
    return True


def _revision(connection: Connection, table: str) -> str | None:
    has_table = inspect(connection).has_table(table)
    return connection.scalar(select(column("version_num")).select_from(text(table))) if has_table else None


def _has_first_schema(connection: Connection) -> bool:
    """The first release kept its revision in Alembic's default table, which another program may use too."""
    inspector = inspect(connection)
    ours = inspector.has_table("jobs") and "lease_until" in {entry["name"] for entry in inspector.get_columns("jobs")}
    return ours and _revision(connection, VERSION_TABLE) is None


def _upgrade(connection: Connection) -> None:
    # Imported here, since most starts find the schema current.
    from alembic import command, config, util

    options = config.Config(attributes={"connection": connection})
    options.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
    try:
        if _has_first_schema(connection):
            command.stamp(options, "0001")
        command.upgrade(options, "head")
    except util.CommandError:
        raise Unavailable("The job database was written by a later version. Upgrade this server.") from None


def _engine(settings: Settings) -> Engine:
    path = settings.data_dir / "jobs.sqlite"
    if settings.database_url is None:
        # A folder that cannot be written to shows in /ready.
        with suppress(OSError):
            settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)
    url = make_url(settings.database_url or URL.create("sqlite", database=str(path)))
    # Parameters hold users' requests, which must stay out of error messages and so out of the log.
    options: dict[str, Any] = {"hide_parameters": True, "max_overflow": 20}
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS}, **options)
        event.listen(engine, "connect", _configure_sqlite)
        return engine
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    # psycopg is an optional extra.
    from service.jobs.postgres import postgres_engine

    return postgres_engine(url, _PATIENCE, **options)


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    give_up = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            if connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
                for pragma in _FILE_PRAGMAS:
                    connection.execute(f"PRAGMA {pragma}")
            break
        except sqlite3.OperationalError as error:
            # When two processes set up a new file at once, SQLite fails one of them without waiting.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
    for pragma in _CONNECTION_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
