"""Each equation on its own, solved on the one triangle of the system's columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.least_squares import Factored, Solution, Underidentified
from estimators.errors import NotIdentified, TooFewObservations, Unbatchable, listing
from estimators.lazy import lazy
from estimators.notes import appended, counted
from estimators.runtime.budget import check_deadline
from estimators.systems.layout import EquationColumns, Layout


@dataclass(frozen=True)
class Single:
    """One equation's OLS or 2SLS fit, with its parts as weights on the system's p shifted columns.

    `regressors` (..., r, p) gives the r kept regressors, turned by the solution's basis. `projected` gives their
    projections on the instruments, which are orthonormal. `residual` (..., p) gives the residuals.
    """

    equation: EquationColumns
    solution: Solution
    regressors: Floats
    projected: Floats
    residual: Floats
    df: int
    perfect: bool

    @property
    def rank(self) -> int:
        return len(self.solution.kept)


class System:
    """The system's columns after one pass over the rows.

    Weights (..., p) on the shifted columns, times `triangle`, give p coordinates in which dot products are the weighted
    sums over the rows. So nothing but a robust covariance needs the rows again.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout, self.design = layout, layout.design
        design = layout.design
        self.factored = Factored(design.matrix, design.weights, constant=design.constant, rounding=design.rounding)
        self.triangle = self.factored.triangle
        self.shift = self.factored.view.shaped(self.factored.view.shift)

    @lazy
    def unshifted(self) -> Floats:
        """(..., p, p): the coordinates of the columns as they were given."""
        return self.triangle + self.shift[..., None] * self.triangle[..., :1, :]

    @lazy
    def instrument_space(self) -> Floats:
        """(..., L, p): the coordinates of an orthonormal basis of the exogenous columns."""
        count = len(self.layout.exogenous)
        inverse = self.factored.view.shaped(self.factored.reduce(range(count)).inverse)
        return inverse.mT @ self.triangle[..., :count, :]

    def require_rows(self, count: int, subject: str, noun: str) -> None:
        if self.design.nobs <= count:
            causes = appended(self.design.sample.notes)
            raise TooFewObservations(
                f"{subject} has {counted(count, noun)} and {counted(self.design.nobs, 'usable row')}.{causes} "
                f"Add rows or remove terms, so that there are more rows than {noun}s."
            )

    def independent(self, equation: EquationColumns) -> list[int]:
        """The equation's regressors, less those that are collinear with earlier ones."""
        return [equation.regressors[index] for index in self._solver(equation).reduce(equation.regressors).kept]

    def excluded(self, equation: EquationColumns) -> list[int]:
        """The exogenous columns that add something to the equation's own."""
        order = self._instruments(equation)
        kept = (order[index] for index in self._solver(equation).reduce(order).kept)
        return [column for column in kept if column not in equation.regressors]

    def solve(self, equation: EquationColumns, *, instrumented: bool) -> Single:
        check_deadline()
        instruments = self._instruments(equation) if instrumented else None
        try:
            solution = self._solver(equation).solve(equation.regressors, equation.outcome, instruments)
        except Underidentified:
            pairs = zip(equation.terms, equation.regressors, strict=True)
            lost = listing(term for term, column in pairs if column in self.layout.endogenous)
            raise NotIdentified(
                f"The equation '{equation.name}' is not identified: in these data the instruments do not move {lost} "
                "independently of its other regressors. Add an instrument that does.",
                field="equations",
            ) from None
        self.require_rows(len(solution.kept), f"The equation '{equation.name}'", "parameter")
        if solution.perfect.any() != solution.perfect.all():
            raise Unbatchable
        residual, shifted = solution.view.shaped(solution.residual_weights)[..., None], equation.intercept
        return Single(
            equation=equation,
            solution=solution,
            regressors=self._weights(equation.regressors, solution.basis, shifted=False),
            projected=self._weights(instruments or equation.regressors, solution.whitener, shifted=shifted),
            residual=self._weights([*equation.regressors, equation.outcome], residual, shifted=shifted)[..., 0, :],
            df=self.design.nobs - len(solution.kept),
            perfect=bool(solution.perfect.any()),
        )

    @lazy
    def _through_origin(self) -> Factored:
        return Factored(self.unshifted, constant=False, rounding=self.design.rounding)

    def _solver(self, equation: EquationColumns) -> Factored:
        """An equation with no intercept cannot take up the shifts, so it is solved without them."""
        return self.factored if equation.intercept == self.design.constant else self._through_origin

    def _instruments(self, equation: EquationColumns) -> list[int]:
        own = [column for column in equation.regressors if column in self.layout.exogenous]
        return list(dict.fromkeys([*own, *self.layout.exogenous]))

    def _weights(self, columns: Sequence[int], weights: Floats, *, shifted: bool) -> Floats:
        """Weights (..., l, m) on some columns, as (..., m, p) on all the shifted ones."""
        out = np.zeros((*weights.shape[:-2], weights.shape[-1], self.shift.shape[-1]))
        out[..., list(columns)] = weights.mT
        if not shifted:
            out[..., 0] += np.vecdot(out, self.shift[..., None, :])
        return out
