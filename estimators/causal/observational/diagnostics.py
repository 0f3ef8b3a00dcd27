"""How alike the two arms are: in each covariate, and in the propensity score."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.causal.observational.study import ARM_NAMES, CONTROL, TREATED, Study
from estimators.core.ml.index_model import column_totals
from estimators.core.records import Key, Listing, Number
from estimators.formula.arms import standardized


@dataclass(frozen=True, slots=True, kw_only=True)
class TermBalance:
    """The treated's mean less the controls', over the root of the mean of the two arms' raw variances.

    `adjusted` uses the inverse-probability weights or the matches, and is null under `regression`.
    """

    term: Key[str]
    raw: Number
    adjusted: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class ArmOverlap:
    """An arm's range of propensity scores. `effective_nobs` is how many rows of equal weight its rows are worth."""

    arm: Key[str]
    nobs: int
    effective_nobs: Number
    lowest_score: Number
    highest_score: Number


def balance_of(study: Study, balancing: Floats | None) -> Listing[TermBalance]:
    """`balancing` (n,) sums to 1 over the treated, and to -1 over the controls."""
    covariates = slice(1, study.width)
    control_means, control_variances = _moments(study, CONTROL)
    treated_means, treated_variances = _moments(study, TREATED)
    raw = treated_means - control_means
    adjusted = np.nan * raw if balancing is None else column_totals(study.factored[CONTROL].view, balancing)
    return Listing(
        TermBalance,
        term=study.design.names[covariates],
        raw=standardized(raw, control_variances, treated_variances)[covariates],
        adjusted=standardized(adjusted, control_variances, treated_variances)[covariates],
    )


def _moments(study: Study, arm: int) -> tuple[Floats, Floats]:
    """The weighted mean of each column, less a shift that the arms share, and its variance with n - 1."""
    factored, size = study.factored[arm], study.sizes[arm]
    # The triangle's first direction is the constant's, so the others hold the centred columns.
    scaled = factored.triangle / factored.triangle[0, 0]
    squares = np.square(scaled[:, 1:]).sum(axis=1)
    rounding = study.design.rounding * (np.abs(scaled[:, 0]) + np.abs(factored.view.shift[0]))
    return scaled[:, 0], np.where(squares > rounding**2, squares * size / (size - 1), 0)


def overlap_of(study: Study, scores: Floats, balancing: Floats | None) -> list[ArmOverlap]:
    arms = []
    for arm in (TREATED, CONTROL):
        rows = np.flatnonzero(study.members[arm])
        weights = (study.arm_weights[arm] if balancing is None else balancing)[rows]
        own = scores[rows]
        arms.append(
            ArmOverlap(
                arm=ARM_NAMES[arm],
                nobs=study.sizes[arm],
                effective_nobs=float(weights.sum() ** 2 / (weights @ weights)),
                # A score that drifted to zero stopped wherever the logit did.
                lowest_score=float(own.min().round(12)),
                highest_score=float(own.max().round(12)),
            )
        )
    return arms
