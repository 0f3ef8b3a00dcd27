import io
import json

import pandas as pd
import pytest
from jsonschema import Draft202012Validator

from service.jobs.plan import Plan
from service.jobs.studies import study_of
from tests.jobs.studies import ENDLESS, OLS, PATH, SMALL, WAIT, done, result_at, result_of, start, until


def draws(client, location, **query):
    return pd.read_csv(io.StringIO(client.get(f"{location}/draws", params=query).text))


def test_a_job_fits_its_schema_from_start_to_end(client):
    document = client.get("/openapi.json").json()
    operation = document["paths"][PATH]["post"]
    accepted = client.post(PATH, json=operation["requestBody"]["content"]["application/json"]["example"])
    first, last = accepted.json(), client.get(accepted.headers["Location"], headers=WAIT).json()
    assert (accepted.status_code, first["result"], first["error"]) == (202, None, None)
    assert (last["state"], last["progress"]) == ("succeeded", {"done": 4000, "total": 4000})
    schema = operation["responses"]["202"]["content"]["application/json"]["schema"]
    for job in (first, last):
        Draft202012Validator(schema | {"components": document["components"]}).validate(job)


def test_a_drawn_seed_repeats_the_study(client):
    response = client.post(PATH, json=SMALL | {"seed": None}, headers=WAIT)
    job = response.json()
    assert (response.status_code, job["seed"]) == (200, job["result"]["seed"])
    assert result_of(client, job["request"]) == job["result"]


def test_a_batched_fit_equals_the_endpoints(client, post):
    request = SMALL | {"estimators": [OLS | {"vcov": "HC3"}]}
    location = start(client, request)
    result_at(client, location)
    table = study_of(Plan(request), None).draw(50, 0, 100).part(41, 42).table()
    fit = post("regression/ols", data={name: table[name].values.tolist() for name in "xy"}, formula="y ~ x", vcov="HC3")
    columns, rows = ["estimate", "std_error", "p_value"], draws(client, location).query("sample_size == 50")
    expected = pd.DataFrame(fit["coefficients"])[columns].to_numpy()
    assert rows.query("replication == 42")[columns].to_numpy() == pytest.approx(expected, rel=1e-10, abs=0)


def test_draws_agree_with_the_summary_and_hold_no_formulas(client):
    lines = ["x = normal()", "y = log(normal(2.5))"]
    location = start(client, SMALL | {"process": lines, "estimators": [OLS | {"name": '=HYPERLINK("a")'}]})
    result, rows = result_at(client, location), draws(client, location).query("term == 'x' and sample_size == 50")
    summary = result["summaries"][-1]
    assert set(rows.estimator) == {'\'=HYPERLINK("a")'}
    assert rows.replication.tolist() == list(range(1, 101))
    assert (rows.estimate.mean(), rows.covers_truth.mean()) == pytest.approx((summary["mean"], summary["coverage"]))
    assert rows.failure.value_counts().to_dict() == summary["failure_causes"] != {}
    tests = draws(client, location, of="tests").query("sample_size == 50")
    assert tests.statistic.mean() == pytest.approx(result["tests"][-1]["mean"])


def test_events_end_with_the_result(client):
    location = start(client, SMALL)
    response = client.get(f"{location}/events")
    events = [json.loads(event.removeprefix("data: ")) for event in response.text.strip().split("\n\n")]
    assert response.headers["content-type"].startswith("text/event-stream")
    assert events[-1] == client.get(location).json()
    assert events[-1]["state"] == "succeeded"


@pytest.mark.parametrize("kind", ["text/plain", "text/markdown"])
def test_tables_for_people(client, kind):
    response = client.post(PATH, json=SMALL, headers=WAIT | {"Accept": kind})
    assert response.headers["content-type"].startswith(kind)
    assert ("\n| " in response.text) == (kind == "text/markdown")
    assert "coverage" in response.text.lower()


def test_many_terms_with_no_truth_come_after_the_summaries(client):
    var = {"analysis": "time-series/var", "variables": ["x", "y"], "horizon": 2, "lags": 1, "truth": {"y.L(x,1)": 0}}
    study = {"process": ["x = normal()", "y = normal()"], "sample_sizes": [50], "replications": 4, "estimators": [var]}
    text = client.post(PATH, json=study, headers=WAIT | {"Accept": "text/plain"}).text
    summaries, others = text.split("Other terms")
    assert "y.L(x,1)" in summaries and "Intercept" not in summaries and "Intercept" in others


