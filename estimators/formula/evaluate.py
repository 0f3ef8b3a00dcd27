"""The one evaluator of expressions, over whole columns.

Missing cells are tracked apart from NaN: a gap in the data drops its row, but the log of a negative number is an error.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.data.column import PLAIN, Column, Kind, Traits
from estimators.data.comparison import EQUALITIES, OPERATORS, Operand, common_scale, on_common_labels
from estimators.data.groups import shared
from estimators.data.labels import in_calendar_order
from estimators.data.table import Table
from estimators.errors import EstimandError, InvalidData, blame
from estimators.formula.ordering import Ordering, RowSpec
from estimators.formula.parser import parse_expression
from estimators.formula.syntax import (
    Binary,
    Call,
    Group,
    Items,
    Literal,
    Name,
    Node,
    Sum,
    Unary,
    bare,
    conjuncts,
    constant,
    is_lag,
    label,
    walk,
)
from estimators.formula.tokens import syntax_error
from estimators.runtime.budget import check_deadline

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_FROM_DATES = Traits(from_dates=True)
_FLOAT32 = Traits(float32=True)
# `sign` is not in the grammar; the derivative of abs() uses it.
_ELEMENTWISE = {"log": np.log, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs, "sign": np.sign}
_TRUTH = {"true": 1.0, "false": 0.0}
_ALL_ROWS = RowSpec()
_REMEMBERED_LAGS = 16


class Scope:
    """What names mean, and how rows are ordered for lags. Override `name` or `call` to add meanings."""

    def __init__(
        self, table: Table, spec: RowSpec = _ALL_ROWS, grouped_by: str | None = None, like: Column | None = None
    ) -> None:
        self.table = table
        self.ordering = Ordering(table, spec, partial(_chosen_without_lags, table, spec.where), grouped_by, like)
        self._sources: dict[int, tuple[Ints, Bools]] = {}

    def evaluate(self, node: Node) -> Column:
        """The value in every row. A constant has no row axis, and broadcasts."""
        if isinstance(node, Name):
            return self.name(node)
        with np.errstate(all="ignore"):
            return self._value(node)

    def numbers(self, node: Node) -> Floats:
        return numbers_of(node, self.evaluate(node))

    def condition(self, node: Node) -> Column:
        """A value that must be true, false or missing."""
        column = self.evaluate(node)
        if column.kind != "boolean":
            values = column.numbers(label(node))
            if ((values != 0) & (values != 1) & ~np.isnan(values)).any():
                raise InvalidData(
                    f"'{label(node)}' is not true or false in every row. Compare it with a value, as in "
                    f"{label(node)} > 0.",
                    position=node.position,
                )
        return column

    def name(self, node: Name) -> Column:
        if node.name.lower() in _TRUTH and node.name not in self.table:
            return Column("boolean", np.array(_TRUTH[node.name.lower()]), missing=None)
        if self.table.lagged and self.table.find(node.name) in self.table.lagged:
            self.ordering.check_groups()
        # Not by `_at`, whose cost shows in an iterative fit on few rows.
        try:
            return self.table[node.name]
        except EstimandError as error:
            error.position = node.position
            raise

    def call(self, node: Call) -> Column:
        if node.function in ("C", "starts_with"):
            cause = f"{node.function}() stands inside an expression"
            raise syntax_error(cause, node.position, "Use it as a term of its own.")
        if node.function == "ifelse":
            return self._choose(node)
        argument = self._value(node.first)
        match node.function:
            case "I":
                return argument
            case "is_missing":
                gaps = False if argument.missing is None else argument.missing
                return Column("boolean", np.zeros(argument.values.shape) + gaps, missing=None)
            case "L":
                return self.shift(argument, lag_of(node))
            case "D":
                return self.apply(np.subtract, (node.first, argument), (node.first, self.shift(argument, 1)))
        return self.apply(_ELEMENTWISE[node.function], (node.first, argument))

    def shift(self, column: Column, steps: int) -> Column:
        """The column as it was `steps` periods earlier; missing where there is no such row."""
        if steps == 0 or column.values.ndim == 0:
            return column
        if self.table.window is not None:
            self.table.window.reach(abs(steps))
        known = self._sources.get(steps)
        if known is None:
            check_deadline()
            timeline = self.ordering.for_lags()
            placed, source = timeline.rows, timeline.earlier(steps)
            if len(placed) < self.table.rows:
                earlier, source = source, np.full(self.table.rows, -1)
                source[placed] = np.where(earlier < 0, -1, placed[earlier])
            known = source, source < 0
            # Several columns often share a few lags. Hundreds of lags are seldom used twice, and would fill the memory.
            if len(self._sources) < _REMEMBERED_LAGS:
                self._sources[steps] = known
        source, absent = known
        moved = column.take(source)
        np.copyto(moved.values, np.nan, where=absent)
        missing = _either(absent, moved.missing)
        return Column(column.kind, moved.values, column.labels, column.fault, missing, column.traits, moved.offsets)

    def _value(self, node: Node) -> Column:
        match node:
            case Name():
                return self.name(node)
            case Literal(str(text)):
                return Column("text", np.array(0.0), [text], missing=None)
            case Literal(value):
                return Column("number", np.array(float(value)), missing=None)
            case Group(inner) | Unary("+", inner):
                return self._value(inner)
            case Call():
                return self.call(node)
            case Unary("not", operand):
                truth = self.condition(operand)
                return Column("boolean", 1 - truth.values, missing=truth.missing)
            case Unary(_, operand):
                return self.apply(np.negative, (operand, self._value(operand)))
            case Sum(parts):
                total = self._value(parts[0][1])
                for sign, part in parts[1:]:
                    total = self.apply(_ARITHMETIC[sign], (parts[0][1], total), (part, self._value(part)))
                return total
            case Binary("and" | "or" as operator, left, right):
                return _connect(operator, self.condition(left), self.condition(right))
            case Binary("in", left, Items(items)):
                return self._among(left, items)
            case Binary(operator, left, right) if operator in OPERATORS:
                return self._compare(operator, left, right)
            case Binary(operator, left, right) if operator != ":":
                sides = (left, self._value(left)), (right, self._value(right))
                return self.apply(_power if operator == "^" else _ARITHMETIC[operator], *sides)
        raise syntax_error("':' stands inside an expression", node.position, "Write '*' for a product.")

    def apply(self, function: Callable[..., Any], *operands: tuple[Node, Column]) -> Column:
        check_deadline()
        arguments, missing, plain = [], None, True
        for node, column in operands:
            arguments.append(numbers_of(node, column))
            missing = _either(missing, column.missing)
            plain &= column.traits is PLAIN and column.kind != "date"
        if plain:
            return Column("number", function(*arguments), missing=missing)
        columns = [column for _, column in operands]
        if any(column.kind == "date" for column in columns):
            arguments = _date_arguments(function, operands, arguments)
        return Column("number", function(*arguments), missing=missing, traits=_computed_traits(function, columns))

    def _compare(self, operator: str, left: Node, right: Node) -> Column:
        if constant(left) is not None and constant(right) is None:
            return self._compare(_MIRRORED.get(operator, operator), right, left)
        first, value = Operand(label(left), self._value(left)), constant(right)
        if value is not None:
            with _at(right):
                values = first.against(operator, value)
            self.table.remark(*first.notes)
            return Column("boolean", values, missing=first.column.missing)
        second = Operand(label(right), self._value(right))
        with _at(right):
            one, other = common_scale(first, second, ordered=operator not in EQUALITIES)
        values = np.where(np.isnan(one) | np.isnan(other), np.nan, OPERATORS[operator](one, other))
        return Column("boolean", values, missing=_either(first.column.missing, second.column.missing))

    def _among(self, left: Node, items: Sequence[Node]) -> Column:
        subject = Operand(label(left), self._value(left))
        written = [value for value in map(constant, items) if value is not None]
        with _at(items[0]):
            found = Column("boolean", subject.among(written), missing=subject.column.missing)
        self.table.remark(*subject.notes)
        for item in items:
            if constant(item) is None:
                check_deadline()
                found = _connect("or", found, self._compare("==", left, item))
        return found

    def _choose(self, node: Call) -> Column:
        test = self.condition(node.first)
        yes, no = ((part, self._value(part)) for part in node.arguments[1:] if part is not None)
        labels = None
        if yes[1].kind == no[1].kind == "text":
            labels, first, second = on_common_labels(yes[1], no[1])
        else:
            first, second = (side.local if side.kind == "date" else numbers_of(part, side) for part, side in (yes, no))
        values = np.where(test.values == 1, first, np.where(test.values == 0, second, np.nan))
        missing = test.missing
        for truth, (_, branch) in ((1, yes), (0, no)):
            if branch.missing is not None:
                missing = _either(missing, branch.missing & (test.values == truth))
        kind = yes[1].kind if yes[1].kind == no[1].kind else "number"
        if yes[1].offsets is not None and no[1].offsets is not None:
            chosen = Column.zoned(values, np.where(test.values == 1, yes[1].offsets, no[1].offsets))
            return Column(kind, chosen.values, missing=missing, traits=chosen.traits, offsets=chosen.offsets)
        traits = _chosen_traits(kind, yes[1], no[1])
        return in_calendar_order(Column(kind, values, labels, missing=missing, traits=traits))


def lag_of(node: Call) -> int:
    steps = 1 if node.argument(1) is None else constant(node.argument(1))
    if not isinstance(steps, int):
        raise syntax_error(
            "The lag is not one whole number", node.position, "Write L(x, 2), or L(x, 0:2) as a term of its own."
        )
    return steps


def reads_other_rows(node: Node, table: Table) -> bool:
    """Whether it holds a lag or a difference, also by way of a defined column."""
    return any(
        is_lag(part) or (isinstance(part, Name) and table.find(part.name) in table.lagged) for part in walk(node)
    )


def _chosen_without_lags(table: Table, where: str | None) -> Bools:
    """The rows that pass those conditions of `where` that need no order in time."""
    chosen, scope = np.ones(table.rows, dtype=bool), Scope(table)
    with blame("where"):
        for part in [] if where is None else conjuncts(parse_expression(where)):
            if not reads_other_rows(part, table):
                chosen &= shared(np.atleast_1d(scope.condition(part).values == 1))
    return chosen


@contextmanager
def _at(node: Node) -> Iterator[None]:
    try:
        yield
    except EstimandError as error:
        error.position = node.position
        raise


def _date_arguments(
    function: Callable[..., Any], operands: Sequence[tuple[Node, Column]], arguments: list[Floats]
) -> list[Floats]:
    """Beside a date that has no zone, a time stamp counts by its own wall clock."""
    for node, column in operands:
        if column.traits.period is not None and function in (np.add, np.subtract):
            raise InvalidData(
                f"'{label(node)}' holds periods, and sums of dates count days. To count periods, set the type of "
                "each such column to 'number' in read.types.",
                column=label(node),
                position=node.position,
            )
    if all(column.offsets is not None for _, column in operands if column.kind == "date"):
        return arguments
    return [
        column.local if column.kind == "date" else own for (_, column), own in zip(operands, arguments, strict=True)
    ]


def _computed_traits(function: Callable[..., Any], columns: Sequence[Column]) -> Traits:
    if any(column.kind == "date" or column.traits.from_dates for column in columns):
        return _FROM_DATES
    # A float32 in other units, such as a share in percent, is no more precise than it was.
    varying = [column for column in columns if column.values.ndim]
    rescaled = function in (np.multiply, np.divide, np.negative, np.abs) and len(varying) == 1
    return _FLOAT32 if rescaled and varying[0].traits.float32 and varying[0].single_precision else PLAIN


def _chosen_traits(kind: Kind, yes: Column, no: Column) -> Traits:
    """The traits of `ifelse`. A constant takes on those of the other branch."""
    sides = [side for side in (yes, no) if side.values.ndim]
    if kind == "number" and any(side.kind == "date" or side.traits.from_dates for side in sides):
        return _FROM_DATES
    if kind == "text":
        return Traits(case=sides[0].traits.case if sides else "exact")
    if kind == "date":
        return yes.traits if yes.traits == no.traits else PLAIN
    merged = next((side.traits.merged for side in sides if side.traits.merged), None)
    return Traits(merged=merged, float32=bool(sides) and all(side.traits.float32 for side in sides))


def numbers_of(node: Node, column: Column) -> Floats:
    if column.labels is None:
        return column.values
    if isinstance(bare(node), Literal):
        raise syntax_error(
            f"The text {label(node)} stands where a number belongs",
            node.position,
            "Put a column name in `backticks`, and write a number without quotes.",
        )
    return column.numbers(label(node))


def _power(base: Floats, exponent: Floats) -> Floats:
    if exponent.ndim == 0 and exponent != 0 and not np.isnan(exponent):
        return base ** float(exponent)
    # IEEE makes NaN^0 and 1^NaN one, which would hide a gap.
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, base**exponent)


def _either(first: Bools | None, second: Bools | None) -> Bools | None:
    if first is None or second is None:
        return second if first is None else first
    return first | second


def _connect(operator: str, left: Column, right: Column) -> Column:
    """Three-valued logic, as in R and SQL: false and missing is false, true or missing is true."""
    decisive = float(operator == "or")
    decided = (left.values == decisive) | (right.values == decisive)
    missing = _either(left.missing, right.missing)
    values = np.where(decided, decisive, np.minimum(left.values, right.values))
    return Column("boolean", values, missing=None if missing is None else missing & ~decided)
