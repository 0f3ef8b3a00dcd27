"""One cohort against its controls, between two periods (Sant'Anna and Zhao, 2020)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from estimators.arrays import Floats, Ints
from estimators.core.algebra.least_squares import Factored
from estimators.core.algebra.view import View
from estimators.core.ml.families import LOGIT
from estimators.core.ml.index_model import IndexModel
from estimators.core.optimise.maximiser import maximise
from estimators.formula.design import Design

# As in R's did: a control this likely to be treated is left out, and a higher score means that overlap has failed.
_TRIMMED, _NO_OVERLAP = 0.995, 0.999


class NoOverlap(Exception):
    """Some treated entities have no controls like them."""


@dataclass(frozen=True, slots=True)
class Propensity:
    """The logit of treatment on `x` (k, m), whose first row is ones and whose others are centred and not collinear.

    `kept` are their places among the columns given, `scores` (m,) is each entity's weighted residual, and `basis`
    (k, k) a root of the inverse information.
    """

    x: Floats
    kept: Ints
    rounding: Floats
    scores: Floats
    basis: Floats


@dataclass(frozen=True, slots=True)
class Comparison:
    """Of m entities, the first `treated` are the cohort. `shares` (m,) sum to 1 over them, and to -1 over the rest."""

    treated: int
    weights: Floats
    shares: Floats
    propensity: Propensity | None = None

    @classmethod
    def plain(cls, treated: int, weights: Floats) -> "Comparison":
        return cls(treated, weights, _shares(treated, weights))

    @classmethod
    def adjusted(cls, treated: int, weights: Floats, columns: Floats, rounding: Floats) -> "Comparison":
        """Controls are weighted by their odds of treatment, given `columns` (k, m), the first of which is ones."""
        kept = Factored(columns, weights, constant=True, rounding=rounding).reduce(range(len(columns))).kept
        x, outcome = columns[kept], (np.arange(len(weights)) < treated).astype(np.float64)
        x[1:] -= x[1:].mean(axis=1, keepdims=True)
        model, start = IndexModel(LOGIT, View.of(x), outcome, weights), np.zeros(len(x))
        start[0] = special.logit(weights[:treated].sum() / weights.sum())
        # Controls unlike every treated entity drift to odds of zero. That is harmless, so it is not refused.
        maximum = maximise(model.at, start, scale=model.total_weight)
        index = model.index(maximum.parameters + maximum.step)
        fitted = special.expit(index)
        usable = fitted[treated:] < _TRIMMED
        if not (fitted.max() < _NO_OVERLAP and usable.any() and len(usable) > len(x)):
            raise NoOverlap
        basis = maximum.checked("Use fewer covariates.").point.basis()
        odds = np.concatenate((np.ones(treated), np.exp(index[treated:]) * usable))
        propensity = Propensity(x, kept, rounding[kept], weights * (outcome - fitted), basis)
        return cls(treated, weights, _shares(treated, weights * odds), propensity)

    def effect(self, changes: Floats) -> tuple[float, Floats]:
        """The doubly robust effect on the treated, and each entity's influence (m,), whose squares sum to its variance.

        The influence allows for the estimated propensity score, and for the controls' regression of `changes` on x.
        """
        cut, shares, propensity = self.treated, self.shares, self.propensity
        if propensity is None:
            return self._contrast(changes)
        x = propensity.x
        controls = np.vstack((x[:, cut:], changes[cut:]))
        rounding = np.append(propensity.rounding, 0)
        trend = Factored(controls, self.weights[cut:], constant=True, rounding=rounding).solve(range(len(x)))
        residuals = changes - trend.coefficients @ x
        estimate, influence = self._contrast(residuals)
        through_odds = (x[:, cut:] @ influence[cut:]) @ propensity.basis @ propensity.basis.T
        through_trend = (x @ shares) @ trend.basis @ trend.basis.T
        influence += propensity.scores * (through_odds @ x)
        influence[cut:] -= self.weights[cut:] * residuals[cut:] * (through_trend @ x[:, cut:])
        return estimate, influence

    def _contrast(self, values: Floats) -> tuple[float, Floats]:
        cut, shares = self.treated, self.shares
        treated, control = shares[:cut] @ values[:cut], -shares[cut:] @ values[cut:]
        return float(treated - control), shares * np.concatenate((values[:cut] - treated, values[cut:] - control))


def compare(design: Design, treated: int, rows: Ints) -> Comparison:
    """Of these rows of a design that has an intercept and any covariates, the first `treated` being the cohort."""
    weights = np.ones(len(rows)) if design.weights is None else design.weights[rows]
    if design.regressors == 1:
        return Comparison.plain(treated, weights)
    return Comparison.adjusted(treated, weights, design.x.take(rows, axis=1), design.rounding[:-1])


def _shares(treated: int, weights: Floats) -> Floats:
    return np.concatenate((weights[:treated] / weights[:treated].sum(), weights[treated:] / -weights[treated:].sum()))
