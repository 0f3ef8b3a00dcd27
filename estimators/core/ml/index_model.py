"""The likelihood of a model with one linear index, as the maximiser's objective."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.core.algebra.least_squares import Solution
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.ml.families import Family
from estimators.core.optimise.maximiser import TOLERANCE, Maximum, Point, maximise
from estimators.lazy import lazy
from estimators.runtime.compiled import In2, In3, InInts, Out2, kernel
from estimators.runtime.threads import Answer, parallel_map, row_chunks

# With this many rows, a fit to one row in THINNING is a start that saves about half of the passes.
MANY_ROWS, THINNING = 100_000, 16


@dataclass(frozen=True)
class IndexModel:
    """The parameters (..., r) multiply the columns of `view`, which are centred, and none of them collinear.

    `outcome`, `weights` and `offset` are (..., n).
    """

    family: Family
    view: View
    outcome: Floats
    weights: Floats | None = None
    offset: Floats | None = None

    @lazy
    def total_weight(self) -> Floats:
        return np.asarray(float(self.view.rows) if self.weights is None else self.weights.sum(axis=-1))

    def total(self, values: Floats | Bools, rows: slice = slice(None)) -> Floats:
        """The weighted sum of `values`, which belong to all the rows or to a run of them."""
        if self.weights is None:
            return values.sum(axis=-1, dtype=np.float64)
        return np.vecdot(values, self.weights[..., rows])

    @property
    def scale(self) -> Floats:
        """The natural size of the log-likelihood."""
        return self.total_weight

    @property
    def tolerance(self) -> float:
        return TOLERANCE

    def climb(self, start: Floats, most_steps: int = 200) -> Maximum[Point]:
        return maximise(self.at, start, scale=self.scale, tolerance=self.tolerance, most_steps=most_steps)

    def index(self, parameters: Floats) -> Floats:
        index = self.view.combination(parameters)
        return index if self.offset is None else index + self.offset

    def over_rows(self, function: Callable[[slice], Answer]) -> list[Answer]:
        """Of each run of rows. A run's temporaries fit the cache, and the runs share the cores."""
        return parallel_map(function, [slice(*chunk) for chunk in row_chunks(self.view.rows)], self.view.size)

    def at(self, parameters: Floats, expected: bool = False) -> Point:
        """With the observed information, or the `expected`. Its root comes from a QR, so it is never squared."""
        index, view = self.index(parameters), self.view

        def evaluate(rows: slice) -> tuple[Floats, Floats]:
            values, slopes, curvature = self.family.terms(self.outcome[..., rows], index[..., rows])
            if expected:
                curvature = self.family.expected(index[..., rows])
            if self.weights is not None:
                values, slopes, curvature = (part * self.weights[..., rows] for part in (values, slopes, curvature))
            # The index has served, and its place takes the rows' scales.
            np.sqrt(curvature, out=index[..., rows])
            return values.sum(axis=-1), column_totals(view, slopes, rows.start)

        values, gradients = zip(*self.over_rows(evaluate), strict=True)
        return Point(np.sum(values, axis=0), np.sum(gradients, axis=0), triangle(view, index))

    def scored(self, point: Point) -> View:
        """The columns that multiply each row's derivative in the index, to give its score at a point of `at`."""
        return self.view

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
        return dataclasses.replace(self, view=view, outcome=outcome, weights=weights, offset=offset)

    def rough_maximum(self, start: Floats) -> Maximum[Point]:
        return maximise(self.at, start, scale=self.scale, tolerance=1e-7, most_steps=10)

    def is_settled(self, step: Floats) -> bool:
        """A rare category can be separated in a sample alone, and its coefficient then drifts by about one a step."""
        with np.errstate(all="ignore"):
            return bool(np.abs(self.view.combination(step)).max() < 0.05)


@dataclass(frozen=True)
class IndexFit:
    """`solution` is a least-squares fit on the same regressors, and says which were kept.

    `mapping` (..., k, r) takes the model's parameters to the k coefficients.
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

    @property
    def fitted(self) -> Floats:
        return self.model.family.curve(self.index)[0]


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
