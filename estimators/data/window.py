"""A window of time, for a table that holds only its rows and those within a margin of it."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from estimators.arrays import Bools, Ints
from estimators.data.groups import Groups
from estimators.data.timeline import Timeline
from estimators.lazy import lazy


class ShortMargin(Exception):
    """Lags may reach `periods` beyond the window, and the table does not."""

    def __init__(self, periods: float) -> None:
        super().__init__(periods)
        self.periods = periods


class Window:
    """`inside` (n,) picks rows as `where` does, and is None where all rows are inside. `later` rows follow it.

    The rows keep the calendar of the whole table, whose step a few of them might not show. `within_where` says that
    this calendar is of the rows that `where` keeps.
    """

    def __init__(
        self,
        inside: Bools | None,
        later: Bools | None,
        margin: float,
        timeline: Callable[[], Timeline],
        within_where: bool,
    ) -> None:
        self.inside = inside
        self.later = later
        self.within_where = within_where
        self._margin = margin
        self._timeline = timeline
        self._steps: list[float] = []

    @lazy
    def timeline(self) -> Timeline:
        return self._timeline()

    def reach(self, periods: float) -> None:
        """Call before each lag or lead. Lags may nest, so only their sum is sure to be far enough."""
        self._steps.append(periods)
        if sum(self._steps) > self._margin:
            raise ShortMargin(sum(self._steps))

    def redrawn(self, rows: Ints, entities: Groups) -> "Window":
        """For a table of these rows, which now belong to other entities. The fit has shown the margin to be enough."""

        def timeline() -> Timeline:
            periods = self.timeline.periods[rows]
            return replace(self.timeline, rows=np.arange(len(rows)), periods=periods, entities=entities)

        inside, later = (None if flags is None else flags[rows] for flags in (self.inside, self.later))
        return Window(inside, later, math.inf, timeline, self.within_where)
