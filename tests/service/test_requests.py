import logging

import pytest

from service.operation.logs import JsonFormatter
from tests.data_makers import panel

OLS = "/v1/regression/ols"
DATA = {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]}


def test_every_way_in_gives_one_answer(client, post):
    frame = panel(0)
    fields = {"formula": "y ~ x + g | firm", "cluster": ["firm", "year"], "hypotheses": "x = 1, g = 0", "level": 0.9}
    expected = post("regression/ols", data=frame, **fields)
    stored = client.post("/v1/datasets", content=frame.to_parquet()).json()["id"]
    for data in (frame.to_dict("records"), frame.to_dict(), stored):
        assert post("regression/ols", data=data, **fields) == expected
    assert client.post(OLS, data=fields, files={"data": frame.to_csv(index=False)}).json() == expected


def test_a_form_takes_objects_and_a_second_file(client):
    files = {"data": panel(0).to_csv(index=False), "predict": "x\n1\n2\n"}
    fields = {"formula": "y ~ x", "cluster": "firm", "bootstrap": '{"seed": 1}', "include": '["covariance"]'}
    answer = client.post(OLS, data=fields, files=files).json()
    assert (len(answer["predictions"]), answer["bootstrap"]["seed"], len(answer["covariance"])) == (2, 1, 2)


@pytest.mark.parametrize(
    ("fields", "status", "code", "words", "place"),
    [
        ({"clusters": "x"}, 422, "invalid_request", "Did you mean 'cluster'?", {"field": "clusters"}),
        ({"bootstrap": {"draw": 9}}, 422, "invalid_request", "Did you mean 'draws'?", {"field": "bootstrap.draw"}),
        ({"level": 95}, 422, "invalid_request", "less than 1", {"field": "level"}),
        ({"formula": "y ~ xx"}, 422, "unknown_column", "'x'", {"field": "formula", "position": 5, "column": "xx"}),
        ({"formula": "y ~ x +"}, 422, "invalid_formula", "position 8", {"field": "formula", "position": 8}),
        ({"formula": "y ~ log(x - 2)"}, 422, "invalid_data", "row 1", {"column": "x", "row": 1}),
        ({"data": DATA | {"x": [1, 2, "3a", 4]}}, 422, "invalid_data", "'3a'", {"column": "x", "row": 3}),
        ({"data": DATA | {"y": [1]}}, 422, "invalid_data", "'y' has 1", {"field": "data", "column": "y"}),
        ({"data": {"x": [], "y": []}}, 422, "too_few_observations", "no rows", {"field": "data"}),
        ({"data": "ds_0"}, 404, "not_found", "no dataset", {"field": "data"}),
    ],
)
def test_a_problem_names_the_place_and_the_mend(client, fields, status, code, words, place):
    response = client.post(OLS, json={"data": DATA, "formula": "y ~ x"} | fields)
    problem = response.json()
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert (problem["status"], problem["code"]) == (status, code)
    assert words in problem["detail"] and place.items() <= problem["errors"][0].items()


@pytest.mark.parametrize(
    ("method", "path", "options", "status"),
    [
        ("GET", "/v1/nothing", {}, 404),
        ("GET", OLS, {}, 405),
        ("POST", OLS, {"content": b"{"}, 400),
        ("POST", OLS, {"content": b"\xff"}, 400),
        ("POST", OLS, {"content": b"[]"}, 422),
        ("POST", OLS, {"content": b"<a/>", "headers": {"Content-Type": "text/xml"}}, 415),
        ("POST", OLS, {"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 400),
        ("GET", "/v1/datasets?limit=x", {}, 422),
    ],
)
def test_the_framework_s_failures_are_problems_too(client, method, path, options, status):
    response = client.request(method, path, **options)
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json()["code"] and response.json()["detail"]


def test_a_crash_is_logged_without_its_message(client, monkeypatch, caplog):
    def crash(*_):
        raise ValueError(DATA)

    monkeypatch.setattr("estimators.core.linear.fit.factor_design", crash)
    with caplog.at_level(logging.ERROR):
        response = client.post(OLS, json={"data": DATA, "formula": "y ~ x"})
    line = JsonFormatter().format(caplog.records[-1])
    assert (response.status_code, response.json()["code"]) == (500, "internal_error")
    assert "ValueError" in line and response.headers["x-request-id"] in line and "[1, 3, 2, 5]" not in line


def test_the_docs_load_nothing_from_elsewhere(client):
    assert "//" not in client.get("/docs").text


def test_readiness_follows_its_checks(client, monkeypatch):
    assert client.get("/ready").status_code == 200
    monkeypatch.setitem(client.app.state.checks, "database", lambda: False)
    response = client.get("/ready")
    assert (response.status_code, response.json()["code"]) == (503, "unavailable")


@pytest.mark.parametrize(
    ("path", "fields", "field"),
    [
        ("ols", {"vcov": "hac", "hac_lags": True}, "hac_lags"),
        ("ols", {"read": {"missing": [True]}}, "read.missing"),
        ("nonlinear", {"formula": "y ~ a * x", "start": {"a": True}}, "start"),
    ],
)
def test_true_is_not_taken_for_a_number(post, path, fields, field):
    answer = post(f"regression/{path}", 422, **{"data": DATA, "formula": "y ~ x"} | fields)
    assert answer["errors"] == [{"field": field}]
