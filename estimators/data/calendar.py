"""Reading a time column as whole periods."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.data.column import MILLISECONDS_A_DAY, Column, Level
from estimators.data.periods import MONTHS_IN, Unit, parse_period
from estimators.errors import InvalidData

Frequency: TypeAlias = Literal["year", "quarter", "month", "week", "day", "consecutive"]

_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_FIRST_YEAR, _LAST_YEAR = 1500, 2300
# Most gaps in a regular calendar are at most this many steps: a long weekend.
_USUAL_GAP = 4
# Trading days show themselves over three weeks. No market closes for more weekdays than these.
_THREE_WEEKS, _LONGEST_CLOSURE = 21, 10


@dataclass(frozen=True, slots=True)
class Calendar:
    """`periods` numbers the distinct times from 0, one a step. `label` names any period, observed or not."""

    periods: Ints
    label: Callable[[int], Level | None]
    trading_days: bool = False


def read_calendar(name: str, column: Column, times: Floats, frequency: Frequency | None) -> Calendar:
    """`times` holds the column's distinct values, sorted."""
    if not np.isfinite(times[[0, -1]]).all():
        raise InvalidData(f"Column '{name}' holds an infinite time. Correct or blank it.", column=name)
    trading = _trading_periods(column, times) if frequency is None else None
    ticks, step, write = _ticks(name, column, times, frequency if trading is None else "consecutive")
    if trading is not None:
        periods, origin, stride = trading, 0, 0
    elif frequency == "consecutive":
        periods, origin, stride = np.unique(ticks, return_inverse=True)[1], 0, 0
    else:
        origin = int(ticks.min())
        periods = ticks - origin
        stride = step or (1 if 1 in periods[:2] else int(np.gcd.reduce(periods))) or 1
        if stride > 1:
            periods //= stride
    last = int(periods.max())

    def label(period: int) -> Level | None:
        place = np.searchsorted(periods, period)
        if period <= last and periods[place] == period:
            return column.level(times[place])
        return write(origin + period * stride) if stride else None

    return Calendar(periods, label, trading is not None)


def share_a_time_of_day(times: Floats) -> bool:
    clock = np.rint(times[np.isfinite(times)] * MILLISECONDS_A_DAY) % MILLISECONDS_A_DAY
    return bool((clock == clock[:1]).all())


def _trading_periods(column: Column, times: Floats) -> Ints | None:
    """Dates that are mostly a day apart, and never on a weekend, follow one another across weekends and holidays."""
    if (column.kind, column.traits.period) not in (("date", None), ("text", "day")) or column.offsets is not None:
        return None
    times = _start_days(column, times)
    # There are few dates in a span of days, so stamps by the minute are turned away at once.
    if times[-1] - times[0] + 1 < max(_THREE_WEEKS, len(times)) or not share_a_time_of_day(times):
        return None
    # Midnight in Tokyo is the afternoon before in UTC, so such stamps may stand for the next day.
    for days in (np.floor(times).astype(np.int64), np.ceil(times).astype(np.int64)):
        # 1 January 1970 was a Thursday.
        weeks, weekdays = np.divmod(days + 3, 7)
        if weekdays.max() <= 4:
            break
    if weekdays.max() > 4 or 2 * np.count_nonzero(np.diff(days) == 1) <= len(days) - 1:
        return None
    steps = np.diff(5 * weeks + weekdays)
    return np.concatenate(([0], np.cumsum(np.where(steps - 1 > _LONGEST_CLOSURE, steps, 1))))


def _start_days(column: Column, times: Floats) -> Floats:
    return times if column.traits.scale is None else np.array(column.traits.scale)[times.astype(np.int64)]


_Ticks: TypeAlias = tuple[Ints, int | None, Callable[[int], Level]]


def _ticks(name: str, column: Column, times: Floats, frequency: Frequency | None) -> _Ticks:
    """The times as integers, the step in those units if it is given, and how to write one of them."""
    if column.kind == "text" and column.traits.period is None:
        raise _unordered(name, column)
    if frequency == "consecutive":
        return np.arange(len(times)), 1, int
    if column.traits.period is not None:
        return _period_ticks(name, column, times, frequency)
    if column.kind == "date":
        return _date_ticks(name, times, frequency, column.level)
    if column.labels is not None:
        exact = [int(column.level(time)) for time in times]
        if exact[-1] - exact[0] < 2**62:
            return np.array([time - exact[0] for time in exact]), None, lambda tick: tick + exact[0]
    elif max(-times[0], times[-1]) < 2**61:
        if (times == np.floor(times)).all():
            return _integer_ticks(name, times.astype(np.int64), frequency)
        return _fractional_ticks(name, times, frequency)
    raise _irregular(name)


