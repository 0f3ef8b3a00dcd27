"""The maximum of the selection model's likelihood, which may lie at rho = ±1, and need not be the only one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from estimators.arrays import Floats, Ints
from estimators.censored.families import SELECTION, SHARED, density_constant, selection_given
from estimators.censored.two_step import TwoSteps
from estimators.core.algebra.view import View
from estimators.core.ml.index_model import Block, IndexModel
from estimators.core.optimise.maximiser import Maximum, Point, maximise
from estimators.runtime.budget import check_size
from estimators.runtime.threads import parallel_map, row_chunks

_ADVICE = "Add to selection a variable that formula lacks, or use method 'two_step'."
_STEPS_INSIDE = 40
# The sizes of rho on the way to its boundary.
_PATH = (0.0, 0.5, 0.8, *(1 - 10.0 ** -np.arange(1, 11)))
# The search for another maximum starts from these, on about so many rows.
_OTHER_STARTS, _SEARCHED_ROWS = (-0.9, 0.9), 2000


@dataclass(frozen=True)
class Peak:
    """`parameters` end in sigma and rho. On the boundary there is no `point`."""

    parameters: Floats
    value: Floats
    point: Point | None

    @classmethod
    def inside(cls, maximum: Maximum[Point]) -> "Peak":
        return cls(maximum.parameters + maximum.step, maximum.point.value, maximum.point)


@dataclass(frozen=True)
class WhitenedModel(IndexModel):
    """Every index has orthogonal columns and parameters of its own, so cross products keep their digits.

    They take half the time of a QR of all the columns.
    """

    def at(self, parameters: Floats, expected: bool = False) -> Point:
        index = self.index(parameters)

        def evaluate(rows: slice) -> tuple[Floats, Floats, Floats]:
            values, scores, curvature = self.terms(parameters, index, rows)
            blocks = [self.view.data[0, :, rows], *(block.at(rows) for block in self.further)]
            weights = None if self.weights is None else self.weights[rows]
            gradient = np.vstack(
                [_products(own, score, weights, SHARED) for own, score in zip(blocks, scores, strict=True)]
            )
            lower = [
                [_products(own, bend, weights, other) for other, bend in zip(blocks, line, strict=False)]
                for own, line in zip(blocks, curvature, strict=True)
            ]
            places = range(len(blocks))
            information = np.block([[lower[a][b] if b <= a else lower[b][a].T for b in places] for a in places])
            return self.total(values, rows), gradient[:, 0], information

        value, gradient, information = (np.sum(parts, axis=0) for parts in zip(*self.over_rows(evaluate), strict=True))
        return Point.from_hessian(value, gradient, -information)


def _products(left: Floats, values: Floats, weights: Floats | None, right: Floats) -> Floats:
    """The sum over the rows of left values right'. Either side may be `SHARED`."""
    values = values if weights is None else values * weights
    if left is SHARED:
        return np.atleast_2d(values.sum() if right is SHARED else right @ values)
    return (left @ values)[:, None] if right is SHARED else (left * values) @ right.T


@dataclass(frozen=True)
class JointModel:
    """The parameters are those of the probit and of the outcome, both on whitened columns, and then sigma and rho.

    `mapping` takes them to the reported ones, and `constant` completes the log-likelihood.
    """

    model: IndexModel
    mapping: Floats
    constant: float
    start: Floats

    @classmethod
    def of(cls, steps: TwoSteps) -> "JointModel":
        """It starts from the two steps, which are consistent. The outcome is in units of their sigma."""
        own, selected, plain, probit = steps.equations.outcome, steps.equations.selected, steps.plain, steps.probit
        rank, rows = len(plain.kept), probit.model.view.rows
        check_size(probit.model.slopes + rank, rows)
        total = own.sample.size if own.weights is None else own.weights.sum()
        whitener, basis = plain.whitener * np.sqrt(total), plain.basis * np.sqrt(total) * steps.sigma
        choosing = _whitened(probit.model.view, probit.whitener, rows)
        columns, outcome = _whitened(plain.instruments, whitener, rows, selected), np.zeros((2, rows))
        outcome[0, selected], outcome[1] = own.y / steps.sigma, probit.model.outcome
        blocks = Block(0, columns), Block(rank, SHARED), Block(rank + 1, SHARED)
        model = WhitenedModel(SELECTION, View.of(choosing), outcome, probit.model.weights, further=blocks)
        mapping = linalg.block_diag(probit.basis, basis, steps.sigma, 1.0)
        mapping[:-2] = np.roll(mapping[:-2], len(basis), axis=0)
        slopes = linalg.solve_triangular(basis[plain.kept], steps.corrected.coefficients[plain.kept])
        gammas = linalg.solve_triangular(probit.whitener, probit.parameters)
        start = np.concatenate((gammas, slopes, [1.0, np.clip(steps.rho, -0.9, 0.9)]))
        return cls(model, mapping, total * density_constant(steps.sigma), start)

    def peak(self) -> Peak:
        """Newton's method may stall at the boundary, and the way there is then taken in stages.

        At any given rho there is one maximum (Olsen, 1982), so they show whether the likelihood rises to the very end.
        """
        model, start = self.model, self.start
        found = model.climb(start, _STEPS_INSIDE)
        if found.converged and abs(found.parameters[-1]) < _PATH[-2]:
            return Peak.inside(found)
        sign, parameters, stages = np.copysign(1.0, found.parameters[-1]), start[:-1], []
        for size in _PATH:
            stage = _given(model, sign * size).climb(parameters)
            if not stage.converged:
                break
            parameters = stage.parameters
            stages.append(Peak(np.append(parameters, sign * size), stage.point.value, None))
        best = max(stages, key=lambda peak: float(peak.value), default=None)
        if best is not None and best is stages[-1] and abs(best.parameters[-1]) >= _PATH[-4]:
            return replace(best, parameters=np.append(best.parameters[:-1], sign))
        return Peak.inside(model.climb(start if best is None else best.parameters).checked(_ADVICE))

    def higher_than(self, peak: Peak) -> Peak | None:
        """A higher maximum at another rho, if a search from each side finds one."""
        rows = self.model.view.rows
        model = self.model.thinned(np.arange(0, rows, -(-rows // _SEARCHED_ROWS)))
        own = peak if rows <= _SEARCHED_ROWS else Peak.inside(model.rough_maximum(peak.parameters))
        for rho in _OTHER_STARTS:
            given = _given(model, rho).rough_maximum(peak.parameters[:-1]).parameters
            other = maximise(model.at, np.append(given, rho), scale=model.scale, tolerance=1e-9, most_steps=20)
            if other.converged and _beats(Peak.inside(other), own):
                whole = self.model.climb(other.parameters, _STEPS_INSIDE)
                if whole.converged and _beats(Peak.inside(whole), peak):
                    return Peak.inside(whole)
        return None


def _whitened(view: View, whitener: Floats, rows: int, places: Ints | None = None) -> Floats:
    """(r, `rows`). The view's rows go to these `places`, and the others are zero."""
    columns = np.zeros((whitener.shape[1], rows))

    def fill(chunk: tuple[int, int]) -> None:
        own = slice(*chunk)
        columns[:, own if places is None else places[own]] = whitener.T @ view.block(own)

    parallel_map(fill, row_chunks(view.rows), view.size)
    return columns


def _given(model: IndexModel, rho: float) -> IndexModel:
    return replace(model, family=selection_given(rho), further=model.further[:-1])


def _beats(other: Peak, own: Peak) -> bool:
    return bool(other.value > own.value and abs(other.parameters[-1] - own.parameters[-1]) > 0.01)
