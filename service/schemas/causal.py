"""Requests under /v1/causal."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from estimators.data.calendar import Frequency
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import (
    BootstrapField,
    DataRequest,
    FitFields,
    LevelFields,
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


_EventTime: TypeAlias = Annotated[int, Field(ge=-(10**9), le=10**9)]


class AdoptionFields(Schema):
    entity: str | None = None
    """The column that tells the units of the panel apart. In repeated cross sections it is optional, and clusters."""
    time: str
    """The column of periods or dates."""
    frequency: Frequency | None = None
    """The step between periods, where `time` alone does not settle it."""
    first_treated: str | None = None
    """The column of each entity's first treated period. Null means never, and so does 0 where 0 is no period."""
    treatment: str | None = None
    """In place of `first_treated`: a 0/1 column, or a comparison, that stays on once on."""
    method: Literal["callaway_santanna", "sun_abraham", "twfe", "imputation"] = "callaway_santanna"
    """`twfe` misleads when effects differ by cohort; the others do not."""
    control: Literal["never", "not_yet"] = "never"
    """Under `callaway_santanna`, `not_yet` adds the cohorts that are untreated in both periods compared."""
    base: _EventTime | Annotated[list[_EventTime], Field(min_length=1, max_length=5000)] | None = None
    """The event time, or in a regression the times, that the others are measured against: -1. Under
    `callaway_santanna`, later ones count as anticipation."""
    window: list[_EventTime] | None = Field(None, min_length=1, max_length=5000)
    """The first and last event time to report, such as `[-3, 3]`. A list of any other length names each one."""
    bin: bool = False
    """Under `twfe` and `sun_abraham`: event times beyond `window` join its ends."""
    absorb: OneOrMore[str] | None = Field(None, max_length=100)
    """Under the regressions and `imputation`: further intercepts and slopes, as in `region^year` or `state[year]`."""
    repeated_cross_sections: bool = False
    """Under `callaway_santanna`: each period has new rows."""
    uniform: bool = False
    """Adds a band that covers all the reported event times at once."""
    seed: int | None = Field(None, ge=0, lt=2**63)
    """Of the draws behind the `uniform` band. It is 0 by default, so a request always gets the same band."""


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


class EventStudyRequest(TreatmentFields, AdoptionFields, OutcomeField, DataRequest):
    """Event study

    The effects of a treatment that entities adopt at different times: by the periods since adoption, by cohort and
    overall, with a test of parallel trends beforehand.
    """

    include: OneOrMore[Literal["covariance", "plots"]] | None = None
    """More to return."""

    model_config = example(
        data="example:rollout", outcome="sales", entity="store", time="year", first_treated="first_year"
    )
