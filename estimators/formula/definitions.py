"""New columns from expressions: `experience = age - schooling - 6`."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from estimators.data.column import Column
from estimators.data.comparison import Operand, common_scale
from estimators.data.groups import combined_column
from estimators.data.labels import check_levels
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidFormula, InvalidRequest, LimitExceeded, UnknownColumn, blame
from estimators.formula.evaluate import Scope, reads_other_rows
from estimators.formula.functions import column_calls
from estimators.formula.ordering import RowSpec
from estimators.formula.parser import Parser
from estimators.formula.syntax import Call, Group, Name, Node, as_names, children, names_in, with_children

# Lines that each use the last one twice would double in length without end.
_MOST_PARTS = 100_000


def with_definitions(table: Table, spec: RowSpec, *, new: bool = False, times: Column | None = None) -> Table:
    """The table with a column for each line of `define`, and one for an entity of several columns.

    Data that is `new` to a fitted model may give a defined column itself, and needs only the ingredients of those
    that are used. It counts periods as the fitted `times` do.
    """
    lines = as_names(spec.define)
    if not lines and (spec.entity is None or spec.entity in table):
        return table
    makers: dict[str, Callable[[], Column]] = {}

    def evaluated(expression: Node, field: str) -> Column:
        with blame(field):
            return scope.evaluate(expression).filling(table.rows)

    whole, parsed = table, [parse_definition(line, f"define.{index}") for index, line in enumerate(lines)]
    for index, (line, (name, expression)) in enumerate(zip(lines, parsed, strict=True)):
        field = f"define.{index}"
        if name in whole and not new:
            message = f"The data already has a column '{name}'. Choose another name."
            raise InvalidRequest(message, column=name, field=field)
        lagged, definitions = whole.lagged, whole.definitions
        if name not in whole:
            _refuse_later_names(whole, expression, [later for later, _ in parsed[index:]], field)
            makers[name] = partial(evaluated, expression, field)
            lagged = lagged | {name} if reads_other_rows(expression, whole) else lagged
            definitions += (line,)
        elif (given := table.find(name)) and _can_check(expression, name, whole):
            makers[given] = partial(_agreeing, given, table, partial(evaluated, expression, field))
        whole = table.with_columns(makers)
        whole.definitions, whole.lagged = definitions, lagged
    whole = _with_entity(whole, spec)
    scope = Scope(whole, spec, like=times)
    for name in () if new else makers:
        whole.stored(name)
    return whole


def definitions_in(table: Table | None) -> list[tuple[str, Node]]:
    """Each defined column with its expression, in order."""
    return [] if table is None else [parse_definition(line) for line in table.definitions]


def columns_read(nodes: Iterable[Node], table: Table | None) -> tuple[set[str], set[str]]:
    """The data's own columns behind the expressions, and those of them that stand inside a lag."""
    known: dict[str, tuple[set[str], set[str]]] = {}

    def read(parts: Iterable[Node]) -> tuple[set[str], set[str]]:
        every, lagged = set[str](), set[str]()
        for part in parts:
            if isinstance(part, Name):
                name = (table and table.find(part.name)) or part.name
                own, own_lagged = known.get(name, ({name}, set()))
            else:
                own, own_lagged = read(children(part))
            every |= own
            lagged |= own if isinstance(part, Call) and part.function == "L" else own_lagged
        return every, lagged

    for name, expression in definitions_in(table):
        known[name] = read([expression])
    return read(nodes)


def spelt_out(node: Node, table: Table) -> Node:
    """With its expression in the place of each defined column, so that the lags in it can be seen."""
    expressions, parts = dict(definitions_in(table)), 0

    def spell(part: Node) -> Node:
        nonlocal parts
        parts += 1
        if parts > _MOST_PARTS:
            raise LimitExceeded(
                f"Written out, the defined columns pass the limit of {_MOST_PARTS:,} parts, so their lags cannot be "
                "traced. Use fewer steps in define.",
                field="define",
            )
        name = table.find(part.name) if isinstance(part, Name) else None
        return Group(spell(expressions[name])) if name in expressions else with_children(part, spell)

    return spell(node)


def parse_definition(line: str, field: str = "define") -> tuple[str, Node]:
    with blame(field):
        parser = Parser(line)
        target = parser.expression()
        if not (isinstance(target, Name) and parser.accept("=")):
            raise InvalidFormula("A definition is 'name = expression', as in rate = births / women.", position=1)
        expression = parser.expression()
        parser.finish()
        return target.name, expression


def _can_check(expression: Node, name: str, table: Table) -> bool:
    names = names_in(expression)
    alone = not (reads_other_rows(expression, table) or column_calls(expression))
    return name not in names and all(map(table.__contains__, names)) and alone


def _agreeing(name: str, table: Table, define: Callable[[], Column]) -> Column:
    """A column that new data gives beside all that defines it. If the two differ, either might be meant."""
    given = table[name]
    one, other = common_scale(Operand(name, given), Operand(name, define()), ordered=False)
    # A file may have rounded it.
    if (np.abs(one - other) > 1e-4 * np.abs(other) + 1e-12).any():
        raise InvalidData(
            f"The data has a column '{name}', which differs from what the model's define makes of the others. "
            f"Remove '{name}', or the columns that define it.",
            column=name,
        )
    return given


def _refuse_later_names(table: Table, expression: Node, later: list[str], field: str) -> None:
    undefined = Table(later, table.stored, 0)
    for name in names_in(expression):
        if name not in table and name in undefined:
            message = f"'{name}' is not defined yet. Define each column before it is used."
            raise UnknownColumn(message, field=field, column=name)


def _with_entity(table: Table, spec: RowSpec) -> Table:
    parts = [] if spec.entity is None or spec.entity in table else [part.strip(" `") for part in spec.entity.split("^")]
    for field, names in (("entity", [spec.entity, *parts]), ("time", [spec.time])):
        if any(name is not None and table.find(name) in table.lagged for name in names):
            message = f"The {field} is defined from a lag, which itself needs the {field}. Name another column."
            raise InvalidRequest(message, field=field)
    if spec.entity is None or len(parts) < 2:
        return table

    def combined() -> Column:
        with blame("entity"):
            columns = {part: table[part] for part in parts}
            table.remark(*(check_levels(name, column) for name, column in columns.items()))
            return combined_column(columns)

    return table.with_columns({spec.entity: combined})
