"""Spells that end in an event or are censored, and who is at risk at each event time. No row is sorted or moved."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.censored.fields import column_or_expression
from estimators.data.groups import Groups, factorize
from estimators.data.table import Table
from estimators.errors import InvalidData, blame
from estimators.formula.sample import Sample
from estimators.formula.syntax import Node, label
from estimators.lazy import lazy
from estimators.notes import Note, counted
from estimators.runtime.compiled import In1, InInts, Out1, Out2, kernel, sequential_kernel

# Times this near, against their size, are one time: 0.1 + 0.2 is 0.3.
_SAME_TIME = 1e-11
_NO_ENTRIES = np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class SpellColumns:
    """What a request names, beside the duration."""

    event: Node
    entry: Node | None

    @classmethod
    def of(cls, table: Table, event: str, entry: str | None) -> "SpellColumns":
        ended = column_or_expression(table, event, "event")
        return cls(ended, None if entry is None else column_or_expression(table, entry, "entry"))

    @property
    def needs(self) -> list[tuple[str, Node]]:
        return [("event", self.event), *([] if self.entry is None else [("entry", self.entry)])]


@dataclass(frozen=True)
class Spells:
    """Each row is at risk after its entry, up to and at its exit. Both are places among the distinct `times`."""

    times: Floats
    exits: Ints
    entries: Ints | None
    events: Bools
    notes: tuple[Note, ...]

    @classmethod
    def of(cls, sample: Sample, duration: Node, columns: SpellColumns) -> "Spells":
        ends, events = sample.numbers(duration), _events(sample, columns.event)
        if columns.entry is None:
            refuse_dates(sample, duration)
            exits, times = _distinct_times(ends)
            return cls(times, exits, None, events, tuple(_negative_notes(label(duration), times, exits)))
        with blame("entry"):
            starts = sample.numbers(columns.entry)
            _require_same_kind(sample, duration, columns.entry)
            places, times = _distinct_times(np.concatenate((ends, starts)))
            exits, entries = np.split(places, 2)
            if (empty := exits <= entries).any():
                name, row = label(duration), sample.first_row(empty)
                raise InvalidData(
                    f"'{name}' is not after '{label(columns.entry)}' in row {row}. Both count from the same origin. "
                    "Correct them, or leave such rows out with where.",
                    column=name,
                    row=row,
                )
        return cls(times, exits, entries, events, ())


def refuse_dates(sample: Sample, duration: Node) -> None:
    """The day on which a spell ended says nothing of how long it lasted."""
    if sample.whole(duration).kind == "date":
        message = f"'{label(duration)}' holds dates. For a spell's length in days, write end - start."
        raise InvalidData(message, column=label(duration))


def _events(sample: Sample, node: Node) -> Bools:
    with blame("event"):
        values, name = sample.numbers(node), label(node)
        events: Bools = values == 1
        if (other := ~events & (values != 0)).any():
            row = sample.first_row(other)
            raise InvalidData(
                f"'{name}' is {values[other][0]:.15g} in row {row}. An event is 1, and a censored spell 0. Write a "
                f"condition, such as {name} == {values.max():.15g}.",
                column=name,
                row=row,
            )
    return events


def _require_same_kind(sample: Sample, duration: Node, entry: Node) -> None:
    if (sample.whole(duration).kind == "date") != (sample.whole(entry).kind == "date"):
        raise InvalidData(
            f"Only one of '{label(duration)}' and '{label(entry)}' holds dates. Give both as dates, or both as the "
            "time since a spell began.",
            column=label(entry),
        )


def _distinct_times(values: Floats) -> tuple[Ints, Floats]:
    places, times = factorize(values)
    new = np.append(True, np.diff(times) > _SAME_TIME * np.abs(times[1:]))
    return (places, times) if new.all() else ((np.cumsum(new) - 1)[places], times[new])


def _negative_notes(name: str, times: Floats, exits: Ints) -> Iterator[Note]:
    if times[0] < 0:
        rows = counted(np.count_nonzero(times[exits] < 0), "row")
        message = (
            f"'{name}' is negative in {rows}, which count as the shortest spells. Check for codes of missing values."
        )
        yield Note("negative_durations", message)


@dataclass(frozen=True)
class RiskSets:
    """A slot is a time at which a stratum has events. The S slots run by stratum and then by time.

    A row is at risk in the slots after its `entries` one, up to the one of its cell: twice that slot, plus one for an
    event. Slot S stands for none. No row is at risk in two blocks of slots, so running sums start anew in each, which
    keeps their digits. `edges` has the first slot of each block, and then S.
    """

    strata: Ints
    moments: Ints
    cells: Ints
    entries: Ints
    edges: Ints

    @classmethod
    def of(cls, spells: Spells, strata: Groups | None) -> "RiskSets":
        span = len(spells.times)
        origins = 0 if strata is None else strata.codes * span
        ends = origins + spells.exits
        beginnings = origins + (-1 if spells.entries is None else spells.entries)
        keys, (last, before) = _slots_up_to(ends[spells.events], [ends, beginnings])
        count, idle = len(keys), last == before
        cells = np.where(idle, 2 * count, 2 * last + spells.events)
        own_strata, moments = np.divmod(keys, span)
        if spells.entries is None:
            starts = np.flatnonzero(np.diff(own_strata, prepend=-1))
            return cls(own_strata, moments, cells, _NO_ENTRIES, np.append(starts, count))
        # A block goes on for as long as some row is at risk both in a slot and in the one before it.
        changes = np.bincount(before[~idle] + 1, minlength=count) - np.bincount(last[~idle], minlength=count)
        starts = np.flatnonzero(np.cumsum(changes) - changes == 0)
        entries = np.where(idle | np.isin(np.arange(count + 1), starts)[before + 1], count, before)
        return cls(own_strata, moments, cells, entries, np.append(starts, count))

    @property
    def count(self) -> int:
        return len(self.strata)

    @lazy
    def slot_blocks(self) -> Ints:
        return np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))

    def totals(self, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """(S,) each: the weighted sums of `values` (n,) over the rows at risk, and over those with an event."""
        sums = np.zeros((self.count + 1, 2))
        _add_by_cell(values, weights, self.cells, self.entries, sums)
        _add_from_the_end(self.edges, sums)
        return sums[:-1, 0], sums[:-1, 1]

    def later_entries(self, weights: Floats) -> Floats:
        """(S,): the weight that `totals` had to add and take away again, since those rows enter after the slot."""
        if not len(self.entries):
            return np.zeros(self.count)
        return replace(self, cells=2 * self.entries, entries=_NO_ENTRIES).totals(np.ones(len(weights)), weights)[0]

    def running(self, values: Floats) -> Floats:
        """(S,): the sum up to each slot, within its block."""
        return running_sums(values, self.edges)

    def exposure(self, values: Floats, spared: Floats) -> Floats:
        """(n,): for each row, `values` (S,) summed while it is at risk, less `spared` (S,) where it has its event."""
        table = np.zeros((self.count + 1, 2))
        table[:-1, 0] = self.running(values)
        table[:-1, 1] = table[:-1, 0] - spared
        sums = table.ravel().take(self.cells)
        return sums - table[:, 0].take(self.entries) if len(self.entries) else sums

    def at_events(self, values: Floats) -> Floats:
        """(n,): `values` (S,) in the rows that have an event, and zero in the others."""
        table = np.zeros((self.count + 1, 2))
        table[:-1, 1] = values
        return table.ravel().take(self.cells)

    def least_while_at_risk(self, values: Floats) -> Floats:
        """(n,): the least of `values` (S,) in each row's slots, as the lesser of two runs of a power of two."""
        last = self.cells // 2
        first = self.edges[np.append(self.slot_blocks, -1)[last]]
        if len(self.entries):
            first = np.where(self.entries < self.count, self.entries + 1, first)
        lengths = np.where(last < self.count, last - first + 1, 0)
        least, width = np.full(len(last), np.inf), 1
        while width <= lengths.max():
            rows = np.flatnonzero(lengths // width == 1)
            least[rows] = np.minimum(values[first[rows]], values[last[rows] - width + 1])
            values = np.minimum(values[:-width], values[width:])
            width *= 2
        return least


def running_sums(values: Floats, edges: Ints) -> Floats:
    """They start anew at each of the `edges`."""
    sums = np.array(values, dtype=np.float64)
    _add_from_the_start(edges, sums)
    return sums


def _slots_up_to(event_keys: Ints, queries: list[Ints | int]) -> tuple[Ints, list[Ints]]:
    """The distinct keys, and for each query the position of the last of them that is not above it, or -1."""
    top = int(np.max(queries[0])) + 1
    if top > 8 * np.size(queries[0]):
        keys = np.unique(event_keys)
        return keys, [np.searchsorted(keys, query, side="right") - 1 for query in queries]
    # A table of every key is several times faster than a search. It starts at the key -1.
    present = np.zeros(top + 1, dtype=bool)
    present[event_keys + 1] = True
    table = np.cumsum(present) - 1
    return np.flatnonzero(present) - 1, [table[query + 1] for query in queries]


@kernel
def _add_by_cell(values: In1, weights: In1, cells: InInts, entries: InInts, sums: Out2) -> None:
    for row in range(len(values)):
        sums[np.uint64(cells[row] >> 1), np.uint64(cells[row] & 1)] += values[row] * weights[row]
    for row in range(len(entries)):
        sums[np.uint64(entries[row]), 0] -= values[row] * weights[row]


@sequential_kernel
def _add_from_the_end(edges: InInts, sums: Out2) -> None:
    for block in range(len(edges) - 1):
        total = 0.0
        for slot in range(edges[block + 1] - 1, edges[block] - 1, -1):
            total += sums[slot, 0] + sums[slot, 1]
            sums[slot, 0] = total


@sequential_kernel
def _add_from_the_start(edges: InInts, sums: Out1) -> None:
    for block in range(len(edges) - 1):
        for slot in range(edges[block] + 1, edges[block + 1]):
            sums[slot] += sums[slot - 1]
