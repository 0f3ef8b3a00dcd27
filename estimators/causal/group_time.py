"""Callaway and Sant'Anna (2021): an effect for each cohort and period, each from a clean two-by-two comparison."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.causal.adoption import Adoption
from estimators.causal.cells import Cells
from estimators.causal.comparison import Comparison, NoOverlap
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.inference.covariance import Inference
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.few_clusters import FEW_CLUSTERS
from estimators.core.linear.entities import require_nested
from estimators.core.records import VcovInfo
from estimators.data.column import largest_magnitude
from estimators.data.groups import Groups
from estimators.errors import Separation, blame, listing
from estimators.formula.design import Design
from estimators.lazy import lazy
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline, check_size


@dataclass(frozen=True)
class _Grid:
    """`rows` (T, G) is the design's row for each period and entity, or -1.

    Entities stand in `order` of cohort, and cohort c runs from `edges[c]` to `edges[c + 1]`.
    """

    design: Design
    adoption: Adoption
    not_yet: bool
    order: Ints
    edges: Ints
    rows: Ints

    @classmethod
    def of(cls, design: Design, adoption: Adoption, not_yet: bool) -> "_Grid":
        entities = adoption.entities
        check_size(len(adoption.periods), entities.count)
        order, place = np.argsort(adoption.cohorts, kind="stable"), np.empty(entities.count, dtype=np.int64)
        place[order] = np.arange(entities.count)
        rows = np.full((len(adoption.periods), entities.count), -1)
        rows[adoption.slots, place[entities.codes]] = np.arange(len(entities.codes))
        if np.count_nonzero(rows >= 0) < len(entities.codes):
            with blame("time"):
                design.sample.timeline.order  # noqa: B018  (raises, naming the repeated pair)
        return cls(design, adoption, not_yet, order, np.append(0, np.cumsum(adoption.counts)), rows)

    @property
    def balanced(self) -> bool:
        return self.rows.size == len(self.adoption.slots)

    @lazy
    def bases(self) -> Ints:
        """Each cohort's base: the slot of the last period before its start."""
        return np.searchsorted(self.adoption.periods, self.adoption.starts) - 1

    def compared(self, cohort: int, slot: int) -> tuple[Ints, int]:
        """The entities of a cell's comparison that are seen in both its periods, and how many of them are treated."""
        adoption, edges, base, first = self.adoption, self.edges, self.bases[cohort], self.adoption.never
        if self.not_yet:
            first = int(np.searchsorted(adoption.starts, adoption.periods[max(slot, base)], side="right"))
        # The controls are every cohort from the first untreated one on, but for the cell's own.
        own = np.arange(edges[cohort], edges[cohort + 1])
        others = np.r_[edges[first] : edges[cohort], edges[max(first, cohort + 1)] : edges[-1]]
        if not self.balanced:
            own, others = (part[(self.rows[slot, part] >= 0) & (self.rows[base, part] >= 0)] for part in (own, others))
        return np.concatenate((own, others)), len(own)


def group_time_effects(design: Design, adoption: Adoption, not_yet: bool) -> tuple[Cells, Inference]:
    """The averages of `Cells.names`, with cells weighted by the size of their cohort, as R's did has them.

    The design holds an intercept, the covariates and the outcome. The covariance sums each cluster's influence, which
    allows for the estimated sizes. It has no small-sample factor, and inference is normal.
    """
    design.sample.table.require_single()
    grid = _Grid.of(design, adoption, not_yet)
    cells, clusters = _cells(grid), _entity_clusters(design, adoption.entities)
    weights = _entity_weights(grid)
    sizes = np.add.reduceat(weights, grid.edges[: adoption.never + bool(adoption.counts[-1])])
    shares = cells.shares(sizes[cells.cohorts])
    check_size(len(shares), len(weights))
    effects, influence, dropped = np.zeros(len(cells.slots)), np.zeros((len(shares), len(weights))), set[str]()
    for cell, members, comparison, changes in _comparisons(grid, cells):
        effects[cell], own = comparison.effect(changes)
        for average in np.flatnonzero(shares[:, cell]):
            influence[average][members] += shares[average, cell] * own
        if comparison.propensity is not None:
            dropped.update(np.delete(design.terms, comparison.propensity.kept).tolist())
    values = shares @ effects
    # One more entity in a cohort moves an average toward that cohort's cells.
    pulls = shares * (effects - values[:, None]) / sizes[cells.cohorts]
    for cohort in np.unique(cells.cohorts):
        span = slice(*grid.edges[cohort : cohort + 2])
        influence[:, span] += pulls[:, cells.cohorts == cohort].sum(axis=1, keepdims=True) * weights[span]
    if clusters.count < len(weights):
        influence = View.of(influence).group_sums(clusters.take(grid.order))
    # Beside this yardstick, an error that is only the outcome's rounding counts as none.
    reference = 1e-7 * (largest_magnitude(design.y) or 1.0) * np.eye(len(values))
    estimates = Estimates(cells.names, values, triangle(View.of(influence)), reference=reference)
    info = VcovInfo(type="cluster", df=math.inf, clusters={clusters.name: clusters.count})
    return cells, Inference(estimates, info, tuple(_notes(grid, cells, clusters, dropped)))


