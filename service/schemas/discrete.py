"""Requests under /v1/discrete."""

from typing import Literal

from pydantic import Field

from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import LinearRequest, MarginFields, ModelRequest

_VOTE = "vote ~ party_id + age + age^2 + education + income"


class LpmRequest(LinearRequest):
    """Linear probability model

    Least squares on a 0/1 outcome, with robust errors by default, and a count of the fitted values outside [0, 1].
    """

    model_config = example(data="example:election", formula=_VOTE)

    method: Literal["ols", "wls"] = "ols"
    """`wls` refits with weights 1 / (p (1 - p)) from the OLS fit."""


class SeparatedField(Schema):
    separated: Literal["refuse", "drop"] = "refuse"
    """`drop` leaves out the rows that some terms predict perfectly, and gives those terms null rows."""


class BinaryChoiceRequest(SeparatedField, MarginFields, ModelRequest):
    method: Literal["ml", "nls"] = "ml"
    """Maximum likelihood, or nonlinear least squares, which is best used with `vcov` set to `robust`."""
    threshold: float = Field(0.5, gt=0, lt=1)
    """The classification table predicts a one at this probability or above."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "effects", "plots"]] | None = None
    """More to return. Per-row output lines up with the input rows, and is null where one was dropped."""


class LogitRequest(BinaryChoiceRequest):
    """Logit

    A 0/1 outcome with logistic probabilities: odds ratios, absorbed effects, margins, and the Wald, LR and LM tests.
    """

    model_config = example(
        data="example:election", formula=_VOTE, margins="average", hypotheses=["education = 0, income = 0"]
    )


class ProbitRequest(BinaryChoiceRequest):
    """Probit

    A 0/1 outcome with normal probabilities: absorbed effects, margins, and the Wald, LR and LM tests.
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


class MultinomialRequest(MarginFields, ModelRequest):
    """Multinomial logit

    An outcome whose levels have no order: the log odds of each against a reference, and the probability of each.
    """

    model_config = example(data="example:commute", formula="mode ~ income + km", where="chosen == 1", margins="average")

    reference: bool | int | float | str | None = None
    """The level that the others are compared with. The default is the first in sorted order."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. `fitted` is the probability of the observed level, and `residuals` are one less it."""


class ConditionalLogitRequest(ModelRequest):
    """Conditional logit

    A 0/1 outcome given its total in each group: a choice among alternatives, or a logit with fixed effects that has
    no bias in short panels.
    """

    model_config = example(data="example:commute", formula="chosen ~ cost + minutes + mode", group="person")

    group: str
    """The column that ties together the alternatives of one choice, or the periods of one entity.
    `person^trip` combines two."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. `fitted` is a row's probability of a one, given its group's total."""


class FractionalRequest(MarginFields, ModelRequest):
    """Fractional logit and probit

    The mean of a share in [0, 1], by quasi-likelihood, with robust errors.
    """

    model_config = example(data="example:election", formula="I(news_days / 7) ~ age + education", margins="average")

    link: Literal["logit", "probit"] = "logit"
    """The curve that the mean follows: the logistic or the normal distribution function."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. Per-row output lines up with the input rows, and is null where one was dropped."""


class CountRequest(MarginFields, ModelRequest):
    offset: str | None = None
    """An expression on the log scale, whose coefficient is one: `log(population)`."""
    drop_singletons: bool | None = None
    """Whether to drop rows that are alone in a level of an absorbed effect. The default is true."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "effects", "plots"]] | None = None
    """More to return. Per-row output lines up with the input rows, and is null where one was dropped."""


class PoissonRequest(SeparatedField, CountRequest):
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
