"""The likelihood of one row. A family is a few functions of its outcome and its indices."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.report import responses
from estimators.core.report.responses import ROOT_TWO_PI, Response, ResponseName

_FAR = -6.0


class RowTerms(NamedTuple):
    """Each row's log-likelihood up to a constant, and its derivative in each of the m indices.

    `curvature` is the negative Hessian in them, as a lower triangle: `curvature[a][b]` for b up to a.
    """

    values: Floats
    scores: Sequence[Floats]
    curvature: Sequence[Sequence[Floats]]


@dataclass(frozen=True, slots=True)
class Family:
    """`terms(outcome, *indices)` is the likelihood, and `response` names the mean.

    With one index, `link` takes a mean back to it, and `expected(index)` is the expected curvature, if the LM test
    is to use that. The likelihood of `counts` grows with the outcome's units, and its rounding with it.
    """

    terms: Callable[..., RowTerms]
    response: ResponseName
    link: Callable[[Floats], Floats]
    expected: Callable[[Floats], Floats] | None = None
    counts: bool = False

    def mean(self, index: Floats) -> Response:
        return responses.SINGLE[self.response](index)


def _logit_terms(outcome: Floats, index: Floats) -> RowTerms:
    """In place, since allocating a batch's arrays costs more than the arithmetic."""
    side = 2 * outcome - 1
    signed, odds = side * index, np.copysign(index, -1.0)
    np.exp(odds, out=odds)
    work = np.maximum(odds, signed < 0)
    side *= work
    np.minimum(signed, 0, out=signed)
    np.add(odds, 1, out=work)
    side /= work
    odds /= np.square(work, out=work)
    # Twice as fast as log1p, whose further digits a sum over the rows would lose.
    np.log(work, out=work)
    work *= 0.5
    signed -= work
    return RowTerms(signed, [side], [[odds]])


def _probit_terms(outcome: Floats, index: Floats) -> RowTerms:
    side = 2 * outcome - 1
    signed = side * index
    probability = special.ndtr(np.maximum(signed, _FAR))
    values, mills = np.log(probability), np.exp(-0.5 * index * index) / (ROOT_TWO_PI * probability)
    curvature = mills * (mills + signed)
    if (far := signed < _FAR).any():
        # The tail as erfcx times an exponential keeps its digits and never underflows, but takes thrice as long.
        distance = -signed[far]
        scaled = 0.5 * special.erfcx(distance * math.sqrt(0.5))
        ratio = 1 / (ROOT_TWO_PI * scaled)
        values[far], mills[far] = np.log(scaled) - 0.5 * distance**2, ratio
        # Further still that difference cancels, and its series takes over.
        curvature[far] = np.where(distance > 1e3, 1 - distance**-2, ratio * (ratio - distance))
    return RowTerms(values, [side * mills], [[curvature]])


def _probit_expected(index: Floats) -> Floats:
    ones = np.ones_like(index)
    return _probit_terms(ones, index).scores[0] * _probit_terms(ones, -index).scores[0]


def _poisson_terms(outcome: Floats, index: Floats) -> RowTerms:
    """Less the likelihood of a perfect fit."""
    mean = np.exp(index)
    residual = outcome - mean
    return RowTerms(outcome * (index - np.log(outcome + (outcome == 0))) + residual, [residual], [[mean]])


LOGIT = Family(_logit_terms, "logistic", special.logit)
PROBIT = Family(_probit_terms, "normal", special.ndtri, _probit_expected)
POISSON = Family(_poisson_terms, "exponential", np.log, counts=True)


def squared_error(family: Family) -> Family:
    """The same mean, fitted by least squares, with the curvature of Gauss and Newton."""

    def terms(outcome: Floats, index: Floats) -> RowTerms:
        found = family.mean(index)
        residual = outcome - found.mean
        return RowTerms(-0.5 * residual * residual, [residual * found.slope], [[found.slope**2]])

    return Family(terms, family.response, family.link)
