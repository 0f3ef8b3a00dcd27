"""Scoring with a stored model."""

import io
import json
from typing import Any

import pandas as pd
import statsmodels.api as sm

from benchmarks.harness import JSON, Bench, timed

PARQUET = {"Accept": "application/vnd.apache.parquet"}


def _fitted(bench: Bench, rows: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Rows to score, and the request of a logit on the first 500 of them."""
    frame, terms = bench.regression_data(rows)
    frame["y"] = (0.2 * frame["y"] + bench.random.logistic(size=rows) > 0).astype(float)
    frame["id"] = bench.random.permutation(rows)
    return frame, {"data": bench.store(frame[:500]), "formula": f"y ~ {terms}"}


def _model(bench: Bench, request: dict[str, Any]) -> str:
    return bench.send("POST", "/v1/discrete/logit", json.dumps(request | {"store": True}).encode())["model"]


def _means(content: bytes) -> dict[str, float]:
    return dict(pd.read_parquet(io.BytesIO(content)).mean())


def time_scoring(bench: Bench) -> None:
    frame, request = _fitted(bench, bench.size(1_000_000))
    fields = {"data": bench.store(frame), "keep": ["id"]}
    ours = bench.post(f"models/{_model(bench, request)}/predict", fields, _means, PARQUET)
    # The peer is handed a ready matrix, and so pays for no formula.
    x = frame.drop(columns=["y", "id"]).assign(Intercept=1.0)
    fit = sm.Logit(frame["y"][:500], x[:500]).fit(disp=0, tol=1e-12)

    def score() -> bytes:
        table = fit.get_prediction(x).summary_frame()
        return (
            table.set_axis(["estimate", "std_error", "conf_low", "conf_high"], axis=1)
            .assign(id=frame["id"])
            .to_parquet()
        )

    bench.report(f"Logit scores of {len(frame):,} rows, to Parquet", ours, {"statsmodels": timed(score, _means)}, 2)


def time_one_row(bench: Bench) -> None:
    frame, request = _fitted(bench, 500)
    row = {"data": frame[:1].to_dict("records"), "keep": ["id"]}
    bench.report(
        "Logit score of one row", bench.post(f"models/{_model(bench, request)}/predict", row), through="inline JSON"
    )
    inline = request | {"data": frame.drop(columns="id")}
    bench.report("Logit on 500 rows", bench.post("discrete/logit", inline), through="inline JSON")
    bench.report("Logit on 500 rows, stored as a model", bench.post("discrete/logit", request | {"store": True}))


def time_memory(bench: Bench) -> None:
    frame, request = _fitted(bench, bench.size(10_000_000))
    body, path = (
        json.dumps({"data": bench.store(frame), "keep": ["id"]}).encode(),
        f"/v1/models/{_model(bench, request)}/predict",
    )
    with bench.memory_growth() as grown:
        answer = len(bench.send("POST", path, body, JSON | PARQUET))
    growth = grown()
    print(
        f"Scoring {len(frame):,} rows takes {growth / 1e6:.0f} MB, {growth / answer:.2f} times its answer", flush=True
    )
