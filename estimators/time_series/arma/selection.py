"""The ARMA orders with the least AICc, by a wider form of Hyndman and Khandakar's (2008) stepwise search.

Theirs moves to the first neighbour that improves, until none does. This one then goes on from the best models that it
met on the way. All the neighbours of a model climb together, from its estimates and from fresh starts, and a climb ends
as soon as it is out of the running.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.optimise.maximiser import maximise
from estimators.time_series.arma.estimation import ArimaFit, corrected_penalty, estimate
from estimators.time_series.arma.likelihood import ArmaLikelihood
from estimators.time_series.arma.orders import Orders
from estimators.time_series.arma.regression import Regression
from estimators.time_series.arma.search import best_summit, highest_maximum, invertible, screened, side_by_side
from estimators.time_series.arma.starts import start_families
from estimators.time_series.arma.surface import Surface
from estimators.time_series.polynomials import is_stable

_FIRST_MODELS = ((2, 2, 1, 1), (0, 0, 0, 0), (1, 0, 1, 0), (0, 1, 0, 1))
# Changes to an AR and an MA order, the simplest first.
_MOVES = ((-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))
# A model with a root nearer to the unit circle is passed over, as in the paper: it has no valid inference.
_LEAST_ROOT = 1.001
# Models within this of the least AICc are climbed to the top, and listed.
_MARGIN = 4.0
# The search ends when this many of the best models have had their neighbours tried.
_PARENTS = 2
_FRESH_STARTS = 2
_SCALE, _TOLERANCE, _MOST_STEPS = 1e5, 1e-9, 25


class Choice(NamedTuple):
    """The degrees of the four polynomials, and whether there is a mean or a drift."""

    degrees: tuple[int, ...]
    constant: bool


@dataclass(frozen=True)
class Selection:
    """`ranking` has the AICc of the chosen model and then of its close rivals. `tried` counts all the models."""

    fit: ArimaFit
    regressions: Mapping[bool, Regression]
    ranking: Mapping[Choice, float]
    tried: int


def select(
    regressions: Mapping[bool, Regression], period: int, least: tuple[int, ...], most: tuple[int, ...]
) -> Selection:
    """Among degrees from `least` to `most`. The `regressions` are with the constant and without, or one of them."""
    search = _Search(regressions, Orders(*most, period), least)
    with np.errstate(all="ignore"):
        search.run()
        ranked = search.ranked()
        fit = None
        while ranked and (fit := search.finished(ranked[0])) is None:
            del ranked[0]
    if fit is None:
        # With seasonal orders that were given, even the smallest model may lie on the boundary.
        ranked = [Choice(least, max(regressions))]
        fit = estimate(regressions[max(regressions)], Orders(*least, period))
    best = corrected_penalty(fit.parameters, fit.regression.nobs) - 2 * fit.log_likelihood
    rivals = {choice: search.aicc[choice] for choice in ranked[1:] if search.aicc[choice] <= best + _MARGIN}
    return Selection(fit, regressions, {ranked[0]: best} | rivals, len(search.tried))


class _Search:
    """Points are held in the layout of the `largest` model, with zeros for what a model lacks."""

    def __init__(self, regressions: Mapping[bool, Regression], largest: Orders, least: tuple[int, ...]) -> None:
        self._regressions, self._largest, self._least = regressions, largest, least
        self._lags = np.concatenate([np.arange(degree) for degree in largest.degrees])
        self._points: dict[Choice, Floats] = {}
        self._fresh: dict[tuple[int, ...], Floats] = {}
        self.aicc: dict[Choice, float] = {}
        self.tried: set[Choice] = set()

    def run(self) -> None:
        zero, constant = np.zeros(self._largest.size), max(self._regressions)
        firsts = (tuple(np.clip(degrees, self._least, self._largest.degrees).tolist()) for degrees in _FIRST_MODELS)
        self._try({Choice(degrees, constant): zero for degrees in firsts}, math.inf)
        visited: set[Choice] = set()
        current = min(self.aicc, key=self.aicc.__getitem__, default=None)
        while current is not None:
            visited.add(current)
            value, neighbours = self.aicc[current], list(self._neighbours(current))
            self._try(dict.fromkeys(neighbours, self._points[current]), max(value, self._bar))
            current = next((near for near in neighbours if self.aicc.get(near, math.inf) < value), None)
        while parents := [choice for choice in self.ranked()[:_PARENTS] if choice not in visited]:
            visited.update(parents)
            starts = {near: self._points[own] for own in reversed(parents) for near in self._neighbours(own)}
            self._try(starts, self._bar)

    def ranked(self) -> list[Choice]:
        return sorted(self.aicc, key=self.aicc.__getitem__)

    def finished(self, choice: Choice) -> ArimaFit | None:
        """To full precision, and at a higher maximum if a thorough search finds one that is clear of the circle."""
        regression, orders = self._regressions[choice.constant], self._orders(choice.degrees)
        likelihood = regression.likelihood(orders)
        own = best_summit(likelihood, self._points[choice][None, self._free(choice.degrees)])
        for summit in sorted((own, highest_maximum(likelihood, regression.changes)), key=lambda top: -top.value):
            regular = summit.converged and (summit.curvature > 1e-3).all() and summit.value >= own.value - 1e-4
            if regular and _clear(likelihood, summit.parameters[None])[0]:
                return estimate(regression, orders, summit)
        return None

    @property
    def _bar(self) -> float:
        return min(self.aicc.values(), default=math.inf) + _MARGIN

    def _orders(self, degrees: tuple[int, ...]) -> Orders:
        return Orders(*degrees, self._largest.period)

    def _free(self, degrees: tuple[int, ...]) -> Bools:
        return self._lags < np.repeat(degrees, self._largest.degrees)

    def _penalty(self, choice: Choice) -> float:
        regression = self._regressions[choice.constant]
        return corrected_penalty(len(regression.kept) + sum(choice.degrees) + 1, regression.nobs)

    def _neighbours(self, choice: Choice) -> Iterator[Choice]:
        for move in (*((0, 0, *pair) for pair in _MOVES), *((*pair, 0, 0) for pair in _MOVES)):
            degrees = tuple(degree + change for degree, change in zip(choice.degrees, move, strict=True))
            limits = zip(self._least, degrees, self._largest.degrees, strict=True)
            if all(low <= degree <= high for low, degree, high in limits):
                yield Choice(degrees, choice.constant)
        yield from (Choice(choice.degrees, constant) for constant in self._regressions)

    def _try(self, parents: Mapping[Choice, Floats], bar: float) -> None:
        """Each new model, given the point of a model beside it. Those whose AICc is above the `bar` are forgotten."""
        new = [choice for choice in parents if choice not in self.tried and self._penalty(choice) > 0]
        self.tried.update(new)
        for constant in self._regressions:
            climbers = [
                (choice, start)
                for choice in new
                if choice.constant == constant
                for start in self._starts(choice, parents[choice])
            ]
            if climbers:
                self._climb([choice for choice, _ in climbers], np.array([start for _, start in climbers]), bar)

    def _starts(self, choice: Choice, parent: Floats) -> Floats:
        free, regular = self._free(choice.degrees), choice.degrees[:2]
        warm = parent * free
        if not regular[1] or regular in self._fresh:
            return warm[None]
        regression, seasonal = self._regressions[choice.constant], warm[free][sum(regular) :]
        candidates, sizes = start_families(regression.changes, *regular)
        likelihood = regression.likelihood(self._orders(choice.degrees))
        self._fresh[regular] = screened(likelihood, side_by_side(candidates, seasonal), sizes)[:_FRESH_STARTS]
        starts = np.tile(warm, (len(self._fresh[regular]) + 1, 1))
        starts[1:, free] = self._fresh[regular]
        return starts

    def _climb(self, choices: list[Choice], starts: Floats, bar: float) -> None:
        degrees = tuple(map(max, zip(*(choice.degrees for choice in choices), strict=True)))
        used, orders = self._free(degrees), self._orders(degrees)
        likelihood = self._regressions[choices[0].constant].likelihood(orders)
        penalties = np.array([self._penalty(choice) for choice in choices])
        if orders.size:
            free = np.array([self._free(choice.degrees)[used] for choice in choices])
            surface = Surface(likelihood, starts[:, used], free, (penalties - bar) / 2)
            top = maximise(surface, starts[:, used], scale=_SCALE, tolerance=_TOLERANCE, most_steps=_MOST_STEPS)
            points, values = top.parameters, np.where(top.converged, top.point.value, np.nan)
        else:
            points, values = starts[:, used], likelihood.values(starts[:, used])
        criteria = penalties - 2 * values
        running = np.flatnonzero(criteria <= bar)
        if not len(running):
            return
        points = np.array([invertible(point, orders) for point in points[running]])
        for place, point, clear in zip(running, points, _clear(likelihood, points), strict=True):
            choice = choices[place]
            if clear and criteria[place] < self.aicc.get(choice, math.inf):
                self.aicc[choice] = float(criteria[place])
                self._points[choice] = np.zeros(len(used))
                self._points[choice][used] = point


def _clear(likelihood: ArmaLikelihood, points: Floats) -> Bools:
    """(m,): whether every root keeps its distance from the unit circle."""
    orders, coefficients = likelihood.orders, likelihood.filtered(points).coefficients
    clear = np.ones(len(points), dtype=bool)
    for polynomials, lag in zip(orders.polynomials(coefficients), (1, 1, orders.period, orders.period), strict=True):
        clear &= is_stable(polynomials * _LEAST_ROOT ** (lag * np.arange(1, polynomials.shape[1] + 1)))
    return clear
