"""Two tables as one: below each other, or side by side."""

from functools import partial
from typing import Literal, TypeAlias, get_args

import numpy as np

from estimators.arrays import Ints
from estimators.core.spec import check_choice
from estimators.data.column import Column
from estimators.data.labels import label_numbers
from estimators.data.matching import as_labels
from estimators.data.table import Table, folded
from estimators.derive.draft import Draft, Maker, at_rows, carried, exact_names
from estimators.derive.keys import Keys, complete_rows, first_repeat, grouped
from estimators.derive.stacking import stacked
from estimators.errors import InvalidData, InvalidRequest, TooFewObservations, UnknownColumn, blame, listing
from estimators.formula.syntax import Names, as_names
from estimators.notes import Note, counted

How: TypeAlias = Literal["left", "inner"]

_LARGEST_FLOAT32_INTEGER = 2**24


def append(table: Table, other: Table) -> Draft:
    """By column name. A column that one side lacks is missing there."""
    above, below = carried(table), dict(zip(_names_in(table, other), carried(other).values(), strict=True))

    def part(make: Maker | None, rows: int) -> Column:
        return Column("number", np.full(rows, np.nan)) if make is None else make()

    def column(name: str) -> Column:
        parts = {
            f"'{name}' in the data": part(above.get(name), table.rows),
            f"'{name}' in the appended table": part(below.get(name), other.rows),
        }
        return stacked(name, parts)

    return Draft({name: partial(column, name) for name in above | below}, table.rows + other.rows, table)


def join(table: Table, other: Table, on: Names, how: How = "left") -> Draft:
    """Each row with the columns of the one row of `other` that has its keys."""
    check_choice("how", how, get_args(How))
    left = Keys.of(table, exact_names(table, on, "on"), "on")
    right = _right_keys(other, on)
    if not left.columns or len(left.columns) != len(right.columns):
        raise InvalidRequest("Name each key once, and at least one.", field="on")
    added = carried(other, [name for name in other.names if name not in right.columns])
    if clashes := [name for name in table.names if name in added]:
        message = f"Both tables have {listing(clashes)}. Add it to on if it is a key, or first rename or drop it."
        raise InvalidData(message, column=clashes[0])
    with blame("on"):
        partners, notes = _partners(left, right, table.rows, other.rows)
    found = np.flatnonzero(partners >= 0)
    kept = carried(table)
    if how == "inner" and len(found) < table.rows:
        if not len(found):
            raise TooFewObservations("No row has a match. Check that both tables spell the keys alike.", field="on")
        kept, partners = at_rows(kept, found), partners[found]
    joined = Draft(kept | at_rows(added, partners), len(partners), table, [*left.notes, *right.notes, *notes])
    joined.matched = len(found)
    return joined


def _names_in(table: Table, other: Table) -> list[str]:
    """The other's names, spelt as the table does where they differ only in letter case or outer spaces."""
    own, theirs = set(table.names), set(other.names)
    spellings: dict[str, list[str]] = {}
    for name in [*table.names, *other.names]:
        spellings.setdefault(folded(name), []).append(name)
    pairs = (names for names in spellings.values() if len(names) == 2)
    renamed = {second: first for first, second in pairs if first not in theirs and second not in own}
    return [renamed.get(name, name) for name in other.names]


def _right_keys(other: Table, on: Names) -> Keys:
    for name in as_names(on):
        if name not in other:
            message = (
                f"The joined table has no one column '{name[:80]}'. Rename the key to one of {listing(other.names)}."
            )
            raise UnknownColumn(message, column=name, field="on")
    return Keys.of(other, exact_names(other, on, "on"), "data")


def _partners(left: Keys, right: Keys, rows: int, other_rows: int) -> tuple[Ints, list[Note | None]]:
    """For each row on the left, its row on the right or -1."""
    pairs = zip(left.columns.items(), right.columns.values(), strict=True)
    keys = {name: _key(name, one, other) for (name, one), other in pairs}
    notes = [_check_case(name, key, rows) for name, key in keys.items()]
    complete = complete_rows(list(keys.values()), rows + other_rows)
    groups, split = grouped(list(keys.values()), complete), int(np.searchsorted(complete, rows))
    offered, codes = complete[split:] - rows, groups.codes[split:]
    if len(repeats := offered[first_repeat(codes, groups.count)]):
        raise InvalidData(
            f"The joined table has {counted(len(repeats), 'row')} where {right.spelt(repeats[0])}, such as rows "
            f"{repeats[0] + 1} and {repeats[1] + 1}, so the join would multiply rows. Add a key to on, aggregate that "
            "table first, or swap the two tables.",
            column=next(iter(right.columns)),
            row=int(repeats[1]) + 1,
        )
    by_group = np.full(groups.count, -1)
    by_group[codes] = offered
    partners = np.full(rows, -1)
    partners[complete[:split]] = by_group[groups.codes[:split]]
    return partners, notes


def _key(name: str, left: Column, right: Column) -> Column:
    """Both sides in one column, whose values are equal where the keys mean the same."""
    sides = {
        f"'{name}' in the data": _as_key(name, left, right),
        f"'{name}' in the joined table": _as_key(name, right, left),
    }
    key = stacked(name, sides)
    if key.kind != "number" or key.labels is not None or not (left.is_float32 or right.is_float32):
        return key
    # Fractions are compared at the coarser precision. Whole numbers are ids, which rounding would confuse.
    return key.holding(np.where(key.values == np.floor(key.values), key.values, key.values.astype(np.float32)))


def _as_key(name: str, column: Column, other: Column) -> Column:
    if column.traits.value_labels and other.kind == "text" and other.labels and label_numbers(other) is None:
        return as_labels(column)
    if column.offsets is not None and other.offsets is None:
        return Column("date", column.local)
    if column.traits.scale is not None and column.traits.period is None:
        return column.knowing(scale=None)
    if column.traits.float32 and (np.abs(column.values) > _LARGEST_FLOAT32_INTEGER).any():
        raise InvalidData(
            f"The key '{name}' was saved as float32, which rounds numbers past {_LARGEST_FLOAT32_INTEGER:,}, so it may "
            "match the wrong rows. Save it as a double, an integer or text.",
            column=name,
        )
    return column


def _check_case(name: str, key: Column, rows: int) -> Note | None:
    """For labels that miss each other only by their letter case. Each side's own have been checked."""
    if not key.case_twins:
        return None
    left, right = (set(np.unique(side).tolist()) for side in (key.values[:rows], key.values[rows:]))
    twins = key.case_twins.values()
    near = ((one, other) for own in twins for one in own for other in own if one != other)
    pair = next(((one, other) for one, other in near if one in left and one not in right and other in right), None)
    if pair is None:
        return None
    one, other = (str(key.level(place))[:80] for place in pair)
    cause = f"'{name}' holds '{one}' in the data and '{other}' in the joined table, which differ only in letter case"
    if key.traits.case == "ambiguous":
        message = f"{cause}. Set read.labels to 'fold' if they are one label, or to 'exact' if they are two."
        raise InvalidData(message, column=name)
    return Note("similar_labels", f"{cause} and do not match. If they are one label, set read.labels to 'fold'.")
