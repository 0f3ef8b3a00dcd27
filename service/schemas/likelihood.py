"""Requests under /v1/likelihood."""

from typing import Literal

from pydantic import Field

from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import (
    BootstrapField,
    DataRequest,
    FitFields,
    LevelFields,
    ModelRequest,
    TimeFields,
    VcovFields,
    WeightFields,
)


class ParametersField(Schema):
    at: dict[str, float] | None = Field(None, max_length=5000)
    """Parameter values at which to give the likelihood, score and information. The rest stay at their estimates."""


class LikelihoodDistributionRequest(
    ParametersField, BootstrapField, FitFields, LevelFields, VcovFields, WeightFields, TimeFields, DataRequest
):
    """Fit a distribution

    Maximum likelihood for one variable, with the information matrix, the Cramér-Rao bound, and the Wald, LR and LM
    tests.
    """

    model_config = example(
        data="example:election", variable="vote", distribution="bernoulli", hypotheses=["p = 0.45"], at={"p": 0.45}
    )

    variable: str
    """A column, or an expression such as `log(wage)`."""
    distribution: Literal["bernoulli", "normal", "poisson", "exponential"] = "bernoulli"
    """Their parameters are `p`; `mu` and `sigma2`; `lambda`; and `rate`."""
    include: OneOrMore[Literal["covariance", "plots"]] | None = None
    """More to return."""


class LikelihoodRegressionRequest(ParametersField, ModelRequest):
    """Regression with normal errors

    Maximum likelihood for the coefficients and `sigma2`, with the information matrix, the Cramér-Rao bound, and the
    Wald, LR and LM tests.
    """

    model_config = example(data="example:grunfeld", formula="invest ~ value + capital", hypotheses=["capital = 0.2"])

    margins: Literal["average", "mean"] | None = None
    """Each variable's effect on the outcome: averaged over the rows, or with every variable at its mean."""
    change: float | None = None
    """Margins give the effect of a step of this size, in place of the derivative."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. Per-row output lines up with the input rows, and is null where one was dropped."""


class LikelihoodCustomRequest(
    BootstrapField, FitFields, LevelFields, VcovFields, WeightFields, TimeFields, DataRequest
):
    """A likelihood of your own

    Maximises any log-likelihood that you write for one row, with exact derivatives, every covariance, and the Wald, LR
    and LM tests.
    """

    model_config = example(
        data="example:spells",
        let=["rate = exp(a + b * coached)"],
        log_likelihood="found * log(rate * k * weeks^(k - 1)) - rate * weeks^k",
        start={"a": 0, "b": 0, "k": 1},
        hypotheses=["k = 1"],
    )

    log_likelihood: str
    """The log-likelihood of one row, as an expression in parameters, columns and the names of `let`."""
    start: dict[str, float] = Field(min_length=1, max_length=100)
    """Each parameter, with the value from which the search starts."""
    let: OneOrMore[str] | None = Field(None, max_length=100)
    """Named parts, in order, which may hold parameters: `mu = exp(a + b * x)`."""
    include: OneOrMore[Literal["covariance", "plots"]] | None = None
    """More to return."""
