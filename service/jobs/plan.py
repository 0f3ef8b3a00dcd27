"""What is stored of a job's request."""

from typing import Any

import msgspec

from service.analyses.calls import Form, Reserved
from service.analyses.storing import Provenance
from service.derive.inputs import SavedInputs

SIMULATIONS = "simulations"


class Plan(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that rebuilds a job's task, but for the tables that it holds: `tables` names their fields.

    `path` is the endpoint's. A simulation has its seed in the `request`, and `slow` is what its trial found.
    A derivation has its models and limits in `inputs`.
    """

    request: dict[str, Any]
    slow: bool = False
    path: str = SIMULATIONS
    tables: list[str] = []
    form: Form | None = None
    reserved: Reserved | None = None
    provenance: Provenance | None = None
    inputs: SavedInputs | None = None


def read_plan(stored: bytes) -> Plan:
    return msgspec.json.decode(stored, type=Plan)
