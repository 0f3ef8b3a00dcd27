"""The likelihood of a model with linear indices, as the maximiser's objective."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from estimators.arrays import Bools, Floats, Ints
from estimators.core.algebra.least_squares import Solution
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.ml.families import Family, RowTerms
from estimators.core.optimise.maximiser import TOLERANCE, Maximum, Point, maximise
from estimators.lazy import lazy
from estimators.runtime.budget import check_size
from estimators.runtime.compiled import In2, In3, InInts, Out2, kernel
from estimators.runtime.threads import Answer, parallel_map, row_chunks

# With this many rows, a fit to one row in THINNING is a start that saves about half of the passes.
MANY_ROWS, THINNING = 100_000, 16


@dataclass(frozen=True, slots=True)
class Block:
    """A further index: `columns` (l, n) times the ancillary parameters from `first` on.

    A parameter that all rows share, such as a variance, has the columns `[[1]]`. Blocks may share parameters.
    """

    first: int
    columns: NDArray[Any]

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + len(self.columns))

    def at(self, rows: slice | Ints) -> NDArray[Any]:
        return self.columns if self.columns.shape[-1] == 1 else self.columns[:, rows]


class Run(NamedTuple):
    """A run of m rows as a weighted regression, whose solution is the Newton step.

    `scores` and `curvature` are those of the first index, times the rows' weights. Each ancillary parameter enters as
    one more column, through its cross derivative. What that leaves out is `own_scores` (A, m) and the `remainder`
    (A, A) of the information. Rows that are `convex` enter with their curvature reversed.
    """

    value: Floats
    scores: Floats
    curvature: Floats
    convex: Bools | None
    own_scores: Floats | None = None
    remainder: Floats | None = None


@dataclass(frozen=True)
class IndexModel:
    """The first r parameters multiply the columns of `view`, which are centred, and none of them collinear.

    The ancillary parameters of the `further` indices follow. `outcome`, `weights` and `offset` are (..., n). A model
    with further indices takes one sample only.
    """

    family: Family
    view: View
    outcome: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    further: tuple[Block, ...] = ()

    @property
    def slopes(self) -> int:
        return len(self.view.pick)

    @property
    def ancillary(self) -> int:
        return max((block.span.stop for block in self.further), default=0)

    @lazy
    def total_weight(self) -> Floats:
        return np.asarray(float(self.view.rows) if self.weights is None else self.weights.sum(axis=-1))

    def total(self, values: Floats | Bools, rows: slice = slice(None)) -> Floats:
        """The weighted sum of `values`, which belong to all the rows or to a run of them."""
        if self.weights is None:
            return values.sum(axis=-1, dtype=np.float64)
        return np.vecdot(values, self.weights[..., rows])

    @lazy
    def scale(self) -> Floats:
        """The natural size of the log-likelihood."""
        return self.total(self.outcome) if self.family.counts else self.total_weight

    @lazy
    def tolerance(self) -> float:
        """Tighter for large counts, beside which a group of small ones would not be noticed."""
        return TOLERANCE * min(1.0, float(np.min(self.total_weight / self.scale))) if self.family.counts else TOLERANCE

    def climb(self, start: Floats, most_steps: int = 200) -> Maximum[Point]:
        return maximise(self.at, start, scale=self.scale, tolerance=self.tolerance, most_steps=most_steps)

    def highest(self, start: Floats, most_steps: int = 200) -> Floats | None:
        """The maximum's value alone, or None if it is not reached. The last step would gain half the decrement."""
        found = maximise(self.at, start, scale=self.scale, tolerance=1e9 * self.tolerance, most_steps=most_steps)
        return found.point.value + found.decrement / 2 if found.converged.all() else None

    def index(self, parameters: Floats) -> Floats:
        """The first one."""
        index = self.view.combination(parameters[..., : self.slopes])
        return index if self.offset is None else index + self.offset

    def over_rows(self, function: Callable[[slice], Answer]) -> list[Answer]:
        """Of each run of rows. A run's temporaries fit the cache, and the runs share the cores."""
        return parallel_map(function, [slice(*chunk) for chunk in row_chunks(self.view.rows)], self.view.size)

    def terms(self, parameters: Floats, index: Floats, rows: slice) -> RowTerms:
        ancillary = parameters[..., self.slopes :]
        further = (ancillary[block.span] @ block.at(rows) for block in self.further)
        return self.family.terms(self.outcome[..., rows], index[..., rows], *further)

    def value(self, parameters: Floats) -> Floats:
        index = self.index(parameters)
        with np.errstate(all="ignore"):
            return np.sum(self.over_rows(lambda rows: self.total(self.terms(parameters, index, rows).values, rows)), 0)

    def at(self, parameters: Floats, expected: bool = False) -> Point:
        """With the observed information, or the `expected`. Its root comes from a QR, so it is never squared."""
        index, columns = self.index(parameters), self.working_columns()

        def evaluate(rows: slice) -> tuple[Floats, Floats, Floats | None, Floats | None]:
            run = self.run(parameters, index, columns, rows, expected)
            # The index has served, and its place takes the rows' scales.
            np.sqrt(run.curvature, out=index[..., rows])
            gradient = with_own_scores(column_totals(columns, run.scores, rows.start), run)
            excess = None
            if run.convex is not None:
                x = self.view.block(rows)
                excess = 2 * (x * (run.curvature * run.convex)[..., None, :]) @ x.mT
            return run.value, gradient, run.remainder, excess

        value, gradient, remainder, excess = (summed(parts) for parts in zip(*self.over_rows(evaluate), strict=True))
        assert value is not None and gradient is not None
        point = joined(value, gradient, triangle(columns, index), remainder if excess is None else None)
        if excess is None:
            return point
        # A sum with negative terms has no QR root.
        information, count = point.root @ point.root.mT, self.slopes
        information[..., :count, :count] -= excess
        information[..., count:, count:] += 0 if remainder is None else remainder
        return Point.from_hessian(value, gradient, -information)

    def working_columns(self) -> View:
        """The view, with room for the columns that `run` writes for the ancillary parameters."""
        if not self.further:
            return self.view
        check_size(self.slopes + self.ancillary, self.view.rows)
        matrix = np.empty((self.slopes + self.ancillary, self.view.rows))
        for place, (column, shift) in enumerate(zip(self.view.pick, self.view.shift[0], strict=True)):
            np.subtract(self.view.data[0, column], shift, out=matrix[place])
        return View.of(matrix)

    def run(self, parameters: Floats, index: Floats, columns: View, rows: slice, expected: bool = False) -> Run:
        values, scores, curvature = self.terms(parameters, index, rows)
        score, own = scores[0], curvature[0][0]
        if expected and self.family.expected is not None:
            own = self.family.expected(index[..., rows])
        convex = own < 0 if own.min() < 0 else None
        own = self.usable(own if convex is None else np.abs(own), score)
        weights = None if self.weights is None else self.weights[..., rows]
        weighted = (values, score, own) if weights is None else (values * weights, score * weights, own * weights)
        run = Run(weighted[0].sum(axis=-1), weighted[1], weighted[2], convex)
        if not self.further:
            return run
        blocks = [np.broadcast_to(block.at(rows), (len(block.columns), len(own))) for block in self.further]
        ratios = [row[0] / own for row in curvature[1:]]
        couplings, own_scores = columns.data[0, self.slopes :, rows], np.zeros((self.ancillary, len(own)))
        couplings[...], remainder, weight = 0, np.zeros((self.ancillary,) * 2), 1 if weights is None else weights
        for a, block in enumerate(self.further):
            couplings[block.span] += blocks[a] * ratios[a]
            own_scores[block.span] += blocks[a] * ((scores[a + 1] - ratios[a] * score) * weight)
            for b, other in enumerate(self.further[: a + 1]):
                rest = (curvature[a + 1][b + 1] - curvature[a + 1][0] * ratios[b]) * weight
                # The triangle's transpose is added below, and would count the diagonal twice.
                remainder[block.span, other.span] += (blocks[a] * rest) @ blocks[b].T / (2 if a == b else 1)
        return run._replace(own_scores=own_scores, remainder=remainder + remainder.T)

    def usable(self, curvature: Floats, scores: Floats) -> Floats:
        """Where it is divided by, one far below its score would give a residual so large as to drown the others."""
        return np.maximum(curvature, 1e-9 * np.abs(scores) + 1e-200) if self.divides else curvature

    @property
    def divides(self) -> bool:
        return bool(self.further)

    def row_scores(self, parameters: Floats, point: Point) -> tuple[View, Floats | None]:
        """Columns, and multipliers of them or None, that give each row's score before its weight."""
        index, columns, bare = self.index(parameters), self.working_columns(), dataclasses.replace(self, weights=None)

        def differentiate(rows: slice) -> Floats | None:
            run = bare.run(parameters, index, columns, rows)
            index[..., rows] = run.scores
            return run.own_scores

        own = self.over_rows(differentiate)
        columns = self.profiled(columns, point)
        if not self.further:
            return columns, index
        scores = columns.data[0]
        scores *= index
        scores[self.slopes :] += np.hstack([part for part in own if part is not None])
        return View.of(scores), None

    def profiled(self, columns: View, point: Point) -> View:
        """Less what other parameters, which the covariance leaves out, take up of them at a point of `at`."""
        return columns

    def improved(self, start: Floats) -> Floats:
        """A start nearer the maximum, where there are rows enough for a sample of them to give one."""
        if self.view.rows < MANY_ROWS:
            return start
        thin = self.thinned(np.arange(0, self.view.rows, THINNING))
        rough = thin.rough_maximum(start)
        return rough.parameters + rough.step if rough.converged.all() and thin.is_settled(rough.step) else start

    def thinned(self, rows: Ints) -> Self:
        outcome, weights, offset = (
            None if values is None else values.take(rows, axis=-1)
            for values in (self.outcome, self.weights, self.offset)
        )
        assert outcome is not None
        view = dataclasses.replace(self.view, data=self.view.data.take(rows, axis=-1))
        further = tuple(Block(block.first, block.at(rows)) for block in self.further)
        return dataclasses.replace(self, view=view, outcome=outcome, weights=weights, offset=offset, further=further)

    def rough_maximum(self, start: Floats) -> Maximum[Point]:
        return maximise(self.at, start, scale=self.scale, tolerance=1e-7, most_steps=10)

    def is_settled(self, step: Floats) -> bool:
        """A rare category can be separated in a sample alone, and its coefficient then drifts by about one a step."""
        with np.errstate(all="ignore"):
            moves = self.view.combination(step[..., : self.slopes]), step[..., self.slopes :]
            return all(np.abs(move).max(initial=0) < 0.05 for move in moves)


