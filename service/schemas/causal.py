"""Requests under /v1/causal."""

from typing import Annotated, Literal

from pydantic import Field

from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import (
    BootstrapField,
    DataRequest,
    FitFields,
    LevelFields,
    PanelFields,
    PredictField,
    TimeFields,
    VcovFields,
    WeightFields,
)


class OutcomeField(Schema):
    outcome: str
    """A column, or an expression such as `log(wage)`."""


class GroupFields(Schema):
    treated: str
    """A 0/1 column, or a comparison, that marks the treated group both before and after."""
    post: str
    """A 0/1 column, or a comparison, that marks the periods after the treatment in both groups."""


class AdoptionFields(Schema):
    first_treated: str
    """The column of each entity's first treated period. Null means never, and so does 0 where 0 is no period."""
    method: Literal["callaway_santanna", "sun_abraham", "twfe"] = "callaway_santanna"
    """Two-way effects (`twfe`) mislead when effects differ by cohort; the other two do not."""
    control: Literal["never", "not_yet"] = "never"
    """Under `callaway_santanna`, `not_yet` adds the cohorts that are untreated in both periods compared."""
    window: list[Annotated[int, Field(ge=-(10**9), le=10**9)]] | None = Field(None, min_length=1, max_length=5000)
    """The first and last event time to report, such as `[-3, 3]`. A list of any other length names each one."""


class TreatmentFields(BootstrapField, FitFields, LevelFields, VcovFields, WeightFields):
    covariates: OneOrMore[str] | None = Field(None, max_length=1000)
    """Columns, or terms as a formula writes them: `C(region)`, `age^2`."""


class DidRequest(PredictField, TreatmentFields, TimeFields, GroupFields, OutcomeField, DataRequest):
    """Difference in differences

    The four means of two groups before and after, and the regression that gives their inference. Errors are robust
    or, given `entity`, clustered by it.
    """

    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. Per-row output lines up with the input rows, and is null where one was dropped."""

    model_config = example(
        data="example:training", outcome="earnings", treated="enrolled", post="after", entity="worker"
    )


class EventStudyRequest(TreatmentFields, AdoptionFields, PanelFields, OutcomeField, DataRequest):
    """Event study

    The effects of a treatment that entities adopt at different times: by the periods since adoption, by cohort and
    overall, with a test of parallel trends beforehand.
    """

    include: OneOrMore[Literal["covariance", "plots"]] | None = None
    """More to return."""

    model_config = example(
        data="example:rollout", outcome="sales", entity="store", time="year", first_treated="first_year"
    )
