"""A user's log-likelihood of one row, read into its indices, with exact derivatives in them.

An index is a largest part that is linear in the parameters, such as a + b * x. Derivatives are taken in the few
indices and not in the many parameters, as in every built-in model.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Bools
from estimators.data.table import Table
from estimators.errors import InvalidRequest, LimitExceeded, UnknownColumn, blame, listing
from estimators.formula.curve import with_inputs
from estimators.formula.definitions import parse_definition
from estimators.formula.derivative import ONE, ZERO
from estimators.formula.evaluate import Scope
from estimators.formula.parser import parse_expression
from estimators.formula.program import Program
from estimators.formula.sample import Sample
from estimators.formula.syntax import (
    Binary,
    Call,
    Group,
    Literal,
    Name,
    Node,
    Sum,
    Unary,
    bare,
    children,
    label,
    names_in,
    with_children,
)

FIELD = "log_likelihood"
# Lines that each use the last one twice would double in length without end.
_MOST_PARTS, _MOST_DEPTH = 20_000, 120


@dataclass(frozen=True)
class RowLikelihood:
    """`tree` is the expression over the parameters and the labels of its `inputs`, the parts that hold only data.

    The other nodes are steps of the `program`. Each index has its `scores`, a line of the lower triangle `bends` of
    second derivatives, and its `columns`: its slope in each parameter that it holds, by that one's position.
    """

    parameters: tuple[str, ...]
    tree: Node
    inputs: tuple[Node, ...]
    program: Program
    value: Node
    scores: Sequence[Node]
    bends: Sequence[Sequence[Node]]
    columns: Sequence[Mapping[int, Node]]

    @classmethod
    def parse(cls, text: str, lines: Sequence[str], parameters: tuple[str, ...], table: Table) -> "RowLikelihood":
        whole, inputs, program = _written_out(text, lines, parameters, table), dict[Node, None](), Program()
        if unused := [name for name in parameters if name not in names_in(whole)]:
            message = f"start has {listing(unused)}, which the log-likelihood lacks. Remove it."
            raise InvalidRequest(message, field="start")
        with blame(FIELD):
            tree = with_inputs(_with_stable_logs(whole), parameters, inputs)
            value = program.add(tree)
            indices = _indices(program, value, parameters)
            held = frozenset(indices)
            scores = [program.slope(value, index, held) for index in indices]
            bends = [
                [program.slope(score, index, held) for index in indices[: place + 1]]
                for place, score in enumerate(scores)
            ]
            slopes = ([program.slope(Name(index), name) for name in parameters] for index in indices)
            columns = [{place: node for place, node in enumerate(own) if node != ZERO} for own in slopes]
        return cls(parameters, tree, tuple(inputs), program, value, scores, bends, columns)

    def complete_rows(self, sample: Sample) -> Sample:
        """A value may be missing in a branch of ifelse that the data alone passes over."""
        columns, gaps = {label(node): sample.column(node) for node in self.inputs}, dict[str, Bools]()

        def visit(node: Node, used: Bools) -> None:
            match bare(node):
                case Name(name) if name in columns:
                    if (missing := columns[name].missing) is not None and (missing & used).any():
                        gaps[name] = gaps.get(name, False) | (missing & used)
                case Call("ifelse", (Name(name) as test, yes, no)) if name in columns and yes and no:
                    visit(test, used)
                    visit(yes, used & (columns[name].values == 1))
                    visit(no, used & (columns[name].values == 0))
                case other:
                    for part in children(other):
                        visit(part, used)

        visit(self.tree, np.ones(sample.size, dtype=bool))
        return sample.without_gaps(gaps)


def _written_out(text: str, lines: Sequence[str], parameters: Collection[str], table: Table) -> Node:
    """With its expression in the place of each name of `let`."""
    named: dict[str, Node] = {}
    sizes: dict[str, tuple[int, int]] = {}
    scope = Scope(table)

    def size(node: Node) -> tuple[int, int]:
        """Its parts and its depth."""
        if isinstance(node, Name) and node.name in sizes:
            return sizes[node.name]
        inner = list(map(size, children(node)))
        return 1 + sum(parts for parts, _ in inner), 1 + max((depth for _, depth in inner), default=0)

    def replaced(node: Node) -> Node:
        if not isinstance(node, Name):
            return with_children(node, replaced)
        if node.name in named:
            return Group(named[node.name])
        if node.name not in parameters:
            _require_column(scope, node)
        return node

    def checked(node: Node) -> Node:
        parts, depth = size(node)
        if parts > _MOST_PARTS or depth > _MOST_DEPTH:
            raise LimitExceeded(
                f"Written out, the expression passes the limit of {_MOST_PARTS:,} parts or {_MOST_DEPTH} levels. Use "
                "fewer lines in let, and put those that hold no parameter in define."
            )
        return replaced(node)

    for place, line in enumerate(lines):
        with blame(f"let.{place}"):
            name, node = parse_definition(line, f"let.{place}")
            if name in parameters or name in named:
                raise InvalidRequest(f"'{name}' is already a parameter, or named in let. Choose another name.")
            named[name], sizes[name] = checked(node), size(Group(node))
    with blame(FIELD):
        return checked(parse_expression(text))


def _require_column(scope: Scope, node: Name) -> None:
    try:
        scope.name(node)
    except UnknownColumn as error:
        error.message += " If it is a parameter, give it a value in start."
        raise


def _with_stable_logs(node: Node) -> Node:
    """The same function, in which the logarithm of a normal density or tail does not underflow far from the maximum."""
    node = with_children(node, _with_stable_logs)
    return (_log_of(node.first) or node) if isinstance(node, Call) and node.function == "log" else node


def _log_of(node: Node) -> Node | None:
    """Of a function that is positive, alone or as a factor. Otherwise None."""
    match bare(node):
        case Call("exp") as call:
            return Group(call.first)
        case Call("normal_cdf") as call:
            return Call("log_normal_cdf", (call.first,))
        case Call("normal_pdf") as call:
            square = Binary("*", Literal(-0.5), Binary("^", Group(call.first), Literal(2)))
            return Group(Sum((("+", square), ("-", Literal(math.log(2 * math.pi) / 2)))))
        case Sum((("+", one), ("-", other))) if one == ONE:
            inner = bare(other)
            if isinstance(inner, Call) and inner.function == "normal_cdf":
                return Call("log_normal_cdf", (Unary("-", Group(inner.first)),))
        case Binary("*" | "/" as operator, left, right):
            first, second = _log_of(left), _log_of(right)
            if first or second:
                parts = first or Call("log", (left,)), second or Call("log", (right,))
                return Group(Sum((("+", parts[0]), ("+" if operator == "*" else "-", parts[1]))))
    return None


def _indices(program: Program, value: Node, parameters: Collection[str]) -> list[str]:
    """The parameters and linear steps that some step which is not linear reads."""
    linear, curved, indices = set(parameters), set[str](), dict[str, None]()
    for name, step in program.steps.items():
        moving = [part for part in names_in(step) if part in linear or part in curved]
        if moving and curved.isdisjoint(moving) and _is_linear(step, linear):
            linear.add(name)
        elif moving:
            curved.add(name)
            indices |= dict.fromkeys(part for part in moving if part in linear)
    return list(indices) or names_in(value)


def _is_linear(step: Node, linear: Collection[str]) -> bool:
    def moves(node: Node) -> bool:
        return isinstance(node, Name) and node.name in linear

    match step:
        case Binary("*", left, right):
            return not (moves(left) and moves(right))
        case Binary("/", _, right):
            return not moves(right)
    return isinstance(step, Sum) or (isinstance(step, Unary) and step.operator != "not")
