"""Every endpoint through every interface, on awkward inputs. Each cell is our time, and the peer's over ours.

A library call, a stored dataset and a job meet the peer in process. Inline JSON and uploads meet a plain FastAPI app
around the peer. The time of a batch is that of one of its fits, and a simulation's that of a replication: both meet
one call of the peer.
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
_SMALL_COPIES, _LARGE_COPIES = 100, 2
_AS_JOB = {"Prefer": "respond-async, wait=300"}
_INTERFACES = ("Library", "Inline JSON", "Upload", "Stored dataset", "Job", "Batch", "Simulation")


def cells(bench: Bench, plain: Client, case: Case, frame: pd.DataFrame) -> list[str]:
    frame, peer, route = frame[case.columns.split()], case.peer, f"case/{CASES.index(case)}"
    file = io.BytesIO()
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame), file)
    in_process = {"Python": peer and timed(lambda: peer(frame), dict)}
    if case.fixest:
        in_process["R"] = bench.r(frame, "library(fixest); setFixest_nthreads(0)", case.fixest)

    def cell(ours: Timed, peers: dict[str, Timed | None]) -> str:
        fastest = fastest_agreeing(case.name, ours, peers, case.tolerance)
        return _cell(ours.seconds, fastest and fastest[1].seconds)

    library, analysis = "", analyses().get(case.path)
    if analysis is not None and case.path != "tables":
        call = timed(lambda: analysis.function(frame, **case.fields), lambda result: case.figures(to_plain(result)))
        library = cell(call, in_process)
    inline = bench.post(case.path, {"data": frame, **case.fields}, case.figures)
    inline_cell = cell(inline, {"app": peer and plain.post(route, {"data": frame}, dict)})
    upload = bench.upload(case.path, file.getvalue(), case.fields, case.figures)
    upload_cell = cell(upload, {"app": peer and plain.upload(f"{route}/upload", file.getvalue(), {}, dict)})
    stored = {"data": bench.store(frame), **case.fields}
    stored_cell = cell(bench.post(case.path, stored, case.figures), in_process)
    job_cell = cell(bench.post(case.path, stored, case.figures, _AS_JOB), in_process)
    fastest = min((found.seconds for found in in_process.values() if found), default=None)
    shares = (_batched(bench, case, frame), _simulated(bench, case) if len(frame) <= _SMALL else None)
    bench.delete_datasets()
    share_cells = ["" if seconds is None else _cell(seconds, fastest) for seconds in shares]
    return [case.name, library, inline_cell, upload_cell, stored_cell, job_cell, *share_cells]


def _cell(ours: float, peer: float | None) -> str:
    return duration(ours) + ("" if peer is None else f", {peer / ours:.1f}x")


def _batched(bench: Bench, case: Case, frame: pd.DataFrame) -> float | None:
    """Each group is a copy of the table."""
    if case.path == "tables":
        return None
    copies = _SMALL_COPIES if len(frame) <= _SMALL else _LARGE_COPIES
    stacked = pd.concat([frame.assign(copy=copy) for copy in range(copies)])
    fields = {"data": bench.store(stacked), "analysis": case.path, "split": "copy", **case.fields}
    batch = bench.post(
        "batches", fields, lambda answer: {"failed": sum(note["code"] == "failed_fits" for note in answer["notes"])}
    )
    assert not batch.figures["failed"]
    return batch.seconds / copies


def _simulated(bench: Bench, case: Case) -> float | None:
    if case.path in ("tables", "statistics/describe"):
        return None
    estimator = {"name": "case", "analysis": case.path, **case.fields}
    study = (PANEL_PROCESS if case in PANEL_CASES else SERIES_PROCESS) | {"replications": _REPLICATIONS}
    job = bench.post(
        "simulations",
        study | {"estimators": [estimator]},
        lambda job: {"done": job["state"] == "succeeded"},
        {"Prefer": "wait=300"},
    )
    assert job.figures["done"]
    return job.seconds / _REPLICATIONS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""], help="run the cases with one of these in their name")
    parser.add_argument("--rows", type=int, nargs="+", default=[_SMALL, 1_000_000])
    parser.add_argument("--seed", type=int)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with open_bench(1, options.seed) as bench, bench.plain_app() as plain:
        for rows in options.rows:
            print(f"\n| {rows:,} rows | {' | '.join(_INTERFACES)} |\n|---|{'--:|' * len(_INTERFACES)}")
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
