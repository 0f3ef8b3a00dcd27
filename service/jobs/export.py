"""A job's draws as CSV: one row for each replication and term, or test."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from pyarrow import csv

from estimators.simulation.draws import COVERS, P_VALUE, STD_ERROR, VALUE, Draws, Quantity
from estimators.simulation.summary import NOT_ESTIMATED
from service.errors import Conflict
from service.jobs.packed_draws import unpack
from service.jobs.store import FORMAT, JobRow, JobStore
from service.render.spreadsheet import inert

_NUMBERS = {
    False: {"estimate": VALUE, "std_error": STD_ERROR, "p_value": P_VALUE, "covers_truth": COVERS},
    True: {"statistic": VALUE, "p_value": P_VALUE},
}
_NAMES = {False: {"term": "name"}, True: {"test": "name", "hypothesis": "hypothesis"}}


def draws_csv(store: JobStore, job: JobRow, tests: bool) -> Iterator[bytes]:
    """By sample size, then replication, then the order of the result, so the file is the same on every run."""
    if job.state != "succeeded":
        raise Conflict(f"The job's state is {job.state}. Only one that has succeeded has draws.")
    if job.format != FORMAT:
        raise Conflict("Another version of the server stored these draws. Run the job's request again.")
    by_size: dict[int, list[Quantity]] = {}
    for row in msgspec.json.decode(job.result)["tests" if tests else "summaries"]:
        quantity = Quantity(row["estimator"], row["test" if tests else "term"], tests, row.get("hypothesis"))
        by_size.setdefault(row["sample_size"], []).append(quantity)

    def chunks() -> Iterator[bytes]:
        header = ["estimator", "sample_size", "replication", *_NAMES[tests], *_NUMBERS[tests], "failure"]
        yield ",".join(header).encode() + b"\n"
        for size, quantities in by_size.items():
            start = 0
            for draws in map(unpack, store.payloads(job.id, size)):
                sink = pa.BufferOutputStream()
                table = pa.table(_columns(draws, quantities, size, start), names=header)
                csv.write_csv(table, sink, csv.WriteOptions(include_header=False))
                yield sink.getvalue().to_pybytes()
                start += draws.count

    return chunks()


def _columns(draws: Draws, quantities: Sequence[Quantity], size: int, start: int) -> list[Any]:
    tests, width = quantities[0].is_test, len(quantities)
    numbers = np.full((COVERS + 1, draws.count, width), np.nan)
    for place, quantity in enumerate(quantities):
        if (rows := draws.values.get(quantity)) is not None:
            numbers[: len(rows), :, place] = rows
    lost = ~np.isfinite(numbers[VALUE])
    causes = np.where(lost, 1, 0)
    for code, ((estimator, _), failure) in enumerate(draws.failures.items(), 2):
        own = np.flatnonzero([quantity.estimator == estimator for quantity in quantities])
        causes[np.ix_(failure.replications, own)] = code
    places = np.tile(np.arange(width), draws.count)

    def names(field: str) -> Any:
        return pa.array([inert(getattr(quantity, field)) or None for quantity in quantities], pa.string()).take(places)

    return [
        names("estimator"),
        np.full(len(places), size),
        np.repeat(np.arange(start, start + draws.count) + 1, width),
        *map(names, _NAMES[tests].values()),
        *(pa.array(numbers[row].ravel(), mask=~np.isfinite(numbers[row]).ravel()) for row in _NUMBERS[tests].values()),
        pa.array([None, NOT_ESTIMATED, *(cause for _, cause in draws.failures)]).take(causes.ravel()),
    ]
