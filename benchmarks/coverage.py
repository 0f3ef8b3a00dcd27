"""Whether 95% intervals cover, and 5% tests reject, as they should: studies run through POST /v1/simulations.

python -m benchmarks.coverage [words of titles] [--scale 5] [--url http://127.0.0.1:8000]
"""

import argparse
import json
import math
import sys
import tempfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import httpx

from benchmarks import hold_out
from benchmarks.populations import SHORTFALLS, STUDIES
from benchmarks.populations.study import Check, HoldOut, Study
from tests.servers import serving

_ERRORS_ALLOWED = 3
# Of hundreds of sound checks, one or two miss by chance. So a miss is tried again, on new and more samples.
_SECOND_TRY = 4


@dataclass(frozen=True)
class Rate:
    """`lost` counts the replications that failed or gave no inference."""

    check: Check
    value: float
    replications: int
    lost: int

    @property
    def holds(self) -> bool:
        error = math.sqrt(0.05 * 0.95 / self.replications)
        nominal = 0.05 if self.check.truth is None else 0.95
        return not self.lost and abs(self.value - nominal) <= _ERRORS_ALLOWED * error

    def __str__(self) -> str:
        return f"{self.check.label} {100 * self.value:.1f}" + (f" ({self.lost} lost)" if self.lost else "")


def simulate(client: httpx.Client, request: dict[str, Any]) -> dict[str, Any]:
    job = client.post("simulations", json=request).json()
    while job.get("state") in ("queued", "running"):
        with client.stream("GET", f"simulations/{job['id']}/events") as events:
            events.read()
        job = client.get(f"simulations/{job['id']}").json()
    if job.get("state") != "succeeded":
        raise RuntimeError(job.get("error", job))
    client.delete(f"simulations/{job['id']}")
    return job["result"]


def measure(client: httpx.Client, study: Study, checks: Sequence[Check], replications: int) -> list[Rate]:
    """Checks that ask for the same fit share it."""
    if isinstance(study, HoldOut):
        shares = hold_out.covered(client, study, checks, replications)
        return [Rate(check, share, replications, lost) for check, (share, lost) in zip(checks, shares, strict=True)]
    estimators: dict[str, dict[str, Any]] = {}
    names = []
    for check in checks:
        fields = study.fields | check.fields
        estimator = estimators.setdefault(json.dumps(fields), {"name": check.label, "truth": {}, **fields})
        if check.truth is not None:
            estimator["truth"][check.name] = check.truth
        names.append(estimator["name"])
    request = {
        **study.population,
        "replications": replications,
        "seed": zlib.crc32(study.title.encode()) + replications,
        "estimators": list(estimators.values()),
    }
    result = simulate(client, request)
    return [_rate(result, name, check) for name, check in zip(names, checks, strict=True)]


def _rate(result: dict[str, Any], estimator: str, check: Check) -> Rate:
    part, figure = ("tests", "rejection_rate") if check.truth is None else ("summaries", "coverage")
    rows = {row.get("term") or row["test"]: row for row in result[part] if row["estimator"] == estimator}
    row = rows[check.name]
    return Rate(check, row[figure], result["replications"], row["failures"] + row.get("without_inference", 0))


def report(client: httpx.Client, studies: Sequence[Study], scale: float, judged: bool) -> list[Rate]:
    """Prints a Markdown table, and returns the checks that missed twice."""
    print("\n| Study | Rows | Samples | 95% intervals cover | 5% tests reject |\n|---|--:|--:|---|---|")
    misses = []
    for study in studies:
        replications = round(study.replications * scale)
        rates = measure(client, study, study.checks, replications)
        cells = {rate.check.label: str(rate) for rate in rates}
        if judged and (doubtful := [rate.check for rate in rates if not rate.holds]):
            for rate in measure(client, study, doubtful, _SECOND_TRY * replications):
                cells[rate.check.label] += f" (again: {100 * rate.value:.1f}{'' if rate.holds else ', **miss**'})"
                misses += [] if rate.holds else [rate]
        intervals = ", ".join(cells[check.label] for check in study.checks if check.truth is not None)
        tests = ", ".join(cells[check.label] for check in study.checks if check.truth is None)
        print(f"| {study.title} | {study.rows} | {replications:,} | {intervals} | {tests} |", flush=True)
    return misses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""], help="run the studies with any of these in their title")
    parser.add_argument("--scale", type=float, default=1, help="multiply the replications")
    parser.add_argument("--url", help="a running server; without it, one is started")
    options = parser.parse_args()
    large, small = (
        [study for study in studies if any(word.lower() in study.title.lower() for word in options.words)]
        for studies in (STUDIES, SHORTFALLS)
    )
    with ExitStack() as stack:
        url = options.url or stack.enter_context(serving(stack.enter_context(tempfile.TemporaryDirectory()))).url
        client = stack.enter_context(httpx.Client(base_url=f"{url}/v1/", trust_env=False, timeout=None))
        misses = report(client, large, options.scale, judged=True)
        report(client, small, options.scale, judged=False)
    print(f"\n{sum(len(study.checks) for study in large)} large-sample checks, {len(misses)} missed.")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
