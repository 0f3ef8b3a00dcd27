"""DrawingScope samples from a process."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.random import Generator

from estimators.arrays import Bools, Floats, Ints
from estimators.data.column import Column
from estimators.data.groups import Groups
from estimators.data.subtables import stack, subtable
from estimators.data.table import Table
from estimators.data.timeline import Timeline
from estimators.errors import InvalidData, blame
from estimators.formula.evaluate import Cells, Scope
from estimators.formula.row_functions import numbers_of
from estimators.formula.syntax import Call, Name, label
from estimators.formula.tokens import syntax_error
from estimators.runtime.budget import check_deadline
from estimators.simulation.distributions import DISTRIBUTIONS, parsed
from estimators.simulation.process import SHARED_AXES, Process
from estimators.simulation.recursion import recur


@dataclass(frozen=True, slots=True)
class Samples:
    """Each column is (count, n), or (n,) where all samples share it. `fields` names the line that made it.

    A user's `base` table has further columns, of which the samples have the `base_rows` (count, n), or all.
    """

    columns: Mapping[str, Column]
    fields: Mapping[str, str]
    count: int
    rows: int
    base: Table | None = None
    base_rows: Ints | None = None

    def part(self, start: int, stop: int) -> "Samples":
        if stop - start == self.count:
            return self
        columns = {name: _sliced(column, slice(start, stop)) for name, column in self.columns.items()}
        rows = None if self.base_rows is None else self.base_rows[start:stop]
        return Samples(columns, self.fields, stop - start, self.rows, self.base, rows)

    def table(self) -> Table:
        """A batch or, of one sample, a plain table. A value that is not finite is an error, unless it is missing."""
        columns = self.columns
        if self.count == 1:
            columns = {name: _sliced(column, 0) for name, column in columns.items()}
        for name, field in self.fields.items():
            column = columns[name]
            if not (math.isfinite(column.largest) or _finite_where_given(column)):
                raise InvalidData(
                    f"The process gives '{name}' a value that is not finite. Look for a log or root of a negative "
                    "number, a division by zero, a draw's parameter out of range, or an explosive lag.",
                    field=field,
                    column=name,
                )
        batch = (self.count,) if self.count > 1 else ()
        if self.base is None:
            return Table(columns, columns.__getitem__, self.rows, batch)
        base = self._base_table(self.base)

        def load(name: str) -> Column:
            return columns[name] if name in columns else base.stored(name)

        def is_numeric(name: str) -> bool:
            return name in columns or base.is_numeric(name)

        return Table([*base.names, *columns], load, self.rows, batch, is_numeric=is_numeric, rereading=base.rereading)

    def _base_table(self, base: Table) -> Table:
        if self.base_rows is None:
            return base
        return subtable(base, self.base_rows[0]) if self.count == 1 else stack(base, self.base_rows)


def _finite_where_given(column: Column) -> bool:
    return column.missing is not None and bool((np.isfinite(column.values) | column.missing).all())


def draw_samples(process: Process, size: int, count: int, generator: Generator) -> Samples:
    entities, periods = process.shape(size)
    rows = entities * (periods - process.burn_in)
    given = {"time": np.arange(1.0, periods + 1) - process.burn_in}
    if process.periods is not None:
        given["entity"] = np.arange(1.0, entities + 1)[:, None]
    scope = DrawingScope(generator, (count, entities, periods), process.periods is not None, process.burn_in)
    scope.columns = {name: plain_numbers(values) for name, values in (given | {"n": np.array(float(rows))}).items()}
    for stage in process.stages:
        check_deadline()
        if stage.recursive:
            series = recur(stage.lines, scope.numbers, scope.shape)
            scope.columns |= {
                line.name: plain_numbers(values) for line, values in zip(stage.lines, series, strict=True)
            }
        else:
            with blame(stage.lines[0].field):
                scope.columns[stage.lines[0].name] = scope.evaluate(stage.lines[0].expression)

    def observed(column: Column) -> Column:
        batch = (count,) if column.values.ndim == 3 else ()

        def in_sample(cells: Cells) -> Cells:
            kept = np.broadcast_to(cells, (*batch, entities, periods))[..., process.burn_in :]
            return np.ascontiguousarray(kept).reshape(*batch, rows)

        missing = None if column.missing is None else in_sample(column.missing)
        kind = "number" if column.kind == "boolean" else column.kind
        missing = missing if missing is not None and missing.any() else None
        return Column(kind, in_sample(column.values), column.labels, missing=missing, traits=column.traits)

    fields = {line.name: line.field for line in process.lines}
    return Samples({name: observed(scope.columns[name]) for name in (*given, *fields)}, fields, count, rows)


class DrawingScope(Scope):
    """Values broadcast to `shape`: samples, entities, periods. Only those that are random have all three axes."""

    def __init__(self, generator: Generator, shape: tuple[int, ...], panel: bool, burn_in: int = 0) -> None:
        super().__init__(Table.of({}))
        self.columns: dict[str, Column] = {}
        self.shape = shape
        self.generator = generator
        self._periods = shape[-1]
        self._panel = panel
        self._burn_in = burn_in

    def name(self, node: Name) -> Column:
        return self.columns.get(node.name) or super().name(node)

    def call(self, node: Call) -> Column:
        if node.function in DISTRIBUTIONS:
            return self._draw(node)
        if node.function == "shuffle":
            return self.shuffled(node)
        return self.shared(node) if node.function in SHARED_AXES else super().call(node)

    def as_rows(self, values: Cells) -> Cells:
        batch: tuple[int, ...] = self.shape[:1] if values.ndim == len(self.shape) else ()
        return np.broadcast_to(values, (*batch, *self.shape[1:])).reshape(*batch, -1)

    def from_rows(self, values: Cells) -> Cells:
        return values.reshape(*values.shape[:-1], *self.shape[1:])

    def unseen_rows(self) -> Bools | None:
        """The burn-in is no part of a sample."""
        return self.as_rows(np.arange(self.shape[-1]) < self._burn_in) if self._burn_in else None

    def timeline(self, reach: float) -> Timeline:
        rows = np.arange(math.prod(self.shape[1:]))
        entities, periods = np.divmod(rows, self.shape[-1])
        return Timeline(rows, periods, Groups("entity", entities, self.shape[1], int), None, int)

    def shuffled(self, node: Call) -> Column:
        raise syntax_error("shuffle() is for a study of your own table", node.position, "Send it in data.")

    def shift(self, column: Column, steps: int) -> Column:
        if steps == 0:
            return column
        if column.labels is not None:
            raise InvalidData("A process cannot lag text. Lag a comparison, as in L(group == 'a', 1).")
        periods = self._periods
        values = np.broadcast_to(column.values, (*column.values.shape[:-1], periods))
        moved = np.zeros(values.shape)
        if steps < periods:
            moved[..., steps:] = values[..., :-steps]
        if column.missing is None:
            return Column(column.kind, moved, missing=None)
        gaps = self.shift(plain_numbers(column.missing.astype(np.float64)), steps).values
        return Column(column.kind, moved, missing=gaps > 0)

    def shared(self, node: Call) -> Column:
        if not self._panel:
            raise syntax_error(f"{node.function}() needs a panel", node.position, "Set periods.")
        whole, shape = self.shape, list(self.shape)
        shape[SHARED_AXES[node.function]] = 1
        self.shape = tuple(shape)
        column = self.evaluate(node.first)
        self._check_shapes(node, column.values)
        self.shape = whole
        return column

    def _check_shapes(self, node: Call, *values: Floats) -> None:
        if np.broadcast_shapes(self.shape, *(array.shape for array in values)) != self.shape:
            mend = "per_entity() takes only what is fixed over time, and per_period() only what all entities share."
            raise syntax_error(f"'{label(node)[:80]}' varies where it must not", node.position, mend)

    def _draw(self, node: Call) -> Column:
        check_deadline()
        distribution = DISTRIBUTIONS[node.function]
        if not node.arguments:
            return plain_numbers(distribution.sample(self.generator, size=self.shape))
        given = {name: (part, self.evaluate(part)) for name, part in distribution.arguments(node).items()}
        values = {name: numbers_of(part, column) for name, (part, column) in given.items()}
        gaps = [column.missing for _, column in given.values() if column.missing is not None]
        self._check_shapes(node, *values.values())
        valid = _substitute(distribution.valid, values) == 1
        if valid.ndim == 0 and not valid:
            raise syntax_error(f"{label(node)[:80]} is out of range", node.position, f"It needs {distribution.valid}.")
        if distribution.formula is None:
            (parameter,) = values.values()
            drawn = distribution.sample(self.generator, np.where(valid, parameter, 1), size=self.shape).astype(float)
        else:
            noise = distribution.sample(self.generator, size=self.shape)
            drawn = _substitute(distribution.formula, values | {"noise": noise})
        drawn = drawn if valid.all() else np.where(valid, drawn, np.nan)
        if not gaps:
            return plain_numbers(drawn)
        missing = reduce(np.logical_or, gaps)
        return Column("number", np.where(missing, np.nan, drawn), missing=missing)


def _substitute(text: str, values: Mapping[str, Floats]) -> Floats:
    return Scope(Table(values, lambda name: plain_numbers(values[name]), 1)).numbers(parsed(text))


def plain_numbers(values: Floats) -> Column:
    return Column("number", values, missing=None)


def _sliced(column: Column, samples: int | slice) -> Column:
    if column.values.ndim == 1:
        return column
    missing = column.missing if column.missing is None or column.missing.ndim == 1 else column.missing[samples]
    return Column(column.kind, column.values[samples], column.labels, missing=missing, traits=column.traits)
