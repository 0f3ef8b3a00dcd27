"""Requests under /v1/panel."""

from typing import Literal

from service.schemas.base import OneOrMore, example
from service.schemas.shared import (
    BootstrapField,
    DataRequest,
    FitFields,
    FormulaField,
    LevelFields,
    MarginFields,
    PanelFields,
    PredictField,
    VcovFields,
    WeightFields,
)

_GRUNFELD = {"data": "example:grunfeld", "formula": "invest ~ value + capital", "entity": "firm", "time": "year"}


class PanelRequest(LevelFields, VcovFields, WeightFields, PanelFields, FormulaField, DataRequest):
    """The fields of every panel analysis."""


class PanelModelRequest(BootstrapField, MarginFields, FitFields, PanelRequest):
    """The fields of every panel model."""

    include: OneOrMore[Literal["covariance", "residuals", "fitted", "plots"]] | None = None
    """More to return. Per-row output lines up with the input rows, and is null where one was dropped."""


class AbsorbingRequest(PredictField, PanelModelRequest):
    """The fields of the panel models that absorb effects."""

    drop_singletons: bool | None = None
    """Whether to drop rows that are alone in a level of an effect. `pooled` does so by default, and `fixed-effects`
    does not."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "effects", "plots"]] | None = None  # type: ignore[assignment]
    """More to return. Per-row output lines up with the input rows, and is null where one was dropped."""


class PooledRequest(AbsorbingRequest):
    """Pooled least squares

    Least squares on all the rows, with errors clustered by entity.
    """

    model_config = example(**_GRUNFELD)


class BetweenRequest(PredictField, PanelModelRequest):
    """Between entities

    Least squares on one row of means for each entity.
    """

    model_config = example(**_GRUNFELD)


class FirstDifferenceRequest(PanelModelRequest):
    """First differences

    Least squares on the changes from one period to the next, with Wooldridge's test for serial correlation, which
    chooses between this and fixed effects. The intercept is a trend; `0 +` removes it.
    """

    model_config = example(**_GRUNFELD)


class FixedEffectsRequest(AbsorbingRequest):
    """Fixed effects

    The within estimator, which equals least squares with a dummy for each entity, each period or both.
    """

    effects: Literal["entity", "time", "both"] = "entity"
    """Which effects to absorb, besides any after `|`."""

    model_config = example(**_GRUNFELD, include=["effects"])


class RandomEffectsRequest(PredictField, PanelModelRequest):
    """Random effects

    Feasible generalised least squares with Swamy and Arora's variance components. Terms that never change within an
    entity are kept, on the assumption that the effects are uncorrelated with every term.
    """

    model_config = example(**_GRUNFELD)


class HausmanRequest(PanelRequest):
    """Fixed or random effects

    Both fits, Hausman's contrast of them and Mundlak's robust test, with a plain reading.
    """

    model_config = example(**_GRUNFELD)
