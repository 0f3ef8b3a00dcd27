"""Any analysis, table or batch as a job."""

import copy
import errno
import time
from contextlib import contextmanager

import numpy as np
import pytest
from fastapi.testclient import TestClient

from service.analyses.answers import MEDIA_TYPES
from service.app import create_app
from service.catalogue import analyses
from service.data.stored.files import FileStore
from service.render.flat_files import PARQUET
from service.schemas.base import example_of
from service.settings import Settings
from tests.data_makers import panel
from tests.jobs.studies import SMALL, WAIT, deferred, until

ASYNC = {"Prefer": "respond-async"}
FRAME = panel(1, 40, 8)
FIT = {"data": FRAME.to_dict("list"), "formula": "y ~ x"}
PAIRS = {"bootstrap": {"type": "pairs", "draws": 200, "seed": 1}}
BATCH = FIT | {"analysis": "regression/ols", "split": "firm", "adjust": "holm", "parts": ["coefficients", "fit"]}
SYSTEM = {"data": FIT["data"], "method": "sur", "equations": [{"formula": "y ~ g"}, {"formula": "x ~ g"}]}
SLOW = FIT | {"cluster": "firm", "formula": "y ~ x | g", "bootstrap": {"type": "pairs", "draws": 1_000_000}}


def assert_same_answers(client, path, request, forms):
    location = deferred(client, path, request)
    for accept, part in forms:
        options = {"headers": WAIT | {"Accept": accept}, "params": part and {"part": part}}
        direct, stored = (
            client.post(f"/v1/{path}", json=request, **options),
            client.get(f"{location}/result", **options),
        )
        assert (stored.status_code, stored.content) == (direct.status_code, direct.content), (accept, part)
        assert stored.headers.get("Estimand-Notes") == direct.headers.get("Estimand-Notes")
    return location


@contextmanager
def own_client(folder, **settings):
    with TestClient(
        create_app(Settings(data_dir=folder, job_workers=1, **settings)), base_url="http://127.0.0.1"
    ) as client:
        yield client


@pytest.mark.parametrize("path", analyses())
def test_every_analysis_answers_as_its_endpoint_does(client, path):
    forms = [(kind, None) for kind in MEDIA_TYPES] + [(PARQUET, "summary"), ("text/csv", "rows"), ("*/*", "nothing")]
    assert_same_answers(client, path, example_of(analyses()[path].schema), forms)


@pytest.mark.parametrize(
    ("path", "request_", "forms"),
    [
        (
            "batches",
            BATCH,
            [*((kind, None) for kind in MEDIA_TYPES), (PARQUET, "fits"), ("*/*", "tests"), ("image/svg+xml", None)],
        ),
        ("batches", FIT | {"analysis": "statistics/describe", "split": "g", "formula": None}, [("*/*", None)]),
        (
            "batches",
            FIT | {"analysis": "regression/ols", "entity": "firm", "time": "year", "rolling": {"width": 3}},
            [(PARQUET, None)],
        ),
        ("batches", BATCH | {"vcov": "{v}", "vary": {"v": ["HC1", "none"]}}, [("*/*", None)]),
        ("batches", BATCH | {"formula": "y ~ nothing"}, [("*/*", None)]),
        (
            "regression/ols",
            FIT | PAIRS | {"include": "plots"},
            [("*/*", None), ("text/plain", None), ("image/svg+xml", None)],
        ),
        (
            "regression/ols",
            FIT | {"predict": {"id": ["10", "20"], "x": [1, 2]}, "keep": "id"},
            [("*/*", None), (PARQUET, "predictions")],
        ),
        ("regression/ols", FIT | {"formula": "y ~ log(x)"}, [("*/*", None)]),
        ("statistics/describe", {"data": FIT["data"]}, [("*/*", None)]),
        (
            "tables",
            {"data": FIT["data"], "models": [{"formula": "y ~ x", "predict": {"x": [1]}}, {"formula": "y ~ z | g"}]},
            [("*/*", None), ("text/x-tex", None), ("text/csv", None)],
        ),
    ],
)
def test_results_and_errors_are_the_same_to_the_bit(client, path, request_, forms):
    request = {name: value for name, value in request_.items() if value is not None}
    job = client.get(assert_same_answers(client, path, request, forms)).json()
    direct = client.post(f"/v1/{path}", json=request).json()
    assert job["result" if job["state"] == "succeeded" else "error"] == direct
    assert job["request"]["data"] == "(sent with the request)" and job["path"] == f"/v1/{path}"