def summed(parts: Sequence[Floats | None]) -> Floats | None:
    """Of the runs that have one."""
    present = [part for part in parts if part is not None]
    return reduce(np.add, present) if present else None


def with_own_scores(gradient: Floats, run: Run) -> Floats:
    if run.own_scores is not None:
        gradient[-len(run.own_scores) :] += run.own_scores.sum(axis=-1)
    return gradient


def joined(value: Floats, gradient: Floats, root: Floats, remainder: Floats | None) -> Point:
    """The point whose information is that of the `root`, plus a `remainder` in the last parameters.

    Only their block of the R factor is squared, so the slopes keep their digits.
    """
    # A root that is not finite would pass for one with no curvature, and give errors of exactly one.
    value = value + 0 * root.sum(axis=(-1, -2))
    if remainder is None:
        return Point(value, gradient, root)
    lower, last = triangle(View.of(root)), slice(-len(remainder), None)
    corner = Point.from_hessian(value, gradient[last], -(lower[last, last] @ lower[last, last].T + remainder))
    lower[last, last] = corner.root
    convex = None if corner.convex is None else np.pad(corner.convex, ((len(lower) - len(remainder), 0), (0, 0)))
    return Point(corner.value, gradient, lower, corner.concave, convex=convex)


@dataclass(frozen=True)
class IndexFit:
    """`solution` is a least-squares fit on the same regressors, and says which were kept.

    `mapping` (..., k, r) takes the model's slopes and ancillary parameters to the k reported ones.
    """

    model: IndexModel
    maximum: Maximum[Point]
    solution: Solution
    mapping: Floats

    @lazy
    def parameters(self) -> Floats:
        return self.maximum.parameters + self.maximum.step

    @lazy
    def coefficients(self) -> Floats:
        """(..., k), zero where a column was dropped."""
        return (self.mapping @ self.parameters[..., : self.mapping.shape[-1], None])[..., 0]

    @lazy
    def whitener(self) -> Floats:
        return self.maximum.point.basis()

    @property
    def basis(self) -> Floats:
        """(..., k, r): a root of the coefficients' inverse information."""
        return self.mapping @ self.whitener

    @lazy
    def index(self) -> Floats:
        return self.model.index(self.parameters)


