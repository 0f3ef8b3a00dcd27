"""Seasonal ARIMA for many series in one call, automatic orders, and GARCH."""

import time
from typing import Any

import numpy as np
import pandas as pd
from arch import arch_model
from scipy import signal
from statsforecast.models import AutoARIMA

from benchmarks.gretl import timed_in_gretl
from benchmarks.harness import Bench, Timed, peer_coefficients, timed

# The peers take about a second a series for automatic orders, so they get this many, and their time is scaled up.
_PEER_SERIES = 12
_AIRLINE_IN_GRETL = """total = 0
loop foreach i stores
    arima 0 1 1 ; 0 1 1 ; $i --nc --quiet
    fcast --out-of-sample --quiet
    total += $lnl
endloop"""


def time_airline(bench: Bench) -> None:
    count = bench.size(100)
    series = np.array([_monthly(bench, 144, [1, -1], -0.4, -1, -0.6) for _ in range(count)])
    frame = _stacked(series)
    fields = _batch(bench, frame, order=[0, 1, 1], seasonal_order=[0, 1, 1])
    ours = bench.post("batches", fields, lambda answer: {"top": sum(row["log_likelihood"] for row in answer["fit"])})
    wide = pd.DataFrame(series.T).add_prefix("y")
    setup = "setobs 12 2000:01 --time-series\nlist stores = y*\ndataset addobs 12\nsmpl ; -12"
    gretl = timed_in_gretl(bench, wide, setup, _AIRLINE_IN_GRETL, {"top": "total"})
    call = (
        "sapply(d, function(y) { m <- arima(ts(y, frequency = 12), c(0, 1, 1), c(0, 1, 1)); predict(m, 12); m$loglik })"
    )
    r = bench.r(wide, "", call, "top = sum(fit)")
    work = f"The airline model on {count} series of 144 months, one batch"
    bench.report(work, ours, {"gretl": gretl}, 1, tolerance=1e-4)
    bench.report(work, ours, {"R, arima": r}, 20, tolerance=1e-4)


def time_automatic_orders(bench: Bench) -> None:
    count, uniform = bench.size(200), bench.random.uniform
    series = np.empty((count, 120))
    for store in range(count):
        ar = np.convolve([1, -uniform(-0.3, 0.9)], [1, -1] if store % 2 else [1])
        seasonal = (-1, -uniform(0.3, 0.8)) if store % 4 < 3 else (-uniform(0, 0.6), 0)
        wave = (store % 4 < 3) * uniform(2, 8) * np.sin(2 * np.pi * np.arange(120) / 12 + uniform(0, 6))
        series[store] = _monthly(bench, 120, ar, uniform(-0.6, 0.5), *seasonal) + wave
    few = min(count, _PEER_SERIES)
    fields = _batch(bench, _stacked(series), order="auto")
    ours = bench.post("batches", fields, lambda answer: {str(n): row["aicc"] for n, row in enumerate(answer["fit"])})
    call = "sapply(d, function(y) auto.arima(ts(y, frequency = 12))$aicc)"
    r = bench.r(
        pd.DataFrame(series[:few].T).add_prefix("y"), "library(forecast)", call, "setNames(fit, seq_along(fit) - 1)"
    )
    peers = {"R, forecast": r, "statsforecast": _statsforecast(series[:few])}
    scaled = {}
    for name, peer in peers.items():
        if peer is not None:
            # A peer that differences otherwise has a likelihood of other data, so the median is what is judged.
            gaps = [ours.figures[store] - aicc for store, aicc in peer.figures.items()]
            if np.median(gaps) > 0.02:
                raise AssertionError(f"Our AICc exceeds that of {name} by {gaps}")
            worse = sum(gap > 0.05 for gap in gaps)
            scaled[f"{name} (timed on {few}; our AICc is higher in {worse})"] = Timed(
                peer.seconds * count / few, ours.figures
            )
    bench.report(f"Automatic orders for {count} series of 120 months, one batch", ours, scaled, 10)


def time_garch(bench: Bench) -> None:
    returns, variance = bench.random.normal(size=bench.size(100_000)), 1.0
    for period, shock in enumerate(returns):
        returns[period] = shock * variance**0.5
        variance = 0.05 + 0.1 * returns[period] ** 2 + 0.85 * variance
    ours = bench.post("time-series/garch", {"data": bench.store(pd.DataFrame({"y": returns})), "variable": "y"})

    def by_arch() -> dict[str, float]:
        fit, names = arch_model(returns).fit(disp="off"), {"alpha[1]": "alpha1", "beta[1]": "beta1"}
        return peer_coefficients(fit.params.rename(names), fit.std_err.rename(names))

    bench.report(f"GARCH(1,1), {len(returns):,} returns", ours, {"arch": timed(by_arch, dict)}, 4, tolerance=1e-2)


def _monthly(bench: Bench, months: int, ar: Any, ma: float, seasonal_ar: float, seasonal_ma: float) -> np.ndarray:
    """The coefficients have the signs of their polynomials."""
    left, right = (np.array([1, *np.zeros(11), last]) for last in (seasonal_ar, seasonal_ma))
    noise = bench.random.normal(size=months + 24)
    return 100 + signal.lfilter(np.convolve([1, ma], right), np.convolve(ar, left), noise)[24:]


def _stacked(series: np.ndarray) -> pd.DataFrame:
    count, months = series.shape
    dates = pd.date_range("2000-01-01", periods=months, freq="MS")
    return pd.DataFrame(
        {"store": np.repeat(np.arange(count), months), "month": np.tile(dates, count), "y": series.ravel()}
    )


def _batch(bench: Bench, frame: pd.DataFrame, **fields: Any) -> dict[str, Any]:
    model = {"analysis": "time-series/arima", "variable": "y", "time": "month", **fields}
    return model | {"data": bench.store(frame), "split": "store", "parts": ["fit", "forecast"]}


def _statsforecast(series: np.ndarray) -> Timed:
    AutoARIMA().fit(series[0, :30])
    start = time.perf_counter()
    found = {str(store): AutoARIMA(season_length=12).fit(y).model_["aicc"] for store, y in enumerate(series)}
    return Timed(time.perf_counter() - start, found)
