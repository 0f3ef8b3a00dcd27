"""Rows, sorted into groups by the columns that identify them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.data.column import Column, level_text
from estimators.data.groups import Groups, combine
from estimators.data.labels import check_levels
from estimators.data.table import Table
from estimators.errors import TooFewObservations, blame, listing
from estimators.notes import Note, counted


@dataclass(frozen=True)
class Keys:
    """Columns that can tell groups apart, and what there is to say of their labels."""

    columns: Mapping[str, Column]
    notes: Sequence[Note | None]

    @classmethod
    def of(cls, table: Table, names: Sequence[str], field: str) -> "Keys":
        with blame(field):
            columns = {name: table[name] for name in names}
            return cls(columns, [check_levels(name, column) for name, column in columns.items()])

    def spelt(self, row: int) -> str:
        """For a message: `state is 'OH' and year is '1999'`."""
        levels = {name: level_text(column.level_name(column.values[row])) for name, column in self.columns.items()}
        return " and ".join(f"{name} is '{level[:80]}'" for name, level in levels.items())


def complete_rows(columns: Sequence[Column], rows: int) -> Ints:
    """Those with a value in every column."""
    gaps = [column.missing for column in columns if column.missing is not None]
    return np.flatnonzero(~np.logical_or.reduce(gaps)) if gaps else np.arange(rows)


def keyed_rows(columns: Mapping[str, Column], rows: int, field: str) -> tuple[Ints, Note | None]:
    """The complete rows, and a note on the others."""
    kept = complete_rows(list(columns.values()), rows)
    if len(kept) == rows:
        return kept, None
    lacking = listing(name for name, column in columns.items() if column.missing is not None)
    if not len(kept):
        raise TooFewObservations(f"Every row has a gap in {lacking}. Name columns that have values.", field=field)
    return kept, Note("rows_dropped", f"Dropped {counted(rows - len(kept), 'row')} with a gap in {lacking}.")


def grouped(columns: Sequence[Column], rows: Ints) -> Groups:
    """The groups of these complete rows, sorted by each column in turn. With no columns they are one group."""
    values = [_sortable(column) for column in columns] or [np.zeros(len(rows))]
    return combine([Groups.of("", Column("number", own if len(own) == len(rows) else own[rows])) for own in values])


def first_repeat(codes: Ints, count: int) -> Ints:
    """The positions of the first code that stands more than once. There are none if each is alone."""
    sizes = np.bincount(codes, minlength=count)
    if sizes.max(initial=0) < 2:
        return codes[:0]
    return np.flatnonzero(codes == codes[np.argmax(sizes[codes] > 1)])


def _sortable(column: Column) -> Floats:
    """An ordered category sorts by its ranks. Periods are in order already."""
    scale = column.traits.scale
    if scale is None or column.traits.period is not None:
        return column.values
    return column.spread(np.argsort(np.argsort(scale, kind="stable")).astype(np.float64))
