"""Every endpoint through every interface, on awkward inputs. Each cell is our time, and the peer's over ours.

A library call meets the peer's call, and a stored dataset the peer in process. Inline JSON and uploads meet a plain
FastAPI app around the peer. A simulation's time is a replication's, against one call of the peer.
"""

import argparse
import io
import warnings

import pandas as pd
import pyarrow
import pyarrow.csv

from benchmarks.awkward import PANEL_PROCESS, SERIES_PROCESS, awkward_panel, awkward_series
from benchmarks.cases import CASES, PANEL_CASES, Case
from benchmarks.harness import Bench, Client, Timed, duration, fastest_agreeing, open_bench, timed
from estimators.core.display.plain import to_plain
from service.catalogue import analyses

_SMALL = 500
_REPLICATIONS = 1000


def cells(bench: Bench, plain: Client, case: Case, frame: pd.DataFrame) -> list[str]:
    frame, peer, route = frame[case.columns.split()], case.peer, f"case/{CASES.index(case)}"
    file = io.BytesIO()
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame), file)
    in_process = {"Python": peer and timed(lambda: peer(frame), dict)}
    if case.fixest:
        in_process["R"] = bench.r(frame, "library(fixest); setFixest_nthreads(0)", case.fixest)

    def cell(ours: Timed, peers: dict[str, Timed | None]) -> str:
        fastest = fastest_agreeing(case.name, ours, peers, case.tolerance)
        return duration(ours.seconds) + (f", {fastest[1].seconds / ours.seconds:.1f}x" if fastest else "")

    library, analysis = "", analyses().get(case.path)
    if analysis is not None and case.path != "tables":
        call = timed(lambda: analysis.function(frame, **case.fields), lambda result: case.figures(to_plain(result)))
        library = cell(call, in_process)
    inline = bench.post(case.path, {"data": frame, **case.fields}, case.figures)
    inline_cell = cell(inline, {"app": peer and plain.post(route, {"data": frame}, dict)})
    upload = bench.upload(case.path, file.getvalue(), case.fields, case.figures)
    upload_cell = cell(upload, {"app": peer and plain.upload(f"{route}/upload", file.getvalue(), {}, dict)})
    if len(frame) > _SMALL:
        last = cell(bench.post(case.path, {"data": bench.store(frame), **case.fields}, case.figures), in_process)
        bench.delete_datasets()
    else:
        last = _simulated(bench, case, [found.seconds for found in in_process.values() if found])
    return [case.name, library, inline_cell, upload_cell, last]


def _simulated(bench: Bench, case: Case, peers: list[float]) -> str:
    if case.path in ("tables", "statistics/describe"):
        return ""
    estimator = {"name": "case", "analysis": case.path, **case.fields}
    study = (PANEL_PROCESS if case in PANEL_CASES else SERIES_PROCESS) | {"replications": _REPLICATIONS}
    job = bench.post(
        "simulations",
        study | {"estimators": [estimator]},
        lambda job: {"done": job["state"] == "succeeded"},
        {"Prefer": "wait=300"},
    )
    assert job.figures["done"]
    seconds = job.seconds / _REPLICATIONS
    return duration(seconds) + (f", {min(peers) / seconds:.0f}x" if peers else "")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""], help="run the cases with one of these in their name")
    parser.add_argument("--rows", type=int, nargs="+", default=[_SMALL, 1_000_000])
    parser.add_argument("--seed", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with open_bench(1, options.seed) as bench, bench.plain_app() as plain:
        for rows in options.rows:
            last = "Stored dataset" if rows > _SMALL else "Simulation"
            print(f"\n| {rows:,} rows | Library | Inline JSON | Upload | {last} |\n|---|--:|--:|--:|--:|")
            panel, series = awkward_panel(bench.random, rows), awkward_series(bench.random, rows)
            for case in CASES:
                if any(pattern in case.name for pattern in options.patterns):
                    try:
                        row = cells(bench, plain, case, panel if case in PANEL_CASES else series)
                    except Exception as error:
                        row = [case.name, f"FAILED: {error!r}"[:400]]
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
