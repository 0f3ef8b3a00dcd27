"""Rough inverses of the smaller effects' normal equations, from the cheapest to the strongest.

0. The diagonal serves where the levels are well connected.
1. Each effect's own equations, approximately factored, serve where it is poorly joined by the largest effect.
2. Adding those of each pair of effects (additive Schwarz) serves where two of them nearly repeat each other.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from estimators.arrays import Floats
from estimators.core.algebra.laplacian import ApproximateFactor
from estimators.lazy import lazy
from estimators.runtime.threads import parallel_map

Step: TypeAlias = Callable[[Floats], Floats]

# An effect with so few levels can slow only as many steps, and is not worth a factor.
_FEW_LEVELS = 32


class Preconditioners:
    """The arguments are those of `Schur`, sparse and not scaled."""

    def __init__(self, cross: Any, sizes: Floats, among: Any, counts: Sequence[int]) -> None:
        self._cross, self._sizes, self._among = cross, sizes, among
        blocks = [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(counts, initial=0))]
        self._blocks = sorted((block for block in blocks if _levels(block) > _FEW_LEVELS), key=_levels, reverse=True)
        self.last_stage = min(len(self._blocks), 2)

    def of_stage(self, stage: int) -> Step:
        diagonal, own, pairs = self._diagonal, self._own if stage else [], self._pairs if stage > 1 else []

        def precondition(totals: Floats) -> Floats:
            solution = totals * diagonal
            for block, factor in own:
                solution[block] = factor.solve(totals[block])
            for pair in pairs:
                pair.add(totals, solution)
            return solution

        return precondition

    @lazy
    def _diagonal(self) -> Floats:
        cross, weights = self._cross, self._among.diagonal()
        squares = sparse.csr_array((cross.data**2, cross.indices, cross.indptr), shape=cross.shape)
        diagonal = weights - (1 / self._sizes) @ squares
        # A level that the largest effect explains fully has no equation.
        return np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-12 * weights)

    @lazy
    def _own(self) -> list[tuple[slice, ApproximateFactor]]:
        def factor(block: slice) -> tuple[slice, ApproximateFactor]:
            whole = _levels(block) == self._cross.shape[1]
            return block, ApproximateFactor.of(self._cross if whole else self._cross[:, block], self._sizes)

        return parallel_map(factor, self._blocks, self._cross.nnz)

    @lazy
    def _pairs(self) -> "list[_Pair]":
        pairs = list(itertools.combinations(self._blocks, 2))
        return parallel_map(lambda blocks: _Pair(self._among, *blocks), pairs, self._among.nnz)


class _Pair:
    """The equations of two effects alone. The `larger` is eliminated exactly."""

    def __init__(self, among: Any, larger: slice, smaller: slice) -> None:
        self._larger, self._smaller = larger, smaller
        self._cross, self._sizes = among[larger, smaller], among.diagonal()[larger]
        self._transposed = self._cross.T
        self._factor = ApproximateFactor.of(self._cross, self._sizes)

    def add(self, totals: Floats, solution: Floats) -> None:
        means = totals[self._larger] / self._sizes
        levels = self._factor.solve(totals[self._smaller] - self._transposed @ means)
        solution[self._smaller] += levels
        solution[self._larger] += means - (self._cross @ levels) / self._sizes


def _levels(block: slice) -> int:
    return int(block.stop - block.start)
