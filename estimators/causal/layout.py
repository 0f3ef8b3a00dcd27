"""Whom Callaway and Sant'Anna compare with whom, in a panel and in repeated cross sections alike."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.causal.adoption import Adoption
from estimators.causal.cells import Cells
from estimators.causal.comparison import Comparison
from estimators.data.groups import Groups
from estimators.errors import Separation, listing
from estimators.formula.design import Design
from estimators.lazy import lazy
from estimators.notes import Note


class CellEffect(NamedTuple):
    """`influence` is that of the units at the places `members`."""

    cell: int
    estimate: float
    members: Ints
    influence: Floats
    comparison: Comparison


@dataclass(frozen=True)
class Layout(ABC):
    """The units are the adoption's entities. They stand in `order`, cohort c from `edges[c]` to `edges[c + 1]`."""

    design: Design
    adoption: Adoption
    not_yet: bool

    @lazy
    def order(self) -> Ints:
        return np.argsort(self.adoption.cohorts, kind="stable")

    @lazy
    def edges(self) -> Ints:
        return np.append(0, np.cumsum(self.adoption.counts))

    @lazy
    def bases(self) -> Ints:
        """Each cohort's base: the slot of the last period before it starts, or anticipates."""
        return np.searchsorted(self.adoption.periods, self.adoption.starts - self.adoption.anticipation) - 1

    def first_control(self, cohort: int, slot: int) -> int:
        """A cell's controls are every cohort from this one on, but for its own."""
        adoption = self.adoption
        if not self.not_yet:
            return adoption.never
        later = adoption.periods[max(slot, self.bases[cohort])]
        return int(np.searchsorted(adoption.starts, later + adoption.anticipation, side="right"))

    def no_overlap(self, cohort: int, slot: int) -> Separation:
        adoption = self.adoption
        example, row = adoption.example(adoption.cohorts == cohort)
        return Separation(
            f"In {adoption.period_name(slot)}, the covariates {listing(self.design.terms[1:])} leave some of cohort "
            f"{adoption.labels[cohort]}, the cohort of {example}, with too few comparable controls or none. "
            f"Use fewer or coarser covariates, or leave those {adoption.noun} out with where.",
            field="covariates",
            row=row,
        )

    @abstractmethod
    def unit_weights(self) -> Floats:
        """What each unit adds to its cohort's size."""

    @abstractmethod
    def comparable(self, cohort: int, slot: int) -> bool:
        """Whether the cohort and its controls are seen in this period and in its base."""

    @abstractmethod
    def effects(self, cells: Cells) -> Iterator[CellEffect]:
        """Of the cells that are estimated."""

    def support(self, cells: Cells, units: Groups) -> Ints:
        """How many of the `units` hold the treated rows behind each of the cells' leads."""
        return cells.support(units)

    def notes(self) -> list[Note]:
        return []
