"""Clients that offer an upgrade, stall, or say what they accept in several ways."""

import gzip
import json
import socket
from contextlib import closing
from http.client import HTTPResponse

import httpx
import pytest

from service.settings import Settings
from tests.jobs.studies import SMALL
from tests.servers import serving

OLS = "/v1/regression/ols"
FIT = {"data": "example:engel", "formula": "foodexp ~ income"}
UPGRADE = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA\r\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"max_memory_bytes": 400 * 2**20, "max_idle_seconds": 2, "max_queue_seconds": 0, "job_workers": 1}
    with serving(tmp_path_factory.mktemp("data"), **settings) as server:
        yield server


def connect(server):
    return closing(socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=30))


def head(path, headers):
    return f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n{headers}\r\n".encode()


def answer(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read())


def test_an_offer_to_upgrade_is_declined_and_the_body_is_read(server):
    body = json.dumps(FIT).encode()
    sized = head(OLS, f"{UPGRADE}Content-Length: {len(body)}\r\n")
    chunked = head(OLS, f"{UPGRADE}Transfer-Encoding: chunked\r\n") + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    with connect(server) as connection:
        for pieces in ([sized + body], [sized[:60], sized[60:], body], [chunked]):
            for piece in pieces:
                connection.sendall(piece)
            status, document = answer(connection)
            assert (status, document["nobs"]) == (200, 235)


def test_a_stalled_upload_holds_nothing_and_is_ended(server):
    with connect(server) as stalled:
        stalled.sendall(head("/v1/datasets", f"Content-Length: {99 * 2**20}\r\n") + b"x\n1\n")
        large = httpx.post(f"{server.url}/v1/datasets", content=b"x\n" + b"1.5\n" * 2**21, trust_env=False, timeout=30)
        assert large.status_code == 201
        status, problem = answer(stalled)
        assert (status, problem["code"]) == (408, "request_timeout")


def test_answers_vary_by_accept_and_a_type_not_on_offer_is_refused(client):
    assert "Accept" in client.post(OLS, json=FIT).headers.get_list("vary")
    for accept in ("application/xml", "text/csv;q=0"):
        assert client.post(OLS, json=FIT, headers={"Accept": accept}).json()["code"] == "not_acceptable"
    two_lines = [("Accept", "application/xml"), ("Accept", "text/csv")]
    assert client.post(OLS, json=FIT, headers=two_lines).headers["content-type"].startswith("text/csv")


def test_a_second_prefer_line_counts(client):
    lines = [("Prefer", "return=representation"), ("Prefer", "wait=120")]
    assert client.post("/v1/simulations", json=SMALL, headers=lines).json()["state"] == "succeeded"


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda body: b"\xef\xbb\xbf\n " + body])
def test_a_wrapped_upload_is_unwrapped_or_refused(client, pack):
    def upload(body):
        return client.post("/v1/datasets", content=pack(json.dumps(body).encode())).json()

    assert [column["name"] for column in upload({"data": {"y": [1, 2], "x": [3, 4]}})["columns"]] == ["y", "x"]
    assert "Use it as data" in upload({"data": "ds_" + "0" * 32})["detail"]
    assert upload({"data": "2020-01-31", "valor": 3})["rows"] == 1


def test_a_table_with_no_usable_column_is_not_stored(client):
    response = client.post("/v1/datasets", files={"data": b'{"data": {"y": [1, 2], "x": [3, 4]}}'})
    assert (response.status_code, response.json()["code"]) == (422, "invalid_data")


def test_every_wrong_field_is_named_in_our_words(post):
    wrong = {
        "level": 2,
        "cluster": ["a", 1],
        "at": {"age": {"a": 1}},
        "read": {"missing": {"x": [None]}},
        "formla": "y ~ x",
    }
    problem = post("regression/ols", 422, data="example:engel", **wrong)
    details = {place["field"]: place["detail"] for place in problem["errors"]}
    assert details.keys() == {"formla", "level", "cluster.1", "at.age", "read.missing.x.0"}
    assert "a number" in details["at.age"] and "Input" not in problem["detail"]
    tables = post("tables", 422, data="example:engel", models=[{"formula": "foodexp ~ 1", "level": 2, "vcov": "x"}])
    assert {place["field"] for place in tables["errors"]} == {"models.0.level", "models.0.vcov"}


@pytest.mark.parametrize(
    ("fields", "path"),
    [({"hypotheses": ["income = 0", "x = 0"]}, "hypotheses.1"), ({"cluster": ["income", "town"]}, "cluster.1")],
)
def test_a_fault_in_a_list_names_its_entry(post, fields, path):
    assert post("regression/ols", 422, **FIT, **fields)["errors"][0]["field"] == path


def test_the_address_that_kubernetes_sets_is_no_port(monkeypatch):
    monkeypatch.setenv("ESTIMAND_PORT", "tcp://10.0.0.11:80")
    assert Settings().port == 8000
