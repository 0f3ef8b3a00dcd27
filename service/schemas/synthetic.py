"""The request of /v1/causal/synthetic-control."""

from typing import Literal

from pydantic import Field

from estimators.causal.synthetic.estimate import MOST_PLACEBOS
from service.schemas.base import Schema, example
from service.schemas.causal import OutcomeField
from service.schemas.shared import BootstrapField, DataRequest, FitFields, LevelFields, PanelFields, PlotsField


class SyntheticFields(Schema):
    first_treated: str
    """The column of the one period in which treatment starts. Null means never, and so does 0 where 0 is no period."""
    method: Literal["synthetic_did", "synthetic_control"] = "synthetic_did"
    """`synthetic_did` matches the treated up to a constant, and weights the earlier periods too. `synthetic_control`
    matches their level."""
    placebos: int | None = Field(None, ge=0, le=MOST_PLACEBOS)
    """How many to draw. The default is every control for one treated entity, and 200 for several."""
    seed: int = Field(0, ge=0, lt=2**63)
    """For the placebos that are drawn."""


class SyntheticControlRequest(
    PlotsField, BootstrapField, FitFields, LevelFields, SyntheticFields, PanelFields, OutcomeField, DataRequest
):
    """Synthetic control

    The effect on one or a few entities that are treated from one date on, against the weighted average of the others
    that tracked them before. Inference comes from placebos.
    """

    model_config = example(
        data="example:tobacco", outcome="packs", entity="region", time="year", first_treated="tax_year"
    )
