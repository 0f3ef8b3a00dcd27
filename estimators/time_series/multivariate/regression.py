"""Several outcomes on the same regressors, from one R factor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.least_squares import Factored, Solution
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.rank import Reduction
from estimators.core.algebra.view import View
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.records import Test
from estimators.errors import InvalidData, LimitExceeded, listing
from estimators.formula.design import DOUBLE_ROUNDING
from estimators.formula.encoding import INTERCEPT
from estimators.lazy import lazy
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline, check_size, current_budget

# The portmanteau test looks this many lags past the model's.
_FURTHER_LAGS = 10


class Columns(NamedTuple):
    """`values` is (..., k, T), or (k, T) if a batch shares them. `rounding` is their relative error."""

    names: Sequence[str]
    values: Floats
    rounding: Floats | float = DOUBLE_ROUNDING


@dataclass(frozen=True)
class Stacked:
    """Columns side by side, factored. The first `fixed` are deterministic or exogenous, and may be collinear."""

    names: Sequence[str]
    factored: Factored
    fixed: int
    nobs: int

    @classmethod
    def of(cls, fixed: Sequence[Columns], moving: Sequence[Columns]) -> "Stacked":
        parts = [*fixed, *moving]
        names = [name for part in parts for name in part.names]
        batch, nobs = parts[-1].values.shape[:-2], parts[-1].values.shape[-1]
        check_size(len(names), math.prod(batch) * nobs)
        values = [np.broadcast_to(part.values, (*batch, len(part.names), nobs)) for part in parts]
        rounding = np.concatenate([np.broadcast_to(part.rounding, len(part.names)) for part in parts])
        count = sum(len(part.names) for part in fixed)
        constant = count > 0 and names[0] == INTERCEPT
        return cls(names, Factored(np.concatenate(values, axis=-2), constant=constant, rounding=rounding), count, nobs)

    def independent(self, columns: Sequence[int]) -> Reduction:
        """Each of the columns on those before it. Only fixed ones may be explained in full."""
        reduction = self.factored.reduce(columns)
        lost = [column for column in np.delete(columns, reduction.kept).tolist() if column >= self.fixed]
        if lost:
            raise InvalidData(
                f"The variables are collinear: '{self.names[lost[0]]}' is an exact combination of the others, their "
                "lags and the deterministic or exogenous terms. Remove a variable that is a trend, or that completes "
                "an identity.",
                field="variables",
            )
        return reduction


@dataclass(frozen=True)
class Regression:
    """The last K of the stacked columns, each on all k that stand before them.

    `residual_root` (..., K, K) is the Cholesky factor of the residuals' cross products.
    """

    stacked: Stacked
    solutions: Sequence[Solution]
    residual_root: Floats

    @classmethod
    def of(cls, stacked: Stacked, outcomes: int) -> "Regression":
        count = len(stacked.names) - outcomes
        if count * outcomes > (most := current_budget().design_columns):
            raise LimitExceeded(
                f"The equations have {count * outcomes:,} coefficients in all, past the limit of {most:,} "
                "(max_design_columns). Use fewer variables or lags."
            )
        reduction = stacked.independent(range(len(stacked.names)))
        rank = len(reduction.kept) - outcomes
        root = np.tril(stacked.factored.view.shaped(reduction.rotated[:, count:, rank : rank + outcomes]))
        solutions = []
        for outcome in range(count, count + outcomes):
            check_deadline()
            solutions.append(stacked.factored.solve(range(count), outcome))
        return cls(stacked, solutions, root * np.sign(np.diagonal(root, axis1=-2, axis2=-1))[..., None, :])

    @property
    def terms(self) -> Sequence[str]:
        return self.stacked.names[: -len(self.solutions)]

    @property
    def outcomes(self) -> Sequence[str]:
        return self.stacked.names[-len(self.solutions) :]

    @property
    def nobs(self) -> int:
        return self.stacked.nobs

    @property
    def df_residual(self) -> int:
        return self.nobs - len(self.solutions[0].kept)

    @property
    def basis(self) -> Floats:
        """(..., k, r)."""
        return self.solutions[0].basis

    @lazy
    def coefficients(self) -> Floats:
        """(..., K, k), zero where a term was dropped."""
        return np.stack([solution.coefficients for solution in self.solutions], axis=-2)

    @lazy
    def residuals(self) -> Floats:
        """(..., K, T), in one product. The shifted columns keep their digits."""
        view, count = self.stacked.factored.view, len(self.terms)
        weights = np.stack([solution.residual_weights[:, :count] for solution in self.solutions], axis=-2)
        shifted = view.data - view.shift[..., None]
        return view.shaped(shifted[:, count:] + weights @ shifted[:, :count])

    def log_likelihood(self) -> Floats:
        return gaussian_likelihood(np.diagonal(self.residual_root, axis1=-2, axis2=-1), self.nobs)

    @property
    def notes(self) -> list[Note]:
        solution, notes = self.solutions[0], []
        if dropped := listing(np.delete(self.terms, solution.kept)):
            notes.append(Note("collinear", f"Dropped {dropped}: collinear with earlier terms."))
        if nearly := listing(self.terms[place] for place in solution.ill_conditioned):
            message = f"Nearly collinear with earlier terms: {nearly}. Estimates are sensitive to rounding in the data."
            notes.append(Note("ill_conditioned", message))
        return notes

    def portmanteau(self, lags: int, parameters: int) -> tuple[dict[str, Test], list[Note]]:
        """Hosking's adjusted test, for a model of `lags` lags in levels that has so many dynamic `parameters`."""
        last, nobs, count = lags + _FURTHER_LAGS, self.nobs, len(self.solutions)
        if nobs <= max(last, count):
            message = f"The test of serial correlation needs more than {counted(max(last, count), 'residual')}."
            return {}, [Note("tests_omitted", message)]
        centred = self.residuals - self.residuals.mean(axis=-1, keepdims=True)
        white = np.linalg.inv(triangle(View.of(centred))) @ centred
        total = np.zeros(centred.shape[:-2])
        for lag in range(1, last + 1):
            check_deadline()
            total += np.square(white[..., lag:] @ white[..., :-lag].mT).sum(axis=(-1, -2)) / (nobs - lag)
        null = f"the residuals are uncorrelated up to lag {last}"
        return {"serial_correlation": chi_squared_test(null, nobs**2 * total[()], count**2 * last - parameters)}, []


def gaussian_likelihood(lengths: Floats, nobs: int) -> Floats:
    """From the `lengths` (..., K) of the residuals, each net of those before it."""
    value: Floats = -nobs / 2 * (np.log(2 * np.pi / nobs * lengths**2) + 1).sum(axis=-1)
    return value


def lagged_columns(names: Sequence[str], values: Floats, rounding: Floats, lags: int, start: int) -> list[Columns]:
    """Lags 1 to `lags` of `values` (..., K, n), in the periods from `start`."""
    return [
        Columns([f"L({name},{lag})" for name in names], values[..., start - lag : -lag], rounding)
        for lag in range(1, lags + 1)
    ]
