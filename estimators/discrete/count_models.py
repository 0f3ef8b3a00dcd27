"""The Poisson likelihood as the maximiser's objective, with and without absorbed effects."""

import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.absorb import Effects
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.ml.index_model import MANY_ROWS, THINNING, IndexModel, column_totals
from estimators.core.optimise.maximiser import TOLERANCE, Point
from estimators.data.groups import Groups
from estimators.errors import NotConverged
from estimators.lazy import lazy

_SWEEPS = 2
# Slopes that spread the index wider than this have met outliers which their own rows lacked.
_WIDEST_START = 30.0


@dataclass(frozen=True)
class CountModel(IndexModel):
    """The likelihood grows with the outcome's units, and its rounding with it."""

    @lazy
    def scale(self) -> Floats:
        return self.total(self.outcome)

    @property
    def tolerance(self) -> float:
        """Tighter for large outcomes, beside which a group of small ones would not be noticed."""
        return TOLERANCE * min(1.0, float(np.min(self.total_weight / self.scale)))

    def level(self) -> Floats:
        """(...,): the intercept of the model that has nothing else but the offset."""
        if self.offset is None:
            return np.log(self.scale / self.total_weight)
        top = self.offset.max(axis=-1)
        return np.log(self.scale / self.total(np.exp(self.offset - top[..., None]))) - top


@dataclass(frozen=True, kw_only=True)
class _AbsorbedPoint(Point):
    """The gradient and root are the slopes', with the effects profiled out.

    With the slopes held, the effects would move by `own_step` (L,), with `own_decrement`. Each gives back its `levels`
    (r, G) for each unit that a slope moves.
    """

    own_step: Floats
    own_decrement: Floats
    levels: tuple[Floats, ...]

    def newton(self, free: Floats | None = None) -> tuple[Floats, Floats]:
        step, decrement = super().newton(free)
        given_back = np.hstack([step @ levels for levels in self.levels])
        return np.hstack((step, self.own_step - given_back)), decrement + self.own_decrement