def _cells(grid: _Grid) -> Cells:
    """Those with both treated entities and controls."""
    adoption, found = grid.adoption, []
    check_size(adoption.never, len(adoption.periods))
    for cohort in range(adoption.never):
        slots = []
        for slot in range(len(adoption.periods)):
            check_deadline()
            members, treated = grid.compared(cohort, slot)
            if 0 < treated < len(members):
                slots.append(slot)
        # The base period alone compares nothing.
        if len(slots) > 1:
            found += [(cohort, slot) for slot in slots]
    cohorts, places = np.array(found, dtype=np.int64).reshape(-1, 2).T
    return Cells(adoption, cohorts, places, places != grid.bases[cohorts])


def _entity_clusters(design: Design, entities: Groups) -> Groups:
    """The cluster of each entity."""
    require_nested(design.sample, entities, design.clusters[0])
    return design.clusters[0].take(entities.examples)


def _entity_weights(grid: _Grid) -> Floats:
    """(G,): what each entity adds to its cohort's size, which is its weight when first seen."""
    count = len(grid.order)
    if grid.design.weights is None:
        return np.ones(count)
    return grid.design.weights[grid.rows[np.argmax(grid.rows >= 0, axis=0), np.arange(count)]]


def _comparisons(grid: _Grid, cells: Cells) -> Iterator[tuple[int, Ints, Comparison, Floats]]:
    """Each cell, its entities, their comparison and their changes. Weights and covariates are the earlier period's."""
    design, comparison, source = grid.design, None, np.empty(0, dtype=np.int64)
    for cell in np.flatnonzero(cells.estimated).tolist():
        check_deadline()
        cohort, slot = int(cells.cohorts[cell]), int(cells.slots[cell])
        base = int(grid.bases[cohort])
        members, treated = grid.compared(cohort, slot)
        rows, base_rows = grid.rows[slot][members], grid.rows[base][members]
        earlier = rows if slot < base else base_rows
        # A cohort's later cells mostly have the same rows in the base period, and so the same propensity score.
        if comparison is None or comparison.treated != treated or not np.array_equal(earlier, source):
            try:
                comparison, source = _compare(design, treated, earlier), earlier
            except NoOverlap:
                raise _no_overlap(grid, cohort, min(slot, base)) from None
        yield cell, members, comparison, design.y[rows] - design.y[base_rows]


def _compare(design: Design, treated: int, rows: Ints) -> Comparison:
    weights = np.ones(len(rows)) if design.weights is None else design.weights[rows]
    if design.regressors == 1:
        return Comparison.plain(treated, weights)
    return Comparison.adjusted(treated, weights, design.x.take(rows, axis=1), design.rounding[:-1])


def _no_overlap(grid: _Grid, cohort: int, slot: int) -> Separation:
    adoption = grid.adoption
    example, row = adoption.example(adoption.cohorts == cohort)
    return Separation(
        f"In {adoption.period_name(slot)}, the covariates {listing(grid.design.terms[1:])} leave some of cohort "
        f"{adoption.labels[cohort]}, the cohort of {example}, with too few comparable controls or none. "
        "Use fewer or coarser covariates, or leave those entities out with where.",
        field="covariates",
        row=row,
    )


def _notes(grid: _Grid, cells: Cells, clusters: Groups, dropped: set[str]) -> Iterator[Note]:
    adoption = grid.adoption
    if not grid.balanced:
        example, _ = adoption.example(adoption.entities.sizes < len(adoption.periods))
        message = f"Some entities miss periods, such as {example}. Each cell uses those seen in both its periods."
        yield Note("unbalanced_panel", message)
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
    if clusters.count < FEW_CLUSTERS:
        message = (
            f"'{clusters.name}' has only {clusters.count} clusters, so these errors tend to be too small. "
            "Use method 'sun_abraham' with vcov 'cluster_jackknife', or with the wild cluster bootstrap."
        )
        yield Note("few_clusters", message)
