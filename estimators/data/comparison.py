"""Comparing a column with a value, or with another column, by what each holds.

Both sides are put on one scale of numbers: days for dates and periods, values for numerals, ranks for other text.
"""

import difflib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.data.column import MILLISECONDS_A_DAY, Column, Level, level_text
from estimators.data.labels import case_fault, group_fault, in_calendar_order, label_numbers, looks_dated
from estimators.data.periods import MONTH_NUMBERS, Moment, Period, parse_moment, parse_period, period_of
from estimators.errors import EstimandError, InvalidData, InvalidFormula, listing
from estimators.lazy import lazy
from estimators.notes import Note
from estimators.runtime.budget import check_deadline

OPERATORS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
EQUALITIES = ("==", "!=")
_DIGITS = re.compile(r"([0-9]+)")
_ISO_STAMP = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]+)?")
_MOST_SUGGESTED = 5000


@dataclass(frozen=True, slots=True)
class _Target:
    """A written value on the scale of `values`: the point `low` or, for a period, all from there up to `high`."""

    values: Floats
    low: float
    high: float | None = None

    def holds(self, operator: str) -> Bools:
        if self.high is None:
            return OPERATORS[operator](self.values, self.low)
        side = (self.values >= self.high).astype(np.int8) - (self.values < self.low)
        return OPERATORS[operator](side, 0)


