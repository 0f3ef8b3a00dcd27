"""Periods and moments written as text: 2011Q3, Sep-11, 2011-W05, 1995-96, 2011-09-30T16:00+02:00."""

import calendar
import datetime
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

# A split year runs across two calendar years, from a day that its name does not tell. Stata has 52 weeks a year.
Unit: TypeAlias = Literal["year", "split_year", "half", "quarter", "month", "week", "stata_week", "day"]

EPOCH = datetime.datetime(1970, 1, 1)
MONTHS_IN = {"year": 12, "split_year": 12, "half": 6, "quarter": 3, "month": 1}
# A year of two digits lies in the century that starts here.
FIRST_SHORT_YEAR = 1940
_NAMES = "january february march april may june july august september october november december"
MONTH_NUMBERS = {form: number for number, name in enumerate(_NAMES.split(), 1) for form in (name, name[:3])}
MONTH_NUMBERS["sept"] = 9

_DAY = datetime.timedelta(days=1)
_YEAR, _SHORT_YEAR, _GAP = r"(?P<year>[12]\d{3})", r"[-/ ']+(?P<year>\d\d)", r"[-/ :._]?"
_MONTH, _NAME = r"(?P<part>0?[1-9]|1[0-2])", r"(?P<part>[a-z]{3,9})\.?"
_WRITTEN: dict[Unit, tuple[str, ...]] = {
    "month": (
        rf"{_YEAR}(?:[-/]|{_GAP}m){_MONTH}",
        rf"{_MONTH}[-/]{_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}",
        rf"{_NAME}{_GAP}{_YEAR}",
        rf"{_NAME}{_SHORT_YEAR}",
    ),
    "quarter": (
        rf"{_YEAR}{_GAP}q(?P<part>[1-4])",
        rf"q(?P<part>[1-4]){_GAP}{_YEAR}",
        rf"q(?P<part>[1-4]){_SHORT_YEAR}",
        rf"(?P<part>[1-4])q{_GAP}(?P<year>[12]\d{{3}}|\d\d)",
    ),
    "half": (rf"{_YEAR}{_GAP}[hs](?P<part>[12])", rf"[hs](?P<part>[12]){_GAP}{_YEAR}"),
    "week": (rf"{_YEAR}{_GAP}w(?P<part>\d\d?)",),
}
_SPELLINGS = [(unit, re.compile(text, re.ASCII | re.IGNORECASE)) for unit, texts in _WRITTEN.items() for text in texts]
_SPLIT_YEAR = re.compile(r"([12]\d{3})[-/\N{EN DASH}](\d\d|\d{4})", re.ASCII)
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_STATA_WEEK = re.compile(r"\d{4}w(?!53)[1-9]\d?", re.ASCII)
_MONTH_AND_NUMBER = re.compile(r"([a-z]{3,9})[-/ ](\d\d)", re.ASCII | re.IGNORECASE)


class Period(NamedTuple):
    """From the day `start` up to the day `stop`, both counted from 1970."""

    unit: Unit
    start: int
    stop: int


class Moment(NamedTuple):
    """`local` is the wall clock in days since 1970, and `offset` how many days it is ahead of UTC, if that is told."""

    local: float
    offset: float | None


def parse_period(text: str, like: Unit | None = None) -> Period | None:
    """`like` is the unit of the column that the text belongs with. It settles 2011-12, and how weeks are counted."""
    text = text.strip()
    if like == "split_year" and (period := _split_year(text)):
        return period
    if _ISO_DAY.fullmatch(text):
        moment = parse_moment(text)
        return None if moment is None else Period("day", int(moment.local), int(moment.local) + 1)
    for unit, spelling in _SPELLINGS:
        if found := spelling.fullmatch(text):
            part = int(found["part"]) if found["part"].isdigit() else MONTH_NUMBERS.get(found["part"].lower())
            counted = "stata_week" if unit == "week" and like == "stata_week" else unit
            return None if part is None else period_of(counted, _full_year(found["year"]), part)
    return _split_year(text)


def parse_moment(text: str) -> Moment | None:
    """An ISO date, with or without a time and an offset."""
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
    offset = moment.utcoffset()
    return Moment((moment.replace(tzinfo=None) - EPOCH) / _DAY, None if offset is None else offset / _DAY)


def read_periods(labels: Sequence[str]) -> list[Period] | None:
    """None unless every label is a period, and all are of one unit."""
    if not labels or parse_period(labels[0]) is None or _are_days_of_months(labels):
        return None
    like: Unit | None = None
    if len(labels) > 1 and all(map(_split_year, labels)):
        like = "split_year"
    elif all(map(_STATA_WEEK.fullmatch, labels)):
        like = "stata_week"
    periods: list[Period] = []
    for label in labels:
        period = parse_period(label, like)
        if period is None or (periods and period.unit != periods[0].unit):
            return None
        periods.append(period)
    return periods


def period_of(unit: Unit, year: int, part: int) -> Period | None:
    """`part` counts the year's periods from 1. None if it has no such week."""
    if unit == "week":
        try:
            start = (datetime.datetime.fromisocalendar(year, part, 1) - EPOCH).days
        except ValueError:
            return None
        return Period(unit, start, start + 7)
    if unit == "stata_week":
        start = _first_day(12 * year) + 7 * (part - 1)
        stop = _first_day(12 * year + 12) if part == 52 else start + 7
        return Period(unit, start, stop) if 1 <= part <= 52 else None
    month = 12 * year + MONTHS_IN[unit] * (part - 1)
    return Period(unit, _first_day(month), _first_day(month + MONTHS_IN[unit]))


def stata_spelling(unit: Unit, start: float) -> str:
    """As Stata shows the period that starts on that day: 2011q3."""
    day = EPOCH + start * _DAY
    if unit == "stata_week":
        return f"{day.year}w{min((day.timetuple().tm_yday + 6) // 7, 52)}"
    return f"{day.year}{unit[0]}{(day.month - 1) // MONTHS_IN[unit] + 1}"


def _first_day(month: int) -> int:
    return (datetime.datetime(month // 12, month % 12 + 1, 1) - EPOCH).days


def _full_year(digits: str) -> int:
    return int(digits) if len(digits) == 4 else FIRST_SHORT_YEAR + (int(digits) - FIRST_SHORT_YEAR) % 100


def _split_year(text: str) -> Period | None:
    found = _SPLIT_YEAR.fullmatch(text)
    if found is None or not str(int(found[1]) + 1).endswith(found[2]):
        return None
    return period_of("split_year", int(found[1]), 1)


def _are_days_of_months(labels: Sequence[str]) -> bool:
    """Jan-01 to Jan-31 are the days of a month, and not thirty-one Januaries."""
    days = []
    for label in labels:
        found = _MONTH_AND_NUMBER.fullmatch(label)
        month = found and MONTH_NUMBERS.get(found[1].lower())
        if not (found and month and 1 <= int(found[2]) <= calendar.monthrange(2000, month)[1]):
            return False
        days.append(int(found[2]))
    return max(days) >= 29
