"""Calls as tasks: one unit for an analysis, a table or a derivation, and many for a batch or a pairs bootstrap."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from estimators.batches.batch import Batch
from estimators.core.pairs.draws import PairsDraws, is_pairs
from estimators.core.pairs.summary import with_pairs
from estimators.data.subtables import excerpt
from service.analyses.calls import Call, Product, Reserved, Tables
from service.analyses.single import AnalysisCall
from service.batches.call import BatchCall
from service.catalogue import find_analysis
from service.derive.call import DeriveCall
from service.derive.inputs import SavedInputs
from service.jobs.packed_records import pack_record, unpack_record
from service.jobs.plan import Plan
from service.jobs.task import Block, Payloads, Task
from service.tables.call import TableCall

# Stores the models or the dataset of a product, and returns what is left of it, packed.
Keep: TypeAlias = Callable[[Product], bytes]

_FIT, _DRAWS = 0, 1


def call_of(plan: Plan) -> Call:
    """The limits were checked when the job was made."""
    if plan.path == BatchCall.path:
        return BatchCall(plan.request, most_fits=2**62)
    if plan.path == TableCall.path:
        return TableCall(plan.request, plan.provenance.stored if plan.provenance else None)
    if plan.path == DeriveCall.path:
        return DeriveCall(plan.request, plan.inputs)
    return AnalysisCall(find_analysis(plan.path, "analysis"), plan.request)


def saved_inputs(call: Call) -> SavedInputs | None:
    """What a call's job must hold beside its tables."""
    return call.inputs().saved() if isinstance(call, DeriveCall) else None


def call_task(call: Call, plan: Plan, tables: Tables, keep: Keep) -> Task:
    assert plan.form is not None and plan.reserved is not None
    if isinstance(call, BatchCall):
        return _BatchTask(call, plan.reserved, call.work(tables, plan.form, plan.reserved), keep)
    if isinstance(call, AnalysisCall) and is_pairs(arguments := call.arguments(tables, plan.form, plan.reserved)):
        draws = PairsDraws(call.analysis.function, tables["data"], arguments)
        return _PairsTask(_OneUnit(plan, tables, keep), draws, arguments.get("level", 0.95))
    return _OneUnit(plan, tables, keep)


@dataclass(frozen=True)
class _OneUnit:
    plan: Plan
    tables: Tables
    keep: Keep

    @property
    def lanes(self) -> Mapping[int, int]:
        return {_FIT: 1}

    def cut(self, lane: int, start: int, count: int) -> int:
        return 1

    def portable(self, block: Block, every_column: bool) -> Callable[[], bytes]:
        return partial(_compute, self.plan, self.excerpts(every_column))

    def excerpts(self, every_column: bool) -> Tables:
        request = None if every_column else self.plan.request
        return {field: excerpt(table, None, request) for field, table in self.tables.items()}

    def combine(self, payloads: Payloads) -> bytes:
        return self.keep(unpack_record(next(payloads(_FIT))))


@dataclass(frozen=True)
class _PairsTask:
    fit: _OneUnit
    draws: PairsDraws
    level: float

    @property
    def lanes(self) -> Mapping[int, int]:
        return {_FIT: 1, _DRAWS: self.draws.total}

    def cut(self, lane: int, start: int, count: int) -> int:
        return 1 if lane == _FIT else self.draws.cut(start, count)

    def portable(self, block: Block, every_column: bool) -> Callable[[], bytes]:
        if block.lane == _FIT:
            return partial(_fit_for_pairs, self.fit.plan, self.fit.excerpts(every_column))
        return partial(_packed, self.draws.portable(block.start, block.stop, every_column))

    def combine(self, payloads: Payloads) -> bytes:
        product, resampled = unpack_record(next(payloads(_FIT)))
        draws = np.concatenate([unpack_record(payload) for payload in payloads(_DRAWS)])
        result = with_pairs(product.result, draws, self.draws.seed, resampled, self.level)
        models = [model.describing(result) for model in product.models]
        return self.fit.keep(replace(product, result=result, models=models))


@dataclass(frozen=True)
class _BatchTask:
    call: BatchCall
    reserved: Reserved
    batch: Batch
    keep: Keep

    @property
    def lanes(self) -> Mapping[int, int]:
        return {_FIT: self.batch.total}

    def cut(self, lane: int, start: int, count: int) -> int:
        return self.batch.cut(start, count)

    def portable(self, block: Block, every_column: bool) -> Callable[[], bytes]:
        return partial(_packed, self.batch.portable(block.start, block.stop, every_column))

    def combine(self, payloads: Payloads) -> bytes:
        result = self.batch.combine(map(unpack_record, payloads(_FIT)))
        return self.keep(self.call.product(result, self.reserved))


def _packed(run: Callable[[], Any]) -> bytes:
    return pack_record(run())


def _compute(plan: Plan, tables: Tables) -> bytes:
    assert plan.form is not None and plan.reserved is not None
    return pack_record(call_of(plan).compute(tables, plan.form, plan.reserved))


def _fit_for_pairs(plan: Plan, tables: Tables) -> bytes:
    call, form, reserved = call_of(plan), plan.form, plan.reserved
    assert isinstance(call, AnalysisCall) and form is not None and reserved is not None
    result, resampled = PairsDraws(call.analysis.function, tables["data"], call.arguments(tables, form, reserved)).fit()
    return pack_record([call.product(result, tables, form, reserved), resampled])
