"""Three tests of a unit root, and what they say together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.least_squares import least_squares
from estimators.core.display.result import Result
from estimators.core.estimator import estimator
from estimators.core.records import Lead, Prose, Silent
from estimators.data.table import Table
from estimators.notes import Note, counted
from estimators.time_series.correlogram import lagged_products
from estimators.time_series.dickey_fuller import (
    augmented_statistic,
    level_statistic,
    regression_rows,
    schwert_lags,
    shortest_series,
)
from estimators.time_series.null_distributions import Trend, UnitRootTest, kpss_test, tau_test
from estimators.time_series.series import SeriesSpec, check_count, read_series, rounding_in

_NULL = "the series has a unit root"
_SIZE = 0.05


@dataclass(frozen=True, kw_only=True)
class UnitRootSpec(SeriesSpec):
    trend: Trend = "constant"
    lags: int | None = None


@dataclass(frozen=True, kw_only=True)
class UnitRootResult(Result):
    """`verdict` is `stationary`, `unit_root` or `inconclusive`, at the 5% level, and `reading` says why."""

    main_part = "tests"

    variable: str
    nobs: int
    trend: str
    tests: Silent[Mapping[str, UnitRootTest]]
    verdict: str | None = None
    reading: Lead[Prose] | None = None
    notes: Sequence[Note]


@estimator(UnitRootSpec)
def unit_root(table: Table, spec: UnitRootSpec) -> UnitRootResult:
    """The augmented Dickey-Fuller and Phillips-Perron tests of a unit root, and the KPSS test of stationarity.

    KPSS has no form without a constant, so it keeps one under the trend `none`.
    """
    check_count("lags", spec.lags)
    series, trend = read_series(table, spec), spec.trend
    series.require_complete()
    purpose, mend = f"the test with {counted(spec.lags or 0, 'lag')}", "Send a longer series, or use fewer lags."
    series.require_length(shortest_series(trend, spec.lags or 0), purpose, mend, "lags" if spec.lags else None)
    rounding, centred = rounding_in(series.values), series.values - series.values.mean(axis=-1, keepdims=True)
    values = series.values if trend == "none" else centred
    statistic, lags = augmented_statistic(values, trend, spec.lags, rounding)
    tests = {
        "adf": tau_test(_NULL, statistic, trend, 1, lags, series.size - 1 - lags),
        "phillips_perron": _phillips_perron(values, trend, spec.lags, rounding),
        "kpss": stationarity_test(centred, "trend" if trend == "trend" else "constant", spec.lags, rounding),
    }
    notes = series.sample.notes
    if any(np.isnan(test.statistic).any() for test in tests.values()):
        message = "The series follows an exact rule, or hardly ever moves, so a test with no noise to measure is null."
        notes += (Note("perfect_fit", message),)
    verdict, reading = (None, None) if table.skips_details() else _reading(tests, trend)
    return UnitRootResult(
        variable=series.name, nobs=series.size, trend=trend, tests=tests, verdict=verdict, reading=reading, notes=notes
    )


def _phillips_perron(values: Floats, trend: Trend, lags: int | None, rounding: Floats) -> UnitRootTest:
    """The Z(t) statistic, as in Hamilton (1994), equation 17.6.12."""
    nobs = values.shape[-1] - 1
    used = np.full(values.shape[:-1], min(schwert_lags(nobs + 1), nobs - 1) if lags is None else lags)
    solution = least_squares(regression_rows(values, trend, 0, 0, nobs), constant=trend != "none")
    tau, unit_error = level_statistic(solution, trend, nobs, rounding)
    short, long = solution.ssr / nobs, _long_run_variance(solution.residuals, used)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.sqrt(short / long) * tau - (long - short) / np.sqrt(long) * nobs * unit_error / 2
    return tau_test(_NULL, statistic, trend, 1, used, np.full(used.shape, nobs))


def stationarity_test(centred: Floats, trend: Trend, lags: int | None, rounding: Floats) -> UnitRootTest:
    nobs, residuals = centred.shape[-1], centred
    if trend == "trend":
        time = np.arange(nobs) - (nobs - 1) / 2
        residuals = centred - (centred @ time / (time @ time))[..., None] * time
    used = _automatic_lags(residuals) if lags is None else np.full(centred.shape[:-1], lags)
    sums, varies = residuals.cumsum(axis=-1), np.vecdot(residuals, residuals) > nobs * rounding**2
    statistic = np.vecdot(sums, sums) / nobs**2 / np.where(varies, _long_run_variance(residuals, used), np.nan)
    return kpss_test(statistic, trend, used, np.full(used.shape, nobs))


def _automatic_lags(residuals: Floats) -> Ints:
    """Newey and West's bandwidth, as Hobijn, Franses and Ooms (2004) apply it to KPSS."""
    nobs = residuals.shape[-1]
    products = lagged_products(residuals, int(nobs ** (2 / 9)))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = 2 * products @ np.arange(products.shape[-1]) / (2 * products.sum(axis=-1) - products[..., 0])
    return np.fmin(1.1447 * np.cbrt(ratio**2 * nobs), nobs - 1).astype(np.int64)


def _long_run_variance(residuals: Floats, lags: Ints) -> Floats:
    """With Bartlett weights. Each sample of a batch has its own `lags`."""
    products = lagged_products(residuals, int(lags.max()))
    weights = np.maximum(1 - np.arange(products.shape[-1]) / (lags[..., None] + 1), 0)
    return (2 * np.vecdot(weights, products) - products[..., 0]) / residuals.shape[-1]


def _reading(tests: Mapping[str, UnitRootTest], trend: Trend) -> tuple[str, str]:
    if any(np.isnan(test.p_value) for test in tests.values()):
        return "inconclusive", "Not every test could be computed, so they give no joint reading."
    adf, perron, kpss = (bool(tests[name].p_value < _SIZE) for name in ("adf", "phillips_perron", "kpss"))
    first = (
        "ADF and Phillips-Perron reject a unit root" if adf else "neither ADF nor Phillips-Perron rejects a unit root"
    )
    if adf != perron:
        names = ("ADF", "Phillips-Perron") if adf else ("Phillips-Perron", "ADF")
        first = f"{names[0]} rejects a unit root but {names[1]} does not"
    facts = f"At 5%, {first}, and KPSS {'rejects' if kpss else 'does not reject'} stationarity."
    if adf != perron:
        return "inconclusive", f"{facts} The answer rests on how serial correlation is handled: try other lags."
    if adf and not kpss:
        return "stationary", f"{facts} Treat the series as stationary{' around a trend' if trend == 'trend' else ''}."
    if kpss and not adf:
        other = "" if trend == "trend" else " If it trends, test again with the trend 'trend' first."
        return "unit_root", f"{facts} Treat the series as having a unit root: difference it.{other}"
    if adf:
        return "inconclusive", f"{facts} Neither description fits: look for a break, a trend or long memory."
    return "inconclusive", f"{facts} The sample is too short, or the root too near one, to tell."
