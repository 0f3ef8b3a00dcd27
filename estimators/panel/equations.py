"""The equations of a dynamic panel: one in differences for each period and, in a system, one in levels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.core.algebra.least_squares import Lengths
from estimators.core.inference.estimates import row_norms
from estimators.core.linear.entities import describe_group
from estimators.data.column import level_text
from estimators.data.groups import Groups, shared
from estimators.errors import InvalidData, TooFewObservations, blame
from estimators.formula.design import DOUBLE_ROUNDING, Design
from estimators.formula.encoding import INTERCEPT
from estimators.formula.syntax import Name
from estimators.lazy import lazy
from estimators.notes import appended
from estimators.panel.blocks import Block, BlockMatrix, Signed
from estimators.panel.structure import Panel
from estimators.runtime.budget import check_size


class Equation(NamedTuple):
    """`present` (N,) marks the entities that have it."""

    period: int
    in_levels: bool
    present: Bools


@dataclass(frozen=True)
class Equations:
    """`design` is in levels, and `entities` and `periods` run along its rows.

    The variables are the intercept, the dummies of the `effects` (periods), the terms, and the outcome. In that order,
    the rank rule drops a term before an effect. Those in differences come first among `all`.
    """

    design: Design
    entities: Groups
    periods: Ints
    all: Sequence[Equation]
    intercept: bool
    effects: Sequence[int]

    @classmethod
    def of(cls, panel: Panel, *, system: bool, time_effects: bool) -> "Equations":
        design, timeline = panel.design, panel.design.sample.timeline
        with blame("time"):
            previous = timeline.earlier(1)
        changed = previous >= 0
        _require_changes(panel, changed)
        entities, periods = panel.entities, timeline.periods
        check_size(len(design.names), math.prod(design.sample.table.batch) * entities.count * len(np.unique(periods)))
        every = _by_period(entities, periods, changed, in_levels=False)
        effects = [equation.period for equation in every]
        intercept = system and design.constant
        if system:
            levels = _by_period(entities, periods, np.ones_like(changed), in_levels=True)
            every += levels
            effects = [equation.period for equation in levels[intercept:]]
        return cls(design, entities, periods, every, intercept, effects if time_effects else [])

    @property
    def terms(self) -> range:
        """Their positions among the variables."""
        first = self.intercept + len(self.effects)
        return range(first, first + len(self.design.slopes))

    @property
    def family(self) -> str:
        return f"C({self.design.sample.spec.time})"

    @lazy
    def names(self) -> list[str]:
        """Of the regressors."""
        sample = self.design.sample
        times = sample.column(Name(sample.spec.time or ""))
        values = [shared(times.values)[self._rows_in[period][0]] for period in self.effects]
        effects = [f"{self.family}[{level_text(times.level(value))}]" for value in values]
        intercept = [INTERCEPT] if self.intercept else []
        return [*intercept, *effects, *(self.design.terms[place] for place in self.design.slopes)]

    @lazy
    def rounding(self) -> Floats:
        return np.append(np.full(self.terms.start, DOUBLE_ROUNDING), self.design.rounding[self.design.slopes.start :])

    @lazy
    def variables(self) -> BlockMatrix:
        blocks = [self._block(equation) for equation in self.all]
        batch = self.design.sample.table.batch
        return BlockMatrix(blocks.__getitem__, len(blocks), self.terms.stop + 1, self.entities.count, batch)

    def lengths(self, compressed: Floats) -> Lengths:
        """Of the variables. A difference has the rounding of its levels."""
        own = row_norms(compressed)
        levels = row_norms(self.design.matrix[..., self.design.slopes.start :, :])
        return Lengths(own, np.concatenate((own[..., : self.terms.start], levels), axis=-1))

    @lazy
    def places(self) -> dict[tuple[int, bool], int]:
        """Of each equation, by its period and whether it is in levels."""
        return {(equation.period, equation.in_levels): place for place, equation in enumerate(self.all)}

    def sharing_an_error(self) -> list[Signed]:
        """For each period, the equations that hold its error in levels, with the sign that it has there."""
        sums: dict[int, list[tuple[int, float]]] = {}
        for place, equation in enumerate(self.all):
            sums.setdefault(equation.period, []).append((place, 1.0))
            if not equation.in_levels:
                sums.setdefault(equation.period - 1, []).append((place, -1.0))
        return list(sums.values())

    def rows(self, *, in_levels: bool) -> tuple[Ints, Ints]:
        """The design's rows that have an equation of this kind, and that equation's position."""
        places = np.full(len(self.periods), -1)
        for place, equation in enumerate(self.all):
            if equation.in_levels == in_levels:
                rows = self._rows_in[equation.period]
                places[rows[equation.present[self.entities.codes[rows]]]] = place
        rows = np.flatnonzero(places >= 0)
        return rows, places[rows]

    @lazy
    def _rows_in(self) -> dict[int, Ints]:
        order = np.argsort(self.periods, kind="stable")
        periods, starts = np.unique(self.periods[order], return_index=True)
        return dict(zip(periods.tolist(), np.split(order, starts[1:]), strict=True))

    def _levels(self, period: int) -> Floats:
        """(..., k + 1, N): the terms and the outcome, and zero for an entity that lacks the period."""
        rows, matrix = self._rows_in[period], self.design.matrix[..., self.design.slopes.start :, :]
        values = np.zeros((*matrix.shape[:-1], self.entities.count))
        values[..., self.entities.codes[rows]] = matrix[..., rows]
        return values

    def _block(self, equation: Equation) -> Block:
        period, values = equation.period, self._levels(equation.period)
        signs = {period: 1.0} if equation.in_levels else {period: 1.0, period - 1: -1.0}
        fixed = {self.intercept + self.effects.index(at): sign for at, sign in signs.items() if at in self.effects}
        if not equation.in_levels:
            values -= self._levels(period - 1)
        elif self.intercept:
            fixed[0] = 1.0
        shape = (*values.shape[:-2], len(fixed), self.entities.count)
        dummies = np.broadcast_to(np.array(list(fixed.values()))[:, None], shape)
        columns = np.array([*fixed, *self.terms, self.terms.stop])
        return Block(columns, np.concatenate((dummies, values), axis=-2) * equation.present)


def _by_period(entities: Groups, periods: Ints, chosen: Bools, *, in_levels: bool) -> list[Equation]:
    distinct, places = np.unique(periods[chosen], return_inverse=True)
    present = np.zeros((len(distinct), entities.count), dtype=bool)
    present[places, entities.codes[chosen]] = True
    return [Equation(period, in_levels, own) for period, own in zip(distinct.tolist(), present, strict=True)]


def _require_changes(panel: Panel, changed: Bools) -> None:
    sample = panel.design.sample
    if not changed.any():
        raise TooFewObservations(
            f"No entity has two usable rows one step apart in '{panel.periods.name}', so there is no difference to "
            f"fit.{appended(sample.notes)} One lag of the outcome needs three periods in a row.",
            field="time",
            column=panel.periods.name,
        )
    if np.ptp(panel.entities.codes[changed]) == 0:
        only = describe_group(sample, panel.entities, int(np.argmax(changed)))
        message = f"Only {only} has two usable rows one step apart, and GMM needs many such entities. Add data."
        raise InvalidData(message, field="entity", column=panel.entities.name)
