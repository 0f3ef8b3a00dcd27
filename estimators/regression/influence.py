"""Which terms and which rows a fit leans on."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.covariance import leverage
from estimators.core.inference.estimates import row_norms
from estimators.core.linear.fit import LinearFit
from estimators.core.records import ByRow, Key, Listing, Number
from estimators.regression.assumption_tests import Residuals

HIGH_VIF = 5
_ROWS_LISTED = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Inflation:
    """A term's variance inflation factor, flagged from 5. A term that was dropped is null, and flagged."""

    term: Key[str]
    vif: Number
    flagged: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class InfluentialRow:
    """`row` counts the input rows from 1. A row of leverage one has no residual, and so no distance."""

    row: Key[int]
    leverage: Number
    standardized_residual: Number
    cooks_distance: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class Influence:
    """How many rows pass the usual limits (2k/n for leverage, 4/n for Cook's distance), and the most influential."""

    leverage_limit: Number
    high_leverage: int
    cooks_distance_limit: Number
    influential: int
    largest: Listing[InfluentialRow]
    leverage: ByRow | None = None
    cooks_distance: ByRow | None = None


def inflation(fit: LinearFit) -> Listing[Inflation]:
    """1 / (1 - R^2) of each slope on the others: within absorbed effects, and uncentred without an intercept."""
    design, slopes = fit.design, list(fit.design.slopes)
    lengths = row_norms(fit.factored.triangle[slopes, int(design.constant) :])
    factors = np.where(np.isnan(fit.values[slopes]), np.nan, (lengths * row_norms(fit.solution.basis[slopes])) ** 2)
    terms = [design.terms[position] for position in slopes]
    return Listing(Inflation, term=terms, vif=factors, flagged=~(factors < HIGH_VIF * (1 - 1e-12)))


def influence(residuals: Residuals, *, every_row: bool) -> Influence:
    """Under frequency weights, of each copy of a row."""
    fit, design = residuals.fit, residuals.design
    hat = np.minimum(leverage(fit.scores(residuals=False), design), 1)
    rest = np.where((hat > 1 - 1e-9) | fit.solution.perfect, np.nan, 1 - hat)
    standardized = rest if fit.solution.perfect else residuals.errors / np.sqrt(rest)
    distance = standardized**2 * hat / (rest * max(fit.parameters, 1))
    rank: Floats = -np.where(np.isnan(distance), np.inf, distance)
    top = np.sort(np.argpartition(rank, min(_ROWS_LISTED, len(rank) - 1))[:_ROWS_LISTED])
    top = top[np.argsort(rank[top], kind="stable")]
    limits = 2 * fit.parameters / design.nobs, 4 / design.nobs
    return Influence(
        leverage_limit=limits[0],
        high_leverage=int(np.count_nonzero(hat > limits[0])),
        cooks_distance_limit=limits[1],
        influential=int(np.count_nonzero(distance > limits[1])),
        largest=Listing(
            InfluentialRow,
            row=[design.sample.row_number(position) for position in top],
            leverage=hat[top],
            standardized_residual=standardized[top],
            cooks_distance=distance[top],
        ),
        leverage=design.sample.spread(hat) if every_row else None,
        cooks_distance=design.sample.spread(distance) if every_row else None,
    )
