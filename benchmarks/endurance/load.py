"""A server with many clients at once."""

import json
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.endurance.client import AS_JOB, connect, listed, result_of
from tests.data_makers import panel
from tests.servers import serving

Call = Callable[[], httpx.Response]


def load(folder: Path, clients: int = 64, seconds: float = 120) -> None:
    """Mixed small and large work: no 5xx, level memory, and every answer equal to the one given alone."""
    with serving(folder) as server, connect(server.url) as client:
        mix = _mix(client)
        alone = [call() for _, call in mix]
        # The log of a negative number is the one call that is meant to fail.
        assert sum(response.is_error for response in alone) == 1
        stop, statuses = time.monotonic() + seconds, Counter[int]()
        waits: dict[str, list[float]] = {kind: [] for kind, _ in mix}

        def work(seed: int) -> None:
            choose = random.Random(seed)
            while time.monotonic() < stop:
                index, start = choose.randrange(len(mix)), time.monotonic()
                kind, call = mix[index]
                response = call()
                statuses[response.status_code] += 1
                waits[kind].append(time.monotonic() - start)
                assert response.status_code == 429 or response.content == alone[index].content, response.text

        with ThreadPoolExecutor(clients) as threads:
            futures, memory = [threads.submit(work, seed) for seed in range(clients)], []
            while time.monotonic() < stop:
                time.sleep(0.5)
                memory.append(psutil.Process(server.process.pid).memory_info().rss / 2**20)
        for future in futures:
            future.result()
        assert not listed(client, "jobs")
    quarter = len(memory) // 4
    peaks = [round(max(memory[start : start + quarter])) for start in range(0, 4 * quarter, quarter)]
    print(f"statuses {dict(statuses)}; peak MiB by quarter {peaks}")
    print({kind: f"median {statistics.median(times) * 1000:.0f} ms" for kind, times in waits.items()})


def _mix(client: httpx.Client) -> list[tuple[str, Call]]:
    """Each call, with the kind under which its wait is reported."""
    small, medium, large = (panel(0, firms=firms, years=10) for firms in (50, 5_000, 100_000))
    some, many = (client.post("datasets", content=frame.to_parquet()).json()["id"] for frame in (medium, large))
    ids, inline = {"entity": "firm", "time": "year"}, small.to_dict("list")
    model = client.post("regression/ols", json={"data": many, "formula": "y ~ x + g | firm", "store": True}).json()
    scoring = f"models/{model['model']}/predict"
    by_firm = {"data": some, "analysis": "regression/ols", "formula": "y ~ x", "split": "firm"}
    by_year = {"data": some, "analysis": "censored/tobit", "formula": "y ~ x", "lower": 0, "split": "year"}

    def direct(path: str, fields: dict[str, Any], headers: dict[str, str] | None = None) -> Call:
        body = json.dumps(fields).encode()
        return lambda: client.post(path, content=body, headers=headers)

    def then(first: Call, second: Callable[[Any], httpx.Response]) -> Call:
        return lambda: second(response.json()) if (response := first()).is_success else response

    def collect(job: dict[str, Any]) -> httpx.Response:
        response = result_of(client, job["id"])
        client.delete(f"jobs/{job['id']}").raise_for_status()
        return response

    def score(fit: dict[str, Any]) -> httpx.Response:
        response = client.post(f"models/{fit['model']}/predict", json={"data": inline})
        client.delete(f"models/{fit['model']}").raise_for_status()
        return response

    return [
        ("small", direct("regression/ols", {"data": inline, "formula": "y ~ x + z + g", "vcov": "HC3"})),
        ("small", direct("panel/hausman", {"data": inline, "formula": "y ~ x + z", **ids})),
        ("small", direct("discrete/probit", {"data": inline, "formula": "I(y > 1) ~ x + z", "margins": "average"})),
        ("small", direct("regression/ols", {"data": inline, "formula": "y ~ log(x)"})),
        ("large", direct("regression/iv", {"data": medium.to_dict("list"), "formula": "y ~ g | x ~ z"})),
        ("large", direct("regression/ols", {"data": many, "formula": "y ~ x * g | firm + year", "cluster": "firm"})),
        ("large", direct("discrete/logit", {"data": many, "formula": "I(y > 1) ~ x + z + g"})),
        ("storing", then(direct("discrete/logit", {"data": inline, "formula": "I(y > 1) ~ x", "store": True}), score)),
        ("scoring", direct(scoring, {"data": inline, "on_invalid": "null"})),
        ("scoring", direct(scoring, {"data": some, "on_invalid": "null", "keep": "firm"})),
        ("batch", direct("batches", by_firm)),
        ("job", then(direct("batches", by_year, AS_JOB), collect)),
        ("job", then(direct("panel/dynamic", {"data": some, "formula": "y ~ L(y, 1)", **ids}, AS_JOB), collect)),
    ]
