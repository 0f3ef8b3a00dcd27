"""Joining, aggregating and reshaping, against pandas doing the same and writing Parquet."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Bench, timed


def _panel(bench: Bench, rows: int) -> pd.DataFrame:
    """Ten years of each firm, shuffled."""
    firms, years = np.divmod(bench.random.permutation(rows), 10)
    numbers = {name: bench.random.normal(size=rows) for name in ("x", "y", "z")}
    return pd.DataFrame({"firm": firms, "name": [f"F{firm:07d}" for firm in firms], "year": 2000 + years, **numbers})


def _derive(bench: Bench, data: str, step: dict[str, Any]) -> Any:
    dataset = bench.send("POST", "/v1/datasets/derive", json.dumps({"data": data, "steps": [step]}).encode())
    bench.send("DELETE", f"/v1/datasets/{dataset['id']}")
    return dataset


def _figures(rows: int, first: dict[Any, Any]) -> dict[str, float]:
    return {"rows": rows} | {str(name): cell for name, cell in first.items() if isinstance(cell, float)}


def _race(bench: Bench, work: str, data: str, step: dict[str, Any], peer: Callable[[], pd.DataFrame]) -> None:
    def written() -> pd.DataFrame:
        frame = peer()
        frame.to_parquet(bench.folder / "peer.parquet", index=False)
        return frame

    ours = timed(lambda: _derive(bench, data, step), lambda own: _figures(own["rows"], own["preview"][0]))
    pandas = timed(written, lambda frame: _figures(len(frame), frame[:1].to_dict("records")[0]))
    bench.report(work, ours, {"pandas": pandas}, 1)


def time_joins(bench: Bench) -> None:
    left = _panel(bench, bench.size(1_000_000))
    left["record"] = left["name"] + "-" + left["year"].astype(str)
    few = left.drop(columns="record")
    cases = {
        "a number": (few, ["firm"]),
        "text": (few, ["name"]),
        "two keys, one to one": (few, ["firm", "year"]),
        "text, one to one": (left, ["record"]),
    }
    for kind, (frame, on) in cases.items():
        right = frame[on].drop_duplicates().sample(frac=0.9, random_state=0)
        right["w"] = bench.random.normal(size=len(right))
        step = {"join": {"data": bench.store(right), "on": on}}
        peer = partial(frame.merge, right, "left", on, validate="many_to_one")
        _race(bench, f"Join of {len(frame):,} rows on {kind}", bench.store(frame), step, peer)


def time_aggregates(bench: Bench) -> None:
    frame = _panel(bench, bench.size(1_000_000))
    data = bench.store(frame)
    lines = ["x = mean(x)", "y = sd(y)", "z = sum(z)", "n = count()"]

    def peer(by: str) -> pd.DataFrame:
        return frame.groupby(by).agg(x=("x", "mean"), y=("y", "std"), z=("z", "sum"), n=("x", "size")).reset_index()

    for by in ("year", "firm", "name"):
        step = {"aggregate": {"by": by, "define": lines}}
        _race(bench, f"Aggregate of {len(frame):,} rows by {by}", data, step, partial(peer, by))


def time_reshaping(bench: Bench) -> None:
    frame = _panel(bench, bench.size(1_000_000))

    def widened() -> pd.DataFrame:
        return frame.pivot(index="name", columns="year", values="x").rename(columns=str).reset_index()

    step: dict[str, Any] = {"wider": {"id": "name", "names_from": "year", "values_from": "x"}}
    _race(bench, f"Wider, from {len(frame):,} rows", bench.store(frame), step, widened)
    wide = widened()
    step = {"longer": {"keep": "name", "names_to": "year"}}
    _race(bench, f"Longer, to {len(frame):,} rows", bench.store(wide), step, lambda: wide.melt("name", var_name="year"))


def time_memory(bench: Bench) -> None:
    frame = _panel(bench, bench.size(4_000_000)).drop(columns="name")
    right = pd.DataFrame({"firm": np.unique(frame["firm"])}).assign(w=1.5)
    data, step = bench.store(frame), {"join": {"data": bench.store(right), "on": "firm", "how": "inner"}}
    with bench.memory_growth() as grown:
        dataset = _derive(bench, data, step)
    size = 8 * dataset["rows"] * len(dataset["columns"])
    print(
        f"Joining {len(frame):,} rows takes {grown() / 1e6:.0f} MB, {grown() / size:.2f} times its result", flush=True
    )
