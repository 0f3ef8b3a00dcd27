"""Requests for the models of several series, under /v1/time-series."""

from typing import Literal

from pydantic import Field

from estimators.time_series.multivariate.johansen import Trend
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import (
    BootstrapField,
    DataRequest,
    FitFields,
    FutureField,
    LevelFields,
    TimeFields,
    VcovFields,
    WeightFields,
)


class VariablesField(Schema):
    variables: list[str] = Field(min_length=2, max_length=100)
    """The series: columns, or expressions such as `D(log(gdp))`. Within a period, a shock to one moves only those
    after it."""


class StepsField(Schema):
    horizon: int = Field(12, ge=0, le=500)
    """The last step to report."""


class MultivariateRequest(FitFields, LevelFields, StepsField, TimeFields, VariablesField, DataRequest):
    """Several unbroken series. In a panel, `where` picks their entity."""

    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. Each equation's per-row output lines up with the input rows."""


class VarRequest(FutureField, MultivariateRequest):
    """Vector autoregression

    Each series on the lags of all, with Granger tests, impulse responses and their errors, variance decompositions
    and forecasts.
    """

    lags: int | None = Field(None, ge=1, le=1000)
    """Without it, BIC chooses."""
    max_lags: int | None = Field(None, ge=1, le=100)
    """The most lags that BIC may choose. The default is 8."""
    trend: Literal["constant", "trend", "none"] = "constant"
    """The deterministic terms: a constant, a constant and a linear trend, or none."""
    exogenous: OneOrMore[str] | None = Field(None, max_length=1000)
    """More terms for every equation, such as `oil`, `L(oil, 0:2)` or `C(month)`."""

    model_config = example(
        data="example:macro", variables=["inflation", "unemployment", "tbill"], time="quarter", horizon=8
    )


class VecmRequest(MultivariateRequest):
    """Cointegration and vector error correction

    Johansen's tests of how many long-run relations tie the series together, those relations, and how each series
    corrects a gap from them. With impulse responses and forecasts of the levels.
    """

    lags: int = Field(1, ge=0, le=1000)
    """Lagged differences: one less than the lags of the VAR in levels."""
    trend: Trend = "constant"
    """`constant` lets the levels drift. `restricted_constant` has a constant in the relations alone, and
    `restricted_trend` adds a trend in them to `constant`."""
    rank: int | None = Field(None, ge=0, le=100)
    """The number of relations. Without it, the trace test chooses at 5%."""
    seasonal: bool = False
    """Adds centred seasonal dummies."""
    period: int | None = Field(None, ge=2, le=1000)
    """The number of seasons, where the calendar does not show it."""

    model_config = example(
        data="example:macro",
        variables=["log(consumption)", "log(investment)", "log(gdp)"],
        time="quarter",
        lags=3,
        horizon=8,
    )


class ProjectionFields(Schema):
    outcome: str
    """The series that responds: a column, or an expression such as `log(gdp)`."""
    shock: str
    """The column or expression that it responds to."""
    covariates: OneOrMore[str] | None = Field(None, max_length=1000)
    """Terms to control for, such as `L(gdp, 1:4)`. No lags are added."""
    instruments: OneOrMore[str] | None = Field(None, max_length=1000)
    """Terms that instrument the shock."""
    cumulative: bool = False
    """Takes the change from the period before the shock, y(t+h) - y(t-1), in place of y(t+h)."""


class LocalProjectionRequest(
    BootstrapField,
    FitFields,
    LevelFields,
    VcovFields,
    WeightFields,
    StepsField,
    TimeFields,
    ProjectionFields,
    DataRequest,
):
    """Local projections

    The response to a shock, by a regression for each step ahead. With `entity`, its effects are absorbed. Errors are
    `hac`, or in a panel `driscoll_kraay`.
    """

    hac_lags: int | None = Field(None, ge=0, le=10**9)
    """Lags of the kernel at every step. The default is the step plus one."""
    include: OneOrMore[Literal["covariance", "plots"]] | None = None
    """More to return. `covariance` is among the steps."""

    model_config = example(
        data="example:macro",
        outcome="unemployment",
        shock="tbill",
        covariates=["inflation", "L(unemployment, 1:2)", "L(tbill, 1:2)"],
        time="quarter",
    )
