"""Callaway and Sant'Anna's cells in a panel: each compares the entities' changes since the base."""

from collections.abc import Iterator

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.causal.cells import Cells
from estimators.causal.comparison import NoOverlap, compare
from estimators.causal.layout import CellEffect, Layout
from estimators.data.groups import Groups
from estimators.errors import blame
from estimators.lazy import lazy
from estimators.notes import Note
from estimators.runtime.budget import check_deadline, check_size


class Changes(Layout):
    @lazy
    def rows(self) -> Ints:
        """(T, G): the design's row for each period and entity, or -1."""
        adoption, entities = self.adoption, self.adoption.entities
        check_size(len(adoption.periods), entities.count)
        place = np.empty(entities.count, dtype=np.int64)
        place[self.order] = np.arange(entities.count)
        rows = np.full((len(adoption.periods), entities.count), -1)
        rows[adoption.slots, place[entities.codes]] = np.arange(len(entities.codes))
        if np.count_nonzero(rows >= 0) < len(entities.codes):
            with blame("time"):
                self.design.sample.timeline.order  # noqa: B018  (raises, naming the repeated pair)
        return rows

    @property
    def balanced(self) -> bool:
        return self.rows.size == len(self.adoption.slots)

    def unit_weights(self) -> Floats:
        """An entity's weight when it is first seen."""
        count = len(self.order)
        if self.design.weights is None:
            return np.ones(count)
        return self.design.weights[self.rows[np.argmax(self.rows >= 0, axis=0), np.arange(count)]]

    def comparable(self, cohort: int, slot: int) -> bool:
        members, treated = self._compared(cohort, slot)
        return 0 < treated < len(members)

    def effects(self, cells: Cells) -> Iterator[CellEffect]:
        """Weights and covariates are the earlier period's."""
        design, comparison, source = self.design, None, np.empty(0, dtype=np.int64)
        for cell in np.flatnonzero(cells.estimated).tolist():
            check_deadline()
            cohort, slot = int(cells.cohorts[cell]), int(cells.slots[cell])
            base = int(self.bases[cohort])
            members, treated = self._compared(cohort, slot)
            rows, base_rows = self.rows[slot][members], self.rows[base][members]
            earlier = rows if slot < base else base_rows
            # A cohort's later cells mostly have the same rows in the base period, and so the same propensity score.
            if comparison is None or comparison.treated != treated or not np.array_equal(earlier, source):
                try:
                    comparison, source = compare(design, treated, earlier), earlier
                except NoOverlap:
                    raise self.no_overlap(cohort, min(slot, base)) from None
            estimate, influence = comparison.effect(design.y[rows] - design.y[base_rows])
            yield CellEffect(cell, estimate, members, influence, comparison)

    def support(self, cells: Cells, units: Groups) -> Ints:
        """An entity counts only where it is seen in its base period too."""
        unit_codes = units.codes[self.adoption.entities.examples[self.order]]
        behind = np.zeros((len(cells.leads), units.count), dtype=bool)
        for cell in np.flatnonzero(cells.estimated & np.isin(cells.events, cells.leads)).tolist():
            cohort = int(cells.cohorts[cell])
            own = self._seen(cohort, int(cells.slots[cell]), np.arange(*self.edges[cohort : cohort + 2]))
            behind[np.searchsorted(cells.leads, cells.events[cell]), unit_codes[own]] = True
        return np.asarray(behind.sum(axis=1))

    def notes(self) -> list[Note]:
        if self.balanced:
            return []
        example, _ = self.adoption.example(self.adoption.entities.sizes < len(self.adoption.periods))
        message = f"Some entities miss periods, such as {example}. Each cell uses those seen in both its periods."
        return [Note("unbalanced_panel", message)]

    def _compared(self, cohort: int, slot: int) -> tuple[Ints, int]:
        """The entities of a cell's comparison, and how many of them are treated."""
        edges, first = self.edges, self.first_control(cohort, slot)
        own = self._seen(cohort, slot, np.arange(edges[cohort], edges[cohort + 1]))
        others = self._seen(
            cohort, slot, np.r_[edges[first] : edges[cohort], edges[max(first, cohort + 1)] : edges[-1]]
        )
        return np.concatenate((own, others)), len(own)

    def _seen(self, cohort: int, slot: int, entities: Ints) -> Ints:
        """Those that have a row in both periods of the cell."""
        if self.balanced:
            return entities
        return entities[(self.rows[slot, entities] >= 0) & (self.rows[self.bases[cohort], entities] >= 0)]
