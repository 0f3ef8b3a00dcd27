"""Fitting a linear design: absorb the effects, solve (with instruments if it has any), and form the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.absorb import Absorbed, Absorber, Effects
from estimators.core.algebra.least_squares import Factored, Lengths, Solution, Underidentified
from estimators.core.algebra.trends import Trends
from estimators.core.inference.covariance import Inference, infer
from estimators.core.inference.scores import Scores
from estimators.core.linear.leave_one_out import refitted_changes
from estimators.core.spec import Vcov
from estimators.errors import NotIdentified, TooFewObservations, listing
from estimators.formula.design import Design
from estimators.formula.syntax import label
from estimators.lazy import lazy
from estimators.notes import PERFECT_FIT, Note, appended, counted


class AbsorbedTrends(NamedTuple):
    """The `amounts` (..., p, G) that each slope took from the columns."""

    solver: Trends
    amounts: Sequence[Floats]


@dataclass(frozen=True)
class LinearFit:
    """`factored` holds all the design's columns, after absorbing. `parameters` counts absorbed effects too."""

    design: Design
    factored: Factored
    solution: Solution
    parameters: int
    absorber: Absorber | None
    absorbed: Absorbed | None
    trends: AbsorbedTrends | None = None
    # Whether solving its design anew gives the same estimator, as the jackknife needs.
    refittable: bool = True

    @property
    def df_residual(self) -> int:
        return self.design.nobs - self.parameters

    @property
    def values(self) -> Floats:
        """The coefficients, NaN where a column was dropped."""
        return with_gaps(self.solution)

    @lazy
    def sigma(self) -> Floats:
        return np.sqrt(self.solution.ssr / self.df_residual)

    def scores(self, *, residuals: bool = True) -> Scores:
        """Classical errors need no residuals, which saves a pass over the rows."""
        solution = self.solution
        return Scores(
            view=solution.instruments,
            multipliers=solution.residuals if residuals else None,
            whitener=solution.whitener,
            basis=solution.basis,
            parameters=self.parameters,
            sigma=np.where(solution.perfect, np.nan, self.sigma),
            linear=True,
            trends=None if self.trends is None else self.trends.solver,
            refit=partial(refitted_changes, self.design, solution, _solve) if self.refittable else None,
        )

    def infer(self, kind: Vcov, lags: int | None = None) -> Inference:
        return infer(
            self.design.terms, self.values, self.scores(residuals=kind != "classical"), self.design, kind, lags
        )

    @property
    def notes(self) -> list[Note]:
        design, solution = self.design, self.solution
        notes = [*design.notes, *rank_notes(design, solution)]
        if solution.perfect.any():
            notes.append(PERFECT_FIT)
        if _lags_beside_entities(design):
            message = (
                "A lagged outcome beside entity effects is biased when there are few periods (Nickell bias). "
                "panel/dynamic is not."
            )
            notes.append(Note("dynamic_panel_bias", message))
        return notes


def fit_linear(design: Design, before: Lengths | None = None) -> LinearFit:
    """`before` gives the columns' lengths before the caller's own transform, such as differencing, shrank them."""
    factored, absorber, absorbed, trends = factor_design(design, before)
    parameters = 0 if absorber is None else absorber.effects.parameters
    parameters += 0 if trends is None else trends.solver.parameters
    try:
        solution = factored.solve(range(design.regressors), instruments=instrument_columns(design))
    except Underidentified as error:
        check_observations(design, design.regressors + parameters)
        raise _not_identified(design, factored, error) from None
    parameters += len(solution.kept)
    check_observations(design, parameters)
    return LinearFit(design, factored, solution, parameters, absorber, absorbed, trends)


def factor_design(
    design: Design, before: Lengths | None = None
) -> tuple[Factored, Absorber | None, Absorbed | None, AbsorbedTrends | None]:
    matrix, absorber, absorbed, trends = design.matrix, None, None, None
    if design.effects:
        absorber = Effects(design.effects).weighted(design.weights)
        if design.trends:
            solver = Trends(absorber, design.trends)
            absorbed, amounts = solver.absorb(matrix)
            trends = AbsorbedTrends(solver, amounts)
        else:
            absorbed = absorber.absorb(matrix)
        matrix, before = absorbed.matrix, before or absorbed.before
    factored = Factored(matrix, design.weights, constant=design.constant, rounding=design.rounding, before=before)
    return factored, absorber, absorbed, trends


def _solve(design: Design) -> Solution:
    return factor_design(design)[0].solve(range(design.regressors), instruments=instrument_columns(design))


def instrument_columns(design: Design) -> list[int] | None:
    """The exogenous regressors and the excluded instruments; None if no regressor is endogenous."""
    if design.exogenous == design.regressors:
        return None
    return [*range(design.exogenous), *range(design.regressors, design.matrix.shape[-2] - 1)]


def check_observations(design: Design, parameters: int) -> None:
    if design.nobs <= parameters:
        wanted = max(parameters, design.regressors)
        causes = appended(design.sample.notes)
        raise TooFewObservations(
            f"The model has {counted(wanted, 'parameter')} and {counted(design.nobs, 'usable row')}.{causes} "
            "Add rows or remove terms, so that there are more rows than parameters."
        )


def with_gaps(solution: Solution) -> Floats:
    if len(solution.kept) == solution.coefficients.shape[-1]:
        return solution.coefficients
    values = np.full(solution.coefficients.shape, np.nan)
    values[..., solution.kept] = solution.coefficients[..., solution.kept]
    return values


def rank_notes(design: Design, solution: Solution) -> list[Note]:
    notes = []
    if len(solution.kept) < design.regressors:
        kept = set(solution.kept.tolist())
        dropped = listing(name for position, name in enumerate(design.terms) if position not in kept)
        others = "earlier terms"
        if design.effects:
            others += f" or the effects of {listing(design.absorbed)}"
        message = f"Dropped {dropped}: collinear with {others}."
        if len(solution.entangled):
            names = listing(design.terms[position] for position in solution.entangled)
            message += f" The estimates of {names} take up what was dropped, and would differ if another term went."
        notes.append(Note("collinear", message))
    if len(solution.ill_conditioned):
        names = listing(design.terms[position] for position in solution.ill_conditioned)
        message = f"Nearly collinear with earlier terms: {names}. Estimates are sensitive to rounding in the data."
        notes.append(Note("ill_conditioned", message))
    return notes


def _lags_beside_entities(design: Design) -> bool:
    """A lagged outcome is no valid instrument either, once each entity's mean is taken out."""
    formula, entity = design.formula, design.sample.spec.entity
    if entity is None:
        return False
    dummies = [label(parts[0][0].node) for parts in design.encoding.columns if len(parts) == 1 and parts[0][0].levels]
    find = design.sample.table.find
    groups = {find(name) for name in (*dummies, *(effect.name for effect in design.effects))}
    return find(entity) in groups and formula.lags_outcome((*formula.terms, *formula.instruments), design.sample.table)


def _not_identified(design: Design, factored: Factored, error: Underidentified) -> NotIdentified:
    needed = design.regressors - design.exogenous
    usable = error.usable - len(factored.reduce(range(design.exogenous)).kept)
    if usable < needed:
        cause = (
            f"it has {counted(needed, 'endogenous regressor')} and {counted(usable, 'usable excluded instrument')} "
            "(one that is constant, or collinear with the others or the regressors, does not count)"
        )
    else:
        cause = f"the instruments do not move {listing(design.terms[position] for position in error.lost)} on its own"
    return NotIdentified(
        f"The equation for '{design.names[-1]}' is not identified: {cause}. Add an instrument.", field="formula"
    )
