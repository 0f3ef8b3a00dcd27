"""The likelihood of an ordered outcome, in its index and in the cuts below and above it."""

from functools import partial
from typing import Literal

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.ml.families import Family, RowTerms
from estimators.core.report.responses import ROOT_TWO_PI

# Stands for the infinite cuts at either end, and still has a square.
_BEYOND = 1e100
# Its exponential is still finite.
_WIDEST_GAP = 300.0


def _distances(highest: int, outcome: Floats, index: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    return np.where(outcome == 0, -_BEYOND, lower - index), np.where(outcome == highest, _BEYOND, upper - index)


def _logit_terms(highest: int, outcome: Floats, index: Floats, lower: Floats, upper: Floats) -> RowTerms:
    """F(above) - F(below) is the product of F(above), F(-below) and 1 - exp(below - above), so nothing cancels."""
    below, above = _distances(highest, outcome, index, lower, upper)
    odds_below, odds_above = np.exp(-np.abs(below)), np.exp(-np.abs(above))
    larger_below, larger_above = 1 / (1 + odds_below), 1 / (1 + odds_above)
    under = larger_below * np.maximum(odds_below, below > 0)
    over = larger_above * np.maximum(odds_above, above < 0)
    at_lower, at_upper = odds_below * larger_below**2, odds_above * larger_above**2
    pull = 1 / np.expm1(np.minimum(above - below, _WIDEST_GAP))
    values = np.minimum(above, 0) - np.maximum(below, 0) + np.log(larger_below * larger_above / (1 + pull))
    bend = pull * (1 + pull)
    return RowTerms(
        values,
        [under - over, -under - pull, over + pull],
        [[at_lower + at_upper], [-at_lower, at_lower + bend], [-at_upper, -bend, at_upper + bend]],
    )


def _probit_terms(highest: int, outcome: Floats, index: Floats, lower: Floats, upper: Floats) -> RowTerms:
    below, above = _distances(highest, outcome, index, lower, upper)
    # The distribution is symmetric, and keeps its digits in the left tail.
    near, far = special.log_ndtr(np.minimum(above, -below)), special.log_ndtr(np.minimum(below, -above))
    values = near + np.log(-np.expm1(far - near))
    low, high = (np.exp(-0.5 * z * z - values) / ROOT_TWO_PI for z in (below, above))
    in_lower, across, in_upper = low * (low - below), -low * high, high * (high + above)
    # The index moves both cuts' arguments the other way. The likelihood is concave in it, but for rounding.
    with_lower, with_upper = -(in_lower + across), -(in_upper + across)
    in_index = np.maximum(-(with_lower + with_upper), 0)
    return RowTerms(
        values, [low - high, -low, high], [[in_index], [with_lower, in_lower], [with_upper, across, in_upper]]
    )


def ordered_family(link: Literal["logit", "probit"], levels: int) -> Family:
    """log(F(upper - index) - F(lower - index)) for an outcome coded from zero. It is NaN for cuts out of order."""
    if link == "logit":
        return Family(partial(_logit_terms, levels - 1), "ordered_logistic", special.logit)
    return Family(partial(_probit_terms, levels - 1), "ordered_normal", special.ndtri)
