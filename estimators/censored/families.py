"""The likelihood of a row in the Tobit model and in Heckman's, in the parameters that are reported.

The outcome of each has two lines: the value, and a line that says how it was seen. Both leave out the constant of the
normal density, and `density_constant` gives it back.
"""

import math

import numpy as np

from estimators.arrays import Floats
from estimators.core.ml.families import PROBIT, Family, RowTerms
from estimators.core.report.responses import ROOT_TWO_PI

# The columns of a parameter that all rows share.
SHARED = np.ones((1, 1))
_ONE = np.ones(())


def density_constant(unit: float) -> float:
    """What each value that is seen adds to the log-likelihood, if it was divided by `unit` for the fit."""
    return -math.log(ROOT_TWO_PI * unit)


def _tobit_terms(outcome: Floats, index: Floats, sigmas: Floats) -> RowTerms:
    """The second line is -1 at a lower limit, 1 at an upper one, and 0 between them."""
    y, side = outcome
    inverse = 1 / sigmas[0] if sigmas[0] > 0 else np.nan
    z = (y - index) * inverse
    # In the index over sigma, each row has a value, a slope `pull` and a curvature `bend`.
    values, pull, bend = np.log(inverse) - 0.5 * z * z, z.copy(), np.ones(len(z))
    censored = np.flatnonzero(side != 0)
    signs = side[censored]
    tail = PROBIT.terms(_ONE, -signs * z[censored])
    values[censored], pull[censored], bend[censored] = tail.values, signs * tail.scores[0], tail.curvature[0][0]
    spread = pull * z
    spread -= side == 0
    cross = bend * z + pull
    squared = inverse * inverse
    return RowTerms(
        values,
        [pull * inverse, spread * inverse],
        [[bend * squared], [cross * squared, (cross * z + spread) * squared]],
    )


def _selection_terms(outcome: Floats, index: Floats, mean: Floats, sigmas: Floats, rhos: Floats) -> RowTerms:
    """The second line is 1 where the row is selected, and the first and the `mean` are zero elsewhere.

    With u the standardised residual, a selected row has the density of u times Phi(q), where q is (index + rho u) /
    sqrt(1 - rho^2). Any other row has Phi(-index).
    """
    y, seen = outcome
    inverse = 1 / sigmas[0] if sigmas[0] > 0 else np.nan
    rho = rhos[0] if abs(rhos[0]) < 1 else np.nan
    stretch = 1 / np.sqrt((1 - rho) * (1 + rho))
    u = (y - mean) * inverse
    # The derivatives of q in the index, the mean and rho. That in sigma is the mean's times u.
    by_index = seen * (stretch + 1) - 1
    by_mean = -rho * stretch * inverse
    by_rho = (u + rho * index) * stretch**3
    tail = PROBIT.terms(_ONE, (index + rho * u) * by_index)
    mills, bend = tail.scores[0] * seen, tail.curvature[0][0] * seen

    mean_score = u * inverse + mills * by_mean
    sigma_score = mean_score * u - seen * inverse
    mean_index = bend * (by_mean * stretch)
    mean_mean = bend * by_mean**2 + seen * inverse**2
    sigma_mean = mean_mean * u + mean_score * inverse
    rho_bend, rho_mills = bend * by_rho, mills * stretch**3
    rho_mean = rho_bend * by_mean + rho_mills * inverse
    rho_score = mills * by_rho
    rho_rho = rho_bend * by_rho - rho_mills * index - rho_score * (3 * rho * stretch**2)
    return RowTerms(
        tail.values + seen * np.log(inverse) - 0.5 * u * u,
        [tail.scores[0] * by_index, mean_score, sigma_score, rho_score],
        [
            [tail.curvature[0][0] * by_index * by_index],
            [mean_index, mean_mean],
            [mean_index * u, sigma_mean, sigma_mean * u + sigma_score * inverse],
            [rho_bend * stretch - rho * rho_mills, rho_mean, rho_mean * u, rho_rho],
        ],
    )


TOBIT = Family(_tobit_terms, "identity", np.positive)
SELECTION = Family(_selection_terms, "normal", PROBIT.link)


def selection_given(rho: float) -> Family:
    """With rho held at a value, and so no index of its own."""

    def terms(outcome: Floats, index: Floats, mean: Floats, sigmas: Floats) -> RowTerms:
        values, scores, curvature = _selection_terms(outcome, index, mean, sigmas, np.array([rho]))
        return RowTerms(values, scores[:-1], curvature[:-1])

    return Family(terms, SELECTION.response, SELECTION.link)
