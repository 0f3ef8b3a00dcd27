"""The normal equations of the smaller effects, once the largest is eliminated.

They are singular, since effects share a constant, but consistent, and any solution gives the same residuals.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from estimators.arrays import Floats
from estimators.core.algebra.preconditioners import Preconditioners, Step
from estimators.errors import NotConverged
from estimators.lazy import lazy
from estimators.runtime.budget import check_deadline
from estimators.runtime.compiled import In1, InInt32s, InInts, Out1, sequential_kernel
from estimators.runtime.threads import parallel_map

# Dense or sparse: the algebra is the same.
Matrix: TypeAlias = Any

# Residuals of the equations, against the length of the column being absorbed.
_TARGET, _ACCEPTABLE = 1e-12, 1e-10
# Makes the equations regular enough to factor. Refinement removes its bias.
_RIDGE = 1e-11
# A preconditioner gets a trial, and is kept while it would reach the target within its allowance of steps.
_TRIAL_STEPS, _ALLOWANCES = (4, 10), (50, 100)
_PATIENT_STEPS, _MOST_STEPS = 200, 20_000
_MOST_FACTOR_WORK = 3e10
DENSE_LEVELS = 2_000


@dataclass(slots=True)
class Difficulty:
    """Which preconditioner some effects turned out to need. Under other weights, they will need it again."""

    stage: int = 0


class Schur:
    """S = among - cross' diag(1 / sizes) cross, scaled so that each level's weight is one.

    `cross` (G, m) counts the largest effect against the others, `sizes` (G,) are its levels' weights, and `among`
    (m, m) counts the others against each other. `counts` says how many of the m levels each of those effects has.
    """

    def __init__(
        self, cross: Matrix, sizes: Floats, among: Matrix, counts: Sequence[int], difficulty: Difficulty
    ) -> None:
        self.scale: Floats = 1 / np.sqrt(among.diagonal())
        self._cross, self._sizes, self._among = cross, sizes, among
        self._dense = isinstance(cross, np.ndarray)
        self._preconditioners = Preconditioners(cross, sizes, among, counts)
        self._difficulty = difficulty

    @lazy
    def matrix(self) -> Matrix:
        if self._dense:
            return (self._among - (self._cross.T / self._sizes) @ self._cross) * np.outer(self.scale, self.scale)
        cross = self._cross
        shares = cross.data / np.repeat(self._sizes, np.diff(cross.indptr))
        matrix = self._among - cross.T.tocsr() @ sparse.csr_array((shares, cross.indices, cross.indptr), cross.shape)
        matrix.data *= np.repeat(self.scale, np.diff(matrix.indptr)) * self.scale[matrix.indices]
        return matrix

    def solve(self, totals: Floats, lengths: Floats) -> Floats:
        """Solve for each column of `totals` (m, c), to a tolerance relative to its entry in `lengths` (c,).

        Conjugate gradients move on to a stronger preconditioner whenever they gain too slowly. With the last, they
        run until they have cost as much as an exact factor would.
        """
        lengths = np.where(lengths > 0, lengths, 1.0)
        target = totals * self.scale[:, None] / lengths
        solution, size = np.zeros_like(target), np.inf
        while not self._dense:
            solution, size = self._iterate_all(target, solution)
            if size <= _ACCEPTABLE or self._difficulty.stage == self._preconditioners.last_stage:
                break
            self._difficulty.stage += 1
        if not size <= _ACCEPTABLE:
            if not (self._dense or self._factor_work < _MOST_FACTOR_WORK):
                raise _not_converged()
            solution = self._refine(target, solution)
        return solution * self.scale[:, None] * lengths

    def _iterate_all(self, target: Floats, start: Floats) -> tuple[Floats, float]:
        stage, work = self._difficulty.stage, self._step_work * target.shape[1]
        makers: list[Callable[[], Any]] = [lambda: self._preconditioners.of_stage(stage), lambda: self._product(stage)]
        precondition, apply = parallel_map(lambda make: make(), makers, work)

        def scaled(residual: Floats) -> Floats:
            return precondition(residual / self.scale) / self.scale

        def give_up(step: int, left: float) -> bool:
            if stage == self._preconditioners.last_stage:
                return step >= _PATIENT_STEPS and self._factor_work < min(step * work, _MOST_FACTOR_WORK)
            return step >= _TRIAL_STEPS[stage] and left > max(_TARGET ** (step / _ALLOWANCES[stage]), _ACCEPTABLE)

        def iterate(column: int) -> tuple[Floats, float]:
            return _conjugate_gradients(apply, scaled, target[:, column].copy(), start[:, column].copy(), give_up)

        solutions, sizes = zip(*parallel_map(iterate, range(target.shape[1]), work), strict=True)
        return np.array(solutions).T, np.max(sizes)

    def _product(self, stage: int) -> Step:
        """Multiplying by S. Forming it costs the summed squares of the rows' lengths, which more steps repay."""
        if self._row_squares < (10 if stage else 4) * self._cross.nnz:
            product: Step = self.matrix.__matmul__
            return product

        starts, columns = self._cross.indptr.astype(np.int64), self._cross.indices.astype(np.int32, copy=False)

        def apply(vector: Floats) -> Floats:
            scaled = vector * self.scale
            image: Floats = self._among @ scaled
            _subtract_means(starts, columns, self._cross.data, self._sizes, scaled, image)
            return image * self.scale

        return apply

    @lazy
    def _row_squares(self) -> float:
        return float(np.square(np.diff(self._cross.indptr), dtype=np.float64).sum())

    @property
    def _step_work(self) -> int:
        return 30_000 + 4 * int(2 * self._cross.nnz + self._among.nnz)

    @lazy
    def _factor_work(self) -> float:
        """An estimate of the factor's cost: trees and chains eliminate freely, and a band fills only itself."""
        levels = len(self.scale)
        if self._row_squares > 1e9:
            return np.inf
        # A copy, since scipy may sort a matrix in place while other threads read it.
        graph = sparse.csr_array(abs(self.matrix.copy()) + sparse.eye_array(levels))
        cycles = (graph.nnz - levels) / 2 - levels + csgraph.connected_components(graph, directed=False)[0]
        place = np.argsort(csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True))
        band = place - np.minimum.reduceat(place[graph.indices], graph.indptr[:-1])
        return float(min(min(2.0 * cycles, levels) ** 3 / 3, np.square(band, dtype=np.float64).sum()) + 100 * graph.nnz)

    @lazy
    def _factor(self) -> Step:
        levels = len(self.scale)
        if self._dense:
            factors = linalg.lu_factor(self.matrix + _RIDGE * np.eye(levels), check_finite=False)
            return lambda target: np.asarray(linalg.lu_solve(factors, target, check_finite=False))
        ridged = sparse.csc_array(self.matrix + _RIDGE * sparse.eye_array(levels))
        return splu(ridged, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve

    def _refine(self, target: Floats, solution: Floats) -> Floats:
        residual, previous = target - self.matrix @ solution, np.inf
        for _ in range(200):
            check_deadline()
            solution = solution + self._factor(residual)
            residual = target - self.matrix @ solution
            size = np.linalg.norm(residual, axis=0).max()
            if size < 1e-15 or not size < 0.9 * previous:
                break
            previous = size
        if not size <= _ACCEPTABLE:
            raise _not_converged()
        return solution


def _conjugate_gradients(
    apply: Step, precondition: Step, target: Floats, start: Floats, give_up: Callable[[int, float], bool]
) -> tuple[Floats, float]:
    """The best solution that they reach, and the true length of its residual.

    `give_up` hears of each step, and of the share of the first residual that is left.
    """
    solution = best = start
    residual = target - apply(start) if start.any() else target
    direction = precondition(residual)
    energy = residual @ direction
    initial = smallest = math.sqrt(residual @ residual)
    for step in range(_MOST_STEPS):
        if smallest <= _TARGET or give_up(step, smallest / initial):
            break
        check_deadline()
        image = apply(direction)
        if not (curvature := direction @ image) > 0:
            break
        solution, residual = solution + energy / curvature * direction, residual - energy / curvature * image
        if (size := math.sqrt(residual @ residual)) < smallest:
            best, smallest = solution, size
        elif smallest <= _ACCEPTABLE and size > 30 * smallest:
            # Rounding in the totals sets a floor, past which a singular system diverges.
            break
        preconditioned = precondition(residual)
        energy, previous = residual @ preconditioned, energy
        direction = preconditioned + energy / previous * direction
    return best, smallest if smallest > _ACCEPTABLE else float(np.linalg.norm(target - apply(best)))


@sequential_kernel
def _subtract_means(starts: InInts, columns: InInt32s, cells: In1, sizes: In1, vector: In1, out: Out1) -> None:
    """out -= cross' diag(1 / sizes) cross vector, reading each row of cross once."""
    for level in range(len(sizes)):
        entries, total = range(np.uint64(starts[level]), np.uint64(starts[level + 1])), 0.0
        for entry in entries:
            total += cells[entry] * vector[np.uint32(columns[entry])]
        mean = total / sizes[level]
        for entry in entries:
            out[np.uint32(columns[entry])] -= cells[entry] * mean


def _not_converged() -> NotConverged:
    return NotConverged(
        "Absorbing the effects did not converge: their levels are too weakly connected, or the weights too uneven. "
        "Absorb fewer effects, or keep the largest connected set of levels.",
        field="formula",
    )
