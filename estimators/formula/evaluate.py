"""The one evaluator of expressions, over whole columns.

Missing cells are tracked apart from NaN: a gap in the data drops its row, but the log of a negative number is an error.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.data.column import PLAIN, Column, Traits
from estimators.data.comparison import EQUALITIES, OPERATORS, Operand, common_scale
from estimators.data.groups import shared
from estimators.data.running import running
from estimators.data.table import Table, folded
from estimators.data.timeline import Timeline
from estimators.errors import EstimandError, InvalidData, blame
from estimators.formula.column_functions import of_a_column
from estimators.formula.functions import DATE_PARTS, OF_A_COLUMN
from estimators.formula.ordering import Ordering, RowSpec
from estimators.formula.parser import parse_expression
from estimators.formula.row_functions import (
    ELEMENTWISE,
    banded,
    chosen,
    date_part,
    either,
    numbers_of,
    rounding,
    with_quoted_dates,
)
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
    children,
    conjuncts,
    constant,
    is_lag,
    label,
    walk,
)
from estimators.formula.tokens import syntax_error
from estimators.runtime.budget import check_deadline

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.mod}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_FROM_DATES = Traits(from_dates=True)
_FLOAT32 = Traits(float32=True)
_TRUTH = {"true": 1.0, "false": 0.0}
CONSTANTS = {"pi": math.pi, "missing": math.nan}
Cells = TypeVar("Cells", Floats, Bools)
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

    def is_constant(self, name: str) -> bool:
        """A column of that name wins. On new rows, it is the fit's columns that count."""
        if name not in CONSTANTS:
            return name.lower() in _TRUTH and name not in self.table
        memory = self.table.statistics
        return name not in (map(folded, memory.columns) if memory is not None and memory.fitted else self.table)

    def name(self, node: Name) -> Column:
        if self.is_constant(node.name):
            if node.name in CONSTANTS:
                return Column(
                    "number", np.array(CONSTANTS[node.name]), missing=np.array(True) if node.name == "missing" else None
                )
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
        if node.function in OF_A_COLUMN:
            return of_a_column(self, node)
        match node.function:
            case "ifelse":
                test = self.condition(node.first)
                yes, no = ((part, self._value(part)) for part in children(node)[1:])
                return chosen(test, yes, no)
            case "least" | "greatest":
                return self._extreme(node)
            case "coalesce":
                return self._first_given(node)
        return self._of_one(node, self._value(node.first))

    def _of_one(self, node: Call, argument: Column) -> Column:
        match node.function:
            case "I":
                return argument
            case "is_missing":
                return _is_missing(argument)
            case "L":
                return self.shift(argument, lag_of(node))
            case "D":
                earlier = self.shift(argument, lag_of(node, least=1))
                return self.apply(np.subtract, (node.first, argument), (node.first, earlier))
            case "cumsum" | "moving_mean":
                return self._running(node, argument)
            case "round":
                return self.apply(rounding(node), (node.first, argument))
            case "cut":
                return banded(node, argument)
        if node.function in DATE_PARTS:
            return date_part(node, argument)
        others = ((part, self._value(part)) for part in children(node)[1:])
        return self.apply(ELEMENTWISE[node.function], (node.first, argument), *others)

    def as_rows(self, values: Cells) -> Cells:
        """With an entry for each row, along the last axis. `from_rows` undoes it."""
        return np.broadcast_to(values, (*values.shape[:-1], self.table.rows))

    def from_rows(self, values: Cells) -> Cells:
        return values

    def unseen_rows(self) -> Bools | None:
        """Those that a function of a column must not see: the future of a window, all of whose past it does see."""
        if self.table.window is None:
            return None
        self.table.window.reach(math.inf)
        return self.table.window.later

    def timeline(self, reach: float) -> Timeline:
        """For what reads rows up to `reach` periods away."""
        if self.table.window is not None:
            self.table.window.reach(reach)
        return self.ordering.for_lags()

    def shift(self, column: Column, steps: int) -> Column:
        """The column as it was `steps` periods earlier; missing where there is no such row."""
        if steps == 0 or column.values.ndim == 0:
            return column
        known, timeline = self._sources.get(steps), self.timeline(abs(steps))
        if known is None:
            check_deadline()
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
        missing = either(absent, moved.missing)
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
                    sides = [(parts[0][1], total), (part, self._value(part))]
                    quoted = sign == "-" and "text" in (total.kind, sides[1][1].kind)
                    total = self.apply(_ARITHMETIC[sign], *(with_quoted_dates(sides) if quoted else sides))
                return total
            case Binary("and" | "or" as operator, left, right):
                return _connect(operator, self.condition(left), self.condition(right))
            case Binary("in", left, Items(items)):
                return self._among(left, items)
            case Binary(operator, left, right) if operator in OPERATORS:
                return self._compare(operator, left, right)
            case Binary(operator, left, right) if operator != ":":
                sides = [(left, self._value(left)), (right, self._value(right))]
                return self.apply(_power if operator == "^" else _ARITHMETIC[operator], *sides)
        raise syntax_error("':' stands inside an expression", node.position, "Write '*' for a product.")

    def apply(self, function: Callable[..., Any], *operands: tuple[Node, Column]) -> Column:
        check_deadline()
        arguments, missing, plain = [], None, True
        for node, column in operands:
            arguments.append(numbers_of(node, column))
            missing = either(missing, column.missing)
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
        return self._compared(operator, first, (right, self._value(right)))

    def _compared(self, operator: str, first: Operand, right: tuple[Node, Column]) -> Column:
        second = Operand(label(right[0]), right[1])
        if second.column.values.ndim == 0 and second.column.missing is not None:
            raise syntax_error("A comparison with missing is never true", right[0].position, "Write is_missing(x).")
        with _at(right[0]):
            one, other = common_scale(first, second, ordered=operator not in EQUALITIES)
        values = np.where(np.isnan(one) | np.isnan(other), np.nan, OPERATORS[operator](one, other))
        return Column("boolean", values, missing=either(first.column.missing, second.column.missing))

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

    def _extreme(self, node: Call) -> Column:
        """`least` or `greatest`. Of dates it is a date."""
        operands = with_quoted_dates([(part, self._value(part)) for part in children(node)])
        best, least = operands[0], node.function == "least"
        for other in operands[1:]:
            if Operand("", best[1]).timed or Operand("", other[1]).timed:
                test = self._compared("<=" if least else ">=", Operand(label(best[0]), best[1]), other)
                best = node, chosen(test, best, other)
            else:
                best = node, self.apply(np.minimum if least else np.maximum, best, other)
        return best[1]

    def _first_given(self, node: Call) -> Column:
        """`coalesce`."""
        first, *others = ((part, self._value(part)) for part in children(node))
        for other in others:
            first = first[0], chosen(_is_missing(first[1]), other, first)
        return first[1]

    def _running(self, node: Call, column: Column) -> Column:
        """`cumsum` or `moving_mean`."""
        width = None if node.function == "cumsum" else lag_of(node, least=1)
        timeline = self.timeline(math.inf if width is None else width - 1)
        values = self.as_rows(numbers_of(node.first, column))
        gaps = None if column.missing is None else self.as_rows(column.missing)
        values, missing = running(values, gaps, timeline, width)
        return Column("number", self.from_rows(values), missing=self.from_rows(missing) if missing.any() else None)


