"""A matrix of stacked equations that is never built. Each equation has a row an entity, and fills only some columns."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.runtime.budget import check_deadline, check_size

# Equations by their positions, each with its sign.
Signed: TypeAlias = Sequence[tuple[int, float]]


class Block(NamedTuple):
    """`values` (..., l, N) in the distinct `columns` (l,). They are zero for an entity that lacks the equation."""

    columns: Ints
    values: Floats


@dataclass(frozen=True)
class BlockMatrix:
    """`block` makes each of the `equations` when it is needed. A weight for each row is (..., equations, N)."""

    block: Callable[[int], Block]
    equations: int
    width: int
    entities: int
    batch: tuple[int, ...]

    def __iter__(self) -> Iterator[Block]:
        for equation in range(self.equations):
            check_deadline()
            yield self.block(equation)

    def times(self, coefficients: Floats) -> Floats:
        """(..., equations, N): the columns combined by `coefficients` (..., width)."""
        return np.stack([np.vecmat(coefficients[..., columns], values) for columns, values in self], axis=-2)

    def entity_sums(self, weights: Floats) -> Floats:
        """(..., width, N): the weighted sum of each entity's rows."""
        sums = np.zeros((*self.batch, self.width, self.entities))
        for equation, (columns, values) in enumerate(self):
            sums[..., columns, :] += values * weights[..., equation, None, :]
        return sums

    def cross(self, other: "BlockMatrix", weights: Floats | None = None) -> Floats:
        """(..., width, the other's width): the cross products, with `weights` (..., N) for the entities."""
        products = np.zeros((*self.batch, self.width, other.width))
        for own, theirs in zip(self, other, strict=True):
            values = theirs.values if weights is None else theirs.values * weights[..., None, :]
            products[..., own.columns[:, None], theirs.columns] += own.values @ values.mT
        return products

    def compressed(self, sums: Sequence[Signed]) -> Floats:
        """(..., width, m): few rows, with the cross products of the matrix that stacks these sums of equations.

        Each sum is reduced to its R factor, so nothing is squared.
        """
        parts = []
        for signed in sums:
            check_deadline()
            columns, values = self._sum(signed)
            parts.append(Block(columns, triangle(View.of(values)) if 0 < len(columns) < self.entities else values))
        parts = [part for part in parts if len(part.columns)]
        ends = np.cumsum([0, *(part.values.shape[-1] for part in parts)])
        check_size(self.width, math.prod(self.batch) * int(ends[-1]))
        stacked = np.zeros((*self.batch, self.width, ends[-1]))
        for (columns, values), start, stop in zip(parts, ends, ends[1:], strict=False):
            stacked[..., columns, start:stop] = values
        return stacked

    def _sum(self, signed: Signed) -> Block:
        blocks = [self.block(equation) for equation, _ in signed]
        if len(blocks) == 1:
            # A sign changes no cross product.
            return blocks[0]
        columns = np.unique(np.concatenate([block.columns for block in blocks]))
        total = np.zeros((*self.batch, len(columns), self.entities))
        for block, (_, sign) in zip(blocks, signed, strict=True):
            total[..., np.searchsorted(columns, block.columns), :] += sign * block.values
        return Block(columns, total)
