"""The request of /v1/causal/discontinuity."""

from typing import Literal

from pydantic import Field

from estimators.causal.regression_discontinuity.estimate import HIGHEST_ORDER
from estimators.causal.regression_discontinuity.local import Kernel
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.causal import OutcomeField
from service.schemas.shared import BootstrapField, DataRequest, FitFields, LevelFields, TimeFields


class CutoffFields(Schema):
    running: str
    """The column, or expression, whose passing the cutoff changes the treatment."""
    cutoff: float = 0.0
    """Rows at it count as above it."""
    treatment: str | None = None
    """What was received, where the cutoff only makes that likelier. The design is then fuzzy."""
    covariates: OneOrMore[str] | None = Field(None, max_length=1000)
    """Columns, or terms as a formula writes them, that the treatment cannot change. They only add precision."""
    order: int = Field(1, ge=0, le=HIGHEST_ORDER)
    """Of the polynomial on each side."""
    kernel: Kernel = "triangular"
    """How a row's weight falls with its distance from the cutoff."""
    bandwidth: float | None = Field(None, gt=0)
    """How far from the cutoff rows are used. The default has the least mean squared error."""
    bias_bandwidth: float | None = Field(None, gt=0)
    """The same, for the estimate of the bias. It defaults to a given `bandwidth`, and is otherwise chosen."""
    cluster: OneOrMore[str] | None = Field(None, max_length=1)
    """A column to cluster by. Without it, each row's variance comes from its nearest neighbours."""
    weights: str | None = None
    """A column of weights, which multiply the kernel's. Zero drops the row."""
    weight_type: Literal["analytic", "probability"] | None = None
    """The two give the same answer."""


class DiscontinuityRequest(BootstrapField, FitFields, LevelFields, TimeFields, CutoffFields, OutcomeField, DataRequest):
    """Regression discontinuity

    The jump in an outcome where a running variable passes a cutoff, from a local polynomial on each side. It chooses
    the bandwidth, corrects the bias, and tests for sorting at the cutoff.
    """

    include: OneOrMore[Literal["covariance", "plots"]] | None = None
    """More to return."""

    model_config = example(data="example:scholarship", outcome="earnings", running="score", cutoff=60)
