"""A database or a replica that freezes, and a user without rights."""

import os
import signal
import time
from contextlib import closing, contextmanager

import psutil
import pytest
from fastapi.testclient import TestClient

from service.app import create_app
from service.jobs.database import Database
from service.jobs.leases import Leases
from service.jobs.store import JobStore, Submission
from service.settings import Settings
from tests.jobs.studies import PATH, SMALL, result_of, until

pytestmark = pytest.mark.system
psycopg = pytest.importorskip("psycopg")


@contextmanager
def client_of(url, folder):
    settings = Settings(data_dir=folder, database_url=url, job_workers=1)
    with TestClient(create_app(settings), base_url="http://127.0.0.1") as client:
        yield client


@contextmanager
def frozen(postgres):
    leader = psutil.Process(postgres.pid)
    processes = [leader, *leader.children()]
    for process in processes:
        os.kill(process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            os.kill(process.pid, signal.SIGCONT)


def test_a_frozen_database_hangs_no_call(postgres, tmp_path):
    with client_of(postgres.new_database(), tmp_path) as client:
        until(lambda: client.get("/ready").is_success)
        with frozen(postgres):
            assert "database" in client.get("/ready").json()["detail"]
            assert client.get("/metrics").status_code == 200
            assert client.post("/v1/datasets", content=b"x\n1\n").status_code == 201
            assert client.get(PATH).status_code == 503
        until(lambda: client.get("/ready").is_success)
        assert result_of(client, SMALL)


def test_a_replica_frozen_in_a_transaction_stalls_no_other_job(postgres, tmp_path):
    settings = Settings(data_dir=tmp_path, database_url=postgres.new_database())
    with closing(Database(settings)) as stuck, closing(Database(settings)) as other:
        first, second = (JobStore(other, settings).create(Submission("me", None, ""), b"", 1, 0) for _ in range(2))
        transaction = stuck.transaction()
        transaction.__enter__().exec_driver_sql(f"UPDATE jobs SET done = 1 WHERE id = '{first.id}'")
        assert [claim.job_id for claim in Leases(other).claim(2)] == [second.id]
        # The server ends the idle transaction, which frees its job too.
        until(lambda: time.sleep(0.5) or first.id in [claim.job_id for claim in Leases(other).claim(2)])
        with pytest.raises(Exception, match="cannot be used now"):
            transaction.__exit__(None, None, None)


def test_a_user_without_rights_gets_503_and_the_log_has_the_cause(postgres, tmp_path, caplog):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as owner:
        owner.execute("CREATE ROLE visitor LOGIN")
        owner.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    with client_of(url.replace("estimand@", "visitor@"), tmp_path) as client:
        assert [client.get(path).status_code for path in ("/ready", PATH)] == [503, 503]
    assert "permission denied" in caplog.text