def test_progress_counts_fits_and_draws(client):
    for path, request, total in (("batches", BATCH, 40), ("regression/ols", FIT | PAIRS, 201)):
        assert client.get(deferred(client, path, request), headers=WAIT).json()["progress"] == {
            "done": total,
            "total": total,
        }


def test_what_needs_no_fit_is_refused_at_once(client):
    for request, accept, status in (
        (FIT | {"vcvo": 1}, "*/*", 422),
        (FIT | {"data": "ds_" + "0" * 32}, "*/*", 404),
        (FIT, "video/mp4", 406),
    ):
        assert client.post("/v1/regression/ols", json=request, headers=ASYNC | {"Accept": accept}).status_code == status
    table = {"data": FIT["data"], "models": [{"formula": "y ~ x", "level": 95}]}
    assert client.post("/v1/tables", json=table, headers=ASYNC).status_code == 422


def test_work_that_ends_in_time_gets_its_answer_and_leaves_no_job(client):
    before, headers = (
        client.get("/v1/jobs?limit=1").json()["items"],
        {"Prefer": "respond-async, wait=100", "Accept": "text/plain"},
    )
    response = client.post("/v1/regression/ols", json=FIT, headers=headers)
    assert response.text == client.post("/v1/regression/ols", json=FIT, headers={"Accept": "text/plain"}).text
    assert [job["id"] for job in client.get("/v1/jobs?limit=1").json()["items"]] == [job["id"] for job in before]


def test_a_key_gives_the_same_job_for_the_same_request_only(client):
    key = {"Idempotency-Key": "tonight"}
    assert deferred(client, "batches", BATCH, **key) == deferred(client, "batches", BATCH, **key)
    other = copy.deepcopy(BATCH)
    other["data"]["y"][3] += 1
    assert client.post("/v1/batches", json=other, headers=ASYNC | key).status_code == 409


def test_a_key_gives_the_same_dataset_for_the_same_upload_only(client):
    def upload(content, **options):
        return client.post("/v1/datasets", content=content, params=options, headers={"Idempotency-Key": "monday"})

    first = upload(b"x,y\n1,2\n").json()
    assert upload(b"x,y\n1,2\n").json() == first
    assert upload(b"x,y\n1,3\n").status_code == upload(b"x,y\n1,2\n", separator=";").status_code == 409
    client.delete(f"/v1/datasets/{first['id']}")
    assert upload(b"x,y\n1,3\n").json()["id"] != first["id"]


def test_lists_hold_all_kinds_newest_first(client):
    study = client.post("/v1/simulations", json=SMALL, headers=WAIT).json()
    fit = deferred(client, "regression/ols", FIT).rpartition("/")[2]
    page = client.get("/v1/jobs?limit=1").json()
    assert [page["items"][0]["id"], client.get(f"/v1/jobs?cursor={page['next_cursor']}").json()["items"][0]["id"]] == [
        fit,
        study["id"],
    ]
    assert client.get("/v1/simulations").json()["items"][0]["id"] == study["id"]
    assert client.get(f"/v1/simulations/{fit}").status_code == 404
    assert client.get(f"/v1/jobs/{study['id']}/result").json() == study["result"]
    assert (
        client.get(f"/v1/jobs/{study['id']}/result?part=summaries").json()[0]["mean"]
        == study["result"]["summaries"][0]["mean"]
    )


@pytest.mark.parametrize(("path", "request_"), [("regression/ols", FIT | PAIRS), ("batches", BATCH)])
def test_a_job_stores_its_models(client, path, request_):
    answer = client.get(deferred(client, path, request_ | {"store": True}) + "/result", headers=WAIT).json()
    stored = client.get(f"/v1/models/{answer.get('fits', [answer])[0]['model']}").json()["result"]
    assert stored["coefficients"][0].items() <= answer["coefficients"][0].items()


