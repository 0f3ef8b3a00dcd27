"""Stored datasets and examples, over HTTP and on disk."""

import errno
import fcntl
import gzip
import json
import os
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import httpx
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from estimators.data.table import Table
from estimators.errors import LimitExceeded
from estimators.statistics import describe
from service.app import create_app
from service.data.stored.dataset_file import DATASETS, write_dataset
from service.data.stored.files import FileStore
from service.errors import Conflict, NotFound
from service.settings import Settings
from tests.data.samples import CSV, cells_of, table_of, workbook
from tests.jobs.studies import until
from tests.servers import serving

FRAME = pd.DataFrame({"y": [1.0, 2.5, 2.9, 4.4, 5.1], "x": [1, 2, 3, 4, 5], "g": ["07", "12", "07", "12", "12"]})
TABLE = Table.of({"x": np.arange(1000.0)})
OLS = "regression/ols"


@pytest.fixture
def fresh(tmp_path):
    return TestClient(create_app(Settings(data_dir=tmp_path)), "http://127.0.0.1")


def dataset_store(folder):
    return FileStore(folder, DATASETS)


def put(store, owner="me", table=TABLE, expires=None, quota=10**9):
    made = store.new_id()
    store.put(owner, {made: partial(write_dataset, table, {"id": made})}, expires, quota)
    return made


def files_in(folder):
    return sorted(path.suffix for path in folder.rglob("ds_*"))


@pytest.mark.parametrize(
    "upload",
    [
        {"content": FRAME.to_csv(index=False)},
        {"content": FRAME.to_json()},
        {"json": {"data": FRAME.to_dict("records"), "expires_in": 60}},
        {"files": {"data": FRAME.to_parquet()}},
    ],
    ids=["csv", "json", "fields", "form"],
)
def test_a_stored_dataset_fits_like_inline_data_until_it_is_deleted(client, post, upload):
    response = client.post("/v1/datasets", **upload)
    stored, location = response.json(), response.headers["location"]
    assert (response.status_code, stored["rows"]) == (201, 5)
    assert stored["columns"][2] == {"name": "g", "type": "text", "missing": 0}
    assert post(OLS, data=stored["id"], formula="y ~ x + g") == post(OLS, data=FRAME, formula="y ~ x + g")
    assert client.get(location).json() == stored
    assert [client.delete(location).status_code for _ in range(2)] == [204, 404]
    post(OLS, 404, data=stored["id"], formula="y ~ x")


def test_options_stand_in_the_url_or_the_form(client):
    content = b"a title\nx;zip.code;g\n1,234;12;NA\n-9;13;b\n"
    options = {"decimal": ",", "missing": ["NA", "-9"], "types": {"zip.code": "text"}}
    uploads = [
        {"content": content, "params": options | {"types": json.dumps(options["types"])}},
        {"content": content, "params": {"read": json.dumps(options)}},
        {"files": {"data": content}, "data": {"read.decimal": ",", "missing": ["NA", "-9"], "types.zip.code": "text"}},
    ]
    for upload in uploads:
        stored = client.post("/v1/datasets", **upload).json()
        assert stored["preview"] == [{"x": 1.234, "zip.code": "12", "g": None}, {"x": None, "zip.code": "13", "g": "b"}]
        assert (stored["read"]["separator"], stored["read"]["decimal"], stored["read"]["header_row"]) == (";", ",", 2)
    assert client.post("/v1/datasets?decimals=,", content=content).json()["code"] == "invalid_request"


def test_a_faulty_column_is_reported_and_stops_only_the_models_that_use_it(client, post):
    stored = client.post("/v1/datasets", content=FRAME.assign(g=["NA", *"abab"]).to_csv(index=False)).json()
    assert post(OLS, data=stored["id"], formula="y ~ x")["nobs"] == 5
    assert post(OLS, 422, data=stored["id"], formula="y ~ x | g")["detail"].startswith(stored["columns"][2]["problem"])


def test_an_option_is_never_ignored(post):
    grunfeld = {"data": "example:grunfeld", "formula": "invest ~ value", "read": {"decimal": ","}}
    assert post(OLS, 422, **grunfeld)["errors"] == [{"field": "read"}]
    assert post(OLS, **grunfeld, predict={"value": ["1,234"]})["predictions"]
    assert post(OLS, 422, data=FRAME, formula="y ~ x", read={"sheet": "a"})["errors"] == [{"field": "read.sheet"}]
    assert post(OLS, 422, data=FRAME, formula="y ~ x", read={"types": {"z": "text"}})["code"] == "unknown_column"


