"""The highest maximum of an ARMA likelihood, over several starts that climb together."""

import dataclasses
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from estimators.arrays import Floats
from estimators.core.optimise.maximiser import maximise
from estimators.time_series.arma.likelihood import ArmaLikelihood
from estimators.time_series.arma.orders import Orders
from estimators.time_series.arma.starts import by_season, start_families
from estimators.time_series.arma.surface import Surface
from estimators.time_series.polynomials import inverse_roots, is_stable

# A start this far below the best one, in log-likelihood, is left out. A start's own error grows with the series.
_MARGIN, _MARGIN_A_PERIOD = 12.0, 5e-4
# The maximiser's size and tolerance: it stops when the log-likelihood promises to rise by under a millionth.
_SCALE, _TOLERANCE = 1e5, 1e-11


@dataclass(frozen=True)
class ArmaMaximum:
    """The Hessian at `parameters` (k,) has the eigenvalues minus `curvature` (k,), along the rows of `axes` (k, k)."""

    parameters: Floats
    value: float
    axes: Floats
    curvature: Floats
    steps: Floats
    converged: bool

    @property
    def neighbours(self) -> Floats:
        """(2k + 1, k): the summit, a step along each axis, and a step against each."""
        moves = self.axes * self.steps[:, None]
        return self.parameters + np.concatenate((np.zeros((1, len(moves))), moves, -moves))


def highest_maximum(likelihood: ArmaLikelihood, changes: Floats) -> ArmaMaximum:
    """`changes` is the stationary series, with its holes."""
    return best_summit(likelihood, _starts(likelihood, changes))


def best_summit(likelihood: ArmaLikelihood, starts: Floats) -> ArmaMaximum:
    """Always invertible, or on the boundary: a root inside the unit circle has the likelihood of its reciprocal."""
    if not likelihood.orders.size:
        none = np.empty(0)
        return ArmaMaximum(none, float(likelihood.values(np.empty((1, 0)))[0]), np.eye(0), none, none, True)
    found: list[ArmaMaximum] = []
    for attempts_left in (3, 2, 1, 0):
        summits = _climb(likelihood, starts)
        best, again = max(summit.value for summit in found + summits), []
        for summit in summits:
            # Two roots on opposite sides of the circle can hold a climb short of the top, so it goes on, mirrored.
            mirrored = invertible(summit.parameters, likelihood.orders)
            settled = summit.converged and np.abs(mirrored - summit.parameters).max() <= 1e-5
            if settled or not attempts_left:
                found.append(dataclasses.replace(summit, parameters=mirrored))
            elif summit.value >= best - 2:
                again.append((summit.value, mirrored))
        highest = max((summit.value for summit in found), default=-np.inf)
        starts = np.array([start for value, start in again if abs(value - highest) > 1e-5])
        if not len(starts):
            break
    return max(found, key=lambda summit: summit.value + 1e-5 * summit.converged)


def _starts(likelihood: ArmaLikelihood, changes: Floats) -> Floats:
    """The regular and the seasonal polynomials barely interact, so each's families are tried with the other's best."""
    orders = likelihood.orders
    if not orders.size:
        return np.empty((1, 0))
    regular, sizes = start_families(changes, orders.ar, orders.ma)
    if not orders.seasonal_ar + orders.seasonal_ma:
        return screened(likelihood, regular, sizes)
    seasonal, seasonal_sizes = start_families(by_season(changes, orders.period), *orders.degrees[2:])
    split = regular.shape[1]
    first = screened(likelihood, side_by_side(regular[1], seasonal), seasonal_sizes)
    second = screened(likelihood, side_by_side(regular, first[0, split:]), sizes)
    return np.concatenate((second, side_by_side(second[0, :split], first[:, split:])[1:]))


def side_by_side(regular: Floats, seasonal: Floats) -> Floats:
    """(m, k), where either may be one point for all."""
    lanes = np.broadcast_shapes(regular.shape[:-1], seasonal.shape[:-1])
    points = np.empty((*lanes, regular.shape[-1] + seasonal.shape[-1]))
    points[:, : regular.shape[-1]], points[:, regular.shape[-1] :] = regular, seasonal
    return points


def screened(likelihood: ArmaLikelihood, candidates: Floats, sizes: list[int]) -> Floats:
    """The best of each family that stands a chance, the highest first."""
    values = np.fmax(likelihood.values(candidates), -1e300)
    best = np.array([first + values[first:last].argmax() for first, last in pairwise(accumulate(sizes, initial=0))])
    best = best[np.argsort(-values[best], kind="stable")]
    return candidates[best[values[best] >= values.max() - _MARGIN - _MARGIN_A_PERIOD * likelihood.nobs]]


def _climb(likelihood: ArmaLikelihood, starts: Floats) -> list[ArmaMaximum]:
    surface = Surface(likelihood, starts)
    top = maximise(surface, starts, scale=_SCALE, tolerance=_TOLERANCE, most_steps=50)
    parameters = top.parameters + np.where(top.converged[:, None], top.step, 0)
    values = np.fmax(top.point.value, -1e300)
    return list(map(ArmaMaximum, parameters, values, surface.axes, surface.curvature, surface.steps, top.converged))


def invertible(parameters: Floats, orders: Orders) -> Floats:
    mirrored = parameters.copy()
    for block in orders.blocks[1::2]:
        mirrored[block] = _mirrored(parameters[block])
    return mirrored


def _mirrored(ma: Floats) -> Floats:
    if np.abs(ma).sum() < 1 or is_stable(-ma):
        return ma
    inverses = inverse_roots(-ma)
    return np.poly(inverses / np.maximum(np.abs(inverses), 1) ** 2)[1:].real.astype(np.float64)
