"""The multinomial likelihood as the maximiser's objective: m indices in the same columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import linalg

from estimators.arrays import Floats
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.ml.families import Family, RowTerms
from estimators.core.ml.index_model import IndexModel
from estimators.core.optimise.maximiser import Point
from estimators.runtime.budget import check_deadline, check_size
from estimators.runtime.compiled import In2, Out3, kernel

# A run's largest temporary has about this many numbers, so that it stays in the cache.
_RUN_CELLS, _FEWEST_ROWS = 2**17, 256
_BLOCK_ROWS = 256
# Of the information's root with unit rows. Below this, squaring it has cost too many digits.
_WELL_CONDITIONED = 1e-3


def _terms(outcome: Floats, *indices: Floats) -> RowTerms:
    """Level zero is the reference, whose index is zero."""
    shares = np.array([np.zeros_like(outcome), *indices])
    shares -= shares.max(axis=0)
    values = shares.take(outcome.astype(np.int64) * len(outcome) + np.arange(len(outcome)))
    np.exp(shares, out=shares)
    total = shares.sum(axis=0)
    shares /= total
    scores = [(outcome == level) - shares[level] for level in range(1, len(shares))]
    curvature = [[*(-share * shares[1:level]), share * (1 - share)] for level, share in enumerate(shares[1:], 1)]
    return RowTerms(values - np.log(total), scores, curvature)


MULTINOMIAL = Family(_terms, "multinomial", np.log)


@dataclass(frozen=True)
class MultinomialModel(IndexModel):
    """The parameters are the coefficients of each of the `equations` in turn."""

    equations: int = field(kw_only=True)

    @property
    def ancillary(self) -> int:
        return (self.equations - 1) * self.slopes

    def runs(self, chunk: slice) -> Iterator[tuple[slice, Floats]]:
        """Some rows at a time, with their columns. Runs are short, since each pair of equations has a curvature."""
        step = max(_RUN_CELLS // max(self.slopes, self.equations**2), _FEWEST_ROWS)
        for start in range(chunk.start, chunk.stop, step):
            check_deadline()
            rows = slice(start, min(start + step, chunk.stop))
            yield rows, self.view.block(rows)

    def terms(self, parameters: Floats, index: Floats, rows: slice) -> RowTerms:
        return self._terms(parameters, self.view.block(rows), rows)

    def at(self, parameters: Floats, expected: bool = False) -> Point:
        """The information is a sum of squares. If that is ill-conditioned, it is summed again in whitened columns."""
        scales = np.empty(self.view.rows)
        point = self._point(parameters, scales, None)
        scaled = point.root / np.linalg.norm(point.root, axis=1, keepdims=True)
        if not np.isfinite(point.value) or np.linalg.norm(scaled, axis=0).min() > _WELL_CONDITIONED:
            return point
        whitener = Point(point.value, point.gradient[: self.slopes], triangle(self.view, scales)).basis()
        point = self._point(parameters, scales, whitener)
        back = linalg.solve_triangular(whitener, np.eye(self.slopes), check_finite=False).T
        root = back @ point.root.reshape(self.equations, self.slopes, -1)
        return Point(point.value, point.gradient, root.reshape(point.root.shape), point.concave)

    def row_scores(self, parameters: Floats, point: Point) -> tuple[View, Floats | None]:
        check_size(len(parameters), self.view.rows)
        scores = np.empty((self.equations, self.slopes, self.view.rows))

        def differentiate(chunk: slice) -> None:
            for rows, x in self.runs(chunk):
                np.multiply(np.array(self._terms(parameters, x, rows).scores)[:, None], x, out=scores[..., rows])

        self.over_rows(differentiate)
        return View.of(scores.reshape(len(parameters), -1)), None

    def is_settled(self, step: Floats) -> bool:
        return all(map(super().is_settled, step.reshape(self.equations, -1)))

    def _terms(self, parameters: Floats, x: Floats, rows: slice) -> RowTerms:
        return self.family.terms(self.outcome[rows], *(parameters.reshape(self.equations, -1) @ x))

    def _point(self, parameters: Floats, scales: Floats, whitener: Floats | None) -> Point:
        """Only the information is whitened. `scales` gets the root of each row's total curvature."""
        count, width = self.equations, self.slopes
        first, second = np.tril_indices(count)
        diagonal = np.flatnonzero(first == second)

        def evaluate(chunk: slice) -> tuple[Floats, Floats, Floats]:
            value, gradient = np.zeros(()), np.zeros((count, width))
            products = np.zeros((len(first), width, width))
            for rows, x in self.runs(chunk):
                values, scores, curvature = self._terms(parameters, x, rows)
                pulls, bends = np.array(scores), np.array([entry for row in curvature for entry in row])
                if self.weights is not None:
                    pulls *= self.weights[rows]
                    bends *= self.weights[rows]
                value += self.total(values, rows)
                gradient += pulls @ x.T
                scales[rows] = np.sqrt(sum(bends[place] for place in diagonal))
                _add_products(np.ascontiguousarray(x if whitener is None else whitener.T @ x), bends, products)
            return value, gradient.ravel(), products

        value, gradient, products = (np.sum(parts, axis=0) for parts in zip(*self.over_rows(evaluate), strict=True))
        information = np.empty((count, width, count, width))
        information[first, :, second] = information[second, :, first] = products + np.tril(products, -1).mT
        return Point.from_hessian(value, gradient, -information.reshape(len(gradient), -1))


@kernel
def _add_products(x: In2, weights: In2, out: Out3) -> None:
    """The lower triangle of the columns' cross products, under each of several weights."""
    pair = np.empty(_BLOCK_ROWS)
    for start in range(0, x.shape[1], _BLOCK_ROWS):
        rows = min(_BLOCK_ROWS, x.shape[1] - start)
        for first in range(len(x)):
            for second in range(first + 1):
                for row in range(rows):
                    pair[row] = x[first, np.uint64(start + row)] * x[second, np.uint64(start + row)]
                for place in range(len(weights)):
                    total = 0.0
                    for row in range(rows):
                        total += pair[row] * weights[place, np.uint64(start + row)]
                    out[place, first, second] += total
