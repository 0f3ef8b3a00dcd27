"""Which rows are periods, and in what order, for the lags and kernels of one analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from estimators.arrays import Bools
from estimators.data.calendar import Frequency
from estimators.data.column import Column
from estimators.data.table import Table
from estimators.data.timeline import Timeline
from estimators.errors import InvalidData, InvalidRequest
from estimators.formula.syntax import Names
from estimators.lazy import lazy
from estimators.notes import Note

_NAME_TIME = "Name it in time, and the entity too if the data is a panel."
_VOUCH = "If the rows are consecutive periods as they stand, set frequency to 'consecutive'."


@dataclass(frozen=True, kw_only=True)
class RowSpec:
    """Which columns to add, which rows to use, and how they are ordered."""

    # Whether the method takes a single series.
    one_series: ClassVar[bool] = False

    define: Names = ()
    where: str | None = None
    entity: str | None = None
    time: str | None = None
    frequency: Frequency | None = None

    def __post_init__(self) -> None:
        if self.frequency not in (None, "consecutive") and self.time is None:
            raise InvalidRequest("frequency says how to read a time column. Name one in time.", field="frequency")


class Ordering:
    """`chosen` gives the rows that `where` keeps, as far as that can be told without lags.

    `grouped_by` names a cluster or absorbed effect of the model, and `like` holds the times that it was fitted on.
    """

    def __init__(
        self, table: Table, spec: RowSpec, chosen: Callable[[], Bools], grouped_by: str | None, like: Column | None
    ) -> None:
        self._table = table
        self._spec = spec
        self._chosen = chosen
        self._grouped_by = grouped_by
        self._like = like

    @lazy
    def whole(self) -> Timeline:
        """Every row, with no claim that their order means time."""
        return self._placed(None)

    @lazy
    def timeline(self) -> Timeline:
        spec, timeline = self._spec, self._stacked or self.whole
        if spec.time is None and spec.frequency is None:
            self.check_groups()
            doubt = self._backwards(timeline)
            if isinstance(doubt, InvalidData):
                raise doubt
            self._table.remark(doubt)
        observed_only = spec.frequency == "consecutive" or timeline.trading_days
        if spec.one_series and spec.where is not None and observed_only:
            timeline = self._closed_up(timeline)
        if timeline.trading_days:
            message = (
                f"'{spec.time}' holds trading days, so each follows the one before across weekends and holidays. "
                "To count calendar days, set frequency to 'day'."
            )
            self._table.remark(Note("trading_days", message))
        return timeline

    def for_lags(self) -> Timeline:
        if self._stacked is not None:
            message = "The table stacks several series, so lags are built on the rows that where keeps."
            self._table.remark(Note("lags_within_where", message))
        return self.timeline

    def check_groups(self) -> None:
        """Clusters and effects suggest a panel, in which lags by row would run from one entity into the next."""
        spec = self._spec
        if self._grouped_by is not None and spec.entity is None and spec.time is None and spec.frequency is None:
            raise InvalidData(
                f"The rows are grouped by '{self._grouped_by}', so their order may not be time: a lag would reach from "
                f"one group into the next. Name the panel's entity and time, or the time of one series. {_VOUCH}",
                field="entity",
            )

    def _placed(self, among: Bools | None) -> Timeline:
        spec = self._spec
        return Timeline.of(self._table, spec.entity, spec.time, spec.frequency, self._like, among)

    @lazy
    def _stacked(self) -> Timeline | None:
        """The rows that `where` keeps, if they have an order and the whole table has none."""
        spec = self._spec
        if spec.where is None:
            return None
        if spec.time is not None:
            kept = self._placed(self._chosen()) if self.whole.repeats else None
            return None if kept is None or kept.repeats else kept
        return self._placed(self._chosen()) if spec.frequency is None and self._backwards(self.whole) else None

    def _closed_up(self, timeline: Timeline) -> Timeline:
        """Rows that are left out between kept ones are no periods. Those before and after still supply lags."""
        kept = self._chosen()[timeline.rows]
        if not kept.any():
            return timeline
        periods = timeline.periods
        outside = (periods < periods[kept].min()) | (periods > periods[kept].max())
        among = np.zeros(self._table.rows, dtype=bool)
        among[timeline.rows[kept | outside]] = True
        return self._placed(among)

    def _backwards(self, timeline: Timeline) -> InvalidData | Note | None:
        """What to say of a table whose dates, in every column that has some, run against the order of its rows."""
        error, note = None, None
        dated = [(name, column) for name in self._table.names if (column := self._dated(name))]
        previous = timeline.earlier(1) if dated else timeline.rows[:0]
        later = timeline.rows[np.flatnonzero(previous >= 0)]
        earlier = timeline.rows[previous[previous >= 0]]
        for name, column in dated:
            steps = column.values[later] - column.values[earlier]
            falls = np.abs(steps) > 0 if column.traits.backwards else steps < 0
            if not falls.any():
                return None
            row = int(later[np.argmax(falls)]) + 1
            # Numbers are only guessed to be years, so it takes more to refuse them.
            if column.kind == "number" and 2 * np.count_nonzero(steps > 0) >= np.count_nonzero(falls):
                note = Note("row_order", f"Rows count as periods, though '{name}' falls in row {row}. {_NAME_TIME}")
                continue
            error = error or InvalidData(
                f"'{name}' runs backwards in row {row}, so the order of the rows is not time. {_NAME_TIME} {_VOUCH}",
                field="time",
                column=name,
                row=row,
            )
        return error or note

    def _dated(self, name: str) -> Column | None:
        """The column, if it holds dates or periods. Numbers do if they are called years."""
        years = name.strip().casefold() == "year"
        if self._table.batch or (self._table.is_numeric(name) and not years) or name in self._table.lagged:
            return None
        column = self._table.stored(name)
        dated = column.kind == "date" or column.traits.period is not None or column.traits.backwards
        return column if dated or (years and column.kind == "number") else None