def test_a_small_job_passes_a_huge_one_which_can_be_cancelled(client):
    huge = start(client, ENDLESS)
    until(lambda: done(client, huge))
    small = start(client, SMALL)
    result_at(client, small)
    assert client.get(huge, headers={"Prefer": "wait=0"}).json()["state"] == "running"
    assert client.get(f"{huge}/draws").status_code == client.post(f"{small}/cancel").status_code == 409
    cancelled = client.post(f"{huge}/cancel").json()
    result_of(client, SMALL)
    assert cancelled["state"] == "cancelled"
    assert client.post(f"{huge}/cancel").json() == client.get(huge).json() == cancelled


@pytest.mark.parametrize("request_", [SMALL, ENDLESS])
def test_a_deleted_job_is_gone(client, request_):
    location = start(client, request_)
    assert client.delete(location).status_code == 204
    answers = [client.get(location + end) for end in ("", "/events", "/draws", "%00")]
    answers += [client.delete(location), client.post(f"{location}/cancel")]
    assert {answer.status_code for answer in answers} == {404}


def test_a_retry_gets_the_same_job(client):
    key, request = {"Idempotency-Key": "nightly-1"}, SMALL | {"seed": None}
    first = client.post(PATH, json=request, headers=key | WAIT)
    assert client.post(PATH, json=dict(reversed(request.items())), headers=key).json() == first.json()
    assert client.post(PATH, json=SMALL, headers=key).json()["code"] == "conflict"


def test_the_list_is_paged_newest_first(client):
    ids = [start(client, SMALL).rpartition("/")[2] for _ in range(3)]
    first = client.get(PATH, params={"limit": 2}).json()
    second = client.get(PATH, params={"limit": 1, "cursor": first["next_cursor"]}).json()
    assert [job["id"] for job in first["items"] + second["items"]] == ids[::-1]
    assert client.get(PATH, params={"cursor": "x"}).status_code == 422


def test_a_job_that_cannot_finish_fails_with_the_cause(client):
    lines, estimator = ["g = per_entity(poisson(1e9))", "y = normal()"], OLS | {"formula": "y ~ C(g)", "truth": {}}
    request = {"process": lines, "estimators": [estimator], "replications": 10**6, "periods": 3}
    job = client.post(PATH, json=SMALL | request, headers=WAIT).json()
    assert (job["state"], job["error"]["code"], job["result"]) == ("failed", "limit_exceeded", None)


def test_one_unlucky_sample_does_not_refuse_a_study(client):
    request = SMALL | {"process": ["x = normal()", "y = log(normal(1.4))"], "sample_sizes": 20}
    assert 60 < result_of(client, request)["summaries"][0]["failures"] < 100


def estimator(**fields):
    return {"estimators": [OLS | fields]}


def statistic(expression):
    return {"estimators": [{"analysis": "statistic", "expression": expression}]}


@pytest.mark.parametrize(
    ("change", "code", "field"),
    [
        ({"process": ["x = normal(", "y = x"]}, "invalid_formula", "process.0"),
        ({"process": ["x = normal()", "y = x / 0"]}, "invalid_data", "process.1"),
        ({"process": []}, "invalid_request", "process"),
        ({"replication": 5}, "invalid_request", "replication"),
        ({"replications": 0}, "invalid_request", "replications"),
        ({"sample_sizes": [50, 2]}, "too_few_observations", "estimators.0"),
        ({"replications": 10**12}, "limit_exceeded", "replications"),
        ({"replications": 1, "sample_sizes": [10**9]}, "limit_exceeded", "sample_sizes"),
        (estimator(formula="y ~ z"), "unknown_column", "estimators.0.formula"),
        (estimator(analysis="regression/osl"), "invalid_request", "estimators.0.analysis"),
        (estimator(vcv="robust"), "invalid_request", "estimators.0.vcv"),
        (estimator(truth={"z": 1}), "unknown_column", "estimators.0.truth"),
        (estimator(data="example:grunfeld"), "invalid_request", "estimators.0.data"),
        (estimator(predict="ds_1"), "invalid_request", "estimators.0.predict"),
        (estimator(include=["plots"]), "invalid_request", "estimators.0.include"),
        (statistic("sum(x) / 0"), "invalid_data", "estimators.0"),
        (statistic("x + 1"), "invalid_formula", "estimators.0.expression"),
        (statistic("mean(normal())"), "invalid_formula", "estimators.0.expression"),
    ],
)
def test_a_study_that_cannot_run_is_refused(post, change, code, field):
    problem = post("simulations", 413 if code == "limit_exceeded" else 422, **SMALL | change)
    assert (problem["code"], problem["errors"][0]["field"]) == (code, field)


@pytest.mark.parametrize("change", [{"estimators": [OLS, OLS]}, {"sample_sizes": [9, 9]}])
def test_repeats_are_refused(post, change):
    assert post("simulations", 422, **SMALL | change)["code"] == "invalid_request"
