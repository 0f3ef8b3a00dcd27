"""A series and its regressors, made ready for ARMA errors of any orders."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.least_squares import Factored, Lengths
from estimators.errors import InvalidData
from estimators.formula.design import DOUBLE_ROUNDING
from estimators.notes import counted
from estimators.runtime.budget import check_size
from estimators.time_series.arma.likelihood import ArmaLikelihood
from estimators.time_series.arma.orders import Differences, Orders

_NONE = Differences()


@dataclass(frozen=True)
class Timetable:
    """The series `name` in each of n periods, with NaN in its holes, and the `regressors` (k, n + horizon).

    `rounding` (k + 1,) is the relative error of the regressors and then of the series.
    """

    name: str
    values: Floats
    names: Sequence[str]
    regressors: Floats
    rounding: Floats
    # Whether the regressors start with these terms.
    mean: bool = False
    drift: bool = False

    @property
    def observed(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.values)))

    def until(self, origin: int, horizon: int) -> "Timetable":
        """As it stood after that many periods."""
        return replace(self, values=self.values[:origin], regressors=self.regressors[:, : origin + horizon])

    def with_terms(self, *, mean: bool, drift: bool) -> "Timetable":
        """They go first, so that a regressor which repeats one is what is dropped."""
        names = [name for name, wanted in (("mean", mean), ("drift", drift)) if wanted]
        if not names:
            return self
        length = self.regressors.shape[1]
        terms = [np.ones(length) if name == "mean" else np.arange(1.0, length + 1) for name in names]
        rounding = np.append(np.full(len(names), DOUBLE_ROUNDING), self.rounding)
        regressors = np.vstack((*terms, self.regressors))
        return Timetable(self.name, self.values, [*names, *self.names], regressors, rounding, mean, drift)


class Regression:
    """The filter sums cross products, which keep their digits only if the columns are far from collinear. So it gets
    the residuals of least squares, with the slopes `first`, and the regressors times `basis`, which are orthonormal.

    Of the regressors, those that are `kept` survive differencing and each other. `changes` are the residuals'
    differences, with NaN wherever one spans a hole.
    """

    kept: Ints
    first: Floats
    basis: Floats

    def __init__(self, data: Timetable, differences: Differences) -> None:
        self.data, self.differences = data, differences
        periods, length, used = len(data.values), data.regressors.shape[1], differences.periods
        check_size(len(data.names) + 2, length)
        self.nobs = data.observed - used
        self._unbroken = data.observed == periods
        levels = np.vstack((data.regressors, np.append(data.values, np.full(length - periods, np.nan))))
        self._diffuse = self._diffuse_terms(length)
        rest, self._baseline = levels, np.zeros((1, 1))
        if used:
            # The path through the first values is taken out, and what is left is summed from zero.
            start = np.where(np.isnan(levels[:, :used]), levels[:, :1], levels[:, :used])
            self._baseline = differences.continued(start, length)[:, used:]
            rest = levels[:, used:] - self._baseline
        white = differences.of(levels[:, :periods]) if self._unbroken else self._white(rest[:, : periods - used])
        self._solve(white, levels[:, :periods])
        self._rest = rest
        self._columns = self._transformed(white if self._unbroken else rest[:, : periods - used])
        self.changes = self._columns[-1] if self._unbroken else differences.of(self._columns[-1])
        if not self._unbroken:
            self._columns = np.vstack((self._diffuse[:, : periods - used], self._columns))

    def likelihood(self, orders: Orders) -> ArmaLikelihood:
        summed = _NONE if self._unbroken else self.differences
        return ArmaLikelihood(self._columns, orders, summed, len(self._diffuse), self.nobs)

    def predictions(self, orders: Orders, point: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """Each period's prediction (n + horizon,) from the observations before it, and its variance in units of the
        noise's. The `slopes` count as known. Observations that differencing uses up have no prediction."""
        explained = slopes @ self._rest[:-1]
        columns = np.concatenate((self._diffuse, self._rest[-1:] - explained))
        errors, variance = ArmaLikelihood(columns, orders, self.differences, len(self._diffuse), 0).one_step(point)
        unknown = np.full(self.differences.periods, np.nan)
        predictions = self._baseline[-1] + explained + errors[0]
        return np.concatenate((unknown, predictions)), np.concatenate((unknown, variance))

    def _transformed(self, columns: Floats) -> Floats:
        if not self.data.names:
            return columns
        return np.concatenate((self.basis.T @ columns[:-1], columns[-1:] - self.first @ columns[:-1]))

    def _diffuse_terms(self, length: int) -> Floats:
        """One for each hole among the first periods, in echelon form: each starts at an observation, with a one."""
        used, missing = self.differences.periods, np.isnan(self.data.values)
        holes = np.flatnonzero(missing[:used])
        if not len(holes):
            return np.empty((0, length - used))
        check_size(len(holes), length)
        terms = self.differences.continued(np.eye(used)[holes], length)[:, used:]
        seen = np.flatnonzero(~missing[used:])
        for done in range(len(terms)):
            rest = terms[done:]
            rest[np.abs(rest) < 1e-7] = 0
            starts = seen[rest[:, seen].any(axis=0)]
            if not len(starts):
                raise InvalidData(
                    f"'{self.data.name}' is seldom or never observed in one of its {self.differences.period} seasons, "
                    "so it has no seasonal difference. If such periods do not exist, as with Sundays, set frequency to "
                    "'consecutive', and period to the number of the others.",
                    field="seasonal_order",
                    column=self.data.name,
                )
            pivot = int(np.argmax(np.abs(rest[:, starts[0]])))
            rest[[0, pivot]] = rest[[pivot, 0]]
            rest[0] /= rest[0, starts[0]]
            rest[1:] -= rest[1:, starts[0], None] * rest[0]
        return terms

    def _white(self, rest: Floats) -> Floats:
        """(c, nobs): what differences become across holes, the standardised innovations under white noise."""
        columns = np.vstack((self._diffuse[:, : rest.shape[1]], rest))
        plain = ArmaLikelihood(columns, Orders(), self.differences, len(self._diffuse), self.nobs)
        predictions, variance = plain.one_step(np.empty(0))
        white = (rest - predictions) / np.sqrt(variance)
        return white.compress(~np.isnan(white[-1]), axis=1)

    def _solve(self, white: Floats, levels: Floats) -> None:
        data, count = self.data, self.differences.count
        # A difference keeps the rounding of the levels that it came from.
        sizes = 2**count * np.fmax.reduce(np.abs(levels), axis=1) if count else None
        exact = False
        if len(data.names) > data.mean:
            before = None if sizes is None else Lengths(np.linalg.norm(white, axis=1), sizes * math.sqrt(self.nobs))
            factored = Factored(white, constant=data.mean, rounding=data.rounding, before=before)
            solution = factored.solve(range(len(data.names)))
            self.kept, self.first, self.basis = solution.kept, solution.coefficients, solution.basis
            exact = bool(solution.perfect)
        else:
            # There is a mean, or no term at all.
            self.kept = np.arange(len(data.names))
            self.first = np.array([white[-1].mean()] if data.mean else [])
            self.basis = np.eye(len(data.names))
        if exact or (sizes is not None and np.ptp(white[-1]) <= DOUBLE_ROUNDING * sizes[-1]):
            causes = [counted(count, "difference")] if count else []
            causes += ["its regressors"] if len(data.names) > data.mean + data.drift else []
            raise InvalidData(
                f"'{data.name}' is constant after {' and '.join(causes) or 'its drift'}, so it has no noise to model. "
                "Choose a series that is not an exact trend, nor follows from its regressors exactly.",
                column=data.name,
            )
