"""Local polynomials on one side of a cutoff. Every estimate is a weighted sum of the rows, and so is its error."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.causal.regression_discontinuity.sides import Side
from estimators.core.algebra.least_squares import Factored
from estimators.data.groups import Groups
from estimators.errors import TooFewObservations
from estimators.formula.design import DOUBLE_ROUNDING
from estimators.lazy import lazy
from estimators.notes import counted
from estimators.runtime.budget import check_deadline, check_size
from estimators.runtime.compiled import In1, Out1, sequential_kernel

Kernel: TypeAlias = Literal["triangular", "uniform", "epanechnikov"]

_PADDING = np.full(4, np.inf)
# Gaps that differ by less than this share are tied, as 0.3 - 0.2 and 0.2 - 0.1 are.
_TIE = 1e-8
# A sum that is this small beside its terms is zero, but for rounding.
CANCELLED = 1e-10


class TooFewNearby(TooFewObservations):
    """A bandwidth holds too little. The message has the cause, and whoever chose the bandwidth adds the mend."""


def kernel_weights(distances: Floats, bandwidth: float, shape: Kernel) -> Floats:
    """For distances inside the bandwidth, up to a constant."""
    if shape == "uniform":
        return np.ones(len(distances))
    weights = distances * (1 / bandwidth)
    if shape == "epanechnikov":
        weights *= weights
    return np.subtract(1, weights, out=weights)


class Polynomials:
    """Weighted least squares on the powers of `offsets` (n,), for any order up to `highest`, from one pass."""

    def __init__(self, offsets: Floats, weights: Floats, highest: int) -> None:
        check_deadline()
        check_size(highest + 1, len(offsets))
        self.weights = weights
        self.powers = np.empty((highest + 1, len(offsets)))
        self.powers[0] = 1
        for power in range(highest):
            np.multiply(self.powers[power], offsets, out=self.powers[power + 1])
        self._factored = Factored(self.powers, weights, constant=False)

    def smoother(self, order: int, power: int) -> Floats:
        """(n,): the coefficient of `power`, in the fit of this order to any outcome, is its sum with these weights."""
        inverse = self._inverse(order)
        smoother = (inverse @ inverse[power]) @ self.powers[: order + 1]
        smoother *= self.weights
        return smoother

    def residuals(self, order: int, outcome: Floats) -> Floats:
        orthonormal = self._inverse(order).T @ self.powers[: order + 1]
        return outcome - orthonormal @ (self.weights * outcome) @ orthonormal

    def _inverse(self, order: int) -> Floats:
        reduction = self._factored.reduce(range(order + 1))
        if len(reduction.kept) <= order:
            raise TooFewNearby(
                f"The running variable's values near the cutoff are too alike for a polynomial of order {order}."
            )
        return reduction.inverse[0]


class Window(Polynomials):
    """The first `size` rows of a side, of which `inside` have weight under the bandwidth, and the rest none."""

    def __init__(self, side: Side, bandwidth: float, shape: Kernel, highest: int, wider: float = 0.0) -> None:
        self.side = side
        self.inside = side.within(bandwidth, closed=shape == "uniform")
        self.size = max(self.inside, side.within(wider, closed=shape == "uniform"))
        distinct = side.distinct(self.inside)
        if distinct <= highest:
            raise TooFewNearby(
                f"Within {bandwidth * side.unit:.4g} of the cutoff, '{side.name}' has "
                f"{counted(distinct, 'distinct value')} {side.place.removesuffix('the cutoff')}it, and the fit needs "
                f"{highest + 1}.",
                column=side.name,
            )
        weights = kernel_weights(side.distances[: self.size], bandwidth, shape)
        weights[self.inside :] = 0
        if side.weights is not None:
            weights *= side.weights[: self.size]
        self.values = side.values[:, : self.size]
        super().__init__(side.sign * side.distances[: self.size], weights, highest)

    def errors(self, order: int, outcome: Floats) -> Floats:
        """(n,): each row's noise. It is the residual of the fit of this order with clusters, and else of neighbours."""
        if self.side.clusters is not None:
            return self.residuals(order, outcome)
        errors = np.empty(self.size)
        padded = np.concatenate((-_PADDING, self.side.distances[: self.size], _PADDING))
        _neighbour_residuals(padded, outcome, self.side.slack, errors)
        return errors

    def scores(self, order: int, smoother: Floats, errors: Floats) -> Floats:
        """Independent parts of an estimate's error, one a row or a cluster, whose squares sum to its variance."""
        if self.side.clusters is None:
            return smoother * errors
        sums = self.clusters.totals(smoother * errors)
        rows, count = self.size, len(sums)
        if count < 2 or rows <= order + 1:
            raise TooFewNearby(
                f"The {counted(rows, 'nearby row')} {self.side.place} lie in {counted(count, 'cluster')} of "
                f"'{self.side.clusters.name}', too few for clustered errors.",
                field="cluster",
            )
        return sums * math.sqrt((rows - 1) / (rows - order - 1) * count / (count - 1))

    @lazy
    def clusters(self) -> Groups:
        assert self.side.clusters is not None
        return self.side.clusters.take(self.side.rows[: self.size])


