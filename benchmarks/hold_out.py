"""Whether intervals for a new observation hold it. A simulation's truths are fixed, so these studies are batches."""

import io
import json
import zlib
from collections.abc import Sequence
from typing import Any

import httpx
import numpy as np
import pandas as pd

from benchmarks.populations.study import Check, HoldOut
from service.jobs.plan import Plan
from service.jobs.studies import study_of

_SAMPLES_A_CALL = 500
# Only the draws are used, but a study needs an estimator.
_ANY = {"analysis": "regression/ols", "formula": "y ~ 1"}


def covered(client: httpx.Client, study: HoldOut, checks: Sequence[Check], samples: int) -> list[tuple[float, int]]:
    """For each check: the share of intervals that held their outcome, and the samples that gave none."""
    seed = zlib.crc32(study.title.encode()) + samples
    plan = Plan(study.population | {"replications": samples, "seed": seed, "estimators": [_ANY]})
    process, (size,) = study_of(plan, None), study.population["sample_sizes"]
    found: list[list[pd.Series]] = [[] for _ in checks]
    for start in range(0, samples, _SAMPLES_A_CALL):
        count = min(_SAMPLES_A_CALL, samples - start)
        table = process.draw(size, start, count).table()
        frame = pd.DataFrame({name: np.broadcast_to(table[name].values, (count, size)).ravel() for name in table.names})
        frame["sample"], frame["place"] = np.divmod(frame.index, size)
        frame["place"] -= size - study.ahead - 1
        answers: dict[str, pd.DataFrame] = {}
        for check, inside in zip(checks, found, strict=True):
            fields = study.fields | check.fields
            if (key := json.dumps(fields)) not in answers:
                answers[key] = _intervals(client, frame, fields, study.ahead).merge(frame, on=["sample", "place"])
            rows = answers[key].query(f"place == {check.name}").dropna(subset=["low", "high"])
            inside.append(rows.y.between(rows.low, rows.high))
    return [(float(inside.mean()), samples - len(inside)) for inside in map(pd.concat, found)]


def _intervals(client: httpx.Client, frame: pd.DataFrame, fields: dict[str, Any], ahead: int) -> pd.DataFrame:
    """`low` and `high`, by `sample` and `place`."""
    tables = {"data": frame[frame.place < 1]}
    later = frame[frame.place >= 1].drop(columns="y")
    if fields["analysis"].startswith("time-series/"):
        own = {"horizon": ahead, "parts": "forecast"}
        names = {"step": "place", "conf_low": "low", "conf_high": "high"}
        tables |= {"future": later} if "regressors" in fields else {}
    else:
        own = {"keep": "place", "parts": "predictions"}
        names = {"prediction_low": "low", "prediction_high": "high"}
        tables["predict"] = later
    request = fields | own | {"split": "sample"} | {name: rows.to_dict("list") for name, rows in tables.items()}
    answer = client.post("batches", json=request, headers={"Accept": "application/vnd.apache.parquet"})
    if answer.is_error:
        raise RuntimeError(answer.text)
    return pd.read_parquet(io.BytesIO(answer.content)).rename(columns=names)[["sample", "place", "low", "high"]]
