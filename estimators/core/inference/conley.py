"""Conley's (1999) sum of the scores' products over all pairs of rows within a distance on the globe.

Rows are sorted so that each run of a few, a leaf, lies close together, and a binary tree boxes the leaves. A box that
is wholly within reach of a leaf adds the sum of its scores, so only pairs near the cutoff are ever measured.
"""

import math
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.inference.scores import Scores
from estimators.core.spec import InferenceSpec
from estimators.data.column import Column
from estimators.data.groups import Groups, shared
from estimators.errors import InvalidData, blame
from estimators.formula.design import Design
from estimators.formula.sample import Sample, variable
from estimators.runtime.budget import check_deadline, check_size
from estimators.runtime.compiled import In2, In3, Out3, kernel
from estimators.runtime.threads import parallel_map

EARTH_RADIUS_KM = 6371.0
_LEAF, _RUN_LEAVES = 32, 128


class SpatialSums(NamedTuple):
    """`pairs` (..., r, r) sums over the pairs within reach, and `own` over each row with itself alone.

    `share` is that of all pairs which are within reach.
    """

    pairs: Floats
    own: Floats
    share: float


def coordinates(sample: Sample) -> tuple[Floats, Floats]:
    """Each row's latitude and longitude, in degrees."""
    found = []
    for field, limit in (("latitude", 90), ("longitude", 360)):
        name = getattr(sample.spec, field)
        with blame(field):
            degrees = shared(sample.numbers(variable(sample.table, name)))
        if (outside := np.abs(degrees) > limit).any():
            row = sample.first_row(outside)
            raise InvalidData(
                f"The {field} '{name}' is {degrees[outside][0]:g} in row {row}, beyond {limit} degrees. Give decimal "
                "degrees, and check that latitude and longitude are not swapped.",
                field=field,
                column=name,
                row=row,
            )
        found.append(degrees)
    return found[0], found[1]


def cutoff_of(design: Design) -> float:
    spec = design.sample.spec
    assert isinstance(spec, InferenceSpec) and spec.cutoff_km is not None
    return spec.cutoff_km


def areas(design: Design) -> Groups:
    """The rows by squares of twice the cutoff, which are about as independent as clusters."""
    latitude, longitude = coordinates(design.sample)
    # No finer than a metre, so that the squares' numbers are exact.
    width = max(2 * cutoff_of(design), 1e-3)
    degrees = math.degrees(width / EARTH_RADIUS_KM)
    strips = np.floor(latitude / degrees)
    along = np.floor(longitude % 360 * np.cos(np.radians(strips * degrees)) / degrees)
    return Groups.of(f"squares of {width:g} km", Column("number", strips * math.ceil(720 / degrees + 2) + along))


def spatial_sums(scores: Scores, design: Design) -> SpatialSums:
    """In the whitened parameters."""
    latitude, longitude = map(np.radians, coordinates(design.sample))
    order = _tiled(latitude, longitude)
    count, batch, rank = len(order), scores.view.batch, scores.basis.shape[-1]
    check_size(rank + 4, math.prod(batch) * count)
    # The last leaf is filled with copies of the last row, whose scores are zero.
    order = np.pad(order, (0, -count % _LEAF), mode="edge")
    whitened = scores.whitener.mT @ scores.view.block(slice(None)) * scores.weighted(design.weights)[..., None, :]
    # A last column counts the pairs, with each row as often as it is repeated.
    columns = np.ones((math.prod(batch) * rank + 1, len(order)))
    if design.weights is not None and design.weight_type == "frequency":
        columns[-1] = shared(design.weights)[order]
    np.take(whitened.reshape(-1, count), order, axis=1, out=columns[:-1], mode="clip")
    columns[:, count:] = 0
    points, values = _by_leaf(_on_sphere(latitude[order], longitude[order])), _by_leaf(columns)
    lows = _tree(points.min(axis=2), np.minimum, np.inf)
    highs = _tree(points.max(axis=2), np.maximum, -np.inf)
    totals = _tree(values.sum(axis=2), np.add, 0)
    # The chord of the cutoff's arc. A pair that is at the cutoff but for rounding lies within it.
    reach = (2 * math.sin(min(cutoff_of(design) / EARTH_RADIUS_KM, math.pi) / 2) * (1 + 1e-12)) ** 2

    def half_of_pairs(first: int) -> tuple[Floats, float]:
        check_deadline()
        near = np.zeros_like(values[first : first + _RUN_LEAVES])
        _sum_later_neighbours(points, values, lows, highs, totals, reach, first, near)
        own = columns[:, first * _LEAF : (first + len(near)) * _LEAF]
        others = near.swapaxes(0, 1).reshape(own.shape)
        shape = *batch, rank, own.shape[1]
        return own[:-1].reshape(shape) @ others[:-1].reshape(shape).mT, float(own[-1] @ others[-1])

    halves, counts = zip(*parallel_map(half_of_pairs, range(0, len(values), _RUN_LEAVES), 8 * values.size), strict=True)
    half = np.sum(halves, axis=0)
    return SpatialSums(half + half.mT, whitened @ whitened.mT, 2 * sum(counts) / columns[-1].sum() ** 2)


