"""The variance of a GARCH process (Bollerslev, 1986; Glosten, Jagannathan and Runkle, 1993), and its derivatives.

h(t) = omega + sum of a_i u(t-i) + sum of beta_j h(t-j), where u is the squared residual. In the asymmetric model, rises
and falls each have their own u and a: alpha and alpha + gamma. So every constraint is a lower bound of zero.

Before the sample, h and u are the mean squared residual, as in Fiorentini, Calzolari and Panattoni (1996).
"""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.lazy import lazy
from estimators.runtime.compiled import In1, Out2, kernel
from estimators.time_series.polynomials import response


@dataclass(frozen=True)
class GarchOrders:
    """Parameters are the mean, omega, the a of each side in turn, and beta. Any others follow those."""

    arch: int
    garch: int
    asymmetric: bool

    @property
    def sides(self) -> int:
        return 1 + self.asymmetric

    @property
    def shocks(self) -> slice:
        return slice(2, 2 + self.sides * self.arch)

    @property
    def betas(self) -> slice:
        return slice(self.shocks.stop, self.size)

    @property
    def size(self) -> int:
        return 2 + self.sides * self.arch + self.garch

    @property
    def names(self) -> list[str]:
        counts = {"alpha": self.arch, "gamma": self.arch * self.asymmetric, "beta": self.garch}
        return ["mean", "omega", *(f"{name}{lag + 1}" for name, count in counts.items() for lag in range(count))]

    def to_terms(self, count: int) -> Floats:
        """(count, count): takes parameters to the reported terms, in which gamma is what a fall adds to alpha."""
        matrix, alphas = np.eye(count), np.arange(2, 2 + self.arch * self.asymmetric)
        matrix[alphas + self.arch, alphas] = -1
        return matrix


class Variances:
    """At some parameters. Arrays that are `padded` start with the values before the sample."""

    def __init__(self, series: Floats, orders: GarchOrders, parameters: Floats) -> None:
        self._orders, self._omega = orders, parameters[1]
        self._weights = parameters[orders.shocks].reshape(orders.sides, orders.arch)
        self._betas = np.ascontiguousarray(parameters[orders.betas])
        self._lead = max(orders.arch, orders.garch)
        self.residuals = series - parameters[0]
        self.squares = self.residuals**2
        self._shocks = self._by_side(self.squares)
        self._padded = np.empty((1, self._lead + len(series)))
        self._padded[0, : self._lead] = self.squares.mean()
        self.values = self._padded[0, self._lead :]
        np.add(self._weighted(self._shocks), self._omega, out=self.values)
        _recur(self._padded, self._betas, self._lead)

    @property
    def persistence(self) -> float:
        return float(self._weights.mean(axis=0).sum() + self._betas.sum())

    @property
    def slopes(self) -> Floats:
        """(k, n): the derivatives of the variances."""
        return self._padded_slopes[:, self._lead :]

    def curvature(self, multipliers: Floats) -> Floats:
        """(k, k): the sum of the variances' second derivatives, times `multipliers` (n,).

        Those follow the same recursion. So it is run once, backwards, on the multipliers, and not once for each pair.
        """
        orders, lead = self._orders, self._lead
        backwards = np.concatenate((np.zeros(lead), multipliers[::-1]))[None]
        _recur(backwards, self._betas, lead)
        adjoint = backwards[0, : lead - 1 : -1].copy()
        half = np.zeros((orders.size, orders.size))
        half[0, orders.shocks] = [lagged @ adjoint for lagged in self._lags(self._shock_slopes)]
        half[0, 0] = self._weighted(self._by_side(np.ones(len(adjoint)))) @ adjoint
        for lag, beta in enumerate(self._betas, 1):
            half[orders.betas.start + lag - 1] = self._padded_slopes[:, lead - lag : -lag] @ adjoint
            half[0, 0] += beta * adjoint[:lag].sum()
        return half + half.T

    def forecasts(self, horizon: int) -> Floats:
        """The expected variances. A future residual is as likely to be a fall as a rise."""
        orders, lead = self._orders, self._lead
        known, feedback = np.full(horizon + lead, self._omega), np.zeros(lead)
        for lag in range(1, orders.arch + 1):
            known[:lag] += self._weights[:, lag - 1] @ self._shocks[:, -lag:]
        for lag in range(1, orders.garch + 1):
            known[:lag] += self._betas[lag - 1] * self._padded[0, -lag:]
        feedback[: orders.arch] += self._weights.mean(axis=0)
        feedback[: orders.garch] += self._betas
        return response(known, feedback)[:horizon]

    @lazy
    def _shock_slopes(self) -> Floats:
        return self._by_side(-2 * self.residuals)

    @lazy
    def _padded_slopes(self) -> Floats:
        orders, lead = self._orders, self._lead
        slopes = np.empty((orders.size, self._padded.shape[1]))
        slopes[:, :lead] = 0
        slopes[0, :lead] = self._shock_slopes[:, 0].sum()
        earlier = (self._padded[0, lead - lag : -lag] for lag in range(1, orders.garch + 1))
        for row, direct in zip(
            slopes, (self._weighted(self._shock_slopes), 1, *self._lags(self._shocks), *earlier), strict=True
        ):
            row[lead:] = direct
        _recur(slopes, self._betas, lead)
        return slopes

    def _by_side(self, values: Floats) -> Floats:
        """(sides, lead + n), padded with equal shares of the mean."""
        sides, lead = self._orders.sides, self._lead
        padded = np.empty((sides, lead + len(values)))
        padded[:, :lead] = values.mean() / sides
        padded[0, lead:] = values
        if self._orders.asymmetric:
            np.multiply(values, self.residuals < 0, out=padded[1, lead:])
            padded[0, lead:] -= padded[1, lead:]
        return padded

    def _lags(self, padded: Floats) -> list[Floats]:
        """In the order of the parameters."""
        return [side[self._lead - lag : -lag] for side in padded for lag in range(1, self._orders.arch + 1)]

    def _weighted(self, padded: Floats) -> Floats:
        first, *others = (
            weight * lagged for weight, lagged in zip(self._weights.flat, self._lags(padded), strict=True)
        )
        return sum(others, first)


@kernel
def _recur(rows: Out2, betas: In1, start: int) -> None:
    """The rows take turns, so that none waits for its own last step."""
    for period in range(np.uint64(start), np.uint64(rows.shape[1])):
        for lag in range(np.uint64(len(betas))):
            earlier = period - lag - np.uint64(1)
            for row in range(np.uint64(len(rows))):
                rows[row, period] += betas[lag] * rows[row, earlier]
