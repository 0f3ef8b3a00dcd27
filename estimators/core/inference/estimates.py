"""Named values with their covariance: the source of every coefficient table, Wald test and delta method."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.inference.p_values import chi_squared_test, critical_value, f_test, t_probability
from estimators.core.records import Alternative, Listing, Row, Rows, Test
from estimators.lazy import lazy
from estimators.runtime.compiled import Out1, Out3, kernel

# A standard error this far below the classical one is zero by construction, and only rounding keeps it from zero.
_DEGENERATE = 1e-7


@dataclass(frozen=True)
class Estimates:
    """`values` is (..., k), NaN where a column was dropped. `df` is infinite where inference is normal.

    The covariance is kept as `root` (..., k, r), with root @ root' the covariance: functions of ill-conditioned
    coefficients then lose half as many digits. `reference` is such a root of the classical covariance, against which a
    variance is judged to be zero. A function that moves along a direction of `blind` (..., k, m) has no error. Zero
    is a boundary for the `positive` ones, so they have no test of it, and their intervals come from the log scale.
    """

    names: Sequence[str]
    values: Floats
    root: Floats
    df: float = math.inf
    reference: Floats | None = None
    blind: Floats | None = None
    positive: tuple[str, ...] = ()

    @lazy
    def std_errors(self) -> Floats:
        """NaN where the value is, or where inference is degenerate."""
        errors = row_norms(self.root)
        yardstick = errors if self.reference is None else row_norms(self.reference)
        usable: Bools = (errors > _DEGENERATE * yardstick) & np.isfinite(self.values)
        if self.blind is not None:
            usable &= row_norms(self.blind) <= _DEGENERATE * yardstick
        return np.where(usable, errors, np.nan)

    @property
    def covariance(self) -> Floats:
        root = np.where(np.isnan(self.std_errors)[..., None], np.nan, self.root)
        product: Floats = root @ root.swapaxes(-1, -2)
        return product

    def transformed(self, names: Sequence[str], values: Floats, jacobian: Floats) -> "Estimates":
        """The delta method: functions with these `values` (..., q) and derivatives `jacobian` (..., q, k).

        A function that moves with a dropped coefficient is NaN.
        """
        dropped = np.isnan(self.values)
        if dropped.any():
            values = np.where(((jacobian != 0) & dropped[..., None, :]).any(axis=-1), np.nan, values)
        with np.errstate(invalid="ignore", over="ignore"):
            reference, blind = (
                None if root is None else _times(jacobian, root) for root in (self.reference, self.blind)
            )
            return Estimates(names, values, _times(jacobian, self.root), self.df, reference, blind)

    def combined(self, names: Sequence[str], weights: Floats) -> "Estimates":
        """Linear combinations, with `weights` (..., q, k)."""
        return self.transformed(names, (weights @ self.filled().values[..., None])[..., 0], weights)

    def filled(self) -> "Estimates":
        """With dropped coefficients at zero, which is where the fit holds them."""
        return dataclasses.replace(self, values=np.where(np.isnan(self.values), 0, self.values))

    def select(self, positions: Sequence[int]) -> "Estimates":
        index = np.array(positions, dtype=np.int64)
        reference, blind = (
            None if root is None else root.take(index, axis=-2) for root in (self.reference, self.blind)
        )
        names = [self.names[position] for position in positions]
        values, root = self.values.take(index, axis=-1), self.root.take(index, axis=-2)
        return Estimates(names, values, root, self.df, reference, blind, self.positive)

    def estimated(self, positions: Sequence[int]) -> list[int]:
        """Those of the positions whose columns were not dropped."""
        dropped = np.logical_and.reduce(np.isnan(self.values), axis=tuple(range(self.values.ndim - 1)))
        return [position for position in positions if not dropped[position]]

    def rows(self, level: float = 0.95, alternative: Alternative = "two_sided") -> Rows:
        """Intervals are two-sided whatever the alternative."""
        errors = self.std_errors
        statistic, half = self.values / errors, critical_value(level, self.df) * errors
        low, high = self.values - half, self.values + half
        for place in (place for place, name in enumerate(self.names) if name in self.positive) if self.positive else ():
            with np.errstate(over="ignore"):
                ratio = np.exp(half[..., place] / self.values[..., place])
            statistic[..., place] = np.nan
            low[..., place], high[..., place] = self.values[..., place] / ratio, self.values[..., place] * ratio
        return Listing(
            Row,
            term=self.names,
            estimate=self.values,
            std_error=errors,
            statistic=statistic,
            p_value=t_probability(statistic, self.df, alternative),
            conf_low=low,
            conf_high=high,
        )

    def wald_statistic(self) -> Floats:
        """values' covariance^-1 values; NaN if the covariance is short of full rank."""
        reference = self.root if self.reference is None else self.reference
        blind = self.root[..., :0] if self.blind is None else self.blind
        stacked = np.concatenate((reference, self.root, blind, self.values[..., None]), axis=-1)
        batch = stacked.shape[:-2]
        statistic = np.empty(math.prod(batch))
        flat = np.ascontiguousarray(stacked).reshape(len(statistic), *stacked.shape[-2:])
        _wald(flat, reference.shape[-1], self.root.shape[-1], statistic)
        return statistic.reshape(batch)[()]

    def wald(self, null: str) -> Test:
        """That all the values are zero: F where the rows use t, and chi-squared where they use z."""
        count, statistic = len(self.names), self.wald_statistic()
        if self.df == math.inf:
            return chi_squared_test(null, statistic, count)
        return f_test(null, statistic / count, count, self.df)


