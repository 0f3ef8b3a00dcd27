"""Which rows are periods, and in what order, for the lags and kernels of one analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.data.calendar import Frequency
from estimators.data.column import Column
from estimators.data.groups import shared
from estimators.data.table import Table
from estimators.data.timeline import Timeline
from estimators.errors import InvalidData, InvalidRequest
from estimators.formula.syntax import Names
from estimators.lazy import lazy
from estimators.notes import Note

_NAME_TIME = "Name it in time, and the entity too if the data is a panel."
# Columns of numbers or text that are taken for dates by their names.
_DATE_NAMES = ("year", "date", "period", "month", "quarter", "yyyymm", "yyyymmdd", "datadate", "caldt")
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
        window = self._table.window
        return self._placed(None) if window is None else window.timeline

    @property
    def consulted(self) -> bool:
        """Whether anything has taken the order of the rows for time."""
        return "timeline" in vars(self)

    @property
    def within_where(self) -> bool:
        window = self._table.window
        return self._stacked is not None if window is None else window.within_where

    @lazy
    def timeline(self) -> Timeline:
        spec, timeline = self._spec, self._stacked or self.whole
        if spec.time is None and spec.frequency is None:
            self.check_groups()
            doubt = self._backwards(timeline) or self._interleaved(timeline)
            if isinstance(doubt, InvalidData):
                raise doubt
            self._table.remark(doubt)
        observed_only = spec.frequency == "consecutive" or timeline.trading_days
        if spec.one_series and spec.where is not None and observed_only and self._table.window is None:
            timeline = self._closed_up(timeline)
        if timeline.trading_days:
            message = (
                f"'{spec.time}' holds trading days, so each follows the one before across weekends and holidays. "
                "To count calendar days, set frequency to 'day'."
            )
            self._table.remark(Note("trading_days", message))
        return timeline

    def for_lags(self) -> Timeline:
        if self.within_where:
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
        if spec.where is None or self._table.window is not None:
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
        for name, column, rows, steps in self._steps(timeline):
            falls = np.abs(steps) > 0 if column.traits.backwards else steps < 0
            if not falls.any():
                return None
            row = self._table.row_number(rows[np.argmax(falls)])
            # A name is only a hint, so it takes more to refuse such a column. A month falls once a year.
            if not _holds_dates(column) and 2 * np.count_nonzero(steps > 0) >= np.count_nonzero(falls):
                if name.strip().casefold() == "year":
                    note = Note("row_order", f"Rows count as periods, though '{name}' falls in row {row}. {_NAME_TIME}")
                continue
            error = error or _not_time(f"'{name}' runs backwards in row {row}", name, row)
        return error or note

    def _interleaved(self, timeline: Timeline) -> InvalidData | Note | None:
        """What to say where every column of dates repeats from one row to the next, as when series take turns."""
        repeated = {name: (column, rows[steps == 0]) for name, column, rows, steps in self._steps(timeline)}
        if not all(len(rows) for _, rows in repeated.values()):
            return None
        picked = [] if self._spec.where is None or not repeated else self._steps(self._placed(self._chosen()))
        for name, _, _, steps in picked:
            if steps.all() and name in repeated:
                row = self._table.row_number(repeated[name][1][0])
                return _not_time(f"'{name}' repeats in row {row}, but not in the rows that where keeps", name, row)
        for name, (column, rows) in repeated.items():
            if _holds_dates(column):
                row = self._table.row_number(rows[0])
                return Note("row_order", f"Rows count as periods, though '{name}' repeats in row {row}. {_NAME_TIME}")
        return None

    def _steps(self, timeline: Timeline) -> list[tuple[str, Column, Ints, Floats]]:
        """For each column of dates that varies: the rows that follow another, and how far the date moves there."""
        if not self._dated:
            return []
        previous = timeline.earlier(1)
        later = timeline.rows[np.flatnonzero(previous >= 0)]
        earlier = timeline.rows[previous[previous >= 0]]
        moves = ((name, column, column.values[later] - column.values[earlier]) for name, column in self._dated.items())
        return [(name, column, later, steps) for name, column, steps in moves if (np.abs(steps) > 0).any()]

    @lazy
    def _dated(self) -> dict[str, Column]:
        """The columns that hold dates or periods, or that are named so."""
        table, found = self._table, {}
        for name in () if table.batch and table.numbers_suffice else table.names:
            hinted = name.strip().casefold() in _DATE_NAMES
            if (table.is_numeric(name) and not hinted) or name in table.lagged:
                continue
            column = table.stored(name)
            if _holds_dates(column) or (hinted and (column.labels is None or _start_with_years(column))):
                found[name] = column.holding(shared(column.values)) if table.batch else column
        return found


def _holds_dates(column: Column) -> bool:
    return column.kind == "date" or column.traits.period is not None or column.traits.backwards


def _start_with_years(column: Column) -> bool:
    """Text such as 1959:1 sorts nearly as its dates do."""
    return column.kind == "text" and all(label[:4].isdigit() for label in column.labels or ())


def _not_time(cause: str, name: str, row: int) -> InvalidData:
    message = f"{cause}, so the order of the rows is not time. {_NAME_TIME} {_VOUCH}"
    return InvalidData(message, field="time", column=name, row=row)
