"""Deriving over HTTP, at once and as a job, and getting the rows back."""

import io
import json

import pandas as pd
import pyarrow as pa
import pytest
from fastapi.testclient import TestClient

from service.analyses.calls import Form, Reserved
from service.analyses.datasets import store_dataset
from service.app import create_app
from service.data.sources import Sources
from service.data.stored.storage import Storage
from service.derive.call import DeriveCall
from service.jobs.packed_records import pack_record, unpack_record
from service.schemas.base import example_of
from service.schemas.derive import DeriveRequest
from service.settings import Settings

DERIVE = "/v1/datasets/derive"
PEOPLE = b"id,state,age,pay,note\n007,OH,30,10,=1+1\n008,TX,-9,14,5\n009,OH,41,15,\n010,UT,52,21,x\n"
TAXES = {"state": ["TX", "OH"], "tax": [6.25, 5.75]}


def upload(client, content, **options):
    return client.post("/v1/datasets", content=content, params=options).json()["id"]


def rows(client, dataset, accept="application/json", **query):
    return client.get(f"/v1/datasets/{dataset}/rows", headers={"Accept": accept}, params=query)


def test_a_derived_dataset_is_like_an_uploaded_one(client, post):
    steps = [{"join": {"data": TAXES, "on": "state"}}, {"rename": {"age": "years"}}, {"define": "pay = pay / 2"}]
    people = upload(client, PEOPLE, missing="-9")
    response = client.post(DERIVE, json={"data": people, "steps": steps, "expires_in": 60})
    dataset = response.json()
    assert response.status_code == 201
    assert client.get(response.headers["Location"]).json() == dataset
    assert dataset["steps"][0] == {"rows": 4, "matched": 3, "unmatched": 1}
    assert dataset["request"]["steps"][0]["join"]["data"] == "(sent with the request)"
    assert dataset["expires_at"] > dataset["created_at"]
    assert dataset["meaning"] == {"missing": {name: ["-9"] for name in ("id", "state", "years", "note")}}
    model = post("regression/ols", data=dataset["id"], formula="pay ~ years", store=True)["model"]
    scored = post("datasets/derive", 201, data={"years": [-9, 41]}, steps=[{"predict": {"model": model}}])
    assert [row["prediction"] for row in scored["preview"]] == [None, pytest.approx(46 / 6)]


def test_the_hash_follows_the_files_and_the_steps(client, post):
    def sha256(other=TAXES, **options):
        steps = [{"join": {"data": other, "on": "state"}}]
        return post("datasets/derive", 201, data=upload(client, PEOPLE, **options), steps=steps)["sha256"]

    assert sha256() == sha256()
    assert len({sha256(), sha256(missing="-9"), sha256(TAXES | {"tax": [1, 2]})}) == 3


def test_forms_examples_and_long_inline_tables(client, post):
    assert post("datasets/derive", 201, **example_of(DeriveRequest))["rows"] == 11
    fields = {"steps": json.dumps([{"append": "example:grunfeld"}]), "read.types.age": "text"}
    dataset = client.post(DERIVE, files={"data": PEOPLE}, data=fields).json()
    assert (dataset["rows"], dataset["meaning"]) == (224, {"types": {"age": "text"}})
    assert post("datasets/derive", 201, data={"x": [1]}, steps=[{"append": {"x": [2] * 260_000}}])["rows"] == 260_001


@pytest.mark.parametrize(
    ("step", "status", "field"),
    [
        ({"append": "ds_" + "0" * 32}, 404, "steps.0.append"),
        ({"append": 3}, 422, "steps.0.append"),
        ({"append": None}, 422, "steps.0"),
        ({"join": {"data": None, "on": "x"}}, 422, "steps.0.join.data"),
        ({"join": {"data": TAXES, "on": "x", "how": "outer"}}, 422, "steps.0.join.how"),
        ({"predict": {"model": "md_1"}}, 404, "steps.0.predict.model"),
        ({"filter": "x > 1"}, 422, "steps.0.filter"),
    ],
)
def test_bad_steps(post, step, status, field):
    assert post("datasets/derive", status, data={"x": [1]}, steps=[step])["errors"][0]["field"] == field


