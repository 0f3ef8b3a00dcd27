"""Rows sorted into groups: the levels of a category, an effect or a cluster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from estimators.arrays import Bools, Floats, Ints
from estimators.data.column import LARGEST_EXACT_INTEGER, Column, Level, Traits, level_text
from estimators.errors import Unbatchable
from estimators.lazy import lazy
from estimators.runtime.compiled import In1, InInts, Out1, OutInts, kernel

Values = TypeVar("Values", Floats, Ints, Bools)


@dataclass(frozen=True, eq=False)
class Groups:
    """`codes` (n,) numbers each row's group from 0, in sorted order, with no group empty. A batch shares them.

    The groups of one column have its `distinct` values, one a group.
    """

    name: str
    codes: Ints
    count: int
    level: Callable[[int], Level]
    distinct: Column | None = None

    @classmethod
    def of(cls, name: str, column: Column) -> "Groups":
        """The distinct values of a column with no missing cell."""
        codes, keys = factorize(shared(column.values))
        distinct = column.holding(keys, missing=None)
        return cls(name, codes, len(keys), lambda code: distinct.level(keys[code]), distinct)

    @lazy
    def levels(self) -> list[Level]:
        return [self.level(code) for code in range(self.count)]

    @lazy
    def sizes(self) -> Ints:
        return np.bincount(self.codes, minlength=self.count)

    @lazy
    def examples(self) -> Ints:
        """One row of each group."""
        rows = np.empty(self.count, dtype=np.int64)
        rows[self.codes] = np.arange(len(self.codes))
        return rows

    @lazy
    def starts(self) -> Ints:
        """(count + 1,): where each group's rows begin in `order`."""
        return np.concatenate(([0], np.cumsum(self.sizes)))

    @lazy
    def order(self) -> Ints:
        """The rows by group, and within one as they stand."""
        order = np.empty_like(self.codes)
        _place_by_code(self.codes, self.starts[:-1].copy(), order)
        return order

    def members(self, chosen: Ints) -> Ints:
        """The rows of the chosen groups, one group after another."""
        sizes = self.sizes[chosen]
        ends = np.cumsum(sizes)
        return self.order[np.repeat(self.starts[chosen] - (ends - sizes), sizes) + np.arange(sizes.sum())]

    def totals(self, weights: Floats | None) -> Floats:
        """The weight of each group."""
        if weights is None:
            return self.sizes.astype(np.float64)
        totals = np.zeros(self.count)
        _add_by_code(self.codes, np.ascontiguousarray(weights, np.float64), totals)
        return totals

    def take(self, rows: Ints | Bools) -> "Groups":
        codes, keys = factorize(self.codes[rows].astype(np.float64))
        level = self.level
        distinct = None if self.distinct is None else self.distinct.take(keys.astype(np.int64))
        return Groups(self.name, codes, len(keys), lambda code: level(int(keys[code])), distinct)

    def fixes(self, values: Floats) -> bool:
        """Whether the values never vary within a group. A few rows rule out most."""
        firsts = values[self.examples]
        return all((firsts[self.codes[rows]] == values[rows]).all() for rows in (slice(64), slice(None)))

    def nested_in(self, other: "Groups") -> bool:
        """Whether each of these groups lies inside one of the other's."""
        if other.codes is self.codes:
            return True
        return self.count >= other.count and _is_function(self.codes, other.codes, np.full(self.count, -1))


def combine(parts: Sequence[Groups]) -> Groups:
    """The groups that share a level of every part, as `firm^year` does."""
    if len(parts) == 1:
        return parts[0]
    first, second = combine(parts[:-1]), parts[-1]
    codes, keys = factorize(first.codes * float(second.count) + second.codes)

    def level(code: int) -> str:
        left, right = divmod(int(keys[code]), second.count)
        return f"{level_text(first.level(left))}^{level_text(second.level(right))}"

    return Groups(f"{first.name}^{second.name}", codes, len(keys), level)