def lag_of(node: Call, least: float = -math.inf) -> int:
    steps = 1 if node.argument(1) is None else constant(node.argument(1))
    if node.function == "L" and not isinstance(steps, int):
        mend = "Write L(x, 2), or L(x, 0:2) as a term of its own."
        raise syntax_error("The lag is not one whole number", node.position, mend)
    if not (isinstance(steps, int) and steps >= least):
        raise syntax_error("The periods are not a whole number from 1", node.position, f"Write {node.function}(x, 3).")
    return steps


def _is_missing(column: Column) -> Column:
    gaps = False if column.missing is None else column.missing
    return Column("boolean", np.zeros(column.values.shape) + gaps, missing=None)


def reads_other_rows(node: Node, table: Table) -> bool:
    """Whether it holds a lag or a difference, also by way of a defined column."""
    return any(
        is_lag(part) or (isinstance(part, Name) and table.find(part.name) in table.lagged) for part in walk(node)
    )


def _chosen_without_lags(table: Table, where: str | None) -> Bools:
    """The rows that pass those conditions of `where` that need no order in time."""
    kept, scope = np.ones(table.rows, dtype=bool), Scope(table)
    with blame("where"):
        for part in [] if where is None else conjuncts(parse_expression(where)):
            if not reads_other_rows(part, table):
                kept &= shared(np.atleast_1d(scope.condition(part).values == 1))
    return kept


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


def _power(base: Floats, exponent: Floats) -> Floats:
    if exponent.ndim == 0 and exponent != 0 and not np.isnan(exponent):
        return base ** float(exponent)
    # IEEE makes NaN^0 and 1^NaN one, which would hide a gap.
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, base**exponent)


def _connect(operator: str, left: Column, right: Column) -> Column:
    """Three-valued logic, as in R and SQL: false and missing is false, true or missing is true."""
    decisive = float(operator == "or")
    decided = (left.values == decisive) | (right.values == decisive)
    missing = either(left.missing, right.missing)
    values = np.where(decided, decisive, np.minimum(left.values, right.values))
    return Column("boolean", values, missing=None if missing is None else missing & ~decided)
