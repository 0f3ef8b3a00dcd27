"""Absorbed effects in the first index of any family."""

import contextlib
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.absorb import Absorber, Effects
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.linear.effect_estimates import effect_levels
from estimators.core.ml.index_model import IndexModel, column_totals, joined, summed
from estimators.core.optimise.maximiser import Point
from estimators.core.records import Listing
from estimators.core.report.fit import EffectLevel
from estimators.errors import NotConverged
from estimators.notes import Note
from estimators.runtime.threads import parallel_map


@dataclass(frozen=True, kw_only=True)
class AbsorbedPoint(Point):
    """The gradient and root are those of the other r parameters, with the effects profiled out.

    With those held, the effects would move by `own_step` (L,), with `own_decrement`. Each effect gives back its
    `levels` (r, G) for each unit that another parameter moves.
    """

    own_step: Floats
    own_decrement: Floats
    levels: tuple[Floats, ...]
    absorber: Absorber | None = None

    def newton(self, free: Floats | None = None) -> tuple[Floats, Floats]:
        step, decrement = super().newton(free)
        given_back = np.hstack([step @ levels for levels in self.levels])
        return np.hstack((step, self.own_step - given_back)), decrement + self.own_decrement


@dataclass(frozen=True)
class AbsorbedModel(IndexModel):
    """The levels of each effect in turn follow the other parameters. One sample only.

    A Newton step in all of them is a weighted regression with the effects absorbed.
    """

    effects: Effects = field(kw_only=True)

    @property
    def divides(self) -> bool:
        return True

    def index(self, parameters: Floats) -> Floats:
        index, levels = super().index(parameters), self._levels(parameters)
        self.over_rows(lambda rows: np.add(index[rows], self._effects_in(rows, levels), out=index[rows]))
        return index

    def at(self, parameters: Floats, expected: bool = False) -> Point:
        weights, scores, columns = self.index(parameters), np.empty(self.view.rows), self.working_columns()

        def evaluate(rows: slice) -> tuple[Floats, Floats | None, Floats | None, Floats | None]:
            run = self.run(parameters, weights, columns, rows, expected)
            # The index has served, and its place takes the weights.
            scores[rows], weights[rows] = run.scores, run.curvature
            own = None if run.own_scores is None else run.own_scores.sum(axis=-1)
            return run.value, own, run.remainder, None if run.convex is None else run.convex.sum()

        value, own, remainder, convex = (summed(parts) for parts in zip(*self.over_rows(evaluate), strict=True))
        assert value is not None
        # A long step can overflow, or leave weights too uneven to absorb.
        with contextlib.suppress(NotConverged):
            if np.isfinite(value):
                return self._point(value, columns, scores, weights, own, remainder, concave=convex is None)
        count, nothing = len(columns.pick), np.asarray(np.nan)
        own_step, levels = np.zeros(len(parameters) - count), self._no_levels(count)
        return AbsorbedPoint(
            nothing, np.zeros(count), np.eye(count), own_step=own_step, own_decrement=nothing, levels=levels
        )

    def profiled(self, columns: View, point: Point) -> View:
        assert isinstance(point, AbsorbedPoint)
        return View.of(self.effects.subtract(columns, point.levels))

    def effect_values(self, parameters: Floats) -> list[Floats]:
        """Each effect's levels, beside columns that are not centred."""
        first, *others = self._levels(parameters)
        return [first - self.view.shift[0] @ parameters[: self.slopes], *others]

    def effect_levels(self, parameters: Floats, point: Point) -> tuple[dict[str, Listing[EffectLevel]], list[Note]]:
        assert isinstance(point, AbsorbedPoint) and point.absorber is not None
        first, *others = point.levels
        shift = np.append(self.view.shift[0], np.zeros(self.ancillary))
        parts = [first + shift[:, None], *others]
        return effect_levels(point.absorber, self.effect_values(parameters), parts, point.basis(), 1.0)

    def _point(
        self,
        value: Floats,
        columns: View,
        scores: Floats,
        weights: Floats,
        own_gradient: Floats | None,
        remainder: Floats | None,
        *,
        concave: bool,
    ) -> Point:
        """Weights cannot be negative, so with convex rows the step climbs, but the point is no maximum."""
        absorber = self.effects.weighted(weights)
        # The first of these also builds the effects' normal equations, for which the second need not wait.
        tasks = partial(_own_step, absorber, scores, weights), partial(absorber.sums, columns)
        answers: list[Any] = parallel_map(operator.call, tasks, self.view.rows)
        (own, decrement), (sums, totals, squares) = answers
        levels = absorber.solve(sums, totals, np.sqrt(squares)) if len(columns.pick) else self._no_levels(0)

        def measure(rows: slice) -> tuple[Floats, Floats]:
            within = View.of(self.effects.subtract(columns, levels, rows))
            return column_totals(within, scores[rows]), triangle(within, np.sqrt(weights[rows]))

        gradients, roots = zip(*self.over_rows(measure), strict=True)
        gradient = np.sum(gradients, axis=0)
        gradient[self.slopes :] += 0 if own_gradient is None else own_gradient
        point = joined(value, gradient, np.hstack(roots), remainder)
        return AbsorbedPoint(
            point.value,
            gradient,
            point.root,
            point.concave and concave,
            own_step=own,
            own_decrement=decrement,
            levels=levels,
            absorber=absorber,
        )

    def _levels(self, parameters: Floats) -> list[Floats]:
        cuts = np.cumsum([effect.count for effect in self.effects.groups[:-1]], dtype=np.int64)
        return np.split(parameters[self.slopes + self.ancillary :], cuts)

    def _effects_in(self, rows: slice, levels: Sequence[Floats]) -> Floats:
        parts = (values.take(effect.codes[rows]) for effect, values in zip(self.effects.groups, levels, strict=True))
        return reduce(np.add, parts)

    def _no_levels(self, count: int) -> tuple[Floats, ...]:
        return tuple(np.zeros((count, effect.count)) for effect in self.effects.groups)


def _own_step(absorber: Absorber, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The Newton step (L,) in the effects alone, and its decrement."""
    effects = absorber.effects
    gradient = {effect: effect.totals(scores) for effect in effects.groups}
    others, length = [gradient[effect] for effect in effects.others], np.sqrt(scores @ (scores / weights))
    step = np.hstack(absorber.solve(gradient[effects.largest].copy(), others, length))
    return step, np.abs(step @ np.hstack(list(gradient.values())))
