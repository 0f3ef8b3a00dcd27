"""How absorbed effects relate to each other: what they share, and how many parameters they stand for."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from estimators.arrays import Floats, Ints
from estimators.data.groups import Groups
from estimators.runtime.compiled import InInts, OutInts, kernel


def count_parameters(effects: Sequence[Groups]) -> int:
    """The levels less their redundancies, whatever the order of the effects.

    Two effects share one parameter for each set of levels that rows connect. Each further effect shares at least as
    many with the earlier ones as with any one of them, and a maximum spanning tree gives the best such bound.
    """
    levels = sum(effect.count for effect in effects)
    if len(effects) < 2:
        return levels
    shared = np.zeros((len(effects), len(effects)))
    for first, second in itertools.combinations(range(len(effects)), 2):
        labels = components(effects[first], effects[second])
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
        self._starts = np.concatenate(([0], np.cumsum(first.sizes)))
        self._cells, columns = np.empty_like(first.codes), np.empty_like(first.codes)
        _find_cells(first.codes, second.codes, second.count, self._starts, columns, self._cells)
        self._columns = columns[: self._starts[-1]]

    def matrix(self, weights: Floats | None) -> "sparse.csr_array[np.float64]":
        totals = np.bincount(self._cells, weights, len(self._columns)).astype(np.float64, copy=False)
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
def _find_cells(first: InInts, second: InInts, width: int, starts: OutInts, columns: OutInts, cells: OutInts) -> None:
    """A counting sort by the first effect. `starts` comes in counting rows, and goes out counting cells."""
    order, cursor, latest = np.empty(len(first), np.int64), starts.copy(), np.empty(width, np.int64)
    for row in range(len(first)):
        order[cursor[first[row]]] = row
        cursor[first[row]] += 1
    for column in range(width):
        latest[column] = -1
    count = position = 0
    for level in range(len(starts) - 1):
        starts[level] = count
        while position < cursor[level]:
            row = order[position]
            if latest[second[row]] < starts[level]:
                latest[second[row]], columns[count] = count, second[row]
                count += 1
            cells[row] = latest[second[row]]
            position += 1
    starts[-1] = count
