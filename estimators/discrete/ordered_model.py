"""An ordered likelihood as the maximiser's objective. A row meets two cuts only, so more cuts cost no more passes."""

from dataclasses import dataclass, field

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.ml.families import RowTerms
from estimators.core.ml.index_model import IndexModel, column_totals, joined
from estimators.core.optimise.maximiser import Point
from estimators.data.groups import Groups
from estimators.lazy import lazy
from estimators.runtime.budget import check_size


@dataclass(frozen=True)
class OrderedModel(IndexModel):
    """The outcome is coded from zero, and level j lies between the cuts j - 1 and j."""

    cuts: int = field(kw_only=True)

    @property
    def ancillary(self) -> int:
        return self.cuts

    @lazy
    def levels(self) -> Groups:
        return Groups("outcome", self.outcome.astype(np.int64), self.cuts + 1, int)

    def terms(self, parameters: Floats, index: Floats, rows: slice) -> RowTerms:
        # The family ignores the cuts beyond either end.
        edges, codes = np.pad(parameters[self.slopes :], 1), self.levels.codes[rows]
        return self.family.terms(self.outcome[rows], index[rows], edges.take(codes), edges[1:].take(codes))

    def at(self, parameters: Floats, expected: bool = False) -> Point:
        index, levels, couplings = self.index(parameters), self.levels, np.empty((2, self.view.rows))

        def evaluate(rows: slice) -> tuple[Floats, Floats, Floats]:
            values, (score, *pulls), ((own,), (with_lower, in_lower), (with_upper, across, in_upper)) = self.terms(
                parameters, index, rows
            )
            parts = [score, own, with_lower, with_upper, *pulls, in_lower, across, in_upper]
            if self.weights is not None:
                parts = [part * self.weights[rows] for part in parts]
            score, own, couplings[0, rows], couplings[1, rows], *of_cuts = parts
            # The index has served, and its place takes the rows' scales.
            np.sqrt(own, out=index[rows])
            by_level = np.array([np.bincount(levels.codes[rows], part, levels.count) for part in of_cuts], np.float64)
            return self.total(values, rows), column_totals(self.view, score, rows.start), by_level

        value, gradient, by_level = (np.sum(parts, axis=0) for parts in zip(*self.over_rows(evaluate), strict=True))
        on_lower, on_upper, in_lower, across, in_upper = by_level
        gradient = np.append(gradient, on_lower[1:] + on_upper[:-1])
        among = np.diag(in_lower[1:] + in_upper[:-1]) + np.diag(across[1:-1], 1) + np.diag(across[1:-1], -1)
        with_lower, with_upper = (self.view.group_sums(levels, part) for part in couplings)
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
            (score, on_lower, on_upper), codes = self.terms(parameters, index, rows).scores, self.levels.codes[rows]
            scores[: self.slopes, rows] = self.view.block(rows) * score
            scores[self.slopes :, rows] = (codes == places + 1) * on_lower + (codes == places) * on_upper

        self.over_rows(differentiate)
        return View.of(scores), None
