"""Requests under /v1/regression."""

from typing import Literal

from pydantic import Field

from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import (
    LinearRequest,
    MarginFields,
    ModelRequest,
)


class OlsRequest(LinearRequest):
    """Least squares

    Ordinary or weighted least squares, with any number of absorbed effects.
    """

    model_config = example(data="example:grunfeld", formula="invest ~ value + capital | firm", cluster=["firm"])


class IvRequest(MarginFields, ModelRequest):
    """Instrumental variables

    2SLS, LIML or two-step GMM, with the strength of the first stage, tests of endogeneity and of the overidentifying
    restrictions, and the Anderson-Rubin confidence set, which stays valid when the instruments are weak.
    """

    model_config = example(
        data="example:schooling", formula="log(wage) ~ experience | schooling ~ distance + tuition", vcov="robust"
    )

    formula: str
    """`outcome ~ terms | absorbed effects | endogenous ~ instruments`; the effects are optional."""
    method: Literal["2sls", "liml", "gmm"] = "2sls"
    """`liml` is less biased with many or weak instruments. `gmm` weighs them by `vcov`, which defaults to `robust`."""
    drop_singletons: bool | None = None
    """Whether to drop rows that are alone in a level of an absorbed effect. The default is true."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "effects", "plots"]] | None = None
    """More to return. Per-row output lines up with the input rows, and is null where one was dropped."""


class DiagnosticsRequest(LinearRequest):
    """Diagnostics

    Least squares, with tests of the Gauss-Markov assumptions, variance inflation factors and influential rows. Each
    assumption gets a plain reading and, where it fails, the request that remedies it.
    """

    model_config = example(
        data="example:grunfeld",
        formula="invest ~ value + capital",
        where="firm == 'General Motors'",
        time="year",
        break_at=1946,
    )

    lags: int = Field(1, ge=1, le=1000)
    """The order of the Breusch-Godfrey test."""
    break_at: int | float | str | None = None
    """For Chow's test: the first period of the second regime. Without `time`, a row number."""
    break_by: str | None = None
    """For Chow's test: a column of groups, or a condition such as `age >= 40`."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "effects", "influence", "plots"]] | None = None  # type: ignore[assignment]
    """More to return; `influence` gives every row's leverage and Cook's distance. Per-row output lines up with the
    input rows, and is null where one was dropped."""


class UnabsorbedFields(Schema):
    formula: str
    """`outcome ~ terms`. No effects are absorbed: enter them with `C()`."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. Per-row output lines up with the input rows, and is null where one was dropped."""


class GlsRequest(UnabsorbedFields, MarginFields, ModelRequest):
    """Generalised least squares

    Least squares for errors whose variance changes with the regressors, that follow an AR(1) process, or whose
    covariance is known.
    """

    model_config = example(data="example:engel", formula="foodexp ~ income", structure="heteroskedastic")

    structure: Literal["heteroskedastic", "ar1", "known"] = "heteroskedastic"
    """`heteroskedastic`: the log variance is linear in the terms. `ar1`: iterated Prais-Winsten, along `time`.
    `known`: `error_covariance`."""
    cochrane_orcutt: bool = False
    """With `ar1`: drop the first period, which Prais-Winsten rescales."""
    error_covariance: list[list[float]] | None = Field(None, max_length=5000)
    """With `known`: the errors' covariance up to scale, with a row and a column for each row of the data."""


class QuantileRequest(UnabsorbedFields, MarginFields, ModelRequest):
    """Quantile regression

    A conditional quantile of the outcome, solved exactly. The median is least absolute deviations.
    """

    model_config = example(data="example:engel", formula="foodexp ~ income", quantile=0.9)

    quantile: float = Field(0.5, gt=0, lt=1)
    """The share of the outcome's distribution that lies below the fit."""
    vcov: Literal["classical", "robust", "cluster", "hac", "driscoll_kraay", "conley"] | None = None
    """`classical` and `robust` both give the default, Hendricks and Koenker's sandwich. The others keep its density."""


class NonlinearRequest(UnabsorbedFields, ModelRequest):
    """Nonlinear least squares

    Any expression in parameters and data, fitted with exact derivatives, under squared errors or another power.
    """

    model_config = example(data="example:engel", formula="foodexp ~ a * income^b", start={"a": 1, "b": 1})

    formula: str
    """`outcome ~ expression`, as in `y ~ a * exp(b * x)`. The right side is arithmetic, with no implied intercept."""
    start: dict[str, float] = Field(min_length=1, max_length=100)
    """Each parameter, with the value from which the search starts. Every other name is a column."""
    power: float = 2
    """The loss is the sum of abs(e)^power, for a power from 1 to 100."""
