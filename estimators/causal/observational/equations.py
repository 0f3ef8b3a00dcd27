"""Weighting, regression and their doubly robust union (Robins, Rotnitzky and Zhao, 1994).

Each estimate solves one equation, stacked on those of the logit p and of the arms' regressions m0 and m1. So a row's
influence is its own term, plus what it adds through each of those fits (Newey and McFadden, 1994, section 6).
"""

from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats
from estimators.causal.observational.propensity import Propensity
from estimators.causal.observational.study import ARM_NAMES, CONTROL, TREATED, FirstStep, Study, regression_step
from estimators.errors import NotIdentified, listing


class Solved(NamedTuple):
    """The squares of `influence` (n,) sum to the variance. It includes the sampling weights."""

    estimate: float
    influence: Floats


def balancing_weights(study: Study, propensity: Propensity) -> Floats:
    """(n,): inverse-probability weights that sum to 1 over the treated, and to -1 over the controls."""
    inverse = propensity.inverse_weights
    control, treated = (own / (own @ inverse) for own in study.arm_weights)
    treated -= control
    treated *= inverse
    return treated


def weighting(study: Study, propensity: Propensity, balancing: Floats) -> Solved:
    return _weighted_contrast(study, propensity, balancing, study.design.y)


def regression(study: Study, propensity: Propensity) -> Solved:
    """Among the treated, m1 has the mean of y, and so need not be fitted."""
    control, control_step = _arm_residuals(study, propensity, CONTROL)
    if study.on_treated:
        estimate, influence = _mean(study.shares, control)
        return Solved(estimate, influence - control_step.influence(study.shares))
    treated, treated_step = _arm_residuals(study, propensity, TREATED)
    estimate, influence = _mean(study.shares, control - treated)
    return Solved(estimate, influence + treated_step.influence(study.shares) - control_step.influence(study.shares))


def doubly_robust(study: Study, propensity: Propensity, balancing: Floats) -> Solved:
    control, control_step = _arm_residuals(study, propensity, CONTROL)
    if study.on_treated:
        estimate, influence = _weighted_contrast(study, propensity, balancing, control)
        return Solved(estimate, influence - control_step.influence(balancing))
    treated, treated_step = _arm_residuals(study, propensity, TREATED)
    shares = study.shares
    treated_weights = study.dummy * propensity.inverse_weights
    control_weights = propensity.inverse_weights - treated_weights
    correction = treated_weights * treated - control_weights * control
    # The residuals differ by m1 - m0.
    estimate, influence = _mean(shares, control - treated + correction)
    influence += propensity.step.influence(shares * correction * propensity.log_slopes)
    influence += treated_step.influence(shares * (1 - treated_weights))
    influence -= control_step.influence(shares * (1 - control_weights))
    return Solved(estimate, influence)


def _mean(shares: Floats, values: Floats) -> Solved:
    estimate = float(shares @ values)
    return Solved(estimate, shares * (values - estimate))


def _weighted_contrast(study: Study, propensity: Propensity, balancing: Floats, values: Floats) -> Solved:
    # The weights sum to one only to rounding, which a large level would magnify.
    values = values - values[0]
    treated = float((balancing * study.dummy) @ values)
    estimate = float(balancing @ values)
    influence = balancing * (values - np.where(study.members[TREATED], treated, treated - estimate))
    return Solved(estimate, influence + propensity.step.influence(influence * propensity.log_slopes))


def _arm_residuals(study: Study, propensity: Propensity, arm: int) -> tuple[Floats, FirstStep]:
    """y - m in the rows of both arms, where m is least squares within one."""
    columns = propensity.kept
    study.require_rows(arm, len(columns) + 1, "its regression", "Add rows, or use fewer covariates.")
    solution = study.factored[arm].solve(columns)
    if len(solution.kept) < len(columns):
        lost = listing(study.design.terms[column] for column in np.delete(columns, solution.kept))
        raise NotIdentified(
            f"Among the {ARM_NAMES[arm]} rows, {lost} is constant or collinear with other covariates, so their "
            "regression says nothing of some rows of the other arm. Remove or merge those terms, or set trim.",
            field="covariates",
        )
    return solution.residuals, regression_step(solution, study.arm_weights[arm])
