"""PostgreSQL connections that never wait without end."""

import time
from collections.abc import Generator
from contextvars import ContextVar
from typing import Any

import psycopg
from sqlalchemy import URL, Engine, create_engine, event

# The server ends a replica that froze inside a transaction, and nobody waits long for the locks that it holds.
_SESSION = "SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '4s'; SET statement_timeout = '300s'"


def postgres_engine(url: URL, patience: ContextVar[float], **options: Any) -> Engine:
    """`patience` is how many seconds one call may take."""

    class Impatient(psycopg.Connection[Any]):
        """A frozen server still acknowledges packets, so only the client's own clock can tell."""

        def wait(self, gen: Any, *arguments: Any, **keywords: Any) -> Any:
            return super().wait(_until(time.monotonic() + patience.get(), gen, self), *arguments, **keywords)

    def connect(_dialect: Any, _record: Any, arguments: Any, keywords: Any) -> Impatient:
        connection = Impatient.connect(*arguments, **keywords)
        connection.execute(_SESSION)
        connection.commit()
        return connection

    engine = create_engine(url, pool_pre_ping=True, pool_timeout=3, connect_args={"connect_timeout": 2}, **options)
    event.listen(engine, "do_connect", connect)
    return engine


def _until(deadline: float, steps: Generator[Any, Any, Any], connection: psycopg.Connection[Any]) -> Any:
    """psycopg resumes the steps of a call several times a second, whether or not the server has answered."""
    try:
        waiting = next(steps)
        while time.monotonic() < deadline:
            waiting = steps.send((yield waiting))
    except StopIteration as end:
        return end.value
    connection.pgconn.finish()
    raise psycopg.OperationalError("The database did not answer in time.")
