"""The right side of a nonlinear formula: an expression in parameters and data, with its exact derivatives."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.data.column import Column
from estimators.data.table import Table
from estimators.errors import InvalidRequest, blame, listing
from estimators.formula.derivative import derivative
from estimators.formula.evaluate import Scope
from estimators.formula.functions import OF_A_COLUMN, column_calls
from estimators.formula.parser import Parser
from estimators.formula.syntax import Call, Name, Node, bare, is_lag, label, names_in, with_children
from estimators.formula.terms import outcome_of
from estimators.formula.tokens import syntax_error
from estimators.runtime.budget import check_deadline, check_size
from estimators.runtime.threads import parallel_map, row_chunks

Answer = TypeVar("Answer")

_SHAPE = "Write outcome ~ expression, as in y ~ a * exp(b * x), with no part after '|'."


@dataclass(frozen=True)
class Curve:
    """The parts of `mean` that hold no parameter are its `inputs`: they are computed once, and stand in it by name."""

    outcome: Node
    mean: Node
    slopes: tuple[Node, ...]
    parameters: tuple[str, ...]
    inputs: tuple[Node, ...]

    @classmethod
    @lru_cache(maxsize=256)
    def parse(cls, text: str, parameters: tuple[str, ...]) -> "Curve":
        with blame("formula"):
            parser = Parser(text, formula=True)
            outcome = outcome_of(parser.expression())
            parser.expect("~", _SHAPE)
            right, inputs = parser.expression(), dict[Node, None]()
            if parser.token.text == "|":
                raise syntax_error("Unexpected '|'", parser.token.position, _SHAPE)
            parser.finish()
            if clash := set(names_in(outcome)) & set(parameters):
                raise syntax_error(f"The outcome holds the parameter {listing(clash)}", outcome.position, _SHAPE)
            mean = with_inputs(right, parameters, inputs)
        if unused := [name for name in parameters if name not in names_in(right)]:
            raise InvalidRequest(f"start has {listing(unused)}, which the formula lacks. Remove it.", field="start")
        slopes = tuple(derivative(mean, Name(name)) for name in parameters)
        return cls(outcome, mean, slopes, parameters, tuple(inputs))

    def on(self, column: Callable[[Node], Column], rows: int) -> "SampledCurve":
        """`column` gives each of the inputs."""
        check_size(len(self.parameters) + len(self.inputs), 3 * rows)
        return SampledCurve(self, {label(node): column(node) for node in self.inputs}, rows)


@dataclass(frozen=True)
class SampledCurve:
    """A curve on the rows of a sample. Values that are undefined there are NaN."""

    curve: Curve
    columns: dict[str, Column]
    rows: int

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The mean (..., n) and its derivatives (..., k, n), at `parameters` (..., k)."""
        values = self.evaluate((self.curve.mean, *self.curve.slopes), parameters)
        return values[..., 0, :], values[..., 1:, :]

    def curvature(self, parameters: Floats, multipliers: Floats) -> Floats:
        """(..., k, k): the mean's second derivatives, summed over the rows with `multipliers` (..., n)."""
        names = [Name(name) for name in self.curve.parameters]
        bends = ([derivative(slope, name) for name in names] for slope in self.curve.slopes)
        return np.stack([np.matvec(self.evaluate(row, parameters), multipliers) for row in bends], axis=-2)

    def evaluate(self, nodes: Collection[Node], parameters: Floats) -> Floats:
        """(..., m, n)."""
        values = np.empty((*parameters.shape[:-1], len(nodes), self.rows))

        def fill(scope: Scope, rows: slice) -> None:
            for place, node in enumerate(nodes):
                values[..., place, rows] = scope.numbers(node)

        self.by_block(fill, parameters)
        return values

    def by_block(self, function: Callable[[Scope, slice], Answer], parameters: Floats) -> list[Answer]:
        """`function` of each block of rows, which is small enough for intermediate values to stay in the cache."""
        settings = {
            name: Column("number", parameters[..., place, None], missing=None)
            for place, name in enumerate(self.curve.parameters)
        }

        def visit(chunk: tuple[int, int]) -> Answer:
            rows = slice(*chunk)
            columns = settings | self._columns_in(rows)
            return function(_SharingScope(Table(columns, columns.__getitem__, chunk[1] - chunk[0])), rows)

        check_deadline()
        with blame("formula"):
            return parallel_map(visit, row_chunks(self.rows), math.prod(parameters.shape) * self.rows)

    def take(self, rows: Ints) -> "SampledCurve":
        return SampledCurve(self.curve, self._columns_in(rows), len(rows))

    def _columns_in(self, rows: slice | Ints) -> dict[str, Column]:
        return {name: column.holding(column.values[..., rows], missing=None) for name, column in self.columns.items()}


class _SharingScope(Scope):
    """Derivatives repeat the calls of the mean, such as its exp(), so each is computed once.

    They are the same objects, which spares hashing a whole tree.
    """

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._calls: dict[int, Column] = {}

    def call(self, node: Call) -> Column:
        if (known := self._calls.get(id(node))) is None:
            known = self._calls[id(node)] = super().call(node)
        return known


def with_inputs(node: Node, parameters: Collection[str], inputs: dict[Node, None]) -> Node:
    """Name each largest part that holds data and no parameter, and add it to `inputs`."""
    names = names_in(node)
    if (names or column_calls(node)) and not any(name in parameters for name in names):
        inputs[bare(node)] = None
        return Name(label(bare(node)), position=node.position)
    if isinstance(node, Call) and (is_lag(node) or node.function in ("C", "is_missing", "cut", *OF_A_COLUMN)):
        raise syntax_error(f"{node.function}() holds a parameter, or no column", node.position, "Apply it to data.")
    return with_children(node, lambda part: with_inputs(part, parameters, inputs))
