"""The likelihood of a group's 0/1 outcomes given their total (Chamberlain, 1980), as the maximiser's objective.

A group's outcomes are a path through the states (j ones so far, z zeros so far). The sum over all paths takes one step
a state (Gail, Lubin and Rubinstein, 1981), here in logs. The variance of sum(y x), which is the information, is a sum
of squares with one term for each state at which two paths meet, so it has a QR root like any other.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.qr import merged, triangle
from estimators.core.algebra.view import View
from estimators.core.ml.index_model import THINNING, IndexModel, column_totals
from estimators.core.optimise.maximiser import Point
from estimators.data.groups import Groups
from estimators.lazy import lazy
from estimators.runtime.budget import check_deadline, check_size
from estimators.runtime.compiled import In1, In2, InInts, Out1, Out2, kernel
from estimators.runtime.threads import parallel_map

_RUN_STATES = 32_768
# In a large group, most states are so unlikely that they add nothing to the information.
_NEGLIGIBLE = 1e-30


class _Paths(NamedTuple):
    """Of some groups. For each state: the chance that it was `entered` by a one, and the `weight` of its square.

    `logs` is the log of each group's sum over paths, and `chances` is each row's probability of a one.
    """

    logs: Floats
    chances: Floats
    entered: Floats
    weight: Floats


@dataclass(frozen=True)
class ConditionalModel(IndexModel):
    """The rows lie group after group, from `starts` (G + 1,). A group has both outcomes, and its rows one weight."""

    starts: Ints = field(kw_only=True)

    @lazy
    def ones(self) -> Ints:
        return np.add.reduceat(self.outcome, self.starts[:-1]).astype(np.int64)

    @lazy
    def states(self) -> Ints:
        """(G + 1,): where the states of each group begin."""
        return np.concatenate(([0], np.cumsum(self.ones * (np.diff(self.starts) - self.ones))))

    @lazy
    def groups(self) -> Groups:
        count = len(self.ones)
        return Groups("group", np.repeat(np.arange(count), np.diff(self.starts)), count, int)

    @lazy
    def group_weights(self) -> Floats:
        return np.ones(len(self.ones)) if self.weights is None else self.weights[self.starts[:-1]]

    def value(self, parameters: Floats) -> Floats:
        return self.at(parameters).value

    def at(self, parameters: Floats, expected: bool = False) -> Point:
        index = self.index(parameters)

        def evaluate(run: slice) -> tuple[Floats, Floats, Floats]:
            rows, paths = self._paths(index, run)
            weights = 1.0 if self.weights is None else self.weights[rows]
            value = self.total(self.outcome[rows] * index[rows], rows) - self.group_weights[run] @ paths.logs
            gradient = column_totals(self.view, (self.outcome[rows] - paths.chances) * weights, rows.start)
            count = max(int(np.count_nonzero(paths.weight > _NEGLIGIBLE)), 1)
            check_size(self.slopes, count)
            gaps, bounds = np.zeros((self.slopes, count)), self.starts[run.start : run.stop + 1]
            _path_gaps(self.view.data[0], self.view.pick, bounds, self.ones[run], paths.entered, paths.weight, gaps)
            return value, gradient, triangle(View.of(gaps))

        values, gradients, roots = zip(*parallel_map(evaluate, list(self._runs()), self._work), strict=True)
        return Point(np.sum(values), np.sum(gradients, axis=0), merged(roots))

    def probabilities(self, parameters: Floats) -> Floats:
        """Of a one in each row, given its group's total."""
        index = self.index(parameters)
        return np.hstack(parallel_map(lambda run: self._paths(index, run)[1].chances, list(self._runs()), self._work))

    def row_scores(self, parameters: Floats, point: Point) -> tuple[View, Floats | None]:
        """Of each group, since its rows are not independent."""
        return View.of(self.view.group_sums(self.groups, self.outcome - self.probabilities(parameters))), None

    def thinned(self, rows: Ints) -> Self:
        """Whole groups in place of those rows."""
        chosen = np.arange(0, len(self.ones), THINNING)
        starts = np.concatenate(([0], np.cumsum(np.diff(self.starts)[chosen])))
        return replace(super().thinned(self.groups.members(chosen)), starts=starts)

    @property
    def _work(self) -> int:
        return int(self.states[-1]) * (self.slopes + 10)

    def _runs(self) -> Iterator[slice]:
        edges = np.unique(np.searchsorted(self.states, [*range(0, self.states[-1], _RUN_STATES), self.states[-1]]))
        return map(slice, edges[:-1], edges[1:])

    def _paths(self, index: Floats, run: slice) -> tuple[slice, _Paths]:
        check_deadline()
        bounds, states = self.starts[run.start : run.stop + 1], self.states[run.stop] - self.states[run.start]
        paths = _Paths(np.empty(len(bounds) - 1), np.zeros(bounds[-1] - bounds[0]), *np.empty((2, states)))
        rows = slice(bounds[0], bounds[-1])
        _sum_paths(index[rows], bounds - bounds[0], self.ones[run], self.group_weights[run], *paths)
        return rows, paths


