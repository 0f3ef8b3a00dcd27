"""Monte Carlo studies, from the POST to the result."""

import cProfile
import json
import pstats
import shutil
import subprocess
from collections.abc import Mapping
from typing import Any

from benchmarks.harness import JSON, Bench, Client, Timed, timed
from estimators.simulation import replicate
from service.jobs.plan import Plan
from service.jobs.studies import study_of
from tests.servers import serving

WAIT = {"Prefer": "wait=600"}
GRETL = """
nulldata {rows}
set seed 1
loop {replications} --progressive --quiet
    series x = 4 * normal()
    series y = 1 + x + normal()
    ols y const x
endloop
"""


def _request(rows: int, replications: int) -> dict[str, Any]:
    return {
        "process": ["x = 4 * normal()", "y = 1 + x + normal()"],
        "sample_sizes": [rows],
        "replications": replications,
        "seed": 1,
        "estimators": [{"analysis": "regression/ols", "formula": "y ~ x", "truth": {"x": 1}}],
    }


def _figures(job: Mapping[str, Any]) -> dict[str, float]:
    slope = job["result"]["summaries"][-1]
    return {name: slope[name] for name in ("mean", "std_dev", "mean_std_error")}


def _run(client: Client, request: Mapping[str, Any]) -> Timed:
    return client.post("simulations", request, _figures, WAIT)


def _gretl(bench: Bench, rows: int, replications: int) -> Timed | None:
    """Less the time that gretl takes to start."""
    program, script = shutil.which("gretlcli"), bench.folder / "study.inp"
    if program is None:
        return None

    def run() -> str:
        return subprocess.run([program, "--english", "-b", script], capture_output=True, text=True, check=True).stdout

    def figures(output: str) -> dict[str, float]:
        cells = next(line.split() for line in output.splitlines() if line.split()[:1] == ["x"])
        return dict(zip(("mean", "std_dev", "mean_std_error"), map(float, cells[1:4]), strict=True))

    script.write_text(f"nulldata {rows}\n")
    start = timed(run).seconds
    script.write_text(GRETL.format(rows=rows, replications=replications))
    whole = timed(run, figures)
    return Timed(whole.seconds - start, whole.figures)


def _drawing_share(request: dict[str, Any]) -> float:
    """Of the time that one process takes for the replications."""
    profile = cProfile.Profile(builtins=False)
    profile.runcall(replicate, study_of(Plan(request), None), request["sample_sizes"][0])
    times = pstats.Stats(profile).get_stats_profile().func_profiles
    return times["draw_samples"].cumtime / times["replicate"].cumtime


def _against_gretl(bench: Bench, rows: int, replications: int) -> None:
    request = _request(rows, replications)
    work = f"OLS on {replications:,} samples of {rows:,} ({_drawing_share(request):.0%} is drawing)"
    # The two draw different samples, so they agree within Monte Carlo error.
    peers, tolerance = {"gretl": _gretl(bench, rows, replications)}, 5 / replications**0.5
    bench.report(work, _run(bench, request), peers, target=5, through="simulation", tolerance=tolerance)


def time_small_samples(bench: Bench) -> None:
    _against_gretl(bench, 100, bench.size(100_000))


def time_large_samples(bench: Bench) -> None:
    _against_gretl(bench, 1000, bench.size(20_000))


def time_two_workers(bench: Bench) -> None:
    request, times = _request(1000, bench.size(100_000)), []
    for workers in (2, 1):
        with serving(bench.folder / f"workers{workers}", job_workers=workers) as server:
            times.append(_run(Client(server.url), request))
    peers = {"one worker": times[1]}
    bench.report("A study on two workers", times[0], peers, target=1.7, through="simulation", tolerance=0)


def time_beside_a_job(bench: Bench) -> None:
    _run(bench, _request(100, 100))
    job = bench.send("POST", "/v1/simulations", json.dumps(_request(10_000, 1_000_000)).encode(), JSON)
    try:
        regression = {"data": "example:grunfeld", "formula": "invest ~ value + capital"}
        bench.report("/health while a job runs", timed(lambda: bench.send("GET", "/health")), through="HTTP")
        bench.report("A small regression while a job runs", bench.post("regression/ols", regression))
        bench.report("A small study while a job runs", _run(bench, _request(100, 1000)), through="simulation")
    finally:
        bench.send("DELETE", f"/v1/simulations/{job['id']}")
