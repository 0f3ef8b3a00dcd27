"""Treatment effects from observational data, and experiments."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa
import tea_tasting as tt
from scipy import special

from benchmarks.harness import Bench, timed

_FIELDS = {"outcome": "y", "treatment": "d"}


def _selected(bench: Bench, rows: int, covariates: int) -> tuple[pd.DataFrame, list[str]]:
    frame, terms = bench.regression_data(rows, covariates)
    names = terms.split(" + ")
    frame["d"] = (bench.random.random(rows) < special.expit(frame[names].mean(axis=1) - 0.5)).astype(int)
    frame["y"] += frame["d"]
    return frame, names


def time_doubly_robust(bench: Bench) -> None:
    """DRDID's estimator for panels is the effect on the treated, with the change from zero as the outcome."""
    frame, names = _selected(bench, bench.size(1_000_000), 10)
    request = {"data": bench.store(frame), "covariates": names, **_FIELDS}
    ours = bench.post("causal/treatment-effect", request | {"estimand": "att"})
    setup = f"library(DRDID); X <- cbind(1, as.matrix(d[, 1:{len(names)}]))"
    peer = bench.r(frame, setup, "drdid_panel(d$y, 0 * d$y, d$d, X)", "with_errors(c(att = fit$ATT), fit$se)")
    bench.report("Doubly robust effect on the treated", ours, {"DRDID": peer}, target=5, tolerance=1e-4)
    bench.report("Doubly robust average effect", bench.post("causal/treatment-effect", request))


def time_matching(bench: Bench) -> None:
    frame, names = _selected(bench, bench.size(10_000), 5)
    request = {"data": bench.store(frame), "covariates": names, "method": "matching", **_FIELDS}
    call = (
        "Match(d$y, d$d, as.matrix(d[, 1:5]), estimand = 'ATE', Weight = 2, Var.calc = 2, distance.tolerance = 1e-12)"
    )
    peer = bench.r(frame, "library(Matching)", call, "with_errors(c(ate = fit$est[1]), fit$se)")
    bench.report("Matching", bench.post("causal/treatment-effect", request), {"R's Matching": peer}, target=20)


def time_million_matches(bench: Bench) -> None:
    frame, names = _selected(bench, bench.size(1_000_000), 5)
    request = {"data": bench.store(frame), "covariates": names, "method": "matching", **_FIELDS}
    bench.report("Matching, 1,000,000 rows (within a minute)", bench.post("causal/treatment-effect", request))


def _effects(answer: Mapping[str, Any]) -> dict[str, float]:
    rows = answer["effects"]
    return {row["outcome"]: row["estimate"] for row in rows} | {
        f"se {row['outcome']}": row["std_error"] for row in rows
    }


def _experiment(bench: Bench, work: str, covariates: int) -> None:
    """tea-tasting adjusts each outcome for one covariate, and here all outcomes are adjusted for all of them.

    It pools the arms' slopes, so the effects agree only to a share of their errors.
    """
    rows = bench.size(2_000_000)
    frame = pd.DataFrame({f"x{place}": bench.random.gamma(2, size=rows) for place in range(covariates)})
    frame["variant"] = bench.random.integers(2, size=rows)
    before = {f"y{place}": f"x{place % covariates}" for place in range(5)}
    for outcome, covariate in before.items():
        frame[outcome] = frame[covariate] + 0.01 * frame["variant"] + bench.random.gamma(2, size=rows)
    fields = {"outcomes": list(before), "treatment": "variant", "covariates": sorted(set(before.values()))}
    ours = bench.post("causal/experiment", {"data": bench.store(frame), **fields}, _effects)
    experiment = tt.Experiment({outcome: tt.Mean(outcome, covariate) for outcome, covariate in before.items()})
    tables = {"pandas": frame, "Arrow": pa.Table.from_pandas(frame), "polars": pl.from_pandas(frame)}
    peers = {
        f"tea-tasting on {name}": timed(
            lambda table=table: experiment.analyze(table),
            lambda result: {outcome: result[outcome].effect_size for outcome in before},
        )
        for name, table in tables.items()
    }
    bench.report(work, ours, peers, target=4, tolerance=0.02)


def time_experiment(bench: Bench) -> None:
    _experiment(bench, "Experiment, five outcomes, one covariate", 1)


def time_five_covariates(bench: Bench) -> None:
    _experiment(bench, "Experiment, five outcomes, five covariates", 5)
