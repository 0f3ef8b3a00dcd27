"""A real server: its log, its signals, and clients that hang up."""

import json
import re
import signal
from contextlib import closing, suppress
from http.client import HTTPConnection

import httpx
import psutil
import pytest

from tests.data_makers import panel
from tests.jobs.studies import until
from tests.servers import serving

OLS = "/v1/regression/ols"
KEY = {"Authorization": "Bearer the-secret-key"}


def endless_fit():
    data = panel(0, firms=30_000, years=2, keep=1)[["firm", "x", "y"]].to_dict("list")
    return {"data": data, "formula": "y ~ x", "cluster": "firm", "bootstrap": {"draws": 1_000_000, "seed": 1}}


def connect(server):
    return closing(HTTPConnection(server.url.removeprefix("http://"), timeout=60))


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_log_hang_up_and_graceful_stop(tmp_path):
    with (
        serving(tmp_path, api_keys="the-secret-key") as server,
        httpx.Client(base_url=server.url, headers=KEY, trust_env=False, timeout=60) as client,
    ):
        private = {"data": {"salary": [1, 2, "confidential"], "x": [1, 2, 3]}, "formula": "salary ~ x"}
        assert client.post(OLS, json=private, headers={"X-Request-ID": "trace-1"}).headers["x-request-id"] == "trace-1"
        assert client.get("/confidential?salary=1").status_code == 404

        def admitted(count):
            return f'estimand_large_requests{{state="admitted"}} {count}.0' in client.get("/metrics").text

        with connect(server) as impatient:
            impatient.request("POST", OLS, json.dumps(endless_fit()), KEY)
            until(lambda: admitted(1))
        until(lambda: '"status":400' in server.log and admitted(0))

        # This request cannot end before the signal, since its last byte is held back until then.
        body = json.dumps({"data": "example:engel", "formula": "foodexp ~ income"}).encode().ljust(5 * 2**20)
        with connect(server) as slow:
            slow.request("POST", OLS, body[:-1], KEY | {"Content-Length": str(len(body))})
            until(lambda: admitted(1))
            server.process.send_signal(signal.SIGTERM)
            until(lambda: "Shutting down" in server.log)
            slow.send(body[-1:])
            assert json.load(slow.getresponse())["nobs"] == 235
        server.process.wait(60)
    entries = [json.loads(line) for line in server.log.splitlines()]
    assert next(entry for entry in entries if entry.get("request_id") == "trace-1")["status"] == 422
    assert not re.search("salary|confidential|the-secret-key", server.log)


@pytest.mark.system
def test_several_workers_share_their_metrics_and_die_with_the_supervisor(tmp_path):
    with serving(tmp_path, "--workers", "2") as server:

        def get(path):
            # A new connection each time, so that both workers get some.
            return httpx.get(server.url + path, trust_env=False, timeout=60).raise_for_status()

        for _ in range(40):
            get("/v1/examples")
        until(lambda: 'route="/v1/examples",status="200"} 40.0' in get("/metrics").text)
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        assert until(lambda: all(map(has_ended, family)))
