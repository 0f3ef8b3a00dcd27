"""The sample correlogram."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.display.result import Result
from estimators.core.estimator import estimator
from estimators.core.inference.p_values import chi_squared_test, critical_value
from estimators.core.records import FromLagOne, Number, Silent, Test
from estimators.core.spec import check_level
from estimators.data.table import Table
from estimators.notes import Note, counted
from estimators.runtime.budget import STEP_WORK, check_deadline
from estimators.runtime.compiled import In2, Out2, kernel
from estimators.time_series.polynomials import flattened
from estimators.time_series.series import SeriesSpec, check_count, read_series


@dataclass(frozen=True, kw_only=True)
class CorrelogramSpec(SeriesSpec):
    lags: int | None = None
    level: float = 0.95


@dataclass(frozen=True, kw_only=True)
class CorrelogramResult(Result):
    """Lists start at lag 1. White noise stays within `band` of zero, in both lists, with the chosen probability.

    `bartlett_bands` bounds each autocorrelation if the series is a moving average of one order less.
    """

    main_part = "autocorrelations"

    variable: str
    nobs: int
    autocorrelations: FromLagOne
    partial_autocorrelations: FromLagOne
    band: Number
    bartlett_bands: FromLagOne
    tests: Silent[Mapping[str, Test]]
    notes: Sequence[Note]


@estimator(CorrelogramSpec)
def correlogram(table: Table, spec: CorrelogramSpec) -> CorrelogramResult:
    """Autocovariances divide by n, and partial autocorrelations follow by Durbin and Levinson's recursion.

    The default is 10 log10(n) lags, as in R.
    """
    check_level(spec.level)
    check_count("lags", spec.lags, 1)
    series = read_series(table, spec)
    series.require_complete()
    count = series.size
    lags = spec.lags or min(int(10 * math.log10(count)), count - 1)
    series.require_length(lags + 1, f"a correlogram of {counted(lags, 'lag')}", "Ask for fewer lags.", "lags")
    correlations = autocorrelations(series.values - series.values.mean(axis=-1, keepdims=True), lags)
    band, squares = critical_value(spec.level, math.inf) / math.sqrt(count), correlations**2
    return CorrelogramResult(
        variable=series.name,
        nobs=count,
        autocorrelations=correlations,
        partial_autocorrelations=durbin_levinson(correlations)[0],
        band=np.full(table.batch, band)[()],
        bartlett_bands=band * np.sqrt(1 + 2 * (squares.cumsum(axis=-1) - squares)),
        tests={"ljung_box": ljung_box("the series", correlations, count, count - np.arange(1, lags + 1), lags)},
        notes=series.sample.notes,
    )


def lagged_products(values: Floats, lags: int) -> Floats:
    """(..., lags + 1): the sum of x(t) x(t - j) for each j from 0."""
    flat = flattened(values)
    out, step = np.empty((len(flat), lags + 1)), STEP_WORK // flat.size + 1
    for first in range(0, lags + 1, step):
        check_deadline()
        _sum_products(flat, first, min(first + step, lags + 1), out)
    return out.reshape(*values.shape[:-1], lags + 1)


def autocorrelations(centred: Floats, lags: int) -> Floats:
    """(..., lags), from lag 1."""
    products = lagged_products(centred, lags)
    return products[..., 1:] / products[..., :1]


def durbin_levinson(correlations: Floats) -> tuple[Floats, Floats]:
    """The partial autocorrelations, and the coefficients of the longest autoregression, both (..., lags)."""
    flat = flattened(correlations)
    partial, coefficients = np.empty(flat.shape), np.empty(flat.shape)
    _durbin_levinson(flat, partial, coefficients)
    return partial.reshape(correlations.shape), coefficients.reshape(correlations.shape)


def ljung_box(subject: str, correlations: Floats, count: int, pairs: Floats | Ints, df: int) -> Test:
    """Ljung and Box (1978). `pairs` counts the observed pairs at each lag: n - j, unless there are holes."""
    statistic = count * (count + 2) * (correlations**2 / pairs).sum(axis=-1)
    return chi_squared_test(f"no autocorrelation in {subject} up to lag {correlations.shape[-1]}", statistic, df)


@kernel
def _sum_products(values: In2, first: int, last: int, out: Out2) -> None:
    for sample in range(len(values)):
        for lag in range(first, last):
            earlier, later, total = values[sample], values[sample, lag:], 0.0
            for step in range(len(later)):
                total += earlier[step] * later[step]
            out[sample, lag] = total


@kernel
def _durbin_levinson(correlations: In2, partial: Out2, ar: Out2) -> None:
    for sample in range(len(correlations)):
        variance = 1.0
        for order in range(correlations.shape[1]):
            last = correlations[sample, order]
            for lag in range(order):
                last -= ar[sample, lag] * correlations[sample, order - 1 - lag]
            last /= variance
            for lag in range((order + 1) // 2):
                near, far = ar[sample, lag], ar[sample, order - 1 - lag]
                ar[sample, lag], ar[sample, order - 1 - lag] = near - last * far, far - last * near
            partial[sample, order] = ar[sample, order] = last
            variance *= 1 - last * last
