"""A user's likelihood on the rows of a sample, as the maximiser's objective."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.algebra.qr import merged, triangle
from estimators.core.algebra.view import View
from estimators.core.optimise.maximiser import Point
from estimators.data.column import Column
from estimators.errors import blame
from estimators.formula.derivative import ZERO
from estimators.formula.evaluate import Scope
from estimators.formula.syntax import Node
from estimators.lazy import lazy
from estimators.likelihood.expression import FIELD, RowLikelihood
from estimators.runtime.budget import check_deadline, check_size
from estimators.runtime.threads import Answer, parallel_map

# All the steps of a run of rows are held at once: about this many numbers, in no more rows than suit the cache.
_RUN_CELLS, _RUN_ROWS = 2_000_000, 16_384


@dataclass(frozen=True)
class Objective:
    """Its parameters times `mapping` (k, k) are the user's.

    Under the mapping of `whitened`, the indices' columns are orthogonal, so that the Hessian keeps its digits.
    """

    row: RowLikelihood
    inputs: Mapping[str, Column]
    weights: Floats | None
    rows: int
    mapping: Floats

    @property
    def scale(self) -> float:
        return float(self.rows if self.weights is None else self.weights.sum())

    def thinned(self, step: int) -> "Objective":
        rows = np.arange(0, self.rows, step)
        inputs = {name: column.take(rows) for name, column in self.inputs.items()}
        return replace(
            self, inputs=inputs, weights=None if self.weights is None else self.weights[rows], rows=len(rows)
        )

    def at(self, parameters: Floats, expected: bool = False) -> Point:
        """With the observed information."""

        def sums(scope: Scope, rows: slice) -> tuple[float, Floats, Floats]:
            weights = np.ones(scope.table.rows) if self.weights is None else self.weights[rows]
            columns = list(self._columns(scope))
            gradient, lower = np.zeros(len(parameters)), np.zeros((len(parameters),) * 2)
            for a, (own, x) in enumerate(columns):
                gradient[own] += x @ (scope.numbers(self.row.scores[a]) * weights)
                for b, bend in enumerate(self.row.bends[a]):
                    if bend != ZERO:
                        # The triangle's transpose is added below, and would count the diagonal twice.
                        part = (x * (scope.numbers(bend) * weights)) @ columns[b][1].T / (2 if a == b else 1)
                        lower[np.ix_(own, columns[b][0])] += part
            return np.sum(scope.numbers(self.row.value) * weights), gradient, lower + lower.T

        value, gradient, hessian = (
            np.sum(parts, axis=0) for parts in zip(*self._over_runs(sums, parameters), strict=True)
        )
        return Point.from_hessian(value, gradient, hessian)

    def row_scores(self, parameters: Floats) -> View:
        """(k, n), before the weights."""
        check_size(len(parameters), self.rows)
        scores = np.zeros((len(parameters), self.rows))

        def fill(scope: Scope, rows: slice) -> None:
            for score, (own, x) in zip(self.row.scores, self._columns(scope), strict=True):
                scores[own, rows] += x * scope.numbers(score)

        self._over_runs(fill, parameters)
        return View.of(scores)

    def undefined(self, parameters: Floats) -> Bools:
        """(n,): where the value or a derivative is not finite."""

        def check(scope: Scope, rows: slice) -> Bools:
            return ~np.isfinite(sum(map(scope.numbers, self._derivatives), np.zeros(scope.table.rows)))

        return np.concatenate(self._over_runs(check, parameters))

    def column_root(self) -> Floats:
        """(k, k): a root of the cross products of the indices' columns, summed over the indices."""

        def reduce(scope: Scope, rows: slice) -> Floats:
            roots = []
            for own, x in self._columns(scope):
                roots.append(np.zeros((len(self.mapping), len(own))))
                roots[-1][own] = triangle(View.of(x))
            return triangle(View.of(np.hstack(roots)))

        return merged(self._over_runs(reduce, np.zeros(len(self.mapping)), self.row.program.needed(self._slopes)))

    @property
    def _derivatives(self) -> Iterable[Node]:
        return self.row.value, *self.row.scores, *(bend for line in self.row.bends for bend in line)

    @property
    def _slopes(self) -> Iterable[Node]:
        return (node for columns in self.row.columns for node in columns.values())

    @lazy
    def _steps(self) -> list[str]:
        return self.row.program.needed((*self._derivatives, *self._slopes))

    def _columns(self, scope: Scope) -> Iterator[tuple[list[int], Floats]]:
        """Of each index: the parameters that move it, and its slopes in them."""
        for columns in self.row.columns:
            x = np.empty((len(columns), scope.table.rows))
            for place, node in enumerate(columns.values()):
                x[place] = scope.numbers(node)
            # Where a column is not finite its index is not either, so that row fails, or has no use for the index.
            if not np.isfinite(x.sum()):
                x[~np.isfinite(x)] = 0
            mapping = self.mapping[list(columns)]
            own = np.flatnonzero(mapping.any(axis=0))
            yield own.tolist(), mapping[:, own].T @ x

    def _over_runs(
        self, function: Callable[[Scope, slice], Answer], parameters: Floats, steps: list[str] | None = None
    ) -> list[Answer]:
        names, values = self._steps if steps is None else steps, self.mapping @ parameters
        given = {
            name: Column("number", np.array(value), missing=None)
            for name, value in zip(self.row.parameters, values, strict=True)
        }
        width = len(names) + sum(map(len, self.row.columns))
        length = int(np.clip(_RUN_CELLS // width, 256, _RUN_ROWS))

        def visit(start: int) -> Answer:
            rows = slice(start, min(start + length, self.rows))
            data = {name: column.holding(column.values[rows], missing=None) for name, column in self.inputs.items()}
            with np.errstate(all="ignore"):
                return function(self.row.program.run(names, data | given, rows.stop - start), rows)

        check_deadline()
        with blame(FIELD):
            return parallel_map(visit, range(0, self.rows, length), width * self.rows)
