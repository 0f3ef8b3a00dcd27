"""Heckman's (1979) two steps: a probit of selection, and least squares with its inverse Mills ratio."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from estimators.arrays import Floats
from estimators.censored.equations import Equations
from estimators.core.algebra.least_squares import Factored, Solution
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.inference.covariance import Inference, choose_vcov, infer
from estimators.core.inference.estimates import matrix_root
from estimators.core.inference.scores import Scores
from estimators.core.linear.fit import check_observations, rank_notes, with_gaps
from estimators.core.ml.binary import fit_binary
from estimators.core.ml.families import PROBIT
from estimators.core.ml.index_model import IndexFit
from estimators.core.ml.outcomes import mentioning_dropped_rows
from estimators.core.spec import InferenceSpec
from estimators.errors import NotIdentified, Separation, renaming
from estimators.formula.design import DOUBLE_ROUNDING
from estimators.notes import Note
from estimators.runtime.budget import check_size


@dataclass(frozen=True)
class TwoSteps:
    """`corrected` is the regression with the ratio as its last regressor, and `plain` the one without.

    `delta` is minus the ratio's slope in the probit's index, in each selected row. `rho` lies within ±1.
    """

    equations: Equations
    probit: IndexFit
    plain: Solution
    corrected: Solution
    delta: Floats
    sigma: float
    rho: float

    @classmethod
    def of(cls, equations: Equations) -> "TwoSteps":
        own, every = equations.outcome, equations.selection
        check_observations(every, every.regressors)
        with mentioning_dropped_rows(every), renaming({"formula": "selection"}):
            probit = fit_binary(
                every.matrix,
                every.weights,
                names=every.names,
                constant=every.constant,
                family=PROBIT,
                rounding=every.rounding,
            )
        _, [ratio], [[delta]] = PROBIT.terms(np.ones(()), probit.index[equations.selected])
        matrix = np.vstack((own.x, ratio, own.y))
        rounding = np.insert(own.rounding, -1, DOUBLE_ROUNDING)
        factored = Factored(matrix, own.weights, constant=own.constant, rounding=rounding)
        plain, corrected = factored.solve(range(own.regressors)), factored.solve(range(own.regressors + 1))
        check_observations(own, len(plain.kept) + 1)
        _require_estimable(plain, corrected, own.names[-1])
        slope = float(corrected.coefficients[-1])
        total = own.sample.size if own.weights is None else own.weights.sum()
        sigma = math.sqrt(corrected.ssr / total + slope**2 * np.average(delta, weights=own.weights))
        sigma = max(sigma, abs(slope))
        return cls(equations, probit, plain, corrected, delta, sigma, slope / sigma)

    @property
    def notes(self) -> list[Note]:
        own, every = self.equations.outcome, self.equations.selection
        terms, count = tuple(self.equations.terms), own.regressors
        return [
            *self.equations.notes,
            *rank_notes(replace(own, names=terms[:count]), self.plain),
            *rank_notes(replace(every, names=terms[count:]), self.probit.solution),
        ]

    @property
    def parameters(self) -> int:
        return len(self.corrected.kept) + self.probit.model.slopes

    def inference(self, spec: InferenceSpec) -> Inference:
        """Classical errors are Heckman's. The others are sandwiches of both steps' equations together."""
        every, count = self.equations.selection, self.equations.outcome.regressors
        kind, second, probit = choose_vcov(spec, every), self.corrected, self.probit
        root, shift = self._classical_root()
        # The second step's parameters come first, and in both steps they are whitened.
        outer = linalg.block_diag(second.basis, probit.basis)
        view = View.of(np.empty((len(root), 0)))
        whitener: Floats = np.eye(len(root))
        if kind != "classical":
            view, influence = self._influence(shift)
            whitener = np.asarray(np.linalg.solve(root, influence).T, dtype=np.float64)
        # Sigma and rho get rows of zeros, and lambda goes last.
        order = [*range(count), *range(count + 1, len(outer)), len(outer), len(outer) + 1, count]
        basis = np.vstack((outer @ root, np.zeros((2, len(root)))))[order]
        gammas = np.where(probit.mapping.any(axis=-1), probit.coefficients, np.nan)
        values = np.concatenate((with_gaps(second), gammas, [self.sigma, self.rho]))[order]
        names = [*self.equations.terms, "sigma", "rho", "lambda"]
        inference = infer(names, values, Scores(view, None, whitener, basis, len(root)), every, kind, spec.hac_lags)
        # A hypothesis must not take those two for known.
        blind = np.zeros((len(names), 2))
        blind[-3:-1] = np.diag([self.sigma, 1.0])
        return replace(inference, estimates=replace(inference.estimates, blind=blind))

    def _classical_root(self) -> tuple[Floats, Floats]:
        """A root of the covariance of both steps, and how the second moves with the first."""
        second, own = self.corrected, self.equations.outcome
        weights = self.delta if own.weights is None else self.delta * own.weights
        columns = np.vstack(
            (second.instruments.block(slice(None)), self.probit.model.view.block(self.equations.selected))
        )
        whitened = linalg.block_diag(second.whitener, self.probit.whitener).T @ triangle(
            View.of(columns), np.sqrt(weights)
        )
        x, z = np.split(whitened, [len(second.kept)])
        shift = second.coefficients[-1] * x @ z.T
        root = linalg.block_diag(self.sigma * matrix_root(np.eye(len(x)) - self.rho**2 * x @ x.T), np.eye(len(z)))
        root[: len(x), len(x) :] = shift
        return root, shift

    def _influence(self, shift: Floats) -> tuple[View, Floats]:
        """Each row's terms in the two steps' equations, and the map from them to the whitened estimates."""
        second, probit, selected = self.corrected, self.probit, self.equations.selected
        width, weights = len(second.instruments.pick), self.equations.outcome.weights
        check_size(width + probit.model.slopes, probit.model.view.rows)
        scores = np.zeros((width + probit.model.slopes, probit.model.view.rows))
        scores[:width, selected] = second.instruments.block(slice(None)) * second.residuals
        scores[width:] = probit.model.view.block(slice(None))
        # The ratio is also the instrument of its own normal equation, and there too it moves with the probit.
        pulls = np.zeros(probit.model.view.rows)
        pulls[selected] = second.residuals * self.delta * (1 if weights is None else weights)
        shift = shift - np.outer(second.whitener[-1], scores[width:] @ pulls @ probit.whitener)
        scores[width:] *= PROBIT.terms(probit.model.outcome, probit.index).scores[0]
        influence = linalg.block_diag(second.whitener.T, probit.whitener.T)
        influence[: len(shift), width:] = shift @ probit.whitener.T
        return View.of(scores), influence


def _require_estimable(plain: Solution, corrected: Solution, outcome: str) -> None:
    if plain.perfect:
        raise Separation(
            f"The terms fit '{outcome}' exactly in the selected rows, so sigma is zero and rho has no meaning. Use "
            "fewer terms, or check that the outcome varies there.",
            field="formula",
            column=outcome,
        )
    if len(corrected.kept) == len(plain.kept):
        raise NotIdentified(
            "The chance of selection does not vary apart from the terms of formula, so its effect cannot be told from "
            "theirs. Add to selection a variable that formula lacks.",
            field="selection",
        )
