"""The likelihood-ratio and Lagrange-multiplier tests of linear restrictions, for any likelihood."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.hypotheses import Hypothesis, parse_hypothesis
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.optimise.maximiser import TOLERANCE, Maximum, Point, maximise, restrict
from estimators.core.records import Number
from estimators.core.report.results import ModelResult
from estimators.errors import NotConverged, Unbatchable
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
        """The log-likelihood, up to a constant; with `expected`, its information is the expected one."""


@dataclass(frozen=True)
class Likelihood:
    """A log-likelihood and its maximum: `value`, at `parameters` (..., p).

    Restrictions bear on the first r parameters, which `mapping` (..., k, r) takes to the reported terms, and whose
    covariance has the root `basis` (..., r, r). `admit(start, free, hypothesis)` may move a start that meets the
    restrictions into the parameter space, and raises where they leave no room there.
    """

    at: Objective
    parameters: Floats
    value: Floats
    mapping: Floats
    basis: Floats
    scale: Number
    tolerance: float = TOLERANCE
    admit: Callable[[Floats, Floats, str], Floats] | None = None

    def restricted(self, slopes: Floats, gaps: Floats, text: str) -> Maximum[Point]:
        """The maximum under restrictions with `slopes` (..., q, k), which the estimates miss by `gaps` (..., q)."""
        move, free = restrict(slopes @ self.mapping, gaps, self.basis)
        start = self.parameters.copy()
        start[..., : move.shape[-1]] += move
        if self.admit is not None:
            start = self.admit(start, free, text)
        return maximise(self.at, start, scale=self.scale, free=free, tolerance=self.tolerance)


def three_tests(
    result: ModelResult, likelihood: Likelihood, design: Design, families: Mapping[str, Sequence[str]]
) -> tuple[tuple[Hypothesis, ...] | None, list[Note]]:
    """The result's hypotheses with LR and LM beside Wald, where they are valid; and notes that say why not."""
    if result.hypotheses is None:
        return None, []
    estimates, tested, notes = result.estimates, [], []
    obstacle = likelihood_obstacle(result.vcov.type, design)
    for entry in result.hypotheses:
        restrictions = parse_hypothesis(entry.hypothesis, estimates, families)
        reason = obstacle
        if not restrictions.linear:
            reason = reason or "its restrictions are not linear"
        elif np.isfinite(entry.wald.statistic).all():
            gaps, slopes = restrictions.at(estimates.names, estimates.filled().values)
            if reason is None:
                entry, reason = _with_lr_and_lm(entry, likelihood, slopes, gaps)
            elif likelihood.admit is not None:
                # A null outside the parameter space is refused under any covariance.
                likelihood.restricted(slopes, gaps, entry.hypothesis)
        elif np.isfinite(entry.wald.statistic).any():
            raise Unbatchable
        if reason is not None:
            notes.append(Note("wald_only", f"'{entry.hypothesis}' has a Wald test alone: {reason}."))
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


def _with_lr_and_lm(
    entry: Hypothesis, likelihood: Likelihood, slopes: Floats, gaps: Floats
) -> tuple[Hypothesis, str | None]:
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
        multiplier = likelihood.at(parameters, expected=True).newton()[1]
    lr, lm = (chi_squared_test(entry.hypothesis, statistic, count) for statistic in (ratio, multiplier))
    return dataclasses.replace(entry, lr=lr, lm=lm), None
