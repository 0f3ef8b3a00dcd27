"""Dates, from cells of text in their usual spellings."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimators.arrays import Bools, Floats
from estimators.data.column import MILLISECONDS_A_DAY
from estimators.data.periods import FIRST_SHORT_YEAR, MONTH_NUMBERS

Order: TypeAlias = Literal["dmy", "mdy", "ymd"]

_NAME, _DAY, _YEAR = r"(?P<name>[a-z]{3,9})\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?:(?:t|,? +|:)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt)?(?:(?P<sign>[-+])(?P<ahead>[01]\d)(?::?(?P<ahead_minutes>[0-5]\d))?)?)?"
)
_SPELLINGS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    rf"(?P<first>\d\d?)[-/](?P<other>\d\d?)[-/]{_YEAR}",
    # Nobody puts the month first with dots.
    r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
    rf"{_DAY}[-/. ]*{_NAME}[-/, ]*{_YEAR}",
    rf"{_NAME}[-/ ]{_DAY}[-/, ]+{_YEAR}",
    rf"{_NAME}[-/ ](?P<year>\d{{4}})",
    r"(?P<month>\d\d)/(?P<year>(?:19|20)\d\d)",
)
_DATE_LIKE = (
    r"^(\d{1,4}[-/.] ?\d\d?[-/.] ?\d|\d\d/\d{4}|"
    r"(\d\d?[-/. a-z]{0,3})?(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec))"
)
# Spreadsheets count days from the end of 1899, and take 1900 for a leap year.
_SERIAL_EPOCH, _FIRST_TRUE_SERIAL = -25_569, 61
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_897


@dataclass(frozen=True, slots=True)
class Dates:
    """`days` since 1970 by the wall clock, under each order of the parts, and NaN where a cell is then no date.

    `offsets` from UTC are in days, and NaN where a cell has none. `short` marks the cells of three two-digit parts.
    """

    days: dict[Order, Floats]
    offsets: Floats
    short: Bools


def read_dates(cells: pa.Array) -> Dates:
    days: dict[Order, Floats] = {order: np.full(len(cells), np.nan) for order in get_args(Order)}
    offsets = np.full(len(cells), np.nan)
    lowered = pc.ascii_lower(cells)
    pending = np.flatnonzero(pc.match_substring_regex(lowered, _DATE_LIKE).to_numpy(zero_copy_only=False))
    short = np.zeros(len(cells), dtype=bool)
    for spelling in _SPELLINGS:
        if pending.size == 0:
            break
        found = pc.extract_regex(lowered.take(pending), f"^{spelling}{_CLOCK}$")
        matched = found.is_valid().to_numpy(zero_copy_only=False)
        if matched.any():
            rows, parts = pending[matched], dict(zip(found.type.names, found.drop_null().flatten(), strict=True))
            short[rows], offsets[rows] = _are_short(parts), _offsets(parts)
            for order, reading in _readings(parts, short[rows]).items():
                days[order][rows] = reading
        pending = pending[~matched]
    return Dates(days, offsets, short)


def counted_dates(counts: Floats, *, serial: bool) -> Floats:
    """Days since 1970, from a spreadsheet's serial numbers or from milliseconds. NaN outside the years 1 to 9999."""
    days = counts + _SERIAL_EPOCH + (counts < _FIRST_TRUE_SERIAL) if serial else counts / MILLISECONDS_A_DAY
    days = np.where((days >= _FIRST_DAY) & (days < _LAST_DAY), days, np.nan)
    # A serial number has too few digits for a millisecond.
    return np.rint(days * 86_400) / 86_400 if serial else days


def _readings(parts: dict[str, pa.Array], short: Bools) -> dict[Order, Floats]:
    year, time = _years(parts["year"]), _time_of_day(parts)
    if "first" in parts:
        first, other = _numbers(parts["first"]), _numbers(parts["other"])
        day_first, month_first = _days(year, other, first), _days(year, first, other)
    else:
        if "name" in parts:
            named = pc.index_in(parts["name"], pa.array(MONTH_NUMBERS)).fill_null(-1).to_numpy()
            other = np.array([*MONTH_NUMBERS.values(), 0])[named]
        else:
            other = _numbers(parts["month"])
        day_first = month_first = _days(year, other, _numbers(parts["day"]) if "day" in parts else np.ones(len(year)))
    year_first = np.full(len(year), np.nan) if "first" in parts else day_first
    if short.any():
        swapped = _days(_years(parts.get("first", parts.get("day"))), other, _numbers(parts["year"]))
        year_first = np.where(short, swapped, year_first)
    return {"dmy": day_first + time, "mdy": month_first + time, "ymd": year_first + time}


def _are_short(parts: dict[str, pa.Array]) -> Bools:
    first = parts.get("first", parts.get("day"))
    if first is None or "name" in parts:
        return np.zeros(len(parts["year"]), dtype=bool)
    return (pc.binary_length(first).to_numpy() == 2) & (pc.binary_length(parts["year"]).to_numpy() == 2)


def _offsets(parts: dict[str, pa.Array]) -> Floats:
    zoned = (pc.binary_length(parts["zone"]).to_numpy() + pc.binary_length(parts["sign"]).to_numpy()) > 0
    if not zoned.any():
        return np.full(len(zoned), np.nan)
    minutes = 60 * _numbers(parts["ahead"]) + _numbers(parts["ahead_minutes"])
    behind = pc.equal(parts["sign"], "-").to_numpy(zero_copy_only=False)
    return np.where(zoned, np.where(behind, -minutes, minutes) / 1440, np.nan)


def _years(cells: pa.Array) -> Floats:
    year, short = _numbers(cells), pc.binary_length(cells).to_numpy() == 2
    year = np.where(short, FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100, year)
    # Years that run across the edge of that century would be torn apart, so they are no dates.
    torn = short.any() and np.ptp(year[short]) > 90
    return np.where(short, np.nan, year) if torn else year


def _time_of_day(parts: dict[str, pa.Array]) -> Floats:
    hour, minute, second = (_numbers(parts[name]) for name in ("hour", "minute", "second"))
    morning, afternoon = (pc.equal(parts["half"], half).to_numpy(zero_copy_only=False) for half in ("am", "pm"))
    hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
    return np.where(hour < 24, np.rint(((hour * 60 + minute) * 60 + second) * 1000) / MILLISECONDS_A_DAY, np.nan)


def _days(year: Floats, month: Floats, day: Floats) -> Floats:
    months = ((np.nan_to_num(year) - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    first, following = (start.astype("datetime64[D]").astype(np.int64) for start in (months, months + 1))
    real = (year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(real, first + day - 1, np.nan)


def _numbers(digits: pa.Array) -> Floats:
    """An absent part is zero."""
    return pc.ascii_lpad(digits, 1, "0").cast(pa.float64()).to_numpy()
