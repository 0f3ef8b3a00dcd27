"""The highest maximum of a GARCH likelihood within its bounds, for a series of mean zero and variance one."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.optimise.maximiser import Maximum, Point, maximise
from estimators.errors import NotConverged
from estimators.time_series.volatility.likelihood import GarchLikelihood

MOST_DF = 500
_FIRST_DF = 8
_ON_BOUND = 1e-11
_TOLERANCE = 1e-14
# Families of starts, as the sums of the ARCH and of the GARCH coefficients: long memory, usual, and short.
_STARTS = (
    ((0.01, 0.985), (0.03, 0.96), (0.06, 0.93)),
    ((0.05, 0.85), (0.1, 0.87), (0.2, 0.75)),
    ((0.05, 0.4), (0.15, 0.1), (0.5, 0.2)),
)
# A start this far below the best maximum yet, in log-likelihood, is not worth a climb.
_MARGIN = 25.0
# A series several times as long as this starts from the maximum of its first periods.
_PILOT = 8_000


@dataclass(frozen=True)
class BoundedPoint:
    """The likelihood, with a Newton `step` that moves the `free` parameters alone, and stops at the first bound.

    `basis` (k, f) is a root of the inverse information of those parameters.
    """

    value: Floats
    concave: Bools | bool
    step: Floats
    decrement: Floats
    free: Bools
    basis: Floats
    scores: Floats

    def newton(self, free: Floats | None = None) -> tuple[Floats, Floats]:
        """The bounds are the only restrictions."""
        return self.step, self.decrement


def highest_maximum(likelihood: GarchLikelihood) -> tuple[Floats, BoundedPoint]:
    """Without any ARCH effect the GARCH terms are not identified, and the variance is then held constant."""
    orders, lower = likelihood.orders, _lower_bounds(likelihood)
    with np.errstate(all="ignore"):
        best = _best_climb(likelihood)
        if (best.parameters[orders.shocks] <= _ON_BOUND).all():
            held = np.zeros(len(lower), dtype=bool)
            held[2 : orders.size] = True
            best = _climb(likelihood, _start(likelihood, 0, 0), held)
    if not best.converged:
        simpler = "the normal distribution" if likelihood.student else "a lower order"
        raise NotConverged(
            "The likelihood has no maximum that could be found. The series may be prices and not returns, stay long "
            f"at one value, or have tails too heavy for a variance. Check it, or use {simpler}.",
            field="order",
        )
    return np.where(best.point.free, best.parameters + best.step, lower), best.point


def _best_climb(likelihood: GarchLikelihood) -> Maximum[BoundedPoint]:
    if len(likelihood.series) > 4 * _PILOT:
        pilot = _best_climb(replace(likelihood, series=likelihood.series[:_PILOT]))
        # A pilot on a bound, or far from the whole series' maximum, says that the series changes along the way.
        if pilot.converged and pilot.point.free.all():
            top = _climb(likelihood, pilot.parameters)
            distance = np.linalg.lstsq(pilot.point.basis, top.parameters - pilot.parameters)[0]
            if top.converged and distance @ distance < 4 * _MARGIN:
                return top
    starts = []
    for family in _STARTS:
        points = [_start(likelihood, *sums) for sums in family]
        starts.append(max(((likelihood.value(point), point) for point in points), key=lambda pair: pair[0]))
    tops: list[Maximum[BoundedPoint]] = []
    for value, start in sorted(starts, key=lambda pair: -pair[0]):
        if not any(top.converged and top.point.free.all() and top.point.value > value + _MARGIN for top in tops):
            tops.append(_climb(likelihood, start))
    return max(tops, key=lambda top: np.fmax(top.point.value, -1e300) + 1e-5 * top.converged)


def _start(likelihood: GarchLikelihood, arch: float, garch: float) -> Floats:
    """With a long-run variance of one."""
    orders = likelihood.orders
    start = np.append(np.zeros(orders.size), [1 / _FIRST_DF] if likelihood.student else [])
    start[orders.shocks] = arch / orders.arch
    start[orders.betas] = garch / max(orders.garch, 1)
    start[1] = 1 - arch - start[orders.betas].sum()
    return start


def _lower_bounds(likelihood: GarchLikelihood) -> Floats:
    return np.array([-np.inf, *np.zeros(likelihood.orders.size - 1), *([1 / MOST_DF] if likelihood.student else [])])


def _climb(likelihood: GarchLikelihood, start: Floats, held: Bools | None = None) -> Maximum[BoundedPoint]:
    objective = partial(_point, likelihood, np.zeros(len(start), dtype=bool) if held is None else held)
    return maximise(objective, start, scale=len(likelihood.series), tolerance=_TOLERANCE)


def _point(likelihood: GarchLikelihood, held: Bools, parameters: Floats) -> BoundedPoint:
    """An active-set step: a parameter on its bound stays there while the gradient or the step points outwards."""
    lower = _lower_bounds(likelihood)
    found = likelihood.derivatives(np.maximum(parameters, lower))
    gradient, room = found.scores.sum(axis=1), parameters - lower
    on_bound = room <= _ON_BOUND
    # The variance may span many powers of ten, and omega matters where it is least.
    on_bound[1] = room[1] <= _ON_BOUND * found.least_variance
    free = ~(held | (on_bound & (gradient <= 0)))
    while True:
        point = Point.from_hessian(np.array(found.value), gradient[free], found.hessian[free][:, free])
        basis = np.eye(len(free))[:, free] @ point.basis()
        step = basis @ (gradient @ basis)
        blocked = on_bound & (step < 0)
        if not blocked.any():
            break
        free &= ~blocked
    step *= np.min(room / -step, where=step < 0, initial=1.0)
    return BoundedPoint(point.value, point.concave, step, gradient @ step, free, basis, found.scores)
