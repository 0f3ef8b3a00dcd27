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
