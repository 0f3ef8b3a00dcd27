"""Callaway and Sant'Anna (2021): an effect for each cohort and period, each from a clean two-by-two comparison."""

from collections.abc import Iterator

import numpy as np

from estimators.causal.cells import Cells
from estimators.causal.influence import influence_inference
from estimators.causal.layout import Layout
from estimators.core.inference.covariance import Inference
from estimators.core.linear.entities import require_nested, require_one_place
from estimators.core.spec import Vcov
from estimators.errors import listing
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline, check_size


def group_time_effects(layout: Layout, kind: Vcov) -> tuple[Cells, Inference, list[Note]]:
    """The averages of `Cells.names`, with cells weighted by the size of their cohort, as R's did has them.

    The design holds an intercept, the covariates and the outcome. The units' influence allows for the estimated sizes.
    """
    design, adoption = layout.design, layout.adoption
    design.sample.table.require_single()
    cells = _cells(layout)
    for clusters in design.clusters:
        require_nested(design.sample, adoption.entities, clusters)
    if kind == "conley":
        require_one_place(design.sample, adoption.entities)
    weights = layout.unit_weights()
    sizes = np.add.reduceat(weights, layout.edges[: adoption.never + bool(adoption.counts[-1])])
    shares = cells.shares(sizes[cells.cohorts])
    check_size(len(shares), len(weights))
    effects, influence, dropped = np.zeros(len(cells.slots)), np.zeros((len(shares), len(weights))), set[str]()
    for cell, estimate, members, own, comparison in layout.effects(cells):
        effects[cell] = estimate
        for average in np.flatnonzero(shares[:, cell]):
            influence[average][members] += shares[average, cell] * own
        if comparison.propensity is not None:
            dropped.update(np.delete(design.terms, comparison.propensity.kept).tolist())
    values = shares @ effects
    # One more unit in a cohort moves an average toward that cohort's cells.
    pulls = shares * (effects - values[:, None]) / sizes[cells.cohorts]
    for cohort in np.unique(cells.cohorts):
        span = slice(*layout.edges[cohort : cohort + 2])
        influence[:, span] += pulls[:, cells.cohorts == cohort].sum(axis=1, keepdims=True) * weights[span]
    rows = adoption.entities.examples[layout.order]
    inference = influence_inference(cells.names, values, influence, rows, design, adoption, kind)
    return cells, inference, [*layout.notes(), *_notes(cells, dropped)]


def _cells(layout: Layout) -> Cells:
    """Those with both treated units and controls."""
    adoption, found = layout.adoption, []
    check_size(adoption.never, len(adoption.periods))
    for cohort in range(adoption.never):
        slots = []
        for slot in range(len(adoption.periods)):
            check_deadline()
            if layout.comparable(cohort, slot):
                slots.append(slot)
        # The base period alone compares nothing.
        if len(slots) > 1:
            found += [(cohort, slot) for slot in slots]
    cohorts, places = np.array(found, dtype=np.int64).reshape(-1, 2).T
    return Cells(adoption, cohorts, places, places != layout.bases[cohorts], base=(-1 - adoption.anticipation,))


def _notes(cells: Cells, dropped: set[str]) -> Iterator[Note]:
    adoption = cells.adoption
    present = np.zeros((adoption.never, len(adoption.periods)), dtype=bool)
    present[cells.cohorts, cells.slots] = True
    if not present.all():
        cohort, slot = np.argwhere(~present)[0]
        message = (
            f"Left out {counted(np.count_nonzero(~present), 'cell')} with no control or no treated entity to compare, "
            f"such as cohort {adoption.labels[cohort]} of '{adoption.name}' in {adoption.period_name(slot)}."
        )
        yield Note("cells_omitted", message)
    if dropped:
        yield Note("collinear", f"Dropped {listing(sorted(dropped))} in cells where constant or collinear.")