class Operand:
    """One side of a comparison. `notes` gathers the values that were asked for, and that no row holds."""

    def __init__(self, name: str, column: Column) -> None:
        self.name = name
        self.column = in_calendar_order(column)
        self.notes: list[Note] = []

    def against(self, operator: str, value: Level) -> Floats:
        """1, 0 or NaN in each row."""
        target = self._target(value, ordered=operator not in EQUALITIES)
        return np.where(np.isnan(target.values), np.nan, target.holds(operator))

    def among(self, values: Sequence[Level]) -> Floats:
        found = np.zeros(self.column.values.shape, dtype=bool)
        points: dict[int, tuple[Floats, list[float]]] = {}
        for value in values:
            check_deadline()
            target = self._target(value, ordered=False)
            if target.high is None:
                points.setdefault(id(target.values), (target.values, []))[1].append(target.low)
            else:
                found |= target.holds("==")
        for scale, wanted in points.values():
            found |= np.isin(scale, wanted)
        return self._truth(found)

    @property
    def timed(self) -> bool:
        return self.column.kind == "date" or self.column.traits.period is not None

    @lazy
    def days(self) -> Floats:
        """By the local clock. A period counts as its first day."""
        scale = self.column.traits.scale
        return self.column.local if scale is None else self.column.spread(np.array(scale))

    @lazy
    def numerals(self) -> Floats | None:
        return label_numbers(self.column)

    @lazy
    def numbers(self) -> Floats:
        if self.numerals is not None:
            return self.column.spread(self.numerals)
        if self.column.kind == "text" and self.column.fault is None:
            raise self.error(f"'{self.name}' holds text, and is compared with a number. Put the value in quotes.")
        return self.column.numbers(self.name)

    @lazy
    def singles(self) -> Floats:
        return self.numbers.astype(np.float32).astype(np.float64)

    @property
    def labels(self) -> Sequence[Any]:
        return self.column.labels or ()

    @lazy
    def ranks(self) -> dict[str, float] | None:
        """The order of labels that have one of their own: a declared one, or that of the months."""
        if self.column.traits.scale is not None:
            return dict(zip(map(self.key, self.labels), self.column.traits.scale, strict=True))
        if self.labels and all(label.lower() in MONTH_NUMBERS for label in self.labels):
            return {self.key(label): MONTH_NUMBERS[label.lower()] for label in self.labels}
        return None

    def key(self, label: Any) -> Any:
        return label.casefold() if self.column.traits.case == "folded" else label

    def error(self, message: str) -> InvalidData:
        return InvalidData(message, column=self.name)

    def refuse_number(self, other: str) -> InvalidData:
        held = "dates" if self.column.traits.period is None else "periods"
        present = self.column.values[~np.isnan(self.column.values)]
        example = self.column.level(present[0]) if present.size else "2020-01-31"
        count = " For Stata's own count, set its type to 'number' in read.types." if self.column.traits.stata else ""
        return self.error(
            f"'{self.name}' holds {held}, and is compared with {other}. Compare it with {held}, in quotes: "
            f"'{example}'.{count}"
        )

    def _truth(self, holds: Bools) -> Floats:
        return np.where(np.isnan(self.column.values), np.nan, holds)

    def _target(self, value: Level, *, ordered: bool) -> _Target:
        if self.column.traits.anonymous and self.column.fault is not None:
            raise self.column.fault.error(self.name)
        if not isinstance(value, str):
            return self._number(value, ordered=ordered)
        if self.timed:
            return self._time(value, ordered=ordered)
        if self.column.kind != "text":
            return self._code(value, ordered=ordered)
        return self._rank(value) if ordered else self._label(value)

    def _number(self, value: float, *, ordered: bool) -> _Target:
        column = self.column
        if self.timed:
            raise self.refuse_number("a number")
        if column.kind == "number" and column.labels is not None and isinstance(value, int):
            # Integers too long for a float are compared by their place among the labels.
            place = int(np.searchsorted(self._long_integers, np.array(value, dtype=object)))
            return _Target(column.values, place if value in self._places else place - 0.5)
        if self.numerals is not None and not ordered and value != int(value):
            spelt = [self.labels[place] for place in np.flatnonzero(self.numerals == value).tolist()]
            if len(spelt) > 1:
                raise self.error(f"'{self.name}' holds {listing(spelt)}, which are all {value}. Write one in quotes.")
        return (
            _Target(self.singles, float(np.float32(value)))
            if column.is_float32
            else _Target(self.numbers, float(value))
        )

    def _time(self, text: str, *, ordered: bool) -> _Target:
        unit = self.column.traits.period
        period, moment = _parse_span(text, self.column), parse_moment(text)
        if period is not None and (period.unit == "split_year") == (unit == "split_year"):
            target = _Target(self.days, period.start, period.stop)
        elif moment is not None and unit != "split_year":
            target = self._moment(text, moment)
        elif self.column.kind == "text" and not ordered:
            return self._label(text)
        else:
            example = self.labels[0] if self.labels else "2020-01-31"
            raise InvalidFormula(f"'{text[:80]}' is not a date or period like '{self.name}'. Write it as '{example}'.")
        if unit is not None and not ordered and not target.holds("==").any():
            self._note_absent(text, self.labels)
        return target

    def _moment(self, text: str, moment: Moment) -> _Target:
        if moment.offset is not None and self.column.offsets is not None:
            return _Target(self.column.values, _to_the_millisecond(moment.local - moment.offset))
        if moment.offset:
            raise self.error(f"'{self.name}' has no time zone, and '{text[:80]}' has an offset. Leave the offset out.")
        return _Target(self.days, _to_the_millisecond(moment.local))

    def _code(self, text: str, *, ordered: bool) -> _Target:
        codes = {label: code for code, label in self.column.traits.value_labels}
        if not codes:
            raise InvalidFormula(
                f"The text '{text[:80]}' stands where a number belongs, beside '{self.name}'. "
                "Put a column name in `backticks`, and write a number without quotes."
            )
        if text not in codes and ordered:
            raise self.error(f"'{self.name}' has no label '{text[:80]}'. Choose from {listing(codes)}.")
        target = _Target(self.column.values, codes.get(text, np.inf))
        if not ordered and not target.holds("==").any():
            self._note_absent(text, [label for label in codes if label != text])
        return target

    def _label(self, text: str) -> _Target:
        column = self.column
        if column.traits.case == "ambiguous" and (twins := column.case_twins.get(text.casefold())):
            raise case_fault(column, twins).error(self.name)
        place = self._places.get(self.key(text), -1)
        if place < 0:
            self._note_absent(text, self.labels)
        return _Target(column.values, place)

    def _rank(self, text: str) -> _Target:
        if self.ranks is not None:
            month = MONTH_NUMBERS.get(text.lower()) if self.column.traits.scale is None else None
            rank = self.ranks.get(self.key(text), month)
            if rank is None:
                raise self.error(f"'{self.name}' has no level '{text[:80]}'. Choose from {listing(self.labels)}.")
            return _Target(self.column.spread(np.array(list(self.ranks.values()), dtype=np.float64)), rank)
        self.require_alphabetical([text])
        bound = self.key(text)
        sides = [(key > bound) - (key < bound) for key in map(self.key, self.labels)]
        return _Target(self.column.spread(np.array(sides, dtype=np.float64)), 0)

    def require_alphabetical(self, others: Sequence[str]) -> None:
        """Refuse `<` and `>` where the order of letters may not be the one that is meant."""
        column, every = self.column, [*self.labels, *others]
        if self.numerals is not None:
            if len(set(map(len, every))) > 1 or any("." in label or "-" in label for label in every):
                raise self.error(
                    f"'{self.name}' holds numerals such as '{self.labels[0][:80]}', and as text they do not sort by "
                    f"value against '{others[0][:80]}'. Write the number without quotes."
                )
            return
        if fault := column.fault or group_fault(column):
            raise fault.error(self.name)
        if any(map(looks_dated, others)) and not all(map(_ISO_STAMP.fullmatch, every)):
            odd = next((place for place, label in enumerate(self.labels) if not parse_period(label)), 0)
            row, cell = column.first_of([odd])
            raise InvalidData(
                f"'{self.name}' is compared with '{others[0][:80]}', but is not all dates, or periods of one length: "
                f"row {row} holds '{cell}'. Write every cell as 2020-01-31, 2020Q1 or 2020-01, or list a word that "
                "marks a gap in read.missing.",
                column=self.name,
                row=row,
            )
        for other in others[:_MOST_SUGGESTED]:
            check_deadline()
            if odd_label := _sorts_against_its_digits(self.labels, other):
                raise self.error(
                    f"As text, '{odd_label[:80]}' in '{self.name}' does not sort against '{other[:80]}' as its number "
                    f"does. List the levels that you mean: {self.name} in [...]."
                )

    @lazy
    def _places(self) -> dict[Any, int]:
        return {self.key(label): place for place, label in enumerate(self.labels)}

    @lazy
    def _long_integers(self) -> Any:
        return np.array(self.labels, dtype=object)

    def _note_absent(self, text: str, levels: Sequence[str]) -> None:
        if self.column.values.ndim == 0 or len(self.notes) >= 3:
            return
        by_key = {level.casefold(): level for level in levels[:_MOST_SUGGESTED]}
        nearest = difflib.get_close_matches(text[:200].casefold(), by_key, n=1, cutoff=0)
        hint = f" The nearest level is '{by_key[nearest[0]][:80]}'." if nearest else ""
        self.notes.append(Note("no_such_level", f"No row of '{self.name}' holds '{text[:80]}'.{hint}"))


