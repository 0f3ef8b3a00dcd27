"""Event studies by regression on dummies, beside effects for entities and periods."""

import dataclasses
import math

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.causal.adoption import Adoption
from estimators.causal.cells import Cells
from estimators.causal.fields import unidentified_effect
from estimators.core.linear.fit import LinearFit, fit_linear
from estimators.data.groups import factorize, shared
from estimators.errors import NotIdentified
from estimators.formula.design import DOUBLE_ROUNDING, Design
from estimators.runtime.budget import check_size


def dummy_regression(design: Design, adoption: Adoption, by_cohort: bool) -> tuple[Cells, LinearFit, Floats]:
    """A dummy for each event time or, `by_cohort`, for each cell (Sun and Abraham, 2021).

    The design holds the covariates, the outcome and both effects. The combinations (Q + c, k) of the coefficients give
    the averages of `Cells.names`, with each cell at the weight of its rows, and then the c covariates.
    """
    cells, row_cells = _cells(adoption, by_cohort)
    cell_count, estimated = len(cells.slots), cells.estimated
    weights = None if design.weights is None else shared(design.weights)
    shares = cells.shares(np.bincount(row_cells, weights, cell_count + 1)[:-1].astype(np.float64))
    # Each cell's dummy, and -1 for a base cell and for the rows never treated.
    dummies = np.full(cell_count + 1, -1)
    own = np.arange(estimated.sum()) if by_cohort else np.searchsorted(cells.event_times, cells.events[estimated])
    dummies[:-1][estimated], count = own, int(own.max()) + 1
    names = np.empty(count, dtype=object)
    names[own] = [f"event[{event}]" for event in cells.events[estimated]]
    fit = fit_linear(_with_dummies(design, dummies[row_cells], tuple(names)))
    if not np.isin(np.arange(count), fit.solution.kept).all():
        lost = np.setdiff1d(np.arange(count), fit.solution.kept)[0]
        raise _collinear(adoption, names[lost], int(np.argmax(dummies[row_cells] == lost)))
    if (fit.solution.entangled < count).any():
        raise unidentified_effect(fit, "the dummies for event time", "A trend for each entity is such a covariate.")
    combinations = np.zeros((len(shares) + design.regressors, count + design.regressors))
    np.add.at(combinations[: len(shares)].T, own, shares[:, estimated].T)
    combinations[len(shares) :, count:] = np.eye(design.regressors)
    return cells, fit, combinations


def _cells(adoption: Adoption, by_cohort: bool) -> tuple[Cells, Ints]:
    """The cells that have rows, and each row's cell; the rows never treated come after the last."""
    width, never = len(adoption.periods), adoption.never
    keys = np.minimum(adoption.row_cohorts * width + adoption.slots, never * width)
    row_cells, distinct = factorize(keys.astype(np.float64))
    cohorts, slots = np.divmod(distinct[:-1].astype(np.int64), width)
    events = adoption.periods[slots] - adoption.starts[cohorts]
    # Dummies that cohorts share need a base that they share: the last event time seen before treatment.
    groups = cohorts if by_cohort else np.zeros_like(cohorts)
    latest = np.full(never, np.iinfo(np.int64).min)
    np.maximum.at(latest, groups[events < 0], events[events < 0])
    return Cells(adoption, cohorts, slots, events != latest[groups]), row_cells


def _with_dummies(design: Design, dummies: Ints, names: tuple[str, ...]) -> Design:
    """The dummies go first, so that a collinearity among them alone is told from one with the covariates."""
    count, (*batch, width, rows) = len(names), design.matrix.shape
    check_size(count + width, math.prod(batch) * rows)
    matrix, marked = np.zeros((*batch, count + width, rows)), np.flatnonzero(dummies >= 0)
    matrix[..., dummies[marked], marked] = 1
    matrix[..., count:, :] = design.matrix
    return dataclasses.replace(
        design,
        matrix=matrix,
        names=(*names, *design.names),
        rounding=np.concatenate((np.full(count, DOUBLE_ROUNDING), design.rounding)),
        exogenous=count + design.regressors,
        regressors=count + design.regressors,
    )


def _collinear(adoption: Adoption, name: str, position: int) -> NotIdentified:
    """With one dummy dropped, the others would be measured against it without saying so."""
    seen = np.bincount(adoption.slots[adoption.row_cohorts == adoption.never], minlength=len(adoption.periods))
    row = adoption.sample.row_number(position)
    cause = (
        "its entities are not linked to their base period"
        if seen.all()
        else f"no entity that is never treated is seen in {adoption.period_name(int(np.argmin(seen)))}"
    )
    return NotIdentified(
        f"The dummy for {name} of '{adoption.name}' (row {row}) is collinear with the effects: {cause}. "
        "Leave those rows out with where, or use method 'callaway_santanna'.",
        field="first_treated",
        column=adoption.name,
        row=row,
    )