def adjustment(windows: Sequence[Window], order: int, covariates: int) -> tuple[Floats, Ints]:
    """The combinations (r, m) of the values that take the covariates out of any treatment and of the outcome.

    The windows share the covariates' slopes, beside a polynomial each (Calonico, Cattaneo, Farrell and Titiunik,
    2019). Also gives the covariates that were collinear, and so have no slope.
    """
    side, terms = windows[0].side, (order + 1) * len(windows)
    combinations = np.eye(len(side.values))[covariates:]
    if not covariates:
        return combinations, np.empty(0, np.int64)
    weights = np.concatenate([window.weights[: window.inside] for window in windows])
    check_size(terms + len(side.values), len(weights))
    matrix, start = np.zeros((terms + len(side.values), len(weights))), 0
    for place, window in enumerate(windows):
        block = matrix[:, start : start + window.inside]
        block[place * (order + 1) : (place + 1) * (order + 1)] = window.powers[: order + 1, : window.inside]
        block[terms:] = window.values[:, : window.inside]
        start += window.inside
    # The rank rule judges rounding against the values as they were stored.
    matrix[terms:] += side.centres[:, None]
    matrix[0] = 1
    rounding = np.append(np.full(terms, DOUBLE_ROUNDING), side.rounding)
    factored = Factored(matrix, weights, constant=True, rounding=rounding)
    reduction = factored.reduce(range(terms + covariates), range(terms + covariates, len(matrix)))
    combinations[:, :covariates] = -reduction.coefficients[0, terms + covariates :, terms:]
    return combinations, np.setdiff1d(np.arange(covariates), reduction.kept - terms)


def ratio_gradient(combinations: Floats, treatment: float, outcome: float) -> Floats:
    """(m,): the combination of the values whose error is, to first order, that of outcome / treatment."""
    return (combinations[1] - outcome / treatment * combinations[0]) / treatment


@sequential_kernel
def _neighbour_residuals(padded: In1, values: In1, slack: float, out: Out1) -> None:
    """Each value less the mean of its J nearest neighbours, with all ties, times the root of J / (J + 1).

    `padded` has the distances between four infinities at each end. The neighbours are counted without branches, since
    which side they lie on is a toss-up.
    """
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    row = np.uint64(0)
    while row < np.uint64(len(values)):
        at = row + four
        here = padded[at]
        in1, in2, in3 = here - padded[at - one], here - padded[at - two], here - padded[at - three]
        out1, out2, out3 = padded[at + one] - here, padded[at + two] - here, padded[at + three] - here
        # The third nearest; or all the others, where there are under three. No distance is as much as one.
        radius = min(in3, max(in2, out1), max(in1, out2), out3, 1.0) * (1 + _TIE) + slack
        low = row - np.uint64(in1 <= radius) - np.uint64(in2 <= radius) - np.uint64(in3 <= radius)
        high = row + one + np.uint64(out1 <= radius) + np.uint64(out2 <= radius) + np.uint64(out3 <= radius)
        while here - padded[low + three] <= radius:
            low -= one
        while padded[high + four] - here <= radius:
            high += one
        # Summing from one of the values keeps the residuals of a constant at exactly zero.
        origin, total, count = values[row], 0.0, float(high - low)
        for other in range(low, high):
            total += values[other] - origin
        factor = 1 / np.sqrt(count * (count - 1))
        while padded[row + four] == here:
            out[row] = (count * (values[row] - origin) - total) * factor
            row += one
