"""A user's table as the base of a study's samples."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.random import Generator

from estimators.arrays import Ints
from estimators.data.calendar import Frequency
from estimators.data.column import Column
from estimators.data.groups import Groups
from estimators.data.subtables import subtable
from estimators.data.table import Table
from estimators.errors import InvalidRequest
from estimators.formula.definitions import with_definitions
from estimators.formula.sample import Sample, SampleSpec
from estimators.lazy import lazy

Resample: TypeAlias = Literal["none", "rows", "entities"]


@dataclass(frozen=True)
class Layout:
    """The samples of one draw: their `rows` (count, n) in the table, or None for all. They share the rest."""

    rows: Ints | None
    periods: Ints
    entities: Groups | None


class OwnData:
    """Rows that lack their entity or time are left out. `size` counts entities if there are any, and otherwise rows."""

    def __init__(
        self,
        table: Table,
        entity: str | None = None,
        time: str | None = None,
        frequency: Frequency | None = None,
        resample: Resample = "none",
    ) -> None:
        if resample == "rows" and (entity is not None or time is not None):
            message = "Rows that are drawn apart have no entity or time. Remove those, or set resample to 'entities'."
            raise InvalidRequest(message, field="resample")
        if resample == "entities" and entity is None:
            raise InvalidRequest("resample 'entities' needs their column. Name it in entity.", field="entity")
        self.spec = SampleSpec(entity=entity, time=time, frequency=frequency)
        self.resample = resample
        table = with_definitions(table, self.spec)
        sample = Sample(table, self.spec, [])
        self.table = table if sample.size == table.rows else subtable(table, sample.rows)
        self.entity = entity and self.table.find(entity)
        self.timeline = sample.file_order
        self.size = self.table.rows if self.timeline.entities is None else self.timeline.entities.count

    def rows_drawn(self, size: int) -> int:
        """On average, where entities differ in length."""
        return -(-self.table.rows * size // self.size)

    @lazy
    def shares_layout(self) -> bool:
        """Whether every sample has the same entities and periods, so that many can be drawn at once."""
        entities = self.timeline.entities
        if self.resample != "entities" or entities is None:
            return True
        if np.ptp(entities.sizes):
            return False
        periods = self.timeline.periods[entities.order].reshape(entities.count, -1)
        return bool((periods == periods[0]).all())

    def draw(self, size: int, count: int, generator: Generator) -> Layout:
        entities, periods = self.timeline.entities, self.timeline.periods
        if self.resample == "none":
            return Layout(None, periods, entities)
        chosen = generator.integers(self.size, size=(count, size))
        if entities is None:
            return Layout(chosen, np.arange(size), None)
        rows = entities.members(chosen.ravel()).reshape(count, -1)
        numbers = np.repeat(np.arange(1.0, size + 1), entities.sizes[chosen[0]])
        return Layout(rows, periods[rows[0]], Groups.of(entities.name, Column("number", numbers)))