def common_scale(first: Operand, second: Operand, *, ordered: bool) -> tuple[Floats, Floats]:
    """Two arrays that are equal where the columns are, and if `ordered`, in the same order."""
    one, other = first.column, second.column
    if first.timed and second.timed and (one.traits.period == "split_year") == (other.traits.period == "split_year"):
        zoned = one.offsets is not None and other.offsets is not None
        return (one.values, other.values) if zoned else (first.days, second.days)
    if one.kind == other.kind == "text":
        return _text_scale(first, second, ordered=ordered)
    if first.timed or second.timed:
        timed, plain = (first, second) if first.timed else (second, first)
        if plain.column.fault is not None:
            raise plain.column.fault.error(plain.name)
        if timed.column.kind == "text" or not (plain.column.traits.from_dates or np.isnan(plain.column.values).all()):
            raise timed.refuse_number(f"'{plain.name}', which does not")
        return one.local, other.local
    if one.traits.value_labels and other.kind == "text" and second.numerals is None:
        codes = {label: code for code, label in one.traits.value_labels}
        return one.values, other.spread(np.array([codes.get(label, np.inf) for label in second.labels]))
    if other.traits.value_labels and one.kind == "text" and first.numerals is None:
        return common_scale(second, first, ordered=ordered)[::-1]
    if one.kind == other.kind and one.labels is not None and other.labels is not None:
        return on_common_labels(one, other)[1:]
    if one.is_float32 or other.is_float32:
        return first.singles, second.singles
    return first.numbers, second.numbers


