"""What is stored of a job's request."""

from typing import Any

import msgspec

from service.analyses.calls import Form, Reserved
from service.analyses.storing import Provenance

SIMULATIONS = "simulations"
_SENT = "(sent with the request)"


class Plan(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that rebuilds a job's task, but for the tables that it holds: `tables` names their fields.

    `path` is the endpoint's. A simulation has its seed in the `request`, and `slow` is what its trial found.
    """

    request: dict[str, Any]
    slow: bool = False
    path: str = SIMULATIONS
    tables: list[str] = []
    form: Form | None = None
    reserved: Reserved | None = None
    provenance: Provenance | None = None


def read_plan(stored: bytes) -> Plan:
    return msgspec.json.decode(stored, type=Plan)


def without_tables(fields: dict[str, Any]) -> dict[str, Any]:
    """A table's name stays."""
    sent = {name: _SENT for name in ("data", "predict") if not isinstance(fields.get(name), str | None)}
    models = fields.get("models")
    return fields | sent | ({"models": list(map(without_tables, models))} if isinstance(models, list) else {})
