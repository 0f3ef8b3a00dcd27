"""Variables that are built in the request, and absorbed slopes."""

from typing import Any

import numpy as np
import pandas as pd
import pyfixest

from benchmarks.fixest_peers import fixest_peer
from benchmarks.harness import Bench, peer_coefficients, timed


def time_built_variables(bench: Bench) -> None:
    frame, terms = bench.regression_data(bench.size(1_000_000))
    rows = len(frame)
    frame["firm"] = bench.random.integers(rows // 100, size=rows)
    frame["day"] = pd.Timestamp("2015-01-01") + pd.to_timedelta(bench.random.integers(3650, size=rows), "D")
    define = ["peers = mean(x1, by=firm)", "square = winsorize(x2^2, 0.01)", "season = month(day)"]
    formula = f"y ~ {terms} + peers + square + season"

    def with_pandas() -> Any:
        square = frame.x2**2
        built = frame.assign(
            peers=frame.groupby("firm").x1.transform("mean"),
            square=square.clip(*square.quantile([0.01, 0.99])),
            season=frame.day.dt.month,
        )
        return pyfixest.feols(formula, built, vcov="iid", lean=True, copy_data=False)

    ours = bench.post("regression/ols", {"data": bench.store(frame), "define": define, "formula": formula})
    peer = timed(with_pandas, lambda fit: peer_coefficients(fit.coef(), fit.se()))
    bench.report("A group mean, a winsorised term and a date part", ours, {"pandas and pyfixest": peer}, 4)


def time_slopes(bench: Bench) -> None:
    frame, terms = bench.regression_data(bench.size(1_000_000))
    rows = len(frame)
    frame = frame.assign(firm=np.arange(rows) // 100, year=bench.random.integers(50, size=rows))
    frame["region"] = bench.random.integers(500, size=rows)
    frame["y"] += bench.random.normal(size=rows // 100 + 1)[frame.firm] * frame.year / 50
    data = bench.store(frame)
    for effects in ("firm[year] + year", "firm[year] + year + region"):
        formula = f"y ~ {terms} | {effects}"
        ours = bench.post("regression/ols", {"data": data, "formula": formula})
        # fixest also counts the slope that the year effects share.
        peer = fixest_peer(bench, frame, formula, "vcov = 'iid'")
        bench.report(f"A slope for each of {rows // 100:,} firms: {effects}", ours, {"fixest": peer}, 3, tolerance=1e-4)
