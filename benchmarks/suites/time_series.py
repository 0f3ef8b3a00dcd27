"""ARIMA, unit roots, distributed lags, the correlogram and error correction."""

import warnings
from collections.abc import Callable
from statistics import fmean

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import signal
from statsmodels.tsa import stattools
from statsmodels.tsa.ardl import ARDL
from statsmodels.tsa.arima.model import ARIMA

from benchmarks.gretl import timed_in_gretl
from benchmarks.harness import Bench, Timed, peer_coefficients, timed

_SMALL, _SMALL_SERIES = 500, 10


def time_arma(bench: Bench) -> None:
    _compare_arima(bench, lambda rows: _process(bench, rows, [0.7], [0.3]) + 5, (1, 0, 1))


def time_arima(bench: Bench) -> None:
    _compare_arima(bench, lambda rows: _process(bench, rows, [0.5, -0.3], [0.4, 0.2]).cumsum(), (2, 1, 2))


def time_unit_root(bench: Bench) -> None:
    for rows in _sizes(bench):
        y = _process(bench, rows, [1.4, -0.4], [0.3])
        fields = {"data": bench.store(pd.DataFrame({"y": y})), "variable": "y"}
        ours = bench.post("time-series/unit-root", fields, lambda answer: {"t": answer["tests"]["adf"]["statistic"]})
        peer = timed(lambda y=y: stattools.adfuller(y, result_object=False), lambda found: {"t": found[0]})
        work = f"Three unit-root tests against the peer's ADF, lags by AIC, {rows:,} periods"
        bench.report(work, ours, {"statsmodels": peer}, 5 if rows > _SMALL else None)


def time_distributed_lag(bench: Bench) -> None:
    for rows in _sizes(bench):
        x = _process(bench, rows, [0.5], [])
        y = signal.lfilter([1, 0.6, 0.3], [1, -0.5], x) + _process(bench, rows, [0.3], [])
        frame = pd.DataFrame({"t": np.arange(rows), "x": x, "y": y})
        fields = {"data": bench.store(frame), "formula": "y ~ L(x, 0:4) + L(y, 1)", "time": "t"}
        ours = bench.post("time-series/distributed-lag", fields | {"vcov": "hac", "hac_lags": 8})
        hac = {"cov_type": "HAC", "cov_kwds": {"maxlags": 8, "use_correction": True}}

        def by_ols(frame: pd.DataFrame = frame, hac: dict[str, object] = hac) -> object:
            lags = {f"L(x,{lag})": frame.x.shift(lag) for lag in range(5)} | {"L(y,1)": frame.y.shift(1)}
            return sm.OLS(frame.y[4:], pd.DataFrame(lags)[4:].assign(Intercept=1.0)).fit(**hac)

        peers = {
            "statsmodels, OLS": timed(by_ols, lambda fit: peer_coefficients(fit.params, fit.bse)),
            "statsmodels, ARDL": timed(
                lambda frame=frame, hac=hac: ARDL(frame.y, 1, frame[["x"]], 4).fit(**hac),
                lambda fit: {"L(y,1)": fit.params["y.L1"]},
            ),
        }
        bench.report(f"Distributed lags, HAC, {rows:,} periods", ours, peers, 4 if rows > _SMALL else None)


def time_correlogram(bench: Bench) -> None:
    y = _process(bench, bench.size(100_000), [0.7], [0.3])
    fields = {"data": bench.store(pd.DataFrame({"y": y})), "variable": "y", "lags": 40}
    ours = bench.post(
        "time-series/correlogram", fields, lambda answer: {"last": answer["partial_autocorrelations"][-1]}
    )
    peer = timed(
        lambda: stattools.levinson_durbin(stattools.acovf(y, nlag=40), 40, isacov=True),
        lambda found: {"last": found[2][-1]},
    )
    bench.report(f"Correlogram, 40 lags, {len(y):,} periods", ours, {"statsmodels": peer})


def time_error_correction(bench: Bench) -> None:
    x = _process(bench, bench.size(100_000), [1], [])
    y = 1 + x + _process(bench, len(x), [0.9], [])
    ours = bench.post(
        "time-series/error-correction",
        {"data": bench.store(pd.DataFrame({"x": x, "y": y})), "formula": "y ~ x", "lags": 2},
        lambda answer: {"t": answer["tests"]["engle_granger"]["statistic"]},
    )
    peer = timed(lambda: stattools.coint(y, x, maxlag=2, autolag=None), lambda found: {"t": found[0]})
    bench.report(f"Error correction against the peer's test alone, {len(x):,} periods", ours, {"statsmodels": peer})


def _sizes(bench: Bench) -> tuple[int, int]:
    return _SMALL, bench.size(100_000)


def _process(bench: Bench, rows: int, ar: list[float], ma: list[float]) -> np.ndarray:
    return signal.lfilter([1, *ma], [1, *-np.array(ar)], bench.random.normal(size=rows))


def _compare_arima(bench: Bench, draw: Callable[[int], np.ndarray], order: tuple[int, int, int]) -> None:
    """Every search takes its own number of steps, so the time at the small size is a mean over several series."""
    for rows in _sizes(bench):
        runs = [_time_arima(bench, draw(rows), order) for _ in range(_SMALL_SERIES if rows == _SMALL else 1)]
        ours, *peers = (
            None if None in times else Timed(fmean(times), {"rows": rows}) for times in zip(*runs, strict=True)
        )
        for name, peer, target in zip(("statsmodels", "R, arima", "gretl"), peers, (10, 1, None), strict=True):
            if peer is not None:
                bench.report("ARIMA({},{},{}), {:,} periods".format(*order, rows), ours, {name: peer}, target)


def _time_arima(bench: Bench, y: np.ndarray, order: tuple[int, int, int]) -> list[float | None]:
    """Ours and the peers'. They are compared by their likelihoods: the peers stop short, or on a lower top."""
    frame = pd.DataFrame({"y": y})
    fields = {"data": bench.store(frame), "variable": "y", "order": order}
    ours = bench.post("time-series/arima", fields, lambda answer: {"top": answer["fit"]["log_likelihood"]})
    with warnings.catch_warnings(action="ignore"):
        python = timed(lambda: ARIMA(y, order=order).fit(), lambda fit: {"top": fit.llf})
    r = bench.r(frame, "", f"arima(d$y, c{order})", "top = fit$loglik")
    call = "arima {} {} {} ; y --quiet".format(*order) + (" --nc" if order[1] else "")
    gretl = timed_in_gretl(bench, frame, "setobs 1 1 --special-time-series", call, {"top": "$lnl"})
    for peer in filter(None, (python, r, gretl)):
        if not -1e-3 < ours.figures["top"] - peer.figures["top"] < 0.02 * abs(peer.figures["top"]):
            raise AssertionError(f"A peer reaches {peer.figures['top']}, and we {ours.figures['top']}")
    return [found and found.seconds for found in (ours, python, r, gretl)]
