"""Requests under /v1/censored."""

from typing import Literal

from pydantic import Field

from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import (
    BootstrapField,
    DataRequest,
    FitFields,
    LevelFields,
    MarginFields,
    ModelRequest,
    PlotsField,
    TimeFields,
    VcovFields,
    WeightFields,
)


class TobitRequest(MarginFields, ModelRequest):
    """Tobit

    A normal outcome that is censored at a lower limit, an upper one or both, such as hours of work at zero.
    """

    model_config = example(
        data="example:labour", formula="hours ~ education + age + children", lower=0, margins="average"
    )

    lower: float | str | None = None
    """A number, a column or an expression. A value at or below it is censored there. Give this, `upper` or both."""
    upper: float | str | None = None
    """A number, a column or an expression. A value at or above it is censored there."""
    response: Literal["observed", "latent", "uncensored", "probability"] = "observed"
    """What margins and predictions are of: the mean of the censored outcome, that of the latent one, the mean given no
    censoring, or the probability of no censoring."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. `fitted` is the mean of the censored outcome, whatever the `response`."""


class SelectionRequest(MarginFields, ModelRequest):
    """Heckman's selection model

    An outcome that is seen only in the rows that a probit selects, such as the wage of those who work.
    """

    model_config = example(
        data="example:labour",
        formula="log(wage) ~ education + age",
        selection="I(hours > 0) ~ education + age + children + other_income",
    )

    formula: str
    """`outcome ~ terms`. They need values only in the selected rows."""
    selection: str
    """The formula of a probit, whose outcome is 1 where that of `formula` is seen. It should have a term of its own."""
    method: Literal["ml", "two_step"] = "ml"
    """Maximum likelihood, or least squares with the probit's inverse Mills ratio."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. `fitted` is the outcome's x'b, in the selected rows."""


class SpellFields(Schema):
    event: str
    """A column that is 1 where the spell ended and 0 where it was censored, or a condition: `status == 'dead'`."""
    entry: str | None = None
    """The time after which a row is at risk, on the clock of the duration. Without it, all are from the start."""


class CoxRequest(
    BootstrapField, FitFields, LevelFields, VcovFields, WeightFields, TimeFields, SpellFields, DataRequest
):
    """Cox regression

    How variables multiply the hazard of an event, whatever its course in time: hazard ratios, and a test that they
    are constant.
    """

    model_config = example(data="example:spells", formula="weeks ~ coached + age + benefit | region", event="found")

    formula: str
    """`duration ~ terms | strata`. Each combination of the strata has a baseline hazard of its own."""
    ties: Literal["efron", "breslow"] = "efron"
    """The rule for events at the same time. Efron's is the nearer to exact."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. `fitted` is a row's cumulative hazard, and `residuals` are martingale residuals."""


class SurvivalRequest(PlotsField, TimeFields, SpellFields, DataRequest):
    """Survival curves

    Kaplan and Meier's share of spells that last beyond each time, with medians and the log-rank test between groups.
    """

    model_config = example(data="example:spells", duration="weeks", event="found", by="coached")

    duration: str
    """The time at which a spell ended or was censored: a column, or an expression such as `end - start`."""
    by: OneOrMore[str] | None = Field(None, max_length=10)
    """Columns whose levels each get a curve."""
    weights: str | None = None
    """A column of whole numbers: how many spells each row stands for."""
    weight_type: Literal["frequency"] | None = None
    """Required with `weights`, since sampling weights are not taken."""
    level: float = Field(0.95, gt=0, lt=1)
    """The coverage of confidence intervals."""