@dataclass(frozen=True)
class AbsorbedCountModel(CountModel):
    """The parameters are the r slopes, and then the levels of each effect in turn. One sample only.

    A Newton step in all of them is a weighted regression with the effects absorbed.
    """

    effects: Effects = field(kw_only=True)

    def start(self) -> Floats:
        """Rough slopes, and effects that match each level's total in turn."""
        slopes, weights = self._rough_slopes(), 1.0 if self.weights is None else self.weights
        level, groups = self.level(), self.effects.groups
        mean = super().index(slopes)
        mean += level
        np.maximum(np.exp(mean, out=mean), 1e-100, out=mean)
        mean *= weights
        counts = [effect.totals(weights * self.outcome) for effect in groups]
        levels = [np.zeros(effect.count) for effect in groups]
        for _ in range(_SWEEPS if len(groups) > 1 else 1):
            for effect, count, values in zip(groups, counts, levels, strict=True):
                ratios = count / effect.totals(mean)
                mean *= ratios.take(effect.codes)
                values += np.log(ratios)
        levels[0] += level
        return np.concatenate((slopes, *levels))

    def _rough_slopes(self) -> Floats:
        """From the rows of a few levels, which saves about half of the passes; zero where those are no guide."""
        zero, rows = np.zeros(len(self.view.pick)), rows_of_few_levels(self.effects.largest)
        if rows is None or not len(zero):
            return zero
        # A level whose outcomes are all zero in these rows would have no finite effect.
        groups = (effect.take(rows) for effect in self.effects.groups)
        finite = [effect for effect in groups if effect.totals(self.outcome[rows]).all()]
        thin = dataclasses.replace(self.thinned(rows), effects=Effects(finite))
        rough = thin.rough_maximum(thin.start())
        slopes, step = rough.parameters[: len(zero)], rough.step[: len(zero)]
        if not (rough.converged and self.is_settled(step)):
            return zero
        return slopes + step if np.ptp(self.view.combination(slopes)) < _WIDEST_START else zero

    def index(self, parameters: Floats) -> Floats:
        slopes = len(self.view.pick)
        index, levels = super().index(parameters[:slopes]), self._by_effect(parameters[slopes:])
        self.over_rows(lambda rows: np.add(index[rows], self._effects_in(rows, levels), out=index[rows]))
        return index

    def at(self, parameters: Floats, expected: bool = False) -> Point:
        """The observed information is the expected one."""
        value, residuals, weights = self.working_rows(parameters)
        # A long step can overflow, or leave weights too uneven to absorb.
        with contextlib.suppress(NotConverged):
            if np.isfinite(value):
                return self._point(value, residuals, weights)
        slopes, nothing = len(self.view.pick), np.asarray(np.nan)
        own_step, levels = np.zeros(len(parameters) - slopes), self._no_levels(slopes)
        return _AbsorbedPoint(
            nothing, np.zeros(slopes), np.eye(slopes), own_step=own_step, own_decrement=nothing, levels=levels
        )

    def scored(self, point: Point) -> View:
        assert isinstance(point, _AbsorbedPoint)
        return View.of(self.effects.subtract(self.view, point.levels))

    def working_rows(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """The objective, and the residuals and weights (n,) of the regression that a Newton step amounts to."""
        weights, residuals = self.index(parameters), np.empty(self.view.rows)

        def evaluate(rows: slice) -> float:
            outcome, weight = self.outcome[rows], 1.0 if self.weights is None else self.weights[rows]
            values, gaps, mean = self.family.terms(outcome, weights[rows])
            # A mean far below its outcome would make its residual so large as to drown the others.
            mean = np.maximum(mean, 1e-9 * outcome + 1e-200)
            # The index has served, and its place takes the weights.
            residuals[rows], weights[rows] = gaps / mean, mean * weight
            return float(np.sum(values * weight))

        return np.sum(self.over_rows(evaluate)), residuals, weights

    def _point(self, value: Floats, residuals: Floats, weights: Floats) -> Point:
        absorber = self.effects.weighted(weights)
        own = [step[0] for step in absorber.project(View.of(residuals[None]))[0]]
        levels = absorber.project(self.view)[0] if len(self.view.pick) else self._no_levels(0)

        def measure(rows: slice) -> tuple[Floats, Floats, Floats]:
            within, weight = View.of(self.effects.subtract(self.view, levels, rows)), weights[rows]
            gradient, root = column_totals(within, residuals[rows] * weight), triangle(within, np.sqrt(weight))
            return gradient, root, weight @ self._effects_in(rows, own) ** 2

        gradients, roots, decrements = zip(*self.over_rows(measure), strict=True)
        gradient, root, decrement = np.sum(gradients, axis=0), np.hstack(roots), np.sum(decrements)
        return _AbsorbedPoint(value, gradient, root, own_step=np.hstack(own), own_decrement=decrement, levels=levels)

    def _by_effect(self, levels: Floats) -> list[Floats]:
        return np.split(levels, np.cumsum([effect.count for effect in self.effects.groups[:-1]], dtype=np.int64))

    def _effects_in(self, rows: slice, levels: Sequence[Floats]) -> Floats:
        parts = (values.take(effect.codes[rows]) for effect, values in zip(self.effects.groups, levels, strict=True))
        return reduce(np.add, parts)

    def _no_levels(self, slopes: int) -> tuple[Floats, ...]:
        return tuple(np.zeros((slopes, effect.count)) for effect in self.effects.groups)


def rows_of_few_levels(effect: Groups) -> Ints | None:
    """Those of one level in THINNING, or None where that would save little."""
    if len(effect.codes) < MANY_ROWS or effect.count < THINNING:
        return None
    rows = np.flatnonzero((np.arange(effect.count) % THINNING == 0).take(effect.codes))
    return rows if 2 * len(rows) <= len(effect.codes) else None
