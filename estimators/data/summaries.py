"""Statistics of values by group. `codes` (n,) number the groups, and are -1 in the rows to skip.

A value that is not finite spoils its group's statistic, which is then NaN. So is that of a group with no values.
"""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.lazy import lazy
from estimators.runtime.compiled import In1, In2, InInts, Out1, Out2, OutInts, kernel

_COUNT, _SUM, _LOW, _HIGH = range(4)


@dataclass(frozen=True)
class Grouped:
    values: Floats
    codes: Ints
    groups: int

    @property
    def counts(self) -> Floats:
        return self._tally[:, _COUNT]

    @property
    def sums(self) -> Floats:
        return self._given(self._tally[:, _SUM])

    @property
    def lows(self) -> Floats:
        return self._given(self._tally[:, _LOW])

    @property
    def highs(self) -> Floats:
        return self._given(self._tally[:, _HIGH])

    @property
    def means(self) -> Floats:
        """A constant is its own mean exactly, whatever its sum lost."""
        return np.clip(self.sums / self.counts, self.lows, self.highs)

    @property
    def variances(self) -> Floats:
        squares = np.zeros(self.groups)
        _add_squares(self.values, self.codes, self.means, squares)
        return np.where(self.counts > 1, squares / (self.counts - 1), np.nan)

    def quantiles(self, shares: Floats) -> Floats:
        """(m, G), of R's type 7."""
        last = np.maximum(self.counts - 1, 0)
        places = shares[:, None] * last
        # A place that is whole must not fall just short of its value, and so put ties on the other side.
        places = np.where(np.abs(places - np.rint(places)) < 1e-14 * (places + 1), np.rint(places), places)
        ordered, starts = np.append(self._sorted, np.nan), self._starts
        low, high = (ordered[starts + step(places).astype(np.int64)] for step in (np.floor, np.ceil))
        return self._given(np.where(low == high, low, low + places % 1 * (high - low)))

    @property
    def ranks(self) -> Floats:
        """(n,): from 1 within each group, with ties averaged."""
        ranks = np.full(len(self.values), np.nan)
        _rank(self.values, self.codes, self._order, ranks)
        return ranks + 0 * self.lows[self.codes]

    @lazy
    def _tally(self) -> Floats:
        tally = np.tile([0, 0, np.inf, -np.inf], (self.groups, 1))
        _add_up(self.values, self.codes, tally)
        return tally

    @lazy
    def _starts(self) -> Ints:
        return (np.cumsum(self.counts) - self.counts).astype(np.int64)

    @lazy
    def _order(self) -> Ints:
        """The rows that count, by group and then by value."""
        order = np.empty(int(self.counts.sum()), np.int64)
        _place(np.argsort(self.values), self.codes, self._starts.copy(), order)
        return order

    @property
    def _sorted(self) -> Floats:
        return np.sort(self.values[self.codes >= 0]) if self.groups == 1 else self.values[self._order]

    def _given(self, statistic: Floats) -> Floats:
        return np.where((self.counts > 0) & np.isfinite(self._tally[:, _SUM]), statistic, np.nan)


def inner_shares(bins: int) -> Floats:
    return np.arange(1, bins) / bins


def ntile(values: Floats, bins: int) -> Floats:
    """Of one group, with none missing: 1 plus the number of inner quantiles that lie strictly below each value."""
    codes = np.zeros(len(values), np.int64)
    return 1 + bands_below(values, codes, Grouped(values, codes, 1).quantiles(inner_shares(bins)))


def bands_below(values: Floats, codes: Ints, edges: Floats) -> Floats:
    """(n,): how many of its group's ascending `edges` (m, G) lie strictly below each value."""
    counts = np.full(len(values), np.nan)
    _count_below(values, codes, np.ascontiguousarray(edges.T), counts)
    return counts


@kernel
def _add_up(values: In1, codes: InInts, tally: Out2) -> None:
    for row in range(len(values)):
        if codes[row] >= 0:
            code, value = np.uint64(codes[row]), values[row]
            tally[code, _COUNT] += 1
            tally[code, _SUM] += value
            tally[code, _LOW] = min(tally[code, _LOW], value)
            tally[code, _HIGH] = max(tally[code, _HIGH], value)


@kernel
def _add_squares(values: In1, codes: InInts, centres: In1, squares: Out1) -> None:
    for row in range(len(values)):
        if codes[row] >= 0:
            code = np.uint64(codes[row])
            squares[code] += (values[row] - centres[code]) ** 2


@kernel
def _place(rows: InInts, codes: InInts, places: OutInts, order: OutInts) -> None:
    for row in rows:
        if codes[row] >= 0:
            order[places[codes[row]]] = row
            places[codes[row]] += 1


@kernel
def _rank(values: In1, codes: InInts, order: InInts, ranks: Out1) -> None:
    start = first = 0
    while start < len(order):
        row, stop = order[start], start + 1
        first = first if codes[order[first]] == codes[row] else start
        while stop < len(order) and codes[order[stop]] == codes[row] and values[order[stop]] == values[row]:
            stop += 1
        for place in range(start, stop):
            ranks[order[place]] = (start + stop + 1) / 2 - first
        start = stop


@kernel
def _count_below(values: In1, codes: InInts, edges: In2, counts: Out1) -> None:
    for row in range(len(values)):
        if codes[row] >= 0 and np.isfinite(values[row]) and not np.isnan(edges[codes[row], :1].sum()):
            counts[row] = np.searchsorted(edges[codes[row]], values[row])