def _integer_ticks(name: str, times: Ints, frequency: Frequency | None, point: int = 1) -> _Ticks:
    """202012 and 202101 are neighbours or 89 apart, and only the user knows which. They were written over `point`."""
    shown = times[0] if point == 1 else times[0] / point
    for base, last, unit in ((100, 12, "month"), (10, 4, "quarter"), (100, 53, "week"), (10_000, 1231, "day")):
        if times[0] < _FIRST_YEAR * base or times[-1] > _LAST_YEAR * base:
            continue
        year, part = np.divmod(times, base)
        if part.min() < 1 or part.max() > last or (unit == "day" and not _are_days(part)):
            continue
        if frequency is None:
            raise InvalidData(
                f"Column '{name}' reads as a year and a {unit} ({shown}), so the distance between its values is "
                f"unclear. Set frequency to '{unit}' or another calendar unit, or to 'consecutive'.",
                column=name,
                field="frequency",
            )
        if unit == "day":
            days = _first_days((year - 1970) * 12 + part // 100 - 1) + part % 100 - 1
            return _date_ticks(name, days.astype(np.float64), frequency, lambda day: int(_iso(day).replace("-", "")))
        if frequency == "week" and base == 100:
            # ISO week 1 holds 4 January.
            return (_first_days((year - 1970) * 12) + 6) // 7 + part - 1, 1, _iso_week
        if frequency not in _MONTHS or unit == "week" or (unit, frequency) == ("quarter", "month"):
            raise _misfit(name, unit, shown, frequency)
        size = 3 if base == 10 or (frequency == "quarter" and part.max() <= 4) else 1
        return _month_ticks(year * 12 + (part - 1) * size, frequency, _packed(base, size, point))
    return times, None if frequency is None else 1, int


def _packed(base: int, size: int, point: int) -> Callable[[int], Level]:
    def write(month: int) -> Level:
        number = month // 12 * base + month % 12 // size + 1
        return number if point == 1 else number / point

    return write


def _are_days(month_and_day: Ints) -> bool:
    month, day = np.divmod(month_and_day, 100)
    return bool(month.min() >= 1 and day.min() >= 1 and day.max() <= 31)


def _fractional_ticks(name: str, times: Floats, frequency: Frequency | None) -> _Ticks:
    """Decimal years, as R writes them (1990.25, or 1990.083 after rounding), and other even fractions."""
    for base, last in ((10, 4), (100, 12)):
        # gretl and many spreadsheets write a fourth quarter as 1990.4, and a December as 1990.12.
        packed = np.rint(times * base).astype(np.int64)
        year, part = np.divmod(packed, base)
        dated = _FIRST_YEAR <= year[0] < year[-1] < _LAST_YEAR and 1 <= part.min() < part.max() <= last
        if dated and np.abs(times * base - packed).max() < 0.01:
            return _integer_ticks(name, packed, frequency, base)
    if frequency == "year":
        return np.floor(times).astype(np.int64), 1, lambda year: year + float(times[0] % 1)
    given = {"quarter": 4, "month": 12, "week": 52, "day": 365}.get(frequency or "")
    # A period may be marked by its start or by its middle.
    for offset, parts in itertools.product((0, 0.5), (given,) if given else (2, 4, 10, 12, 52, 100, 365, 1000)):
        ticks = np.rint(times * parts - offset)
        slack = 0.05 if parts == 12 or given else 1e-6
        if np.abs(times * parts - offset - ticks).max() < slack and np.diff(ticks).all():
            return ticks.astype(np.int64), 1 if given else None, lambda tick: (tick + offset) / parts  # noqa: B023
    raise _irregular(name)


def _period_ticks(name: str, column: Column, times: Floats, frequency: Frequency | None) -> _Ticks:
    unit, starts = column.traits.period, _start_days(column, times)
    assert unit is not None
    dates = Column("date", starts)
    if unit == "day" or (unit not in MONTHS_IN and frequency in _MONTHS):
        return _date_ticks(name, starts, frequency, dates.level)
    days = starts.astype(np.int64)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    if unit in MONTHS_IN:
        if frequency is not None and _MONTHS.get(frequency, 0) < MONTHS_IN[unit]:
            raise _misfit(name, unit if unit in _MONTHS else "year", column.level(times[0]), frequency)
        return _month_ticks(months, frequency, lambda month: _period_text(column, unit, month))
    if frequency == "day":
        raise _misfit(name, "week", column.level(times[0]), frequency)
    step = None if frequency is None else 1
    if unit == "week":
        return (days + 3) // 7, step, lambda week: "{}-W{:02d}".format(*divmod(_iso_week(week), 100))
    years = months // 12
    weeks = 52 * years + (days - _first_days(12 * years)) // 7
    return weeks, step, lambda week: f"{1970 + week // 52}w{week % 52 + 1}"


def _period_text(column: Column, unit: Unit, month: int) -> Level:
    """The name of a period that the data does not hold. `month` counts from 1970."""
    if column.kind == "date":
        return column.level(float(_first_days(np.array(month))))
    year, part = 1970 + month // 12, month % 12 // MONTHS_IN[unit] + 1
    if unit == "split_year":
        return f"{year}-{(year + 1) % 100:02d}"
    return f"{year}-{part:02d}" if unit == "month" else f"{year}{unit[0].upper()}{part}"


def _month_ticks(months: Ints, frequency: Frequency | None, write: Callable[[int], Level]) -> _Ticks:
    if frequency not in _MONTHS:
        return months, None, write
    size, phase = _MONTHS[frequency], int(months[0]) % _MONTHS[frequency]
    return months // size, 1, lambda tick: write(tick * size + phase)


def _date_ticks(name: str, times: Floats, frequency: Frequency | None, write: Callable[[float], Level]) -> _Ticks:
    days = np.floor(times).astype(np.int64)

    def write_day(day: int) -> Level:
        return write(day + times[-1] % 1)

    if frequency == "day":
        return days, 1, write_day
    if frequency == "week":
        # Weeks start on Monday; 1 January 1970 was a Thursday.
        return (days + 3) // 7, 1, lambda week: write_day(week * 7 - 3 + int(days[0] + 3) % 7)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    milliseconds = np.rint(times * MILLISECONDS_A_DAY).astype(np.int64)
    gaps = np.diff(milliseconds)
    step = int(np.gcd.reduce(gaps))
    even = gaps.size == 0 or step == gaps.min()
    if frequency is not None or np.diff(months).all():
        since, until = days - _first_days(months), _first_days(months + 1) - 1 - days
        exact = bool(((since == since.max()) | (until == 0)).all())
        # Last working days and third Fridays drift within a week, but so does a short run of 28-day steps.
        near = min(np.ptp(since), np.ptp(until)) < 7 and (not even or gaps.size < 3)
        if frequency is not None or exact or near:
            at_end = until.max() == 0 or (not exact and until.max() < 5)
            day = 30 if at_end else int(since.max() if exact else since.min())
            return _month_ticks(months, frequency, lambda month: write_day(_day_of(month, day)))
    # Two dates that happen to be neighbours do not make scattered dates daily.
    scattered = 2 * np.count_nonzero(gaps > _USUAL_GAP * step) > gaps.size
    if scattered or (not even and step % (7 * MILLISECONDS_A_DAY)):
        raise _irregular(name)
    return milliseconds, None, lambda tick: write(tick / MILLISECONDS_A_DAY)


def _day_of(month: int, day: int) -> int:
    """`day` days after the first of the month, or its last day."""
    first, following = _first_days(np.array([month, month + 1]))
    return int(min(first + day, following - 1))


def _first_days(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _iso(day: float) -> str:
    return str(np.datetime64(int(day), "D"))


def _iso_week(week: int) -> int:
    year, number, _ = np.datetime64(week * 7, "D").item().isocalendar()
    return int(year * 100 + number)


def _misfit(name: str, unit: str, example: object, frequency: Frequency) -> InvalidData:
    return InvalidData(
        f"Column '{name}' reads as a year and a {unit} ({example}), which does not fit frequency '{frequency}'. "
        f"Set frequency to '{unit}'.",
        column=name,
        field="frequency",
    )


def _irregular(name: str) -> InvalidData:
    return InvalidData(
        f"The times in column '{name}' fit no regular frequency. Set frequency to 'year', 'quarter', 'month', 'week' "
        "or 'day', or to 'consecutive' if each observed period follows the one before.",
        column=name,
        field="frequency",
    )


def _unordered(name: str, column: Column) -> InvalidData:
    if column.fault is not None:
        return column.fault.error(name)
    labels = column.labels or ()
    row, cell = column.first_of([next((place for place, text in enumerate(labels) if not parse_period(text)), 0)])
    return InvalidData(
        f"Column '{name}' holds text such as '{cell}' (row {row}), which has no order in time. "
        "Use numbers, dates, or periods of one length, such as 2020Q1 or 2020-01.",
        column=name,
        row=row,
    )
