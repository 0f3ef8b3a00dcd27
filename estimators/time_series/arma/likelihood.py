"""The exact Gaussian likelihood of a regression with ARIMA errors, with the slopes and the variance concentrated out.

The parameters of an autoregression are the inverse hyperbolic tangents of its partial autocorrelations, which keeps it
stationary (Jones, 1980). Those of a moving average are its coefficients, so that the boundary of invertibility can be
reached.
"""

import math
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.runtime.budget import check_size
from estimators.runtime.threads import parallel_map
from estimators.time_series.arma.kalman import Filtered, run_filter
from estimators.time_series.arma.orders import Differences, Orders

# A short series is filtered in wider blocks, since a call then costs as much as its work.
_LANES, _BLOCK_CELLS = 64, 2**19


@dataclass(frozen=True)
class ArmaLikelihood:
    """`columns` (c, n) holds `diffuse` terms, the regressors, and then the series, with NaN in its holes.

    They are differences or, where holes rule that out, those differences `summed` from zero. A diffuse term stands for
    a missing value among the periods that differencing uses up (Gomez and Maravall, 1994). It is zero until the
    observation that reveals it, and the likelihood is that of the other `nobs` observations, given those.
    """

    columns: Floats
    orders: Orders
    summed: Differences
    diffuse: int
    nobs: int

    def filtered(self, points: Floats, *, path: bool = False) -> Filtered:
        unbroken = self.nobs == self.columns.shape[1]
        return run_filter(self.columns, points, self.orders, self.summed, unbroken=unbroken, path=path)

    def values(self, points: Floats) -> Floats:
        """The log-likelihood (m,) at `points` (m, k); NaN where it is not defined."""
        state = max(self.orders.ar_lags + self.summed.periods, self.orders.ma_lags + 1)
        lanes = max(_LANES, _BLOCK_CELLS // (self.columns.size * state + 1))
        if len(points) <= lanes:
            return self.concentrated(self.filtered(points))[0]
        blocks = [points[start : start + lanes] for start in range(0, len(points), lanes)]
        return np.concatenate(parallel_map(self.values, blocks, len(points) * self.columns.size))

    def concentrated(self, filtered: Filtered) -> tuple[Floats, Floats]:
        """The log-likelihood and the variance of the noise, each (m,)."""
        products, log_determinant = filtered.products, filtered.log_determinant
        for column in range(len(products) - 1):
            if column < self.diffuse:
                log_determinant = log_determinant + np.log(products[0, 0])
            products = _eliminated(products)
        variance = products[0, 0] / self.nobs
        constant = -self.nobs / 2 * (math.log(2 * math.pi) + 1)
        return constant - (self.nobs * np.log(variance) + log_determinant) / 2, variance

    def slopes(self, filtered: Filtered) -> tuple[Floats, Floats]:
        """Those of generalised least squares (r, m), and a root (r, r) of their covariance in the first lane, in units
        of the noise's variance."""
        products, pivots = filtered.products, []
        while len(products) > 1:
            pivots.append(products[0])
            products = _eliminated(products)
        count = len(pivots) - self.diffuse
        slopes, root = np.empty((count, products.shape[-1])), np.zeros((count, count))
        for place in reversed(range(count)):
            row = pivots[self.diffuse + place]
            shares = row[1:] / row[0]
            slopes[place] = shares[-1] - (shares[:-1] * slopes[place + 1 :]).sum(axis=0)
            root[place] = -shares[:-1, 0] @ root[place + 1 :]
            root[place, place] = row[0, 0] ** -0.5
        return slopes, root

    def one_step(self, point: Floats) -> tuple[Floats, Floats]:
        """For the columns after the diffuse ones: each period's prediction (c, n) from those before. And its variance
        (n,), in units of the noise's. An observation that reveals a diffuse term has no prediction."""
        path = self.filtered(point[None], path=True).path
        predictions, variance = path[self.diffuse : -1], path[-1]
        if not self.diffuse:
            return predictions, variance
        check_size(self.diffuse, self.columns.size)
        seen = ~np.isnan(self.columns[-1])
        errors = self.columns - path[:-1]
        ahead = errors[: self.diffuse]
        each = (ahead * seen / variance)[:, None] * np.where(seen, errors, 0)
        known = np.zeros(each.shape)
        np.cumsum(each[..., :-1], axis=-1, out=known[..., 1:])
        # Eliminate one term at a time, in all periods at once.
        for term in self.columns[: self.diffuse]:
            revealed = int(np.argmax(seen & (term != 0)))
            pivot = np.where(np.arange(len(seen)) > revealed, known[0, 0], np.inf)
            share = ahead[0] / pivot
            predictions += share * known[0, len(ahead) :]
            predictions[:, revealed] = np.nan
            variance += share * ahead[0]
            ahead = ahead[1:] - share * known[0, 1 : len(ahead)]
            known = known[1:, 1:] - known[1:, :1] * (known[0, 1:] / pivot)
        return predictions, variance


def _eliminated(products: Floats) -> Floats:
    """The upper triangle of cross products (c, c, m), net of the first column."""
    return products[1:, 1:] - products[0, 1:, None] * (products[0, None, 1:] / products[0, 0])
