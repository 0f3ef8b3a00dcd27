"""Absorbing a slope for each level of an effect, beside the effects themselves.

With Z the slopes' columns and M the residual maker of the effects, the slopes g solve Z'M Z g = Z'M y. Within each
level, Z is made orthonormal and orthogonal to the intercept. The equations are then the identity, less what the other
effects share with Z, and conjugate gradients solve them in a few steps that never pass over the rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from estimators.arrays import Bools, Floats
from estimators.core.algebra.absorb import ITERATED_TOLERANCE, Absorbed, Absorber
from estimators.core.algebra.effects import CrossTable, components
from estimators.core.algebra.schur import Matrix
from estimators.core.algebra.view import View
from estimators.data.groups import Groups
from estimators.errors import NotConverged
from estimators.formula.design import Trend
from estimators.lazy import lazy
from estimators.runtime.budget import check_deadline
from estimators.runtime.compiled import In1, In3, InInts, Out3, kernel
from estimators.runtime.threads import parallel_map

# Against the length of the column being absorbed.
_TARGET, _ACCEPTABLE = 1e-12, 1e-9
_MOST_STEPS, _STALLED_STEPS = 5000, 50


@dataclass(frozen=True)
class _Slope:
    """`values` (n,) are zero but in the levels where it `varies`. `recipe` (1 + J, G) weighs a one and the trends."""

    groups: Groups
    values: Floats
    varies: Bools
    recipe: Floats


class Trends:
    def __init__(self, absorber: Absorber, trends: Sequence[Trend]) -> None:
        self._absorber = absorber
        self._trends = trends
        self._weights = np.ones(len(trends[0].values)) if absorber.weights is None else absorber.weights
        self._slopes: list[_Slope] = []
        for place, trend in enumerate(trends):
            self._slopes.append(self._orthonormal(place, trend))
        self._cuts = np.cumsum([slope.groups.count for slope in self._slopes])[:-1]

    @lazy
    def parameters(self) -> int:
        """A trend that is the same within the levels of another effect, or that has slopes in it too, shares one
        parameter with it for each set of levels that rows connect."""
        count = 0
        for place, (trend, slope) in enumerate(zip(self._trends, self._slopes, strict=True)):
            earlier = zip(self._trends[:place], self._slopes, strict=False)
            others = [own.groups for other, own in earlier if np.array_equal(other.values, trend.values)]
            others += [own for own in self._absorber.effects.groups if own.fixes(trend.values)]
            sets = (components(slope.groups, own)[: slope.groups.count][slope.varies] for own in others)
            count += int(slope.varies.sum()) - max((len(np.unique(labels)) for labels in sets), default=0)
        return count

    @property
    def determined(self) -> list[Bools]:
        """For each trend, the levels in which it varies beyond the earlier ones."""
        return [slope.varies for slope in self._slopes]

    @property
    def columns(self) -> list[tuple[Groups, Floats]]:
        """For each trend, its levels and its orthonormal values (n,)."""
        return [(slope.groups, slope.values) for slope in self._slopes]

    def leverage(self) -> Floats:
        """What the slopes add to that of their effect, if it is the only one."""
        return np.sum([slope.values**2 for slope in self._slopes], axis=0)

    def absorb(self, matrix: Floats) -> tuple[Absorbed, list[Floats]]:
        """With each slope's amounts (..., p, G). The levels are those that go with them."""
        absorber, view = self._absorber, View.of(matrix).centred()
        levels, before = absorber.project(view)
        totals = [view.group_sums(groups, self._weights * values) for groups, values in self.columns]
        levels, parts = self.with_slopes(levels, totals, before.centred)
        remainder = View.of(absorber.effects.subtract(view, levels))
        amounts = [np.ascontiguousarray(part).reshape(*view.shift.shape, -1) for part in parts]
        for slope, amount in zip(self._slopes, amounts, strict=True):
            task = partial(_subtract_slope, remainder.data, amount, slope.groups.codes, slope.values)
            parallel_map(task, range(len(view.pick)), remainder.size)
        levels[absorber.effects.groups.index(absorber.effects.largest)][...] += view.shaped(view.shift)[..., None]
        absorbed = Absorbed(view.shaped(remainder.data), levels, replace(before, tolerance=ITERATED_TOLERANCE))
        return absorbed, [view.shaped(amount) for amount in amounts]

    def with_slopes(
        self, levels: Sequence[Floats], totals: Sequence[Floats], lengths: Floats
    ) -> tuple[tuple[Floats, ...], list[Floats]]:
        """From the `levels` that fit c columns alone, to those that go with the slopes, and their amounts (c, G).

        `totals` are the columns' weighted products with each of `columns`, and `lengths` their own lengths.
        """
        own = np.concatenate(totals, axis=-1)
        solution = self._solved(own.reshape(-1, own.shape[-1]) - self._fitted_by(levels), np.ravel(lengths))
        pairs = zip(levels, self._levels_of(solution), strict=True)
        return tuple(whole - part.reshape(whole.shape) for whole, part in pairs), np.split(solution, self._cuts, axis=1)

    def in_own_units(self, amounts: Sequence[Floats]) -> tuple[list[Floats], list[Floats]]:
        """For one column's `amounts` (G,): what they add to each effect's intercepts, and the slope in each trend."""
        intercepts = [np.zeros(effect.count) for effect in self._absorber.effects.groups]
        slopes = [np.zeros(slope.groups.count) for slope in self._slopes]
        for trend, slope, amount in zip(self._trends, self._slopes, amounts, strict=True):
            intercepts[trend.effect] += amount * slope.recipe[0]
            for place, other in enumerate(self._trends):
                if other.effect == trend.effect:
                    slopes[place] += amount * slope.recipe[1 + place]
        return intercepts, slopes

    def _orthonormal(self, place: int, trend: Trend) -> _Slope:
        groups, weights = self._absorber.effects.groups[trend.effect], self._weights
        recipe = np.zeros((1 + len(self._trends), groups.count))
        recipe[1 + place], values, sizes = 1, trend.values, groups.totals(weights)
        # Twice is enough for orthogonality to rounding.
        for _ in range(2):
            means = groups.totals(weights * values) / sizes
            values = values - means[groups.codes]
            recipe[0] -= means
            for earlier in (slope for slope in self._slopes if slope.groups is groups):
                overlaps = groups.totals(weights * values * earlier.values)
                values -= overlaps[groups.codes] * earlier.values
                recipe -= overlaps * earlier.recipe
        lengths = np.sqrt(groups.totals(weights * values**2))
        varies = lengths > 10 * trend.rounding * np.sqrt(groups.totals(weights * trend.values**2))
        scales = varies / np.where(varies, lengths, 1)
        return _Slope(groups, values * scales[groups.codes], varies, recipe * scales)

    def _crossed(self, groups: Groups, values: Floats | float, own: Callable[[_Slope], Matrix]) -> Matrix:
        """Z' times the levels' dummies, each times `values`. Against its `own` effect, a slope's product is known."""
        blocks = [
            own(slope)
            if slope.groups is groups
            else self._table(slope.groups, groups).matrix(self._weights * slope.values * values)
            for slope in self._slopes
        ]
        return sparse.vstack(blocks, format="csr")

    @lazy
    def _tables(self) -> dict[tuple[Groups, Groups], CrossTable]:
        pairs = {(slope.groups, own): None for slope in self._slopes for own in self._absorber.effects.groups}
        crossing = [pair for pair in pairs if pair[0] is not pair[1]]
        return dict(
            zip(
                crossing,
                parallel_map(lambda pair: CrossTable(*pair), crossing, len(self._weights) * len(crossing)),
                strict=True,
            )
        )

    def _table(self, first: Groups, second: Groups) -> CrossTable:
        return self._tables[first, second]

    @lazy
    def _against_effects(self) -> dict[Groups, Matrix]:
        def nothing(slope: _Slope) -> Matrix:
            return sparse.csr_array((slope.groups.count,) * 2)

        return {effect: self._crossed(effect, 1.0, nothing) for effect in self._absorber.effects.groups}

    @lazy
    def _among(self) -> Matrix:
        def against(other: _Slope) -> Matrix:
            return self._crossed(
                other.groups, other.values, lambda slope: sparse.diags_array(1.0 * (slope is other) * other.varies)
            )

        return sparse.hstack(list(map(against, self._slopes)), format="csr")

    def _levels_of(self, amounts: Floats) -> tuple[Floats, ...]:
        """Those that fit the columns Z g best, for each row g of `amounts` (c, K)."""
        effects = self._absorber.effects
        totals = {effect: np.ascontiguousarray(amounts @ cross) for effect, cross in self._against_effects.items()}
        lengths = np.linalg.norm(amounts, axis=1)
        return self._absorber.solve(totals[effects.largest], [totals[effect] for effect in effects.others], lengths)

    def _fitted_by(self, levels: Sequence[Floats]) -> Floats:
        """(c, K): Z' times the columns that these levels make."""
        pairs = zip(levels, self._against_effects.values(), strict=True)
        return np.sum([own.reshape(-1, own.shape[-1]) @ cross.T for own, cross in pairs], axis=0)

    def _solved(self, target: Floats, lengths: Floats) -> Floats:
        """The equations may be singular, but are consistent, and any solution gives the same residuals."""
        solution, best = np.zeros_like(target), np.zeros_like(target)
        residual, direction = target.copy(), target.copy()
        energy = np.vecdot(residual, residual)
        smallest, stalled, scale = energy.copy(), np.zeros(len(target)), np.maximum(lengths, 1e-150) ** 2
        for _ in range(_MOST_STEPS):
            # Rounding in the totals sets a floor, past which a singular system diverges.
            done = (smallest <= _ACCEPTABLE**2 * scale) & ((stalled > _STALLED_STEPS) | (energy > 1e3 * smallest))
            live = np.flatnonzero((smallest > _TARGET**2 * scale) & ~done)
            if not len(live):
                break
            check_deadline()
            image = direction[live] @ self._among - self._fitted_by(self._levels_of(direction[live]))
            curvature = np.vecdot(direction[live], image)
            step = energy[live] / np.where(curvature > 0, curvature, np.inf)
            solution[live] += step[:, None] * direction[live]
            residual[live] -= step[:, None] * image
            previous, energy[live] = energy[live], np.vecdot(residual[live], residual[live])
            direction[live] = residual[live] + (energy[live] / previous)[:, None] * direction[live]
            better = energy < smallest
            best[better], smallest = solution[better], np.minimum(smallest, energy)
            stalled = np.where(better, 0, stalled + 1)
        if not (smallest <= _ACCEPTABLE**2 * scale).all():
            message = (
                "Absorbing the slopes did not converge: they are too nearly collinear with the effects. Use fewer."
            )
            raise NotConverged(message, field="formula")
        return best


@kernel
def _subtract_slope(matrix: Out3, amounts: In3, codes: InInts, values: In1, column: int) -> None:
    for sample in range(len(matrix)):
        target, levels = matrix[sample, column], amounts[sample, column]
        for row in range(len(target)):
            target[row] -= levels[np.uint64(codes[row])] * values[row]
