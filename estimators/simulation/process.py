"""A population, described line by line: `y = 1 + x + normal()`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from estimators.errors import InvalidFormula, InvalidRequest, UnknownColumn, blame, suggestion
from estimators.formula.evaluate import CONSTANTS, lag_of
from estimators.formula.functions import FUNCTIONS, Signature
from estimators.formula.parser import Parser
from estimators.formula.syntax import Call, Name, Node, children, names_in
from estimators.formula.tokens import syntax_error
from estimators.simulation.distributions import DISTRIBUTIONS
from estimators.simulation.own_data import OwnData

# Among samples, entities and periods: the axis along which such a draw stays the same.
SHARED_AXES = {"per_entity": 2, "per_period": 1}
_FUNCTIONS = {
    **FUNCTIONS,
    **{name: distribution.signature for name, distribution in DISTRIBUTIONS.items()},
    **dict.fromkeys(SHARED_AXES, Signature(("x",), 1)),
    "shuffle": Signature(("x",), 1),
}


@dataclass(frozen=True, slots=True)
class Line:
    """`field` is the line's place in the request."""

    name: str
    expression: Node
    field: str


@dataclass(frozen=True, slots=True)
class Stage:
    """One line that is computed for all periods at once or, if `recursive`, lines that need their own past."""

    lines: tuple[Line, ...]
    recursive: bool


@dataclass(frozen=True, slots=True)
class Process:
    """With `periods`, a sample size counts entities; without, it counts rows, which are consecutive periods.

    With `data`, the lines add columns to that table.
    """

    stages: tuple[Stage, ...]
    periods: int | None
    burn_in: int
    data: OwnData | None = None

    @property
    def lines(self) -> list[Line]:
        return [line for stage in self.stages for line in stage.lines]

    def shape(self, size: int) -> tuple[int, int]:
        """The entities and periods that are drawn for one sample, burn-in included."""
        return (1, size + self.burn_in) if self.periods is None else (size, self.periods + self.burn_in)

    def rows_drawn(self, size: int) -> int:
        return math.prod(self.shape(size)) if self.data is None else self.data.rows_drawn(size)


def parse_process(
    texts: Sequence[str], periods: int | None = None, burn_in: int = 0, data: OwnData | None = None
) -> Process:
    """A line may use earlier lines, and lags of any line."""
    lines = [_parse_line(text, f"process.{index}") for index, text in enumerate(texts)]
    places = dict.fromkeys(() if periods is None else ("entity", "time"), -1)
    for index, line in enumerate(lines):
        if data is not None and line.name in data.table:
            message = f"The data already has a column '{line.name}'. Choose another name."
            raise InvalidRequest(message, field=line.field, column=line.name)
        if line.name in places:
            raise InvalidRequest(f"The process already has '{line.name}'. Choose another name.", field=line.field)
        places[line.name] = index
    places = dict.fromkeys(["time", "n", *([] if data is None else _given_names(data, lines))], -1) | places
    stages: list[Stage] = []
    start, reach = 0, -1
    for index, line in enumerate(lines):
        with blame(line.field):
            reach = max([reach, *_places_used(line.expression, places, index)])
        if reach <= index:
            stages.append(Stage(tuple(lines[start : index + 1]), recursive=reach == index))
            start = index + 1
    return Process(tuple(stages), periods, burn_in, data)


def _given_names(data: OwnData, lines: Sequence[Line]) -> list[str]:
    """The table's columns, also as the lines spell them."""
    spelt = [name for line in lines for name in names_in(line.expression) if name in data.table]
    return [*data.table.names, *spelt, *(["entity"] if data.entity else [])]


def _parse_line(text: str, field: str) -> Line:
    with blame(field):
        parser = Parser(text, _FUNCTIONS)
        target = parser.expression()
        if not (isinstance(target, Name) and parser.accept("=")):
            raise InvalidFormula("A line of a process is 'name = expression', as in x = normal().", position=1)
        line = Line(target.name, parser.expression(), field)
        parser.finish()
    return line


def _places_used(node: Node, places: dict[str, int], own: int, lagged: bool = False) -> Iterator[int]:
    """The lines that an expression on line `own` refers to."""
    if isinstance(node, Name) and (
        node.name in places or not (node.name in CONSTANTS or node.name.lower() in ("true", "false"))
    ):
        if node.name not in places:
            message = f"The process has no variable '{node.name}'. {suggestion(node.name, places)}"
            raise UnknownColumn(message, column=node.name, position=node.position)
        if places[node.name] >= own and not lagged:
            message = f"'{node.name}' is used before it is defined. Define it first, or use its lag L({node.name}, 1)."
            raise UnknownColumn(message, column=node.name, position=node.position)
        yield places[node.name]
    if isinstance(node, Call) and node.function == "L":
        if lag_of(node) < 0:
            raise syntax_error("A process cannot use a lead", node.position, "Write it with lags.")
        lagged = lagged or lag_of(node) > 0
    for child in children(node):
        yield from _places_used(child, places, own, lagged)
