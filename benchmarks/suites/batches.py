"""Many fits in one call, from a stored dataset to Parquet."""

import io
import json
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
from statsmodels.regression.rolling import RollingOLS

from benchmarks.harness import JSON, Bench, Timed, timed
from estimators.batches import batch
from estimators.regression import ols, quantile
from estimators.time_series import arima

PARQUET = {"Accept": "application/vnd.apache.parquet"}


def _sums(content: bytes) -> dict[str, float]:
    rows = pd.read_parquet(io.BytesIO(content)).query("term == 'x1'")
    return {"x1": rows.estimate.sum(), "errors": rows.std_error.sum()}


def _ours(bench: Bench, data: str, **fields: Any) -> Timed:
    return bench.post("batches", {"data": data, "analysis": "regression/ols"} | fields, _sums, PARQUET)


def _grouped(bench: Bench, rows: int, groups: int) -> tuple[pd.DataFrame, str]:
    """Shuffled rows, in groups of between half and one and a half times the mean size."""
    frame, terms = bench.regression_data(rows, 3)
    shares = bench.random.uniform(0.5, 1.5, groups)
    return frame.assign(g=bench.random.choice(groups, rows, p=shares / shares.sum())), terms


def time_ols_by_group(bench: Bench) -> None:
    groups = bench.size(20_000)
    frame, terms = _grouped(bench, 100 * groups, groups)
    table = pl.from_pandas(frame)
    report = polars_ds.lin_reg_report("x1", "x2", "x3", target="y", add_bias=True).alias("report")

    def sums(answer: pl.DataFrame) -> Mapping[str, float]:
        rows = answer.explode("report").unnest("report").filter(pl.col("features") == "x1")
        return {"x1": rows["beta"].sum(), "errors": rows["std_err"].sum()}

    ours = _ours(bench, bench.store(frame), formula=f"y ~ {terms}", split="g")
    peer = timed(lambda: table.group_by("g").agg(report), sums)
    bench.report(f"OLS, {len(frame):,} rows in {groups:,} groups", ours, {"polars-ds": peer}, 4)


def time_logit_by_group(bench: Bench) -> None:
    groups = bench.size(2000)
    frame, terms = _grouped(bench, 200 * groups, groups)
    frame["y"] = (0.4 * frame.y + bench.random.logistic(size=len(frame)) > 0).astype(float)
    ours = _ours(bench, bench.store(frame), analysis="discrete/logit", formula=f"y ~ {terms}", split="g")
    call = "sapply(split(seq_len(nrow(d)), d$g), function(i) glm.fit(x[i, ], d$y[i], family = binomial())$coefficients)"
    peer = bench.r(frame, "x <- cbind(1, as.matrix(d[c('x1', 'x2', 'x3')]))", call, "x1 = sum(fit[2, ])")
    bench.report(f"Logit, {len(frame):,} rows in {groups:,} groups", ours, {"glm.fit": peer}, 5)


def time_rolling(bench: Bench) -> None:
    windows = bench.size(20_000)
    frame, terms = bench.regression_data(windows + 249, 3)
    data = bench.store(frame.assign(t=range(len(frame))))
    ours = _ours(bench, data, formula=f"y ~ {terms}", time="t", rolling={"width": 250})
    x = frame.drop(columns="y").assign(Intercept=1.0)

    def roll() -> Mapping[str, float]:
        fit = RollingOLS(frame.y, x, 250).fit()
        return {"x1": fit.params.x1.sum(), "errors": fit.bse.x1.sum()}

    bench.report(f"{windows:,} rolling windows of 250", ours, {"RollingOLS": timed(roll, dict)}, 4)