def test_limits_refuse_a_result_and_store_nothing(tmp_path):
    settings = Settings(data_dir=tmp_path, max_rows=1000, max_columns=20, max_stored_bytes=10_000, job_workers=1)
    client = TestClient(create_app(settings), base_url="http://127.0.0.1")
    data = {name: list(range(600)) for name in "abc"}
    cases = {
        "max_rows": {"longer": {"keep": "a"}},
        "max_columns": {"wider": {"id": "a", "names_from": "b", "values_from": "c"}},
        "room for 10,000 (max_stored_bytes)": {"where": "a > 0"},
    }
    for limit, step in cases.items():
        problem = client.post(DERIVE, json={"data": data, "steps": [step]}).json()
        assert (problem["status"], problem["errors"][0]["field"][:7]) == (413, "steps.0")
        assert limit in problem["detail"]
    assert not list(tmp_path.glob("datasets/*/ds_*"))


def test_a_job_holds_its_tables_and_models(client, post):
    people, taxes = upload(client, PEOPLE), upload(client, json.dumps(TAXES))
    model = post("regression/ols", data=people, formula="pay ~ age", store=True)["model"]
    steps = [{"join": {"data": taxes, "on": "state"}}, {"append": {"age": [60]}}, {"predict": {"model": model}}]
    direct = post("datasets/derive", 201, data=people, steps=steps)
    job = client.post(DERIVE, json={"data": people, "steps": steps}, headers={"Prefer": "respond-async"})
    for path in (f"datasets/{people}", f"datasets/{taxes}", f"models/{model}"):
        assert client.delete(f"/v1/{path}").status_code == 204
    assert (job.status_code, job.json()["kind"]) == (202, "derivation")
    result = client.get(f"{job.headers['Location']}/result", headers={"Prefer": "wait=60"})
    dataset = result.json()
    assert (result.status_code, result.headers["Location"]) == (201, f"/v1/datasets/{dataset['id']}")
    assert dataset == direct | {name: dataset[name] for name in ("id", "created_at")}
    assert client.get(job.headers["Location"]).json()["result"] == dataset
    client.delete(job.headers["Location"])
    assert rows(client, dataset["id"]).json() == rows(client, direct["id"]).json()
    failing = {"data": TAXES, "steps": [{"keep": "y"}]}
    failed = client.post(DERIVE, json=failing, headers={"Prefer": "respond-async, wait=60"})
    assert (failed.status_code, failed.json()["errors"][0]["field"]) == (422, "steps.0.keep")


def test_a_job_that_ends_twice_stores_one_dataset(tmp_path):
    settings = Settings(data_dir=tmp_path)
    sources = Sources(Storage(settings), "owner", settings)
    call = DeriveCall({"data": TAXES, "steps": [{"keep": "tax"}]})
    saved = pack_record(call.compute(call.tables(sources), Form("application/json"), Reserved.new(sources.storage)))
    place = call.provenance(sources), sources.storage, "owner"
    first, second = (store_dataset(unpack_record(saved).dataset, *place) for _ in range(2))
    assert [first] == [second] == sources.storage.datasets.page("owner", None, 10)["items"]


def test_rows_in_pages_and_files(client):
    people = upload(client, PEOPLE, missing="-9")
    first = rows(client, people, limit=3).json()
    last = rows(client, people, limit=3, cursor=first["next_cursor"]).json()
    records = first["items"] + last["items"]
    assert last["next_cursor"] is None
    assert records == client.get(f"/v1/datasets/{people}").json()["preview"]
    parquet = pa.parquet.read_table(io.BytesIO(rows(client, people, "application/vnd.apache.parquet").content))
    arrow = pa.ipc.open_stream(rows(client, people, "application/vnd.apache.arrow.stream").content).read_all()
    assert parquet.to_pylist() == arrow.to_pylist() == records
    assert rows(client, people, "text/csv").text.splitlines()[1] == '"007","OH",30,10,"\'=1+1"'
    assert [rows(client, people, cursor=cursor).status_code for cursor in ("4", "-1", "x")] == [422] * 3
    assert rows(client, people, "image/png").status_code == 406
    assert rows(client, "ds_1").status_code == 404


def test_stata_s_periods_are_periods_in_csv(client):
    file = io.BytesIO()
    pd.DataFrame({"q": pd.to_datetime(["2011-07-01"])}).to_stata(file, write_index=False, convert_dates={"q": "tq"})
    assert rows(client, upload(client, file.getvalue()), "text/csv").text.split() == ['"q"', '"2011q3"']
