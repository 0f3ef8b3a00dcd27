"""The table between two steps. Its shape is known before any column is built, so it can be refused in time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from estimators.arrays import Ints
from estimators.data.column import Column, Fault
from estimators.data.labels import in_calendar_order
from estimators.data.table import Table
from estimators.errors import InvalidRequest, blame
from estimators.formula.syntax import Names, as_names
from estimators.notes import Note
from estimators.runtime.budget import check_deadline

Maker: TypeAlias = Callable[[], Column]

_FIRST_ROWS = " Rows are counted in the table that the column came from."


class Draft(Table):
    """What a step made of the table `before` it. Only columns that a step reads are kept: the rest pass through."""

    def __init__(self, makers: Mapping[str, Maker], rows: int, before: Table, notes: Iterable[Note | None] = ()):
        super().__init__(makers, lambda name: makers[name](), rows, rereading=before.rereading)
        self.makers = makers
        self.notes: Sequence[Note] = [note for note in dict.fromkeys(notes) if note is not None]
        # For a join: how many rows on the left found a partner.
        self.matched: int | None = None


def carried(table: Table, names: Iterable[str] | None = None) -> dict[str, Maker]:
    """Columns as they are, faults and all, by their exact names."""
    wanted = table.names if names is None else names
    if isinstance(table, Draft):
        return {name: table.makers[name] for name in wanted}
    return {name: partial(table.stored, name) for name in wanted}


def ready(column: Column) -> Maker:
    return partial(in_calendar_order, column)


def at_rows(makers: Mapping[str, Maker], rows: Ints) -> dict[str, Maker]:
    """The columns at these rows, and missing where a row is -1."""
    gaps = np.flatnonzero(rows < 0)
    return {name: partial(_at_rows, make, rows, gaps) for name, make in makers.items()}


def exact_name(table: Table, name: str) -> str:
    """The column that is meant. Unlike `table[name]`, this lets one with a fault be dropped or renamed."""
    found = table.find(name)
    if found is None:
        table[name]
    return found or name


def exact_names(table: Table, names: Names, field: str) -> list[str]:
    with blame(field):
        return list(dict.fromkeys(exact_name(table, name) for name in as_names(names)))


def require_distinct(names: Iterable[str], mend: str, field: str) -> None:
    seen = set[str]()
    for name in names:
        if not name.strip():
            raise InvalidRequest("A column's name is blank. Give it one.", field=field)
        if name in seen:
            raise InvalidRequest(f"Two columns would be named '{name[:80]}'. {mend}", column=name, field=field)
        seen.add(name)


def moved(column: Column) -> Column:
    """For a column whose rows have new numbers, which its faults must not seem to give."""
    fault, merged = _moved_fault(column.fault), _moved_fault(column.traits.merged)
    if fault is column.fault and merged is column.traits.merged:
        return column
    traits = replace(column.traits, merged=merged)
    return Column(column.kind, column.values, column.labels, fault, traits=traits, offsets=column.offsets)


def _moved_fault(fault: Fault | None) -> Fault | None:
    return fault if fault is None or fault.row is None else Fault(fault.reason + _FIRST_ROWS, None, fault.fatal)


def _at_rows(make: Maker, rows: Ints, gaps: Ints) -> Column:
    check_deadline()
    column = moved(make())
    values = column.values.take(rows)
    values[gaps] = np.nan
    offsets = None if column.offsets is None else column.offsets.take(rows)
    taken = Column(column.kind, values, column.labels, column.fault, traits=column.traits, offsets=offsets)
    return in_calendar_order(_without_unused_labels(taken))


def _without_unused_labels(column: Column) -> Column:
    """A label that no row holds could still make the column ambiguous. An ordered category keeps its whole order."""
    labels, traits = column.labels, column.traits
    if labels is None or (traits.scale is not None and traits.period is None):
        return column
    # fmin puts a gap one past the last label.
    codes = np.fmin(column.values, len(labels)).astype(np.int64)
    used = np.zeros(len(labels) + 1, dtype=bool)
    used[codes] = True
    places = np.flatnonzero(used[:-1]).tolist()
    if len(places) == len(labels):
        return column
    if traits.scale is not None:
        traits = replace(traits, scale=tuple(map(traits.scale.__getitem__, places)))
    positions = np.append(np.cumsum(used[:-1]) - 1, np.nan)
    return Column(column.kind, positions[codes], [labels[place] for place in places], column.fault, traits=traits)
