"""Work that leaves something on the server, and the check that all of it which was acknowledged is still there."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from benchmarks.endurance.client import AS_JOB, connect, listed, result_of
from tests.data_makers import panel
from tests.servers import serving

FIT = {"formula": "y ~ x + g | firm"}
NEW_ROWS = {"data": {"x": [0.5, 1, 2], "g": ["a", "b", "c"], "firm": [1, 2, -1]}, "on_invalid": "null"}
STUDY = {
    "process": ["x = normal()", "y = x + student_t(5)"],
    "sample_sizes": [200],
    "replications": 30_000,
    "seed": 1,
    "estimators": [{"name": "ols", "analysis": "regression/ols", "formula": "y ~ x", "truth": {"x": 1}}],
}
# Each but the simulation is sent with the data.
JOBS = {
    "simulation": ("simulations", STUDY),
    "bootstrap": ("regression/ols", FIT | {"bootstrap": {"type": "pairs", "draws": 99, "seed": 1}, "store": True}),
    "analysis": ("panel/dynamic", {"formula": "y ~ L(y, 1) + x", "entity": "firm", "time": "year"}),
    "batch": ("batches", {"analysis": "censored/tobit", "formula": "y ~ x", "lower": 0, "split": ["year", "g"]}),
    "batch of models": ("batches", {"analysis": "regression/ols", **FIT, "split": "count", "store": True}),
    "derivation": ("datasets/derive", {"steps": [{"define": ["twice = 2 * x"]}]}),
}
Step = Callable[[httpx.Client], httpx.Response]


class Ledger:
    """The ids that a server has acknowledged. The first step must come first, since the others use its dataset."""

    def __init__(self, firms: int) -> None:
        self.content = panel(0, firms=firms).to_csv(index=False).encode()
        self.datasets: list[str] = []
        self.models: list[str] = []
        self.jobs: dict[str, str] = {}
        self.file_steps: list[Step] = [self._upload, self._store_model]
        self.job_steps: list[Step] = [partial(self._submit, name) for name in JOBS]

    def _upload(self, client: httpx.Client) -> httpx.Response:
        response = client.post("datasets", content=self.content)
        if response.is_success:
            self.datasets.append(response.json()["id"])
        return response

    def _store_model(self, client: httpx.Client) -> httpx.Response:
        response = client.post("regression/ols", json=FIT | {"data": self.datasets[-1], "store": True})
        if response.is_success:
            self.models.append(response.json()["model"])
        return response

    def _submit(self, name: str, client: httpx.Client) -> httpx.Response:
        response = _start(client, name, self.datasets[-1])
        if response.is_success:
            self.jobs[response.json()["id"]] = name
        return response

    def check(self, client: httpx.Client, calm_folder: Path) -> str:
        """Compares everything with the answers of a server that met no fault, and says what it compared."""
        with serving(calm_folder) as calm_server, connect(calm_server.url) as calm:
            data = calm.post("datasets", content=self.content).json()["id"]
            fitted = calm.post("regression/ols", json=FIT | {"data": data, "store": True}).json()
            scores = _scores(calm, fitted.pop("model"))
            outcomes = {name: _outcome(calm, _start(calm, name, data).json()["id"]) for name in JOBS}
        for job, name in self.jobs.items():
            assert _outcome(client, job) == outcomes[name], name
        for model in self.models:
            assert _scores(client, model) == scores
        # What was stored but never acknowledged must be whole too.
        datasets = {item["id"] for item in listed(client, "datasets")}
        assert datasets >= set(self.datasets)
        for dataset in datasets:
            assert client.post("regression/ols", json=FIT | {"data": dataset}).json() == fitted
        for item in listed(client, "models"):
            _scores(client, item["id"])
        return f"{len(self.datasets)} datasets, {len(self.models)} models and jobs {dict(Counter(self.jobs.values()))}"


def _start(client: httpx.Client, name: str, data: str) -> httpx.Response:
    path, fields = JOBS[name]
    return client.post(path, json=fields if fields is STUDY else fields | {"data": data}, headers=AS_JOB)


def _scores(client: httpx.Client, model: str) -> Any:
    return client.post(f"models/{model}/predict", json=NEW_ROWS).raise_for_status().json()


def _outcome(client: httpx.Client, job: str) -> Any:
    """The job's result, with each stored model's scores in place of its id. Of a derivation, a fit to its dataset."""
    response = result_of(client, job)
    assert response.is_success, response.text
    result = response.json()
    if response.status_code == 201:
        return client.post("regression/ols", json={"data": result["id"], "formula": "y ~ twice"}).json()
    for fit in [result, *result.get("fits", [])]:
        if "model" in fit:
            fit["model"] = _scores(client, fit["model"])
    return result