def time_many_outcomes(bench: Bench) -> None:
    frame, terms = bench.regression_data(bench.size(1_000_000), 3)
    rows, outcomes = len(frame), [f"y{index}" for index in range(20)]
    frame = frame.assign(firm=bench.random.integers(rows // 100, size=rows), year=bench.random.integers(50, size=rows))
    frame = frame.assign(**{name: frame.y + bench.random.normal(size=rows) for name in outcomes})
    ours = _ours(bench, bench.store(frame), formula=f"{{y}} ~ {terms} | firm + year", vary={"y": outcomes})
    call = f"feols(c({', '.join(outcomes)}) ~ {terms} | firm + year, d, vcov = 'iid')"
    figures = "x1 = sum(coef(fit)$x1), errors = sum(se(fit)$x1)"
    peer = bench.r(frame, "library(fixest); setFixest_nthreads(0)", call, figures)
    bench.report(f"20 outcomes, two effects, {rows:,} rows", ours, {"fixest": peer}, 4)


def time_pairs_bootstrap(bench: Bench) -> None:
    frame, terms = bench.regression_data(bench.size(100_000))
    request = {"data": bench.store(frame), "formula": f"y ~ {terms}", "bootstrap": {"type": "pairs"}}
    ours = bench.post(
        "regression/ols", request, lambda answer: {"x1": answer["coefficients"][1]["bootstrap"]["std_error"]}
    )
    peer = bench.r(frame, "library(sandwich)", f"vcovBS(lm(y ~ {terms}, d), R = 999)", "x1 = sqrt(fit[2, 2])")
    # The draws differ, so the errors agree only to the bootstrap's own noise.
    bench.report(f"999 pairs draws, {len(frame):,} rows", ours, {"vcovBS": peer}, 20, tolerance=0.15)


def time_against_a_loop(bench: Bench) -> None:
    """Analyses, or data, that cannot share a stack."""
    groups = bench.size(2000)
    frame, _ = _grouped(bench, 100 * groups, groups)
    frame["x2"] = frame.x2.where(bench.random.random(len(frame)) > 0.05)
    data = bench.store(frame)
    for work, path, function, options in (
        ("OLS with gaps", "regression/ols", ols, {"formula": "y ~ x1 + x2"}),
        ("Median regression", "regression/quantile", quantile, {"formula": "y ~ x1 + x3"}),
        ("AR(1)", "time-series/arima", arima, {"variable": "y", "order": [1, 0, 0]}),
    ):

        def total(content: bytes) -> dict[str, float]:
            return {"sum": pd.read_parquet(io.BytesIO(content)).estimate.sum()}

        def loop(function: Any = function, options: Any = options) -> dict[str, float]:
            return {"sum": sum(function(rows, **options).to_frame().estimate.sum() for _, rows in frame.groupby("g"))}

        request = {"data": data, "analysis": path, "split": "g"} | options
        ours = bench.post("batches", request, total, PARQUET)
        bench.report(f"{work}, {groups:,} groups", ours, {"a loop over the library": timed(loop, dict)}, 1)


def time_interfaces(bench: Bench) -> None:
    groups = bench.size(2000)
    frame, terms = _grouped(bench, 100 * groups, groups)
    work, fields = f"OLS, {len(frame):,} rows in {groups:,} groups", {"formula": f"y ~ {terms}", "split": "g"}
    request, data = fields | {"analysis": "regression/ols"}, bench.store(frame)
    bench.report(work, timed(lambda: batch(ols, frame, **fields).to_frame()), through="library")
    bench.report(work, _ours(bench, data, **fields))
    bench.report(work, bench.post("batches", request | {"data": data}, lambda _: {}), through="stored, to JSON")
    bench.report(work, bench.post("batches", request | {"data": frame}, _sums, PARQUET), through="inline JSON")
    bench.report(
        work,
        bench.upload("batches", frame.to_csv(index=False).encode(), request, lambda _: {}),
        through="CSV upload, to JSON",
    )
    job = bench.post("batches", request | {"data": data}, _sums, PARQUET | {"Prefer": "respond-async, wait=100"})
    bench.report(work, job, through="job")


def time_growth_and_memory(bench: Bench) -> None:
    for groups in (bench.size(20_000), bench.size(200_000)):
        frame, terms = _grouped(bench, 100 * groups, groups)
        request = {"data": bench.store(frame), "analysis": "regression/ols", "formula": f"y ~ {terms}", "split": "g"}
        with bench.memory_growth() as growth:
            start = time.perf_counter()
            answer = len(bench.send("POST", "/v1/batches", json.dumps(request).encode(), JSON | PARQUET))
            seconds = time.perf_counter() - start
        share = (growth() - answer) / (8 * np.prod(frame.shape))
        print(
            f"{groups:,} groups take {seconds:.2f} s, and {share:.2f} times their columns beside the answer", flush=True
        )
