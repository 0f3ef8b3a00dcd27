"""Requests for dynamic panel GMM and Fama-MacBeth regressions, under /v1/panel."""

from typing import Annotated, Literal

from pydantic import Field

from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import (
    BootstrapField,
    DataRequest,
    FitFields,
    LevelFields,
    MarginFields,
    PanelFields,
    PredictField,
    WeightFields,
)


class TermsField(Schema):
    formula: str
    """`outcome ~ terms`, in levels, as in `sales ~ L(sales, 1) + price`."""


class GmmVariable(Schema):
    variable: str
    """A column or an expression. A term that is made from it no longer instruments itself."""
    lags: list[Annotated[int, Field(ge=0, le=10**6)] | None] = Field([2, None], min_length=2, max_length=2)
    """The first and the last lag, or null for all. Start at 2 if the variable is endogenous, and at 1 if it is
    predetermined."""


class DynamicRequest(BootstrapField, FitFields, LevelFields, PanelFields, TermsField, DataRequest):
    """Dynamic panel GMM

    Arellano and Bond's difference GMM and Blundell and Bond's system GMM, for a lagged outcome beside entity effects
    when there are many entities and few periods. With Windmeijer's errors, Hansen's J and tests of serial correlation.
    """

    gmm: list[GmmVariable] | None = Field(None, max_length=100)
    """The variables that are instrumented by their own lags. The outcome always is, from lag 2 unless it is listed."""
    method: Literal["difference", "system"] = "difference"
    """`system` adds the equations in levels, instrumented by lagged differences."""
    steps: int = Field(2, ge=1, le=2)
    """Two steps have Windmeijer's errors, and one has robust errors."""
    collapse: bool = False
    """One instrument a lag, in place of one a lag and period."""
    time_effects: bool = False
    """Adds a dummy for each period."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. Per-row output is in differences or, under `system`, in levels."""

    model_config = example(
        data="example:grunfeld",
        formula="log(invest) ~ L(log(invest), 1) + log(value)",
        entity="firm",
        time="year",
        gmm=[{"variable": "log(invest)", "lags": [2, 4]}],
        collapse=True,
    )


class FamaMacbethRequest(
    BootstrapField,
    MarginFields,
    PredictField,
    FitFields,
    LevelFields,
    WeightFields,
    PanelFields,
    TermsField,
    DataRequest,
):
    """Fama-MacBeth

    A regression across the entities in each period. The estimates are the means of the periods' own, and their errors
    come from how those vary, so they allow for shocks that all entities share.
    """

    vcov: Literal["classical", "hac"] | None = None
    """`classical`, the default, takes the periods' estimates as independent. `hac` lets them be serially correlated."""
    hac_lags: int | None = Field(None, ge=0, le=10**9)
    """Lags of the `hac` kernel. The default is floor(4 (T/100)^(2/9))."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "periods", "plots"]] | None = None
    """More to return. `periods` lists each period's estimates."""

    model_config = example(data="example:grunfeld", formula="invest ~ value + capital", entity="firm", time="year")
