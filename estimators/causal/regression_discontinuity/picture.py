"""What it takes to draw a discontinuity: means in bins, and the polynomial on each side."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.causal.regression_discontinuity.jump import Jump, Limit
from estimators.core.records import Key, Listing

_BINS, _BANDWIDTHS, _POINTS = 20, 4, 11


@dataclass(frozen=True, slots=True, kw_only=True)
class SidePoint:
    """The outcome and any treatment at a value of the running variable. A bin has the `nobs` that it averages."""

    side: Key[str]
    running: Key[float]
    outcome: float
    treatment: float | None = None
    nobs: int | None = None


class _Points(NamedTuple):
    """Of one side: `distances` (B,), `values` (m, B), and for bins their rows (B,)."""

    distances: Floats
    values: Floats
    sizes: Ints | None = None


def bins_and_curves(jump: Jump, cutoff: float, bandwidth: float) -> tuple[Listing[SidePoint], Listing[SidePoint]]:
    """Covariates are held at their mean near the cutoff, so the gap between the curves is the conventional jump."""
    windows = [limit.window for limit in jump.limits]
    means = sum(window.values @ window.weights for window in windows) / sum(window.weights.sum() for window in windows)
    side, count = windows[0].side, len(jump.combinations)
    levels = (side.centres + means)[-count:] - jump.combinations @ means

    def listed(left: _Points, right: _Points) -> Listing[SidePoint]:
        heights = jump.combinations @ np.hstack((left.values[:, ::-1], right.values)) + levels[:, None]
        return Listing(
            SidePoint,
            side=["left"] * len(left.distances) + ["right"] * len(right.distances),
            running=cutoff + np.append(-left.distances[::-1], right.distances) * side.unit,
            outcome=heights[-1],
            treatment=heights[0] if count > 1 else None,
            nobs=None if left.sizes is None or right.sizes is None else np.append(left.sizes[::-1], right.sizes),
        )

    bins = listed(*(_bins(limit, bandwidth) for limit in jump.limits))
    return bins, listed(*(_curve(limit, bandwidth) for limit in jump.limits))


def _bins(limit: Limit, bandwidth: float) -> _Points:
    """The means of those even bins that have rows."""
    side = limit.window.side
    span = min(_BANDWIDTHS * bandwidth, side.reach)
    size = side.within(span, closed=True)
    starts = np.unique([side.within(edge, closed=False) for edge in np.arange(_BINS) * span / _BINS])
    starts = starts[starts < size]
    sizes, weights = np.diff(starts, append=size), None if side.weights is None else side.weights[:size]

    def means(values: Floats) -> Floats:
        if weights is None:
            return np.add.reduceat(values, starts, axis=-1) / sizes
        return np.add.reduceat(values * weights, starts, axis=-1) / np.add.reduceat(weights, starts)

    return _Points(means(side.distances[:size]), means(side.values[:, :size]), sizes)


def _curve(limit: Limit, bandwidth: float) -> _Points:
    window = limit.window
    distances = np.linspace(0, min(bandwidth, window.side.reach), _POINTS)
    powers = range(limit.order + 1)
    coefficients = np.column_stack([window.values @ window.smoother(limit.order, power) for power in powers])
    return _Points(distances, coefficients @ np.array([(window.side.sign * distances) ** power for power in powers]))
