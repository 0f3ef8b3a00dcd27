"""Where each row stands in time, and which row came before it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Bools, Ints
from estimators.data.calendar import Frequency, read_calendar, share_a_time_of_day
from estimators.data.column import LARGEST_EXACT_INTEGER, Column, Level, level_text
from estimators.data.comparison import on_common_labels
from estimators.data.groups import Groups, factorize, shared
from estimators.data.labels import as_times, check_levels, in_calendar_order
from estimators.data.table import Table
from estimators.errors import InvalidData, Unbatchable
from estimators.lazy import lazy
from estimators.runtime.compiled import InInts, OutInts, kernel


@dataclass(frozen=True, eq=False)
class Timeline:
    """The rows that have a place in time.

    `rows` are their positions in the table, `periods` count steps, and `entities` is None for a single series.
    `label` names any period as the time column would, or gives None where it cannot.
    """

    rows: Ints
    periods: Ints
    entities: Groups | None
    time: str | None
    label: Callable[[int], Level | None]
    trading_days: bool = False
    row_number: Callable[[int], int] = lambda position: position + 1

    @classmethod
    def of(
        cls,
        table: Table,
        entity: str | None,
        time: str | None,
        frequency: Frequency | None,
        like: Column | None = None,
        among: Bools | None = None,
    ) -> "Timeline":
        """Without `time`, the rows of each entity are consecutive periods. Only the rows `among` are placed.

        A few new rows say little about the step, so it is read from their times and those of `like` together.
        """
        ids = {name: table[name] for name in (entity, time) if name is not None}
        table.remark(*(check_levels(name, column) for name, column in ids.items()))
        gaps = [column.missing for column in ids.values() if column.missing is not None]
        gaps += [] if among is None else [~among]
        if any(gap.ndim > 1 for gap in gaps):
            raise Unbatchable
        rows = np.flatnonzero(~np.logical_or.reduce(gaps)) if gaps else np.arange(table.rows)

        def placed(name: str) -> Column:
            return ids[name].take(rows) if gaps else ids[name]

        entities = None if entity is None else Groups.of(entity, placed(entity))
        if time is not None and len(rows):
            column = _clock(placed(time), like, frequency)
            codes, times = factorize(shared(column.values))
            calendar = read_calendar(time, column, times, frequency)
            periods = calendar.periods[codes[: len(rows)]]
            return cls(rows, periods, entities, time, calendar.label, calendar.trading_days, table.row_number)
        periods = np.arange(len(rows))
        if entities is not None:
            starts = np.cumsum(entities.sizes) - entities.sizes
            periods[np.argsort(entities.codes, kind="stable")] = periods - np.repeat(starts, entities.sizes)
        return cls(rows, periods, entities, None, lambda period: period + 1, row_number=table.row_number)

    def take(self, rows: Ints) -> "Timeline":
        """The given rows of the table (ascending, and all placed), still on the whole table's calendar."""
        if len(rows) == len(self.rows):
            return self
        kept = rows if self.rows[-1] == len(self.rows) - 1 else np.searchsorted(self.rows, rows)
        entities = None if self.entities is None else self.entities.take(kept)
        return replace(self, rows=rows, periods=self.periods[kept], entities=entities)

    @lazy
    def span(self) -> int:
        return int(self.periods.max(initial=0)) + 1

    @lazy
    def order(self) -> Ints:
        """Positions sorted by entity, then period. Order matters to the caller, so a repeated pair is an error."""
        keys = self.keys(0)
        if (keys[1:] > keys[:-1]).all():
            return np.arange(len(keys))
        ranks, distinct = factorize(keys.astype(np.float64))
        if len(distinct) < len(keys):
            first, second = np.flatnonzero(ranks == np.argmax(np.bincount(ranks) > 1))[:2]
            raise self._repeated(int(first), int(second))
        order = np.empty_like(ranks)
        order[ranks] = np.arange(len(ranks))
        return order

    @property
    def repeats(self) -> bool:
        """Whether some entity has two rows in one period."""
        try:
            _ = self.order
        except InvalidData:
            return True
        return False

    @lazy
    def _ranked(self) -> Ints:
        """The keys in order, with entities too far apart for any lag to cross."""
        return self.keys(self.span)[self.order]

    def keys(self, margin: int) -> Ints:
        """Periods laid end to end, entity after entity, with more than `margin` steps between entities."""
        if (self.span + margin) * (1 if self.entities is None else self.entities.count) > LARGEST_EXACT_INTEGER:
            raise InvalidData(f"Column '{self.time}' spans too many steps. Set frequency.", column=self.time)
        return self.periods if self.entities is None else self.entities.codes * (self.span + margin) + self.periods

    def earlier(self, steps: int) -> Ints:
        """For each position, that of the same entity `steps` periods before (after, if negative), or -1."""
        source = np.empty_like(self.order)
        _pair(self._ranked, self.order, max(min(steps, self.span), -self.span), source)
        return source

    def _repeated(self, first: int, second: int) -> InvalidData:
        place = f"{self.time} {self.label(int(self.periods[first]))}"
        mend = "Keep one row a period, name the entity column of a panel, or pick one series with where."
        if self.entities is not None:
            level = level_text(self.entities.level(int(self.entities.codes[first])))
            place = f"{self.entities.name} {level} and {place}"
            mend = (
                "Keep one row for each entity and period. If several series are stacked, pick one with where, or "
                f"name both columns in entity: {self.entities.name}^series."
            )
        earlier, row = (self.row_number(int(self.rows[position])) for position in (first, second))
        return InvalidData(f"Rows {earlier} and {row} both have {place}. {mend}", column=self.time, row=row)


def _clock(column: Column, like: Column | None, frequency: Frequency | None) -> Column:
    """The times of `column` and then those of `like`, on the clock that counts their steps.

    That is the local one for calendar units, and for stamps that share a time of day. Otherwise it is UTC.
    """
    column = as_times(column)
    like = None if like is None else as_times(like)
    if like is not None and like.kind == column.kind != "text" and like.labels is None and column.labels is None:
        known = like.take(np.flatnonzero(~np.isnan(shared(like.values))))
        local = np.concatenate((shared(column.local), shared(known.local)))
        if column.offsets is None or known.offsets is None:
            column = Column(column.kind, local, traits=replace(like.traits, several_offsets=False))
        else:
            column = Column.zoned(local, np.concatenate((column.offsets, known.offsets)))
    elif like is not None and like.kind == column.kind == "text" and like.traits.period is not None:
        labels, *positions = on_common_labels(column, like)
        values = np.concatenate(positions)
        column = in_calendar_order(Column("text", values[~np.isnan(values)], labels))
    if column.offsets is None:
        return column
    by_calendar = frequency not in (None, "consecutive") or share_a_time_of_day(column.local)
    return Column("date", column.local) if by_calendar or not column.traits.several_offsets else column


@kernel
def _pair(keys: InInts, order: InInts, steps: int, source: OutInts) -> None:
    """Both the keys and the keys less `steps` ascend, so one walk along each finds every match."""
    # Unsigned positions spare numba its check for negative ones.
    other, last, one = np.uint64(0), np.uint64(len(keys) - 1), np.uint64(1)
    for place in range(len(keys)):
        wanted = keys[place] - steps
        while other < last and keys[other] < wanted:
            other += one
        source[np.uint64(order[place])] = order[other] if keys[other] == wanted else -1
