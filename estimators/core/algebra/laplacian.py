"""An approximate Cholesky factor of a graph's Laplacian (Gao, Kyng and Spielman, 2023).

Once the largest effect is eliminated, the equations of another effect's levels are a Laplacian: firms are joined by
the workers that they share. Eliminating a level joins all its neighbours. Here that clique is replaced by a random tree
with the same expectation, so the factor stays sparse on any graph, and is exact on chains.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from estimators.arrays import Floats, Ints
from estimators.runtime.compiled import In1, InInts, Out1, OutInts, kernel


@dataclass(frozen=True, slots=True)
class ApproximateFactor:
    """Levels are eliminated in `order`. Step i hands `shares` of its value to the later steps `targets`, from
    `starts[i]` up to `starts[i + 1]`. `pivots` are inverted, and zero for the last level of each connected set."""

    order: Ints
    starts: Ints
    targets: Ints
    shares: Floats
    pivots: Floats

    @classmethod
    def of(cls, cross: Any, sizes: Floats) -> "ApproximateFactor":
        """`cross` (G, m), sparse, has the weight that each level of the largest effect shares with each of m levels."""
        # The draws only shape a preconditioner. They are seeded so that a fit repeats to the last bit.
        random, count = np.random.default_rng(0), cross.shape[1]
        starts, levels = cross.indptr.astype(np.int64), cross.indices.astype(np.int64)
        most = cross.nnz - np.count_nonzero(np.diff(starts))
        first, second, weights = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most)
        made = _join_rows(starts, levels, cross.data, sizes, random.random(4096), first, second, weights)
        ends = np.minimum(first[:made], second[:made]), np.maximum(first[:made], second[:made])
        graph = sparse.coo_array((weights[:made], ends), shape=(count, count)).tocsr().tocoo()
        degrees = np.bincount(graph.row, minlength=count) + np.bincount(graph.col, minlength=count)
        order = np.argsort(degrees + random.random(count))
        steps = np.empty(count, np.int64)
        steps[order] = np.arange(count)
        one, other = steps[graph.row], steps[graph.col]
        earlier, later = np.minimum(one, other), np.maximum(one, other)
        return cls(order, *_eliminate(count, earlier, later, graph.data, random.random(4096)))

    def solve(self, totals: Floats) -> Floats:
        values, solution = totals[self.order], np.empty_like(totals)
        _substitute(self.starts, self.targets, self.shares, self.pivots, values)
        solution[self.order] = values
        return solution


@kernel
def _sample_tree(
    levels: InInts, weights: In1, pivot: float, draws: In1, first: OutInts, second: OutInts, out: Out1, made: int
) -> int:
    """Join each of the levels, lightest first, to one heavier level drawn by weight. Returns the new count of edges."""
    count = len(levels)
    order, running = np.arange(count), np.empty(count)
    # Shell's sort: numba's own takes seconds to compile.
    gap = count
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for place in range(gap, count):
            moved, slot = order[place], place
            while slot >= gap and weights[order[slot - gap]] > weights[moved]:
                order[slot] = order[slot - gap]
                slot -= gap
            order[slot] = moved
    total = 0.0
    for place in range(count):
        total += weights[order[place]]
        running[place] = total
    for place in range(count - 1):
        rest = total - running[place]
        if weights[order[place]] > 0 and rest > 0:
            wanted = running[place] + rest * draws[(made + levels[order[place]]) % len(draws)]
            low, high = place + 1, count - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if running[middle] < wanted else (low, middle)
            first[made], second[made] = levels[order[place]], levels[order[low]]
            out[made] = weights[order[place]] * rest / pivot
            made += 1
    return made


@kernel
def _join_rows(
    starts: InInts, levels: InInts, weights: In1, sizes: In1, draws: In1, first: OutInts, second: OutInts, out: Out1
) -> int:
    made = 0
    for row in range(len(sizes)):
        start, stop = starts[row], starts[row + 1]
        if stop - start == 2:
            first[made], second[made] = levels[start], levels[start + 1]
            out[made] = weights[start] * weights[start + 1] / sizes[row]
            made += out[made] > 0
        elif stop - start > 2:
            made = _sample_tree(levels[start:stop], weights[start:stop], sizes[row], draws, first, second, out, made)
    return made


@kernel
def _eliminate(
    count: int, earlier: InInts, later: OutInts, weights: Out1, draws: In1
) -> tuple[Ints, Ints, Floats, Floats]:
    """Each edge hangs in a linked list at its earlier end. A step frees more edges than it makes, and reuses them."""
    heads, following = np.full(count, -1), np.empty(len(later), np.int64)
    for edge in range(len(later)):
        following[edge], heads[earlier[edge]] = heads[earlier[edge]], edge
    starts, pivots, places = np.zeros(count + 1, np.int64), np.zeros(count), np.full(count, -1)
    targets, shares = np.empty(2 * len(later) + count, np.int64), np.empty(2 * len(later) + count)
    freed, first, second = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    joined = np.empty(count)
    for step in range(count):
        start = stop = starts[step]
        if start + count > len(targets):
            targets, shares = np.concatenate((targets, targets)), np.concatenate((shares, shares))
        edge, pivot = heads[step], 0.0
        while edge >= 0:
            if places[later[edge]] < start:
                places[later[edge]], freed[stop - start] = stop, edge
                targets[stop], shares[stop] = later[edge], 0.0
                stop += 1
            shares[places[later[edge]]] += weights[edge]
            pivot += weights[edge]
            edge = following[edge]
        starts[step + 1] = stop
        if pivot > 0:
            made = _sample_tree(targets[start:stop], shares[start:stop], pivot, draws, first, second, joined, 0)
            for new in range(made):
                edge, end = freed[new], min(first[new], second[new])
                later[edge], weights[edge] = max(first[new], second[new]), joined[new]
                following[edge], heads[end] = heads[end], edge
            pivots[step] = 1 / pivot
            for place in range(start, stop):
                shares[place] /= pivot
    return starts, targets, shares, pivots


@kernel
def _substitute(starts: InInts, targets: InInts, shares: In1, pivots: In1, values: Out1) -> None:
    for step in range(len(values)):
        for place in range(starts[step], starts[step + 1]):
            values[np.uint64(targets[place])] += shares[place] * values[step]
    for step in range(len(values) - 1, -1, -1):
        total = values[step] * pivots[step]
        for place in range(starts[step], starts[step + 1]):
            total += shares[place] * values[np.uint64(targets[place])]
        values[step] = total
