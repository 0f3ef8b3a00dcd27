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
from estimators.causal.regression_discontinuity.local import Polynomials, TooFewNearby, kernel_weights
from estimators.causal.regression_discontinuity.sides import Pooled, Side, on_each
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


def density_test(sides: Sequence[Side]) -> tuple[Test, list[Note]]:
    """The right density less the left, over its error. Weights and clusters play no part."""
    total = sum(side.size for side in sides)
    try:
        bandwidths = _bandwidths(sides, total)
        left, right = on_each(lambda side: _coefficient(side, total, bandwidths[side.sign], _ORDER + 1, 1), sides)
    except TooFewNearby as error:
        return t_test(_NULL, math.nan, math.inf), [Note("density_untested", f"The density test is null. {error}")]
    return t_test(_NULL, (right.estimate - left.estimate) / math.sqrt(left.variance + right.variance), math.inf), []


def _coefficient(side: Side, total: int, bandwidth: float, order: int, power: int) -> _Coefficient:
    """Of the polynomial in the distribution function of `total` rows, with its jackknife variance.

    Rows with one value are fitted as one, weighted by their count.
    """
    rows = side.within(bandwidth, closed=False)
    starts = side.starts[: side.distinct(rows)]
    if len(starts) <= order:
        raise TooFewNearby(f"'{side.name}' has too few distinct values {side.place}.")
    edges = np.append(starts, float(rows))
    distances, counts = side.distances[starts], np.diff(edges)
    weights = kernel_weights(distances, bandwidth, "triangular") * counts
    smoother = Polynomials(side.sign * distances, weights, order).smoother(order, power)
    # The rows up to each value, counted from the cutoff. A row adds to them at every other row that is not below it.
    if side.sign < 0:
        estimate, influence = -(smoother @ edges[:-1]), np.cumsum(smoother)
    else:
        estimate, influence = smoother @ edges[1:], np.cumsum(smoother[::-1])[::-1]
    influence -= smoother / counts
    return _Coefficient(float(estimate) / (total - 1), float(counts @ np.square(influence)) / (total - 1) ** 2)


def _bandwidths(sides: Sequence[Side], total: int) -> dict[int, float]:
    """By each side's sign: the median of the best for its own density, for the difference, and for the sum."""
    for_variance, for_bias = _normal_reference(sides, total)
    # The bias is the cubic coefficient times a constant, which an even order makes the same on both sides.
    leak = _kernel_constants(_ORDER, 1, triangular=True)[1]

    def constants(side: Side) -> tuple[float, float]:
        variance = for_variance * _coefficient(side, total, for_variance, _ORDER, 1).variance
        return variance, leak * _coefficient(side, total, for_bias, _ORDER + 2, _ORDER + 1).estimate

    variances, biases = zip(*on_each(constants, sides), strict=True)
    common = [_best(sum(variances), biases[1] + sign * biases[0], _ORDER, 1, sides) for sign in (-1, 1)]
    return {
        side.sign: statistics.median([_best(variance, bias, _ORDER, 1, [side]), *common])
        for variance, bias, side in zip(variances, biases, sides, strict=True)
    }


def _normal_reference(sides: Sequence[Side], total: int) -> list[float]:
    """The pilots for the density and for the cubic coefficient: the best bandwidths if the variable were normal."""
    mean, spread = Pooled.of(sides)
    point = -mean / spread
    density = math.exp(-(point**2) / 2) / math.sqrt(2 * math.pi)
    pilots = []
    for order, power in ((_ORDER, 1), (_ORDER + 2, _ORDER + 1)):
        variance, leak = _kernel_constants(order, power, triangular=False)
        curvature = special.eval_hermitenorm(order, point) * density / spread ** (order + 1) / math.factorial(order + 1)
        pilots.append(_best(variance * density / spread / total, leak * curvature, order, power, sides))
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
