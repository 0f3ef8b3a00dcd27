"""Cattaneo, Jansson and Ma's (2020) test for a jump in the density of the running variable.

The density on each side is the slope of a local polynomial in the empirical distribution function. Bandwidths are
best for a quadratic, and the test fits a cubic there, which removes the quadratic's bias.
"""

import math
import statistics
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.causal.regression_discontinuity.bandwidth import pooled_offsets
from estimators.causal.regression_discontinuity.local import Polynomials, TooFewNearby, kernel_weights
from estimators.causal.regression_discontinuity.sides import Side
from estimators.core.inference.p_values import t_test
from estimators.core.records import Test
from estimators.notes import Note

_NULL = "the running variable's density does not jump at the cutoff"
_ORDER = 2
# A bandwidth takes in this many distinct values, beyond the polynomial's coefficients.
_SPARE_VALUES = 20


class _Coefficient(NamedTuple):
    estimate: float
    variance: float


class _Distribution:
    """The empirical distribution function at a side's distinct values, less its value at the cutoff."""

    def __init__(self, side: Side, total: int) -> None:
        self.side = side
        self._total = total
        self._distances = side.distances[side.starts]
        self._counts = np.diff(side.starts, append=side.size).astype(np.float64)
        self._heights = (side.starts + self._counts if side.sign > 0 else -side.starts) / (total - 1)

    def coefficient(self, bandwidth: float, order: int, power: int) -> _Coefficient:
        """With its jackknife variance."""
        size = self.side.distinct(self.side.within(bandwidth, closed=False))
        if size <= order:
            raise TooFewNearby(f"'{self.side.name}' has too few distinct values {self.side.place}.")
        distances, counts = self._distances[:size], self._counts[:size]
        weights = kernel_weights(distances, bandwidth, "triangular") * counts
        smoother = Polynomials(self.side.sign * distances, weights, order).smoother(order, power)
        # A row raises the distribution function at every other row that is not below it.
        above = np.cumsum(smoother) if self.side.sign < 0 else np.cumsum(smoother[::-1])[::-1]
        influence = (above - smoother / counts) / (self._total - 1)
        return _Coefficient(float(smoother @ self._heights[:size]), float(counts @ np.square(influence)))


def density_test(sides: Sequence[Side]) -> tuple[Test, list[Note]]:
    """The right density less the left, over its error. Weights and clusters play no part."""
    total = sum(side.size for side in sides)
    distributions = [_Distribution(side, total) for side in sides]
    try:
        bandwidths = _bandwidths(distributions)
        left, right = (own.coefficient(h, _ORDER + 1, 1) for own, h in zip(distributions, bandwidths, strict=True))
    except TooFewNearby as error:
        return t_test(_NULL, math.nan, math.inf), [Note("density_untested", f"The density test is null. {error}")]
    return t_test(_NULL, (right.estimate - left.estimate) / math.sqrt(left.variance + right.variance), math.inf), []


def _bandwidths(distributions: Sequence[_Distribution]) -> list[float]:
    """For each side, the median of those that are best for its own density, for the difference, and for the sum."""
    sides = [own.side for own in distributions]
    for_variance, for_bias = _normal_reference(sides)
    variances = [for_variance * own.coefficient(for_variance, _ORDER, 1).variance for own in distributions]
    # The bias is the cubic coefficient times a constant, which an even order makes the same on both sides.
    leak = _kernel_constants(_ORDER, 1, triangular=True)[1]
    biases = [leak * own.coefficient(for_bias, _ORDER + 2, _ORDER + 1).estimate for own in distributions]
    common = [_best(sum(variances), biases[1] + sign * biases[0], _ORDER, 1, sides) for sign in (-1, 1)]
    return [
        statistics.median([_best(variance, bias, _ORDER, 1, [side]), *common])
        for variance, bias, side in zip(variances, biases, sides, strict=True)
    ]


def _normal_reference(sides: Sequence[Side]) -> list[float]:
    """The pilots for the density and for the cubic coefficient: the best bandwidths if the variable were normal."""
    offsets = pooled_offsets(sides)
    spread = float(offsets.std(ddof=1))
    point = -float(offsets.mean()) / spread
    density = math.exp(-(point**2) / 2) / math.sqrt(2 * math.pi)
    pilots = []
    for order, power in ((_ORDER, 1), (_ORDER + 2, _ORDER + 1)):
        variance, leak = _kernel_constants(order, power, triangular=False)
        curvature = special.eval_hermitenorm(order, point) * density / spread ** (order + 1) / math.factorial(order + 1)
        pilots.append(_best(variance * density / spread / len(offsets), leak * curvature, order, power, sides))
    return pilots


def _best(variance: float, bias: float, order: int, power: int, sides: Sequence[Side]) -> float:
    """The h that minimises variance / h^(2 power - 1) + (bias h^(order + 1 - power))^2, among those the sides allow."""
    squared_bias = 2 * (order + 1 - power) * float(bias) ** 2
    best = math.pow((2 * power - 1) * variance / squared_bias, 1 / (2 * order + 1)) if squared_bias else math.inf
    narrowest = max(side.reach_of(_SPARE_VALUES + order + 1) for side in sides)
    return max(min(best, max(side.reach for side in sides)), narrowest)


@cache
def _kernel_constants(order: int, power: int, *, triangular: bool) -> tuple[float, float]:
    """Of a coefficient at a boundary: its variance at unit density, and its bias from the next power.

    With r the powers and K the kernel on [0, 1], they come from the integrals of r r' K, r u^(order + 1) K and
    min(u, v) r(u) r(v)' K(u) K(v). All are of polynomials, so Gauss's rule is exact.
    """
    nodes, masses = np.polynomial.legendre.leggauss(2 * order + 4)
    nodes, masses = (nodes + 1) / 2, masses / 2
    powers = np.arange(order + 1)[:, None]
    weighted = nodes**powers * masses * (1 - nodes if triangular else 1)
    row = np.linalg.inv(weighted @ (nodes**powers).T)[power]
    # min(u, v) is the length of the t below both, so the double integral is a single one of these tails, squared.
    tails: Floats = (1 - nodes ** (powers + 1)) / (powers + 1)
    if triangular:
        tails -= (1 - nodes ** (powers + 2)) / (powers + 2)
    return float(masses @ (row @ tails) ** 2), float(row @ weighted @ nodes ** (order + 1))
