"""The request of /v1/causal/treatment-effect."""

from typing import Literal

from pydantic import Field

from estimators.causal.observational.treatment_effect import MOST_NEIGHBOURS
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.causal import OutcomeField
from service.schemas.shared import BootstrapField, DataRequest, FitFields, LevelFields, TimeFields


class SelectionFields(Schema):
    treatment: str
    """A 0/1 column, or a comparison such as `plan == 'premium'`."""
    covariates: OneOrMore[str] | None = Field(None, max_length=1000)
    """All that drives both the treatment and the outcome, fixed before the treatment: `age`, `C(region)`, `age^2`."""
    estimand: Literal["ate", "att"] = "ate"
    """The average effect over all rows, or over the treated."""
    method: Literal["doubly_robust", "weighting", "regression", "matching"] = "doubly_robust"
    """`doubly_robust` is right if either the logit of the treatment or the regression of the outcome is."""
    trim: float | None = Field(None, ge=0, lt=0.5)
    """0.1 drops the rows whose propensity score lies outside [0.1, 0.9], and refits once."""
    neighbours: int = Field(1, ge=1, le=MOST_NEIGHBOURS)
    """Under `matching`: how many of the nearest rows of the other arm to use, with all ties."""
    bias_correction: bool = False
    """Under `matching`: adjust by regression for what differences the matches leave."""
    cluster: OneOrMore[str] | None = Field(None, max_length=3)
    """One to three columns to cluster by. Not under `matching`."""
    weights: str | None = None
    """A column of sampling weights. Zero drops the row. Not under `matching`."""
    weight_type: Literal["probability"] | None = None
    """Weights are always sampling weights here."""


class TreatmentEffectRequest(
    BootstrapField, FitFields, LevelFields, TimeFields, SelectionFields, OutcomeField, DataRequest
):
    """Treatment effect from observational data

    The average effect of a treatment that is as good as random given the covariates: doubly robust, or by weighting,
    regression or matching, with the balance and the overlap of the two arms.
    """

    include: OneOrMore[Literal["propensity", "plots"]] | None = None
    """More to return. `propensity` lines up with the input rows, and is null where one was dropped."""

    model_config = example(
        data="example:course",
        outcome="earnings",
        treatment="enrolled",
        covariates=["age", "schooling", "region", "earnings_before"],
    )
