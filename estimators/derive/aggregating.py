"""A row for each group."""

import numpy as np

from estimators.arrays import Ints
from estimators.data.column import Column
from estimators.data.groups import Groups
from estimators.data.table import Table
from estimators.derive.computing import ordered_scope, remarks_of, settled
from estimators.derive.draft import Draft, at_rows, exact_names, ready, require_distinct
from estimators.derive.keys import Keys, grouped, keyed_rows
from estimators.errors import InvalidData, InvalidRequest, blame
from estimators.formula.column_functions import by_group
from estimators.formula.definitions import parse_definition
from estimators.formula.ordering import RowSpec
from estimators.formula.syntax import Names, as_names, label


def aggregate(table: Table, order: RowSpec, *, by: Names = (), define: Names = ()) -> Draft:
    """Sorted by the groups. Each line sees the rows as they came in, and must reduce them."""
    keys = Keys.of(table, exact_names(table, by, "by"), "by")
    lines = [parse_definition(line, f"define.{index}") for index, line in enumerate(as_names(define))]
    if not (keys.columns or lines):
        raise InvalidRequest("Give the columns to group by, lines to define, or both.", field="define")
    require_distinct([*keys.columns, *(name for name, _ in lines)], "Give each line a name of its own.", "define")
    rows, dropped = keyed_rows(keys.columns, table.rows, "by")
    groups = grouped(list(keys.columns.values()), rows)
    examples = rows[groups.examples]
    makers = at_rows({name: ready(column) for name, column in keys.columns.items()}, examples)
    scope = ordered_scope(table, order, grouped_by=next(iter(keys.columns), None))
    covering = _covering(groups, rows, table.rows)
    for index, (name, expression) in enumerate(lines):
        with blame(f"define.{index}"):
            column, undefined = settled(by_group(scope, expression, covering), covering.count)
            if undefined is not None and undefined < groups.count:
                group = f" where {keys.spelt(examples[undefined])}" if keys.columns else ""
                raise InvalidData(
                    f"'{label(expression)}' is not finite{group}. Leave such rows out with where, or such values "
                    "empty with ifelse(condition, value, missing).",
                    position=expression.position,
                )
        makers |= at_rows({name: ready(column)}, np.arange(groups.count))
    return Draft(makers, groups.count, table, [*keys.notes, dropped, *remarks_of(scope.table)])


def _covering(groups: Groups, rows: Ints, count: int) -> Groups:
    """With one last group for the rows that have none, which spares a copy of the table without them."""
    if len(rows) == count:
        return groups
    codes = np.full(count, float(groups.count))
    codes[rows] = groups.codes
    return Groups.of("", Column("number", codes))