def on_common_labels(first: Column, second: Column, fold: bool = False) -> tuple[list[Any], Floats, Floats]:
    keys = [[label.casefold() if fold else label for label in side.labels or ()] for side in (first, second)]
    labels = sorted({*keys[0], *keys[1]})
    position = {text: float(index) for index, text in enumerate(labels)}
    left, right = (np.array([position[key] for key in own]) for own in keys)
    return labels, first.spread(left), second.spread(right)


def find_level(levels: Column, value: Level) -> int | None:
    """Which of the distinct values in `levels` a user means: by its name in results, or in any other spelling."""
    text = level_text(int(value) if isinstance(value, float) and value.is_integer() else value)
    names = [level_text(levels.level_name(level)) for level in levels.values]
    if text in names and (isinstance(value, str) or not levels.traits.value_labels):
        return names.index(text)
    with suppress(EstimandError, ValueError):
        # A form sends a code as text.
        wanted = float(value) if isinstance(value, str) and levels.kind == "number" else value
        matches = np.flatnonzero(Operand("", levels).against("==", wanted) == 1)
        return int(matches[0]) if len(matches) == 1 else None
    return None


def find_date(column: Column, text: str) -> float | None:
    """The value that a written date or period has in a column of dates."""
    period = _parse_span(text, column)
    moment = parse_moment(text) if period is None else Moment(period.start, None)
    if moment is None or column.offsets is None:
        return moment and moment.local
    return moment.local - (column.offset_at(moment.local) if moment.offset is None else moment.offset)


def _parse_span(text: str, column: Column) -> Period | None:
    if re.fullmatch("[12][0-9]{3}", text):
        return period_of("year", int(text), 1)
    return parse_period(text, column.traits.period)


def _text_scale(first: Operand, second: Operand, *, ordered: bool) -> tuple[Floats, Floats]:
    one, other = first.column, second.column
    if ordered and first.numerals is not None and second.numerals is not None:
        return first.numbers, second.numbers
    for side, partner in ((first, second), (second, first)):
        if ordered and not side.timed and side.ranks is not None and set(partner.labels) <= side.ranks.keys():
            left, right = (np.array([side.ranks[part.key(label)] for label in part.labels]) for part in (first, second))
            return one.spread(left), other.spread(right)
    if ordered:
        untimed, partner = (second, first) if first.timed else (first, second)
        untimed.require_alphabetical(partner.labels)
    return on_common_labels(one, other, fold="folded" in (one.traits.case, other.traits.case))[1:]


def _sorts_against_its_digits(labels: Sequence[str], bound: str) -> str | None:
    """A label such as 'wave10', which as text comes before 'wave9'."""
    pieces = _DIGITS.split(bound)
    for label in labels if len(pieces) > 1 else ():
        for place, (own, other) in enumerate(zip(_DIGITS.split(label), pieces, strict=False)):
            if own != other:
                if place % 2 and (float(own) < float(other)) != (label < bound):
                    return label
                break
    return None


def _to_the_millisecond(days: float) -> float:
    return round(days * MILLISECONDS_A_DAY) / MILLISECONDS_A_DAY
