"""`split`: the groups of a table, and the rows of new data that belong to each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from estimators.arrays import Ints
from estimators.batches.pieces import Objects, objects
from estimators.data.column import Column
from estimators.data.groups import Groups, combine
from estimators.data.labels import check_levels
from estimators.data.matching import level_places
from estimators.data.subtables import excerpt, subtable
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, TooFewObservations, UnknownColumn, blame, listing, suggestion
from estimators.notes import Note, counted


@dataclass(frozen=True)
class Divided:
    """A table's rows by group. Group `numbers[i]` has the rows `order[starts[i]:starts[i + 1]]`.

    Without an order there is one group, of all the rows.
    """

    table: Table
    numbers: Ints
    starts: Ints
    order: Ints | None

    @classmethod
    def whole(cls, table: Table) -> "Divided":
        return cls(table, np.zeros(1, np.int64), np.array([0, table.rows]), None)

    def sizes(self, groups: Ints) -> Ints:
        places = np.searchsorted(self.numbers, groups)
        return self.starts[places + 1] - self.starts[places]

    def rows(self, groups: Ints) -> Ints:
        """(B, n), for groups of one size."""
        assert self.order is not None
        places = np.searchsorted(self.numbers, groups)
        size = self.starts[places[0] + 1] - self.starts[places[0]]
        return runs_of(self.order, self.starts[places], int(size))

    def one(self, group: int) -> Table:
        return self.table if self.order is None else subtable(self.table, self.rows(np.array([group]))[0])

    def only(self, groups: Ints, request: Any) -> "Divided":
        """For another process, as an `excerpt`."""
        if self.order is None:
            return Divided(excerpt(self.table, None, request), self.numbers, self.starts, None)
        numbers = np.unique(groups)
        sizes = self.sizes(numbers)
        starts, own = np.concatenate(([0], np.cumsum(sizes))), np.arange(sizes.sum())
        rows = self.order[np.repeat(self.starts[np.searchsorted(self.numbers, numbers)] - starts[:-1], sizes) + own]
        return Divided(excerpt(self.table, rows, request), numbers, starts, own)


def runs_of(values: Ints, starts: Ints, size: int) -> Ints:
    """(B, size): the run of values from each start."""
    return np.lib.stride_tricks.sliding_window_view(values, size)[starts]


def _key(column: Column) -> Column | Objects:
    """As results name levels: by their value labels, and time stamps by their own clock."""
    if column.traits.value_labels:
        return objects([column.level_name(value) for value in column.values.tolist()])
    return column if column.offsets is None else objects(column.cells())


class Split:
    """`keys` holds each column's value in each group."""

    def __init__(self, table: Table, names: Sequence[str]) -> None:
        self.notes: list[Note] = []
        with blame("split"):
            for name in names:
                if name not in table:
                    mend = f"{suggestion(name, table.names)} Defined columns come after the split; derive them first."
                    raise UnknownColumn(f"The data has no column '{name[:80]}'. {mend}", column=name)
            columns = {table.find(name) or name: table[name] for name in names}
            if len(columns) < len(names):
                raise InvalidRequest("split names a column twice. Keep one.")
            self.notes += filter(None, (check_levels(name, column) for name, column in columns.items()))
            gaps = [column.missing for column in columns.values() if column.missing is not None]
            rows = np.flatnonzero(~np.logical_or.reduce(gaps)) if gaps else None
            if not (table.rows if rows is None else len(rows)):
                raise TooFewObservations(f"No row has a value in {listing(columns)}. Split by other columns.")
        self._parts = [
            Groups.of(name, column if rows is None else column.take(rows)) for name, column in columns.items()
        ]
        groups = combine(self._parts)
        self.count = groups.count
        self._examples = groups.order[groups.starts[:-1]]
        order = groups.order if rows is None else rows[groups.order]
        self.rows = Divided(table, np.arange(groups.count), groups.starts, order)
        firsts = order[groups.starts[:-1]]
        self.keys = {name: _key((table.as_sent(name) or column).take(firsts)) for name, column in columns.items()}
        if len(order) < table.rows:
            message = f"Dropped {counted(table.rows - len(order), 'row')} with a missing value in {listing(columns)}."
            self.notes.append(Note("rows_dropped", message))

    def divide(self, new: Table, field: str) -> Divided:
        """New rows go to the groups whose values they have. If they have none of the columns, all groups get all."""
        parts = [part for part in self._parts if part.name in new]
        if not parts:
            return Divided.whole(new)
        with blame(field):
            if len(parts) < len(self._parts):
                absent = listing(part.name for part in self._parts if part not in parts)
                raise InvalidRequest(f"{field} lacks {absent} of the split's columns. Give it all of them, or none.")
            places = [level_places(new[part.name], part.distinct) for part in parts if part.distinct is not None]
        known = pd.MultiIndex.from_arrays([part.codes[self._examples] for part in parts])
        groups = known.get_indexer(pd.MultiIndex.from_arrays(places))
        strays = np.flatnonzero(groups < 0)
        if 0 < len(strays) == len(groups):
            message = f"No row of {field} is in a group of the data. Write {listing(self.keys)} as the data does."
            raise InvalidData(message, field=field)
        if len(strays):
            message = (
                f"Left out {counted(len(strays), 'row')} of {field} whose group is missing, or is not in the data. "
                f"The first is row {strays[0] + 1}."
            )
            self.notes.append(Note("rows_dropped", message))
        starts = np.concatenate(([0], np.cumsum(np.bincount(groups[groups >= 0], minlength=self.count))))
        return Divided(new, np.arange(self.count), starts, np.argsort(groups, kind="stable")[len(strays) :])
