"""How absorbed effects relate to each other: what they share, and how many parameters they stand for."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from estimators.arrays import Floats, Ints
from estimators.data.groups import Groups
from estimators.lazy import lazy
from estimators.runtime.compiled import InInts, Out1, OutInts, kernel
from estimators.runtime.threads import parallel_map


def count_parameters(effects: Sequence[Groups]) -> int:
    """The levels less their redundancies, whatever the order of the effects.

    Two effects share one parameter for each set of levels that rows connect. Each further effect shares at least as
    many with the earlier ones as with any one of them, and a maximum spanning tree gives the best such bound.
    """
    levels = sum(effect.count for effect in effects)
    if len(effects) < 2:
        return levels
    shared = np.zeros((len(effects), len(effects)))
    pairs = list(itertools.combinations(range(len(effects)), 2))
    joined = parallel_map(lambda pair: components(*(effects[place] for place in pair)), pairs, len(effects[0].codes))
    for (first, second), labels in zip(pairs, joined, strict=True):
        shared[first, second] = shared[second, first] = np.count_nonzero(labels == np.arange(len(labels)))
    # Prim's algorithm.
    best, pending = shared[0], list(range(1, len(effects)))
    while pending:
        chosen = pending.pop(int(np.argmax(best[pending])))
        levels -= int(best[chosen])
        best = np.maximum(best, shared[chosen])
    return levels


def finest_effects(effects: Sequence[Groups]) -> list[Groups]:
    """Without those that another refines, as `ind^year` does `year`: they add no parameter."""
    kept: list[Groups] = []
    for effect in sorted(effects, key=lambda groups: -groups.count):
        if not any(finer.nested_in(effect) for finer in kept):
            kept.append(effect)
    return kept


def loose_effects(effects: Sequence[Groups], clusters: Sequence[Groups]) -> list[Groups]:
    """Those that are nested in none of the clusters, and that no other effect refines."""
    return [effect for effect in finest_effects(effects) if not any(map(effect.nested_in, clusters))]


def components(first: Groups, second: Groups) -> Ints:
    """For the levels of both effects in turn, a label shared by all that rows connect: one member's position."""
    labels = np.arange(first.count + second.count)
    _connect(first.codes, second.codes, first.count, labels)
    return labels


class CrossTable:
    """The cells in which two effects meet. The pattern is found once, and serves any weights."""

    def __init__(self, first: Groups, second: Groups) -> None:
        self._shape = first.count, second.count
        starts = np.concatenate(([0], np.cumsum(first.sizes)))
        self._slots, self._cell_of_slot, columns = (np.empty_like(first.codes) for _ in range(3))
        counts = np.zeros(len(columns))
        _sort_rows(first.codes, second.codes, starts.copy(), self._slots, columns)
        _merge_cells(second.count, starts, columns, self._cell_of_slot, counts)
        # Narrow indices halve what each product reads.
        index = np.int32 if len(columns) < 2**31 else np.int64
        self._starts, self._columns, self._counts = starts.astype(index), columns[: starts[-1]].astype(index), counts

    @lazy
    def _cells(self) -> Ints:
        return self._cell_of_slot[self._slots]

    def matrix(self, weights: Floats | None) -> "sparse.csr_array[np.float64]":
        cells = len(self._columns)
        totals = self._counts[:cells].copy() if weights is None else np.bincount(self._cells, weights, cells)
        # scipy may sort the indices in place, which must not reach the pattern.
        return sparse.csr_array((totals, self._columns.copy(), self._starts), shape=self._shape)


@kernel
def _root(labels: OutInts, node: int) -> int:
    while labels[node] != node:
        labels[node] = labels[labels[node]]
        node = labels[node]
    return node


@kernel
def _connect(first: InInts, second: InInts, offset: int, labels: OutInts) -> None:
    sets = len(labels)
    for row in range(len(first)):
        one, other = _root(labels, first[row]), _root(labels, offset + second[row])
        labels[min(one, other)] = max(one, other)
        sets -= one != other
        if sets == 1:
            break
    for node in range(len(labels)):
        labels[node] = _root(labels, node)


@kernel
def _sort_rows(first: InInts, second: InInts, cursors: OutInts, slots: OutInts, columns: OutInts) -> None:
    """A counting sort by the first effect. Each row gets a slot, which holds its level of the second."""
    for row in range(len(first)):
        slots[row] = cursors[np.uint64(first[row])]
        cursors[np.uint64(first[row])] += 1
    # In a loop of their own, the scattered writes do not wait for the scattered reads.
    for row in range(len(first)):
        columns[np.uint64(slots[row])] = second[row]


@kernel
def _merge_cells(width: int, starts: OutInts, columns: OutInts, cell_of_slot: OutInts, counts: Out1) -> None:
    """`starts` and `columns` come in with an entry a row, and go out with one a cell."""
    latest = np.full(width, -1)
    count = slot = 0
    for level in range(len(starts) - 1):
        stop, starts[level] = starts[level + 1], count
        while slot < stop:
            column = np.uint64(columns[slot])
            fresh = latest[column] < starts[level]
            cell = count if fresh else latest[column]
            latest[column], columns[cell], cell_of_slot[slot] = cell, column, cell
            counts[cell] += 1
            count += fresh
            slot += 1
    starts[-1] = count
