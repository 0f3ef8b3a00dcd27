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

# A run's largest temporary has about this many numbers, so that it stays in the cache.
_RUN_CELLS, _FEWEST_ROWS = 2**17, 256
# Of the information's root with unit rows. Below this, squaring it has cost too many digits.
_WELL_CONDITIONED = 1e-3


def _terms(outcome: Floats, *indices: Floats) -> RowTerms:
    """Level zero is the reference, whose index is zero."""
    logs = np.array([np.zeros_like(outcome), *indices])
    logs -= logs.max(axis=0)
    odds = np.exp(logs)
    total = odds.sum(axis=0)
    chosen, shares = outcome == np.arange(len(logs))[:, None], odds[1:] / total
    curvature = [-share * shares[: place + 1] for place, share in enumerate(shares)]
    for share, row in zip(shares, curvature, strict=True):
        row[-1] = share * (1 - share)
    return RowTerms((logs * chosen).sum(axis=0) - np.log(total), list(chosen[1:] - shares), list(map(list, curvature)))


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
        step = max(_RUN_CELLS // (self.equations * max(self.slopes, self.equations)), _FEWEST_ROWS)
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

        def evaluate(chunk: slice) -> tuple[Floats, Floats, Floats]:
            value, gradient = np.zeros(()), np.zeros((count, width))
            information = np.zeros((count, width, count, width))
            for rows, x in self.runs(chunk):
                weights = 1.0 if self.weights is None else self.weights[rows]
                values, scores, curvature = self._terms(parameters, x, rows)
                value += self.total(values, rows)
                gradient += (np.array(scores) * weights) @ x.T
                scales[rows] = np.sqrt(weights * sum(row[-1] for row in curvature))
                x = x if whitener is None else whitener.T @ x
                for place, row in enumerate(curvature):
                    products = ((np.array(row) * weights)[:, None] * x).reshape(-1, x.shape[-1])
                    information[place, :, : place + 1] += (x @ products.T).reshape(width, -1, width)
            return value, gradient.ravel(), information.reshape(count * width, -1)

        value, gradient, lower = (sum(parts) for parts in zip(*self.over_rows(evaluate), strict=True))
        return Point.from_hessian(value, gradient, -(np.tril(lower) + np.tril(lower, -1).T))
