"""A regression discontinuity with its bandwidth. Ours includes the density test, which the peers leave out."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import rdrobust
import rdrobust_rust

from benchmarks.harness import Bench, peer_coefficients, timed


def _figures(estimates: Any, errors: Any) -> dict[str, float]:
    """Both peers have a row between these two."""
    places = {"conventional": 0, "robust": 2}
    return peer_coefficients(
        *({term: np.ravel(part)[at] for term, at in places.items()} for part in (estimates, errors))
    )


def clustered_discontinuity(frame: pd.DataFrame) -> Mapping[str, float]:
    rows = frame.dropna()
    fit = rdrobust.rdrobust(rows.y, rows.x1, covs=rows[["x2"]], cluster=pd.factorize(rows.firm)[0], weights=rows.w)
    return _figures(fit.coef, fit.se)


def time_sharp(bench: Bench) -> None:
    rows = bench.size(300_000)
    x = 2 * bench.random.beta(2, 4, rows) - 0.8
    y = np.sin(3 * x) + (x >= 0) * (0.5 - x**2) + bench.random.normal(size=rows)
    data = bench.store(pd.DataFrame({"x": x, "y": y}))
    ours = bench.post("causal/discontinuity", {"data": data, "outcome": "y", "running": "x"})
    python = timed(lambda: rdrobust.rdrobust(y, x), lambda fit: _figures(fit.coef, fit.se))
    bench.report("Discontinuity with its bandwidth", ours, {"rdrobust": python}, target=10, tolerance=1e-4)
    rust = timed(lambda: rdrobust_rust.rdrobust(y, x), lambda fit: _figures(fit["coef"], fit["se"]))
    bench.report("Discontinuity with its bandwidth", ours, {"rdrobust-rust": rust}, tolerance=1e-4)
