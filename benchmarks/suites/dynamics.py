"""Vector autoregressions, cointegration, local projections, dynamic panels and Fama-MacBeth."""

from typing import Any

import linearmodels
import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import signal
from statsmodels.tsa.api import VAR, VECM

from benchmarks.gretl import timed_in_gretl
from benchmarks.harness import Bench, peer_coefficients, timed

_HORIZON = 24


def _series(bench: Bench, count: int, rows: int, persistence: float) -> pd.DataFrame:
    noise = bench.random.normal(size=(count, rows)) + 0.5 * bench.random.normal(size=rows)
    values = signal.lfilter([1], [1, -persistence], noise)
    return pd.DataFrame({f"y{index + 1}": column for index, column in enumerate(values)})


def _response(answer: dict[str, Any]) -> dict[str, float]:
    """Of the second variable to the first, at step 3."""
    row = answer["impulse_responses"][_HORIZON + 4]
    return {"response": row["estimate"], "se response": row["std_error"]}


def _peer_response(fit: Any) -> dict[str, float]:
    responses = fit.irf(_HORIZON)
    return {"response": responses.orth_irfs[3, 1, 0], "se response": responses.stderr(orth=True)[3, 1, 0]}


def time_var(bench: Bench) -> None:
    frame = _series(bench, 10, bench.size(5000), 0.7)
    fields = {"data": bench.store(frame), "variables": list(frame), "lags": 4, "horizon": _HORIZON}
    ours = bench.post("time-series/var", fields, _response)
    peer = timed(lambda: _peer_response(VAR(frame.to_numpy()).fit(4)), dict)
    work = f"VAR(4), 10 series of {len(frame):,}, {_HORIZON} steps with errors"
    bench.report(work, ours, {"statsmodels": peer}, target=4)


def time_vecm(bench: Bench) -> None:
    frame = _series(bench, 5, bench.size(5000), 1)
    frame["y1"] = frame.y2 + _series(bench, 1, len(frame), 0.7).y1
    fields = {"data": bench.store(frame), "variables": list(frame), "lags": 3, "rank": 1, "horizon": _HORIZON}
    ours = bench.post("time-series/vecm", fields, _response)
    model = {"k_ar_diff": 3, "coint_rank": 1, "deterministic": "co"}
    peer = timed(lambda: _peer_response(VECM(frame.to_numpy(), **model).fit()), dict)
    bench.report(f"VECM, 5 series of {len(frame):,}, {_HORIZON} steps with errors", ours, {"statsmodels": peer})


def time_local_projection(bench: Bench) -> None:
    frame = _series(bench, 2, bench.size(5000), 0.7)
    fields = {"outcome": "y1", "shock": "y2", "covariates": ["L(y1, 1:4)", "L(y2, 1:4)"], "horizon": _HORIZON}
    ours = bench.post("time-series/local-projection", fields | {"data": bench.store(frame)})

    def project() -> dict[str, float]:
        lags = [frame.shift(lag).add_suffix(f"_{lag}") for lag in range(1, 5)]
        regressors, figures = pd.concat([frame.y2, *lags], axis=1).assign(one=1.0), {}
        for step in range(_HORIZON + 1):
            kernel = {"maxlags": step + 1, "use_correction": True}
            fit = sm.OLS(frame.y1.shift(-step), regressors, missing="drop").fit(cov_type="HAC", cov_kwds=kernel)
            figures |= {f"step[{step}]": fit.params["y2"], f"se step[{step}]": fit.bse["y2"]}
        return figures

    work = f"Local projections, {len(frame):,} periods, {_HORIZON} steps"
    bench.report(work, ours, {"statsmodels": timed(project, dict)})


def _persistence(answer: dict[str, Any]) -> dict[str, float]:
    row = answer["coefficients"][0]
    return {"estimate": row["estimate"], "error": row["std_error"]}


def time_difference_gmm(bench: Bench) -> None:
    firms, years = bench.size(5000), 10
    effects = bench.random.normal(size=(firms, 1))
    x1, x2, noise = bench.random.normal(size=(3, firms, years)) + effects
    y = signal.lfilter([1], [1, -0.5], x1 - x2 / 2 + noise)
    ids = {"firm": np.repeat(np.arange(firms) + 1, years), "year": np.tile(np.arange(years) + 2001, firms)}
    frame = pd.DataFrame(ids | {"y": y.ravel(), "x1": x1.ravel(), "x2": x2.ravel()})
    fields = {"data": bench.store(frame), "formula": "y ~ L(y, 1) + x1 + x2", "entity": "firm", "time": "year"}
    ours = bench.post("panel/dynamic", fields, _persistence)
    figures = {"estimate": "$coeff[1]", "error": "$stderr[1]"}
    peer = timed_in_gretl(
        bench, frame, "setobs firm year --panel-vars", "dpanel 1 ; y x1 x2 --two-step --quiet", figures
    )
    bench.report(f"Two-step difference GMM, {firms:,} entities by {years} periods", ours, {"gretl": peer}, target=2)


def time_fama_macbeth(bench: Bench) -> None:
    firms, months = bench.size(4000), 250
    frame, terms = bench.regression_data(firms * months, 5)
    frame["firm"], frame["month"] = np.repeat(np.arange(firms), months), np.tile(np.arange(months), firms)
    fields = {"data": bench.store(frame), "formula": f"y ~ {terms}", "entity": "firm", "time": "month"}
    ours, indexed = bench.post("panel/fama-macbeth", fields), frame.set_index(["firm", "month"])
    outcome, regressors = indexed.pop("y"), indexed.assign(Intercept=1.0)
    peer = timed(lambda: linearmodels.FamaMacBeth(outcome, regressors).fit(), lambda fit: peer_coefficients(fit.params))
    bench.report(f"Fama-MacBeth, {len(frame):,} rows in {months} periods", ours, {"linearmodels": peer}, target=10)
