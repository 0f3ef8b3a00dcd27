"""Requests for the models that forecast one series: ARIMA and GARCH."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator

from estimators.time_series.volatility.garch import Distribution
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import FitFields, FutureField, LevelFields
from service.schemas.time_series import HorizonField, SeriesRequest

_MOST_DIFFERENCES, _MOST_SEASONAL_DIFFERENCES = 4, 2


class BacktestOptions(Schema):
    origins: int = Field(12, ge=1, le=10_000)
    """How many of the last periods to forecast from, each with a fit on the data up to it."""
    horizon: int | None = Field(None, ge=1, le=10_000)
    """The steps to check. The default is the forecast's `horizon`."""


class ArimaRequest(FitFields, LevelFields, FutureField, HorizonField, SeriesRequest):
    """ARIMA

    Forecasts of one series, with seasons, regressors and drift, and with orders that are given or chosen. The
    likelihood is exact, through any holes in the series. A backtest shows how well earlier forecasts would have done.
    """

    order: Annotated[list[Annotated[int, Field(ge=0, le=30)]], Field(min_length=3, max_length=3)] | Literal["auto"]
    """`[p, d, q]`: autoregressive lags, differences (at most 4) and moving-average lags. `auto` chooses them by AICc,
    and `seasonal_order` and `drift` too, unless those are given."""
    seasonal_order: list[Annotated[int, Field(ge=0, le=8)]] | None = Field(None, min_length=3, max_length=3)
    """`[P, D, Q]`: the same at lags of `period`, with at most 2 differences."""
    period: int | None = Field(None, ge=1, le=800)
    """The periods in a seasonal cycle. It defaults to the calendar's: 4, 12, 52, 7 for days, or 24 for hours."""
    regressors: OneOrMore[str] | None = Field(None, max_length=200)
    """Terms of a regression with ARIMA errors, as in `log(price)`, `L(advertising, 0:2)`, `C(event)`."""
    mean: bool = True
    """Whether a series that is not differenced has a mean other than zero."""
    drift: bool | None = None
    """Add a slope per period, under at most one difference. By default there is none, unless `auto` finds one."""
    backtest: BacktestOptions | None = None
    """Adds `backtest`: the errors and the coverage of forecasts from earlier origins, by step."""
    lags: int | None = Field(None, ge=1, le=10_000)
    """Lags of the Ljung-Box test, more than the ARMA terms. The default is 10, or two seasonal cycles."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. `fitted` holds one-step predictions and `residuals` their errors, by input row."""

    model_config = example(data="example:macro", variable="inflation", order=[1, 0, 1], time="quarter", horizon=8)

    @field_validator("order", mode="wrap")
    @classmethod
    def _few_differences(cls, given: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            # A form lists the values of any field that may be a list.
            order = handler("auto" if given == ["auto"] else given)
        except ValueError:
            # Each branch of the union would otherwise have its own complaint.
            raise ValueError("Give 'auto', or [p, d, q] in brackets, with each from 0 to 30") from None
        if order != "auto" and order[1] > _MOST_DIFFERENCES:
            raise ValueError(f"d can be at most {_MOST_DIFFERENCES}, past which rounding swamps a series")
        return order

    @field_validator("seasonal_order")
    @classmethod
    def _few_seasonal_differences(cls, order: list[int] | None) -> list[int] | None:
        if order is not None and order[1] > _MOST_SEASONAL_DIFFERENCES:
            raise ValueError(f"D can be at most {_MOST_SEASONAL_DIFFERENCES}")
        return order


class GarchRequest(FitFields, LevelFields, HorizonField, SeriesRequest):
    """GARCH

    The variance of returns as it moves over time, and its forecasts: GARCH, or GJR where falls matter more than rises,
    with normal or Student's t shocks.
    """

    order: list[Annotated[int, Field(ge=0, le=30)]] = Field([1, 1], min_length=2, max_length=2)
    """The ARCH terms (past squared residuals, at least one), and then the GARCH terms (past variances)."""
    asymmetric: bool = False
    """GJR: each ARCH term gains a `gamma`, which applies after a negative residual."""
    distribution: Distribution = "normal"
    """Of the standardised residuals. `student_t` has unit variance, and adds the term `df`."""
    vcov: Literal["robust", "classical"] = "robust"
    """`robust` is Bollerslev and Wooldridge's sandwich, and `classical` inverts the Hessian."""
    include: OneOrMore[Literal["volatility", "covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. `volatility` is each input row's standard deviation, given the rows before it."""

    model_config = example(data="example:macro", variable="100 * D(log(gdp))", time="quarter", horizon=8)
