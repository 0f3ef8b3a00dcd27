"""`rolling`: windows of a table's periods, and the table that each is fitted on."""

import math
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NotRequired, TypedDict

import numpy as np

from estimators.arrays import Ints
from estimators.batches.pieces import Objects, objects
from estimators.batches.split import runs_of
from estimators.batches.variants import Variant
from estimators.core.spec import check_choice
from estimators.data.column import MILLISECONDS_A_DAY, Column, Level
from estimators.data.groups import shared
from estimators.data.subtables import stack, subtable
from estimators.data.table import Table
from estimators.data.timeline import Timeline
from estimators.data.window import Window
from estimators.errors import InvalidRequest, TooFewObservations, Unbatchable
from estimators.formula.definitions import with_definitions
from estimators.formula.sample import Sample, SampleSpec
from estimators.formula.syntax import as_names
from estimators.notes import counted

# Wide margins can make a stack far larger than its windows.
_MOST_STACKED_ROWS = 2**19


class Rolling(TypedDict):
    """Windows of `width` periods, one every `step`. If `expanding`, all start at the first period."""

    width: int
    step: NotRequired[int]
    expanding: NotRequired[bool]


@dataclass(frozen=True, kw_only=True)
class _OneSeries(SampleSpec):
    one_series = True


def check_rolling(rolling: Rolling) -> None:
    for name in rolling:
        check_choice("rolling", name, Rolling.__annotations__)
    for name, count in (("width", rolling.get("width")), ("step", rolling.get("step", 1))):
        if not isinstance(count, Integral) or count < 1:
            raise InvalidRequest(f"rolling.{name} counts periods. Give one or more.", field=f"rolling.{name}")


def framing_of(variant: Variant) -> SampleSpec:
    """The arguments that settle which windows there are."""
    given = variant.arguments
    if given.get("time") is None:
        raise InvalidRequest("rolling counts periods. Name their column in time.", field="time")
    kind = _OneSeries if getattr(getattr(variant.function, "spec", None), "one_series", False) else SampleSpec
    own = {name: given.get(name) for name in ("where", "entity", "time", "frequency")}
    return kind(define=as_names(given.get("define", ())), **own)


class Windows:
    """`starts` and `ends` are periods of the table's timeline."""

    def __init__(self, table: Table, framing: SampleSpec, rolling: Rolling, most: float = math.inf) -> None:
        sample = Sample(with_definitions(table, framing), framing, [])
        kept, width = sample.timeline.periods, rolling["width"]
        first, last, step = int(kept.min()), int(kept.max()), rolling.get("step", 1)
        if last - first + 1 < width:
            raise TooFewObservations(
                f"The rows span {counted(last - first + 1, 'period')} of '{framing.time}', and a window has "
                f"{width:,}. Use a narrower one.",
                field="rolling.width",
            )
        self.count = (last - first + 1 - width) // step + 1
        self.source = table
        self._times = sample.table[framing.time or ""]
        self._timeline = sample.scope.ordering.timeline
        self._within_where = sample.scope.ordering.within_where
        self._order = np.argsort(self._timeline.periods, kind="stable")
        self._periods = self._timeline.periods[self._order]
        self._in_order = bool((self._periods == self._timeline.periods).all())
        self.ends = first + width - 1 + min(step, last + 1) * np.arange(min(self.count, most), dtype=np.int64)
        self.starts = np.full(len(self.ends), first) if rolling.get("expanding") else self.ends - (width - 1)

    def sizes(self, windows: Ints | slice = slice(None), margin: float = 0) -> Ints:
        low, high = self._bounds(windows, margin)
        return high - low

    def rows(self, windows: Ints, margin: float) -> Ints:
        """(B, n): positions in the table."""
        return self._timeline.rows[self._places(windows, margin)]

    def table(self, windows: Ints, margin: float, time_is_read: bool) -> Table:
        """Of one window, or a stack of several. `time_is_read` says that an expression may read the time column."""
        places = self._places(windows, margin)
        rows = places if len(self._timeline.rows) == self.source.rows else self._timeline.rows[places]
        if len(windows) == 1:
            table = subtable(self.source, rows[0])
        else:
            table = stack(
                self.source, rows, () if time_is_read else [self.source.find(self._timeline.time or "") or ""]
            )
        inside = later = None
        if margin:
            periods = self._timeline.periods[places]
            later = shared(periods > self.ends[windows, None])
            inside = shared(periods >= self.starts[windows, None]) & ~later
        table.window = Window(
            inside, later, margin, partial(self._timeline_of, places, table.origin), self._within_where
        )
        return table

    def written(self, periods: Ints) -> Column | Objects:
        """The periods as `time` writes them."""
        times, label = self._times, self._timeline.label
        if times.labels is not None or times.offsets is not None or times.traits.period is not None:
            distinct, places = np.unique(periods, return_inverse=True)
            return objects([label(period) for period in distinct.tolist()])[places]
        places = np.searchsorted(self._periods, periods)
        values = times.values[self._timeline.rows[self._order[places]]]
        for hole in np.flatnonzero(self._periods[places] != periods):
            text: Any = label(int(periods[hole]))
            days = text is not None and times.kind == "date"
            values[hole] = np.datetime64(text, "ms").astype(np.int64) / MILLISECONDS_A_DAY if days else text
        return times.holding(values)

    def _bounds(self, windows: Ints | slice, margin: float) -> tuple[Ints, Ints]:
        reach = int(min(margin, self._periods[-1] + 1))
        low = np.searchsorted(self._periods, self.starts[windows] - reach)
        return low, np.searchsorted(self._periods, self.ends[windows] + reach, side="right")

    def _places(self, windows: Ints, margin: float) -> Ints:
        """(B, n): positions in the timeline, in the order of the table's rows."""
        low, high = self._bounds(windows, margin)
        size = int(shared((high - low)[:, None])[0])
        if size == 0:
            raise TooFewObservations("No row lies in this window. Use a wider one.", field="rolling.width")
        if len(windows) > 1 and len(windows) * size > _MOST_STACKED_ROWS:
            raise Unbatchable
        places = runs_of(self._order, low, size)
        return places if self._in_order else np.sort(places)

    def _timeline_of(self, places: Ints, origin: Ints | None) -> Timeline:
        whole = self._timeline
        periods = whole.periods[places]
        firsts = periods.min(axis=1, keepdims=True)
        entities = None
        if whole.entities is not None:
            shared(whole.entities.codes[places])
            entities = whole.entities.take(places[0])

        def label(period: int) -> Level | None:
            if origin is None:
                raise Unbatchable
            return whole.label(period + int(firsts[0, 0]))

        return replace(
            whole,
            rows=np.arange(places.shape[1]),
            periods=shared(periods - firsts),
            entities=entities,
            label=label,
            row_number=lambda position: whole.row_number(int(whole.rows[places[0, position]])),
        )
