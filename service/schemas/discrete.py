"""Requests under /v1/discrete."""

from typing import Literal

from pydantic import Field

from service.schemas.base import OneOrMore, example
from service.schemas.shared import LinearRequest, MarginFields, ModelRequest

_VOTE = "vote ~ party_id + age + age^2 + education + income"


class LpmRequest(LinearRequest):
    """Linear probability model

    Least squares on a 0/1 outcome, with robust errors by default, and a count of the fitted values outside [0, 1].
    """

    model_config = example(data="example:election", formula=_VOTE)

    method: Literal["ols", "wls"] = "ols"
    """`wls` refits with weights 1 / (p (1 - p)) from the OLS fit."""


class BinaryChoiceRequest(MarginFields, ModelRequest):
    method: Literal["ml", "nls"] = "ml"
    """Maximum likelihood, or nonlinear least squares, which is best used with `vcov` set to `robust`."""
    threshold: float = Field(0.5, gt=0, lt=1)
    """The classification table predicts a one at this probability or above."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. Per-row output lines up with the input rows, and is null where one was dropped."""


class LogitRequest(BinaryChoiceRequest):
    """Logit

    A 0/1 outcome with logistic probabilities: odds ratios, margins, and the Wald, LR and LM tests.
    """

    model_config = example(
        data="example:election", formula=_VOTE, margins="average", hypotheses=["education = 0, income = 0"]
    )


class ProbitRequest(BinaryChoiceRequest):
    """Probit

    A 0/1 outcome with normal probabilities: margins, and the Wald, LR and LM tests.
    """

    model_config = example(data="example:election", formula=_VOTE, margins="mean", at={"age": 40})


class OrderedRequest(MarginFields, ModelRequest):
    """Ordered logit and probit

    An outcome whose levels have an order but no scale: slopes and cuts, and the probability of each level.
    """

    model_config = example(data="example:election", formula="party_id ~ age + education + income", margins="average")

    link: Literal["logit", "probit"] = "logit"
    """The distribution of the latent error: logistic or normal."""
    levels: list[bool | int | float | str] | None = Field(None, max_length=1000)
    """The outcome's values from the lowest. Text needs it, unless its file gives it an order."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. `fitted` is the probability of the observed level, and `residuals` are generalised ones."""


class CountRequest(MarginFields, ModelRequest):
    offset: str | None = None
    """An expression on the log scale, whose coefficient is one: `log(population)`."""
    drop_singletons: bool | None = None
    """Whether to drop rows that are alone in a level of an absorbed effect. The default is true."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "effects", "plots"]] | None = None
    """More to return. Per-row output lines up with the input rows, and is null where one was dropped."""


class PoissonRequest(CountRequest):
    """Poisson regression

    An exponential mean for any outcome that is not negative, with an offset, absorbed effects, and robust errors by
    default.
    """

    model_config = example(data="example:election", formula="news_days ~ age + education | party_id")


class NegativeBinomialRequest(CountRequest):
    """Negative binomial regression

    Counts whose variance is m + alpha m^2, with an offset, absorbed effects, and a test against Poisson.
    """

    model_config = example(data="example:election", formula="news_days ~ age + education")
