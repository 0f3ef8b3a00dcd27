"""The negative binomial likelihood of a row, in its index and in alpha. It keeps its digits down to alpha = 0.

With mean m and u = alpha m, it is A(y, alpha) + y (log m - log(1 + u)) - m log(1 + u) / u - log y!, where A is the sum
of log(1 + j alpha) over j from 0 to y - 1.
"""

from typing import TypeAlias

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special

from estimators.arrays import Floats
from estimators.core.ml.families import Family, RowTerms
from estimators.data.groups import factorize

# Below these, the closed forms cancel and the series take over.
_SMALL_RATIO, _SMALL_ALPHA = 0.02, 0.05
# log(1 + u) / u.
_LOG_RATIO = Polynomial([(-1) ** power / (power + 1) for power in range(12)])
# Stirling's series for log gamma(z), in 1 / z.
_STIRLING = Polynomial([0, 1 / 12, 0, -1 / 360, 0, 1 / 1260, 0, -1 / 1680, 0, 1 / 1188])
_LOG_RATIO_SERIES, _STIRLING_SERIES = (
    [series.deriv(order) for order in range(3)] for series in (_LOG_RATIO, _STIRLING)
)

# A function with its first two derivatives.
_Jet: TypeAlias = tuple[Floats, Floats, Floats]


def _terms(outcome: Floats, index: Floats, alphas: Floats) -> RowTerms:
    """Less the Poisson likelihood of a perfect fit, so that at alpha = 0 it is the Poisson objective."""
    alpha = float(alphas[0]) if alphas[0] >= 0 else np.nan
    codes, counts = factorize(outcome)
    rising, rising_slope, rising_bend = _rising(counts, alpha)
    constant = rising + counts - special.xlogy(counts, counts)
    mean = np.exp(index)
    u = alpha * mean
    logs, inverse = np.log1p(u), 1 / (1 + u)
    ratio, ratio_slope, ratio_bend = _log_ratio(u, logs, inverse)
    shrunk, score = mean * inverse, (outcome - mean) * inverse
    return RowTerms(
        constant[codes] + outcome * (index - logs) - mean * ratio,
        [score, rising_slope[codes] - outcome * shrunk - mean * mean * ratio_slope],
        [
            [shrunk * inverse * (1 + alpha * outcome)],
            [shrunk * score, mean * mean * mean * ratio_bend - outcome * shrunk * shrunk - rising_bend[codes]],
        ],
    )


def _log_ratio(u: Floats, logs: Floats, inverse: Floats) -> _Jet:
    """log(1 + u) / u, given log(1 + u) and 1 / (1 + u)."""
    small = u < _SMALL_RATIO
    safe = np.maximum(u, _SMALL_RATIO)
    value = logs / safe
    slope = (inverse - value) / safe
    jet = value, slope, -(inverse * inverse + 2 * slope) / safe
    for values, series in zip(jet, _LOG_RATIO_SERIES, strict=True) if small.any() else ():
        values[small] = series(u[small])
    return jet


def _rising(y: Floats, alpha: float) -> _Jet:
    """A(y, alpha), which is log gamma(y + 1 / alpha) - log gamma(1 / alpha) + y log alpha."""
    if alpha > _SMALL_ALPHA:
        size = 1 / alpha
        first, second = (special.polygamma(order, y + size) - special.polygamma(order, size) for order in (0, 1))
        value = special.gammaln(y + size) - special.gammaln(size) - y * np.log(size)
        return value, size * (y - size * first), size**2 * (size**2 * second + 2 * size * first - y)
    logs, inverse = np.log1p(y * alpha), 1 / (1 + y * alpha)
    ratio, ratio_slope, ratio_bend = _log_ratio(y * alpha, logs, inverse)
    top, bottom = ([series(point) for series in _STIRLING_SERIES] for point in (alpha * inverse, alpha))
    value = y * (ratio - 1) + (y - 0.5) * logs + top[0] - bottom[0]
    slope = y * y * ratio_slope + (y - 0.5) * y * inverse + top[1] * inverse**2 - bottom[1]
    tail = top[2] * inverse**4 - 2 * y * top[1] * inverse**3 - bottom[2]
    return value, slope, y**3 * ratio_bend - (y - 0.5) * (y * inverse) ** 2 + tail


NEGATIVE_BINOMIAL = Family(_terms, "exponential", np.log, counts=True)
