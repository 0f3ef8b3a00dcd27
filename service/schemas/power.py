"""The request of /v1/statistics/power."""

from pydantic import Field

from estimators.core.records import Alternative
from service.schemas.base import Schema, example


class PowerRequest(Schema):
    """Power and sample size

    For a comparison of two arms of equal size: give two of `effect`, `nobs` and `power`, to get the third.
    """

    effect: float | None = None
    """The treated arm's mean, or proportion, less the control's."""
    nobs: float | None = Field(None, gt=0)
    """Rows in each arm."""
    power: float | None = Field(None, gt=0, lt=1)
    """The chance that the test finds the effect, such as 0.8."""
    std_dev: float | None = Field(None, gt=0)
    """The outcome's standard deviation within an arm. The default is 1."""
    baseline: float | None = Field(None, gt=0, lt=1)
    """The control's proportion, for an outcome of 0 or 1."""
    cluster_size: float | None = Field(None, ge=1)
    """Rows in a cluster, where whole clusters are assigned."""
    icc: float | None = Field(None, ge=0, le=1)
    """The correlation of two rows of one cluster. The default is 0."""
    level: float = Field(0.95, gt=0, lt=1)
    """One less the size of the test."""
    alternative: Alternative = "two_sided"
    """The test's alternative. Under `less`, an effect that is solved for is negative."""

    model_config = example(baseline=0.1, effect=0.02, power=0.8)
