"""The exact Gaussian likelihood of an ARIMA model, with the mean and the variance concentrated out.

The parameters are the inverse hyperbolic tangents of the autoregression's partial autocorrelations, which keeps it
stationary (Jones, 1980), and then the MA coefficients themselves, so that the boundary of invertibility can be reached.
"""

import math
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.runtime.budget import check_size
from estimators.runtime.threads import parallel_map
from estimators.time_series.arma.kalman import Filtered, run_filter

# A short series is filtered in wider blocks, since a call then costs as much as its work.
_LANES, _BLOCK_CELLS = 64, 2**19
# Past this, a partial autocorrelation is within 1e-10 of one, and the state's covariance is mostly rounding.
_FURTHEST = 12.0


@dataclass(frozen=True)
class ArmaLikelihood:
    """`columns` (c, n) holds deterministic terms, and then the series less `baseline` (n,), with NaN in its holes.

    The one term of a stationary series is its mean. With d `differences`, the terms are the powers of time below d,
    whose coefficients are diffuse: the likelihood is that of the `nobs` observations after the first d, given those.
    `constant` is the logarithm of the determinant of the terms in those first d periods.
    """

    columns: Floats
    baseline: Floats
    ar_order: int
    differences: int
    nobs: int
    constant: float = 0.0

    @classmethod
    def of(cls, values: Floats, ar_order: int, differences: int) -> "ArmaLikelihood":
        observed = np.flatnonzero(~np.isnan(values))
        check_size(differences + 2, len(values) * (differences + 1))
        terms = np.arange(len(values), dtype=np.float64) ** np.arange(max(differences, 1))[:, None]
        # Taking out the level first keeps the digits of a series far from zero.
        if differences:
            first = terms[:, observed[:differences]]
            baseline = np.linalg.solve(first.T, values[observed[:differences]]) @ terms
            constant = float(np.linalg.slogdet(first)[1])
        else:
            baseline, constant = values[observed].mean() * terms[0], 0.0
        columns = np.concatenate((terms, [values - baseline]))
        return cls(columns, baseline, ar_order, differences, len(observed) - differences, constant)

    @classmethod
    def of_changes(cls, changes: Floats, ar_order: int) -> "ArmaLikelihood":
        """The same function, of a series that has no holes and so can be differenced beforehand."""
        return cls(changes[None], np.zeros(len(changes)), ar_order, 0, len(changes))

    @property
    def has_mean(self) -> bool:
        return len(self.columns) > 1 and not self.differences

    def filtered(self, points: Floats, *, path: bool = False) -> Filtered:
        angles = points[:, : self.ar_order]
        partial = np.where(np.abs(angles) < _FURTHEST, np.tanh(angles), np.nan)
        return run_filter(self.columns, partial, points[:, self.ar_order :], self.differences, path=path)

    def values(self, points: Floats) -> Floats:
        """The log-likelihood (m,) at `points` (m, p + q); NaN where it is not defined."""
        lanes = max(_LANES, _BLOCK_CELLS // (self.columns.size * points.shape[1] + 1))
        if len(points) <= lanes:
            return self.concentrated(self.filtered(points))[0]
        blocks = [points[start : start + lanes] for start in range(0, len(points), lanes)]
        return np.concatenate(parallel_map(self.values, blocks, len(points) * self.columns.size))

    def concentrated(self, filtered: Filtered) -> tuple[Floats, Floats]:
        """The log-likelihood and the variance of the noise, each (m,)."""
        products, log_determinant = filtered.products, filtered.log_determinant
        while len(products) > 1:
            if self.differences:
                log_determinant = log_determinant + np.log(products[0, 0])
            products = products[1:, 1:] - products[0, 1:, None] * (products[0, None, 1:] / products[0, 0])
        variance = products[0, 0] / self.nobs
        rest = self.constant - self.nobs / 2 * (math.log(2 * math.pi) + 1)
        return rest - (self.nobs * np.log(variance) + log_determinant) / 2, variance

    def one_step(self, filtered: Filtered) -> tuple[Floats, Floats]:
        """The prediction (n,) of each period from those before, and its variance in units of the noise's.

        A mean counts as known. Diffuse terms are learnt as the series goes, so its first d values have no prediction.
        """
        terms = self.columns[:-1] - filtered.path[:-2]
        prediction, variance = self.baseline + filtered.path[-2], filtered.path[-1].copy()
        if self.has_mean:
            return prediction + terms[0] * (filtered.products[0, 1, 0] / filtered.products[0, 0, 0]), variance
        errors = self.columns[-1] - filtered.path[-2]
        seen = ~np.isnan(errors)
        start = np.flatnonzero(seen)[self.differences - 1] + 1
        both = np.concatenate((terms, [np.where(seen, errors, 0)]))
        known = ((terms * (seen / variance))[:, None] * both).cumsum(axis=-1)[..., start - 1 : -1]
        # Eliminate one term at a time, in all periods at once.
        ahead = terms[:, start:]
        while len(ahead):
            share = ahead[0] / known[0, 0]
            prediction[start:] += share * known[0, -1]
            variance[start:] += share * ahead[0]
            ahead = ahead[1:] - share * known[0, 1:-1]
            known = known[1:, 1:] - known[1:, :1] * (known[0, 1:] / known[0, 0])
        prediction[:start] = np.nan
        return prediction, variance
