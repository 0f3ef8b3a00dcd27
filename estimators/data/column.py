"""One typed column."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.data.periods import Unit, stata_spelling
from estimators.errors import InvalidData
from estimators.lazy import lazy
from estimators.runtime.compiled import In1, kernel

Kind: TypeAlias = Literal["number", "boolean", "date", "text"]
Level: TypeAlias = bool | int | float | str

MILLISECONDS_A_DAY = 86_400_000
LARGEST_EXACT_INTEGER = 2**53
# Unlike a new object, this is itself again after pickling.
_UNKNOWN: Any = ...


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a column cannot be a number or, if `fatal`, be used at all. The reason follows "Column 'x' "."""

    reason: str
    row: int | None = None
    fatal: bool = False

    def error(self, name: str) -> InvalidData:
        return InvalidData(f"Column '{name}' {self.reason}", column=name, row=self.row)


@dataclass(frozen=True, slots=True, kw_only=True)
class Traits:
    """What a column's source knew beyond its values."""

    # Two spellings gave one number, so the values may not tell groups apart.
    merged: Fault | None = None
    # What labels that differ only in letter case are: apart but worth a note, unknown, two labels, or one.
    case: Literal["apart", "ambiguous", "exact", "folded"] = "apart"
    float32: bool = False
    value_labels: tuple[tuple[float, str], ...] = ()
    # The unit of periods. They are text, or dates that hold their first days.
    period: Unit | None = None
    # For each label, its period's first day or its declared rank.
    scale: tuple[float, ...] | None = None
    # Stata counts dates from 1960, so a stored zero reads as a real day.
    stata: bool = False
    # Time stamps have more than one offset from UTC.
    several_offsets: bool = False
    # Dates that cannot be read until they are declared, but run backwards under every reading.
    backwards: bool = False
    # Numbers that were computed from dates, and so may be compared with dates.
    from_dates: bool = False
    # Its values only tell groups apart, and its fault says why they cannot be compared with anything.
    anonymous: bool = False


PLAIN = Traits()


