"""The request of /v1/causal/experiment."""

from typing import Annotated

from pydantic import Field

from estimators.causal.randomised.experiment import MOST_PERMUTATIONS
from estimators.causal.randomised.metrics import MOST_OUTCOMES
from estimators.core.inference.adjust import Adjustment
from estimators.formula.arms import MOST_ARMS
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import BootstrapField, DataRequest, LevelFields, PlotsField, TimeFields


class RatioMetric(Schema):
    name: str = Field(min_length=1, max_length=200)
    """What the result calls it."""
    numerator: str
    """A column or an expression, which is summed over an arm."""
    denominator: str
    """A column or an expression, whose sum divides that one."""


class ArmFields(Schema):
    outcomes: OneOrMore[str] | None = Field(None, max_length=MOST_OUTCOMES)
    """Columns or expressions. Each drops only its own missing rows."""
    treatment: str
    """A column with two or more arms."""
    control: bool | int | float | str | None = None
    """The arm that the others are compared with. The default is the first sorted arm."""
    ratios: list[RatioMetric] | None = Field(None, max_length=MOST_OUTCOMES)
    """More outcomes, each the ratio of an arm's two sums, such as orders per visit."""
    covariates: OneOrMore[str] | None = Field(None, max_length=1000)
    """Columns or terms that were fixed before the assignment, such as last month's outcome. They shrink the errors."""
    cluster: OneOrMore[str] | None = Field(None, max_length=3)
    """What was assigned, if not the rows: one to three columns. Without it, errors are HC2."""
    shares: dict[str, Annotated[float, Field(gt=0)]] | None = Field(None, max_length=MOST_ARMS)
    """The planned share of each arm, for the test of the sample ratio. The default is equal shares."""
    adjust: Adjustment = "none"
    """Adds `adjusted_p_value`, over all the rows of `effects`."""
    permutations: int | None = Field(None, ge=1, le=MOST_PERMUTATIONS)
    """Adds `permutation_p_value`, from this many other assignments, such as 9999."""
    strata: str | None = None
    """The column within whose levels the arms were assigned. Only `permutations` uses it."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Of the permutations."""


class ExperimentRequest(PlotsField, BootstrapField, LevelFields, TimeFields, ArmFields, DataRequest):
    """Randomised experiment

    The effect and the lift of each arm on each outcome or ratio, adjusted for covariates, with p-values that allow for
    their number, and a check that the arms are as large as planned.
    """

    model_config = example(
        data="example:checkout",
        outcomes=["spend", "orders"],
        treatment="variant",
        control="control",
        covariates=["spend_before"],
        ratios=[{"name": "orders_per_visit", "numerator": "orders", "denominator": "visits"}],
        adjust="holm",
    )
