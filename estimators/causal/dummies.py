"""Event studies by regression on dummies, beside intercepts for entities and periods."""

import dataclasses
import math

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.causal.adoption import Adoption
from estimators.causal.cells import Cells, observed_cells
from estimators.causal.event_spec import EventStudySpec
from estimators.causal.fields import unidentified_effect
from estimators.core.linear.fit import LinearFit, fit_linear
from estimators.data.groups import Groups, shared
from estimators.errors import NotIdentified, listing
from estimators.formula.design import DOUBLE_ROUNDING, Design
from estimators.formula.syntax import as_names
from estimators.runtime.budget import check_size

_TRENDS = (
    "A trend for each entity or cohort can stand in for any straight path of effects, unless base has two periods."
)


def dummy_regression(design: Design, adoption: Adoption, spec: EventStudySpec) -> tuple[Cells, LinearFit, Floats]:
    """A dummy for each event time or, under Sun and Abraham (2021), for each cohort at each.

    The design holds the covariates, the outcome and what is absorbed. The combinations (Q + c, k) of the coefficients
    give the averages of `Cells.names`, with each cell at the weight of its rows, and then the c covariates.
    """
    cells, by_cell = _cells(adoption, spec)
    estimated, weights = cells.estimated, None if design.weights is None else shared(design.weights)
    shares = cells.shares(by_cell.totals(weights)[: len(estimated)])
    keys = np.searchsorted(cells.event_times, cells.events[estimated])
    if spec.method == "sun_abraham":
        keys += cells.cohorts[estimated] * len(cells.event_times)
    _, firsts, own = np.unique(keys, return_index=True, return_inverse=True)
    names, count = tuple(f"event[{event}]" for event in cells.events[estimated][firsts]), len(firsts)
    # Each cell's dummy, and -1 for a base cell and for the rows never treated.
    dummies = np.full(by_cell.count, -1)
    dummies[np.flatnonzero(estimated)] = own
    fit = fit_linear(_with_dummies(design, dummies[by_cell.codes], names))
    if (lost := np.setdiff1d(np.arange(count), fit.solution.kept)).size:
        raise _collinear(adoption, spec, names[lost[0]], int(np.argmax(dummies[by_cell.codes] == lost[0])))
    if (fit.solution.entangled < count).any():
        raise unidentified_effect(fit, "the dummies for event time", _TRENDS)
    combinations = np.zeros((len(shares) + design.regressors, count + design.regressors))
    np.add.at(combinations[: len(shares)].T, own, shares[:, estimated].T)
    combinations[len(shares) :, count:] = np.eye(design.regressors)
    return cells, fit, combinations


def _cells(adoption: Adoption, spec: EventStudySpec) -> tuple[Cells, Groups]:
    """The cells that have rows, and the rows by cell."""
    cohorts, slots, by_cell = observed_cells(adoption)
    cells = Cells(adoption, cohorts, slots, np.ones(len(slots), dtype=bool), spec.bases, spec.ends)
    # Dummies that cohorts share need a base that they share.
    groups = cohorts if spec.method == "sun_abraham" else np.zeros_like(cohorts)
    base = np.isin(cells.events, spec.bases)
    for group in np.setdiff1d(groups, groups[base]).tolist():
        earlier = (groups == group) & (cells.events < spec.bases[-1])
        if not earlier.any():
            raise _no_base(cells, group if spec.method == "sun_abraham" else None)
        base |= earlier & (cells.events == cells.events[earlier].max())
    return dataclasses.replace(cells, estimated=~base), by_cell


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


def _no_base(cells: Cells, cohort: int | None) -> NotIdentified:
    adoption = cells.adoption
    earliest = (cells.events if cohort is None else cells.events[cells.cohorts == cohort]).min()
    who = "No cohort is" if cohort is None else f"Cohort {adoption.labels[cohort]} of '{adoption.name}' is not"
    return NotIdentified(
        f"{who} seen at event time {cells.base[-1]} or before, and so has no base: its rows begin at {earliest}. "
        "Give a later base, or leave that cohort out with where.",
        field="base",
    )


def _collinear(adoption: Adoption, spec: EventStudySpec, name: str, position: int) -> NotIdentified:
    """With one dummy dropped, the others would be measured against it without saying so."""
    seen = np.bincount(adoption.slots[adoption.row_cohorts == adoption.never], minlength=len(adoption.periods))
    row, field = adoption.sample.row_number(position), adoption.field
    mend = "Leave those rows out with where, or use method 'callaway_santanna'."
    if not seen.all():
        cause = f"no entity that is never treated is seen in {adoption.period_name(int(np.argmin(seen)))}"
    elif spec.absorb:
        field, cause = "absorb", f"{listing(as_names(spec.absorb))} can stand in for it"
        needs = "Each absorbed level needs controls beside its treated rows."
        mend = f"{_TRENDS if any('[' in text for text in as_names(spec.absorb)) else needs} Absorb less."
    else:
        cause = "its entities are not linked to their base period"
    return NotIdentified(
        f"The dummy for {name} of '{adoption.name}' (row {row}) is collinear with what is absorbed: {cause}. {mend}",
        field=field,
        column=adoption.name,
        row=row,
    )
