"""An ordered likelihood as the maximiser's objective. A row meets two cuts only, so more cuts cost no more passes."""

from dataclasses import dataclass, field

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.ml.families import RowTerms
from estimators.core.ml.index_model import IndexModel, column_totals, joined
from estimators.core.optimise.maximiser import Point
from estimators.lazy import lazy
from estimators.runtime.budget import check_size
from estimators.runtime.compiled import In1, In2, InInts, Out2, kernel


@dataclass(frozen=True)
class OrderedModel(IndexModel):
    """The outcome is coded from zero, and level j lies between the cuts j - 1 and j."""

    cuts: int = field(kw_only=True)

    @property
    def ancillary(self) -> int:
        return self.cuts

    @lazy
    def codes(self) -> Ints:
        return self.outcome.astype(np.int64)

    def terms(self, parameters: Floats, index: Floats, rows: slice) -> RowTerms:
        # The family ignores the cuts beyond either end.
        edges, codes = np.pad(parameters[self.slopes :], 1), self.codes[rows]
        return self.family.terms(self.outcome[rows], index[rows], edges.take(codes), edges[1:].take(codes))

    def at(self, parameters: Floats, expected: bool = False) -> Point:
        index, view = self.index(parameters), self.view

        def evaluate(rows: slice) -> tuple[Floats, Floats, Floats]:
            values, (score, *pulls), ([own], lower, upper) = self.terms(parameters, index, rows)
            parts = np.array([lower[0], upper[0], *pulls, lower[1], *upper[1:]])
            if self.weights is not None:
                score, own, parts = (part * self.weights[rows] for part in (score, own, parts))
            # The index has served, and its place takes the rows' scales.
            np.sqrt(own, out=index[rows])
            by_level = np.zeros((self.cuts + 1, len(parts) + 2 * self.slopes))
            _sum_by_level(view.data[0], view.pick, view.shift[0], rows.start, self.codes[rows], parts, by_level)
            return self.total(values, rows), column_totals(view, score, rows.start), by_level.T

        value, gradient, by_level = (np.sum(parts, axis=0) for parts in zip(*self.over_rows(evaluate), strict=True))
        (with_lower, with_upper), own = np.split(by_level[: 2 * self.slopes], 2), by_level[2 * self.slopes + 2 :]
        on_lower, on_upper, in_lower, across, in_upper = own
        gradient = np.append(gradient, on_lower[1:] + on_upper[:-1])
        among = np.diag(in_lower[1:] + in_upper[:-1]) + np.diag(across[1:-1], 1) + np.diag(across[1:-1], -1)
        # The slopes keep their R factor, and the cuts are regressed on them.
        lower = triangle(self.view, index)
        basis = Point(value, gradient[: self.slopes], lower).basis()
        explained = (with_lower[:, 1:] + with_upper[:, :-1]).T @ basis @ (basis.T @ lower)
        root = np.pad(np.vstack((lower, explained)), ((0, 0), (0, self.cuts)))
        return joined(value, gradient, root, among - explained @ explained.T)

    def row_scores(self, parameters: Floats, point: Point) -> tuple[View, Floats | None]:
        check_size(len(parameters), self.view.rows)
        index, scores = self.index(parameters), np.empty((len(parameters), self.view.rows))
        places = np.arange(self.cuts)[:, None]

        def differentiate(rows: slice) -> None:
            (score, on_lower, on_upper), codes = self.terms(parameters, index, rows).scores, self.codes[rows]
            scores[: self.slopes, rows] = self.view.block(rows) * score
            scores[self.slopes :, rows] = (codes == places + 1) * on_lower + (codes == places) * on_upper

        self.over_rows(differentiate)
        return View.of(scores), None


@kernel
def _sum_by_level(x: In2, pick: InInts, shift: In1, start: int, codes: InInts, parts: In2, out: Out2) -> None:
    """For each level: the columns times the first of the `parts`, then times the second, and then the parts."""
    width = len(pick)
    for row in range(len(codes)):
        level, lower, upper = np.uint64(codes[row]), parts[0, row], parts[1, row]
        for column in range(width):
            value = x[np.uint64(pick[column]), np.uint64(start + row)] - shift[column]
            out[level, column] += value * lower
            out[level, np.uint64(width + column)] += value * upper
        for part in range(len(parts)):
            out[level, np.uint64(2 * width + part)] += parts[part, row]
