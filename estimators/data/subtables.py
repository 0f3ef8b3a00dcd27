"""Tables made of some rows of another: one sample, a stack of samples, or an excerpt to send to another process."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.data.column import Column
from estimators.data.table import Table, folded
from estimators.errors import Unbatchable
from estimators.runtime.compiled import In1, InInts, Out1, kernel

_WORD = re.compile(r"\w+")


class AbsentColumn(Exception):
    """An excerpt was asked for a column that it left behind."""


def subtable(table: Table, rows: Ints) -> Table:
    """The table of these `rows` (n,), as if it had no others."""
    taken = _like(table, lambda name: _with_own_labels(_taken(table.stored(name), rows)), len(rows))
    taken.origin = rows if table.origin is None else table.origin[rows]

    def as_sent(name: str) -> Column | None:
        column = table.as_sent(name)
        return column and _with_own_labels(_taken(column, rows))

    taken.as_sent = as_sent
    return taken


def stack(table: Table, rows: Ints, any_labels: Collection[str] = ()) -> Table:
    """A batch, with a sample for each line of `rows` (B, n). Each must get the answer that it would get alone.

    What is said of labels depends on which of them a sample has, so only columns in `any_labels` may differ in them.
    """

    def load(name: str) -> Column:
        column = table.stored(name)
        values = _gathered(column.values, rows)
        if _all_alike(values):
            return _with_own_labels(_taken(column, rows[0]))
        labelled = column.labels is not None or column.traits.value_labels or column.traits.period
        if (labelled or column.offsets is not None) and name not in any_labels:
            raise Unbatchable
        return Column(column.kind, values, column.labels, column.fault, traits=column.traits)

    stacked = _like(table, load, rows.shape[1], rows.shape[:1])
    stacked.numbers_suffice = False
    return stacked


def excerpt(table: Table, rows: Ints | None, request: Any) -> Any:
    """What becomes a table of these rows when it is unpickled. Its columns are read only when it is pickled.

    It has the columns that the strings of the `request` seem to name or, if that is None, all.
    """
    return _Excerpt(table, rows, request)


@dataclass(frozen=True, slots=True)
class _Excerpt:
    table: Table
    rows: Ints | None
    request: Any

    def __reduce__(self) -> tuple[Any, ...]:
        table, rows = self.table, self.rows
        part = table if rows is None else subtable(table, rows)
        names = table.names if self.request is None else named_in(table, self.request)
        columns = {name: part.stored(name) for name in names}
        sent = {name: part.as_sent(name) for name in names}
        numeric = {name: table.is_numeric(name) for name in table.names}
        return _arrived, (numeric, columns, sent, part.rows, part.origin, table.rereading)


def strings_in(value: Any) -> Iterator[str]:
    """Those of a request, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in (*value, *value.values()) if isinstance(value, Mapping) else value:
            yield from strings_in(item)


def named_in(table: Table, request: Any) -> list[str]:
    """The columns all of whose words stand in the request's strings."""
    words = set(_WORD.findall(folded(" ".join(strings_in(request)))))
    return [name for name in table.names if words.issuperset(_WORD.findall(folded(name)))]


def _arrived(
    numeric: dict[str, bool],
    columns: dict[str, Column],
    sent: dict[str, Column | None],
    rows: int,
    origin: Ints | None,
    rereading: str,
) -> Table:
    def load(name: str) -> Column:
        if name not in columns:
            raise AbsentColumn
        return columns[name]

    table = Table(numeric, load, rows, is_numeric=numeric.__getitem__, rereading=rereading)
    table.as_sent = sent.get
    table.origin = origin
    return table


def _like(table: Table, load: Callable[[str], Column], rows: int, batch: tuple[int, ...] = ()) -> Table:
    return Table(table.names, load, rows, batch, is_numeric=table.is_numeric, rereading=table.rereading)


def _taken(column: Column, rows: Ints) -> Column:
    """Unlike `Column.take`, it never looks at the other rows."""
    offsets = None if column.offsets is None else column.offsets[rows]
    values = _gathered(column.values, rows)
    return Column(column.kind, values, column.labels, column.fault, traits=column.traits, offsets=offsets)


def _with_own_labels(column: Column) -> Column:
    """Work on labels would otherwise grow with the whole table's, in each of its groups."""
    if column.labels is None:
        return column
    used, places = np.unique(column.values, return_inverse=True)
    used = used[~np.isnan(used)].astype(np.int64).tolist()
    values = np.where(places < len(used), places, np.nan)
    traits = column.traits
    if traits.scale is not None:
        traits = replace(traits, scale=tuple(traits.scale[place] for place in used))
    return Column(column.kind, values, [column.labels[place] for place in used], column.fault, traits=traits)


def _all_alike(values: Floats) -> bool:
    bits = values.view(np.int64)
    return bool(bits.size == 0 or (bits[0, -1] == bits[-1, -1] and (bits == bits[0]).all()))


def _gathered(values: Floats, rows: Ints) -> Floats:
    out = np.empty(rows.shape)
    _gather(np.ascontiguousarray(values), np.ravel(rows), out.reshape(-1))
    return out


@kernel
def _gather(values: In1, rows: InInts, out: Out1) -> None:
    """Twice as fast as numpy's take, which checks every position."""
    for place in range(len(rows)):
        out[place] = values[np.uint64(rows[place])]
