"""DrawingScope samples on a user's table: the process adds columns to its rows."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.random import Generator

from estimators.arrays import Bools, Floats
from estimators.data.column import Column, Fault, Traits
from estimators.data.groups import Groups
from estimators.data.timeline import Timeline
from estimators.errors import EstimandError, InvalidData
from estimators.formula.evaluate import Scope, lag_of
from estimators.formula.row_functions import numbers_of
from estimators.formula.syntax import Call, Name, Node, is_lag, names_in
from estimators.formula.tokens import syntax_error
from estimators.lazy import lazy
from estimators.runtime.budget import check_deadline, check_size
from estimators.simulation.own_data import Layout, OwnData
from estimators.simulation.process import Line, Process
from estimators.simulation.recursion import recur
from estimators.simulation.sampling import DrawingScope, Samples, plain_numbers


def plant_samples(process: Process, size: int, count: int, generator: Generator) -> Samples:
    data = process.data
    assert data is not None
    layout = data.draw(size, count, generator)
    scope = _Planting(data, layout, count, generator)
    for stage in process.stages:
        check_deadline()
        if stage.recursive:
            scope.recur(stage.lines)
        else:
            scope.define(stage.lines[0])
    fields = {line.name: line.field for line in process.lines}
    columns = {
        name: _observed(column, scope.shape) for name, column in scope.columns.items() if name != "n" or name in fields
    }
    if data.resample == "entities" and data.entity is not None and layout.entities is not None:
        columns[data.entity] = _new_entities(layout.entities, data.entity)
    return Samples(columns, fields, count, scope.shape[-1], data.table, layout.rows)


@contextmanager
def _blaming(line: Line) -> Iterator[None]:
    """Even for a fault in the order of the rows, which only this line's lag needs."""
    try:
        yield
    except EstimandError as error:
        error.field = line.field
        raise


def _new_entities(entities: Groups, name: str) -> Column:
    """To an estimator, a comparison with one of the table's ids would pick an entity at random."""
    reason = (
        "only tells the drawn entities apart, since each is a new one. To pick some by their ids, do so in the "
        f"process, where it keeps them: picked = {name} in [...]."
    )
    labels = [f"drawn {number:0{len(str(entities.count))}}" for number in range(1, entities.count + 1)]
    values = entities.codes.astype(np.float64)
    return Column("text", values, labels, Fault(reason), missing=None, traits=Traits(case="exact", anonymous=True))


def _observed(column: Column, shape: tuple[int, ...]) -> Column:
    own = shape if column.values.ndim == 2 else shape[1:]
    values = np.ascontiguousarray(np.broadcast_to(column.values, own))
    missing = column.missing if column.missing is not None and column.missing.any() else None
    kind = "number" if column.kind == "boolean" else column.kind
    return Column(kind, values, column.labels, missing=missing, traits=column.traits)


