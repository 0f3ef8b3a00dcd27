"""Requests, and ways to wait for them."""

import time

PATH = "/v1/simulations"
WAIT = {"Prefer": "wait=120"}
OLS = {"name": "ols", "analysis": "regression/ols", "formula": "y ~ x", "truth": {"x": 1}}
SMALL = {
    "process": ["x = 4 * normal()", "y = 1 + x + normal()"],
    "sample_sizes": [20, 50],
    "replications": 100,
    "seed": 7,
    "estimators": [OLS],
}
MEDIUM = SMALL | {"sample_sizes": [100, 3000], "replications": 40_000}
ENDLESS = SMALL | {"sample_sizes": [10_000], "replications": 1_000_000}


def start(client, request, **headers):
    response = client.post(PATH, json=request, headers=headers)
    assert response.status_code == 202, response.text
    return response.headers["Location"]


def result_at(client, location):
    job = client.get(location, headers=WAIT).json()
    assert job["state"] == "succeeded", job
    return job["result"]


def result_of(client, request):
    return result_at(client, start(client, request))


def until(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "gave up waiting"
        time.sleep(0.02)
    return value


def done(client, location):
    return client.get(location).json()["progress"]["done"]


def deferred(client, path, request, **headers):
    response = client.post(f"/v1/{path}", json=request, headers={"Prefer": "respond-async"} | headers)
    assert response.status_code == 202, response.text
    return response.headers["Location"]