@kernel
def _sum_paths(
    index: In1, starts: InInts, totals: InInts, weights: In1, logs: Out1, chances: Out1, entered: Out1, weight: Out1
) -> None:
    """Forward for the sums, and then back for the chance of each state. One line of states is kept, along z."""
    line, state = np.empty(len(index) + 1), 0
    for group in range(len(totals)):
        first, ones = starts[group], totals[group]
        zeros = starts[group + 1] - first - ones
        for z in range(zeros + 1):
            line[z] = 0.0
        for j in range(ones):
            line[0] += index[first + j]
            for z in range(1, zeros + 1):
                by_one, by_zero = line[z] + index[first + j + z], line[z - 1]
                odds = math.exp(-abs(by_one - by_zero))
                larger = 1 / (1 + odds)
                line[z] = max(by_one, by_zero) - math.log(larger)
                entered[state] = larger if by_one > by_zero else odds * larger
                weight[state] = odds * larger if by_one > by_zero else larger
                state += 1
        logs[group] = line[zeros]
        for z in range(zeros + 1):
            line[z] = z == zeros
        back = state
        for j in range(ones - 1, -1, -1):
            for z in range(zeros, 0, -1):
                back -= 1
                by_zero = line[z] * weight[back]
                line[z - 1] += by_zero
                # Numbers near underflow are many times slower.
                line[z] = line[z] * entered[back] if line[z] > 1e-100 else 0.0
                chances[first + j + z] += line[z]
                weight[back] = by_zero * entered[back] * weights[group]
            chances[first + j] += line[0]


@kernel
def _path_gaps(x: In2, pick: InInts, starts: InInts, totals: InInts, entered: In1, weight: In1, out: Out2) -> None:
    """At each state, the mean of sum(y x) over the paths that enter by a one, less that by a zero, times a root."""
    means, width = np.empty((starts[-1] - starts[0] + 1) * len(pick)), len(pick)
    state = count = 0
    for group in range(len(totals)):
        first, ones = starts[group], totals[group]
        zeros = starts[group + 1] - first - ones
        for place in range((zeros + 1) * width):
            means[place] = 0.0
        for j in range(ones):
            for column in range(width):
                means[column] += x[np.uint64(pick[column]), np.uint64(first + j)]
            for z in range(1, zeros + 1):
                kept, share, root = weight[state] > _NEGLIGIBLE, entered[state], math.sqrt(weight[state])
                for column in range(width):
                    here, before = np.uint64(z * width + column), means[np.uint64((z - 1) * width + column)]
                    gap = x[np.uint64(pick[column]), np.uint64(first + j + z)] + means[here] - before
                    means[here] = before + share * gap
                    if kept:
                        out[column, np.uint64(count)] = root * gap
                state += 1
                count += kept
