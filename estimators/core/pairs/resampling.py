"""What the pairs bootstrap draws, and the table that a draw makes."""

import copy
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from estimators.arrays import Floats, Ints
from estimators.data.column import Column
from estimators.data.groups import Groups
from estimators.data.statistics import Remembered
from estimators.data.subtables import stack, subtable
from estimators.data.table import Table
from estimators.errors import InvalidRequest, Unbatchable
from estimators.formula.design import DesignSpec, group_term, select_rows
from estimators.formula.sample import Sample
from estimators.formula.syntax import Name, Names
from estimators.formula.terms import Term
from estimators.runtime.compiled import InInts, OutInts, kernel

# The drawn columns stand beside the user's own, which a formula or `where` may still read.
_DRAWN = {"cluster": "drawn cluster", "entity": "drawn entity", "group": "drawn group", "weights": "drawn weights"}
_UNROLLED = 4
_REFUSAL = "The pairs bootstrap draws {}, and {}."


class Resampling:
    """Units are the fit's clusters, or else its entities, groups or rows. One drawn twice counts as two."""

    def __init__(self, table: Table, options: Mapping[str, Any], sample: Sample) -> None:
        self._table = table
        self._rows = sample.rows
        # As in predict: a sum by group would otherwise double when its group is drawn twice.
        self._statistics = (sample.table.statistics or Remembered()).known
        self._columns = sample.table.names
        self._repeats: Floats | None = None
        self._units: Groups | None = None
        # The codes of the entities or groups, where a unit holds several.
        self._inside: dict[str, Ints] = {}
        spec, cluster, group = sample.spec, options.get("cluster") or (), options.get("group")
        ordered = spec.one_series or sample.scope.ordering.consulted or bool(sample.table.lagged)
        replaced = []
        if cluster or spec.entity is not None or group is not None:
            self._group(sample, cluster, group)
            replaced += ["group"] if group is not None else []
            replaced += ["cluster"] if cluster else []
            replaced += ["entity"] if ordered or spec.entity is not None else []
        elif ordered or spec.time is not None:
            cause = "these are ordered in time. Name an entity or a cluster to draw, or use vcov 'hac'"
            raise InvalidRequest(_REFUSAL.format("independent rows", cause), field="bootstrap")
        elif spec.weight_type == "frequency":
            self._repeats = sample.weights
            replaced = ["weights"]
        self.fields = {field: _DRAWN[field] for field in replaced}
        self._weighted = spec.weights is not None
        self.name = "rows" if self._units is None else self._units.name
        self._count = len(self._rows) if self._units is None else self._units.count

    def by_weights(self) -> "Resampling | None":
        """The same draws, with each row once and its count as a frequency weight, which spares a third of the rows."""
        if self._weighted or self._units is not None:
            return None
        counted = copy.copy(self)
        counted.fields = {"weights": _DRAWN["weights"]}
        return counted

    def draw(self, generator: Generator) -> Ints:
        """How often each unit is drawn."""
        if self._repeats is not None:
            return generator.multinomial(int(self._repeats.sum()), self._repeats / self._repeats.sum())
        return np.bincount(generator.integers(self._count, size=self._count), minlength=self._count)

    def each_once(self) -> Ints:
        """The draw that repeats the fit."""
        return np.ones(self._count, np.int64) if self._repeats is None else self._repeats.astype(np.int64)

    def table(self, draws: Sequence[Ints]) -> Table:
        """Of one draw, or a stack of several."""
        rows, added = zip(*map(self._drawn, draws), strict=True)
        if len({len(own) for own in rows}) > 1:
            raise Unbatchable
        table = subtable(self._table, rows[0]) if len(rows) == 1 else stack(self._table, np.stack(rows))
        table.numbers_suffice = True
        table.statistics = Remembered(self._statistics, fitted=True, columns=self._columns)
        columns = {name: _column([own[field] for own in added]) for field, name in self.fields.items()}
        if self._table.window is not None:
            table.require_single()
            entities = Groups.of(_DRAWN["entity"], Column("number", added[0]["entity"].astype(np.float64)))
            table.window = self._table.window.redrawn(rows[0], entities)
        return table.with_columns({name: partial(Column, "number", values) for name, values in columns.items()})

    def _drawn(self, counts: Ints) -> tuple[Ints, dict[str, Ints]]:
        if "weights" in self.fields:
            drawn = np.flatnonzero(counts > 0)
            return self._rows[drawn], {"weights": counts[drawn]}
        if self._units is None:
            return _repeated(self._rows, counts), {}
        chosen = _repeated(np.arange(self._count), counts)
        members = self._units.members(chosen)
        places = np.repeat(np.arange(self._count), self._units.sizes[chosen])
        inside = {field: codes[members] * self._count + places for field, codes in self._inside.items()}
        return self._rows[members], {"cluster": places, "entity": places, "group": places} | inside

    def _group(self, sample: Sample, cluster: Names, group: str | None) -> None:
        """A unit brings all its rows, since those that were not fitted may supply lags."""
        entity, table = sample.spec.entity, copy.copy(sample.table)
        table.window = None
        nested: dict[str, Term] = {} if entity is None else {"entity": (Name(entity),)}
        nested |= {} if group is None else {"group": group_term(table, group)}
        needs = [(field, node) for field, term in nested.items() for node in term]
        every, terms = select_rows(table, DesignSpec(cluster=cluster, entity=entity), needs)
        if len(terms) > 1:
            cause = f"cluster names {len(terms)}. Name one"
            raise InvalidRequest(_REFUSAL.format("the clusters of one column", cause), field="bootstrap")
        term = terms[0] if terms else next(iter(nested.values()))
        units, fitted = every.groups(*term), np.isin(every.rows, sample.rows)
        every = every.narrowed(np.isin(units.codes, units.codes[fitted]))
        self._rows, self._units = every.rows, every.groups(*term)
        if self._units.count < 2:
            cause = "the rows used have only one. Use more data"
            raise InvalidRequest(_REFUSAL.format(f"the levels of '{units.name}'", cause), field="bootstrap")
        for field, own in nested.items():
            inner = every.groups(*own)
            if not inner.nested_in(self._units):
                mend = "the entity or a group of them, or remove entity" if field == "entity" else "whole groups"
                cause = f"some '{inner.name}' lies in several. Cluster by {mend}"
                raise InvalidRequest(_REFUSAL.format(f"whole clusters of '{units.name}'", cause), field="bootstrap")
            if inner.count > self._units.count:
                self._inside[field] = inner.codes


def _column(draws: Sequence[Ints]) -> Floats:
    alike = all(np.array_equal(draw, draws[0]) for draw in draws[1:])
    return np.array(draws[0] if alike else draws, dtype=np.float64)


def _repeated(values: Ints, counts: Ints) -> Ints:
    out = np.empty(len(values) + _UNROLLED, np.int64)
    _repeat(values, counts, out)
    return out[: len(values)]


@kernel
def _repeat(values: InInts, counts: InInts, out: OutInts) -> None:
    """Counts are random and mostly small, so a loop over each would be mispredicted. Spare copies are overwritten."""
    place = np.uint64(0)
    for unit in range(len(values)):
        for extra in range(_UNROLLED):
            out[place + np.uint64(extra)] = values[unit]
        for extra in range(_UNROLLED, counts[unit]):
            out[place + np.uint64(extra)] = values[unit]
        place += np.uint64(counts[unit])
