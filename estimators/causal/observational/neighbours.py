"""Nearest neighbours, with all ties. Equal rows are one point, so many rows in a few cells are quick to search."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from estimators.arrays import Floats, Ints
from estimators.data.groups import Groups
from estimators.runtime.budget import STEP_WORK, check_deadline, check_size
from estimators.runtime.threads import parallel_map

# Queries times neighbours in one block.
_STEP = 8192
_WIDENING = 4


@dataclass(frozen=True)
class Points:
    """The distinct places (P, k) of some `rows` (m,), in the order of their `tree`. `groups` has each row's point."""

    rows: Ints
    groups: Groups
    places: Floats
    tree: Any

    @classmethod
    def of(cls, coordinates: Floats, rows: Ints) -> "Points":
        """`coordinates` is (k, n)."""
        # Imported here, since the import is slow.
        from scipy.spatial import cKDTree

        own = coordinates.take(rows, axis=1)
        # Equal rows sort together along any direction, and along an irrational one hardly any others come between.
        order = np.argsort(np.cos(np.arange(1, len(own) + 1)) @ own)
        own = own.take(order, axis=1)
        first = np.append(True, (own[:, 1:] != own[:, :-1]).any(axis=0))
        places = np.ascontiguousarray(own[:, first].T)
        check_deadline()
        # Points that are near in space are then near in memory, which speeds up a large search.
        nearby = cKDTree(places, balanced_tree=False).indices
        places = places[nearby]
        ranks = np.empty(len(places), dtype=np.int64)
        ranks[nearby] = np.arange(len(places))
        groups = Groups("point", ranks[np.cumsum(first) - 1], len(places), int)
        return cls(rows[order], groups, places, cKDTree(places, balanced_tree=False))

    @property
    def counts(self) -> Ints:
        return self.groups.sizes

    def totals(self, values: Floats) -> Floats:
        """(P,): the sums of `values` (n,) over each point's rows."""
        return self.groups.totals(values[self.rows])

    def nearest(self, queries: Floats, wanted: int, tolerance: float) -> Any:
        """A sparse (Q, P) matrix that marks the points of each query's `wanted` nearest rows, and all as near as those.

        Distances that differ by `tolerance` or less are tied.
        """
        check_size(wanted + 1, len(queries))
        # A query visits about 2^k leaves of 16 points, and the deadline is seen only between blocks.
        count, dimensions = self.places.shape
        work = dimensions * min(count, 16 * 2**dimensions)
        step = max(min(_STEP // (wanted + 1), STEP_WORK // work), 1)

        def search(start: int) -> Any:
            return self._search(queries[start : start + step], wanted, tolerance)

        blocks = parallel_map(search, range(0, len(queries), step), 100 * queries.size)
        return sparse.vstack(blocks, format="csr")

    def _search(self, queries: Floats, wanted: int, tolerance: float) -> Any:
        pending, width = np.arange(len(queries)), wanted + 1
        askers, found = [], []
        while len(pending):
            check_deadline()
            width = min(width, len(self.places))
            distances, points = (part.reshape(-1, width) for part in self.tree.query(queries[pending], width))
            last = np.argmax(self.counts[points].cumsum(axis=1) >= wanted, axis=1)
            inside = distances <= np.take_along_axis(distances, last[:, None], axis=1) + tolerance
            # If the farthest point found is tied, so may the next be.
            unfinished = inside[:, -1] & (width < len(self.places))
            inside[unfinished] = False
            askers.append(np.repeat(pending, inside.sum(axis=1)))
            found.append(points[inside])
            pending, width = pending[unfinished], _WIDENING * width
        pairs = np.concatenate(askers), np.concatenate(found)
        return sparse.csr_array((np.ones(len(pairs[0])), pairs), shape=(len(queries), len(self.places)))
