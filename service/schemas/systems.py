"""Requests under /v1/systems."""

from pydantic import Field

from estimators.systems.fitting import Method, SystemPart, SystemVcov
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import (
    BootstrapField,
    DataRequest,
    FitFields,
    LevelFields,
    TimeFields,
    VcovFields,
    WeightFields,
)

_MARKET = [
    {"name": "demand", "formula": "quantity ~ price + income"},
    {"name": "supply", "formula": "quantity ~ price + rainfall + input_cost"},
]


class EquationFields(Schema):
    name: str | None = Field(None, min_length=1, max_length=200)
    """How results and hypotheses call the equation: `supply.price`. The default is the outcome's name."""
    formula: str
    """`outcome ~ terms`, with endogenous and exogenous terms alike."""


class StructureFields(Schema):
    equations: list[EquationFields] = Field(min_length=1, max_length=100)
    """The structural equations. Two may share an outcome, as supply and demand do."""
    endogenous: OneOrMore[str] | None = Field(None, max_length=1000)
    """The variables that the system determines, besides the outcomes. Their lags are predetermined."""
    instruments: OneOrMore[str] | None = Field(None, max_length=1000)
    """Exogenous variables that stand in no equation, for a system with fewer equations than endogenous variables."""


class IdentificationRequest(StructureFields):
    """Identification of a system

    The order and rank conditions of each equation, from the equations alone, with the instruments that it can use.
    """

    model_config = example(equations=_MARKET, endogenous=["price"])


class SystemRequest(
    BootstrapField, FitFields, LevelFields, VcovFields, WeightFields, TimeFields, StructureFields, DataRequest
):
    """Simultaneous equations

    Fits a system by 2SLS, 3SLS, indirect least squares, SUR or OLS, with its reduced form and identification, and
    tests hypotheses across equations.
    """

    method: Method = "2sls"
    """`3sls` and `sur` use the correlation of the errors. `ils` needs exactly identified equations."""
    only: OneOrMore[str] | None = Field(None, max_length=100)
    """The names of the equations to estimate. The others still supply instruments."""
    vcov: SystemVcov | None = None
    """The covariance of the estimates. It defaults to `cluster` when that is given."""
    include: OneOrMore[SystemPart] | None = None
    """More to return: the covariance of all the coefficients, and each equation's residuals or fitted values."""

    model_config = example(
        data="example:market",
        equations=_MARKET,
        endogenous=["price"],
        method="3sls",
        hypotheses=["demand.price + supply.price = 0"],
    )