def test_rows_to_predict_at_take_the_data_s_text_types(post):
    [row] = post(OLS, data=FRAME, formula="y ~ g", predict={"g": ["12"]})["predictions"]
    assert row["estimate"] == pytest.approx(4.0)


def test_a_form_gives_an_object_key_by_key(client, post):
    fields = {"formula": "y ~ x^2", "margins": "mean"}
    answer = client.post(f"/v1/{OLS}", data=fields | {"at.x": "2"}, files={"data": FRAME.to_csv()}).json()
    assert answer == post(OLS, data=FRAME, at={"x": 2}, **fields)


def test_an_idle_server_frees_expired_datasets(tmp_path, monkeypatch):
    monkeypatch.setattr("service.routers.datasets._SECONDS_BETWEEN_SWEEPS", 0.01)
    with TestClient(create_app(Settings(data_dir=tmp_path, job_workers=1)), "http://127.0.0.1") as client:
        assert client.post("/v1/datasets?expires_in=0.01", content=CSV).status_code == 201
        assert until(lambda: files_in(tmp_path) == [])


def test_a_json_body_may_be_gzipped_or_marked(client):
    body = json.dumps({"data": FRAME.to_dict("list"), "formula": "y ~ x"})
    for content in (gzip.compress(body.encode()), body.encode("utf-8-sig")):
        assert client.post(f"/v1/{OLS}", content=content).json()["nobs"] == 5


def test_the_list_is_paged_newest_first(fresh):
    ids = [fresh.post("/v1/datasets", content=CSV).json()["id"] for _ in range(3)]
    first = fresh.get("/v1/datasets?limit=2").json()
    fresh.delete(f"/v1/datasets/{first['next_cursor']}")
    last = fresh.get("/v1/datasets", params={"limit": 2, "cursor": first["next_cursor"]}).json()
    assert ([item["id"] for item in first["items"] + last["items"]], last["next_cursor"]) == (ids[::-1], None)
    assert fresh.get("/v1/datasets?cursor=x").status_code == 422


def test_a_dataset_expires(fresh, tmp_path, monkeypatch):
    location = fresh.post("/v1/datasets?expires_in=60", content=CSV).headers["location"]
    assert fresh.get(location).json()["expires_at"]
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert (fresh.get(location).status_code, files_in(tmp_path)) == (404, [])


def test_a_full_disk_damages_nothing(fresh, tmp_path, monkeypatch):
    kept = fresh.post("/v1/datasets", content=CSV).json()

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    response = fresh.post("/v1/datasets", content=CSV)
    assert (response.status_code, response.json()["code"], files_in(tmp_path)) == (507, "storage_full", [".table"])
    assert fresh.get(f"/v1/datasets/{kept['id']}").json() == kept


def test_every_kind_of_column_comes_back_mapped(tmp_path):
    store, table = dataset_store(tmp_path), table_of(CSV.replace("40.0", "1" * 30).replace("987.0", "word"))
    stored = store.open("me", put(store, table=table))
    for name in table.names:
        sent, back = table.stored(name), stored.stored(name)
        assert (back.kind, cells_of(back), back.fault) == (sent.kind, cells_of(sent), sent.fault)
        assert not back.values.flags.owndata and not back.values.flags.writeable


def test_a_dataset_is_private(tmp_path):
    store = dataset_store(tmp_path / "datasets")
    made = put(store)
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}
    assert store.page("you", None, 10)["items"] == []
    for name in (made, f"../me/{made}"):
        for action in (store.open, store.describe, store.delete):
            with pytest.raises(NotFound):
                action("you", name)


def test_a_deletion_is_seen_by_every_process_and_spares_running_fits(tmp_path):
    one, other = dataset_store(tmp_path), dataset_store(tmp_path)
    made = put(one)
    running = other.open("me", made)
    one.delete("me", made)
    with pytest.raises(NotFound):
        other.open("me", made)
    assert running["x"].values[-1] == 999


def test_the_quota_is_each_owner_s_and_holds_in_a_race(tmp_path):
    store, quota = dataset_store(tmp_path), 20_000

    def attempt(_):
        with suppress(LimitExceeded):
            put(store, quota=quota)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(attempt, range(16)))
    for turn in range(2):
        attempt(turn)
    assert files_in(tmp_path) == [".table"] * 2
    with pytest.raises(LimitExceeded, match="max_stored_bytes"):
        put(store, quota=quota)
    put(store, "you", quota=quota)


