"""The likelihood-ratio and Lagrange-multiplier tests of linear restrictions, for any likelihood."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.estimates import Estimates, row_norms
from estimators.core.inference.hypotheses import Hypothesis, parse_hypothesis
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.optimise.maximiser import TOLERANCE, Maximum, Point, maximise, restrict
from estimators.core.records import Number, Test
from estimators.errors import InvalidRequest, NotConverged, Unbatchable
from estimators.formula.design import Design
from estimators.notes import Note


@dataclass(frozen=True, kw_only=True)
class LikelihoodStatistics:
    """The maximised log-likelihood, with Akaike's and Schwarz's criteria."""

    log_likelihood: Number
    aic: Number
    bic: Number


class Objective(Protocol):
    def __call__(self, parameters: Floats, expected: bool = False) -> Point:
        """The log-likelihood, up to a constant; with `expected`, its information is the expected one, if known."""


@dataclass(frozen=True, slots=True)
class Bounds:
    """A parameter, such as a variance, that lies strictly between zero and `ceiling`."""

    name: str
    ceiling: float = math.inf
    advice: str = ""

    def error(self, what: str, field: str) -> InvalidRequest:
        inside = "above 0" if self.ceiling == math.inf else f"strictly between 0 and {self.ceiling:g}"
        message = f"{what} lies outside the parameter space. Keep {self.name} {inside}. {self.advice}"
        return InvalidRequest(message.strip(), field=field)


@dataclass(frozen=True)
class Likelihood:
    """A log-likelihood and its maximum: `value`, at `parameters` (..., p).

    Restrictions bear on the first r parameters, which `mapping` (..., k, r) takes to the reported terms, and whose
    covariance has the root `basis` (..., r, r). The last of them may have `bounds`. `null` gives the maximum with all
    slopes zero, where that needs no search from here. `obstacle` says why restricted fits cannot be compared with it.
    """

    at: Objective
    parameters: Floats
    value: Floats
    mapping: Floats
    basis: Floats
    scale: Number
    tolerance: float = TOLERANCE
    bounds: Bounds | None = None
    null: Callable[[], Number] | None = None
    obstacle: str | None = None

    def restricted(self, slopes: Floats, gaps: Floats, text: str) -> Maximum[Point]:
        """The maximum under restrictions with `slopes` (..., q, k), which the estimates miss by `gaps` (..., q)."""
        start, free = self.feasible(slopes, gaps, text)
        climb = partial(maximise, lambda at: self.at(at).along(free), scale=self.scale, free=free)
        found = climb(start, tolerance=self.tolerance)
        if start.ndim > 1 or np.isfinite(found.point.value):
            return found
        # The cheapest move took some other parameter out of its range, so only those that are restricted move.
        start, _ = dataclasses.replace(self, basis=np.diag(row_norms(self.basis))).feasible(slopes, gaps, text)
        return climb(start, tolerance=self.tolerance)

    def feasible(self, slopes: Floats, gaps: Floats, text: str) -> tuple[Floats, Floats]:
        """A start that meets the restrictions, and the directions that keep them. Raises if they leave no room."""
        move, free = restrict(slopes @ self.mapping, gaps, self.basis)
        start, last = self.parameters.copy(), move.shape[-1] - 1
        start[..., : last + 1] += move
        if self.bounds is None:
            return start, free
        estimate, along = self.parameters[..., last], free[..., last, :]
        # A null on the boundary is reached only to rounding.
        outside = (start[..., last] <= 1e-13 * estimate) | (start[..., last] >= self.bounds.ceiling * (1 - 1e-15))
        room = np.vecdot(along, along)
        if (outside & ~(room > 1e-20 * np.vecdot(self.basis[..., last, :], self.basis[..., last, :]))).any():
            raise self.bounds.error(f"'{text}'", "hypotheses")
        # Where the restrictions leave the parameter free, it goes back to its estimate.
        amount = np.divide(estimate - start[..., last], room, out=np.zeros_like(room), where=outside)
        start[..., : last + 1] += np.matvec(free, along) * amount[..., None]
        return start, free

    def ratio_test(self, estimates: Estimates, slopes: Sequence[int]) -> Test:
        """That the estimates at the positions `slopes` are all zero."""
        text = "all slopes are zero"
        if self.null is not None:
            null = self.null()
        else:
            picked = np.eye(len(estimates.names))[slopes]
            null = self.restricted(picked, estimates.values[..., slopes], text).checked().point.value
        return chi_squared_test(text, np.maximum(2 * (self.value - null), 0), len(slopes))


def with_lr_and_lm(
    hypotheses: Sequence[Hypothesis],
    estimates: Estimates,
    families: Mapping[str, Sequence[str]],
    likelihood: Likelihood,
    obstacle: str | None,
) -> tuple[tuple[Hypothesis, ...], list[Note]]:
    """The hypotheses with LR and LM beside Wald, where they are valid; and notes that say why not."""
    tested, notes = [], []
    for entry in hypotheses:
        restrictions = parse_hypothesis(entry.hypothesis, estimates, families)
        reason = obstacle or likelihood.obstacle
        if not restrictions.linear:
            reason = reason or "its restrictions are not linear"
        elif np.isfinite(entry.wald.statistic).all():
            gaps, slopes = restrictions.at(estimates.names, estimates.filled().values)
            if reason is None:
                entry, reason = _tested(entry, likelihood, slopes, gaps)
            elif likelihood.bounds is not None:
                # A null outside the parameter space is refused under any covariance.
                likelihood.feasible(slopes, gaps, entry.hypothesis)
        elif np.isfinite(entry.wald.statistic).any():
            raise Unbatchable
        if reason is not None:
            notes.append(Note("wald_only", f"'{entry.hypothesis}' has a Wald test alone: {reason}."))
        elif entry.lm is not None and np.isnan(entry.lm.statistic).any():
            cause = "so far from the estimates, the observed information is not positive"
            notes.append(Note("degenerate_inference", f"The LM test of '{entry.hypothesis}' is null: {cause}."))
        tested.append(entry)
    return tuple(tested), notes


def criteria(log_likelihood: Number, parameters: int, nobs: int) -> dict[str, Number]:
    """The fields of `LikelihoodStatistics`."""
    penalties = {"aic": 2.0, "bic": math.log(nobs)}
    return {"log_likelihood": log_likelihood} | {
        name: penalty * parameters - 2 * log_likelihood for name, penalty in penalties.items()
    }


def likelihood_obstacle(vcov: str, design: Design) -> str | None:
    """Why differences of the log-likelihood are not chi-squared, or None if they are."""
    if vcov != "classical":
        return f"LR and LM need the likelihood to be the true one, which vcov '{vcov}' does not assume"
    if design.weight_type == "probability":
        return "under sampling weights the objective is not a likelihood, so LR and LM are not chi-squared"
    return None


def weight_notes(vcov: str, design: Design) -> list[Note]:
    if vcov != "classical" or design.weight_type != "probability":
        return []
    message = (
        "Classical errors read sampling weights as counts of rows, and change with their scale. "
        "Use vcov 'robust', or set weight_type."
    )
    return [Note("classical_with_sampling_weights", message)]


def _tested(entry: Hypothesis, likelihood: Likelihood, slopes: Floats, gaps: Floats) -> tuple[Hypothesis, str | None]:
    try:
        maximum = likelihood.restricted(slopes, gaps, entry.hypothesis).checked()
    except NotConverged:
        if gaps.ndim > 1:
            raise Unbatchable from None
        return entry, "the fit under its restrictions did not converge, as happens when they are far from the data"
    parameters, count = maximum.parameters, gaps.shape[-1]
    ratio = np.maximum(2 * (likelihood.value - maximum.point.value), 0)
    # The point may hold a copy of the data.
    del maximum
    with np.errstate(all="ignore"):
        point = likelihood.at(parameters, expected=True)
        # Far from the maximum, an observed information need not be positive.
        multiplier = np.where(point.concave, point.newton()[1], np.nan)[()]
    lr, lm = (chi_squared_test(entry.hypothesis, statistic, count) for statistic in (ratio, multiplier))
    return dataclasses.replace(entry, lr=lr, lm=lm), None