@pytest.mark.parametrize(
    ("path", "request_", "part"),
    [
        ("regression/ols", FIT, "rows"),
        ("regression/ols", FIT | {"include": ["fitted"]}, "rows"),
        ("systems/fit", SYSTEM, "rows"),
        ("batches", BATCH, "rows"),
    ],
)
def test_the_part_that_a_job_was_asked_for_stays_out_of_its_other_answers(client, path, request_, part):
    location = client.post(f"/v1/{path}?part={part}", json=request_, headers=ASYNC).headers["Location"]
    assert client.get(f"{location}/result", headers=WAIT).json() == client.post(f"/v1/{path}", json=request_).json()


def test_a_job_that_fails_stores_no_model(client, monkeypatch):
    def stored():
        return [model["id"] for model in client.get("/v1/models?limit=1").json()["items"]]

    before, request = stored(), FIT | {"store": True}
    location = client.post("/v1/regression/ols?part=bogus", json=request, headers=ASYNC).headers["Location"]
    assert client.get(f"{location}/result", headers=WAIT).status_code == 422
    monkeypatch.setattr("service.jobs.workshop.MOST_SAVED_BYTES", 10)
    assert client.get(deferred(client, "regression/ols", request) + "/result", headers=WAIT).status_code == 413
    assert stored() == before


def test_a_job_whose_model_meets_a_full_disk_waits_for_room(client, monkeypatch):
    tries = []

    def full(*_):
        tries.append(True)
        raise OSError(errno.ENOSPC, "No space left on device")

    dataset = client.post("/v1/datasets", content=FRAME.to_csv(index=False)).json()["id"]
    with monkeypatch.context() as patched:
        patched.setattr(FileStore, "_write", full)
        location = deferred(client, "regression/ols", FIT | {"data": dataset, "store": True})
        until(lambda: tries)
    answer = client.get(f"{location}/result", headers=WAIT)
    assert answer.status_code == 200, answer.text
    assert client.get(f"/v1/models/{answer.json()['model']}").status_code == 200


def test_a_job_holds_its_data_until_it_is_deleted(tmp_path):
    with own_client(tmp_path) as client:
        dataset = client.post("/v1/datasets?expires_in=1", content=FRAME.to_csv(index=False)).json()["id"]
        location = deferred(client, "regression/ols", FIT | {"data": dataset})
        client.delete(f"/v1/datasets/{dataset}")
        time.sleep(1)
        assert len(client.get(f"{location}/result?part=rows", headers=WAIT).json()) == len(FRAME)
        running = deferred(client, "regression/ols", SLOW)
        until(lambda: client.get(running).json()["progress"]["done"] > 1)
        assert client.get(f"{running}/result").status_code == 409
        assert client.post(f"{running}/cancel").json()["state"] == "cancelled"
        client.delete(location)
        assert not list((tmp_path / "jobs").iterdir())


def test_a_job_has_limits_of_its_own(tmp_path):
    with own_client(tmp_path, max_job_seconds=1, max_request_seconds=1e-9, max_memory_bytes=2**27) as client:
        client.app.state.settings = client.app.state.settings.model_copy(update={"max_request_seconds": 60})
        assert (
            "max_job_seconds"
            in client.get(deferred(client, "regression/ols", SLOW) + "/result", headers=WAIT).json()["detail"]
        )
        data = {name: np.random.default_rng(len(name)).normal(size=20_000).tolist() for name in ("y", "xx")}
        # The first is more than a block is first allowed, and the second more than there is.
        for lags, status in ((100, 200), (1000, 413)):
            location = deferred(client, "regression/ols", {"data": data, "formula": f"y ~ L(xx, 1:{lags})"})
            response = client.get(f"{location}/result", headers=WAIT)
            assert response.status_code == status and (status == 200 or "max_memory_bytes" in response.text), (
                response.text
            )
        until(lambda: not client.app.state.ledger.held)
