"""Lines that depend on their own past.

Whatever does not depend on it is evaluated beforehand, for all periods at once. The rest becomes a list of steps, which
a compiled loop runs period by period.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import numpy as np

from estimators.arrays import Floats
from estimators.errors import LimitExceeded, blame
from estimators.formula.evaluate import lag_of
from estimators.formula.syntax import Binary, Call, Group, Items, Literal, Name, Node, Sum, Unary, label, names_in
from estimators.formula.tokens import syntax_error
from estimators.runtime.budget import check_deadline, check_size
from estimators.runtime.compiled import In1, InInts, Out3, kernel
from estimators.runtime.threads import row_chunks
from estimators.simulation.distributions import DISTRIBUTIONS, parsed
from estimators.simulation.process import Line

_MOST_STEPS = 1000
_READ, _WRITE, _CONSTANT, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _POWER, _CHOOSE, _POISSON = range(10)
_LOG, _EXP, _SQRT, _ABS, _LESS, _AT_MOST, _EQUAL, _BEGUN = range(10, 18)
_OPERATORS = {"+": _ADD, "-": _SUBTRACT, "*": _MULTIPLY, "/": _DIVIDE, "^": _POWER}
_OPERATORS |= {"<": _LESS, "<=": _AT_MOST, "==": _EQUAL}
_FUNCTIONS = {"log": _LOG, "exp": _EXP, "sqrt": _SQRT, "abs": _ABS, "ifelse": _CHOOSE}
# The other operators, in terms of those above.
_REWRITTEN = {
    ">": "b < a",
    ">=": "b <= a",
    "!=": "1 - (a == b)",
    "and": "ifelse(a, ifelse(b, 1, 0), 0)",
    "or": "ifelse(a, 1, ifelse(b, 1, 0))",
    "not": "ifelse(a, 0, 1)",
}


def recur(
    lines: Sequence[Line], evaluate: Callable[[Node], Floats], shape: tuple[int, ...], restart: bool = False
) -> Floats:
    """(lines, *shape), where periods run along the last axis and any lag from before the first is zero.

    With `restart`, so is a lag of a line that had no value.
    """
    program = _Program([line.name for line in lines], evaluate)
    for slot, line in enumerate(lines):
        with blame(line.field):
            program.emit(_WRITE, slot, program.compile(line.expression, 0, {}))
    check_size(len(lines) + len(program.inputs), math.prod(shape))
    series = np.empty((len(lines) + len(program.inputs), *shape))
    for slot, values in enumerate(program.inputs, len(lines)):
        series[slot] = values
    steps, constants = np.array(program.steps, np.int64).ravel(), np.array(program.constants, np.float64)
    for start, stop in row_chunks(math.prod(shape)):
        check_deadline()
        _run(steps, constants, start, stop, len(lines) if restart else 0, series.reshape(len(series), -1, shape[-1]))
    return series[: len(lines)]


class _Program:
    """A step is an operation and three operands, and is referred to by its position."""

    def __init__(self, names: Sequence[str], evaluate: Callable[[Node], Floats]) -> None:
        self.steps: list[tuple[int, int, int, int]] = []
        self.constants: list[float] = []
        self.inputs: list[Floats] = []
        self._names = names
        self._evaluate = evaluate
        self._known: dict[int, tuple[Node, int]] = {}

    def emit(self, operation: int, first: int = 0, second: int = 0, third: int = 0) -> int:
        if len(self.steps) == _MOST_STEPS:
            raise LimitExceeded(f"The recursion passes the limit of {_MOST_STEPS:,} operations a period. Simplify it.")
        self.steps.append((operation, first, second, third))
        return len(self.steps) - 1

    def compile(self, node: Node, lag: int, bound: Mapping[str, int]) -> int:
        """The step that holds the node's value `lag` periods ago. `bound` gives a template's names their steps."""

        def inner(part: Node) -> int:
            return self.compile(part, lag, bound)

        if not bound and set(names_in(node)).isdisjoint(self._names):
            return self._input(node, lag)
        match node:
            case Name(name):
                return bound[name] if bound else self.emit(_READ, self._names.index(name), lag)
            case Literal(value):
                return self._constant(float(value))
            case Group(part) | Unary("+", part) | Call("I", (part,)) if part is not None:
                return inner(part)
            case Unary(operator, part):
                return self._template(_REWRITTEN.get(operator, "0 - a"), a=inner(part))
            case Sum(parts):
                total = inner(parts[0][1])
                for sign, part in parts[1:]:
                    total = self.emit(_OPERATORS[sign], total, inner(part))
                return total
            case Binary("in", left, Items(items)):
                subject = inner(left)
                tests = [self.emit(_EQUAL, subject, inner(item)) for item in items]
                return reduce(lambda a, b: self._template(_REWRITTEN["or"], a=a, b=b), tests)
            case Binary(operator, left, right) if operator in _OPERATORS:
                return self.emit(_OPERATORS[operator], inner(left), inner(right))
            case Binary(operator, left, right) if operator in _REWRITTEN:
                return self._template(_REWRITTEN[operator], a=inner(left), b=inner(right))
            case Call("L"):
                return self._lagged(node.first, min(lag + lag_of(node), 2**60))
            case Call("D"):
                return self.emit(_SUBTRACT, inner(node.first), self._lagged(node.first, lag + lag_of(node, least=1)))
            case Call(function, arguments) if function in _FUNCTIONS:
                return self.emit(_FUNCTIONS[function], *(inner(part) for part in arguments if part is not None))
            case Call(function) if function in DISTRIBUTIONS and lag == 0:
                return self._draw(node)
        raise _unsupported(node)

    def _lagged(self, node: Node, lag: int) -> int:
        """Zero before the first period, even where the expression of zeros is not: L(log(h), 1)."""
        value = self.compile(node, lag, {})
        if isinstance(node, Name):
            return value
        return self.emit(_CHOOSE, self.emit(_BEGUN, lag), value, self._constant(0.0))

    def _draw(self, node: Call) -> int:
        distribution = DISTRIBUTIONS[node.function]
        bound = {name: self.compile(part, 0, {}) for name, part in distribution.arguments(node).items()}
        if node.function == "poisson":
            value = self.emit(_POISSON, bound["mean"], self._input(Call("uniform", ()), 0))
        elif distribution.formula is not None:
            noise = Call("uniform" if node.function == "bernoulli" else node.function, ())
            value = self._template(distribution.formula, noise=self._input(noise, 0), **bound)
        else:
            raise _unsupported(node)
        return self.emit(_CHOOSE, self._template(distribution.valid, **bound), value, self._constant(math.nan))

    def _template(self, text: str, **bound: int) -> int:
        return self.compile(parsed(text), 0, bound)

    def _constant(self, value: float) -> int:
        self.constants.append(value)
        return self.emit(_CONSTANT, len(self.constants) - 1)

    def _input(self, node: Node, lag: int) -> int:
        # Equal nodes are separate draws, but one node read at two lags is one draw. Holding it keeps its id unique.
        if id(node) not in self._known:
            values = self._evaluate(node)
            if values.ndim == 0:
                return self._constant(float(values))
            self._known[id(node)] = node, len(self._names) + len(self.inputs)
            self.inputs.append(values)
        return self.emit(_READ, self._known[id(node)][1], lag)


def _unsupported(node: Node) -> Exception:
    mend = "Give it a line of its own, or let lags enter through arithmetic."
    return syntax_error(f"'{label(node)[:80]}' cannot depend on the process's own past", node.position, mend)


@kernel
def _poisson(mean: float, uniform: float) -> float:
    """By inversion, outwards from the mode, which takes about sqrt(mean) steps."""
    if not 0 < mean <= 1e12:
        return 0.0
    low = high = np.floor(mean)
    below = above = np.exp(low * np.log(mean) - mean - math.lgamma(low + 1))
    uniform -= below
    while uniform > 0 and above > 1e-30:
        below *= low / mean
        uniform -= below
        if uniform <= 0:
            return low - 1
        low, high = max(low - 1, 0.0), high + 1
        above *= mean / high
        uniform -= above
    return high if uniform <= 0 else np.floor(mean)


@kernel
def _run(steps: InInts, constants: In1, start: int, stop: int, restarting: int, series: Out3) -> None:
    """`start` and `stop` count periods, with the units laid end to end. So many of the series are `restarting`."""
    held = np.zeros(len(steps) // 4)
    unit, period = divmod(start, series.shape[2])
    for _ in range(start, stop):
        for step in range(len(held)):
            operation, first, second = steps[4 * step], steps[4 * step + 1], steps[4 * step + 2]
            if operation == _READ:
                value = series[first, unit, period - second] if period >= second else 0.0
                if first < restarting and second > 0 and np.isnan(value):
                    value = 0.0
            elif operation == _WRITE:
                value = series[first, unit, period] = held[second]
            elif operation == _CONSTANT:
                value = constants[first]
            elif operation == _BEGUN:
                value = 1.0 if period >= first else 0.0
            else:
                a, b = held[first], held[second]
                if operation == _ADD:
                    value = a + b
                elif operation == _MULTIPLY:
                    value = a * b
                elif operation == _SUBTRACT:
                    value = a - b
                elif operation == _DIVIDE:
                    value = a / b
                elif operation == _CHOOSE:
                    value = b if a == 1 else held[steps[4 * step + 3]] if a == 0 else np.nan
                elif operation == _LOG:
                    value = np.log(a)
                elif operation == _EXP:
                    value = np.exp(a)
                elif operation == _SQRT:
                    value = np.sqrt(a)
                elif operation == _ABS:
                    value = abs(a)
                elif np.isnan(a) or np.isnan(b):
                    value = np.nan
                elif operation == _POWER:
                    value = a * a if b == 2 else a**b
                elif operation == _POISSON:
                    value = _poisson(a, b)
                else:
                    value = 1.0 if (a < b and operation != _EQUAL) or (a == b and operation != _LESS) else 0.0
            held[step] = value
        unit, period = (unit + 1, 0) if period + 1 == series.shape[2] else (unit, period + 1)