def test_starting_sweeps_what_no_writer_holds(tmp_path):
    put(dataset_store(tmp_path), expires=time.time() - 1)
    (tmp_path / "me" / f"ds_{0:032}.part").write_bytes(b"half")
    with (tmp_path / "me" / ".lock").open() as writer:
        fcntl.flock(writer, fcntl.LOCK_SH)
        dataset_store(tmp_path)
        assert files_in(tmp_path) == [".part"]
    dataset_store(tmp_path)
    assert files_in(tmp_path) == []


@pytest.mark.parametrize("spoil", [lambda content: content[:8] + b"\77" + content[9:], lambda content: content[:5000]])
def test_a_newer_or_damaged_file_is_refused_and_can_be_deleted(tmp_path, spoil):
    store = dataset_store(tmp_path)
    made = put(store)
    [path] = tmp_path.rglob("*.table")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(Conflict):
        store.open("me", made)
    store.delete("me", made)
    assert files_in(tmp_path) == []


@pytest.mark.system
def test_what_was_acknowledged_survives_a_kill(tmp_path):
    content, acknowledged = pd.DataFrame({"x": np.arange(300_000.0)}).to_parquet(), set()

    def upload_until_killed(url):
        with suppress(httpx.TransportError), httpx.Client(trust_env=False, timeout=60) as client:
            for _ in range(200):
                acknowledged.add(client.post(f"{url}/v1/datasets", content=content).json()["id"])

    for more in (2, 5, 9):
        with serving(tmp_path) as server, ThreadPoolExecutor(2) as pool:
            enough = len(acknowledged) + more
            pool.map(upload_until_killed, [server.url] * 2)
            until(lambda enough=enough: len(acknowledged) >= enough)
            server.process.kill()
    store = dataset_store(tmp_path / "datasets")
    found = {item["id"] for item in store.page("local", None, 1000)["items"]}
    assert acknowledged <= found and files_in(tmp_path) == [".table"] * len(found)
    assert all(store.open("local", made)["x"].values[-1] == 299_999 for made in found)


def test_the_examples_are_credited_and_clean(client):
    items = client.get("/v1/examples").json()["items"]
    assert all(item["source"] and item["licence"] and item["rows"] for item in items)
    assert [column for item in items for column in item["columns"] if "problem" in column] == []
    grunfeld = client.get("/v1/examples/grunfeld").json()
    assert (grunfeld["id"], grunfeld["rows"], len(grunfeld["preview"])) == ("example:grunfeld", 220, 5)
    assert "'grunfeld'" in client.get("/v1/examples/grunfield").json()["detail"]


def test_a_dataset_of_format_one_opens_whole(tmp_path):
    months = ["2011m10", "2011m11", "2011m9"]
    labels, values = json.dumps(months).encode().ljust(64), np.array([2.0, 0, 1, 5, 7, 6]).tobytes().ljust(64)
    columns = [
        {"name": "m", "kind": "text", "values": 64, "labels": [128, 192], "fault": None},
        {"name": "y", "kind": "number", "values": 88, "labels": None, "fault": None},
    ]
    directory = json.dumps({"rows": 3, "columns": columns, "description": {"rows": 3}}).encode()
    name = "ds_" + "0" * 32
    (tmp_path / "me").mkdir()
    head = struct.pack("<8sQdQ", b"ESTIMAND", 1, np.inf, 192).ljust(64)
    (tmp_path / "me" / f"{name}.table").write_bytes(head + values + labels + directory)
    store = dataset_store(tmp_path)
    table = store.open("me", name)
    assert store.describe("me", name) == {"rows": 3}
    assert (cells_of(table["m"]), cells_of(table["y"])) == (["2011m9", "2011m10", "2011m11"], [5, 7, 6])
    assert describe(table, where="m > '2011m9'").nobs == 2


def test_a_workbook_names_its_sheets_whether_or_not_one_is_chosen(client):
    book = {"data": workbook(a=[["y"], [1]], empty=[], b=[["y"], [2]])}
    refused = client.post("/v1/datasets", files=book).json()
    assert refused["errors"] == [{"field": "read.sheet", "choices": ["a", "b"]}]
    assert client.post("/v1/datasets?sheet=b", files=book).json()["sheets"] == ["a", "b"]