def row_norms(matrix: Floats) -> Floats:
    squares = np.einsum("ij,ij->i", matrix, matrix) if _by_column(matrix) else np.vecdot(matrix, matrix)
    norms: Floats = np.sqrt(squares)
    return norms


def _times(jacobian: Floats, root: Floats) -> Floats:
    return (root.mT @ jacobian.mT).mT if _by_column(jacobian) else jacobian @ root


def _by_column(matrix: Floats) -> bool:
    """Many short rows that lie column by column, as predictions' do, are twice as fast if they stay so."""
    return matrix.ndim == 2 and len(matrix) > 1000 and matrix.flags.f_contiguous


def matrix_root(matrix: Floats) -> Floats:
    """A root of a well-scaled symmetric matrix. Eigenvalues that are negative, or only rounding, count as zero."""
    values, vectors = np.linalg.eigh(matrix)
    root: Floats = vectors * np.sqrt(np.where(values > 1e-13 * values[..., -1:], values, 0))[..., None, :]
    return root


@kernel
def _orthonormalise(rows: Out3, sample: int, start: int, stop: int, relative: float, absolute: float) -> bool:
    """Gram-Schmidt on the span start to stop of each row, carrying along all that follows. False if rank is short."""
    span, rest = range(np.uint64(start), np.uint64(stop)), range(np.uint64(start), np.uint64(rows.shape[2]))
    for row in range(rows.shape[1]):
        before = squares = 0.0
        for place in span:
            before += rows[sample, row, place] ** 2
        # Twice is enough for orthogonality to rounding.
        for step in range(2 * row):
            earlier, overlap = step % row, 0.0
            for place in span:
                overlap += rows[sample, earlier, place] * rows[sample, row, place]
            for place in rest:
                rows[sample, row, place] -= overlap * rows[sample, earlier, place]
        for place in span:
            squares += rows[sample, row, place] ** 2
        if not squares > max(relative**2 * before, absolute**2):
            return False
        for place in rest:
            rows[sample, row, place] /= np.sqrt(squares)
    return True


@kernel
def _wald(stacked: Out3, reference: int, root: int, out: Out1) -> None:
    """Rows are [reference | root | blind | value]. In the reference's units, a healthy root is about one."""
    blind, value = reference + root, stacked.shape[2] - 1
    for sample in range(len(stacked)):
        usable, blindness, total = _orthonormalise(stacked, sample, 0, reference, 1e-12, 0.0), 0.0, 0.0
        for row in range(stacked.shape[1]):
            for place in range(blind, value):
                blindness += stacked[sample, row, place] ** 2
        usable &= blindness < _DEGENERATE**2
        usable &= _orthonormalise(stacked, sample, reference, blind, 1e-9, _DEGENERATE)
        for row in range(stacked.shape[1]):
            total += stacked[sample, row, value] ** 2
        out[sample] = total if usable else np.nan