def combined_column(columns: Mapping[str, Column]) -> Column:
    """One column of labels such as `France^gdp`, which is missing where any of its parts is."""
    values = [shared(column.values) for column in columns.values()]
    rows = np.flatnonzero(~np.isnan(values).any(axis=0))
    parts = [
        Groups.of(name, column.holding(own[rows])) for (name, column), own in zip(columns.items(), values, strict=True)
    ]
    groups, codes = combine(parts), np.full(len(values[0]), np.nan)
    codes[rows] = groups.codes
    return Column("text", codes, _Levels(groups), traits=Traits(case="exact"))


class _Levels(Sequence[Any]):
    """The labels of many groups, each written only when it is asked for."""

    def __init__(self, groups: Groups) -> None:
        self._groups = groups

    def __len__(self) -> int:
        return self._groups.count

    def __getitem__(self, index: Any) -> Any:
        codes: Any = range(len(self))[index]
        return list(map(self._groups.level, codes)) if isinstance(index, slice) else self._groups.level(codes)


def shared(values: Values) -> Values:
    """The one (n,) array that every sample of a batch has."""
    if values.ndim == 1:
        return values
    if not (values == values[0]).all():
        raise Unbatchable
    first: Values = values[0]
    return first


def factorize(values: Floats) -> tuple[Ints, Floats]:
    """Codes, and the sorted distinct values that they point to."""
    codes = np.empty(len(values), dtype=np.int64)
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, np.inf)
    # Integers with few steps between their ends index a table directly, several times faster than hashing.
    slots = 4 * len(values) + 1000
    if high - low < LARGEST_EXACT_INTEGER and (step := _common_step(np.ascontiguousarray(values), low, high, slots)):
        ranks = np.zeros(int(high - low) // step + 1, dtype=np.int64)
        keys = np.empty(min(len(ranks), len(values)) + 1)
        if count := _rank_integers(np.ascontiguousarray(values), low, step, ranks, codes, keys):
            return codes, keys[:count]
    hashed, keys = pd.factorize(values, sort=True)
    return hashed.astype(np.int64, copy=False), np.asarray(keys, dtype=np.float64)


@kernel
def _add_by_code(codes: InInts, weights: In1, totals: Out1) -> None:
    for row in range(len(codes)):
        totals[np.uint64(codes[row])] += weights[row]


@kernel
def _place_by_code(codes: InInts, places: OutInts, order: OutInts) -> None:
    for row in range(len(codes)):
        code = np.uint64(codes[row])
        order[np.uint64(places[code])] = row
        places[code] += 1


@kernel
def _is_function(codes: InInts, others: InInts, images: OutInts) -> bool:
    """Whether each code goes with one other code only. `images` comes in as -1 throughout."""
    for row in range(len(codes)):
        code = np.uint64(codes[row])
        if images[code] >= 0 and images[code] != others[row]:
            return False
        images[code] = others[row]
    return True


@kernel
def _common_step(values: In1, low: float, high: float, slots: int) -> int:
    """A step that divides every gap and needs no more than `slots` slots, or zero."""
    if high - low < slots:
        return 1
    step = int(high - low)
    for value in values:
        rest = int(value - low) % step
        while rest:
            step, rest = rest, step % rest
        if high - low >= step * float(slots):
            return 0
    return step


@kernel
def _rank_integers(values: In1, low: float, step: int, ranks: OutInts, codes: OutInts, keys: Out1) -> int:
    """How many distinct values there are, or zero if some value is no integer."""
    whole = True
    for row in range(len(values)):
        whole &= values[row] == np.floor(values[row])
        codes[row] = int((values[row] - low) / step)
    if not whole:
        return 0
    for code in codes:
        ranks[np.uint64(code)] = 1
    count = 0
    for slot in range(len(ranks)):
        keys[np.uint64(count)] = low + slot * step
        ranks[slot], count = count, count + ranks[slot]
    if count < len(ranks):
        for row in range(len(codes)):
            codes[row] = ranks[np.uint64(codes[row])]
    return count
