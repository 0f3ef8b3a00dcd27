"""The one least-squares solve, with optional weights and instruments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.rank import RANK_TOLERANCE, Reduction, reduce_columns
from estimators.core.algebra.view import View
from estimators.errors import InvalidData, NotIdentified
from estimators.formula.design import DOUBLE_ROUNDING
from estimators.lazy import lazy
from estimators.runtime.compiled import In2, In3, Out2, kernel

# A kept column with less than this margin over the rank rule has lost most of its digits.
_NEAR_THE_LINE = 1e3


@dataclass(frozen=True, slots=True)
class Lengths:
    """Of each column, (..., p), before a transform such as absorbing took part of it away.

    What is left is judged against these: `centred` times `tolerance`, and `raw` times the column's rounding.
    """

    centred: Floats
    raw: Floats
    tolerance: float = RANK_TOLERANCE


@dataclass(frozen=True)
class Solution:
    """k regressors, of which r were kept.

    `coefficients` (..., k) is zero where dropped. `basis` (..., k, r) times its transpose is (X'WX)^-1, with X
    projected on the instruments if there are any. The rows of `instruments` (the regressors, without any), times
    `whitener` (..., l, r), are orthonormal under the weights. `aliases` (..., k, k - r) spans the changes in the
    coefficients that no data could tell apart, and `entangled` lists the kept columns that those changes move: their
    estimates depend on which column was dropped. `total` is the outcome's sum of squares, centred if there is a
    constant.
    """

    kept: Ints
    coefficients: Floats
    basis: Floats
    aliases: Floats
    instruments: View
    whitener: Floats
    ssr: Floats
    total: Floats
    perfect: Bools
    ill_conditioned: Ints
    entangled: Ints
    view: View
    residual_weights: Floats

    @lazy
    def residuals(self) -> Floats:
        """(..., n), not weighted."""
        return self.view.combination(self.residual_weights)


class Factored:
    """The columns of a matrix (..., p, n), reduced by one pass over the rows to a p by p triangle.

    Any regression among them is then solved with no further pass. `constant` says that column 0 is all ones, and
    then every regression must have it first. `rounding` (p,) is the relative error of each column's stored values.
    """

    def __init__(
        self,
        matrix: Floats,
        weights: Floats | None = None,
        *,
        constant: bool,
        rounding: Floats | None = None,
        before: Lengths | None = None,
    ) -> None:
        self.constant = constant
        self.view = View.of(matrix).centred(skip=1) if constant else View.of(matrix)
        shape = self.view.shift.shape
        self._triangle = triangle(self.view, None if weights is None else np.sqrt(weights)).reshape(*shape, shape[1])
        self._centred, raw = np.empty(shape), np.empty(shape)
        if not _measure(self._triangle, self.view.shift, constant, self._centred, raw):
            raise InvalidData("The model's columns are too large to compute with. Rescale them.")
        before = before or Lengths(self._centred, raw)
        self._floor = (before.tolerance * before.centred).reshape(shape)
        self._noise = ((DOUBLE_ROUNDING if rounding is None else rounding) * before.raw).reshape(shape)
        # Iterating leaves an error of its own in the outcome; a direct solve leaves only rounding.
        self._outcome_floor = self._floor * (before.tolerance > RANK_TOLERANCE)

    @property
    def triangle(self) -> Floats:
        """(..., p, p): the shifted columns, one a row, in an orthonormal basis."""
        return self.view.shaped(self._triangle)

    @property
    def resolution(self) -> Floats:
        """(..., p): for each column as an outcome, the length of residual that rounding could explain."""
        return self.view.shaped(np.maximum(self._noise, self._outcome_floor))

    def reduce(self, candidates: Sequence[int], targets: Sequence[int] = ()) -> Reduction:
        """Apply the rank rule to `candidates` in order, and regress each of `targets` on the survivors."""
        order = np.array([*candidates, *targets], dtype=np.int64)
        return self._reduce(self._triangle[:, order], order, len(candidates))

    def solve(self, regressors: Sequence[int], outcome: int = -1, instruments: Sequence[int] | None = None) -> Solution:
        """Least squares or, given all the `instruments` (the exogenous regressors among them), 2SLS."""
        count, order = len(regressors), np.array([*regressors, outcome], dtype=np.int64)
        fit = plain = self._reduce(self._triangle[:, order], order, count)
        view = self.view.part(order)
        if instruments is None:
            scored, whitener = view.part(slice(count)), fit.inverse
        else:
            first = self.reduce(instruments, order.tolist())
            projected = first.rotated[:, len(instruments) :, : len(first.kept)]
            # A regressor that is collinear before it is projected stays out, whatever rounding its projection has.
            projected[:, np.setdiff1d(np.arange(count), plain.kept)] = 0
            fit = self._reduce(projected, order, count)
            if len(fit.kept) < len(plain.kept):
                raise Underidentified(len(first.kept), np.setdiff1d(plain.kept, fit.kept))
            scored = self.view.part(np.array(instruments, dtype=np.int64))
            whitener = first.inverse @ (projected[:, :count].swapaxes(1, 2) @ fit.inverse)
        slopes = fit.coefficients[:, count]
        residual_weights = np.concatenate((-slopes, np.ones((len(slopes), 1))), axis=1)
        if instruments is None:
            ssr = fit.remainder[:, count] ** 2
        else:
            ssr = np.square(residual_weights[:, None] @ self._triangle[:, order]).sum(axis=(1, 2))
        # One map takes the coefficients, the basis and the aliases from shifted columns to the user's.
        parts = np.concatenate((slopes[:, :, None], fit.inverse, _aliases(plain, count)), axis=2)
        if self.constant:
            parts[:, 0] -= (view.shift[:, None, :count] @ parts)[:, 0]
            parts[:, 0, 0] += view.shift[:, count]
        rank, shaped = len(fit.kept), view.shaped
        return Solution(
            kept=fit.kept,
            coefficients=shaped(parts[:, :, 0]),
            basis=shaped(parts[:, :, 1 : rank + 1]),
            aliases=shaped(parts[:, :, rank + 1 :]),
            instruments=scored,
            whitener=shaped(whitener),
            ssr=shaped(ssr),
            total=shaped(self._centred[:, outcome] ** 2),
            perfect=shaped(plain.margin[:, count]) <= 1,
            ill_conditioned=plain.kept[plain.margin.min(axis=0)[plain.kept] < _NEAR_THE_LINE],
            entangled=self._entangled(plain, order[:count]),
            view=view,
            residual_weights=residual_weights,
        )

    def _entangled(self, reduction: Reduction, columns: Ints) -> Ints:
        """The kept columns that explain more of a dropped one than rounding could."""
        if len(reduction.kept) == len(columns):
            return reduction.kept[:0]
        dropped = np.setdiff1d(np.arange(len(columns)), reduction.kept)
        parts = np.abs(reduction.coefficients[:, dropped]) * self._centred[:, None, columns]
        rounding = np.maximum(_NEAR_THE_LINE * self._floor, 10 * self._noise)[:, columns[dropped], None]
        return np.flatnonzero((parts > np.maximum(rounding, 1e-6 * parts.max(axis=-1, keepdims=True))).any(axis=(0, 1)))

    def _reduce(self, columns: Floats, order: Ints, candidates: int) -> Reduction:
        floor = self._floor[:, order]
        floor[:, candidates:] = self._outcome_floor[:, order[candidates:]]
        return reduce_columns(columns, candidates, floor, self._noise[:, order])


class Underidentified(NotIdentified):
    """`lost` lists the regressors that the `usable` instruments (the exogenous regressors among them) leave out."""

    def __init__(self, usable: int, lost: Ints) -> None:
        super().__init__("The instruments do not identify every regressor. Add instruments that move them.")
        self.usable = usable
        self.lost = lost


def least_squares(matrix: Floats, weights: Floats | None = None, *, constant: bool) -> Solution:
    """The last column of `matrix` (..., k + 1, n) on the others."""
    return Factored(matrix, weights, constant=constant).solve(range(matrix.shape[-2] - 1))


def _aliases(reduction: Reduction, count: int) -> Floats:
    if len(reduction.kept) == count:
        return np.empty((len(reduction.margin), count, 0))
    dropped = np.setdiff1d(np.arange(count), reduction.kept)
    return np.eye(count)[:, dropped] - reduction.coefficients[:, dropped].swapaxes(1, 2)


@kernel
def _measure(columns: In3, shift: In2, constant: bool, centred: Out2, raw: Out2) -> bool:
    """The length of each column after centring and before. False if one overflowed."""
    finite = True
    for sample in range(len(columns)):
        for column in range(columns.shape[1]):
            squares = 0.0
            for row in range(1, column + 1):
                squares += columns[sample, column, row] ** 2
            level = columns[sample, column, 0] + shift[sample, column] * columns[sample, 0, 0]
            raw[sample, column] = np.sqrt(squares + level * level)
            centred[sample, column] = np.sqrt(squares) if constant else raw[sample, column]
            finite &= raw[sample, column] < 1e150
    return finite
