"""Effects by cohort and period, and the averages of them that an event study reports."""

from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.causal.adoption import Adoption
from estimators.data.column import Column
from estimators.data.groups import Groups, factorize
from estimators.errors import NotIdentified
from estimators.lazy import lazy
from estimators.notes import Note
from estimators.runtime.budget import check_size


@dataclass(frozen=True)
class Cells:
    """A cell is a cohort in a period. Each array is (K,): `slots` are places among the observed periods.

    A cell that is not `estimated` is the base that its cohort is measured against, and has an effect of zero. It
    lies at an event time in `base` or, for a cohort that is not seen then, earlier. Event times beyond the `ends`
    count as those.
    """

    adoption: Adoption
    cohorts: Ints
    slots: Ints
    estimated: Bools
    base: tuple[int, ...] = (-1,)
    ends: tuple[int, int] | None = None

    @lazy
    def events(self) -> Ints:
        """Steps since the first treated period."""
        events = self.adoption.periods[self.slots] - self.adoption.starts[self.cohorts]
        return events if self.ends is None else np.clip(events, *self.ends)

    @lazy
    def event_times(self) -> Ints:
        return np.unique(self.events[self.estimated])

    @lazy
    def leads(self) -> Ints:
        """The event times before treatment, and before any anticipation of it, but for the base."""
        times = self.event_times
        return times[(times < -self.adoption.anticipation) & ~np.isin(times, self.base)]

    @lazy
    def treated_cohorts(self) -> Ints:
        return np.unique(self.cohorts[self.events >= 0])

    @property
    def names(self) -> list[str]:
        """Of the averages: each event time, all treated cells, and each cohort's treated cells."""
        cohorts = (f"cohort[{self.adoption.labels[cohort]}]" for cohort in self.treated_cohorts)
        return [*(f"event[{event}]" for event in self.event_times), "att", *cohorts]

    @lazy
    def members(self) -> Bools:
        """(Q, K): the cells of each average."""
        after = self.events >= 0
        if not after.any():
            adoption = self.adoption
            example, row = adoption.example(adoption.cohorts < adoption.never)
            raise NotIdentified(
                f"No cohort of '{adoption.name}' is seen beside a control both before its treatment and after; see "
                f"{example}. Add periods or control entities.",
                field=adoption.field,
                column=adoption.name,
                row=row,
            )
        check_size(len(self.event_times) + 1 + len(self.treated_cohorts), len(after))
        by_cohort = (self.cohorts == self.treated_cohorts[:, None]) & after
        return np.vstack((self.events == self.event_times[:, None], after, by_cohort))

    def shares(self, sizes: Floats) -> Floats:
        """(Q, K): each cell's weight in each average, in proportion to `sizes` (K,)."""
        weights = self.members * sizes
        return weights / weights.sum(axis=1, keepdims=True)

    def treated(self) -> "Cells":
        after = self.events >= 0
        return replace(self, cohorts=self.cohorts[after], slots=self.slots[after], estimated=self.estimated[after])

    def support(self, units: Groups) -> Ints:
        """How many of the `units` have rows in the estimated cells of each lead."""
        adoption, count = self.adoption, len(self.leads)
        chosen = self.estimated & np.isin(self.events, self.leads)
        check_size(adoption.never + 1, len(adoption.periods))
        places = np.full((adoption.never + 1, len(adoption.periods)), -1)
        places[self.cohorts[chosen], self.slots[chosen]] = np.searchsorted(self.leads, self.events[chosen])
        leads = places.take(adoption.row_cells)
        rows = np.flatnonzero(leads >= 0)
        _, pairs = factorize(leads[rows] * float(units.count) + units.codes[rows])
        return np.diff(np.searchsorted(pairs, np.arange(count + 1) * units.count))

    @property
    def notes(self) -> list[Note]:
        early = np.flatnonzero(~self.estimated & ~np.isin(self.events, self.base))
        if not early.size:
            return []
        label, base = self.adoption.labels[self.cohorts[early[0]]], self.adoption.period_name(self.slots[early[0]])
        message = (
            f"A cohort whose period {self.base[-1]} is not observed is measured against its last period before that: "
            f"cohort {label} against {base}. If each observed period follows the one before, set frequency to "
            "'consecutive'."
        )
        return [Note("earlier_base_period", message)]


def observed_cells(adoption: Adoption) -> tuple[Ints, Ints, Groups]:
    """The cohort and slot of each cell that has rows, and the rows by cell. Any never treated come after the last."""
    width = len(adoption.periods)
    keys = np.minimum(adoption.row_cells, adoption.never * width)
    by_cell = Groups.of("cell", Column("number", keys.astype(np.float64), missing=None))
    assert by_cell.distinct is not None
    cohorts, slots = np.divmod(by_cell.distinct.values.astype(np.int64), width)
    return cohorts[cohorts < adoption.never], slots[cohorts < adoption.never], by_cell
