"""Columns into rows, and rows into columns."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from estimators.data.column import LARGEST_EXACT_INTEGER, Column, level_text
from estimators.data.frames import text_column
from estimators.data.groups import combine
from estimators.data.labels import in_calendar_order, label_numbers
from estimators.data.table import Table
from estimators.derive.draft import Draft, Maker, at_rows, carried, exact_names, moved, ready, require_distinct
from estimators.derive.keys import Keys, first_repeat, grouped, keyed_rows
from estimators.derive.stacking import stacked
from estimators.errors import InvalidData, InvalidRequest, blame
from estimators.formula.syntax import Names


def longer(
    table: Table,
    *,
    columns: Names | None = None,
    keep: Names | None = None,
    names_to: str = "name",
    values_to: str = "value",
    names_prefix: str = "",
) -> Draft:
    """Each row's `columns` in turn, or all but those to `keep`. `names_prefix` is taken off their names."""
    if (columns is None) == (keep is None):
        raise InvalidRequest("Give either the columns to turn into rows, or those to keep.", field="columns")
    field = "keep" if columns is None else "columns"
    named = exact_names(table, columns or keep or (), field)
    listed = set(named)
    others = [name for name in table.names if name not in listed]
    turned, kept = (others, named) if columns is None else (named, others)
    if not turned:
        raise InvalidRequest("No column would turn into rows. Leave at least one to do so.", field=field)
    require_distinct([*kept, names_to, values_to], "Choose another names_to or values_to.", "names_to")
    names = _names_column(turned, names_prefix)
    makers = {name: partial(_repeated, make, len(turned)) for name, make in carried(table, kept).items()}
    own: dict[str, Maker] = {
        names_to: lambda: names.holding(np.tile(names.values, table.rows)),
        values_to: partial(_interleaved, values_to, carried(table, turned)),
    }
    return Draft({**makers, **own}, table.rows * len(turned), table)


def wider(
    table: Table,
    check_shape: Callable[[int, int], None],
    *,
    id: Names,
    names_from: str,
    values_from: str,
    names_prefix: str = "",
) -> Draft:
    """A row for each `id`, and a column for each name, both sorted. `check_shape` hears of the rows and columns."""
    ids = Keys.of(table, exact_names(table, id, "id"), "id")
    names = Keys.of(table, exact_names(table, names_from, "names_from"), "names_from")
    [(heading, headings)] = names.columns.items()
    if heading in ids.columns:
        raise InvalidRequest(f"'{heading}' is both an id and names_from. Take it out of id.", field="id")
    with blame("values_from"):
        values = ready(table[values_from])
    cells = Keys({**ids.columns, **names.columns}, ())
    rows, dropped = keyed_rows(cells.columns, table.rows, "id")
    down, across = grouped(list(ids.columns.values()), rows), grouped([headings], rows)
    check_shape(down.count, len(ids.columns) + across.count)
    both = combine([down, across])
    if len(repeats := rows[first_repeat(both.codes, both.count)]):
        raise InvalidData(
            f"Rows {repeats[0] + 1} and {repeats[1] + 1} are both the cell where {cells.spelt(repeats[0])}. "
            "Add a column to id, or aggregate first.",
            field="id",
            row=int(repeats[1]) + 1,
        )
    titles = [names_prefix + level_text(headings.level_name(own)) for own in headings.values[rows[across.examples]]]
    require_distinct([*ids.columns, *titles], "Set names_prefix, or rename the id or the value.", "names_from")

    def column(place: int) -> Column:
        members = across.order[across.starts[place] : across.starts[place + 1]]
        sources = np.full(down.count, -1)
        sources[down.codes[members]] = rows[members]
        return at_rows({values_from: values}, sources)[values_from]()

    makers = at_rows({name: ready(own) for name, own in ids.columns.items()}, rows[down.examples])
    makers |= {title: partial(column, place) for place, title in enumerate(titles)}
    return Draft(makers, down.count, table, [*ids.notes, *names.notes, dropped])


def _names_column(names: Sequence[str], prefix: str) -> Column:
    """A row for each name. Numerals become numbers, unless that would make two of them one."""
    for name in names:
        if not name.startswith(prefix) or not name.removeprefix(prefix).strip():
            message = f"'{name[:80]}' is not '{prefix[:80]}' and then a name. Keep that column, or change names_prefix."
            raise InvalidRequest(message, column=name, field="names_prefix")
    column = text_column(np.arange(len(names)), [name.removeprefix(prefix).strip() for name in names], check=False)
    numbers = label_numbers(column)
    if numbers is not None and len(set(numbers)) == len(names) and np.abs(numbers).max() < LARGEST_EXACT_INTEGER:
        return Column("number", column.spread(numbers))
    return in_calendar_order(column.knowing(case="exact"))


def _repeated(make: Maker, times: int) -> Column:
    column = moved(make())
    offsets = None if column.offsets is None else column.offsets.repeat(times)
    values = column.values.repeat(times)
    return Column(column.kind, values, column.labels, column.fault, traits=column.traits, offsets=offsets)


def _interleaved(name: str, makers: dict[str, Maker]) -> Column:
    parts = {own: make() for own, make in makers.items()}
    for own, part in parts.items():
        if part.fault is not None and part.fault.fatal:
            raise part.fault.error(own)
    whole = stacked(name, {f"'{own}'": part for own, part in parts.items()})
    # The labels of one column's codes say nothing of another column's numbers.
    if not all(part.traits.value_labels or np.isnan(part.values).all() for part in parts.values()):
        whole = whole.knowing(value_labels=())
    values = whole.values.reshape(len(parts), -1).T.ravel()
    offsets = None if whole.offsets is None else whole.offsets.reshape(len(parts), -1).T.ravel()
    return Column(whole.kind, values, whole.labels, whole.fault, traits=whole.traits, offsets=offsets)