class _Planting(DrawingScope):
    """Values broadcast to `shape`: samples, and rows or, inside per_entity() or per_period(), their groups."""

    def __init__(self, data: OwnData, layout: Layout, count: int, generator: Generator) -> None:
        rows = len(layout.periods)
        super().__init__(generator, (count, rows), panel=True)
        self._data = data
        self._layout = layout
        self._level: Groups | None = None
        self._timeline = replace(data.timeline, rows=np.arange(rows), periods=layout.periods, entities=layout.entities)
        given = {"time": layout.periods + 1.0, "n": np.array(float(rows))}
        if layout.entities is not None:
            given["entity"] = layout.entities.codes + 1.0
        self.columns = {name: plain_numbers(values) for name, values in given.items() if name not in data.table}
        # The variables that rest on the table, and so have no past before it.
        self._observed: set[str] = set()

    def define(self, line: Line) -> None:
        with _blaming(line):
            self.columns[line.name] = self.evaluate(line.expression)
        if self._reads_table(line.expression):
            self._observed.add(line.name)

    def recur(self, lines: Sequence[Line]) -> None:
        """On a grid of entities by periods. After a hole or a missing value, the lags start again from zero."""
        with _blaming(lines[0]):
            _ = self.timeline(math.inf).order
        entities, count = self._layout.entities, self.shape[0]
        grid = (count, 1 if entities is None else entities.count, self._timeline.span)
        check_size(len(lines), math.prod(grid))
        cells = (..., 0 if entities is None else entities.codes, self._layout.periods)
        gaps: list[Bools] = [np.zeros(self.shape[-1], dtype=bool)]

        def on_grid(node: Node) -> Floats:
            column = self.evaluate(node)
            values = numbers_of(node, column)
            gaps.extend([] if column.missing is None else [column.missing])
            if values.ndim == 0:
                return values
            placed = np.full(grid, np.nan)
            placed[cells] = values
            return placed

        for line, series in zip(lines, recur(lines, on_grid, grid, restart=True), strict=True):
            values = series[cells]
            self.columns[line.name] = Column("number", values, missing=reduce(np.logical_or, gaps) & np.isnan(values))

    def name(self, node: Name) -> Column:
        found = self._data.table.find(node.name)
        column = self.columns.get(node.name) or self.columns.get(found or "")
        if column is None:
            column = super().name(node) if found is None else self._drawn_rows(self._data.table[found])
        return (
            column if self._level is None or column.values.ndim == 0 else self._one_a_group(node, column, self._level)
        )

    def call(self, node: Call) -> Column:
        if is_lag(node) and self._level is not None:
            raise syntax_error("A lag stands inside per_entity() or per_period()", node.position, "Put it outside.")
        if node.function not in ("L", "D"):
            return super().call(node)
        column = self.evaluate(node.first)
        earlier = self._lagged(column, lag_of(node), from_zero=not self._reads_table(node.first))
        return earlier if node.function == "L" else self.apply(np.subtract, (node.first, column), (node.first, earlier))

    def timeline(self, reach: float) -> Timeline:
        if self._layout.rows is None or self._layout.entities is not None:
            # This refuses rows whose order is not time.
            Scope(self._data.table, self._data.spec).ordering.for_lags()
        return self._timeline

    def shared(self, node: Call) -> Column:
        groups = self._layout.entities if node.function == "per_entity" else self._periods_as_groups
        if groups is None:
            raise syntax_error("per_entity() needs the data's entities", node.position, "Name their column in entity.")
        if self._level is not None:
            raise syntax_error(f"{node.function}() stands inside another", node.position, "Give it a line of its own.")
        whole, self.shape, self._level = self.shape, (self.shape[0], groups.count), groups
        column = self.evaluate(node.first)
        self.shape, self._level = whole, None
        return column.take(groups.codes) if column.values.ndim else column

    def shuffled(self, node: Call) -> Column:
        column = self.evaluate(node.first)
        order = self.generator.permuted(np.broadcast_to(np.arange(self.shape[-1]), self.shape), axis=-1)
        values = np.take_along_axis(np.broadcast_to(column.values, self.shape), order, axis=-1)
        missing = column.missing
        if missing is not None:
            missing = np.take_along_axis(np.broadcast_to(missing, self.shape), order, axis=-1)
        return Column(column.kind, values, column.labels, column.fault, missing, column.traits)

    @lazy
    def _periods_as_groups(self) -> Groups:
        return Groups.of(self._timeline.time or "period", plain_numbers(self._layout.periods.astype(np.float64)))

    def _reads_table(self, node: Node) -> bool:
        return any(name in self._observed or name in self._data.table for name in names_in(node))

    def _drawn_rows(self, column: Column) -> Column:
        return column if self._layout.rows is None else column.take(self._layout.rows)

    def _one_a_group(self, node: Name, column: Column, groups: Groups) -> Column:
        own = column.take(groups.examples)
        spread = own.values[..., groups.codes]
        differs = (spread != column.values) & ~(np.isnan(spread) & np.isnan(column.values))
        if differs.any():
            raise InvalidData(
                f"'{node.name}' varies within a level of '{groups.name}', so it has no one value there. Use a column "
                "that is fixed within each, or move it outside.",
                column=node.name,
                position=node.position,
            )
        return own

    def _lagged(self, column: Column, steps: int, from_zero: bool) -> Column:
        """A variable of the process alone is zero where it has no past, and the table's are missing there."""
        if steps == 0 or column.values.ndim == 0:
            return column
        source = self.timeline(steps).earlier(steps)
        moved, absent = column.take(source), source < 0
        if from_zero and column.labels is None:
            return Column(
                column.kind,
                np.where(absent, 0, moved.values),
                missing=None if moved.missing is None else moved.missing & ~absent,
            )
        missing = absent if moved.missing is None else absent | moved.missing
        return Column(
            column.kind, np.where(absent, np.nan, moved.values), column.labels, column.fault, missing, column.traits
        )
