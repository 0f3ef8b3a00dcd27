"""The rows on each side of a cutoff, from the nearest outwards, so that any bandwidth holds the first of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.data.groups import Groups
from estimators.errors import TooFewObservations, blame
from estimators.formula.design import DOUBLE_ROUNDING, Design
from estimators.formula.syntax import Node, label
from estimators.lazy import lazy
from estimators.runtime.threads import parallel_map

Answer = TypeVar("Answer")

# Where this share of a side's rows repeat a value, the running variable has mass points.
_HEAPED = 0.2
# The relative rounding in a number as it was read, and in a distance that the user may have computed.
_LAST_DIGITS, _EDGE = 1e-15, 1e-11
_EXACT_IN_FLOAT32 = 2**24
# About how often a step reads each row.
_PASSES = 4


@dataclass(frozen=True)
class Side:
    """`sign` is -1 below the cutoff and 1 from it on. `distances` (n,) from it ascend, and `rows` are the design's.

    Distances are in units of `unit`, a power of two, so that their powers stay in range and no digit changes. Taking
    the cutoff away may have put them out by `slack`. `values` (m, n) holds the covariates, any
    treatment, and the outcome, each less its `centres` (m,). `rounding` (m,) is their relative error as stored.
    """

    name: str
    sign: int
    distances: Floats
    rows: Ints
    unit: float
    slack: float
    values: Floats
    centres: Floats
    rounding: Floats
    weights: Floats | None
    clusters: Groups | None

    @property
    def size(self) -> int:
        return len(self.distances)

    @property
    def reach(self) -> float:
        return float(self.distances[-1])

    @property
    def place(self) -> str:
        return "below the cutoff" if self.sign < 0 else "at or above the cutoff"

    @lazy
    def starts(self) -> Ints:
        """The first row of each distinct value."""
        return np.flatnonzero(np.append(True, self.distances[1:] != self.distances[:-1]))

    @property
    def heaped(self) -> bool:
        return self.size - len(self.starts) >= _HEAPED * self.size

    def within(self, bandwidth: float, *, closed: bool) -> int:
        """How many rows lie inside the bandwidth, or also on its edge if it is `closed`."""
        edge = bandwidth * (1 + _EDGE) + self.slack if closed else bandwidth * (1 - _EDGE) - self.slack
        return int(np.searchsorted(self.distances, edge))

    def past(self, distance: float) -> float:
        """A bandwidth that takes in the rows at this distance, under a kernel that has no weight on its edge."""
        return distance * (1 + 1e-8) + 2 * self.slack

    def distinct(self, rows: int) -> int:
        """How many values the first rows have."""
        return int(np.searchsorted(self.starts, rows))

    def reach_of(self, count: int) -> float:
        """The distance that takes in this many distinct values, or all that there are."""
        return float(self.distances[self.starts[:count][-1]])


class Pooled(NamedTuple):
    """The mean and the standard deviation of the running variable less the cutoff."""

    mean: float
    spread: float

    @classmethod
    def of(cls, sides: Sequence[Side]) -> "Pooled":
        count = sum(side.size for side in sides)
        mean = sum(side.sign * float(side.distances.sum()) for side in sides) / count
        # Rows lie on both sides of zero, so the mean is at most root n spreads from it, and few digits cancel.
        squares = sum(float(side.distances @ side.distances) for side in sides)
        return cls(mean, math.sqrt((squares - count * mean**2) / (count - 1)))


def split(design: Design, running: Node, cutoff: float, treatment: Node | None) -> list[Side]:
    """The left side, and the right."""
    sample, name = design.sample, label(running)
    with blame("running"):
        positions = sample.numbers(running)
    columns, rounding = list(design.matrix[1:]), design.rounding[1:]
    if treatment is not None:
        with blame("treatment"):
            columns.insert(-1, sample.numbers(treatment))
        rounding = np.insert(rounding, -1, DOUBLE_ROUNDING)
    slack = _LAST_DIGITS * abs(cutoff)
    # A row at a cutoff of 0.7 is treated, even where float32 has stored it as 0.69999999.
    single = abs(cutoff) < _EXACT_IN_FLOAT32 and sample.whole(running).is_float32
    below = positions < min(float(np.float32(cutoff)) if single else cutoff, cutoff - slack)
    if below.all() or not below.any():
        raise _one_sided(design, running, cutoff, positions)
    unit = 2.0 ** math.frexp(max(cutoff - positions.min(), positions.max() - cutoff))[1]
    # Taking away one of a column's own values leaves a constant at exactly zero.
    nearest = np.argmin(np.abs(positions - cutoff))
    centres = np.array([column[nearest] for column in columns])
    weights = None if design.weights is None else design.weights / design.weights.max()
    clusters = design.clusters[0] if design.clusters else None

    def side(sign: int) -> Side:
        rows = np.flatnonzero(below if sign < 0 else ~below)
        distances = positions[rows] - cutoff
        distances *= sign / unit
        order, distances = _sorted(np.maximum(distances, 0, out=distances))
        rows = rows[order]
        values = np.empty((len(columns), len(rows)))
        for target, column, centre in zip(values, columns, centres, strict=True):
            np.subtract(column[rows], centre, out=target)
        own = None if weights is None else weights[rows]
        return Side(name, sign, distances, rows, unit, slack / unit, values, centres, rounding, own, clusters)

    return parallel_map(side, (-1, 1), _PASSES * len(positions))


def on_each(function: Callable[[Side], Answer], sides: Sequence[Side]) -> list[Answer]:
    """Side by side, where there are enough rows."""
    return parallel_map(function, sides, _PASSES * sum(side.size for side in sides))


def _sorted(distances: Floats) -> tuple[Ints, Floats]:
    """The order that sorts them, and the sorted distances. None may be negative.

    numpy sorts integers several times faster than it finds an order. Such floats sort as their bits do, so the last
    bits carry each one's position, and a second sort mends the few places where those bits mattered.
    """
    last_bits = (1 << len(distances).bit_length()) - 1
    order = distances.view(np.int64) & ~last_bits
    order |= np.arange(len(distances))
    order.sort()
    order &= last_bits
    nearly = distances[order]
    if (nearly[1:] >= nearly[:-1]).all():
        return order, nearly
    mend = np.argsort(nearly, kind="stable")
    return order[mend], nearly[mend]


def _one_sided(design: Design, running: Node, cutoff: float, positions: Floats) -> TooFewObservations:
    name, low, high = label(running), positions.min(), positions.max()
    mend = "Set cutoff to the value at which treatment changes."
    if design.sample.whole(running).kind == "date":
        mend = f"Dates count days since 1970, so write running as {name} - '2020-01-31', with the day of the change."
    return TooFewObservations(
        f"No row lies {'at or above' if high < cutoff else 'below'} the cutoff of {cutoff:g}: '{name}' runs from "
        f"{low:g} to {high:g}. {mend}",
        field="cutoff",
        column=name,
    )
