"""From a request to a study."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import msgspec

from estimators.data.table import Table
from estimators.errors import InvalidRequest
from estimators.simulation import Estimator, Study, parse_process, statistic
from service.analyses.analysis import Analysis
from service.catalogue import find_analysis
from service.schemas.simulations import EstimatorRequest, SimulationRequest, StatisticRequest
from service.schemas.validation import validate

_PANEL = {"entity": "entity", "time": "time"}


class Plan(msgspec.Struct, frozen=True):
    """All that a worker needs to rebuild a study: the request, with its seed, and what the trial found."""

    request: dict[str, Any]
    slow: bool = False

    def study(self) -> Study:
        request = validate(SimulationRequest, self.request)
        assert request.seed is not None
        process = parse_process(request.process, request.periods, request.burn_in)
        estimators = [
            _estimator(entry, f"estimators.{index}.", panel=request.periods is not None)
            for index, entry in enumerate(request.estimators)
        ]
        return Study(process, estimators, request.sample_sizes, request.replications, request.seed, self.slow)


def read_plan(stored: bytes) -> Plan:
    return msgspec.json.decode(stored, type=Plan)


def _estimator(entry: EstimatorRequest, prefix: str, panel: bool) -> Estimator:
    fields = dict(entry.model_extra or {})
    if entry.analysis == "statistic":
        expression, order = validate(StatisticRequest, fields, prefix).expression, _PANEL if panel else {}
        return Estimator(entry.label, lambda table, _: statistic(table, expression, **order), entry.truth)
    analysis = find_analysis(entry.analysis, f"{prefix}analysis")
    if not analysis.takes_data:
        raise InvalidRequest(f"{analysis.path} takes no data. Choose one that does.", field=f"{prefix}analysis")
    _refuse_unused(fields, prefix)
    if panel:
        fields = _in_a_panel(analysis, fields)
    arguments = analysis.arguments(validate(analysis.schema, fields | {"data": "sample"}, prefix))
    return Estimator(entry.label, partial(_fit, analysis, arguments), entry.truth, arguments.get("level", 0.95))


def _in_a_panel(analysis: Analysis, fields: dict[str, Any]) -> dict[str, Any]:
    """The entity and time are filled in, so that no lag runs from one entity into the next."""
    if not _PANEL.keys() <= analysis.schema.model_fields.keys() or fields.get("entity", "entity") != "entity":
        return fields
    # An entity that the user did not name must not change the default errors.
    unasked = not any(map(fields.get, ("entity", "vcov", "cluster")))
    return _PANEL | fields | dict(analysis.with_a_panel if unasked else {})


def _refuse_unused(fields: Mapping[str, Any], prefix: str) -> None:
    for name in ("data", "read", "predict"):
        if name in fields:
            message = f"An estimator's only data is the simulated sample. Remove '{name}'."
            raise InvalidRequest(message, field=prefix + name)
    for name in ("store", "keep"):
        if fields.get(name):
            raise InvalidRequest(f"A study keeps only its draws. Remove '{name}'.", field=prefix + name)
    if fields.get("include") not in (None, [], "effects", ["effects"]):
        raise InvalidRequest("A study can include only 'effects'. Remove the rest.", field=f"{prefix}include")


def _fit(analysis: Analysis, arguments: Mapping[str, Any], table: Table, seed: int) -> Any:
    if "bootstrap" in arguments:
        # Each sample gets signs of its own.
        table.require_single()
        arguments = {**arguments, "bootstrap": {"seed": seed} | arguments["bootstrap"]}
    return analysis.run(table, arguments)
