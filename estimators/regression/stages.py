"""Side regressions of an instrumented fit. They are solved on its triangle, so only robust errors read the rows."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.rank import Reduction
from estimators.core.inference.covariance import Inference, infer
from estimators.core.inference.estimates import row_norms
from estimators.core.inference.scores import Scores
from estimators.core.linear.fit import LinearFit, instrument_columns
from estimators.core.linear.gmm import Moments, complement
from estimators.core.spec import Vcov
from estimators.errors import TooFewObservations
from estimators.lazy import lazy
from estimators.notes import counted


@dataclass(frozen=True)
class Span:
    """r orthonormal regressors: the design's `columns` (l,) times `whitener` (..., l, r). Tests are of the last few.

    A `target` (..., p) is the variable that weighs the design's columns so.
    """

    fit: LinearFit
    columns: Ints
    whitener: Floats
    tested: int

    @lazy
    def axes(self) -> Floats:
        """(..., r, p): the regressors in the triangle's coordinates."""
        return self.whitener.mT @ self.fit.factored.triangle[..., self.columns, :]

    @property
    def parameters(self) -> int:
        return self.fit.parameters - len(self.fit.solution.kept) + int(self.whitener.shape[-1])

    def split(self, target: Floats) -> tuple[Floats, Floats]:
        """The target's coefficients (..., r), and its residual (..., p) in the triangle's coordinates."""
        vector = np.vecmat(target, self.fit.factored.triangle)
        coefficients = np.matvec(self.axes, vector)
        return coefficients, vector - np.vecmat(coefficients, self.axes)

    def regress(self, target: Floats, kind: Vcov, lags: int | None) -> Inference:
        """The tested coefficients of the target's regression, with the errors that OLS would give them."""
        coefficients, residual = self.split(target)
        remainder = np.broadcast_to(target, residual.shape).copy()
        remainder[..., self.columns] -= np.matvec(self.whitener, coefficients)
        length, df = row_norms(residual), self.fit.design.nobs - self.parameters
        sigma = np.where((length > self._noise(target)) & (df > 0), length, np.nan) / np.sqrt(max(df, 1))
        inference = self.sums(coefficients, remainder, sigma, kind if df > 0 else "classical", lags)
        rank = coefficients.shape[-1]
        return Inference(inference.estimates.select(range(rank - self.tested, rank)), inference.info, inference.notes)

    def sums(self, values: Floats, error: Floats, sigma: Floats, kind: Vcov, lags: int | None) -> Inference:
        """`values` (..., r), with the covariance of the sums of the regressors times the target `error`."""
        view, rank = self.fit.factored.view, values.shape[-1]
        scores = Scores(
            view=view.part(self.columns),
            multipliers=None if kind == "classical" else view.combination(error),
            whitener=self.whitener,
            basis=np.broadcast_to(np.eye(rank), (*values.shape, rank)),
            parameters=self.parameters,
            sigma=sigma,
            linear=True,
        )
        return infer([""] * rank, values, scores, self.fit.design, kind, lags)

    def _noise(self, target: Floats) -> Floats:
        """A residual shorter than this is rounding."""
        return np.vecdot(np.abs(target), self.fit.factored.resolution)


@dataclass(frozen=True)
class InstrumentMoments(Moments):
    """The products of the instruments with the 2SLS residual. Their covariance includes the small-sample `factor`.

    The instruments are turned so that the first span the projected regressors, and the tested ones the surplus.
    """

    span: Span
    factor: float


@dataclass(frozen=True)
class Stages:
    """A 2SLS fit, with the covariance that its tests use. Columns that the rank rule dropped count nowhere."""

    fit: LinearFit
    kind: Vcov
    lags: int | None

    def __post_init__(self) -> None:
        if self.fit.design.nobs <= self.instruments.parameters:
            raise TooFewObservations(
                f"The first stage has {counted(self.instruments.parameters, 'parameter')} and "
                f"{counted(self.fit.design.nobs, 'usable row')}, so it fits exactly. Use fewer instruments."
            )

    @lazy
    def columns(self) -> list[int]:
        """Of the exogenous regressors and the excluded instruments."""
        return instrument_columns(self.fit.design) or []

    @lazy
    def reduction(self) -> Reduction:
        return self.fit.factored.reduce(self.columns)

    @lazy
    def endogenous(self) -> list[int]:
        return [column for column in self.fit.solution.kept.tolist() if column >= self.fit.design.exogenous]

    @lazy
    def instruments(self) -> Span:
        """Its tested regressors span what the excluded instruments add to the exogenous regressors."""
        excluded = int(np.count_nonzero(self.reduction.kept >= self.fit.design.exogenous))
        return Span(self.fit, np.array(self.columns), self.fit.factored.view.shaped(self.reduction.inverse), excluded)

    @property
    def surplus(self) -> int:
        """The number of overidentifying restrictions."""
        return self.instruments.tested - len(self.endogenous)

    def unit(self, column: int) -> Floats:
        """One of the design's columns, as a target."""
        target = np.zeros(len(self.fit.design.names))
        target[column] = 1
        return target

    def residual(self, weights: Floats, columns: list[int] | None = None) -> Floats:
        """A solution's `residual_weights` over its `columns` (by default the model's own), as a target."""
        target = np.zeros(self.fit.factored.view.shift.shape)
        target[:, columns or [*range(self.fit.design.regressors), -1]] = weights
        return self.fit.factored.view.shaped(target)

    def excluded(self, target: Floats) -> Inference:
        """What the excluded instruments explain of a target, under the chosen covariance."""
        return self.instruments.regress(target, self.kind, self.lags)

    @lazy
    def first_stages(self) -> list[Inference]:
        return [self.excluded(self.unit(column)) for column in self.endogenous]

    @lazy
    def moments(self) -> InstrumentMoments:
        solution, instruments = self.fit.solution, self.instruments
        projected = solution.whitener.mT @ self.fit.factored.triangle[..., instruments.columns, :]
        surplus = complement(instruments.axes @ projected.mT)
        whitener = np.concatenate((solution.whitener, instruments.whitener @ surplus), axis=-1)
        span = Span(self.fit, instruments.columns, whitener, self.surplus)
        error = self.residual(solution.residual_weights)
        kind: Vcov = "HC0" if self.kind in ("HC2", "HC3") else self.kind
        sigma = np.where(solution.perfect, np.nan, self.fit.sigma)
        inference = span.sums(span.split(error)[0], error, sigma, kind, self.lags)
        return InstrumentMoments(inference.estimates, len(solution.kept), span, inference.factor)
