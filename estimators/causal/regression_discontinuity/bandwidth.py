"""The bandwidths of least mean squared error, by Calonico, Cattaneo and Titiunik's (2014) three plug-in steps.

The coefficient of power v in a local polynomial of order p has variance V / h^(2v + 1) and bias B h^(p + 1 - v), so
the best h is ((2v + 1) V / (2 (p + 1 - v) B^2))^(1 / (2p + 3)). B holds the coefficient of power p + 1, which needs
a bandwidth of its own: each step chooses that of the next.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats
from estimators.causal.regression_discontinuity.local import CANCELLED, Kernel, Window, adjustment, ratio_gradient
from estimators.causal.regression_discontinuity.sides import Pooled, Side, on_each
from estimators.errors import InvalidData

# Silverman's rule of thumb, for each kernel.
_PILOT = {"triangular": 2.576, "uniform": 1.843, "epanechnikov": 2.34}
_FEWEST_VALUES = 10


class _Step(NamedTuple):
    """It chooses the bandwidth for the coefficient of `power` in the polynomial of `order`."""

    order: int
    power: int


class _Constants(NamedTuple):
    """Of one side: V, B, and the variance of the estimate of B."""

    variance: float
    bias: float
    bias_variance: float


def optimal_bandwidths(sides: Sequence[Side], order: int, shape: Kernel, covariates: int) -> tuple[float, float]:
    """For the jump and for its bias, in the sides' units."""
    widest = max(side.reach for side in sides)
    narrowest = 0.0
    if any(side.heaped for side in sides):
        narrowest = max(side.past(side.reach_of(_FEWEST_VALUES)) for side in sides)
    pilot = max(min(_rule_of_thumb(sides, shape), widest), narrowest)
    pilots = on_each(lambda side: Window(side, pilot, shape, order + 2), sides)
    steps = _Step(order + 2, order + 2), _Step(order + 1, order + 1), _Step(order, 0)
    mixes = _mixes(pilots, steps, covariates)

    def choose(number: int, earlier: float | None) -> float:
        """The first step has no `earlier` bandwidth, and fits its bias on the whole of each side."""

        def constants(side: Side) -> _Constants:
            step, place = steps[number], int(side.sign > 0)
            far = Window(side, side.past(side.reach) if earlier is None else earlier, shape, step.order + 1)
            return _constants(step, pilots[place], far, mixes[number][place], pilot, regularised=earlier is not None)

        return min(_best(steps[number], *on_each(constants, sides)), widest)

    bias_bandwidth = choose(1, max(choose(0, None), narrowest))
    return choose(2, bias_bandwidth), bias_bandwidth


def _rule_of_thumb(sides: Sequence[Side], shape: Kernel) -> float:
    spread = min(Pooled.of(sides).spread, (_quantile(*sides, share=0.75) - _quantile(*sides, share=0.25)) / 1.349)
    return _PILOT[shape] * spread * math.pow(sum(len(side.starts) for side in sides), -1 / 5)


def _quantile(left: Side, right: Side, *, share: float) -> float:
    """The inverse of the empirical distribution, averaged where that is flat."""
    place = share * (left.size + right.size) - left.size
    ranks = math.ceil(place) - 1, math.floor(place)
    return sum(float(right.distances[rank] if rank >= 0 else -left.distances[-1 - rank]) for rank in ranks) / 2


def _mixes(pilots: Sequence[Window], steps: Sequence[_Step], covariates: int) -> list[list[Floats]]:
    """For each step and side, the combination of the values that stands for the outcome.

    A fuzzy design takes each side's own ratio. Where one has none, as under one-sided compliance, the choice is that
    of a sharp design.
    """
    adjusted = [[adjustment([near], step.order, covariates)[0] for near in pilots] for step in steps]
    sharp = [[combinations[-1] for combinations in own] for own in adjusted]
    if len(adjusted[0][0]) == 1 or any(np.ptp(near.values[-2]) == 0 for near in pilots):
        return sharp
    fuzzy: list[list[Floats]] = []
    for step, own in zip(steps, adjusted, strict=True):
        fuzzy.append([])
        for near, combinations in zip(pilots, own, strict=True):
            smoother = near.smoother(*step)
            levels = near.values @ smoother + (0 if step.power else near.side.centres)
            treatment, outcome = combinations @ levels
            if abs(treatment) <= CANCELLED * (np.abs(smoother) @ np.abs(near.values[-2])):
                return sharp
            fuzzy[-1].append(ratio_gradient(combinations, treatment, outcome))
    return fuzzy


def _constants(step: _Step, near: Window, far: Window, mix: Floats, pilot: float, *, regularised: bool) -> _Constants:
    smoother, higher = near.smoother(*step), step.order + 1
    variance = _variance(near, step.order, smoother, mix @ near.values) * pilot ** (2 * step.power + 1)
    leak = smoother @ (near.powers[step.order] * near.powers[1]) / pilot ** (higher - step.power)
    curvature, outcome = far.smoother(higher, higher), mix @ far.values
    doubt = _variance(far, higher, curvature, outcome) if regularised else 0.0
    return _Constants(variance, float(leak * (curvature @ outcome)), float(leak**2 * doubt))


def _variance(window: Window, order: int, smoother: Floats, outcome: Floats) -> float:
    scores = window.scores(order, smoother, window.errors(order, outcome))
    return float(scores @ scores)


def _best(step: _Step, left: _Constants, right: _Constants) -> float:
    variance = (2 * step.power + 1) * (left.variance + right.variance)
    if variance == 0:
        raise InvalidData(
            "The outcome does not vary on either side near the cutoff, so no bandwidth is best. Give one in bandwidth.",
            field="outcome",
        )
    # An estimate of the bias that is zero by chance would otherwise make the bandwidth endless.
    squared_bias = (right.bias - left.bias) ** 2 + 3 * (left.bias_variance + right.bias_variance)
    if squared_bias == 0:
        return math.inf
    return math.pow(variance / (2 * (step.order + 1 - step.power) * squared_bias), 1 / (2 * step.order + 3))
