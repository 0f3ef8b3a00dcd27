"""Jobs that the first release stored: one that had finished, and one that was halfway."""

import base64
import json
from pathlib import Path

import pytest
from alembic import command, config
from fastapi.testclient import TestClient
from sqlalchemy import MetaData, Table, insert, text

from service.app import create_app
from service.jobs import database
from service.jobs.tables import VERSION_TABLE
from service.settings import Settings
from tests.jobs.studies import PATH, WAIT

STORED = json.loads(
    (Path(__file__).parent / "revision_0001.json").read_text(),
    object_hook=lambda found: base64.b64decode(found["base64"]) if "base64" in found else found,
)
FINISHED, HALFWAY = STORED["jobs"]


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.system)])
def settings(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    settings = Settings(data_dir=tmp_path, database_url=url, job_workers=1)
    engine = database._engine(settings)
    with engine.begin() as connection:
        options = config.Config(attributes={"connection": connection})
        options.set_main_option("script_location", str(Path(database.__file__).parent / "migrations"))
        command.upgrade(options, "0001")
        for name, rows in STORED.items():
            connection.execute(insert(Table(name, MetaData(), autoload_with=connection)), rows)
        # That release used Alembic's default table.
        connection.execute(text(f"ALTER TABLE {VERSION_TABLE} RENAME TO alembic_version"))
        if url:
            connection.execute(text(f"ALTER INDEX {VERSION_TABLE}_pkc RENAME TO alembic_version_pkc"))
    engine.dispose()
    return settings


def test_old_jobs_open_and_carry_on(settings):
    with TestClient(create_app(settings), base_url="http://127.0.0.1") as client:
        finished, resumed = (client.get(f"{PATH}/{job['id']}", headers=WAIT).json() for job in (FINISHED, HALFWAY))
        assert (finished["kind"], finished["result"]) == ("simulation", json.loads(FINISHED["result"]))
        assert (resumed["state"], resumed["progress"]) == ("succeeded", {"done": 16, "total": 16})
        for new, old in zip(resumed["result"]["summaries"], finished["result"]["summaries"], strict=True):
            assert (new["mean"], new["std_dev"]) == pytest.approx((old["mean"], old["std_dev"]), rel=1e-12)
        assert client.get(f"{PATH}/{FINISHED['id']}/draws").text.count("\n") == 1 + 2 * 16
        assert [job["id"] for job in client.get("/v1/jobs").json()["items"]] == [HALFWAY["id"], FINISHED["id"]]
        again = client.post(PATH, json=finished["request"], headers={"Idempotency-Key": "nightly"})
        assert again.json()["id"] == FINISHED["id"]
