"""Cox's (1972) partial likelihood, with Efron's (1977) or Breslow's (1974) rule for ties.

Efron takes the d events of a slot in turn, each with a further share f = 0, 1/d, ... of their risk E gone from the
risk S of all. With t = f E / (S - f E), the mean of x at a turn is m + t (m - e), where m is the mean of those at risk
and e that of the events. So three averages over the turns, of t, t^2 and log(1 + t), are all that ties add.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.censored.spells import RiskSets
from estimators.core.algebra.view import View
from estimators.core.optimise.maximiser import Point
from estimators.lazy import lazy
from estimators.runtime.compiled import In1, InInts, Out2, kernel
from estimators.runtime.threads import parallel_map, row_chunks


class Hazards(NamedTuple):
    """The model at some parameters.

    Each row has its relative `risk`. Each slot has the baseline's `jump`, the part of it that its own events are
    `spared`, and the `means` (k, S) of x. The tied slots also have their `spreads` (k, tied), which are m - e, and the
    `variation` of t over the turns. `at_risk` and `ending` are S and E.
    """

    value: Floats
    risk: Floats
    jump: Floats
    spared: Floats
    means: Floats
    spreads: Floats
    variation: Floats
    at_risk: Floats
    ending: Floats


@dataclass(frozen=True)
class PartialLikelihood:
    """`x` (k, n) is centred and whitened, so its cross products keep their digits.

    `turns` (S,) counts each slot's events under Efron's rule, and is one under Breslow's.
    """

    sets: RiskSets
    x: Floats
    weights: Floats | None
    turns: Ints

    @property
    def row_weights(self) -> Floats | float:
        return 1.0 if self.weights is None else self.weights

    @lazy
    def row_events(self) -> Floats:
        """(n,): a row's weight, if it has an event."""
        return np.multiply(self.sets.cells & 1, self.row_weights, dtype=np.float64)

    @lazy
    def events(self) -> Floats:
        """(S,): the weight of each slot's events."""
        return np.bincount(self.sets.cells >> 1, self.row_events, self.sets.count + 1)[:-1].astype(np.float64)

    @lazy
    def tied(self) -> Ints:
        return np.flatnonzero(self.turns > 1)

    @property
    def scale(self) -> float:
        return float(self.events.sum())

    def at(self, parameters: Floats, expected: bool = False) -> Point:
        hazards = self.hazards(parameters)
        gradient, information = self.derivatives(hazards)
        return Point.from_hessian(hazards.value, gradient, -information)

    def hazards(self, parameters: Floats) -> Hazards:
        sets, tied, index = self.sets, self.tied, View.of(self.x).combination(parameters)
        value = self.row_events @ index
        risk = np.exp(index, out=index)
        weighted = risk if self.weights is None else risk * self.weights
        at_risk, ending = sets.totals(np.ones(len(risk)), weighted)
        averages = np.empty((3, len(tied)))
        _average_turns(ending[tied] / at_risk[tied], self.turns[tied], averages)
        shift, variation, logs = averages[0], np.maximum(averages[1] - averages[0] ** 2, 0), averages[2]
        value += self.events[tied] @ logs - self.events @ np.log(at_risk)
        jump, spared = self.events / at_risk, np.zeros(sets.count)
        jump[tied] *= 1 + shift
        spared[tied] = self.events[tied] * shift / ending[tied]
        means, spreads = np.empty((len(self.x), sets.count)), np.empty((len(self.x), len(tied)))

        def average(column: int) -> None:
            everyone, events = sets.totals(self.x[column], weighted)
            np.divide(everyone, at_risk, out=means[column])
            spreads[column] = means[column, tied] - events[tied] / ending[tied]
            means[column, tied] += shift * spreads[column]

        parallel_map(average, range(len(self.x)), self.x.size)
        return Hazards(value, risk, jump, spared, means, spreads, variation, at_risk, ending)

    def expected_events(self, hazards: Hazards, times: Floats | float = 1.0) -> Floats:
        """(n,): each row's cumulative hazard, in which each slot counts `times` (S,) over."""
        exposure = self.sets.exposure(hazards.jump * times, hazards.spared * times)
        exposure *= hazards.risk
        return exposure

    def derivatives(self, hazards: Hazards, times: Floats | None = None) -> tuple[Floats, Floats]:
        """The gradient and the information, with each slot's part multiplied by `times` (S,)."""
        expected = self.expected_events(hazards, 1.0 if times is None else times)
        if self.weights is not None:
            expected *= self.weights
        observed = self.row_events if times is None else self.row_events * self.sets.at_events(times)
        events = self.events if times is None else self.events * times
        gradient = self.x @ (observed - expected)
        between = _products(hazards.means, events) + _products(hazards.spreads, events[self.tied] * hazards.variation)
        return gradient, _products(self.x, expected) - between

    def score_residuals(self, hazards: Hazards) -> View:
        """(k, n): each row's part of the gradient, before its weight (Lin and Wei, 1989)."""
        sets, tied, scores = self.sets, self.tied, np.empty_like(self.x)
        martingale = (sets.cells & 1) - self.expected_events(hazards)

        def fill(column: int) -> None:
            means = hazards.means[column]
            jump, spared = hazards.jump * means, hazards.spared * means
            turning = self.events[tied] * hazards.variation * hazards.spreads[column]
            jump[tied] += turning / hazards.at_risk[tied]
            spared[tied] += turning / hazards.ending[tied]
            compared = hazards.risk * sets.exposure(jump, spared) - sets.at_events(means)
            np.add(martingale * self.x[column], compared, out=scores[column])

        parallel_map(fill, range(len(self.x)), self.x.size)
        return View.of(scores)


def _products(columns: Floats, weights: Floats) -> Floats:
    """The weighted cross products, a run of rows at a time."""

    def of_run(chunk: tuple[int, int]) -> Floats:
        block = columns[:, slice(*chunk)]
        return (block * weights[slice(*chunk)]) @ block.T

    total: Floats = np.sum(parallel_map(of_run, row_chunks(len(weights)), columns.size), axis=0)
    return total


@kernel
def _average_turns(shares: In1, turns: InInts, out: Out2) -> None:
    """Of t, t^2 and log(1 + t), where the events hold these `shares` of the risk."""
    for slot in range(len(turns)):
        step = shares[slot] / turns[slot]
        first = second = logs = 0.0
        # One logarithm serves sixteen turns, whose product cannot underflow.
        for start in range(0, turns[slot], 16):
            product = 1.0
            for turn in range(start, min(start + 16, turns[slot])):
                left = 1 - turn * step
                ratio = turn * step / left
                first += ratio
                second += ratio * ratio
                product *= left
            logs -= np.log(product)
        out[0, slot], out[1, slot], out[2, slot] = first / turns[slot], second / turns[slot], logs / turns[slot]
