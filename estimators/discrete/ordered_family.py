"""The likelihood of an ordered outcome, in its index and in the cuts below and above it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.ml.families import Family, RowTerms

# Stands for the infinite cuts at either end, and still has a square.
_BEYOND = 1e100
# The log of the distribution, and the log of the density with its derivative.
_Tails: TypeAlias = tuple[Callable[[Floats], Floats], Callable[[Floats], tuple[Floats, Floats]]]


def _logistic_density(z: Floats) -> tuple[Floats, Floats]:
    size = np.abs(z)
    odds = np.exp(-size)
    return -size - 2 * np.log1p(odds), np.copysign((1 - odds) / (1 + odds), -z)


def _normal_density(z: Floats) -> tuple[Floats, Floats]:
    return -0.5 * (z * z + math.log(2 * math.pi)), -z


def _log_logistic(z: Floats) -> Floats:
    return np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z)))


def _terms(tails: _Tails, highest: int, outcome: Floats, index: Floats, lower: Floats, upper: Floats) -> RowTerms:
    """log(F(upper - index) - F(lower - index)), which is NaN where the cuts are out of order."""
    log_distribution, log_density = tails
    below = np.where(outcome == 0, -_BEYOND, lower - index)
    above = np.where(outcome == highest, _BEYOND, upper - index)
    # Both distributions are symmetric, and keep their digits in the left tail.
    near, far = log_distribution(np.minimum(above, -below)), log_distribution(np.minimum(below, -above))
    values = near + np.log(-np.expm1(far - near))
    (log_low, low_slope), (log_high, high_slope) = log_density(below), log_density(above)
    low, high = np.exp(log_low - values), np.exp(log_high - values)
    in_lower, across, in_upper = low * (low + low_slope), -low * high, high * (high - high_slope)
    # The index moves both cuts' arguments the other way. The likelihood is concave in it, but for rounding.
    with_lower, with_upper = -(in_lower + across), -(in_upper + across)
    in_index = np.maximum(-(with_lower + with_upper), 0)
    return RowTerms(
        values, [low - high, -low, high], [[in_index], [with_lower, in_lower], [with_upper, across, in_upper]]
    )


def ordered_family(link: Literal["logit", "probit"], levels: int) -> Family:
    """For an outcome that is coded from zero."""
    if link == "logit":
        return Family(
            partial(_terms, (_log_logistic, _logistic_density), levels - 1), "ordered_logistic", special.logit
        )
    return Family(partial(_terms, (special.log_ndtr, _normal_density), levels - 1), "ordered_normal", special.ndtri)
