"""Expressions as a list of steps, each one operation on earlier ones, so that derivatives share all their parts.

A second derivative written out as one tree repeats its parts many times over. As steps it costs a few times the
expression itself.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from estimators.data.column import Column
from estimators.data.table import Table
from estimators.errors import LimitExceeded
from estimators.formula.derivative import ONE, ZERO, derivative, product, total
from estimators.formula.evaluate import Scope
from estimators.formula.syntax import Call, Items, Name, Node, bare, constant, names_in, with_children
from estimators.runtime.budget import check_deadline

_MOST_STEPS = 50_000
# The branch that these pass over need not be finite, so its slope is never multiplied by zero.
_CHOICES = ("ifelse", "least", "greatest", "coalesce")


class Program:
    """`steps` has each operation under its name, in an order in which they can be run. Equal ones are one step."""

    def __init__(self) -> None:
        self.steps: dict[str, Node] = {}
        self._names: dict[Node, Name] = {}
        self._slopes: dict[tuple[str, frozenset[str]], dict[str, Node]] = {}

    def add(self, node: Node) -> Node:
        """The name of the node's step. A name or a constant needs none."""
        node = bare(node)
        if isinstance(node, Name) or constant(node) is not None:
            return node
        step = with_children(node, self.add)
        if isinstance(step, Items):
            return step
        if step not in self._names:
            if len(self.steps) == _MOST_STEPS:
                message = f"With its derivatives, the expression passes the limit of {_MOST_STEPS:,} operations."
                raise LimitExceeded(f"{message} Use fewer parameters, or combine them in sums such as a + b * x.")
            # No column or parameter has a backtick in its name.
            self._names[step] = Name(f"`{len(self.steps)}")
            self.steps[self._names[step].name] = step
        return self._names[step]

    def slope(self, node: Node, variable: str, held: frozenset[str] = frozenset()) -> Node:
        """Of a node that was added, in a name or a step. The steps that are `held` do not move with it."""
        known = self._slopes.setdefault((variable, held), {**dict.fromkeys(held, ZERO), variable: ONE})
        for name in self.needed([node], known):
            check_deadline()
            step = self.steps[name]
            moving = [part for part in names_in(step) if known.get(part, ZERO) != ZERO]
            known[name] = self.add(total([("+", _chained(step, Name(part), known[part])) for part in moving]))
        return known.get(node.name, ZERO) if isinstance(node, Name) else ZERO

    def needed(self, nodes: Iterable[Node], known: Collection[str] = ()) -> list[str]:
        """The steps behind the nodes, in order, short of those that are `known`."""
        found, pending = set[str](), [name for node in nodes for name in names_in(node)]
        while pending:
            name = pending.pop()
            if name in self.steps and name not in found and name not in known:
                found.add(name)
                pending += names_in(self.steps[name])
        return sorted(found, key=lambda name: int(name[1:]))

    def run(self, names: Sequence[str], given: Mapping[str, Column], rows: int) -> Scope:
        """A scope that knows the `given` columns, and the steps of these `names`."""
        scope = _Computed(given, rows)
        for name in names:
            scope.columns[name] = scope.evaluate(self.steps[name])
        return scope


def _chained(step: Node, part: Name, slope: Node) -> Node:
    own = derivative(step, part)
    if own != ZERO and isinstance(step, Call) and step.function in _CHOICES:
        return Call("ifelse", (own, slope, ZERO))
    return product(own, slope)


class _Computed(Scope):
    def __init__(self, given: Mapping[str, Column], rows: int) -> None:
        super().__init__(Table((), given.__getitem__, rows))
        self.columns = dict(given)

    def name(self, node: Name) -> Column:
        return self.columns[node.name]
