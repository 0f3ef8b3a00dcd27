"""Callaway and Sant'Anna's cells where each period has new rows.

With covariates, a cell is Sant'Anna and Zhao's (2020) locally efficient estimator. One logit serves both periods, and
each group has a regression in each. A period's gap is that of the two regressions at the cohort's mean covariates,
less the controls' mean residual under their odds of treatment.
"""

from collections.abc import Iterator

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.causal.cells import Cells
from estimators.causal.comparison import Comparison, NoOverlap, Propensity, compare
from estimators.causal.layout import CellEffect, Layout
from estimators.core.algebra.least_squares import Factored
from estimators.errors import Separation, listing
from estimators.lazy import lazy
from estimators.runtime.budget import check_deadline, check_size


class _NoRegression(Exception):
    """Some rows do not determine their regression at the cohort's mean covariates."""


class CrossSections(Layout):
    @lazy
    def order(self) -> Ints:
        """By cohort, and within one by period."""
        return np.argsort(self.adoption.row_cells, kind="stable")

    def unit_weights(self) -> Floats:
        return np.ones(len(self.order)) if self.design.weights is None else self.design.weights[self.order]

    def comparable(self, cohort: int, slot: int) -> bool:
        sizes = self._sizes[:, [slot, self.bases[cohort]]]
        return bool(sizes[cohort].all() and sizes[self._controls(cohort, slot)].any(axis=0).all())

    def effects(self, cells: Cells) -> Iterator[CellEffect]:
        for cell in np.flatnonzero(cells.estimated).tolist():
            check_deadline()
            cohort, slot = int(cells.cohorts[cell]), int(cells.slots[cell])
            groups = [cohort], self._controls(cohort, slot)
            parts = [self._places(group, period) for group in groups for period in (slot, int(self.bases[cohort]))]
            members, cuts = np.concatenate(parts), np.cumsum([0, *map(len, parts)]).tolist()
            rows = self.order[members]
            try:
                comparison = compare(self.design, cuts[2], rows)
                estimate, influence = _effect(comparison, self.design.y[rows], cuts)
            except NoOverlap:
                raise self.no_overlap(cohort, slot) from None
            except _NoRegression:
                raise self._no_regression(cohort, slot) from None
            yield CellEffect(cell, estimate, members, influence, comparison)

    @lazy
    def _sizes(self) -> Ints:
        """(C + 1, T): the rows of each cohort in each period."""
        cohorts, periods = self.adoption.never + 1, len(self.adoption.periods)
        check_size(cohorts, periods)
        return np.bincount(self.adoption.row_cells, minlength=cohorts * periods).reshape(cohorts, periods)

    @lazy
    def _ends(self) -> Ints:
        return np.cumsum(self._sizes).reshape(self._sizes.shape)

    def _controls(self, cohort: int, slot: int) -> list[int]:
        return [other for other in range(self.first_control(cohort, slot), self.adoption.never + 1) if other != cohort]

    def _places(self, cohorts: list[int], slot: int) -> Ints:
        ends, sizes = self._ends[cohorts, slot], self._sizes[cohorts, slot]
        return np.concatenate([np.arange(end - size, end) for end, size in zip(ends, sizes, strict=True)])

    def _no_regression(self, cohort: int, slot: int) -> Separation:
        adoption = self.adoption
        return Separation(
            f"In {adoption.period_name(slot)} or {adoption.period_name(int(self.bases[cohort]))}, cohort "
            f"{adoption.labels[cohort]} or its controls lack values of {listing(self.design.terms[1:])} that the "
            "cohort has in the other period. Use fewer or coarser covariates.",
            field="covariates",
        )


def _effect(comparison: Comparison, outcome: Floats, cuts: list[int]) -> tuple[float, Floats]:
    """The effect and each row's influence. `cuts` part the rows: the cohort in the period and in the base, and then
    the controls in each."""
    estimate, influence = 0.0, np.zeros(len(outcome))
    for sign, period in ((1, 0), (-1, 1)):
        treated, controls = slice(*cuts[period : period + 2]), slice(*cuts[period + 2 : period + 4])
        gap, own = _gap(comparison, outcome, treated, controls)
        estimate += sign * gap
        influence += sign * own
    return estimate, influence


def _gap(comparison: Comparison, outcome: Floats, treated: slice, controls: slice) -> tuple[float, Floats]:
    """Between the cohort and its controls in one period."""
    propensity, influence = comparison.propensity, np.zeros(len(outcome))
    if not comparison.shares[controls].any():
        raise NoOverlap
    odds = comparison.shares[controls] / comparison.shares[controls].sum()
    if propensity is None:
        shares = comparison.shares[treated] / comparison.shares[treated].sum()
        own, other = shares @ outcome[treated], odds @ outcome[controls]
        influence[treated], influence[controls] = shares * (outcome[treated] - own), odds * (other - outcome[controls])
        return float(own - other), influence
    x, cohort = propensity.x, slice(comparison.treated)
    mean = x[:, cohort] @ comparison.shares[cohort]
    own_slopes, own_residuals, own_bread = _regression(propensity, comparison.weights, outcome, treated, mean)
    slopes, residuals, bread = _regression(propensity, comparison.weights, outcome, controls, mean)
    gaps, correction = (own_slopes - slopes) @ x[:, cohort], odds @ residuals
    gap = comparison.shares[cohort] @ gaps
    direct = odds * (correction - residuals)
    influence[cohort] = comparison.shares[cohort] * (gaps - gap)
    influence[controls] = direct
    # What remains comes through the two regressions, and through the odds.
    imbalance = mean - x[:, controls] @ odds
    influence[treated] += comparison.weights[treated] * own_residuals * (mean @ own_bread @ x[:, treated])
    influence[controls] -= comparison.weights[controls] * residuals * (imbalance @ bread @ x[:, controls])
    influence += propensity.scores * (x[:, controls] @ direct @ propensity.basis @ propensity.basis.T @ x)
    return float(gap - correction), influence


def _regression(
    propensity: Propensity, weights: Floats, outcome: Floats, rows: slice, mean: Floats
) -> tuple[Floats, Floats, Floats]:
    """Its coefficients, residuals and (X'WX)^-1. It must determine a prediction at `mean`."""
    x, rounding = propensity.x, np.append(propensity.rounding, 0)
    matrix = np.vstack((x[:, rows], outcome[rows]))
    solution = Factored(matrix, weights[rows], constant=True, rounding=rounding).solve(range(len(x)))
    if (np.abs(mean @ solution.aliases) > 1e-6 * np.abs(x).max(axis=1) @ np.abs(solution.aliases)).any():
        raise _NoRegression
    return solution.coefficients, solution.residuals, solution.basis @ solution.basis.T
