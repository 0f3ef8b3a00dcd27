"""The rows on each side of a cutoff, from the nearest outwards, so that any bandwidth holds the first of them."""

import math
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.data.groups import Groups
from estimators.errors import TooFewObservations, blame
from estimators.formula.design import DOUBLE_ROUNDING, Design
from estimators.formula.syntax import Node, label
from estimators.lazy import lazy

# Where this share of a side's rows repeat a value, the running variable has mass points.
_HEAPED = 0.2
# The relative rounding in a number as it was read, and in a distance that the user may have computed.
_LAST_DIGITS, _EDGE = 1e-15, 1e-11
_EXACT_IN_FLOAT32 = 2**24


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


def split(design: Design, running: Node, cutoff: float, treatment: Node | None) -> tuple[Side, Side]:
    sample, name = design.sample, label(running)
    with blame("running"):
        positions = sample.numbers(running)
    columns, rounding = list(design.matrix[1:]), design.rounding[1:]
    if treatment is not None:
        with blame("treatment"):
            columns.insert(-1, sample.numbers(treatment))
        rounding = np.insert(rounding, -1, DOUBLE_ROUNDING)
    order = np.argsort(positions)
    offsets = positions[order] - cutoff
    slack = _LAST_DIGITS * abs(cutoff)
    # A row at a cutoff of 0.7 is treated, even where float32 has stored it as 0.69999999.
    stored = (
        float(np.float32(cutoff)) if abs(cutoff) < _EXACT_IN_FLOAT32 and sample.whole(running).is_float32 else cutoff
    )
    below = int(np.searchsorted(offsets, min(stored - cutoff, -slack)))
    if below in (0, len(order)):
        raise _one_sided(design, running, cutoff, positions)
    unit = 2.0 ** math.frexp(max(-offsets[0], offsets[-1]))[1]
    centres = np.array([column[order[below]] for column in columns])

    def side(sign: int, rows: Ints, distances: Floats) -> Side:
        values = np.empty((len(columns), len(rows)))
        for target, column, centre in zip(values, columns, centres, strict=True):
            np.subtract(column[rows], centre, out=target)
        weights = None if design.weights is None else design.weights[rows] / design.weights.max()
        clusters = design.clusters[0] if design.clusters else None
        return Side(name, sign, distances, rows, unit, slack / unit, values, centres, rounding, weights, clusters)

    left = side(-1, order[below - 1 :: -1].copy(), offsets[below - 1 :: -1] / -unit)
    return left, side(1, order[below:], np.maximum(offsets[below:], 0) / unit)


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