class Column:
    """`values` is (..., n) float64, with NaN where a cell is missing.

    Booleans are 0 and 1, and dates are days since 1970: in UTC, if they have `offsets` (n,) from it in days. With
    `labels`, values are positions in that sorted list: so text is held, and integers too long for a float. A computed
    column is told which cells are `missing`, since its other NaNs (the log of a negative number) are errors, not gaps.
    """

    def __init__(
        self,
        kind: Kind,
        values: Floats,
        labels: Sequence[Any] | None = None,
        fault: Fault | None = None,
        missing: Bools | None = _UNKNOWN,
        traits: Traits = PLAIN,
        offsets: Floats | None = None,
    ) -> None:
        self.kind = kind
        self.values = values
        self.labels = labels
        self.fault = fault
        self.traits = traits
        self.offsets = offsets
        self._missing = missing
        self._largest: float | None = None
        self._single: bool | None = None

    @classmethod
    def zoned(cls, local: Floats, offsets: Floats) -> "Column":
        """Time stamps from the wall clock, and how many days it is ahead of UTC."""
        instants = np.rint((local - offsets) * MILLISECONDS_A_DAY) / MILLISECONDS_A_DAY
        given = offsets[~np.isnan(instants)]
        traits = Traits(several_offsets=bool(given.size and np.ptp(given)))
        return cls("date", instants, traits=traits, offsets=offsets)

    def holding(self, values: Floats, missing: Bools | None = _UNKNOWN) -> "Column":
        """Other values that mean what these do."""
        offsets = None if self.offsets is None else self.offset_at(values)
        return Column(self.kind, values, self.labels, self.fault, missing, self.traits, offsets)

    def filling(self, rows: int) -> "Column":
        """A constant, in every row. Any other column is unchanged."""
        return self if self.values.ndim else self.holding(np.full(rows, self.values), self._filled_gaps(rows))

    def _filled_gaps(self, rows: int) -> Bools | None:
        return None if self.missing is None or not self.missing.any() else np.ones(rows, dtype=bool)

    def knowing(self, **traits: Any) -> "Column":
        """The column with more traits."""
        known = replace(self.traits, **traits)
        return Column(self.kind, self.values, self.labels, self.fault, self._missing, known, self.offsets)

    @property
    def largest(self) -> float:
        """The largest magnitude; NaN if any value is."""
        if self._largest is None:
            self._largest = largest_magnitude(self.values)
        return self._largest

    @property
    def missing(self) -> Bools | None:
        """Which cells are missing, or None if none is."""
        if self._missing is _UNKNOWN:
            self._missing = np.isnan(self.values) if math.isnan(self.largest) else None
        return self._missing

    @property
    def single_precision(self) -> bool:
        """Whether the values were once rounded to float32, as Stata stores them by default."""
        if self._single is None:
            self._single = self.labels is None and _was_float32(np.ravel(self.values))
        return self._single

    @property
    def is_float32(self) -> bool:
        """Whether the source said so, or the values show it."""
        return self.kind == "number" and (self.traits.float32 or self.single_precision)

    @lazy
    def local(self) -> Floats:
        """Dates by the wall clock."""
        if self.offsets is None:
            return self.values
        return np.rint((self.values + self.offsets) * MILLISECONDS_A_DAY) / MILLISECONDS_A_DAY

    def offset_at(self, instants: Any) -> Any:
        """The offset of the latest time stamp at or before each instant."""
        known, offsets = self._offsets_in_order
        return offsets[np.maximum(np.searchsorted(known, instants, side="right") - 1, 0)]

    @lazy
    def _offsets_in_order(self) -> tuple[Floats, Floats]:
        assert self.offsets is not None
        known, firsts = np.unique(self.values, return_index=True)
        return known, np.ravel(self.offsets)[firsts]

    @lazy
    def case_twins(self) -> dict[str, list[int]]:
        """The positions of labels that differ only in letter case, where nothing has said what they are."""
        if self.kind != "text" or not self.labels or self.traits.case in ("exact", "folded"):
            return {}
        text = "".join(self.labels)
        if text.casefold() == text or (text.isascii() and text.upper() == text):
            return {}
        keys = list(map(str.casefold, self.labels))
        places: dict[str, list[int]] = {}
        for place, key in enumerate(keys) if len(set(keys)) < len(keys) else ():
            places.setdefault(key, []).append(place)
        return {key: twins for key, twins in places.items() if len(twins) > 1}

    def first_of(self, values: Sequence[float]) -> tuple[int, str]:
        """The row, from 1, and the text of the first cell that holds one of the values."""
        found = np.isin(np.ravel(self.values), values)
        row = int(np.argmax(found))
        return row + 1, level_text(self.level(np.ravel(self.values)[row] if found[row] else values[0]))[:80]

    def numbers(self, name: str) -> Floats:
        """The values as quantities. `name` is for the error."""
        if self.kind == "text":
            raise (
                self.fault.error(name)
                if self.fault
                else InvalidData(
                    f"Column '{name}' holds text where a number is needed. Compare it with a value, as in "
                    f"{name} == '{self.labels[0] if self.labels else 'a'}', or name a column of numbers.",
                    column=name,
                )
            )
        if self.labels is None:
            return self.values
        return self.spread(np.array(self.labels, dtype=np.float64))

    def spread(self, by_label: Floats) -> Floats:
        """Each row's entry in a list that runs along `labels`."""
        positions = np.where(np.isnan(self.values), len(by_label), self.values).astype(np.int64)
        return np.append(by_label, np.nan)[positions]

    def take(self, rows: Ints) -> "Column":
        missing = None if self.missing is None else np.broadcast_to(self.missing, self.values.shape)[..., rows]
        offsets = None if self.offsets is None else self.offsets.take(rows, axis=-1)
        values = self.values.take(rows, axis=-1)
        return Column(self.kind, values, self.labels, self.fault, missing, self.traits, offsets)

    def part(self, rows: slice) -> "Column":
        """A run of rows, which shares their memory."""
        missing = self._missing if self._missing is None or self._missing is _UNKNOWN else self._missing[rows]
        offsets = None if self.offsets is None else self.offsets[rows]
        return Column(self.kind, self.values[rows], self.labels, self.fault, missing, self.traits, offsets)

    def distinct(self) -> "Column":
        """Each value once, in order."""
        return self.holding(np.unique(self.values[~np.isnan(self.values)]), missing=None)

    def cells(self) -> list[Level]:
        """Each row as the user wrote it, and NaN where it is missing."""
        values, codes = np.unique(self.values, return_inverse=True)
        column = self if self.offsets is None else self.knowing(several_offsets=True)
        levels = [column.level(value) if math.isfinite(value) else value for value in values.tolist()]
        return np.array(levels, dtype=object)[codes].tolist()

    @lazy
    def places_by_name(self) -> dict[str, int]:
        """For a column of distinct values: where each stands, by its name in results."""
        return {level_text(self.level_name(value)): place for place, value in enumerate(self.values.tolist())}

    def level(self, value: float) -> Level:
        """A value as the user wrote it."""
        if self.labels is not None:
            label: Level = self.labels[int(value)]
            return label
        if self.kind == "boolean":
            return bool(value)
        if self.kind == "date":
            return self._date_text(value)
        if float(value).is_integer() and abs(value) <= LARGEST_EXACT_INTEGER:
            return int(value)
        return float(str(np.float32(value))) if self.traits.float32 else float(value)

    def level_name(self, value: float) -> Level:
        """A value as the level of a category, which has its label if it was given one."""
        return self._names.get(value, self.level(value))

    @lazy
    def _names(self) -> dict[float, Level]:
        return dict(self.traits.value_labels)

    def _date_text(self, value: float) -> str:
        if self.traits.period is not None:
            return stata_spelling(self.traits.period, value)
        offset = 0.0 if self.offsets is None else float(self.offset_at(value))
        moment = np.datetime64(round((value + offset) * MILLISECONDS_A_DAY), "ms")
        text = str(np.datetime_as_string(moment, unit="auto"))
        if not self.traits.several_offsets:
            return text
        hours, minutes = divmod(round(abs(offset) * 1440), 60)
        return f"{text}{'' if 'T' in text else 'T00:00'}{'-' if offset < 0 else '+'}{hours:02d}:{minutes:02d}"


def level_text(level: Level) -> str:
    return str(level).lower() if isinstance(level, bool) else str(level)


def largest_magnitude(values: Floats) -> float:
    """NaN if any value is."""
    return _largest(np.ravel(values))


@kernel
def _largest(values: In1) -> float:
    """Without the sign, the bits of floats order as integers do, with NaN on top; and an integer maximum vectorises."""
    bits, top = values.view(np.int64), 0
    for row in range(len(bits)):
        top = max(top, bits[row] & (2**63 - 1))
    return np.int64(top).view(np.float64)


@kernel
def _was_float32(values: In1) -> bool:
    """Every value fits a float32 and some value fills one. Small integers and halves fit, but were not rounded."""
    filled = False
    for value in values:
        if np.isfinite(value):
            single = np.float32(value)
            if single != value:
                return False
            if not filled and (value != np.floor(value) or abs(value) > 2.0**24):
                filled = np.float32(single).view(np.int32) & 15 != 0
    return filled
