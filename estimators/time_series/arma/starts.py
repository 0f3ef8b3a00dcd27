"""Where to start climbing an ARMA likelihood.

Its local maxima differ mostly in a factor that the two polynomials nearly share, or in an MA root on the unit circle.
So each family of starts is a smaller model times such factors, and the best of each family is worth a climb.
"""

import math
from functools import cache

import numpy as np

from estimators.arrays import Floats
from estimators.runtime.compiled import In1, In2, Out2, kernel
from estimators.time_series.correlogram import durbin_levinson, lagged_products
from estimators.time_series.polynomials import padded, partial_autocorrelations, response

# Correlations further out than this are too weak to mislead a start.
_YEARS_APART = 12


def start_families(changes: Floats, p: int, q: int) -> tuple[Floats, list[int]]:
    """Parameters (m, p + q), and the size of each family in turn. `changes` is the stationary series, with holes."""
    moments = _Moments(changes, p + q)
    degrees = [pair for pair in ((0, 0), (0, 1), (0, 2), (1, 1), (2, 2)) if p >= pair[0] and q >= pair[1]]
    sizes = [1, *(size for pair in degrees for size in _factors(*pair)[2])]
    ar, ma, first = np.zeros((sum(sizes), p + 1)), np.zeros((sum(sizes), q + 1)), 1
    # The first start is white noise, and its zeros serve.
    for ar_degree, ma_degree in degrees:
        ar_factors, ma_factors, _ = _factors(ar_degree, ma_degree)
        smaller_ar, smaller_ma = moments.fit(p - ar_degree, q - ma_degree)
        _multiply(ar_factors, smaller_ar, ar[first:])
        _multiply(ma_factors, smaller_ma, ma[first:])
        first += len(ar_factors)
    partial = partial_autocorrelations(-ar[:, 1:])
    angles = np.arctanh(np.where(np.isnan(partial), 0, partial).clip(-0.999, 0.999))
    return np.concatenate((angles, ma[:, 1:]), axis=1), sizes


def by_season(changes: Floats, period: int) -> Floats:
    """Each season's values in turn, with holes between them: a series whose lags are the seasonal ones."""
    years = -(-len(changes) // period)
    table = np.full((years + _YEARS_APART) * period, np.nan)
    table[: len(changes)] = changes
    return table.reshape(-1, period).T.ravel()


class _Moments:
    """Hannan and Rissanen's (1982) regression on past values and past shocks, from a long autoregression's moments."""

    def __init__(self, changes: Floats, order: int) -> None:
        seen = ~np.isnan(changes)
        lags = max(min(int(math.log(len(changes)) ** 1.7), len(changes) // 4), order)
        products = lagged_products(np.where(seen, changes, 0), lags)
        self.correlations = products / products[0] if products[0] else padded(np.ones(1), lags + 1)
        partial, ar = durbin_levinson(self.correlations[1:])
        self.shocks = np.prod(1 - partial**2) * response(padded(np.ones(1), order + 1), ar)

    def fit(self, p: int, q: int) -> tuple[Floats, Floats]:
        """The two polynomials, (p + 1,) and (q + 1,), from the power zero."""
        if p + q == 0:
            return np.ones(1), np.ones(1)
        moments = np.zeros((p + q + 1, p + q))
        _fill_moments(self.correlations, self.shocks, p, moments)
        slopes = np.linalg.solve(moments[1:], moments[0])
        ar, ma = np.ones(p + 1), np.ones(q + 1)
        ar[1:], ma[1:] = -slopes[:p], slopes[p:]
        return ar, ma


@kernel
def _fill_moments(correlations: In1, shocks: In1, p: int, moments: Out2) -> None:
    """Rows are the present value and then the regressors, which the columns are too: p values, and then the shocks."""
    for row in range(p + 1):
        for lag in range(1, p + 1):
            moments[row, lag - 1] = correlations[abs(lag - row)]
    for lag in range(1, moments.shape[1] - p + 1):
        # The ridge guards a shared factor.
        moments[p + lag, p + lag - 1] = shocks[0] * (1 + 1e-4)
        for row in range(min(p, lag) + 1):
            moments[row, p + lag - 1] = shocks[lag - row]
            if row:
                moments[p + lag, row - 1] = shocks[lag - row]


@kernel
def _multiply(factors: In2, polynomial: In1, out: Out2) -> None:
    for factor in range(len(factors)):
        for power in range(factors.shape[1]):
            for other in range(len(polynomial)):
                out[factor, power + other] += factors[factor, power] * polynomial[other]


@cache
def _factors(ar_degree: int, ma_degree: int) -> tuple[Floats, Floats, list[int]]:
    """AR factors, the MA factor beside each, and the sizes of their families."""
    groups: list[list[tuple[list[float], list[float]]]]
    if ma_degree == 0:
        groups = [[([1], [1])]]
    elif (ar_degree, ma_degree) == (0, 1):
        groups = [[([1], [1, sign])] for sign in (-0.98, 0.98)]
    elif ar_degree == 0:
        bands = np.cos(np.pi * (np.arange(16) + 0.5) / 16).reshape(4, 4)
        groups = [[([1], [1, -2 * 0.96 * cosine, 0.96**2]) for cosine in band] for band in bands]
    elif ar_degree == 1:
        pairs = (
            ((0.5, 0.99), (0.7, 0.99), (0.85, 0.99), (0.93, 0.995), (0.97, 0.999), (0.99, 0.999)),
            ((0.9, 0.8), (0.95, 0.9), (0.98, 0.95), (0.99, 0.98), (0.997, 0.99), (0.9, 0.93), (0.97, 0.98)),
            ((0.6, 0.5), (0.5, 0.6), (0.8, 0.7), (0.7, 0.8), (0.75, 0.73)),
        )
        groups = [[([1, sign * ar], [1, sign * ma]) for ar, ma in group] for group in pairs for sign in (-1, 1)]
    else:
        bands = np.cos(np.pi * (np.arange(48) + 0.5) / 48).reshape(8, 6)
        radii = ((0.8, 0.85), (0.9, 0.85), (0.97, 0.93), (0.94, 0.99))
        groups = [
            [([1, -2 * ar * cosine, ar**2], [1, -2 * ma * cosine, ma**2]) for cosine in band for ar, ma in radii]
            for band in bands
        ]
    ar_factors, ma_factors = zip(*(pair for group in groups for pair in group), strict=True)
    return np.array(ar_factors, dtype=np.float64), np.array(ma_factors, dtype=np.float64), [*map(len, groups)]
