"""The log-likelihood of a GARCH model, with its exact gradient and Hessian.

Under Student's t the last parameter is one over the degrees of freedom, in which the normal is a near neighbour.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.time_series.volatility.recursion import GarchOrders, Variances


@dataclass(frozen=True)
class Derivatives:
    """`scores` (k, n) are each period's part of the gradient."""

    value: float
    scores: Floats
    hessian: Floats


@dataclass(frozen=True)
class GarchLikelihood:
    series: Floats
    orders: GarchOrders
    student: bool

    def value(self, parameters: Floats) -> float:
        """NaN where a variance is not positive, or there are under two degrees of freedom."""
        return self._value(Variances(self.series, self.orders, parameters), parameters)

    def derivatives(self, parameters: Floats) -> Derivatives:
        """By the chain rule, from the density's derivatives in the residual e and the variance h."""
        path, size = Variances(self.series, self.orders, parameters), self.orders.size
        residuals, squares, slopes, inverse = path.residuals, path.squares, path.slopes, 1 / path.values
        # The density's slope in e is -weight e. Under the t, `share` is e^2 over e^2 + (df - 2) h.
        weight, share = inverse, 0.0
        if self.student:
            df = 1 / parameters[-1]
            spread = 1 / (squares + (df - 2) * path.values)
            weight, share = (df + 1) * spread, squares * spread
        pull, half = weight * residuals, inverse / 2
        surprise = pull * residuals
        by_variance = (surprise - 1) * half
        bend = (0.5 - (1 - share / 2) * surprise) * inverse**2
        scores, hessian = np.empty((len(parameters), len(residuals))), np.empty((len(parameters),) * 2)
        # The scores' room serves first for the weighted slopes.
        hessian[:size, :size] = np.multiply(slopes, bend, out=scores[:size]) @ slopes.T + path.curvature(by_variance)
        cross = slopes @ (pull * ((1 - share) * inverse if self.student else inverse))
        hessian[0, :size] -= cross
        hessian[:size, 0] -= cross
        hessian[0, 0] -= weight.sum() - 2 * (weight @ share if self.student else 0)
        np.multiply(slopes, by_variance, out=scores[:size])
        scores[0] += pull
        if self.student:
            change = (1 - weight * path.values) * spread
            mixed = slopes @ (squares * change * half)
            mixed[0] += residuals @ change
            first, second = _constant_slopes(df)
            by_df = first + (np.log1p(-share) + surprise / (df - 2)) / 2
            own = len(squares) * second + (share + squares * change - surprise / (df - 2)).sum() / (2 * (df - 2))
            scores[-1] = -(df**2) * by_df
            hessian[-1, :size] = hessian[:size, -1] = -(df**2) * mixed
            hessian[-1, -1] = df**4 * own + 2 * df**3 * by_df.sum()
        return Derivatives(self._value(path, parameters), scores, hessian)

    def _value(self, path: Variances, parameters: Floats) -> float:
        count, ratios, logs = len(self.series), path.squares / path.values, np.log(path.values).sum()
        if not self.student:
            return float(-(count * math.log(2 * math.pi) + logs + ratios.sum()) / 2)
        df = 1 / parameters[-1]
        constant = -special.betaln(df / 2, 0.5) - np.log(df - 2) / 2
        return float(count * constant - (logs + (df + 1) * np.log1p(ratios / (df - 2)).sum()) / 2)


def _constant_slopes(df: float) -> tuple[float, float]:
    """The first two derivatives of the logarithm of the t density's constant, at unit variance."""
    halves = np.array([df + 1, df]) / 2
    first, second = special.digamma(halves), special.zeta(2, halves)
    return (first[0] - first[1] - 1 / (df - 2)) / 2, (second[0] - second[1]) / 4 + 1 / (2 * (df - 2) ** 2)