def kept_columns(solution: Solution, constant: bool) -> tuple[View, Floats]:
    """The regressors that a solve kept, and the map (..., k, r) from their parameters to the user's coefficients."""
    view, count = solution.view.part(solution.kept), solution.coefficients.shape[-1]
    mapping = np.tile(np.eye(count)[:, solution.kept], (len(view.shift), 1, 1))
    if constant:
        # One outlier drags a mean far from the rows that carry the information, and their digits with it.
        few = view.data[:, :, :: view.rows // 32 + 1][:, view.pick]
        shift = np.ascontiguousarray(np.sort(few)[..., few.shape[-1] // 2])
        shift[:, 0] = 0
        view = dataclasses.replace(view, shift=shift)
        mapping[:, 0] -= shift
    return view, view.shaped(mapping)


def column_totals(view: View, multipliers: Floats, start: int = 0) -> Floats:
    """Each column times `multipliers` (..., m), summed over the m rows from `start`: (..., l)."""
    out = np.empty_like(view.shift)
    _total(view.data, view.pick, view.shift, np.ascontiguousarray(multipliers).reshape(len(out), -1), start, out)
    return view.shaped(out)


@kernel
def _total(data: In3, pick: InInts, shift: In2, multipliers: In2, start: int, out: Out2) -> None:
    for sample in range(len(data)):
        scale = multipliers[sample]
        for column in range(len(pick)):
            values, centre = data[sample, pick[column], start:], shift[sample, column]
            total = 0.0
            for row in range(len(scale)):
                total += (values[row] - centre) * scale[row]
            out[sample, column] = total
