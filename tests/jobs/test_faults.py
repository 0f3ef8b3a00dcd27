"""Real servers, workers and databases, killed in mid-job."""

from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

from tests.backends import dask_scheduler, dask_worker
from tests.data_makers import panel
from tests.jobs.studies import (
    ENDLESS,
    MEDIUM,
    OLS,
    PATH,
    SMALL,
    WAIT,
    deferred,
    done,
    result_at,
    result_of,
    start,
    until,
)
from tests.servers import free_port, serving

pytestmark = pytest.mark.system

# Each block is a batch of eight bootstraps, which takes many seconds.
STUBBORN = SMALL | {
    "periods": 2,
    "sample_sizes": [60],
    "replications": 10_000,
    "estimators": [OLS | {"cluster": "entity", "bootstrap": {"draws": 1_000_000}}],
}


@contextmanager
def connected(folder, *arguments, **settings):
    # A kept connection could be reused just as the server closes it.
    limits = httpx.Limits(max_keepalive_connections=0)
    with (
        serving(folder, *arguments, **settings) as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=150, limits=limits) as client,
    ):
        yield server, client


@pytest.fixture(scope="module")
def expected(client):
    return result_of(client, MEDIUM)


def underway(client):
    """Seconds of work are left, but a stalled test may still find the job finished, so none relies on them."""
    location = start(client, MEDIUM)
    until(lambda: done(client, location) > 41_000)
    return location


def descendants(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def all_ended(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def at_rest(processes):
    with suppress(psutil.NoSuchProcess):
        return all(process.cpu_percent(0.2) < 10 for process in processes if process.is_running())


def test_killed_workers_change_nothing(tmp_path, expected):
    with connected(tmp_path, job_workers=2) as (server, client):
        location = underway(client)
        workers = [process for process in descendants(server) if "LokyProcess" in " ".join(process.cmdline())]
        assert len(workers) == 2
        for worker in workers:
            worker.kill()
        assert result_at(client, location) == expected


def test_a_killed_server_leaves_no_orphan_and_carries_on(tmp_path, expected):
    with connected(tmp_path, job_workers=2) as (server, client):
        location, processes = underway(client), descendants(server)
        server.process.kill()
        until(lambda: all_ended(processes))
    with connected(tmp_path, job_workers=1) as (_, client):
        assert done(client, location) > 41_000
        assert result_at(client, location) == expected


def test_a_shutdown_ends_streams_and_hands_jobs_back(tmp_path):
    with connected(tmp_path, job_workers=1) as (server, client):
        location = start(client, ENDLESS)
        until(lambda: done(client, location))
        processes = descendants(server)
        with client.stream("GET", f"{location}/events") as stream:
            lines = stream.iter_lines()
            assert '"running"' in next(lines)
            server.process.terminate()
            list(lines)
        server.process.wait(30)
        until(lambda: all_ended(processes))
        assert "Traceback" not in server.log
    with connected(tmp_path, dask_scheduler=f"tcp://127.0.0.1:{free_port()}") as (_, client):
        assert client.get(location).json()["state"] == "queued"
        assert "workers" in client.get("/ready").json()["detail"]


def test_a_cancel_stops_a_long_block(tmp_path):
    with connected(tmp_path, job_workers=1) as (server, client):
        result_of(client, SMALL)
        processes, location = descendants(server), start(client, STUBBORN)
        until(lambda: not at_rest(processes))
        client.post(f"{location}/cancel")
        until(lambda: at_rest(processes))
        assert result_of(client, SMALL)


def test_a_job_outlives_its_replica_and_a_database_restart(tmp_path, postgres, expected):
    settings = {"database_url": postgres.new_database(), "job_workers": 1}
    with connected(tmp_path, **settings) as (first, client):
        location = underway(client)
        first.process.kill()
    with connected(tmp_path, "--workers", "2", **settings) as (_, client):
        postgres.control("stop")
        try:
            assert client.get(location).status_code == client.post(PATH, json=SMALL).status_code == 503
            assert "database" in client.get("/ready").json()["detail"]
        finally:
            postgres.control("start")
        assert result_at(client, location) == expected


def test_a_cluster_survives_its_scheduler_and_a_worker(tmp_path, expected):
    port = free_port()
    with connected(tmp_path, dask_scheduler=f"tcp://127.0.0.1:{port}") as (_, client):
        with dask_scheduler(port) as scheduler, dask_worker(port):
            location = underway(client)
            scheduler.kill()
            until(lambda: client.get("/ready").status_code == 503)
        reached = min(done(client, location), 79_999)
        with dask_scheduler(port), dask_worker(port) as doomed, dask_worker(port) as survivor:
            until(lambda: done(client, location) > reached)
            doomed.kill()
            assert result_at(client, location) == expected
            stubborn, processes = start(client, STUBBORN), [psutil.Process(survivor.pid)]
            until(lambda: not at_rest(processes))
            client.post(f"{stubborn}/cancel")
            until(lambda: at_rest(processes))


def test_batches_and_bootstraps_survive_kills_on_any_executor(tmp_path):
    data, port = panel(1, 600, 12).to_csv(index=False), free_port()
    requests = {
        "batches": {
            "analysis": "regression/quantile",
            "formula": "{v} ~ w + g",
            "split": "firm",
            "vary": {"v": ["x", "y", "z"]},
        },
        "regression/ols": {
            "formula": "y ~ x | g",
            "cluster": "firm",
            "bootstrap": {"type": "pairs", "draws": 1500, "seed": 1},
        },
    }
    with connected(tmp_path, job_workers=2) as (server, client):
        dataset = {"data": client.post("/v1/datasets", content=data).json()["id"]}
        direct = [client.post(f"/v1/{path}", json=request | dataset).content for path, request in requests.items()]
        jobs = [deferred(client, path, request | dataset) for path, request in requests.items()]
        client.delete(f"/v1/datasets/{dataset['data']}")
        until(lambda: all(done(client, job) > 1 for job in jobs))
        for worker in descendants(server):
            if "LokyProcess" in " ".join(worker.cmdline()):
                worker.kill()
        reached = done(client, jobs[0])
        until(lambda: done(client, jobs[0]) > min(reached, 1799))
        server.process.kill()
    with (
        connected(tmp_path, dask_scheduler=f"tcp://127.0.0.1:{port}") as (_, client),
        dask_scheduler(port),
        dask_worker(port),
    ):
        assert [client.get(f"{job}/result", headers=WAIT).content for job in jobs] == direct
