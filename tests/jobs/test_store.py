import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, func, select, text, update

from estimators.errors import LimitExceeded
from service.errors import Busy, NotFound, StorageFull, Unavailable
from service.jobs.backlog import Backlog
from service.jobs.database import Database
from service.jobs.leases import Leases
from service.jobs.plan import Plan
from service.jobs.store import JobStore, Submission
from service.jobs.studies import StudyTask
from service.jobs.tables import BLOCKS, JOBS, METADATA, REVISION, VERSION_TABLE
from service.jobs.task import Block
from service.settings import Settings
from tests.jobs.studies import SMALL

BLOCK = Block(100, 0, 10)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.system)])
def settings(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    return Settings(data_dir=tmp_path, database_url=url, max_queued_jobs=3, max_stored_bytes=10_000)


@pytest.fixture(autouse=True)
def endless_leases(monkeypatch):
    """So that no pause of the machine ends one."""
    monkeypatch.setattr("service.jobs.leases.LEASE_SECONDS", 1e6)


@pytest.fixture
def database(settings):
    with closing(Database(settings)) as database:
        yield database


@pytest.fixture
def store(database, settings):
    return JobStore(database, settings)


def create(store, owner="ann", key=None, size=100):
    return store.create(Submission(owner, key, "request"), b"{}", 20, size).id


def execute(database, statement):
    with database.transaction() as connection:
        connection.execute(statement)


def test_migrations_give_the_declared_tables(database):
    with database.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert (context.get_current_revision(), compare_metadata(context, METADATA)) == (REVISION, [])


def test_a_later_schema_is_left_alone(database, settings):
    execute(database, text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with closing(Database(settings)) as older, pytest.raises(Unavailable, match="later version"):
        create(JobStore(older, settings))


def test_another_programs_alembic_version_is_left_alone(database, settings):
    for table in ("blocks", "jobs", VERSION_TABLE):
        execute(database, text(f"DROP TABLE {table}"))
    execute(database, text("CREATE TABLE alembic_version (version_num VARCHAR(32))"))
    execute(database, text("INSERT INTO alembic_version VALUES ('theirs')"))
    with closing(Database(settings)) as fresh:
        store = JobStore(fresh, settings)
        assert store.get("ann", create(store)).state == "queued"
        with fresh.transaction() as connection:
            assert connection.scalar(text("SELECT version_num FROM alembic_version")) == "theirs"


def test_no_statement_needs_a_recent_sqlite(database, settings):
    statements = []
    # SQLAlchemy, which sets up the schema, checks the version by itself.
    assert JobStore(database, settings).reachable()
    event.listen(database._engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    create(JobStore(database, settings))
    leases = Leases(database)
    assert len(leases.renew(leases.claim(1))) == 1
    assert not any("RETURNING" in statement for statement in statements)


def test_servers_that_start_together_agree(settings):
    def serve(_):
        with closing(Database(settings)) as database:
            return create(JobStore(database, settings), key="same"), Leases(database).claim(5)

    with ThreadPoolExecutor(6) as pool:
        ids, claims = zip(*pool.map(serve, range(6)), strict=True)
    assert len(set(ids)) == sum(map(len, claims)) == 1


def test_jobs_and_keys_belong_to_their_owner(store):
    job_id = create(store, key="k")
    assert create(store, "bob", key="k") != job_id == create(store, key="k")
    for action in (store.get, store.cancel, store.delete):
        with pytest.raises(NotFound):
            action("bob", job_id)
    assert [(row.id, row.state) for row in store.page("ann", 10, None, None)] == [(job_id, "queued")]


def test_quotas_hold_for_each_owner_under_a_rush(store):
    def submit(_):
        with suppress(Busy):
            return create(store)

    with ThreadPoolExecutor(8) as pool:
        assert len(list(filter(None, pool.map(submit, range(8))))) == 3
    large = create(store, "bob", size=6000)
    with pytest.raises(LimitExceeded, match="max_stored_bytes"):
        create(store, "bob", size=6000)
    store.cancel("bob", large)
    create(store, "bob", size=6000)
    assert store.count_by_state() == {"queued": 4, "running": 0, "succeeded": 0, "failed": 0, "cancelled": 1}


def test_a_lost_claim_can_write_nothing(store, database):
    job_id, leases = create(store), Leases(database)
    (old,) = leases.claim(5)
    assert leases.save(old, BLOCK, b"first") and not leases.claim(5)
    execute(database, update(JOBS).values(lease_until=0))
    (new,) = leases.claim(5)
    assert not leases.save(old, Block(100, 10, 20), b"late") and not leases.renew([old])
    leases.fail(old, b"{}")
    assert leases.save(new, Block(100, 10, 20), b"second") and leases.renew([new]) == {job_id}
    leases.succeed(new, b"[]")
    job = store.get("ann", job_id)
    assert (job.state, job.done, list(store.payloads(job_id, 100))) == ("succeeded", 20, [b"first", b"second"])
    assert store.stored_bytes("ann") == len("{}firstsecond[]")


@pytest.mark.parametrize("action", ["cancel", "delete"])
def test_ending_a_job_frees_its_blocks(store, database, action):
    job_id, leases = create(store), Leases(database)
    (claim,) = leases.claim(5)
    leases.save(claim, BLOCK, b"draws")
    getattr(store, action)("ann", job_id)
    assert not leases.save(claim, Block(100, 10, 20), b"late")
    with database.transaction() as connection:
        assert connection.scalar(select(func.count()).select_from(BLOCKS)) == 0


def test_a_job_of_another_format_is_not_claimed(store, database):
    create(store)
    execute(database, update(JOBS).values(format=99))
    assert Leases(database).claim(5) == []


def test_a_full_disk_damages_nothing(tmp_path):
    settings = Settings(data_dir=tmp_path)
    with closing(Database(settings)) as database:
        store, leases = JobStore(database, settings), Leases(database)
        job_id, (claim,) = create(store), leases.claim(5)
        execute(database, text("PRAGMA max_page_count = 1"))
        with pytest.raises(StorageFull):
            leases.save(claim, BLOCK, bytes(10**6))
        assert (store.get("ann", job_id).done, store.blocks(job_id)) == (0, [])


def test_a_start_on_a_full_disk_says_that_it_is_full(tmp_path, monkeypatch):
    def connect(*_, **__):
        error = sqlite3.OperationalError("disk I/O error")
        error.sqlite_errorcode = sqlite3.SQLITE_IOERR_SHMSIZE
        raise error

    monkeypatch.setattr(sqlite3.dbapi2, "connect", connect)
    with closing(Database(Settings(data_dir=tmp_path))) as database, pytest.raises(StorageFull):
        execute(database, text("SELECT 1"))


def test_the_backlog_covers_exactly_what_is_missing():
    task = StudyTask(Plan(SMALL | {"replications": 9000}), None)
    blocks = [Block(20, 2048, 4096), Block(50, 8192, 9000)]
    backlog = Backlog(task, blocks)
    while backlog:
        blocks.append(backlog.take(2))
        backlog.record(blocks[-1], 0.003)
    for size in (20, 50):
        covered = [index for block in blocks if block.lane == size for index in range(block.start, block.stop)]
        assert sorted(covered) == list(range(9000))
    assert all(block.start % 2048 == 0 for block in blocks)


def test_jobs_leave_room_on_the_disk_to_delete_them(tmp_path, monkeypatch):
    settings = Settings(data_dir=tmp_path)
    with closing(Database(settings)) as database:
        store, leases = JobStore(database, settings), Leases(database)
        job_id = create(store)
        [claim] = leases.claim(1)
        assert leases.save(claim, BLOCK, bytes(2**21))
        monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2**20))
        with pytest.raises(StorageFull):
            leases.save(claim, Block(100, 10, 20), b"draws")
        with pytest.raises(StorageFull):
            create(store)
        assert store.blocks(job_id) == [BLOCK]
        store.delete("ann", job_id)
        assert sum(file.stat().st_size for file in tmp_path.glob("jobs.sqlite*")) < 2**20
