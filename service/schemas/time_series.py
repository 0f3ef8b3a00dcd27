"""Requests under /v1/time-series."""

from typing import Literal

from pydantic import Field

from estimators.time_series.null_distributions import Trend
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import (
    BootstrapField,
    DataRequest,
    FitFields,
    LevelFields,
    LinearRequest,
    PlotsField,
    TimeFields,
    VcovFields,
)


class HorizonField(Schema):
    horizon: int = Field(12, ge=0, le=10_000)
    """How many periods ahead to report."""


class VariableField(Schema):
    variable: str
    """The series: a column, or an expression such as `D(log(gdp))`."""


class SeriesRequest(TimeFields, VariableField, DataRequest):
    """One series. In a panel, `where` picks its entity."""


class DistributedLagRequest(HorizonField, LinearRequest):
    """Distributed lags

    A regression on lags, with each regressor's impact, multipliers, long run, and mean and median lag. Partial
    adjustment is `y ~ x + L(y, 1)`, and Koyck's model is `y ~ x | L(y, 1) ~ L(x, 1)`.
    """

    formula: str
    """`outcome ~ terms | absorbed effects | endogenous ~ instruments`, as in `y ~ L(x, 0:2) + L(y, 1)`."""

    model_config = example(
        data="example:macro", formula="tbill ~ L(inflation, 0:1) + L(tbill, 1)", time="quarter", vcov="hac"
    )


class MultipliersRequest(PlotsField, HorizonField):
    """Multipliers of given coefficients

    The impact, the paths after a temporary and a permanent change, the long run, and the mean and median lag.
    """

    lag_coefficients: list[float] = Field(min_length=1, max_length=10_000)
    """The coefficients on the regressor, from lag 0."""
    ar: list[float] = Field([], max_length=500)
    """The coefficients on the outcome, from lag 1."""

    model_config = example(lag_coefficients=[1, 2], ar=[0.6])


class ArmaProcessRequest(PlotsField, HorizonField):
    """Properties of an ARMA process

    Roots, stationarity, invertibility, the MA and AR weights, and the theoretical correlogram of
    x(t) = sum of ar_i x(t-i) + e(t) + sum of ma_j e(t-j).
    """

    ar: list[float] = Field([], max_length=400)
    """The autoregressive coefficients, from lag 1."""
    ma: list[float] = Field([], max_length=400)
    """The moving-average coefficients, from lag 1."""

    model_config = example(ar=[0.7], ma=[0.3])


class CorrelogramRequest(PlotsField, SeriesRequest):
    """Correlogram

    Autocorrelations and partial autocorrelations, with bands and the Ljung-Box test.
    """

    lags: int | None = Field(None, ge=1, le=10_000)
    """The last lag. The default is 10 log10(n)."""
    level: float = Field(0.95, gt=0, lt=1)
    """The coverage of the bands."""

    model_config = example(data="example:macro", variable="D(log(gdp))", time="quarter", lags=12)


class UnitRootRequest(SeriesRequest):
    """Unit-root tests

    The augmented Dickey-Fuller, Phillips-Perron and KPSS tests, and a plain reading of the three together.
    """

    trend: Trend = "constant"
    """The deterministic terms: a constant, a constant and a linear trend, or none."""
    lags: int | None = Field(None, ge=0, le=1000)
    """Exactly this many lags in every test. Without it, each test chooses its own: ADF by AIC."""

    model_config = example(data="example:macro", variable="log(gdp)", time="quarter", trend="trend")


class LongRunField(Schema):
    formula: str
    """The long-run relation in levels, as in `log(consumption) ~ log(income)`."""


class ErrorCorrectionRequest(BootstrapField, FitFields, LevelFields, VcovFields, TimeFields, LongRunField, DataRequest):
    """Error correction

    Engle and Granger's two steps: the long-run relation with its cointegration test, and then the regression of
    changes on the last period's gap, with the speed of adjustment and its half-life.
    """

    lags: int | None = Field(None, ge=0, le=1000)
    """Lagged differences, in both the test and the model. Without it, the test picks by AIC and the model has none."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted"]] | None = None
    """More to return about the regression of changes. Per-row output lines up with the input rows."""

    model_config = example(data="example:macro", formula="log(consumption) ~ log(gdp)", time="quarter")
