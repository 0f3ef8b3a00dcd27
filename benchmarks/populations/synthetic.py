"""Panels in which entities follow a common shock to different degrees."""

from benchmarks.populations.study import PANEL, Study, covers, model, population

_PROCESS = (
    "first = ifelse(entity == 1, 9, 0); "
    "y = per_entity(normal()) + per_entity(normal()) * sin(time / 2) + normal() + 0.5 * (first > 0 and time >= first)"
)
_MODEL = model("causal/synthetic-control", outcome="y", first_treated="first", **PANEL)
_CHECKS = [covers(method, "att", method=method) for method in ("synthetic_did", "synthetic_control")]

STUDIES = [Study("Synthetic control", population(_PROCESS, 80, periods=12), _MODEL, _CHECKS, 400)]
SHORTFALLS = [Study("Synthetic control, ten entities", population(_PROCESS, 10, periods=12), _MODEL, _CHECKS, 500)]
