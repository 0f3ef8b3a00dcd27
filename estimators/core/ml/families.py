"""Models whose mean is a function of a linear index: each is a small record of functions of the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import special

from estimators.arrays import Floats

Triple: TypeAlias = tuple[Floats, Floats, Floats]
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_FAR = -6.0


@dataclass(frozen=True, slots=True)
class Family:
    """`curve(index)` gives the mean and its first two derivatives, and `inverse` takes a mean back to its index.

    `terms(outcome, index)` gives each row's log-likelihood less that of a perfect fit, its derivative in the index,
    and the negative of its second derivative. `expected(index)` is the expectation of that last one.
    """

    curve: Callable[[Floats], Triple]
    inverse: Callable[[Floats], Floats]
    terms: Callable[[Floats, Floats], Triple]
    expected: Callable[[Floats], Floats]


def _logistic_curve(index: Floats) -> Triple:
    odds = np.exp(-np.abs(index))
    larger = 1 / (1 + odds)
    mean, density = larger * np.maximum(odds, index > 0), odds * larger * larger
    return mean, density, density * (1 - 2 * mean)


def _logit_terms(outcome: Floats, index: Floats) -> Triple:
    """In place, since allocating a batch's arrays costs more than the arithmetic."""
    side = 2 * outcome - 1
    signed, odds = side * index, np.copysign(index, -1.0)
    np.exp(odds, out=odds)
    work = np.maximum(odds, signed < 0)
    side *= work
    np.minimum(signed, 0, out=signed)
    signed -= np.log1p(odds, out=work)
    np.add(odds, 1, out=work)
    side /= work
    odds /= np.square(work, out=work)
    return signed, side, odds


def _normal_curve(index: Floats) -> Triple:
    density = np.exp(-0.5 * index * index) / _ROOT_TWO_PI
    return special.ndtr(index), density, -index * density


def _probit_terms(outcome: Floats, index: Floats) -> Triple:
    side = 2 * outcome - 1
    signed = side * index
    probability = special.ndtr(np.maximum(signed, _FAR))
    values, mills = np.log(probability), np.exp(-0.5 * index * index) / (_ROOT_TWO_PI * probability)
    curvature = mills * (mills + signed)
    if (far := signed < _FAR).any():
        # The tail as erfcx times an exponential keeps its digits and never underflows, but takes thrice as long.
        distance = -signed[far]
        scaled = 0.5 * special.erfcx(distance * math.sqrt(0.5))
        ratio = 1 / (_ROOT_TWO_PI * scaled)
        values[far], mills[far] = np.log(scaled) - 0.5 * distance**2, ratio
        # Further still that difference cancels, and its series takes over.
        curvature[far] = np.where(distance > 1e3, 1 - distance**-2, ratio * (ratio - distance))
    return values, side * mills, curvature


def _probit_expected(index: Floats) -> Floats:
    ones = np.ones_like(index)
    return _probit_terms(ones, index)[1] * _probit_terms(ones, -index)[1]


def _exponential_curve(index: Floats) -> Triple:
    mean = np.exp(index)
    return mean, mean, mean


def _poisson_terms(outcome: Floats, index: Floats) -> Triple:
    mean = np.exp(index)
    residual = outcome - mean
    return outcome * (index - np.log(outcome + (outcome == 0))) + residual, residual, mean


LOGIT = Family(_logistic_curve, special.logit, _logit_terms, lambda index: _logistic_curve(index)[1])
PROBIT = Family(_normal_curve, special.ndtri, _probit_terms, _probit_expected)
POISSON = Family(_exponential_curve, np.log, _poisson_terms, np.exp)


def squared_error(family: Family) -> Family:
    """The same mean, fitted by least squares, with the curvature of Gauss and Newton."""

    def terms(outcome: Floats, index: Floats) -> Triple:
        mean, slope, _ = family.curve(index)
        residual = outcome - mean
        return -0.5 * residual * residual, residual * slope, slope * slope

    return Family(family.curve, family.inverse, terms, lambda index: family.curve(index)[1] ** 2)