def _tiled(latitude: Floats, longitude: Floats) -> Ints:
    """An order of the rows: strips of latitude, each from west to east, whose leaves are about square."""
    count = len(latitude)
    height, width = (np.std(values[:: max(count // 1000, 1)]) + 1e-12 for values in (latitude, longitude))
    leaves = math.ceil(math.sqrt(count / _LEAF * min(width / height, 1e6)))
    strips = np.empty(count)
    strips[np.argsort(latitude)] = np.arange(count) // (leaves * _LEAF)
    # Longitudes span less than 16 radians.
    return np.argsort(16 * strips + longitude)


def _on_sphere(latitude: Floats, longitude: Floats) -> Floats:
    across = np.cos(latitude)
    return np.array([across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)])


def _by_leaf(columns: Floats) -> Floats:
    """(leaves, l, rows of a leaf), from (l, n)."""
    return np.ascontiguousarray(columns.reshape(len(columns), -1, _LEAF).swapaxes(0, 1))


def _tree(leaves: Floats, join: np.ufunc, empty: float) -> Floats:
    """A heap: node i joins 2i and 2i + 1, and the leaves begin halfway."""
    size = 1 << (len(leaves) - 1).bit_length()
    nodes = np.full((2 * size, leaves.shape[1]), empty, dtype=np.float64)
    nodes[size : size + len(leaves)] = leaves
    while size > 1:
        nodes[size // 2 : size] = join(nodes[size : 2 * size : 2], nodes[size + 1 : 2 * size : 2])
        size //= 2
    return nodes


@kernel
def _sum_later_neighbours(
    points: In3, values: In3, lows: In2, highs: In2, totals: In2, reach: float, first: int, out: Out3
) -> None:
    """For each row of the leaves from `first` on: the sum of the values within reach in later leaves, and half of
    that in its own. `reach` is a squared chord."""
    size, width, rows = len(lows) // 2, values.shape[1], values.shape[2]
    inside, added = np.empty((rows, rows)), np.empty((width, rows))
    for place in range(len(out)):
        leaf = first + place
        home = node = size + leaf
        while node:
            nearest = farthest = 0.0
            for axis in range(3):
                nearest += max(lows[node, axis] - highs[home, axis], lows[home, axis] - highs[node, axis], 0.0) ** 2
                farthest += max(highs[node, axis] - lows[home, axis], highs[home, axis] - lows[node, axis]) ** 2
            share, other = 0.5 if node == home else 1.0, node - size
            if farthest <= reach and nearest <= reach:
                for column in range(width):
                    amount = share * totals[node, column]
                    for own in range(rows):
                        out[place, column, own] += amount
            elif nearest <= reach and node < size:
                node *= 2
                continue
            elif nearest <= reach:
                for row in range(rows):
                    x, y, z = points[other, 0, row], points[other, 1, row], points[other, 2, row]
                    for own in range(rows):
                        chord = (points[leaf, 0, own] - x) ** 2 + (points[leaf, 1, own] - y) ** 2
                        inside[row, own] = share if chord + (points[leaf, 2, own] - z) ** 2 <= reach else 0.0
                np.dot(values[other], inside, added)
                for column in range(width):
                    for own in range(rows):
                        out[place, column, own] += added[column, own]
            # On to the next node to the right: up past every right child, and then across.
            while node & 1:
                node //= 2
            node += node > 0
