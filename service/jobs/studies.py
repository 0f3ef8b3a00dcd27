"""From a request to a study, and a study as a task."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import msgspec

from estimators.core.display.plain import to_json
from estimators.data.subtables import excerpt
from estimators.data.table import Table
from estimators.errors import InvalidRequest
from estimators.simulation import Estimator, Study, parse_process, replicate, statistic, summarise
from estimators.simulation.draws import Draws, concatenate
from estimators.simulation.own_data import OwnData
from service.analyses.analysis import Analysis
from service.catalogue import find_analysis
from service.jobs.packed_draws import pack, unpack
from service.jobs.plan import Plan, read_plan
from service.jobs.task import Block, Payloads
from service.schemas.base import TABLE_FIELDS
from service.schemas.simulations import EstimatorRequest, SimulationRequest, StatisticRequest
from service.schemas.validation import validate

_PANEL = {"entity": "entity", "time": "time"}


def study_of(plan: Plan, table: Table | None) -> Study:
    request = validate(SimulationRequest, plan.request)
    assert request.seed is not None
    order = _PANEL if request.periods is not None else {}
    own, sizes = None, request.sample_sizes
    if table is not None:
        own = OwnData(table, request.entity, request.time, request.frequency, request.resample)
        order = request.model_dump(include={"entity", "time", "frequency"}, exclude_none=True)
        sizes = sizes or [own.size]
    process = parse_process(request.process or (), request.periods, request.burn_in, own)
    estimators = [_estimator(entry, f"estimators.{index}.", order) for index, entry in enumerate(request.estimators)]
    return Study(process, estimators, sizes or (), request.replications, request.seed, plan.slow)


class StudyTask:
    def __init__(self, plan: Plan, table: Table | None) -> None:
        self._plan = plan
        self._table = table
        self._study = study_of(plan, table)
        self.lanes = dict.fromkeys(self._study.sample_sizes, self._study.replications)

    def cut(self, lane: int, start: int, count: int) -> int:
        step = self._study.batch_size(lane)
        return start + max(count // step, 1) * step

    def portable(self, block: Block, every_column: bool) -> Callable[[], bytes]:
        table = self._table and excerpt(self._table, None, None if every_column else self._plan.request)
        return partial(_replicated, msgspec.json.encode(self._plan), table, block)

    def combine(self, payloads: Payloads) -> bytes:
        study = self._study

        def draws(size: int) -> Draws:
            return concatenate(map(unpack, payloads(size)), study.replications, study.most_quantities)

        return to_json(summarise(study, draws))


def _replicated(plan: bytes, table: Table | None, block: Block) -> bytes:
    study = _study_without_data(plan) if table is None else study_of(read_plan(plan), table)
    return pack(replicate(study, block.lane, block.start, block.stop))


@lru_cache(maxsize=32)
def _study_without_data(plan: bytes) -> Study:
    return study_of(read_plan(plan), None)


def _estimator(entry: EstimatorRequest, prefix: str, order: Mapping[str, Any]) -> Estimator:
    """`order` has the fields that order the sample's rows."""
    fields = dict(entry.model_extra or {})
    if entry.analysis == "statistic":
        expression = validate(StatisticRequest, fields, prefix).expression
        return Estimator(entry.label, lambda table, _: statistic(table, expression, **order), entry.truth)
    analysis = find_analysis(entry.analysis, f"{prefix}analysis")
    if not analysis.takes_data:
        raise InvalidRequest(f"{analysis.path} takes no data. Choose one that does.", field=f"{prefix}analysis")
    _refuse_unused(fields, prefix)
    fields = _in_order(analysis, fields, order)
    arguments = analysis.arguments(validate(analysis.schema, fields | {"data": "sample"}, prefix))
    return Estimator(entry.label, partial(_fit, analysis, arguments), entry.truth, arguments.get("level", 0.95))


def _in_order(analysis: Analysis, fields: dict[str, Any], order: Mapping[str, str]) -> dict[str, Any]:
    """The entity and time are filled in, so that no lag runs from one entity into the next."""
    entity = order.get("entity")
    if not _PANEL.keys() <= analysis.schema.model_fields.keys() or fields.get("entity", entity) != entity:
        return fields
    # An entity that the user did not name must not change the default errors.
    unasked = entity is not None and not any(map(fields.get, ("entity", "vcov", "cluster")))
    return {**order, **fields, **(analysis.with_a_panel if unasked else {})}


def _refuse_unused(fields: Mapping[str, Any], prefix: str) -> None:
    for name in (*TABLE_FIELDS, "read"):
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
